//! What the checked path for atomics costs: on the device, and when a module loads.
//!
//! The device's cost is the instructions that one wave executes on the simulator, which is exact; it is not a time on a
//! GPU. `cargo bench --bench atomics -- instructions` prints only that table. `-- library` times the search for sites
//! in one target of a library: `HIPSKIP_BENCH_LIBRARY` and `HIPSKIP_BENCH_ARCH`, by default rocSPARSE for gfx1030.

use std::env;
use std::path::Path;
use std::sync::Arc;
use std::time::Instant;

use criterion::Criterion;
use hipskip::code::{CodeObject, Container};
use hipskip::patch::rewrite;
use hipskip::sim::machine::{Dispatch, Machine, Memory, MemoryKind, Options};

const TARGETS: [&str; 5] = ["gfx90a", "gfx942", "gfx1030", "gfx1100", "gfx1201"];

fn object(name: &str, target: &str) -> CodeObject {
    let path = Path::new(env!("CARGO_MANIFEST_DIR")).join(format!("integration/kernels/atomics/{name}.hipfb"));
    Container::open(path).unwrap().select(&target.parse().unwrap()).unwrap()[0].load().unwrap()
}

/// The instructions of one turn of the kernel's loop, in a wave of which some lanes have private addresses.
fn instructions_per_turn(object: &CodeObject, name: &str, private_lanes: u32) -> u64 {
    let (memory, target) = (Arc::new(Memory::new()), object.target().unwrap().processor.to_string());
    let machine = Machine::new(&target, 0, memory.clone(), Options::default()).unwrap();
    let kernel = machine.load(object).unwrap().kernel(name).unwrap();
    let [fewer, more] = [100u32, 200].map(|rounds| {
        let (cells, mut sums) = (memory.allocate(32 * 8, MemoryKind::Device(0)).unwrap(), [0u64; 32]);
        memory.write(cells, bytemuck::bytes_of(&sums)).unwrap();
        let arguments = [cells, u64::from(rounds) | u64::from(private_lanes) << 32];
        let outcome = machine.run(&kernel, &Dispatch::new([1; 3], [32, 1, 1], bytemuck::bytes_of(&arguments)));
        memory.read(cells, bytemuck::bytes_of_mut(&mut sums)).unwrap();
        assert_eq!(sums, [u64::from(rounds * (rounds - 1) / 2); 32], "{name} on {target}");
        outcome.instructions
    });
    (more - fewer) / 100
}

fn instructions() {
    let columns = TARGETS.map(|target| {
        let (original, guarded) = (object("cost-19", target), object("cost-22", target));
        let checked = CodeObject::parse(rewrite(&original).image.unwrap(), "checked").unwrap();
        [
            ("known space, through hipskip", &checked, "known", 0),
            ("known space, as compiled", &original, "known", 0),
            ("no private lane, unchecked", &original, "unknown", 0),
            ("no private lane, checked", &checked, "unknown", 0),
            ("no private lane, clang 22's guard", &guarded, "unknown", 0),
            ("16 private lanes, checked", &checked, "unknown", 16),
            ("16 private lanes, clang 22's guard", &guarded, "unknown", 16),
            ("16 private lanes, no register free", &checked, "crowded", 16),
        ]
        .map(|(title, object, kernel, private_lanes)| (title, instructions_per_turn(object, kernel, private_lanes)))
    });
    println!("Instructions for each turn of a loop around a 64-bit atomic add, counted by the simulator");
    println!("{:36}{}", "", TARGETS.map(|target| format!("{target:>9}")).concat());
    for (row, (title, _)) in columns[0].iter().enumerate() {
        println!("{title:36}{}", columns.map(|column| format!("{:9}", column[row].1)).concat());
    }
}

fn loading(criterion: &mut Criterion) {
    for (title, name) in [("30 sites rewritten", "operations-19"), ("30 sites found guarded", "operations-22")] {
        let object = object(name, "gfx942");
        criterion.bench_function(&format!("rewrite/{title}"), |bencher| bencher.iter(|| rewrite(&object)));
    }
}

fn library() {
    let setting = |name, default: &str| env::var(name).unwrap_or(default.into());
    let library = setting("HIPSKIP_BENCH_LIBRARY", "/usr/lib/x86_64-linux-gnu/librocsparse.so.0");
    let target = setting("HIPSKIP_BENCH_ARCH", "gfx1030");
    let entries = Container::open(&library).unwrap().select(&target.parse().unwrap()).unwrap();
    let objects: Vec<_> = entries.iter().map(|entry| entry.load().unwrap()).collect();
    let start = Instant::now();
    let checked: usize = objects.iter().map(|object| rewrite(object).checked).sum();
    println!(
        "{library}, {target}: {} code objects searched in {:.1?}, {checked} sites rewritten",
        objects.len(),
        start.elapsed()
    );
}

fn main() {
    let mut criterion = Criterion::default().configure_from_args();
    loading(&mut criterion);
    criterion.final_summary();
    let filter = env::args().skip(1).find(|argument| !argument.starts_with('-'));
    if filter.as_ref().is_none_or(|filter| filter == "instructions") {
        instructions();
    }
    if filter.is_some_and(|filter| filter == "library") {
        library();
    }
}
