//! Loads, stores and atomics. Those on the arguments, on constants and on known scratch slots are done here and now;
//! the rest become sites.

use smallvec::SmallVec;

use super::{Gap, Leaks, SharedAddress, Sink, Site, Walker};
use crate::analysis::graph::{Base, Flags, Node, Op, Pred, Value};
use crate::analysis::{Cause, Obstacle};
use crate::code::{self, RelocationKind, Spaces};
use crate::isa::{Access, Inst, Memory, Opaque, Operand, Space};

/// Where the dispatch packet keeps the address of the arguments.
const PACKET_KERNARG: u32 = 40;
/// How many nested choices of a known address a load looks through.
const CHOICE_DEPTH: u32 = 3;

type Dwords = SmallVec<[Value; 16]>;

impl Walker<'_> {
    pub(super) fn access(&mut self, at: u64, inst: &Inst, memory: &Memory) {
        let known = self.known(!memory.scalar);
        if known == Pred::FALSE {
            return;
        }
        let is_atomic = matches!(memory.access, Access::Atomic(_));
        if memory.space == Space::Local && !is_atomic {
            return self.access_shared(memory, known);
        }
        let range_checked = memory.space == Space::Buffer && !self.is_scratch_descriptor(memory.base, known);
        let (address, spaces, guard) = if range_checked {
            let (address, guard) = self.through_descriptor(memory, known);
            (address, Spaces::GLOBAL, guard)
        } else {
            let (address, spaces) = self.address(memory, known);
            if !is_atomic && !memory.to_lds && self.access_known(memory, address, known) {
                return;
            }
            (address, spaces, known)
        };
        let writes = memory.access != Access::Load;
        let site = self.trace.sites.len();
        let guarded = is_atomic && self.is_guarded(memory, known);
        let active = self.known(true);
        self.trace.sites.push(Site {
            at,
            inst: *inst,
            address,
            bytes: memory.bytes.into(),
            loaded: Value::ZERO,
            guard,
            active,
            within: self.within,
            reads: memory.access != Access::Store,
            writes,
            spaces,
            rounded: memory.scalar,
            range_checked,
            guarded,
        });
        let private = spaces.contains(Spaces::PRIVATE) && self.graph.has(address, Flags::PRIVATE);
        let mut leaks = if private { Leaks::STACK | Leaks::INDEXED } else { Leaks::empty() };
        leaks.set(Leaks::MEMORY, !private || !self.is_only_private(address));
        self.record_data(memory, |dword| Sink::Site(site, dword), leaks, known);
        if private && writes {
            match self.scratch_offset(address) {
                Some(offset) => self.clobber_bytes(offset, memory.bytes),
                None => self.clobber_scratch(),
            }
        }
        if memory.to_lds {
            // Its dwords have the same origins, and the addresses in LDS are not followed.
            let flags = self.leaked(leaks) | Flags::TAINTED | Flags::VARYING | Flags::DATA;
            let loaded = self.graph.fresh(Node::Loaded(site as u32, 0), flags, u32::MAX);
            self.record(loaded, Sink::Elsewhere, Leaks::MEMORY);
        }
        if memory.dst.is_some() {
            let mut flags = self.leaked(leaks) | Flags::TAINTED;
            // Lanes that load from one address find one value, unless they are watching it change.
            let alike = memory.space == Space::Global && !writes && !memory.coherent;
            flags.set(Flags::VARYING, !memory.scalar && (!alike || self.graph.has(address, Flags::VARYING)));
            self.trace.sites[site].loaded = Value(self.graph.len());
            self.load_each(memory, flags, |dword| Node::Loaded(site as u32, dword));
        }
    }

    fn is_scratch_descriptor(&mut self, descriptor: Operand, known: Pred) -> bool {
        let last = self.dword(descriptor, 3, known);
        self.graph.node(last) == Node::ScratchDescriptor
    }

    /// Does a load or store if it is on known scratch slots, the arguments or a constant, and says whether it was.
    fn access_known(&mut self, memory: &Memory, address: Value, known: Pred) -> bool {
        if let Some(offset) = self.slot_offset(address, memory.bytes) {
            self.access_slots(memory, offset, known);
            return true;
        }
        if memory.access == Access::Load
            && let Some(dwords) = self.load_known(address, memory, known, CHOICE_DEPTH)
        {
            self.deliver(memory, &dwords);
            return true;
        }
        false
    }

    /// Few addresses in LDS ever matter, so the register that holds one is not looked into here.
    fn access_shared(&mut self, memory: &Memory, known: Pred) {
        let cell = memory.lane_offset.regs().map(|regs| self.cell(regs.first));
        let held = cell.map_or(Value::ZERO, |cell| self.vector_view(self.get(cell)));
        let half = (memory.bytes / 4).max(1);
        let place = |dword: u8| {
            let start = memory.second_offset.filter(|_| dword >= half).unwrap_or(memory.offset);
            SharedAddress { held, lanes: known, offset: start + 4 * i32::from(dword % half) }
        };
        let sink = |dword| if memory.bytes < 4 { Sink::Elsewhere } else { Sink::Shared(place(dword)) };
        self.record_data(memory, sink, Leaks::MEMORY, known);
        let flags = self.leaked(Leaks::MEMORY) | Flags::VARYING | Flags::TAINTED;
        let first = self.trace.shared_loads.len() as u32;
        self.trace.shared_loads.extend((0..memory.dst.dwords()).map(place));
        self.load_each(memory, flags, |dword| Node::Shared(first + u32::from(dword)));
    }

    pub(super) fn unmodelled(&mut self, at: u64, inst: &Inst, opaque: &Opaque) {
        let known = self.known(true);
        let inputs: Dwords =
            opaque.reads().iter().flat_map(|regs| regs.iter()).map(|reg| self.read(reg, known)).collect();
        let mixed = self.graph.mix(&inputs, true, u32::MAX);
        let is_global = |spaces: Spaces| spaces.intersects(Spaces::GLOBAL | Spaces::PRIVATE);
        let access = code::Access::new(is_global(opaque.loads), is_global(opaque.stores));
        if access != code::Access::None {
            let cause = Cause::at(at, inst, Obstacle::UnmodelledAccess);
            self.trace.gaps.push(Gap { cause, access, guard: self.state.path, within: self.within });
        }
        if !opaque.stores.is_empty() {
            self.record(mixed, Sink::Elsewhere, Leaks::all());
        }
        if opaque.stores.contains(Spaces::PRIVATE) {
            self.clobber_scratch();
        }
        let leaked = if opaque.loads.is_empty() { Flags::empty() } else { self.leaked(Leaks::all()) };
        for reg in opaque.writes().iter().flat_map(|regs| regs.iter()) {
            let cell = self.cell(reg);
            let old = self.vector_view(self.get(cell));
            let new = self.graph.fresh(Node::Mix(mixed, mixed), self.graph.flags(mixed) | leaked, u32::MAX);
            // It may write inactive lanes too.
            let exec = self.exec();
            let idle = self.graph.either(old, old, true);
            let value = if reg.is_vector() { self.graph.join(exec, new, idle) } else { new };
            self.set(cell, value);
        }
    }

    /// The flat address, and the memories that the instruction can reach. A buffer here is the one for scratch.
    fn address(&mut self, memory: &Memory, known: Pred) -> (Value, Spaces) {
        let [lane, scalar] = [memory.lane_offset, memory.scalar_offset].map(|it| self.dword(it, 0, known));
        let in_aperture = |walker: &mut Self, scalar, aperture| {
            let scaled = walker.scaled(lane, memory.offset_scale);
            let sum = walker.graph.add(scaled, scalar);
            let offset = walker.graph.with_const(Op::Add, sum, memory.offset as u64);
            walker.graph.pair(offset, aperture)
        };
        match memory.space {
            Space::Local => (in_aperture(self, scalar, Value::SHARED_APERTURE), Spaces::LOCAL),
            Space::Private => (in_aperture(self, scalar, Value::PRIVATE_APERTURE), Spaces::PRIVATE),
            Space::Buffer => {
                let per_lane = self.graph.with_const(Op::Shr, scalar, self.descriptor.wave_size.ilog2().into());
                let per_lane = if memory.index.is_some() { self.graph.opaque(true, u32::MAX) } else { per_lane };
                (in_aperture(self, per_lane, Value::PRIVATE_APERTURE), Spaces::PRIVATE)
            }
            Space::Global | Space::Flat => {
                let mut address =
                    if memory.base.is_some() { self.fetch(memory.base, known) } else { self.graph.number(0, true) };
                for offset in [lane, scalar].into_iter().filter(|&offset| offset != Value::ZERO) {
                    // An access to global memory has only one of the two.
                    let offset = self.graph.extend(offset, memory.lane_offset.ty().is_signed());
                    let offset = self.scaled(offset, memory.offset_scale);
                    address = self.graph.add(address, offset);
                }
                let address = self.graph.with_const(Op::Add, address, i64::from(memory.offset) as u64);
                (address, if memory.space == Space::Flat { Spaces::all() } else { Spaces::GLOBAL })
            }
        }
    }

    fn scaled(&mut self, offset: Value, scale: u8) -> Value {
        if scale == 1 { offset } else { self.graph.with_const(Op::Mul, offset, scale.into()) }
    }

    fn is_only_private(&self, address: Value) -> bool {
        match self.graph.node(address) {
            Node::Pair(_, high) => high == Value::PRIVATE_APERTURE,
            Node::Binary(Op::Add, a, b) => {
                [a, b].into_iter().any(|term| matches!(self.graph.node(term), Node::Pair(_, Value::PRIVATE_APERTURE)))
            }
            _ => false,
        }
    }

    /// The offset of an address in scratch, if it is known.
    fn scratch_offset(&self, address: Value) -> Option<u32> {
        let Node::Pair(low, Value::PRIVATE_APERTURE) = self.graph.node(address) else { return None };
        Some(self.graph.as_const(low)? as u32)
    }

    /// The offset in scratch, if it is known and the access is of whole slots or lies in one.
    fn slot_offset(&self, address: Value, bytes: u8) -> Option<u32> {
        let offset = self.scratch_offset(address)?;
        (offset.is_multiple_of(4) || offset % 4 + u32::from(bytes) <= 4).then_some(offset)
    }

    fn access_slots(&mut self, memory: &Memory, offset: u32, known: Pred) {
        let shift = offset % 4 * 8;
        let width = u32::from(memory.bytes) * 8;
        let whole_wave = self.exec() == Pred::TRUE && width >= 32;
        let cells: SmallVec<[usize; 4]> = (0..width.div_ceil(32)).map(|index| self.slot(offset / 4 + index)).collect();
        if memory.access == Access::Load {
            if whole_wave && let Some(regs) = memory.dst.regs() {
                for (reg, &slot) in regs.iter().zip(&cells) {
                    let value = if self.spills_in(self.get(slot)).is_some() {
                        self.get(slot)
                    } else {
                        self.load_slot(slot, known)
                    };
                    let cell = self.cell(reg);
                    self.set(cell, value);
                }
                return;
            }
            let mut dwords: Dwords = cells.iter().map(|&cell| self.load_slot(cell, known)).collect();
            dwords[0] = self.graph.with_const(Op::Shr, dwords[0], shift.into());
            return self.deliver(memory, &dwords);
        }
        for (index, cell) in (0..).zip(cells) {
            let value = if width < 32 {
                let old = self.load_slot(cell, known);
                let field = self.source(memory.data, known);
                self.graph.insert(old, field, shift, width)
            } else {
                self.copy(memory.data, index, true, known)
            };
            if whole_wave {
                self.set(cell, value);
            } else {
                self.write_lanes(cell, value);
            }
            // A store that includes lanes without a work-item is a spill, and no index into an array reaches it.
            if !self.idle_lanes_run(known) {
                self.record(value, Sink::Slot, Leaks::STACK);
            }
        }
    }

    /// Whether the lanes without a work-item are proved to be active.
    fn idle_lanes_run(&mut self, known: Pred) -> bool {
        if self.graph.implies(known, self.graph.live) {
            return false;
        }
        let idle = self.graph.and(self.state.path, !self.graph.live);
        self.graph.implies(idle, known)
    }

    fn load_slot(&mut self, cell: usize, known: Pred) -> Value {
        let held = self.graph.under(self.vector_view(self.get(cell)), known);
        let mut value = held;
        while let Node::Clobbered(before) = self.graph.node(value) {
            value = self.graph.under(before, known);
        }
        if value == held {
            return value;
        }
        // It may have changed since it was last loaded, so it equals no other value.
        let flags = (self.graph.flags(held) - Flags::PRIVATE)
            | self.graph.flags(value) & Flags::PRIVATE
            | self.leaked(Leaks::INDEXED);
        self.graph.fresh(Node::Clobbered(value), flags, u32::MAX)
    }

    /// What a load gives if it is from the arguments, the dispatch packet or a constant.
    fn load_known(&mut self, address: Value, memory: &Memory, known: Pred, depth: u32) -> Option<Dwords> {
        if self.graph.has(address, Flags::DATA) {
            return None;
        }
        let (base, offset) = match self.graph.node(address) {
            Node::Image(offset) => (address, offset),
            _ => self.graph.split_offset(address),
        };
        let base = self.graph.node(base);
        if !matches!(base, Node::Base(Base::Kernarg | Base::Packet) | Node::Image(_)) {
            let (cond, yes, no) = self.graph.split_choice(address, 2).filter(|_| depth > 0)?;
            let yes = self.load_known(yes, memory, known, depth - 1)?;
            let no = self.load_known(no, memory, known, depth - 1)?;
            let cond = self.graph.logic.restrict(cond, known);
            return Some(yes.into_iter().zip(no).map(|(yes, no)| self.graph.select(cond, yes, no)).collect());
        }
        let bytes = u32::from(memory.bytes);
        let offset = u32::try_from(offset).ok().filter(|offset| offset >> 31 == 0)?;
        let offset = if memory.scalar { offset - offset % bytes.clamp(1, 4) } else { offset };
        let first = offset & !3;
        let shift = u64::from(offset % 4 * 8);
        let mut dwords: Dwords =
            (first..offset + bytes).step_by(4).map(|at| self.known_dword(base, at)).collect::<Option<_>>()?;
        for index in (0..dwords.len()).filter(|_| shift != 0) {
            let low = self.graph.with_const(Op::Shr, dwords[index], shift);
            let high =
                self.graph.with_const(Op::Shl, dwords.get(index + 1).copied().unwrap_or(Value::ZERO), 32 - shift);
            dwords[index] = self.graph.binary(Op::Or, low, high);
        }
        Some(dwords)
    }

    fn known_dword(&mut self, base: Node, at: u32) -> Option<Value> {
        let pointer = match base {
            Node::Base(Base::Kernarg) => return Some(self.argument(at)),
            Node::Base(_) if at & !4 == PACKET_KERNARG => self.graph.base(Base::Kernarg),
            Node::Base(_) => return Some(self.graph.leaf(Node::Packet(at), Flags::empty(), u32::MAX)),
            _ if !self.image.is_read_only(at.into()) => return None,
            _ => match self.image.relocation_at((at & !4).into()) {
                Some(relocation) => {
                    let host_may_write = self.image.symbol_at(at.into()).is_some_and(|symbol| symbol.exported);
                    let target = relocation.target.as_ref().ok();
                    self.graph.image(*target.filter(|_| relocation.kind == RelocationKind::Full && !host_may_write)?)
                }
                None => {
                    let bytes = self.image.constant_at(at.into(), 4)?;
                    return Some(self.graph.constant(u32::from_le_bytes(*bytes.first_chunk()?)));
                }
            },
        };
        Some(if at & 4 == 0 { self.graph.low(pointer) } else { self.graph.high(pointer) })
    }

    /// Gives each dword of the destination a new value.
    fn load_each(&mut self, memory: &Memory, flags: Flags, node: impl Fn(u8) -> Node) {
        let flags = flags | Flags::DATA;
        let dwords: Dwords =
            (0..memory.dst.dwords()).map(|dword| self.graph.fresh(node(dword), flags, u32::MAX)).collect();
        self.deliver(memory, &dwords);
    }

    /// Writes what a load found. A narrow value is in the low bits.
    fn deliver(&mut self, memory: &Memory, dwords: &[Value]) {
        let Some(regs) = memory.dst.regs() else { return };
        if memory.ty.bits() < 32 {
            let value = self.graph.extract(dwords[0], 0, memory.ty.bits(), memory.ty.is_signed());
            return self.write(memory.dst, value);
        }
        for (index, reg) in regs.iter().enumerate() {
            let value = dwords.get(index).copied().unwrap_or_else(|| self.graph.opaque(true, u32::MAX));
            self.write_dword(reg, value);
        }
    }

    fn record_data(&mut self, memory: &Memory, sink: impl Fn(u8) -> Sink, leaks: Leaks, known: Pred) {
        if memory.access == Access::Store && memory.bytes < 4 {
            // The rest of the register may be what a pointer left there.
            let data = self.source(memory.data, known);
            let value = self.graph.extract(data, 0, 8 * u32::from(memory.bytes), false);
            return self.record(value, sink(0), leaks);
        }
        let regs = [memory.data, memory.data2].into_iter().filter_map(Operand::regs).flat_map(|regs| regs.iter());
        for (dword, reg) in (0..).zip(regs) {
            let value = self.read(reg, known);
            self.record(value, sink(dword), leaks);
        }
    }

    fn record(&mut self, value: Value, sink: Sink, leaks: Leaks) {
        if self.graph.has(value, Flags::PRIVATE) {
            self.trace.leaks |= leaks;
        }
        if !matches!(self.graph.node(value), Node::Const(_) | Node::Opaque) {
            self.trace.stored.push((value, sink));
        }
    }
}
