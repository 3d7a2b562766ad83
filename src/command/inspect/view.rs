//! What is shown of a kernel, in the shape of the JSON.

use std::borrow::Cow;

use serde::Serialize;

use super::select::Selected;
use crate::analysis::{ArgEffect, Effects, Metadata};
use crate::code::{
    Access, AddressSpace, Arg, ArgKind, CodeObject, Fact, Format, Kernel, Qualifiers, Source, Usage, demangle,
};

#[derive(Serialize)]
pub(super) struct ObjectView<'a> {
    pub target: &'a str,
    pub format: Format,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub version: Option<u8>,
    pub file: &'a str,
}

#[derive(Serialize)]
pub(super) struct KernelView<'a> {
    pub name: &'a str,
    pub demangled: Cow<'a, str>,
    pub args: Vec<ArgView<'a>>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub variables: Vec<VariableView>,
    pub unknown_reads: bool,
    pub unknown_writes: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub unknown_reads_cause: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub unknown_writes_cause: Option<String>,
    pub atomics: Vec<AtomicView>,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub no_flat_scratch_init: bool,
}

#[derive(Serialize)]
pub(super) struct ArgView<'a> {
    pub offset: u32,
    pub size: u32,
    pub kind: ArgKind,
    #[serde(flatten)]
    pub usage: UsageView,
    pub source: Source,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub name: Option<&'a str>,
    #[serde(rename = "type", skip_serializing_if = "Option::is_none")]
    pub type_name: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub address_space: Option<AddressSpace>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub qualifiers: Vec<&'static str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub declared: Option<Fact>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub proved: Option<Fact>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub disagreement: Option<DisagreementView>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub members: Vec<MemberView>,
}

#[derive(Clone, Copy, Serialize)]
pub(super) struct UsageView {
    pub access: Access,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub atomic: bool,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub volatile: bool,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub escapes: bool,
}

#[derive(Serialize)]
pub(super) struct DisagreementView {
    pub metadata: Access,
    pub analysis: Access,
}

/// A word of a by-value argument that is used as an address.
#[derive(Serialize)]
pub(super) struct MemberView {
    /// From the start of the argument.
    pub offset: u32,
    #[serde(flatten)]
    pub usage: UsageView,
    pub source: Source,
}

#[derive(Serialize)]
pub(super) struct VariableView {
    pub name: String,
    #[serde(flatten)]
    pub usage: UsageView,
}

#[derive(Serialize)]
pub(super) struct AtomicView {
    pub spaces: Vec<&'static str>,
    pub checked: bool,
    pub instruction: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub address: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub function: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub path: Option<&'static str>,
    pub reason: String,
}

impl<'a> ObjectView<'a> {
    pub fn new(Selected { object, target }: &'a Selected) -> Self {
        Self {
            target,
            format: object.format(),
            version: object.image().map(|image| image.version()),
            file: object.file(),
        }
    }
}

impl<'a> KernelView<'a> {
    pub fn new(object: &CodeObject, kernel: &'a Kernel, metadata: Metadata) -> Self {
        let effects = Effects::of(object, kernel, metadata);
        let variables = effects.variables.iter();
        let sites = effects.atomics.iter().map(|site| AtomicView {
            spaces: site.spaces.names().collect(),
            checked: site.checked(),
            instruction: site.mnemonic.to_string(),
            address: Some(site.address),
            function: None,
            path: Some(site.path.name()),
            reason: site.reason.to_string(),
        });
        // Without machine code there is nothing to rewrite: the compiler that finishes the job decides on a guard.
        let portable = kernel.summary().into_iter().flat_map(|summary| &summary.atomics).map(|atomic| AtomicView {
            spaces: atomic.spaces.names().collect(),
            checked: false,
            instruction: atomic.operation.to_owned(),
            address: None,
            function: Some(atomic.function.clone()),
            path: None,
            reason: atomic.reason.to_owned(),
        });
        Self {
            name: &kernel.name,
            demangled: demangle(&kernel.name),
            args: kernel.args.iter().zip(&effects.args).map(|(arg, effect)| ArgView::new(arg, effect)).collect(),
            variables: variables
                .map(|used| VariableView { name: used.name.clone(), usage: used.usage.into() })
                .collect(),
            unknown_reads: effects.unknown_reads.is_some(),
            unknown_writes: effects.unknown_writes.is_some(),
            unknown_reads_cause: effects.unknown_reads.as_ref().map(ToString::to_string),
            unknown_writes_cause: effects.unknown_writes.as_ref().map(ToString::to_string),
            atomics: sites.chain(portable).collect(),
            no_flat_scratch_init: kernel.summary().is_some_and(|summary| summary.no_flat_scratch),
        }
    }
}

impl<'a> ArgView<'a> {
    fn new(arg: &'a Arg, effect: &ArgEffect) -> Self {
        let Fact { access, source } = effect.fact;
        let usage: Usage = effect.pointers.iter().map(|pointer| pointer.usage).collect();
        let members = effect.pointers.iter().filter(|_| arg.kind == ArgKind::ByValue);
        let qualifiers =
            [(Qualifiers::CONST, "const"), (Qualifiers::RESTRICT, "restrict"), (Qualifiers::VOLATILE, "volatile")];
        Self {
            offset: arg.offset,
            size: arg.size,
            kind: arg.kind,
            usage: UsageView { access, ..usage.into() },
            source,
            name: arg.name.as_deref(),
            type_name: arg.type_name.as_deref(),
            address_space: arg.address_space,
            qualifiers: qualifiers
                .iter()
                .filter(|(flag, _)| arg.qualifiers.contains(*flag))
                .map(|(_, word)| *word)
                .collect(),
            declared: arg.declared,
            proved: arg.proved,
            disagreement: effect
                .disagreement
                .map(|both| DisagreementView { metadata: both.metadata, analysis: both.analysis }),
            members: members
                .map(|word| MemberView {
                    offset: word.offset.saturating_sub(arg.offset),
                    usage: word.usage.into(),
                    source,
                })
                .collect(),
        }
    }
}

impl From<Usage> for UsageView {
    fn from(usage: Usage) -> Self {
        Self {
            access: usage.access(),
            atomic: usage.contains(Usage::ATOMIC),
            volatile: usage.contains(Usage::VOLATILE),
            escapes: usage.contains(Usage::ESCAPES),
        }
    }
}
