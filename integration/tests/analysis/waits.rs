//! Which launches can wait for the host.

use hipskip::analysis::{Launch, Metadata, Waiting};

use crate::rig::{Rig, committed};

#[test]
fn a_kernel_may_wait_exactly_if_its_name_says_so() {
    let mut wrong = Vec::new();
    for build in committed(&["waits", "waits-19"]) {
        let kernels = build.object.kernels();
        assert_eq!(kernels.len(), 24);
        for kernel in kernels {
            let args = vec![1; kernel.explicit_size() as usize];
            let waiting = Waiting::of(&build.object, kernel, &vec![0xff; args.len()]);
            let is_right = if kernel.name.starts_with("waits") {
                waiting.may_wait(&Launch::new(&args, [1; 3], [64, 1, 1]))
            } else {
                matches!(waiting, Waiting::Never)
            };
            if !is_right {
                wrong.push(format!("{}: {}", build.name, kernel.name));
            }
        }
    }
    assert!(wrong.is_empty(), "{wrong:#?}");
}

#[test]
fn a_launch_may_wait_only_if_it_can_reach_a_polling_loop() {
    // Each has its arguments after the flag, its workgroups of 64, and whether it may wait.
    let launches: [(&str, &[u64], u32, bool); 21] = [
        ("if_asked", &[0], 1, false),
        ("if_asked", &[1], 1, true),
        ("if_asked_in_call", &[0], 1, false),
        ("if_asked_in_call", &[1], 1, true),
        ("if_asked_by_fence", &[0], 1, false),
        ("if_asked_by_fence", &[1], 1, true),
        ("if_sized", &[0], 1, false),
        ("if_sized", &[1], 1, true),
        ("if_sized", &[1 << 32], 1, true),
        ("if_either", &[0, 0], 1, false),
        ("if_either", &[1, 0], 1, true),
        ("if_either", &[0, 1], 1, true),
        ("from_item", &[64], 1, false),
        ("from_item", &[63], 1, true),
        ("from_item", &[64], 2, true),
        ("from_round", &[0, 0], 1, false),
        ("from_round", &[5, 4], 1, true),
        ("in_one_round", &[0, 9], 1, true),
        ("in_one_round", &[9, 0], 1, true),
        ("in_one_round", &[0, 0xffff_ffff], 1, true),
        ("if_memory_says", &[1 << 40], 1, true),
    ];
    let mut wrong = Vec::new();
    for build in committed(&["waits_if", "waits_if-19"]) {
        let rig = Rig::new(&build, 0);
        for (name, values, workgroups, expected) in launches {
            let effects = rig.effects(name, Metadata::Use);
            let waiting = Waiting::of(&build.object, rig.kernel(name), effects.relevant_bytes());
            let args = rig.pack(name, &[&rig.addresses()[..1], values].concat());
            if waiting.may_wait(&Launch::new(&args, [workgroups, 1, 1], [64, 1, 1])) != expected {
                wrong.push(format!("{}: {name}{values:?} in {workgroups} workgroups", build.name));
            }
        }
    }
    assert!(wrong.is_empty(), "{wrong:#?}");
}

#[test]
fn an_argument_that_does_not_tell_launches_apart_rules_nothing_out() {
    for build in committed(&["waits_if"]) {
        let kernel = build.object.kernel("if_asked").unwrap();
        let mut relevant = vec![0xff; kernel.explicit_size() as usize];
        relevant[kernel.args[1].offset as usize] = 0;
        assert!(matches!(Waiting::of(&build.object, kernel, &relevant), Waiting::Always), "{}", build.name);
    }
}
