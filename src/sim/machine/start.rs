//! The registers that a wave starts with. Those that nothing sets are zero, so no wave sees what another left.

use super::registers::{ROW, Registers, Row, slot};
use super::trace::Variant;
use crate::code::{Descriptor, Processor};
use crate::isa::Reg;

pub(super) struct Start {
    /// What all waves have in common.
    pub scalars: [u32; (slot::TEMPORARY as usize).next_multiple_of(16)],
    workgroup_id: [u8; 3],
    workgroup_info: Option<u8>,
    ids_in_ttmp: bool,
    has_z: bool,
    lanes: u32,
    halves: u8,
    /// How many of the work-item's coordinates the kernel asks for, and how many registers hold them.
    coordinates: u32,
    id_registers: usize,
    /// The vector and accumulation registers that the kernel uses.
    registers: [u16; 2],
}

impl Start {
    pub fn new(descriptor: &Descriptor, processor: Processor, mode: u32) -> Self {
        let Descriptor { ref sgprs, wave_size, vgpr_count, accum_offset, workitem_ids, .. } = *descriptor;
        let (variant, mut scalars) = (Variant::new(mode, wave_size), [0; _]);
        (scalars[usize::from(slot::MODE)], scalars[usize::from(slot::VARIANT)]) = (mode, variant.beside_mode());
        let ordinary = accum_offset.map_or(vgpr_count, |offset| offset.min(vgpr_count));
        Self {
            scalars,
            workgroup_id: sgprs.workgroup_id.map(|slot| slot.unwrap_or(slot::SINK)),
            workgroup_info: sgprs.workgroup_info,
            ids_in_ttmp: sgprs.workgroup_ids_in_ttmp,
            has_z: sgprs.has_workgroup_z,
            lanes: wave_size.into(),
            halves: variant.halves(),
            coordinates: workitem_ids.into(),
            id_registers: if processor.packs_workitem_ids() { 1 } else { workitem_ids.into() },
            registers: [ordinary.clamp(4, 256), (vgpr_count - ordinary).min(256)],
        }
    }

    /// The first vector registers of every wave of a workgroup, one wave after the other.
    pub fn work_item_ids(&self, size: [u32; 3]) -> Vec<Row> {
        let (lanes, registers, count) = (self.lanes as usize, self.id_registers, size.iter().product::<u32>() as usize);
        let mut rows = vec![[0; ROW]; count.next_multiple_of(lanes) * registers / ROW];
        let (words, wanted) = (rows.as_flattened_mut(), u32::MAX >> (32 - 10 * self.coordinates));
        let mut id = [0; 3];
        for item in 0..count {
            let first = (item & !(lanes - 1)) * registers + (item & (lanes - 1));
            if registers == 1 {
                words[first] = (id[0] | id[1] << 10 | id[2] << 20) & wanted;
            } else {
                (0..registers).for_each(|axis| words[first + axis * lanes] = id[axis]);
            }
            advance(&mut id, size);
        }
        rows
    }

    /// Sets the registers of wave number `wave` of a workgroup with `items` work-items.
    #[inline]
    pub fn wave(&self, registers: &mut Registers, [x, y, z]: [u32; 3], items: u32, wave: u32, ids: &[Row]) {
        registers.scalars[..self.scalars.len()].copy_from_slice(&self.scalars);
        registers.set_pair([slot::EXEC, slot::EXEC + 1], u64::MAX >> (64 - self.lanes.min(items - wave * self.lanes)));
        if self.ids_in_ttmp {
            let ttmp = &mut registers.scalars[Reg::TTMP.index()..];
            (ttmp[7], ttmp[8], ttmp[9]) = (y & 0xffff | if self.has_z { z << 16 } else { 0 }, wave << 25, x);
        } else {
            self.workgroup_id.into_iter().zip([x, y, z]).for_each(|(slot, id)| registers.set_scalar(slot, id));
        }
        if let Some(slot) = self.workgroup_info {
            registers.set_scalar(slot, u32::from(wave == 0) << 31 | wave << 6 | items.div_ceil(self.lanes));
        }
        let rows = self.id_registers * usize::from(self.halves);
        let (given, rest) = registers.file_mut(Reg::V0, self.registers[0], self.halves).split_at_mut(rows);
        given.copy_from_slice(&ids[wave as usize * rows..][..rows]);
        rest.as_flattened_mut().fill(0);
        if self.registers[1] != 0 {
            registers.file_mut(Reg::A0, self.registers[1], self.halves).as_flattened_mut().fill(0);
        }
    }
}

/// Steps to the next point of a box, with x changing fastest.
#[inline]
pub(super) fn advance(point: &mut [u32; 3], size: [u32; 3]) {
    for (coordinate, side) in point.iter_mut().zip(size) {
        *coordinate += 1;
        if *coordinate < side {
            return;
        }
        *coordinate = 0;
    }
}
