//! Choosing, synchronising and configuring devices.

use rustc_hash::FxHashMap;

use super::boundary::{ensure, export};
use super::process::books;
use super::{Result, Simulator, major, thread, version};
use crate::hip::Status;

const LIMIT_STACK_SIZE: u32 = 0;
/// ROCm compares a limit with this as a signed number, so a negative one is only unsupported.
const LIMIT_COUNT: i32 = 3;
const LARGEST_STACK: usize = (128 << 10) - 16;
/// The limits that are only kept, with their values at first: the buffer for `printf` and the heap.
const OTHER_LIMITS: [(u32, usize); 2] = [(1, 4 << 20), (2, 8 << 20)];
const SCHEDULE_SPIN: u32 = 1;
const KNOWN_FLAGS: u32 = 0x1f;
pub const FOUR_BYTE_BANKS: u32 = 1;
const LINK_XGMI: u32 = 4;

/// Settings that a program can read back, and that change nothing here.
#[derive(Default)]
pub struct Preferences {
    flags: FxHashMap<u32, u32>,
    limits: FxHashMap<(u32, u32), usize>,
}

pub fn flags(device: u32) -> u32 {
    books().devices.flags.get(&device).copied().unwrap_or(SCHEDULE_SPIN)
}

pub fn set_flags(device: u32, flags: u32) {
    books().devices.flags.insert(device, flags);
}

pub fn select(device: u32) -> Result {
    thread::with(|thread| thread.device = device);
    Ok(())
}

pub fn synchronize(sim: &Simulator) -> Result {
    sim.runtime.forbid_captures(Status::STREAM_CAPTURE_UNSUPPORTED)?;
    sim.runtime.synchronize_device(thread::device())
}

pub fn reset(sim: &Simulator, device: u32) -> Result {
    books().devices.flags.remove(&device);
    sim.runtime.reset(device)
}

pub fn set_peer_access(sim: &Simulator, peer: u32, allowed: bool) -> Result {
    let unchanged = if allowed { Status::PEER_ACCESS_ALREADY_ENABLED } else { Status::PEER_ACCESS_NOT_ENABLED };
    if sim.runtime.set_peer_access(thread::device(), peer, allowed)? { Ok(()) } else { Err(unchanged) }
}

fn limit(sim: &Simulator, limit: u32) -> Result<usize> {
    ensure(limit.cast_signed() < LIMIT_COUNT)?;
    let device = thread::device();
    if limit == LIMIT_STACK_SIZE {
        return Ok(sim.runtime.stack_size(device)? as usize);
    }
    let (_, usual) = OTHER_LIMITS.into_iter().find(|(known, _)| *known == limit).ok_or(Status::UNSUPPORTED_LIMIT)?;
    Ok(books().devices.limits.get(&(device, limit)).copied().unwrap_or(usual))
}

fn set_limit(sim: &Simulator, which: u32, value: usize) -> Result {
    if which == LIMIT_STACK_SIZE {
        ensure(value <= LARGEST_STACK)?;
        return sim.runtime.set_stack_size(thread::device(), value as u32);
    }
    limit(sim, which)?;
    books().devices.limits.insert((thread::device(), which), value);
    Ok(())
}

/// Checks that two numbers name two devices.
fn pair(sim: &Simulator, first: i32, second: i32) -> Result {
    if sim.device(first)? == sim.device(second)? { Err(Status::INVALID_DEVICE) } else { Ok(()) }
}

pub fn install() {
    export!(hipInit, |_, flags| ensure(flags == 0));
    export!(hipRuntimeGetVersion | hipDriverGetVersion, |_, out| out.write(version() as i32));
    export!(hipProfilerStart | hipProfilerStop, |_| Err(Status::NOT_SUPPORTED));

    export!(hipGetDeviceCount, |sim, out| out.write(sim.runtime.devices() as i32));
    export!(hipGetDevice, |_, out| out.write(thread::device() as i32));
    export!(hipSetDevice, |sim, device| select(sim.device(device)?));
    export!(hipDeviceGet, |sim, out, device| out.required()?.write(sim.device(device)? as i32));
    export!(hipChooseDevice | hipChooseDeviceR0600, |_, out, wanted| wanted.required().and(out.write(0)));
    export!(hipSetValidDevices, |sim, devices, count| {
        let devices = devices.read_all(count.try_into().or(Err(Status::INVALID_VALUE))?)?;
        devices.into_iter().try_for_each(|device| sim.device(device).map(drop))
    });
    export!(hipDeviceSynchronize, synchronize);
    export!(hipDeviceReset, |sim| reset(sim, thread::device()));

    export!(hipGetDeviceFlags, |_, out| out.write(flags(thread::device())));
    export!(hipSetDeviceFlags, |_, flags| {
        ensure(flags & !KNOWN_FLAGS == 0 && (flags & 7).count_ones() <= 1)?;
        set_flags(thread::device(), flags & 7);
        Ok(())
    });
    export!(hipDeviceGetLimit, |sim, out, which| out.required()?.write(limit(sim, which)?));
    export!(hipDeviceSetLimit, set_limit);
    export!(hipDeviceGetCacheConfig, |_, out| out.write(0));
    export!(hipDeviceSetCacheConfig, |_, preference| ensure(preference <= 3 || major() < 7));
    export!(hipDeviceGetSharedMemConfig, |_, out| out.write(FOUR_BYTE_BANKS));
    export!(hipDeviceSetSharedMemConfig, |_, banks| ensure(banks <= 2));

    export!(hipDeviceCanAccessPeer, |sim, out, device, peer| {
        out.required()?.write((sim.device(device)? != sim.device(peer)?).into())
    });
    export!(hipDeviceEnablePeerAccess, |sim, peer, flags| {
        ensure(flags == 0)?;
        set_peer_access(sim, sim.device(peer)?, true)
    });
    export!(hipDeviceDisablePeerAccess, |sim, peer| set_peer_access(sim, sim.device(peer)?, false));
    export!(hipDeviceGetP2PAttribute, |sim, out, attribute, from, to| {
        // The rank of the link, then whether it supports access, atomics and arrays.
        let value = [0, 1, 1, 0].get(attribute as usize).copied().ok_or(Status::INVALID_VALUE)?;
        pair(sim, from, to).and_then(|()| out.write(value))
    });
    export!(hipExtGetLinkTypeAndHopCount, |sim, from, to, link, hops| {
        ensure(from != to && from >= 0 && to >= 0 && !link.is_null() && !hops.is_null()).and(pair(sim, from, to))?;
        link.write(LINK_XGMI).and(hops.write(1))
    });
}
