//! What the name of a matrix instruction says.

use super::Name;
use crate::isa::Type;
use crate::isa::table::Family;

/// The pattern of a [`Matrix`](crate::isa::Matrix) instruction.
#[derive(Clone, Copy)]
pub(in crate::isa) struct Product {
    pub side: u8,
    pub depth: u8,
    pub factors: [Type; 2],
    pub sum: Type,
    pub sparse: bool,
    pub truncates: bool,
}

/// From a name such as `mfma_f32_16x16x4f16`, `smfmac_i32_32x32x32_i8` or `wmma_f32_16x16x16_fp8_bf8`.
pub(super) fn product(text: &str, family: Family) -> Option<Product> {
    let (unit, rest) = text.split_once('_')?;
    let sparse = match unit {
        "mfma" | "wmma" => false,
        "smfmac" | "swmmac" => true,
        _ => return None,
    };
    let (sum, rest) = rest.split_once('_')?;
    let mut dimensions = rest.splitn(3, 'x');
    let side = dimensions.next()?.parse().ok()?;
    let rest = dimensions.nth(1)?;
    let (depth, factors) = rest.split_at(rest.find(|character: char| !character.is_ascii_digit())?);
    let types = Name::new(&factors.replace("xf32", "f32"), family);
    Some(Product {
        side,
        depth: depth.parse().ok()?,
        factors: [types.first()?, types.last()?],
        sum: Name::new(sum, family).first()?,
        sparse,
        truncates: factors.contains("xf32"),
    })
}
