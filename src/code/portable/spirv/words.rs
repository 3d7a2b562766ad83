//! Cutting a SPIR-V module into instructions.
//!
//! `rspirv` supplies the grammar. Its parser is not used: it stops at an instruction that it does not know, where we
//! only give up on the kernels that hold one, and it panics on some malformed modules.

use std::sync::LazyLock;

use rspirv::grammar::{self, OperandKind, OperandQuantifier};
use rspirv::spirv::{MAGIC_NUMBER, Op};
use rustc_hash::FxHashMap;

use crate::code::error::{Result, malformed, truncated};

const HEADER_WORDS: usize = 5;

type Grammar = &'static grammar::Instruction<'static>;

static GRAMMAR: LazyLock<FxHashMap<u32, Grammar>> =
    LazyLock::new(|| grammar::INSTRUCTION_TABLE.iter().map(|grammar| (grammar.opcode as u32, grammar)).collect());

pub(super) struct Instruction<'a> {
    /// `None` if the opcode is newer than our grammar.
    pub op: Option<Op>,
    grammar: Option<Grammar>,
    /// All words after the first, the result's type and ID included.
    pub operands: &'a [u32],
}

/// The module's words, in either byte order. There are enough for a header.
pub(super) fn words(bytes: &[u8]) -> Result<Vec<u32>> {
    let (words, rest) = bytes.as_chunks::<4>();
    if words.len() < HEADER_WORDS {
        return Err(truncated("the SPIR-V header"));
    } else if !rest.is_empty() {
        return Err(truncated("a SPIR-V word"));
    }
    let decode = if u32::from_le_bytes(words[0]) == MAGIC_NUMBER { u32::from_le_bytes } else { u32::from_be_bytes };
    Ok(words.iter().copied().map(decode).collect())
}

pub(super) fn instructions(words: &[u32]) -> Result<Vec<Instruction<'_>>> {
    let mut instructions = Vec::new();
    let mut rest = &words[HEADER_WORDS..];
    while let Some(&first) = rest.first() {
        let count = (first >> 16) as usize;
        if count == 0 {
            return Err(malformed(format_args!(
                "SPIR-V: the instruction at word {} is empty",
                words.len() - rest.len()
            )));
        }
        let grammar = GRAMMAR.get(&(first & 0xffff)).copied();
        let operands = rest.get(1..count).ok_or_else(|| truncated("a SPIR-V instruction"))?;
        instructions.push(Instruction { op: grammar.map(|grammar| grammar.opcode), grammar, operands });
        rest = &rest[count..];
    }
    Ok(instructions)
}

impl Instruction<'_> {
    /// The name without `Op`.
    pub fn name(&self) -> &'static str {
        self.grammar.map_or("Unknown", |grammar| grammar.opname)
    }

    pub fn word(&self, index: usize) -> Result<u32> {
        self.operands
            .get(index)
            .copied()
            .ok_or_else(|| malformed(format_args!("SPIR-V: Op{} is too short", self.name())))
    }

    /// The operands from `index` on.
    pub fn tail(&self, index: usize) -> &[u32] {
        self.operands.get(index..).unwrap_or_default()
    }

    /// The string that starts at operand `index`.
    pub fn text(&self, index: usize) -> Result<String> {
        let bytes: Vec<u8> = self.tail(index).iter().flat_map(|word| word.to_le_bytes()).collect();
        let text = std::ffi::CStr::from_bytes_until_nul(&bytes);
        let text = text.map_err(|_| malformed(format_args!("SPIR-V: the string in Op{} has no end", self.name())))?;
        Ok(text.to_string_lossy().into_owned())
    }

    /// Whether the first two operands are the type and the ID of a result.
    pub fn has_value(&self) -> bool {
        self.grammar
            .and_then(|grammar| grammar.operands.first())
            .is_some_and(|first| first.kind == OperandKind::IdResultType)
    }

    /// The IDs that the instruction reads. Flags that bring operands of their own come last, and are left out.
    pub fn inputs(&self) -> Vec<u32> {
        let mut inputs = Vec::new();
        for (index, operand) in self.grammar.map_or(&[][..], |grammar| grammar.operands).iter().enumerate() {
            match (operand.kind, operand.quantifier) {
                (OperandKind::IdRef, OperandQuantifier::ZeroOrMore) => inputs.extend(self.tail(index)),
                (OperandKind::IdRef, _) => inputs.extend(self.operands.get(index)),
                _ => {}
            }
        }
        inputs
    }
}
