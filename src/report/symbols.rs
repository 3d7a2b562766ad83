//! A stack to the user's own line: the first frame that is not hipskip's or a library's.

use std::path::Path;

use addr2line::Loader;
use rustc_hash::FxHashMap;

use super::names::is_in_library_namespace;
use super::stack::CodeAddress;
use super::{Frame, Site};
use crate::code::demangle;

/// How the names of libraries' files start.
const LIBRARY_OBJECTS: [&str; 10] = [
    "libhipskip",
    "libamdhip64",
    "libkokkos",
    "libstdc++.",
    "libc++.",
    "libc.so",
    "libgcc_s.",
    "libgomp",
    "libomp",
    "ld-linux",
];
/// Parts of the paths of libraries' sources. Debug information that holds only lines names no namespaces.
const LIBRARY_SOURCES: [&str; 8] = [
    "/hipskip.h",
    "/hipskip.f90",
    "/Kokkos_",
    "/include/hip/",
    "/include/c++/",
    "/lib/clang/",
    "/rustc/",
    "/library/core/src/",
];
/// Headers under these folders are a library's. A program's own sources may well lie in a folder of such a name.
const LIBRARY_HEADER_FOLDERS: [&str; 3] = ["/thrust/", "/rocprim/", "/hipcub/"];
/// How the names of library functions start that have no namespace.
const LIBRARY_FUNCTIONS: [&str; 3] = ["hipskip_", "__hipskip_MOD_", "_start"];
/// The compiler's host function for a kernel, which stands at the kernel's line and not at the launch's.
const LAUNCH_STUB: &str = "__device_stub__";

/// The place in the user's code that led to a call.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct CallSite {
    /// The machine code that holds it.
    pub code: CodeAddress,
    /// Where it stands in the source.
    pub frame: Frame,
    /// The functions that it was inlined into, innermost first.
    pub inlined_into: Vec<Frame>,
}

/// Reads symbols and debug information, once for each file. A file that is gone or stripped tells nothing.
#[derive(Default)]
pub struct Symbolizer {
    files: FxHashMap<String, Option<Loader>>,
}

impl std::fmt::Debug for Symbolizer {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_set().entries(self.files.keys()).finish()
    }
}

impl Symbolizer {
    /// The innermost frame of `stack` that is the user's own, inlined or not. If none is, the innermost of all.
    pub fn call_site(&mut self, stack: &[CodeAddress]) -> CallSite {
        for code in stack.iter().filter(|code| !is_library_object(&code.object)) {
            let frames = self.frames(code);
            if let Some(first) = frames.iter().position(|frame| !is_library_frame(frame)) {
                return CallSite::new(code, &frames[first..]);
            }
        }
        let innermost = stack.iter().find(|code| !file_name(&code.object).starts_with("libhipskip"));
        innermost.or(stack.first()).map(|code| CallSite::new(code, &self.frames(code))).unwrap_or_default()
    }

    /// The functions at an address, innermost first. There is at least one, though nothing may be known of it.
    fn frames(&mut self, code: &CodeAddress) -> Vec<Frame> {
        let file = self.files.entry(code.object.clone()).or_insert_with(|| Loader::new(&code.object).ok());
        let Some(file) = file else {
            return vec![Frame::default()];
        };
        let mut frames = debug_frames(file, code.address);
        let mut outermost = frames.pop().unwrap_or_default();
        // The symbol table has the namespaces even where the debug information lacks them.
        outermost.function = file.find_symbol(code.address).map(readable).or(outermost.function);
        frames.push(outermost);
        frames
    }
}

impl CallSite {
    fn new(code: &CodeAddress, frames: &[Frame]) -> Self {
        Self { code: code.clone(), frame: frames[0].clone(), inlined_into: frames[1..].to_vec() }
    }
}

/// Fills in what each site's file tells about it.
pub(super) fn locate(sites: &mut [Site]) {
    let mut symbolizer = Symbolizer::default();
    for site in sites {
        let found = symbolizer.call_site(&std::mem::take(&mut site.stack));
        site.object = found.code.object;
        site.address = found.code.address;
        site.frame = found.frame;
        site.inlined_into = found.inlined_into;
    }
}

fn debug_frames(file: &Loader, address: u64) -> Vec<Frame> {
    let Ok(mut found) = file.find_frames(address) else {
        return Vec::new();
    };
    let mut frames = Vec::new();
    while let Ok(Some(frame)) = found.next() {
        frames.push(Frame {
            function: frame.function.and_then(|name| Some(readable(&name.raw_name().ok()?))),
            file: frame.location.as_ref().and_then(|location| location.file).map(str::to_owned),
            line: frame.location.and_then(|location| location.line),
        });
    }
    frames
}

fn readable(symbol: &str) -> String {
    match rustc_demangle::try_demangle(symbol) {
        Ok(rust) => format!("{rust:#}"),
        Err(_) => demangle(symbol).into_owned(),
    }
}

fn file_name(path: &str) -> &str {
    path.rsplit('/').next().unwrap_or(path)
}

fn is_library_object(path: &str) -> bool {
    LIBRARY_OBJECTS.iter().any(|start| file_name(path).starts_with(start))
}

fn is_library_frame(frame: &Frame) -> bool {
    frame.function.as_deref().is_some_and(is_library_function) || frame.file.as_deref().is_some_and(is_library_source)
}

fn is_library_function(name: &str) -> bool {
    is_in_library_namespace(name)
        || name.contains(LAUNCH_STUB)
        || LIBRARY_FUNCTIONS.iter().any(|start| name.starts_with(start))
}

fn is_library_source(path: &str) -> bool {
    let extension = Path::new(path).extension().and_then(|extension| extension.to_str());
    let is_header = matches!(extension, Some("h" | "hpp" | "inl"));
    LIBRARY_SOURCES.iter().any(|part| path.contains(part))
        || (is_header && LIBRARY_HEADER_FOLDERS.iter().any(|folder| path.contains(folder)))
}

#[cfg(test)]
mod tests {
    use std::fs;
    use std::process::Command;

    use super::*;
    use crate::report::stack::Stack;

    /// Two layers of a template library, of which one is always inlined.
    const HEADER: &str = "
        static inline __attribute__((always_inline)) void dispatch(void (*copy)(void*), void* out) { copy(out); }
        __attribute__((noinline)) static void cross_system(void (*copy)(void*), void* out) { dispatch(copy, out); }
        static inline __attribute__((always_inline)) void assign(void (*copy)(void*), void* out) {
            cross_system(copy, out);
        }";
    const PROGRAM: &str = "#include \"thrust/copy.h\"
        static inline __attribute__((always_inline)) void upload(void (*copy)(void*), void* out) {
            assign(copy, out);
        }
        void solve(void (*copy)(void*), void* out) {
            upload(copy, out);
        }";

    /// Builds `PROGRAM` with `flags`, and finds the site of the copy that it makes.
    fn site_of_copy(flags: &[&str]) -> CallSite {
        extern "C" fn copy(calls: &mut Vec<CodeAddress>) {
            *calls = Stack::capture().calls();
        }
        type Solve = unsafe extern "C" fn(extern "C" fn(&mut Vec<CodeAddress>), &mut Vec<CodeAddress>);

        let folder = tempfile::tempdir().unwrap();
        fs::create_dir(folder.path().join("thrust")).unwrap();
        fs::write(folder.path().join("thrust/copy.h"), HEADER).unwrap();
        fs::write(folder.path().join("solver.c"), PROGRAM).unwrap();
        let mut compiler = Command::new("cc");
        compiler.args(["-shared", "-fPIC", "-fno-optimize-sibling-calls", "solver.c", "-o", "solver.so"]);
        assert!(compiler.args(flags).current_dir(&folder).status().unwrap().success());

        let mut calls = Vec::new();
        // SAFETY: the library is the one above, and `Solve` is its function's type.
        unsafe {
            let library = libloading::Library::new(folder.path().join("solver.so")).unwrap();
            library.get::<Solve>(b"solve").unwrap()(copy, &mut calls);
        }
        Symbolizer::default().call_site(&calls)
    }

    #[test]
    fn the_site_is_the_user_s_line_behind_called_and_inlined_library_code() {
        for optimisation in ["-O0", "-O2"] {
            let site = site_of_copy(&["-g", optimisation]);
            assert_eq!(site.frame.function.as_deref(), Some("upload"), "{site:?}");
            assert_eq!(site.frame.file.as_deref().map(file_name), Some("solver.c"));
            assert_eq!(site.frame.line, Some(3));
            assert_eq!(site.inlined_into.iter().map(|frame| frame.line).collect::<Vec<_>>(), [Some(6)]);
        }
    }

    #[test]
    fn without_debug_information_namespaces_tell_the_library_s_frames() {
        let site = site_of_copy(&["-O2", "-Dcross_system=_ZN6Kokkos4Impl11DeepCopyHIPEPvPKvm"]);
        assert_eq!(site.frame, Frame { function: Some("solve".into()), file: None, line: None });
        assert_eq!(file_name(&site.code.object), "solver.so");
    }

    #[test]
    fn a_stack_of_libraries_alone_gives_the_caller_of_hipskip() {
        let code = |object: &str| CodeAddress { object: format!("/gone/{object}"), address: 16 };
        let mut stack = vec![code("libhipskip-core.so"), code("libkokkoscore.so.4"), code("libc.so.6")];
        assert_eq!(Symbolizer::default().call_site(&stack).code, stack[1]);
        stack.push(code("solver"));
        assert_eq!(Symbolizer::default().call_site(&stack).code, stack[3]);
        assert_eq!(Symbolizer::default().call_site(&[]), CallSite::default());
    }

    #[test]
    fn a_user_s_file_in_a_folder_named_after_a_library_is_still_the_user_s() {
        for path in ["/home/a/thrust/saxpy.hip", "/home/a/hipskip/examples/halo.cpp", "/src/hip/solver.h"] {
            assert!(!is_library_source(path), "{path}");
        }
        for path in ["/opt/rocm/include/hip/hip_runtime_api.h", "/usr/include/c++/12/vector", "/p/include/hipskip.hpp"]
        {
            assert!(is_library_source(path), "{path}");
        }
    }
}
