//! The process's pool of freed blocks. Its lock is never held during another call.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{LazyLock, Mutex, MutexGuard, PoisonError};

use crate::plan::Pool;

static POOL: LazyLock<Mutex<Pool>> = LazyLock::new(Mutex::default);
static HAS_BLOCKS: AtomicBool = AtomicBool::new(false);

pub fn lock() -> MutexGuard<'static, Pool> {
    POOL.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Uses the pool in a way that may add or take blocks.
pub fn change<T>(change: impl FnOnce(&mut Pool) -> T) -> T {
    let mut pool = lock();
    let result = change(&mut pool);
    HAS_BLOCKS.store(!pool.is_empty(), Ordering::Release);
    result
}

#[inline]
pub fn has_blocks() -> bool {
    HAS_BLOCKS.load(Ordering::Acquire)
}
