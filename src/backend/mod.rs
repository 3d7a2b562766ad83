//! The device trait, with ROCm and the simulator behind it.
