//! What gfx1250 gives a wave in place of its workgroup's IDs and of the private aperture.

use super::Walker;
use crate::analysis::graph::{Atom, Node, Op, Pred, Test, Value};
use crate::isa::Reg;

/// The bits of a private address's high dword that do not mark it as private.
const BELOW_APERTURE: u32 = (1 << 26) - 1;

/// Values that are the same throughout a wave, and otherwise unknown.
#[derive(Clone, Copy)]
pub(super) struct WaveConstants {
    /// Zero unless the launch groups its workgroups in clusters, which no kernel can rule out.
    pub cluster: Value,
    /// The low and the high dword of the flat address of the wave's scratch.
    pub scratch_base: [Value; 2],
    axes: [Axis; 3],
}

/// A workgroup's ID in one dimension.
#[derive(Clone, Copy)]
struct Axis {
    id: Value,
    /// What equals it outside a cluster.
    alone: Value,
    /// What equals it in one.
    clustered: Value,
}

impl Walker<'_> {
    /// Sets the registers that place a workgroup with these `ids` in the grid, and returns what they count instead.
    pub(super) fn enter_cluster(&mut self, ids: [Value; 3]) -> [Value; 3] {
        let places = self.graph.opaque(false, u32::MAX);
        self.set(Reg::TTMP.index() + 6, places);
        let axes = [0, 1, 2].map(|axis| {
            let id = ids[axis as usize];
            let cluster_id = self.graph.opaque(false, self.graph.bits(id));
            let last = self.graph.extract(places, 12 + 4 * axis, 4, false);
            let size = self.graph.with_const(Op::Add, last, 1);
            let first = self.graph.binary(Op::Mul, cluster_id, size);
            let place = self.graph.extract(places, 4 * axis, 4, false);
            Axis { id, alone: cluster_id, clustered: self.graph.add(place, first) }
        });
        let below_aperture = self.graph.opaque(false, BELOW_APERTURE);
        let high = self.graph.add(Value::PRIVATE_APERTURE, below_aperture);
        let scratch_base = [self.graph.opaque(false, u32::MAX), high];
        self.wave_constants = Some(WaveConstants { cluster: self.graph.opaque(false, 15), scratch_base, axes });
        axes.map(|axis| axis.alone)
    }

    /// The workgroup's ID, if that is what choosing `yes` under `condition`, and else `no`, gives in either kind of launch.
    pub(super) fn workgroup_id(&mut self, condition: Pred, yes: Value, no: Value) -> Option<Value> {
        let constants = self.wave_constants?;
        let axis = constants.axes.into_iter().find(|axis| axis.alone == yes || axis.alone == no)?;
        let in_cluster = self.graph.truth(constants.cluster);
        let choice = (condition, yes, no);
        let is_id =
            choice == (in_cluster, axis.clustered, axis.alone) || choice == (!in_cluster, axis.alone, axis.clustered);
        is_id.then_some(axis.id)
    }

    /// One dword of the scratch base.
    pub(super) fn scratch_base(&mut self, index: usize) -> Value {
        let aperture = self.private_aperture();
        self.wave_constants.map_or(aperture, |constants| constants.scratch_base[index])
    }

    /// If `atom` tests a high dword against the scratch base's, that dword and the condition that it is private.
    pub(super) fn scratch_test(&mut self, atom: Atom) -> Option<(Value, Pred)> {
        let base = self.wave_constants?.scratch_base[1];
        let Atom::Compare(_, a, b) = atom else { return None };
        let (difference, tested) = [a, b].into_iter().find_map(|side| match self.graph.node(side) {
            Node::Binary(Op::Xor, a, b) if a == base => Some((side, b)),
            Node::Binary(Op::Xor, a, b) if b == base => Some((side, a)),
            _ => None,
        })?;
        let limit = self.graph.constant(BELOW_APERTURE + 1);
        Some((tested, self.graph.compare(Test::less(false), difference, limit)))
    }
}
