//! The address-space check before atomics that need it.
