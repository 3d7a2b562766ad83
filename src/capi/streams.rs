//! Finds a context's view of a stream from its handle. That is a good part of a launch, so it takes no lock.

use std::borrow::Cow;
use std::cell::UnsafeCell;
use std::sync::atomic::{AtomicUsize, Ordering};

use crate::hip;
use crate::launch::{Context, Stream};

const SLOTS: usize = 64;
/// Keys that are no stream's handle here, since HIP's own streams are not kept in slots.
const VACANT: usize = 0;
const CHANGING: usize = 1;

#[derive(Debug, Default)]
struct Slot {
    handle: AtomicUsize,
    stream: UnsafeCell<Option<Stream>>,
}

// SAFETY: `stream` is written only by the thread that set `handle` to `CHANGING`, and read only by threads that are using
// the stream that `handle` names, which the program does not destroy meanwhile.
unsafe impl Sync for Slot {}

#[derive(Debug)]
pub(super) struct Streams {
    context: Context,
    null: Stream,
    /// A stream whose slot is taken is looked up in the context each time.
    slots: [Slot; SLOTS],
}

impl Streams {
    pub fn new(context: &Context) -> Self {
        // SAFETY: the null stream lasts, and cannot capture.
        let null = unsafe { context.foreign_stream(hip::Stream::NULL) };
        Self { context: context.clone(), null, slots: std::array::from_fn(|_| Slot::default()) }
    }

    #[inline(always)]
    fn slot(&self, raw: hip::Stream) -> &Slot {
        &self.slots[raw.0.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> (usize::BITS - SLOTS.ilog2())]
    }

    /// The stream, if it is at hand.
    ///
    /// # Safety
    /// `raw` is not destroyed while the result lives.
    #[inline(always)]
    pub unsafe fn peek(&self, raw: hip::Stream) -> Option<&Stream> {
        if raw <= hip::Stream::LEGACY {
            return Some(&self.null);
        }
        let slot = self.slot(raw);
        // SAFETY: the slot does not change until the stream that it holds is destroyed.
        if slot.handle.load(Ordering::Acquire) == raw.0 { unsafe { &*slot.stream.get() }.as_ref() } else { None }
    }

    /// # Safety
    /// `raw` is a stream of this device that is not capturing, and is not destroyed while the result lives.
    #[inline]
    pub unsafe fn get(&self, raw: hip::Stream) -> Cow<'_, Stream> {
        // SAFETY: the caller's promise.
        unsafe { self.peek(raw).map_or_else(|| Cow::Owned(self.look_up(raw)), Cow::Borrowed) }
    }

    #[inline(never)]
    unsafe fn look_up(&self, raw: hip::Stream) -> Stream {
        // SAFETY: the caller's promise, and `forget` tells the context of the stream's end.
        let (stream, slot) = (unsafe { self.context.foreign_stream(raw) }, self.slot(raw));
        if raw != hip::Stream::PER_THREAD {
            slot.replace(VACANT, raw.0, Some(&stream));
        }
        stream
    }

    /// Waits for the work on a stream that is about to be destroyed, and forgets its handle.
    pub fn forget(&self, raw: hip::Stream) {
        // HIP refuses to destroy its own streams.
        if raw > hip::Stream::PER_THREAD {
            self.slot(raw).replace(raw.0, VACANT, None);
            self.context.forget_stream(raw);
        }
    }
}

impl Slot {
    /// Does nothing unless the slot has the handle `old`.
    fn replace(&self, old: usize, new: usize, stream: Option<&Stream>) {
        if self.handle.compare_exchange(old, CHANGING, Ordering::Acquire, Ordering::Relaxed).is_ok() {
            // SAFETY: this thread has made the slot `CHANGING`, and no thread is using the stream that it held.
            unsafe { *self.stream.get() = stream.cloned() };
            self.handle.store(new, Ordering::Release);
        }
    }
}
