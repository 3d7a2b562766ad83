//! Runs a kernel of `integration/kernels/atomics/lanes.h`, and says what it should give.

use std::sync::Arc;

use bytemuck::{Pod, Zeroable};
use hipskip::code::CodeObject;
use hipskip::sim::machine::{Dispatch, Machine, Memory, MemoryKind, Options};
use hipskip::{Context, Grid, Module};

/// More than one wave, and not a whole number of them.
const LANES: usize = 100;

#[derive(Clone, Copy, Debug, PartialEq, Pod, Zeroable)]
#[repr(C)]
pub struct Lane {
    space: u64,
    operand: u64,
    expected: u64,
    returned: u64,
    cells: [u64; 2],
}

/// Which memory each lane picks.
#[derive(Clone, Copy, Debug)]
pub enum Spaces {
    Mixed,
    Private,
    NotPrivate,
}

/// Values that carry between the halves, differ in sign, and are often equal or one apart.
pub fn input(operation: &str, spaces: Spaces) -> Vec<Lane> {
    let mut random = fastrand::Rng::with_seed(5);
    let lanes = (0..LANES as u64).map(|lane| {
        let mut value = || match operation.ends_with("f64") {
            true => (f64::from(random.i32(-4..4)) + 0.25).to_bits(),
            false => [0, 1, 0xffff_ffff, 1 << 32, 1 << 63, u64::MAX, random.u64(..)][random.usize(..7)],
        };
        let (operand, cells) = (value(), [value(), value()]);
        let space = match spaces {
            Spaces::Mixed => lane % 3,
            Spaces::Private => 2,
            Spaces::NotPrivate => lane % 2,
        };
        Lane { space, operand, expected: cells[lane as usize / 3 % 2], returned: 77, cells }
    });
    lanes.collect()
}

pub fn expected(operation: &str, input: &[Lane]) -> Vec<Lane> {
    let mut lanes = input.to_vec();
    for (_, lane) in lanes.iter_mut().enumerate().filter(|(index, _)| index % 7 != 3) {
        lane.returned = lane.cells[0];
        lane.cells = lane.cells.map(|old| apply(operation, old, lane.operand, lane.expected));
    }
    lanes
}

fn apply(operation: &str, old: u64, operand: u64, expected: u64) -> u64 {
    let (a, b) = (f64::from_bits(old), f64::from_bits(operand));
    match operation {
        "add_u64" => old.wrapping_add(operand),
        "sub_u64" => old.wrapping_sub(operand),
        "swap_u64" => operand,
        "compare_swap_u64" if old == expected => operand,
        "compare_swap_u64" => old,
        "and_u64" => old & operand,
        "or_u64" => old | operand,
        "xor_u64" => old ^ operand,
        "min_u64" => old.min(operand),
        "max_u64" => old.max(operand),
        "min_i64" => (old as i64).min(operand as i64) as u64,
        "max_i64" => (old as i64).max(operand as i64) as u64,
        "add_f64" => (a + b).to_bits(),
        "min_f64" => a.min(b).to_bits(),
        "max_f64" => a.max(b).to_bits(),
        "increment_u64" if old >= operand => 0,
        "increment_u64" => old + 1,
        "decrement_u64" if old == 0 || old > operand => operand,
        "decrement_u64" => old - 1,
        _ => panic!("no operation is called {operation}"),
    }
}

/// On the bare simulator, with nothing rewritten.
pub fn run_as_it_is(object: &CodeObject, kernel: &str, input: &[Lane]) -> Vec<Lane> {
    let (memory, target) = (Arc::new(Memory::new()), object.target().unwrap().processor.to_string());
    let machine = Machine::new(&target, 0, memory.clone(), Options::default()).unwrap();
    let address = memory.allocate(size_of_val(input) as u64, MemoryKind::Device(0)).unwrap();
    memory.write(address, bytemuck::cast_slice(input)).unwrap();
    let kernel = machine.load(object).unwrap().kernel(kernel).unwrap();
    let outcome = machine.run(&kernel, &Dispatch::new([1; 3], [LANES as u32, 1, 1], &address.to_le_bytes()));
    assert!(outcome.fault.is_none(), "{}", outcome.fault.unwrap());
    let mut output = input.to_vec();
    memory.read(address, bytemuck::cast_slice_mut(&mut output)).unwrap();
    output
}

pub fn run_through_hipskip(context: &Context, module: &Module, kernel: &str, input: &[Lane]) -> Vec<Lane> {
    let lanes = context.buffer_from(input).unwrap();
    module.kernel(kernel).unwrap().launch(Grid::new(1, LANES as u32), &[&lanes]).unwrap();
    lanes.to_vec().unwrap()
}
