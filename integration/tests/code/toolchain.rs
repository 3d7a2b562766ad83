//! Checks against what the compilers write today.

use std::process::Command;

use hipskip::code::{Container, Processor};

use crate::{load_all, support};

#[test]
#[ignore = "needs the HIP toolchain"]
fn every_processor_of_llvm_is_named_from_its_elf_header() {
    let llc = Command::new("llc-22").args(["-mtriple=amdgcn-amd-amdhsa", "-mcpu=help"]).output().unwrap();
    let list = support::texts(&llc).1;
    let lines = list.lines().filter(|line| line.ends_with(" processor."));
    let names: Vec<_> =
        lines.filter_map(|line| line.split_whitespace().next()).filter(|name| name.starts_with("gfx")).collect();
    assert!(names.len() > 50, "{list}");
    for name in names {
        let mut assembler = Command::new("llvm-mc-22");
        assembler.args(["-triple=amdgcn-amd-amdhsa", &format!("-mcpu={name}"), "-filetype=obj", "/dev/null"]);
        let objects = load_all(&assembler.output().unwrap().stdout).unwrap_or_else(|error| panic!("{name}: {error}"));
        assert_eq!(objects[0].target().unwrap().to_string(), name);
    }
}

#[test]
#[ignore = "needs the HIP toolchain"]
fn linked_programs_give_the_kernels_of_all_their_sources() {
    let second = support::repository("integration/kernels/code/scale.hip");
    let builds: [(u32, &[&str]); 4] = [
        (19, &["--offload-compress", "-s"]),
        (22, &["-fgpu-rdc"]),
        (22, &["--offload-new-driver", "--offload-compress"]),
        (22, &["-shared", "-fPIC"]),
    ];
    for (clang, flags) in builds {
        let flags = [flags, &["-O1", "-DHOST", second.to_str().unwrap()]].concat();
        let program = support::build_hip("integration/hip/code/second_source.hip", clang, &["gfx942"], &flags);
        let mut bytes = std::fs::read(program).unwrap();
        // Then again without a section table.
        for _ in 0..2 {
            let entries = Container::new(bytes.clone(), "program").unwrap().select(&Processor::GFX942.into()).unwrap();
            let objects = entries.iter().map(|entry| entry.load().unwrap());
            let mut names: Vec<_> = objects.flat_map(|object| object.kernels().to_vec()).map(|k| k.name).collect();
            names.sort();
            assert_eq!(names, ["_Z5clearPi", "_Z5scalePKfPfi"], "{flags:?}");
            bytes[40..48].fill(0);
            bytes[60..64].fill(0);
        }
    }
}
