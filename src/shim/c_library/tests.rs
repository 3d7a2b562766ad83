//! The hooks, called as a program would call them, on memory that is served as an ordinary user's is.

use std::cell::RefCell;
use std::io::{self, Read, Seek, Write};
use std::os::fd::AsRawFd;
use std::sync::atomic::Ordering;
use std::{mem, thread};

use libc::iovec;

use super::call::FAILED;
use super::*;
use crate::engine::paging::testing::Array;

const LENGTH: u64 = 100_000;

fn call(name: &str, given: &[u64]) -> u64 {
    let mut arguments = [0; 7];
    arguments[..given.len()].copy_from_slice(given);
    let [a, b, c, d, e, f, g] = arguments;
    // SAFETY: each test passes what its function takes.
    unsafe { table::hook(name.as_bytes()).unwrap()(a, b, c, d, e, f, g) }
}

/// An array whose every byte is 1, and which only the device has.
fn resident() -> Array {
    let array = Array::new();
    array.add_on_device(0x0101_0101);
    array
}

fn word(array: &Array, byte: u64) -> u32 {
    array.words()[byte as usize / 4].load(Ordering::Relaxed)
}

fn descriptor(file: &impl AsRawFd) -> u64 {
    file.as_raw_fd() as u64
}

#[test]
fn a_write_that_fails_without_its_hook_writes_the_devices_bytes() {
    let array = resident();
    let mut file = tempfile::tempfile().unwrap();
    // SAFETY: the array is that long.
    assert_eq!(unsafe { libc::write(file.as_raw_fd(), array.address() as _, LENGTH as usize) }, -1);
    assert_eq!(errno::errno().0, libc::EFAULT);
    assert_eq!(call("write", &[descriptor(&file), array.address() + 3, LENGTH]), LENGTH);
    assert_eq!(call("write", &[descriptor(&file), array.address() + 2 * LENGTH, 5]), 5);
    let mut written = Vec::new();
    file.rewind().unwrap();
    file.read_to_end(&mut written).unwrap();
    assert_eq!(written, vec![1; LENGTH as usize + 5]);
}

#[test]
fn a_read_that_blocks_across_a_launch_changes_only_the_bytes_that_came() {
    let array = resident();
    let (reader, mut writer) = io::pipe().unwrap();
    thread::scope(|scope| {
        let reading = scope.spawn(|| call("read", &[descriptor(&reader), array.address(), LENGTH]));
        array.add_on_device(0);
        writer.write_all(&[7; 6]).unwrap();
        assert_eq!(reading.join().unwrap(), 6);
    });
    array.add_on_device(1);
    assert_eq!([0, 4, 8].map(|byte| word(&array, byte)), [0x0707_0708, 0x0101_0708, 0x0101_0102]);
}

#[test]
fn an_error_keeps_its_number_and_changes_nothing() {
    let array = resident();
    assert_eq!(call("read", &[u64::from(u32::MAX), array.address(), LENGTH]), FAILED);
    assert_eq!(errno::errno().0, libc::EBADF);
    assert_eq!(word(&array, 0), 0x0101_0101);
}

#[test]
fn fread_counts_whole_items_and_keeps_a_partial_one() {
    let array = resident();
    // SAFETY: it has no preconditions.
    let file = unsafe { libc::tmpfile() };
    assert_eq!(call("fwrite", &[array.address(), 4, LENGTH / 4 + 1, file as u64]), LENGTH / 4 + 1);
    array.add_on_device(1);
    // SAFETY: the file is open.
    unsafe { libc::rewind(file) };
    assert_eq!(call("fread", &[array.address(), 8, LENGTH, file as u64]), LENGTH / 8);
    assert_eq!([LENGTH, LENGTH + 4].map(|byte| word(&array, byte)), [0x0101_0101, 0x0101_0102]);
}

#[test]
fn vectors_mix_paged_and_ordinary_buffers() {
    let array = resident();
    let file = tempfile::tempfile().unwrap();
    let mut plain = [9u8; 4];
    let paged = |offset| iovec { iov_base: (array.address() + offset) as _, iov_len: LENGTH as usize };
    let plain_piece = iovec { iov_base: plain.as_mut_ptr().cast(), iov_len: 4 };
    let out = [plain_piece, paged(0)];
    assert_eq!(call("writev", &[descriptor(&file), out.as_ptr() as u64, 2]), LENGTH + 4);
    array.add_on_device(1);
    let back = [paged(0), plain_piece, paged(2 * LENGTH)];
    assert_eq!(call("preadv", &[descriptor(&file), back.as_ptr() as u64, 3, 0]), LENGTH + 4);
    assert_eq!([0, 4, 2 * LENGTH].map(|byte| word(&array, byte)), [0x0909_0909, 0x0101_0101, 0x0101_0102]);
    assert_eq!(plain, [1; 4]);
}

#[test]
fn other_uses_ask_for_the_memory_that_they_name() {
    thread_local!(static ASKED: RefCell<Vec<(Wanted, &'static str)>> = const { RefCell::new(Vec::new()) });
    give_back_through(|wanted, name| ASKED.with_borrow_mut(|asked| asked.push((wanted, name))));
    let array = resident();
    let at = array.address() + 8;
    let mut piece = iovec { iov_base: at as _, iov_len: 4 };
    // SAFETY: zeros are an empty message.
    let message = libc::msghdr { msg_iov: &raw mut piece, msg_iovlen: 1, ..unsafe { mem::zeroed() } };
    call("access", &[c"/".as_ptr() as u64, 0, at]);
    call("access", &[at, 0]);
    call("sendmsg", &[FAILED, &raw const message as u64]);
    call("syscall", &[libc::SYS_io_submit as u64]);
    assert_eq!(ASKED.take(), [(Wanted::At(at), "access"), (Wanted::At(at), "sendmsg"), (Wanted::All, "syscall")]);
}
