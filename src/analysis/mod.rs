//! Kernels to effects: what is read, may be written and is surely written.
//!
//! There are two stages. [`Effects::of`] reads a kernel once and says which arguments it accesses.
//! [`Effects::footprint`] adds one launch's arguments and shape, and says which bytes.
//!
//! # The lattice
//!
//! The machine code is run symbolically for one arbitrary lane, through all calls.
//!
//! | Domain | Elements, from most to least precise | Where paths meet |
//! |---|---|---|
//! | Condition | A decision diagram over comparisons; a new atom | Exact |
//! | Value | A formula over arguments, IDs and loaded values; a new unknown | A choice by the path's condition |
//! | Register at a loop's head | Unchanged; a mask with a known bit for lanes outside, inside and done; a new unknown | Weakened until the body bears it out |
//! | Origin | A set of sums of roots: arguments, variables, apertures, loaded pointers; no origin | Union |
//! | Bytes, at launch | A linear form under linear constraints; a range; the pointer's allocation; unknown | Union |
//!
//! Each step down loses precision and nothing else. What may be touched is found under conditions that are necessary
//! for an access, and what is surely written under conditions that are enough. Arithmetic is modulo 2³² or 2⁶⁴, and an
//! integer is read from it only where its range rules out wrapping.
//!
//! # Assumptions
//!
//! 1. A kernel comes by the address of an allocation that has not escaped only through an argument that lands in it.
//! 2. Pointers travel as integers, and whole. None is rebuilt from the outcomes of comparisons or from float
//!    arithmetic, and one that is scaled or hashed is not also mixed with other pointers in a private array.
//! 3. A private array, in scratch or in registers, is not indexed past its end into the compiler's spilled scalars.
//!    Neither is an array in a by-value argument into a plain pointer, and no index into LDS overflows.
//! 4. No address is taken from a register or from LDS that was never written, or from a lane that holds no work-item.
//! 5. A compiler's estimate of a reciprocal serves only its own integer division.
//! 6. Only the runtime's pointers lie in its host-call and synchronisation buffers, unless the kernel uses the heap.
//! 7. Sure writes hold once the kernel has ended without a fault. No loop runs 2⁴⁸ times.

mod assemble;
mod atomics;
mod bounds;
mod cache;
mod effects;
mod escape;
mod flow;
mod footprint;
mod graph;
mod lower;
mod origin;
mod program;
mod resolve;
mod strided;
mod survey;
mod waiting;
mod walk;

pub use self::atomics::{AtomicPath, AtomicReason, AtomicSite, DroppedAtomic};
internal_use!(self::atomics::dropped_atomic);
pub(crate) use self::atomics::{CHECKS_MARK, code_pieces, sites_to_check};
internal_use!(self::cache::FootprintCache);
pub use self::effects::{ArgEffect, Cause, Disagreement, Effects, Metadata, Obstacle, PointerEffect, WORK_LIMIT};
pub use self::footprint::{AtomicTarget, DeviceMemory, Footprint, Launch, Reachable, Touch, Via};
pub use self::strided::StridedRange;
internal_use!(self::waiting::may_wait);
