//! Kernels, and launching them.

use std::fmt;
use std::sync::Arc;

use bytemuck::Zeroable;

use super::argument::Arg;
use super::argument::sealed::{Given, Tag};
use super::context::Context;
use super::loaded::Loaded;
use super::number::{Number, type_names};
use super::stream::Stream;
use crate::analysis::Effects;
use crate::backend::{self, Device, Dispatch, Grid};
use crate::code::{self, ArgKind, Plain};
use crate::engine::{self, Block, Checks, Error, FEW_BLOCKS, Launch, Queue, Resolved, Result, with_blocks};
use crate::hip;

/// A kernel of a [`Module`](super::Module). Clones are cheap, and any thread may launch it.
#[derive(Clone)]
pub struct Kernel {
    context: Context,
    signature: Arc<Signature>,
    _code: Arc<Loaded>,
}

/// A kernel's handle, and what each of its parameters takes.
pub(super) struct Signature {
    function: hip::Function,
    kernel: engine::Kernel,
    parameters: Box<[Parameter]>,
    /// Their number if they fit in [`FEW_BLOCKS`], and otherwise one that no launch has.
    few_arguments: usize,
    device: Arc<dyn Device>,
}

struct Parameter {
    offset: u32,
    size: u32,
    /// The tag of an argument that may be stored here as a whole word, the rest of which later arguments overwrite.
    word_tag: Tag,
    significant: Tag,
    number: Number,
    takes: Takes,
}

#[derive(Clone, Copy)]
enum Takes {
    Value,
    /// A pointer into the memory of the context with this id.
    Pointer(usize),
    /// Something that cannot be passed, such as an image.
    Nothing,
}

impl Signature {
    pub fn new(context: &Context, function: hip::Function, kernel: engine::Kernel) -> Self {
        let args = &kernel.metadata().args;
        let in_order = args.is_sorted_by(|a, b| a.offset + a.size <= b.offset);
        let parameters = args.iter().zip(type_names(kernel.metadata())).map(|(arg, type_name)| {
            let number = type_name.map_or(Number::Other, |name| Number::named(&name));
            let takes = match arg.kind {
                ArgKind::GlobalBuffer => Takes::Pointer(context.id()),
                ArgKind::ByValue => Takes::Value,
                _ => Takes::Nothing,
            };
            let word_tag = match (takes, arg.size) {
                (Takes::Pointer(context), 8) if in_order => Tag::new(context, number),
                (Takes::Value, 1..=8) if in_order => Tag::new(arg.size as usize, number),
                _ => Tag::NONE,
            };
            Parameter {
                offset: arg.offset,
                size: arg.size,
                word_tag,
                significant: Tag::significant(number),
                number,
                takes,
            }
        });
        let few_arguments = if kernel.layout.blocks() <= FEW_BLOCKS { args.len() } else { usize::MAX };
        Self { function, parameters: parameters.collect(), few_arguments, kernel, device: context.device().clone() }
    }
}

impl Kernel {
    pub(super) fn new(context: Context, signature: Arc<Signature>, code: Arc<Loaded>) -> Self {
        Self { context, signature, _code: code }
    }

    /// Its name in the source.
    pub fn name(&self) -> &str {
        &self.signature.kernel.name
    }

    /// Its mangled name, arguments and limits.
    pub fn metadata(&self) -> &code::Kernel {
        self.signature.kernel.metadata()
    }

    /// Its `hipFunction_t`. A launch that goes straight to HIP gets no copies or waits.
    #[inline]
    pub fn function(&self) -> hip::Function {
        self.signature.function
    }

    /// What it does to its arguments.
    pub fn effects(&self) -> &Effects {
        &self.signature.kernel.effects
    }

    /// The engine's view of it.
    #[inline]
    pub(crate) fn analysed(&self) -> &engine::Kernel {
        &self.signature.kernel
    }

    /// Queues a launch on the context's own stream, after the copies and waits that it needs.
    ///
    /// # Errors
    /// Nothing is launched if the arguments or the grid do not suit the kernel, if it would write bytes under an open
    /// guard, or if the hardware would drop one of its atomics. A fault in the kernel is reported by a later wait.
    #[inline]
    pub fn launch(&self, grid: Grid, args: &[&dyn Arg]) -> Result<()> {
        self.launch_args(self.context.stream(), &grid, args)
    }

    /// Like [`launch`](Self::launch), on `stream`.
    #[inline]
    pub fn launch_on(&self, stream: &Stream, grid: Grid, args: &[&dyn Arg]) -> Result<()> {
        stream.queue_on(self.context.gpu()).ok_or_else(|| self.wrong_stream())?;
        self.launch_args(stream, &grid, args)
    }

    fn launch_args(&self, stream: &Stream, grid: &Grid, args: &[&dyn Arg]) -> Result<()> {
        if args.len() != self.signature.few_arguments {
            return self.launch_many_args(stream, grid, args);
        }
        self.launch_in(stream, grid, args, &mut [Block::zeroed(); FEW_BLOCKS])
    }

    #[inline(never)]
    fn launch_many_args(&self, stream: &Stream, grid: &Grid, args: &[&dyn Arg]) -> Result<()> {
        if args.len() != self.signature.parameters.len() {
            return Err(self.wrong_count(args.len()));
        }
        with_blocks(self.signature.kernel.layout.blocks(), |blocks| self.launch_in(stream, grid, args, blocks))
    }

    /// There is an argument for each parameter, and `blocks` has room for them.
    #[inline(always)]
    fn launch_in(&self, stream: &Stream, grid: &Grid, args: &[&dyn Arg], blocks: &mut [Block]) -> Result<()> {
        let signature = &*self.signature;
        let bytes: &mut [u8] = bytemuck::cast_slice_mut(blocks);
        for (arg, parameter) in args.iter().zip(&signature.parameters) {
            let (word, tag) = arg.word();
            let place = bytes.get_mut(parameter.offset as usize..parameter.offset as usize + 8);
            if let Some(place) = place.filter(|_| tag.matches(parameter.word_tag, parameter.significant)) {
                place.copy_from_slice(&word.to_ne_bytes());
            } else if !pack(*arg, parameter, bytes) {
                return Err(self.wrong_argument(parameter, arg.given()));
            }
        }
        let launch = Launch::new(&signature.kernel, grid, blocks);
        let queue = stream.queue();
        let mut locked = queue.lock();
        let Some(repeat) = queue.find_repeat(&mut locked.launches, launch) else {
            drop(locked);
            return self.submit_unsettled(queue, stream.raw(), grid, blocks, &mut |_| ());
        };
        signature
            .dispatch(stream.raw(), launch, repeat.resolved())
            .map_err(|error| self.context.gpu().failed(error))?;
        repeat.queued();
        Ok(())
    }

    /// Queues a launch on `stream`, which is live and whose queue is given. `before` runs after the copies and waits.
    #[cold]
    #[inline(never)]
    pub(crate) fn submit_unsettled(
        &self,
        queue: &Queue,
        stream: hip::Stream,
        grid: &Grid,
        blocks: &[Block],
        before: &mut dyn FnMut(&Resolved),
    ) -> Result<()> {
        let launch = Launch::new(&self.signature.kernel, grid, blocks);
        let mut dispatched = Ok(());
        self.context.engine().launch(queue, launch, Checks::Refuse, &mut |resolved| {
            before(resolved);
            dispatched = self.signature.dispatch(stream, launch, resolved);
            dispatched.is_ok()
        })?;
        dispatched.map_err(|error| self.context.gpu().failed(error))
    }

    #[cold]
    fn wrong_stream(&self) -> Error {
        Error::Launch { kernel: self.name().to_owned(), problem: "the stream belongs to another context".to_owned() }
    }

    #[cold]
    fn wrong_count(&self, given: usize) -> Error {
        Error::ArgumentCount { kernel: self.name().to_owned(), expected: self.signature.parameters.len(), given }
    }

    #[cold]
    fn wrong_argument(&self, parameter: &Parameter, given: Given) -> Error {
        let index = self.signature.parameters.element_offset(parameter).expect("it is one of the kernel's");
        let arg = &self.metadata().args[index];
        let it = arg.name.as_ref().map_or_else(|| "it".to_owned(), |name| format!("`{}`", Plain(name)));
        let error = |problem| Error::Argument { kernel: self.name().to_owned(), index, problem };
        let type_name = type_names(self.metadata()).swap_remove(index).unwrap_or_default();
        let expected = format!("{it} is `{}`", Plain(&type_name));
        match (parameter.takes, given) {
            _ if parameter.number.suits(given.number()) => {}
            (Takes::Value, Given::Value { type_name, .. }) => {
                return error(format!("{expected}, and was given {type_name}"));
            }
            (Takes::Pointer(_), Given::Memory { type_name, .. }) => {
                return error(format!("{expected}, and was given a buffer of {type_name}; `cast` it if that is meant"));
            }
            _ => {}
        }
        let given = match given {
            Given::Value { size, type_name, .. } => format!("a value of {size} bytes ({type_name})"),
            Given::Pointer => "a pointer".to_owned(),
            Given::Memory { context, .. } if context == self.context.id() => "a buffer".to_owned(),
            Given::Memory { .. } => "a buffer of another context".to_owned(),
        };
        let problem = match arg.kind {
            ArgKind::GlobalBuffer => format!("{it} is a pointer, and was given {given}"),
            ArgKind::ByValue => format!("{it} is a value of {} bytes, and was given {given}", arg.size),
            kind => format!("{it} is of the kind {kind}, which cannot be passed"),
        };
        error(problem)
    }
}

impl Signature {
    #[inline(always)]
    fn dispatch(&self, stream: hip::Stream, launch: Launch<'_>, resolved: &Resolved) -> backend::Result<()> {
        let dispatch = Dispatch {
            function: self.function,
            stream,
            grid: launch.grid,
            arguments: launch.arguments(),
            prediction: resolved.prediction.as_deref(),
        };
        // SAFETY: the module and the stream are alive, and they and the buffers wait for the launch before they go.
        unsafe { self.device.launch(&dispatch) }
    }
}

#[inline(never)]
fn pack(arg: &dyn Arg, parameter: &Parameter, arguments: &mut [u8]) -> bool {
    let place = &mut arguments[parameter.offset as usize..][..parameter.size as usize];
    match parameter.takes {
        _ if !parameter.number.suits(arg.given().number()) => false,
        Takes::Value => arg.pack(place, None),
        Takes::Pointer(context) => arg.pack(place, Some(context)),
        Takes::Nothing => false,
    }
}

impl fmt::Debug for Kernel {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Kernel").field(&self.name()).finish()
    }
}
