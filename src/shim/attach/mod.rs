//! How calls come to the shim: through the front's exports, the runtime's dispatch table, or a look-up by name.

pub mod hooks;
pub mod loader;
pub mod table;
