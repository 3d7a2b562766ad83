//! The sizes beyond which input is refused, before memory is set aside for it. Each is well above what ROCm's
//! libraries need.

/// Bytes in a file or in an image in memory.
pub const FILE_BYTES: u64 = 64 << 30;
/// Bytes taken from a pipe or a device, which cannot be mapped.
pub const STREAM_BYTES: u64 = 2 << 30;
/// Bytes in one compressed bundle once unpacked.
pub const UNPACKED_BYTES: u64 = 4 << 30;
/// Bytes that a code object occupies once loaded, zero-filled variables included.
pub const LOADED_BYTES: u64 = 64 << 30;
/// Entries in one bundle.
pub const BUNDLE_ENTRIES: u64 = 4096;
/// Containers inside one another, such as a bundle in an object in an archive.
pub const CONTAINER_DEPTH: u64 = 8;
/// Maps and arrays inside one another in a metadata note.
pub const METADATA_DEPTH: u64 = 64;
/// Casts and offsets inside one another in a bitcode constant. Past it the constant is unknown, not refused.
pub const NESTING: u64 = 64;
/// Bytes in one SPIR-V or bitcode module.
pub const MODULE_BYTES: u64 = 256 << 20;
/// Parameters of one function in bitcode.
pub const PARAMETERS: u64 = 4096;
/// Bytes in the arguments of one kernel.
pub const KERNARG_BYTES: u64 = 1 << 20;
/// Steps spent following the pointers of one SPIR-V or bitcode kernel. Past it the kernel is unknown, not refused.
pub const FLOW_STEPS: u64 = 20_000_000;
