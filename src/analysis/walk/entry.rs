//! The registers at the start of a kernel.

use super::Walker;
use super::state::State;
use crate::analysis::graph::{Base, Flags, Node, Op, Pred, Value};
use crate::code::Hidden;
use crate::isa::Reg;

impl Walker<'_> {
    pub(super) fn entry_state(&mut self) -> State {
        self.resume(State { path: Pred::TRUE, cells: self.cells.initial.clone() });
        self.set_scalars();
        self.set_work_item_ids();
        for upper in [false, true] {
            let half = if upper && !self.graph.wave64 { Value::ZERO } else { self.graph.mask(self.graph.live, upper) };
            self.set(Reg::EXEC.index() + usize::from(upper), half);
        }
        std::mem::take(&mut self.state)
    }

    /// The dword at `offset` of the argument segment.
    pub(super) fn argument(&mut self, offset: u32) -> Value {
        match self.kernel.hidden.iter().find(|hidden| hidden.offset == offset).map(|hidden| hidden.kind) {
            Some(Hidden::PrivateBase) => self.private_aperture(),
            Some(Hidden::SharedBase) => Value::SHARED_APERTURE,
            _ => {
                let explicit = self.kernel.hidden.first().is_none_or(|first| offset < first.offset);
                let mut flags = if explicit { Flags::TAINTED } else { Flags::empty() };
                let fits_pointer = self.kernel.arg_at(offset).is_some_and(|arg| self.kernel.args[arg].size >= 8);
                flags.set(Flags::POINTER, fits_pointer);
                self.graph.leaf(Node::Arg(offset), flags, u32::MAX)
            }
        }
    }

    pub(super) fn private_aperture(&mut self) -> Value {
        self.trace.private_cast = true;
        Value::PRIVATE_APERTURE
    }

    fn set_scalars(&mut self) {
        let sgprs = &self.descriptor.sgprs;
        let last_set =
            sgprs.workgroup_id.into_iter().chain([sgprs.workgroup_info, sgprs.private_wave_offset]).flatten();
        for index in 0..last_set.map(|index| index + 1).fold(sgprs.user_count, u8::max) {
            let value = self.graph.opaque(false, u32::MAX);
            self.set(index.into(), value);
        }
        if let Some(first) = sgprs.private_segment_buffer.map(usize::from) {
            let descriptor = self.graph.leaf(Node::ScratchDescriptor, Flags::DATA, u32::MAX);
            self.set(first + 3, descriptor);
        }
        let bases =
            [(sgprs.kernarg_ptr, Base::Kernarg), (sgprs.dispatch_ptr, Base::Packet), (sgprs.queue_ptr, Base::Queue)];
        for (first, base) in bases {
            let Some(first) = first.map(usize::from) else { continue };
            let address = self.graph.base(base);
            let low = self.graph.low(address);
            let high = self.graph.high(address);
            self.set(first, low);
            self.set(first + 1, high);
        }
        if let Some(preload) = sgprs.preload {
            for index in 0..preload.dwords.min(32) {
                let value = self.argument(preload.offset + 4 * u32::from(index));
                self.set(usize::from(preload.first_sgpr) + usize::from(index), value);
            }
        }
        let limit = if sgprs.workgroup_ids_in_ttmp { 0xffff } else { u32::MAX };
        let ids = [(3, u32::MAX), (4, limit), (5, limit)]
            .map(|(id, bits)| self.graph.leaf(Node::Id(id), Flags::empty(), bits));
        for (index, id) in sgprs.workgroup_id.into_iter().zip(ids) {
            if let Some(index) = index {
                self.set(index.into(), id);
            }
        }
        if sgprs.workgroup_ids_in_ttmp {
            let ids = if self.image.target().processor.has_clusters() { self.enter_cluster(ids) } else { ids };
            let z = if sgprs.has_workgroup_z { ids[2] } else { Value::ZERO };
            let packed = self.graph.insert(ids[1], z, 16, 16);
            self.set(Reg::TTMP.index() + 9, ids[0]);
            self.set(Reg::TTMP.index() + 7, packed);
        }
    }

    fn set_work_item_ids(&mut self) {
        let packs = self.image.target().processor.packs_workitem_ids();
        let mut packed = Value::ZERO;
        for dimension in 0..self.descriptor.workitem_ids {
            let id = self.graph.leaf(Node::Id(dimension), Flags::VARYING, 0x3ff);
            let placed = self.graph.with_const(Op::Shl, id, 10 * u64::from(dimension));
            packed = self.graph.binary(Op::Or, packed, placed);
            let cell = self.cell(if packs { Reg::V0 } else { Reg::V0.plus(dimension.into()) });
            let value = if packs { packed } else { id };
            let junk = self.graph.opaque(true, u32::MAX);
            let value = self.graph.join(self.graph.live, value, junk);
            self.set(cell, value);
        }
    }
}
