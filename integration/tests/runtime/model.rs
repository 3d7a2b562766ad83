//! Random calls against a direct statement of HIP's ordering rules: a wait runs exactly what those rules need.

use std::collections::BTreeSet;

use crate::rig::Rig;

const NULL: usize = 0;
/// Whether each stream is blocking. The first is the null stream.
const BLOCKING: [bool; 5] = [true, true, true, false, false];

#[derive(Default)]
struct Model {
    /// For each stream, all that its newest work follows, itself included.
    streams: [BTreeSet<usize>; BLOCKING.len()],
    events: [BTreeSet<usize>; 2],
    /// For each label, what it follows.
    before: Vec<BTreeSet<usize>>,
    done: BTreeSet<usize>,
}

impl Model {
    fn submit(&mut self, stream: usize) -> &mut BTreeSet<usize> {
        for (other, blocking) in BLOCKING.into_iter().enumerate() {
            if BLOCKING[stream] && blocking && (stream == NULL || other == NULL) {
                let earlier = self.streams[other].clone();
                self.streams[stream].extend(earlier);
            }
        }
        &mut self.streams[stream]
    }

    fn expect(&mut self, needed: BTreeSet<usize>, ran: Vec<usize>, seed: u64) {
        assert_eq!(BTreeSet::from_iter(ran.clone()), &needed - &self.done, "seed {seed}");
        for label in ran {
            assert!(self.before[label].is_subset(&self.done) && self.done.insert(label), "seed {seed}: {label}");
        }
    }
}

#[test]
fn a_wait_runs_all_that_it_needs_in_order_and_nothing_else() {
    for seed in 0..300 {
        let (rig, mut model, mut random) = (Rig::new(), Model::default(), fastrand::Rng::with_seed(seed));
        let streams: Vec<_> = [rig.null].into_iter().chain(BLOCKING[1..].iter().map(|b| rig.stream(*b))).collect();
        let events = [(); 2].map(|()| rig.create_event(0, false).unwrap());
        for _ in 0..80 {
            let (stream, event) = (random.usize(..streams.len()), random.usize(..events.len()));
            match random.u8(..12) {
                0 => {
                    rig.synchronize(streams[stream]).unwrap();
                    model.expect(model.streams[stream].clone(), rig.ran(), seed);
                }
                1 => {
                    rig.synchronize_event(events[event]).unwrap();
                    model.expect(model.events[event].clone(), rig.ran(), seed);
                }
                2 | 3 => {
                    rig.record_event(events[event], streams[stream]).unwrap();
                    model.events[event] = model.submit(stream).clone();
                }
                4 | 5 => {
                    rig.wait_event(streams[stream], events[event]).unwrap();
                    let awaited = model.events[event].clone();
                    model.submit(stream).extend(awaited);
                }
                6 => {
                    rig.join_blocking_streams(0).unwrap();
                    model.submit(NULL);
                }
                _ => {
                    let (label, before) = (model.before.len(), model.submit(stream).clone());
                    rig.queue(streams[stream], label);
                    model.before.push(before);
                    model.streams[stream].insert(label);
                }
            }
        }
        rig.synchronize_device(0).unwrap();
        model.expect((0..model.before.len()).collect(), rig.ran(), seed);
    }
}
