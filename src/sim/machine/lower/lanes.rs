//! Moves between lanes, and moves with an indexed register.

use super::{Lowering, Value, places, set_sources};
use crate::isa::{Alu, Dpp, Indexed, Lanes, Place, Reg, swizzle_source};
use crate::sim::machine::registers::{ROW, Registers, Word, each_lane};
use crate::sim::machine::routine::Width;
use crate::sim::machine::step::Step;

fn is_active(exec: u64, lane: usize) -> bool {
    exec >> (lane % 64) & 1 != 0
}

/// The lane that `ds_permute` and `ds_bpermute` name, in the group of `span` lanes that holds `lane`.
fn addressed(registers: &Registers, step: &Step, lane: usize, span: usize) -> usize {
    let address = registers.lane(step.sources[1][0], lane).wrapping_add(registers.lane(step.sources[2][0], lane));
    lane & !(span - 1) | (address as usize / 4) & (span - 1)
}

impl Lowering {
    pub(super) fn lanes(&mut self, alu: &Alu, lanes: Lanes) -> Option<()> {
        let (sources, to) = (alu.src.map(|source| self.read(source)), self.fetch(alu.dst));
        let width = ROW * usize::from(self.halves);
        let named = move |registers: &Registers, step: &Step| registers.uniform(step.sources[1][0]) as usize % width;
        let step = match lanes {
            _ if alu.dst.is_none() => return Some(()),
            Lanes::ReadFirst | Lanes::Read => self.action(move |registers, _, step, exec| {
                let lane =
                    if lanes == Lanes::Read { named(registers, step) } else { exec.trailing_zeros() as usize % 64 };
                registers.set_scalar(step.result[0] as u8, registers.lane(step.sources[0][0], lane));
                Ok(())
            }),
            Lanes::Write => self.action(move |registers, _, step, _| {
                registers.set_lane(step.result[0], named(registers, step), registers.uniform(step.sources[0][0]));
                Ok(())
            }),
            Lanes::Scatter(span) => self.action(move |registers, _, step, exec| {
                let mut received = [0; 2 * ROW];
                for lane in each_lane(exec) {
                    received[addressed(registers, step, lane, width.min(span.into()))] =
                        registers.lane(step.sources[0][0], lane);
                }
                each_lane(exec).for_each(|lane| registers.set_lane(step.result[0], lane, received[lane]));
                Ok(())
            }),
            Lanes::Gather(span) => {
                let span = width.min(span.into());
                self.gather(Inactive::Zero, move |registers, step, lane| addressed(registers, step, lane, span))
            }
            Lanes::Swizzle => {
                let pattern = sources[1].as_constant()? as u32;
                let table: [u8; 64] = std::array::from_fn(|lane| swizzle_source(pattern, lane as u32) as u8);
                self.gather(Inactive::Zero, move |_, _, lane| table[lane].into())
            }
            Lanes::OtherHalf => self.gather(Inactive::Read, move |_, _, lane| (lane ^ ROW) % width),
            Lanes::Row(other) => {
                let inactive = [Inactive::Skip, Inactive::Read, Inactive::Zero, Inactive::Read];
                let shared = alu.src[2].is_some();
                self.gather(inactive[sources[3].as_constant()? as usize % 4], move |registers, step, lane| {
                    let selectors = registers.lane_pair([step.sources[1][0], step.sources[2][0]], lane);
                    let column = if shared { selectors >> (lane % 16 * 4) } else { selectors } as usize % 16;
                    (lane & !15 | column) ^ (usize::from(other) * 16)
                })
            }
        };
        set_sources(step, &sources);
        step.result = places(to);
        Some(())
    }

    fn gather(
        &mut self,
        inactive: Inactive,
        source: impl Fn(&Registers, &Step, usize) -> usize + Send + Sync + 'static,
    ) -> &mut Step {
        self.action(move |registers, _, step, exec| {
            let values = registers.lanes(step.sources[0][0]);
            for lane in each_lane(exec) {
                let from = source(registers, step, lane);
                if inactive == Inactive::Read || is_active(exec, from) {
                    registers.set_lane(step.result[0], lane, values[from % 64]);
                } else if inactive == Inactive::Zero {
                    registers.set_lane(step.result[0], lane, 0);
                }
            }
            Ok(())
        })
    }

    /// The value as DPP delivers it. The rest of the instruction is done only by the lanes that DPP lets write.
    pub(super) fn permute(&mut self, value: Value, dpp: Dpp) -> Value {
        let (width, wide) = (ROW as u32 * u32::from(self.halves), value.words[1] != Word::ZERO);
        let enabled = (0..width).fold(0u64, |mask, lane| mask | u64::from(dpp.enables(lane)) << lane);
        let table: [Option<u8>; 64] =
            std::array::from_fn(|lane| dpp.source(lane as u32).filter(|from| *from < width).map(|from| from as u8));
        self.action(move |registers, _, step, exec| {
            let mut writing = exec & enabled;
            for lane in each_lane(writing) {
                let from = table[lane].map(usize::from).filter(|from| dpp.reads_inactive() || is_active(exec, *from));
                let value = from.map_or(0, |from| registers.lane_pair(step.sources[0], from));
                writing &= !(u64::from(from.is_none() && !dpp.missing_is_zero()) << lane);
                registers.set_lane(step.result[0], lane, value as u32);
                if wide {
                    registers.set_lane(step.result[1], lane, (value >> 32) as u32);
                }
            }
            registers.set_pair(step.flags, writing);
            Ok(())
        });
        let outputs = self.connect(&[value], if wide { Width::Double } else { Width::Word }, true, false);
        // The step reads other lanes, so it must not be redirected onto its own source.
        (self.exec, self.fresh) = (outputs.flag.words[0].slot, None);
        outputs.result
    }

    /// Out of its register file, an indexed source reads the file's first register and a destination is not written.
    pub(super) fn indexed_move(&mut self, alu: &Alu, indexed: Indexed, index: Value) -> Option<()> {
        let (Place::Reg(to), true) = (alu.dst.place(), alu.dst.is_plain() && alu.dpp.is_none()) else { return None };
        let from = alu.src[0].regs().map(|regs| regs.first).filter(|_| indexed != Indexed::Destination);
        let (value, dwords, halves) = (self.read(alu.src[0]), u32::from(alu.dst.dwords()), self.halves);
        let shifted = move |first: Reg, by: u32| {
            let end = if first.is_vector() { first.0 / 256 * 256 + 256 } else { Reg::VCC.0 };
            u16::try_from(by)
                .ok()
                .filter(|by| u32::from(first.0) + u32::from(*by) + dwords <= end.into())
                .map(|by| first.plus(by))
        };
        let step = self.action(move |registers, _, step, exec| {
            let index = registers.uniform(step.sources[1][0]);
            let words = from.map_or(step.sources[0], |from| {
                let from = shifted(from, index).unwrap_or(Reg(from.0 / 256 * 256));
                [Word::of(from, halves), Word::of(from.plus(1), halves)]
            });
            let Some(to) = (if indexed == Indexed::Source { Some(to) } else { shifted(to, index) }) else {
                return Ok(());
            };
            for lane in each_lane(if to.is_vector() { exec } else { 1 }) {
                let value = registers.lane_pair(words, lane);
                for dword in 0..dwords.min(2) {
                    match (Word::of(to.plus(dword as u16), halves), (value >> (32 * dword)) as u32) {
                        (word, bits) if word.is_uniform() => registers.set_scalar(word.slot, bits),
                        (word, bits) => registers.set_lane(word.row, lane, bits),
                    }
                }
            }
            Ok(())
        });
        set_sources(step, &[value, index]);
        Some(())
    }
}

/// What a lane gets from a source lane that is inactive.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Inactive {
    Read,
    Zero,
    Skip,
}
