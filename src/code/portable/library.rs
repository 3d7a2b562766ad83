//! What LLVM's intrinsics and ROCm's device library do with pointers, by name.

use super::program::{Builder, Operand, Register, Rule};
use super::value::{KERNARG, Origin};
use crate::code::Usage;

/// Intrinsics that access no memory of the program, whatever pointers they get.
#[rustfmt::skip]
const INERT: &[&str] = &[
    "lifetime_", "dbg_", "assume", "invariant_", "objectsize", "prefetch", "experimental_noalias", "stackrestore",
    "amdgcn_is_shared", "amdgcn_is_private", "var_annotation",
];

/// Intrinsics that return their first argument, perhaps as another lane holds it.
const IDENTITY: &[&str] =
    &["amdgcn_readfirstlane", "amdgcn_readlane", "launder_invariant", "strip_invariant", "ptr_annotation"];

/// Words in the names of intrinsics that reach memory through a descriptor, or that call something.
#[rustfmt::skip]
const REACHING: &[&str] = &[
    "load", "store", "atomic", "buffer", "image", "tensor", "async", "gather", "scatter", "call", "chain", "bvh",
    "mem", "va_", "amdgcn_flat", "amdgcn_global",
];

/// Functions of the device library and of OpenCL that use no memory but what they are pointed at.
#[rustfmt::skip]
const SELF_CONTAINED: &[&str] = &[
    "__ocml_", "__ockl_get_", "__ockl_wf", "__ockl_wg", "__ockl_lane", "__ockl_activelane", "__ockl_clz", "__ockl_ctz",
    "__ockl_popcount", "__ockl_mul", "__ockl_add_sat", "__ockl_sub_sat", "__ockl_fdot", "__ockl_sdot", "__ockl_udot",
    "__ockl_steadyctr", "__ockl_cyclectr", "_Z7barrierj", "_Z18work_group_barrierj",
];

impl Builder<'_> {
    /// Adds a call of a function that is not defined in the module, and says whether we know it.
    pub fn library_call(&mut self, to: Register, name: &str, arguments: &[Operand]) -> bool {
        // SPIR-V spells `llvm.memcpy` as `spirv.llvm_memcpy`.
        let intrinsic = name.strip_prefix("llvm.").or(name.strip_prefix("spirv.llvm_")).map(|n| n.replace('.', "_"));
        let Some(intrinsic) = intrinsic else {
            let known = SELF_CONTAINED.iter().any(|prefix| name.starts_with(prefix));
            if known && name.starts_with("__ocml_") {
                self.mathematical(to, arguments);
            } else if known {
                self.self_contained(to, arguments, Usage::READ | Usage::WRITE);
            }
            return known;
        };
        let is = |prefixes: &[&str]| prefixes.iter().any(|prefix| intrinsic.starts_with(prefix));
        let usage = |volatile: &Operand| if volatile.integer == Some(0) { Usage::empty() } else { Usage::VOLATILE };
        match arguments {
            [target, source, size, volatile] if is(&["memcpy", "memmove"]) => {
                self.copy_memory(*target, *source, size.integer, usage(volatile));
            }
            [target, byte, size, volatile] if is(&["memset"]) => {
                self.shuffle(to, &[*byte]);
                let size = size.integer.and_then(|size| size.try_into().ok()).unwrap_or(u32::MAX);
                self.store(*target, Operand::register(to, None), size, usage(volatile));
            }
            [value, ..] if is(IDENTITY) => self.derive(to, *value, Rule::Copy),
            [pointer, _] if is(&["ptrmask"]) => self.derive(to, *pointer, Rule::Offset(None)),
            [] if is(&["amdgcn_kernarg_segment_ptr"]) => self.set(to, Origin::Object(KERNARG, Some(0))),
            [] if is(&["amdgcn_dispatch_ptr", "amdgcn_implicitarg_ptr", "amdgcn_queue_ptr"]) => {
                self.set(to, Origin::Runtime);
            }
            _ if is(INERT) || is(&["amdgcn_s_memtime", "amdgcn_s_memrealtime"]) => self.set(to, Origin::Number),
            _ if REACHING.iter().any(|word| intrinsic.contains(word)) => return false,
            _ if is(&["amdgcn"]) => self.self_contained(to, arguments, Usage::READ | Usage::WRITE),
            _ => self.mathematical(to, arguments),
        }
        true
    }

    /// A self-contained call that computes with its floating-point arguments, so that they are not followed.
    pub fn mathematical(&mut self, to: Register, arguments: &[Operand]) {
        let (floats, rest): (Vec<_>, Vec<_>) = arguments.iter().partition(|argument| self.is_float(argument.ty));
        self.observe(&floats);
        self.self_contained(to, &rest, Usage::READ | Usage::WRITE);
    }

    /// A call that computes with its arguments, and does at most `usage` to what they point at.
    pub fn self_contained(&mut self, to: Register, arguments: &[Operand], usage: Usage) {
        let (pointers, numbers): (Vec<_>, Vec<_>) = arguments.iter().partition(|argument| self.is_pointer(argument));
        // What is written may be made of the numbers and of what is read.
        let data = self.register();
        self.mix(data, &numbers);
        for &pointer in &pointers {
            self.touch(data, pointer, usage);
        }
        self.mix(to, &[Operand::register(data, None)]);
        if usage.is_empty() {
            self.mix(to, &pointers);
        }
    }
}
