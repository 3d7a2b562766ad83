//! Links the command so that it is both a program and the core library.

use std::ffi::CStr;
use std::path::Path;
use std::process::Command;
use std::{env, fs};

use object::LittleEndian;
use object::read::elf::{ElfFile64, ProgramHeader};

use crate::files::{CORE, linker_flags, write};

pub fn link_as_core(out: &Path) {
    for flag in linker_flags() {
        println!("cargo::rustc-link-arg-bins={flag}");
    }
    let script = write(out, "core.map", "{ global: hipskip_bind; local: *; };\n");
    // `-no-pie,-shared` reach the linker behind the driver's back, so the driver still adds an executable's start files.
    println!("cargo::rustc-link-arg-bins=-Wl,-no-pie,-shared,-z,defs,-soname,{CORE},-e,_start,-u,hipskip_bind");
    // Threads and exit handlers of the core outlive any `dlclose`.
    println!("cargo::rustc-link-arg-bins=-Wl,-z,nodelete");
    println!("cargo::rustc-link-arg-bins=-Wl,--version-script={script}");
    write(out, "interpreter", interpreter(out));
    keep_shared_tls(out);
}

/// The path of the dynamic loader, with its final zero, that this toolchain gives an ordinary program.
fn interpreter(out: &Path) -> Vec<u8> {
    let probe = out.join("probe");
    let mut rustc = Command::new(env::var_os("RUSTC").expect("cargo sets RUSTC"));
    rustc.arg(write(out, "probe.rs", "fn main() {}\n")).arg("-o").arg(&probe);
    rustc.args(["--target", &env::var("TARGET").expect("cargo sets TARGET")]);
    rustc.args(env::var("RUSTC_LINKER").map(|linker| format!("-Clinker={linker}")));
    rustc.args(env::var("CARGO_ENCODED_RUSTFLAGS").expect("cargo sets them").split_terminator('\x1f'));
    rustc.args(linker_flags().iter().map(|flag| format!("-Clink-arg={flag}")));
    assert!(rustc.status().expect("rustc runs").success(), "an empty program does not link; check LDFLAGS");

    let bytes = fs::read(&probe).expect("rustc wrote the program");
    let program = ElfFile64::<LittleEndian>::parse(&*bytes).expect("the program is an ELF file");
    let mut segments = program.elf_program_headers().iter();
    let segment = segments.find(|segment| segment.p_type(LittleEndian) == object::elf::PT_INTERP);
    let segment = segment.expect("the hipskip command cannot be linked statically: it is a shared library too");
    let path = segment.data(LittleEndian, &*bytes).expect("the segment lies in the file");
    CStr::from_bytes_until_nul(path).expect("the path ends").to_bytes_with_nul().to_vec()
}

/// Fat LTO merges all crates into one module, which takes the flag "PIE Level" from the executable's. LLVM then puts
/// thread-local variables at fixed offsets, which a shared library cannot have. `shared_tls.bc` overrides the flag.
///
/// rustc copies a static library's members into the crate's archive, and merges those whose names end in `.rcgu.o`.
/// Without LTO the member is never used. Should that ever change, the link fails; it cannot go wrong silently.
fn keep_shared_tls(out: &Path) {
    // Not made by `ar`, whose plugin for an older LLVM may reject the bitcode.
    let mut archive = b"!<arch>\n".to_vec();
    let empty_index = [0; 4];
    for (name, data) in [("/", &empty_index[..]), ("tls.rcgu.o/", include_bytes!("shared_tls.bc"))] {
        archive.extend(format!("{name:16}{:<12}{:<6}{:<6}{:<8}{:<10}`\n", 0, 0, 0, 644, data.len()).bytes());
        archive.extend(data);
    }
    // Cargo puts this folder on the tests' library path, so it must not hold the stub of the core.
    let folder = out.join("static");
    fs::create_dir_all(&folder).expect("OUT_DIR is writable");
    write(&folder, "libhipskip_shared_tls.a", archive);
    println!("cargo::rustc-link-search=native={}", folder.display());
    println!("cargo::rustc-link-lib=static=hipskip_shared_tls");

    // Thin LTO keeps the modules apart, so the override reaches none of them.
    println!("cargo::rerun-if-env-changed=CARGO_PROFILE_RELEASE_LTO");
    if env::var("CARGO_PROFILE_RELEASE_LTO").is_ok_and(|lto| lto == "thin") {
        println!("cargo::warning=the hipskip command does not link under thin LTO; use `fat` or `off`");
    }
}
