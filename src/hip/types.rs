//! Handles, small enums and the structures that HIP's functions take.

#![allow(missing_docs, reason = "fields and constants keep the names of HIP's headers")]

use std::ffi::c_void;

use super::Status;

macro_rules! handles {
    ($($(#[$doc:meta])* $name:ident,)*) => {$(
        $(#[$doc])*
        #[repr(transparent)]
        #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
        pub struct $name(pub usize);

        impl $name {
            pub const NULL: Self = Self(0);
        }
    )*};
}

handles! {
    /// `hipStream_t`.
    Stream,
    /// `hipEvent_t`.
    Event,
    /// `hipModule_t`.
    Module,
    /// `hipFunction_t`.
    Function,
    /// `hipGraph_t`.
    Graph,
    /// `hipGraphNode_t`.
    GraphNode,
    /// `hipGraphExec_t`.
    GraphExec,
    /// `hipMemPool_t`.
    MemPool,
    /// `hipCtx_t`.
    Ctx,
    /// Any other opaque pointer.
    Handle,
}

impl Stream {
    /// Another name for the null stream.
    pub const LEGACY: Self = Self(1);
    /// The calling thread's own blocking stream.
    pub const PER_THREAD: Self = Self(2);

    /// Whether this is the null stream, under either name.
    pub fn is_null(self) -> bool {
        self == Self::NULL || self == Self::LEGACY
    }

    /// The stream that a `_spt` function means by this handle.
    pub fn or_per_thread(self) -> Self {
        if self.is_null() { Self::PER_THREAD } else { self }
    }
}

/// `dim3`.
#[repr(C)]
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Dim3 {
    pub x: u32,
    pub y: u32,
    pub z: u32,
}

impl From<u32> for Dim3 {
    fn from(x: u32) -> Self {
        Self { x, y: 1, z: 1 }
    }
}

impl From<[u32; 2]> for Dim3 {
    fn from([x, y]: [u32; 2]) -> Self {
        Self { x, y, z: 1 }
    }
}

impl From<[u32; 3]> for Dim3 {
    fn from([x, y, z]: [u32; 3]) -> Self {
        Self { x, y, z }
    }
}

impl From<Dim3> for [u32; 3] {
    fn from(Dim3 { x, y, z }: Dim3) -> Self {
        [x, y, z]
    }
}

/// `hipMemcpyKind`. HIP takes the direction from the pointers, not from this.
#[repr(transparent)]
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct MemcpyKind(pub u32);

impl MemcpyKind {
    pub const HOST_TO_HOST: Self = Self(0);
    pub const HOST_TO_DEVICE: Self = Self(1);
    pub const DEVICE_TO_HOST: Self = Self(2);
    pub const DEVICE_TO_DEVICE: Self = Self(3);
    pub const DEFAULT: Self = Self(4);
    pub const DEVICE_TO_DEVICE_NO_CU: Self = Self(1024);

    /// Whether HIP knows this value.
    pub fn is_valid(self) -> bool {
        self.0 <= Self::DEFAULT.0 || self == Self::DEVICE_TO_DEVICE_NO_CU
    }
}

/// `hipStreamCaptureStatus`.
#[repr(transparent)]
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct CaptureStatus(pub u32);

impl CaptureStatus {
    pub const NONE: Self = Self(0);
    pub const ACTIVE: Self = Self(1);
    pub const INVALIDATED: Self = Self(2);
}

/// The meaning of a `hipMemoryType`, whose numbers changed in HIP 6.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum MemoryType {
    Unregistered,
    Host,
    Device,
    Managed,
    Array,
    Unified,
}

impl MemoryType {
    /// The number in HIP `major`. HIP 5 has none for unregistered memory.
    pub fn encode(self, major: u32) -> Option<u32> {
        let (old, new) = match self {
            Self::Unregistered => (None, 0),
            Self::Host => (Some(0), 1),
            Self::Device => (Some(1), 2),
            Self::Managed => (Some(4), 3),
            Self::Array => (Some(2), 10),
            Self::Unified => (Some(3), 11),
        };
        if major < 6 { old } else { Some(new) }
    }

    /// What HIP `major` means by `number`.
    pub fn decode(number: u32, major: u32) -> Option<Self> {
        [Self::Unregistered, Self::Host, Self::Device, Self::Managed, Self::Array, Self::Unified]
            .into_iter()
            .find(|kind| kind.encode(major) == Some(number))
    }
}

/// `hipHostFn_t`.
pub type HostFn = Option<unsafe extern "C" fn(user_data: *mut c_void)>;
/// `hipStreamCallback_t`.
pub type StreamCallback = Option<unsafe extern "C" fn(stream: Stream, status: Status, user_data: *mut c_void)>;

macro_rules! structures {
    ($($(#[$doc:meta])* $name:ident { $($field:ident: $type:ty),* $(,)? })*) => {$(
        $(#[$doc])*
        #[repr(C)]
        #[derive(Clone, Copy, Debug)]
        pub struct $name {
            $(pub $field: $type,)*
        }
    )*};
}

structures! {
    /// What `__hipRegisterFatBinary` receives. Nothing says how long the bundle is.
    FatBinaryWrapper { magic: u32, version: u32, bundle: *const c_void, unused: *const c_void }
    /// `hipPointerAttribute_t`. [`MemoryType::decode`] reads `memory_type`.
    PointerAttributes {
        memory_type: u32, device: i32, device_pointer: *mut c_void, host_pointer: *mut c_void, is_managed: i32,
        allocation_flags: u32,
    }
    /// `hipFuncAttributes`.
    FuncAttributes {
        binary_version: i32, cache_mode_ca: i32, const_size_bytes: usize, local_size_bytes: usize,
        max_dynamic_shared_size_bytes: i32, max_threads_per_block: i32, num_regs: i32, preferred_shmem_carveout: i32,
        ptx_version: i32, shared_size_bytes: usize,
    }
    /// `hipExtent`. For linear memory `width` is in bytes.
    Extent { width: usize, height: usize, depth: usize }
    /// `hipPos`.
    Pos { x: usize, y: usize, z: usize }
    /// `hipPitchedPtr`.
    PitchedPtr { ptr: *mut c_void, pitch: usize, xsize: usize, ysize: usize }
    /// `hipMemcpy3DParms`.
    Memcpy3DParms {
        src_array: Handle, src_pos: Pos, src_ptr: PitchedPtr, dst_array: Handle, dst_pos: Pos, dst_ptr: PitchedPtr,
        extent: Extent, kind: MemcpyKind,
    }
    /// `hipMemcpy3DPeerParms`.
    Memcpy3DPeerParms {
        src_array: Handle, src_pos: Pos, src_ptr: PitchedPtr, src_device: i32, dst_array: Handle, dst_pos: Pos,
        dst_ptr: PitchedPtr, dst_device: i32, extent: Extent,
    }
    /// `hipMemcpy3DOperand`, as it is when `kind` is 1, for a pointer.
    Memcpy3DOperand { kind: u32, ptr: *mut c_void, row_length: usize, layer_height: usize, loc_hint: MemLocation }
    /// `hipMemcpy3DBatchOp`.
    Memcpy3DBatchOp { src: Memcpy3DOperand, dst: Memcpy3DOperand, extent: Extent, src_access_order: u32, flags: u32 }
    /// `hipStreamBatchMemOpParams`, as it is for waits and writes.
    BatchMemOp { operation: u32, address: *mut c_void, value: u64, flags: u32, unused: [u64; 2] }
    /// One side of a [`Memcpy2D`].
    Memcpy2DSide {
        x_in_bytes: usize, y: usize, memory_type: u32, host: *mut c_void, device: *mut c_void, array: Handle,
        pitch: usize,
    }
    /// `hip_Memcpy2D`.
    Memcpy2D { src: Memcpy2DSide, dst: Memcpy2DSide, width_in_bytes: usize, height: usize }
    /// One side of a [`Memcpy3D`].
    Memcpy3DSide {
        x_in_bytes: usize, y: usize, z: usize, lod: usize, memory_type: u32, host: *mut c_void, device: *mut c_void,
        array: Handle, pitch: usize, height: usize,
    }
    /// `HIP_MEMCPY3D` from HIP 6 on. HIP 5 has 32-bit sizes.
    Memcpy3D { src: Memcpy3DSide, dst: Memcpy3DSide, width_in_bytes: usize, height: usize, depth: usize }
    /// `hipChannelFormatDesc`.
    ChannelFormatDesc { x: i32, y: i32, z: i32, w: i32, format: u32 }
    /// `hipIpcMemHandle_t` and `hipIpcEventHandle_t`.
    IpcHandle { reserved: [u8; 64] }
    /// `hipMemLocation`.
    MemLocation { kind: u32, id: i32 }
    /// `hipMemPoolProps`.
    MemPoolProps {
        alloc_type: u32, handle_types: u32, location: MemLocation, win32_security_attributes: *mut c_void,
        max_size: usize, reserved: [u8; 56],
    }
    /// `hipLaunchParams`.
    LaunchParams {
        func: *const c_void, grid_dim: Dim3, block_dim: Dim3, args: *mut *mut c_void, shared_mem: usize, stream: Stream,
    }
    /// `hipFunctionLaunchParams`.
    FunctionLaunchParams {
        function: Function, grid_dim: Dim3, block_dim: Dim3, shared_mem_bytes: u32, stream: Stream,
        kernel_params: *mut *mut c_void,
    }
    /// `hipLaunchConfig_t`.
    LaunchConfig {
        grid_dim: Dim3, block_dim: Dim3, dynamic_smem_bytes: usize, stream: Stream, attrs: *mut c_void, num_attrs: u32,
    }
    /// `HIP_LAUNCH_CONFIG`.
    DriverLaunchConfig {
        grid_dim: Dim3, block_dim: Dim3, shared_mem_bytes: u32, stream: Stream, attrs: *mut c_void, num_attrs: u32,
    }
    /// `hipKernelNodeParams`. `func` is a host stub or a [`Function`].
    KernelNodeParams {
        block_dim: Dim3, extra: *mut *mut c_void, func: *const c_void, grid_dim: Dim3, kernel_params: *mut *mut c_void,
        shared_mem_bytes: u32,
    }
    /// `hipMemsetParams`. `width` is in elements.
    MemsetParams { dst: *mut c_void, element_size: u32, height: usize, pitch: usize, value: u32, width: usize }
    /// `hipHostNodeParams`.
    HostNodeParams { function: HostFn, user_data: *mut c_void }
    /// `hipMemAllocNodeParams`.
    MemAllocNodeParams {
        pool_props: MemPoolProps, access_descs: *const c_void, access_desc_count: usize, bytesize: usize,
        dptr: *mut c_void,
    }
    /// `hipGraphNodeParams`. `params` is a union of the parameters of each kind of node.
    GraphNodeParams { kind: u32, reserved0: [i32; 3], params: [u64; 29], reserved2: u64 }
    /// `hipGraphInstantiateParams`.
    GraphInstantiateParams { err_node_out: GraphNode, flags: u64, result_out: u32, upload_stream: Stream }
}

impl FatBinaryWrapper {
    /// The `magic` of a wrapper whose `bundle` points to an offload bundle.
    pub const MAGIC: u32 = 0x4849_5046;
    /// The `magic` of a wrapper whose code lies in an external `.kpack` archive.
    pub const KPACK_MAGIC: u32 = 0x4B50_4948;
}
