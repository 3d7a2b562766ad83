//! Every form of kernel launch.

use std::ffi::c_void;

use super::boundary::{Ptr, ensure, export};
use super::{Result, Simulator, major, module, occupancy, output, thread};
use crate::code;
use crate::hip::flags::{LAUNCH_PARAM_BUFFER_POINTER, LAUNCH_PARAM_BUFFER_SIZE, LAUNCH_PARAM_END};
use crate::hip::{
    CaptureStatus, Dim3, Event, Function, FunctionLaunchParams, KernelNodeParams, LaunchParams, Status, Stream,
};
use crate::sim::machine::MAX_BLOCK_SIZE;
use crate::sim::runtime::Launch;

/// What stands between `<<<` and `>>>`.
pub struct Configuration {
    grid: Dim3,
    block: Dim3,
    lds: usize,
    stream: Stream,
    /// What `hipSetupArgument` has added.
    arguments: Vec<u8>,
}

type Pointers = Ptr<*mut c_void>;

/// A launch as a program asks for it.
struct Request {
    /// A host stub or a function's handle.
    kernel: usize,
    work_items: [u64; 3],
    block: [u32; 3],
    lds: usize,
    /// A pointer to each argument.
    parameters: Pointers,
    /// The arguments packed, in place of `parameters`.
    extra: Pointers,
    cooperative: bool,
    /// Whether it names a function's handle. Those forms have error codes of their own.
    of_module: bool,
}

impl Request {
    fn new(stub: Ptr<c_void>, grid: Dim3, block: Dim3, parameters: Pointers, lds: usize) -> Self {
        let (grid, block): ([u32; 3], [u32; 3]) = (grid.into(), block.into());
        let work_items = [0, 1, 2].map(|axis| u64::from(grid[axis]) * u64::from(block[axis]));
        let kernel = stub.address() as usize;
        Self { kernel, work_items, block, lds, parameters, extra: Ptr::NULL, cooperative: false, of_module: false }
    }

    fn of_module(function: Function, grid: [u32; 3], block: [u32; 3], lds: usize, arguments: [Pointers; 2]) -> Self {
        let plain = Self::new(Ptr::NULL, grid.into(), block.into(), arguments[0], lds);
        Self { kernel: function.0, extra: arguments[1], of_module: true, ..plain }
    }

    /// For the forms that give the grid in work-items.
    fn in_work_items(
        function: Function,
        items: [u32; 3],
        block: [u32; 3],
        lds: usize,
        arguments: [Pointers; 2],
    ) -> Self {
        Self { work_items: items.map(u64::from), ..Self::of_module(function, items, block, lds, arguments) }
    }

    fn cooperative(self) -> Self {
        Self { cooperative: true, ..self }
    }

    fn arguments(&self, kernel: &code::Kernel) -> Result<Vec<u8>> {
        let mut bytes = vec![0; kernel.explicit_size() as usize];
        let copy = |into: &mut [u8], from: *mut c_void| {
            ensure(!from.is_null() || into.is_empty())?;
            // SAFETY: HIP's contract is that each pointer leads to as many bytes as the kernel takes there.
            into.iter_mut().enumerate().for_each(|(at, byte)| *byte = unsafe { from.cast::<u8>().add(at).read() });
            Ok(())
        };
        if self.extra.is_null() {
            for (index, arg) in kernel.args.iter().enumerate() {
                copy(&mut bytes[arg.offset as usize..][..arg.size as usize], self.parameters.at(index).read()?)?;
            }
        } else {
            let marks = [(0, LAUNCH_PARAM_BUFFER_POINTER), (2, LAUNCH_PARAM_BUFFER_SIZE), (4, LAUNCH_PARAM_END)];
            let is_there = |(index, mark)| self.extra.cast::<usize>().at(index).read() == Ok(mark);
            ensure(self.parameters.is_null() && marks.into_iter().all(is_there))?;
            // ROCm copies what the kernel takes, whatever size the program states.
            copy(&mut bytes, self.extra.at(1).read()?)?;
        }
        Ok(bytes)
    }

    fn build(&self, sim: &Simulator, device: u32) -> Result<Launch> {
        let kernel = module::kernel(sim, self.kernel, device);
        let kernel = if self.of_module { kernel.or(Err(Status::INVALID_HANDLE)) } else { kernel }?;
        let threads = self.block.iter().fold(1, |threads: u32, side| threads.saturating_mul(*side));
        let sides_fit = self.work_items.iter().all(|side| (1..=u32::MAX.into()).contains(side));
        if !sides_fit || !(1..=MAX_BLOCK_SIZE).contains(&threads) {
            // Before HIP 7 the code goes by what is wrong; from then on, by the form of the launch.
            let is_value = if major() < 7 { threads > MAX_BLOCK_SIZE } else { self.of_module };
            return Err(if is_value { Status::INVALID_VALUE } else { Status::INVALID_CONFIGURATION });
        }
        ensure(self.lds <= kernel.code.lds_limit() as usize)?;
        if threads > kernel.metadata().max_workgroup_size {
            let (name, most) = (kernel.metadata().display_name(), kernel.metadata().max_workgroup_size);
            output::say_once(format_args!("kernel {name}: a block of {threads} threads is over its bound of {most}"));
            return Err(Status::LAUNCH_FAILURE);
        }
        // A block shrinks to a grid that is smaller.
        let block = [0, 1, 2].map(|axis| self.block[axis].min(self.work_items[axis] as u32));
        let is_whole = (0..3).all(|axis| self.work_items[axis].is_multiple_of(block[axis].into()));
        ensure(is_whole || !kernel.metadata().uniform_workgroups)?;
        if self.cooperative {
            let blocks = (0..3).map(|axis| u128::from(self.work_items[axis].div_ceil(self.block[axis].into())));
            if blocks.product::<u128>() > occupancy::blocks_per_device(&kernel, threads, self.lds).into() {
                return Err(Status::COOPERATIVE_LAUNCH_TOO_LARGE);
            }
        }
        let mut launch = Launch::new(kernel.code.clone(), [1; 3], block, self.arguments(kernel.metadata())?);
        launch.work_items = self.work_items;
        launch.dynamic_lds = self.lds as u32;
        launch.cooperative = self.cooperative;
        launch.tag = self.kernel;
        launch.packed = !self.extra.is_null();
        kernel.code.validate(&launch.dispatch()).map_err(|fault| {
            output::say_once(fault);
            Status::INVALID_VALUE
        })?;
        Ok(launch)
    }

    fn launch(&self, sim: &Simulator, stream: Stream) -> Result {
        self.launch_between(sim, stream, [Event::NULL; 2])
    }

    /// Also records the events that are not null, one before the kernel and one after it.
    fn launch_between(&self, sim: &Simulator, stream: Stream, [start, stop]: [Event; 2]) -> Result {
        let (prediction, current) = thread::with(|thread| (thread.prediction.take(), thread.device));
        let stream = sim.stream(stream)?;
        let device = sim.runtime.stream_info(stream)?.device;
        if major() >= 7 && device != current {
            return Err(Status::INVALID_HANDLE);
        }
        let mut launch = self.build(sim, device)?;
        launch.prediction = prediction;
        let record = |event| if event == Event::NULL { Ok(()) } else { sim.runtime.record_event(event, stream) };
        record(start)?;
        sim.runtime.submit(stream, launch.into())?;
        record(stop)?;
        if sim.settings.launch_blocking && sim.runtime.capture_info(stream)?.status == CaptureStatus::NONE {
            sim.runtime.synchronize(stream)?;
        }
        Ok(())
    }
}

/// The launch of a kernel node, on the current device.
pub fn from_parameters(sim: &Simulator, parameters: Ptr<KernelNodeParams>) -> Result<Launch> {
    let node = parameters.read()?;
    // SAFETY: the structure and its pointers are the program's.
    let (stub, parameters, extra) =
        unsafe { (Ptr::new(node.func), Ptr::new(node.kernel_params), Ptr::new(node.extra)) };
    let plain = Request::new(stub, node.grid_dim, node.block_dim, parameters, node.shared_mem_bytes as usize);
    Request { extra, ..plain }.build(sim, thread::device())
}

/// Whether the attributes of an extensible launch make it cooperative. The others change nothing here.
fn asks_for_cooperation(attributes: *mut c_void, count: u32) -> Result<bool> {
    const COOPERATIVE: u64 = 2;
    /// An id in 32 bits, and a union of 64 bytes.
    type Attribute = [u64; 9];
    // SAFETY: the array is the program's.
    let attributes = unsafe { Ptr::<Attribute>::new(attributes.cast()) }.read_all(count as usize)?;
    Ok(attributes.iter().any(|[id, value, ..]| id & u64::from(u32::MAX) == COOPERATIVE && *value as u32 != 0))
}

fn pop_configuration() -> Result<Configuration> {
    thread::with(|thread| thread.configurations.pop()).ok_or(Status::MISSING_CONFIGURATION)
}

/// The oldest form: `hipConfigureCall`, `hipSetupArgument` for each argument, and then this.
fn launch_configured(sim: &Simulator, stub: Ptr<c_void>) -> Result {
    let Configuration { grid, block, lds, stream, mut arguments } = pop_configuration()?;
    let size = module::kernel(sim, stub.address() as usize, thread::device())?.metadata().explicit_size() as usize;
    arguments.resize(size, 0);
    let (buffer, size) = (arguments.as_ptr() as usize, &raw const size as usize);
    let extra = [LAUNCH_PARAM_BUFFER_POINTER, buffer, LAUNCH_PARAM_BUFFER_SIZE, size, LAUNCH_PARAM_END];
    // SAFETY: the array and what it points to outlive the launch call, and hold all of the kernel's arguments.
    let extra = unsafe { Ptr::new(extra.as_ptr()) }.cast();
    Request { extra, ..Request::new(stub, grid, block, Ptr::NULL, lds) }.launch(sim, stream)
}

fn set_up_argument(value: Ptr<c_void>, size: usize, offset: usize) -> Result {
    const MOST_ARGUMENT_BYTES: usize = 1 << 20;
    ensure(offset.saturating_add(size) <= MOST_ARGUMENT_BYTES)?;
    let value = value.cast::<u8>().read_all(size)?;
    thread::with(|thread| {
        let bytes = &mut thread.configurations.last_mut().ok_or(Status::MISSING_CONFIGURATION)?.arguments;
        bytes.resize(bytes.len().max(offset + size), 0);
        bytes[offset..][..size].copy_from_slice(&value);
        Ok(())
    })
}

/// One launch on each of several devices. `request` makes it, and its stream, from an element of the program's list.
fn launch_on_devices<T>(
    sim: &Simulator,
    list: Ptr<T>,
    count: u32,
    flags: u32,
    request: impl Fn(T) -> (Request, Stream),
) -> Result {
    const NO_WAIT_BEFORE: u32 = 1;
    const NO_WAIT_AFTER: u32 = 2;
    ensure((1..=sim.runtime.devices()).contains(&count) && flags <= NO_WAIT_BEFORE | NO_WAIT_AFTER)?;
    let mut launches = Vec::new();
    for (request, stream) in list.read_all(count as usize)?.into_iter().map(request) {
        let unknown = if stream == Stream::NULL { Status::INVALID_HANDLE } else { Status::INVALID_VALUE };
        let device = sim.runtime.stream_info(stream).or(Err(unknown))?.device;
        if launches.iter().any(|(_, _, taken)| *taken == device) {
            return Err(Status::INVALID_DEVICE);
        }
        launches.push((request.build(sim, device)?, stream, device));
    }
    if count > 1 && launches[0].0.cooperative {
        return Err(output::unsupported("a cooperative launch across devices"));
    }
    let streams = Vec::from_iter(launches.iter().map(|(_, stream, _)| *stream));
    let wait = || streams.iter().try_for_each(|stream| sim.runtime.synchronize(*stream));
    if flags & NO_WAIT_BEFORE == 0 {
        wait()?;
    }
    for (launch, stream, _) in launches {
        sim.runtime.submit(stream, launch.into())?;
    }
    if flags & NO_WAIT_AFTER == 0 { wait() } else { Ok(()) }
}

fn listed_stub(given: LaunchParams) -> (Request, Stream) {
    // SAFETY: the structure and its pointers are the program's.
    let request = unsafe {
        Request::new(Ptr::new(given.func), given.grid_dim, given.block_dim, Ptr::new(given.args), given.shared_mem)
    };
    (request, given.stream)
}

fn listed_function(given: FunctionLaunchParams) -> (Request, Stream) {
    // SAFETY: the structure and its pointer are the program's.
    let arguments = [unsafe { Ptr::new(given.kernel_params) }, Ptr::NULL];
    let lds = given.shared_mem_bytes as usize;
    (Request::of_module(given.function, given.grid_dim.into(), given.block_dim.into(), lds, arguments), given.stream)
}

fn cooperating((request, stream): (Request, Stream)) -> (Request, Stream) {
    (request.cooperative(), stream)
}

pub fn install() {
    export!(hipExtLaunchMultiKernelMultiDevice, |sim, list, count, flags| {
        launch_on_devices(sim, list, count as u32, flags, listed_stub)
    });
    export!(hipLaunchCooperativeKernelMultiDevice, |sim, list, count, flags| {
        launch_on_devices(sim, list, count as u32, flags, |given| cooperating(listed_stub(given)))
    });
    export!(hipModuleLaunchCooperativeKernelMultiDevice, |sim, list, count, flags| {
        launch_on_devices(sim, list, count, flags, |given| cooperating(listed_function(given)))
    });

    export!(__hipPushCallConfiguration | hipConfigureCall, |_, grid, block, lds, stream| {
        thread::with(|thread| {
            thread.configurations.push(Configuration { grid, block, lds, stream, arguments: Vec::new() })
        });
        Ok(())
    });
    export!(__hipPopCallConfiguration, |_, grid, block, lds, stream| {
        let popped = pop_configuration()?;
        grid.write(popped.grid)
            .and(block.write(popped.block))
            .and(lds.write(popped.lds))
            .and(stream.write(popped.stream))
    });
    export!(hipSetupArgument, |_, value, size, offset| set_up_argument(value, size, offset));
    export!(hipLaunchByPtr, launch_configured);

    export!(hipLaunchKernel, |sim, stub, grid, block, parameters, lds, stream| {
        Request::new(stub, grid, block, parameters, lds).launch(sim, stream)
    });
    export!(hipLaunchKernel_spt, |sim, stub, grid, block, parameters, lds, stream| {
        Request::new(stub, grid, block, parameters, lds).launch(sim, stream.or_per_thread())
    });
    export!(hipExtLaunchKernel, |sim, stub, grid, block, parameters, lds, stream, start, stop, _| {
        Request::new(stub, grid, block, parameters, lds).launch_between(sim, stream, [start, stop])
    });
    export!(hipLaunchCooperativeKernel, |sim, stub, grid, block, parameters, lds, stream| {
        Request::new(stub, grid, block, parameters, lds as usize).cooperative().launch(sim, stream)
    });
    export!(hipLaunchCooperativeKernel_spt, |sim, stub, grid, block, parameters, lds, stream| {
        Request::new(stub, grid, block, parameters, lds as usize).cooperative().launch(sim, stream.or_per_thread())
    });
    export!(hipLaunchKernelExC, |sim, configuration, stub, parameters| {
        let given = configuration.read()?;
        let plain = Request::new(stub, given.grid_dim, given.block_dim, parameters, given.dynamic_smem_bytes);
        Request { cooperative: asks_for_cooperation(given.attrs, given.num_attrs)?, ..plain }.launch(sim, given.stream)
    });

    export!(hipModuleLaunchKernel, |sim, function, x, y, z, width, height, depth, lds, stream, parameters, extra| {
        let request =
            Request::of_module(function, [x, y, z], [width, height, depth], lds as usize, [parameters, extra]);
        request.launch(sim, stream)
    });
    export!(hipModuleLaunchCooperativeKernel, |sim,
                                               function,
                                               x,
                                               y,
                                               z,
                                               width,
                                               height,
                                               depth,
                                               lds,
                                               stream,
                                               parameters| {
        let (block, arguments) = ([width, height, depth], [parameters, Ptr::NULL]);
        Request::of_module(function, [x, y, z], block, lds as usize, arguments).cooperative().launch(sim, stream)
    });
    export!(hipExtModuleLaunchKernel, |sim,
                                       function,
                                       x,
                                       y,
                                       z,
                                       w,
                                       h,
                                       d,
                                       lds,
                                       stream,
                                       parameters,
                                       extra,
                                       start,
                                       stop,
                                       _| {
        let request = Request::in_work_items(function, [x, y, z], [w, h, d], lds, [parameters, extra]);
        request.launch_between(sim, stream, [start, stop])
    });
    export!(hipHccModuleLaunchKernel, |sim,
                                       function,
                                       x,
                                       y,
                                       z,
                                       w,
                                       h,
                                       d,
                                       lds,
                                       stream,
                                       parameters,
                                       extra,
                                       start,
                                       stop| {
        let request = Request::in_work_items(function, [x, y, z], [w, h, d], lds, [parameters, extra]);
        request.launch_between(sim, stream, [start, stop])
    });
    export!(hipDrvLaunchKernelEx, |sim, configuration, function, parameters, extra| {
        let given = configuration.read()?;
        let (grid, block, lds) = (given.grid_dim.into(), given.block_dim.into(), given.shared_mem_bytes as usize);
        let plain = Request::of_module(function, grid, block, lds, [parameters, extra]);
        Request { cooperative: asks_for_cooperation(given.attrs, given.num_attrs)?, ..plain }.launch(sim, given.stream)
    });
}
