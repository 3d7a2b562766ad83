//! Compiling kernel source at run time, through ROCm's `libhiprtc`.

use std::ffi::{CStr, CString, c_char, c_int, c_void};
use std::ptr::{null, null_mut};

use libloading::os::unix::Library;

use super::context::Context;
use crate::engine::{Error, Result};
use crate::hip::install;

type Program = *mut c_void;
type Strings = *const *const c_char;
type Create = unsafe extern "C" fn(*mut Program, *const c_char, *const c_char, c_int, Strings, Strings) -> c_int;
type Compile = unsafe extern "C" fn(Program, c_int, Strings) -> c_int;
type GetSize = unsafe extern "C" fn(Program, *mut usize) -> c_int;
type Get = unsafe extern "C" fn(Program, *mut u8) -> c_int;
type Destroy = unsafe extern "C" fn(*mut Program) -> c_int;

/// What the compiler's messages call the source.
const SOURCE_NAME: &CStr = c"source.hip";

impl Context {
    /// Compiles HIP source for this device, and gives a code object for [`load`](Self::load). `options` are the
    /// compiler's, such as `-DTILE=16`. It needs ROCm's `libhiprtc`, and no GPU.
    ///
    /// # Errors
    /// [`Error::Compile`] holds the compiler's messages.
    pub fn compile(&self, source: &str, options: &[&str]) -> Result<Vec<u8>> {
        let missing = "ROCm's libhiprtc was not found; install it, or set ROCM_PATH to its prefix";
        let library = install::hiprtc(None).ok_or_else(|| Error::Compile(missing.to_owned()))?;
        let text = |text: &str| {
            CString::new(text).map_err(|_| Error::Compile("the source or an option holds a NUL".to_owned()))
        };
        let target = format!("--offload-arch={}", self.device().target());
        let options = [target.as_str(), "-O3"].into_iter().chain(options.iter().copied()).map(text);
        Compilation::new(library, &text(source)?)?.run(&options.collect::<Result<Vec<_>>>()?)
    }
}

struct Compilation {
    library: &'static Library,
    program: Program,
}

impl Compilation {
    fn new(library: &'static Library, source: &CStr) -> Result<Self> {
        let mut compilation = Self { library, program: null_mut() };
        let create = compilation.function::<Create>(c"hiprtcCreateProgram")?;
        // SAFETY: it writes one handle, and copies the two strings.
        check(unsafe { create(&mut compilation.program, source.as_ptr(), SOURCE_NAME.as_ptr(), 0, null(), null()) })?;
        Ok(compilation)
    }

    fn function<F: Copy>(&self, name: &CStr) -> Result<F> {
        // SAFETY: each caller names a function of hiprtc's with its type, and the library stays loaded.
        let found = unsafe { self.library.get::<F>(name.to_bytes_with_nul()) };
        found
            .map(|function| *function)
            .map_err(|_| Error::Compile(format!("libhiprtc has no {}", name.to_string_lossy())))
    }

    fn run(&self, options: &[CString]) -> Result<Vec<u8>> {
        let options: Vec<_> = options.iter().map(|option| option.as_ptr()).collect();
        let compile = self.function::<Compile>(c"hiprtcCompileProgram")?;
        // SAFETY: the program is alive, and there are so many strings.
        if let Err(error) = check(unsafe { compile(self.program, options.len() as c_int, options.as_ptr()) }) {
            let log = self.output(c"hiprtcGetProgramLogSize", c"hiprtcGetProgramLog")?;
            let log = String::from_utf8_lossy(&log);
            let log = log.trim_end_matches(['\0', '\n']);
            return Err(if log.is_empty() { error } else { Error::Compile(log.to_owned()) });
        }
        self.output(c"hiprtcGetCodeSize", c"hiprtcGetCode")
    }

    fn output(&self, get_size: &CStr, get: &CStr) -> Result<Vec<u8>> {
        let mut size = 0;
        // SAFETY: it writes one size.
        check(unsafe { self.function::<GetSize>(get_size)?(self.program, &mut size) })?;
        // Versions differ in whether the size of a text counts its NUL.
        let mut bytes = vec![0; size + 1];
        // SAFETY: there is room for that size.
        check(unsafe { self.function::<Get>(get)?(self.program, bytes.as_mut_ptr()) })?;
        bytes.truncate(size);
        Ok(bytes)
    }
}

impl Drop for Compilation {
    fn drop(&mut self) {
        if let Some(destroy) =
            self.function::<Destroy>(c"hiprtcDestroyProgram").ok().filter(|_| !self.program.is_null())
        {
            // SAFETY: the program is alive, and is not used again.
            unsafe { destroy(&mut self.program) };
        }
    }
}

fn check(result: c_int) -> Result<()> {
    if result == 0 { Ok(()) } else { Err(Error::Compile(format!("libhiprtc failed with code {result}"))) }
}
