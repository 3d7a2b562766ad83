//! Stream order: which queued work has finished, and what is already ordered after what.
//!
//! Work takes the next position of its stream once it has been queued. So a wait that begins when a stream has reached
//! some position covers all work up to it. Every answer errs to the safe side: work counts as finished, or as ordered
//! before other work, only when that is certain.

use rustc_hash::FxHashMap;

use crate::hip::Event;

/// A device's index among those of its engine.
pub type DeviceId = u32;
/// A stream's index. Its positions only grow, also when the index passes to a new stream.
pub type StreamId = u32;

/// A piece of work, by its place in its stream. The first has position 1.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Stamp {
    /// The stream that it was queued on.
    pub stream: StreamId,
    /// Its position there.
    pub position: u64,
}

/// Which other streams of its device a stream follows without being told to.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum StreamClass {
    /// The blocking ones.
    Null,
    /// The null stream.
    Blocking,
    /// None, as far as is known.
    NonBlocking,
}

#[derive(Debug, Clone)]
struct Timeline {
    class: StreamClass,
    device: DeviceId,
    finished: u64,
    /// The last wait for each other stream.
    waits: FxHashMap<StreamId, Wait>,
}

#[derive(Debug, Clone, Copy)]
struct Wait {
    /// The position of the wait itself.
    at: u64,
    /// The position that it waits for.
    until: u64,
}

/// One recording of an event by the program.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct EventRecord {
    number: u64,
    /// The work that the event stands for.
    pub work: Stamp,
}

#[derive(Debug, Clone, Copy)]
enum EventState {
    /// A call is recording it.
    Pending(EventRecord),
    Recorded(EventRecord),
    /// Its completion proves nothing.
    Distrusted,
}

/// What the rules of HIP, and the waits made so far, prove about the streams.
#[derive(Debug, Clone, Default)]
pub struct Order {
    timelines: Vec<Timeline>,
    events: FxHashMap<Event, EventState>,
    records: u64,
    /// For each stream, its last work that may run until the host does something.
    gates: FxHashMap<StreamId, u64>,
}

impl Order {
    /// Gives the index `stream`, which is the next one or one whose work has finished, to a new stream.
    pub fn open(&mut self, stream: StreamId, class: StreamClass, device: DeviceId) {
        let mut timeline = Timeline { class, device, finished: 0, waits: FxHashMap::default() };
        match self.timelines.get_mut(stream as usize) {
            Some(old) => {
                timeline.finished = old.finished;
                *old = timeline;
            }
            None => self.timelines.push(timeline),
        }
    }

    /// The stream's class.
    pub fn class(&self, stream: StreamId) -> StreamClass {
        self.timelines[stream as usize].class
    }

    /// The stream's device.
    pub fn device(&self, stream: StreamId) -> DeviceId {
        self.timelines[stream as usize].device
    }

    /// Whether new work on either stream runs after all that the other has been given.
    pub fn are_serial(&self, a: StreamId, b: StreamId) -> bool {
        let linked = matches!(
            (self.class(a), self.class(b)),
            (StreamClass::Null, StreamClass::Blocking) | (StreamClass::Blocking, StreamClass::Null)
        );
        a == b || linked && self.device(a) == self.device(b)
    }

    /// No wait on the host: it has seen this work, or work that follows it, finish.
    pub fn is_finished(&self, work: Stamp) -> bool {
        work.position <= self.timelines[work.stream as usize].finished
    }

    /// No wait on `stream`: `work` has finished, HIP puts it first anyway, or an earlier wait covers it.
    pub fn is_before(&self, work: Stamp, stream: StreamId) -> bool {
        let wait = || self.timelines[stream as usize].waits.get(&work.stream);
        self.are_serial(work.stream, stream)
            || self.is_finished(work)
            || wait().is_some_and(|wait| work.position <= wait.until)
    }

    /// Records that the host saw `work` finish, and so all that it waited for.
    pub fn finish(&mut self, work: Stamp) {
        let mut implied = Vec::new();
        let mut next = Some(work);
        while let Some(work) = next {
            let timeline = &mut self.timelines[work.stream as usize];
            if work.position > timeline.finished {
                timeline.finished = work.position;
                let over = timeline.waits.extract_if(|_, wait| wait.at <= work.position);
                implied.extend(over.map(|(stream, wait)| Stamp { stream, position: wait.until }));
            }
            next = implied.pop();
        }
    }

    /// Stops caring about a stream's work up to `end`, none of which matters any more. That proves nothing of other work.
    pub fn abandon(&mut self, end: Stamp) {
        self.timelines[end.stream as usize].waits = FxHashMap::default();
        self.finish(end);
    }

    /// Records that `wait`, which has been queued, holds its stream until `work` has finished.
    pub fn follow(&mut self, wait: Stamp, work: Stamp) {
        if wait.stream != work.stream && !self.is_finished(work) {
            let new = Wait { at: wait.position, until: work.position };
            let known = self.timelines[wait.stream as usize].waits.entry(work.stream).or_insert(new);
            if new.until > known.until {
                *known = new;
            }
        }
    }

    /// Records work that may run until the host does something.
    pub fn add_gate(&mut self, work: Stamp) {
        self.gates.insert(work.stream, work.position);
    }

    /// The last such work of each stream. It may have finished.
    pub fn gates(&self) -> impl Iterator<Item = Stamp> {
        self.gates.iter().map(|(&stream, &position)| Stamp { stream, position })
    }

    /// Whether any such work is unfinished.
    pub fn has_gates(&mut self) -> bool {
        while let Some((&stream, &position)) = self.gates.iter().next() {
            if !self.is_finished(Stamp { stream, position }) {
                return true;
            }
            self.gates.remove(&stream);
        }
        false
    }

    /// Comes before the call that records `event` behind `work`.
    pub fn begin_record(&mut self, event: Event, work: Stamp) -> EventRecord {
        self.records += 1;
        let record = EventRecord { number: self.records, work };
        match self.events.get(&event) {
            Some(EventState::Distrusted) => {}
            // Two threads record it at once, and either may come last.
            Some(EventState::Pending(_)) => self.distrust_event(event),
            _ => drop(self.events.insert(event, EventState::Pending(record))),
        }
        record
    }

    /// Comes after that call.
    pub fn end_record(&mut self, event: Event, record: EventRecord, succeeded: bool) {
        if matches!(self.events.get(&event), Some(EventState::Pending(pending)) if *pending == record) {
            self.events.remove(&event);
            self.events.extend(succeeded.then_some((event, EventState::Recorded(record))));
        }
    }

    /// The last recording of `event`. A call that uses the event has used this one if it is the same afterwards.
    pub fn record_of(&self, event: Event) -> Option<EventRecord> {
        match self.events.get(&event)? {
            EventState::Recorded(record) => Some(*record),
            EventState::Pending(_) | EventState::Distrusted => None,
        }
    }

    /// Forgets what `event` stands for, since it may have been recorded in a way that is not followed.
    pub fn forget_record(&mut self, event: Event) {
        if !matches!(self.events.get(&event), Some(EventState::Distrusted)) {
            self.events.remove(&event);
        }
    }

    /// The same for every event.
    pub fn forget_records(&mut self) {
        self.events.retain(|_, state| matches!(state, EventState::Distrusted));
    }

    /// Never learns from `event` again: another process may record it, or it makes no writes visible.
    pub fn distrust_event(&mut self, event: Event) {
        self.events.insert(event, EventState::Distrusted);
    }

    /// Forgets an event whose handle may be given out again.
    pub fn destroy_event(&mut self, event: Event) {
        self.events.remove(&event);
    }
}

#[cfg(test)]
pub(super) mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::plan::spans::tests::seeded;

    const CLASSES: [StreamClass; 4] =
        [StreamClass::NonBlocking, StreamClass::NonBlocking, StreamClass::Null, StreamClass::Blocking];

    pub fn four_streams() -> Order {
        let mut order = Order::default();
        for (stream, class) in (0..).zip(CLASSES) {
            order.open(stream, class, 0);
        }
        order
    }

    /// Each piece of work, with all that HIP's rules put before it.
    #[derive(Default)]
    struct Graph(Vec<(Stamp, Vec<Stamp>)>);

    impl Graph {
        fn end(&self, stream: StreamId) -> Stamp {
            Stamp { stream, position: self.0.iter().filter(|(work, _)| work.stream == stream).count() as u64 }
        }

        fn up_to(&self, last: Stamp) -> Vec<Stamp> {
            let found = self.0.iter().find(|(work, _)| *work == last);
            found.map_or_else(Vec::new, |(work, before)| before.iter().chain([work]).copied().collect())
        }

        fn before_next(&self, stream: StreamId) -> Vec<Stamp> {
            let followed = if stream < 2 { stream..stream + 1 } else { 2..4 };
            followed.flat_map(|other| self.up_to(self.end(other))).collect()
        }

        fn add(&mut self, stream: StreamId, mut before: Vec<Stamp>) -> Stamp {
            let work = Stamp { stream, position: self.end(stream).position + 1 };
            before.extend(self.before_next(stream));
            before.sort_by_key(|work| (work.stream, work.position));
            before.dedup();
            self.0.push((work, before));
            work
        }
    }

    proptest! {
        #![proptest_config(seeded())]

        #[test]
        fn nothing_counts_as_ordered_or_finished_that_is_not(calls in prop::collection::vec((0..3, 0..4u32, 0..4u32), 1..40)) {
            let mut order = four_streams();
            let mut graph = Graph::default();
            let mut finished = Vec::new();
            for (call, stream, other) in calls {
                let end = graph.end(other);
                match call {
                    0 => drop(graph.add(stream, Vec::new())),
                    1 => order.follow(graph.add(stream, graph.up_to(end)), end),
                    _ => {
                        finished.extend(graph.up_to(end));
                        order.finish(end);
                    }
                }
                let before = graph.before_next(stream);
                for (work, _) in &graph.0 {
                    prop_assert!(!order.is_finished(*work) || finished.contains(work));
                    prop_assert!(!order.is_before(*work, stream) || finished.contains(work) || before.contains(work));
                }
            }
        }
    }

    #[test]
    fn finishing_a_wait_finishes_what_it_waited_for() {
        let mut order = four_streams();
        let awaited = Stamp { stream: 0, position: 5 };
        order.follow(Stamp { stream: 1, position: 2 }, awaited);
        order.finish(Stamp { stream: 1, position: 1 });
        assert!(order.is_before(awaited, 1) && !order.is_finished(awaited));
        order.finish(Stamp { stream: 1, position: 2 });
        assert!(order.is_finished(awaited));
    }

    #[test]
    fn an_event_that_two_threads_record_at_once_stands_for_nothing() {
        let mut order = four_streams();
        let first = order.begin_record(Event(1), Stamp { stream: 0, position: 1 });
        let second = order.begin_record(Event(1), Stamp { stream: 1, position: 1 });
        order.end_record(Event(1), second, true);
        order.end_record(Event(1), first, true);
        assert_eq!(order.record_of(Event(1)), None);
    }
}
