//! Streams, and waiting for their work.
//!
//! A launch records no event. One is recorded only when something has to wait, at the stream's end.

use std::collections::VecDeque;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use parking_lot::{Mutex, MutexGuard};
use smallvec::SmallVec;

use super::shapes::Shapes;
use super::{Link, Locked, Resource};
use crate::hip::{self, Event};
use crate::launch::Result;
use crate::plan::{Clocks, Stamp, StreamId};

/// How many events of unfinished work a stream keeps. A later one covers for those dropped.
const MARKS_KEPT: usize = 64;

/// The stream that carries copies which belong to no other.
pub(super) const TRANSFERS: StreamId = 0;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(in crate::launch) enum StreamKind {
    /// Created by the context.
    Own,
    /// The program's, and valid on every thread.
    Foreign,
    /// Named by a handle that means another stream on other threads.
    PerThread,
    /// Any stream at all.
    Unknown,
}

/// The part of a stream that a launch uses without the state's lock. It shares no cache line with another.
#[derive(Debug)]
#[repr(align(64))]
pub(in crate::launch) struct Queue {
    pub(super) id: StreamId,
    pub handle: hip::Stream,
    pub(super) kind: StreamKind,
    position: AtomicU64,
    pub(super) shapes: Mutex<Shapes>,
}

impl Queue {
    /// Stamps work that has been queued already, so that an event recorded after [`Self::end`] covers it.
    #[inline]
    pub(super) fn advance(&self) -> Stamp {
        Stamp { stream: self.id, position: self.position.fetch_add(1, Ordering::AcqRel) + 1 }
    }

    pub(super) fn end(&self) -> Stamp {
        Stamp { stream: self.id, position: self.position.load(Ordering::Acquire) }
    }
}

/// An event that stands for a stream's work up to a position. It is not recorded again while another thread has it.
#[derive(Debug, Clone)]
struct Mark {
    position: u64,
    event: Arc<Event>,
}

#[derive(Debug)]
struct Timeline {
    queue: Arc<Queue>,
    /// Whether any thread may record an event on the handle.
    reachable: bool,
    /// Whether the handle is the context's to destroy.
    owned: bool,
    marks: VecDeque<Mark>,
}

/// The work to wait for: the last of each stream.
#[derive(Debug, Default)]
pub(super) struct Awaited(pub SmallVec<[Stamp; 4]>);

impl Extend<Stamp> for Awaited {
    fn extend<I: IntoIterator<Item = Stamp>>(&mut self, stamps: I) {
        for stamp in stamps {
            match self.0.iter_mut().find(|known| known.stream == stamp.stream) {
                Some(known) => known.position = known.position.max(stamp.position),
                None => self.0.push(stamp),
            }
        }
    }
}

#[derive(Debug)]
pub(super) struct Streams {
    link: Arc<Link>,
    pub clocks: Clocks,
    timelines: Vec<Timeline>,
    vacant: Vec<StreamId>,
    spare_events: Vec<Arc<Event>>,
}

impl Streams {
    pub fn new(link: Arc<Link>) -> Result<Self> {
        let handle = link.call(|device| device.create_stream())?;
        let (timelines, vacant, spare_events) = Default::default();
        let mut streams = Self { link, clocks: Clocks::default(), timelines, vacant, spare_events };
        streams.add(handle, StreamKind::Own);
        Ok(streams)
    }

    pub fn add(&mut self, handle: hip::Stream, kind: StreamKind) -> Arc<Queue> {
        let reused = self.vacant.pop();
        let id = reused.unwrap_or(self.timelines.len() as StreamId);
        let position = AtomicU64::new(reused.map_or(0, |id| self.queue(id).end().position));
        let queue = Arc::new(Queue { id, handle, kind, position, shapes: Mutex::default() });
        let (reachable, owned) = (matches!(kind, StreamKind::Own | StreamKind::Foreign), kind == StreamKind::Own);
        let timeline = Timeline { queue: queue.clone(), reachable, owned, marks: VecDeque::new() };
        match reused {
            Some(id) => self.timelines[id as usize] = timeline,
            None => self.timelines.push(timeline),
        }
        queue
    }

    /// Stops using a stream's handle. Gives it for destruction if it is the context's and its work is over.
    pub fn retire(&mut self, id: StreamId) -> Option<Resource> {
        let timeline = &mut self.timelines[id as usize];
        if !self.clocks.is_finished(timeline.queue.end()) {
            timeline.reachable &= timeline.owned;
            return None;
        }
        timeline.reachable = false;
        self.spare_events.extend(timeline.marks.drain(..).map(|mark| mark.event));
        self.clocks.retire(id);
        self.vacant.push(id);
        std::mem::take(&mut timeline.owned).then_some(Resource::Stream(timeline.queue.handle))
    }

    pub fn queue(&self, id: StreamId) -> &Arc<Queue> {
        &self.timelines[id as usize].queue
    }

    pub fn queues(&self) -> impl Iterator<Item = &Arc<Queue>> {
        self.timelines.iter().map(|timeline| &timeline.queue)
    }

    /// The ends of the streams that have unfinished work.
    pub fn ends(&self) -> Awaited {
        Awaited(self.queues().map(|queue| queue.end()).filter(|end| !self.clocks.is_finished(*end)).collect())
    }

    /// Whether waiting for `work` means waiting for all of one of the context's own streams. A copy queued there
    /// then costs no second wait.
    pub fn can_carry_copy(&self, work: Stamp) -> bool {
        self.timelines[work.stream as usize].owned && self.find_mark(work).is_none()
    }

    fn find_mark(&self, work: Stamp) -> Option<&Mark> {
        self.timelines[work.stream as usize].marks.iter().find(|mark| mark.position >= work.position)
    }

    /// Records an event at the end of a stream whose handle is valid on this thread.
    pub fn mark(&mut self, id: StreamId) -> Result<()> {
        let Timeline { queue, marks, .. } = &mut self.timelines[id as usize];
        let is_spent = |mark: &mut Mark| self.clocks.is_finished(Stamp { stream: id, position: mark.position });
        while let Some(mark) = if marks.len() >= MARKS_KEPT { marks.pop_front() } else { marks.pop_front_if(is_spent) }
        {
            self.spare_events.push(mark.event);
        }
        let event = match self.spare_events.iter().rposition(|event| Arc::strong_count(event) == 1) {
            Some(index) => self.spare_events.swap_remove(index),
            None => Arc::new(self.link.call(|device| device.create_event())?),
        };
        let position = queue.end().position;
        // SAFETY: events live as long as the context, and the caller knows the stream to be valid.
        let recorded = self.link.call(|device| unsafe { device.record(*event, queue.handle) });
        match recorded {
            Ok(()) => marks.push_back(Mark { position, event }),
            Err(_) => self.spare_events.push(event),
        }
        recorded
    }

    /// The earliest event that covers `work`. There is none if its stream cannot be named any more.
    fn cover(&mut self, work: Stamp) -> Result<Option<Mark>> {
        if self.find_mark(work).is_none() && self.timelines[work.stream as usize].reachable {
            self.mark(work.stream)?;
        }
        Ok(self.find_mark(work).cloned())
    }

    /// Makes later work on `stream` run after `work`.
    pub fn follow(&mut self, stream: StreamId, work: Stamp) -> Result<()> {
        let Some(Mark { position, event }) = self.cover(work)? else { return self.block_on(work) };
        let handle = self.queue(stream).handle;
        // SAFETY: the event is the context's, and the stream is in use by the caller.
        self.link.call(|device| unsafe { device.follow(handle, *event) })?;
        self.clocks.follow(stream, Stamp { position, ..work });
        Ok(())
    }

    /// What the host has to do to see `work` finish, and the work that it has then seen finish.
    fn plan_wait(&mut self, work: Stamp) -> Result<(Option<Arc<Event>>, Awaited)> {
        Ok(match self.cover(work)? {
            Some(Mark { position, event }) => {
                (Some(event), Awaited([Stamp { position, ..work }].into_iter().collect()))
            }
            None => (None, self.ends()),
        })
    }

    fn finish(&mut self, finished: Awaited) {
        finished.0.into_iter().for_each(|work| self.clocks.finish(work));
    }

    /// Waits on the host with the state locked. That is for streams without a name, where nothing else can be done.
    pub fn block_on(&mut self, work: Stamp) -> Result<()> {
        let (event, finished) = self.plan_wait(work)?;
        wait_on_host(&self.link, event.as_deref())?;
        self.finish(finished);
        Ok(())
    }

    pub fn take_resources(&mut self) -> Vec<Resource> {
        let mut resources: Vec<_> = self.spare_events.drain(..).map(|event| Resource::Event(*event)).collect();
        for Timeline { queue, owned, marks, .. } in self.timelines.drain(..) {
            resources.extend(marks.iter().map(|mark| Resource::Event(*mark.event)));
            resources.extend(owned.then_some(Resource::Stream(queue.handle)));
        }
        resources
    }
}

fn wait_on_host(link: &Link, event: Option<&Event>) -> Result<()> {
    // SAFETY: events live as long as the context.
    link.call(|device| event.map_or_else(|| device.wait_all(), |event| unsafe { device.wait(*event) }))
}

/// Waits on the host, with the state unlocked meanwhile. Says whether there was anything to wait for.
pub(super) fn wait(state: &mut Locked<'_>, awaited: Awaited) -> Result<bool> {
    let mut waited = false;
    for work in awaited.0 {
        if !state.streams.clocks.is_finished(work) {
            let ((event, finished), link) = (state.streams.plan_wait(work)?, state.link.clone());
            MutexGuard::unlocked(state, || wait_on_host(&link, event.as_deref()))?;
            state.streams.finish(finished);
            waited = true;
        }
    }
    Ok(waited)
}

/// Waits for all that the device is doing, seen or not.
pub(super) fn wait_for_device(state: &mut Locked<'_>) -> Result<()> {
    let (finished, link) = (state.streams.ends(), state.link.clone());
    MutexGuard::unlocked(state, || wait_on_host(&link, None))?;
    state.streams.finish(finished);
    Ok(())
}
