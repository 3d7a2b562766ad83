//! A simulated device with the generated kernels' buffers, which checks one launch against its footprint.

use std::ops::Range;
use std::sync::Arc;

use fastrand::Rng;
use hipskip::analysis::{DeviceMemory, Footprint, Launch, Reachable, Touch};
use hipskip::code::CodeObject;
use hipskip::sim::machine::{Dispatch, Machine, Memory, MemoryKind, Module, Options, Outcome, Prediction};
use rangemap::RangeSet;

const BUFFER_BYTES: u64 = 256 << 10;
/// Holes are made of blocks that are small enough to be allocated beside the buffers.
const HOLE_PIECE: u64 = 1_234_567;
const VARIABLES: [&str; 2] = ["variable", "stashed"];

const BUFFERS: usize = 12;
/// The buffers that `a`, `b`, `c`, `s.p`, `s.q`, `raw` and `tagged` usually point into.
const ARGUMENTS: Range<usize> = 1..8;
/// Those that only the table and `stashed` lead to. They come first and last, so that the others have neighbours.
const HIDDEN: [usize; 2] = [0, 11];
/// One that only a distance leads to.
const DISTANT: usize = 8;
const INDEXES: usize = 9;
const TABLE: usize = 10;

/// How the buffers lie, and so what a footprint promises of them.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Layout {
    /// Back to back, at addresses that the program knows, as `hipMalloc` leaves them. An index may lead from any buffer
    /// into any other, and must then stay within the reachable bytes.
    Packed,
    /// With holes between them, in which a wild index faults. A buffer whose address has not got out is touched only in
    /// the named bytes.
    Apart,
}

#[derive(Debug)]
pub struct Shape {
    grid: [u32; 3],
    block: [u32; 3],
    partial: [u32; 3],
    /// `a`, `b`, `c`, `s.p`, `s.q`, `raw` and `tagged`.
    pointers: [u64; 7],
    /// Where the distance from `a` leads, unless it is zero.
    distant: Option<u64>,
    w: i64,
    /// `n`, `m`, `u`, `s.length` and `s.half`.
    sizes: [i32; 5],
    edge: u32,
}

impl Shape {
    pub fn launch<'a>(&self, arguments: &'a [u8]) -> Launch<'a> {
        Launch { partial: self.partial, ..Launch::new(arguments, self.grid, self.block) }
    }
}

pub struct Bench {
    machine: Machine,
    module: Module,
    pub layout: Layout,
    buffers: [Range<u64>; BUFFERS],
    /// Whether the analysis may read pointer tables.
    pub open_tables: bool,
}

fn middle(buffer: &Range<u64>) -> u64 {
    buffer.start.midpoint(buffer.end)
}

fn pick<T: Copy>(choices: &[T], rng: &mut Rng) -> T {
    choices[rng.usize(..choices.len())]
}

/// The bytes of some touches. Where there are too many runs to list, their hull stands for them.
fn runs(touches: &[Touch]) -> Vec<Range<u64>> {
    let spread = |touch: &Touch| match touch.region.run_count() {
        ..100_000 => touch.region.runs().collect(),
        _ => vec![touch.region.hull()],
    };
    touches.iter().flat_map(spread).collect()
}

impl Bench {
    pub fn new(object: &CodeObject, layout: Layout) -> Self {
        let memory = Arc::new(Memory::new());
        let allocate = |size| memory.allocate(size, MemoryKind::Device(0)).unwrap();
        let mut holes = Vec::new();
        let buffers: [_; BUFFERS] = std::array::from_fn(|index| {
            if layout == Layout::Apart {
                // No two distances are the same, so one does not lead from a third buffer to a fourth.
                holes.extend((0..30 + index * index).map(|_| allocate(HOLE_PIECE)));
            }
            let start = allocate(BUFFER_BYTES);
            start..start + BUFFER_BYTES
        });
        assert!(buffers.windows(2).all(|pair| (pair[0].end == pair[1].start) == (layout == Layout::Packed)));
        let options = Options { threads: 1, instruction_limit: 100_000, ..Options::default() };
        let target = object.target().unwrap().processor.to_string();
        let machine = Machine::new(&target, 0, memory.clone(), options).unwrap();
        let module = machine.load(object).unwrap();
        for hole in holes {
            memory.free(hole).unwrap();
        }
        Self { machine, module, layout, buffers, open_tables: false }
    }

    /// A pointer that is meant for a buffer.
    fn pointer(&self, buffer: usize, rng: &mut Rng) -> u64 {
        let buffer = &self.buffers[buffer];
        let inside = middle(buffer) + 16 * rng.u64(..3);
        let before = buffer.start - pick(&[4, 64, 4096], rng);
        let near_end = buffer.end - pick(&[4, 64], rng);
        match self.layout {
            Layout::Packed => pick(&[buffer.start, buffer.start, inside, near_end, buffer.end, before], rng),
            Layout::Apart => pick(&[buffer.start, inside, inside, inside], rng),
        }
    }

    pub fn shape(&self, rng: &mut Rng) -> Shape {
        let rank = pick(&[1, 1, 2, 3], rng);
        let widths: &[u32] = if rank == 1 { &[1, 7, 32, 64, 65, 128, 200] } else { &[1, 2, 3, 4, 8] };
        let block = [0, 1, 2].map(|axis| if axis < rank { pick(widths, rng) } else { 1 });
        let grid = [0, 1, 2].map(|axis| if axis < rank { rng.u32(1..4) } else { 1 });
        let partial = block.map(|items| if rng.u32(..5) == 0 { rng.u32(..items) } else { 0 });
        let mut size = |axis: usize| match rng.u32(..16) {
            0 => rng.i32(-2..=1),
            1 => pick(&[i32::MAX, i32::MIN, 256, 65536], rng),
            2..8 => (grid[axis] * block[axis]).cast_signed() + rng.i32(-2..=1),
            8..14 => rng.i32(1..24),
            _ => rng.i32(1..500),
        };
        let sizes = [0, 1, 0, 0, 1].map(&mut size);
        let w = size(0).into();
        let edge = pick(&[0x8000_0000_u32, 0], rng).wrapping_sub(rng.u32(..70));
        let pointers = std::array::from_fn(|index| {
            let buffer = if rng.u32(..12) == 0 { rng.usize(ARGUMENTS) } else { ARGUMENTS.start + index };
            self.pointer(buffer, rng)
        });
        let target = pick(&[DISTANT, HIDDEN[0], ARGUMENTS.start + 1], rng);
        let distant = rng.bool().then(|| self.pointer(target, rng));
        Shape { grid, block, partial, pointers, distant, w, sizes, edge }
    }

    /// Sets the indexes, the stored pointers and the stored distances, and returns the kernel's arguments.
    pub fn prepare(&self, shape: &Shape, rng: &mut Rng) -> Vec<u8> {
        let memory = self.machine.memory();
        let [a, b, c, p, q, raw, untagged] = shape.pointers;
        let distance = (shape.distant.unwrap_or(a).wrapping_sub(a).cast_signed() / 4).cast_unsigned();
        let hidden = HIDDEN.map(|buffer| middle(&self.buffers[buffer]));
        let index = self.buffers[INDEXES].start;
        let table = middle(&self.buffers[TABLE]);
        let indexes: Vec<i32> = (0..1024).map(|_| rng.i32(-3..60)).collect();
        memory.write(index, bytemuck::cast_slice(&indexes)).unwrap();
        memory.write(table, bytemuck::cast_slice(&[hidden[0], hidden[1], distance, 0])).unwrap();
        if let Some(stashed) = self.module.variable("stashed") {
            memory.write(stashed.start, &hidden[0].to_le_bytes()).unwrap();
        }
        let [n, m, u, length, half] = shape.sizes.map(|size| u64::from(size.cast_unsigned()));
        let pack = [length, p, half, q];
        let numbers = [shape.w.cast_unsigned(), n | m << 32, u | u64::from(shape.edge) << 32, distance];
        let tagged = untagged | pick(&[0, 1, 0xabcd], rng) << 48;
        let words = [&[a, b, c, index, table][..], &pack, &[raw], &numbers, &[tagged]].concat();
        bytemuck::cast_slice(&words).to_vec()
    }

    /// The memory whose address the program or a kernel can know.
    fn exposed(&self, shape: &Shape, footprint: &Footprint) -> RangeSet<u64> {
        let mut known = vec![shape.pointers[6]];
        known.extend(HIDDEN.map(|buffer| self.buffers[buffer].start));
        known.extend(shape.distant.iter().flat_map(|&distant| [shape.pointers[0], distant]));
        let is_known = |buffer: &Range<u64>| known.iter().any(|address| buffer.contains(address));
        let buffers = self.buffers.iter().filter(|buffer| self.layout == Layout::Packed || is_known(buffer));
        let variables = VARIABLES.iter().filter_map(|name| self.variable(name));
        buffers.cloned().chain(variables).chain(runs(&footprint.escapes)).collect()
    }

    pub fn run(&self, kernel: &str, shape: &Shape, arguments: &[u8], footprint: &Footprint) -> Outcome {
        let exposed = self.exposed(shape, footprint);
        let allowed = |named: &[Touch], reachable: &[Reachable], unknown: bool| {
            let mut beyond: RangeSet<u64> = reachable.iter().map(|reachable| reachable.range.clone()).collect();
            beyond.extend(unknown.then_some(0..u64::MAX));
            runs(named).into_iter().chain(beyond.intersection(&exposed)).collect()
        };
        let prediction = Prediction {
            may_read: allowed(&footprint.reads, &footprint.reachable_reads, footprint.unknown_reads.is_some()),
            may_write: allowed(&footprint.writes, &footprint.reachable_writes, footprint.unknown_writes.is_some()),
            surely_written: runs(&footprint.sure_writes),
            ..Prediction::default()
        };
        let mut dispatch = Dispatch::new(shape.grid, shape.block, arguments);
        for axis in (0..3).filter(|&axis| shape.partial[axis] != 0) {
            dispatch.work_items[axis] -= u64::from(shape.block[axis] - shape.partial[axis]);
        }
        dispatch.prediction = Some(&prediction);
        dispatch.record = true;
        self.machine.run(&self.module.kernel(kernel).unwrap(), &dispatch)
    }
}

impl DeviceMemory for Bench {
    fn allocations(&self, range: Range<u64>, visit: &mut dyn FnMut(Range<u64>)) {
        for buffer in self.buffers.iter().filter(|buffer| buffer.start < range.end && range.start < buffer.end) {
            visit(buffer.clone());
        }
    }

    fn variable(&self, name: &str) -> Option<Range<u64>> {
        self.module.variable(name)
    }

    fn read_table(&self, address: u64, bytes: &mut [u8]) -> bool {
        self.open_tables && self.machine.memory().read(address, bytes).is_ok()
    }
}
