//! Builds the examples, and reads what they print. The peers benchmark uses this too.

use std::path::PathBuf;
use std::process::Command;

use crate::support::{repository, succeed};

pub const EXAMPLES: [&str; 6] = ["jacobi", "kmeans", "conjugate_gradient", "histogram", "particles", "arena"];

/// The executables of [`EXAMPLES`], in order. `cargo test` has built them already, unless it was given one test's name.
pub fn build_examples(cargo_flags: &[&str]) -> [PathBuf; 6] {
    build_named(EXAMPLES, cargo_flags)
}

pub fn build_named<const COUNT: usize>(names: [&str; COUNT], cargo_flags: &[&str]) -> [PathBuf; COUNT] {
    let mut cargo = Command::new(env!("CARGO"));
    cargo.current_dir(repository("")).args(["build", "--offline", "--message-format=json"]).args(cargo_flags);
    let messages = succeed(cargo.args(names.map(|name| format!("--example={name}"))));
    let messages: Vec<serde_json::Value> = messages.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    names.map(|name| {
        let mut built = messages.iter().filter(|message| message["target"]["name"] == name);
        built.find_map(|message| message["executable"].as_str()).unwrap().into()
    })
}

/// Bytes to the device and to the host.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Moved(pub u64, pub u64);

impl Moved {
    pub fn total(self) -> u64 {
        self.0 + self.1
    }
}

#[derive(Debug, Clone, PartialEq)]
pub struct Table {
    pub size: String,
    pub steps: String,
    pub device: String,
    pub everything: Moved,
    pub read_write: Moved,
    pub by_hand: Moved,
    pub hipskip: Moved,
    pub unannotated: Moved,
    /// The sum of the results.
    pub sum: f64,
}

impl Table {
    pub fn parse(output: &str) -> Self {
        let after = |text: &str| output.split_once(text).unwrap_or_else(|| panic!("no {text:?} in:\n{output}")).1;
        let row = |label: &str| {
            let mut numbers = after(&format!("\n{label}  ")).split_whitespace().map(|word| word.parse().unwrap());
            Moved(numbers.next().unwrap(), numbers.next().unwrap())
        };
        let heading: Vec<_> = after(": size ").lines().next().unwrap().splitn(3, ", ").collect();
        Self {
            size: heading[0].into(),
            steps: heading[1].trim_end_matches(" steps").into(),
            device: heading[2].trim_start_matches("on ").into(),
            everything: row("copy everything"),
            read_write: row("mirrored, assuming read-write"),
            by_hand: row("placed by hand"),
            hipskip: row("hipskip"),
            unannotated: row("hipskip, without __restrict__"),
            sum: after("matches the host reference, whose results add up to ").trim().parse().unwrap(),
        }
    }
}
