//! The generated opcode table, indexed for one family of processors.

use std::fmt;
use std::sync::OnceLock;

use super::meaning::Meaning;
use crate::code::Processor;

const OPCODES: &str = include_str!("generated/opcodes.txt");

/// Processors with the same instructions, in the order of the table's letters.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Family {
    Gfx900,
    Gfx906,
    Gfx908,
    Gfx90a,
    Gfx942,
    Gfx950,
    Gfx101,
    Gfx103,
    Gfx11,
    Gfx12,
    Gfx125,
}

impl Family {
    pub const COUNT: usize = Family::Gfx125 as usize + 1;

    pub fn of(processor: Processor) -> Option<Self> {
        Some(match (processor.major, processor.minor, processor.stepping) {
            (9, 0, 0 | 2 | 9 | 12) => Self::Gfx900,
            (9, 0, 4 | 6) => Self::Gfx906,
            (9, 0, 8) => Self::Gfx908,
            (9, 0, 10) => Self::Gfx90a,
            (9, 4, _) => Self::Gfx942,
            (9, 5, _) => Self::Gfx950,
            (10, 1, _) => Self::Gfx101,
            (10, 3, _) => Self::Gfx103,
            (11, 0 | 5, _) => Self::Gfx11,
            (12, 0, _) => Self::Gfx12,
            (12, 5, 0 | 1) => Self::Gfx125,
            _ => return None,
        })
    }

    /// Whether it has waves of so many lanes.
    pub fn has_wave_size(self, lanes: u8) -> bool {
        match lanes {
            32 => !self.is_gfx9(),
            64 => self != Self::Gfx125,
            _ => false,
        }
    }

    #[inline]
    pub fn is_gfx12(self) -> bool {
        self >= Self::Gfx12
    }

    #[inline]
    pub fn is_gfx9(self) -> bool {
        self < Self::Gfx101
    }

    /// Whether memory instructions can name accumulation registers.
    #[inline]
    pub fn has_accumulator_bit(self) -> bool {
        self >= Self::Gfx90a && self.is_gfx9()
    }
}

/// A space of opcodes. `Vop3` holds VOP1, VOP2 and VOPC too, at the numbers that they have in that encoding.
#[derive(Clone, Copy)]
pub(super) enum Encoding {
    Sop2,
    Sopk,
    Sop1,
    Sopc,
    Sopp,
    Smem,
    Vop3p,
    Vopd,
    Ds,
    Flat,
    Scratch,
    Global,
    Buffer,
    Tbuffer,
    Image,
    Sample,
    Vop3,
}

/// The table's names for the encodings, in order.
const ENCODINGS: [&str; 17] = [
    "sop2", "sopk", "sop1", "sopc", "sopp", "smem", "vop3p", "vopd", "ds", "flat", "scratch", "global", "buffer",
    "tbuffer", "image", "sample", "vop3",
];

/// Every encoding has room for 256 opcodes, and the last for 1,024.
const SLOTS: usize = Encoding::Vop3 as usize * 256 + 1024;

/// An instruction's name as LLVM spells it, without a suffix for the encoding.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Mnemonic(pub(super) [u16; 2]);

impl Mnemonic {
    /// Line 0 of the table is a comment, so it can stand for no name.
    pub(super) const NONE: Mnemonic = Mnemonic([0; 2]);

    /// The name, or the two names of a dual issue.
    pub fn names(self) -> impl Iterator<Item = &'static str> {
        static NAMES: OnceLock<Vec<&str>> = OnceLock::new();
        let names = NAMES.get_or_init(|| OPCODES.lines().map(|row| row.split(' ').next().unwrap_or(row)).collect());
        self.0.into_iter().filter(|&line| line != 0).map(|line| names[usize::from(line)])
    }
}

impl fmt::Display for Mnemonic {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut names = self.names();
        match (names.next(), names.next()) {
            (Some(first), Some(second)) => write!(f, "{first} :: {second}"),
            (name, _) => f.pad(name.unwrap_or("(no instruction)")),
        }
    }
}

impl fmt::Debug for Mnemonic {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

/// One instruction of a family.
pub(super) struct Row {
    pub line: u16,
    slot: u16,
    family: Family,
    name: &'static str,
    shape: &'static str,
    /// Worked out from the name on first use, since a program uses few of the instructions.
    meaning: OnceLock<Meaning>,
}

impl Row {
    #[inline]
    pub fn meaning(&self) -> &Meaning {
        self.meaning.get_or_init(|| Meaning::of(self.name, self.family))
    }

    /// The dwords of the destination field and of the three source fields, as LLVM prints them.
    pub fn shape(&self, wave_size: u8) -> [u8; 4] {
        let (wave32, wave64) = self.shape.split_once('/').unwrap_or((self.shape, self.shape));
        let mut widths = if wave_size == 32 { wave32 } else { wave64 }.split(',');
        [(); 4].map(|()| widths.next().and_then(|width| width.parse().ok()).unwrap_or(0))
    }
}

/// The instructions of one family.
pub(super) struct Table {
    /// An index into `rows` for each opcode, or one past them all.
    slots: Box<[u16; SLOTS]>,
    /// Ordered by name.
    rows: Vec<Row>,
}

impl Table {
    pub fn of(family: Family) -> &'static Table {
        static TABLES: [OnceLock<Table>; Family::COUNT] = [const { OnceLock::new() }; _];
        TABLES[family as usize].get_or_init(|| Table::parse(family))
    }

    fn parse(family: Family) -> Table {
        let letter = b'a' + family as u8;
        let mut table = Table { slots: Box::new([u16::MAX; SLOTS]), rows: Vec::with_capacity(1600) };
        for (line, text) in (0..).zip(OPCODES.lines()).filter(|(_, text)| !text.starts_with('#')) {
            let mut columns = text.split_ascii_whitespace();
            let (Some(name), Some(shape)) = (columns.next(), columns.next()) else { continue };
            let is_ours =
                |place: &&str| place.bytes().rev().take_while(|&byte| byte != b':').any(|byte| byte == letter);
            for place in columns.filter(is_ours) {
                let slot = slot(place).expect("the generated table is well formed");
                table.slots[slot] = table.rows.len() as u16;
                table.rows.push(Row { line, slot: slot as u16, family, name, shape, meaning: OnceLock::new() });
            }
        }
        table
    }

    /// Where the instruction with this name is, if it is an ALU, control or flat one.
    pub fn find(&self, name: &str) -> Option<(Encoding, u32)> {
        use Encoding::*;
        let index = self.rows.binary_search_by_key(&name, |row| row.name).ok()?;
        let slot = usize::from(self.rows[index].slot);
        let encoding = [Vop3, Flat, Vop3p, Sopp, Sopc, Sop1, Sopk, Sop2]
            .into_iter()
            .find(|&encoding| encoding as usize * 256 <= slot)?;
        Some((encoding, (slot - encoding as usize * 256) as u32))
    }

    #[inline]
    pub fn row(&self, encoding: Encoding, opcode: u32) -> Option<&Row> {
        self.rows.get(usize::from(*self.slots.get(encoding as usize * 256 + opcode as usize)?))
    }
}

/// The slot of an `encoding:opcode:families` column.
fn slot(place: &str) -> Option<usize> {
    let (encoding, rest) = place.split_once(':')?;
    Some(ENCODINGS.iter().position(|&name| name == encoding)? * 256 + rest.split_once(':')?.0.parse::<usize>().ok()?)
}
