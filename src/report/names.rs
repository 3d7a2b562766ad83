//! Demangled C++ names, taken apart and cut down to fit a line.

/// The most characters of a shortened name.
const MAX_WIDTH: usize = 72;
const ELLIPSIS: char = '…';
const ANONYMOUS: &str = "(anonymous namespace)::";

/// Functions in these namespaces copy and launch on the user's behalf.
const LIBRARY_NAMESPACES: [&str; 14] = [
    "hipskip",
    "hip",
    "hip_impl",
    "Kokkos",
    "KokkosBlas",
    "KokkosKernels",
    "KokkosSparse",
    "thrust",
    "rocprim",
    "hipcub",
    "std",
    "__gnu_cxx",
    "__cxxabiv1",
    "__pstl",
];

/// A function's or kernel's name in at most 72 characters, with no return type or parameters.
///
/// It gives up, in this order: libraries' namespaces, every template argument but the first (where libraries put the
/// user's functor), the innermost of those, and the start of what is left.
pub fn short_name(demangled: &str) -> String {
    let name = qualified_name(demangled);
    if fits(&name) {
        return name;
    }
    let name = without_library_namespaces(&name);
    if fits(&name) {
        return name;
    }
    let mut shortest = String::new();
    for depth in (0..=4).rev() {
        shortest = first_arguments(&name, depth);
        if fits(&shortest) {
            return shortest;
        }
    }
    let excess = shortest.chars().count() - (MAX_WIDTH - 1);
    [ELLIPSIS].into_iter().chain(shortest.chars().skip(excess)).collect()
}

/// Whether the function belongs to a library, whatever the types that it was instantiated with.
pub fn is_in_library_namespace(demangled: &str) -> bool {
    // Rust writes a trait's method as `<Type as Trait>::method`.
    starts_with_library_namespace(qualified_name(demangled).trim_start_matches('<'))
}

fn starts_with_library_namespace(name: &str) -> bool {
    name.split_once("::").is_some_and(|(outermost, _)| LIBRARY_NAMESPACES.contains(&outermost))
}

fn fits(name: &str) -> bool {
    name.chars().count() <= MAX_WIDTH
}

/// The name with its scopes and template arguments, but with no return type, parameter list or qualifier.
fn qualified_name(demangled: &str) -> String {
    let text = demangled.replace(ANONYMOUS, "");
    let mut name = String::new();
    let mut tokens = Tokens(&text);
    let mut template_depth = 0_usize;
    while let Some(token) = tokens.next() {
        match token {
            "(" => tokens.skip_parameters(),
            "<" => {
                template_depth += 1;
                name.push('<');
            }
            ">" => {
                template_depth = template_depth.saturating_sub(1);
                name.truncate(name.trim_end().len());
                name.push('>');
            }
            " " if template_depth == 0 && tokens.0.starts_with('[') => break,
            // What came before was the return type.
            " " if template_depth == 0 && !tokens.0.starts_with(['<', '(']) => name.clear(),
            _ => name.push_str(token),
        }
    }
    name
}

fn without_library_namespaces(name: &str) -> String {
    let mut short = String::new();
    for token in Tokens(name) {
        match token.rsplit_once("::") {
            Some((_, last)) if starts_with_library_namespace(token) => short.push_str(last),
            _ => short.push_str(token),
        }
    }
    short
}

/// Keeps the first argument of each template, down to `max_depth` levels.
fn first_arguments(name: &str, max_depth: usize) -> String {
    let mut short = String::new();
    let mut tokens = Tokens(name);
    let mut depth = 0;
    while let Some(token) = tokens.next() {
        short.push_str(token);
        match token {
            "<" => depth += 1,
            ">" => depth -= usize::from(depth > 0),
            _ => {}
        }
        if depth > max_depth || (token == "," && depth > 0) {
            tokens.skip_past("<", ">");
            short.extend([ELLIPSIS, '>']);
            depth -= 1;
        }
    }
    short
}

/// Splits a name into paths such as `a::b`, and single other characters. An operator's symbol is part of its path.
struct Tokens<'a>(&'a str);

impl Tokens<'_> {
    /// Goes past the `close` that matches an `open` which has been read.
    fn skip_past(&mut self, open: &str, close: &str) {
        let mut depth = 1;
        while depth > 0
            && let Some(token) = self.next()
        {
            depth += i32::from(token == open);
            depth -= i32::from(token == close);
        }
    }

    fn skip_parameters(&mut self) {
        self.skip_past("(", ")");
        for qualifier in [" const", " volatile", " &&", " &"] {
            self.0 = self.0.strip_prefix(qualifier).unwrap_or(self.0);
        }
    }
}

impl<'a> Iterator for Tokens<'a> {
    type Item = &'a str;

    fn next(&mut self) -> Option<&'a str> {
        let first = self.0.chars().next()?;
        let after_path = self.0.trim_start_matches(|c: char| c.is_alphanumeric() || "_:$".contains(c));
        let path = &self.0[..self.0.len() - after_path.len()];
        let length = match path.rsplit(':').next() {
            Some("operator") => path.len() + operator_length(after_path),
            _ => path.len().max(first.len_utf8()),
        };
        let (token, rest) = self.0.split_at(length);
        self.0 = rest;
        Some(token)
    }
}

/// How much of the text after `operator` would otherwise be taken for brackets or separators.
fn operator_length(text: &str) -> usize {
    const SYMBOLS: [&str; 14] = ["()", "<=>", "<<=", ">>=", "->*", "<<", ">>", "<=", ">=", "->", "<", ">", ",", " "];
    SYMBOLS.iter().find(|symbol| text.starts_with(**symbol)).map_or(0, |symbol| symbol.len())
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    #[test]
    fn a_name_that_fits_loses_only_its_return_type_and_parameters() {
        for (demangled, short) in [
            ("main", "main"),
            ("scale(float const*, float*, int)", "scale"),
            ("void fill<unsigned int, 4>(unsigned int*)", "fill<unsigned int, 4>"),
            ("std::vector<int> const& (anonymous namespace)::pick<int>(void (*)(int))", "pick<int>"),
            ("Mesh::step(double) const", "Mesh::step"),
            ("step(int) [clone .cold]", "step"),
            ("run(int)::{lambda(int)#1}::operator()(int) const", "run::{lambda#1}::operator()"),
            ("bool operator< <Key>(Key, Key)", "operator< <Key>"),
            ("Grid<Cell<int> >::operator->()", "Grid<Cell<int>>::operator->"),
            ("Handle::operator bool() const", "Handle::operator bool"),
        ] {
            assert_eq!(short_name(demangled), short);
        }
    }

    #[test]
    fn a_library_s_kernel_keeps_the_user_s_functor() {
        let driver =
            "Kokkos::Impl::ParallelFor<heat(Mesh&)::{lambda(int)#2}, Kokkos::RangePolicy<Kokkos::HIP>, Kokkos::HIP>";
        let kernel = format!("void Kokkos::Impl::hip_parallel_launch_local_memory<{driver}, 1024u, 1u>({driver})");
        assert_eq!(short_name(&kernel), "hip_parallel_launch_local_memory<ParallelFor<heat::{lambda#2},…>,…>");
    }

    #[test]
    fn deep_templates_lose_their_innermost_arguments() {
        let name = format!("void apply<{}int{}>(int)", "VeryLongExpressionNode<".repeat(30), " >".repeat(30));
        assert_eq!(short_name(&name), "apply<VeryLongExpressionNode<VeryLongExpressionNode<…>>>");
    }

    #[test]
    fn a_function_belongs_to_its_own_namespace_and_not_to_its_types() {
        assert!(is_in_library_namespace("Mesh* std::copy<Mesh*>(Mesh*, Mesh*, Mesh*)"));
        assert!(is_in_library_namespace("<hipskip::Buffer<T> as core::ops::Drop>::drop"));
        assert!(!is_in_library_namespace("std::vector<int> load<Kokkos::HIP>(thrust::device_ptr<int>)"));
        assert!(!is_in_library_namespace("thruster::fire()"));
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn any_text_comes_out_short(text in "(std::|operator|[a-zé]{1,30}|[<>(), :]){0,80}") {
            prop_assert!(fits(&short_name(&text)));
        }
    }
}
