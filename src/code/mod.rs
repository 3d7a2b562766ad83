//! Bytes to kernels and their declared attributes.
//!
//! Each level is read only when asked for, and is cheap to clone:
//!
//! | Type | What it is |
//! |---|---|
//! | [`Container`] | A file or an image in memory, recognised by its content |
//! | [`Bundle`] | One translation unit in it: alternatives, of which a device runs one |
//! | [`Entry`] | One alternative, with the target it was built for |
//! | [`CodeObject`] | An entry once read: its kernels, and its [`Image`] if it has machine code |
//! | [`Kernel`] | Arguments, and a [`Body`]: where the machine code is, or what SPIR-V or bitcode says it does |
//!
//! ```no_run
//! # fn main() -> hipskip::code::Result<()> {
//! let file = hipskip::code::Container::open("kernels.hipfb")?;
//! for entry in file.select(&"gfx942:sramecc+:xnack-".parse()?)? {
//!     for kernel in entry.load()?.kernels() {
//!         println!("{} takes {} arguments", kernel.display_name(), kernel.args.len());
//!     }
//! }
//! # Ok(()) }
//! ```

mod bytes;
mod container;
mod descriptor;
mod elf;
mod error;
mod hsaco;
mod image;
mod kernel;
pub mod limits;
mod object;
mod portable;
mod summary;
mod target;
mod text;

pub use self::bytes::Bytes;
pub use self::container::{Bundle, Container, Entry};
pub use self::descriptor::{Descriptor, FloatMode, Preload, Sgprs};
pub use self::error::{Cause, Error, Result};
pub use self::image::{Image, Relocation, RelocationKind, Segment, Symbol, SymbolKind};
pub use self::kernel::{Access, AddressSpace, Arg, ArgKind, Body, Fact, Hidden, HiddenArg, Kernel, Qualifiers, Source};
pub use self::object::{CodeObject, Format};
pub use self::summary::{Atomic, PointerUse, Spaces, Summary, Usage, VariableUse};
pub use self::target::{Feature, Processor, Target};
pub use self::text::{Plain, demangle};
