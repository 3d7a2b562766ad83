//! Kernels to effects: what is read, may be written and is surely written.
//!
//! There are two stages. [`Effects::of`] reads a kernel once and says which arguments it accesses.
//! [`Effects::footprint`] adds one launch's arguments and shape, and says which bytes.

mod atomics;
mod cache;
mod effects;
mod footprint;
mod region;

pub use self::atomics::{AtomicPath, AtomicReason, AtomicSite, DroppedAtomic, dropped_atomic};
pub(crate) use self::atomics::{CHECKS_MARK, code_pieces, has_flat_scratch, is_kernel};
pub use self::cache::FootprintCache;
pub use self::effects::{ArgEffect, Cause, Disagreement, Effects, Metadata, PointerEffect, Reason};
pub use self::footprint::{AtomicTarget, DeviceMemory, Footprint, Launch, STRAY_DISTANCE, Touch, Via};
pub use self::region::Region;
