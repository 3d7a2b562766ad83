//! Every decision to leave out a copy or a wait. Each function gives the reason if the skip is safe.

use super::{Newest, Reason, Use};

/// No upload: the device holds the newest value, or will once the work queued before has run.
pub fn resident(newest: Newest) -> Option<Reason> {
    matches!(newest, Newest::Device | Newest::Both | Newest::Zero { device: true, .. }).then_some(Reason::Resident)
}

/// No upload: the byte has no value, so whatever the device holds is as good as any.
pub fn undefined_upload(newest: Newest) -> Option<Reason> {
    (newest == Newest::Nobody).then_some(Reason::NothingToUpload)
}

/// No upload: the work surely writes the byte and cannot read it first. A byte that only *may* be written does not
/// qualify, since the old value has to survive where the store does not happen.
pub fn overwritten(usage: Use) -> Option<Reason> {
    (usage == Use::OVERWRITE).then_some(Reason::Overwritten)
}

/// Why a byte that only the host holds has to go to the device.
pub fn why_uploaded(usage: Use) -> Reason {
    if usage.contains(Use::READ) { Reason::MayBeRead } else { Reason::MayBePartlyWritten }
}

/// No upload of the bytes outside a demand: the work can neither read nor write them.
pub fn untouched() -> Reason {
    Reason::Untouched
}

/// No download after the work: a byte that it cannot write is unchanged, and one that it may write is marked, so that
/// the host fetches it when it looks.
pub fn download_after_work(usage: Use) -> Reason {
    if usage.writes() { Reason::LeftOnDevice } else { Reason::NotWritten }
}

/// No download: no work that may write the byte was queued since the host had it.
pub fn host_current(newest: Newest) -> Option<Reason> {
    matches!(newest, Newest::Host | Newest::Both | Newest::Zero { host: true, .. }).then_some(Reason::HostCurrent)
}

/// No download: the byte has no value to fetch.
pub fn undefined_download(newest: Newest) -> Option<Reason> {
    (newest == Newest::Nobody).then_some(Reason::NothingToDownload)
}

/// No wait between two uses of the same byte: if neither writes, their order cannot be seen.
pub fn independent(earlier: Use, later: Use) -> bool {
    earlier.is_empty() || later.is_empty() || !(earlier.writes() || later.writes())
}
