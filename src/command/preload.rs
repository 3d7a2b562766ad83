//! The loader settings that put the shim, the simulator or both into a program.

use std::env;
use std::ffi::{OsStr, OsString};
use std::fs::File;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use object::read::elf::ElfFile64;
use object::{LittleEndian, ReadCache};

use super::Failure;
use super::libraries::Libraries;

/// Makes `command` run on the simulated `arch`, if one is given, and under the shim, if asked.
pub fn attach(command: &mut Command, arch: Option<&str>, shim: bool) -> Result<(), Failure> {
    let libraries = Libraries::find()?;
    let mut preloaded = if shim { libraries.preloads().to_vec() } else { Vec::new() };
    if let Some(arch) = arch {
        command.env("HIPSKIP_SIM", arch);
        command.env("LD_LIBRARY_PATH", joined([libraries.standins().into(), inherited("LD_LIBRARY_PATH")]));
        // A `DT_RPATH` to ROCm beats `LD_LIBRARY_PATH`, but not a library of that soname that is already loaded.
        preloaded.extend(locate(command.get_program()).and_then(|program| needed_standin(&program, &libraries)));
    }
    // AddressSanitizer refuses to start behind any preloaded library, lest that define `malloc`. These do not.
    command.env("ASAN_OPTIONS", joined(["verify_asan_link_order=0".into(), inherited("ASAN_OPTIONS")]));
    command
        .env("LD_PRELOAD", joined([inherited("LD_PRELOAD")].into_iter().chain(preloaded.into_iter().map(Into::into))));
    Ok(())
}

fn inherited(name: &str) -> OsString {
    env::var_os(name).unwrap_or_default()
}

/// Leaves out empty entries, which the loader would take for the current folder.
fn joined(entries: impl IntoIterator<Item = OsString>) -> OsString {
    entries.into_iter().filter(|entry| !entry.is_empty()).collect::<Vec<_>>().join(OsStr::new(":"))
}

fn locate(program: &OsStr) -> Option<PathBuf> {
    if program.as_bytes().contains(&b'/') {
        return Some(program.into());
    }
    env::split_paths(&inherited("PATH")).map(|folder| folder.join(program)).find(|path| path.is_file())
}

fn needed_standin(program: &Path, libraries: &Libraries) -> Option<PathBuf> {
    let data = ReadCache::new(File::open(program).ok()?);
    let dynamic = ElfFile64::<LittleEndian, _>::parse(&data).ok()?.elf_dynamic_table().ok()?;
    let needed = dynamic.iter().filter(|entry| entry.tag == object::elf::DT_NEEDED);
    needed.filter_map(|entry| dynamic.string(entry).ok()).find_map(|soname| libraries.standin(soname))
}
