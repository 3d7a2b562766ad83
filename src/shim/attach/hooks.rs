//! Wrappers for any function. Each is a stub that gives its own number to one piece of code, which saves the argument
//! registers and calls [`dispatch`]; so one path serves every type of function, known or not.

use std::arch::naked_asm;
use std::cell::Cell;
use std::ffi::{CStr, c_void};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::ptr;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};

use super::loader;
use crate::hip::{Call, Status};
use crate::shim::calls::behaviour::{Behaviour, Function};
use crate::shim::calls::{self, Invocation};
use crate::shim::system::arguments::{Arguments, Registers};
use crate::shim::system::runtime::{self, Cached};
use crate::shim::system::thread::{self, Inside};
use crate::shim::system::{loaded, search};
use crate::shim::{process, routes};

/// Each function as an export, in a table or two, and for the C API.
const MOST_HOOKS: usize = 2560;
const STUB_BYTES: usize = 16;

#[derive(Debug)]
struct Hook {
    function: Function,
    /// The name that it is exported under; none for a slot of a table.
    symbol: Option<&'static CStr>,
    next: Cached,
    /// Where a call from inside another goes: past other libraries' wrappers, which may be what made it.
    innermost: Cached,
}

static HOOKS: [OnceLock<&'static Hook>; MOST_HOOKS] = [const { OnceLock::new() }; MOST_HOOKS];
static HOOK_COUNT: AtomicUsize = AtomicUsize::new(0);
/// The shim has panicked, and now only forwards.
static BROKEN: AtomicBool = AtomicBool::new(false);

#[unsafe(naked)]
unsafe extern "C" fn stubs() {
    naked_asm!(
        ".set .Lhipskip_stub, 0",
        ".rept {count}",
        "mov $.Lhipskip_stub, %r11d",
        // Spelled out, so that the assembler cannot choose a shorter jump.
        ".byte 0xe9",
        ".long {enter} - . - 4",
        ".fill 5, 1, 0xcc",
        ".set .Lhipskip_stub, .Lhipskip_stub + 1",
        ".endr",
        count = const MOST_HOOKS,
        enter = sym enter,
        options(att_syntax),
    )
}

/// What [`dispatch`] tells [`enter`] to do: return `result`, or else jump on with the arguments as they were.
#[repr(C)]
struct Exit {
    result: u64,
    jump: *const c_void,
}

/// Lays the registers out as [`Registers`].
#[unsafe(naked)]
unsafe extern "C" fn enter() {
    naked_asm!(
        ".cfi_startproc",
        "sub rsp, 120",
        ".cfi_adjust_cfa_offset 120",
        "mov [rsp], rdi",
        "mov [rsp + 8], rsi",
        "mov [rsp + 16], rdx",
        "mov [rsp + 24], rcx",
        "mov [rsp + 32], r8",
        "mov [rsp + 40], r9",
        ".irp n, 0, 1, 2, 3, 4, 5, 6, 7",
        "movsd [rsp + 48 + 8 * \\n], xmm\\n",
        ".endr",
        "mov rdi, r11",
        "mov rsi, rsp",
        "lea rdx, [rsp + 120]",
        "call {dispatch}",
        "mov r11, rdx",
        "test rdx, rdx",
        "jnz 2f",
        "add rsp, 120",
        ".cfi_adjust_cfa_offset -120",
        "ret",
        ".cfi_adjust_cfa_offset 120",
        "2:",
        "mov rdi, [rsp]",
        "mov rsi, [rsp + 8]",
        "mov rdx, [rsp + 16]",
        "mov rcx, [rsp + 24]",
        "mov r8, [rsp + 32]",
        "mov r9, [rsp + 40]",
        ".irp n, 0, 1, 2, 3, 4, 5, 6, 7",
        "movsd xmm\\n, [rsp + 48 + 8 * \\n]",
        ".endr",
        "add rsp, 120",
        ".cfi_adjust_cfa_offset -120",
        "jmp r11",
        ".cfi_endproc",
        dispatch = sym dispatch,
    )
}

fn stub(number: usize) -> *const c_void {
    (stubs as *const c_void).wrapping_byte_add(number * STUB_BYTES)
}

fn add(hook: Hook) -> Option<*const c_void> {
    let number = HOOK_COUNT.fetch_add(1, Ordering::Relaxed);
    HOOKS.get(number)?.set(Box::leak(Box::new(hook))).ok()?;
    Some(stub(number))
}

/// Whether `function` is one of these wrappers.
pub fn is_wrapper(function: *const c_void) -> bool {
    (stub(0)..stub(MOST_HOOKS)).contains(&function)
}

/// The wrapper of a slot of a dispatch table, which holds `original`.
pub fn for_slot(function: Function, original: *const c_void) -> Option<*const c_void> {
    add(Hook { function, symbol: None, next: Cached::new(original), innermost: Cached::new(original) })
}

/// What the slot of `call` held before it was hooked.
pub fn original(call: Call) -> Option<*const c_void> {
    let mut hooks = HOOKS.iter().filter_map(OnceLock::get);
    hooks.find(|hook| hook.symbol.is_none() && hook.function.name == call.name())?.next.get(|| None)
}

/// What a caller of the runtime's export `symbol` is to call instead. It takes no lock, which a forked child might
/// find taken; two threads may each make a wrapper.
pub fn for_export(symbol: &CStr, watched: bool) -> Option<*const c_void> {
    let made = HOOKS.iter().take(HOOK_COUNT.load(Ordering::Relaxed)).position(|hook| {
        hook.get().is_some_and(|hook| {
            hook.symbol == Some(symbol) && watched == (hook.function.behaviour != Behaviour::Unwatched)
        })
    });
    if let Some(number) = made {
        return Some(stub(number));
    }
    if Function::is_inert(symbol)
        && let Some(function) = runtime::next(symbol)
    {
        return Some(function);
    }
    let symbol: &'static CStr = Box::leak(symbol.into());
    let mut function = Function::exported(symbol);
    if !watched {
        function.behaviour = Behaviour::Unwatched;
    }
    add(Hook { function, symbol: Some(symbol), next: Cached::default(), innermost: Cached::default() })
}

/// # Safety
/// Only [`enter`] calls it. `stack` points at the return address, which the stack arguments follow.
unsafe extern "C" fn dispatch(number: usize, registers: &Registers, stack: *const u64) -> Exit {
    let hook = *HOOKS[number].get().expect("a stub is given out only once it has a hook");
    let (nested, behaviour) = (thread::with(|thread| thread.inside.get()), hook.function.behaviour);
    let Some(target) = (if nested { &hook.innermost } else { &hook.next }).get(|| hook.find(nested)) else {
        return Exit { result: missing(&hook.function), jump: ptr::null() };
    };
    // Even a broken shim has to turn its handles of fat binaries into the runtime's.
    let broken = BROKEN.load(Ordering::Relaxed) && behaviour != Behaviour::Registration;
    if nested || broken || behaviour == Behaviour::Inert {
        return Exit { result: 0, jump: target };
    }
    // SAFETY: the caller's promise.
    Exit { result: unsafe { intercept(hook, registers, stack, target) }, jump: ptr::null() }
}

impl Hook {
    #[cold]
    fn find(&self, nested: bool) -> Option<*const c_void> {
        let (symbol, _inside) = (self.symbol?, Inside::enter());
        if self.function.call.is_some() && runtime::next(symbol).is_none() && !routes::runtime_is_loaded() {
            search::load_runtime();
        }
        nested.then(|| runtime::export(symbol)).flatten().or_else(|| runtime::next(symbol))
    }
}

/// # Safety
/// As for [`dispatch`].
#[inline(never)]
unsafe fn intercept(hook: &'static Hook, registers: &Registers, stack: *const u64, target: *const c_void) -> u64 {
    let (_inside, function) = (Inside::enter(), &hook.function);
    // SAFETY: the caller's promise.
    let (mut return_address, args) = unsafe { (*stack, Arguments::capture(&function.layout, registers, stack.add(1))) };
    if hook.symbol.is_none() && matches!(function.behaviour, Behaviour::Copy | Behaviour::Allocation) {
        return_address = caller_of_runtime(return_address);
    }
    let invocation = Invocation { function, args, return_address, target, result: Cell::new(None) };
    let handled = catch_unwind(AssertUnwindSafe(|| match function.behaviour {
        Behaviour::Lookup => loader::look_up(&invocation),
        _ => calls::handle(&invocation),
    }));
    handled.unwrap_or_else(|_| recover(&invocation))
}

/// The result of a function that no loaded library has.
#[cold]
fn missing(function: &Function) -> u64 {
    match function.call {
        Some(Call::hipGetErrorName | Call::hipGetErrorString | Call::hipApiName) => {
            c"HIP is not loaded".as_ptr() as u64
        }
        Some(Call::__hipRegisterFatBinary | Call::hipKernelNameRef | Call::hipKernelNameRefByPtr) => 0,
        _ => Status::NOT_SUPPORTED.0.cast_unsigned().into(),
    }
}

/// After a panic, whose hook has said what happened: passes this call and all later ones through.
#[cold]
fn recover(invocation: &Invocation) -> u64 {
    let _ = catch_unwind(|| process::lose_sight("hipskip failed internally; please report it"));
    let _ = catch_unwind(|| calls::release_all(true));
    BROKEN.store(true, Ordering::Relaxed);
    let registration = invocation.function.behaviour == Behaviour::Registration;
    invocation.result.get().unwrap_or_else(|| if registration { 0 } else { invocation.forward_raw() })
}

/// The program's return address, for a call that came by way of the runtime's export and its table.
fn caller_of_runtime(return_address: u64) -> u64 {
    let in_rocm = |address| loaded::at(address, routes::is_rocm_itself).unwrap_or(false);
    let in_core = |address| loaded::at(address, |object| object.is_core()).unwrap_or(false);
    if !in_rocm(return_address) && !in_core(return_address) {
        return return_address;
    }
    let mut frames = [ptr::null_mut(); 12];
    // SAFETY: it writes at most that many addresses.
    let count = unsafe { libc::backtrace(frames.as_mut_ptr(), frames.len() as i32) };
    let mut frames = frames[..count as usize].iter().map(|&frame| frame as u64);
    frames.find(|&frame| !in_core(frame) && !in_rocm(frame)).unwrap_or(return_address)
}
