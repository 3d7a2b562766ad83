//! The bytes that the examples move, beside the same programs under OpenMP's default maps.

use std::fs;
use std::process::Command;

use crate::support::{repository, succeed, texts};
use crate::table::{EXAMPLES, Table, build_examples};
use crate::{against, build_openmp, chart};

/// libomptarget's bit for a line about each copy.
const DATA_TRANSFERS: &str = "32";

fn with_openmp(name: &str, table: &Table) -> u64 {
    let mut program = build_openmp(&format!("openmp/{name}.c"));
    let output = program.args([&table.size, &table.steps]).env("LIBOMPTARGET_INFO", DATA_TRANSFERS).output().unwrap();
    let (sum, log) = texts(&output);
    assert!(output.status.success(), "{name}: {}\n{log}", output.status);
    let sum: f64 = sum.trim().parse().unwrap();
    assert!((sum / table.sum - 1.0).abs() < 1e-5, "{name}: OpenMP's results add up to {sum}, not {}", table.sum);
    let copies = log.lines().filter(|line| line.contains("Copying data from"));
    copies.map(|line| line.split_once("Size=").unwrap().1.split(',').next().unwrap().parse::<u64>().unwrap()).sum()
}

pub fn compare() {
    println!("Bytes moved, with no annotations, on the simulator; targets: 2x below OpenMP, and never above by hand");
    let columns = ["OpenMP", "read-write", "by hand", "hipskip"].map(|column| format!("{column:>12}")).concat();
    println!("  {:<20}{columns}   OpenMP  by hand", "");
    let mut groups = Vec::new();
    for (name, program) in EXAMPLES.into_iter().zip(build_examples(&["--release"])) {
        let table = Table::parse(&succeed(Command::new(program).arg("--sim")));
        let bytes @ [openmp, _, by_hand, ours] =
            [with_openmp(name, &table), table.read_write.total(), table.by_hand.total(), table.unannotated.total()];
        let [openmp, by_hand] =
            [(openmp, 2.0), (by_hand, 1.0)].map(|(peer, target)| against(peer as f64 / ours as f64, target));
        println!("  {name:<20}{}{openmp:>10}{by_hand:>9}", bytes.map(|bytes| format!("{bytes:>12}")).concat());
        groups.push((name, bytes));
    }
    let series = ["OpenMP, default maps", "mirrored, assuming read-write", "placed by hand", "hipskip"];
    fs::create_dir_all(repository("docs")).unwrap();
    fs::write(repository("docs/bytes.svg"), chart::bars("Bytes moved between host and device", series, &groups))
        .unwrap();
}
