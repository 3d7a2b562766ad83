//! `hipMalloc` and `hipFree` through the pool, and keeping the memory that the shim holds out of sight.

use std::ffi::c_void;
use std::num::NonZeroU64;

use super::invocation::Invocation;
use crate::engine::Scope;
use crate::hip::Status;
use crate::isa::Backing;
use crate::plan::{DeviceId, Life, Memory, PooledBlock, Region, Wanted, length};
use crate::shim::system::runtime::{self, real};
use crate::shim::system::thread;
use crate::shim::{journal, pool, process, streams};

/// The pool holds at most this share of a device's memory.
const SHARE_OF_DEVICE: u64 = 16;
/// What allocations are rounded up to, as `hipMemGetInfo` counts them.
const GRANULE: u64 = 256;

fn limit(device: DeviceId) -> u64 {
    runtime::device(device).filter(|_| !process::is_off()).map_or(0, |device| device.memory / SHARE_OF_DEVICE)
}

/// `hipMalloc`, or with a number of rows and a place for their pitch, `hipMallocPitch`.
pub fn allocate(
    invocation: &Invocation<'_>,
    out: *mut *mut c_void,
    width: u64,
    pitched: Option<(NonZeroU64, *mut usize)>,
) -> Status {
    let engine = process::start();
    let device = runtime::current_device();
    if out.is_null() || width == 0 || engine.gpu(device).is_none() {
        return invocation.forward();
    }
    let wanted = Wanted { device, width, rows: pitched.map(|(rows, _)| rows) };
    let life = pool::lock().begin(invocation.caller.return_address, wanted, thread::seat());
    if let Some(block) = take_block(&life) {
        // SAFETY: the program passed a place for the pointer, and with rows one for the pitch.
        unsafe {
            out.write_unaligned(block.range.start as *mut c_void);
            if let Some((rows, pitch)) = pitched {
                pitch.write_unaligned((length(&block.range) / rows) as usize);
            }
        }
        return Status::SUCCESS;
    }
    let least = width.saturating_mul(wanted.rows.map_or(1, NonZeroU64::get));
    let status = with_room_for(least, || invocation.forward());
    // SAFETY: it writes a pointer there, and with rows a pitch.
    let (start, size) = unsafe {
        let size = pitched.map_or(Some(width), |(rows, pitch)| Some(rows.get() * invocation.written(pitch)? as u64));
        (invocation.written(out).map(|start| start as u64), size)
    };
    match start.zip(size) {
        Some((start, size)) => engine.add_region(Region {
            life: Some(life),
            ..Region::new(start..start + size, Memory::Plain, device, Backing::Coarse)
        }),
        None => pool::lock().end(&life),
    }
    status
}

/// The block that the pool has kept for this allocation.
fn take_block(life: &Life) -> Option<PooledBlock> {
    let is_usable = pool::has_blocks() && !process::is_off() && !streams::has_captures();
    let block = is_usable.then(|| pool::change(|pool| pool.take_for(life)))??;
    // A real call has to leave the last error as a real allocation would, and to bring up a fault.
    if runtime::query_current_device().is_err() {
        release(vec![block]);
        return None;
    }
    process::start().replace_life(block.range.start, Some(*life));
    journal::lock().pooled_allocations += 1;
    Some(block)
}

/// Keeps the block that `hipFree` was given, if its lineage comes back and is worth keeping.
pub fn keep(start: u64) -> bool {
    let engine = process::start();
    let [Some(region)] = engine.regions_at([start]) else { return false };
    let device = region.device;
    let is_worth_keeping = region.life.is_some_and(|life| life.reborn && life.is_worth_keeping)
        && region.addresses.start == start
        && region.size() <= limit(device)
        && device == runtime::current_device()
        && !streams::has_captures();
    if !is_worth_keeping {
        return false;
    }
    let unfinished = engine.unfinished(Scope::Device(device));
    // SAFETY: it takes nothing. If it fails, the real `hipFree` follows and says what there is to say.
    if !runtime::optional(|| unsafe { real!(hipDeviceSynchronize()) }) {
        return false;
    }
    engine.finish(unfinished);
    let Some(life) = engine.replace_life(start, None) else { return false };
    pool::change(|pool| {
        pool.end(&life);
        pool.keep(&life, region.addresses);
    });
    tidy(device);
    true
}

/// Follows a call that has waited for `device`: frees what could not be freed without such a wait.
pub fn tidy(device: DeviceId) {
    if pool::has_blocks() && can_free() {
        release(pool::change(|pool| pool.take_surplus(device, limit(device))));
    }
}

/// Really frees blocks. It waits for the device.
fn release(blocks: Vec<PooledBlock>) {
    for block in blocks {
        process::start().remove_region(block.range.start);
        let was_clear = runtime::may_fail_quietly();
        // SAFETY: the memory is not the program's, and the runtime has not freed it.
        if unsafe { real!(hipFree(block.range.start as *mut c_void)) } != Status::SUCCESS && was_clear {
            runtime::clear_error();
        }
    }
}

/// Really frees the pooled blocks that `words` point into, so that the runtime treats the call as a use after free.
pub fn release_named(words: &[u64]) {
    if pool::has_blocks() {
        release(pool::change(|pool| words.iter().filter_map(|&address| pool.take_at(address)).collect()));
    }
}

/// The same for pointers that may be unused, or the end of a neighbour, so that freeing must not hang or break a capture.
pub fn release_named_if_idle(words: &[u64]) {
    if pool::has_blocks() && can_free() {
        release_named(words);
    }
}

/// Really frees all that the pool holds, and says whether there was any.
pub fn drain() -> bool {
    let blocks = pool::change(|pool| pool.take_all());
    let any = !blocks.is_empty();
    release(blocks);
    any
}

/// Freeing waits for the device, which must not hang on something that the program has yet to do, nor break a capture.
fn can_free() -> bool {
    !streams::has_captures() && process::started().is_some_and(|engine| engine.unfinished(Scope::Everything).is_empty())
}

/// Comes before a call that may name a pooled block in a structure.
pub fn empty_if_idle() {
    if pool::has_blocks() && can_free() {
        drain();
    }
}

/// The memory of `device` that the shim holds, and gives back when the program needs it.
pub fn held_on(device: DeviceId) -> u64 {
    let engine = process::start();
    let digests = engine.gpu(device).map_or(0, |gpu| gpu.digest_bytes(GRANULE));
    let paged = engine.paged_bytes(device);
    digests + paged + pool::lock().bytes_on(device, GRANULE)
}

/// Whether `bytes` might fit on the current device, were the shim to give back all that it holds.
fn could_fit(bytes: u64) -> bool {
    let mut free = 0;
    let mut total = 0;
    // SAFETY: it writes two sizes.
    let status = unsafe { real!(hipMemGetInfo(&mut free, &mut total)) };
    status != Status::SUCCESS || bytes <= free as u64 + held_on(runtime::current_device())
}

/// Gives back all the device memory that the shim holds and can free now, and says whether there was any.
fn make_room() -> bool {
    let had_blocks = drain();
    let gpu = process::started().filter(|_| can_free()).and_then(|engine| engine.gpu(runtime::current_device()));
    gpu.is_some_and(|gpu| gpu.release_digests()) || had_blocks
}

/// Makes a call that takes device memory, again if it fails for want of what the shim holds.
pub fn with_room(call: impl Fn() -> Status) -> Status {
    until_room(call, |status| *status == Status::OUT_OF_MEMORY)
}

/// The same for a call that takes at least `bytes`. Making room waits for the device, which the program's own call would
/// not, so it is not done in vain.
pub fn with_room_for(bytes: u64, call: impl Fn() -> Status) -> Status {
    let attempt = || {
        let status = call();
        if status != Status::OUT_OF_MEMORY || !pool::has_blocks() || streams::has_captures() || could_fit(bytes) {
            return (status, status == Status::OUT_OF_MEMORY);
        }
        // Asking has overwritten the last error of HIP 5 and 6.
        (call(), false)
    };
    until_room(attempt, |(_, lacked_room)| *lacked_room).0
}

/// The same for anything whose result tells whether it `lacked_room`.
pub fn until_room<T>(mut call: impl FnMut() -> T, lacked_room: impl Fn(&T) -> bool) -> T {
    // A first failure would replace an error that the program has yet to read.
    if pool::has_blocks() && !runtime::may_fail_quietly() && can_free() {
        drain();
    }
    let mut result = call();
    let gives_way = || process::start().make_room_by_paging(runtime::current_device());
    while lacked_room(&result) && !streams::has_captures() && (make_room() || gives_way()) {
        runtime::clear_error();
        result = call();
    }
    result
}
