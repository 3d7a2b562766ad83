//! Kernels to effects.
