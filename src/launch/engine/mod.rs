//! The state of a context, and the operations on it.
//!
//! There are two kinds of lock. The [`State`] lock guards the buffers and what is known of unfinished work. Each
//! stream's [`shapes`] lock guards the launches that it has seen. A launch that repeats one whose buffers nothing has
//! disturbed since takes only its stream's lock, so threads on different streams never meet. All else takes the state
//! first and streams after; so only the holder of the state holds several. The host waits with no lock held.

mod arguments;
mod buffers;
mod eager;
mod facts;
mod holds;
mod host;
mod launch;
mod ledger;
mod lifetime;
mod link;
mod pinned;
mod predict;
mod refuse;
mod resolve;
mod shapes;
mod streams;
mod transfer;
mod work;

use std::sync::Arc;

use parking_lot::{Mutex, MutexGuard};

pub(super) use self::arguments::{Block, with_blocks};
use self::buffers::Buffers;
pub(super) use self::buffers::{NOWHERE, Slot};
pub use self::eager::Eager;
pub(super) use self::facts::{Facts, Variables};
pub(super) use self::host::Intent;
pub(super) use self::launch::Request;
use self::ledger::Ledger;
pub(super) use self::lifetime::Resource;
use self::link::Link;
use self::pinned::Pinned;
pub(super) use self::resolve::Resolved;
pub(super) use self::shapes::Key;
use self::streams::Streams;
pub(super) use self::streams::{Queue, StreamKind};
use super::{Decision, Error, Result, Stats};
use crate::analysis::Footprint;
use crate::backend::Device;
use crate::plan::Step;

/// Everything that one context knows.
#[derive(Debug)]
pub(super) struct Engine {
    pub link: Arc<Link>,
    state: Mutex<State>,
}

#[derive(Debug)]
struct State {
    link: Arc<Link>,
    buffers: Buffers,
    streams: Streams,
    pinned: Pinned,
    ledger: Ledger,
    eager: Option<Eager>,
    assume_read_write: bool,
    /// The first failure of an operation that had no way to return it.
    deferred: Option<Error>,
    /// What could not be released because the wait for its work failed.
    stranded: Vec<Resource>,
    // Kept for their memory.
    steps: Vec<Step>,
    footprint: Footprint,
}

type Locked<'a> = MutexGuard<'a, State>;

impl Engine {
    pub fn new(device: Arc<dyn Device>) -> Result<Self> {
        let link = Arc::new(Link::new(device));
        let state = State {
            link: link.clone(),
            buffers: Buffers::default(),
            streams: Streams::new(link.clone())?,
            pinned: Pinned::default(),
            ledger: Ledger::new(),
            eager: None,
            assume_read_write: false,
            deferred: None,
            stranded: Vec::new(),
            steps: Vec::new(),
            footprint: Footprint::default(),
        };
        Ok(Self { link, state: Mutex::new(state) })
    }

    pub fn stats(&self) -> Stats {
        let state = &mut *self.state.lock();
        for queue in state.streams.queues() {
            queue.shapes.lock().account(&mut state.ledger);
        }
        state.ledger.stats.clone()
    }

    pub fn decisions(&self) -> Vec<Decision> {
        self.state.lock().ledger.recent()
    }

    pub fn assume_read_write(&self, assume: bool) {
        let mut state = self.state.lock();
        state.assume_read_write = assume;
        state.forget_all_shapes();
    }

    /// Keeps the error of a destructor for the next `synchronize`.
    pub fn defer(&self, result: Result<()>) {
        if let Err(error) = result {
            self.state.lock().deferred.get_or_insert(error);
        }
    }
}
