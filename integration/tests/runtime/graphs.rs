//! Graphs and capture.

use hipskip::hip::flags::{CAPTURE_MODE_GLOBAL, CAPTURE_MODE_RELAXED, CAPTURE_MODE_THREAD_LOCAL};
use hipskip::hip::{CaptureStatus, Status};
use hipskip::sim::runtime::Action;

use crate::rig::Rig;

#[test]
fn a_launch_follows_the_edges_and_outlives_the_graph() {
    let rig = Rig::new();
    let [graph, child] = [(); 2].map(|()| rig.create_graph());
    rig.add_node(child, vec![], Action::Work(rig.note(3))).unwrap();
    let [first, second, off] =
        [1, 2, 9].map(|label| rig.add_node(graph, vec![], Action::Work(rig.note(label))).unwrap());
    rig.add_node(graph, vec![first], Action::Child(child)).unwrap();
    rig.set_edge(graph, second, first, true).and(rig.set_enabled(off, false)).unwrap();
    rig.destroy_graph(child).and(rig.launch_graph(graph, rig.null)).unwrap();

    rig.set_edge(graph, first, second, true).unwrap();
    assert_eq!(rig.launch_graph(graph, rig.null), Err(Status::INVALID_VALUE));
    rig.destroy_graph(graph).and(rig.synchronize(rig.null)).unwrap();
    assert_eq!(rig.ran(), [2, 1, 3]);
}

#[test]
fn a_stream_that_joins_a_capture_must_come_back() {
    for comes_back in [true, false] {
        let rig = Rig::new();
        let ([origin, side], event) = ([true; 2].map(|b| rig.stream(b)), rig.create_event(0, false).unwrap());
        rig.begin_capture(origin, CAPTURE_MODE_GLOBAL, None, vec![]).unwrap();
        rig.queue(origin, 1);
        rig.record_event(event, origin).and(rig.wait_event(side, event)).unwrap();
        rig.queue(side, 2);
        if comes_back {
            rig.record_event(event, side).and(rig.wait_event(origin, event)).unwrap();
        }
        rig.queue(origin, 3);
        let replayed = rig.end_capture(origin).and_then(|graph| rig.launch_graph(graph, side));
        rig.synchronize_all().unwrap();
        let expected =
            if comes_back { (Ok(()), vec![1, 2, 3]) } else { (Err(Status::STREAM_CAPTURE_UNJOINED), vec![]) };
        assert_eq!((replayed, rig.ran()), expected);
        assert_eq!(rig.capture_info(side).unwrap().status, CaptureStatus::NONE);
    }
}

#[test]
fn the_modes_decide_whose_calls_spoil_a_capture() {
    let modes = [
        (CAPTURE_MODE_GLOBAL, [true; 2]),
        (CAPTURE_MODE_THREAD_LOCAL, [true, false]),
        (CAPTURE_MODE_RELAXED, [false; 2]),
    ];
    for (mode, [by_own_thread, by_another]) in modes {
        let rig = Rig::new();
        let stream = rig.stream(true);
        rig.begin_capture(stream, mode, None, vec![]).unwrap();
        rig.forbid_strict_captures(CAPTURE_MODE_RELAXED).unwrap();
        let call = || rig.forbid_strict_captures(CAPTURE_MODE_GLOBAL).is_err();
        assert_eq!(std::thread::scope(|scope| scope.spawn(call).join().unwrap()), by_another);
        assert_eq!(call(), by_own_thread);
        assert_eq!(rig.end_capture(stream).err(), by_own_thread.then_some(Status::STREAM_CAPTURE_INVALIDATED));
    }
}
