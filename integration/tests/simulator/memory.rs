//! The address space, and what happens to kernels that leave it.

use hipskip::sim::machine::{Dispatch, FaultKind, Memory, MemoryError, MemoryKind, Options};

use crate::gpu::{Gpu, line};

const DEVICE: MemoryKind = MemoryKind::Device(0);

fn contents(memory: &Memory, address: u64, size: u64) -> Vec<u8> {
    let mut bytes = vec![0; size as usize];
    memory.read(address, &mut bytes).unwrap();
    bytes
}

#[test]
fn allocations_lie_back_to_back_and_are_reused() {
    let memory = Memory::new();
    let [a, b, c] = [4096, 100, 1].map(|size| memory.allocate(size, DEVICE).unwrap());
    assert_eq!([b - a, c - b], [4096, 256]);
    assert_eq!(memory.find(b + 100), None);
    assert_eq!(memory.write(b - 1, &[0; 2]), Err(MemoryError::OutOfBounds { address: b - 1, size: 2 }));
    assert_eq!(memory.free(a + 256), Err(MemoryError::NotAllocated(a + 256)));
    memory.free(a).unwrap();
    memory.free(b).unwrap();
    assert_eq!(memory.allocate(4352, DEVICE), Ok(a));
    assert_eq!(memory.allocate(u64::MAX, DEVICE), Err(MemoryError::OutOfMemory { size: u64::MAX }));
}

#[test]
fn fresh_and_reused_memory_hold_the_same_junk() {
    let memory = Memory::new();
    memory.allocate(300, DEVICE).unwrap();
    for size in [10, 5000, 300_000] {
        let address = memory.allocate(size, DEVICE).unwrap();
        let junk = contents(&memory, address, size);
        assert!(!junk.contains(&0));
        memory.fill(address, size, &[0]).unwrap();
        memory.free(address).unwrap();
        assert_eq!(memory.allocate(size, DEVICE), Ok(address));
        assert!(contents(&memory, address, size) == junk);
    }
}

#[test]
fn untouched_memory_is_not_resident() {
    let resident = || {
        let pages = std::fs::read_to_string("/proc/self/statm").unwrap();
        pages.split(' ').nth(1).unwrap().parse::<u64>().unwrap() * 4096
    };
    let (memory, before) = (Memory::new(), resident());
    for _ in 0..2 {
        let address = memory.allocate(20 << 30, DEVICE).unwrap();
        memory.write(address + (20 << 30) - 3, b"end").unwrap();
        assert_eq!(contents(&memory, address + (20 << 30) - 3, 3), b"end");
    }
    assert!(resident().saturating_sub(before) < 1 << 30);
}

#[test]
fn a_hundred_thousand_allocations_keep_their_contents() {
    let memory = Memory::new();
    let addresses: Vec<u64> = (0..100_000).map(|_| memory.allocate(8, DEVICE).unwrap()).collect();
    addresses.iter().for_each(|address| memory.write(*address, &address.to_le_bytes()).unwrap());
    addresses.iter().step_by(2).for_each(|address| _ = memory.free(*address).unwrap());
    assert!(addresses[1..].iter().step_by(2).all(|address| contents(&memory, *address, 8) == address.to_le_bytes()));
}

#[test]
fn a_kernel_reaches_host_memory_only_while_it_is_mapped() {
    for gpu in Gpu::all("waiting") {
        let mut host = [0u32; 2];
        let (address, memory) = (host.as_mut_ptr() as u64, gpu.machine.memory());
        let refused = |address| {
            let fault = gpu.fault("poke", &[address], line(1, 1));
            assert_eq!(fault.kind, FaultKind::Access { address, size: 4, write: true });
            let message = fault.to_string();
            assert!(
                message.contains("poke")
                    && message.contains("global_store")
                    && message.contains(&format!("{address:#x}"))
            );
        };
        refused(address);
        // SAFETY: `host` outlives the mapping.
        unsafe { memory.map_host(address, 4, MemoryKind::FineHost) }.unwrap();
        gpu.run("poke", &[address], line(1, 1));
        refused(address + 4);
        refused(address + 1);
        memory.unmap_host(address).unwrap();
        refused(address);
        assert_eq!(host[1], 0);
        assert_eq!(host[0] & 0xff, 1);
        refused(0);
        refused(u64::MAX - 1);
        refused(gpu.module.range().start);
    }
}

#[test]
fn a_kernel_can_fill_a_constant_variable() {
    for gpu in Gpu::all("waiting") {
        let setting = gpu.module.variable("setting").unwrap();
        gpu.run("poke", &[setting.start], line(1, 1));
        assert_eq!(gpu.read::<u32>(setting), [1]);
    }
}

#[test]
fn a_read_may_run_into_a_neighbour_but_not_into_a_gap() {
    for gpu in Gpu::all("waiting") {
        let (first, _, out) = (gpu.upload(&[1u32; 64]), gpu.upload(&[2u32; 10]), gpu.zeros(65));
        gpu.run("peek", &[first + 40, out], line(1, 64));
        assert_eq!(gpu.download::<u32>(out), [vec![1; 54], vec![2; 10], vec![0]].concat());
        let fault = gpu.fault("peek", &[first + 40, out], line(1, 65));
        assert_eq!(fault.kind, FaultKind::Access { address: first + 296, size: 4, write: false });
    }
}

#[test]
fn a_narrow_atomic_reaches_the_last_byte_and_no_further() {
    for gpu in Gpu::all("waiting") {
        let mut host = [0u32, u32::from_le_bytes([0, 0, 0, 77])];
        let (address, memory) = (host.as_mut_ptr() as u64, gpu.machine.memory());
        // SAFETY: `host` outlives the mapping.
        unsafe { memory.map_host(address, 7, MemoryKind::CoarseHost) }.unwrap();
        gpu.run("count_in_bytes", &[address, 7], line(2, 70));
        let fault = gpu.fault("count_in_bytes", &[address + 8, 1], line(1, 1));
        assert!(matches!(fault.kind, FaultKind::Access { .. }));
        memory.unmap_host(address).unwrap();
        assert_eq!(host.map(u32::to_le_bytes), [[20; 4], [20, 20, 20, 77]]);
    }
}

#[test]
fn another_device_is_reached_only_as_a_peer() {
    let gpu = Gpu::new("waiting", "gfx1100", Options::default());
    let theirs = gpu.machine.memory().allocate(4, MemoryKind::Device(1)).unwrap();
    let fault = gpu.fault("poke", &[theirs], Dispatch { unreachable_devices: 2, ..line(1, 1) });
    assert!(matches!(fault.kind, FaultKind::Access { .. }));
    gpu.run("poke", &[theirs], line(1, 1));
    assert_eq!(gpu.download::<u32>(theirs), [1]);
}

#[test]
fn bad_control_flow_is_a_fault() {
    for gpu in Gpu::all("waiting") {
        let data = gpu.zeros(16);
        assert_eq!(gpu.fault("jump", &[data], line(1, 1)).kind, FaultKind::Jump(data));
        assert_eq!(gpu.fault("trap", &[], line(1, 1)).kind, FaultKind::Trap);
        assert_eq!(gpu.fault("unknown", &[], line(1, 1)).kind, FaultKind::Instruction);
    }
}

#[test]
fn atomics_are_dropped_where_hardware_drops_them() {
    for gpu in Gpu::all("waiting") {
        let older = ["gfx90a", "gfx1030", "gfx1100", "gfx1151"].contains(&gpu.target);
        for (kind, dropped) in
            [(MemoryKind::FineHost, older), (MemoryKind::FineDevice(0), false), (MemoryKind::CoarseHost, false)]
        {
            let address = gpu.zeros(1);
            gpu.machine.memory().set_kind(address, kind).unwrap();
            let outcome = gpu.run("atomic_or", &[address], line(1, 8));
            assert_eq!(
                (gpu.download::<u32>(address)[0], outcome.dropped_atomics > 0),
                (if dropped { 0 } else { 255 }, dropped)
            );
        }
        let out = gpu.zeros(6);
        assert_eq!(gpu.run("private_atomic", &[out, 2], line(1, 3)).dropped_atomics, 3);
        assert_eq!(gpu.download::<u64>(out), [1; 3]);
    }
}
