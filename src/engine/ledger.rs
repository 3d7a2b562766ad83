//! The counting and listing of decisions about one device's buffers.

use std::collections::VecDeque;
use std::sync::Arc;

use crate::plan::{Decision, Stats};

/// How many of the latest decisions are listed.
const LISTED: usize = 1024;

/// For whom a decision is made.
#[derive(Debug, Clone, Copy)]
pub(super) struct Purpose<'a> {
    pub work: Option<&'a Arc<str>>,
    pub argument: Option<usize>,
}

impl Purpose<'_> {
    pub const HOST: Self = Self { work: None, argument: None };
}

#[derive(Debug, Default)]
pub(super) struct Ledger {
    pub stats: Stats,
    recent: VecDeque<Decision>,
}

impl Ledger {
    pub fn list(&mut self, decision: Decision) {
        if self.recent.capacity() == 0 {
            self.recent.reserve(LISTED);
        }
        if self.recent.len() == LISTED {
            self.recent.pop_front();
        }
        self.recent.push_back(decision);
    }

    pub fn recent(&self) -> Vec<Decision> {
        self.recent.iter().cloned().collect()
    }
}
