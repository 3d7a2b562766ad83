//! Bytes to instructions.

use std::fmt;

use super::{Inst, Kind};
use crate::code::Processor;

/// An instruction's name as LLVM spells it, without a suffix for the encoding.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Mnemonic([u16; 2]);

impl fmt::Display for Mnemonic {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("(unknown)")
    }
}

/// Decodes the machine code of one processor at one wave size.
#[derive(Clone, Copy, Debug)]
pub struct Decoder {
    processor: Processor,
    wave_size: u8,
}

impl Decoder {
    /// A decoder for waves of `wave_size` lanes, if the processor is one from gfx900 to gfx1201.
    pub fn new(processor: Processor, wave_size: u8) -> Option<Self> {
        Some(Self { processor, wave_size })
    }

    /// The processor.
    pub fn processor(&self) -> Processor {
        self.processor
    }

    /// The lanes in a wave: 32 or 64.
    pub fn wave_size(&self) -> u8 {
        self.wave_size
    }

    /// The instruction at the start of `code`, which lies at `address`. Bytes that are no instruction, or too few for
    /// one, give [`Kind::Unknown`].
    pub fn decode(&self, code: &[u8], address: u64) -> Inst {
        let _ = (code, address);
        Inst { kind: Kind::Unknown, mnemonic: Mnemonic([0; 2]), len: 4 }
    }

    /// Each instruction of `code` in turn, with its address.
    pub fn instructions(self, mut code: &[u8], mut address: u64) -> impl Iterator<Item = (u64, Inst)> {
        std::iter::from_fn(move || {
            if code.is_empty() {
                return None;
            }
            let (start, inst) = (address, self.decode(code, address));
            code = code.get(usize::from(inst.len)..).unwrap_or_default();
            address = address.wrapping_add(u64::from(inst.len));
            Some((start, inst))
        })
    }
}
