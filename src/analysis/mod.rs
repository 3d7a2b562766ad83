//! Kernels to effects: what is read, may be written and is surely written.
//!
//! There are two stages. [`Effects::of`] reads a kernel once and says which arguments it accesses.
//! [`Effects::footprint`] adds one launch's arguments and shape, and says which bytes.
//! `docs/internals/analysis.md` follows one kernel through both.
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
//! | Extent, at launch | A linear form under linear constraints; a range; any address | Union |
//!
//! What may be touched is found under conditions that are necessary for an access, and what is surely written under
//! conditions that are enough. Arithmetic is modulo 2³² or 2⁶⁴, and an integer is read from it only where its range rules
//! out wrapping.
//!
//! # Why no access is missed
//!
//! 1. Every address lies in its extent, all of which is named or reachable (`walk`, `graph`, `lower`, `bounds`,
//!    `resolve`). A flat access is left out only if it stays in scratch or LDS (`aperture`).
//! 2. An allocation whose address has not escaped is known only by an argument, which is named or escapes (`escape`).
//!
//! Origins are a guess at which term of an address is the pointer. A wrong one moves bytes between named and reachable.
//!
//! What is still assumed is listed once, in `docs/safety.md`.

mod aperture;
mod assemble;
mod atomics;
mod bounds;
mod effects;
mod escape;
mod flow;
mod footprint;
mod graph;
mod lower;
mod origin;
mod prediction;
mod program;
mod resolve;
mod strided;
mod survey;
#[cfg(test)]
mod testing;
mod waiting;
mod walk;

pub use self::atomics::{AtomicPath, AtomicReason, AtomicSite, DroppedAtomic};
internal_use!(self::atomics::dropped_atomic);
internal_use!(self::atomics::possibly_dropped_atomic);
pub(crate) use self::atomics::{CHECKS_MARK, code_pieces, sites_to_check};
pub use self::effects::{ArgEffect, Cause, Disagreement, Effects, Metadata, Obstacle, PointerEffect, WORK_LIMIT};
pub use self::footprint::{AtomicTarget, DeviceMemory, Footprint, Launch, Reachable, SureRead, Touch, Via};
pub use self::prediction::Prediction;
pub use self::strided::StridedRange;
internal_use!(self::waiting::Waiting);
