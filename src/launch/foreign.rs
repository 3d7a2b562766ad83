//! Work on mirrored buffers that the context does not queue itself: `<<<>>>` launches, HIP's copies and graphs.

use std::ops::Range;
use std::sync::Arc;

use parking_lot::RwLock;
use rustc_hash::FxHashMap;

use super::engine::{Facts, Key, Request, StreamKind, with_blocks};
use super::{Context, Eager, Error, Grid, Result, Stream};
use crate::backend;
use crate::code::CodeObject;
use crate::hip::{self, Status};
use crate::plan::Use;

/// A kernel that the program launches itself.
#[derive(Debug)]
pub struct ForeignKernel(pub(super) Facts);

impl ForeignKernel {
    /// Analyses the kernel at `index` of [`CodeObject::kernels`], if there is one.
    pub fn new(object: &CodeObject, index: usize) -> Option<Self> {
        (index < object.kernels().len()).then(|| Self(Facts::new(object, index, Arc::default())))
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
enum StreamKey {
    Handle(hip::Stream),
    Thread(u64),
    Unknown,
}

impl StreamKey {
    #[inline]
    fn of(raw: hip::Stream) -> Self {
        match raw {
            hip::Stream::LEGACY => Self::Handle(hip::Stream::NULL),
            hip::Stream::PER_THREAD => Self::Thread(thread_number()),
            _ => Self::Handle(raw),
        }
    }
}

/// A number that no other thread ever has. It still works while the thread's destructors run.
fn thread_number() -> u64 {
    use std::sync::atomic::{AtomicU64, Ordering};
    static NEXT: AtomicU64 = AtomicU64::new(0);
    thread_local!(static NUMBER: u64 = NEXT.fetch_add(1, Ordering::Relaxed));
    NUMBER.with(|number| *number)
}

/// The program's streams that have been used.
#[derive(Debug, Default)]
pub(super) struct ForeignStreams(RwLock<FxHashMap<StreamKey, Stream>>);

impl Context {
    /// Wraps a stream of the program's, which is not destroyed when the result goes.
    ///
    /// # Safety
    /// `raw` is a stream of this device, or the null stream. It lives as long as the result, and does not capture a
    /// graph meanwhile. The result for `hipStreamPerThread` is used on this thread only.
    pub unsafe fn adopt_stream(&self, raw: hip::Stream) -> Stream {
        let kind = if raw == hip::Stream::PER_THREAD { StreamKind::PerThread } else { StreamKind::Foreign };
        Stream::wrap(&self.0.engine, raw, kind)
    }

    /// Like [`adopt_stream`](Self::adopt_stream), but the context keeps the result, and gives the same one for the
    /// same handle until [`forget_stream`](Self::forget_stream).
    ///
    /// # Safety
    /// As for [`adopt_stream`](Self::adopt_stream), except that the stream may capture in [`Eager`] mode, as long as no
    /// work on it is reported meanwhile.
    #[inline]
    pub unsafe fn foreign_stream(&self, raw: hip::Stream) -> Stream {
        // SAFETY: the caller's promise.
        self.remembered(StreamKey::of(raw), &|| unsafe { self.adopt_stream(raw) })
    }

    /// Stands for any stream, in [`foreign_work`](Self::foreign_work) and [`foreign_launch`](Self::foreign_launch).
    /// What the work needs is finished before it is submitted, and only a wait for the whole device counts after it.
    pub fn unknown_stream(&self) -> Stream {
        self.remembered(StreamKey::Unknown, &|| Stream::wrap(&self.0.engine, hip::Stream::NULL, StreamKind::Unknown))
    }

    #[inline]
    fn remembered(&self, key: StreamKey, make: &dyn Fn() -> Stream) -> Stream {
        let streams = &self.0.foreign_streams.0;
        let known = streams.read().get(&key).cloned();
        known.unwrap_or_else(|| streams.write().entry(key).or_insert_with(make).clone())
    }

    /// Waits for the work reported on a stream that is about to be destroyed, and forgets its handle.
    pub fn forget_stream(&self, raw: hip::Stream) {
        let forgotten = self.0.foreign_streams.0.write().remove(&StreamKey::of(raw));
        drop(forgotten);
    }

    /// Does for a launch of the program's what [`Kernel::launch_on`](super::Kernel::launch_on) does, with `submit` to
    /// queue it. `arguments` are laid out as the metadata says. `submit` must not call the context.
    ///
    /// Returns what `submit` did; the buffers change only if that is success.
    ///
    /// # Errors
    /// The launch conflicts with an open guard, or a copy or wait failed. `submit` was not called.
    #[inline]
    pub fn foreign_launch(
        &self,
        stream: &Stream,
        kernel: &ForeignKernel,
        grid: Grid,
        arguments: &[u8],
        mut submit: impl FnMut() -> Status,
    ) -> Result<Status> {
        let (queue, facts) = (stream.queue_in(self).ok_or_else(wrong_stream)?, &kernel.0);
        with_blocks(
            facts.deciding.len(),
            #[inline(always)]
            move |blocks| {
                let size = arguments.len().min(facts.size);
                bytemuck::cast_slice_mut(blocks)[..size].copy_from_slice(&arguments[..size]);
                let key = Key { facts, grid: &grid, blocks };
                match self.engine().repeat(queue, key, |_| submit().result()) {
                    Some(submitted) => Ok(submitted.err().unwrap_or(Status::SUCCESS)),
                    None => self.foreign_launch_unsettled(&Request { queue, key, strict: false }, &mut submit),
                }
            },
        )
    }

    #[cold]
    fn foreign_launch_unsettled(&self, request: &Request<'_>, submit: &mut dyn FnMut() -> Status) -> Result<Status> {
        let mut status = Status::SUCCESS;
        let launched = self.engine().launch(request, &mut |_| {
            status = submit();
            status.result().map_err(|status| backend::Error::of_call("a launch", status, String::new()).into())
        });
        if status == Status::SUCCESS { launched.map(|()| status) } else { Ok(status) }
    }

    /// Like [`foreign_launch`](Self::foreign_launch), for work that makes these accesses, by address. Addresses outside
    /// the buffers are ignored. `unknown` is what the work may do to every buffer whose address has got out; if it is
    /// empty, `submit` may block, and other threads go on meanwhile.
    pub fn foreign_work(
        &self,
        stream: &Stream,
        name: &str,
        accesses: &[(Range<u64>, Use)],
        unknown: Use,
        submit: impl FnOnce() -> Status,
    ) -> Result<Status> {
        let queue = stream.queue_in(self).ok_or_else(wrong_stream)?;
        let (mut submit, mut status) = (Some(submit), Status::SUCCESS);
        self.engine().work(queue, &name.into(), accesses, unknown, &mut || {
            status = submit.take().map_or(status, |submit| submit());
            status == Status::SUCCESS
        })?;
        Ok(status)
    }

    /// Turns eager mode on or off. It keeps buffers right while work runs that the context is not told of: a write
    /// guard uploads when it closes, and every guard waits and downloads when it opens. Turning it on uploads all that
    /// only the host has, and waits for all the context's work.
    pub fn set_eager(&self, eager: Option<Eager>) -> Result<()> {
        self.engine().set_eager(eager)
    }
}

#[cold]
fn wrong_stream() -> Error {
    Error::Buffer("the stream belongs to another context".to_owned())
}
