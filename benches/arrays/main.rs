//! The host's cost of the calls on existing arrays and events, through Rust, C and C++.
//!
//! Each language's program runs under callgrind, on a runtime that does nothing. It makes every call of [`CALLS`] once
//! inside `measured`, and prints the bytes that crossed the link for it.

#[path = "../../integration/tests/support/mod.rs"]
mod support;

use std::path::{Path, PathBuf};
use std::process::Command;
use std::ptr::NonNull;
use std::{env, fs};

use hipskip::{Buffer, Context, Result, Use};
use support::{prefix, repository, succeed};

const CALLS: [&str; 8] = [
    "mirror an array, and let it go",
    "copy what the device holds",
    "copy what the host holds",
    "read a stale column",
    "overwrite a column, and upload it",
    "overwrite a row, disjoint",
    "resize what the device holds",
    "resize what the host holds",
];
/// Calls that only Rust has, since C and C++ use HIP's own.
const RUST_CALLS: [&str; 2] = ["record an event, and drop it", "time the work between two events"];
/// The sides of the grids of floats.
const SIDES: [usize; 2] = [16, 1024];
const HIP: &str = "libamdhip64.so.6";

type Action<'a> = &'a dyn Fn(&mut Buffer<f32>) -> Result<()>;

#[inline(never)]
#[unsafe(no_mangle)]
fn measured(call: Action<'_>, grid: &mut Buffer<f32>) {
    call(grid).unwrap();
}

fn from_rust(n: usize) -> Result<()> {
    let context = Context::rocm(0)?;
    let mut values = vec![0.0f32; n * n];
    let mut grid = context.buffer_from(&values)?;
    let other = context.buffer_from(&values)?;
    let array = NonNull::from(&mut values[..]).cast::<f32>();
    let moved = || context.stats().uploaded_bytes() + context.stats().downloaded_bytes();
    let mut measure = |prepare: Action<'_>, call: Action<'_>| -> Result<()> {
        for _warm_up in 0..2 {
            prepare(&mut grid)?;
            call(&mut grid)?;
        }
        prepare(&mut grid)?;
        let before = moved();
        measured(call, &mut grid);
        println!("{}", moved() - before);
        Ok(())
    };
    let on_device: Action<'_> = &|grid| {
        drop(grid.lend(context.stream(), Use::OVERWRITE)?);
        context.synchronize()
    };
    let on_host: Action<'_> = &|grid| grid.overwrite()?.close();
    // SAFETY: nothing else uses the vector, which outlives each buffer.
    measure(&|_| Ok(()), &|_| unsafe { context.mirror_raw(array, n * n) }.map(drop))?;
    measure(on_device, &|grid| other.copy_from_buffer(grid))?;
    measure(on_host, &|grid| other.copy_from_buffer(grid))?;
    measure(on_device, &|grid| grid.strided(0..1, n, n)?.read()?.close())?;
    measure(on_device, &|grid| {
        grid.strided(0..1, n, n)?.overwrite()?.close()?;
        grid.lend(context.stream(), Use::READ).map(drop)
    })?;
    measure(on_device, &|grid| grid.view(..n)?.disjoint().overwrite()?.close())?;
    measure(on_device, &|grid| grid.resize(grid.len() + 1))?;
    measure(on_host, &|grid| grid.resize(grid.len() + 1))?;
    measure(on_device, &|_| context.stream().record().map(drop))?;
    let start = context.stream().record()?;
    let stop = context.stream().record()?;
    measure(on_device, &|_| stop.since(&start).map(drop))
}

fn scratch() -> PathBuf {
    Path::new(env!("CARGO_TARGET_TMPDIR")).join("arrays")
}

fn build_cpp(name: &str, define: &str) -> PathBuf {
    let mut compiler = Command::new("c++");
    compiler.args(["-std=c++17", "-O2", define]).arg(repository("benches/arrays/calls.cpp"));
    compiler.arg("-I").arg(prefix().join("include")).arg("-L").arg(prefix().join("lib"));
    compiler.args(["-Wl,--no-as-needed", "-lhipskip"]).arg(scratch().join(HIP));
    succeed(compiler.arg("-o").arg(scratch().join(name)));
    scratch().join(name)
}

/// The instructions and the bytes of each call.
fn costs(language: &str, program: &Path, side: usize) -> Vec<(u64, u64)> {
    let profile = format!("{}/{language}-{side}.callgrind", scratch().display());
    let mut valgrind = Command::new("valgrind");
    valgrind.args(["--tool=callgrind", "--toggle-collect=measured", "--dump-after=measured"]);
    valgrind.arg(format!("--callgrind-out-file={profile}")).arg(program).arg(side.to_string());
    valgrind.env("LD_LIBRARY_PATH", env::join_paths([scratch(), prefix().join("lib")]).unwrap());
    if language == "Rust" {
        valgrind.env("LD_PRELOAD", scratch().join(HIP));
    }
    let instructions = |dump: usize| {
        let text = fs::read_to_string(format!("{profile}.{dump}")).unwrap();
        text.lines().find_map(|line| line.strip_prefix("totals: ")).unwrap().parse().unwrap()
    };
    succeed(&mut valgrind).lines().zip(1..).map(|(bytes, dump)| (instructions(dump), bytes.parse().unwrap())).collect()
}

fn main() {
    if let Some(side) = env::args().nth(1).and_then(|argument| argument.parse().ok()) {
        return from_rust(side).unwrap();
    }
    fs::create_dir_all(scratch()).unwrap();
    let mut cc = Command::new("cc");
    cc.args(["-O2", "-shared", "-fPIC", &format!("-Wl,-soname,{HIP}")]).arg(repository("benches/peers/launch/idle.c"));
    succeed(cc.arg("-o").arg(scratch().join(HIP)));
    let programs = [
        ("Rust", env::current_exe().unwrap()),
        ("C", build_cpp("through-c", "-DTHROUGH_C")),
        ("C++", build_cpp("through-cpp", "-UTHROUGH_C")),
    ];
    for side in SIDES {
        let heading = format!("instructions, {side} by {side} floats");
        println!("{heading:<38}{:>12}{:>12}{:>12}{:>14}", "Rust", "C", "C++", "link bytes");
        let [rust, c, cpp] = programs.each_ref().map(|(language, program)| costs(language, program, side));
        for (row, call) in CALLS.iter().enumerate() {
            let bytes = rust[row].1;
            assert!(c[row].1 == bytes && cpp[row].1 == bytes, "the languages move different bytes to {call}");
            println!("  {call:<36}{:>12}{:>12}{:>12}{bytes:>14}", rust[row].0, c[row].0, cpp[row].0);
        }
        for (call, (instructions, _)) in RUST_CALLS.iter().zip(&rust[CALLS.len()..]) {
            println!("  {call:<36}{instructions:>12}");
        }
    }
}
