//! Decoding machine code: the examples' kernels for each target, and one target of a library beside `llvm-objdump -d`.
//!
//! `cargo bench --bench decode -- objdump` runs only the comparison. `HIPSKIP_BENCH_LIBRARY` and `HIPSKIP_BENCH_ARCH`
//! choose other input than Debian's rocSPARSE for gfx1030. It takes every eighth code object, or with
//! `HIPSKIP_BENCH_STEP=1` all of them. No back end is involved.

use std::env;
use std::hint::black_box;
use std::io::Write;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use criterion::{Criterion, Throughput};
use hipskip::code::{CodeObject, Container};
use hipskip::isa::{Decoder, Kind};

/// Decodes all the code into the full instruction form, and counts the instructions.
fn decode(object: &CodeObject) -> u64 {
    let (image, mut count) = (object.image().unwrap(), 0);
    let Some(descriptor) = object.kernels().first().and_then(|kernel| kernel.descriptor()) else { return 0 };
    let decoder = Decoder::new(image.target().processor, descriptor.wave_size).unwrap();
    for segment in image.segments().iter().filter(|segment| segment.executable) {
        decoder.visit(&segment.bytes, segment.address, |_, inst| {
            count += u64::from(!matches!(black_box(inst).kind, Kind::Unknown));
        });
    }
    count
}

fn small_files(criterion: &mut Criterion) {
    let container = Container::new(include_bytes!("../../examples/kernels/kmeans.hipfb"), "kmeans").unwrap();
    let mut group = criterion.benchmark_group("decode");
    for entry in container.bundles()[0].entries().unwrap() {
        let object = entry.load().unwrap();
        group.throughput(Throughput::Elements(decode(&object)));
        group.bench_function(entry.target.unwrap().to_string(), |bencher| bencher.iter(|| decode(&object)));
    }
}

/// Both run on one thread, in turns for each object, and start from its bytes. The listing goes to `/dev/null`.
fn beside_objdump() {
    let setting = |name, default: &str| env::var(name).unwrap_or(default.into());
    let library = setting("HIPSKIP_BENCH_LIBRARY", "/usr/lib/x86_64-linux-gnu/librocsparse.so.0");
    let target = setting("HIPSKIP_BENCH_ARCH", "gfx1030");
    let entries = Container::open(&library).unwrap().select(&target.parse().unwrap()).unwrap();
    let (mut ours, mut theirs, mut objects, mut instructions) = (Duration::ZERO, Duration::ZERO, 0, 0);
    for entry in entries.iter().step_by(setting("HIPSKIP_BENCH_STEP", "8").parse().unwrap()) {
        let mut file = tempfile::NamedTempFile::new().unwrap();
        file.write_all(&entry.bytes).unwrap();
        let start = Instant::now();
        instructions += decode(&entry.load().unwrap());
        ours += start.elapsed();
        let start = Instant::now();
        let status = Command::new("llvm-objdump-22").arg("-d").arg(file.path()).stdout(Stdio::null()).status();
        theirs += start.elapsed();
        assert!(status.expect("llvm-objdump-22 is installed").success());
        objects += 1;
    }
    let (each, ratio) = (ours.as_nanos() as f64 / instructions as f64, theirs.div_duration_f64(ours));
    println!(
        "{library}, {target}: {objects} of {} code objects, {instructions} instructions, {each:.1} ns each",
        entries.len()
    );
    println!("decoding machine code: hipskip {ours:.1?}, llvm-objdump {theirs:.1?}, {ratio:.1}x faster");
}

fn main() {
    let mut criterion = Criterion::default().configure_from_args();
    small_files(&mut criterion);
    criterion.final_summary();
    let filter = env::args().skip(1).find(|argument| !argument.starts_with('-'));
    if env::args().any(|argument| argument == "--bench") && filter.is_none_or(|filter| filter == "objdump") {
        beside_objdump();
    }
}
