//! `hipMalloc` and `hipFree` through the pool, and keeping the memory that the shim holds out of sight.

use std::ffi::c_void;
use std::num::NonZeroU64;

use super::Invocation;
use crate::hip::{Call, Status};
use crate::isa::Backing;
use crate::shim::model::Model;
use crate::shim::model::allocations::{Allocation, Memory};
use crate::shim::model::pool::{Block, Wanted};
use crate::shim::model::spacers;
use crate::shim::process;
use crate::shim::system::runtime::{self, real};
use crate::shim::system::thread;

/// `hipMalloc` and `hipMallocPitch`.
pub fn allocate(invocation: &Invocation) -> Status {
    let (args, pitched) = (&invocation.args, invocation.call() == Call::hipMallocPitch);
    let (out, pitch) = (args.word(0) as *mut u64, args.word(1) as *mut u64);
    let (width, rows) = if pitched { (args.word(2), NonZeroU64::new(args.word(3))) } else { (args.word(1), None) };
    if out.is_null() || width == 0 || (pitched && (pitch.is_null() || rows.is_none())) {
        return invocation.forward();
    }
    let (device, least) = (runtime::current_device(), width.saturating_mul(rows.map_or(1, u64::from)));
    let mut state = process::lock();
    let life = state.pool.begin(invocation.return_address, Wanted { device, width, rows }, thread::seat());
    let usable = state.off.is_none() && !state.timeline.has_captures();
    let block = if usable { state.pool.take_for(&life) } else { None };
    let spaced = usable && block.is_none() && state.spacers.is_wanted(least, device);
    drop(state);

    if let Some(block) = block {
        // A real call has to leave the last error as a real allocation would, and to bring up a fault.
        if runtime::query_current_device().is_ok()
            && let Some(allocation) = process::lock().allocations.at_mut(block.range.start)
        {
            allocation.life = Some(life);
            // SAFETY: the program passed a place for the pointer, and with rows one for the pitch.
            unsafe {
                out.write_unaligned(block.range.start);
                rows.into_iter().for_each(|rows| pitch.write_unaligned((block.range.end - block.range.start) / rows));
            }
            return Status::SUCCESS;
        }
        release(vec![block]);
    }
    let spacer = spaced.then(|| add_spacer(device)).flatten();
    let status = with_room(|| invocation.forward());
    let mut state = process::lock();
    // SAFETY: the runtime has just written them.
    let made = || unsafe { (out.read_unaligned(), rows.map_or(width, |rows| rows.get() * pitch.read_unaligned())) };
    match status.result().map(|()| made()) {
        Ok((start, size)) => {
            let mut allocation = Allocation::new(start..start + size, Memory::Device, device, Backing::Coarse);
            allocation.life = Some(life);
            state.allocate(allocation);
            state.spacers.allocated(start..start + size, device, spacer);
        }
        Err(_) => state.pool.end(&life),
    }
    status
}

fn add_spacer(device: u32) -> Option<u64> {
    let mut spacer = std::ptr::null_mut();
    // SAFETY: it writes one pointer.
    runtime::optional(|| unsafe { real!(hipMalloc(&mut spacer, spacers::SIZE)) }).then(|| {
        process::lock().spacers.add(spacer as u64, device);
        spacer as u64
    })
}

/// Keeps the block that `hipFree` was given, if its lineage repeats and it holds bytes worth keeping.
pub fn keep(start: u64) -> bool {
    let device = runtime::current_device();
    let worth_keeping = |model: &Model| {
        let allocation =
            model.allocations.at(start).filter(|found| found.range.start == start && found.device == device)?;
        let small = allocation.range.end - start <= Model::pool_limit(device);
        let watched = model.shadows.has_watch(allocation.range.clone()) && !model.timeline.has_captures();
        allocation.life.filter(|life| life.reborn && small && watched).map(|life| (life, allocation.range.clone()))
    };
    let state = process::lock();
    if worth_keeping(&state).is_none() {
        return false;
    }
    let queued = state.timeline.queued_on_device(device);
    drop(state);
    // SAFETY: it takes nothing. If it fails, the real `hipFree` follows and says what there is to say.
    if !runtime::optional(|| unsafe { real!(hipDeviceSynchronize()) }) {
        return false;
    }
    let mut state = process::lock();
    state.finish(&queued);
    state.settle();
    let Some((life, range)) = worth_keeping(&state) else { return false };
    state.allocations.at_mut(start).into_iter().for_each(|allocation| allocation.life = None);
    state.pool.end(&life);
    state.pool.keep(&life, range);
    true
}

/// Follows a call that has waited for `device`: frees what could not be freed without such a wait.
pub fn tidy(device: u32) {
    if !can_free() {
        return;
    }
    let mut state = process::lock();
    let limit = if state.off.is_some() { 0 } else { Model::pool_limit(device) };
    let surplus = state.pool.take_surplus(device, limit);
    drop(state);
    release(surplus);
    let spacers = process::lock().spacers.take_unused(device);
    spacers.into_iter().for_each(free);
    unpin(device);
}

/// Frees the pinned shadows of `device` that are no longer in use. It waits for the device if there are any.
pub fn unpin(device: u32) {
    let retired = process::lock().shadows.take_retired(device);
    for retired in retired {
        let host = retired.shadow.host(retired.shadow.device().start) as *mut c_void;
        // SAFETY: the shim registered this address.
        if !runtime::optional(|| unsafe { real!(hipHostUnregister(host)) }) {
            // The runtime still has its pages.
            std::mem::forget(retired);
        }
    }
}

fn release(blocks: Vec<Block>) {
    for block in blocks {
        process::lock().free(block.range.start);
        free(block.range.start);
    }
}

/// Frees memory that the shim holds. It waits for the device.
fn free(start: u64) {
    let was_clear = runtime::may_fail_quietly();
    // SAFETY: the memory is not the program's, and the runtime has not freed it.
    if unsafe { real!(hipFree(start as *mut c_void)) } != Status::SUCCESS && was_clear {
        runtime::clear_error();
    }
}

/// Really frees the pooled blocks that `words` point into, so that the runtime treats the call as a use after free.
pub fn release_named(words: &[u64]) {
    let mut state = process::lock();
    let named = words.iter().filter_map(|&address| state.pool.take_at(address)).collect();
    drop(state);
    release(named);
}

/// Really frees all that the shim holds, and says whether there was any.
pub fn drain() -> bool {
    let mut state = process::lock();
    let (blocks, spacers) = (state.pool.take_all(), state.spacers.take_all());
    drop(state);
    let any = !blocks.is_empty() || !spacers.is_empty();
    release(blocks);
    spacers.into_iter().for_each(free);
    any
}

/// Really frees every spacer.
pub fn free_spacers() {
    let spacers = process::lock().spacers.take_all();
    spacers.into_iter().for_each(free);
}

/// Freeing waits for the device, which must not hang on something that the program has yet to do, nor break a capture.
pub fn can_free() -> bool {
    let state = process::lock();
    state.timeline.can_drain() && !state.timeline.has_captures()
}

/// Comes before a call that may name a pooled block in a structure.
pub fn empty_pool_if_idle() {
    if can_free() {
        let blocks = process::lock().pool.take_all();
        release(blocks);
    }
}

/// Makes a call that takes device memory, again if it fails for want of what the shim holds.
pub fn with_room(call: impl Fn() -> Status) -> Status {
    let state = process::lock();
    let holding = !(state.pool.is_empty() && state.spacers.is_empty() || state.timeline.has_captures());
    drop(state);
    // A first failure would replace an error that the program has yet to read.
    if !holding || (!runtime::may_fail_quietly() && can_free() && drain()) {
        return call();
    }
    let status = call();
    if status != Status::OUT_OF_MEMORY || !drain() {
        return status;
    }
    runtime::clear_error();
    call()
}
