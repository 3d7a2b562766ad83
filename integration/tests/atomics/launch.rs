//! The checks on the host: atomics of unknown target, and memory on which the hardware drops them.

use std::sync::Arc;

use hipskip::code::Target;
use hipskip::isa::{Atomic, Backing, Type, drops_atomic};
use hipskip::sim::machine::{Dispatch, Machine, Memory, MemoryKind, Options};
use hipskip::{Context, DevicePtr, Error, Grid};

use crate::support::TARGETS;
use crate::{module, object};

/// The kernels of `sites.hip` whose update each target loses on pinned host memory.
fn lost_on_pinned_memory(target: &str) -> &'static [&'static str] {
    match target {
        "gfx90a" | "gfx1100" => &["or_bits", "add_floats"],
        // It has no float add, so the compiler writes a compare-and-swap loop.
        "gfx1030" => &["or_bits"],
        _ => &[],
    }
}

const ONE_WORD: [(&str, u32); 3] = [("or_bits", 4), ("add_floats", 1f32.to_bits()), ("add_integers", 1)];

#[test]
fn the_drops_are_those_that_amd_documents() {
    let drops = |target: &str, operation, ty| {
        let processor = target.parse::<Target>().unwrap().processor;
        [Backing::Coarse, Backing::FineDevice, Backing::FineRemote, Backing::Private]
            .map(|backing| drops_atomic(processor, operation, ty, backing))
    };
    for target in ["gfx90a", "gfx1030", "gfx1100"] {
        assert_eq!(drops(target, Atomic::Max, Type::F32), [false, true, true, false]);
        assert_eq!(drops(target, Atomic::Or, Type::U32), [false, false, true, false]);
        assert_eq!(drops(target, Atomic::CompareSwap, Type::U64), [false, false, false, true]);
    }
    for target in ["gfx942", "gfx950", "gfx1201"] {
        assert_eq!(drops(target, Atomic::Add, Type::F32), [false; 4]);
        assert_eq!(drops(target, Atomic::Min, Type::I64), [false, false, false, true]);
    }
}

#[test]
fn without_the_check_updates_to_pinned_memory_are_lost() {
    for target in TARGETS {
        let memory = Arc::new(Memory::new());
        let machine = Machine::new(target, 0, memory.clone(), Options::default()).unwrap();
        let module = machine.load(&object("sites", target)).unwrap();
        for (name, result) in ONE_WORD {
            let (address, mut word) = (memory.allocate(4, MemoryKind::FineHost).unwrap(), [0; 4]);
            memory.write(address, &word).unwrap();
            let outcome = machine
                .run(&module.kernel(name).unwrap(), &Dispatch::new([1; 3], [1; 3], bytemuck::bytes_of(&[0, address])));
            memory.read(address, &mut word).unwrap();
            assert!(outcome.fault.is_none());
            assert_eq!(
                u32::from_le_bytes(word),
                if lost_on_pinned_memory(target).contains(&name) { 0 } else { result }
            );
        }
    }
}

#[test]
fn a_launch_that_would_lose_updates_is_refused_and_the_launchers_own_buffers_are_safe() {
    for target in TARGETS {
        let context = Context::checked_simulator(target).unwrap();
        let module = module(&context, "sites").unwrap();
        let pinned = DevicePtr::from_address(context.device().allocate_host(4096).unwrap().as_ptr() as u64);
        for (name, result) in ONE_WORD {
            let (kernel, own) = (module.kernel(name).unwrap(), context.zeroed::<u32>(1).unwrap());
            kernel.launch(Grid::new(1, 1), &[&0, &own]).unwrap();
            assert_eq!(own.to_vec().unwrap(), [result]);
            match kernel.launch(Grid::new(1, 1), &[&0, &pinned]) {
                Err(error @ Error::DroppedAtomic(_)) => {
                    let message = error.to_string();
                    assert!(lost_on_pinned_memory(target).contains(&name), "{message}");
                    assert!(
                        [name, "argument 1", target, "hipMalloc"].iter().all(|part| message.contains(part)),
                        "{message}"
                    );
                }
                other => assert!(
                    other.is_ok() && !lost_on_pinned_memory(target).contains(&name),
                    "{name} on {target}: {other:?}"
                ),
            }
        }
        context.synchronize().unwrap();
    }
}

#[test]
fn buffers_that_an_atomic_reaches_through_a_table_are_current_before_it_and_written_after() {
    for (target, name) in
        TARGETS.into_iter().flat_map(|target| [(target, "through_table"), (target, "through_changing_table")])
    {
        let context = Context::checked_simulator(target).unwrap();
        let kernel = module(&context, "sites").unwrap().kernel(name).unwrap();
        let counters = [10u64, 20].map(|start| context.buffer_from(&[start]).unwrap());
        let table = context.buffer_from(&[0, 1, 1].map(|index| counters[index].device_ptr())).unwrap();
        for round in 1..3 {
            kernel.launch(Grid::new(1, 3), &[&table]).unwrap();
            assert_eq!(counters[0].to_vec().unwrap(), [100 * (round - 1) + 10 + round]);
            assert_eq!(counters[1].to_vec().unwrap(), [20 + 2 * round]);
            counters[0].write().unwrap()[0] += 100;
        }
    }
}
