//! The metadata note: MessagePack, of which every string is borrowed from the file.
//!
//! Strings are taken as bytes, since nothing makes a tool write UTF-8. A key whose value is nil counts as absent.

use rmp_serde::decode::{self, Deserializer, ReadRefReader};
use serde::Deserialize;
use serde_path_to_error::Segment;

use crate::code::error::{Error, Result, malformed, truncated, within_limit};
use crate::code::{
    Access, AddressSpace, Arg, ArgKind, Body, Descriptor, Fact, Hidden, HiddenArg, Kernel, Qualifiers, Source, Target,
    limits,
};

/// Gives the descriptor at a symbol.
type Find<'a> = &'a dyn Fn(&[u8]) -> Result<Descriptor>;

type Text<'a> = Option<&'a [u8]>;

#[derive(Deserialize)]
#[serde(expecting = "a map")]
struct Note<'a> {
    #[serde(rename = "amdhsa.kernels", borrow)]
    kernels: Option<Vec<KernelEntry<'a>>>,
    #[serde(rename = "amdhsa.printf", borrow)]
    printf: Option<Vec<Text<'a>>>,
}

#[derive(Deserialize)]
#[serde(expecting = "a map")]
struct KernelEntry<'a> {
    #[serde(rename = ".args", borrow)]
    args: Option<Vec<ArgEntry<'a>>>,
    #[serde(rename = ".name", borrow)]
    name: Text<'a>,
    #[serde(rename = ".symbol", borrow)]
    symbol: Text<'a>,
    #[serde(rename = ".kernarg_segment_size")]
    kernarg_segment_size: Option<u32>,
    #[serde(rename = ".kernarg_segment_align")]
    kernarg_segment_align: Option<u32>,
    #[serde(rename = ".max_flat_workgroup_size")]
    max_flat_workgroup_size: Option<u32>,
    #[serde(rename = ".reqd_workgroup_size")]
    reqd_workgroup_size: Option<[u32; 3]>,
    #[serde(rename = ".uniform_work_group_size")]
    uniform_work_group_size: Option<u32>,
    #[serde(rename = ".uses_dynamic_stack")]
    uses_dynamic_stack: Option<bool>,
}

#[derive(Deserialize)]
#[serde(expecting = "a map")]
struct ArgEntry<'a> {
    #[serde(rename = ".offset")]
    offset: Option<u32>,
    #[serde(rename = ".size")]
    size: Option<u32>,
    #[serde(rename = ".value_kind", borrow)]
    value_kind: Text<'a>,
    #[serde(rename = ".address_space", borrow)]
    address_space: Text<'a>,
    #[serde(rename = ".access", borrow)]
    access: Text<'a>,
    #[serde(rename = ".actual_access", borrow)]
    actual_access: Text<'a>,
    #[serde(rename = ".name", borrow)]
    name: Text<'a>,
    #[serde(rename = ".type_name", borrow)]
    type_name: Text<'a>,
    #[serde(rename = ".pointee_align")]
    pointee_align: Option<u32>,
    #[serde(rename = ".is_const")]
    is_const: Option<bool>,
    #[serde(rename = ".is_restrict")]
    is_restrict: Option<bool>,
    #[serde(rename = ".is_volatile")]
    is_volatile: Option<bool>,
}

/// Only the names in a note, which can be read even if another field is bad.
#[derive(Deserialize)]
struct Names<'a> {
    #[serde(rename = "amdhsa.target", borrow)]
    target: Option<&'a str>,
    #[serde(rename = "amdhsa.kernels", borrow, default)]
    kernels: Vec<KernelName<'a>>,
}

#[derive(Deserialize)]
struct KernelName<'a> {
    #[serde(rename = ".name", borrow)]
    name: Text<'a>,
}

/// Adds the kernels and the format strings of one note. An object linked from several has several.
pub(super) fn read(note: &[u8], find: Find<'_>, kernels: &mut Vec<Kernel>, printf: &mut Vec<String>) -> Result<()> {
    let parsed = Note::deserialize(&mut deserializer(note)).map_err(|error| explain(note, &error))?;
    let entries = parsed.kernels.unwrap_or_default();
    kernels.reserve(entries.len());
    for entry in &entries {
        kernels.push(entry.to_kernel(find).map_err(|error| in_kernel(error, entry.name))?);
    }
    printf.extend(parsed.printf.into_iter().flatten().flatten().map(string));
    Ok(())
}

/// The target that the note names, as it does from version 4 on.
pub(super) fn target(note: &[u8]) -> Option<Target> {
    Names::deserialize(&mut deserializer(note)).ok()?.target?.parse().ok()
}

fn deserializer(note: &[u8]) -> Deserializer<ReadRefReader<'_, [u8]>> {
    let mut deserializer = Deserializer::from_read_ref(note);
    deserializer.set_max_depth(limits::METADATA_DEPTH as usize);
    deserializer
}

/// Reads a bad note again to find the field and the kernel at fault. Keeping track of them would slow good notes down.
#[cold]
fn explain(note: &[u8], error: &decode::Error) -> Error {
    if let decode::Error::InvalidMarkerRead(_) | decode::Error::InvalidDataRead(_) = error {
        return truncated("the metadata note");
    }
    let located = serde_path_to_error::deserialize::<_, Note<'_>>(&mut deserializer(note)).err();
    let mut field = "the note";
    let mut kernel = None;
    for segment in located.iter().flat_map(|located| located.path()) {
        match segment {
            Segment::Seq { index } if field == "amdhsa.kernels" => kernel = Some(*index),
            Segment::Map { key } => field = key,
            _ => {}
        }
    }
    let names = Names::deserialize(&mut deserializer(note)).ok();
    let name = names.zip(kernel).and_then(|(names, index)| names.kernels.get(index)?.name);
    in_kernel(malformed(format_args!("metadata: {field}: {error}")), name)
}

fn in_kernel(error: Error, name: Text<'_>) -> Error {
    error.in_kernel(&string(name.unwrap_or_default()))
}

impl KernelEntry<'_> {
    fn to_kernel(&self, find: Find<'_>) -> Result<Kernel> {
        let entries = self.args.as_deref().unwrap_or_default();
        let explicit_count = entries.iter().filter(|entry| !entry.is_hidden()).count();
        let mut args = Vec::with_capacity(explicit_count);
        let mut hidden = Vec::with_capacity(entries.len() - explicit_count);
        // Hand-written notes are known to understate the size.
        let mut kernarg_size = u64::from(self.kernarg_segment_size.unwrap_or(0));
        for entry in entries {
            let offset = required(entry.offset, ".offset")?;
            let size = required(entry.size, ".size")?;
            let kind = required(entry.value_kind, ".value_kind")?;
            kernarg_size = kernarg_size.max(u64::from(offset) + u64::from(size));
            if entry.is_hidden() {
                hidden.push(HiddenArg { offset, size, kind: Hidden::from_name(kind).unwrap_or(Hidden::Unknown) });
            } else {
                args.push(entry.to_arg(offset, size, kind)?);
            }
        }
        within_limit("the size of the arguments", kernarg_size, limits::KERNARG_BYTES)?;

        let mut descriptor = find(required(self.symbol, ".symbol")?)?;
        descriptor.dynamic_stack |= self.uses_dynamic_stack == Some(true);
        Ok(Kernel {
            name: string(required(self.name, ".name")?),
            args,
            hidden,
            kernarg_size: kernarg_size as u32,
            kernarg_align: self.kernarg_segment_align.unwrap_or(16).max(1),
            max_workgroup_size: self.max_flat_workgroup_size.unwrap_or(1024),
            required_workgroup_size: self.reqd_workgroup_size.filter(|size| *size != [0; 3]),
            uniform_workgroups: self.uniform_work_group_size == Some(1),
            body: Body::Machine(descriptor),
        })
    }
}

impl ArgEntry<'_> {
    fn is_hidden(&self) -> bool {
        self.value_kind.is_some_and(|kind| kind.starts_with(b"hidden_"))
    }

    fn to_arg(&self, offset: u32, size: u32, kind: &[u8]) -> Result<Arg> {
        let unknown = || malformed(format_args!("metadata: .value_kind is `{}`", kind.escape_ascii()));
        let kind = ArgKind::from_name(kind).ok_or_else(unknown)?;
        let mut declared = fact(self.access);
        let mut proved = fact(self.actual_access);
        match kind {
            // There, both keys describe the argument's own bytes.
            ArgKind::ByValue => {
                declared = None;
                proved = None;
            }
            ArgKind::GlobalBuffer if size != 8 => {
                return Err(malformed(format_args!("metadata: .size of the pointer at offset {offset} is {size}")));
            }
            // LLVM 17 and older wrote their proof under the other key. No source qualifier applies to a pointer.
            ArgKind::GlobalBuffer if self.actual_access.is_none() => {
                proved = declared.take_if(|fact| fact.access == Access::ReadOnly);
            }
            _ => {}
        }
        let mut qualifiers = Qualifiers::empty();
        qualifiers.set(Qualifiers::CONST, self.is_const == Some(true));
        qualifiers.set(Qualifiers::RESTRICT, self.is_restrict == Some(true));
        qualifiers.set(Qualifiers::VOLATILE, self.is_volatile == Some(true));
        Ok(Arg {
            offset,
            size,
            kind,
            name: self.name.map(|name| string(name).into()),
            type_name: self.type_name.map(|name| string(name).into()),
            address_space: self.address_space.and_then(AddressSpace::from_name),
            pointee_align: self.pointee_align,
            qualifiers,
            declared,
            proved,
        })
    }
}

/// A spelling that we do not know tells us nothing, which is always a safe thing to know.
fn fact(text: Text<'_>) -> Option<Fact> {
    let access = Access::from_name(text?).filter(|&access| access != Access::None)?;
    Some(Fact { access, source: Source::Metadata })
}

fn string(bytes: &[u8]) -> String {
    // The lossy conversion alone is much slower on long names.
    str::from_utf8(bytes).map_or_else(|_| String::from_utf8_lossy(bytes).into_owned(), str::to_owned)
}

fn required<T>(value: Option<T>, key: &str) -> Result<T> {
    value.ok_or_else(|| malformed(format_args!("metadata: {key} is missing")))
}
