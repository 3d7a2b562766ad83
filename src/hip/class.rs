//! What each function can do to memory and to stream order. Every line of the function list states one.

/// What a function of HIP's means to something that watches a program's calls.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Class {
    /// It neither changes device memory nor names a kernel, a variable or a device pointer.
    Inert,
    /// It changes no device memory, but may name a kernel, a variable or a device pointer.
    Harmless,
    /// The same, and it may run out of device memory.
    TakesMemory,
    /// The same, and it may name device memory inside a structure.
    NamesMemory,
    /// It reads the thread's last error.
    LastError,
    /// It gives out the address of a function.
    Lookup,
    /// It registers a fat binary, or one of its symbols.
    Registration,
    /// It loads or unloads code, or finds a symbol's handle or address.
    Module,
    /// It launches one kernel.
    Launch,
    /// It copies a range or a rectangle, perhaps between host and device.
    Copy,
    /// It writes, and perhaps reads, other ranges that its arguments give.
    Write,
    /// It allocates, frees or describes memory.
    Allocation,
    /// It lets another process or API reach an allocation.
    Export,
    /// It creates, orders or waits for streams and events.
    Order,
    /// It queues something that holds its stream until the host or other work lets it go.
    Gate,
    /// It queues something that changes no value.
    Hint,
    /// It begins or ends a capture.
    Capture,
    /// It makes, launches or destroys an executable graph.
    Graph,
    /// It changes the executable graph that is its first parameter.
    GraphUpdate,
    /// It changes the current device, or resets one.
    Context,
    /// It may do anything, in the order of the stream that it names or else of the default one.
    UnknownOnStream,
    /// It may do anything, in the order of the stream that it names or else of any.
    Unknown,
}

/// The exports that are in no table and have nothing to do with device memory: the compiler, tracing, conversions.
pub const INERT_EXPORTS: &[&str] = &[
    "__gnu_f2h_ieee",
    "__gnu_h2f_ieee",
    "__hipGetPCH",
    "__hipOnError",
    "amd_dbgapi_get_build_id",
    "amd_dbgapi_get_build_name",
    "amd_dbgapi_get_git_hash",
    "hipEnableActivityCallback",
    "hipGetCmdName",
    "hipInitActivityCallback",
    "hipProfilerDisableExt",
    "hipProfilerEnableExt",
    "hipProfilerGetRecordsExt",
    "hipProfilerRegisterChunkCallbackExt",
    "hipRegisterActivityCallback",
    "hipRegisterApiCallback",
    "hipRegisterTracerCallback",
    "hipRemoveActivityCallback",
    "hipRemoveApiCallback",
    "hiprtcAddNameExpression",
    "hiprtcCompileProgram",
    "hiprtcCreateProgram",
    "hiprtcDestroyProgram",
    "hiprtcGetBitcode",
    "hiprtcGetBitcodeSize",
    "hiprtcGetCode",
    "hiprtcGetCodeSize",
    "hiprtcGetErrorString",
    "hiprtcGetLoweredName",
    "hiprtcGetProgramLog",
    "hiprtcGetProgramLogSize",
    "hiprtcLinkAddData",
    "hiprtcLinkAddFile",
    "hiprtcLinkComplete",
    "hiprtcLinkCreate",
    "hiprtcLinkDestroy",
    "hiprtcVersion",
];
