//! The metadata note.

use super::msgpack::{Cursor, Token};
use crate::code::error::{Error, Result, malformed, within_limit};
use crate::code::{
    Access, AddressSpace, Arg, ArgKind, Body, Descriptor, Fact, Hidden, HiddenArg, Kernel, Qualifiers, Source, Target,
    limits,
};

/// Gives the descriptor at a symbol.
type Find<'a> = &'a dyn Fn(&[u8]) -> Result<Descriptor>;

/// Adds the kernels and the format strings of one note. An object linked from several has several.
pub(super) fn read(note: &[u8], find: Find<'_>, kernels: &mut Vec<Kernel>, printf: &mut Vec<String>) -> Result<()> {
    let mut cursor = Cursor(note);
    let mut args = Args::default();
    for _ in 0..map(&mut cursor, "the note")? {
        match cursor.key()? {
            b"amdhsa.kernels" => {
                let count = array(&mut cursor, "amdhsa.kernels")?;
                kernels.reserve(count.min(1 << 12) as usize);
                for _ in 0..count {
                    let start = cursor.clone();
                    kernels.push(kernel(&mut cursor, &mut args, find).map_err(|error| named(error, start))?);
                }
            }
            b"amdhsa.printf" => {
                for _ in 0..array(&mut cursor, "amdhsa.printf")? {
                    printf.extend(text(cursor.value()?, "amdhsa.printf")?.map(string));
                }
            }
            _ => drop(cursor.value()?),
        }
    }
    Ok(())
}

/// The target that the note names, as it does from version 4 on.
pub(super) fn target(note: &[u8]) -> Option<Target> {
    str::from_utf8(look_up(Cursor(note), b"amdhsa.target")?).ok()?.parse().ok()
}

/// The string under `key` in the map at `cursor`.
fn look_up<'a>(mut cursor: Cursor<'a>, key: &[u8]) -> Option<&'a [u8]> {
    for _ in 0..map(&mut cursor, "").ok()? {
        if let (true, Token::Text(text)) = (cursor.key().ok()? == key, cursor.value().ok()?) {
            return Some(text);
        }
    }
    None
}

/// A kernel's name comes after its arguments, so a fault in those is met before it.
fn named(error: Error, kernel: Cursor<'_>) -> Error {
    error.in_kernel(&look_up(kernel, b".name").map(string).unwrap_or_default())
}

fn kernel(cursor: &mut Cursor<'_>, args: &mut Args, find: Find<'_>) -> Result<Kernel> {
    let (mut name, mut symbol, mut required_workgroup_size) = (None, None, None);
    let (mut size, mut align, mut max_workgroup_size, mut dynamic_stack) = (None, None, None, false);
    for _ in 0..map(cursor, "a kernel")? {
        match cursor.key()? {
            b".args" => (0..array(cursor, ".args")?).try_for_each(|_| args.read(cursor))?,
            b".name" => name = text(cursor.value()?, ".name")?,
            b".symbol" => symbol = text(cursor.value()?, ".symbol")?,
            b".kernarg_segment_size" => size = number(cursor.value()?, ".kernarg_segment_size")?,
            b".kernarg_segment_align" => align = number(cursor.value()?, ".kernarg_segment_align")?,
            b".max_flat_workgroup_size" => max_workgroup_size = number(cursor.value()?, ".max_flat_workgroup_size")?,
            b".uses_dynamic_stack" => dynamic_stack = flag(cursor.value()?, ".uses_dynamic_stack")?,
            b".reqd_workgroup_size" => required_workgroup_size = triple(cursor, ".reqd_workgroup_size")?,
            _ => drop(cursor.value()?),
        }
    }
    let mut descriptor = find(symbol.ok_or_else(|| missing(".symbol"))?)?;
    descriptor.dynamic_stack |= dynamic_stack;
    // Hand-written notes are known to understate the size.
    let kernarg_size = std::mem::take(&mut args.end).max(size.unwrap_or(0).into());
    within_limit("the size of the arguments", kernarg_size, limits::KERNARG_BYTES)?;
    Ok(Kernel {
        name: string(name.ok_or_else(|| missing(".name"))?),
        args: args.explicit.split_off(0),
        hidden: args.hidden.split_off(0),
        kernarg_size: kernarg_size as u32,
        kernarg_align: align.unwrap_or(16).max(1),
        max_workgroup_size: max_workgroup_size.unwrap_or(1024),
        required_workgroup_size,
        body: Body::Machine(descriptor),
    })
}

/// The arguments of the kernel being read. The vectors are reused, so that each kernel's are allocated once.
#[derive(Default)]
struct Args {
    explicit: Vec<Arg>,
    hidden: Vec<HiddenArg>,
    end: u64,
}

impl Args {
    fn read(&mut self, cursor: &mut Cursor<'_>) -> Result<()> {
        let (mut offset, mut size, mut kind, mut arg) = (None, None, None, Arg::default());
        let mut has_actual_access = false;
        for _ in 0..map(cursor, "an argument")? {
            let (key, value) = (cursor.key()?, cursor.value()?);
            match key {
                b".offset" => offset = number(value, ".offset")?,
                b".size" => size = number(value, ".size")?,
                b".value_kind" => kind = text(value, ".value_kind")?,
                b".address_space" => {
                    arg.address_space = text(value, ".address_space")?.and_then(AddressSpace::from_name)
                }
                b".access" => arg.declared = fact(value, ".access")?,
                b".actual_access" => (arg.proved, has_actual_access) = (fact(value, ".actual_access")?, true),
                b".name" => arg.name = text(value, ".name")?.map(|name| string(name).into()),
                b".type_name" => arg.type_name = text(value, ".type_name")?.map(|name| string(name).into()),
                b".pointee_align" => arg.pointee_align = number(value, ".pointee_align")?,
                b".is_const" => arg.qualifiers.set(Qualifiers::CONST, flag(value, ".is_const")?),
                b".is_restrict" => arg.qualifiers.set(Qualifiers::RESTRICT, flag(value, ".is_restrict")?),
                b".is_volatile" => arg.qualifiers.set(Qualifiers::VOLATILE, flag(value, ".is_volatile")?),
                _ => {}
            }
        }
        let (offset, size) = (offset.ok_or_else(|| missing(".offset"))?, size.ok_or_else(|| missing(".size"))?);
        let kind = kind.ok_or_else(|| missing(".value_kind"))?;
        self.end = self.end.max(u64::from(offset) + u64::from(size));
        if kind.starts_with(b"hidden_") {
            self.hidden.push(HiddenArg { offset, size, kind: Hidden::from_name(kind).unwrap_or(Hidden::Unknown) });
            return Ok(());
        }

        let unknown = || malformed(format_args!("metadata: .value_kind is `{}`", kind.escape_ascii()));
        (arg.offset, arg.size, arg.kind) = (offset, size, ArgKind::from_name(kind).ok_or_else(unknown)?);
        match arg.kind {
            // There, both keys describe the argument's own bytes.
            ArgKind::ByValue => (arg.declared, arg.proved) = (None, None),
            ArgKind::GlobalBuffer if size != 8 => {
                return Err(malformed(format_args!("metadata: .size of the pointer at offset {offset} is {size}")));
            }
            // LLVM 17 and older wrote their proof under the other key. No source qualifier applies to a pointer.
            ArgKind::GlobalBuffer if !has_actual_access => {
                arg.proved = arg.declared.take_if(|fact| fact.access == Access::ReadOnly);
            }
            _ => {}
        }
        self.explicit.push(arg);
        Ok(())
    }
}

#[inline(always)]
fn map(cursor: &mut Cursor<'_>, what: &str) -> Result<u32> {
    if let Token::Map(count) = cursor.token()? { Ok(count) } else { Err(wrong(what, "a map")) }
}

fn array(cursor: &mut Cursor<'_>, key: &str) -> Result<u32> {
    match cursor.token()? {
        Token::Nil => Ok(0),
        Token::Array(count) => Ok(count),
        _ => Err(wrong(key, "an array")),
    }
}

/// Three numbers, unless all are zero.
fn triple(cursor: &mut Cursor<'_>, key: &str) -> Result<Option<[u32; 3]>> {
    if array(cursor, key)? != 3 {
        return Err(wrong(key, "three numbers"));
    }
    let mut next = || Ok::<_, Error>(number(cursor.value()?, key)?.unwrap_or(0));
    Ok(Some([next()?, next()?, next()?]).filter(|triple| *triple != [0; 3]))
}

#[inline(always)]
fn number(value: Token<'_>, key: &str) -> Result<Option<u32>> {
    match value {
        Token::Number(number) if number <= u32::MAX.into() => Ok(Some(number as u32)),
        Token::Nil => Ok(None),
        _ => Err(wrong(key, "a 32-bit number")),
    }
}

fn flag(value: Token<'_>, key: &str) -> Result<bool> {
    match value {
        Token::Flag(flag) => Ok(flag),
        Token::Nil => Ok(false),
        _ => Err(wrong(key, "true or false")),
    }
}

#[inline(always)]
fn text<'a>(value: Token<'a>, key: &str) -> Result<Option<&'a [u8]>> {
    match value {
        Token::Text(text) => Ok(Some(text)),
        Token::Nil => Ok(None),
        _ => Err(wrong(key, "a string")),
    }
}

/// A spelling that we do not know tells us nothing, which is always a safe thing to know.
fn fact(value: Token<'_>, key: &str) -> Result<Option<Fact>> {
    let access = text(value, key)?.and_then(Access::from_name).filter(|&access| access != Access::None);
    Ok(access.map(|access| Fact { access, source: Source::Metadata }))
}

fn string(bytes: &[u8]) -> String {
    // The lossy conversion alone is much slower on long names.
    str::from_utf8(bytes).map_or_else(|_| String::from_utf8_lossy(bytes).into_owned(), str::to_owned)
}

#[cold]
fn missing(key: &str) -> Error {
    malformed(format_args!("metadata: {key} is missing"))
}

#[cold]
fn wrong(key: &str, expected: &str) -> Error {
    malformed(format_args!("metadata: {key} is not {expected}"))
}
