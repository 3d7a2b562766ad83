//! The dispatch tables: filling them, offering them to tools, and the jumps through them.

use std::arch::naked_asm;
use std::ffi::{CString, c_char, c_void};
use std::sync::Once;
use std::sync::atomic::{AtomicUsize, Ordering};

use libloading::os::unix::Library;

use super::boundary::{self, Ptr, ensure, export};
use super::{
    Result, advice, capture, context, copy, device, fill, graph, instance, launch, major, memory, module, node,
    node_query, occupancy, output, pointer, pool, properties, stream, user_object, version, virtual_memory,
};
use crate::hip::{Call, REGISTER_TABLE, RegisterTableFn, Status, Table};

/// Both tables, one after the other, each beginning with its size.
static WORDS: [AtomicUsize; WORD_COUNT] = [const { AtomicUsize::new(0) }; WORD_COUNT];
const WORD_COUNT: usize = Call::COUNT + 2;

const JUMP_BYTES: usize = 6;
const REFUSAL_BYTES: usize = 10;

/// One jump through each word. A jump, unlike a call, leaves the program's return address for a tool to see.
#[unsafe(naked)]
unsafe extern "C" fn jumps() {
    naked_asm!(
        ".set .Lhipskip_word, 0",
        ".rept {count}",
        "jmp *{words} + 8 * .Lhipskip_word(%rip)",
        ".set .Lhipskip_word, .Lhipskip_word + 1",
        ".endr",
        count = const WORD_COUNT,
        words = sym WORDS,
        options(att_syntax),
    )
}

/// For each call, a function that passes its index to `refuse`. The jump is spelt out so that all have one length.
#[unsafe(naked)]
unsafe extern "C" fn refusals() {
    naked_asm!(
        ".set .Lhipskip_call, 0",
        ".rept {count}",
        "mov $.Lhipskip_call, %edi",
        ".byte 0xe9",
        ".long 2f - . - 4",
        ".set .Lhipskip_call, .Lhipskip_call + 1",
        ".endr",
        "2: jmp {refuse}",
        count = const Call::COUNT,
        refuse = sym refuse,
        options(att_syntax),
    )
}

extern "C" fn refuse(index: u32) -> Status {
    let call = Call::ALL[index as usize];
    boundary::guard(call, &|_| Err(output::unsupported(call.name())))
}

fn start_of(table: Table) -> usize {
    match table {
        Table::Compiler => 0,
        Table::Runtime => 1 + Table::Compiler.calls().len(),
    }
}

fn word_of(call: Call) -> usize {
    start_of(call.table()) + 1 + call.slot()
}

pub fn set(call: Call, function: *const c_void) {
    WORDS[word_of(call)].store(function as usize, Ordering::Release);
}

fn fill_slots() {
    for table in [Table::Compiler, Table::Runtime] {
        WORDS[start_of(table)].store((1 + table.calls().len()) * size_of::<usize>(), Ordering::Relaxed);
    }
    for &call in Call::ALL {
        set(call, (refusals as *const c_void).wrapping_byte_add(REFUSAL_BYTES * call as usize));
    }
    advice::install();
    boundary::install();
    capture::install();
    context::install();
    copy::install();
    device::install();
    fill::install();
    graph::install();
    instance::install();
    launch::install();
    memory::install();
    module::install();
    node::install();
    node_query::install();
    occupancy::install();
    pointer::install();
    pool::install();
    properties::install();
    stream::install();
    user_object::install();
    virtual_memory::install();

    export!(hipGetProcAddress, |_, name, out, version, flags, found| look_up(name, out, version, flags, found));
    export!(hipGetDriverEntryPoint, |_, name, out, flags, found| look_up(name, out, i32::MAX, flags, found));
    export!(hipGetProcAddress_spt, |_, name, out, version, flags, found| {
        look_up(name, out, version, if flags == 0 { PER_THREAD_FORM } else { flags }, found)
    });
    export!(hipGetDriverEntryPoint_spt, |_, name, out, flags, found| {
        look_up(name, out, i32::MAX, if flags == 0 { PER_THREAD_FORM } else { flags }, found)
    });
}

/// The version as tools are told it.
extern "C" fn packed_version() -> u32 {
    major() * 10_000 + version() / 100_000 % 100 * 100
}

/// Lets a tool overwrite slots, as ROCm 6.2 and later do. HIP 5 has no tables to offer.
fn offer(table: Table) {
    if major() < 6 || super::settings::is_set("HIPSKIP_SIM_NO_TABLE") {
        return;
    }
    // SAFETY: the name is a C string, and a function of that name has this type.
    let register = unsafe {
        let symbol = libc::dlsym(libc::RTLD_DEFAULT, REGISTER_TABLE.as_ptr());
        std::mem::transmute::<*mut c_void, Option<RegisterTableFn>>(symbol)
    };
    let (mut start, mut id) = (WORDS.as_ptr().wrapping_add(start_of(table)) as *mut c_void, 0);
    if let Some(register) = register {
        // SAFETY: the table lives as long as the process, and nothing jumps through it until this has returned.
        unsafe { register(table.name().as_ptr(), Some(packed_version), packed_version(), &mut start, 1, &mut id) };
    }
}

/// The exported form of a function: a jump through its slot.
pub fn export(call: Call) -> *const c_void {
    static FILLED: Once = Once::new();
    static OFFERED: [Once; 2] = [const { Once::new() }; 2];
    FILLED.call_once(fill_slots);
    OFFERED[call.table() as usize].call_once(|| offer(call.table()));
    (jumps as *const c_void).wrapping_byte_add(JUMP_BYTES * word_of(call))
}

/// The flag that asks for a function's `_spt` form.
const PER_THREAD_FORM: u64 = 2;

fn look_up(name: Ptr<c_char>, out: Ptr<*mut c_void>, version: i32, flags: u64, found: Ptr<u32>) -> Result {
    let name = name.text()?;
    ensure(!name.is_empty() && flags <= PER_THREAD_FORM)?;
    let form = |suffix: &str| exported_address(&format!("{name}{suffix}"));
    let address = (version >= 600).then(|| form("R0600")).flatten();
    let address = address.or_else(|| (flags == PER_THREAD_FORM).then(|| form("_spt")).flatten());
    let address = address.or_else(|| form(""));
    out.write(address.unwrap_or_default())?;
    found.offer(address.is_none().into());
    ensure(address.is_some())
}

/// The address of one of HIP's functions in the loaded stand-in, found through the loader as ROCm finds its own.
fn exported_address(name: &str) -> Option<*mut c_void> {
    let name = CString::new(name).ok()?;
    Call::from_export(&name)?;
    // SAFETY: the library is loaded already, and is never unloaded. Only an address is taken.
    unsafe {
        let library = Library::open(Some(format!("libamdhip64.so.{}", major())), libc::RTLD_LAZY | libc::RTLD_NOLOAD);
        library.ok()?.get::<*mut c_void>(name.as_bytes_with_nul()).ok().map(|address| *address)
    }
}
