//! The HIP interception: turns an unmodified program's calls into the work of the process's engine.
//!
//! Each part imports only from those before it:
//!
//! | Part | Job |
//! |---|---|
//! | `system`, `config`, `function` | the loader, the calling convention and the real runtime; the options; a wrapped function |
//! | `routes`, `checker`, `output`, `journal` | whether every call is seen; the simulator's help; the report |
//! | `registry`, `pool`, `refusals` | the program's code; its freed blocks; failures that it has yet to hear of |
//! | `c_library` | the hooks that keep paged memory from failing system calls |
//! | `process`, `paging`, `on_host` | the engine, from the first call through `fork` to exit; its paged memory; managed memory that is not paged |
//! | `streams` | from a handle to the engine's stream; captures |
//! | `calls` | what is done around each class of HIP call |
//! | `attach` | how calls get here |
//! | `session` | what the C API needs of all that |

mod attach;
mod c_library;
mod calls;
mod checker;
mod config;
mod function;
mod journal;
mod on_host;
mod output;
mod paging;
mod pool;
mod process;
mod refusals;
mod registry;
mod routes;
mod session;
mod streams;
mod system;

use std::ffi::{CStr, c_void};

pub(crate) use self::calls::Amount;
pub use self::checker::{Simulator, set_simulator};
pub use self::paging::give_back_arguments;
pub(crate) use self::{refusals::Refusals, session::Session, session::fast_queue};
use crate::hip::REGISTER_TABLE;

/// The function behind the export `name`.
pub fn entry(name: &CStr) -> Option<*const c_void> {
    if name == REGISTER_TABLE {
        return Some(attach::table::register as *const c_void);
    }
    c_library::entry(name).or_else(|| attach::loader::wrapper(name)).or_else(|| attach::hooks::for_export(name))
}
