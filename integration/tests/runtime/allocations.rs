//! Capacity, and freeing in and out of stream order.

use hipskip::hip::Status;
use hipskip::sim::runtime::AllocationKind::{Device, Pinned};

use crate::rig::Rig;

#[test]
fn each_device_has_its_own_capacity() {
    let rig = Rig::new();
    let all = rig.allocate(0, 1 << 20, Device, 0).unwrap();
    assert_eq!(rig.allocate(0, 1, Device, 0), Err(Status::OUT_OF_MEMORY));
    rig.allocate(1, 1, Device, 0).and(rig.allocate(0, 1, Pinned, 0)).unwrap();
    assert_eq!(rig.allocate(2, 1, Device, 0), Err(Status::INVALID_DEVICE));
    assert_eq!(rig.allocate(1, u64::MAX, Device, 0), Err(Status::OUT_OF_MEMORY));
    rig.free(all).unwrap();
    assert_eq!((rig.available(0), rig.free(all)), (Ok(1 << 20), Err(Status::INVALID_VALUE)));
}

#[test]
fn a_free_waits_for_every_stream_and_a_later_free_for_none() {
    let rig = Rig::new();
    let [first, second] = [0; 2].map(|value| rig.word(Device, value));
    rig.submit(rig.stream(false), rig.add(second, 1).into()).unwrap();
    rig.queue(rig.stream(false), 1);
    rig.free_later(second).unwrap();
    assert_eq!(rig.ran(), [0; 0]);
    rig.free(first).unwrap();
    assert_eq!((rig.ran(), rig.find(second)), (vec![1], None));
}

#[test]
fn only_the_same_stream_reuses_a_block_whose_free_is_queued() {
    let rig = Rig::new();
    let pool = rig.create_pool(0, u64::MAX).unwrap();
    let [own, other] = [false; 2].map(|blocking| rig.stream(blocking));
    let block = rig.allocate_async(own, 64, pool).unwrap();
    rig.free_async(own, block).unwrap();
    assert_eq!(rig.free_async(own, block), Err(Status::INVALID_VALUE));
    assert_ne!(rig.allocate_async(other, 64, pool), Ok(block));
    assert_eq!(rig.allocate_async(own, 64, pool), Ok(block));
    rig.synchronize(own).unwrap();
    assert!(rig.find(block).is_some(), "the queued free must not take the new allocation");
}

#[test]
fn a_stream_that_awaits_the_free_reuses_the_block() {
    let rig = Rig::new();
    let pool = rig.create_pool(0, u64::MAX).unwrap();
    let [own, other] = [false; 2].map(|blocking| rig.stream(blocking));
    let event = rig.create_event(0, false).unwrap();
    let block = rig.allocate_async(own, 64, pool).unwrap();
    let follow = || rig.record_event(event, own).and(rig.wait_event(other, event)).unwrap();
    follow();
    rig.free_async(own, block).unwrap();
    assert_ne!(rig.allocate_async(other, 64, pool), Ok(block));
    follow();
    assert_eq!(rig.allocate_async(other, 64, pool), Ok(block));
}

#[test]
fn queued_frees_make_room() {
    let rig = Rig::new();
    let pool = rig.create_pool(0, u64::MAX).unwrap();
    rig.with_pool(pool, |pool| pool.release_threshold = u64::MAX).unwrap();
    for size in (1 << 19)..(1 << 19) + 10 {
        rig.free_async(rig.null, rig.allocate_async(rig.null, size, pool).unwrap()).unwrap();
    }
}
