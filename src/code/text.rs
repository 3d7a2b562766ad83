//! Names from a code object, made fit to show.

use std::borrow::Cow;
use std::fmt::{self, Write};

/// Displays text so that it can neither drive a terminal, start a line nor reorder its neighbours: such characters
/// appear as Rust escapes.
#[derive(Clone, Copy, Debug)]
pub struct Plain<'a>(pub &'a str);

impl Plain<'_> {
    /// Whether `character` would be escaped.
    pub fn escapes(character: char) -> bool {
        character.is_control()
            || matches!(character, '\u{61c}' | '\u{200e}' | '\u{200f}' | '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
    }
}

impl fmt::Display for Plain<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if !self.0.contains(Self::escapes) {
            return f.write_str(self.0);
        }
        self.0.chars().try_for_each(|c| if Self::escapes(c) { c.escape_default().fmt(f) } else { f.write_char(c) })
    }
}

/// The C++ name behind a mangled one; any other name comes back unchanged.
pub fn demangle(name: &str) -> Cow<'_, str> {
    // Substitutions let a short name expand exponentially, so the output is bounded.
    struct Bounded(String);
    impl Write for Bounded {
        fn write_str(&mut self, text: &str) -> fmt::Result {
            self.0.push_str(text);
            if self.0.len() > 1 << 16 { Err(fmt::Error) } else { Ok(()) }
        }
    }

    // Without the prefix, a kernel called `f` would be read as the type `float`.
    if name.starts_with("_Z")
        && let Ok(symbol) = cpp_demangle::Symbol::new(name)
    {
        let mut text = Bounded(String::with_capacity(2 * name.len()));
        if symbol.structured_demangle(&mut text, &Default::default()).is_ok() {
            return text.0.into();
        }
    }
    name.into()
}
