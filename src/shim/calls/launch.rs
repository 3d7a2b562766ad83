//! Kernel launches, by every route.

use std::ptr;
use std::sync::Arc;
use std::sync::atomic::Ordering;

use smallvec::SmallVec;

use super::{Invocation, binaries, pooling, trace_start};
use crate::code::demangle;
use crate::hip::{Call, DriverLaunchConfig, Event, LaunchConfig, Status, Stream, flags};
use crate::report::Reason;
use crate::shim::config::CONFIG;
use crate::shim::model::kernels::{Code, Kernel};
use crate::shim::model::log::{self, Request, Shape};
use crate::shim::model::timeline::Entered;
use crate::shim::model::why::Why;
use crate::shim::observer::{self, Does};
use crate::shim::process;
use crate::shim::system::runtime;
use crate::sim::standin;

type ArgumentBytes = SmallVec<[u8; 128]>;

struct Launch {
    /// A host stub or a `hipFunction_t`.
    handle: u64,
    shape: Shape,
    stream: Stream,
    /// A pointer to each argument.
    params: *const *const u8,
    /// Or else, the arguments packed into one buffer.
    extra: *const usize,
    /// It has attributes, or a shape, that are not modelled.
    unusual: bool,
    events: [Event; 2],
}

impl Launch {
    #[inline]
    fn of(invocation: &Invocation) -> Option<Self> {
        let args = &invocation.args;
        let triple = |first| [args.int(first), args.int(first + 1), args.int(first + 2)];
        let events = |first| [Event(args.word(first) as usize), Event(args.word(first + 1) as usize)];
        let launch = |handle, grid, block, params: usize| Self {
            handle: args.word(handle),
            shape: [grid, block, [0; 3]],
            stream: invocation.stream(),
            params: args.word(params) as *const _,
            extra: ptr::null(),
            unusual: false,
            events: [Event::NULL; 2],
        };
        let module = || Self { extra: args.word(10) as *const _, ..launch(0, triple(1), triple(4), 9) };
        Some(match invocation.call() {
            Call::hipLaunchKernel | Call::hipLaunchCooperativeKernel => launch(0, args.dim3(1), args.dim3(2), 3),
            Call::hipExtLaunchKernel => Self { events: events(6), ..launch(0, args.dim3(1), args.dim3(2), 3) },
            Call::hipModuleLaunchCooperativeKernel => launch(0, triple(1), triple(4), 9),
            Call::hipModuleLaunchKernel => module(),
            Call::hipLaunchKernelExC => {
                // SAFETY: it takes this structure.
                let config = unsafe { args.pointee::<LaunchConfig>(0) }?;
                let launch = launch(1, config.grid_dim.into(), config.block_dim.into(), 2);
                Self { stream: config.stream, unusual: config.num_attrs != 0, ..launch }
            }
            Call::hipDrvLaunchKernelEx => {
                // SAFETY: it takes this structure.
                let config = unsafe { args.pointee::<DriverLaunchConfig>(0) }?;
                let launch = launch(1, config.grid_dim.into(), config.block_dim.into(), 2);
                Self {
                    stream: config.stream,
                    extra: args.word(3) as *const _,
                    unusual: config.num_attrs != 0,
                    ..launch
                }
            }
            _ => {
                // These count their grid in work-items. The runtime shrinks a block that is larger than the grid.
                let items = triple(1);
                let block: [u32; 3] = std::array::from_fn(|axis| triple(4)[axis].min(items[axis]).max(1));
                let grid = std::array::from_fn(|axis| items[axis].div_ceil(block[axis]));
                let partial = std::array::from_fn(|axis| items[axis] % block[axis]);
                Self { shape: [grid, block, partial], unusual: block != triple(4), events: events(11), ..module() }
            }
        })
    }

    /// The buffer and size of `extra`, which has exactly this form or is an error.
    fn packed(&self) -> Option<(*const u8, usize)> {
        // SAFETY: the list ends with a marker, and each word is read only after the one before has shown that it is there.
        unsafe {
            let word = |index| self.extra.add(index).read();
            let formed = word(0) == flags::LAUNCH_PARAM_BUFFER_POINTER && word(2) == flags::LAUNCH_PARAM_BUFFER_SIZE;
            (formed && word(1) != 0 && word(3) != 0).then(|| (word(1) as *const u8, (word(3) as *const usize).read()))
        }
    }

    /// The kernel's arguments, laid out in `room`, which holds zeros.
    #[inline]
    fn arguments<'a>(&self, kernel: &Kernel, room: &'a mut ArgumentBytes) -> Option<&'a [u8]> {
        let code = kernel.code()?;
        if code.size > room.len() {
            room.resize(code.size, 0);
        }
        let bytes = &mut room[..code.size];
        self.gather(code, bytes).then_some(bytes)
    }
}

impl Request for Launch {
    fn handle(&self) -> u64 {
        self.handle
    }

    fn shape(&self) -> Shape {
        self.shape
    }

    #[inline]
    fn gather(&self, code: &Code, bytes: &mut [u8]) -> bool {
        if self.unusual {
            return false;
        }
        if !self.extra.is_null() {
            let Some((buffer, _)) = self.packed().filter(|(_, size)| *size >= bytes.len()) else { return false };
            // SAFETY: the program says that the buffer has that many bytes.
            unsafe { bytes.as_mut_ptr().copy_from_nonoverlapping(buffer, bytes.len()) };
            return self.params.is_null();
        }
        code.arguments.iter().enumerate().all(|(index, place)| {
            // SAFETY: the runtime reads the same pointers, and as many bytes from each.
            unsafe {
                let source = if self.params.is_null() { ptr::null() } else { self.params.add(index).read() };
                match &mut bytes[place.clone()] {
                    _ if source.is_null() => return false,
                    // The usual sizes need no call.
                    bytes @ [_, _, _, _, _, _, _, _] => bytes.as_mut_ptr().copy_from_nonoverlapping(source, 8),
                    bytes @ [_, _, _, _] => bytes.as_mut_ptr().copy_from_nonoverlapping(source, 4),
                    bytes => bytes.as_mut_ptr().copy_from_nonoverlapping(source, bytes.len()),
                }
            }
            true
        })
    }
}

#[inline]
pub fn launch(invocation: &Invocation) -> Status {
    let Some(launch) = Launch::of(invocation) else { return invocation.forward() };
    if observer::get().is_none() {
        return submit(invocation, &launch);
    }
    observed(invocation, &launch)
}

#[inline(never)]
fn observed(invocation: &Invocation, launch: &Launch) -> Status {
    let (kernel, mut room) = (prepare(launch), ArgumentBytes::from_buf([0; _]));
    let arguments = kernel.as_ref().and_then(|kernel| launch.arguments(kernel, &mut room));
    let does = match (&kernel, &arguments, kernel.as_ref().and_then(|kernel| kernel.code())) {
        (Some(kernel), Some(arguments), Some(Code { variants, .. })) if variants.len() == 1 => Does::Launch {
            slot: &kernel.foreign,
            object: &variants[0].object,
            kernel: variants[0].index,
            launch: log::launch(arguments, launch.shape),
        },
        _ => Does::Unknown,
    };
    // Copies that are queued for it could be overtaken, whereas work on an unknown stream gets them finished.
    let stream = Some(launch.stream).filter(|_| keeps_order(invocation) || observer::is_recording());
    invocation.observed(stream, does, &mut || submit(invocation, launch))
}

/// Whether the kernel starts only after the earlier work of its stream.
fn keeps_order(invocation: &Invocation) -> bool {
    let flags = match invocation.call() {
        Call::hipExtLaunchKernel => invocation.args.int(8),
        Call::hipExtModuleLaunchKernel => invocation.args.int(13),
        _ => 0,
    };
    flags & flags::EXT_ANY_ORDER_LAUNCH == 0
}

/// The kernel, with its binary registered, if it is one that the shim has seen.
fn prepare(launch: &Launch) -> Option<Arc<Kernel>> {
    let device = runtime::current_device();
    let mut state = process::lock();
    let stream = state.stream(launch.stream, device);
    let device = state.timeline.device(stream);
    if let Some(kernel) = state.registry.kernels.get(&(launch.handle, device)) {
        return Some(kernel.clone());
    }
    drop(state);
    binaries::name(&[launch.handle]);
    process::lock().registry.prepare(launch.handle, device)
}

#[inline]
fn submit(invocation: &Invocation, launch: &Launch) -> Status {
    let (device, start) = (runtime::current_device(), trace_start());
    let mut state = process::lock();
    let stream = state.stream(launch.stream, device);
    let ordinary = launch.events == [Event::NULL; 2] && !CONFIG.verify && state.is_ordinary(stream, launch.handle);
    let queued = if ordinary { state.queue_launch(stream, launch) } else { None };
    drop(state);
    let work = queued.unwrap_or_else(|| queue_with_checks(invocation, launch, device));
    let status = invocation.forward();
    if status != Status::SUCCESS {
        process::lock().timeline.withdraw(work);
    }
    if let Some(start) = start {
        let mut state = process::lock();
        let name =
            state.registry.symbol(launch.handle).map(|symbol| demangle(&symbol.name.to_string_lossy()).into_owned());
        let args = serde_json::json!({
            "call": invocation.function.name, "grid": launch.shape[0], "block": launch.shape[1],
            "stream": launch.stream.0, "status": status.0,
        });
        state.trace(name.as_deref().unwrap_or(invocation.function.name), start, args);
    }
    status
}

/// For a kernel's first launch, and for any launch that has to be looked at before it runs.
#[cold]
fn queue_with_checks(invocation: &Invocation, launch: &Launch, device: u32) -> Entered {
    let kernel = prepare(launch);
    let (pooling, fine_grained) = {
        let state = process::lock();
        (!state.pool.is_empty(), state.allocations.any_fine_grained() && CONFIG.mode != crate::report::Mode::Off)
    };
    let predicts = CONFIG.verify && standin::is_active();
    let atomics = fine_grained && kernel.as_ref().is_some_and(|kernel| !kernel.atomics_settled.load(Ordering::Relaxed));
    let inspected = kernel.as_ref().filter(|_| pooling || atomics || predicts);
    let mut room = ArgumentBytes::from_buf([0; _]);
    let inspected = inspected.and_then(|kernel| Some((kernel, launch.arguments(kernel, &mut room)?)));
    let mut base = None;
    if let Some((kernel, arguments)) = &inspected {
        // The pointer may be unused, or the end of a neighbour, so freeing must not hang or break a capture.
        if pooling && pooling::can_free() {
            pooling::release_named(&pointers(kernel, arguments));
        }
        base = predicts.then(|| standin::image_base(launch.handle as usize, kernel.device)).flatten();
    }

    let mut state = process::lock();
    let stream = state.stream(launch.stream, device);
    for event in launch.events.into_iter().filter(|&event| event != Event::NULL) {
        state.timeline.forget_records(Some(event));
    }
    if let (Some(base), Some(kernel)) = (base, &kernel) {
        state.registry.bases.entry((kernel.binary.id, kernel.device)).or_insert(base);
    }
    let unknown = || Why::call(Reason::UnmodelledCall, invocation.function.name);
    let work = state.queue_launch(stream, launch).unwrap_or_else(|| state.queue_unknown(stream, &unknown()));
    let Some((kernel, arguments)) = inspected else { return work };
    let described = log::launch(arguments, launch.shape);
    let warning = atomics.then(|| state.dropped_atomic(kernel, &described)).flatten();
    let prediction =
        (predicts && !state.timeline.is_captured(stream)).then(|| state.predict(work.stamp, kernel, &described));
    drop(state);
    warning.iter().for_each(|warning| process::warn(warning));
    prediction.into_iter().for_each(standin::predict_next_launch);
    work
}

/// The arguments that are declared as pointers. Those of structures may be leftovers in padding.
fn pointers(kernel: &Kernel, arguments: &[u8]) -> SmallVec<[u64; 8]> {
    let declared =
        kernel.code().into_iter().flat_map(|code| &code.variants[0].kernel().args).filter(|arg| arg.is_memory());
    declared.filter_map(|arg| arguments[arg.offset as usize..].first_chunk().copied().map(u64::from_le_bytes)).collect()
}
