//! Launches and other writes, written down in a few nanoseconds and worked out only when a copy depends on them.
//!
//! Work on a capturing stream is logged like any other, since older runtimes run some of it instead of capturing it.

use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::Ordering;

use super::Model;
use super::allocations::Memory;
use super::kernels::{Code, Kernel};
use super::timeline::{Entered, Kind, Mark, Nature, Timeline};
use super::why::{Culprit, Why};
use crate::analysis::Launch;
use crate::plan::{Stamp, StreamId};
use crate::report::Reason;

const MOST_ENTRIES: usize = 512;
/// After this many full logs with no copy of a watched range between, watching stops.
const PATIENCE: u32 = 256;
/// How far back an equal launch is looked for: enough for the kernels of a typical inner loop.
const LOOK_BACK: usize = 6;

/// A launch's grid in blocks, its block, and its partial last blocks.
pub type Shape = [[u32; 3]; 3];

/// A launch as the program describes it.
pub trait Request {
    fn handle(&self) -> u64;

    fn shape(&self) -> Shape;

    /// Lays the explicit arguments out in `bytes`, which are zero, and says whether the program gave them all.
    fn gather(&self, code: &Code, bytes: &mut [u8]) -> bool;
}

#[derive(Debug)]
enum What {
    Launch { kernel: usize, shape: Shape, arguments: Range<usize>, epoch: u64, tables: bool },
    Write(Range<u64>, Why),
}

#[derive(Debug)]
struct Entry {
    work: Stamp,
    what: What,
}

#[derive(Debug, Default)]
pub struct Log {
    entries: Vec<Entry>,
    /// What the launches refer to by index.
    kernels: Vec<Arc<Kernel>>,
    arguments: Vec<u8>,
    overflows: u32,
}

pub fn launch(args: &[u8], [grid, block, partial]: Shape) -> Launch<'_> {
    Launch { args, grid, block, partial }
}

/// Whether two sets of arguments are equal where `mask` is set.
#[inline]
fn agree(old: &[u8], new: &[u8], mask: &[u8]) -> bool {
    let [(old, old_rest), (new, new_rest), (mask, mask_rest)] = [old, new, mask].map(<[u8]>::as_chunks::<4>);
    let word = |words: &[[u8; 4]], index: usize| u32::from_ne_bytes(words[index]);
    (0..old.len()).all(|index| (word(old, index) ^ word(new, index)) & word(mask, index) == 0)
        && (0..old_rest.len()).all(|index| (old_rest[index] ^ new_rest[index]) & mask_rest[index] == 0)
}

impl Log {
    pub fn clear(&mut self) {
        self.entries.clear();
        self.kernels.clear();
        self.arguments.clear();
    }

    /// Adds a launch, and says whether it could.
    #[inline]
    fn push(&mut self, work: Stamp, kernel: &Arc<Kernel>, request: &impl Request, epoch: u64) -> bool {
        let Some(code) = kernel.code() else { return false };
        let start = self.arguments.len();
        self.arguments.resize(start + code.size, 0);
        let (earlier, own) = self.arguments.split_at_mut(start);
        if !request.gather(code, own) {
            self.arguments.truncate(start);
            return false;
        }
        let shape = request.shape();
        let recent = self.kernels.iter().rev().take(LOOK_BACK).position(|known| Arc::ptr_eq(known, kernel));
        self.kernels.extend(recent.is_none().then(|| kernel.clone()));
        let kernel = self.kernels.len() - 1 - recent.unwrap_or(0);
        // A repeat writes what the first did, which it may then stand for. Where other work lies between, that holds
        // only for a footprint that rests on no table.
        let relevant = code.relevant_bytes();
        let same = |old: &[u8]| match relevant {
            Some(mask) => agree(old, own, mask),
            None => old == own,
        };
        for entry in self.entries.iter_mut().rev().take(if relevant.is_some() { LOOK_BACK } else { 1 }) {
            if let What::Launch { kernel: old, shape: old_shape, arguments, epoch: old_epoch, tables } = &mut entry.what
                && (*old, entry.work.stream, *old_epoch) == (kernel, work.stream, epoch)
                && same(&earlier[arguments.clone()])
                && *old_shape == shape
            {
                (entry.work, *tables) = (work, *tables && relevant.is_none());
                self.arguments.truncate(start);
                return true;
            }
        }
        let arguments = start..start + code.size;
        self.entries.push(Entry { work, what: What::Launch { kernel, shape, arguments, epoch, tables: true } });
        true
    }

    /// Gives up on the entries, which then count as writing anything.
    fn abandon(&mut self, timeline: &mut Timeline) {
        self.entries.iter().for_each(|entry| timeline.mark(entry.work, Mark::Opaque));
        self.clear();
    }
}

impl Model {
    /// A blocking copy waits for the blocking streams, so their work so far cannot stand in the way of a first shadow.
    #[inline]
    fn logs(&self, stream: StreamId) -> bool {
        self.is_tracking() || (self.timeline.kind(stream) == Kind::NonBlocking && self.off.is_none())
    }

    /// Whether a launch needs no look before it runs: it can name no pooled block, and lose no atomic.
    #[inline]
    pub fn is_ordinary(&self, stream: StreamId, handle: u64) -> bool {
        let kernel = || self.registry.kernels.get(&(handle, self.timeline.device(stream)));
        let settled = || kernel().is_some_and(|kernel| kernel.atomics_settled.load(Ordering::Relaxed));
        self.pool.is_empty() && (!self.allocations.any_fine_grained() || settled())
    }

    /// Begins a launch of the kernel that [`Registry::prepare`](super::kernels::Registry::prepare) has made, if it has.
    #[inline]
    pub fn queue_launch(&mut self, stream: StreamId, request: &impl Request) -> Option<Entered> {
        let logs = self.logs(stream);
        let kernel = self.registry.kernels.get(&(request.handle(), self.timeline.device(stream)))?;
        let work = self.timeline.enter(stream, Nature::Open);
        if !logs {
            self.timeline.mark(work.stamp, Mark::Opaque);
        } else if self.log.push(work.stamp, kernel, request, self.allocations.epoch()) {
            self.make_room();
        } else {
            let why = Why { reason: Reason::UnknownWrite, culprit: Culprit::Kernel(kernel.name.clone(), None) };
            self.write_anything(work.stamp, &why);
        }
        Some(work)
    }

    /// Begins a call that queues a write to `range`.
    pub fn queue_write(&mut self, stream: StreamId, range: Range<u64>, name: &'static str) -> Entered {
        let on_device = self
            .allocations
            .at(range.start)
            .is_some_and(|found| matches!(found.memory, Memory::Device | Memory::Special));
        let work = self.timeline.enter(stream, if on_device { Nature::Plain } else { Nature::Open });
        if !on_device {
            self.timeline.mark(work.stamp, Mark::Loose);
        }
        if self.logs(stream) {
            let what = What::Write(range, Why::call(Reason::CallWrote, name));
            self.log.entries.push(Entry { work: work.stamp, what });
            self.make_room();
        } else {
            self.timeline.mark(work.stamp, Mark::Opaque);
        }
        work
    }

    /// Begins a call that queues work which may do anything.
    pub fn queue_unknown(&mut self, stream: StreamId, why: &Why) -> Entered {
        let work = self.timeline.enter(stream, Nature::Open);
        if self.explains {
            self.settle();
        }
        self.write_anything(work.stamp, why);
        work
    }

    pub(super) fn write_anything(&mut self, work: Stamp, why: &Why) {
        self.timeline.mark(work, Mark::Opaque);
        self.forget(why);
    }

    /// Records that `work` may write `range`.
    pub(super) fn write(&mut self, work: Stamp, range: Range<u64>, why: &Why) {
        if !self.timeline.clocks().is_finished(work) {
            self.facts.writers.add(range.clone(), work);
        }
        self.invalidate(range, Some(why), &|earlier| earlier.stream == work.stream);
    }

    #[inline]
    fn make_room(&mut self) {
        if self.log.entries.len() >= MOST_ENTRIES {
            self.overflow();
        }
    }

    #[cold]
    fn overflow(&mut self) {
        self.log.overflows += 1;
        if self.log.overflows > PATIENCE && !self.explains && !self.shadows.is_empty() {
            self.unwatch_all();
        }
        if self.is_tracking() { self.settle() } else { self.log.abandon(&mut self.timeline) }
    }

    /// Notes that following launches has been of use.
    pub fn renew_patience(&mut self) {
        self.log.overflows = 0;
    }

    /// Makes sure that the log no longer needs a binary that is about to go.
    pub fn outlive(&mut self, binary: u64) {
        if self.log.kernels.iter().any(|kernel| kernel.binary.id == binary) {
            if self.is_tracking() { self.settle() } else { self.log.abandon(&mut self.timeline) }
        }
    }

    /// Works out what the logged work writes. It comes before any use of a fact, and before any new one.
    pub fn settle(&mut self) {
        if self.log.entries.is_empty() && self.tables.is_empty() {
            return;
        }
        let mut log = std::mem::take(&mut self.log);
        let matters = self.explains || self.facts.any() || !self.tables.is_empty();
        for Entry { work, what } in log.entries.drain(..) {
            match what {
                _ if !matters && self.timeline.clocks().is_finished(work) => {}
                What::Write(range, why) => self.write(work, range, &why),
                What::Launch { kernel, shape, arguments, epoch, tables } => {
                    self.apply_launch(
                        work,
                        &log.kernels[kernel],
                        &launch(&log.arguments[arguments], shape),
                        epoch,
                        tables,
                    );
                }
            }
        }
        log.clear();
        self.log = log;
        let clocks = self.timeline.clocks();
        self.tables.retain(|(_, work)| !clocks.is_finished(*work));
        self.facts.writers.prune(clocks);
        self.facts.shadow_users.prune(clocks);
        self.facts.shadow_fillers.prune(clocks);
    }
}
