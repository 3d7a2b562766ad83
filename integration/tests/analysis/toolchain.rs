//! The same checks on other builds of the kernels, and the classes of a real library's pointers.

use std::process::Command;

use hipskip::analysis::{Effects, Metadata};
use hipskip::code::{Container, Source};

use crate::rig::{Build, builds_in};
use crate::support::{repository, succeed, toolchain};
use crate::{bytes, origins};

fn compile(name: &str, clang: u32, flags: &[&str]) -> Vec<Build> {
    let folder = tempfile::tempdir().unwrap();
    let output = folder.path().join(format!("{name}-{clang}{}", flags.concat()));
    let mut command = Command::new(toolchain(&format!("bin/hipcc-{clang}")));
    command
        .args(["gfx90a", "gfx942", "gfx1030", "gfx1100", "gfx1201"].map(|target| format!("--offload-arch={target}")));
    command
        .args(["--cuda-device-only", "-D__CLANG_HIP_RUNTIME_WRAPPER_H__", "-c", "-I"])
        .arg(repository("integration/kernels"))
        .args(flags);
    succeed(command.arg(repository(format!("integration/kernels/analysis/{name}.hip"))).arg("-o").arg(&output));
    builds_in([output])
}

#[test]
#[ignore = "needs the HIP toolchain"]
fn other_levels_and_formats_give_the_same_answers() {
    let builds: [(u32, &[&str]); 4] = [
        (22, &["-O0"]),
        (19, &["-O1", "-mcode-object-version=4"]),
        (22, &["-Os"]),
        (22, &["-O2", "-mwavefrontsize64"]),
    ];
    for (clang, flags) in builds {
        bytes::check(&compile("bytes", clang, flags));
        origins::check(&compile("origins", clang, flags));
    }
}

/// `HIPSKIP_EVERY=1` takes every kernel.
#[test]
#[ignore = "needs the HIP toolchain"]
fn machine_code_alone_classifies_the_pointers_of_rocsparse() {
    let library = Container::open("/usr/lib/x86_64-linux-gnu/librocsparse.so.0.1").unwrap();
    let every = std::env::var("HIPSKIP_EVERY").map_or(11, |every| every.parse().unwrap());
    for target in ["gfx90a:xnack-", "gfx1030"] {
        let (mut proved, mut matched) = (0, 0);
        for entry in library.select(&target.parse().unwrap()).unwrap() {
            let object = entry.load().unwrap();
            for kernel in object.kernels().iter().step_by(every) {
                let effects = Effects::of(&object, kernel, Metadata::Ignore);
                for (arg, found) in
                    kernel.args.iter().zip(&effects.args).filter(|(arg, _)| arg.access().source == Source::Metadata)
                {
                    let access = arg.access().access;
                    proved += 1;
                    matched +=
                        usize::from(effects.unknown_writes.is_none() && found.fact.access.union(access) == access);
                }
            }
        }
        println!("{target}: {matched} of {proved} pointers");
        assert!(proved > 1000 && matched * 100 >= proved * 97, "{target}: {matched} of {proved}");
    }
}
