//! The lane patterns of DPP and `ds_swizzle_b32`.

/// A data-parallel primitive: the [permuted](super::Operand::is_permuted) source comes from another lane.
///
/// An active lane for which [`enables`](Self::enables) is false writes nothing. Nor does one whose
/// [`source`](Self::source) is missing, or inactive without [`reads_inactive`](Self::reads_inactive), unless
/// [`missing_is_zero`](Self::missing_is_zero) gives it 0 for that source.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Dpp(std::num::NonZeroU32);

/// The low 24 bits are those of the instruction's DPP dword, from bit 8 on.
const PRESENT: u32 = 1 << 31;
const EIGHT: u32 = 1 << 30;
const READS_INACTIVE: u32 = 1 << 29;

impl Dpp {
    /// From the extra dword of a DPP16 instruction, if its pattern exists.
    pub(super) fn sixteen(dword: u32, reads_inactive: bool) -> Option<Dpp> {
        let known = matches!(
            dword >> 8 & 0x1ff,
            0..=0xff | 0x101..=0x10f | 0x111..=0x11f | 0x121..=0x130 | 0x134 | 0x138 | 0x13c | 0x140..=0x143 | 0x150..=0x16f
        );
        Dpp::new(dword >> 8, reads_inactive).filter(|_| known)
    }

    /// From the extra dword of a DPP8 instruction.
    pub(super) fn eight(dword: u32, reads_inactive: bool) -> Option<Dpp> {
        Dpp::new(dword >> 8 | EIGHT, reads_inactive)
    }

    fn new(bits: u32, reads_inactive: bool) -> Option<Dpp> {
        std::num::NonZeroU32::new(bits | PRESENT | if reads_inactive { READS_INACTIVE } else { 0 }).map(Dpp)
    }

    /// Whether the row and bank masks let `lane` write.
    pub const fn enables(self, lane: u32) -> bool {
        let bits = self.0.get();
        bits & EIGHT != 0 || (bits >> (20 + lane / 16) & bits >> (16 + lane / 4 % 4) & 1) != 0
    }

    /// Whether an inactive lane can be a source.
    pub const fn reads_inactive(self) -> bool {
        self.0.get() & READS_INACTIVE != 0
    }

    /// Whether a lane with no source reads 0, rather than writing nothing.
    pub const fn missing_is_zero(self) -> bool {
        self.0.get() & (EIGHT | 1 << 11) != 0
    }

    /// The lane that `lane` reads, if there is one.
    pub fn source(self, lane: u32) -> Option<u32> {
        let bits = self.0.get();
        if bits & EIGHT != 0 {
            return Some(lane & !7 | bits >> (lane % 8 * 3) & 7);
        }
        let (control, row, column) = (bits & 0x1ff, lane & !15, lane & 15);
        let amount = control & 15;
        match control {
            0..=0xff => Some(lane & !3 | control >> (lane % 4 * 2) & 3),
            0x101..=0x10f => (column + amount < 16).then_some(lane + amount),
            0x111..=0x11f => column.checked_sub(amount).map(|column| row | column),
            0x121..=0x12f => Some(row | column.wrapping_sub(amount) & 15),
            0x130 => (lane < 63).then_some(lane + 1),
            0x134 => Some((lane + 1) % 64),
            0x138 => lane.checked_sub(1),
            0x13c => Some((lane + 63) % 64),
            0x140 => Some(lane ^ 15),
            0x141 => Some(lane ^ 7),
            0x142 => row.checked_sub(1),
            0x143 => (lane >= 32).then_some(31),
            0x150..=0x15f => Some(row | amount),
            _ => Some(lane ^ amount),
        }
    }
}

/// The lane that `lane` reads under the 16-bit `pattern` of a [swizzle](super::Lanes::Swizzle).
pub fn swizzle_source(pattern: u32, lane: u32) -> u32 {
    let (group, own, mask) = (lane & !31, lane & 31, pattern & 31);
    let source = match pattern {
        0xe000.. => (own.reverse_bits() >> 27) >> mask.count_ones() | own & mask,
        0xc000.. => {
            let amount = pattern >> 5 & 31;
            let rotated = if pattern & 1 << 10 == 0 { own + amount } else { own.wrapping_sub(amount) };
            own & mask | rotated & !mask
        }
        0x8000.. => own & !3 | pattern >> (own % 4 * 2) & 3,
        _ => (own & mask | pattern >> 5) ^ pattern >> 10,
    };
    group | source & 31
}
