//! Splits a mnemonic into what it does and the types that it does it in.

use smallvec::SmallVec;

use crate::isa::Type;
use crate::isa::table::Family;

/// `mad_u32_u24` has the stem `mad` and the types `U32` and `U24`.
pub(super) struct Name {
    pub stem: String,
    pub types: SmallVec<[Type; 3]>,
}

impl Name {
    pub fn new(text: &str, family: Family) -> Name {
        let mut name = Name { stem: String::new(), types: SmallVec::new() };
        // Later targets add these words to tell old instructions from new ones that have other names anyway.
        for word in text.split('_').filter(|word| !matches!(*word, "num" | "nc")) {
            if let Some(ty) = type_named(word, family) {
                name.types.push(ty);
            } else {
                name.stem.extend([if name.stem.is_empty() { "" } else { "_" }, word]);
            }
        }
        name
    }

    /// The type of the result.
    pub fn first(&self) -> Option<Type> {
        self.types.first().copied()
    }

    /// The type of the sources.
    pub fn last(&self) -> Option<Type> {
        self.types.last().copied()
    }
}

fn type_named(word: &str, family: Family) -> Option<Type> {
    Some(match word {
        "u4" | "iu4" => Type::U4,
        "i4" => Type::I4,
        "u8" | "b8" | "iu8" => Type::U8,
        "i8" => Type::I8,
        "u16" | "b16" => Type::U16,
        "i16" => Type::I16,
        "u24" => Type::U24,
        "i24" => Type::I24,
        "u32" | "b32" => Type::U32,
        "i32" => Type::I32,
        "u64" | "b64" => Type::U64,
        "i64" => Type::I64,
        "f16" => Type::F16,
        "bf16" => Type::Bf16,
        "f32" => Type::F32,
        "f64" => Type::F64,
        "fp8" if family == Family::Gfx942 => Type::Fp8Fnuz,
        "bf8" if family == Family::Gfx942 => Type::Bf8Fnuz,
        "fp8" => Type::Fp8,
        "bf8" => Type::Bf8,
        _ => return None,
    })
}
