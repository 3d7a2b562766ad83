//! What HIP tells of a device.

#![allow(missing_docs, reason = "fields and constants keep the names of HIP's headers")]

use std::ffi::CStr;

use bytemuck::Zeroable;

/// `hipDeviceProp_t` from HIP 6 on, which `hipGetDevicePropertiesR0600` fills.
#[repr(C)]
#[derive(Clone, Copy, Debug, Zeroable)]
pub struct DeviceProperties {
    pub name: [u8; 256],
    pub uuid: [u8; 16],
    pub luid: [u8; 8],
    pub luid_device_node_mask: u32,
    pub total_global_mem: usize,
    pub shared_mem_per_block: usize,
    pub regs_per_block: i32,
    pub warp_size: i32,
    pub mem_pitch: usize,
    pub max_threads_per_block: i32,
    pub max_threads_dim: [i32; 3],
    pub max_grid_size: [i32; 3],
    pub clock_rate: i32,
    pub total_const_mem: usize,
    pub major: i32,
    pub minor: i32,
    pub texture_alignment: usize,
    pub texture_pitch_alignment: usize,
    pub device_overlap: i32,
    pub multi_processor_count: i32,
    pub kernel_exec_timeout_enabled: i32,
    pub integrated: i32,
    pub can_map_host_memory: i32,
    pub compute_mode: i32,
    pub max_texture_1d: i32,
    pub max_texture_1d_mipmap: i32,
    pub max_texture_1d_linear: i32,
    pub max_texture_2d: [i32; 2],
    pub max_texture_2d_mipmap: [i32; 2],
    pub max_texture_2d_linear: [i32; 3],
    pub max_texture_2d_gather: [i32; 2],
    pub max_texture_3d: [i32; 3],
    pub max_texture_3d_alt: [i32; 3],
    pub max_texture_cubemap: i32,
    pub max_texture_1d_layered: [i32; 2],
    pub max_texture_2d_layered: [i32; 3],
    pub max_texture_cubemap_layered: [i32; 2],
    pub max_surface_1d: i32,
    pub max_surface_2d: [i32; 2],
    pub max_surface_3d: [i32; 3],
    pub max_surface_1d_layered: [i32; 2],
    pub max_surface_2d_layered: [i32; 3],
    pub max_surface_cubemap: i32,
    pub max_surface_cubemap_layered: [i32; 2],
    pub surface_alignment: usize,
    pub concurrent_kernels: i32,
    pub ecc_enabled: i32,
    pub pci_bus_id: i32,
    pub pci_device_id: i32,
    pub pci_domain_id: i32,
    pub tcc_driver: i32,
    pub async_engine_count: i32,
    pub unified_addressing: i32,
    pub memory_clock_rate: i32,
    pub memory_bus_width: i32,
    pub l2_cache_size: i32,
    pub persisting_l2_cache_max_size: i32,
    pub max_threads_per_multi_processor: i32,
    pub stream_priorities_supported: i32,
    pub global_l1_cache_supported: i32,
    pub local_l1_cache_supported: i32,
    pub shared_mem_per_multiprocessor: usize,
    pub regs_per_multiprocessor: i32,
    pub managed_memory: i32,
    pub is_multi_gpu_board: i32,
    pub multi_gpu_board_group_id: i32,
    pub host_native_atomic_supported: i32,
    pub single_to_double_precision_perf_ratio: i32,
    pub pageable_memory_access: i32,
    pub concurrent_managed_access: i32,
    pub compute_preemption_supported: i32,
    pub can_use_host_pointer_for_registered_mem: i32,
    pub cooperative_launch: i32,
    pub cooperative_multi_device_launch: i32,
    pub shared_mem_per_block_optin: usize,
    pub pageable_memory_access_uses_host_page_tables: i32,
    pub direct_managed_mem_access_from_host: i32,
    pub max_blocks_per_multi_processor: i32,
    pub access_policy_max_window_size: i32,
    pub reserved_shared_mem_per_block: usize,
    pub host_register_supported: i32,
    pub sparse_hip_array_supported: i32,
    pub host_register_read_only_supported: i32,
    pub timeline_semaphore_interop_supported: i32,
    pub memory_pools_supported: i32,
    pub gpu_direct_rdma_supported: i32,
    pub gpu_direct_rdma_flush_writes_options: u32,
    pub gpu_direct_rdma_writes_ordering: i32,
    pub memory_pool_supported_handle_types: u32,
    pub deferred_mapping_hip_array_supported: i32,
    pub ipc_event_supported: i32,
    pub cluster_launch: i32,
    pub unified_function_pointers: i32,
    pub reserved: [i32; 63],
    pub hip_reserved: [i32; 32],
    pub gcn_arch_name: [u8; 256],
    pub max_shared_memory_per_multi_processor: usize,
    pub clock_instruction_rate: i32,
    pub arch: u32,
    pub hdp_mem_flush_cntl: usize,
    pub hdp_reg_flush_cntl: usize,
    pub cooperative_multi_device_unmatched_func: i32,
    pub cooperative_multi_device_unmatched_grid_dim: i32,
    pub cooperative_multi_device_unmatched_block_dim: i32,
    pub cooperative_multi_device_unmatched_shared_mem: i32,
    pub is_large_bar: i32,
    pub asic_revision: i32,
}

/// `hipDeviceProp_t` of HIP 5, which the symbol `hipGetDeviceProperties` fills in every version.
#[repr(C)]
#[derive(Clone, Copy, Debug, Zeroable)]
pub struct DevicePropertiesV5 {
    pub name: [u8; 256],
    pub total_global_mem: usize,
    pub shared_mem_per_block: usize,
    pub regs_per_block: i32,
    pub warp_size: i32,
    pub max_threads_per_block: i32,
    pub max_threads_dim: [i32; 3],
    pub max_grid_size: [i32; 3],
    pub clock_rate: i32,
    pub memory_clock_rate: i32,
    pub memory_bus_width: i32,
    pub total_const_mem: usize,
    pub major: i32,
    pub minor: i32,
    pub multi_processor_count: i32,
    pub l2_cache_size: i32,
    pub max_threads_per_multi_processor: i32,
    pub compute_mode: i32,
    pub clock_instruction_rate: i32,
    pub arch: u32,
    pub concurrent_kernels: i32,
    pub pci_domain_id: i32,
    pub pci_bus_id: i32,
    pub pci_device_id: i32,
    pub max_shared_memory_per_multi_processor: usize,
    pub is_multi_gpu_board: i32,
    pub can_map_host_memory: i32,
    pub gcn_arch: i32,
    pub gcn_arch_name: [u8; 256],
    pub integrated: i32,
    pub cooperative_launch: i32,
    pub cooperative_multi_device_launch: i32,
    pub max_texture_1d_linear: i32,
    pub max_texture_1d: i32,
    pub max_texture_2d: [i32; 2],
    pub max_texture_3d: [i32; 3],
    pub hdp_mem_flush_cntl: usize,
    pub hdp_reg_flush_cntl: usize,
    pub mem_pitch: usize,
    pub texture_alignment: usize,
    pub texture_pitch_alignment: usize,
    pub kernel_exec_timeout_enabled: i32,
    pub ecc_enabled: i32,
    pub tcc_driver: i32,
    pub cooperative_multi_device_unmatched_func: i32,
    pub cooperative_multi_device_unmatched_grid_dim: i32,
    pub cooperative_multi_device_unmatched_block_dim: i32,
    pub cooperative_multi_device_unmatched_shared_mem: i32,
    pub is_large_bar: i32,
    pub asic_revision: i32,
    pub managed_memory: i32,
    pub direct_managed_mem_access_from_host: i32,
    pub concurrent_managed_access: i32,
    pub pageable_memory_access: i32,
    pub pageable_memory_access_uses_host_page_tables: i32,
}

const _: () = {
    assert!(size_of::<DeviceProperties>() == 1472 && std::mem::offset_of!(DeviceProperties, gcn_arch_name) == 1160);
    assert!(size_of::<DevicePropertiesV5>() == 792 && std::mem::offset_of!(DevicePropertiesV5, gcn_arch_name) == 396);
};

/// The text in a field such as `name` or `gcn_arch_name`; empty if the field has no terminator.
pub fn field_text(field: &[u8]) -> String {
    CStr::from_bytes_until_nul(field).unwrap_or_default().to_string_lossy().into_owned()
}

/// `hipDeviceAttribute_t`. The numbers are the same in HIP 5, 6 and 7.
#[repr(transparent)]
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct DeviceAttribute(pub u32);

impl DeviceAttribute {
    pub const ECC_ENABLED: Self = Self(0);
    pub const ACCESS_POLICY_MAX_WINDOW_SIZE: Self = Self(1);
    pub const ASYNC_ENGINE_COUNT: Self = Self(2);
    pub const CAN_MAP_HOST_MEMORY: Self = Self(3);
    pub const CAN_USE_HOST_POINTER_FOR_REGISTERED_MEM: Self = Self(4);
    pub const CLOCK_RATE: Self = Self(5);
    pub const COMPUTE_MODE: Self = Self(6);
    pub const COMPUTE_PREEMPTION_SUPPORTED: Self = Self(7);
    pub const CONCURRENT_KERNELS: Self = Self(8);
    pub const CONCURRENT_MANAGED_ACCESS: Self = Self(9);
    pub const COOPERATIVE_LAUNCH: Self = Self(10);
    pub const COOPERATIVE_MULTI_DEVICE_LAUNCH: Self = Self(11);
    pub const DEVICE_OVERLAP: Self = Self(12);
    pub const DIRECT_MANAGED_MEM_ACCESS_FROM_HOST: Self = Self(13);
    pub const GLOBAL_L1_CACHE_SUPPORTED: Self = Self(14);
    pub const HOST_NATIVE_ATOMIC_SUPPORTED: Self = Self(15);
    pub const INTEGRATED: Self = Self(16);
    pub const IS_MULTI_GPU_BOARD: Self = Self(17);
    pub const KERNEL_EXEC_TIMEOUT: Self = Self(18);
    pub const L2_CACHE_SIZE: Self = Self(19);
    pub const LOCAL_L1_CACHE_SUPPORTED: Self = Self(20);
    pub const COMPUTE_CAPABILITY_MAJOR: Self = Self(23);
    pub const MANAGED_MEMORY: Self = Self(24);
    pub const MAX_BLOCKS_PER_MULTI_PROCESSOR: Self = Self(25);
    pub const MAX_BLOCK_DIM_X: Self = Self(26);
    pub const MAX_BLOCK_DIM_Y: Self = Self(27);
    pub const MAX_BLOCK_DIM_Z: Self = Self(28);
    pub const MAX_GRID_DIM_X: Self = Self(29);
    pub const MAX_GRID_DIM_Y: Self = Self(30);
    pub const MAX_GRID_DIM_Z: Self = Self(31);
    pub const MAX_THREADS_DIM: Self = Self(55);
    pub const MAX_THREADS_PER_BLOCK: Self = Self(56);
    pub const MAX_THREADS_PER_MULTI_PROCESSOR: Self = Self(57);
    pub const MAX_PITCH: Self = Self(58);
    pub const MEMORY_BUS_WIDTH: Self = Self(59);
    pub const MEMORY_CLOCK_RATE: Self = Self(60);
    pub const COMPUTE_CAPABILITY_MINOR: Self = Self(61);
    pub const MULTI_GPU_BOARD_GROUP_ID: Self = Self(62);
    pub const MULTIPROCESSOR_COUNT: Self = Self(63);
    pub const PAGEABLE_MEMORY_ACCESS: Self = Self(65);
    pub const PAGEABLE_MEMORY_ACCESS_USES_HOST_PAGE_TABLES: Self = Self(66);
    pub const PCI_BUS_ID: Self = Self(67);
    pub const PCI_DEVICE_ID: Self = Self(68);
    pub const PCI_DOMAIN_ID: Self = Self(69);
    pub const PERSISTING_L2_CACHE_MAX_SIZE: Self = Self(70);
    pub const MAX_REGISTERS_PER_BLOCK: Self = Self(71);
    pub const MAX_REGISTERS_PER_MULTIPROCESSOR: Self = Self(72);
    pub const RESERVED_SHARED_MEM_PER_BLOCK: Self = Self(73);
    pub const MAX_SHARED_MEMORY_PER_BLOCK: Self = Self(74);
    pub const SHARED_MEM_PER_BLOCK_OPTIN: Self = Self(75);
    pub const SHARED_MEM_PER_MULTIPROCESSOR: Self = Self(76);
    pub const SINGLE_TO_DOUBLE_PRECISION_PERF_RATIO: Self = Self(77);
    pub const STREAM_PRIORITIES_SUPPORTED: Self = Self(78);
    pub const TCC_DRIVER: Self = Self(80);
    pub const TEXTURE_ALIGNMENT: Self = Self(81);
    pub const TEXTURE_PITCH_ALIGNMENT: Self = Self(82);
    pub const TOTAL_CONSTANT_MEMORY: Self = Self(83);
    pub const TOTAL_GLOBAL_MEM: Self = Self(84);
    pub const UNIFIED_ADDRESSING: Self = Self(85);
    pub const WARP_SIZE: Self = Self(87);
    pub const MEMORY_POOLS_SUPPORTED: Self = Self(88);
    pub const VIRTUAL_MEMORY_MANAGEMENT_SUPPORTED: Self = Self(89);
    pub const HOST_REGISTER_SUPPORTED: Self = Self(90);
    pub const MEMORY_POOL_SUPPORTED_HANDLE_TYPES: Self = Self(91);
    pub const CLOCK_INSTRUCTION_RATE: Self = Self(10000);
    pub const MAX_SHARED_MEMORY_PER_MULTIPROCESSOR: Self = Self(10002);
    pub const IS_LARGE_BAR: Self = Self(10011);
    pub const ASIC_REVISION: Self = Self(10012);
    pub const CAN_USE_STREAM_WAIT_VALUE: Self = Self(10013);
    pub const IMAGE_SUPPORT: Self = Self(10014);
    pub const PHYSICAL_MULTI_PROCESSOR_COUNT: Self = Self(10015);
    pub const FINE_GRAIN_SUPPORT: Self = Self(10016);
    pub const WALL_CLOCK_RATE: Self = Self(10017);
}
