//! The state of one byte of a mirrored region.

use super::history::Expectation;

bitflags::bitflags! {
    /// A set of places that can hold a byte.
    #[derive(Debug, Clone, Copy, PartialEq, Eq)]
    pub struct Places: u8 {
        /// The host's mirror.
        const HOST = 1;
        /// The memory of the region's device.
        const DEVICE = 2;
    }
}

/// Where a byte is valid, once the work queued so far has run.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct ByteState {
    /// The places that hold its value.
    pub valid: Places,
    /// The value is zero, so a place that lacks it fills it in and needs no copy.
    pub zero: bool,
    /// A guess at how a place that is not valid compares with one that is.
    pub stale_copy: Expectation,
}

impl ByteState {
    /// It was discarded or never written, so any value will do.
    pub const UNDEFINED: Self = Self::only(Places::empty(), Expectation::Changed);
    /// It is zero, and no place holds that yet.
    pub const ZERO: Self = Self { zero: true, ..Self::UNDEFINED };

    /// It is valid in these places alone.
    pub const fn only(valid: Places, stale_copy: Expectation) -> Self {
        Self { valid, zero: false, stale_copy }
    }

    /// Whether it has no value.
    pub fn is_undefined(self) -> bool {
        self.valid.is_empty() && !self.zero
    }

    /// The state once `place` holds the value too.
    pub(super) fn also_in(self, place: Places) -> Self {
        Self { valid: self.valid | place, zero: self.zero, stale_copy: Expectation::Changed }
    }

    /// The state after a write in `place`, of which `change` is expected.
    pub(super) fn written_in(self, place: Places, change: Expectation) -> Self {
        let before = if self.valid == Places::all() || self.zero {
            Expectation::Unchanged
        } else if self.valid == place {
            self.stale_copy
        } else {
            Expectation::Changed
        };
        Self::only(place, worse(before, change))
    }
}

fn worse(a: Expectation, b: Expectation) -> Expectation {
    match (a, b) {
        (Expectation::Changed, _) | (_, Expectation::Changed) => Expectation::Changed,
        (Expectation::Unknown, _) | (_, Expectation::Unknown) => Expectation::Unknown,
        (Expectation::Unchanged, Expectation::Unchanged) => Expectation::Unchanged,
    }
}
