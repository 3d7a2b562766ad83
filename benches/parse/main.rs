//! Reading device code: small files in every form, and one target of a library beside AMD's `libamd_comgr`.
//!
//! `cargo bench --bench parse -- comgr` runs only the comparison. `HIPSKIP_BENCH_LIBRARY` and `HIPSKIP_BENCH_ARCH`
//! choose other input than Debian's rocSPARSE for gfx1030. No back end is involved.

mod comgr;

use std::env;
use std::hint::black_box;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use criterion::Criterion;
use hipskip::code::{Container, Entry, Target};

use self::comgr::Comgr;

/// What both readers must agree on.
#[derive(Debug, Default, PartialEq)]
struct Digest {
    kernels: u64,
    args: u64,
    layout: u64,
}

impl Digest {
    fn add(&mut self, offset: u64, size: u64) {
        self.args += 1;
        self.layout += offset * 31 + size;
    }
}

fn read(entries: &[Entry]) -> Digest {
    let mut digest = Digest::default();
    for entry in entries {
        for kernel in entry.load().unwrap().kernels() {
            digest.kernels += 1;
            for arg in &kernel.args {
                digest.add(arg.offset.into(), arg.size.into());
            }
            kernel.hidden.iter().for_each(|arg| digest.add(arg.offset.into(), arg.size.into()));
        }
    }
    digest
}

fn small_files(criterion: &mut Criterion) {
    let target = "gfx942".parse().unwrap();
    for name in ["shapes.hsaco", "shapes.hipfb", "shapes-spirv.hipfb", "shapes.bc"] {
        let path = Path::new(env!("CARGO_MANIFEST_DIR")).join("integration/kernels/code").join(name);
        let bytes = Container::open(path).unwrap().bytes().clone();
        criterion.bench_function(&format!("parse/{name}"), |bencher| {
            bencher.iter(|| read(&Container::new(black_box(bytes.clone()), name).unwrap().select(&target).unwrap()));
        });
    }
}

/// Both run on one thread, in turns. Ours also reads each object's symbols and descriptors.
fn beside_comgr() {
    let setting = |name, default: &str| env::var(name).unwrap_or(default.into());
    let library = setting("HIPSKIP_BENCH_LIBRARY", "/usr/lib/x86_64-linux-gnu/librocsparse.so.0");
    let target: Target = setting("HIPSKIP_BENCH_ARCH", "gfx1030").parse().unwrap();
    let toolchain = PathBuf::from(setting("HIP_TOOLCHAIN", "/opt/hip-toolchain"));
    let comgr = Comgr::open(&toolchain.join("rocm/lib/libamd_comgr.so"));
    let open = || Container::open(&library).unwrap().select(&target).unwrap();
    let mapped = open();
    let read_with_comgr = |entries: &[Entry]| {
        let mut digest = Digest::default();
        entries.iter().for_each(|entry| comgr.read(&entry.bytes, &mut digest));
        digest
    };

    let Digest { kernels, args, .. } = read(&mapped);
    println!("{library}, {target}: {} code objects, {kernels} kernels, {args} arguments; best of 9", mapped.len());
    race("objects already mapped", &|| read(&mapped), &|| read_with_comgr(&mapped));
    race("from opening the file", &|| read(&open()), &|| read_with_comgr(&open()));
}

fn race(title: &str, ours: &dyn Fn() -> Digest, theirs: &dyn Fn() -> Digest) {
    let mut best = [Duration::MAX; 2];
    for _ in 0..9 {
        let [found, expected] = [(0, ours), (1, theirs)].map(|(index, read)| {
            let start = Instant::now();
            let digest = read();
            best[index] = best[index].min(start.elapsed());
            digest
        });
        assert_eq!(found, expected);
    }
    let ([ours, theirs], ratio) = (best, best[1].div_duration_f64(best[0]));
    println!("metadata, {title}: hipskip {ours:.1?}, libamd_comgr {theirs:.1?}, {ratio:.1}x faster");
}

fn main() {
    let mut criterion = Criterion::default().configure_from_args();
    small_files(&mut criterion);
    criterion.final_summary();
    let filter = env::args().skip(1).find(|argument| !argument.starts_with('-'));
    if env::args().any(|argument| argument == "--bench") && filter.is_none_or(|filter| filter == "comgr") {
        beside_comgr();
    }
}
