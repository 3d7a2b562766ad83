//! Why some bytes have to move: cheap to keep for each range, and put into words only for the report.

use std::sync::Arc;

use crate::analysis::Cause;
use crate::code::demangle;
use crate::report::{Kept, Reason};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Why {
    pub reason: Reason,
    pub culprit: Culprit,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Culprit {
    Nobody,
    /// A HIP function.
    Call(&'static str),
    /// A kernel by its mangled name, and its argument if one leads to the bytes.
    Kernel(Arc<str>, Option<usize>),
    /// A kernel, and what the analysis could not follow in it.
    Instruction(Arc<str>, Arc<Cause>),
}

impl From<Reason> for Why {
    fn from(reason: Reason) -> Self {
        Self { reason, culprit: Culprit::Nobody }
    }
}

impl Why {
    pub fn call(reason: Reason, name: &'static str) -> Self {
        Self { reason, culprit: Culprit::Call(name) }
    }

    pub fn explain(&self, bytes: u64) -> Kept {
        let (kernel, argument) = match &self.culprit {
            Culprit::Kernel(name, argument) => (Some(demangle(name).into_owned()), *argument),
            Culprit::Instruction(name, _) => (Some(demangle(name).into_owned()), None),
            Culprit::Nobody | Culprit::Call(_) => (None, None),
        };
        let who = match (&self.culprit, &kernel) {
            (_, Some(kernel)) => format!("kernel {kernel}"),
            (Culprit::Call(name), _) => (*name).to_owned(),
            _ => "work that was not analysed".to_owned(),
        };
        let through = argument.map(|index| format!(" through argument {index}")).unwrap_or_default();
        let detail = match &self.culprit {
            Culprit::Instruction(_, cause) => format!(" ({cause})"),
            _ => String::new(),
        };
        let (why, fix): (String, _) = match self.reason {
            Reason::NoRepeatSeen => ("these bytes were not seen to repeat".into(), None),
            Reason::FillsShadow => ("the range had just begun to repeat, and this filled its shadow".into(), None),
            Reason::Freed => (
                "the same bytes go to memory that is freed and allocated again each time".into(),
                Some("keep the allocation between calls"),
            ),
            Reason::HostChanged => ("the host changed these bytes".into(), None),
            Reason::KernelWrote => (
                format!("{who} wrote these bytes{through}"),
                Some("if the host does not need them between launches, leave them on the device"),
            ),
            Reason::KernelMayWrite => (
                format!("{who} may write these bytes{through}"),
                Some(
                    "if it only reads them, declare the argument `const __restrict__`; if it writes elsewhere, mask or \
                     clamp the index so that the store has a bound",
                ),
            ),
            Reason::UnknownWrite => (
                format!("{who} may write any allocation{detail}"),
                Some("pass the pointers that it writes through as arguments, instead of loading them from memory"),
            ),
            Reason::Volatile => (
                format!("{who} takes this memory as volatile{through}"),
                Some("drop `volatile` if nothing outside the kernel changes the memory"),
            ),
            Reason::CallWrote => (format!("{who} wrote these bytes"), None),
            Reason::UnmodelledCall => (
                format!("{who} may have changed any device memory"),
                Some("use plain launches and linear or 2D copies between the copies that repeat"),
            ),
            Reason::UnfinishedWork => (
                "unfinished work could still change one side".into(),
                Some("queue the copy before the kernels, or after waiting for the streams that use its memory"),
            ),
            Reason::NotWorthComparing => ("comparing would cost more than copying".into(), None),
            Reason::ShadowCap => ("shadow memory was at its cap".into(), Some("raise HIPSKIP_SHADOW_LIMIT")),
            Reason::NotTracked => {
                ("only linear copies between host memory and the current device's own memory are skipped".into(), None)
            }
            Reason::Exported => (format!("{who} shared this memory with others"), None),
            Reason::Capture => ("a stream was being captured".into(), None),
            Reason::Off => ("skipping was off".into(), None),
        };
        Kept { reason: self.reason, bytes, kernel, argument, why, fix: fix.map(str::to_owned) }
    }
}
