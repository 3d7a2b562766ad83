//! Why bytes were copied, in words, and what the program could do about it.

use serde::{Deserialize, Serialize};

use super::names::short_name;
use crate::plan::{Decision, Reason, length};

/// Bytes of a [`Site`](super::Site) that were copied for one reason.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Kept {
    /// The kind of reason.
    pub reason: Reason,
    /// How many bytes.
    pub bytes: u64,
    /// The demangled kernel behind it, if one is.
    pub kernel: Option<String>,
    /// The index of that kernel's argument, from 0.
    pub argument: Option<usize>,
    /// The reason in words.
    pub why: String,
    /// What would let the copy go, if anything would.
    pub fix: Option<String>,
}

impl Kept {
    /// The bytes of one decision.
    pub fn of(decision: &Decision) -> Self {
        Self::new(decision.reason, decision.work.as_deref(), decision.argument, length(&decision.bytes))
    }

    /// `work` is the kernel or the call behind the reason.
    pub(super) fn new(reason: Reason, work: Option<&str>, argument: Option<usize>, bytes: u64) -> Self {
        let through = argument.map(|index| format!(" through argument {index}")).unwrap_or_default();
        let about_kernel = |kernel: &str| match reason {
            Reason::KernelWrote => Some(format!("kernel {kernel} wrote these bytes{through}")),
            Reason::KernelMayWrite => Some(format!("kernel {kernel} may write these bytes{through}")),
            Reason::UnknownWrite => Some(format!("kernel {kernel} has a store with no proved bound")),
            Reason::MayBeRead => Some(format!("kernel {kernel} may read these bytes{through}")),
            Reason::MayBePartlyWritten => {
                Some(format!("kernel {kernel} is not proved to write all of these bytes{through}"))
            }
            _ => None,
        };
        let about_call = |call: &str| match reason {
            Reason::CallWrote => Some(format!("{call} wrote these bytes")),
            Reason::UnmodelledCall => Some(format!("{call} may have changed any device memory")),
            Reason::UnknownAccess => {
                Some(format!("{} has an access with no proved bound, which may reach these bytes", short_name(call)))
            }
            _ => None,
        };
        let of_kernel = work.and_then(about_kernel);
        let kernel = work.filter(|_| of_kernel.is_some()).map(str::to_owned);
        let why = of_kernel.or_else(|| about_call(work?)).unwrap_or_else(|| reason.text().to_owned());
        Self { reason, bytes, kernel, argument, why, fix: fix(reason).map(str::to_owned) }
    }
}

/// Bytes that really changed have no fix but a change of design, and a promise about a kernel is never asked for.
fn fix(reason: Reason) -> Option<&'static str> {
    Some(match reason {
        Reason::Freed => "keep the allocation between calls",
        Reason::KernelWrote | Reason::KernelMayWrite | Reason::UnknownWrite => {
            "if the host does not need these bytes between launches, leave them on the device or use a hipskip buffer"
        }
        Reason::AsynchronousRepeat => "copy these bytes once, or use a blocking copy, which can be confirmed",
        Reason::MayBePartlyWritten => "discard the bytes before the launch if their old values do not matter",
        Reason::UnknownAccess => "give the kernel's index a bound that it checks, or pass the pointer as an argument",
        Reason::UnderGuard | Reason::ReachedGuard => "close the guard before the launch, or open it as disjoint",
        _ => return None,
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_kernel_is_given_as_the_kernel() {
        let by_kernel = Kept::new(Reason::KernelWrote, Some("step(float*)"), Some(0), 8);
        assert_eq!(by_kernel.why, "kernel step(float*) wrote these bytes through argument 0");
        assert_eq!(by_kernel.kernel.as_deref(), Some("step(float*)"));
        let by_call = Kept::new(Reason::CallWrote, Some("hipMemset"), None, 8);
        assert_eq!((by_call.why.as_str(), by_call.kernel, by_call.fix), ("hipMemset wrote these bytes", None, None));
    }
}
