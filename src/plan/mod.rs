//! All state and every decision, with no device in sight.
//!
//! Tracking comes down to four steps:
//!
//! 1. **Describe.** A launch, a copy or a graph becomes [`Work`]: the addresses that it names, and those it may reach.
//! 2. **Supply.** [`Validity`] knows the places where each byte of a region is valid, and says what has to move.
//! 3. **Order.** [`Hazards`] and [`Order`] say which earlier work the new work has to follow.
//! 4. **Update.** Once the work is queued, the [`AddressSpace`] is told what it does.
//!
//! Every decision to leave out a copy or a wait is one function in [`skip`], which says why it is safe. [`Costs`],
//! [`History`] and [`Repeats`] hold guesses, which only choose between confirming and copying.

mod cost;
mod decision;
mod demand;
mod extent;
mod hazards;
mod history;
mod holds;
mod order;
mod pool;
mod provenance;
mod reason;
mod region;
mod repeats;
pub mod skip;
mod space;
mod spans;
mod state;
mod stats;
mod transfers;
mod validity;
mod walk;
mod work;

pub use cost::{Costs, Direction, Route};
pub use decision::{BufferName, Decision};
pub use demand::{Demand, Use};
pub use extent::Extent;
pub use hazards::{Hazard, Hazards, Stamps, Unfinished, last_of_each};
pub use history::{Expectation, History, Outcome, Sample, Tier, Unhashed};
pub use holds::{Conflict, GuardKind, Holder, Holds, Loan};
pub use order::{DeviceId, EventRecord, Order, Stamp, StreamClass, StreamId};
pub use pool::{Life, Pool, PooledBlock, Wanted};
pub use provenance::{DeadUpload, Provenance, SiteId, Writer};
pub use reason::{Action, Reason};
pub use region::{Memory, Mirrored, Region, RegionId};
pub use repeats::{RangeKey, Repeat, Repeats};
pub use space::AddressSpace;
pub use spans::{RangeSet, Spans, intersection, length, overlap};
pub use state::{ByteState, Places};
pub use stats::{Savings, Stats, Tally};
pub use transfers::group_transfers;
pub use validity::{Step, Validity};
pub use walk::Walk;
pub use work::{Access, Work};
