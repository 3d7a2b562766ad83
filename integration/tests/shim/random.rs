//! Random calls see the same with and without the shim. `HIPSKIP_TEST_SEEDS` sets how many sequences are tried.

use crate::rig::{RUNTIMES, Setup, is_accounted_for};

#[test]
fn random_calls_see_the_same_bytes_and_errors() {
    let seeds = std::env::var("HIPSKIP_TEST_SEEDS").map_or(15, |seeds| seeds.parse().unwrap());
    let mut requested = 0;
    let mut skipped = 0;
    for seed in 0..seeds {
        let setup = Setup::new("random", RUNTIMES[seed % RUNTIMES.len()]);
        let arguments = [&seed.to_string(), ["1", "3"][seed % 2]];
        let expected = setup.clone().without_shim().run(&arguments).stdout;
        let watched = [Setup::verifying, Setup::explaining, Setup::tracing][seed % 3](setup.clone());
        for setup in [setup, watched] {
            let run = setup.run(&arguments);
            assert_eq!(run.stdout, expected, "{arguments:?} {setup:?}");
            assert!(is_accounted_for(&run.report) && run.report.pass_through.is_none(), "{arguments:?} {run:?}");
            requested += run.report.requested.total();
            skipped += run.report.skipped.total();
        }
    }
    assert!(skipped > requested / 8, "only {skipped} of {requested} bytes were skipped");
}
