//! Queues, the order that HIP puts between them, and waiting.

use std::collections::VecDeque;
use std::sync::MutexGuard;

use smallvec::SmallVec;

use super::{Action, Result, Runtime, State, Work};
use crate::hip::{self, GraphNode, Status, Stream};

/// A longer queue runs its older half, as a full hardware queue would block.
const LONGEST_QUEUE: usize = 8192;
/// How far a stream-ordered allocation looks for a block to reuse.
pub(super) const REUSE_WINDOW: usize = 64;

/// What a stream was created with.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct StreamInfo {
    /// Its device.
    pub device: u32,
    /// Whether it and the null stream wait for each other.
    pub blocking: bool,
    /// Only kept: it does not change the order of work.
    pub priority: i32,
}

/// The moment at which a piece of work, and so all before it on its stream, has finished.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Point {
    /// The work's place among all submissions.
    pub serial: u64,
    pub stream: Stream,
}

struct Entry {
    serial: u64,
    work: Work,
    /// Points of other streams that come first, oldest first.
    after: SmallVec<[Point; 1]>,
    /// The host's modelled time at submission.
    submitted_at: u64,
}

pub(super) struct Queue {
    pub info: StreamInfo,
    entries: VecDeque<Entry>,
    /// The serial of the newest work submitted.
    tail: u64,
    /// The serial of the newest work finished.
    done: u64,
    /// Whether a thread is running work that it has taken from `entries`.
    pub running: bool,
    /// Whether a background thread is draining the queue.
    pub helped: bool,
    /// Queries that have found it unfinished since it last changed.
    pub polls: u32,
    destroyed: bool,
    /// Modelled time in nanoseconds at the end of the newest work finished.
    clock: u64,
    /// The graph that is being captured, and the nodes that the next one follows.
    pub capture: Option<(hip::Graph, Vec<GraphNode>)>,
}

impl Queue {
    /// Whether some of its newest work is known to come after a point of another stream.
    pub fn follows(&self, point: Point) -> bool {
        let mut awaited = self.entries.iter().rev().take(REUSE_WINDOW).flat_map(|entry| &entry.after);
        awaited.any(|first| first.stream == point.stream && first.serial >= point.serial)
    }

    pub fn abandon_work(&mut self) {
        self.entries.clear();
        (self.done, self.running, self.helped) = (self.tail, false, false);
    }
}

impl State {
    pub(super) fn add_stream(&mut self, info: StreamInfo) -> Stream {
        let stream = Stream(self.new_handle());
        let queue = Queue {
            info,
            entries: VecDeque::new(),
            tail: 0,
            done: 0,
            running: false,
            helped: false,
            polls: 0,
            destroyed: false,
            clock: 0,
            capture: None,
        };
        self.streams.insert(stream, queue);
        stream
    }

    pub(super) fn stream(&mut self, stream: Stream) -> Result<&mut Queue> {
        self.streams.get_mut(&stream).filter(|queue| !queue.destroyed).ok_or(Status::CONTEXT_IS_DESTROYED)
    }

    fn destroy_stream(&mut self, stream: Stream) -> Result {
        let device = self.stream(stream)?.info.device as usize;
        if [self.devices[device].null_stream, self.devices[device].janitor].contains(&stream) {
            return Err(Status::INVALID_HANDLE);
        }
        self.leave_capture(stream);
        self.stream(stream)?.destroyed = true;
        if !self.devices[device].busy.contains(&stream) {
            self.streams.remove(&stream);
        }
        Ok(())
    }

    pub(super) fn destroy_streams(&mut self, device: u32) {
        let streams = self.streams.iter().filter(|(_, queue)| queue.info.device == device);
        for stream in streams.map(|(stream, _)| *stream).collect::<Vec<_>>() {
            // The device's own two streams refuse, and stay.
            let _ = self.destroy_stream(stream);
        }
    }

    pub(super) fn tail(&self, stream: Stream) -> Point {
        Point { serial: self.streams.get(&stream).map_or(0, |queue| queue.tail), stream }
    }

    /// The ends of a device's unfinished streams.
    pub(super) fn tails(&self, device: u32) -> impl Iterator<Item = Point> {
        self.devices[device as usize].busy.iter().map(|stream| self.tail(*stream))
    }

    pub(super) fn is_reached(&self, point: Point) -> bool {
        self.streams.get(&point.stream).is_none_or(|queue| queue.done >= point.serial)
    }

    /// The unfinished work that new work on `stream` follows because of the null stream's rules.
    fn implicit_order(&mut self, stream: Stream, info: StreamInfo) -> SmallVec<[Point; 1]> {
        let device = &mut self.devices[info.device as usize];
        let null_stream = device.null_stream;
        if stream == null_stream {
            return std::mem::take(&mut device.unfollowed).into_iter().map(|other| self.tail(other)).collect();
        }
        device.unfollowed.extend(info.blocking.then_some(stream));
        let follows = info.blocking && device.busy.contains(&null_stream);
        follows.then(|| self.tail(null_stream)).into_iter().collect()
    }

    /// Queues work behind the points `after`, whether or not the stream is being captured.
    pub(super) fn enqueue(&mut self, stream: Stream, mut work: Work, after: &[Point]) -> Result<Point> {
        let info = self.stream(stream)?.info;
        self.health(info.device)?;
        let mut order = self.implicit_order(stream, info);
        order.extend_from_slice(after);
        order.sort_unstable();
        self.submitted += 1;
        let (serial, submitted_at) = (self.submitted, self.clock);
        let device = &mut self.devices[info.device as usize];
        device.busy.insert(stream);
        if let Work::Launch(launch) = &mut work {
            launch.bind(device);
        }
        self.progress.note_submission(&work);
        let queue = self.stream(stream)?;
        queue.entries.push_back(Entry { serial, work, after: order, submitted_at });
        (queue.tail, queue.polls) = (serial, 0);
        Ok(Point { serial, stream })
    }

    /// Takes the next work of a stream if nothing comes before it, and returns the point that does otherwise.
    fn take_next(&mut self, stream: Stream) -> std::result::Result<Entry, Point> {
        loop {
            let queue = self.streams.get_mut(&stream).expect("an unfinished stream exists");
            let head = queue.entries.front_mut().expect("an unfinished stream that is not running has work");
            let Some(&first) = head.after.last() else {
                queue.running = true;
                queue.clock = queue.clock.max(head.submitted_at);
                return Ok(queue.entries.pop_front().expect("it was just seen"));
            };
            if !self.is_reached(first) {
                return Err(first);
            }
            let reached_at = self.streams.get(&first.stream).map_or(0, |other| other.clock);
            let queue = self.streams.get_mut(&stream).expect("an unfinished stream exists");
            queue.clock = queue.clock.max(reached_at);
            queue.entries[0].after.pop();
        }
    }

    fn finish(&mut self, point: Point, nanoseconds: u64) {
        let Some(queue) = self.streams.get_mut(&point.stream) else { return };
        (queue.running, queue.polls) = (false, 0);
        queue.done = queue.done.max(point.serial);
        queue.clock += nanoseconds;
        if queue.entries.is_empty() {
            let device = &mut self.devices[queue.info.device as usize];
            device.busy.remove(&point.stream);
            device.unfollowed.remove(&point.stream);
            if queue.destroyed {
                self.streams.remove(&point.stream);
            }
        }
    }
}

impl Runtime {
    /// A device's null stream.
    pub fn null_stream(&self, device: u32) -> Result<Stream> {
        Ok(self.lock().device(device)?.null_stream)
    }

    /// A new stream.
    pub fn create_stream(&self, info: StreamInfo) -> Result<Stream> {
        let mut state = self.lock();
        state.device(info.device)?;
        Ok(state.add_stream(info))
    }

    /// Makes the handle invalid. Queued work stays queued.
    pub fn destroy_stream(&self, stream: Stream) -> Result {
        self.lock().destroy_stream(stream)
    }

    /// What a stream was created with.
    pub fn stream_info(&self, stream: Stream) -> Result<StreamInfo> {
        Ok(self.lock().stream(stream)?.info)
    }

    /// How many pieces of work a stream has not finished. Unlike a query, this never makes any run.
    pub fn pending(&self, stream: Stream) -> Result<usize> {
        self.lock().stream(stream).map(|queue| queue.entries.len() + usize::from(queue.running))
    }

    /// Checks work and queues it, or adds it to the graph that the stream is capturing.
    pub fn submit(&self, stream: Stream, work: Work) -> Result {
        self.check(&work)?;
        let mut state = self.lock();
        if state.is_capturing(stream)? {
            return state.capture(stream, Action::Work(work)).map(drop);
        }
        state.enqueue(stream, work, &[])?;
        self.relieve(state, stream);
        Ok(())
    }

    /// Makes a device's null stream follow its blocking streams, as any work on it would.
    pub fn join_blocking_streams(&self, device: u32) -> Result {
        let mut state = self.lock();
        let null_stream = state.device(device)?.null_stream;
        let after = state.implicit_order(null_stream, StreamInfo { device, blocking: true, priority: 0 });
        if !after.is_empty() {
            state.enqueue(null_stream, Work::Marker(None), &after)?;
            self.relieve(state, null_stream);
        }
        Ok(())
    }

    /// Waits for the work queued on this stream, and for no other unless that work follows it.
    pub fn synchronize(&self, stream: Stream) -> Result {
        let mut state = self.lock();
        state.refuse_capturing(stream)?;
        let (device, tail) = (state.stream(stream)?.info.device, state.tail(stream));
        self.wait(state, &[tail]).health(device)
    }

    /// Waits for all streams of a device.
    pub fn synchronize_device(&self, device: u32) -> Result {
        let mut state = self.lock();
        state.device(device)?;
        let mut tails: SmallVec<[Point; 4]> = state.tails(device).collect();
        tails.sort_unstable();
        self.wait(state, &tails).health(device)
    }

    /// Waits for all devices, even if one has failed.
    pub fn synchronize_all(&self) -> Result {
        let mut result = Ok(());
        for device in 0..self.devices() {
            result = result.and(self.synchronize_device(device));
        }
        result
    }

    /// `Ok` if the stream has finished, else [`Status::NOT_READY`]. Asking again and again makes it finish.
    pub fn query(&self, stream: Stream) -> Result {
        let mut state = self.lock();
        state.refuse_capturing(stream)?;
        let (device, tail) = (state.stream(stream)?.info.device, state.tail(stream));
        self.poll(state, tail, device)
    }

    /// Ends every submission: keeps the queue short, and sees that it is not forgotten.
    pub(super) fn relieve(&self, mut state: MutexGuard<'_, State>, stream: Stream) {
        self.watch(&mut state);
        let entries = &state.streams[&stream].entries;
        if entries.len() > LONGEST_QUEUE {
            let serial = entries[entries.len() - LONGEST_QUEUE / 2].serial;
            drop(self.run_until(state, &[Point { serial, stream }]));
        }
    }

    /// A wait by the host.
    pub(super) fn wait<'a>(&'a self, mut state: MutexGuard<'a, State>, points: &[Point]) -> MutexGuard<'a, State> {
        state.progress.waiting += 1;
        state = self.run_until(state, points);
        state.progress.note_wait();
        let clocks = points.iter().filter_map(|point| state.streams.get(&point.stream)).map(|queue| queue.clock);
        state.clock = clocks.fold(state.clock, u64::max);
        state
    }

    /// Runs what `points` need and nothing else, beginning with the last of them.
    pub(super) fn run_until<'a>(&'a self, mut state: MutexGuard<'a, State>, points: &[Point]) -> MutexGuard<'a, State> {
        let mut wanted = SmallVec::<[Point; 4]>::from_slice(points);
        while let Some(&point) = wanted.last() {
            if state.is_reached(point) {
                wanted.pop();
            } else if state.streams[&point.stream].running {
                state = self.sleep(state, None);
            } else {
                match state.take_next(point.stream) {
                    Err(first) => wanted.push(first),
                    Ok(Entry { serial, work, .. }) => {
                        let queue = &state.streams[&point.stream];
                        let (device, now) = (queue.info.device, queue.clock);
                        let nanoseconds;
                        (state, nanoseconds) = self.execute(state, work, device, now);
                        state.finish(Point { serial, ..point }, nanoseconds);
                        self.wake(&state);
                    }
                }
            }
        }
        state
    }
}
