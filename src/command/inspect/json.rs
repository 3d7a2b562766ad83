//! The JSON form, one kernel to a line.

use std::io::{self, Write};

use serde::Serialize;
use serde_json::ser::{Formatter, Serializer};

use super::view::{KernelView, ObjectView};
use crate::code::Plain;

pub(super) const START: &[u8] = b"{\"code_objects\":[\n";
pub(super) const BETWEEN: &[u8] = b",\n";
pub(super) const END: &[u8] = b"\n]}\n";

/// Also escapes the characters that JSON allows but a terminal acts on. A parser gets the same text back.
struct PlainStrings;

impl Formatter for PlainStrings {
    fn write_string_fragment<W: ?Sized + Write>(&mut self, out: &mut W, text: &str) -> io::Result<()> {
        if text.bytes().fold(true, |plain, byte| plain & (byte < 0x7f)) {
            return out.write_all(text.as_bytes());
        }
        text.chars()
            .try_for_each(|c| if Plain::escapes(c) { write!(out, "\\u{:04x}", c as u32) } else { write!(out, "{c}") })
    }
}

fn append(value: &impl Serialize, mut out: Vec<u8>) -> Vec<u8> {
    value.serialize(&mut Serializer::with_formatter(&mut out, PlainStrings)).expect("a view serialises to memory");
    out
}

/// A kernel, with the separator before it.
pub(super) fn kernel(view: &KernelView<'_>) -> Vec<u8> {
    append(view, BETWEEN.to_vec())
}

pub(super) fn object(view: &ObjectView<'_>, mut kernels: Vec<Vec<u8>>) -> Vec<Vec<u8>> {
    let mut head = append(view, Vec::new());
    head.pop();
    head.extend(b",\"kernels\":[");
    if let Some(first) = kernels.first_mut() {
        first.remove(0);
    }
    [head].into_iter().chain(kernels).chain([b"]}".to_vec()]).collect()
}
