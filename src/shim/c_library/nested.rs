//! The pointers that a call finds in structures. Each function here names the memory that has to go back to the host.
//!
//! Those that are unsafe are so for one reason: the arguments must be valid for the call.

use std::slice;

use libc::{aiocb, iovec, mmsghdr, msghdr};

use super::call::{Arguments, Wanted};

pub type Visit = unsafe fn(&Arguments, &dyn Fn(Wanted));

/// The `iovec`s at `start`. There are none where Linux would refuse the call without looking.
pub unsafe fn vector<'a>(start: u64, count: u64) -> &'a [iovec] {
    // SAFETY: the caller's promise.
    unsafe { list(start, count, libc::UIO_MAXIOV as u32) }
}

/// The count is often an `int`, whose register may hold anything above it.
unsafe fn list<'a, T>(start: u64, count: u64, most: u32) -> &'a [T] {
    let start = start as *const T;
    if start.is_null() || !start.is_aligned() || count as u32 > most {
        return &[];
    }
    // SAFETY: the caller's promise.
    unsafe { slice::from_raw_parts(start, count as u32 as usize) }
}

/// `vmsplice`, after which a pipe goes on referring to the pages.
pub unsafe fn pieces(arguments: &Arguments, want: &dyn Fn(Wanted)) {
    // SAFETY: the caller's promise.
    unsafe { want_pieces(arguments[1], arguments[2], want) }
}

unsafe fn want_pieces(start: u64, count: u64, want: &dyn Fn(Wanted)) {
    want(Wanted::At(start));
    // SAFETY: the caller's promise.
    for piece in unsafe { vector(start, count) } {
        want(Wanted::At(piece.iov_base as u64));
    }
}

/// `sendmsg` and `recvmsg`.
pub unsafe fn message(arguments: &Arguments, want: &dyn Fn(Wanted)) {
    // SAFETY: the caller's promise.
    unsafe {
        for message in list(arguments[1], 1, 1) {
            want_message(message, want);
        }
    }
}

/// `sendmmsg` and `recvmmsg`.
pub unsafe fn messages(arguments: &Arguments, want: &dyn Fn(Wanted)) {
    // SAFETY: the caller's promise.
    unsafe {
        for message in list::<mmsghdr>(arguments[1], arguments[2], u32::MAX) {
            want_message(&message.msg_hdr, want);
        }
    }
}

unsafe fn want_message(message: &msghdr, want: &dyn Fn(Wanted)) {
    want(Wanted::At(message.msg_name as u64));
    want(Wanted::At(message.msg_control as u64));
    // SAFETY: the caller's promise.
    unsafe { want_pieces(message.msg_iov as u64, message.msg_iovlen as u64, want) }
}

/// `aio_read` and `aio_write`, which a thread of the C library carries out with calls of its own.
pub unsafe fn request(arguments: &Arguments, want: &dyn Fn(Wanted)) {
    // SAFETY: the caller's promise.
    for request in unsafe { list::<aiocb>(arguments[0], 1, 1) } {
        want(Wanted::At(request.aio_buf as u64));
    }
}

/// Functions whose arguments at `PLACE` are a null-terminated list of strings.
pub unsafe fn strings<const PLACE: usize>(arguments: &Arguments, want: &dyn Fn(Wanted)) {
    let mut string = arguments[PLACE] as *const u64;
    // SAFETY: the caller's promise.
    while let Some(&address) = unsafe { string.as_ref() }.filter(|address| **address != 0) {
        want(Wanted::At(address));
        string = string.wrapping_add(1);
    }
}

/// Functions whose pointers are not followed.
pub unsafe fn anything(_: &Arguments, want: &dyn Fn(Wanted)) {
    want(Wanted::All);
}

/// `syscall`, whose unused registers may hold old pointers. Those cost speed, and nothing else.
pub fn system_call(arguments: &Arguments, want: &dyn Fn(Wanted)) {
    let [number, rest @ ..] = *arguments;
    let used = match number.cast_signed() {
        libc::SYS_gettid | libc::SYS_getpid | libc::SYS_sched_yield | libc::SYS_membarrier => &[],
        libc::SYS_futex | libc::SYS_getrandom => &rest[..1],
        libc::SYS_readv
        | libc::SYS_writev
        | libc::SYS_preadv
        | libc::SYS_pwritev
        | libc::SYS_preadv2
        | libc::SYS_pwritev2
        | libc::SYS_sendmsg
        | libc::SYS_recvmsg
        | libc::SYS_sendmmsg
        | libc::SYS_recvmmsg
        | libc::SYS_vmsplice
        | libc::SYS_process_vm_readv
        | libc::SYS_process_vm_writev
        | libc::SYS_io_submit
        | libc::SYS_io_uring_enter
        | libc::SYS_io_uring_register
        | libc::SYS_fork
        | libc::SYS_clone
        | libc::SYS_clone3 => return want(Wanted::All),
        _ => &rest[..],
    };
    for &address in used {
        want(Wanted::At(address));
    }
}
