//! One wave: where its registers live, and running it until it has to give way.

use memmap2::MmapMut;

use super::context::{Context, Interrupt};
use super::dispatch::FaultKind;
use super::registers::{Registers, Row, row_of, vector};
use super::step::{self, Detail, Event, Exit};
use super::trace::Variant;

/// The instructions that a wave runs before the others of its workgroup get a turn.
const SLICE: u64 = 1 << 14;

/// Room for one wave. It is mapped, so only the registers that a kernel uses take memory.
pub(super) struct Storage {
    registers: MmapMut,
    pub scratch: Vec<Row>,
}

/// They are boxed since they change hands for each wave.
#[allow(clippy::vec_box, reason = "see above")]
pub(super) type Spares = Vec<Box<Storage>>;

impl Storage {
    pub fn new() -> std::io::Result<Box<Self>> {
        let mut storage = Self { registers: MmapMut::map_anon(size_of::<Registers>())?, scratch: Vec::new() };
        (0..64).for_each(|lane| storage.registers().set_lane(row_of(vector::LANE, 2), lane as usize, lane));
        Ok(Box::new(storage))
    }

    #[inline]
    pub fn registers(&mut self) -> &mut Registers {
        bytemuck::from_bytes_mut(&mut self.registers)
    }
}

/// Why a wave stopped running.
pub(super) enum Pause {
    Ended,
    /// Its slice is used up.
    Preempted,
    /// It seems to poll memory.
    Waiting,
    /// With the value of the instruction's operand.
    Event(Event, u32),
    Interrupted(Interrupt),
}

/// Where a wave is in the code object.
#[derive(Clone, Copy, Default)]
pub(super) struct Position {
    pub next: u64,
    /// The last instruction that it ran.
    pub last: u64,
}

#[inline]
pub(super) fn run(registers: &mut Registers, context: &mut Context<'_>, position: &mut Position) -> Pause {
    let (launch, deadline) = (context.launch, context.instructions + SLICE);
    let (variant, mut first) = (Variant::of(registers), true);
    let mut known = context.resumed.filter(|trace| trace.address == position.next && trace.variant == variant);
    loop {
        let Some(trace) =
            known.take().or_else(|| launch.module.trace(launch.image, position.next, Variant::of(registers)))
        else {
            return Pause::Interrupted(FaultKind::Jump(launch.module.base().wrapping_add(position.next)).into());
        };
        if std::mem::take(&mut first) {
            context.resumed = Some(trace);
        }
        loop {
            let step = &trace.steps[trace.steps.len() - step::run(registers, context, &trace.steps)];
            context.instructions += u64::from(step.instructions);
            position.last = step.address.into();
            let Detail::Exit(exit) = step.detail else {
                return Pause::Interrupted(context.interrupt.take().unwrap_or(FaultKind::Instruction.into()));
            };
            position.next = match exit {
                Exit::Goto(address) => address,
                Exit::Jump => {
                    let target = registers.uniform_pair(step.sources[0]);
                    let address = target.wrapping_sub(launch.module.base());
                    if launch.image.code_at(address).is_none() {
                        return Pause::Interrupted(FaultKind::Jump(target).into());
                    }
                    address
                }
                Exit::Event(event, next) => {
                    position.next = next;
                    let first = registers.mask(step.exec, step.halves).trailing_zeros() % 64;
                    return Pause::Event(event, registers.lane(step.sources[0][0], first as usize));
                }
                Exit::End => return Pause::Ended,
                Exit::Trap => return Pause::Interrupted(FaultKind::Trap.into()),
                Exit::Unsupported => return Pause::Interrupted(FaultKind::Instruction.into()),
            };
            if context.polling.is_waiting() {
                return Pause::Waiting;
            } else if context.instructions >= deadline {
                return Pause::Preempted;
            } else if position.next != trace.address || Variant::of(registers) != trace.variant {
                break;
            }
        }
    }
}
