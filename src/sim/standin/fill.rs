//! Every form of `hipMemset`.

use std::ffi::c_void;

use super::boundary::{Ptr, ensure, export};
use super::copy::{self, Manner, export_forms, export_pair};
use super::{Result, Simulator, major};
use crate::hip::{Extent, MemsetParams, PitchedPtr, Status};
use crate::sim::runtime::Fill;

/// `extent.width` is in elements.
fn fill_of(memory: PitchedPtr, extent: Extent, value: u32, element: usize) -> Result<Fill> {
    let extent = Extent { width: extent.width.checked_mul(element).ok_or(Status::INVALID_VALUE)?, ..extent };
    ensure(memory.pitch >= extent.width || (extent.height <= 1 && extent.depth <= 1))?;
    let (to, shape) = (copy::place_of(memory, copy::ORIGIN, extent)?, copy::shape_of(extent));
    Ok(Fill { to, shape, value: value.into(), element })
}

fn rectangle(to: *mut c_void, pitch: usize, [width, height]: [usize; 2], value: u32, element: usize) -> Result<Fill> {
    let memory = PitchedPtr { ptr: to, pitch, xsize: width, ysize: height };
    fill_of(memory, Extent { width, height, depth: 1 }, value, element)
}

fn row(to: Ptr<c_void>, count: usize, value: u32, element: usize) -> Result<Fill> {
    rectangle(to.raw(), 0, [count, 1], value, element)
}

/// `HIP_MEMSET_NODE_PARAMS`, which the driver's forms took before HIP 7.
#[repr(C)]
struct DriverParameters {
    dst: *mut c_void,
    pitch: usize,
    value: u32,
    element_size: u32,
    width: usize,
    height: usize,
}

pub fn read_driver_parameters(parameters: Ptr<MemsetParams>) -> Result<MemsetParams> {
    if major() >= 7 {
        return parameters.read();
    }
    let DriverParameters { dst, pitch, value, element_size, width, height } = parameters.cast().read()?;
    Ok(MemsetParams { dst, element_size, height, pitch, value, width })
}

pub fn from_parameters(parameters: MemsetParams) -> Result<Fill> {
    let MemsetParams { dst, element_size, height, pitch, value, width } = parameters;
    ensure(matches!(element_size, 1 | 2 | 4) && width > 0 && height > 0)?;
    rectangle(dst, pitch, [width, height], value, element_size as usize)
}

fn run(sim: &Simulator, manner: Manner, fill: Result<Fill>) -> Result {
    let (stream, blocking) = manner.resolve(sim)?;
    sim.runtime.fill(stream, fill?, blocking)
}

pub fn install() {
    export_forms!([hipMemset, hipMemset_spt, hipMemsetAsync, hipMemsetAsync_spt], run, |sim, to, value, size| {
        row(to, size, value as u32, 1)
    });
    export_forms!(
        [hipMemset2D, hipMemset2D_spt, hipMemset2DAsync, hipMemset2DAsync_spt],
        run,
        |sim, to, pitch, value, width, height| rectangle(to.raw(), pitch, [width, height], value as u32, 1)
    );
    export_forms!(
        [hipMemset3D, hipMemset3D_spt, hipMemset3DAsync, hipMemset3DAsync_spt],
        run,
        |sim, memory, value, extent| fill_of(memory, extent, value as u32, 1)
    );
    export_pair!([hipMemsetD8, hipMemsetD8Async], run, |sim, to, value, count| row(to, count, value.into(), 1));
    export_pair!([hipMemsetD16, hipMemsetD16Async], run, |sim, to, value, count| row(to, count, value.into(), 2));
    export_pair!([hipMemsetD32, hipMemsetD32Async], run, |sim, to, value, count| row(to, count, value as u32, 4));
    export_pair!([hipMemsetD2D8, hipMemsetD2D8Async], run, |sim, to, pitch, value, width, height| {
        rectangle(to.raw(), pitch, [width, height], value.into(), 1)
    });
    export_pair!([hipMemsetD2D16, hipMemsetD2D16Async], run, |sim, to, pitch, value, width, height| {
        rectangle(to.raw(), pitch, [width, height], value.into(), 2)
    });
    export_pair!([hipMemsetD2D32, hipMemsetD2D32Async], run, |sim, to, pitch, value, width, height| {
        rectangle(to.raw(), pitch, [width, height], value, 4)
    });
}
