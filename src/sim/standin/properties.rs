//! What the simulated devices say of themselves.

use bytemuck::Zeroable;

use super::boundary::{ensure, export};
use super::{Result, Simulator};
use crate::code::Feature;
use crate::hip::{DeviceAttribute, DeviceProperties, DevicePropertiesV5, Status};
use crate::sim::machine::{ALIGNMENT, CLOCK_RATE, MAX_BLOCK_SIZE};

/// Few, so that programs which size their work by this stay quick.
pub const COMPUTE_UNITS: u32 = 16;
pub const THREADS_PER_UNIT: u32 = 2048;
/// The bits of `hipDeviceArch_t`: all but funnel shifts, `__syncthreads_count`, surfaces and dynamic parallelism.
const ARCH_FEATURES: u32 = 0b0_1001_0111_1111_1111;

fn name(sim: &Simulator) -> String {
    format!("hipskip simulator ({})", sim.settings.target.processor)
}

fn field<const N: usize>(text: &str) -> [u8; N] {
    std::array::from_fn(|index| text.as_bytes().get(index).copied().unwrap_or(0))
}

fn bus_id(device: u32) -> String {
    format!("0000:{:02x}:00.0", device + 1)
}

fn describe(sim: &Simulator, device: i32) -> Result<DeviceProperties> {
    let (device, target) = (sim.device(device)?, sim.settings.target);
    let (lds, block, kilohertz) =
        (target.processor.lds_size() as usize, MAX_BLOCK_SIZE as i32, (CLOCK_RATE / 1000) as i32);
    let warp_size = if target.processor.major >= 10 { 32 } else { 64 };
    let pageable_memory_access = (target.xnack == Feature::On).into();
    Ok(DeviceProperties {
        name: field(&name(sim)),
        uuid: field(&format!("{:016x}", 0x5100 + device)),
        gcn_arch_name: field(&target.to_string()),
        major: target.processor.major.into(),
        minor: target.processor.minor.into(),
        pci_bus_id: device as i32 + 1,
        integrated: sim.settings.integrated.contains(&device).into(),
        pageable_memory_access,
        pageable_memory_access_uses_host_page_tables: pageable_memory_access,

        total_global_mem: sim.runtime.options().capacity as usize,
        total_const_mem: i32::MAX as usize,
        mem_pitch: i32::MAX as usize,
        texture_alignment: ALIGNMENT as usize,
        texture_pitch_alignment: ALIGNMENT as usize,
        surface_alignment: ALIGNMENT as usize,
        shared_mem_per_block: lds,
        shared_mem_per_block_optin: lds,
        shared_mem_per_multiprocessor: lds,
        max_shared_memory_per_multi_processor: lds,
        l2_cache_size: 4 << 20,
        memory_clock_rate: 1_000_000,
        memory_bus_width: 4096,

        multi_processor_count: COMPUTE_UNITS as i32,
        max_threads_per_multi_processor: THREADS_PER_UNIT as i32,
        max_blocks_per_multi_processor: THREADS_PER_UNIT as i32 / block,
        max_threads_per_block: block,
        max_threads_dim: [block; 3],
        max_grid_size: [i32::MAX, 1 << 16, 1 << 16],
        regs_per_block: 1 << 16,
        regs_per_multiprocessor: 1 << 16,
        warp_size,
        clock_rate: kilohertz,
        clock_instruction_rate: kilohertz,
        arch: ARCH_FEATURES,
        single_to_double_precision_perf_ratio: 1,

        async_engine_count: 2,
        can_map_host_memory: 1,
        can_use_host_pointer_for_registered_mem: 1,
        concurrent_kernels: 1,
        concurrent_managed_access: 1,
        cooperative_launch: 1,
        device_overlap: 1,
        global_l1_cache_supported: 1,
        host_native_atomic_supported: 1,
        host_register_supported: 1,
        is_large_bar: 1,
        local_l1_cache_supported: 1,
        managed_memory: 1,
        memory_pools_supported: 1,
        stream_priorities_supported: 1,
        unified_addressing: 1,
        ..Zeroable::zeroed()
    })
}

fn describe_for_v5(sim: &Simulator, device: i32) -> Result<DevicePropertiesV5> {
    let (new, processor) = (describe(sim, device)?, sim.settings.target.processor);
    let gcn_arch = new.major * 100 + new.minor * 10 + i32::from(processor.stepping);
    macro_rules! with_fields {
        ($($field:ident)*) => { DevicePropertiesV5 { $($field: new.$field,)* gcn_arch, ..Zeroable::zeroed() } };
    }
    let mut old = with_fields! {
        name total_global_mem shared_mem_per_block regs_per_block warp_size max_threads_per_block max_threads_dim
        max_grid_size clock_rate memory_clock_rate memory_bus_width total_const_mem major minor multi_processor_count
        l2_cache_size max_threads_per_multi_processor clock_instruction_rate arch concurrent_kernels pci_bus_id
        max_shared_memory_per_multi_processor can_map_host_memory gcn_arch_name cooperative_launch mem_pitch
        texture_alignment texture_pitch_alignment is_large_bar managed_memory concurrent_managed_access
        pageable_memory_access
    };
    // ROCm leaves `integrated` at 0 in the old structure, and puts its value in another field.
    old.pageable_memory_access_uses_host_page_tables = new.integrated;
    Ok(old)
}

fn attribute(of: &DeviceProperties, attribute: DeviceAttribute) -> Result<i32> {
    type A = DeviceAttribute;
    let size = |bytes: usize| bytes.try_into().unwrap_or(i32::MAX);
    Ok(match attribute {
        A::ASYNC_ENGINE_COUNT => of.async_engine_count,
        A::CAN_MAP_HOST_MEMORY => of.can_map_host_memory,
        A::CAN_USE_HOST_POINTER_FOR_REGISTERED_MEM => of.can_use_host_pointer_for_registered_mem,
        A::CAN_USE_STREAM_WAIT_VALUE | A::FINE_GRAIN_SUPPORT | A::VIRTUAL_MEMORY_MANAGEMENT_SUPPORTED => 1,
        A::CLOCK_RATE | A::CLOCK_INSTRUCTION_RATE | A::WALL_CLOCK_RATE => of.clock_rate,
        A::COMPUTE_CAPABILITY_MAJOR => of.major,
        A::COMPUTE_CAPABILITY_MINOR => of.minor,
        A::CONCURRENT_KERNELS => of.concurrent_kernels,
        A::CONCURRENT_MANAGED_ACCESS => of.concurrent_managed_access,
        A::COOPERATIVE_LAUNCH => of.cooperative_launch,
        A::DEVICE_OVERLAP => of.device_overlap,
        A::GLOBAL_L1_CACHE_SUPPORTED => of.global_l1_cache_supported,
        A::HOST_NATIVE_ATOMIC_SUPPORTED => of.host_native_atomic_supported,
        A::HOST_REGISTER_SUPPORTED => of.host_register_supported,
        A::INTEGRATED => of.integrated,
        A::IS_LARGE_BAR => of.is_large_bar,
        A::L2_CACHE_SIZE => of.l2_cache_size,
        A::LOCAL_L1_CACHE_SUPPORTED => of.local_l1_cache_supported,
        A::MANAGED_MEMORY => of.managed_memory,
        A::MAX_BLOCKS_PER_MULTI_PROCESSOR => of.max_blocks_per_multi_processor,
        A::MAX_BLOCK_DIM_X | A::MAX_BLOCK_DIM_Y | A::MAX_BLOCK_DIM_Z => of.max_threads_dim[0],
        A::MAX_GRID_DIM_X => of.max_grid_size[0],
        A::MAX_GRID_DIM_Y => of.max_grid_size[1],
        A::MAX_GRID_DIM_Z => of.max_grid_size[2],
        A::MAX_PITCH => size(of.mem_pitch),
        A::MAX_REGISTERS_PER_BLOCK => of.regs_per_block,
        A::MAX_REGISTERS_PER_MULTIPROCESSOR => of.regs_per_multiprocessor,
        A::MAX_SHARED_MEMORY_PER_BLOCK | A::SHARED_MEM_PER_BLOCK_OPTIN => size(of.shared_mem_per_block),
        A::MAX_SHARED_MEMORY_PER_MULTIPROCESSOR | A::SHARED_MEM_PER_MULTIPROCESSOR => {
            size(of.shared_mem_per_multiprocessor)
        }
        A::MAX_THREADS_PER_BLOCK | A::MAX_THREADS_DIM => of.max_threads_per_block,
        A::MAX_THREADS_PER_MULTI_PROCESSOR => of.max_threads_per_multi_processor,
        A::MEMORY_BUS_WIDTH => of.memory_bus_width,
        A::MEMORY_CLOCK_RATE => of.memory_clock_rate,
        A::MEMORY_POOLS_SUPPORTED => of.memory_pools_supported,
        A::MULTIPROCESSOR_COUNT | A::PHYSICAL_MULTI_PROCESSOR_COUNT => of.multi_processor_count,
        A::PAGEABLE_MEMORY_ACCESS | A::PAGEABLE_MEMORY_ACCESS_USES_HOST_PAGE_TABLES => of.pageable_memory_access,
        A::PCI_BUS_ID => of.pci_bus_id,
        A::SINGLE_TO_DOUBLE_PRECISION_PERF_RATIO => of.single_to_double_precision_perf_ratio,
        A::STREAM_PRIORITIES_SUPPORTED => of.stream_priorities_supported,
        A::TEXTURE_ALIGNMENT | A::TEXTURE_PITCH_ALIGNMENT => size(of.texture_alignment),
        A::TOTAL_CONSTANT_MEMORY => size(of.total_const_mem),
        A::TOTAL_GLOBAL_MEM => size(of.total_global_mem),
        A::UNIFIED_ADDRESSING => of.unified_addressing,
        A::WARP_SIZE => of.warp_size,
        // All others that HIP knows describe something that the simulator lacks.
        DeviceAttribute(number)
            if number <= A::MEMORY_POOL_SUPPORTED_HANDLE_TYPES.0
                || (A::CLOCK_INSTRUCTION_RATE.0..=A::WALL_CLOCK_RATE.0).contains(&number) =>
        {
            0
        }
        _ => return Err(Status::INVALID_VALUE),
    })
}

pub fn install() {
    export!(hipGetDevicePropertiesR0600, |sim, out, device| out.required()?.write(describe(sim, device)?));
    export!(hipGetDeviceProperties, |sim, out, device| out.required()?.write(describe_for_v5(sim, device)?));
    export!(hipDeviceGetAttribute, |sim, out, which, device| {
        out.required()?.write(attribute(&describe(sim, device)?, which)?)
    });
    export!(hipDeviceComputeCapability, |sim, major, minor, device| {
        let properties = describe(sim, device)?;
        major.write(properties.major).and(minor.write(properties.minor))
    });
    export!(hipDeviceTotalMem, |sim, out, device| out.write(describe(sim, device)?.total_global_mem));
    export!(hipDeviceGetUuid, |sim, out, device| out.write(describe(sim, device)?.uuid));
    export!(hipDeviceGetName, |sim, out, room, device| sim
        .device(device)
        .and_then(|_| out.write_text(&name(sim), room)));
    export!(hipDeviceGetPCIBusId, |sim, out, room, device| {
        let id = bus_id(sim.device(device)?);
        out.write_text(&id, room)?;
        ensure(room as usize > id.len())
    });
    export!(hipDeviceGetByPCIBusId, |sim, out, id| {
        let id = id.text()?;
        let device = (0..sim.runtime.devices()).find(|device| bus_id(*device).eq_ignore_ascii_case(&id));
        out.write(device.ok_or(Status::INVALID_VALUE)? as i32)
    });
}
