//! The blocks and records of an LLVM bitstream.
//!
//! `llvm-bitcode` supplies the bit cursor and the schema. Its record reader is not used, because it reserves as much
//! memory as a length field asks for, and a damaged module would abort the process.

use std::rc::Rc;

use llvm_bitcode::Cursor;
use rustc_hash::FxHashMap;

use crate::code::error::{Result, malformed, truncated, within_limit};

const BLOCK_INFO: u64 = 0;
const ABBREVIATION_FIELDS: u64 = 256;

#[derive(Clone, Copy, PartialEq)]
enum Field {
    Literal(u64),
    Fixed(u8),
    Vbr(u8),
    Char6,
    Array,
    Blob,
}

/// The abbreviations that each kind of block starts with.
#[derive(Default)]
pub(super) struct BlockInfo(FxHashMap<u64, Rc<Vec<Vec<Field>>>>);

/// A block that is being read.
#[derive(Clone)]
pub(super) struct Block<'a> {
    pub id: u64,
    bits: Bits<'a>,
    width: u8,
    inherited: Rc<Vec<Vec<Field>>>,
    own: Vec<Vec<Field>>,
    /// How many more fields may be read. Literal ones take no bits, and could make a small block cost much memory.
    allowance: usize,
}

pub(super) enum Item<'a> {
    Block(Block<'a>),
    Record(Record<'a>),
}

pub(super) struct Record<'a> {
    pub code: u64,
    pub fields: Vec<u64>,
    pub blob: &'a [u8],
}

impl Record<'_> {
    /// The code as one of the schema's, if the schema has it.
    pub fn kind<T: TryFrom<u8>>(&self) -> Option<T> {
        T::try_from(u8::try_from(self.code).ok()?).ok()
    }

    pub fn field(&self, index: usize) -> Result<u64> {
        self.fields
            .get(index)
            .copied()
            .ok_or_else(|| malformed(format_args!("bitcode: record {} is too short", self.code)))
    }

    /// The fields from `index` on.
    pub fn tail(&self, index: usize) -> &[u64] {
        self.fields.get(index..).unwrap_or_default()
    }
}

pub(super) fn text(characters: &[u64]) -> String {
    String::from_utf8_lossy(&characters.iter().map(|&character| character as u8).collect::<Vec<_>>()).into_owned()
}

/// Undoes the encoding that keeps the sign in the lowest bit.
pub(super) fn signed(field: u64) -> i64 {
    match field {
        1 => i64::MIN,
        _ if field & 1 == 1 => -((field >> 1) as i64),
        _ => (field >> 1) as i64,
    }
}

#[derive(Clone)]
pub(super) struct Bits<'a>(Cursor<'a>);

impl<'a> Bits<'a> {
    pub fn new(bytes: &'a [u8]) -> Self {
        Self(Cursor::new(bytes))
    }

    fn fixed(&mut self, width: u8) -> Result<u64> {
        self.0.read(width).map_err(|_| truncated("a bitcode record"))
    }

    pub fn vbr(&mut self, width: u8) -> Result<u64> {
        let more = 1 << (width - 1);
        let mut value = 0;
        for shift in (0..64).step_by(usize::from(width - 1)) {
            let chunk = self.fixed(width)?;
            value |= (chunk & (more - 1)) << shift;
            if chunk & more == 0 {
                return Ok(value);
            }
        }
        Err(malformed("bitcode: a number has over 64 bits"))
    }

    fn align(&mut self) -> Result<()> {
        self.0.align32().map_err(|_| truncated("a bitcode block"))
    }

    fn bytes(&mut self, count: u64) -> Result<&'a [u8]> {
        let count = count.min(self.0.unconsumed_bit_len() as u64) as usize;
        self.0.read_bytes(count).map_err(|_| truncated("a bitcode block"))
    }

    fn scalar(&mut self, field: Field) -> Result<u64> {
        const CHAR6: &[u8; 64] = b"abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789._";
        match field {
            Field::Literal(value) => Ok(value),
            Field::Fixed(width) => self.fixed(width),
            Field::Vbr(width) => self.vbr(width),
            Field::Char6 => Ok(CHAR6[self.fixed(6)? as usize].into()),
            Field::Array | Field::Blob => Err(malformed("bitcode: an abbreviation nests arrays")),
        }
    }

    fn abbreviation(&mut self) -> Result<Vec<Field>> {
        let count = self.vbr(5)?;
        within_limit("the number of fields in a bitcode abbreviation", count, ABBREVIATION_FIELDS)?;
        let field = |_| {
            if self.fixed(1)? == 1 {
                return Ok(Field::Literal(self.vbr(8)?));
            }
            let encoding = self.fixed(3)?;
            Ok(match (encoding, if let 1 | 2 = encoding { self.vbr(5)? } else { 0 }) {
                (1 | 2, 0) => Field::Literal(0),
                (1, width @ ..=32) => Field::Fixed(width as u8),
                (2, width @ 2..=32) => Field::Vbr(width as u8),
                (3, _) => Field::Array,
                (4, _) => Field::Char6,
                (5, _) => Field::Blob,
                _ => return Err(malformed("bitcode: an abbreviation has a bad encoding")),
            })
        };
        (0..count).map(field).collect()
    }

    fn unabbreviated(&mut self) -> Result<Record<'a>> {
        let code = self.vbr(6)?;
        let count = self.vbr(6)?;
        Ok(Record { code, fields: (0..count).map(|_| self.vbr(6)).collect::<Result<_>>()?, blob: &[] })
    }

    fn abbreviated(&mut self, abbreviation: &[Field]) -> Result<Record<'a>> {
        let (&first, mut rest) =
            abbreviation.split_first().ok_or_else(|| malformed("bitcode: an empty abbreviation"))?;
        let mut record = Record { code: self.scalar(first)?, fields: Vec::with_capacity(rest.len()), blob: &[] };
        while let Some((&field, after)) = rest.split_first() {
            match (field, after) {
                // An element that takes no bits would let a few bytes claim any length.
                (Field::Array, &[element]) if !matches!(element, Field::Literal(_)) => {
                    for _ in 0..self.vbr(6)? {
                        record.fields.push(self.scalar(element)?);
                    }
                    break;
                }
                (Field::Blob, []) => {
                    let size = self.vbr(6)?;
                    self.align()?;
                    record.blob = self.bytes(size)?;
                    self.align()?;
                }
                _ => record.fields.push(self.scalar(field)?),
            }
            rest = after;
        }
        Ok(record)
    }

    fn enter(&mut self, info: &BlockInfo) -> Result<Block<'a>> {
        let id = self.vbr(8)?;
        let width = self.vbr(4)?;
        if !(2..=32).contains(&width) {
            return Err(malformed("bitcode: a block has a bad code width"));
        }
        self.align()?;
        let size = 4 * self.fixed(32)?;
        let inherited = info.0.get(&id).cloned().unwrap_or_default();
        let allowance = 4096 + 8 * size as usize;
        Ok(Block { id, bits: Bits::new(self.bytes(size)?), width: width as u8, inherited, own: Vec::new(), allowance })
    }

    /// The next outermost block. Files that a linker joined have padding and another magic number between them.
    pub fn outermost(&mut self) -> Result<Option<Block<'a>>> {
        while self.0.unconsumed_bit_len() >= 8 {
            match (self.0.peek(8).ok(), self.0.peek(32).ok()) {
                (_, Some(0xdec0_4342)) => self.fixed(32)?,
                (Some(0 | 0x0a), _) => self.fixed(8)?,
                _ => {
                    // Alignment counts from here, wherever the padding ended.
                    *self = Self::new(self.bytes(self.0.unconsumed_bit_len() as u64 / 8)?);
                    return match self.fixed(2)? {
                        1 => self.enter(&BlockInfo::default()).map(Some),
                        _ => Err(malformed("bitcode: data outside any block")),
                    };
                }
            };
        }
        Ok(None)
    }
}

impl<'a> Block<'a> {
    /// The next record or inner block. An inner block that is dropped costs nothing.
    pub fn next(&mut self, info: &BlockInfo) -> Result<Option<Item<'a>>> {
        loop {
            let record = match self.bits.fixed(self.width)? {
                0 => return Ok(None),
                1 => return Ok(Some(Item::Block(self.bits.enter(info)?))),
                2 => {
                    self.own.push(self.bits.abbreviation()?);
                    continue;
                }
                3 => self.bits.unabbreviated()?,
                code => {
                    let index = code as usize - 4;
                    let found = self.inherited.get(index).or_else(|| self.own.get(index - self.inherited.len()));
                    self.bits.abbreviated(found.ok_or_else(|| malformed("bitcode: an abbreviation is not defined"))?)?
                }
            };
            let left = self.allowance.checked_sub(record.fields.len() + 2);
            self.allowance = left.ok_or_else(|| malformed("bitcode: a block has more fields than bits"))?;
            return Ok(Some(Item::Record(record)));
        }
    }

    /// Calls `visit` with each record, and skips inner blocks.
    pub fn records(mut self, visit: &mut dyn FnMut(Record<'a>) -> Result<()>) -> Result<()> {
        while let Some(item) = self.next(&BlockInfo::default())? {
            if let Item::Record(record) = item {
                visit(record)?;
            }
        }
        Ok(())
    }

    pub fn is_info(&self) -> bool {
        self.id == BLOCK_INFO
    }
}

impl BlockInfo {
    pub fn read(mut block: Block<'_>) -> Result<Self> {
        let mut info = Self::default();
        let mut target = None;
        loop {
            match (block.bits.fixed(block.width)?, target) {
                (0, _) => return Ok(info),
                (2, Some(target)) => Rc::make_mut(info.0.entry(target).or_default()).push(block.bits.abbreviation()?),
                (3, _) => {
                    let record = block.bits.unabbreviated()?;
                    if record.code == 1 {
                        target = Some(record.field(0)?);
                    }
                }
                _ => return Err(malformed("bitcode: bad block information")),
            }
        }
    }
}
