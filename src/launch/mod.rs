//! Contexts, modules, mirrored buffers and launches.
