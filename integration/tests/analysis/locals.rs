//! Local variables that a kernel changes through flat pointers.

use hipskip::analysis::Metadata;

use crate::origins::{WAVE, put_words};
use crate::rig::{Rig, committed};

const BUILDS: [&str; 3] = ["locals", "locals-19", "locals-O0"];

#[test]
fn a_store_through_a_private_address_changes_the_local() {
    for build in committed(&BUILDS) {
        let rig = Rig::new(&build, 0);
        let [a, b, c, _] = rig.addresses();
        put_words(&rig, c, &[0, 0]);
        for name in ["listed_by_wave", "listed_by_lane", "listed_in_loop", "shifted", "rounded_up"] {
            let run = rig.run(name, [1; 3], WAVE, &[a, b, c, 4, 0]);
            assert!(run.accesses.written.iter().any(|bytes| bytes.contains(&(a + 400))), "{} {name}", build.name);
        }
    }
}

#[test]
fn an_atomic_that_may_reach_a_local_is_checked() {
    for build in committed(&BUILDS) {
        let rig = Rig::new(&build, 0);
        for name in ["count_listed", "count_at_distance", "count_masked"] {
            let effects = rig.effects(name, Metadata::Use);
            assert!(effects.atomics.iter().any(|site| site.checked()), "{} {name}", build.name);
        }
    }
}
