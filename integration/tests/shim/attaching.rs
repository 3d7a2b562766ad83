//! The ways of attaching the shim. Callers that it cannot see do not stop it from skipping.

use std::path::PathBuf;

use crate::rig::{EXPORTS, Run, Setup, TABLE, compile, shim, standin};

fn plugin(define: &str) -> PathBuf {
    compile("plugin", &["-shared".as_ref(), "-fPIC".as_ref(), define.as_ref(), standin(6).as_ref()])
}

#[track_caller]
fn assert_watched(run: &Run, attached: &str) {
    assert!(run.report.skipped.total() > 0 && run.report.pass_through.is_none(), "{run:?}");
    assert_eq!(run.report.processes[0].attached, attached);
}

#[track_caller]
fn assert_off(run: &Run, reason: &str) {
    assert!(run.report.pass_through.as_ref().is_some_and(|given| given.contains(reason)), "{run:?}");
}

#[test]
fn preloading_hooks_the_table_where_there_is_one() {
    assert_watched(&Setup::new("process", TABLE).run(&["repeats"]), "dispatch table");
    assert_watched(&Setup::new("process", EXPORTS).run(&["repeats"]), "exported symbols");
}

#[test]
fn linking_ahead_of_hip_needs_no_preloading() {
    let linked = Setup::of(compile("process", &[shim().as_ref(), standin(6).as_ref()])).without_shim();
    assert_watched(&linked.run(&["repeats"]), "dispatch table");
    assert_watched(&linked.with("HIPSKIP_SIM_NO_TABLE", "1").run(&["repeats"]), "exported symbols");
}

#[test]
fn the_runtime_is_found_when_the_linker_has_dropped_it() {
    let program = compile("process", &["-Wl,--as-needed".as_ref(), shim().as_ref(), standin(6).as_ref()]);
    assert_watched(&Setup::of(program).without_shim().run(&["repeats"]), "dispatch table");
}

#[test]
fn linking_behind_hip_works_through_the_table_and_still_finds_the_call_sites() {
    let linked = Setup::of(compile("process", &[standin(6).as_ref(), shim().as_ref()])).without_shim();
    let run = linked.run(&["repeats"]);
    assert_watched(&run, "dispatch table");
    assert_eq!(run.report.sites[0].frame.function.as_deref(), Some("round_trip"));
    assert_eq!(linked.with("HIPSKIP_SIM_NO_TABLE", "1").run(&["repeats"]).report.skipped.total(), 0);
}

#[test]
fn a_runtime_that_is_loaded_later_is_watched() {
    let setup = Setup::of(compile("unlinked", &[]));
    for (major, attached) in [(5, "exported symbols"), (6, "dispatch table")] {
        assert_watched(&setup.run(&[standin(major).to_str().unwrap()]), attached);
    }
}

#[test]
fn other_look_ups_are_left_as_they_were() {
    Setup::new("process", EXPORTS).run(&["missing_functions"]);
}

#[test]
fn plugins_are_watched_also_while_they_load() {
    let setup = Setup::new("process", EXPORTS).with("PLUGIN", plugin("-DPLAIN"));
    assert_watched(&setup.run(&["plugin_by_rtld_next"]), "exported symbols");
    let run = setup.with("COPY_WHILE_LOADING", "1").run(&["plugin"]);
    assert!(run.report.skipped.h2d_bytes >= 2 * (4 << 20), "{run:?}");
}

#[test]
fn skipping_stays_on_beside_a_deeply_bound_library() {
    let run = |runtime| Setup::new("process", runtime).with("PLUGIN", plugin("-DPLAIN")).run(&["deep_bound_plugin"]);
    assert_watched(&run(TABLE), "dispatch table");
    assert_watched(&run(EXPORTS), "exported symbols");
}

#[test]
fn skipping_stays_on_beside_users_of_hsa_and_with_xnack() {
    let setup = Setup::new("process", TABLE).with("PLUGIN", plugin("-DUSES_HSA"));
    assert_watched(&setup.run(&["transport"]), "dispatch table");
    assert_watched(&setup.run(&["hsa_by_dlsym"]), "dispatch table");
    assert_watched(&setup.with("HIPSKIP_SIM", "gfx942:xnack+").run(&["repeats"]), "dispatch table");
}

#[test]
fn an_apu_and_mistaken_settings_turn_skipping_off() {
    for (name, value, reason) in [
        ("HIPSKIP_SIM_INTEGRATED", "1", "APU"),
        ("HIPSKIP_MODE", "obsreve", "should be skip, observe or off"),
        ("HIPSKIP_COSTS", "low", "should be measured or stated"),
    ] {
        let run = Setup::new("process", TABLE).with(name, value).run(&["repeats"]);
        assert_off(&run, reason);
        assert_eq!(run.report.device.copied, run.report.requested);
    }
}
