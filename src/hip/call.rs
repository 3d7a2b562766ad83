//! HIP's functions by name, type and place in the dispatch tables.

use std::ffi::{CStr, c_char, c_void};
use std::sync::LazyLock;

use rustc_hash::FxHashMap;

use super::*;

macro_rules! class {
    (PerThread($twin:ident)) => {
        Call::$twin.class()
    };
    ($class:ident) => {
        Class::$class
    };
}

macro_rules! declare {
    ($([$class:ident $(($twin:ident))?] fn $name:ident($($parameter:ident: $type:ty),*) $(-> $result:ty)?;)*) => {
        /// A function that has a slot in one of HIP's dispatch tables. `call as usize` indexes [`Call::ALL`].
        #[allow(missing_docs, non_camel_case_types, reason = "each is named after its function")]
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        #[allow(clippy::enum_variant_names, reason = "they are HIP's names")]
        pub enum Call {
            $($name,)*
        }

        impl Call {
            /// The compiler's table, then the runtime's, each in slot order.
            pub const ALL: &[Self] = &[$(Self::$name),*];
            const NAMES: &[&str] = &[$(concat!(stringify!($name), "\0")),*];

            /// What the function can do.
            pub const fn class(self) -> Class {
                match self { $(Self::$name => class!($class $(($twin))?),)* }
            }

            /// For a `_spt` function, the one that has the same parameters and takes the null stream for the default.
            pub const fn ordinary_twin(self) -> Option<Self> {
                match self {
                    $($(Self::$name => Some(Self::$twin),)?)*
                    _ => None,
                }
            }
        }

        /// The type of a pointer to each function.
        #[allow(missing_docs, non_camel_case_types, reason = "each is named after its function")]
        pub mod signature {
            use super::*;

            $(pub type $name = unsafe extern "C" fn($($parameter: $type),*) $(-> $result)?;)*
        }
    };
}

functions!(declare);

/// Exports that are another name for a function.
const ALIASES: [(&CStr, Call); 6] = [
    (c"hipChooseDeviceR0000", Call::hipChooseDevice),
    (c"hipGetDevicePropertiesR0000", Call::hipGetDeviceProperties),
    (c"_Z22hipCreateSurfaceObjectPP13__hip_surfacePK15hipResourceDesc", Call::hipCreateSurfaceObject),
    (c"_Z23hipDestroySurfaceObjectP13__hip_surface", Call::hipDestroySurfaceObject),
    (
        c"_Z24hipExtModuleLaunchKernelP18ihipModuleSymbol_tjjjjjjmP12ihipStream_tPPvS4_P11ihipEvent_tS6_j",
        Call::hipExtModuleLaunchKernel,
    ),
    (
        c"_Z24hipHccModuleLaunchKernelP18ihipModuleSymbol_tjjjjjjmP12ihipStream_tPPvS4_P11ihipEvent_tS6_",
        Call::hipHccModuleLaunchKernel,
    ),
];

impl Call {
    /// How many functions there are.
    pub const COUNT: usize = Self::ALL.len();
    const FIRST_OF_RUNTIME: usize = Self::hipApiName as usize;

    /// The function behind an export of `libamdhip64`, under any of its names. Some exports, such as those of
    /// `hiprtc`, are in no table.
    pub fn from_export(symbol: &CStr) -> Option<Self> {
        static BY_SYMBOL: LazyLock<FxHashMap<&CStr, Call>> =
            LazyLock::new(|| Call::ALL.iter().map(|&call| (call.symbol(), call)).chain(ALIASES).collect());
        BY_SYMBOL.get(symbol).copied()
    }

    /// The function's name.
    pub fn name(self) -> &'static str {
        Self::NAMES[self as usize].trim_end_matches('\0')
    }

    /// The function's name, for `dlsym`.
    pub fn symbol(self) -> &'static CStr {
        CStr::from_bytes_with_nul(Self::NAMES[self as usize].as_bytes()).expect("names end in a NUL")
    }

    /// The table that holds the function.
    pub const fn table(self) -> Table {
        if (self as usize) < Self::FIRST_OF_RUNTIME { Table::Compiler } else { Table::Runtime }
    }

    /// The function's place among the pointers of its table.
    pub const fn slot(self) -> usize {
        match self.table() {
            Table::Compiler => self as usize,
            Table::Runtime => self as usize - Self::FIRST_OF_RUNTIME,
        }
    }
}

/// A dispatch table, through which each export of HIP 6.1 and later jumps: a `usize` that holds the size of the whole
/// table in bytes, then one function pointer for each slot. An older runtime's table ends early, a newer one's late.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Table {
    /// The functions that only compiler-generated code calls.
    Compiler,
    /// All others.
    Runtime,
}

impl Table {
    /// The name under which the table is offered to tools.
    pub const fn name(self) -> &'static CStr {
        match self {
            Self::Compiler => c"hip_compiler",
            Self::Runtime => c"hip",
        }
    }

    /// The table's known functions, in slot order.
    pub const fn calls(self) -> &'static [Call] {
        let (compiler, runtime) = Call::ALL.split_at(Call::FIRST_OF_RUNTIME);
        match self {
            Self::Compiler => compiler,
            Self::Runtime => runtime,
        }
    }
}

/// The function, of type [`RegisterTableFn`], to which HIP 6.2 and later offer each table before its first use.
pub const REGISTER_TABLE: &CStr = c"rocprofiler_register_library_api_table";

/// Returns the version of the library that offers a table; its address shows which library that is.
pub type ImportFn = Option<unsafe extern "C" fn() -> u32>;

/// Receives `count` tables and may overwrite their slots. `version` is 10000 × major + 100 × minor + patch.
pub type RegisterTableFn = unsafe extern "C" fn(
    name: *const c_char,
    import: ImportFn,
    version: u32,
    tables: *mut *mut c_void,
    count: u64,
    id: *mut u64,
) -> i32;

const _: () = assert!(Call::hipFree.slot() == 90 && Call::hipModuleLaunchKernel.slot() == 308);
