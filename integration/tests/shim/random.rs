//! Random calls see the same with and without the shim. `HIPSKIP_TEST_SEEDS` sets how many sequences are tried.

use crate::rig::{RUNTIMES, Setup};

#[test]
fn random_calls_see_the_same_bytes_and_errors() {
    let seeds = std::env::var("HIPSKIP_TEST_SEEDS").map_or(30, |seeds| seeds.parse().unwrap());
    let (mut requested, mut skipped) = (0, 0);
    for seed in 0..seeds {
        let setup = Setup::new("random", RUNTIMES[seed % RUNTIMES.len()]);
        let arguments = [&seed.to_string(), ["1", "3"][seed % 2]];
        let expected = setup.clone().without_shim().run(&arguments).stdout;
        let other = match seed % 3 {
            0 => setup.clone().verifying(),
            1 => setup.clone().explaining(),
            _ => setup.clone().with("HIPSKIP_SHADOW_LIMIT", "8K"),
        };
        for setup in [setup, other] {
            let run = setup.run(&arguments);
            assert_eq!(run.stdout, expected, "{arguments:?} {setup:?}");
            assert_eq!((run.report.moved, run.report.pass_through), (run.report.device.copied, None), "{arguments:?}");
            requested += run.report.requested.total();
            skipped += run.report.skipped.total();
        }
    }
    assert!(skipped > requested / 4, "only {skipped} of {requested} bytes were skipped");
}
