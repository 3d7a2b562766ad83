//! Runs the waves of a workgroup in turn, with their barrier.

use std::mem::{swap, take};

use super::context::{Context, Interrupt, Polling};
use super::dispatch::FaultKind;
use super::launch::Launch;
use super::registers::Row;
use super::services::Services;
use super::step::Event;
use super::system::held;
use super::watch::Watch;
use super::wave::{self, Pause, Position, Spares, Storage};

#[derive(Clone, Copy, Default, PartialEq, Eq)]
enum State {
    #[default]
    Ready,
    AtBarrier,
    /// Until the grid's barrier has opened more than this many times.
    AtGridBarrier(u64),
    Ended,
}

#[derive(Default)]
struct Wave {
    /// Present from the wave's first instruction to its last, so waves that never meet take turns with one.
    storage: Option<Box<Storage>>,
    position: Position,
    state: State,
    /// Whether it has signalled a barrier that has yet to open.
    arrived: bool,
}

#[derive(Default)]
pub(super) struct Workgroup {
    id: [u32; 3],
    size: [u32; 3],
    /// The work-item IDs for `size`.
    ids: Vec<Row>,
    waves: Vec<Wave>,
    lds: Vec<u8>,
}

impl Workgroup {
    /// Makes this the workgroup `id`, before its first instruction.
    pub fn reset(&mut self, launch: &Launch<'_>, id: [u32; 3]) {
        let size = launch.size_of(id);
        if size != self.size {
            self.ids = launch.start.work_item_ids(size);
        }
        (self.id, self.size) = (id, size);
        let start = launch.descriptor.start();
        let position = Position { next: start, last: start };
        self.waves.clear();
        let waves = self.items().div_ceil(launch.descriptor.wave_size.into());
        self.waves.resize_with(waves as usize, || Wave { position, ..Wave::default() });
        self.lds.clear();
        self.lds.resize(launch.lds_size as usize, 0);
    }

    fn items(&self) -> u32 {
        self.size.iter().product()
    }

    pub fn waves(&self) -> usize {
        self.waves.len()
    }

    /// Ends the dispatch at a barrier, if a wave is held at one, and else at the first wave that is still going.
    pub fn stuck(&self, otherwise: FaultKind, blame_barrier: bool) -> Stop {
        let held = |wave: &&Wave| blame_barrier && matches!(wave.state, State::AtBarrier | State::AtGridBarrier(_));
        let (kind, wave) = match self.waves.iter().find(held) {
            Some(wave) => (FaultKind::Deadlock, Some(wave)),
            None => (otherwise, self.waves.iter().find(|wave| wave.state != State::Ended)),
        };
        Stop { interrupt: kind.into(), address: wave.map_or(0, |wave| wave.position.last), workgroup: self.id }
    }
}

/// What ended a dispatch, or a thread's share of one, and where.
pub(super) struct Stop {
    pub interrupt: Interrupt,
    pub address: u64,
    pub workgroup: [u32; 3],
}

/// How a workgroup's turn ended.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Turn {
    Finished,
    /// A wave seems to poll memory.
    Waiting,
    /// It can only go on when the grid's barrier opens.
    Blocked,
}

/// One thread's means to run workgroups.
pub(super) struct Worker<'a> {
    pub context: Context<'a>,
    /// Absent on one of several threads.
    pub services: Option<Services>,
    spare: Spares,
    /// The count of instructions at which the dispatch is taken to have run away.
    pub deadline: u64,
    /// The count of instructions when a barrier last opened.
    last_opening: u64,
    /// The times that the grid's barrier has opened, and the waves that have arrived since.
    pub grid_barrier: (u64, u32),
}

impl<'a> Worker<'a> {
    pub fn new(launch: &'a Launch<'a>, watch: Watch<'a>, services: Option<Services>) -> Self {
        let (context, deadline) = (Context::new(launch, watch), launch.machine.options.instruction_limit);
        Self { context, services, spare: Vec::new(), deadline, last_opening: 0, grid_barrier: (0, 0) }
    }

    /// Runs a workgroup until it finishes or has to wait for others.
    pub fn turn(&mut self, group: &mut Workgroup) -> Result<Turn, Stop> {
        self.context.polling = Polling::default();
        swap(&mut self.context.lds, &mut group.lds);
        let turn = self.rounds(group);
        swap(&mut self.context.lds, &mut group.lds);
        turn
    }

    fn rounds(&mut self, group: &mut Workgroup) -> Result<Turn, Stop> {
        let items = group.items();
        loop {
            let (mut ran, mut waiting, mut live, mut arrived) = (false, false, 0, 0);
            for (wave, number) in group.waves.iter_mut().zip(0..) {
                if matches!(wave.state, State::AtGridBarrier(openings) if openings < self.grid_barrier.0) {
                    wave.state = State::Ready;
                }
                if wave.state == State::Ready {
                    ran = true;
                    let start = |launch: &Launch<'_>, storage: &mut Storage| {
                        storage.scratch.clear();
                        launch.start.wave(storage.registers(), group.id, items, number, &group.ids);
                    };
                    let stop =
                        |interrupt, wave: &Wave| Stop { interrupt, address: wave.position.last, workgroup: group.id };
                    waiting |= self.slice(wave, start).map_err(|interrupt| stop(interrupt, wave))?;
                }
                live += u32::from(wave.state != State::Ended);
                arrived += u32::from(wave.arrived);
            }
            if live == 0 {
                return Ok(Turn::Finished);
            }
            // As on hardware, the barrier does not wait for waves that have ended.
            if arrived == live {
                self.last_opening = self.context.instructions;
                for wave in &mut group.waves {
                    wave.arrived = false;
                    wave.state = if wave.state == State::AtBarrier { State::Ready } else { wave.state };
                }
            } else if !ran {
                return Ok(Turn::Blocked);
            }
            if self.context.instructions > self.deadline {
                let limit = self.context.launch.machine.options.instruction_limit;
                let long_shut = self.context.instructions - self.last_opening > limit / 2;
                return Err(group.stuck(FaultKind::InstructionLimit(limit), long_shut));
            } else if waiting {
                return Ok(Turn::Waiting);
            }
        }
    }

    /// Runs a wave for a while, and says whether it seems to wait for others.
    #[inline]
    fn slice(&mut self, wave: &mut Wave, start: impl FnOnce(&Launch<'_>, &mut Storage)) -> Result<bool, Interrupt> {
        let storage = match &mut wave.storage {
            Some(storage) => storage,
            vacant => {
                let machine = self.context.launch.machine;
                let spare = self.spare.pop().or_else(|| held(machine.spare_waves.lock()).pop());
                let storage = spare.map_or_else(Storage::new, Ok);
                let storage = vacant.insert(storage.map_err(|error| FaultKind::InvalidLaunch(error.to_string()))?);
                start(self.context.launch, storage);
                storage
            }
        };
        self.context.polling.resumed();
        let exchange_scratch = |context: &mut Context<'_>, storage: &mut Storage| {
            if context.launch.private_size != 0 {
                swap(&mut context.scratch, &mut storage.scratch);
            }
        };
        exchange_scratch(&mut self.context, storage);
        let pause = wave::run(storage.registers(), &mut self.context, &mut wave.position);
        exchange_scratch(&mut self.context, storage);
        match pause {
            Pause::Ended => {
                (wave.state, wave.arrived) = (State::Ended, false);
                if let Some(storage) = wave.storage.take() {
                    self.spare.push(storage);
                }
            }
            Pause::Preempted => {}
            Pause::Waiting => return Ok(true),
            Pause::Event(Event::Barrier { signal, wait }, _) => {
                wave.arrived |= signal;
                if wait && wave.arrived {
                    wave.state = State::AtBarrier;
                }
            }
            Pause::Event(Event::GridBarrier, others) => {
                self.context.require_order()?;
                let (openings, arrived) = self.grid_barrier;
                wave.state = State::AtGridBarrier(openings);
                self.grid_barrier = if arrived >= others { (openings + 1, 0) } else { (openings, arrived + 1) };
            }
            Pause::Event(Event::Hostcall, _) => {
                self.services.as_mut().ok_or(Interrupt::NeedsOrder)?.answer(self.context.launch.machine)?;
            }
            Pause::Interrupted(interrupt) => return Err(interrupt),
        }
        Ok(false)
    }
}

impl Drop for Worker<'_> {
    fn drop(&mut self) {
        const MOST_KEPT: usize = 256;
        let mut kept = held(self.context.launch.machine.spare_waves.lock());
        let room = MOST_KEPT.saturating_sub(kept.len());
        kept.extend(take(&mut self.spare).into_iter().take(room));
    }
}
