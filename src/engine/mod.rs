//! Carries out the plan.

pub mod digest;
pub mod paging;
