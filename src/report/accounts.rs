//! A running process's bytes, by the call stack that moved them.

use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::kept::Kept;
use super::site::{Overwritten, Site};
use super::stack::Stack;
use crate::plan::{Action, BufferName, DeadUpload, Decision, Direction, Reason, SiteId, length};

/// Unnamed buffers beyond this many share their sites, since a program may make one for every call.
const NUMBERED_BUFFERS: u64 = 100;
/// Hints are forgotten once there are this many.
const MOST_HINTS: usize = 1 << 16;

/// What tells sites apart, beside their stack.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Origin {
    /// The HIP function, or what a buffer's bytes moved for.
    pub call: Arc<str>,
    /// Which way.
    pub direction: Direction,
    /// The buffer, unless the copy is the program's own.
    pub buffer: Option<BufferName>,
}

impl Origin {
    /// Buffers of one name count as one.
    fn pooled(mut self) -> Self {
        if let Some(buffer) =
            self.buffer.as_mut().filter(|buffer| buffer.label.is_some() || buffer.number > NUMBERED_BUFFERS)
        {
            buffer.number = 0;
        }
        self
    }
}

/// A kernel or a call, and its argument.
type Culprit = (Option<Arc<str>>, Option<usize>);

#[derive(Debug)]
struct Account {
    site: Site,
    kept: FxHashMap<(Reason, Culprit), u64>,
    overwritten: FxHashMap<(Arc<str>, Option<usize>), u64>,
}

/// The call sites of a process.
#[derive(Debug, Default)]
pub struct Accounts {
    accounts: Vec<Account>,
    by_stack: FxHashMap<(Origin, Stack), SiteId>,
    by_hint: FxHashMap<(Origin, [u64; 3]), SiteId>,
}

impl Accounts {
    /// The site at `stack`, whose frames are live.
    pub fn site(&mut self, origin: Origin, stack: Stack) -> SiteId {
        *self.by_stack.entry((origin.pooled(), stack)).or_insert_with_key(|(origin, stack)| {
            let buffer = origin.buffer.as_ref().map(|buffer| match buffer {
                BufferName { number: 0, label: None } => "unnamed buffers".to_owned(),
                named => named.to_string(),
            });
            let site = Site {
                call: origin.call.to_string(),
                direction: origin.direction,
                buffer,
                stack: stack.calls(),
                ..Site::default()
            };
            self.accounts.push(Account { site, kept: FxHashMap::default(), overwritten: FxHashMap::default() });
            (self.accounts.len() - 1) as SiteId
        })
    }

    /// Like [`Self::site`], but takes calls with the same `hint` for the same site, so that only the first is walked.
    pub fn site_by_hint(&mut self, origin: Origin, hint: [u64; 3], walk: impl FnOnce() -> Stack) -> SiteId {
        let key = (origin.pooled(), hint);
        if let Some(&site) = self.by_hint.get(&key) {
            return site;
        }
        if self.by_hint.len() >= MOST_HINTS {
            self.by_hint.clear();
        }
        let site = self.site(key.0.clone(), walk());
        self.by_hint.insert(key, site);
        site
    }

    /// Counts one call of a site, which passed `moved` bytes on to the runtime.
    pub fn count(&mut self, site: SiteId, decisions: &[Decision], moved: u64, saved_seconds: f64) {
        let Account { site, kept, .. } = &mut self.accounts[site as usize];
        site.calls += 1;
        site.moved_bytes += moved;
        site.saved_seconds += saved_seconds;
        for decision in decisions {
            let bytes = length(&decision.bytes);
            site.requested_bytes += bytes;
            if matches!(decision.reason.action(), Action::Copy | Action::Upload | Action::Download) {
                *kept.entry((decision.reason, (decision.work.clone(), decision.argument))).or_default() += bytes;
            } else {
                site.skipped_bytes += bytes;
            }
        }
    }

    /// Counts bytes that a site uploaded in vain. The site may be one of the process that this one was forked from.
    pub fn count_dead_upload(&mut self, upload: &DeadUpload) {
        if let Some(account) = self.accounts.get_mut(upload.site as usize) {
            *account.overwritten.entry((upload.writer.work.clone(), upload.writer.argument)).or_default() +=
                upload.bytes;
        }
    }

    /// The sites as a report gives them, one for each stack.
    pub fn sites(&self) -> Vec<Site> {
        let site_of = |account: &Account| {
            let kept = account
                .kept
                .iter()
                .map(|((reason, (work, argument)), &bytes)| Kept::new(*reason, work.as_deref(), *argument, bytes));
            let overwritten = account.overwritten.iter().map(|((kernel, argument), &bytes)| Overwritten {
                bytes,
                kernel: kernel.to_string(),
                argument: *argument,
            });
            Site { kept: kept.collect(), overwritten: overwritten.collect(), ..account.site.clone() }
        };
        self.accounts.iter().map(site_of).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn origin(number: u64, label: Option<&str>) -> Origin {
        let buffer = Some(BufferName { number, label: label.map(Arc::from) });
        Origin { call: "the host".into(), direction: Direction::Download, buffer }
    }

    #[test]
    fn a_program_that_makes_buffers_without_end_has_few_sites() {
        let mut accounts = Accounts::default();
        for number in 1..1000 {
            accounts.site(origin(number, None), Stack::caller(1));
            accounts.site(origin(number, Some("scratch")), Stack::caller(1));
        }
        let names: Vec<_> = accounts.sites().into_iter().filter_map(|site| site.buffer).collect();
        assert_eq!(names.len() as u64, NUMBERED_BUFFERS + 2);
        assert_eq!(names[..2], ["buffer 1", "buffer `scratch`"]);
        assert_eq!(names.last().unwrap(), "unnamed buffers");
    }

    #[test]
    fn a_hint_spares_the_second_walk() {
        let mut accounts = Accounts::default();
        let first = accounts.site_by_hint(origin(1, None), [1, 2, 3], || Stack::caller(7));
        assert_eq!(accounts.site_by_hint(origin(1, None), [1, 2, 3], || unreachable!()), first);
        assert_eq!(accounts.site_by_hint(origin(1, None), [1, 2, 4], || Stack::caller(7)), first);
        assert_ne!(accounts.site_by_hint(origin(1, None), [1, 2, 5], || Stack::caller(8)), first);
    }
}
