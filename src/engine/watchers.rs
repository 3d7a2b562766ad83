//! The settled parts of cached launches that some memory has to tell of a change.

use std::ops::Range;

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::cache::LaunchCache;
use crate::plan::{StreamId, Use};

/// One settled part. It is void once the part has lost its ticket.
#[derive(Debug, Clone)]
pub(super) struct Watcher {
    pub entry: u32,
    pub part: u32,
    pub ticket: u64,
    pub hull: Range<u64>,
}

/// The watchers of one stream.
#[derive(Debug, Default)]
pub(super) struct Group {
    pub list: SmallVec<[Watcher; 1]>,
    /// The length at which void watchers are next dropped.
    sweep_at: usize,
}

pub(super) type Groups = FxHashMap<StreamId, Group>;

/// The watchers of one buffer, or of all that reach can touch.
#[derive(Debug, Default)]
pub(super) struct Watchers {
    pub readers: Groups,
    pub writers: Groups,
}

impl Watchers {
    /// Adds a watcher, whose part is in `cache` and does this to the memory.
    pub fn add(&mut self, stream: StreamId, usage: Use, watcher: Watcher, cache: &LaunchCache) {
        let groups = if usage.writes() { &mut self.writers } else { &mut self.readers };
        let group = groups.entry(stream).or_default();
        if group.list.len() >= group.sweep_at {
            group.list.retain(|old| cache.holds_ticket(old.entry, old.part, old.ticket));
            group.sweep_at = 2 * group.list.len();
        }
        group.list.push(watcher);
    }
}
