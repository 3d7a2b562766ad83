//! The wrappers themselves, in this process, on a made-up dispatch table or the simulator.

use std::ffi::c_void;
use std::process::Command;
use std::sync::Mutex;
use std::{env, mem, ptr};

use hipskip::analysis::Prediction;
use hipskip::engine::Checker;
use hipskip::hip::{Call, MemcpyKind, REGISTER_TABLE, RegisterTableFn, Status, Table, signature};
use hipskip::plan::DeviceId;
use hipskip::report::Report;
use hipskip::shim;

use crate::rig::standin;
use crate::support::texts;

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

/// Panics when verification reads the device, which is in the middle of a confirmed copy.
#[derive(Debug)]
struct Faulty;

impl Checker for Faulty {
    fn read(&self, _: u64, _: &mut [u8]) -> bool {
        panic!("a fault inside the shim");
    }
}

impl shim::Simulator for Faulty {
    fn predict_next_launch(&self, _: u64, _: DeviceId, _: Prediction) {}

    fn report(&self) -> Report {
        Report::default()
    }
}

fn copy_through_a_faulty_shim(runtime: &str) {
    const SIZE: usize = 64 << 10;
    shim::set_simulator(&Faulty);
    let mut host = vec![1_u8; SIZE];
    let mut back = vec![0_u8; SIZE];
    let mut device = ptr::null_mut();
    // SAFETY: the library is a HIP runtime, the entries have these types, and both arrays have that size.
    unsafe {
        mem::forget(libloading::Library::new(runtime).unwrap());
        let entry = |call: Call| shim::entry(call.symbol()).unwrap();
        let allocate = mem::transmute::<*const c_void, signature::hipMalloc>(entry(Call::hipMalloc));
        let copy = mem::transmute::<*const c_void, signature::hipMemcpy>(entry(Call::hipMemcpy));
        assert_eq!(allocate(&mut device, SIZE), Status::SUCCESS);
        for step in 0..4 {
            host[0] = step;
            assert_eq!(copy(device, host.as_ptr().cast(), SIZE, MemcpyKind::HOST_TO_DEVICE), Status::SUCCESS);
            assert_eq!(copy(back.as_mut_ptr().cast(), device, SIZE, MemcpyKind::DEVICE_TO_HOST), Status::SUCCESS);
            assert!(back == host, "step {step}");
        }
    }
}

/// A panic is for good, so the test runs again in a process of its own.
#[test]
fn a_panic_means_pass_through() {
    if let Ok(runtime) = env::var("FAULTY_SHIM_RUNTIME") {
        return copy_through_a_faulty_shim(&runtime);
    }
    let mut again = Command::new(env::current_exe().unwrap());
    again.args(["--exact", "wrappers::a_panic_means_pass_through", "--nocapture"]);
    let output = again.env("FAULTY_SHIM_RUNTIME", standin(6)).env("HIPSKIP_VERIFY", "1").output().unwrap();
    let (stdout, stderr) = texts(&output);
    assert!(output.status.success(), "{stdout}{stderr}");
    assert_eq!(stderr.matches("a fault inside the shim").count(), 1, "{stderr}");
    assert!(stderr.contains("hipskip failed internally"), "{stderr}");
}
