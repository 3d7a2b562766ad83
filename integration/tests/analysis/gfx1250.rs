//! gfx1250, which the simulator does not run, beside the same source as it runs on gfx1201.

use hipskip::analysis::{Effects, Launch, Metadata};
use hipskip::code::CodeObject;

use crate::bytes::cases;
use crate::rig::{Build, Rig, bytes, committed, hull};

/// The builds for gfx1201 and for gfx1250.
fn twins(name: &str) -> (Build, CodeObject) {
    let reference = committed(&[name]).into_iter().find(|build| build.name.ends_with("gfx1201")).unwrap();
    (reference, committed(&[&format!("{name}-gfx1250")]).remove(0).object)
}

fn effects(object: &CodeObject, name: &str) -> Effects {
    Effects::of(object, object.kernel(name).unwrap(), Metadata::Ignore)
}

#[test]
fn footprints_are_those_of_gfx1201() {
    let (reference, object) = twins("bytes");
    let rig = Rig::new(&reference, 0);
    let mut differing = Vec::new();
    for (name, grid, block, values, _) in cases(rig.addresses(), &reference) {
        rig.refill();
        let run = rig.run(name, grid, block, &values);
        let footprint = rig.predict(&effects(&object, name), &Launch::new(&rig.pack(name, &values), grid, block));
        let spans = |touches| rig.buffers.iter().map(|buffer| hull(&bytes(touches), buffer)).collect::<Vec<_>>();
        let pairs = [
            ("reads", &footprint.reads, &run.footprint.reads),
            ("writes", &footprint.writes, &run.footprint.writes),
            ("sure writes", &footprint.sure_writes, &run.footprint.sure_writes),
        ];
        for (what, found, expected) in pairs {
            if spans(found) != spans(expected) {
                differing.push(format!("{name}, {what}: {:?}, not {:?}", spans(found), spans(expected)));
            }
        }
    }
    assert!(differing.is_empty(), "{differing:#?}");
}

#[test]
fn arguments_are_used_as_on_gfx1201_also_through_private_memory() {
    let (reference, object) = twins("locals");
    for kernel in object.kernels() {
        let summary = |effects: Effects| {
            let accesses: Vec<_> = effects.args.iter().map(|arg| arg.fact.access).collect();
            (accesses, effects.unknown_reads.is_some(), effects.unknown_writes.is_some())
        };
        let name = &kernel.name;
        assert_eq!(summary(effects(&object, name)), summary(effects(&reference.object, name)), "{name}");
    }
}

#[test]
fn the_id_of_a_cluster_is_not_taken_for_that_of_a_workgroup() {
    let (reference, _) = twins("bytes");
    let rig = Rig::new(&reference, 0);
    let object = committed(&["clusters"]).remove(0).object;
    let out = &rig.buffers[0];
    let sure_bytes = |name| {
        let footprint = rig.predict(&effects(&object, name), &Launch::new(&out.start.to_le_bytes(), [8, 1, 1], [1; 3]));
        hull(&bytes(&footprint.sure_writes), out)
    };
    assert_eq!(sure_bytes("by_workgroup"), 0..32);
    assert_eq!(sure_bytes("by_cluster"), 0..0);
}
