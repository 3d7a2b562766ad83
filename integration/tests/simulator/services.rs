//! Device `printf` and `malloc`.

use hipskip::sim::machine::{Dispatch, Prediction};

use crate::gpu::{Gpu, line};

#[test]
fn both_forms_of_printf_print_in_order() {
    for gpu in Gpu::all("services").chain(Gpu::all("services-buffered")) {
        for text in ["ab", &"long %d ".repeat(20)] {
            let address = gpu.upload(format!("{text}\0").as_bytes());
            let prediction = Prediction { unknown_reads: true, ..Prediction::default() };
            let outcome = gpu.run("print", &[address], Dispatch { prediction: Some(&prediction), ..line(2, 20) });
            let expected: String =
                (0..40).map(|id| format!("{}| 1.50|{text:4}|0x10000000000|z|  7|%\n", -id)).collect();
            assert_eq!((String::from_utf8(outcome.stdout).unwrap(), outcome.violations), (expected, vec![]));
        }
    }
}

#[test]
fn the_heap_outlives_a_dispatch() {
    for gpu in Gpu::all("services") {
        let (blocks, out) = (gpu.zeros(2 * 70), gpu.zeros(70));
        gpu.run("allocate", &[blocks], line(1, 70));
        gpu.run("release", &[blocks, out], line(1, 70));
        assert_eq!(gpu.download::<u32>(out), (1..=70).collect::<Vec<_>>());
    }
}
