//! Assembles and links the fronts.

use std::collections::BTreeMap;
use std::fmt::Write;
use std::path::Path;

use crate::files::{CORE, linker_flags, read, write};

/// The number changes when a program built against the old headers would no longer run.
const SONAME: &str = "libhipskip.so.0";
/// What `hipskip_bind` receives from `libhipskip`. A stand-in passes its major version.
const SHIM_FRONT: u32 = 0;

pub fn build(out: &Path) {
    // The fronts are linked before the core exists, so an empty library of its name takes its place.
    link(out, CORE, ".globl hipskip_bind\n.type hipskip_bind, @function\nhipskip_bind: ud2\n", &[]);
    let core = out.join(CORE).display().to_string();

    let hip = read("src/hip/exports.txt");
    let versioned: Vec<(&str, &str)> = entries(&hip).map(|line| line.split_once(' ').expect("name, version")).collect();
    let hip_names: Vec<&str> = versioned.iter().map(|(name, _)| *name).collect();
    let script = write(out, "standin.map", version_script(&versioned));
    for major in 5..=7 {
        let args = [core.clone(), format!("-Wl,--version-script={script}")];
        link(out, &format!("libamdhip64.so.{major}"), &front(major, &hip_names), &args);
    }

    let (hooks, header) = (read("src/shim/exports.txt"), read("integration/include/hipskip.h"));
    let mut names: Vec<&str> = hip_names.into_iter().chain(entries(&hooks)).chain(c_functions(&header)).collect();
    let c_library = read("src/shim/c_library/table.rs");
    names.extend(hooked_functions(&c_library));
    names.sort_unstable();
    names.dedup();
    link(out, SONAME, &front(SHIM_FRONT, &names), &[core]);
    // An empty library that answers to the name without a number, and leads to the real one.
    link(out, "libhipskip.so", "", &[out.join(SONAME).display().to_string()]);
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
        // The core beside a front has to be found before any in a folder that `LDFLAGS` names.
        .arg("-Wl,-rpath,$ORIGIN")
        .args(linker_flags())
        .args(["-shared", "-nostdlib", "-s", "-Wl,-z,noexecstack,-z,now,-z,nodelete,--no-as-needed"])
        .args([format!("-Wl,-soname,{soname}"), source])
        .args(args)
        .arg("-o")
        .arg(out.join(soname))
        .status()
        .expect("a C compiler runs");
    assert!(status.success(), "linking {soname} failed");
}
