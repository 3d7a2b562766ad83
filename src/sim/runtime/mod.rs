//! Devices, allocations, streams and events over the machine.
