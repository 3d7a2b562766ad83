//! The open guards and loans of one region, and what they rule out.

use std::fmt;
use std::ops::Range;

use super::decision::BufferName;
use super::demand::Use;
use super::extent::Extent;
use super::order::StreamId;
use super::skip;
use super::spans::{Spans, intersection};

/// What keeps bytes from other use.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Holder {
    /// A guard that reads them.
    ReadGuard,
    /// A guard that may write them.
    WriteGuard,
    /// A loan to work on another stream.
    Loan,
    /// A HIP call that writes them, and has yet to return on another thread.
    Call,
}

/// A use of bytes that an open guard or loan rules out.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Conflict {
    /// The buffer.
    pub buffer: BufferName,
    /// The first bytes concerned, as offsets in the whole buffer.
    pub bytes: Range<u64>,
    /// What holds them.
    pub holder: Holder,
    /// The kernel or call that wants them, unless it is the host.
    pub work: Option<String>,
    /// The argument that leads to them.
    pub argument: Option<usize>,
}

impl fmt::Display for Conflict {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { buffer, bytes: Range { start, end }, .. } = self;
        write!(f, "{} needs bytes {start}..{end} of {buffer}", self.work.as_deref().unwrap_or("the host"))?;
        if let Some(index) = self.argument {
            write!(f, " through argument {index}")?;
        }
        let holder = match self.holder {
            Holder::ReadGuard => "read guard",
            Holder::WriteGuard => "write guard",
            Holder::Loan => "loan",
            Holder::Call => return f.write_str(", but a HIP call that writes them has yet to return"),
        };
        let remedy = if self.holder == Holder::Loan { "drop" } else { "close" };
        write!(f, ", but a {holder} on them is still open; {remedy} it first")
    }
}

impl std::error::Error for Conflict {}

/// What a guard lets the host do.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct GuardKind {
    /// The host may change the bytes.
    pub writes: bool,
    /// The user has said that no work uses the bytes while the guard is open, whatever it seems able to.
    pub disjoint: bool,
}

/// The guards on one byte.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
struct Guards {
    count: u32,
    disjoint: u32,
    writes: bool,
    /// The host has been given the bytes. Until then the mirror may still lack them.
    given: bool,
}

impl Guards {
    fn holder(self) -> Holder {
        if self.writes { Holder::WriteGuard } else { Holder::ReadGuard }
    }

    fn are_disjoint(self) -> bool {
        self.disjoint == self.count
    }
}

/// Device bytes that work on one stream may use until further notice.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Loan {
    /// Offsets in the region.
    pub range: Range<u64>,
    /// What the work does to them.
    pub usage: Use,
    /// Its stream.
    pub stream: StreamId,
}

/// All that holds bytes of one region.
#[derive(Debug, Clone, Default)]
pub struct Holds {
    guards: Spans<Guards>,
    loans: Vec<Loan>,
    /// Bytes that a call is writing while other threads go on. They are kept from the host alone.
    claims: Vec<Range<u64>>,
}

type Found = Option<(Range<u64>, Holder)>;

impl Holds {
    /// Whether no work can conflict with them.
    pub fn is_empty(&self) -> bool {
        self.guards.is_empty() && self.loans.is_empty()
    }

    /// The first hold that keeps the host from this use of `range`.
    pub fn against_host(&self, range: &Range<u64>, usage: Use) -> Found {
        let mut guards = self.guards.within(range.clone());
        let guard = guards.find(|(_, guards)| guards.writes || usage.writes());
        let mut claimed = self.claims.iter().map(|claim| intersection(claim, range));
        let claim = claimed.find(|bytes| !bytes.is_empty());
        guard
            .map(|(bytes, guards)| (bytes, guards.holder()))
            .or(claim.map(|bytes| (bytes, Holder::Call)))
            .or_else(|| self.against_loans(range, usage, None))
    }

    /// The first hold that rules out work on `stream` which names `range`. Only a write is kept from a guard, and only a
    /// sure one from a guard that is said to be disjoint. Work that reads gets the guard's present bytes.
    pub fn against_work(&self, range: &Range<u64>, usage: Use, stream: StreamId) -> Found {
        let is_refused = |guards: &Guards| usage.contains(Use::OVERWRITE) || usage.writes() && !guards.are_disjoint();
        let guard = self.guards.within(range.clone()).find(|(_, guards)| is_refused(guards));
        guard.map(|(bytes, guards)| (bytes, guards.holder())).or_else(|| self.against_loans(range, usage, Some(stream)))
    }

    fn against_loans(&self, range: &Range<u64>, usage: Use, stream: Option<StreamId>) -> Found {
        let elsewhere = self.loans.iter().filter(|loan| Some(loan.stream) != stream);
        let clashing = elsewhere.filter(|loan| !skip::independent(loan.usage, usage));
        let mut shared = clashing.map(|loan| intersection(&loan.range, range));
        shared.find(|bytes| !bytes.is_empty()).map(|bytes| (bytes, Holder::Loan))
    }

    /// Whether the host is looking at any bytes, or is about to.
    pub fn has_guards(&self) -> bool {
        !self.guards.is_empty()
    }

    /// The parts of `range` under guards, open or opening, that work may overlap.
    pub fn open_to_work(&self, range: Range<u64>) -> impl Iterator<Item = Range<u64>> {
        self.guards.within(range).filter(|(_, guards)| !guards.are_disjoint()).map(|(piece, _)| piece)
    }

    /// The parts of `range` under no guard.
    pub fn unguarded(&self, range: Range<u64>) -> impl Iterator<Item = Range<u64>> {
        self.guards.gaps(range)
    }

    /// The parts of `range` that the host cannot be changing.
    pub fn at_rest(&self, range: Range<u64>) -> impl Iterator<Item = Range<u64>> {
        let is_changing = |guards: &Guards| guards.writes && guards.given;
        self.guards.pieces(range).filter(move |(_, guards)| !guards.is_some_and(is_changing)).map(|(piece, _)| piece)
    }

    /// Whether the host can be changing any of `range`.
    pub fn is_changing(&self, range: Range<u64>) -> bool {
        self.guards.within(range).any(|(_, guards)| guards.writes && guards.given)
    }

    /// The parts of `range` that the host has been given, under guards that work may overlap and that write or do not.
    pub fn shared_with_work(&self, range: Range<u64>, writes: bool) -> impl Iterator<Item = Range<u64>> {
        let is_shared = move |guards: &Guards| guards.given && guards.writes == writes && !guards.are_disjoint();
        self.guards.within(range).filter(move |(_, guards)| is_shared(guards)).map(|(piece, _)| piece)
    }

    /// Begins to open a guard that nothing is [against](Self::against_host).
    pub fn open(&mut self, bytes: impl Into<Extent>, kind: GuardKind) {
        self.guards.update_rows(bytes.into(), |old| {
            let old = old.copied().unwrap_or_default();
            let disjoint = old.disjoint + u32::from(kind.disjoint);
            Some(Guards { count: old.count + 1, disjoint, writes: kind.writes, given: old.given })
        });
    }

    /// Ends that: the host now has the bytes.
    pub fn give(&mut self, bytes: impl Into<Extent>) {
        self.guards.update_rows(bytes.into(), |old| old.map(|old| Guards { given: true, ..*old }));
    }

    /// Closes a guard.
    pub fn close(&mut self, bytes: impl Into<Extent>, kind: GuardKind) {
        self.guards.update_rows(bytes.into(), |old| {
            let old = old.filter(|old| old.count > 1)?;
            Some(Guards { count: old.count - 1, disjoint: old.disjoint - u32::from(kind.disjoint), ..*old })
        });
    }

    /// Keeps `range` from the host while a call writes it.
    pub fn claim(&mut self, range: Range<u64>) {
        self.claims.push(range);
    }

    /// Ends a claim.
    pub fn unclaim(&mut self, range: &Range<u64>) {
        if let Some(index) = self.claims.iter().position(|claim| claim == range) {
            self.claims.swap_remove(index);
        }
    }

    /// Begins a loan.
    pub fn lend(&mut self, loan: Loan) {
        self.loans.push(loan);
    }

    /// Ends a loan.
    pub fn take_back(&mut self, loan: &Loan) {
        if let Some(index) = self.loans.iter().rposition(|other| other == loan) {
            self.loans.swap_remove(index);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn guarded(writes: bool, disjoint: bool) -> Holds {
        let mut holds = Holds::default();
        holds.open(4..8, GuardKind { writes, disjoint });
        holds.give(4..8);
        holds
    }

    #[test]
    fn only_work_that_writes_is_kept_from_a_guard() {
        for writes in [false, true] {
            let holds = guarded(writes, false);
            assert_eq!(holds.against_work(&(0..6), Use::READ, 0), None);
            assert_eq!(holds.against_work(&(0..4), Use::OVERWRITE, 0), None);
            assert_eq!(holds.against_work(&(0..6), Use::WRITE, 0).unwrap().0, 4..6);
        }
    }

    #[test]
    fn only_a_sure_write_is_kept_from_a_disjoint_guard() {
        let holds = guarded(true, true);
        assert_eq!(holds.against_work(&(0..6), Use::READ | Use::WRITE, 0), None);
        assert_eq!(holds.against_work(&(0..6), Use::OVERWRITE, 0), Some((4..6, Holder::WriteGuard)));
        assert_eq!(holds.shared_with_work(0..10, true).count(), 0);
    }

    #[test]
    fn one_ordinary_reader_among_disjoint_ones_counts() {
        let mut holds = guarded(false, true);
        let ordinary = GuardKind { writes: false, disjoint: false };
        holds.open(6..10, ordinary);
        assert_eq!(holds.against_work(&(0..8), Use::WRITE, 0), Some((6..8, Holder::ReadGuard)));
        holds.close(6..10, ordinary);
        assert_eq!(holds.against_work(&(0..10), Use::WRITE, 0), None);
    }
}
