//! The MessagePack metadata note.

use std::fmt;

use serde::Deserialize;
use serde::de::{self, Deserializer, IgnoredAny, MapAccess, SeqAccess, Visitor};

use crate::code::error::{Error, Result, malformed, truncated, within_limit};
use crate::code::{
    Access, AddressSpace, Arg, ArgKind, Body, Descriptor, Fact, Hidden, HiddenArg, Kernel, Qualifiers, Source, limits,
};

/// One note. An object linked from several has several.
#[derive(Deserialize)]
pub(super) struct Note<'a> {
    #[serde(rename = "amdhsa.kernels", default, borrow)]
    pub kernels: Vec<KernelNote<'a>>,
    #[serde(rename = "amdhsa.printf", default)]
    pub printf: Vec<Value<'a>>,
    #[serde(rename = "amdhsa.target", default)]
    pub target: Value<'a>,
}

impl<'a> Note<'a> {
    pub fn parse(bytes: &'a [u8]) -> Result<Self> {
        use rmp_serde::decode::Error::{DepthLimitExceeded, InvalidDataRead, InvalidMarkerRead};
        let mut reader = rmp_serde::Deserializer::from_read_ref(bytes);
        reader.set_max_depth(limits::NESTING as usize);
        Self::deserialize(&mut reader).map_err(|error| match error {
            InvalidDataRead(_) | InvalidMarkerRead(_) => truncated("the metadata note"),
            DepthLimitExceeded => malformed(format_args!("metadata note: nested over {} deep", limits::NESTING)),
            error => malformed(format_args!("metadata note: {error}")),
        })
    }
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct KernelNote<'a> {
    #[serde(rename = ".args")]
    args: Args,
    #[serde(rename = ".name", borrow)]
    name: Value<'a>,
    #[serde(rename = ".symbol")]
    symbol: Value<'a>,
    #[serde(rename = ".kernarg_segment_size")]
    kernarg_size: Value<'a>,
    #[serde(rename = ".kernarg_segment_align")]
    kernarg_align: Value<'a>,
    #[serde(rename = ".max_flat_workgroup_size")]
    max_workgroup_size: Value<'a>,
    #[serde(rename = ".reqd_workgroup_size")]
    required_workgroup_size: Option<[u32; 3]>,
    #[serde(rename = ".uses_dynamic_stack")]
    dynamic_stack: Value<'a>,
}

impl KernelNote<'_> {
    /// Completes the kernel with the descriptor that `find` gives for its symbol.
    pub fn into_kernel(self, find: &dyn Fn(&[u8]) -> Result<Descriptor>) -> Result<Kernel> {
        let name = self.name.text(".name")?.ok_or_else(|| missing(".name"))?;
        self.describe(name, find).map_err(|error| error.in_kernel(&String::from_utf8_lossy(name)))
    }

    fn describe(self, name: &[u8], find: &dyn Fn(&[u8]) -> Result<Descriptor>) -> Result<Kernel> {
        if let Some(error) = self.args.error {
            return Err(error);
        }
        let mut descriptor = find(self.symbol.text(".symbol")?.ok_or_else(|| missing(".symbol"))?)?;
        descriptor.dynamic_stack |= self.dynamic_stack.flag(".uses_dynamic_stack")?;
        // Hand-written notes are known to understate the size.
        let kernarg_size = self.args.end.max(self.kernarg_size.number(".kernarg_segment_size")?.unwrap_or(0).into());
        within_limit("the size of the arguments", kernarg_size, limits::KERNARG_BYTES)?;
        Ok(Kernel {
            name: String::from_utf8_lossy(name).into_owned(),
            args: self.args.explicit,
            hidden: self.args.hidden,
            kernarg_size: kernarg_size as u32,
            kernarg_align: self.kernarg_align.number(".kernarg_segment_align")?.unwrap_or(16).max(1),
            max_workgroup_size: self.max_workgroup_size.number(".max_flat_workgroup_size")?.unwrap_or(1024),
            required_workgroup_size: self.required_workgroup_size.filter(|size| *size != [0; 3]),
            body: Body::Machine(descriptor),
        })
    }
}

/// A kernel's arguments. The first fault is kept for later, because the kernel's name comes after them.
#[derive(Default)]
struct Args {
    explicit: Vec<Arg>,
    hidden: Vec<HiddenArg>,
    end: u64,
    error: Option<Error>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct ArgNote<'a> {
    #[serde(rename = ".offset", borrow)]
    offset: Value<'a>,
    #[serde(rename = ".size")]
    size: Value<'a>,
    #[serde(rename = ".value_kind")]
    kind: Value<'a>,
    #[serde(rename = ".address_space")]
    address_space: Value<'a>,
    #[serde(rename = ".access")]
    access: Value<'a>,
    #[serde(rename = ".actual_access")]
    actual_access: Value<'a>,
    #[serde(rename = ".name")]
    name: Value<'a>,
    #[serde(rename = ".type_name")]
    type_name: Value<'a>,
    #[serde(rename = ".pointee_align")]
    pointee_align: Value<'a>,
    #[serde(rename = ".is_const")]
    is_const: Value<'a>,
    #[serde(rename = ".is_restrict")]
    is_restrict: Value<'a>,
    #[serde(rename = ".is_volatile")]
    is_volatile: Value<'a>,
}

impl Args {
    fn push(&mut self, note: &ArgNote<'_>) -> Result<()> {
        let offset = note.offset.number(".offset")?.ok_or_else(|| missing(".offset"))?;
        let size = note.size.number(".size")?.ok_or_else(|| missing(".size"))?;
        self.end = self.end.max(u64::from(offset) + u64::from(size));
        if let Value::Text(kind) = note.kind
            && kind.starts_with(b"hidden_")
        {
            self.hidden.push(HiddenArg { offset, size, kind: Hidden::from_name(kind).unwrap_or(Hidden::Unknown) });
            return Ok(());
        }

        let kind = note.kind.word(".value_kind", ArgKind::from_name)?.ok_or_else(|| missing(".value_kind"))?;
        if kind == ArgKind::GlobalBuffer && size != 8 {
            return Err(malformed(format_args!("metadata: .size of the pointer at offset {offset} is {size}")));
        }
        // A spelling that we do not know tells us nothing, which is always a safe thing to know.
        let fact = |value: Value<'_>, key| {
            let access = value.text(key)?.and_then(Access::from_name).filter(|&access| access != Access::None);
            Ok::<_, Error>(access.map(|access| Fact { access, source: Source::Metadata }))
        };
        let (mut declared, mut proved) = (fact(note.access, ".access")?, fact(note.actual_access, ".actual_access")?);
        match kind {
            // There, both keys describe the argument's own bytes.
            ArgKind::ByValue => (declared, proved) = (None, None),
            // LLVM 17 and older wrote their proof under the other key. No source qualifier applies to a pointer.
            ArgKind::GlobalBuffer if matches!(note.actual_access, Value::Absent) => {
                proved = declared.take_if(|fact| fact.access == Access::ReadOnly);
            }
            _ => {}
        }
        let mut qualifiers = Qualifiers::empty();
        qualifiers.set(Qualifiers::CONST, note.is_const.flag(".is_const")?);
        qualifiers.set(Qualifiers::RESTRICT, note.is_restrict.flag(".is_restrict")?);
        qualifiers.set(Qualifiers::VOLATILE, note.is_volatile.flag(".is_volatile")?);
        self.explicit.push(Arg {
            offset,
            size,
            kind,
            name: note.name.string().map(String::into_boxed_str),
            type_name: note.type_name.string().map(String::into_boxed_str),
            address_space: note.address_space.text(".address_space")?.and_then(AddressSpace::from_name),
            pointee_align: note.pointee_align.number(".pointee_align")?,
            qualifiers,
            declared,
            proved,
        });
        Ok(())
    }
}

impl<'de> Deserialize<'de> for Args {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_seq(Self::default())
    }
}

impl<'de> Visitor<'de> for Args {
    type Value = Self;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("an array for .args")
    }

    fn visit_seq<A: SeqAccess<'de>>(mut self, mut notes: A) -> Result<Self, A::Error> {
        while let Some(note) = notes.next_element()? {
            if self.error.is_none() {
                self.error = self.push(&note).err();
            }
        }
        Ok(self)
    }
}

/// Any value, so that a wrong one is reported with its key and its kernel.
#[derive(Clone, Copy, Default)]
pub(super) enum Value<'a> {
    #[default]
    Absent,
    Number(u64),
    Flag(bool),
    Text(&'a [u8]),
    Other,
}

impl<'a> Value<'a> {
    fn number(self, key: &str) -> Result<Option<u32>> {
        match self {
            Self::Absent => Ok(None),
            Self::Number(number) => u32::try_from(number).map(Some).map_err(|_| wrong(key, "a 32-bit number")),
            _ => Err(wrong(key, "a 32-bit number")),
        }
    }

    fn flag(self, key: &str) -> Result<bool> {
        match self {
            Self::Absent => Ok(false),
            Self::Flag(flag) => Ok(flag),
            _ => Err(wrong(key, "true or false")),
        }
    }

    fn text(self, key: &str) -> Result<Option<&'a [u8]>> {
        match self {
            Self::Absent => Ok(None),
            Self::Text(text) => Ok(Some(text)),
            _ => Err(wrong(key, "a string")),
        }
    }

    fn word<T>(self, key: &str, parse: fn(&[u8]) -> Option<T>) -> Result<Option<T>> {
        let unknown = |word: &[u8]| malformed(format_args!("metadata: {key} is `{}`", word.escape_ascii()));
        self.text(key)?.map(|word| parse(word).ok_or_else(|| unknown(word))).transpose()
    }

    /// Text that is only ever shown.
    pub fn string(self) -> Option<String> {
        if let Self::Text(text) = self { Some(String::from_utf8_lossy(text).into_owned()) } else { None }
    }
}

fn missing(key: &str) -> Error {
    malformed(format_args!("metadata: {key} is missing"))
}

fn wrong(key: &str, expected: &str) -> Error {
    malformed(format_args!("metadata: {key} is not {expected}"))
}

impl<'de: 'a, 'a> Deserialize<'de> for Value<'a> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(ValueVisitor)
    }
}

struct ValueVisitor;

impl<'de> Visitor<'de> for ValueVisitor {
    type Value = Value<'de>;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a number, a string or a flag")
    }

    fn visit_bool<E: de::Error>(self, flag: bool) -> Result<Value<'de>, E> {
        Ok(Value::Flag(flag))
    }

    fn visit_u64<E: de::Error>(self, number: u64) -> Result<Value<'de>, E> {
        Ok(Value::Number(number))
    }

    fn visit_i64<E: de::Error>(self, number: i64) -> Result<Value<'de>, E> {
        Ok(u64::try_from(number).map_or(Value::Other, Value::Number))
    }

    fn visit_f64<E: de::Error>(self, _: f64) -> Result<Value<'de>, E> {
        Ok(Value::Other)
    }

    fn visit_unit<E: de::Error>(self) -> Result<Value<'de>, E> {
        Ok(Value::Absent)
    }

    fn visit_borrowed_str<E: de::Error>(self, text: &'de str) -> Result<Value<'de>, E> {
        Ok(Value::Text(text.as_bytes()))
    }

    fn visit_borrowed_bytes<E: de::Error>(self, text: &'de [u8]) -> Result<Value<'de>, E> {
        Ok(Value::Text(text))
    }

    fn visit_seq<A: SeqAccess<'de>>(self, items: A) -> Result<Value<'de>, A::Error> {
        IgnoredAny.visit_seq(items).map(|_| Value::Other)
    }

    fn visit_map<A: MapAccess<'de>>(self, items: A) -> Result<Value<'de>, A::Error> {
        IgnoredAny.visit_map(items).map(|_| Value::Other)
    }
}
