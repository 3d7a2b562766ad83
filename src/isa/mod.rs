//! Machine code to one instruction form shared by all targets.
