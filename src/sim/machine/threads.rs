//! Runs workgroups on several threads without changing the result.
//!
//! A round is a trial. Each thread takes workgroups in rising order, and logs what it touches in the regions that the
//! kernel writes. If no thread touched what another wrote, the result is that of running them in order. Otherwise, or
//! if anything else depends on order, the writes are undone and the workgroups run again on one thread. Atomics that
//! return nothing are put off until the round ends, and then done in order.

use std::ops::Range;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::time::Instant;

use rustc_hash::FxHashSet;
use std::sync::Mutex;

use super::access::atomic::Update;
use super::context::Interrupt;
use super::launch::Launch;
use super::maths::environment::Environment;
use super::memory::Memory;
use super::ranges::RangeLog;
use super::schedule::workgroups;
use super::step::Step;
use super::system::{held, on_threads};
use super::watch::Watch;
use super::window::Window;
use super::workgroup::{Turn, Worker, Workgroup};

/// Instructions that run in order first, to learn what the kernel writes and how long a workgroup takes.
const WARM_UP: u64 = 1 << 15;
/// The least work that is worth starting a thread for, and the work that each gets in a round, in instructions.
const LEAST_SHARE: u64 = 1 << 16;
const SHARE: u64 = 1 << 19;
/// The pieces that a thread's share is claimed in, to even out workgroups of different lengths.
const CLAIMS: u64 = 8;
/// The bytes that a thread's room for saved pages may keep between rounds.
const MOST_KEPT: usize = 16 << 20;
const PAGE: u64 = 4096;
const KNOWN_PAGES: usize = 512;

/// A page of a region, by the region's start and the page's number.
type Page = (u64, u64);

/// What one thread saved: the pages that it was the first to write, as they were when the round began.
#[derive(Default)]
struct Originals {
    pieces: Vec<Range<u64>>,
    bytes: Vec<u8>,
}

impl Originals {
    fn save(&mut self, memory: &Memory, (region, page): Page) {
        let end = memory.find(region).map_or(0, |region| region.range().end);
        let piece = region.max(page * PAGE)..end.min((page + 1) * PAGE);
        // A region that is freed under a running kernel has nothing to restore.
        if !piece.is_empty() && memory.append(piece.clone(), &mut self.bytes).is_ok() {
            self.pieces.push(piece);
        }
    }

    /// Restores only the bytes in `written`, since the host may be using their neighbours.
    fn restore(&self, memory: &Memory, written: &[Range<u64>]) {
        let mut rest = &self.bytes[..];
        for &Range { start, end } in &self.pieces {
            let bytes;
            (bytes, rest) = rest.split_at((end - start) as usize);
            let first = written.partition_point(|range| range.end <= start);
            for range in written[first..].iter().take_while(|range| range.start < end) {
                let (from, to) = (range.start.max(start), range.end.min(end));
                _ = memory.write(from, &bytes[(from - start) as usize..(to - start) as usize]);
            }
        }
    }
}

#[derive(Default)]
struct Log {
    read: RangeLog,
    written: RangeLog,
    updated: RangeLog,
    originals: Originals,
    /// Atomics that were put off, for each claim by the number of its first workgroup.
    deferred: Vec<(u64, Vec<(u64, Update)>)>,
}

/// One thread's part of a round.
pub(super) struct Trial<'a> {
    memory: &'a Memory,
    written_regions: &'a FxHashSet<u64>,
    /// The pages that some thread has saved, in shards.
    saved: &'a [Mutex<FxHashSet<Page>>],
    /// Some of those, to look up without a lock.
    known: Vec<Page>,
    log: Box<Log>,
}

impl Trial<'_> {
    /// Whether accesses to a window have to be logged.
    pub fn tracks(&self, window: &Window, write: bool) -> Result<bool, Interrupt> {
        match self.written_regions.contains(&window.region) {
            false if write => Err(Interrupt::NewRegion(window.region)),
            tracked => Ok(tracked),
        }
    }

    #[inline]
    pub fn observe(&mut self, window: &Window, step: &Step, range: Range<u64>, write: bool) {
        if !write {
            return self.log.read.add(step.window, range);
        }
        for page in range.start / PAGE..=(range.end - 1) / PAGE {
            let (key, place) = ((window.region, page), page as usize % KNOWN_PAGES);
            if std::mem::replace(&mut self.known[place], key) != key {
                // The lock is held while the page is copied, so that no other thread writes it first.
                let mut saved = held(self.saved[page as usize % self.saved.len()].lock());
                if saved.insert(key) {
                    self.log.originals.save(self.memory, key);
                }
            }
        }
        self.log.written.add(step.window, range);
    }

    pub fn defer(&mut self, window: &Window, step: &Step, address: u64, update: Update) {
        self.log.updated.add(step.window, address..address + update.size());
        if let Some((_, updates)) = self.log.deferred.last_mut() {
            updates.push((window.locate(address), update));
        }
    }
}

/// What one thread did in a round.
struct Share {
    log: Box<Log>,
    covered: [RangeLog; 2],
    instructions: u64,
    dropped_atomics: u64,
    remote_bytes: u64,
    interrupt: Option<Interrupt>,
}

struct Round<'a> {
    launch: &'a Launch<'a>,
    written_regions: &'a FxHashSet<u64>,
    saved: [Mutex<FxHashSet<Page>>; 61],
    next: AtomicU64,
    end: u64,
    claim: u64,
    /// The instructions after which a workgroup is suspected of waiting for one that is not running.
    limit: u64,
    failed: AtomicBool,
}

impl Round<'_> {
    fn work(&self) -> Share {
        let _environment = Environment::enter();
        let Round { launch, written_regions, ref saved, .. } = *self;
        let (memory, mut log) = (&*launch.machine.memory, Box::<Log>::default());
        log.originals.bytes = held(launch.machine.spare_buffers.lock()).pop().unwrap_or_default();
        let trial = Trial { memory, written_regions, saved, known: vec![(0, 0); KNOWN_PAGES], log };
        let (mut worker, mut group) = (Worker::new(launch, Watch::on_trial(trial), None), Workgroup::default());
        let claims = std::iter::repeat_with(|| self.next.fetch_add(self.claim, Relaxed));
        let ran = claims.take_while(|first| *first < self.end && !self.failed.load(Relaxed)).try_for_each(|first| {
            worker.context.watch.trial.iter_mut().for_each(|trial| trial.log.deferred.push((first, Vec::new())));
            workgroups(launch, first..self.end.min(first + self.claim)).try_for_each(|id| {
                group.reset(launch, id);
                worker.deadline = worker.context.instructions.saturating_add(self.limit);
                let turn = worker.turn(&mut group).map_err(|stop| stop.interrupt)?;
                if turn == Turn::Finished { Ok(()) } else { Err(Interrupt::NeedsOrder) }
            })
        });
        self.failed.fetch_or(ran.is_err(), Relaxed);
        let Watch { covered, trial, remote_bytes, .. } = &mut worker.context.watch;
        let mut log = trial.take().map(|trial| trial.log).unwrap_or_default();
        for log in [&mut log.read, &mut log.written, &mut log.updated] {
            log.settle();
        }
        let covered = std::mem::take(covered);
        let (instructions, dropped_atomics) = (worker.context.instructions, worker.context.dropped_atomics);
        Share { log, covered, instructions, dropped_atomics, remote_bytes: *remote_bytes, interrupt: ran.err() }
    }
}

/// Whether the order of the threads' accesses could matter.
fn conflict(shares: &mut [Share]) -> bool {
    #[derive(Clone, Copy, PartialEq)]
    enum Touch {
        Read(usize),
        Write(usize),
        Update,
    }
    let mut touches = Vec::new();
    for (thread, Share { log, .. }) in shares.iter_mut().enumerate() {
        let logs = [
            (&mut log.read, Touch::Read(thread)),
            (&mut log.written, Touch::Write(thread)),
            (&mut log.updated, Touch::Update),
        ];
        for (log, touch) in logs {
            touches.extend(log.settle().iter().map(|range| (range.clone(), touch)));
        }
    }
    touches.sort_by_key(|(range, _)| range.start);
    let mut open: Vec<(u64, Touch)> = Vec::new();
    touches.into_iter().any(|(range, touch)| {
        open.retain(|(end, _)| *end > range.start);
        let clashes = open.iter().any(|(_, other)| match (touch, *other) {
            (Touch::Read(_), Touch::Read(_)) | (Touch::Update, Touch::Update) => false,
            (Touch::Update, _) | (_, Touch::Update) => true,
            (Touch::Read(a) | Touch::Write(a), Touch::Read(b) | Touch::Write(b)) => a != b,
        });
        open.push((range.end, touch));
        clashes
    })
}

/// Decides when a dispatch uses threads. Timing may guide that, since the result is the same either way.
pub(super) struct Threads {
    /// The count of instructions at which to try next.
    due: u64,
    /// The time and the count of instructions when workgroups last began to run in order.
    in_order_since: (Instant, u64),
}

impl Threads {
    pub fn new(launch: &Launch<'_>) -> Self {
        let due = if launch.machine.options.threads > 1 { WARM_UP } else { u64::MAX };
        Self { due, in_order_since: (Instant::now(), 0) }
    }

    #[inline]
    pub fn are_due(&self, instructions: u64) -> bool {
        instructions >= self.due
    }

    /// Runs rounds from workgroup number `next` on for as long as they pay, and returns the next one to run.
    pub fn run(&mut self, worker: &mut Worker<'_>, mut next: u64) -> u64 {
        let launch = worker.context.launch;
        let (since, before) = self.in_order_since;
        let in_order = since.elapsed().as_secs_f64() / (worker.context.instructions - before) as f64;
        let mut new_regions = 0;
        loop {
            let length = worker.context.instructions.div_ceil(next);
            let left = launch.workgroups() - next;
            let threads =
                (launch.machine.options.threads as u64).min(left).min(left.saturating_mul(length) / LEAST_SHARE);
            // Atomics that are put off are done on one thread, and cost more than a few instructions each.
            if threads < 2 || worker.context.global_atomics > worker.context.instructions / 16 {
                break;
            }
            let groups = left.min(threads * (SHARE / length).max(CLAIMS));
            let (began, before) = (Instant::now(), worker.context.instructions);
            match Self::round(worker, next..next + groups, threads, length) {
                Ok(()) => next += groups,
                Err(Interrupt::NewRegion(region)) if new_regions < 8 => {
                    new_regions += 1;
                    worker.context.watch.written_regions.insert(region);
                    continue;
                }
                Err(_) => break,
            }
            if began.elapsed().as_secs_f64() > in_order * (worker.context.instructions - before) as f64 {
                break;
            }
        }
        // Tries ever more rarely, which bounds the time lost.
        self.due = worker.context.instructions.saturating_add(8 * SHARE).saturating_mul(4);
        self.in_order_since = (Instant::now(), worker.context.instructions);
        next
    }

    fn round(worker: &mut Worker<'_>, groups: Range<u64>, threads: u64, length: u64) -> Result<(), Interrupt> {
        let launch = worker.context.launch;
        let round = Round {
            launch,
            written_regions: &worker.context.watch.written_regions,
            saved: std::array::from_fn(|_| Mutex::default()),
            next: groups.start.into(),
            end: groups.end,
            claim: (groups.end - groups.start).div_ceil(threads * CLAIMS),
            limit: length.saturating_mul(64).max(16 * SHARE).min(launch.machine.options.instruction_limit),
            failed: false.into(),
        };
        let mut shares = on_threads(threads as usize, &|| round.work());
        let memory = &launch.machine.memory;
        let interrupt = shares.iter_mut().find_map(|share| share.interrupt.take());
        let interrupt = interrupt.or_else(|| conflict(&mut shares).then_some(Interrupt::NeedsOrder));
        let mut written = RangeLog::default();
        if interrupt.is_some() {
            shares.iter_mut().for_each(|share| written.absorb(&mut share.log.written));
        }
        let written = written.settle();
        for Share { log, .. } in &mut shares {
            log.originals.restore(memory, written);
            let mut buffer = std::mem::take(&mut log.originals.bytes);
            buffer.clear();
            buffer.shrink_to(MOST_KEPT);
            held(launch.machine.spare_buffers.lock()).push(buffer);
        }
        interrupt.map_or(Ok(()), Err)?;
        let mut deferred = Vec::new();
        for mut share in shares {
            let context = &mut worker.context;
            context.instructions += share.instructions;
            context.dropped_atomics += share.dropped_atomics;
            context.watch.remote_bytes += share.remote_bytes;
            context.watch.covered.iter_mut().zip(&mut share.covered).for_each(|(all, own)| all.absorb(own));
            deferred.append(&mut share.log.deferred);
        }
        deferred.sort_by_key(|(first, _)| *first);
        let _exclusive = held(memory.atomics.lock());
        for (address, update) in deferred.into_iter().flat_map(|(_, updates)| updates) {
            // SAFETY: the address was aligned and in a window on device memory, and the lock is held.
            unsafe { update.at(address, false) };
        }
        Ok(())
    }
}
