//! `seed CORPUS FILE...` fills a folder for each target from the project's own kernels.

use std::path::Path;
use std::{env, fs};

use hipskip::code::Container;
use hipskip::sim::machine::ARCHITECTURES;
// Everything in this package is instrumented, and needs the fuzzer to link.
use libfuzzer_sys as _;

/// Larger inputs slow the fuzzer more than they teach it.
const MOST_BYTES: usize = 48 << 10;

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let arguments: Vec<String> = env::args().skip(1).collect();
    let (corpus, files) = arguments.split_first().ok_or("usage: seed CORPUS FILE...")?;
    let mut count = 0;
    let mut add = |target: &str, bytes: &[u8]| {
        let folder = Path::new(corpus).join(target);
        count += 1;
        fs::create_dir_all(&folder)?;
        if bytes.len() > MOST_BYTES { Ok(()) } else { fs::write(folder.join(format!("seed-{count}")), bytes) }
    };
    for container in files.iter().flat_map(Container::open) {
        add("parse", container.bytes())?;
        let entries = container.bundles().iter().flat_map(|bundle| bundle.entries()).flatten();
        for object in entries.flat_map(|entry| entry.load()) {
            add("analyse", object.bytes())?;
            let Some(image) = object.image() else {
                add("parse", object.bytes())?;
                continue;
            };
            if hipskip::patch::rewrite(&object).image.is_some() {
                add("rewrite", object.bytes())?;
            }
            let choice = ARCHITECTURES.iter().position(|&name| name == image.target().processor.to_string());
            for descriptor in object.kernels().iter().flat_map(|kernel| kernel.descriptor()).take(2) {
                let code = image.code_at(descriptor.start()).unwrap_or_default();
                add(
                    "decode",
                    &[&[choice.unwrap_or(0) as u8 * 2 + descriptor.wave_size / 64], &code[..code.len().min(512)]]
                        .concat(),
                )?;
            }
        }
    }
    Ok(())
}
