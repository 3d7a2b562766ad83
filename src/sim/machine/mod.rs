//! Device memory and the execution of one dispatch.
