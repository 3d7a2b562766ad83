//! The deprecated context functions. As in ROCm, a context is only another name for its device.

use super::boundary::{ensure, export};
use super::{Result, Simulator, device, thread};
use crate::hip::{Ctx, Status};

const FIRST: usize = 0x5200_0000_0000;

pub fn of_device(device: u32) -> Ctx {
    Ctx(FIRST + device as usize)
}

fn device_of(sim: &Simulator, context: Ctx) -> Result<u32> {
    let device = context.0.checked_sub(FIRST).and_then(|device| i32::try_from(device).ok());
    device.and_then(|device| sim.device(device).ok()).ok_or(Status::INVALID_CONTEXT)
}

fn push(device: u32) -> Result {
    thread::with(|thread| thread.contexts.push(std::mem::replace(&mut thread.device, device)));
    Ok(())
}

fn pop() -> Result<Ctx> {
    thread::with(|thread| {
        let below = thread.contexts.pop().ok_or(Status::INVALID_CONTEXT)?;
        Ok(of_device(std::mem::replace(&mut thread.device, below)))
    })
}

pub fn install() {
    export!(hipCtxCreate, |sim, out, flags, device| {
        let device = sim.device(device).or(Err(Status::INVALID_VALUE))?;
        device::set_flags(device, flags);
        out.write(of_device(device)).and_then(|()| push(device))
    });
    export!(hipCtxDestroy, |sim, context| {
        if device_of(sim, context).or(Err(Status::INVALID_VALUE))? == thread::device() {
            // It need not be on the stack.
            let _ = pop();
        }
        Ok(())
    });
    export!(hipCtxPushCurrent, |sim, context| push(device_of(sim, context)?));
    export!(hipCtxPopCurrent, |_, out| pop().map(|context| out.offer(context)));
    export!(hipCtxGetCurrent, |_, out| out.write(of_device(thread::device())));
    export!(hipCtxSetCurrent, |sim, context| {
        if context == Ctx::NULL { pop().map(drop).or(Ok(())) } else { device::select(device_of(sim, context)?) }
    });
    export!(hipCtxGetDevice, |_, out| out.write(thread::device() as i32));
    export!(hipCtxSynchronize, device::synchronize);
    export!(hipCtxEnablePeerAccess, |sim, peer, flags| {
        ensure(flags == 0)?;
        device::set_peer_access(sim, device_of(sim, peer)?, true)
    });
    export!(hipCtxDisablePeerAccess, |sim, peer| device::set_peer_access(sim, device_of(sim, peer)?, false));
    export!(hipCtxGetSharedMemConfig, |_, out| out.write(device::FOUR_BYTE_BANKS));
    // ROCm refuses these too.
    export!(hipCtxGetApiVersion, |_, _, _| Err(Status::NOT_SUPPORTED));
    export!(hipCtxGetCacheConfig | hipCtxGetFlags, |_, _| Err(Status::NOT_SUPPORTED));
    export!(hipCtxSetCacheConfig | hipCtxSetSharedMemConfig, |_, _| Err(Status::NOT_SUPPORTED));

    export!(hipDevicePrimaryCtxRetain, |sim, out, device| out.write(of_device(sim.device(device)?)));
    export!(hipDevicePrimaryCtxRelease | hipDevicePrimaryCtxReset, |sim, device| sim.device(device).map(drop));
    export!(hipDevicePrimaryCtxSetFlags, |sim, device, _| sim.device(device).and(Err(Status::CONTEXT_ALREADY_IN_USE)));
    export!(hipDevicePrimaryCtxGetState, |sim, device, flags, active| {
        sim.device(device)?;
        flags.offer(0);
        active.offer(1);
        Ok(())
    });
}
