//! hipskip beside its peers, which `integration/hip/setup` installs. No GPU is used.
//!
//!     cargo bench --bench peers [-- launch|bytes|libraries]
//!
//! The comparison of bytes also redraws `docs/bytes.svg`.

mod bytes;
mod chart;
mod launches;
#[path = "../../integration/tests/support/mod.rs"]
mod support;
#[path = "../../integration/tests/examples/table.rs"]
mod table;

use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use support::{repository, succeed};

/// A place for what the benchmark builds.
fn scratch(name: &str) -> PathBuf {
    let folder = Path::new(env!("CARGO_TARGET_TMPDIR")).join("peers");
    fs::create_dir_all(&folder).unwrap();
    folder.join(name)
}

/// Compiles `source`, of this folder, for LLVM's host plugin: a device with memory of its own, on the CPU.
fn build_openmp(source: &str) -> Command {
    let program = scratch(&source.replace(['/', '.'], "-"));
    let libraries = succeed(Command::new("llvm-config-19").arg("--libdir"));
    let mut clang = Command::new("clang-19");
    clang.args(["-O2", "-fopenmp", "-fopenmp-targets=x86_64-pc-linux-gnu", "-lm"]);
    clang.arg(format!("-Wl,-rpath,{}", libraries.trim())).arg(repository("benches/peers").join(source));
    succeed(clang.arg("-o").arg(&program));
    let mut command = Command::new(program);
    command.env("OMP_TARGET_OFFLOAD", "MANDATORY");
    command
}

/// A ratio, marked if it misses its target.
fn against(ratio: f64, target: f64) -> String {
    format!("{ratio:.1}x{}", if ratio < target { "!" } else { " " })
}

/// These comparisons belong to the benchmarks of the reader and the decoder.
fn libraries() {
    println!("Reading one target of rocSPARSE");
    for (bench, peer, target) in [("parse", "comgr", 10.0), ("decode", "objdump", 50.0)] {
        let mut cargo = Command::new(env!("CARGO"));
        let output =
            succeed(cargo.current_dir(repository("")).args(["bench", "--offline", "--bench", bench, "--", peer]));
        let rows: Vec<_> = output.lines().filter_map(|line| line.strip_suffix("x faster")?.rsplit_once(", ")).collect();
        assert!(!rows.is_empty(), "no comparison in:\n{output}");
        for (times, ratio) in rows {
            println!("  {times:<90}{:>9} target {target}x", against(ratio.parse().unwrap(), target));
        }
    }
}

fn main() {
    let arguments: Vec<_> = env::args().skip(1).collect();
    if let [first, buffers, rounds] = &arguments[..]
        && first == launches::FROM_RUST
    {
        return launches::from_rust(buffers.parse().unwrap(), rounds.parse().unwrap());
    }
    // `cargo test --benches` runs this too, on machines without the peers.
    if !arguments.iter().any(|argument| argument == "--bench") {
        return;
    }
    let filter = arguments.iter().find(|argument| !argument.starts_with('-'));
    let parts: [(&str, fn()); 3] = [("launch", launches::compare), ("bytes", bytes::compare), ("libraries", libraries)];
    for (_, compare) in parts.iter().filter(|(name, _)| filter.is_none_or(|filter| name.contains(filter.as_str()))) {
        compare();
        println!();
    }
    println!("A ratio that misses its target is marked with !");
}
