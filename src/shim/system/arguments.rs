//! The arguments of any HIP function, as the x86-64 System V convention passes them.

use std::any::TypeId;
use std::arch::naked_asm;
use std::ffi::c_void;

use crate::hip::Stream;
use crate::hip::request::ArgumentSource;

const REGISTERS: usize = 6;

/// The argument registers as a wrapper saves them.
#[derive(Debug)]
#[repr(C)]
pub struct Registers {
    integers: [u64; REGISTERS],
    floats: [f64; 8],
}

/// One call's arguments, which are read in order. No function that is read takes a float.
#[derive(Clone, Copy, Debug)]
pub struct Arguments<'a> {
    registers: &'a Registers,
    registers_read: usize,
    /// The next argument on the stack.
    stack: *const u64,
    /// The first stream that has been read.
    pub stream: Option<Stream>,
}

impl<'a> Arguments<'a> {
    /// # Safety
    /// `stack` points at the call's first stack argument, and lasts as long as `registers`.
    #[inline(always)]
    pub unsafe fn new(registers: &'a Registers, stack: *const u64) -> Self {
        Self { registers, registers_read: 0, stack, stream: None }
    }

    /// The words that have been read from registers, whatever they are.
    pub fn words(&self) -> &'a [u64] {
        &self.registers.integers[..self.registers_read]
    }

    /// Calls a function of unknown type with these arguments, none of which has been read. Gives its result register.
    ///
    /// # Safety
    /// They are valid for `function`.
    pub unsafe fn pass_on(&self, function: *const c_void) -> u64 {
        // SAFETY: the caller's promise.
        unsafe { call_with_copy(self.registers, self.stack, function) }
    }
}

impl ArgumentSource for Arguments<'_> {
    #[inline(always)]
    unsafe fn next<T: Copy + 'static>(&mut self) -> T {
        let words = size_of::<T>().div_ceil(8);
        // A structure goes whole into registers or whole onto the stack, and later parameters may fill the gap.
        let place = if words <= 2 && self.registers_read + words <= REGISTERS {
            self.registers_read += words;
            self.registers.integers[self.registers_read - words..].as_ptr()
        } else {
            self.stack = self.stack.wrapping_add(words);
            self.stack.wrapping_sub(words)
        };
        // SAFETY: the caller's promise, and that is where the convention puts a `T`.
        unsafe {
            if TypeId::of::<T>() == TypeId::of::<Stream>() {
                self.stream = self.stream.or(Some(place.cast::<Stream>().read()));
            }
            place.cast::<T>().read()
        }
    }
}

/// Calls `function` with `registers` and a copy of 16 words of `stack`, which is twice what any known function takes.
/// Words beyond its arguments belong to the frames of the callers, and it ignores them.
#[unsafe(naked)]
unsafe extern "C" fn call_with_copy(registers: &Registers, stack: *const u64, function: *const c_void) -> u64 {
    naked_asm!(
        ".cfi_startproc",
        "sub rsp, 136",
        ".cfi_adjust_cfa_offset 136",
        "mov r10, rdi",
        "mov r11, rdx",
        "mov rdi, rsp",
        "mov ecx, 16",
        "rep movsq",
        "mov rdi, [r10]",
        "mov rsi, [r10 + 8]",
        "mov rdx, [r10 + 16]",
        "mov rcx, [r10 + 24]",
        "mov r8, [r10 + 32]",
        "mov r9, [r10 + 40]",
        ".irp n, 0, 1, 2, 3, 4, 5, 6, 7",
        "movsd xmm\\n, [r10 + 48 + 8 * \\n]",
        ".endr",
        "call r11",
        "add rsp, 136",
        ".cfi_adjust_cfa_offset -136",
        "ret",
        ".cfi_endproc",
    )
}

/// What a pointer of the program's points at, unless it is null.
///
/// # Safety
/// It points at a `T`, as HIP's interface requires of the program.
pub unsafe fn pointee<T>(pointer: *const T) -> Option<T> {
    // SAFETY: the caller's promise.
    (!pointer.is_null()).then(|| unsafe { pointer.read_unaligned() })
}
