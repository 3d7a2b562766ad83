//! A simulated device with the generated kernels' buffers, which checks one launch against its footprint.

use std::ops::Range;
use std::sync::Arc;

use fastrand::Rng;
use hipskip::analysis::{DeviceMemory, Footprint, Touch};
use hipskip::code::CodeObject;
use hipskip::sim::machine::{Dispatch, Machine, Memory, MemoryKind, Module, Options, Outcome, Prediction};

const BUFFER_BYTES: u64 = 256 << 10;
const VARIABLES: [&str; 2] = ["variable", "stashed"];

#[derive(Debug)]
pub struct Shape {
    pub grid: [u32; 3],
    pub block: [u32; 3],
    /// `a`, `b`, `c`, `s.p`, `s.q` and `raw`.
    pointers: [u64; 6],
    w: i64,
    /// `n`, `m`, `u`, `s.length` and `s.half`.
    sizes: [i32; 5],
    edge: u32,
}

pub struct Bench {
    machine: Machine,
    module: Module,
    /// Six that arguments point into, two that only the table and `stashed` lead to, the indexes and the table.
    buffers: [Range<u64>; 10],
    /// Whether the analysis may read pointer tables.
    pub open_tables: bool,
}

fn middle(buffer: &Range<u64>) -> u64 {
    buffer.start.midpoint(buffer.end)
}

impl Bench {
    pub fn new(target: &str, object: &CodeObject) -> Self {
        let memory = Arc::new(Memory::new());
        // Holes make a wild index fault. In another buffer it would break the assumption that pointers stay near home.
        let mut holes = Vec::new();
        let buffers = std::array::from_fn(|_| {
            holes.push(memory.allocate((37 << 20) + 1_234_567 * holes.len() as u64, MemoryKind::Device(0)).unwrap());
            let start = memory.allocate(BUFFER_BYTES, MemoryKind::Device(0)).unwrap();
            start..start + BUFFER_BYTES
        });
        holes.push(memory.allocate(53 << 20, MemoryKind::Device(0)).unwrap());
        let options = Options { threads: 1, instruction_limit: 100_000, ..Options::default() };
        let machine = Machine::new(target, 0, memory.clone(), options).unwrap();
        let module = machine.load(object).unwrap();
        for hole in holes {
            memory.free(hole).unwrap();
        }
        Self { machine, module, buffers, open_tables: false }
    }

    pub fn shape(&self, rng: &mut Rng) -> Shape {
        let rank = [1, 1, 2, 3][rng.usize(..4)];
        let widths: &[u32] = if rank == 1 { &[1, 7, 32, 64, 65, 128, 200] } else { &[1, 2, 3, 4, 8] };
        let block = [0, 1, 2].map(|axis| if axis < rank { widths[rng.usize(..widths.len())] } else { 1 });
        let grid = [0, 1, 2].map(|axis| if axis < rank { rng.u32(1..4) } else { 1 });
        let mut size = |axis: usize| match rng.u32(..16) {
            0 => rng.i32(-2..=1),
            1 => [i32::MAX, i32::MIN, 256, 65536][rng.usize(..4)],
            2..8 => (grid[axis] * block[axis]).cast_signed() + rng.i32(-2..=1),
            8..14 => rng.i32(1..24),
            _ => rng.i32(1..500),
        };
        let (sizes, w) = ([0, 1, 0, 0, 1].map(&mut size), size(0).into());
        let edge = [0x8000_0000_u32, 0][rng.usize(..2)].wrapping_sub(rng.u32(..70));
        let pointers = [0, 1, 2, 3, 4, 5].map(|own| {
            let buffer = if rng.u32(..12) == 0 { rng.usize(..6) } else { own };
            middle(&self.buffers[buffer]) + 16 * rng.u64(..3)
        });
        Shape { grid, block, pointers, w, sizes, edge }
    }

    /// Sets the indexes and the stored pointers, and returns the kernel's arguments.
    pub fn prepare(&self, shape: &Shape, rng: &mut Rng) -> Vec<u8> {
        let memory = self.machine.memory();
        let [.., hidden, other_hidden, index, table] = self.buffers.each_ref().map(middle);
        let indexes: Vec<i32> = (0..1024).map(|_| rng.i32(-3..60)).collect();
        memory.write(index, bytemuck::cast_slice(&indexes)).unwrap();
        memory.write(table, bytemuck::cast_slice(&[hidden, other_hidden])).unwrap();
        if let Some(stashed) = self.module.variable("stashed") {
            memory.write(stashed.start, &hidden.to_le_bytes()).unwrap();
        }
        let [a, b, c, p, q, raw] = shape.pointers;
        let [n, m, u, length, half] = shape.sizes.map(|size| u64::from(size.cast_unsigned()));
        let scalars = [n | m << 32, u | u64::from(shape.edge) << 32];
        let words = [a, b, c, index, table, length, p, half, q, raw, shape.w.cast_unsigned(), scalars[0], scalars[1]];
        bytemuck::cast_slice(&words).to_vec()
    }

    pub fn run(&self, kernel: &str, shape: &Shape, arguments: &[u8], footprint: &Footprint) -> Outcome {
        let runs = |touches: &[Touch]| -> Vec<Range<u64>> {
            let spread = |touch: &Touch| match touch.region.run_count() {
                ..100_000 => touch.region.runs().collect(),
                _ => vec![touch.region.hull()],
            };
            touches.iter().flat_map(spread).collect()
        };
        // An unknown access is still held to the memory whose address has escaped.
        let mut escaped = runs(&footprint.escapes);
        escaped
            .extend(self.buffers[6..8].iter().cloned().chain(VARIABLES.iter().filter_map(|name| self.variable(name))));
        let or_escaped =
            |touches, unknown: bool| [runs(touches), if unknown { escaped.clone() } else { vec![] }].concat();
        let prediction = Prediction {
            may_read: or_escaped(
                &footprint.reads,
                footprint.unknown_reads.is_some() || !footprint.reachable_reads.is_empty(),
            ),
            may_write: or_escaped(
                &footprint.writes,
                footprint.unknown_writes.is_some() || !footprint.reachable_writes.is_empty(),
            ),
            surely_written: runs(&footprint.sure_writes),
            ..Prediction::default()
        };
        let mut dispatch = Dispatch::new(shape.grid, shape.block, arguments);
        dispatch.prediction = Some(&prediction);
        self.machine.run(&self.module.kernel(kernel).unwrap(), &dispatch)
    }
}

impl DeviceMemory for Bench {
    fn allocations(&self, range: Range<u64>, visit: &mut dyn FnMut(Range<u64>)) {
        self.buffers
            .iter()
            .filter(|buffer| buffer.start < range.end && range.start < buffer.end)
            .cloned()
            .for_each(visit);
    }

    fn variable(&self, name: &str) -> Option<Range<u64>> {
        self.module.variable(name)
    }

    fn read_table(&self, address: u64, bytes: &mut [u8]) -> bool {
        self.open_tables && self.machine.memory().read(address, bytes).is_ok()
    }
}
