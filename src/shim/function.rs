//! One function of the runtime, as the shim wraps it.

use std::ffi::CStr;
use std::sync::Arc;

use crate::hip::{Call, Class, INERT_EXPORTS};

#[derive(Clone, Debug)]
pub struct Function {
    pub name: Arc<str>,
    /// The function; for a `_spt` one, its ordinary twin. `None` if its type is not known.
    pub call: Option<Call>,
    /// Its default stream is the calling thread's.
    pub per_thread: bool,
    pub class: Class,
}

impl Function {
    pub fn of(call: Call) -> Self {
        let twin = call.ordinary_twin();
        Self {
            name: call.name().into(),
            call: Some(twin.unwrap_or(call)),
            per_thread: twin.is_some(),
            class: call.class(),
        }
    }

    /// The function that the runtime exports as `symbol`.
    pub fn exported(symbol: &CStr) -> Self {
        Call::from_export(symbol).map_or_else(|| Self::unknown(&symbol.to_string_lossy()), Self::of)
    }

    /// A function whose type is not known. Unless it is listed as inert, it may do anything.
    pub fn unknown(name: &str) -> Self {
        let class = if INERT_EXPORTS.contains(&name) { Class::Inert } else { Class::Unknown };
        Self { name: name.into(), call: None, per_thread: false, class }
    }
}
