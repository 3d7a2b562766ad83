//! The ways by which calls reach the runtime, and whether the shim sees them all.

use std::ffi::CStr;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};

use rustc_hash::FxHashSet;

use super::system::loaded::{self, Object};
use crate::hip::Call;

/// ROCm's own libraries, which use HSA only on HIP's behalf or to watch it.
const ROCM_ITSELF: [&[u8]; 8] = [
    b"libamdhip64",
    b"libhiprtc",
    b"libhsa-",
    b"libhsakmt",
    b"libamd_comgr",
    b"librocprofiler",
    b"libroctracer",
    b"librocm-debug-agent",
];
/// Transports and runtimes that write device memory through HSA, however they come by its functions.
const HSA_USERS: [&[u8]; 5] =
    [b"librccl", b"libuct_rocm", b"libucm_rocm", b"libmpi_gtl_hsa", b"libomptarget.rtl.amdgpu"];

static TABLE_HOOKED: AtomicBool = AtomicBool::new(false);
static BYPASS: OnceLock<String> = OnceLock::new();

pub fn set_table_hooked() {
    TABLE_HOOKED.store(true, Ordering::Release);
}

/// Whether every caller of the runtime, however it found it, comes through the shim.
pub fn table_is_hooked() -> bool {
    TABLE_HOOKED.load(Ordering::Acquire)
}

pub fn attachment() -> &'static str {
    if table_is_hooked() { "dispatch table" } else { "exported symbols" }
}

/// Notes that some caller may reach the runtime's exports and not the shim's.
pub fn note_bypass(reason: impl FnOnce() -> String) {
    BYPASS.get_or_init(reason);
}

/// Why some calls may go unseen.
pub fn bypass() -> Option<String> {
    if table_is_hooked() {
        return None;
    }
    // Behind the C library, it would not be asked for `dlsym`, and earlier objects may be bound already.
    let is_late = || !comes_before(|object| object.soname() == b"libc.so.6");
    let late = || is_late().then(|| "libhipskip.so was loaded too late to see every caller; preload it".to_owned());
    misordered().or_else(|| BYPASS.get().cloned()).or_else(late)
}

/// Why not even linked callers are seen.
pub fn misordered() -> Option<String> {
    let remedy = "HIP's runtime comes before libhipskip.so, so calls go past it; link -lhipskip ahead of -lamdhip64, or \
                  preload libhipskip.so";
    (!table_is_hooked() && !comes_before(|object| object.is_runtime())).then(|| remedy.to_owned())
}

/// Whether the front was loaded, and before any such object.
pub fn comes_before(other: impl Fn(&Object<'_>) -> bool) -> bool {
    loaded::find_map(|object| (object.is_front() || other(object)).then(|| object.is_front())).unwrap_or(false)
}

pub fn runtime_is_loaded() -> bool {
    loaded::find_map(|object| object.is_runtime().then_some(())).is_some()
}

pub fn is_rocm_itself(object: &Object<'_>) -> bool {
    ROCM_ITSELF.iter().any(|name| object.soname().starts_with(name))
}

pub fn is_hsa(function: &CStr) -> bool {
    function.to_bytes().starts_with(b"hsa_")
}

pub fn uses_hsa(object: &Object<'_>) -> String {
    let name = if object.path.is_empty() { "the program".into() } else { String::from_utf8_lossy(object.soname()) };
    format!("{name} uses HSA directly, so it can use device memory unseen")
}

/// The [`situation`] in which the loaded objects were last looked at.
static SURVEYED: AtomicU64 = AtomicU64::new(0);

/// Changes when an object is loaded or unloaded, or a bypass is noted.
fn situation() -> u64 {
    loaded::find_map(|object| Some(object.generation)).unwrap_or(0) << 1 | u64::from(BYPASS.get().is_some())
}

pub fn survey_is_due() -> bool {
    SURVEYED.load(Ordering::Acquire) != situation()
}

/// The loaded objects that have been looked at.
#[derive(Debug, Default)]
pub struct Survey {
    /// By base address and path.
    examined: FxHashSet<(u64, Vec<u8>)>,
    obstacle: Option<String>,
}

impl Survey {
    /// Any reason not to trust what the shim sees, and what to call once that has been acted on.
    pub fn look(&mut self) -> (Option<String>, impl FnOnce() + use<>) {
        let situation = situation();
        let mut runtimes = 0;
        let mut examine_new = |object: &Object<'_>| {
            runtimes += usize::from(object.is_runtime());
            if runtimes > 1 {
                return Some("two copies of HIP's runtime are loaded".into());
            }
            self.examined.insert((object.base, object.path.to_bytes().into())).then(|| examine(object))?
        };
        self.obstacle = self.obstacle.take().or_else(bypass).or_else(|| loaded::find_map(&mut examine_new));
        (self.obstacle.clone(), move || SURVEYED.store(situation, Ordering::Release))
    }
}

fn examine(object: &Object<'_>) -> Option<String> {
    if is_rocm_itself(object) || object.is_core() {
        return None;
    }
    if HSA_USERS.iter().any(|name| object.soname().starts_with(name)) {
        return Some(uses_hsa(object));
    }
    object.imports().find_map(|name| match name.to_bytes() {
        _ if is_hsa(name) => Some(uses_hsa(object)),
        [b'h', b'i', b'p', b'A'..=b'Z', ..] if escapes_the_front(name) => {
            Some(format!("the program calls {}, which this hipskip does not know", name.to_string_lossy()))
        }
        _ => None,
    })
}

fn escapes_the_front(name: &CStr) -> bool {
    let defines = |wanted: fn(&Object<'_>) -> bool| {
        loaded::find_map(|object| if wanted(object) { object.function(name) } else { None }).is_some()
    };
    // A hooked table does not help: a later HIP may export a function that has no slot.
    Call::from_export(name).is_none() && defines(|object| object.is_runtime()) && !defines(|object| object.is_front())
}
