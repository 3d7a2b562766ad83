//! When work runs, and what comes of it.

use hipskip::hip::Status;
use hipskip::sim::machine::Prediction;
use hipskip::sim::runtime::AllocationKind::{Device, FineDevice, Managed, Pinned};
use hipskip::sim::runtime::{Callback, Fill, StreamInfo, Transfer, Work};

use crate::rig::Rig;

#[test]
fn streams_that_are_not_ordered_run_newest_first() {
    let rig = Rig::new();
    (1..=3).for_each(|label| rig.queue(rig.stream(true), label));
    assert_eq!(rig.ran(), [0; 0]);
    rig.synchronize_device(0).unwrap();
    assert_eq!(rig.ran(), [3, 2, 1]);
}

#[test]
fn waiting_for_one_device_leaves_the_other_alone() {
    let rig = Rig::new();
    rig.queue(rig.create_stream(StreamInfo { device: 1, blocking: true, priority: 0 }).unwrap(), 1);
    rig.queue(rig.null, 2);
    rig.synchronize_device(0).unwrap();
    assert_eq!(rig.ran(), [2]);
}

#[test]
fn copies_wait_when_hip_does() {
    let cases = [
        (Device, Pinned, true, true),
        (Pinned, Device, true, true),
        (Device, Device, true, false),
        (Device, Pinned, false, false),
        (Pinned, Device, false, false),
        (Pinned, Managed, false, true),
    ];
    for (to, from, blocking, waits) in cases {
        let rig = Rig::new();
        let (destination, source) = (rig.word(to, 0), rig.word(from, 5));
        rig.copy(rig.null, Transfer::linear(destination, source, 4), blocking).unwrap();
        assert_eq!(rig.peek(destination) == 5, waits, "{from:?} to {to:?}, blocking: {blocking}");
    }
}

#[test]
fn a_blocking_fill_waits_unless_it_starts_plain_device_memory() {
    for (kind, offset, waits) in [(Device, 0, false), (Device, 1, true), (Pinned, 0, true), (FineDevice, 0, true)] {
        let rig = Rig::new();
        let word = rig.word(kind, 0);
        rig.fill(rig.null, Fill::bytes(word + offset, 1, 9), true).unwrap();
        assert_eq!(rig.peek(word) != 0, waits, "{kind:?} at {offset}");
    }
}

#[test]
fn an_asynchronous_copy_reads_its_source_when_the_stream_gets_there() {
    let rig = Rig::new();
    let (device, pinned) = (rig.word(Device, 0), rig.word(Pinned, 1));
    rig.copy(rig.null, Transfer::linear(device, pinned, 4), false).unwrap();
    rig.memory().write(pinned, &[2]).unwrap();
    rig.synchronize(rig.null).unwrap();
    assert_eq!(rig.peek(device), 2);
}

#[test]
fn only_bytes_that_cross_the_link_count_as_such() {
    let rig = Rig::new();
    let [device, other, pinned] = [Device, Device, Pinned].map(|kind| rig.word(kind, 0));
    rig.upload(rig.null, device, &[1; 4]).unwrap();
    rig.copy(rig.null, Transfer::linear(other, device, 3), true).unwrap();
    rig.copy(rig.null, Transfer::linear(pinned, other, 2), true).unwrap();
    rig.download(rig.null, pinned, &mut [0; 4]).unwrap();
    let counted = rig.counters();
    assert_eq!([counted.h2d_bytes, counted.d2d_bytes, counted.d2h_bytes], [4, 3, 2]);
}

#[test]
fn a_copy_never_leaves_its_allocations() {
    let rig = Rig::new();
    let (device, own) = (rig.word(Device, 0), [0u8; 8]);
    for transfer in [
        Transfer::linear(device, own.as_ptr() as u64, 4),
        Transfer::linear(device + 1, device, 4),
        Transfer::linear(device, device, u64::MAX),
    ] {
        assert_eq!(rig.copy(rig.null, transfer, true), Err(Status::INVALID_VALUE));
    }
}

#[test]
fn one_query_runs_nothing_and_many_finish_the_work() {
    let rig = Rig::new();
    let (stream, event) = (rig.stream(false), rig.create_event(0, false).unwrap());
    rig.queue(stream, 1);
    rig.record_event(event, stream).unwrap();
    rig.queue(stream, 2);
    assert_eq!((rig.query_event(event), rig.ran()), (Err(Status::NOT_READY), vec![]));
    while rig.query_event(event).is_err() {}
    assert_eq!(rig.ran(), [1]);
    while rig.query(stream).is_err() {}
    assert_eq!(rig.ran(), [2]);
}

#[test]
fn a_queue_that_nobody_waits_for_stays_bounded() {
    let rig = Rig::new();
    (0..50_000).for_each(|label| rig.queue(rig.null, label));
    assert!(rig.pending(rig.null).unwrap() <= 8192);
    rig.synchronize(rig.null).unwrap();
    assert!(rig.ran().into_iter().eq(0..50_000));
}

#[test]
fn a_long_chain_of_streams_needs_no_deep_stack() {
    let rig = Rig::new();
    let event = rig.create_event(0, false).unwrap();
    for label in 0..50_000 {
        let stream = rig.stream(false);
        rig.wait_event(stream, event).unwrap();
        rig.queue(stream, label);
        rig.record_event(event, stream).unwrap();
        rig.destroy_stream(stream).unwrap();
    }
    rig.synchronize_event(event).unwrap();
    assert!(rig.ran().into_iter().eq(0..50_000));
}

#[test]
fn threads_that_wait_for_the_same_work_all_see_it_done() {
    let rig = Rig::new();
    let word = rig.word(Device, 0);
    let launch = rig.add(word, 1);
    std::thread::scope(|scope| {
        for _ in 0..4 {
            scope.spawn(|| {
                for round in 1..=50 {
                    rig.submit(rig.null, launch.clone().into()).unwrap();
                    rig.synchronize(rig.null).unwrap();
                    assert!(rig.peek(word) >= round);
                }
            });
        }
    });
    assert_eq!(rig.peek(word), 200);
}

#[test]
fn event_times_follow_the_work_and_repeat() {
    let time = |bytes: usize| {
        let rig = Rig::new();
        let [start, stop] = [(); 2].map(|()| rig.create_event(0, true).unwrap());
        rig.record_event(start, rig.null).unwrap();
        rig.upload(rig.null, rig.allocate(0, 1 << 20, Device, 0).unwrap(), &vec![0; bytes]).unwrap();
        rig.record_event(stop, rig.null).unwrap();
        assert_eq!(rig.elapsed(start, stop), Err(Status::NOT_READY));
        rig.synchronize_event(stop).unwrap();
        rig.elapsed(start, stop).unwrap()
    };
    assert!(0.0 < time(1) && time(1) < time(1 << 20));
    assert_eq!(time(1000), time(1000));
}

#[test]
fn a_wrong_prediction_is_counted_and_stops_nothing() {
    let rig = Rig::new();
    let word = rig.word(Device, 1);
    let bytes = Vec::from_iter(Some(word..word + 4));
    let mut launch = rig.add(word, 1);
    for may_write in [bytes.clone(), Vec::new()] {
        launch.prediction = Some(Prediction { may_read: bytes.clone(), may_write, ..Prediction::default() });
        rig.submit(rig.null, launch.clone().into()).unwrap();
    }
    rig.synchronize(rig.null).unwrap();
    assert_eq!((rig.peek(word), rig.counters().checked_launches, rig.counters().violations), (3, 2, 1));
    assert_eq!(rig.violations()[0].ranges, bytes);
}

#[test]
fn a_fault_stops_its_device_until_a_reset() {
    let rig = Rig::new();
    let word = rig.word(Device, 1);
    let (sender, status) = std::sync::mpsc::channel();
    rig.submit(rig.null, rig.add(64, 1).into()).unwrap();
    rig.submit(rig.null, rig.add(word, 1).into()).unwrap();
    rig.submit(rig.null, Work::Callback(Callback::new(move |status| sender.send(status).unwrap()))).unwrap();
    assert_eq!(rig.synchronize(rig.null), Err(Status::ILLEGAL_ADDRESS));
    assert_eq!((rig.peek(word), status.recv().unwrap()), (1, Status::ILLEGAL_ADDRESS));
    assert_eq!(rig.fault(0).unwrap().kernel, "add");
    assert_eq!(rig.upload(rig.null, word, &[0]), Err(Status::ILLEGAL_ADDRESS));
    assert_eq!(rig.synchronize_device(1), Ok(()));
    rig.reset(0).unwrap();
    assert_eq!((rig.synchronize(rig.null), rig.allocations()), (Ok(()), vec![]));
}

#[test]
fn a_time_needs_a_wait_only_for_its_stop_event() {
    let rig = Rig::new();
    let [start, stop] = [(); 2].map(|()| rig.create_event(0, true).unwrap());
    rig.record_event(start, rig.null).unwrap();
    rig.record_event(stop, rig.stream(false)).unwrap();
    rig.synchronize_event(stop).unwrap();
    assert_eq!(rig.elapsed(start, stop).map(drop), Ok(()));
}
