//! Kernel launches, by every route.

use std::ffi::c_void;
use std::mem::transmute;
use std::ptr;
use std::sync::Arc;

use smallvec::SmallVec;

use super::invocation::Invocation;
use super::{binaries, pooling, work};
use crate::backend::Grid;
use crate::code::demangle;
use crate::engine::paging::addresses;
use crate::engine::{self, Block, Checks, Kernel, KernelKey, Need, Queue, QueueState, Repeat, Resolved, with_blocks};
use crate::hip::request::{Request, read};
use crate::hip::{Call, Dim3, Event, Status, Stream, flags, signature};
use crate::isa::{Backing, drops_atomic};
use crate::plan::{DeviceId, Work};
use crate::shim::config::CONFIG;
use crate::shim::function::Function;
use crate::shim::system::arguments::{Arguments, pointee};
use crate::shim::system::{runtime, thread};
use crate::shim::{checker, journal, on_host, paging, process, refusals, registry, streams};

/// A launch as the program asked for it.
#[derive(Clone, Copy)]
pub struct Launch {
    /// A host stub or a `hipFunction_t`.
    pub handle: u64,
    pub grid: Grid,
    pub partial: [u32; 3],
    pub stream: Stream,
    /// A pointer to each argument.
    pub params: *const *const c_void,
    /// Or else, the arguments packed into one buffer.
    pub extra: *const usize,
    /// It has attributes, or a shape, that are not modelled.
    pub is_unusual: bool,
    pub events: [Event; 2],
}

impl Launch {
    #[inline(always)]
    pub fn new(
        handle: u64,
        blocks: Dim3,
        block: Dim3,
        stream: Stream,
        params: *mut *mut c_void,
        extra: *mut *mut c_void,
    ) -> Self {
        Self {
            handle,
            // Dynamic shared memory changes no footprint.
            grid: Grid::new(blocks, block),
            partial: [0; 3],
            stream,
            params: params.cast_const().cast(),
            extra: extra.cast_const().cast(),
            is_unusual: false,
            events: [Event::NULL; 2],
        }
    }

    /// `stream` is the one that the request names, with the default made explicit.
    #[inline(always)]
    fn of(request: &Request, stream: Stream) -> Option<Self> {
        let none = ptr::null_mut();
        Some(match *request {
            Request::hipLaunchKernel { function_address: handle, num_blocks, dim_blocks, args, .. }
            | Request::hipLaunchCooperativeKernel {
                function: handle,
                grid_dim: num_blocks,
                block_dim_x: dim_blocks,
                kernel_params: args,
                ..
            } => Self::new(handle as u64, num_blocks, dim_blocks, stream, args, none),
            Request::hipExtLaunchKernel {
                function_address,
                num_blocks,
                dim_blocks,
                args,
                start_event,
                stop_event,
                ..
            } => Self {
                events: [start_event, stop_event],
                ..Self::new(function_address as u64, num_blocks, dim_blocks, stream, args, none)
            },
            Request::hipModuleLaunchKernel {
                function,
                grid_dim_x,
                grid_dim_y,
                grid_dim_z,
                block_dim_x,
                block_dim_y,
                block_dim_z,
                kernel_params,
                extra,
                ..
            } => {
                let blocks = [grid_dim_x, grid_dim_y, grid_dim_z].into();
                Self::new(
                    function.0 as u64,
                    blocks,
                    [block_dim_x, block_dim_y, block_dim_z].into(),
                    stream,
                    kernel_params,
                    extra,
                )
            }
            Request::hipModuleLaunchCooperativeKernel {
                function,
                grid_dim_x,
                grid_dim_y,
                grid_dim_z,
                block_dim_x,
                block_dim_y,
                block_dim_z,
                kernel_params,
                ..
            } => {
                let blocks = [grid_dim_x, grid_dim_y, grid_dim_z].into();
                Self::new(
                    function.0 as u64,
                    blocks,
                    [block_dim_x, block_dim_y, block_dim_z].into(),
                    stream,
                    kernel_params,
                    none,
                )
            }
            Request::hipLaunchKernelExC { config, f_ptr, args } => {
                // SAFETY: it takes this structure.
                let config = unsafe { pointee(config) }?;
                Self {
                    is_unusual: config.num_attrs != 0,
                    ..Self::new(f_ptr as u64, config.grid_dim, config.block_dim, config.stream, args, none)
                }
            }
            Request::hipDrvLaunchKernelEx { config, function, params, extra } => {
                // SAFETY: it takes this structure.
                let config = unsafe { pointee(config) }?;
                let launch =
                    Self::new(function.0 as u64, config.grid_dim, config.block_dim, config.stream, params, extra);
                Self { is_unusual: config.num_attrs != 0, ..launch }
            }
            Request::hipExtModuleLaunchKernel {
                function,
                global_work_size_x,
                global_work_size_y,
                global_work_size_z,
                local_work_size_x,
                local_work_size_y,
                local_work_size_z,
                kernel_params,
                extra,
                start_event,
                stop_event,
                ..
            }
            | Request::hipHccModuleLaunchKernel {
                function,
                global_work_size_x,
                global_work_size_y,
                global_work_size_z,
                local_work_size_x,
                local_work_size_y,
                local_work_size_z,
                kernel_params,
                extra,
                start_event,
                stop_event,
                ..
            } => {
                let items = [global_work_size_x, global_work_size_y, global_work_size_z].into();
                let block = [local_work_size_x, local_work_size_y, local_work_size_z].into();
                let launch = Self::new(function.0 as u64, items, block, stream, kernel_params, extra);
                Self { events: [start_event, stop_event], ..launch.counted_in_work_items() }
            }
            _ => return None,
        })
    }

    /// The launch whose grid has as many work-items as this one's has workgroups.
    fn counted_in_work_items(self) -> Self {
        let items = self.grid.blocks;
        // The runtime shrinks a block that is larger than the grid.
        let block: [u32; 3] = std::array::from_fn(|axis| self.grid.block[axis].min(items[axis]).max(1));
        let blocks: [u32; 3] = std::array::from_fn(|axis| items[axis].div_ceil(block[axis]));
        let partial = std::array::from_fn(|axis| items[axis] % block[axis]);
        Self { grid: Grid::new(blocks, block), partial, is_unusual: block != self.grid.block, ..self }
    }

    /// Whether the arguments themselves lie in paged memory. They are read under locks that a fault needs, and by the
    /// runtime after the launch has closed its pages.
    ///
    /// # Safety
    /// The launch's pointers are as the program has to make them.
    #[inline(never)]
    unsafe fn has_paged_arguments(&self, kernel: &Kernel) -> bool {
        // The marker that ends `extra` follows two pairs of a name and a pointer.
        let (list, count) =
            if self.extra.is_null() { (self.params.cast(), kernel.metadata().args.len()) } else { (self.extra, 4) };
        // SAFETY: the caller's promise.
        let words = (0..count).map_while(|index| unsafe { pointee(list).and_then(|_| pointee(list.add(index))) });
        addresses::contains(list as u64)
            || words.take_while(|word| *word != flags::LAUNCH_PARAM_END).any(|word| addresses::contains(word as u64))
    }

    /// Lays out the kernel's arguments in `blocks`, and says whether it could.
    ///
    /// # Safety
    /// `blocks` has room for them, and the launch's pointers are as the program has to make them.
    #[inline(always)]
    pub unsafe fn pack(&self, kernel: &Kernel, blocks: &mut [Block]) -> bool {
        // SAFETY: the caller's promise.
        if addresses::any() && unsafe { self.has_paged_arguments(kernel) } {
            return false;
        }
        // SAFETY: the caller's promise.
        unsafe {
            if self.extra.is_null() {
                kernel.layout.pack(self.params, blocks)
            } else {
                self.params.is_null() && copy_packed(self.extra, kernel, blocks)
            }
        }
    }
}

/// Copies the buffer of `extra`, which has exactly one form or is an error.
///
/// # Safety
/// As for [`Launch::pack`].
#[inline(never)]
unsafe fn copy_packed(extra: *const usize, kernel: &Kernel, blocks: &mut [Block]) -> bool {
    let size = kernel.layout.size();
    // SAFETY: the list ends with a marker, and each word is read only after the one before has shown that it is there. The
    // program says how many bytes the buffer has.
    unsafe {
        let word = |index| extra.add(index).read();
        let is_formed = word(0) == flags::LAUNCH_PARAM_BUFFER_POINTER && word(2) == flags::LAUNCH_PARAM_BUFFER_SIZE;
        let is_whole = is_formed && word(1) != 0 && pointee(word(3) as *const usize).is_some_and(|given| given >= size);
        if is_whole {
            blocks.as_mut_ptr().cast::<u8>().copy_from_nonoverlapping(word(1) as *const u8, size);
        }
        is_whole
    }
}

/// Whether [`repeat_launch`] serves a function.
pub fn has_fast_path(function: &Function) -> bool {
    matches!(function.call, Some(Call::hipLaunchKernel | Call::hipModuleLaunchKernel))
}

/// The fast path, for a launch that repeats an earlier one and needs nothing: calls `target`, and takes only the stream's
/// lock. Gives `None` if the launch needs more. Nothing in it can panic.
///
/// # Safety
/// The function [has a fast path](has_fast_path), `arguments` are those of a call of it, and `target` is such a function.
#[inline(always)]
pub unsafe fn repeat_launch(
    function: &Function,
    mut arguments: Arguments<'_>,
    target: *const c_void,
) -> Option<Status> {
    let unread = arguments;
    // SAFETY: the caller's promise.
    unsafe {
        let status = match function.call {
            Some(Call::hipLaunchKernel) => {
                let request = read::hipLaunchKernel(&mut arguments);
                let Request::hipLaunchKernel {
                    function_address,
                    num_blocks,
                    dim_blocks,
                    args,
                    shared_mem_bytes,
                    stream,
                } = request
                else {
                    return None;
                };
                let target = transmute::<*const c_void, signature::hipLaunchKernel>(target);
                let launch = Launch::of(&request, if function.per_thread { stream.or_per_thread() } else { stream })?;
                repeat_expected(&launch, || {
                    target(function_address, num_blocks, dim_blocks, args, shared_mem_bytes, stream)
                })
            }
            _ => None,
        };
        status.or_else(|| repeat_any(function, unread, target))
    }
}

/// Runs `action` on the locked queue of a stream whose launches may take the fast path. Its HIP calls go to the runtime.
#[inline(always)]
fn with_fast_queue(stream: Stream, action: impl FnOnce(&Queue, &mut QueueState) -> Option<Status>) -> Option<Status> {
    thread::with(
        #[inline(always)]
        |thread| {
            let (queue, name) = streams::recent(thread, stream).filter(|_| !thread.inside.get())?;
            let mut locked = queue.lock();
            (locked.name == Some(name)).then_some(())?;
            thread.inside.set(true);
            let status = action(queue, &mut locked);
            thread.inside.set(false);
            status
        },
    )
}

/// For the launch that came next last time, and for a kernel that nothing needs to be known of.
///
/// # Safety
/// The launch's pointers are as the program has to make them.
#[inline(always)]
unsafe fn repeat_expected(launch: &Launch, forward: impl FnOnce() -> Status) -> Option<Status> {
    with_fast_queue(
        launch.stream,
        #[inline(always)]
        |queue, locked| {
            // Arguments that may lie in paged memory need a look first.
            let can_probe = !launch.params.is_null() && launch.extra.is_null() && !addresses::any();
            let kernel = KernelKey::Handle(launch.handle);
            // SAFETY: the caller's promise.
            let repeat = can_probe
                .then(|| unsafe { queue.find_expected(&mut locked.launches, kernel, &launch.grid, launch.params) })
                .flatten();
            if repeat.is_none() && locked.kernels.get(&launch.handle)?.is_some() {
                return None;
            }
            let status = forward();
            if status == Status::SUCCESS {
                repeat.map_or_else(|| _ = queue.advance(), Repeat::queued);
            }
            Some(status)
        },
    )
}

/// # Safety
/// As for [`repeat_launch`].
#[inline(never)]
unsafe fn repeat_any(function: &Function, mut arguments: Arguments<'_>, target: *const c_void) -> Option<Status> {
    // SAFETY: the caller's promise.
    let request = unsafe {
        match function.call {
            Some(Call::hipLaunchKernel) => read::hipLaunchKernel(&mut arguments),
            _ => read::hipModuleLaunchKernel(&mut arguments),
        }
    };
    let stream = arguments.stream?;
    let launch = Launch::of(&request, if function.per_thread { stream.or_per_thread() } else { stream })?;
    // SAFETY: the caller's promise.
    let forward = || Status(unsafe { request.call(target) } as i32);
    // SAFETY: as above.
    let expected = (function.call != Some(Call::hipLaunchKernel)).then(|| unsafe { repeat_expected(&launch, forward) });
    expected.flatten().or_else(|| {
        with_fast_queue(launch.stream, |queue, QueueState { kernels, launches, .. }| {
            let kernel = kernels.get(&launch.handle)?.as_ref()?;
            with_blocks(kernel.layout.blocks(), |blocks| {
                // SAFETY: the caller's promise, and there is room.
                unsafe { launch.pack(kernel, blocks) }.then_some(())?;
                let status =
                    queue.find_repeat(launches, engine::Launch::new(kernel, &launch.grid, blocks))?.submit(forward);
                launches.expect_again(kernel, Some(launch.handle));
                Some(status)
            })
        })
    })
}

/// The way for any launch.
pub fn launch(invocation: &Invocation<'_>) -> Status {
    process::start();
    let start = journal::trace_start();
    let Some(launch) = invocation.request.and_then(|request| Launch::of(&request, invocation.stream())) else {
        return invocation.forward();
    };
    binaries::name(&[launch.handle]);
    on_host::note_launch();
    let status = match streams::queue(launch.stream) {
        Some(queue) => submit(invocation, &launch, queue),
        None => {
            if launch.partial != [0; 3] || launch.is_unusual {
                registry::lock().has_inexact_nodes = true;
            }
            invocation.forward()
        }
    };
    if let Some(start) = start {
        let symbol = registry::lock().symbol(launch.handle).map(|symbol| symbol.name.clone());
        let name = symbol.map(|name| demangle(&name.to_string_lossy()).into_owned());
        let args = serde_json::json!({
            "call": *invocation.function.name, "grid": launch.grid.blocks, "block": launch.grid.block,
            "stream": launch.stream.0, "status": status.0,
        });
        journal::lock().trace(name.as_deref().unwrap_or(&invocation.function.name), start, args);
    }
    status
}

fn submit(invocation: &Invocation<'_>, launch: &Launch, queue: &'static Queue) -> Status {
    let engine = process::start();
    for event in launch.events.into_iter().filter(|event| *event != Event::NULL) {
        engine.with_events(|order| order.forget_record(event));
    }
    let (need, device) = engine.need(queue);
    let kernel = match need {
        Need::Nothing => None,
        Need::Atomics => kernel_with_droppable_atomics(launch.handle, device),
        Need::Everything => registry::kernel(launch.handle, device),
    };
    let status = match kernel.as_ref().filter(|_| !launch.is_unusual) {
        Some(kernel) => submit_analysed(invocation, launch, queue, device, kernel),
        None if need == Need::Everything => submit_unknown(invocation, queue),
        None => work::submit_on(invocation, Some(queue), &Work::default(), &mut || invocation.forward()),
    };
    let is_described = kernel.is_some() || need != Need::Everything;
    if status == Status::SUCCESS && is_described && has_fast_path(invocation.function) && CONFIG.trace.is_none() {
        engine.allow_fast_path(queue, streams::name_of(launch.stream), launch.handle, kernel, need);
    }
    status
}

fn kernel_with_droppable_atomics(handle: u64, device: DeviceId) -> Option<Arc<Kernel>> {
    let processor = runtime::device(device)?.target?.processor;
    let drops = |operation, ty| drops_atomic(processor, operation, ty, Backing::FineRemote);
    // A processor that drops no `or` drops nothing, and its kernels need no analysis.
    drops(crate::isa::Atomic::Or, crate::isa::Type::U32).then_some(())?;
    registry::kernel(handle, device)
        .filter(|kernel| kernel.effects.atomics.iter().any(|site| drops(site.operation, site.ty)))
}

fn submit_unknown(invocation: &Invocation<'_>, queue: &Queue) -> Status {
    let is_ordered = process::has_had_buffers();
    work::submit_on(invocation, Some(queue), &Work::unknown(), &mut || forward(invocation, is_ordered))
}

fn submit_analysed(
    invocation: &Invocation<'_>,
    launch: &Launch,
    queue: &Queue,
    device: DeviceId,
    kernel: &Kernel,
) -> Status {
    with_blocks(kernel.layout.blocks(), |blocks| {
        // SAFETY: there is room, and the runtime reads the same pointers.
        if !unsafe { launch.pack(kernel, blocks) } {
            paging::stop(&format!("the arguments of {} lie in managed memory, or cannot be read", kernel.name));
            return submit_unknown(invocation, queue);
        }
        let described = engine::Launch { partial: launch.partial, ..engine::Launch::new(kernel, &launch.grid, blocks) };
        if CONFIG.verify {
            pooling::release_named_if_idle(&declared_pointers(described));
        }
        let mut relaxed = work::enter();
        let mut status = Status::SUCCESS;
        let launched = process::start().launch(queue, described, Checks::Warn, &mut |resolved| {
            relaxed.leave();
            predict(launch.handle, device, resolved);
            status = forward(invocation, resolved.uses_buffers);
            status == Status::SUCCESS
        });
        if status == Status::SUCCESS {
            work::await_reach_into_guards();
        }
        launched.map_or_else(|error| refusals::refuse(&invocation.function.name, &error), |()| status)
    })
}

/// Makes the program's call. If it `must_keep_order`, it may not overtake the copies and waits that were queued for it.
fn forward(invocation: &Invocation<'_>, must_keep_order: bool) -> Status {
    let Some(request) = invocation.request.filter(|_| must_keep_order) else { return invocation.forward() };
    // SAFETY: it is the program's request, less a flag that only allows something.
    unsafe { invocation.forward_as(&in_order(request)) }
}

fn in_order(mut request: Request) -> Request {
    match &mut request {
        Request::hipExtLaunchKernel { flags: given, .. } => *given &= !flags::EXT_ANY_ORDER_LAUNCH.cast_signed(),
        Request::hipExtModuleLaunchKernel { flags: given, .. } => *given &= !flags::EXT_ANY_ORDER_LAUNCH,
        _ => {}
    }
    request
}

/// Has the calling thread's next launch checked, if there is a prediction for it.
pub fn predict(kernel: u64, device: DeviceId, resolved: &Resolved) {
    if let Some((simulator, prediction)) = checker::simulator().zip(resolved.prediction.as_deref()) {
        simulator.predict_next_launch(kernel, device, prediction.clone());
    }
}

/// The arguments that are declared as pointers. Those of structures may be leftovers in padding.
fn declared_pointers(launch: engine::Launch<'_>) -> SmallVec<[u64; 8]> {
    let declared = launch.kernel.metadata().args.iter().filter(|arg| arg.is_memory());
    declared
        .filter_map(|arg| launch.arguments()[arg.offset as usize..].first_chunk().copied().map(u64::from_le_bytes))
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::hip::request::ArgumentSource;

    struct AllBitsSet;

    impl ArgumentSource for AllBitsSet {
        unsafe fn next<T: Copy + 'static>(&mut self) -> T {
            // SAFETY: the arguments of a launch are numbers and pointers, of at most this size.
            unsafe { std::mem::transmute_copy(&[u64::MAX; 2]) }
        }
    }

    #[test]
    fn a_launch_on_buffers_may_not_overtake_their_uploads() {
        // SAFETY: the source gives any arguments, and no call is made.
        let requests =
            unsafe { [read::hipExtLaunchKernel(&mut AllBitsSet), read::hipExtModuleLaunchKernel(&mut AllBitsSet)] };
        let [Request::hipExtLaunchKernel { flags: first, .. }, Request::hipExtModuleLaunchKernel { flags: second, .. }] =
            requests.map(in_order)
        else {
            panic!("the calls have changed");
        };
        assert_eq!([first.cast_unsigned(), second], [!flags::EXT_ANY_ORDER_LAUNCH; 2]);
    }
}
