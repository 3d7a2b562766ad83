//! `hipMalloc` and `hipFree` through the pool, and keeping its blocks out of sight.

use std::ffi::c_void;

use super::Invocation;
use crate::hip::Status;
use crate::isa::Backing;
use crate::shim::model::Model;
use crate::shim::model::allocations::{Allocation, Memory};
use crate::shim::model::pool::Block;
use crate::shim::process;
use crate::shim::system::runtime::{self, real};

/// `hipMalloc`.
pub fn allocate(invocation: &Invocation) -> Status {
    let (out, size) = (invocation.args.word(0) as *mut u64, invocation.args.word(1));
    if out.is_null() || size == 0 {
        return invocation.forward();
    }
    let device = runtime::current_device();
    let mut state = process::lock();
    let life = state.pool.begin(invocation.return_address, size, device);
    let usable = state.off.is_none() && !state.timeline.has_captures();
    let block = if usable { state.pool.take_for(&life, size, device) } else { None };
    drop(state);

    if let Some(block) = block {
        // A real call has to leave the last error as a real allocation would, and to bring up a fault.
        if runtime::query_current_device().is_ok()
            && let Some(allocation) = process::lock().allocations.at_mut(block.range.start)
        {
            allocation.life = Some(life);
            // SAFETY: the program passed a place for the pointer.
            unsafe { out.write_unaligned(block.range.start) };
            return Status::SUCCESS;
        }
        release(vec![block]);
    }
    let status = with_room(|| invocation.forward());
    let mut state = process::lock();
    // SAFETY: the runtime has just written it.
    match status.result().map(|()| unsafe { out.read_unaligned() }) {
        Ok(start) => {
            let mut allocation = Allocation::new(start..start + size, Memory::Device, device, Backing::Coarse);
            allocation.life = Some(life);
            state.allocate(allocation);
        }
        Err(_) => state.pool.end(&life),
    }
    status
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
    state.pool.keep(&life, range, device);
    true
}

/// Follows a call that has waited for `device`: frees what could not be freed without such a wait.
pub fn tidy(device: u32) {
    let mut state = process::lock();
    if state.timeline.has_captures() || !state.timeline.can_drain() {
        return;
    }
    let limit = if state.off.is_some() { 0 } else { Model::pool_limit(device) };
    let surplus = state.pool.take_surplus(device, limit);
    drop(state);
    release(surplus);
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
        let was_clear = runtime::may_fail_quietly();
        // SAFETY: the program has freed the block, and the runtime has not.
        if unsafe { real!(hipFree(block.range.start as *mut c_void)) } != Status::SUCCESS && was_clear {
            runtime::clear_error();
        }
    }
}

/// Really frees the pooled blocks that `words` point into, so that the runtime treats the call as a use after free.
pub fn release_named(words: &[u64]) {
    let mut state = process::lock();
    let named = words.iter().filter_map(|&address| state.pool.take_at(address)).collect();
    drop(state);
    release(named);
}

/// Really frees all pooled blocks, and says whether there were any.
pub fn drain() -> bool {
    let blocks = process::lock().pool.take_all();
    let any = !blocks.is_empty();
    release(blocks);
    any
}

/// Comes before a call that may name a block in a structure. Freeing waits for the device, which must not hang on
/// something that the program has yet to do, nor break a capture.
pub fn drain_if_idle() {
    let state = process::lock();
    if !state.pool.is_empty() && state.timeline.can_drain() && !state.timeline.has_captures() {
        drop(state);
        drain();
    }
}

/// Makes a call that takes device memory, again if it fails for want of what the pool holds.
pub fn with_room(call: impl Fn() -> Status) -> Status {
    let state = process::lock();
    let pooling = !state.pool.is_empty() && !state.timeline.has_captures();
    drop(state);
    if pooling && runtime::may_fail_quietly() {
        let status = call();
        if status != Status::OUT_OF_MEMORY || !drain() {
            return status;
        }
        runtime::clear_error();
    } else if pooling {
        drain();
    }
    call()
}
