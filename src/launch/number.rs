//! The types of numbers, as far as confusing two of them computes garbage. Signedness is left out.

use std::any::TypeId;

use crate::code::{self, demangle};

/// What a value, or each element behind a pointer, is.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Number {
    /// Anything that is not checked: bytes, structures, vectors, and types that nothing tells.
    Other,
    Integer16,
    Integer32,
    Integer64,
    Float32,
    Float64,
}

impl Number {
    /// That of a Rust type.
    #[inline(always)]
    pub fn of<T: 'static>() -> Self {
        fn is<T: 'static, U: 'static>() -> bool {
            TypeId::of::<T>() == TypeId::of::<U>()
        }
        match () {
            () if is::<T, f32>() => Self::Float32,
            () if is::<T, f64>() => Self::Float64,
            () if is::<T, i16>() || is::<T, u16>() => Self::Integer16,
            () if is::<T, i32>() || is::<T, u32>() => Self::Integer32,
            () if is::<T, i64>() || is::<T, u64>() || is::<T, isize>() || is::<T, usize>() => Self::Integer64,
            () => Self::Other,
        }
    }

    /// That of a type of C++ or OpenCL C, or of what it points to.
    pub fn named(type_name: &str) -> Self {
        if type_name.matches('*').count() > 1 {
            return Self::Other;
        }
        let is_qualifier =
            |word: &&str| matches!(*word, "" | "const" | "volatile" | "restrict" | "signed" | "unsigned");
        let words: Vec<_> = type_name.split([' ', '*']).filter(|word| !is_qualifier(word)).collect();
        match words[..] {
            ["short" | "ushort"] => Self::Integer16,
            ["int" | "uint"] => Self::Integer32,
            ["long" | "ulong"] | ["long", "long"] => Self::Integer64,
            ["float"] => Self::Float32,
            ["double"] => Self::Float64,
            _ => Self::Other,
        }
    }

    /// Whether one may be given for the other.
    pub fn suits(self, other: Self) -> bool {
        self == other || self == Self::Other || other == Self::Other
    }
}

/// The type of each of a kernel's arguments, where its metadata or its mangled name tells.
pub fn type_names(kernel: &code::Kernel) -> Vec<Option<String>> {
    let name = demangle(&kernel.name);
    // An empty structure takes no argument, and the others can then no longer be matched.
    let declared = parameters(&name).filter(|declared| declared.len() == kernel.args.len());
    let type_name = |(index, arg): (usize, &code::Arg)| {
        arg.type_name.as_deref().or_else(|| Some(declared.as_ref()?[index])).map(str::to_owned)
    };
    kernel.args.iter().enumerate().map(type_name).collect()
}

/// The parameters of a demangled function.
fn parameters(name: &str) -> Option<Vec<&str>> {
    let inside = name.strip_suffix(')')?;
    let mut found = Vec::new();
    let mut end = inside.len();
    let mut depth = 0;
    for (at, character) in inside.char_indices().rev() {
        match character {
            '(' | ',' if depth == 0 => {
                found.insert(0, inside[at + 1..end].trim());
                if character == '(' {
                    return Some(found);
                }
                end = at;
            }
            ')' | '>' | ']' | '}' => depth += 1,
            '(' | '<' | '[' | '{' => depth -= 1,
            _ => {}
        }
    }
    None
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn commas_inside_a_type_part_no_parameters() {
        let name = "void run<pair<int, float>>(pair<int, float>, void (*)(int, int), float const*)";
        assert_eq!(parameters(name).unwrap(), ["pair<int, float>", "void (*)(int, int)", "float const*"]);
        assert_eq!(parameters("plain_name"), None);
    }

    #[test]
    fn only_plain_numbers_and_pointers_to_them_are_checked() {
        let checked = ["float const*", "unsigned long long", "uint*", "double volatile* restrict"];
        assert_eq!(
            checked.map(Number::named),
            [Number::Float32, Number::Integer64, Number::Integer32, Number::Float64]
        );
        for other in ["float**", "float4*", "unsigned char*", "void*", "long double", "HIP_vector_type<float, 4u>*"] {
            assert_eq!(Number::named(other), Number::Other, "{other}");
        }
    }
}
