//! What each HIP function means to the shim. Any function that is not named here may do anything.

use std::ffi::{CStr, CString};

use crate::hip::Call;
use crate::shim::system::arguments::Layout;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Behaviour {
    /// Never wrapped: it neither changes device memory nor names a kernel, a variable or a device pointer.
    Inert,
    /// Changes nothing that the shim knows, but may name a held-back symbol or a pooled block, or run out of memory.
    Harmless,
    /// Forwarded unseen, for the C API's own use.
    Unwatched,
    LastError,
    /// Gives out the address of a function.
    Lookup,
    /// Registers a fat binary, or one of its symbols.
    Registration,
    /// Loads or unloads a module, or finds a symbol's handle or address.
    Module,
    Launch,
    /// Copies a linear range.
    Copy,
    /// Writes a range that its arguments give.
    Write,
    Allocation,
    /// Lets another process or API reach an allocation.
    Export,
    /// Creates, orders or waits for streams and events.
    Order,
    /// Begins or ends a capture, or makes or destroys a graph.
    Recording,
    /// Changes the current device, or resets one.
    Context,
    Unmodelled,
}

const INERT: [&str; 32] = [
    "__hipP",
    "hipApiName",
    "hipChooseDevice",
    "hipConfigureCall",
    "hipCreateChannelDesc",
    "hipCtxGet",
    "hipDeviceCanAccessPeer",
    "hipDeviceComputeCapability",
    "hipDeviceGet",
    "hipDevicePrimaryCtxGetState",
    "hipDeviceTotalMem",
    "hipDriverGetVersion",
    "hipDrvGetError",
    "hipEventCreate",
    "hipEventElapsedTime",
    "hipExtDisableLogging",
    "hipExtEnableLogging",
    "hipExtGetLinkType",
    "hipExtSetLogging",
    "hipExtStreamGet",
    "hipGetChannelDesc",
    "hipGetDevice",
    "hipGetError",
    "hipGetStreamDeviceId",
    "hipInit",
    "hipProfiler",
    "hipRuntimeGetVersion",
    "hipSetupArgument",
    "hipStreamGet",
    "hipStreamIsCapturing",
    "hipTexRefGet",
    "hipTexRefSetMipmapLevel",
];

const HARMLESS: [&str; 56] = [
    "hipArray",
    "hipBindTexture",
    "hipCreateTextureObject",
    "hipCtxDisablePeerAccess",
    "hipCtxEnablePeerAccess",
    "hipCtxSetCacheConfig",
    "hipCtxSetSharedMemConfig",
    "hipDestroy",
    "hipDevResource",
    "hipDevSm",
    "hipDeviceDisablePeerAccess",
    "hipDeviceEnablePeerAccess",
    "hipDeviceGraphMemTrim",
    "hipDevicePrimaryCtxRetain",
    "hipDevicePrimaryCtxSetFlags",
    "hipDeviceSet",
    "hipDrvGraph",
    "hipDrvPointerGet",
    "hipFreeArray",
    "hipFreeMipmappedArray",
    "hipFunc",
    "hipGetMipmappedArrayLevel",
    "hipGetSymbolSize",
    "hipGetTexture",
    "hipGraph",
    "hipHostGetFlags",
    "hipImportExternal",
    "hipIpcCloseMemHandle",
    "hipIpcOpenMemHandle",
    "hipKernel",
    "hipLibrary",
    "hipLink",
    "hipMalloc3DArray",
    "hipMallocArray",
    "hipMallocMipmappedArray",
    "hipMemCreate",
    "hipMemExportToShareableHandle",
    "hipMemGet",
    "hipMemImportFromShareableHandle",
    "hipMemMap",
    "hipMemPool",
    "hipMemPtrGetInfo",
    "hipMemRangeGet",
    "hipMemRelease",
    "hipMemRetainAllocationHandle",
    "hipMemSet",
    "hipMemUnmap",
    "hipMipmappedArray",
    "hipModuleGet",
    "hipModuleOccupancy",
    "hipOccupancy",
    "hipPointerGet",
    "hipSetDeviceFlags",
    "hipTex",
    "hipThreadExchangeStreamCaptureMode",
    "hipUserObject",
];

fn behaviour(call: Call) -> Behaviour {
    use Call::*;
    let name = call.name();
    match call {
        hipGetLastError | hipPeekAtLastError | hipExtGetLastError => Behaviour::LastError,
        hipGetProcAddress | hipGetDriverEntryPoint => Behaviour::Lookup,
        __hipRegisterFatBinary
        | __hipRegisterFunction
        | __hipRegisterVar
        | __hipRegisterManagedVar
        | __hipRegisterSurface
        | __hipRegisterTexture
        | __hipUnregisterFatBinary => Behaviour::Registration,
        hipModuleLoad
        | hipModuleLoadData
        | hipModuleLoadDataEx
        | hipModuleLoadFatBinary
        | hipModuleUnload
        | hipModuleGetFunction
        | hipModuleGetGlobal
        | hipGetFuncBySymbol
        | hipGetSymbolAddress => Behaviour::Module,
        hipLaunchKernel
        | hipLaunchCooperativeKernel
        | hipExtLaunchKernel
        | hipModuleLaunchKernel
        | hipModuleLaunchCooperativeKernel
        | hipExtModuleLaunchKernel
        | hipHccModuleLaunchKernel
        | hipLaunchKernelExC
        | hipDrvLaunchKernelEx => Behaviour::Launch,
        hipMemcpy
        | hipMemcpyAsync
        | hipMemcpyWithStream
        | hipMemcpyHtoD
        | hipMemcpyHtoDAsync
        | hipMemcpyDtoH
        | hipMemcpyDtoHAsync
        | hipMemcpyDtoD
        | hipMemcpyDtoDAsync
        | hipMemcpyToSymbol
        | hipMemcpyToSymbolAsync
        | hipMemcpyFromSymbol
        | hipMemcpyFromSymbolAsync
        | hipMemcpy2D
        | hipMemcpy2DAsync => Behaviour::Copy,
        hipMemset
        | hipMemsetAsync
        | hipMemsetD8
        | hipMemsetD8Async
        | hipMemsetD16
        | hipMemsetD16Async
        | hipMemsetD32
        | hipMemsetD32Async
        | hipMemset2D
        | hipMemset2DAsync
        | hipMemset3D
        | hipMemset3DAsync
        | hipMemcpyPeer
        | hipMemcpyPeerAsync
        | hipStreamWriteValue32
        | hipStreamWriteValue64 => Behaviour::Write,
        hipMalloc
        | hipExtMallocWithFlags
        | hipMallocPitch
        | hipMemAllocPitch
        | hipMalloc3D
        | hipMallocAsync
        | hipMallocFromPoolAsync
        | hipMallocManaged
        | hipHostMalloc
        | hipHostAlloc
        | hipExtHostAlloc
        | hipMallocHost
        | hipMemAllocHost
        | hipHostRegister
        | hipHostGetDevicePointer
        | hipMemAddressReserve
        | hipFree
        | hipFreeAsync
        | hipHostFree
        | hipFreeHost
        | hipHostUnregister
        | hipMemAddressFree
        | hipMemAdvise
        | hipMemAdvise_v2
        | hipMemGetInfo => Behaviour::Allocation,
        hipIpcGetMemHandle
        | hipMemPoolExportPointer
        | hipMemGetHandleForAddressRange
        | hipPointerSetAttribute
        | hipCreateSurfaceObject
        | hipMemPoolExportToShareableHandle
        | hipMemPoolDestroy => Behaviour::Export,
        hipStreamCreate
        | hipStreamCreateWithFlags
        | hipStreamCreateWithPriority
        | hipExtStreamCreateWithCUMask
        | hipStreamDestroy
        | hipStreamSynchronize
        | hipStreamQuery
        | hipDeviceSynchronize
        | hipEventRecord
        | hipEventRecordWithFlags
        | hipEventSynchronize
        | hipEventQuery
        | hipEventDestroy
        | hipStreamWaitEvent
        | hipIpcGetEventHandle
        | hipIpcOpenEventHandle
        | hipLaunchHostFunc
        | hipStreamAddCallback
        | hipStreamWaitValue32
        | hipStreamWaitValue64
        | hipMemPrefetchAsync
        | hipMemPrefetchAsync_v2
        | hipStreamAttachMemAsync
        | hipGraphUpload => Behaviour::Order,
        hipStreamBeginCapture
        | hipStreamBeginCaptureToGraph
        | hipStreamEndCapture
        | hipGraphCreate
        | hipGraphClone
        | hipGraphInstantiate
        | hipGraphInstantiateWithFlags
        | hipGraphInstantiateWithParams
        | hipGraphDestroy
        | hipGraphExecDestroy => Behaviour::Recording,
        hipSetDevice
        | hipSetValidDevices
        | hipCtxCreate
        | hipCtxDestroy
        | hipCtxPushCurrent
        | hipCtxPopCurrent
        | hipCtxSetCurrent
        | hipDeviceReset
        | hipDevicePrimaryCtxReset
        | hipDevicePrimaryCtxRelease => Behaviour::Context,
        hipGraphLaunch | hipGraphicsMapResources | hipGraphicsUnmapResources | hipMemMapArrayAsync => {
            Behaviour::Unmodelled
        }
        hipUnbindTexture
        | hipStreamUpdateCaptureDependencies
        | hipStreamSetAttribute
        | hipStreamCopyAttributes
        | hipKernelNameRefByPtr => Behaviour::Harmless,
        hipKernelNameRef => Behaviour::Inert,
        _ if INERT.iter().any(|prefix| name.starts_with(prefix)) => Behaviour::Inert,
        _ if HARMLESS.iter().any(|prefix| name.starts_with(prefix)) => Behaviour::Harmless,
        _ => Behaviour::Unmodelled,
    }
}

/// Exports that are in no table and have nothing to do with device memory: the compiler, tracing, conversions.
const INERT_EXPORTS: [&str; 11] = [
    "__gnu_",
    "__hipGetPCH",
    "__hipOnError",
    "amd_dbgapi_",
    "hipEnableActivityCallback",
    "hipGetCmdName",
    "hipInitActivityCallback",
    "hipProfiler",
    "hipRegister",
    "hipRemove",
    "hiprtc",
];

fn is_inert_export(name: &[u8]) -> bool {
    INERT_EXPORTS.iter().any(|prefix| name.starts_with(prefix.as_bytes()))
}

/// One function of the runtime.
#[derive(Clone, Copy, Debug)]
pub struct Function {
    pub name: &'static str,
    /// The function; for a `_spt` one, its ordinary twin, which has the same parameters.
    pub call: Option<Call>,
    pub per_thread: bool,
    pub behaviour: Behaviour,
    pub layout: Layout,
}

impl Function {
    pub fn of(call: Call) -> Self {
        let twin = call.name().strip_suffix("_spt").and_then(|name| Call::from_export(&CString::new(name).ok()?));
        let ordinary = twin.unwrap_or(call);
        let (per_thread, layout) = (twin.is_some(), Layout::of(call));
        Self { name: call.name(), call: Some(ordinary), per_thread, behaviour: behaviour(ordinary), layout }
    }

    /// The function that the runtime exports as `symbol`.
    pub fn exported(symbol: &'static CStr) -> Self {
        Call::from_export(symbol).map_or_else(|| Self::unknown(symbol.to_str().unwrap_or("a HIP function")), Self::of)
    }

    pub fn is_inert(symbol: &CStr) -> bool {
        let known = Call::from_export(symbol).map(|call| Self::of(call).behaviour == Behaviour::Inert);
        known.unwrap_or_else(|| is_inert_export(symbol.to_bytes()))
    }

    /// A function whose type is not known.
    pub fn unknown(name: &'static str) -> Self {
        let behaviour = if is_inert_export(name.as_bytes()) { Behaviour::Inert } else { Behaviour::Unmodelled };
        Self { name, call: None, per_thread: false, behaviour, layout: Layout::UNKNOWN }
    }
}
