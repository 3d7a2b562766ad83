//! The host's side of the device library: `printf`, the heap behind `malloc`, and the grid's barrier.
//!
//! The layouts are those of ROCm's `devhostcall.hpp`, `devhcmessages.cpp` and `rocprintf.cpp`.

use bytemuck::Pod;
use rustc_hash::FxHashMap;
use std::sync::Mutex;

use super::Machine;
use super::dispatch::FaultKind;
use super::memory::{Lease, Memory, MemoryError, MemoryKind, Origin};
use super::printf;
use super::registers::each_lane;
use super::system::held;
use crate::code::CodeObject;

/// One for each wave that can be resident.
const PACKETS: u64 = 8192;
const HEADER_SIZE: u64 = 24;
const PAYLOAD_SIZE: u64 = 64 * 64;
/// The offsets in a hostcall buffer of the stack of requests, the doorbell, and the arrays of packets.
const READY_STACK: u64 = 32;
const DOORBELL: u64 = 64;
const HEADERS: u64 = 256;
const PAYLOADS: u64 = HEADERS + PACKETS * HEADER_SIZE;

const PRINTF_SERVICE: u32 = 2;
const MEMORY_SERVICE: u32 = 3;

const PRINTF_BUFFER_SIZE: u32 = 4 << 20;
const HEAP_SIZE: u64 = 128 << 10;
/// The device library finds a slab by rounding a pointer down to this.
const SLAB: u64 = 2 << 20;

fn read<T: Pod>(memory: &Memory, address: u64) -> Result<T, MemoryError> {
    let mut value = T::zeroed();
    memory.read(address, bytemuck::bytes_of_mut(&mut value)).map(|()| value)
}

fn write<T: Pod>(memory: &Memory, address: u64, value: T) -> Result<(), MemoryError> {
    memory.write(address, bytemuck::bytes_of(&value))
}

fn lease(machine: &Machine, size: u64) -> Result<Lease, MemoryError> {
    Lease::new(&machine.memory, size, MemoryKind::Device(machine.device), Origin::Service)
}

/// The memory behind device `malloc`, which lasts as long as the machine.
#[derive(Default)]
pub(super) struct Heap {
    /// The allocator's own state, which starts as zeros.
    root: Mutex<Option<Lease>>,
    /// What the allocator asked for, by the address that it was given.
    blocks: Mutex<FxHashMap<u64, Lease>>,
}

impl Heap {
    pub fn address(&self, machine: &Machine) -> Result<u64, MemoryError> {
        match &mut *held(self.root.lock()) {
            Some(root) => Ok(root.range.start),
            vacant => Ok(vacant.insert(lease(machine, HEAP_SIZE)?).range.start),
        }
    }

    /// Frees `address` or, if that is zero, allocates `size` bytes. Failure gives zero.
    fn serve(&self, machine: &Machine, address: u64, size: u64) -> u64 {
        if address != 0 {
            held(self.blocks.lock()).remove(&address);
            return address;
        }
        let alignment = if size == SLAB { SLAB } else { 1 };
        lease(machine, size.saturating_add(alignment - 1)).map_or(0, |block| {
            let address = block.range.start.next_multiple_of(alignment);
            held(self.blocks.lock()).insert(address, block);
            address
        })
    }
}

/// The buffers and the output of one dispatch.
#[derive(Default)]
pub(super) struct Services {
    hostcall: Option<Lease>,
    printf: Option<Lease>,
    grid_sync: Option<Lease>,
    /// Messages that have begun but not ended, by number.
    messages: FxHashMap<u64, Vec<u64>>,
    last_message: u64,
    /// Standard output and standard error.
    pub output: [Vec<u8>; 2],
}

impl Services {
    pub fn hostcall_buffer(&mut self, machine: &Machine) -> Result<u64, MemoryError> {
        let spare = self.hostcall.take().or_else(|| held(machine.spare_hostcall_buffers.lock()).pop());
        Ok(self.hostcall.insert(spare.map_or_else(|| new_hostcall_buffer(machine), Ok)?).range.start)
    }

    pub fn printf_buffer(&mut self, machine: &Machine) -> Result<u64, MemoryError> {
        let start = self.printf.insert(lease(machine, PRINTF_BUFFER_SIZE.into())?).range.start;
        write(&machine.memory, start, [0, PRINTF_BUFFER_SIZE - 8]).map(|()| start)
    }

    /// ROCm's `MGSyncInfo`, for a grid on one device.
    pub fn grid_sync(&mut self, machine: &Machine, workgroups: u64, work_items: [u32; 3]) -> Result<u64, MemoryError> {
        let start = self.grid_sync.insert(lease(machine, 48)?).range.start;
        let items = work_items.iter().fold(1u64, |items, side| items.wrapping_mul((*side).into()));
        write(&machine.memory, start, [0, 1 << 32, 0, items, 0, workgroups]).map(|()| start)
    }

    /// Answers the hostcalls that waves have posted.
    pub fn answer(&mut self, machine: &Machine) -> Result<(), FaultKind> {
        let Some(buffer) = self.hostcall.as_ref().map(|buffer| buffer.range.start) else { return Ok(()) };
        let memory = &machine.memory;
        let mut packet: u64 = read(memory, buffer + READY_STACK)?;
        write(memory, buffer + READY_STACK, 0u64)?;
        // The bound ends a list that a stray store has turned into a cycle.
        for _ in 0..PACKETS {
            if packet == 0 {
                break;
            }
            let header = buffer + HEADERS + packet % PACKETS * HEADER_SIZE;
            let [next, lanes, request]: [u64; 3] = read(memory, header)?;
            for lane in each_lane(lanes) {
                let slot = buffer + PAYLOADS + packet % PACKETS * PAYLOAD_SIZE + 64 * lane as u64;
                let payload: [u64; 8] = read(memory, slot)?;
                let reply = match request as u32 {
                    PRINTF_SERVICE => self.append(payload),
                    MEMORY_SERVICE => machine.heap.serve(machine, payload[0], payload[1]),
                    service => return Err(FaultKind::Hostcall(service)),
                };
                write(memory, slot, reply)?;
            }
            write(memory, header + 20, (request >> 32) as u32 & !1)?;
            packet = next;
        }
        Ok(())
    }

    /// Adds up to seven words to a `printf` message, and prints it if that was the end.
    fn append(&mut self, [descriptor, words @ ..]: [u64; 8]) -> u64 {
        let (begins, ends, length) = (descriptor & 1 != 0, descriptor & 2 != 0, descriptor as usize >> 5 & 7);
        self.last_message += u64::from(begins);
        let number = if begins { self.last_message } else { descriptor >> 8 };
        self.messages.entry(number).or_default().extend(&words[..length]);
        if !ends {
            return number << 8 | descriptor & 0xfe;
        }
        let message = self.messages.remove(&number).unwrap_or_default();
        let Some((stream, rest)) = message.split_first() else { return u64::MAX };
        let mut arguments = bytemuck::cast_slice(rest);
        let format = printf::take_string(&mut arguments);
        printf::print(format, arguments, &mut self.output[*stream as usize % 2]) as u64
    }

    /// Prints what the buffered form of `printf` left, and keeps the hostcall buffer if every packet came back.
    pub fn finish(&mut self, machine: &Machine, object: &CodeObject, clean: bool) {
        if clean {
            held(machine.spare_hostcall_buffers.lock()).extend(self.hostcall.take());
        }
        let Some(start) = self.printf.as_ref().map(|buffer| buffer.range.start) else { return };
        let used = read::<u32>(&machine.memory, start).map_or(0, |used| used.min(PRINTF_BUFFER_SIZE - 8));
        let mut records = vec![0; used as usize];
        if machine.memory.read(start + 8, &mut records).is_ok() {
            printf::print_records(&records, object.printf_formats(), &mut self.output);
        }
    }
}

fn new_hostcall_buffer(machine: &Machine) -> Result<Lease, MemoryError> {
    let buffer = lease(machine, PAYLOADS + PACKETS * PAYLOAD_SIZE)?;
    let (start, memory) = (buffer.range.start, &machine.memory);
    // Packets are named by tagged pointers, and the tag keeps that of packet 0 from being null.
    let free: Vec<[u64; 3]> = (1..=PACKETS).map(|next| [next % PACKETS, 0, 0]).collect();
    memory.write(start + HEADERS, bytemuck::cast_slice(&free))?;
    write(memory, start, [start + HEADERS, start + PAYLOADS, start + DOORBELL, PACKETS, 0, PACKETS - 1])?;
    // A signal with a mailbox makes the device library send the interrupt that calls `answer`.
    write(memory, start + DOORBELL, [1, 0, start + DOORBELL + 64, 1])?;
    Ok(buffer)
}

impl From<MemoryError> for FaultKind {
    fn from(error: MemoryError) -> Self {
        Self::InvalidLaunch(error.to_string())
    }
}
