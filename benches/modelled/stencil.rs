//! Managed memory as it is, paged memory and buffers, beside copies placed by hand: the table of `stencil.c`.

use std::process::Command;

use crate::program::Runtime;
use crate::support::{prefix, repository, succeed};

const STEPS: u32 = 200;
const BYTES: u64 = 512 << 20;
const QUICK_BYTES: u64 = 32 << 20;

/// A row's name, the program's kind of memory, and whether that is paged.
const VERSIONS: [(&str, &str, bool); 6] = [
    ("managed, on the host", "managed", false),
    ("whole arrays moved", "whole", false),
    ("copies by hand", "by_hand", false),
    ("managed, paged", "managed", true),
    // The model charges nothing for the pages of pinned memory, which buffers use too.
    ("copies by hand, pinned", "pinned", false),
    ("buffers", "buffers", false),
];

pub fn run(runtime: &Runtime, is_quick: bool, is_wanted: &dyn Fn(&str) -> bool) {
    let plain = runtime.program("stencil");
    let on_buffers = runtime.program_on_buffers("stencil");
    let bytes = if is_quick { QUICK_BYTES } else { BYTES };
    for (job, peek) in [("stencil", None), ("stencil, peeking", Some("peek"))] {
        let mut first_sum = None;
        for (version, memory, is_paged) in VERSIONS {
            let label = format!("{job:<18}{version:<23}");
            if !is_wanted(&label) || memory == "whole" && peek.is_none() {
                continue;
            }
            let mut command = Command::new(if memory == "buffers" { &on_buffers } else { &plain });
            command.args([memory, &bytes.to_string(), &STEPS.to_string()]).args(peek);
            command.env("KERNELS", repository("examples/kernels/managed.hipfb"));
            if is_paged {
                command.env("LD_PRELOAD", prefix().join("lib/libhipskip.so")).env("HIPSKIP_MANAGED", "1");
            }
            let output = succeed(&mut command);
            let [seconds, moved, sum] = output.split_whitespace().collect::<Vec<_>>()[..] else { panic!("{output}") };
            assert_eq!(first_sum.get_or_insert(sum.to_owned()), sum, "{label}");
            println!("{label}{seconds:>10} modelled s{:>10} MiB over the link", moved.parse::<u64>().unwrap() >> 20);
        }
    }
}
