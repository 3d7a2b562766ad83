//! Assembles and links the fronts, and sets the link arguments of the core.

use std::collections::BTreeMap;
use std::fmt::Write;
use std::path::{Path, PathBuf};
use std::{env, fs};

const CORE: &str = "libhipskip-core.so";
/// What `hipskip_bind` receives from `libhipskip`. A stand-in passes its major version.
const SHIM_FRONT: u32 = 0;

pub fn build() {
    let target = env::var("TARGET").expect("cargo sets TARGET");
    assert!(
        target == "x86_64-unknown-linux-gnu",
        "the hipskip command needs x86-64 Linux with glibc, as ROCm does; on {target}, turn default features off"
    );
    let out = PathBuf::from(env::var_os("OUT_DIR").expect("cargo sets OUT_DIR"));
    link_command_as_core(&out);

    // The fronts are linked before the core exists, so an empty library of its name takes its place.
    link(&out, CORE, ".globl hipskip_bind\n.type hipskip_bind, @function\nhipskip_bind: ud2\n", &[]);
    let core = out.join(CORE).display().to_string();

    let hip = read("src/hip/exports.txt");
    let versioned: Vec<(&str, &str)> = entries(&hip).map(|line| line.split_once(' ').expect("name, version")).collect();
    let hip_names: Vec<&str> = versioned.iter().map(|(name, _)| *name).collect();
    let script = write(&out, "standin.map", &version_script(&versioned));
    for major in 5..=7 {
        let args = [core.clone(), format!("-Wl,--version-script={script}")];
        link(&out, &format!("libamdhip64.so.{major}"), &front(major, &hip_names), &args);
    }

    let (hooks, header) = (read("src/shim/exports.txt"), read("integration/include/hipskip.h"));
    let mut names: Vec<&str> = hip_names.into_iter().chain(entries(&hooks)).chain(c_functions(&header)).collect();
    let c_library = read("src/shim/c_library/table.rs");
    names.extend(hooked_functions(&c_library));
    names.sort_unstable();
    names.dedup();
    link(&out, "libhipskip.so", &front(SHIM_FRONT, &names), &[core]);
}

fn link_command_as_core(out: &Path) {
    let script = write(out, "core.map", "{ global: hipskip_bind; local: *; };\n");
    // `-no-pie,-shared` reach the linker behind the driver's back, so the driver still adds an executable's start files.
    println!("cargo::rustc-link-arg-bins=-Wl,-no-pie,-shared,-z,defs,-soname,{CORE},-e,_start,-u,hipskip_bind");
    // Threads and exit handlers of the core outlive any `dlclose`.
    println!("cargo::rustc-link-arg-bins=-Wl,-z,nodelete");
    println!("cargo::rustc-link-arg-bins=-Wl,--version-script={script}");
}

fn entries(list: &str) -> impl Iterator<Item = &str> {
    list.lines().filter(|line| !line.is_empty() && !line.starts_with('#'))
}

/// The `hipskip_*` words that an opening bracket follows.
fn c_functions(header: &str) -> impl Iterator<Item = &str> {
    let last_word = |text| str::rsplit(text, |c: char| !c.is_ascii_alphanumeric() && c != '_').next();
    header.split('(').filter_map(last_word).filter(|word| word.starts_with("hipskip_"))
}

/// The names that start the lines of the table of hooks.
fn hooked_functions(source: &str) -> impl Iterator<Item = &str> {
    let (_, table) = source.split_once("\nhooks! {").expect("the table is there");
    table.lines().filter_map(|line| line.trim().split_once('(')).map(|(name, _)| name)
}

fn version_script(exports: &[(&str, &str)]) -> String {
    let mut nodes: BTreeMap<&str, String> = BTreeMap::new();
    for (name, node) in exports {
        write!(nodes.entry(node).or_default(), " {name};").expect("strings grow");
    }
    nodes.iter().map(|(node, names)| format!("{node} {{ global:{names} }};\n")).collect()
}

fn front(front: u32, names: &[&str]) -> String {
    let exports: String = names.iter().map(|name| format!("export {name}\n")).collect();
    format!(".set FRONT, {front}\n{}{exports}", include_str!("front.s"))
}

fn link(out: &Path, soname: &str, assembly: &str, args: &[String]) {
    let source = write(out, &format!("{soname}.s"), assembly);
    let status = cc::Build::new()
        .get_compiler()
        .to_command()
        .args(["-shared", "-nostdlib", "-s", "-Wl,-z,noexecstack,-z,now,-z,nodelete", "-Wl,-rpath,$ORIGIN"])
        .args([format!("-Wl,-soname,{soname}"), source])
        .args(args)
        .arg("-o")
        .arg(out.join(soname))
        .status()
        .expect("a C compiler runs");
    assert!(status.success(), "linking {soname} failed");
}

fn read(path: &str) -> String {
    println!("cargo::rerun-if-changed={path}");
    fs::read_to_string(path).unwrap_or_else(|error| panic!("{path}: {error}"))
}

fn write(out: &Path, name: &str, text: &str) -> String {
    let path = out.join(name);
    fs::write(&path, text).unwrap_or_else(|error| panic!("{}: {error}", path.display()));
    path.display().to_string()
}
