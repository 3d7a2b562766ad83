//! The types and numbers of HIP's C interface.
