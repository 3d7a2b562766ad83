//! What is prepared before the first wave starts: the arguments, the packet and the scalars that point at them.

use std::ops::Range;

use super::access::ADDS_LANE;
use super::context::{PRIVATE_APERTURE, SHARED_APERTURE};
use super::dispatch::{Dispatch, Fault, FaultKind, Site};
use super::module::{Kernel, Loaded, private_size};
use super::ranges::normalise;
use super::services::Services;
use super::start::Start;
use super::trace::{Variant, decode};
use super::{Machine, MemoryError};
use crate::code::{self, Descriptor, Hidden, Image};
use crate::isa::Reg;

/// LDS is handed out in blocks of this many bytes.
const LDS_GRANULE: u32 = 512;

/// The read-only memory of one dispatch: its packet, its queue, and its arguments.
pub(super) struct Arguments(Vec<Line>);

#[derive(Clone, Copy, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(C, align(64))]
struct Line([u8; 64]);

impl Arguments {
    const PACKET: usize = 0;
    const QUEUE: usize = 64;
    const KERNARG: usize = Self::QUEUE + 256;

    /// There is room after the last argument, since compilers widen loads.
    fn new(kernarg_size: u32) -> Self {
        Self(vec![Line([0; 64]); (Self::KERNARG + kernarg_size as usize).div_ceil(64) + 1])
    }

    pub fn range(&self) -> Range<u64> {
        let range = self.0.as_ptr_range();
        range.start as u64..range.end as u64
    }

    fn address(&self, offset: usize) -> u64 {
        self.range().start + offset as u64
    }

    fn bytes(&mut self) -> &mut [u8] {
        bytemuck::cast_slice_mut(&mut self.0)
    }

    fn put(&mut self, offset: usize, size: usize, value: u64) {
        let size = size.min(8);
        self.bytes()[offset..][..size].copy_from_slice(&value.to_le_bytes()[..size]);
    }
}

/// All that the threads of one dispatch share.
pub(super) struct Launch<'a> {
    pub machine: &'a Machine,
    pub module: &'a Loaded,
    pub image: &'a Image,
    pub kernel: &'a code::Kernel,
    pub descriptor: &'a Descriptor,
    pub arguments: Arguments,
    pub variant: Variant,
    work_items: [u32; 3],
    pub block: [u32; 3],
    pub grid: [u32; 3],
    pub cooperative: bool,
    pub lds_size: u32,
    pub private_size: u32,
    pub unreachable_devices: u64,
    /// The clock when the dispatch began.
    pub clock: u64,
    /// What may be read and what may be written, unless anything may.
    pub allowed: [Option<Vec<Range<u64>>>; 2],
    pub surely_written: Vec<Range<u64>>,
    pub record: bool,
    pub start: Start,
}

impl<'a> Launch<'a> {
    pub fn new(
        machine: &'a Machine,
        kernel: &'a Kernel,
        dispatch: &Dispatch<'_>,
        services: &mut Services,
    ) -> Result<Self, Fault> {
        let (image, descriptor) = kernel.checked(dispatch)?;
        let merged = |lists: &[&[Range<u64>]]| {
            let mut ranges = lists.concat();
            normalise(&mut ranges);
            ranges
        };
        let prediction = dispatch.prediction;
        let work_items = dispatch.work_items.map(|side| side as u32);
        let mode = descriptor.rsrc1 >> 12 & 0xff
            | u32::from(descriptor.float_mode.dx10_clamp) << 8
            | u32::from(descriptor.float_mode.ieee) << 9;
        let mut launch = Self {
            machine,
            module: &kernel.module.0,
            image,
            kernel: kernel.declared(),
            descriptor,
            arguments: Arguments::new(kernel.declared().kernarg_size),
            variant: Variant::new(mode, descriptor.wave_size),
            work_items,
            block: dispatch.block,
            grid: [0, 1, 2].map(|axis| work_items[axis].div_ceil(dispatch.block[axis])),
            cooperative: dispatch.cooperative,
            lds_size: (descriptor.lds_size + dispatch.dynamic_lds).next_multiple_of(LDS_GRANULE),
            private_size: private_size(descriptor, dispatch) as u32,
            unreachable_devices: dispatch.unreachable_devices,
            clock: machine.clock(),
            allowed: [
                prediction.filter(|it| !it.unknown_reads).map(|it| merged(&[&it.may_read])),
                prediction.filter(|it| !it.unknown_writes).map(|it| merged(&[&it.may_write, &it.surely_written])),
            ],
            surely_written: prediction
                .map(|it| kernel.module.0.covered(&merged(&[&it.surely_written])))
                .unwrap_or_default(),
            record: dispatch.record,
            start: Start::new(descriptor, machine.processor, mode),
        };
        launch.write_arguments(dispatch, services).map_err(|error| Fault {
            kernel: kernel.name().into(),
            kind: FaultKind::InvalidLaunch(error.to_string()),
            place: None,
        })?;
        launch.write_packet(dispatch);
        launch.write_scalars();
        Ok(launch)
    }

    pub fn workgroups(&self) -> u64 {
        self.grid.iter().fold(1, |count, side| count.saturating_mul((*side).into()))
    }

    /// The size of a workgroup, which is less than the block at the edge of some grids.
    pub fn size_of(&self, group: [u32; 3]) -> [u32; 3] {
        [0, 1, 2].map(|axis| self.block[axis].min(self.work_items[axis] - group[axis] * self.block[axis]))
    }

    pub fn site(&self, address: u64) -> Site {
        let text = decode(self.image, address, self.variant).map(|inst| inst.mnemonic.to_string());
        Site { address, instruction: text.unwrap_or_else(|| "(no code)".into()) }
    }

    fn dimensions(&self) -> u64 {
        self.work_items.iter().rposition(|side| *side > 1).map_or(1, |axis| axis as u64 + 1)
    }

    fn write_arguments(&mut self, dispatch: &Dispatch<'_>, services: &mut Services) -> Result<(), MemoryError> {
        let explicit = &dispatch.arguments[..self.kernel.explicit_size() as usize];
        self.arguments.bytes()[Arguments::KERNARG..][..explicit.len()].copy_from_slice(explicit);
        let count = |axis: usize| u64::from(self.work_items[axis] / self.block[axis]);
        let remainder = |axis: usize| u64::from(self.work_items[axis] % self.block[axis]);
        for hidden in &self.kernel.hidden {
            let value = match hidden.kind {
                Hidden::BlockCountX => count(0),
                Hidden::BlockCountY => count(1),
                Hidden::BlockCountZ => count(2),
                Hidden::GroupSizeX => self.block[0].into(),
                Hidden::GroupSizeY => self.block[1].into(),
                Hidden::GroupSizeZ => self.block[2].into(),
                Hidden::RemainderX => remainder(0),
                Hidden::RemainderY => remainder(1),
                Hidden::RemainderZ => remainder(2),
                Hidden::GridDims => self.dimensions(),
                Hidden::DynamicLdsSize => dispatch.dynamic_lds.into(),
                Hidden::PrivateBase => PRIVATE_APERTURE >> 32,
                Hidden::SharedBase => SHARED_APERTURE >> 32,
                Hidden::QueuePtr => self.arguments.address(Arguments::QUEUE),
                Hidden::HostcallBuffer => services.hostcall_buffer(self.machine)?,
                Hidden::PrintfBuffer => services.printf_buffer(self.machine)?,
                Hidden::HeapV1 => self.machine.heap.address(self.machine)?,
                Hidden::MultigridSyncArg if self.cooperative => {
                    services.grid_sync(self.machine, self.workgroups(), self.work_items)?
                }
                _ => 0,
            };
            self.arguments.put(Arguments::KERNARG + hidden.offset as usize, hidden.size as usize, value);
        }
        Ok(())
    }

    /// Fills in HSA's `hsa_kernel_dispatch_packet_t`, and the apertures of `amd_queue_t`.
    fn write_packet(&mut self, dispatch: &Dispatch<'_>) {
        const KERNEL_DISPATCH_WITH_BARRIER: u64 = 0xb02;
        let ([x, y, z], [width, height, depth]) = (self.block.map(u64::from), self.work_items.map(u64::from));
        let lds = self.descriptor.lds_size + dispatch.dynamic_lds;
        let fields = [
            (0, 2, KERNEL_DISPATCH_WITH_BARRIER),
            (2, 2, self.dimensions()),
            (4, 6, x | y << 16 | z << 32),
            (12, 8, width | height << 32),
            (20, 4, depth),
            (24, 8, u64::from(self.private_size) | u64::from(lds) << 32),
            (32, 8, self.module.base() + self.descriptor.address),
            (40, 8, self.arguments.address(Arguments::KERNARG)),
        ];
        fields
            .into_iter()
            .for_each(|(offset, size, value)| self.arguments.put(Arguments::PACKET + offset, size, value));
        self.arguments.put(Arguments::QUEUE + 0x40, 8, SHARED_APERTURE >> 32 | PRIVATE_APERTURE);
    }

    fn write_scalars(&mut self) {
        let sgprs = &self.descriptor.sgprs;
        let pairs = [
            // The scratch descriptor is known by one bit; its base and the wave's offset are zero.
            (sgprs.private_segment_buffer.map(|first| first + 2), u64::from(u32::MAX) | u64::from(ADDS_LANE) << 32),
            (sgprs.dispatch_ptr, self.arguments.address(Arguments::PACKET)),
            (sgprs.queue_ptr, self.arguments.address(Arguments::QUEUE)),
            (sgprs.kernarg_ptr, self.arguments.address(Arguments::KERNARG)),
            (sgprs.private_segment_size, self.private_size.into()),
        ];
        for (first, value) in pairs.into_iter().filter_map(|(first, value)| Some((usize::from(first?), value))) {
            (self.start.scalars[first], self.start.scalars[first + 1]) = (value as u32, (value >> 32) as u32);
        }
        if let Some(preload) = sgprs.preload {
            let words: &[u32] = bytemuck::cast_slice(&self.arguments.0);
            let words =
                words.iter().skip((Arguments::KERNARG + preload.offset as usize) / 4).take(preload.dwords.into());
            self.start.scalars[..Reg::VCC.index()]
                .iter_mut()
                .skip(preload.first_sgpr.into())
                .zip(words)
                .for_each(|(to, word)| *to = *word);
        }
    }
}
