//! The order in which workgroups run, which is what makes results the same from run to run.
//!
//! They run one at a time, in order, each to its end. Only while one waits for others are more made resident, and those
//! take turns. [`threads`](super::threads) runs stretches of the grid side by side where that gives the same result.

use std::ops::Range;

use super::dispatch::FaultKind;
use super::launch::Launch;
use super::start::advance;
use super::threads::Threads;
use super::workgroup::{Stop, Turn, Worker, Workgroup};

/// The most waves that are resident at once, unless the launch is cooperative.
const RESIDENT_WAVES: usize = 8192;
/// Passes in which no workgroup starts or finishes, before the caller is asked whether it has other work.
const PATIENCE: u32 = 4;

/// The IDs of a stretch of the grid's workgroups.
pub(super) fn workgroups(launch: &Launch<'_>, numbers: Range<u64>) -> impl Iterator<Item = [u32; 3]> + use<> {
    let (grid, first) = (launch.grid, numbers.start);
    let [width, height, _] = grid.map(u64::from);
    let mut next = [first % width, first / width % height, first / width / height].map(|side| side as u32);
    numbers.map(move |_| {
        let id = next;
        advance(&mut next, grid);
        id
    })
}

pub(super) fn run(worker: &mut Worker<'_>, while_waiting: Option<&dyn Fn()>) -> Result<(), Stop> {
    let launch = worker.context.launch;
    let (count, limit) = (launch.workgroups(), launch.machine.options.instruction_limit);
    let (mut group, mut next, mut threads) = (Workgroup::default(), 0, Threads::new(launch));
    while next < count {
        for id in workgroups(launch, next..count) {
            next += 1;
            group.reset(launch, id);
            worker.deadline = worker.context.instructions.saturating_add(limit);
            if worker.turn(&mut group)? != Turn::Finished {
                next = interleave(worker, std::mem::take(&mut group), next, while_waiting)?;
                break;
            } else if threads.are_due(worker.context.instructions) {
                next = threads.run(worker, next);
                break;
            }
        }
    }
    Ok(())
}

/// Makes workgroups from number `next` on resident beside `first` until all of those have finished, and returns the
/// number of the first that has yet to start.
fn interleave(
    worker: &mut Worker<'_>,
    first: Workgroup,
    mut next: u64,
    while_waiting: Option<&dyn Fn()>,
) -> Result<u64, Stop> {
    let launch = worker.context.launch;
    let most = if launch.cooperative { usize::MAX } else { RESIDENT_WAVES / first.waves() };
    let (mut resident, mut idle_passes) = (vec![first], 0);
    while !resident.is_empty() {
        let more = (resident.len() / 4 + 1).min(most - resident.len()) as u64;
        let admitted = next..launch.workgroups().min(next + more);
        next = admitted.end;
        let (mut progress, mut blocked, openings) = (!admitted.is_empty(), true, worker.grid_barrier.0);
        for id in workgroups(launch, admitted) {
            resident.push_mut(Workgroup::default()).reset(launch, id);
        }
        let mut unfinished = Vec::with_capacity(resident.len());
        for mut group in resident {
            let turn = worker.turn(&mut group)?;
            blocked &= turn == Turn::Blocked;
            if turn == Turn::Finished {
                progress = true;
                worker.deadline = worker.context.instructions.saturating_add(launch.machine.options.instruction_limit);
            } else {
                unfinished.push(group);
            }
        }
        resident = unfinished;
        idle_passes = if progress || openings != worker.grid_barrier.0 { 0 } else { idle_passes + 1 };
        if let (true, 1.., Some(group)) = (blocked, idle_passes, resident.first()) {
            return Err(group.stuck(FaultKind::Deadlock, true));
        }
        if let Some(call) = while_waiting.filter(|_| idle_passes >= PATIENCE) {
            idle_passes = 0;
            call();
        }
    }
    Ok(next)
}
