//! Questions about kernels: their attributes, and how many blocks fit. Only threads and LDS limit that here.

use std::sync::Arc;

use super::boundary::{Ptr, ensure, export};
use super::module::{self, Kernel};
use super::properties::{COMPUTE_UNITS, THREADS_PER_UNIT};
use super::{Result, Simulator, thread};
use crate::hip::{FuncAttributes, Status};
use crate::sim::machine::MAX_BLOCK_SIZE;

const SET_MAX_DYNAMIC_LDS: u32 = 8;
const SET_LDS_CARVEOUT: u32 = 9;

fn find(sim: &Simulator, key: u64) -> Result<Arc<Kernel>> {
    module::kernel(sim, key as usize, thread::device())
}

fn fixed_lds(kernel: &Kernel) -> usize {
    kernel.metadata().descriptor().map_or(0, |descriptor| descriptor.lds_size as usize)
}

fn blocks_per_unit(kernel: &Kernel, threads: u32, lds: usize) -> u32 {
    let wave = kernel.metadata().descriptor().map_or(64, |descriptor| descriptor.wave_size.into());
    let by_lds =
        (kernel.code.lds_limit() as usize).checked_div(fixed_lds(kernel).saturating_add(lds)).unwrap_or(usize::MAX);
    if threads > MAX_BLOCK_SIZE {
        0
    } else {
        by_lds.min((THREADS_PER_UNIT / threads.next_multiple_of(wave)) as usize) as u32
    }
}

/// How many blocks of `threads`, at least one, can be resident at once.
pub fn blocks_per_device(kernel: &Kernel, threads: u32, lds: usize) -> u32 {
    COMPUTE_UNITS * blocks_per_unit(kernel, threads, lds)
}

fn active_blocks(sim: &Simulator, out: Ptr<i32>, key: u64, threads: i32, lds: usize) -> Result {
    ensure(threads > 0)?;
    out.required()?.write(blocks_per_unit(&*find(sim, key)?, threads as u32, lds) as i32)
}

fn best_block(sim: &Simulator, [grid, block]: [Ptr<i32>; 2], key: u64, lds: usize, limit: i32) -> Result {
    let kernel = find(sim, key)?;
    let most = kernel.metadata().max_workgroup_size.clamp(1, MAX_BLOCK_SIZE);
    let threads = if limit > 0 { most.min(limit as u32) } else { most };
    grid.write(blocks_per_device(&kernel, threads, lds) as i32).and(block.write(threads as i32))
}

fn attributes(sim: &Simulator, key: u64) -> Result<FuncAttributes> {
    let (kernel, processor) = (find(sim, key)?, sim.settings.target.processor);
    let descriptor = kernel.metadata().descriptor().ok_or(Status::INVALID_DEVICE_FUNCTION)?;
    let version = i32::from(processor.major) * 10 + i32::from(processor.minor);
    Ok(FuncAttributes {
        binary_version: version,
        ptx_version: version,
        cache_mode_ca: 0,
        const_size_bytes: 0,
        local_size_bytes: descriptor.private_size as usize,
        shared_size_bytes: descriptor.lds_size as usize,
        max_dynamic_shared_size_bytes: kernel.code.lds_limit().saturating_sub(descriptor.lds_size) as i32,
        max_threads_per_block: kernel.metadata().max_workgroup_size as i32,
        num_regs: descriptor.vgpr_count.into(),
        preferred_shmem_carveout: 0,
    })
}

fn attribute(of: FuncAttributes, which: u32) -> Result<i32> {
    let in_order = [
        of.max_threads_per_block,
        of.shared_size_bytes as i32,
        of.const_size_bytes as i32,
        of.local_size_bytes as i32,
        of.num_regs,
        of.ptx_version,
        of.binary_version,
        of.cache_mode_ca,
        of.max_dynamic_shared_size_bytes,
        of.preferred_shmem_carveout,
    ];
    in_order.get(which as usize).copied().ok_or(Status::INVALID_VALUE)
}

pub fn install() {
    export!(hipOccupancyMaxActiveBlocksPerMultiprocessor, |sim, out, stub, threads, lds| {
        active_blocks(sim, out, stub.address(), threads, lds)
    });
    export!(hipOccupancyMaxActiveBlocksPerMultiprocessorWithFlags, |sim, out, stub, threads, lds, _| {
        active_blocks(sim, out, stub.address(), threads, lds)
    });
    export!(hipModuleOccupancyMaxActiveBlocksPerMultiprocessor, |sim, out, function, threads, lds| {
        active_blocks(sim, out, function.0 as u64, threads, lds)
    });
    export!(hipModuleOccupancyMaxActiveBlocksPerMultiprocessorWithFlags, |sim, out, function, threads, lds, _| {
        active_blocks(sim, out, function.0 as u64, threads, lds)
    });
    export!(hipOccupancyMaxPotentialBlockSize, |sim, grid, block, stub, lds, limit| {
        best_block(sim, [grid, block], stub.address(), lds, limit)
    });
    export!(hipModuleOccupancyMaxPotentialBlockSize, |sim, grid, block, function, lds, limit| {
        best_block(sim, [grid, block], function.0 as u64, lds, limit)
    });
    export!(hipModuleOccupancyMaxPotentialBlockSizeWithFlags, |sim, grid, block, function, lds, limit, _| {
        best_block(sim, [grid, block], function.0 as u64, lds, limit)
    });

    export!(hipFuncGetAttributes, |sim, out, stub| out.required()?.write(attributes(sim, stub.address())?));
    export!(hipFuncGetAttribute, |sim, out, which, function| {
        out.required()?.write(attribute(attributes(sim, function.0 as u64).or(Err(Status::INVALID_HANDLE))?, which)?)
    });
    export!(hipFuncSetAttribute, |sim, stub, which, value| {
        let most = attributes(sim, stub.address())?.max_dynamic_shared_size_bytes;
        ensure(match which {
            SET_MAX_DYNAMIC_LDS => (0..=most).contains(&value),
            SET_LDS_CARVEOUT => (-1..=100).contains(&value),
            _ => false,
        })
    });
    export!(hipFuncSetCacheConfig | hipFuncSetSharedMemConfig, |_, _, _| Ok(()));
}
