//! Pointers that hide, variables, and atomics.

use std::sync::Arc;

use bytemuck::{Pod, Zeroable};
use hipskip::backend::Simulator;
use hipskip::sim::runtime::AllocationKind;
use hipskip::{Context, DevicePtr, Error, Grid, Reason};

use crate::common::{Gpu, counting, load};
use crate::support::TARGETS;

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct Pair {
    pub from: DevicePtr,
    pub to: DevicePtr,
    pub n: u32,
    pub bias: u32,
}

#[test]
fn pointers_in_a_struct_are_followed() {
    let gpu = Gpu::new();
    let (from, to) = (gpu.counting(8), gpu.counting(8));
    gpu.run("copy_pair", 8, &[&Pair { from: from.device_ptr(), to: to.device_ptr(), n: 8, bias: 10 }]).unwrap();
    assert_eq!((from.to_vec().unwrap(), to.to_vec().unwrap()), (counting(0, 8), counting(10, 8)));
    assert_eq!(gpu.moved(), (32, 32));
}

#[test]
fn a_pointer_that_a_kernel_stored_is_reached_later_and_others_are_not() {
    let gpu = Gpu::new();
    let (target, bystander, table) = (gpu.counting(8), gpu.counting(8), gpu.context.zeroed::<DevicePtr>(1).unwrap());
    gpu.run("stash", 1, &[&table, &target]).unwrap();
    let guard = bystander.write().unwrap();
    for round in 1..=3 {
        gpu.run("bump_through", 8, &[&table, &8u32]).unwrap();
        assert_eq!(target.to_vec().unwrap(), counting(7 * round, 8));
    }
    drop(guard);
    assert_eq!(gpu.context.stats().reason(Reason::UnknownAccess).bytes, 32);

    let guard = target.read().unwrap();
    gpu.run("bump_through", 8, &[&table, &8u32]).unwrap();
    gpu.context.synchronize().unwrap();
    assert_eq!(*guard, counting(28, 8));
}

#[test]
fn a_new_buffer_at_the_address_of_one_that_escaped_escapes_too() {
    let gpu = Gpu::new();
    let table = gpu.context.zeroed::<DevicePtr>(1).unwrap();
    for _ in 0..3 {
        let target = gpu.counting(8);
        gpu.run("stash", 1, &[&table, &target]).unwrap();
        gpu.run("bump_through", 8, &[&table, &8u32]).unwrap();
        assert_eq!(target.to_vec().unwrap(), counting(7, 8));
    }
}

#[test]
fn a_longer_buffer_at_the_address_of_one_out_of_reach_is_reached() {
    let gpu = Gpu::new();
    let (index, short) = (gpu.counting(1), gpu.counting(8));
    gpu.run("mark_beyond", 1, &[&index, &short]).unwrap();
    drop(short);
    let long = gpu.counting(20);
    index.copy_from(&[2]).unwrap();
    gpu.run("mark_beyond", 1, &[&index, &long]).unwrap();
    assert_eq!(long.read().unwrap()[17..], [17, 1, 19]);
}

#[test]
fn an_unknown_access_reaches_a_buffer_whose_address_got_out_since_the_last_launch() {
    let gpu = Gpu::new();
    let (first, second) = (gpu.counting(8), gpu.counting(8));
    let table = gpu.context.plain::<DevicePtr>(1).unwrap();
    for target in [&first, &second] {
        table.upload(0, &[target.device_ptr()]).unwrap();
        gpu.run("bump_through", 8, &[&table, &8u32]).unwrap();
        gpu.run("bump_through", 8, &[&table, &8u32]).unwrap();
    }
    assert_eq!((first.to_vec().unwrap(), second.to_vec().unwrap()), (counting(14, 8), counting(14, 8)));
}

#[test]
fn a_table_that_the_host_wrote_leads_only_to_its_targets() {
    let gpu = Gpu::new();
    let (first, second) = (gpu.counting(8), gpu.counting(8));
    let (pointers, table) = ([first.device_ptr(), second.device_ptr()], gpu.context.buffer::<DevicePtr>(1).unwrap());
    table.copy_from(&pointers[..1]).unwrap();
    gpu.run("bump_through", 8, &[&table, &8u32]).unwrap();
    assert_eq!(gpu.moved(), (8 + 32, 0));
    table.copy_from(&pointers[1..]).unwrap();
    gpu.run("bump_through", 8, &[&table, &8u32]).unwrap();
    assert_eq!((first.to_vec().unwrap(), second.to_vec().unwrap()), (counting(7, 8), counting(7, 8)));
}

#[test]
fn variables_are_buffers_and_order_streams() {
    let gpu = Gpu::new();
    let (term, other, kernel) =
        (gpu.counting(4).view(2..).unwrap(), gpu.context.new_stream().unwrap(), gpu.kernel("add_scaled"));
    let (scale, total) = (gpu.module.variable::<u32>("scale").unwrap(), gpu.module.variable::<u32>("total").unwrap());
    scale.copy_from(&[10]).unwrap();
    kernel.launch(Grid::new(1, 1), &[&term]).unwrap();
    scale.copy_from(&[100]).unwrap();
    kernel.launch_on(&other, Grid::new(1, 1), &[&term]).unwrap();
    assert_eq!(total.to_vec().unwrap(), [220]);
    assert!(gpu.module.variable::<u64>("total").is_err());
}

#[test]
fn a_variable_that_the_host_cannot_name_orders_streams_too() {
    let gpu = Gpu::new();
    let (tickets, other, kernel) = (gpu.counting(2), gpu.context.new_stream().unwrap(), gpu.kernel("take_ticket"));
    kernel.launch(Grid::new(1, 1), &[&tickets]).unwrap();
    kernel.launch_on(&other, Grid::new(1, 1), &[&tickets.view(1..).unwrap()]).unwrap();
    assert_eq!(tickets.view(1..).unwrap().to_vec().unwrap(), [1]);
}

#[test]
fn an_atomic_that_may_be_private_is_checked_when_its_module_loads() {
    for target in TARGETS {
        let context = Context::checked_simulator(target).unwrap();
        let kernel =
            load(&context, include_bytes!("../../kernels/launch/old.hipfb")).unwrap().kernel("add_anywhere").unwrap();
        let (global, out) = (context.buffer_from(&[1u64]).unwrap(), context.buffer::<u64>(4).unwrap());
        kernel.launch(Grid::new(1, 4), &[&global, &out, &0b0110u32]).unwrap();
        assert_eq!((global.to_vec().unwrap(), out.to_vec().unwrap()), (vec![11], vec![200, 205, 205, 200]), "{target}");
    }
}

#[test]
fn an_atomic_of_unknown_target_gets_every_buffer_that_it_may_reach() {
    let simulator = Arc::new(Simulator::new("gfx1100").unwrap().checked());
    let gpu = Gpu::on(simulator.clone());
    let (flags, table) = (gpu.context.buffer_from(&[16u32]).unwrap(), gpu.context.zeroed::<DevicePtr>(1).unwrap());
    gpu.run("stash", 1, &[&table, &flags]).unwrap();
    let launch = || gpu.kernel("or_through").launch(Grid::new(1, 3), &[&table, &1u32]);
    launch().unwrap();
    assert_eq!(flags.to_vec().unwrap(), [23]);

    let pinned = DevicePtr::from_address(simulator.runtime().allocate(0, 4, AllocationKind::Pinned, 0).unwrap());
    // SAFETY: the memory is idle, and stays allocated.
    let fine_grained = unsafe { gpu.context.adopt::<u32>(pinned, 1) }.unwrap();
    assert!(matches!(launch(), Err(Error::DroppedAtomic(_))));
    drop(fine_grained);
    launch().unwrap();
}

#[test]
fn memory_that_drops_an_atomic_is_refused_and_a_buffer_never_is() {
    for (target, drops) in [("gfx90a", true), ("gfx1100", true), ("gfx942", false)] {
        let simulator = Arc::new(Simulator::new(target).unwrap());
        let gpu = Gpu::on(simulator.clone());
        let launch = |flags: &dyn hipskip::Arg| gpu.kernel("or_into").launch(Grid::new(1, 3), &[flags, &1u32]);
        let own = gpu.context.zeroed::<u32>(1).unwrap();
        launch(&own).unwrap();
        assert_eq!(own.to_vec().unwrap(), [7]);

        // The same address is first coarse-grained and then not, if the simulator reuses it.
        let runtime = simulator.runtime();
        let coarse = runtime.allocate(0, 4, AllocationKind::Device, 0).unwrap();
        launch(&DevicePtr::from_address(coarse)).unwrap();
        runtime.free(coarse).unwrap();
        let pinned = DevicePtr::from_address(runtime.allocate(0, 4, AllocationKind::Pinned, 0).unwrap());
        let direct = launch(&pinned);
        gpu.context.synchronize().unwrap();
        // SAFETY: the memory is idle, and stays allocated.
        let adopted = launch(&unsafe { gpu.context.adopt::<u32>(pinned, 1) }.unwrap());
        for result in [direct, adopted] {
            let message = result.err().map(|error| error.to_string());
            assert_eq!(message.is_some(), drops, "{target}");
            assert!(
                message.is_none_or(|text| text.starts_with("kernel or_into: argument 0") && text.contains("hipMalloc"))
            );
        }
        assert_eq!(runtime.counters().dropped_atomics, 0);
    }
}
