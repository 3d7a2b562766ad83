//! Every decision to leave out a copy or a wait. Each function says why its skip is safe.

use std::ops::Range;

use super::demand::Use;
use super::reason::Reason;
use super::spans::RangeSet;
use super::state::{ByteState, Places};

/// No upload: the device holds the value, or will once the work queued before has run.
pub fn resident(state: ByteState) -> Option<Reason> {
    state.valid.contains(Places::DEVICE).then_some(Reason::Resident)
}

/// No upload: the byte has no value, so whatever the device holds is as good as any.
pub fn undefined_upload(state: ByteState) -> Option<Reason> {
    state.is_undefined().then_some(Reason::NothingToUpload)
}

/// No upload: the work surely writes the byte and cannot read it first. A byte that only *may* be written does not
/// qualify, since the old value has to survive where the store does not happen.
pub fn overwritten(usage: Use) -> Option<Reason> {
    (usage == Use::OVERWRITE).then_some(Reason::Overwritten)
}

/// No download after the work: a byte that it cannot write is unchanged, and one that it may write is marked, so that
/// the host fetches or confirms it when it looks.
pub fn download_after_work(usage: Use) -> Reason {
    if usage.writes() { Reason::LeftOnDevice } else { Reason::NotWritten }
}

/// No download: no work that may write the byte was queued since the host had it.
pub fn host_current(state: ByteState) -> Option<Reason> {
    state.valid.contains(Places::HOST).then_some(Reason::HostCurrent)
}

/// No download: the byte has no value to fetch.
pub fn undefined_download(state: ByteState) -> Option<Reason> {
    state.is_undefined().then_some(Reason::NothingToDownload)
}

/// No copy of these parts of `compared`: both sides were hashed once nothing ordered before the copy could change
/// them, and their digests are equal. It needs no record of who wrote either side. `differing` counts from the start of
/// `compared`.
pub fn confirmed(compared: &Range<u64>, differing: &[Range<u64>]) -> RangeSet {
    let mut equal = RangeSet::new();
    equal.add(compared.clone());
    for range in differing {
        equal.remove(compared.start + range.start..compared.start + range.end);
    }
    equal
}

/// No reach into a region: arithmetic cannot be aimed at memory whose address neither the program nor a kernel has had.
pub fn out_of_reach(exposed: bool) -> bool {
    !exposed
}

/// No wait between two uses of the same byte: if neither writes, their order cannot be seen.
pub fn independent(earlier: Use, later: Use) -> bool {
    earlier.is_empty() || later.is_empty() || !(earlier.writes() || later.writes())
}

/// No second copy for the bytes after a gap: carrying the gap along changes nothing, since both sides hold its value
/// or it has none.
pub fn harmless_to_copy(state: ByteState) -> bool {
    state.valid == Places::all() || state.is_undefined()
}
