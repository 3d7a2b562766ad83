//! The wrappers themselves, in this process, on a made-up dispatch table.

use std::ffi::c_void;
use std::sync::Mutex;
use std::{mem, ptr};

use hipskip::hip::{Call, REGISTER_TABLE, RegisterTableFn, Status, Table, signature};
use hipskip::shim;

const KNOWN_SLOTS: usize = Table::Runtime.calls().len();

type Later = extern "C" fn(u8, f32, u64, f64, u64, u64, u64, u64, u64, Large, f32) -> u64;

#[derive(Debug)]
#[repr(C)]
struct Large([u64; 9]);

static CALLS: Mutex<Vec<String>> = Mutex::new(Vec::new());

extern "C" fn memset(to: *mut c_void, value: i32, size: usize) -> Status {
    CALLS.lock().unwrap().push(format!("{to:?} {value} {size}"));
    Status::NOT_READY
}

extern "C" fn later(a: u8, b: f32, c: u64, d: f64, e: u64, f: u64, g: u64, h: u64, i: u64, j: Large, k: f32) -> u64 {
    CALLS.lock().unwrap().push(format!("{:?}", (a, b, c, d, e, f, g, h, i, j.0[8], k)));
    7
}

#[test]
fn unknown_functions_keep_their_arguments() {
    let mut table = [0; 1 + KNOWN_SLOTS + 1];
    table[0] = size_of_val(&table);
    table[1 + Call::hipMemset.slot()] = memset as *const () as usize;
    table[1 + KNOWN_SLOTS] = later as *const () as usize;
    // SAFETY: the entry and the slots have these types, and the table has a dispatch table's form.
    let (wrapped_memset, wrapped_later) = unsafe {
        let register = mem::transmute::<*const c_void, RegisterTableFn>(shim::entry(REGISTER_TABLE).unwrap());
        register(Table::Runtime.name().as_ptr(), None, 70000, &mut table.as_mut_ptr().cast(), 1, &mut 0);
        (
            mem::transmute::<usize, signature::hipMemset>(table[1 + Call::hipMemset.slot()]),
            mem::transmute::<usize, Later>(table[1 + KNOWN_SLOTS]),
        )
    };
    assert_ne!(table[1 + KNOWN_SLOTS], later as *const () as usize);
    assert_eq!(wrapped_later(1, 2.5, 3, 4.5, 5, 6, 7, 8, 9, Large([10; 9]), 11.5), 7);

    for value in [1, 2] {
        // SAFETY: this `hipMemset` touches no memory.
        assert_eq!(unsafe { wrapped_memset(ptr::null_mut(), value, 8) }, Status::NOT_READY);
    }
    assert_eq!(*CALLS.lock().unwrap(), ["(1, 2.5, 3, 4.5, 5, 6, 7, 8, 9, 10, 11.5)", "0x0 1 8", "0x0 2 8"]);
}
