//! Which bytes move, and the reasons given.

use hipskip::backend::probe::Probe;
use hipskip::{Action, Grid, Reason, Tally};

use crate::common::{Gpu, counting, device};

#[test]
fn inputs_go_up_once_and_results_come_down_when_looked_at() {
    let gpu = Gpu::new();
    let (a, b, out) = (gpu.counting(100), gpu.counting(100), gpu.counting(100));
    for _ in 0..5 {
        gpu.run("add", 100, &[&a, &b, &out, &100u32]).unwrap();
    }
    assert_eq!(gpu.moved(), (800, 0));
    assert_eq!(*out.view(10..12).unwrap().read().unwrap(), [40, 44]);
    assert_eq!(gpu.moved(), (800, 8));
    assert_eq!(out.to_vec().unwrap(), (0..100).map(|i| 4 * i).collect::<Vec<_>>());
    assert_eq!(a.to_vec().unwrap(), counting(0, 100));
    assert_eq!(gpu.moved(), (800, 408));

    let stats = gpu.context.stats();
    assert_eq!(stats.launches, 5);
    assert_eq!(stats.reason(Reason::DownloadGap), Tally { count: 1, bytes: 8 });
    assert_eq!(stats.reason(Reason::MayBeRead), Tally { count: 2, bytes: 800 });
    assert_eq!(stats.reason(Reason::Overwritten), Tally { count: 1, bytes: 400 });
    assert_eq!(stats.reason(Reason::Resident), Tally { count: 12, bytes: 4800 });
    assert_eq!(stats.reason(Reason::NotWritten), Tally { count: 10, bytes: 4000 });
    assert_eq!(stats.reason(Reason::LeftOnDevice), Tally { count: 5, bytes: 2000 });
    assert_eq!(stats.reason(Reason::NoHazard).count, 5);
}

#[test]
fn a_host_write_sends_only_its_range_and_neighbours_are_one_copy() {
    let probe = Probe::new(device());
    let gpu = Gpu::on(probe.clone());
    let (sum, term) = (gpu.context.zeroed::<u32>(200_000).unwrap(), gpu.counting(200_000));
    gpu.run("accumulate", 200_000, &[&sum, &term, &200_000u32]).unwrap();
    for index in [20, 22, 21, 70, 199_000] {
        term.view(index..=index).unwrap().write().unwrap()[0] = 1000;
    }
    probe.take_calls();
    gpu.run("accumulate", 200_000, &[&sum, &term, &200_000u32]).unwrap();
    assert_eq!(probe.take_calls().iter().filter(|call| **call == "upload").count(), 2);
    assert_eq!(gpu.moved(), (800_000 + 4 * 51 + 4, 0));
    assert_eq!(sum.read().unwrap()[19..24], [114, 1100, 1105, 1110, 138]);
}

#[test]
fn a_kernel_on_a_slice_moves_only_that_slice() {
    let gpu = Gpu::new();
    let arena = gpu.counting(1000);
    gpu.run("accumulate", 10, &[&arena.view(100..).unwrap(), &arena.view(500..).unwrap(), &10u32]).unwrap();
    assert_eq!(arena.read().unwrap()[99..102], [99, 1000, 1006]);
    assert_eq!(gpu.moved(), (80, 40));
    assert_eq!(gpu.context.stats().reason(Reason::Untouched).bytes, 3920);
}

#[test]
fn a_write_that_may_not_happen_needs_the_old_values_unless_they_are_discarded() {
    let gpu = Gpu::new();
    let (mask, out) = (gpu.counting(4), gpu.counting(4));
    gpu.run("fill_where_odd", 4, &[&mask, &out, &9u32, &4u32]).unwrap();
    assert_eq!(out.to_vec().unwrap(), [0, 9, 2, 9]);
    assert_eq!(gpu.context.stats().reason(Reason::MayBePartlyWritten).bytes, 16);

    out.copy_from(&[5; 4]).unwrap();
    out.discard().unwrap();
    gpu.run("fill_where_odd", 4, &[&mask, &out, &8u32, &4u32]).unwrap();
    assert_eq!(gpu.moved(), (32, 16));
    assert_eq!(out.read().unwrap()[3], 8);
}

#[test]
fn zeros_never_cross_the_link() {
    let gpu = Gpu::new();
    let (zeros, out) = (gpu.context.zeroed::<u32>(100).unwrap(), gpu.context.zeroed::<u32>(100).unwrap());
    gpu.run("add", 50, &[&zeros, &zeros, &out, &50u32]).unwrap();
    assert_eq!(zeros.to_vec().unwrap(), [0; 100]);
    assert_eq!(gpu.moved(), (0, 0));
    assert_eq!(gpu.context.stats().total(Action::FillDevice).bytes, 200);

    gpu.run("fill", 100, &[&out, &1u32, &100u32]).unwrap();
    out.view(1..).unwrap().zero().unwrap();
    assert_eq!(out.read().unwrap()[..3], [1, 0, 0]);
    assert_eq!(gpu.moved(), (0, 4));
}

#[test]
fn overwriting_on_the_host_fetches_nothing() {
    let gpu = Gpu::new();
    let values = gpu.context.buffer::<u32>(8).unwrap();
    gpu.run("fill", 8, &[&values, &1u32, &8u32]).unwrap();
    values.view(..4).unwrap().copy_from(&[9; 4]).unwrap();
    assert_eq!((gpu.waits(), gpu.moved()), (0, (0, 0)));
    gpu.run("accumulate", 8, &[&values, &values, &8u32]).unwrap();
    assert_eq!(values.to_vec().unwrap(), [54, 54, 54, 54, 30, 36, 42, 48]);
}

#[test]
fn a_halo_stays_valid_and_the_rows_inside_it_are_one_copy() {
    let probe = Probe::new(device());
    let gpu = Gpu::on(probe.clone());
    let grid = gpu.counting(20 * 10);
    gpu.kernel("fill_interior").launch(Grid::new([2, 3], [16, 4]), &[&grid, &7u32, &20u32, &10u32]).unwrap();
    let inside = |i: u32| (1..19).contains(&(i % 20)) && (1..9).contains(&(i / 20));
    assert_eq!(grid.to_vec().unwrap(), (0..200).map(|i| if inside(i) { 7 } else { i }).collect::<Vec<_>>());
    assert_eq!(gpu.moved(), (0, 18 * 8 * 4));
    assert_eq!(probe.take_calls().iter().filter(|call| **call == "download").count(), 1);
}

#[test]
fn assuming_read_and_write_moves_whole_buffers() {
    let gpu = Gpu::new();
    gpu.context.assume_read_write(true);
    let (a, out) = (gpu.counting(100), gpu.counting(100));
    gpu.run("add", 10, &[&a, &a, &out, &10u32]).unwrap();
    assert_eq!((a.read().unwrap()[5], out.read().unwrap()[5]), (5, 20));
    assert_eq!(gpu.moved(), (800, 800));
}

#[test]
fn plain_memory_is_copied_only_by_hand() {
    let gpu = Gpu::new();
    let (plain, mirrored) = (gpu.context.plain::<u32>(4).unwrap(), gpu.counting(4));
    let bystander = gpu.counting(4);
    bystander.device_ptr();
    plain.zero().unwrap();
    plain.upload(1, &[10, 20]).unwrap();
    gpu.run("accumulate", 4, &[&plain, &mirrored, &4u32]).unwrap();
    let mut result = [0; 4];
    plain.download(0, &mut result).unwrap();
    assert_eq!(result, [0, 51, 102, 3]);
    assert_eq!(gpu.context.stats().uploaded_bytes(), 16);
    assert!(plain.upload(3, &[1, 2]).is_err());
}

#[test]
fn decisions_name_the_buffer_the_kernel_and_the_argument() {
    let gpu = Gpu::new();
    let (mask, out) = (gpu.counting(4), gpu.counting(4).named("labels"));
    gpu.run("fill_where_odd", 4, &[&mask, &out, &9u32, &4u32]).unwrap();
    let decisions = gpu.context.decisions();
    let kept = decisions.iter().find(|decision| decision.reason == Reason::MayBePartlyWritten).unwrap().to_string();
    assert!(
        kept.starts_with(
            "upload of bytes 0..16 of buffer `labels` for fill_where_odd, argument 1: the kernel may write"
        ),
        "{kept}"
    );
}

#[test]
fn empty_buffers_and_grids_do_nothing() {
    let gpu = Gpu::new();
    let empty = gpu.context.buffer_from::<u32>(&[]).unwrap();
    gpu.run("fill", 0, &[&empty, &1u32, &0u32]).unwrap();
    gpu.run("fill", 1, &[&empty, &1u32, &0u32]).unwrap();
    assert!(empty.read().unwrap().is_empty());
    assert_eq!(gpu.moved(), (0, 0));
}

#[test]
fn offsets_past_four_gibibytes_are_exact() {
    let gpu = Gpu::new();
    let huge = gpu.context.zeroed::<u32>((1 << 30) + 100).unwrap();
    let across = huge.view((1 << 30) - 2..(1 << 30) + 2).unwrap();
    across.view(1..3).unwrap().copy_from(&[1, 2]).unwrap();
    gpu.run("accumulate", 4, &[&across, &across, &4u32]).unwrap();
    assert_eq!((across.to_vec().unwrap(), gpu.moved()), (vec![0, 6, 12, 0], (8, 16)));
}
