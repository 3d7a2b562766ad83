//! One instruction as LLVM prints it.

use hipskip::isa::{Reg, Regs, Special};

/// An operand in the text.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Value {
    Regs(Regs),
    Integer(i64),
    Float(f64),
    Special(Special),
    Null,
    /// `off`, or something symbolic.
    Other,
}

#[derive(Clone, Copy, Debug)]
pub struct Printed {
    pub value: Value,
    pub neg: bool,
    pub abs: bool,
    pub sext: bool,
    /// Whether a 16-bit register is the high half, if the text says.
    pub high: Option<bool>,
}

#[derive(Debug)]
pub struct Listing<'a> {
    pub name: &'a str,
    pub operands: Vec<Printed>,
    modifiers: Vec<&'a str>,
}

impl<'a> Listing<'a> {
    pub fn parse(text: &'a str) -> Self {
        let (name, rest) = text.split_once(' ').unwrap_or((text, ""));
        let name =
            ["_e64_dpp", "_e32", "_e64", "_dpp", "_sdwa"].iter().find_map(|end| name.strip_suffix(end)).unwrap_or(name);
        let mut listing = Listing { name, operands: Vec::new(), modifiers: Vec::new() };
        // Image instructions put a list of registers in brackets.
        for word in rest.split_whitespace().map(|word| word.trim_end_matches(',').trim_start_matches('[')) {
            let word =
                if word.matches(']').count() > word.matches('[').count() { &word[..word.len() - 1] } else { word };
            match operand(word) {
                _ if word == "a16" && name.starts_with("image") && !listing.operands.is_empty() => {
                    listing.modifiers.push(word)
                }
                Printed { value: Value::Other, .. } if word != "off" => listing.modifiers.push(word),
                printed => listing.operands.push(printed),
            }
        }
        listing
    }

    pub fn has(&self, flag: &str) -> bool {
        self.modifiers.contains(&flag)
    }

    /// What follows `key:`.
    pub fn setting(&self, key: &str) -> Option<&str> {
        self.modifiers.iter().find_map(|word| word.strip_prefix(key)?.strip_prefix(':'))
    }

    pub fn number(&self, key: &str) -> Option<i64> {
        integer(self.setting(key)?)
    }

    /// One entry of a list such as `op_sel:[0,1]`.
    pub fn bit(&self, key: &str, index: usize) -> Option<bool> {
        Some(*self.setting(key)?.as_bytes().get(1 + 2 * index)? == b'1')
    }
}

fn operand(word: &str) -> Printed {
    let inside =
        |word: &'_ str, open: &str, close: char| Some(word.strip_prefix(open)?.strip_suffix(close)?.to_owned());
    let unwrap = |word: String, inner: Option<String>| (inner.is_some(), inner.unwrap_or(word));
    let minus = word.strip_prefix('-').filter(|rest| !rest.starts_with(|c: char| c.is_ascii_digit()));
    let (neg, word) = unwrap(word.into(), inside(word, "neg(", ')').or(minus.map(String::from)));
    let (abs, word) = unwrap(word.clone(), inside(&word, "|", '|'));
    let (sext, word) = unwrap(word.clone(), inside(&word, "sext(", ')'));
    let word = inside(&word, "lit(", ')').or(inside(&word, "lit64(", ')')).unwrap_or(word);
    let (word, high) = match word.rsplit_once('.') {
        Some((register, half @ ("l" | "h"))) => (register, Some(half == "h")),
        _ => (word.as_str(), None),
    };
    let value = match word {
        "null" => Value::Null,
        "src_shared_base" => Value::Special(Special::SharedBase),
        "src_shared_limit" => Value::Special(Special::SharedLimit),
        "src_private_base" => Value::Special(Special::PrivateBase),
        "src_private_limit" => Value::Special(Special::PrivateLimit),
        "src_flat_scratch_base_lo" => Value::Special(Special::ScratchBase),
        "src_flat_scratch_base_hi" => Value::Special(Special::ScratchBaseHigh),
        "src_vccz" => Value::Special(Special::VccZero),
        "src_execz" => Value::Special(Special::ExecZero),
        _ => (registers(word).map(Value::Regs))
            .or_else(|| integer(word).map(Value::Integer))
            .or_else(|| word.parse().ok().filter(|_| word.contains('.')).map(Value::Float))
            .unwrap_or(Value::Other),
    };
    Printed { value, neg, abs, sext, high }
}

fn integer(word: &str) -> Option<i64> {
    let (sign, digits) = word.strip_prefix('-').map_or((1, word), |digits| (-1, digits));
    let value = digits.strip_prefix("0x").map_or_else(|| digits.parse(), |hex| u64::from_str_radix(hex, 16));
    Some((value.ok()? as i64).wrapping_mul(sign))
}

fn registers(word: &str) -> Option<Regs> {
    let pairs =
        [("vcc", Reg::VCC), ("exec", Reg::EXEC), ("flat_scratch", Reg::FLAT_SCRATCH), ("xnack_mask", Reg::XNACK_MASK)];
    if let Some((half, first)) = pairs.iter().find_map(|(name, first)| Some((word.strip_prefix(name)?, *first))) {
        return Some(Regs { first: first.plus((half == "_hi").into()), count: if half.is_empty() { 2 } else { 1 } });
    }
    match word {
        "m0" => return Some(Regs { first: Reg::M0, count: 1 }),
        "src_scc" => return Some(Regs { first: Reg::SCC, count: 1 }),
        _ => {}
    }
    let files = [("ttmp", Reg::TTMP), ("s", Reg(0)), ("v", Reg::V0), ("a", Reg::A0)];
    let (numbers, file) = files.iter().find_map(|(prefix, file)| Some((word.strip_prefix(prefix)?, file)))?;
    let numbers = numbers.trim_matches(['[', ']']);
    let (first, last) = numbers.split_once(':').unwrap_or((numbers, numbers));
    let (first, last): (u16, u16) = (first.parse().ok()?, last.parse().ok()?);
    Some(Regs { first: file.plus(first), count: (last - first + 1) as u8 })
}
