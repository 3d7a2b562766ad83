//! Carries out the plan.

pub mod digest;
