//! The open guards and loans of one buffer.

use std::ops::Range;

use crate::launch::Holder;
use crate::plan::{Spans, StreamId, Use, intersection, skip};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Guards {
    Readers(usize),
    Writer,
}

/// Device bytes that work on one stream may use until further notice.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(super) struct Lent {
    pub range: Range<u64>,
    pub usage: Use,
    pub stream: StreamId,
}

#[derive(Debug, Default)]
pub(super) struct Holds {
    guards: Spans<Guards>,
    loans: Vec<Lent>,
    /// Bytes that work may write while it is being submitted with the state unlocked. They are kept from the host
    /// alone, since other work may only seem to reach them.
    claims: Vec<Range<u64>>,
}

impl Holds {
    /// Whether no work can conflict with them.
    pub fn is_empty(&self) -> bool {
        self.guards.is_empty() && self.loans.is_empty()
    }

    /// The first hold that rules out this use, by work on `stream` or else by the host.
    pub fn conflict(&self, range: &Range<u64>, usage: Use, stream: Option<StreamId>) -> Option<(Range<u64>, Holder)> {
        let guard = self.guards.within(range.clone()).find_map(|(bytes, guards)| match guards {
            Guards::Writer => Some((bytes, Holder::WriteGuard)),
            Guards::Readers(_) => usage.writes().then_some((bytes, Holder::ReadGuard)),
        });
        let mut claimed = self.claims.iter().filter(|_| stream.is_none()).map(|claim| intersection(claim, range));
        let claim = claimed.find(|bytes| !bytes.is_empty()).map(|bytes| (bytes, Holder::Call));
        guard.or(claim).or_else(|| {
            let clashing = self.loans.iter().filter(|lent| Some(lent.stream) != stream);
            let clashing = clashing.filter(|lent| !skip::independent(lent.usage, usage));
            clashing.map(|lent| (intersection(&lent.range, range), Holder::Loan)).find(|(bytes, _)| !bytes.is_empty())
        })
    }

    /// The parts of `range` that the host is not looking at.
    pub fn unguarded(&self, range: Range<u64>) -> impl Iterator<Item = Range<u64>> {
        self.guards.gaps(range)
    }

    /// The parts of `range` that the host is not writing.
    pub fn at_rest(&self, range: Range<u64>) -> impl Iterator<Item = Range<u64>> {
        self.guards.pieces(range).filter_map(|(piece, guards)| (guards != Some(&Guards::Writer)).then_some(piece))
    }

    /// Opens a guard that has no [`conflict`](Self::conflict).
    pub fn open(&mut self, range: Range<u64>, writes: bool) {
        self.guards.update(range, |old| match old {
            Some(Guards::Readers(count)) => Some(Guards::Readers(count + 1)),
            _ if writes => Some(Guards::Writer),
            _ => Some(Guards::Readers(1)),
        });
    }

    pub fn close(&mut self, range: Range<u64>) {
        self.guards.update(range, |old| match old {
            Some(Guards::Readers(count @ 2..)) => Some(Guards::Readers(count - 1)),
            _ => None,
        });
    }

    pub fn claim(&mut self, range: Range<u64>) {
        self.claims.push(range);
    }

    pub fn unclaim(&mut self, range: &Range<u64>) {
        if let Some(index) = self.claims.iter().position(|claim| claim == range) {
            self.claims.swap_remove(index);
        }
    }

    pub fn lend(&mut self, lent: Lent) {
        self.loans.push(lent);
    }

    pub fn take_back(&mut self, lent: &Lent) {
        if let Some(index) = self.loans.iter().rposition(|other| other == lent) {
            self.loans.swap_remove(index);
        }
    }
}
