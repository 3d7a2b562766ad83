//! Which bytes of the shadows equal the device's, and what could still make that untrue.

use std::ops::Range;

use smallvec::SmallVec;

use super::ledger::{Reasons, add_reason};
use super::timeline::{Horizon, Timeline};
use super::why::Why;
use crate::plan::{self, Action, Coherence, Newest, RangeSet, Spans, Stamp, Unfinished, overlap};
use crate::report::Reason;

pub const EVERYTHING: Range<u64> = 0..u64::MAX;

/// A blocking call that is writing a device range, or any call that is using its shadow.
#[derive(Debug)]
struct Claim {
    id: ClaimId,
    range: Range<u64>,
    /// What other work has written meanwhile.
    spoiled: RangeSet,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ClaimId(u64);

/// All by device address. A fact holds once the work queued so far has run.
#[derive(Debug)]
pub struct Facts {
    /// [`Newest::Both`] where the shadow equals the device, and [`Newest::Device`] elsewhere.
    coherence: Coherence,
    any_equal: bool,
    /// What last wrote a range, since it was last copied.
    causes: Spans<Why>,
    /// Queued work that may write memory.
    pub writers: Unfinished,
    /// Queued work that reads or fills a shadow.
    pub shadow_users: Unfinished,
    /// The part of that which fills one.
    pub shadow_fillers: Unfinished,
    claims: SmallVec<[Claim; 2]>,
    last_claim: u64,
}

impl Default for Facts {
    fn default() -> Self {
        Self {
            coherence: Coherence::new(EVERYTHING.end, Newest::Device),
            any_equal: false,
            causes: Spans::new(),
            writers: Unfinished::default(),
            shadow_users: Unfinished::default(),
            shadow_fillers: Unfinished::default(),
            claims: SmallVec::new(),
            last_claim: 0,
        }
    }
}

impl Facts {
    /// Whether a finished write could change anything here.
    pub fn any(&self) -> bool {
        self.any_equal || self.any_claims()
    }

    pub fn any_claims(&self) -> bool {
        !self.claims.is_empty()
    }

    /// Records that the device's bytes may have changed.
    pub fn invalidate(&mut self, range: Range<u64>, why: Option<&Why>) {
        if self.any_equal {
            self.any_equal = range != EVERYTHING;
            self.coherence.set(range.clone(), Newest::Device);
        }
        for claim in &mut self.claims {
            claim.spoiled.add(plan::intersection(&claim.range, &range));
        }
        match why {
            Some(why) => self.causes.insert(range, why.clone()),
            None => self.causes.remove(range),
        }
    }

    /// The parts of `range` whose shadow may differ from the device, in order.
    pub fn stale(&self, range: Range<u64>) -> Vec<Range<u64>> {
        let mut steps = Vec::new();
        self.coherence.plan_for_host(range, &mut steps);
        steps.into_iter().filter(|step| step.reason.action() == Action::Download).map(|step| step.range).collect()
    }

    /// Adds why the bytes of `range` have to move: what wrote them, or else `otherwise`.
    pub fn explain(&self, range: Range<u64>, otherwise: Reason, reasons: &mut Reasons) {
        for (piece, cause) in self.causes.pieces(range) {
            add_reason(reasons, cause.unwrap_or(&otherwise.into()), piece.end - piece.start);
        }
    }

    /// Records that the host has had these bytes, so that what wrote them explains no further copy.
    pub fn seen(&mut self, range: Range<u64>) {
        self.causes.remove(range);
    }

    pub fn claim(&mut self, range: Range<u64>) -> ClaimId {
        self.last_claim += 1;
        self.claims.push(Claim { id: ClaimId(self.last_claim), range, spoiled: RangeSet::new() });
        ClaimId(self.last_claim)
    }

    /// Whether another call than `own` has claimed any of `range`.
    pub fn is_claimed(&self, range: &Range<u64>, own: Option<ClaimId>) -> bool {
        self.claims.iter().any(|claim| Some(claim.id) != own && overlap(&claim.range, range))
    }

    /// From here on, the claim's holder takes the device's bytes as they now are.
    pub fn renew(&mut self, id: ClaimId) {
        self.claims.iter_mut().filter(|claim| claim.id == id).for_each(|claim| claim.spoiled.clear());
    }

    /// Ends a claim. Where its holder made shadow and device `equal`, they are so unless other work wrote meanwhile.
    pub fn release(&mut self, id: ClaimId, equal: impl IntoIterator<Item = Range<u64>>) {
        let Some(index) = self.claims.iter().position(|claim| claim.id == id) else { return };
        let claim = self.claims.swap_remove(index);
        for range in equal.into_iter().flat_map(|range| claim.spoiled.gaps(range)) {
            self.any_equal = true;
            self.coherence.set(range.clone(), Newest::Both);
            self.causes.remove(range);
        }
    }

    /// The threads that held claims do not exist in a forked child.
    pub fn drop_claims(&mut self) {
        self.claims.clear();
    }

    /// Whether unfinished work that is not within `horizon` may write `range`. No fact is used or recorded then.
    pub fn may_change(&self, range: &Range<u64>, horizon: &Horizon, timeline: &Timeline) -> bool {
        timeline.has_opaque_beyond(horizon) || any_beyond(&self.writers, range, horizon, timeline)
    }

    /// Whether unfinished work that is not within `horizon` uses the shadow of `range`.
    pub fn is_shadow_busy(&self, range: &Range<u64>, horizon: &Horizon, timeline: &Timeline) -> bool {
        any_beyond(&self.shadow_users, range, horizon, timeline)
    }

    /// Whether any of that work changes it.
    pub fn is_shadow_filling(&self, range: &Range<u64>, horizon: &Horizon, timeline: &Timeline) -> bool {
        any_beyond(&self.shadow_fillers, range, horizon, timeline)
    }
}

fn any_beyond(work: &Unfinished, range: &Range<u64>, horizon: &Horizon, timeline: &Timeline) -> bool {
    let harmless = |work: Stamp| timeline.clocks().is_finished(work) || horizon.covers(work);
    work.last(range.clone(), harmless).next().is_some()
}
