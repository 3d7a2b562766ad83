//! Wrappers for any function. Each is a stub that gives its own number to one piece of code, which saves the argument
//! registers and calls [`dispatch`]; so one path serves every type of function, known or not.

use std::arch::naked_asm;
use std::ffi::{CStr, CString, c_void};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::ptr;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};

use crate::hip::request::Request;
use crate::hip::{Call, Class, Status};
use crate::shim::calls::{self, Invocation};
use crate::shim::function::Function;
use crate::shim::journal::Caller;
use crate::shim::system::arguments::{Arguments, Registers};
use crate::shim::system::runtime::{self, Cached};
use crate::shim::system::thread::{self, Inside};
use crate::shim::system::{loaded, search};
use crate::shim::{process, routes};

/// Each function as an export, and in a table or two.
const MOST_HOOKS: usize = 2560;
const STUB_BYTES: usize = 16;

#[derive(Debug)]
struct Hook {
    function: Function,
    /// The name that it is exported under; none for a slot of a table, or a function that was handed out.
    symbol: Option<&'static CStr>,
    next: Cached,
    /// Where a call from inside another goes: past other libraries' wrappers, which may be what made it.
    innermost: Cached,
    /// For a launch: where the fast path goes, which is past the shim's own wrapper in the table.
    direct: Cached,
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

fn hooks() -> impl Iterator<Item = (usize, &'static Hook)> {
    let made = HOOKS.iter().enumerate().take(HOOK_COUNT.load(Ordering::Relaxed));
    made.filter_map(|(number, hook)| Some((number, *hook.get()?)))
}

/// The wrapper of `original`, which fills a slot of a dispatch table or has been handed out.
pub fn for_pointer(function: Function, original: *const c_void) -> Option<*const c_void> {
    add(Hook {
        function,
        symbol: None,
        next: Cached::new(original),
        innermost: Cached::new(original),
        direct: Cached::default(),
    })
}

/// What runs `call` behind the shim's wrapper in the table, if the export that a program would reach leads there.
pub fn past_the_table(call: Call, export: *const c_void) -> *const c_void {
    let mut slots = hooks().filter(|(_, hook)| hook.symbol.is_none() && *hook.function.name == *call.name());
    let original = slots.next().and_then(|(_, hook)| hook.next.get(|| None));
    original.filter(|_| runtime::export(call.symbol()) == Some(export)).unwrap_or(export)
}

/// What a caller of the runtime's export `symbol` is to call instead. It takes no lock, which a forked child might
/// find taken; two threads may each make a wrapper.
pub fn for_export(symbol: &CStr) -> Option<*const c_void> {
    if let Some((number, _)) = hooks().find(|(_, hook)| hook.symbol == Some(symbol)) {
        return Some(stub(number));
    }
    let function = Function::exported(symbol);
    if function.class == Class::Inert
        && let Some(function) = runtime::next(symbol)
    {
        return Some(function);
    }
    let symbol = Some(&*Box::leak(symbol.into()));
    add(Hook { function, symbol, next: Cached::default(), innermost: Cached::default(), direct: Cached::default() })
}

/// What to give a caller in place of `found`, which it looked up under the first of these names. If that is a function of
/// the runtime's but the export of none of them, it may do anything.
pub fn in_place_of(found: *const c_void, names: &[&CStr]) -> *const c_void {
    let is_runtime = loaded::at(found as u64, |object| object.is_runtime() || object.is_core()).unwrap_or(false);
    if !is_runtime || is_wrapper(found) || Function::exported(names[0]).class == Class::Inert {
        return found;
    }
    let wrapper = match names.iter().find(|name| runtime::export(name) == Some(found)) {
        Some(name) => for_export(name),
        None => hooks()
            .find(|(_, hook)| hook.function.call.is_none() && hook.next.get(|| None) == Some(found))
            .map(|(number, _)| stub(number))
            .or_else(|| for_pointer(Function::unknown(&names[0].to_string_lossy()), found)),
    };
    wrapper.unwrap_or_else(|| {
        calls::release_all(true);
        process::lose_sight(&format!("{} was handed out, and hipskip cannot watch it", names[0].to_string_lossy()));
        found
    })
}

/// `hipGetProcAddress` and `hipGetDriverEntryPoint`, which may answer with a function's `_spt` twin.
fn look_up(invocation: &Invocation<'_>) -> u64 {
    process::start();
    let result = invocation.forward_raw();
    if let Some(
        Request::hipGetProcAddress { symbol, pfn: out, .. }
        | Request::hipGetDriverEntryPoint { symbol, func_ptr: out, .. },
    ) = invocation.request
        && Status(result as i32) == Status::SUCCESS
        && !symbol.is_null()
        && !out.is_null()
    {
        // SAFETY: the runtime has just read the name and written the address.
        unsafe {
            let name = CStr::from_ptr(symbol);
            let twin = CString::from_vec_unchecked([name.to_bytes(), b"_spt"].concat());
            out.write(in_place_of(out.read(), &[name, &twin]).cast_mut());
        }
    }
    result
}

/// # Safety
/// Only [`enter`] calls it. `stack` points at the return address, which the stack arguments follow.
unsafe extern "C" fn dispatch(number: usize, registers: &Registers, stack: *const u64) -> Exit {
    let hook = *HOOKS[number].get().expect("a stub is given out only once it has a hook");
    if let Some(direct) = hook.direct.get(|| None)
        // SAFETY: the caller's promise, and only a launch has a direct target.
        && let Some(status) = unsafe { calls::repeat_launch(&hook.function, Arguments::new(registers, stack.add(1)), direct) }
    {
        return Exit { result: status.0.cast_unsigned().into(), jump: ptr::null() };
    }
    // SAFETY: the caller's promise.
    unsafe { dispatch_any(hook, registers, stack) }
}

/// # Safety
/// As for [`dispatch`].
#[inline(never)]
unsafe fn dispatch_any(hook: &'static Hook, registers: &Registers, stack: *const u64) -> Exit {
    let nested = thread::with(|thread| thread.inside.get());
    let class = hook.function.class;
    let Some(target) = (if nested { &hook.innermost } else { &hook.next }).get(|| hook.find(nested)) else {
        return Exit { result: missing(&hook.function), jump: ptr::null() };
    };
    // Even a broken shim has to turn its handles of fat binaries into the runtime's.
    let broken = BROKEN.load(Ordering::Relaxed) && class != Class::Registration;
    if nested || broken || class == Class::Inert {
        return Exit { result: 0, jump: target };
    }
    // SAFETY: the caller's promise.
    Exit { result: unsafe { intercept(hook, registers, stack, target) }, jump: ptr::null() }
}

impl Hook {
    #[cold]
    fn find(&self, nested: bool) -> Option<*const c_void> {
        let symbol = self.symbol?;
        let _inside = Inside::enter();
        if self.function.call.is_some() && runtime::next(symbol).is_none() && !routes::runtime_is_loaded() {
            search::load_runtime();
        }
        nested.then(|| runtime::export(symbol)).flatten().or_else(|| runtime::next(symbol))
    }

    /// Comes after a launch, by when the runtime has offered its table if it ever will.
    fn open_fast_path(&self, target: *const c_void) {
        let call = self.symbol.and_then(Call::from_export);
        self.direct.get(|| Some(call.map_or(target, |call| past_the_table(call, target))));
    }
}

/// # Safety
/// As for [`dispatch`].
unsafe fn intercept(hook: &'static Hook, registers: &Registers, stack: *const u64, target: *const c_void) -> u64 {
    let _inside = Inside::enter();
    let function = &hook.function;
    // SAFETY: the caller's promise.
    let return_address = unsafe { *stack };
    let caller = Caller { return_address, stack_pointer: stack as u64, is_runtime: hook.symbol.is_none() };
    // SAFETY: as above.
    let invocation = unsafe { Invocation::new(function, Arguments::new(registers, stack.add(1)), caller, target) };
    let handled = catch_unwind(AssertUnwindSafe(|| match function.class {
        Class::Lookup => look_up(&invocation),
        _ => calls::handle(&invocation),
    }));
    if calls::has_fast_path(function) {
        hook.open_fast_path(target);
    }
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
fn recover(invocation: &Invocation<'_>) -> u64 {
    const REASON: &str = "hipskip failed internally; please report it";
    let _ = catch_unwind(|| process::turn_off(REASON));
    let _ = catch_unwind(|| process::lose_sight(REASON));
    let _ = catch_unwind(|| calls::release_all(true));
    BROKEN.store(true, Ordering::Relaxed);
    let registration = invocation.function.class == Class::Registration;
    invocation.result.get().unwrap_or_else(|| if registration { 0 } else { invocation.forward_raw() })
}
