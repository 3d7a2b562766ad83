//! Counters, reasons and the trace.
