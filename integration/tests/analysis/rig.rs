//! Runs a kernel on the simulator under its predicted footprint.

use std::ops::Range;
use std::sync::Arc;

use hipskip::analysis::{DeviceMemory, Effects, Footprint, Launch, Metadata, Reachable, Touch};
use hipskip::code::{CodeObject, Container, Kernel};
use hipskip::sim::machine::{Accesses, Dispatch, Machine, Memory, MemoryKind, Module, Options, Prediction};
use rangemap::RangeSet;

use crate::support::repository;

/// Bytes in each buffer.
pub const SIZE: u64 = 1 << 16;

/// One code object, and what to call it in a failure.
pub struct Build {
    pub name: String,
    pub object: CodeObject,
}

/// Every target of some files of kernels.
pub fn builds_in(paths: impl IntoIterator<Item = std::path::PathBuf>) -> Vec<Build> {
    let mut builds = Vec::new();
    for path in paths {
        for entry in Container::open(&path).unwrap().bundles().iter().flat_map(|bundle| bundle.entries().unwrap()) {
            let object = entry.load().unwrap();
            builds.push(Build {
                name: format!("{} {}", path.file_name().unwrap().display(), object.target().unwrap()),
                object,
            });
        }
    }
    builds
}

pub fn committed(names: &[&str]) -> Vec<Build> {
    builds_in(names.iter().map(|name| repository(format!("integration/kernels/analysis/{name}.hipfb"))))
}

/// A device with buffers that hold small numbers.
pub struct Rig {
    machine: Machine,
    pub module: Module,
    object: CodeObject,
    pub buffers: Vec<Range<u64>>,
    /// Whether the analysis may read pointer tables.
    pub shows_tables: bool,
    /// Whether the program is taken to know the address of every buffer.
    pub all_escaped: bool,
}

/// A launch's prediction, and what it then did.
pub struct Run {
    pub effects: Effects,
    pub footprint: Footprint,
    pub sure_reads: Vec<Range<u64>>,
    pub accesses: Accesses,
}

impl Rig {
    /// Four buffers with `gap` unused bytes after each.
    pub fn new(build: &Build, gap: u64) -> Self {
        let memory = Arc::new(Memory::new());
        let processor = build.object.target().unwrap().processor.to_string();
        let machine = Machine::new(&processor, 0, Arc::clone(&memory), Options::default()).unwrap();
        let first = memory.allocate(4 * (SIZE + gap), MemoryKind::Device(0)).unwrap();
        let buffers = (0..4).map(|index| first + index * (SIZE + gap)).map(|start| start..start + SIZE).collect();
        let rig = Self {
            module: machine.load(&build.object).unwrap(),
            machine,
            object: build.object.clone(),
            buffers,
            shows_tables: true,
            all_escaped: false,
        };
        rig.refill();
        rig
    }

    /// Makes each dword of each buffer a number below 256.
    pub fn refill(&self) {
        let bytes: Vec<u8> = (0..SIZE as u32 / 4).flat_map(|index| (index * 37 % 256).to_le_bytes()).collect();
        self.buffers.iter().for_each(|buffer| self.write(buffer.start, &bytes));
    }

    pub fn write(&self, address: u64, bytes: &[u8]) {
        self.machine.memory().write(address, bytes).unwrap();
    }

    pub fn addresses(&self) -> [u64; 4] {
        std::array::from_fn(|index| self.buffers[index].start)
    }

    pub fn kernel(&self, name: &str) -> &Kernel {
        self.object.kernel(name).unwrap_or_else(|| panic!("no kernel {name}"))
    }

    /// Each argument takes one value, or one for each eight bytes of a struct.
    pub fn pack(&self, name: &str, values: &[u64]) -> Vec<u8> {
        let kernel = self.kernel(name);
        let (mut bytes, mut values) = (vec![0; kernel.explicit_size() as usize], values.iter());
        for arg in &kernel.args {
            for word in bytes[arg.offset as usize..][..arg.size as usize].chunks_mut(8) {
                word.copy_from_slice(&values.next().expect("too few values").to_le_bytes()[..word.len()]);
            }
        }
        assert!(values.next().is_none(), "too many values for {name}");
        bytes
    }

    pub fn effects(&self, name: &str, metadata: Metadata) -> Effects {
        Effects::of(&self.object, self.kernel(name), metadata)
    }

    pub fn predict(&self, effects: &Effects, launch: &Launch<'_>) -> Footprint {
        let mut footprint = Footprint::default();
        effects.footprint(launch, self, &mut footprint);
        footprint
    }

    pub fn run(&self, name: &str, grid: [u32; 3], block: [u32; 3], values: &[u64]) -> Run {
        self.run_launch(name, &Launch::new(&self.pack(name, values), grid, block))
    }

    /// What a launch may touch. A buffer that a pointer argument lands in is beyond reach unless it escapes, as if the
    /// kernel had no other way to its address.
    fn prediction(&self, name: &str, launch: &Launch<'_>, footprint: &Footprint) -> Prediction {
        let escaped = bytes(&footprint.escapes);
        let mut hidden = Vec::new();
        for arg in self.kernel(name).args.iter().filter(|arg| arg.is_memory() && !self.all_escaped) {
            let pointer = u64::from_le_bytes(*launch.args[arg.offset as usize..].first_chunk().unwrap());
            hidden.extend(self.buffers.iter().filter(|it| it.contains(&pointer) && hull(&escaped, it).is_empty()));
        }
        let allowed = |named: &[Touch], reachable: &[Reachable], unknown: bool| {
            let mut set: RangeSet<u64> = reachable.iter().map(|it| it.range.clone()).collect();
            set.extend(unknown.then_some(0..u64::MAX));
            for &buffer in &hidden {
                set.remove(Range::clone(buffer));
            }
            set.extend(bytes(named));
            set.into_iter().collect()
        };
        Prediction {
            may_read: allowed(&footprint.reads, &footprint.reachable_reads, footprint.unknown_reads.is_some()),
            may_write: allowed(&footprint.writes, &footprint.reachable_writes, footprint.unknown_writes.is_some()),
            surely_written: bytes(&footprint.sure_writes),
            ..Prediction::default()
        }
    }

    /// Fails if the kernel faults or departs from the prediction.
    pub fn run_launch(&self, name: &str, launch: &Launch<'_>) -> Run {
        let effects = self.effects(name, Metadata::Ignore);
        let footprint = self.predict(&effects, launch);
        let prediction = self.prediction(name, launch, &footprint);
        let mut dispatch = Dispatch::new(launch.grid, launch.block, launch.args);
        for axis in (0..3).filter(|&axis| launch.partial[axis] != 0) {
            dispatch.work_items[axis] -= u64::from(launch.block[axis] - launch.partial[axis]);
        }
        (dispatch.prediction, dispatch.record) = (Some(&prediction), true);
        let outcome = self.machine.run(&self.module.kernel(name).unwrap(), &dispatch);
        let context = format!("{name} of {} for {}", self.object.file(), self.object.target().unwrap());
        assert!(outcome.fault.is_none(), "{context}: {:?}", outcome.fault);
        assert!(outcome.violations.is_empty(), "{context}: {}", outcome.violations[0]);
        let sure_reads: RangeSet<u64> = effects.sure_reads(launch).iter().flat_map(|read| read.region.runs()).collect();
        let read: RangeSet<u64> = outcome.accesses.read.iter().cloned().collect();
        assert_eq!(sure_reads.iter().find_map(|sure| read.gaps(sure).next()), None, "{context} reads less");
        Run { effects, footprint, sure_reads: sure_reads.into_iter().collect(), accesses: outcome.accesses }
    }
}

impl DeviceMemory for Rig {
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
        self.shows_tables && self.machine.memory().read(address, bytes).is_ok()
    }
}

/// The bytes of some touches: sorted, with neighbours merged.
pub fn bytes(touches: &[Touch]) -> Vec<Range<u64>> {
    let set: RangeSet<u64> = touches.iter().flat_map(|touch| touch.region.runs()).collect();
    set.into_iter().collect()
}

/// From the first to the last of the bytes that lie in `buffer`, counted from its start.
pub fn hull(ranges: &[Range<u64>], buffer: &Range<u64>) -> Range<u64> {
    let inside = ranges
        .iter()
        .map(|range| range.start.max(buffer.start)..range.end.min(buffer.end))
        .filter(|range| !range.is_empty());
    inside
        .reduce(|first, last| first.start..last.end)
        .map_or(0..0, |hull| hull.start - buffer.start..hull.end - buffer.start)
}
