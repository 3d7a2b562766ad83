//! Keeps the device memory that the shim holds out of sight, by giving it back when the program needs it.

use std::iter;

use super::pooling;
use crate::hip::Status;
use crate::hip::request::Request;
use crate::plan::DeviceId;
use crate::shim::system::arguments::pointee;
use crate::shim::system::runtime::{self, real};
use crate::shim::system::thread;
use crate::shim::{pool, process, streams};

/// What allocations are rounded up to, as `hipMemGetInfo` counts them.
const GRANULE: u64 = 256;

/// The least that a call takes of a device's memory.
#[derive(Debug, Clone, Copy)]
pub struct Amount {
    device: DeviceId,
    /// It may be taken from any other device instead.
    may_be_elsewhere: bool,
    bytes: u64,
}

impl Amount {
    /// This much on `device`. A call whose arguments do not tell takes at least 0 bytes.
    pub fn on(device: DeviceId, bytes: u64) -> Self {
        Self { device, may_be_elsewhere: false, bytes }
    }

    /// Any amount on the current device.
    pub fn unknown() -> Self {
        Self::on(runtime::current_device(), 0)
    }

    /// That of a call on `device`.
    pub fn taken_by(request: &Request, device: DeviceId) -> Self {
        let of = |device, sizes: &[usize]| {
            Self::on(device, sizes.iter().fold(1, |product: u64, size| product.saturating_mul(*size as u64)))
        };
        match *request {
            Request::hipMallocAsync { size, .. }
            | Request::hipMallocManaged { size, .. }
            | Request::hipExtMallocWithFlags { size_bytes: size, .. } => of(device, &[size]),
            Request::hipMallocFromPoolAsync { size, .. } => Self { may_be_elsewhere: true, ..of(device, &[size]) },
            Request::hipMemAllocPitch { width_in_bytes, height, .. } => of(device, &[width_in_bytes, height]),
            Request::hipMalloc3D { extent, .. } => of(device, &[extent.width, extent.height, extent.depth]),
            Request::hipMemCreate { size, prop, .. } => {
                // SAFETY: the properties start with two kinds, and then have the kind and the index of the location.
                let location = unsafe { pointee(prop.cast::<[DeviceId; 4]>()) }.map(|[.., index]| index);
                of(location.unwrap_or(device), &[size])
            }
            _ => Self::on(device, 0),
        }
    }

    /// The devices that it may be taken from, the likeliest first.
    fn devices(self) -> impl Iterator<Item = DeviceId> {
        let all = (0..).take_while(move |index| self.may_be_elsewhere && runtime::device(*index).is_some());
        iter::once(self.device).chain(all.filter(move |index| *index != self.device))
    }
}

/// The runtime tells only of the current device, so any other may have all its memory free.
fn most_free(device: DeviceId) -> Option<u64> {
    if device != runtime::current_device() {
        return runtime::device(device).map(|device| device.memory);
    }
    let mut free = 0;
    let mut total = 0;
    // SAFETY: it writes two sizes.
    let status = unsafe { real!(hipMemGetInfo(&mut free, &mut total)) };
    (status == Status::SUCCESS).then_some(free as u64)
}

/// The memory of `device` that the shim holds.
pub fn held_on(device: DeviceId) -> u64 {
    let engine = process::start();
    let digests = engine.gpu(device).map_or(0, |gpu| gpu.digest_bytes(GRANULE));
    let paged = engine.paged_bytes(device);
    digests + paged + pool::lock().bytes_on(device, GRANULE)
}

/// Gives back the pool and the digests' memory, or else a paged allocation, and says whether there was any.
fn make_room(device: DeviceId) -> bool {
    let engine = process::start();
    let had_blocks = pooling::drain(device);
    let had_digests = engine.gpu(device).is_some_and(|gpu| gpu.release_digests());
    had_blocks || had_digests || engine.make_room_by_paging(device)
}

/// Makes a call that takes device memory, again if it fails for want of what the shim holds. Making room waits for the
/// device, which the program's own call would not, so it is not done where the `least` that the call takes cannot fit.
pub fn with_room(least: Amount, call: impl Fn() -> Status) -> Status {
    until_room(least, call, |status| *status == Status::OUT_OF_MEMORY)
}

/// The same for anything whose result tells whether it `lacked_room`.
pub fn until_room<T>(least: Amount, mut call: impl FnMut() -> T, lacked_room: impl Fn(&T) -> bool) -> T {
    let unread_error = (!runtime::may_fail_quietly()).then(runtime::peek_at_error);
    let mut result = call();
    if !lacked_room(&result) || streams::has_captures() {
        return result;
    }
    for device in least.devices() {
        let held = held_on(device);
        if held == 0 || !lacked_room(&result) {
            continue;
        }
        if least.bytes > held && most_free(device).is_some_and(|free| free + held < least.bytes) {
            // Asking has overwritten the last error of HIP 5 and 6.
            result = call();
            continue;
        }
        while lacked_room(&result) && !streams::has_captures() && make_room(device) {
            runtime::clear_error();
            if unread_error.is_some() {
                thread::with(|thread| thread.displaced_error.set(unread_error));
            }
            result = call();
        }
    }
    result
}
