//! Kernels, and launching them.

use std::ffi::c_void;
use std::fmt;
use std::ops::Range;
use std::sync::Arc;

use super::argument::sealed::Given;
use super::engine::{Facts, Queue, Request};
use super::module::Loaded;
use super::{Arg, Context, Error, ForeignKernel, Grid, Result, Stream};
use crate::analysis::Effects;
use crate::backend::Dispatch;
use crate::code::{self, ArgKind, Plain};
use crate::hip;

/// A kernel of a [`Module`](super::Module). Clones are cheap, and any thread may launch it.
#[derive(Clone)]
pub struct Kernel {
    context: Context,
    signature: Arc<Signature>,
    _code: Arc<Loaded>,
}

/// A kernel's handle, and the places of its arguments.
pub(super) struct Signature {
    function: hip::Function,
    facts: Facts,
    places: Box<[Place]>,
}

struct Place {
    bytes: Range<usize>,
    /// The context's id for a pointer, 0 for a value, and 1 for what cannot be passed.
    context: usize,
}

impl Signature {
    pub fn new(context: &Context, function: hip::Function, facts: Facts) -> Self {
        let places = facts.kernel().args.iter().map(|arg| Place {
            bytes: arg.offset as usize..(arg.offset + arg.size) as usize,
            context: match arg.kind {
                ArgKind::GlobalBuffer => context.id(),
                ArgKind::ByValue => 0,
                _ => 1,
            },
        });
        Self { function, places: places.collect(), facts }
    }
}

/// Room for the arguments of one launch: zeroed words, on the stack unless there are more than HIP promises to pass.
pub(super) struct Words {
    few: [u64; 16],
    many: Option<smallvec::SmallVec<[u64; 512]>>,
}

impl Words {
    #[inline(always)]
    pub fn new() -> Self {
        Self { few: [0; 16], many: None }
    }

    #[inline(always)]
    pub fn take(&mut self, bytes: usize) -> &mut [u64] {
        let count = bytes.div_ceil(8);
        if count <= self.few.len() { &mut self.few[..count] } else { Self::take_many(&mut self.many, count) }
    }

    #[inline(never)]
    fn take_many(many: &mut Option<smallvec::SmallVec<[u64; 512]>>, count: usize) -> &mut [u64] {
        let words = many.get_or_insert_default();
        words.resize(count, 0);
        words
    }
}

impl Kernel {
    pub(super) fn new(context: Context, signature: Arc<Signature>, code: Arc<Loaded>) -> Self {
        Self { context, signature, _code: code }
    }

    /// Its name in the source.
    pub fn name(&self) -> &str {
        &self.signature.facts.name
    }

    /// Its mangled name, arguments and limits.
    pub fn metadata(&self) -> &code::Kernel {
        self.signature.facts.kernel()
    }

    /// Its `hipFunction_t`. A launch that goes straight to HIP gets no copies or waits.
    pub fn function(&self) -> hip::Function {
        self.signature.function
    }

    /// The same kernel as another context sees it, which may own some of the memory that a launch is given.
    pub fn to_foreign(&self) -> ForeignKernel {
        let Facts { object, index, .. } = &self.signature.facts;
        ForeignKernel(Facts::new(object, *index, Arc::default()))
    }

    /// What it does to its arguments.
    pub fn effects(&self) -> &Effects {
        &self.signature.facts.effects
    }

    /// Queues a launch on the context's own stream, after the copies and waits that it needs.
    ///
    /// # Errors
    /// Nothing is launched if the arguments or the grid do not suit the kernel, if it would use bytes under an open
    /// guard, or if the hardware would drop one of its atomics. A fault in the kernel is reported by a later wait.
    #[inline]
    pub fn launch(&self, grid: Grid, args: &[&dyn Arg]) -> Result<()> {
        self.launch_args(self.context.stream().queue(), &grid, args)
    }

    /// Like [`launch`](Self::launch), on `stream`.
    #[inline]
    pub fn launch_on(&self, stream: &Stream, grid: Grid, args: &[&dyn Arg]) -> Result<()> {
        self.launch_args(self.queue_of(stream)?, &grid, args)
    }

    fn launch_args(&self, queue: &Queue, grid: &Grid, args: &[&dyn Arg]) -> Result<()> {
        let Signature { facts, places, .. } = &*self.signature;
        if args.len() != places.len() {
            return Err(self.wrong_count(args.len()));
        }
        let mut room = Words::new();
        let words = room.take(facts.size);
        let bytes: &mut [u8] = bytemuck::cast_slice_mut(words);
        for (index, (arg, place)) in args.iter().zip(places).enumerate() {
            if !arg.pack(&mut bytes[place.bytes.clone()], place.context) {
                return Err(self.wrong_argument(index, arg.given()));
            }
        }
        self.submit(queue, grid, words, || ())
    }

    /// Launches with arguments in the form of HIP's `kernelParams`. Pointers are device addresses, also inside structs,
    /// and the buffers behind them are found by address.
    ///
    /// If the launch may touch memory other than the context's buffers, `going_beyond` is called just before it is
    /// queued, and what that returns is dropped just after. It must not call the context.
    ///
    /// # Safety
    /// `params` has one pointer for each argument of the kernel, to a value of that argument's size.
    pub unsafe fn launch_raw<G>(
        &self,
        stream: &Stream,
        grid: Grid,
        params: *const *const c_void,
        going_beyond: impl FnOnce() -> G,
    ) -> Result<()> {
        let (queue, Signature { facts, places, .. }) = (self.queue_of(stream)?, &*self.signature);
        let mut room = Words::new();
        let words = room.take(facts.size);
        let bytes: &mut [u8] = bytemuck::cast_slice_mut(words);
        for (index, place) in places.iter().enumerate() {
            let place = &mut bytes[place.bytes.clone()];
            // SAFETY: the caller's promise. The common sizes are spelled out to spare a call.
            unsafe {
                let (from, to) = (params.add(index).read().cast::<u8>(), place.as_mut_ptr());
                match place.len() {
                    8 => from.copy_to_nonoverlapping(to, 8),
                    4 => to.cast::<u32>().write_unaligned(from.cast::<u32>().read_unaligned()),
                    size => from.copy_to_nonoverlapping(to, size),
                }
            }
        }
        self.submit(queue, &grid, words, going_beyond)
    }

    #[inline(always)]
    fn submit<G>(&self, queue: &Queue, grid: &Grid, words: &[u64], going_beyond: impl FnOnce() -> G) -> Result<()> {
        let (engine, Signature { function, facts, .. }) = (self.context.engine(), &*self.signature);
        let request = Request { queue, facts, grid, words, strict: true };
        let mut going_beyond = Some(going_beyond);
        engine.launch(request, move |resolved| {
            let _notice = going_beyond.take_if(|_| resolved.goes_beyond).map(|notify| notify());
            let prediction = resolved.prediction.as_deref();
            let Grid { blocks, block, shared_bytes } = *grid;
            let (function, stream, arguments) = (*function, queue.handle, request.arguments());
            let dispatch = Dispatch { function, stream, blocks, block, shared_bytes, arguments, prediction };
            // SAFETY: the module and the stream are alive, and they and the buffers wait for the launch before they go.
            unsafe { engine.link.device.launch(&dispatch) }.map_err(|error| engine.link.failed(error))
        })
    }

    #[inline]
    fn queue_of<'a>(&self, stream: &'a Stream) -> Result<&'a Queue> {
        stream.queue_in(&self.context).ok_or_else(|| self.wrong_stream())
    }

    #[cold]
    fn wrong_stream(&self) -> Error {
        Error::Launch { kernel: self.name().to_owned(), problem: "the stream belongs to another context".to_owned() }
    }

    #[cold]
    fn wrong_count(&self, given: usize) -> Error {
        Error::ArgumentCount { kernel: self.name().to_owned(), expected: self.signature.places.len(), given }
    }

    #[cold]
    fn wrong_argument(&self, index: usize, given: Given) -> Error {
        let arg = &self.metadata().args[index];
        let given = match given {
            Given::Value { size, type_name } => format!("a value of {size} bytes ({type_name})"),
            Given::Pointer => "a pointer".to_owned(),
            Given::Memory { context } if context == self.context.id() => "a buffer".to_owned(),
            Given::Memory { .. } => "a buffer of another context".to_owned(),
        };
        let it = arg.name.as_ref().map_or_else(|| "it".to_owned(), |name| format!("`{}`", Plain(name)));
        let problem = match arg.kind {
            ArgKind::GlobalBuffer => format!("{it} is a pointer, and was given {given}"),
            ArgKind::ByValue => format!("{it} is a value of {} bytes, and was given {given}", arg.size),
            kind => format!("{it} is of the kind {kind}, which cannot be passed"),
        };
        Error::Argument { kernel: self.name().to_owned(), index, problem }
    }
}

impl fmt::Debug for Kernel {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Kernel").field(&self.name()).finish()
    }
}
