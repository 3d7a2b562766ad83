//! What HIP's ordering rules, and the waits that the program made, prove about its streams.
//!
//! Each call that queues work takes the next position of its stream. Every answer errs to the safe side: work counts
//! as finished, or as ordered before other work, only when that is certain.

use std::sync::atomic::{AtomicU64, Ordering};

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use crate::hip::{Event, Stream};
use crate::plan::{Clocks, Stamp, StreamId};

/// Threads come and go unseen, so their idle streams are dropped whenever this many more have appeared.
const THREAD_STREAMS_PER_SWEEP: usize = 1024;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Null,
    Blocking,
    NonBlocking,
    /// Not seen being created, so it may be of any kind, on any device, or no stream at all.
    Unknown,
}

/// Whether queued work is sure to finish without the host's help and to leave host memory alone.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Nature {
    /// It is: a copy or fill into device memory, or a marker.
    Plain,
    /// It is not: a kernel, a download or an unmodelled call.
    Open,
    /// A wait for an event, which lasts as long as what the event was recorded after.
    Join,
    /// A callback or a wait that may last until work which is submitted later has run.
    Gate,
}

/// What may become known of work after it has been entered.
#[derive(Clone, Copy, Debug)]
pub enum Mark {
    /// It may write anything.
    Opaque,
    /// It is a [`Nature::Gate`].
    Gate,
    /// It may wait for any other stream's work.
    Join,
    /// An upload behind it cannot tell what its source will hold by then.
    Loose,
}

/// Some queued work: for each stream named, everything up to a position.
#[derive(Clone, Debug, Default)]
pub struct Horizon(SmallVec<[Stamp; 2]>);

impl Horizon {
    pub fn covers(&self, work: Stamp) -> bool {
        self.0.iter().any(|last| last.stream == work.stream && work.position <= last.position)
    }

    pub fn stamps(&self) -> impl Iterator<Item = Stamp> {
        self.0.iter().copied()
    }

    fn add(&mut self, work: Stamp, clocks: &Clocks) {
        if clocks.is_finished(work) {
            return;
        }
        match self.0.iter_mut().find(|last| last.stream == work.stream) {
            Some(last) => last.position = last.position.max(work.position),
            None => self.0.push(work),
        }
    }
}

/// Work whose call has begun. It is dropped, with no lock, once the runtime has queued it.
#[derive(Debug)]
pub struct Entered {
    pub stamp: Stamp,
    returned: &'static AtomicU64,
}

impl Drop for Entered {
    #[inline]
    fn drop(&mut self) {
        self.returned.fetch_add(1, Ordering::Release);
    }
}

/// A handle, with the device and thread that give the special handles their meaning.
type Key = (Stream, u32, u32);

#[derive(Debug)]
struct Lane {
    kind: Kind,
    device: u32,
    /// The position of the last call that began, and how many have returned.
    entered: u64,
    returned: &'static AtomicU64,
    /// Calls up to this position had all returned at one moment, so a wait that begins now covers them.
    queued: u64,
    /// The last position that holds anything but [`Nature::Plain`] work.
    open: u64,
    /// The last positions that hold a [`Nature::Join`] or a peer copy, and a [`Nature::Gate`] or a kernel that may wait.
    join: u64,
    gate: u64,
    /// The last position that holds work that may write anything.
    opaque: u64,
    /// The last position that holds work that may use host memory, or wait, in a way that is not on record.
    loose: u64,
    /// Work of other streams that this one's queued work follows.
    follows: Horizon,
    active: bool,
    /// No handle leads here any more.
    retired: bool,
    /// The stream whose capture takes this one's work.
    capture: Option<StreamId>,
}

impl Lane {
    fn queued(&self) -> u64 {
        if self.returned.load(Ordering::Acquire) == self.entered { self.entered } else { self.queued }
    }
}

#[derive(Debug)]
enum Record {
    /// A call is recording it.
    Pending(Stamp),
    Done(Stamp, Horizon),
    Captured(StreamId),
    /// Another process may record it.
    Shared,
}

#[derive(Debug, Default)]
pub struct Timeline {
    lanes: Vec<Lane>,
    by_key: FxHashMap<Key, StreamId>,
    /// The entry of `by_key` that was used last.
    recent: Option<(Key, StreamId)>,
    /// The lanes with unfinished work.
    active: Vec<StreamId>,
    unused: Vec<StreamId>,
    thread_streams: usize,
    clocks: Clocks,
    events: FxHashMap<Event, Record>,
    /// The streams on which a capture has begun.
    captures: Vec<StreamId>,
    /// The C API may queue work there without a word, through which blocking streams follow each other.
    pub null_stream_unseen: bool,
}

/// Stands for work that some call queued on an unknown stream of a device. Only waiting for the device covers it.
pub const ANY_STREAM: Stream = Stream(usize::MAX);

impl Timeline {
    /// The stream that `handle` means to a thread whose current device is `device`.
    #[inline(always)]
    pub fn stream(&mut self, handle: Stream, device: u32, thread: impl FnOnce() -> u32) -> StreamId {
        let (key, kind) = match handle {
            Stream::NULL | Stream::LEGACY => ((Stream::NULL, device, 0), Kind::Null),
            Stream::PER_THREAD => ((handle, device, thread()), Kind::Blocking),
            ANY_STREAM => ((handle, device, 0), Kind::NonBlocking),
            _ => ((handle, 0, 0), Kind::Unknown),
        };
        match self.recent {
            Some((recent, id)) if recent == key => id,
            _ => self.look_up(key, kind, device),
        }
    }

    #[inline(never)]
    fn look_up(&mut self, key: Key, kind: Kind, device: u32) -> StreamId {
        let id = self.by_key.get(&key).copied().unwrap_or_else(|| self.open_lane(key, kind, device));
        self.recent = Some((key, id));
        id
    }

    pub fn create(&mut self, handle: Stream, kind: Kind, device: u32) {
        self.destroy(handle);
        self.open_lane((handle, 0, 0), kind, device);
    }

    /// Work on a destroyed stream stays unfinished until a wait covers it.
    pub fn destroy(&mut self, handle: Stream) {
        if let Some(id) = self.by_key.remove(&(handle, 0, 0)) {
            self.end_capture(id, true);
            self.retire(id);
        }
    }

    /// Forgets the streams of a device that was reset, and all events.
    pub fn reset(&mut self, device: u32) {
        self.events.clear();
        self.drop_streams(|_, lane| lane.device == device);
    }

    fn drop_streams(&mut self, dropped: impl Fn(&Key, &Lane) -> bool) {
        let lanes = &self.lanes;
        let gone: Vec<_> = self.by_key.extract_if(|key, id| dropped(key, &lanes[*id as usize])).collect();
        for (_, id) in gone {
            self.end_capture(id, true);
            self.retire(id);
        }
    }

    fn retire(&mut self, id: StreamId) {
        self.recent = None;
        let lane = &mut self.lanes[id as usize];
        lane.retired = true;
        if !lane.active {
            self.unused.push(id);
        }
    }

    #[cold]
    fn open_lane(&mut self, key: Key, kind: Kind, device: u32) -> StreamId {
        if key.0 == Stream::PER_THREAD {
            self.thread_streams += 1;
            if self.thread_streams.is_multiple_of(THREAD_STREAMS_PER_SWEEP) {
                self.drop_streams(|key, lane| key.0 == Stream::PER_THREAD && !lane.active && lane.capture.is_none());
            }
        }
        let reused = self.unused.pop();
        let old = reused.map(|id| &self.lanes[id as usize]);
        // Positions go on from where they were, so that old stamps stay finished.
        let (entered, returned) =
            old.map_or_else(|| (0, &*Box::leak(Box::default())), |old| (old.entered, old.returned));
        let lane = Lane {
            kind,
            device,
            entered,
            returned,
            queued: entered,
            open: 0,
            join: 0,
            gate: 0,
            opaque: 0,
            loose: 0,
            follows: Horizon::default(),
            active: false,
            retired: false,
            capture: None,
        };
        let id = reused.unwrap_or(self.lanes.len() as StreamId);
        match reused {
            Some(_) => self.lanes[id as usize] = lane,
            None => self.lanes.push(lane),
        }
        self.by_key.insert(key, id);
        id
    }

    pub fn kind(&self, id: StreamId) -> Kind {
        self.lanes[id as usize].kind
    }

    /// The stream's device; for an unknown stream, that of the thread that first used it.
    pub fn device(&self, id: StreamId) -> u32 {
        self.lanes[id as usize].device
    }

    pub fn clocks(&self) -> &Clocks {
        &self.clocks
    }

    /// Begins a call that queues work.
    #[inline]
    pub fn enter(&mut self, id: StreamId, nature: Nature) -> Entered {
        let lane = &mut self.lanes[id as usize];
        lane.queued = lane.queued();
        lane.entered += 1;
        match nature {
            Nature::Plain => {}
            Nature::Open => lane.open = lane.entered,
            Nature::Join => (lane.open, lane.join) = (lane.entered, lane.entered),
            Nature::Gate => (lane.open, lane.gate) = (lane.entered, lane.entered),
        }
        if !lane.active {
            lane.active = true;
            self.active.push(id);
        }
        Entered { stamp: Stamp { stream: id, position: lane.entered }, returned: lane.returned }
    }

    /// Records what the work has turned out to be.
    #[inline]
    pub fn mark(&mut self, work: Stamp, mark: Mark) {
        let lane = &mut self.lanes[work.stream as usize];
        let last = match mark {
            Mark::Opaque => &mut lane.opaque,
            Mark::Gate => &mut lane.gate,
            Mark::Join => &mut lane.join,
            Mark::Loose => &mut lane.loose,
        };
        *last = work.position.max(*last);
    }

    /// Ends a call that failed. If its handle was no stream, nothing will ever wait for it.
    pub fn withdraw(&mut self, work: Entered) {
        let stamp = work.stamp;
        drop(work);
        let before = Stamp { position: stamp.position - 1, ..stamp };
        if self.kind(stamp.stream) == Kind::Unknown && self.clocks.is_finished(before) {
            self.finish(&Horizon(SmallVec::from_elem(stamp, 1)));
        }
    }

    /// Records that work which was queued on `id` runs after `earlier`.
    pub fn follow(&mut self, id: StreamId, earlier: &Horizon) {
        let follows = &mut self.lanes[id as usize].follows;
        follows.0.retain(|work| !self.clocks.is_finished(*work));
        earlier.stamps().filter(|work| work.stream != id).for_each(|work| follows.add(work, &self.clocks));
    }

    fn gather(&self, wanted: impl Fn(StreamId, &Lane) -> bool) -> Horizon {
        let mut horizon = Horizon::default();
        for (id, lane) in self.active_lanes().filter(|(id, lane)| wanted(*id, lane)) {
            horizon.add(Stamp { stream: id, position: lane.queued() }, &self.clocks);
            lane.follows.stamps().for_each(|work| horizon.add(work, &self.clocks));
        }
        horizon
    }

    fn active_lanes(&self) -> impl Iterator<Item = (StreamId, &Lane)> {
        self.active.iter().map(|&id| (id, &self.lanes[id as usize]))
    }

    /// What has finished once the stream is seen to be idle.
    pub fn queued_on(&self, id: StreamId) -> Horizon {
        self.gather(|other, _| other == id)
    }

    /// What new work on the stream would run after: also what it follows implicitly.
    pub fn before(&self, id: StreamId) -> Horizon {
        let own = &self.lanes[id as usize];
        self.gather(|other, lane| {
            let implicit = matches!((own.kind, lane.kind), (Kind::Null, Kind::Blocking) | (Kind::Blocking, Kind::Null));
            other == id || (implicit && lane.device == own.device)
        })
    }

    /// What has finished once the device is seen to be idle.
    pub fn queued_on_device(&self, device: u32) -> Horizon {
        self.gather(|_, lane| lane.kind != Kind::Unknown && lane.device == device)
    }

    /// The last work of each stream that has any unfinished, also if its call has not returned.
    pub fn unfinished(&self) -> impl Iterator<Item = Stamp> {
        self.active_lanes().map(|(stream, lane)| Stamp { stream, position: lane.entered })
    }

    /// Records that the host saw this work finish.
    pub fn finish(&mut self, horizon: &Horizon) {
        if horizon.0.is_empty() {
            return;
        }
        horizon.stamps().for_each(|work| self.clocks.finish(work));
        self.active.retain(|&stream| {
            let lane = &mut self.lanes[stream as usize];
            lane.active = !self.clocks.is_finished(Stamp { stream, position: lane.entered });
            if !lane.active && lane.retired {
                self.unused.push(stream);
            }
            lane.active
        });
    }

    /// Whether work that may write anything is unfinished, and not within `horizon`.
    pub fn has_opaque_beyond(&self, horizon: &Horizon) -> bool {
        let mut last = self.active_lanes().map(|(stream, lane)| Stamp { stream, position: lane.opaque });
        last.any(|work| !self.clocks.is_finished(work) && !horizon.covers(work))
    }

    fn has_open(&self, id: StreamId, lane: &Lane) -> bool {
        !self.clocks.is_finished(Stamp { stream: id, position: lane.open })
    }

    /// Whether waiting for all devices is sure to end, whatever the host does.
    pub fn can_drain(&self) -> bool {
        !self.active_lanes().any(|(id, lane)| self.has_open(id, lane))
    }

    /// Whether only [`Nature::Plain`] work can lie before new work on the stream. A copy queued there might then run
    /// at once, so the host's bytes must already be the ones that the program means it to take.
    pub fn is_settled(&self, id: StreamId) -> bool {
        !self.may_follow(id, |lane| lane.open)
    }

    /// Whether new work on the stream may be held up until work that is submitted after it has run.
    pub fn may_be_overtaken(&self, id: StreamId) -> bool {
        self.may_follow(id, |lane| lane.gate)
    }

    /// Whether all that can lie before new work on the stream finishes without help, and has its writes on record.
    pub fn is_foreseeable(&self, id: StreamId) -> bool {
        !self.may_follow(id, |lane| lane.gate.max(lane.opaque).max(lane.loose))
    }

    /// Whether new work on the stream may run after unfinished work of the kind whose `last` position a lane gives.
    fn may_follow(&self, id: StreamId, last: impl Fn(&Lane) -> u64) -> bool {
        let unfinished = |stream, position| !self.clocks.is_finished(Stamp { stream, position });
        let anywhere = || self.active_lanes().any(|(id, lane)| unfinished(id, last(lane)));
        self.followed(id).any(|(id, lane)| unfinished(id, last(lane)) || (unfinished(id, lane.join) && anywhere()))
    }

    /// The streams whose unfinished work may lie before new work on this one, events aside.
    fn followed(&self, id: StreamId) -> impl Iterator<Item = (StreamId, &Lane)> {
        let own = &self.lanes[id as usize];
        let shares_null = |lane: &Lane| match lane.kind {
            Kind::Null | Kind::Blocking => lane.device == own.device,
            Kind::NonBlocking => false,
            Kind::Unknown => true,
        };
        // A blocking stream follows the others only by way of work on the null stream.
        let null_in_use = || self.active_lanes().any(|(_, lane)| lane.kind == Kind::Null && shares_null(lane));
        let through_null = own.kind == Kind::Null || (shares_null(own) && (self.null_stream_unseen || null_in_use()));
        self.active_lanes().filter(move |(other, lane)| *other == id || (through_null && shares_null(lane)))
    }

    /// Begins recording `event` as part of `work`.
    pub fn begin_record(&mut self, event: Event, work: Stamp) {
        let record = self.lanes[work.stream as usize].capture.map_or(Record::Pending(work), Record::Captured);
        if !matches!(self.events.get(&event), Some(Record::Shared)) {
            self.events.insert(event, record);
        }
    }

    /// Ends that: the event now stands for `before`, unless it has been recorded again.
    pub fn end_record(&mut self, event: Event, work: Stamp, before: Horizon) {
        if let Some(record) = self.events.get_mut(&event)
            && matches!(record, Record::Pending(pending) if *pending == work)
        {
            *record = Record::Done(work, before);
        }
    }

    /// The call that last recorded `event`, and the work that it stands for.
    pub fn recorded(&self, event: Event) -> Option<(Stamp, &Horizon)> {
        match self.events.get(&event)? {
            Record::Done(record, before) => Some((*record, before)),
            _ => None,
        }
    }

    /// Whether the host has seen the event complete.
    pub fn is_complete(&self, event: Event) -> bool {
        self.recorded(event).is_some_and(|(record, _)| self.clocks.is_finished(record))
    }

    /// Records that the host saw complete what the call `record` recorded as `event`, if that was its last record.
    pub fn complete(&mut self, event: Event, record: Stamp) {
        if let Some((_, before)) = self.recorded(event).filter(|(last, _)| *last == record) {
            let mut horizon = before.clone();
            // Another thread's call may have a lower position and still be queued behind the record.
            let previous = Stamp { position: record.position - 1, ..record };
            if horizon.covers(previous) || self.clocks.is_finished(previous) {
                horizon.add(record, &self.clocks);
            }
            self.finish(&horizon);
        }
    }

    /// Forgets what `event` stands for, or all events if some call may have recorded any.
    pub fn forget_records(&mut self, event: Option<Event>) {
        match event {
            Some(event) if matches!(self.events.get(&event), Some(Record::Shared)) => {}
            Some(event) => drop(self.events.remove(&event)),
            None => self.events.retain(|_, record| matches!(record, Record::Shared)),
        }
    }

    pub fn share_event(&mut self, event: Event) {
        self.events.insert(event, Record::Shared);
    }

    pub fn destroy_event(&mut self, event: Event) {
        self.events.remove(&event);
    }

    /// Whether any stream of the process may be capturing.
    pub fn has_captures(&self) -> bool {
        !self.captures.is_empty()
    }

    /// Whether the stream is capturing.
    #[inline]
    pub fn is_captured(&self, id: StreamId) -> bool {
        self.lanes[id as usize].capture.is_some()
    }

    /// Comes before the call that begins a capture, and [`Self::confirm_capture`] after it.
    pub fn announce_capture(&mut self, id: StreamId) {
        self.captures.push(id);
    }

    pub fn confirm_capture(&mut self, id: StreamId, begun: bool) {
        if begun {
            self.lanes[id as usize].capture = Some(id);
        } else if let Some(index) = self.captures.iter().rposition(|&origin| origin == id) {
            self.captures.remove(index);
        }
    }

    /// A stream that waits for a captured event joins its capture.
    pub fn join_capture(&mut self, id: StreamId, event: Event) {
        if let Some(Record::Captured(origin)) = self.events.get(&event) {
            self.lanes[id as usize].capture = Some(*origin);
        }
    }

    /// Lets the capture's streams go. Unless it `surely` ended, still nothing is skipped.
    pub fn end_capture(&mut self, origin: StreamId, surely: bool) {
        if self.captures.contains(&origin) {
            self.lanes.iter_mut().filter(|lane| lane.capture == Some(origin)).for_each(|lane| lane.capture = None);
            self.events.retain(|_, record| !matches!(record, Record::Captured(id) if *id == origin));
            self.captures.retain(|&id| !surely || id != origin);
        }
    }
}
