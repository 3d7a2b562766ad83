//! Which instructions of real libraries the simulator can execute.

use std::collections::BTreeMap;

use hipskip::code::{Container, SymbolKind};
use hipskip::isa::Decoder;
use hipskip::sim::machine::{ARCHITECTURES, can_execute};

/// How many instructions of a file's functions can be executed, and how often each mnemonic cannot.
fn survey(path: &str, every: usize) -> (u64, BTreeMap<String, u64>) {
    let (container, mut known, mut missing) = (Container::open(path).unwrap(), 0, BTreeMap::new());
    for target in ARCHITECTURES {
        for entry in container.select(&target.parse().unwrap()).unwrap_or_default() {
            let object = entry.load().unwrap();
            let (Some(image), Some(kernel)) = (object.image(), object.kernels().first()) else { continue };
            let wave_size = kernel.descriptor().unwrap().wave_size;
            let decoder = Decoder::new(image.target().processor, wave_size).unwrap();
            for function in image.symbols().iter().filter(|symbol| symbol.kind == SymbolKind::Function).step_by(every) {
                let code = &image.code_at(function.address).unwrap()[..function.size as usize];
                for (_, inst) in decoder.instructions(code, function.address) {
                    if can_execute(&inst, wave_size) {
                        known += 1;
                    } else {
                        *missing.entry(format!("{target} {}", inst.mnemonic)).or_default() += 1;
                    }
                }
            }
        }
    }
    (known, missing)
}

/// `HIPSKIP_TEST_LIBRARIES` names other files, separated by colons, and has every function looked at.
#[test]
#[ignore = "needs the HIP toolchain"]
fn the_instructions_of_rocm_libraries_can_be_executed() {
    const DEBIAN: &str = "/usr/lib/x86_64-linux-gnu/librocrand.so.1.1:/usr/lib/x86_64-linux-gnu/librocsparse.so.0.1";
    let (paths, every) = std::env::var("HIPSKIP_TEST_LIBRARIES").map_or((DEBIAN.into(), 20), |paths| (paths, 1));
    let surveys: Vec<_> = paths.split(':').map(|path| (path, survey(path, every))).collect();
    let known: u64 = surveys.iter().map(|(_, (known, _))| known).sum();
    let gaps: Vec<_> = surveys.iter().filter(|(_, (_, missing))| !missing.is_empty()).collect();
    println!("{known} instructions can be executed");
    assert!(known > 0 && gaps.is_empty(), "{gaps:#?}");
}
