//! Flags and enum values that HIP's functions take as plain integers.

#![allow(missing_docs, reason = "each is named after its constant in HIP's headers")]

pub const STREAM_NON_BLOCKING: u32 = 1;

pub const EVENT_BLOCKING_SYNC: u32 = 1;
pub const EVENT_DISABLE_TIMING: u32 = 2;
pub const EVENT_INTERPROCESS: u32 = 4;
pub const EVENT_DISABLE_SYSTEM_FENCE: u32 = 0x2000_0000;
pub const EVENT_RELEASE_TO_DEVICE: u32 = 0x4000_0000;
pub const EVENT_RELEASE_TO_SYSTEM: u32 = 0x8000_0000;

pub const HOST_MALLOC_PORTABLE: u32 = 1;
pub const HOST_MALLOC_MAPPED: u32 = 2;
pub const HOST_MALLOC_WRITE_COMBINED: u32 = 4;
pub const HOST_MALLOC_NUMA_USER: u32 = 0x2000_0000;
pub const HOST_MALLOC_COHERENT: u32 = 0x4000_0000;
pub const HOST_MALLOC_NON_COHERENT: u32 = 0x8000_0000;

pub const HOST_REGISTER_PORTABLE: u32 = 1;
pub const HOST_REGISTER_MAPPED: u32 = 2;
pub const EXT_HOST_REGISTER_COARSE_GRAINED: u32 = 8;

pub const DEVICE_MALLOC_DEFAULT: u32 = 0;
pub const DEVICE_MALLOC_FINEGRAINED: u32 = 1;
pub const MALLOC_SIGNAL_MEMORY: u32 = 2;
pub const DEVICE_MALLOC_UNCACHED: u32 = 3;
pub const DEVICE_MALLOC_CONTIGUOUS: u32 = 4;

pub const MEM_ATTACH_GLOBAL: u32 = 1;
pub const MEM_ATTACH_HOST: u32 = 2;

pub const MEM_ADVISE_SET_READ_MOSTLY: u32 = 1;
pub const MEM_ADVISE_UNSET_READ_MOSTLY: u32 = 2;
pub const MEM_ADVISE_SET_PREFERRED_LOCATION: u32 = 3;
pub const MEM_ADVISE_UNSET_PREFERRED_LOCATION: u32 = 4;
pub const MEM_ADVISE_SET_ACCESSED_BY: u32 = 5;
pub const MEM_ADVISE_UNSET_ACCESSED_BY: u32 = 6;
pub const MEM_ADVISE_SET_COARSE_GRAIN: u32 = 100;
pub const MEM_ADVISE_UNSET_COARSE_GRAIN: u32 = 101;

pub const MEM_RANGE_READ_MOSTLY: u32 = 1;
pub const MEM_RANGE_PREFERRED_LOCATION: u32 = 2;
pub const MEM_RANGE_ACCESSED_BY: u32 = 3;
pub const MEM_RANGE_LAST_PREFETCH_LOCATION: u32 = 4;
pub const MEM_RANGE_COHERENCY_MODE: u32 = 100;
pub const COHERENCY_FINE_GRAIN: u32 = 0;
pub const COHERENCY_COARSE_GRAIN: u32 = 1;

pub const CPU_DEVICE_ID: i32 = -1;
pub const INVALID_DEVICE_ID: i32 = -2;

pub const CAPTURE_MODE_GLOBAL: u32 = 0;
pub const CAPTURE_MODE_THREAD_LOCAL: u32 = 1;
pub const CAPTURE_MODE_RELAXED: u32 = 2;

pub const EXT_ANY_ORDER_LAUNCH: u32 = 1;

/// A launch's `extra` is exactly `[BUFFER_POINTER, buffer, BUFFER_SIZE, &size, END]`.
pub const LAUNCH_PARAM_BUFFER_POINTER: usize = 1;
pub const LAUNCH_PARAM_BUFFER_SIZE: usize = 2;
pub const LAUNCH_PARAM_END: usize = 3;

// `hipPointer_attribute`.
pub const POINTER_CONTEXT: u32 = 1;
pub const POINTER_MEMORY_TYPE: u32 = 2;
pub const POINTER_DEVICE_POINTER: u32 = 3;
pub const POINTER_HOST_POINTER: u32 = 4;
pub const POINTER_SYNC_MEMOPS: u32 = 6;
pub const POINTER_BUFFER_ID: u32 = 7;
pub const POINTER_IS_MANAGED: u32 = 8;
pub const POINTER_DEVICE_ORDINAL: u32 = 9;
pub const POINTER_RANGE_START: u32 = 11;
pub const POINTER_RANGE_SIZE: u32 = 12;
pub const POINTER_MAPPED: u32 = 13;
pub const POINTER_ACCESS_FLAGS: u32 = 16;
pub const POINTER_MEMPOOL_HANDLE: u32 = 17;
