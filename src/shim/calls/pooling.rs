//! Taking blocks from the pool, keeping them there, and really freeing them.

use std::ffi::c_void;

use crate::engine::Scope;
use crate::hip::Status;
use crate::plan::{DeviceId, Life, PooledBlock};
use crate::shim::system::runtime::{self, real};
use crate::shim::{journal, pool, process, streams};

/// The pool holds at most this share of a device's memory.
const SHARE_OF_DEVICE: u64 = 16;

fn limit(device: DeviceId) -> u64 {
    runtime::device(device).filter(|_| !process::is_off()).map_or(0, |device| device.memory / SHARE_OF_DEVICE)
}

/// The block that the pool has kept for this allocation.
pub fn take_block(life: &Life) -> Option<PooledBlock> {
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

/// Really frees all that the pool holds on `device`, and says whether there was any.
pub fn drain(device: DeviceId) -> bool {
    let blocks = pool::change(|pool| pool.take_all_on(device));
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
        release(pool::change(|pool| pool.take_all()));
    }
}
