//! The return addresses above an intercepted call.
//!
//! Nothing here takes the dynamic loader's main lock, so it works in a library's constructor, and beside a thread that
//! is inside `dlopen`. That rules out the C library's `backtrace`, which loads the unwinder on first use, and `dladdr`.

use std::ffi::{CStr, OsStr, c_int, c_void};
use std::os::unix::ffi::OsStrExt;
use std::{env, path, slice};

use serde::{Deserialize, Serialize};

/// Enough to climb out of a template library that was compiled without optimisation.
const MAX_FRAMES: usize = 40;

/// Return addresses, innermost first. Equal stacks are the same way to a call, so a stack can key a table.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Stack {
    len: usize,
    return_addresses: [u64; MAX_FRAMES],
}

/// A call instruction, named in a way that outlasts the process.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct CodeAddress {
    /// The executable or library that holds it. Empty for code that was made at run time.
    pub object: String,
    /// Its address in that file, as `addr2line` takes it.
    pub address: u64,
}

impl Stack {
    /// No frame at all.
    pub const EMPTY: Self = Self { len: 0, return_addresses: [0; MAX_FRAMES] };

    /// Only the immediate caller, for a call that is too cheap to be worth a walk.
    pub fn caller(return_address: u64) -> Self {
        let mut stack = Self::EMPTY;
        stack.push(return_address);
        stack
    }

    /// This thread's stack, from the frame that `return_address` leads back to. It allocates nothing.
    pub fn capture_from(return_address: u64) -> Self {
        let stack = Walk::run(Some(return_address));
        if stack.len == 0 { Self::caller(return_address) } else { stack }
    }

    /// This thread's stack, with hipskip's own frames, for a caller whose return address is not at hand.
    pub fn capture() -> Self {
        Walk::run(None)
    }

    /// The calls that the frames made. Ask while they are on the stack, since a library may be unloaded later.
    pub fn calls(&self) -> Vec<CodeAddress> {
        // A return address may already belong to the next line, or the next function.
        self.return_addresses[..self.len].iter().map(|address| CodeAddress::of(address.wrapping_sub(1))).collect()
    }

    fn push(&mut self, return_address: u64) {
        self.return_addresses[self.len] = return_address;
        self.len += 1;
    }
}

// The unwinder that Rust's standard library links. It reads `.eh_frame`, so programs need no frame pointers.
unsafe extern "C" {
    fn _Unwind_Backtrace(visit: unsafe extern "C" fn(*mut c_void, *mut c_void) -> c_int, state: *mut c_void) -> c_int;
    fn _Unwind_GetIP(frame: *mut c_void) -> u64;
}
const CONTINUE: c_int = 0;
const STOP: c_int = 4;

struct Walk {
    /// Frames are dropped until this return address turns up.
    awaited: Option<u64>,
    stack: Stack,
}

impl Walk {
    fn run(first: Option<u64>) -> Stack {
        let mut walk = Self { awaited: first, stack: Stack::EMPTY };
        // SAFETY: `visit` takes its state for a `Walk`, and does not keep it.
        unsafe { _Unwind_Backtrace(Self::visit, (&raw mut walk).cast()) };
        walk.stack
    }

    unsafe extern "C" fn visit(frame: *mut c_void, walk: *mut c_void) -> c_int {
        // SAFETY: `walk` is what `run` passed.
        let walk = unsafe { &mut *walk.cast::<Self>() };
        // SAFETY: `frame` comes from the unwinder.
        let return_address = unsafe { _Unwind_GetIP(frame) };
        if return_address == 0 {
            return STOP;
        }
        if walk.awaited.is_some_and(|awaited| awaited != return_address) {
            return CONTINUE;
        }
        walk.awaited = None;
        walk.stack.push(return_address);
        if walk.stack.len == MAX_FRAMES { STOP } else { CONTINUE }
    }
}

impl CodeAddress {
    fn of(address: u64) -> Self {
        let mut place = Self { object: String::new(), address };
        // SAFETY: `rebase` takes its state for a `CodeAddress`, and does not keep it.
        unsafe { libc::dl_iterate_phdr(Some(Self::rebase), (&raw mut place).cast()) };
        place
    }

    /// If `object` holds the address, makes the address relative to it and ends the search.
    unsafe extern "C" fn rebase(object: *mut libc::dl_phdr_info, _: usize, place: *mut c_void) -> c_int {
        // SAFETY: `place` is what `of` passed.
        let place = unsafe { &mut *place.cast::<Self>() };
        // SAFETY: the loader describes an object that stays mapped during this call.
        let object = unsafe { &*object };
        // SAFETY: so do its program headers.
        let headers = unsafe { slice::from_raw_parts(object.dlpi_phdr, object.dlpi_phnum.into()) };
        let address = place.address.wrapping_sub(object.dlpi_addr);
        let mut segments = headers.iter().filter(|header| header.p_type == libc::PT_LOAD);
        if !segments.any(|segment| address.wrapping_sub(segment.p_vaddr) < segment.p_memsz) {
            return 0;
        }
        // SAFETY: and so does its name, which is empty for the main program.
        let name = unsafe { CStr::from_ptr(object.dlpi_name) }.to_bytes();
        let path = if name.is_empty() { env::current_exe() } else { path::absolute(OsStr::from_bytes(name)) };
        *place = Self { object: path.unwrap_or_default().to_string_lossy().into_owned(), address };
        1
    }
}

#[cfg(test)]
mod tests {
    use std::hint::black_box;
    use std::process::Command;
    use std::sync::Barrier;
    use std::{fs, thread};

    use super::*;

    /// Calls `innermost` under `depth` more frames, which all return to one address.
    #[inline(never)]
    fn nested<T>(depth: usize, innermost: &dyn Fn() -> T) -> T {
        let result = if depth == 0 { black_box(innermost)() } else { nested(depth - 1, innermost) };
        black_box(result)
    }

    fn repeated_address() -> u64 {
        nested(2 * MAX_FRAMES, &Stack::capture).return_addresses[MAX_FRAMES - 1]
    }

    #[test]
    fn a_deep_stack_is_cut_off() {
        assert_eq!(nested(1000, &Stack::capture).len, MAX_FRAMES);
    }

    #[test]
    fn a_walk_starts_at_the_given_frame_and_goes_outward() {
        let address = repeated_address();
        let stack = nested(5, &|| Stack::capture_from(address));
        assert_eq!(stack.return_addresses[..5], [address; 5]);
        assert!(stack.len > 5 && stack.return_addresses[5] != address);
    }

    #[test]
    fn a_frame_that_the_unwinder_cannot_reach_is_still_the_caller() {
        assert_eq!(Stack::capture_from(0x1234), Stack::caller(0x1234));
    }

    #[test]
    fn a_stack_is_captured_and_named_while_another_thread_holds_the_loader_s_lock() {
        static MEETING: Barrier = Barrier::new(2);
        extern "C" fn constructor() {
            MEETING.wait();
            MEETING.wait();
        }
        let folder = tempfile::tempdir().unwrap();
        let address = constructor as *const () as usize;
        let source = format!("__attribute__((constructor)) void start(void) {{ ((void (*)(void)){address:#x})(); }}");
        fs::write(folder.path().join("slow.c"), source).unwrap();
        let mut compiler = Command::new("cc");
        assert!(
            compiler.args(["-shared", "-fPIC", "slow.c", "-oslow.so"]).current_dir(&folder).status().unwrap().success()
        );

        // SAFETY: the library is the one above.
        let loading = thread::spawn(move || unsafe { libloading::Library::new(folder.path().join("slow.so")) }.is_ok());
        MEETING.wait();
        let calls = Stack::capture().calls();
        MEETING.wait();
        assert!(loading.join().unwrap());
        assert!(calls.len() > 1);
    }

    #[test]
    fn calls_are_named_by_file_and_offset() {
        let own = &Stack::caller(repeated_address()).calls()[0];
        let program = env::current_exe().unwrap();
        assert_eq!(own.object, program.to_str().unwrap());
        assert!(own.address < program.metadata().unwrap().len());

        let in_library = &Stack::caller(libc::getpid as *const () as u64 + 1).calls()[0];
        assert!(in_library.object.ends_with("/libc.so.6"), "{in_library:?}");
        assert_eq!(Stack::caller(0x11).calls(), [CodeAddress { object: String::new(), address: 0x10 }]);
    }
}
