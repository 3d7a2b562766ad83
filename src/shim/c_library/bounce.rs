//! Calls that get a copy in place of a paged buffer.

use std::mem::MaybeUninit;
use std::{ptr, slice};

use libc::iovec;
use memmap2::{MmapMut, MmapOptions};

use super::call::{Arguments, FAILED};
use super::nested;
use crate::engine::paging::{PAGE, addresses};

/// Less than any `O_DIRECT` transfer, which needs aligned memory, and little enough for a signal handler's stack.
const ON_STACK: usize = 511;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Flow {
    /// The call reads the buffer.
    FromMemory,
    /// The same, unless the flags at this argument let a socket go on reading it after the call.
    ToSocket(usize),
    /// It fills the buffer from its start.
    ToMemory,
    /// The same, unless the flags at this argument let a socket count bytes that it discards.
    FromSocket(usize),
}

/// Makes `call` with a copy of the buffer at the argument `at`, whose length follows.
///
/// # Safety
/// The arguments are valid for a call that moves bytes as `flow` says, and returns how many.
pub unsafe fn bytes(mut arguments: Arguments, at: usize, flow: Flow, call: impl FnOnce(Arguments) -> u64) -> u64 {
    let buffer = arguments[at];
    if !addresses::contains(buffer) {
        return call(arguments);
    }
    let length = arguments[at + 1];
    let flow = match flow {
        Flow::FromSocket(flags_at) if arguments[flags_at] & libc::MSG_TRUNC as u64 == 0 => Flow::ToMemory,
        Flow::ToSocket(flags_at) if arguments[flags_at] & libc::MSG_ZEROCOPY as u64 == 0 => Flow::FromMemory,
        flow => flow,
    };
    // SAFETY: the caller's promise.
    unsafe {
        through_copy(buffer, length, flow, |copy| {
            arguments[at] = copy;
            call(arguments)
        })
    }
    .unwrap_or(FAILED)
}

/// The same for `fread` and `fwrite`. They are asked for single bytes, so that a last partial item is counted too.
///
/// # Safety
/// As for [`bytes`].
pub unsafe fn items(mut arguments: Arguments, size_at: usize, flow: Flow, call: impl FnOnce(Arguments) -> u64) -> u64 {
    let buffer = arguments[0];
    let size = arguments[size_at];
    let length = size.checked_mul(arguments[size_at + 1]).filter(|&length| length > 0);
    let Some(length) = length.filter(|_| addresses::contains(buffer)) else { return call(arguments) };
    arguments[size_at] = 1;
    arguments[size_at + 1] = length;
    // SAFETY: the caller's promise.
    let moved = unsafe {
        through_copy(buffer, length, flow, |copy| {
            arguments[0] = copy;
            call(arguments)
        })
    };
    moved.unwrap_or(0) / size
}

/// Returns nothing, and leaves an error number, if there is no memory for the copy.
///
/// # Safety
/// `buffer` has `length` bytes, and `call` returns how many bytes it moved.
unsafe fn through_copy(buffer: u64, length: u64, flow: Flow, call: impl FnOnce(u64) -> u64) -> Option<u64> {
    let mut small = [MaybeUninit::<u8>::uninit(); ON_STACK];
    // Linux keeps the pages of a mapping for as long as it reads them, but the stack is used again.
    let needs_mapping = length > ON_STACK as u64 || length != 0 && matches!(flow, Flow::ToSocket(_));
    let mut large = if needs_mapping { Some(scratch(length)?) } else { None };
    let copy = large.as_mut().map_or(small.as_mut_ptr().cast(), |large| large.as_mut_ptr());
    if flow != Flow::ToMemory {
        // SAFETY: both have that length.
        unsafe { ptr::copy_nonoverlapping(buffer as *const u8, copy, length as usize) };
    }
    let moved = call(copy as u64);
    if matches!(flow, Flow::ToMemory | Flow::FromSocket(_)) && moved != FAILED {
        // SAFETY: as above. A socket may tell of more bytes than it had room for.
        unsafe { ptr::copy_nonoverlapping(copy, buffer as *mut u8, moved.min(length) as usize) };
    }
    Some(moved)
}

/// Makes `call` with a copy of the `iovec`s at the second argument, and of each paged buffer among them.
///
/// # Safety
/// As for [`bytes`].
pub unsafe fn vector(mut arguments: Arguments, flow: Flow, call: impl FnOnce(Arguments) -> u64) -> u64 {
    // SAFETY: the caller's promise.
    let pieces = unsafe { nested::vector(arguments[1], arguments[2]) };
    let is_paged = |piece: &iovec| addresses::contains(piece.iov_base as u64);
    if pieces.is_empty() || !addresses::contains(arguments[1]) && !pieces.iter().any(is_paged) {
        return call(arguments);
    }
    let room = |length: usize| (length as u64).checked_next_multiple_of(PAGE).unwrap_or(u64::MAX);
    let rooms = pieces.iter().filter(|piece| is_paged(piece)).map(|piece| room(piece.iov_len));
    let list_room = room(size_of_val(pieces));
    let Some(mut memory) = scratch(rooms.fold(list_room, u64::saturating_add)) else { return FAILED };

    let start = memory.as_mut_ptr();
    // SAFETY: the mapping starts with room for the list, and zeros are a valid `iovec`.
    let copies = unsafe { slice::from_raw_parts_mut(start.cast::<iovec>(), pieces.len()) };
    let mut used = list_room;
    for (copy, piece) in copies.iter_mut().zip(pieces) {
        *copy = *piece;
        // Memory may go back to the host meanwhile, but none that is in use becomes paged.
        if is_paged(piece) {
            copy.iov_base = start.wrapping_add(used as usize).cast();
            used += room(piece.iov_len);
            if flow == Flow::FromMemory {
                // SAFETY: both have that length.
                unsafe { copy.iov_base.copy_from_nonoverlapping(piece.iov_base, piece.iov_len) };
            }
        }
    }
    arguments[1] = copies.as_ptr() as u64;
    let moved = call(arguments);
    let mut left = if flow == Flow::ToMemory && moved != FAILED { moved as usize } else { 0 };
    for (copy, piece) in copies.iter().zip(pieces) {
        let filled = left.min(piece.iov_len);
        if copy.iov_base != piece.iov_base {
            // SAFETY: both have at least that length.
            unsafe { piece.iov_base.copy_from_nonoverlapping(copy.iov_base, filled) };
        }
        left -= filled;
    }
    moved
}

/// Memory that does not come from `malloc`, whose lock the caller may hold. Only the pages that are used cost anything.
fn scratch(length: u64) -> Option<MmapMut> {
    let memory = MmapOptions::new().len(length as usize).no_reserve_swap().map_anon();
    memory.inspect_err(|_| errno::set_errno(errno::Errno(libc::ENOMEM))).ok()
}
