//! Plain device memory with explicit copies, for two baselines that share their code: one makes the copies that the
//! program asks for, and the other ignores them and copies every argument both ways around each launch.

use std::cell::{RefCell, RefMut};
use std::ops::{Bound, RangeBounds};

use bytemuck::Pod;
use hipskip::{Arg, Context, DevicePtr, Grid, Kernel, Plain};

use super::Result;

pub struct Manual<'a> {
    context: &'a Context,
    everything: bool,
}

impl<'a> Manual<'a> {
    pub fn new(context: &'a Context) -> Self {
        Self { context, everything: false }
    }

    pub fn copying_everything(context: &'a Context) -> Self {
        Self { context, everything: true }
    }

    /// `host`, and device memory of its size that holds nothing yet.
    pub fn array<T: Pod>(&self, host: Vec<T>) -> Result<Array<T>> {
        Ok(Array { device: self.context.plain(host.len())?, host: RefCell::new(host), everything: self.everything })
    }

    pub fn uploaded<T: Pod>(&self, host: Vec<T>) -> Result<Array<T>> {
        let array = self.array(host)?;
        array.upload(..)?;
        Ok(array)
    }

    pub fn zeroed<T: Pod>(&self, len: usize) -> Result<Array<T>> {
        let array = self.array(vec![T::zeroed(); len])?;
        array.zero()?;
        Ok(array)
    }

    pub fn launch(&self, kernel: &Kernel, grid: Grid, operands: &[&dyn Operand]) -> Result<()> {
        let copied: Vec<_> = operands.iter().filter(|_| self.everything).flat_map(|operand| operand.arrays()).collect();
        // An array that is passed twice is still copied once.
        let first = |at: &usize| !copied[..*at].iter().any(|earlier| std::ptr::addr_eq(*earlier, copied[*at]));
        (0..copied.len()).filter(first).try_for_each(|at| copied[at].upload_all())?;
        kernel.launch(grid, &operands.iter().map(|operand| operand.arg()).collect::<Vec<_>>())?;
        (0..copied.len()).filter(first).try_for_each(|at| copied[at].download_all())
    }
}

pub struct Array<T: Pod> {
    host: RefCell<Vec<T>>,
    device: Plain<T>,
    everything: bool,
}

impl<T: Pod> Array<T> {
    pub fn host(&self) -> RefMut<'_, Vec<T>> {
        self.host.borrow_mut()
    }

    pub fn device_ptr(&self) -> DevicePtr {
        self.device.device_ptr()
    }

    pub fn upload(&self, range: impl RangeBounds<usize>) -> Result<()> {
        if !self.everything {
            self.device.upload(start(&range), &self.host()[bounds(&range)])?;
        }
        Ok(())
    }

    /// Downloads `range`, and returns the whole host array.
    pub fn download(&self, range: impl RangeBounds<usize>) -> Result<RefMut<'_, Vec<T>>> {
        if !self.everything {
            self.device.download(start(&range), &mut self.host()[bounds(&range)])?;
        }
        Ok(self.host())
    }

    /// Fills both copies, each in place.
    pub fn zero(&self) -> Result<()> {
        self.host().fill(T::zeroed());
        Ok(self.device.zero()?)
    }
}

fn bounds(range: &impl RangeBounds<usize>) -> (Bound<usize>, Bound<usize>) {
    (range.start_bound().cloned(), range.end_bound().cloned())
}

fn start(range: &impl RangeBounds<usize>) -> usize {
    match range.start_bound() {
        Bound::Included(&start) => start,
        Bound::Excluded(&before) => before + 1,
        Bound::Unbounded => 0,
    }
}

/// An array of any element type.
pub trait Copied {
    fn upload_all(&self) -> Result<()>;
    fn download_all(&self) -> Result<()>;
}

impl<T: Pod> Copied for Array<T> {
    fn upload_all(&self) -> Result<()> {
        Ok(self.device.upload(0, &self.host())?)
    }

    fn download_all(&self) -> Result<()> {
        Ok(self.device.download(0, &mut self.host())?)
    }
}

/// A kernel argument, and the arrays that it points to.
pub trait Operand {
    fn arg(&self) -> &dyn Arg;

    fn arrays(&self) -> Vec<&dyn Copied> {
        Vec::new()
    }
}

impl<T: Pod> Operand for Array<T> {
    fn arg(&self) -> &dyn Arg {
        &self.device
    }

    fn arrays(&self) -> Vec<&dyn Copied> {
        vec![self]
    }
}

/// A struct, and the arrays that its members point to.
impl<S: Pod, T: Pod> Operand for (S, &[&Array<T>]) {
    fn arg(&self) -> &dyn Arg {
        &self.0
    }

    fn arrays(&self) -> Vec<&dyn Copied> {
        self.1.iter().map(|&array| array as &dyn Copied).collect()
    }
}

impl Operand for i32 {
    fn arg(&self) -> &dyn Arg {
        self
    }
}

impl Operand for f64 {
    fn arg(&self) -> &dyn Arg {
        self
    }
}
