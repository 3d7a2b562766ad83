//! What a plan relies on of one launch, for something that checks it.

use std::ops::Range;

/// What a dispatch is expected to touch, as addresses. Ranges may overlap and come in any order.
///
/// Only memory that the host can change is checked: allocations, mapped ranges and exported variables. Kernel
/// arguments, code, literal constants, LDS, scratch, the device heap and the buffers behind `printf` are not.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Prediction {
    /// Bytes that may be read. An atomic both reads and writes.
    pub may_read: Vec<Range<u64>>,
    /// Bytes that may be written, beside those of `surely_written`.
    pub may_write: Vec<Range<u64>>,
    /// Bytes that must have been written when the dispatch ends without a fault.
    pub surely_written: Vec<Range<u64>>,
    /// Any read is allowed.
    pub unknown_reads: bool,
    /// Any write is allowed.
    pub unknown_writes: bool,
}
