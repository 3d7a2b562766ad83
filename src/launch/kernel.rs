//! Kernels, and launching them.

use std::ffi::c_void;
use std::fmt;
use std::sync::Arc;

use super::argument::sealed::Given;
use super::engine::{Block, Facts, Key, Queue, Request, Resolved, with_blocks};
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
    offset: u32,
    size: u32,
    /// The tag of an argument that may be stored here as a whole word, the rest of which later arguments overwrite.
    word_tag: usize,
    /// The context's id for a pointer, 0 for a value, and 1 for what cannot be passed.
    context: usize,
}

impl Place {
    #[inline(always)]
    fn of<'a>(&self, arguments: &'a mut [u8]) -> &'a mut [u8] {
        &mut arguments[self.offset as usize..self.offset as usize + self.size as usize]
    }
}

impl Signature {
    pub fn new(context: &Context, function: hip::Function, facts: Facts) -> Self {
        let args = &facts.kernel().args;
        let in_order = args.is_sorted_by(|a, b| a.offset + a.size <= b.offset);
        let places = args.iter().map(|arg| {
            let (context, word_tag) = match (arg.kind, arg.size) {
                (ArgKind::GlobalBuffer, size) => (context.id(), (size == 8).then(|| context.id())),
                (ArgKind::ByValue, size) => (0, (1..=8).contains(&size).then_some(size as usize)),
                _ => (1, None),
            };
            let word_tag = word_tag.filter(|_| in_order).unwrap_or(usize::MAX);
            Place { offset: arg.offset, size: arg.size, word_tag, context }
        });
        Self { function, places: places.collect(), facts }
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
        with_blocks(
            facts.deciding.len(),
            #[inline(always)]
            move |blocks| {
                let bytes: &mut [u8] = bytemuck::cast_slice_mut(blocks);
                for (arg, place) in args.iter().zip(&self.signature.places) {
                    let (word, tag) = arg.word();
                    let room = bytes.get_mut(place.offset as usize..place.offset as usize + 8);
                    if let Some(room) = room.filter(|_| tag == place.word_tag) {
                        room.copy_from_slice(&word.to_ne_bytes());
                    } else if !pack(*arg, place, bytes) {
                        return Err(self.wrong_argument(place, arg.given()));
                    }
                }
                self.submit(queue, grid, blocks, || ())
            },
        )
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
        let (queue, grid) = (self.queue_of(stream)?, &grid);
        with_blocks(
            self.signature.facts.deciding.len(),
            #[inline(always)]
            move |blocks| {
                let bytes: &mut [u8] = bytemuck::cast_slice_mut(blocks);
                for (index, place) in self.signature.places.iter().enumerate() {
                    let place = place.of(bytes);
                    // SAFETY: the caller's promise. The common sizes are spelled out to spare a call.
                    unsafe {
                        let (from, to) = (params.add(index).read().cast::<u8>(), place.as_mut_ptr());
                        match place.len() {
                            8 => to.cast::<u64>().write_unaligned(from.cast::<u64>().read_unaligned()),
                            4 => to.cast::<u32>().write_unaligned(from.cast::<u32>().read_unaligned()),
                            size => from.copy_to_nonoverlapping(to, size),
                        }
                    }
                }
                self.submit(queue, grid, blocks, going_beyond)
            },
        )
    }

    /// The short way alone, for a caller that has its arguments in HIP's own form. `fill` lays them out, or refuses.
    /// If that makes a repeat of a launch which needs no copy or wait and stays within the buffers, `submit` queues it.
    /// Otherwise this gives `None`, and has done nothing.
    #[cfg(feature = "command")]
    #[inline(always)]
    pub(crate) fn repeat(
        &self,
        stream: &Stream,
        grid: &Grid,
        fill: impl FnOnce(&mut [u8]) -> bool,
        submit: impl FnOnce() -> hip::Status,
    ) -> Option<hip::Status> {
        let (queue, facts) = (stream.queue_in(&self.context)?, &self.signature.facts);
        let mut blocks = <[Block; 3] as bytemuck::Zeroable>::zeroed();
        if facts.deciding.len() > blocks.len() || !fill(bytemuck::cast_slice_mut(&mut blocks)) {
            return None;
        }
        let submitted = self.context.engine().repeat(
            queue,
            Key { facts, grid, blocks: &blocks },
            #[inline(always)]
            move |resolved| if resolved.goes_beyond { Err(None) } else { submit().result().map_err(Some) },
        )?;
        submitted.map_or_else(|status| status, |()| Some(hip::Status::SUCCESS))
    }

    #[inline(always)]
    fn submit<G>(&self, queue: &Queue, grid: &Grid, blocks: &[Block], going_beyond: impl FnOnce() -> G) -> Result<()> {
        let key = Key { facts: &self.signature.facts, grid, blocks };
        let mut going_beyond = Some(going_beyond);
        let repeated = self.context.engine().repeat(
            queue,
            key,
            #[inline(always)]
            |resolved| self.dispatch(queue, key, resolved, &mut going_beyond),
        );
        match repeated {
            Some(Ok(())) => Ok(()),
            Some(Err(error)) => Err(*error),
            None => self.submit_unsettled(queue, grid, blocks, going_beyond),
        }
    }

    #[cold]
    #[inline(never)]
    fn submit_unsettled<G>(
        &self,
        queue: &Queue,
        grid: &Grid,
        blocks: &[Block],
        mut going_beyond: Option<impl FnOnce() -> G>,
    ) -> Result<()> {
        let key = Key { facts: &self.signature.facts, grid, blocks };
        let submit =
            &mut |resolved: &Resolved| self.dispatch(queue, key, resolved, &mut going_beyond).map_err(|error| *error);
        self.context.engine().launch(&Request { queue, key, strict: true }, submit)
    }

    /// The error is boxed so that success fits in a register.
    #[inline(always)]
    fn dispatch<G>(
        &self,
        queue: &Queue,
        key: Key<'_>,
        resolved: &Resolved,
        going_beyond: &mut Option<impl FnOnce() -> G>,
    ) -> Result<(), Box<Error>> {
        let _notice = going_beyond.take().filter(|_| resolved.goes_beyond).map(|notify| notify());
        let (link, function, prediction) =
            (&self.context.engine().link, self.signature.function, resolved.prediction.as_deref());
        let dispatch =
            Dispatch { function, stream: queue.handle, grid: key.grid, arguments: key.arguments(), prediction };
        // SAFETY: the module and the stream are alive, and they and the buffers wait for the launch before they go.
        unsafe { link.device.launch(&dispatch) }.map_err(|error| Box::new(link.failed(error)))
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
    fn wrong_argument(&self, place: &Place, given: Given) -> Error {
        let index = self.signature.places.element_offset(place).expect("the place is one of the kernel's");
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

#[inline(never)]
fn pack(arg: &dyn Arg, place: &Place, arguments: &mut [u8]) -> bool {
    arg.pack(place.of(arguments), place.context)
}

impl fmt::Debug for Kernel {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Kernel").field(&self.name()).finish()
    }
}
