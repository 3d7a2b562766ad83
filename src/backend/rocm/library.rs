//! Finding `libamdhip64`, and the functions that the back end takes from it.

use std::ffi::c_void;

use libloading::os::unix::{Library, RTLD_LAZY};

use crate::backend::{Error, Result};
use crate::hip::install::NAMES;
use crate::hip::{Call, signature};

macro_rules! functions {
    ($($name:ident,)*) => {
        /// The functions that the back end calls. Every version from 5 to 7 has them all.
        #[allow(non_snake_case, reason = "each is named after its function")]
        #[derive(Debug, Clone, Copy)]
        pub(super) struct Functions {
            $(pub $name: signature::$name,)*
            /// A stand-in for the runtime need not have it.
            pub hipStreamCreateWithPriority: Option<signature::hipStreamCreateWithPriority>,
        }

        impl Functions {
            /// # Safety
            /// `find` gives HIP's own function for each call, and the functions are never unloaded.
            pub unsafe fn bind(library: &str, find: &dyn Fn(Call) -> Option<*const c_void>) -> Result<Self> {
                let require = |call: Call| {
                    find(call).filter(|function| !function.is_null()).ok_or_else(|| Error::BadLibrary {
                        library: library.to_owned(),
                        problem: format!("it has no {}", call.name()),
                    })
                };
                // SAFETY: the caller vouches that each address is that of the function with this signature.
                unsafe {
                    Ok(Self {
                        $($name: std::mem::transmute::<*const c_void, signature::$name>(require(Call::$name)?),)*
                        hipStreamCreateWithPriority: require(Call::hipStreamCreateWithPriority).ok().map(|function| {
                            std::mem::transmute::<*const c_void, signature::hipStreamCreateWithPriority>(function)
                        }),
                    })
                }
            }
        }

        /// The library that the program was linked with. `hip-sys` finds it for the linker. Its declarations are not
        /// used: they make HIP's codes Rust enums, in which a code from a newer runtime is undefined behaviour.
        #[cfg(feature = "link-hip")]
        pub(super) fn open() -> Result<(String, Functions)> {
            use hip_sys as _;
            #[allow(clashing_extern_declarations, reason = "only the addresses are taken")]
            unsafe extern "C" {
                $(fn $name();)*
                fn hipStreamCreateWithPriority();
            }
            let find = |call| match call {
                $(Call::$name => Some($name as *const c_void),)*
                Call::hipStreamCreateWithPriority => Some(hipStreamCreateWithPriority as *const c_void),
                _ => None,
            };
            // SAFETY: the linker bound each name to HIP's function.
            Ok(("libamdhip64".to_owned(), unsafe { Functions::bind("libamdhip64", &find) }?))
        }
    };
}

functions! {
    hipDeviceSynchronize,
    hipEventCreateWithFlags,
    hipEventDestroy,
    hipEventElapsedTime,
    hipEventQuery,
    hipEventRecord,
    hipEventSynchronize,
    hipFree,
    hipGetDevice,
    hipGetDeviceCount,
    hipGetDeviceProperties,
    hipGetLastError,
    hipHostFree,
    hipHostMalloc,
    hipHostRegister,
    hipHostUnregister,
    hipMalloc,
    hipMemGetAddressRange,
    hipMemRangeGetAttribute,
    hipMemcpy2DAsync,
    hipMemcpyAsync,
    hipMemsetAsync,
    hipModuleGetFunction,
    hipModuleGetGlobal,
    hipModuleLaunchKernel,
    hipModuleLoadData,
    hipModuleUnload,
    hipPointerGetAttributes,
    hipRuntimeGetVersion,
    hipSetDevice,
    hipStreamCreateWithFlags,
    hipStreamDestroy,
    hipStreamWaitEvent,
}

/// The library's name and functions. One that the process has already comes first, since two runtimes cannot share a
/// GPU's pointers or streams.
#[cfg(not(feature = "link-hip"))]
pub(super) fn open() -> Result<(String, Functions)> {
    use std::path::PathBuf;

    use crate::hip::install::{USUAL_PREFIX, folders, named_prefixes};

    let prefixes = named_prefixes();
    // The empty folder stands for the loader's path.
    let searched = prefixes.iter().flat_map(folders).chain([PathBuf::new()]).chain(folders(USUAL_PREFIX));
    let candidates = (NAMES.map(|name| (PathBuf::from(name), RTLD_LAZY | libc::RTLD_NOLOAD)).into_iter())
        .chain(searched.flat_map(|folder| NAMES.map(|name| (folder.join(name), RTLD_LAZY))));

    let mut tried: Vec<String> = prefixes.iter().map(|prefix| prefix.display().to_string()).collect();
    tried.extend(["the loader's path", USUAL_PREFIX].map(String::from));
    for (path, flags) in candidates {
        // SAFETY: the initialisers of ROCm's runtime are sound, and it is never unloaded.
        match unsafe { Library::open(Some(&path), flags) } {
            Ok(library) => {
                let (name, library) = (path.display().to_string(), std::mem::ManuallyDrop::new(library));
                // SAFETY: the symbol is taken as a bare address.
                let find = |call: Call| unsafe { library.get::<*const c_void>(call.symbol()) }.ok().map(|found| *found);
                // SAFETY: these are the exports of a library that stays loaded.
                return unsafe { Functions::bind(&name, &find) }.map(|functions| (name, functions));
            }
            Err(_) if flags != RTLD_LAZY => {}
            Err(error) => {
                // A library that is there and fails to load, for want of another perhaps, is worth naming. One under
                // a prefix is the one that was asked for, so no other takes its place.
                let said = std::error::Error::source(&error).map_or_else(|| error.to_string(), ToString::to_string);
                if prefixes.iter().any(|prefix| path.starts_with(prefix)) && path.exists() {
                    return Err(Error::BadLibrary { library: path.display().to_string(), problem: said });
                } else if !said.starts_with(&format!("{}: cannot open", path.display())) {
                    tried.push(format!("{}, which failed to load: {said}", path.display()));
                }
            }
        }
    }
    Err(Error::NoLibrary { tried })
}

/// A function that the back end does not need, from a runtime that the process has loaded.
pub(super) fn loaded_function(call: Call) -> Option<*const c_void> {
    NAMES.iter().find_map(|name| {
        // SAFETY: nothing is loaded, and the symbol is taken as a bare address in a library that stays loaded.
        unsafe {
            let library = Library::open(Some(*name), RTLD_LAZY | libc::RTLD_NOLOAD).ok()?;
            library.get::<*const c_void>(call.symbol()).ok().map(|found| *found)
        }
    })
}
