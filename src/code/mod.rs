//! Bytes to kernels and their declared attributes.
