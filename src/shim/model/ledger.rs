//! This process's counters, by call site.

use std::os::unix::ffi::OsStrExt;
use std::sync::Arc;

use memmap2::MmapMut;
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::why::Why;
use crate::code::demangle;
use crate::report::{Direction, Overwritten, Site, Totals};
use crate::shim::system::loaded;

const MOST_WARNINGS: usize = 100;

/// Bytes that were kept, by reason.
pub type Reasons = SmallVec<[(Why, u64); 1]>;

pub fn add_reason(reasons: &mut Reasons, why: &Why, bytes: u64) {
    match reasons.iter_mut().find(|(known, _)| known == why) {
        Some((_, sum)) => *sum += bytes,
        None if bytes > 0 => reasons.push((why.clone(), bytes)),
        None => {}
    }
}

/// A call in the program.
#[derive(Clone, Copy, Debug)]
pub struct Caller {
    pub name: &'static str,
    pub return_address: u64,
}

#[derive(Debug)]
struct Account {
    site: Site,
    kept: Reasons,
    overwritten: Vec<(Arc<str>, Option<usize>, u64)>,
}

#[derive(Debug, Default)]
pub struct Ledger {
    accounts: Vec<Account>,
    /// By return address, the address of the function's name, and direction.
    index: FxHashMap<(u64, usize, Direction), usize>,
    pub totals: Totals,
    /// The file that shows `totals` even if the process never reaches its exit handlers.
    pub live: Option<MmapMut>,
    pub violations: u64,
    pub warnings: Vec<String>,
}

pub fn program() -> String {
    std::env::current_exe().unwrap_or_default().to_string_lossy().into_owned()
}

impl Ledger {
    /// The account of a call site. Its file is looked up at once, since a library may be unloaded before the report.
    pub fn account(&mut self, caller: Caller, direction: Direction) -> usize {
        *self.index.entry((caller.return_address, caller.name.as_ptr() as usize, direction)).or_insert_with(|| {
            let address = caller.return_address - 1;
            let found = loaded::at(address, |object| (object.path.to_bytes().to_vec(), address - object.base));
            let (object, address) = found.map_or((String::new(), address), |(path, address)| {
                let path = std::path::absolute(std::ffi::OsStr::from_bytes(&path));
                (path.map_or_else(|_| program(), |path| path.to_string_lossy().into_owned()), address)
            });
            let site = Site { call: caller.name.into(), direction, object, address, ..Site::default() };
            self.accounts.push(Account { site, kept: Reasons::new(), overwritten: Vec::new() });
            self.accounts.len() - 1
        })
    }

    /// Counts a copy of which the bytes in `kept` had to move. `moved` is more than those when only observing.
    pub fn count(&mut self, account: usize, requested: u64, moved: u64, kept: &[(Why, u64)]) {
        let Account { site, kept: reasons, .. } = &mut self.accounts[account];
        let skipped = requested - kept.iter().map(|(_, bytes)| bytes).sum::<u64>();
        site.calls += 1;
        site.requested_bytes += requested;
        site.moved_bytes += moved;
        site.skipped_bytes += skipped;
        kept.iter().for_each(|(why, bytes)| add_reason(reasons, why, *bytes));
        self.totals.requested.add(site.direction, requested);
        self.totals.moved.add(site.direction, moved);
        self.totals.skipped.add(site.direction, skipped);
        if let Some(live) = &mut self.live {
            live.copy_from_slice(bytemuck::bytes_of(&self.totals));
        }
    }

    pub fn count_overwritten(&mut self, account: usize, kernel: &Arc<str>, argument: Option<usize>, bytes: u64) {
        let overwritten = &mut self.accounts[account].overwritten;
        match overwritten.iter_mut().find(|known| known.0 == *kernel && known.1 == argument) {
            Some(known) => known.2 += bytes,
            None => overwritten.push((kernel.clone(), argument, bytes)),
        }
    }

    /// Keeps a warning, and says whether it is to be shown.
    pub fn warn(&mut self, text: &str) -> bool {
        let new = self.warnings.len() < MOST_WARNINGS && self.warnings.iter().all(|known| known != text);
        self.warnings.extend(new.then(|| text.to_owned()));
        new
    }

    pub fn sites(&self) -> Vec<Site> {
        let dead = |(kernel, argument, bytes): &(Arc<str>, _, _)| Overwritten {
            bytes: *bytes,
            kernel: demangle(kernel).into_owned(),
            argument: *argument,
        };
        let site = |account: &Account| Site {
            kept: account.kept.iter().map(|(why, bytes)| why.explain(*bytes)).collect(),
            overwritten: account.overwritten.iter().map(dead).collect(),
            ..account.site.clone()
        };
        self.accounts.iter().map(site).collect()
    }
}
