//! What a front tells its engine when it makes it.

use std::fmt::Debug;

use crate::plan::{DeadUpload, Decision};

/// Hears of what an engine does, for a report. It is called with the engine locked, on the thread that caused it.
pub trait Journal: Debug + Sync {
    /// Bytes of a buffer crossed the link, or digests showed that they need not.
    fn transfer(&self, decision: &Decision);

    /// Uploaded bytes were overwritten before anything read them.
    fn dead_upload(&self, upload: &DeadUpload);

    /// Something is likely to give the program a wrong result, through no fault of hipskip's.
    fn warning(&self, text: &str);

    /// Verification found bytes that are not what the engine took them for.
    fn violation(&self, text: &str);

    /// Something has happened to paged memory.
    fn paging(&self, event: PagingEvent<'_>);
}

/// What happens to paged memory, beside its transfers.
#[derive(Debug, Clone, Copy)]
pub enum PagingEvent<'a> {
    /// This many bytes were allocated.
    Allocated(u64),
    /// An access of the host's had to wait for its page to be opened.
    Fault,
    /// Memory has gone back to the host.
    GivenBack {
        /// How much.
        bytes: u64,
        /// Why.
        reason: &'a str,
    },
}

/// Looks into device memory from outside.
pub trait Checker: Debug + Sync {
    /// Reads it as it is now, without running work or being counted as traffic. Says whether it could.
    fn read(&self, address: u64, into: &mut [u8]) -> bool;
}

/// How an engine works. None of it but `observe` and `states_costs` changes what moves.
#[derive(Debug, Clone, Copy, Default)]
pub struct Options {
    /// Who hears of it.
    pub journal: Option<&'static dyn Journal>,
    /// Spares verification its copies.
    pub checker: Option<&'static dyn Checker>,
    /// It is told of every allocation, so that it never has to ask the runtime about an address.
    pub hears_allocations: bool,
    /// Gives every launch a prediction.
    pub predict: bool,
    /// Reads back what it skips, and watches mirrors for writes outside guards.
    pub verify: bool,
    /// Follows what all work does to plain memory, to explain the program's own copies.
    pub explain: bool,
    /// Finds what the program's own copies could skip, and moves everything.
    pub observe: bool,
    /// Goes by the simulator's costs on every device, and so confirms whatever seems to repeat.
    pub states_costs: bool,
}
