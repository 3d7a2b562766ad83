//! Who has written the program's own device memory since it was last copied. It explains copies, and decides none.

use std::ops::Range;
use std::sync::Arc;

use super::demand::Use;
use super::reason::Reason;
use super::spans::{RangeSet, Spans, length};
use super::work::Work;

/// A place in the program that copies.
pub type SiteId = u32;

/// The last work that may have written some bytes.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Writer {
    /// How sure that is, and what kind of work it was.
    pub reason: Reason,
    /// The kernel or call.
    pub work: Arc<str>,
    /// The argument that leads to the bytes.
    pub argument: Option<usize>,
}

/// Uploaded bytes that a kernel overwrote before anything read them.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct DeadUpload {
    /// The call that uploaded them.
    pub site: SiteId,
    /// How many there are.
    pub bytes: u64,
    /// The kernel.
    pub writer: Writer,
}

/// The story of each address since its last copy.
#[derive(Debug, Clone, Default)]
pub struct Provenance {
    /// The bytes that have been copied and that no work has named for writing since.
    unwritten: RangeSet,
    writers: Spans<Writer>,
    unread_uploads: Spans<SiteId>,
}

impl Provenance {
    /// Notes work that has been queued, and gives the uploads that it shows to have been needless.
    pub fn note_work(&mut self, name: &Arc<str>, is_kernel: bool, work: &Work) -> Vec<DeadUpload> {
        let writer = |reason, argument| Writer { reason, work: name.clone(), argument };
        for (addresses, usage) in work.reach.iter() {
            if usage.contains(Use::READ) {
                self.unread_uploads.remove(addresses.clone());
            }
            if usage.writes() {
                let reason = if is_kernel { Reason::UnknownWrite } else { Reason::UnmodelledCall };
                for unexplained in self.unwritten.within(addresses).map(|(range, ())| range).collect::<Vec<_>>() {
                    self.unwritten.remove(unexplained.clone());
                    self.writers.insert(unexplained, writer(reason, None));
                }
            }
        }
        for access in work.named.iter().filter(|access| access.usage.contains(Use::READ)) {
            self.unread_uploads.remove(access.addresses.clone());
        }
        let mut dead = Vec::new();
        for access in work.named.iter().filter(|access| access.usage.writes()) {
            let is_sure = access.usage.contains(Use::OVERWRITE);
            let reason = match (is_kernel, is_sure) {
                (true, true) => Reason::KernelWrote,
                (true, false) => Reason::KernelMayWrite,
                (false, _) => Reason::CallWrote,
            };
            let writer = writer(reason, access.argument);
            if is_sure {
                for (range, &site) in self.unread_uploads.within(access.addresses.clone()).filter(|_| is_kernel) {
                    dead.push(DeadUpload { site, bytes: length(&range), writer: writer.clone() });
                }
                self.unread_uploads.remove(access.addresses.clone());
            }
            self.unwritten.remove(access.addresses.clone());
            self.writers.insert(access.addresses.clone(), writer);
        }
        dead
    }

    /// Notes a copy of `addresses`: an upload from `site`, or else a download.
    pub fn note_copy(&mut self, addresses: Range<u64>, site: Option<SiteId>) {
        self.writers.remove(addresses.clone());
        self.unwritten.add(addresses.clone());
        match site {
            Some(site) => self.unread_uploads.insert(addresses, site),
            None => self.unread_uploads.remove(addresses),
        }
    }

    /// Forgets memory that has been freed.
    pub fn forget(&mut self, addresses: Range<u64>) {
        self.writers.remove(addresses.clone());
        self.unwritten.remove(addresses.clone());
        self.unread_uploads.remove(addresses);
    }

    /// All of `addresses` in order, with the writer of each part that has one.
    pub fn writers(&self, addresses: Range<u64>) -> impl Iterator<Item = (Range<u64>, Option<&Writer>)> {
        self.writers.pieces(addresses)
    }

    /// Whether all of `addresses` has been copied, and nothing has been able to write it since.
    pub fn is_unwritten(&self, addresses: Range<u64>) -> bool {
        self.unwritten.covers(addresses)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_upload_is_dead_only_where_it_is_overwritten_unread() {
        let mut provenance = Provenance::default();
        provenance.note_copy(0..100, Some(7));
        let work = Work::of([(0..60, Use::OVERWRITE), (50..70, Use::READ), (70..80, Use::WRITE)]);
        let dead = provenance.note_work(&"fill".into(), true, &work);
        assert_eq!(dead.iter().map(|dead| (dead.site, dead.bytes)).collect::<Vec<_>>(), [(7, 50)]);
        let reasons: Vec<_> =
            provenance.writers(0..100).map(|(_, writer)| writer.map(|writer| writer.reason)).collect();
        assert_eq!(reasons, [Some(Reason::KernelWrote), None, Some(Reason::KernelMayWrite), None]);
        assert!(provenance.is_unwritten(80..100) && !provenance.is_unwritten(70..100));
    }
}
