//! Range states and effects to copies and waits, each with its reason.
//!
//! Nothing here calls a device. All tracking comes down to four steps:
//!
//! 1. **Merge.** The accesses of one piece of work that land in one allocation become a [`Demand`].
//! 2. **Supply.** [`Coherence`] knows where the newest value of each byte is, and says what has to move for a demand.
//! 3. **Order.** [`Unfinished`] and [`Clocks`] say which earlier work the new work has to wait for.
//! 4. **Update.** Once the work is queued, both are told what it does.
//!
//! Every decision to leave out a copy or a wait is one function in [`skip`], which says why it is safe.

mod coherence;
mod cost;
mod demand;
mod history;
mod order;
mod reason;
pub mod skip;
mod spans;

pub use coherence::{Coherence, Newest, Step};
pub use cost::{Costs, Direction};
pub use demand::{Demand, Use};
pub use history::{Expectation, History, Outcome, Sample, Tier};
pub use order::{Clocks, Stamp, StreamId, Unfinished};
pub use reason::{Action, Reason};
pub use spans::{RangeSet, Spans, intersection, overlap};
