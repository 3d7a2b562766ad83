//! Every kernel of one target of a library.

use std::hint::black_box;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use hipskip::analysis::{Effects, Metadata};
use hipskip::code::Container;

/// Both run on one thread, in turns for each code object. The listing goes to `/dev/null`.
pub fn beside_objdump() {
    let variable = |name| std::env::var(format!("HIPSKIP_BENCH_{name}"));
    let path = variable("LIBRARY").unwrap_or("/usr/lib/x86_64-linux-gnu/librocsparse.so.0".into());
    let target = variable("ARCH").unwrap_or("gfx1030".into());
    let entries = Container::open(&path).unwrap().select(&target.parse().unwrap()).unwrap();
    let file = tempfile::NamedTempFile::new().unwrap();
    let (mut kernels, mut unknown, mut slowest) = (0, 0, Duration::ZERO);
    let [mut analysing, mut printing] = [Duration::ZERO; 2];
    for entry in entries.iter().step_by(variable("STEP").map_or(1, |step| step.parse().unwrap())) {
        let before = Instant::now();
        let object = entry.load().unwrap();
        for kernel in object.kernels() {
            let start = Instant::now();
            let effects = black_box(Effects::of(&object, kernel, Metadata::Ignore));
            slowest = slowest.max(start.elapsed());
            kernels += 1;
            unknown += usize::from(effects.unknown_reads.is_some() || effects.unknown_writes.is_some());
        }
        analysing += before.elapsed();
        std::fs::write(&file, &**object.bytes()).unwrap();
        let before = Instant::now();
        let peer = Command::new("llvm-objdump-22").arg("-d").arg(file.path()).stdout(Stdio::null()).status();
        printing += before.elapsed();
        assert!(peer.is_ok_and(|status| status.success()), "llvm-objdump-22 did not run");
    }
    println!("{path}, {target}: {kernels} kernels, {unknown} with unknown accesses, the slowest in {slowest:.1?}");
    let ratio = printing.div_duration_f64(analysing);
    println!("analysing every kernel: hipskip {analysing:.1?}, llvm-objdump {printing:.1?}, {ratio:.1}x faster");
}
