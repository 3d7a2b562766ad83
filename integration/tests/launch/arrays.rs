//! Arrays that the program owns, copies, resizes, strided guards and large buffers.

use std::ptr::NonNull;
use std::sync::Arc;

use hipskip::backend::probe::{Failure, Probe};
use hipskip::{Buffer, Error};

use crate::common::{Gpu, counting, device};

fn probed() -> (Gpu, Arc<Probe>) {
    let probe = Probe::new(device());
    (Gpu::on(probe.clone()), probe)
}

fn count(calls: &[&str], name: &str) -> usize {
    calls.iter().filter(|call| **call == name).count()
}

/// Has a kernel set `buffer` to `first`, `first + 1` and so on.
fn fill(gpu: &Gpu, buffer: &Buffer<u32>, first: u32) {
    gpu.run("fill", buffer.len(), &[buffer, &first, &(buffer.len() as u32)]).unwrap();
}

/// The elements as a kernel sees them.
fn on_device(gpu: &Gpu, buffer: &Buffer<u32>) -> Vec<u32> {
    let seen = gpu.context.zeroed::<u32>(buffer.len()).unwrap();
    gpu.run("accumulate", buffer.len(), &[&seen, buffer, &(buffer.len() as u32)]).unwrap();
    seen.to_vec().unwrap()
}

#[test]
fn a_mirrored_vector_stays_in_place_and_comes_back() {
    // The larger one gets pinned.
    for len in [0, 1000, 100_000] {
        let (gpu, probe) = probed();
        let values = counting(0, len);
        let start = values.as_ptr();
        let buffer = gpu.context.mirror(values).unwrap();
        if len != 0 {
            gpu.run("accumulate", len as usize, &[&buffer, &buffer, &len]).unwrap();
        }
        let values = buffer.into_vec().unwrap();
        assert!(values.as_ptr() == start && values.iter().copied().eq((0..len).map(|value| 6 * value)));
        assert_eq!(gpu.moved(), (4 * u64::from(len), 4 * u64::from(len)));
        let calls = probe.take_calls();
        assert_eq!([count(&calls, "pin"), count(&calls, "unpin")], [usize::from(len > 1000); 2]);
    }
}

#[test]
fn a_guard_or_a_view_keeps_a_mirrored_vector() {
    let gpu = Gpu::new();
    let buffer = gpu.context.mirror(counting(0, 8)).unwrap();
    let guard = buffer.read().unwrap();
    let part = buffer.view(2..4).unwrap();
    buffer.into_vec().unwrap().fill(9);
    assert_eq!(*guard, counting(0, 8));
    drop(guard);
    assert_eq!(part.into_vec().unwrap(), [2, 3]);
}

#[test]
fn a_borrowed_array_is_up_to_date_when_its_buffer_goes() {
    let gpu = Gpu::new();
    let mut words = [0u64; 9];
    let start = NonNull::from(&mut words).cast::<u32>();
    // SAFETY: the array is left alone until the buffer has gone.
    let mut buffer = unsafe { gpu.context.mirror_raw(start.add(1), 16) }.unwrap();
    assert!(buffer.cast::<u64>().is_err() && buffer.resize(4).is_err());
    fill(&gpu, &buffer, 1);
    drop(buffer);
    assert_eq!(bytemuck::cast_slice::<_, u32>(&words), [counting(0, 17), vec![0]].concat());
}

/// 500 elements: a hundred each on the host, on the device, on both, zero and on the host again.
fn scattered(gpu: &Gpu) -> (Buffer<u32>, Vec<u32>) {
    let buffer = gpu.counting(500);
    fill(gpu, &buffer.view(100..300).unwrap(), 100);
    buffer.view(200..300).unwrap().read().unwrap();
    buffer.view(300..400).unwrap().zero().unwrap();
    (buffer, [counting(0, 300), vec![0; 100], counting(400, 100)].concat())
}

#[test]
fn a_copy_leaves_each_element_on_the_sides_that_held_it() {
    let gpu = Gpu::new();
    let (source, expected) = scattered(&gpu);
    let whole = gpu.counting(510);
    fill(&gpu, &whole, 7);
    let copy = whole.view(10..).unwrap();
    copy.copy_from_buffer(&source).unwrap();
    fill(&gpu, &source, 9999);
    assert_eq!(gpu.moved(), (0, 400));
    assert_eq!(copy.to_vec().unwrap(), expected);
    assert_eq!(gpu.moved(), (0, 800));
    assert_eq!(on_device(&gpu, &copy), expected);
    assert_eq!(gpu.moved().0, 800);
}

#[test]
fn a_copy_waits_for_no_kernel_and_is_ordered_with_other_streams() {
    let (gpu, probe) = probed();
    let other = gpu.context.new_stream().unwrap();
    let [source, copy] = [(); 2].map(|()| gpu.context.buffer::<u32>(64).unwrap());
    let fill = |first: u32| gpu.kernel("fill").launch_on(&other, hipskip::Grid::new(1, 64), &[&source, &first, &64u32]);
    for round in 0..3 {
        fill(round).unwrap();
        probe.take_calls();
        copy.copy_from_buffer(&source).unwrap();
        assert_eq!(count(&probe.take_calls(), "wait"), 0);
        fill(1000).unwrap();
        assert_eq!(copy.to_vec().unwrap(), counting(round, 64));
    }
}

#[test]
fn copies_between_contexts_work_and_bad_ones_change_nothing() {
    let gpu = Gpu::new();
    let (buffer, expected) = scattered(&gpu);
    let elsewhere = Gpu::new().counting(500);
    elsewhere.copy_from_buffer(&buffer).unwrap();
    assert_eq!(elsewhere.to_vec().unwrap(), expected);

    let copy = |to, from| buffer.view(to).unwrap().copy_from_buffer(&buffer.view(from).unwrap());
    assert!(copy(0..10, 10..21).unwrap_err().to_string().contains("11 elements"));
    assert!(copy(0..10, 9..19).unwrap_err().to_string().contains("overlap"));
    let guard = buffer.view(249..250).unwrap().read().unwrap();
    assert!(matches!(copy(0..250, 250..500), Err(Error::Conflict(_))));
    drop(guard);
    assert_eq!(buffer.to_vec().unwrap(), expected);
}

#[test]
fn a_resize_keeps_values_sides_and_name() {
    let gpu = Gpu::new();
    let (buffer, mut expected) = scattered(&gpu);
    let mut buffer = buffer.named("cells");
    for len in [600, 450, 451] {
        buffer.resize(len).unwrap();
        expected.resize(len, 0);
    }
    assert_eq!(gpu.moved(), (0, 400));
    let guard = buffer.read().unwrap();
    assert_eq!(*guard, expected);
    assert!(buffer.write().unwrap_err().to_string().contains("`cells`") && buffer.resize(1).is_err());
    drop(guard);
    assert_eq!(on_device(&gpu, &buffer), expected);
    buffer.resize(0).unwrap();
    buffer.resize(2).unwrap();
    assert_eq!(buffer.to_vec().unwrap(), [0, 0]);
}

#[test]
fn a_column_takes_one_copy_and_one_wait_for_its_kernel() {
    for is_mirrored in [false, true] {
        let (gpu, probe) = probed();
        let grid = if is_mirrored { gpu.context.mirror(vec![0; 256 * 256]) } else { gpu.context.buffer(256 * 256) };
        let grid = grid.unwrap();
        fill(&gpu, &grid, 0);
        probe.take_calls();
        let mut column = grid.strided(7..8, 256, 256).unwrap().write().unwrap();
        let calls = probe.take_calls();
        // A copy to pageable memory cannot be queued behind the kernel, so it has a wait of its own.
        let waits = 1 + usize::from(is_mirrored);
        assert_eq!([count(&calls, "download"), count(&calls, "wait")], [1, waits], "{calls:?}");
        assert!(column.rows().map(|row| row[0]).eq((0..256).map(|y| 256 * y + 7)));
        column.rows_mut().for_each(|row| row[0] = 0);
        column[3][0] = 1;
        assert!(grid.view(8..9).unwrap().read().is_ok() && grid.view(263..264).unwrap().read().is_err());
        column.close().unwrap();
        probe.take_calls();
        let seen = on_device(&gpu, &grid);
        assert_eq!([seen[6], seen[7], seen[3 * 256 + 7], seen[255 * 256 + 7]], [6, 0, 1, 0]);
        assert_eq!(count(&probe.take_calls(), "upload"), 1);
    }
}

#[test]
fn rows_are_checked() {
    let buffer = Gpu::new().counting(100);
    assert!(buffer.strided(0..3, 2, 2).unwrap_err().to_string().contains("overlap"));
    for (pitch, count) in [(10, 11), (usize::MAX, 3)] {
        assert!(matches!(buffer.strided(0..1, pitch, count), Err(Error::OutOfRange { .. })));
    }
    for (first_row, pitch, count, expected) in
        [(5..5, 10, 3, "[[], [], []]"), (5..7, 0, 1, "[[5, 6]]"), (0..9, 9, 0, "[]")]
    {
        assert_eq!(format!("{:?}", buffer.strided(first_row, pitch, count).unwrap().read().unwrap()), expected);
    }
}

#[test]
fn single_reads_that_walk_through_stale_data_take_few_copies() {
    let (gpu, probe) = probed();
    let buffer = gpu.context.buffer(16_384).unwrap();
    fill(&gpu, &buffer, 0);
    for index in 0..16_384 {
        assert_eq!(buffer.view(index..=index).unwrap().read().unwrap()[0], index as u32);
    }
    assert!(count(&probe.take_calls(), "download") <= 20);
    assert_eq!(gpu.moved(), (0, 4 * 16_384));
}

#[test]
fn a_look_at_a_huge_buffer_pins_nothing() {
    let (gpu, probe) = probed();
    let huge = gpu.context.buffer::<u32>(1 << 28).unwrap();
    let end = huge.view((1 << 28) - 2..).unwrap();
    fill(&gpu, &end, 5);
    probe.take_calls();
    assert_eq!(end.to_vec().unwrap(), [5, 6]);
    let calls = probe.take_calls();
    assert_eq!(count(&calls, "pin") + count(&calls, "allocate_host"), 0, "{calls:?}");
}

#[test]
fn a_failure_to_pin_falls_back_to_pageable_memory() {
    // A small part is staged, and a large one pins the mirror: that of the context, or the program's own.
    for (len, is_mirrored) in [(2, false), (100_000, false), (100_000, true)] {
        let run = |failing: Option<usize>| {
            let (gpu, probe) = probed();
            probe.take_calls();
            probe.log.lock().unwrap().fail = failing.map(|index| (index, Failure::Once));
            let buffer = if is_mirrored { gpu.context.mirror(vec![0; 1 << 18]) } else { gpu.context.buffer(1 << 18) };
            let part = buffer.unwrap().view(..len as usize).unwrap();
            part.copy_from(&counting(1, len)).unwrap();
            gpu.run("accumulate", len as usize, &[&part, &part, &len]).unwrap();
            assert!(part.to_vec().unwrap().into_iter().eq((1..=len).map(|value| 6 * value)));
            probe.log.lock().unwrap().fail = None;
            probe.take_calls()
        };
        let pin = run(None).iter().position(|call| ["pin", "allocate_host"].contains(call));
        run(Some(pin.unwrap()));
    }
}
