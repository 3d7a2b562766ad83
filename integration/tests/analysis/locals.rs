//! Local variables that a kernel changes through flat pointers.

use crate::origins::{WAVE, put_words};
use crate::rig::{Rig, committed};

#[test]
fn a_store_through_a_private_address_changes_the_local() {
    for build in committed(&["locals", "locals-19", "locals-O0"]) {
        let rig = Rig::new(&build, 0);
        let [a, b, c, _] = rig.addresses();
        put_words(&rig, c, &[0, 0]);
        for name in ["listed_by_wave", "listed_by_lane", "listed_in_loop", "shifted", "rounded_up"] {
            let run = rig.run(name, [1; 3], WAVE, &[a, b, c, 4, 0]);
            assert!(run.accesses.written.iter().any(|bytes| bytes.contains(&(a + 400))), "{} {name}", build.name);
        }
    }
}
