//! Which queued work may be unfinished, and what is already ordered after it.

use std::ops::Range;

use smallvec::SmallVec;

use super::Spans;

/// A stream's index. Its positions only grow, also when the index passes to a new stream.
pub type StreamId = u32;

/// A piece of work, by its place in its stream. The first has position 1.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Stamp {
    /// The stream that it was queued on.
    pub stream: StreamId,
    /// Everything at a lower position of that stream runs before it.
    pub position: u64,
}

/// How far each stream is known to have got, as seen from the host and from each other stream.
#[derive(Debug, Clone, Default)]
pub struct Clocks {
    finished: Vec<u64>,
    /// `follows[a]` lists, by stream, the last work that `a` has been made to wait for.
    follows: Vec<Vec<u64>>,
}

fn position(clock: &[u64], stream: StreamId) -> u64 {
    clock.get(stream as usize).copied().unwrap_or(0)
}

fn grown<T: Default>(items: &mut Vec<T>, stream: StreamId) -> &mut T {
    if items.len() <= stream as usize {
        items.resize_with(stream as usize + 1, T::default);
    }
    &mut items[stream as usize]
}

fn advance(clock: &mut Vec<u64>, to: Stamp) {
    let position = grown(clock, to.stream);
    *position = to.position.max(*position);
}

impl Clocks {
    /// No wait on the host: it has seen this work, or later work of the same stream, finish.
    pub fn is_finished(&self, work: Stamp) -> bool {
        work.position <= position(&self.finished, work.stream)
    }

    /// No wait on `stream`: `work` is finished, is ahead on the same stream, or is covered by an earlier wait.
    pub fn is_before(&self, work: Stamp, stream: StreamId) -> bool {
        work.stream == stream
            || self.is_finished(work)
            || self.follows.get(stream as usize).is_some_and(|clock| work.position <= position(clock, work.stream))
    }

    /// Records that the host saw `work` finish.
    pub fn finish(&mut self, work: Stamp) {
        advance(&mut self.finished, work);
    }

    /// Records that all later work on `stream` runs after `work`.
    pub fn follow(&mut self, stream: StreamId, work: Stamp) {
        advance(grown(&mut self.follows, stream), work);
    }

    /// Forgets the waits of `stream`, whose index passes to a new stream.
    pub fn retire(&mut self, stream: StreamId) {
        grown(&mut self.follows, stream).clear();
    }
}

/// For one kind of access to one allocation: the last work of each stream that makes it, byte by byte.
#[derive(Debug, Clone, Default)]
pub struct Unfinished(SmallVec<[Track; 1]>);

#[derive(Debug, Clone)]
struct Track {
    last: Stamp,
    positions: Spans<u64>,
}

impl Unfinished {
    /// Records that `work` accesses `range`. Records may come in any order.
    pub fn add(&mut self, range: Range<u64>, work: Stamp) {
        let index = self.0.iter().position(|track| track.last.stream == work.stream).unwrap_or_else(|| {
            self.0.push(Track { last: work, positions: Spans::new() });
            self.0.len() - 1
        });
        let Track { last, positions } = &mut self.0[index];
        if last.position <= work.position {
            *last = work;
            positions.insert(range, work.position);
        } else {
            positions.update(range, |old| Some(old.map_or(work.position, |old| work.position.max(*old))));
        }
    }

    /// For each stream, its last work that accesses some byte of `range`, unless `ignore` holds for it. `ignore` must
    /// hold for earlier work whenever it holds for later work of the same stream.
    pub fn last(&self, range: Range<u64>, ignore: impl Fn(Stamp) -> bool) -> impl Iterator<Item = Stamp> {
        self.0.iter().filter_map(move |track| {
            if ignore(track.last) {
                return None;
            }
            let position = track.positions.within(range.clone()).map(|(_, position)| *position).max()?;
            Some(Stamp { position, ..track.last }).filter(|work| !ignore(*work))
        })
    }

    /// Whether any stream but this one has a record.
    pub fn has_others(&self, stream: StreamId) -> bool {
        self.0.iter().any(|track| track.last.stream != stream)
    }

    /// Drops the records of `range` for every stream but this one.
    pub fn remove_others(&mut self, range: Range<u64>, stream: StreamId) {
        self.0.retain(|track| {
            if track.last.stream != stream {
                track.positions.remove(range.clone());
            }
            !track.positions.is_empty()
        });
    }

    /// Drops the records of streams whose accesses have all finished.
    pub fn prune(&mut self, clocks: &Clocks) {
        self.0.retain(|track| !clocks.is_finished(track.last));
    }
}
