//! The kernel descriptor: where a kernel starts, and what its registers hold there.

use super::Processor;

/// The 64 bytes at a kernel's `.kd` symbol, decoded.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Descriptor {
    /// The address of the descriptor in the [`Image`](super::Image).
    pub address: u64,
    /// The address of the kernel's function symbol. Execution begins at [`start`](Self::start).
    pub entry: u64,
    /// Bytes of LDS for each workgroup, without the launch's dynamic part.
    pub lds_size: u32,
    /// Bytes of scratch for each work-item, without a dynamic stack.
    pub private_size: u32,
    /// Whether scratch is enabled at all.
    pub private_segment: bool,
    /// Whether the stack may outgrow `private_size`, through recursion, indirect calls or `alloca`.
    pub dynamic_stack: bool,
    /// Lanes in a wave: 32 or 64.
    pub wave_size: u8,
    /// Vector registers allocated to each lane, accumulation registers included where the two are unified.
    pub vgpr_count: u16,
    /// The vector register at which accumulation registers begin, where the two are unified.
    pub accum_offset: Option<u16>,
    /// The scalar registers that are set on entry.
    pub sgprs: Sgprs,
    /// How many of the work-item IDs x, y and z are set: 1 to 3. See [`Processor::packs_workitem_ids`].
    pub workitem_ids: u8,
    /// The floating-point mode on entry.
    pub float_mode: FloatMode,
    /// `COMPUTE_PGM_RSRC1`, at byte 48.
    pub rsrc1: u32,
    /// `COMPUTE_PGM_RSRC2`, at byte 52.
    pub rsrc2: u32,
    /// `COMPUTE_PGM_RSRC3`, at byte 44.
    pub rsrc3: u32,
}

/// The number of the first scalar register of each value that a kernel asks for.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Sgprs {
    /// The buffer resource for scratch: four registers.
    pub private_segment_buffer: Option<u8>,
    /// The address of the dispatch packet: two registers.
    pub dispatch_ptr: Option<u8>,
    /// The address of the queue: two registers.
    pub queue_ptr: Option<u8>,
    /// The address of the arguments: two registers.
    pub kernarg_ptr: Option<u8>,
    /// The number of the dispatch: two registers.
    pub dispatch_id: Option<u8>,
    /// The base of scratch for flat accesses: two registers.
    pub flat_scratch_init: Option<u8>,
    /// Bytes of scratch for each work-item.
    pub private_segment_size: Option<u8>,
    /// Arguments that arrive in registers.
    pub preload: Option<Preload>,
    /// The declared number of user registers, which may exceed the sum of those above. The rest start here.
    pub user_count: u8,
    /// The workgroup's x, y and z. All are `None` if `workgroup_ids_in_ttmp`.
    pub workgroup_id: [Option<u8>; 3],
    /// Whether the workgroup's x is in `ttmp9`, and y and z in the low and high half of `ttmp7`, as on gfx12.
    pub workgroup_ids_in_ttmp: bool,
    /// Whether the kernel asks for z. If not, its half of `ttmp7` is zero.
    pub has_workgroup_z: bool,
    /// The workgroup information word.
    pub workgroup_info: Option<u8>,
    /// The wave's byte offset in scratch, on processors without architected scratch.
    pub private_wave_offset: Option<u8>,
}

/// Words of the arguments that the firmware copies into consecutive scalar registers.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Preload {
    /// The register that gets the first word.
    pub first_sgpr: u8,
    /// The number of 32-bit words.
    pub dwords: u8,
    /// The byte offset of the first word in the arguments.
    pub offset: u32,
}

/// The floating-point fields of the `MODE` register.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct FloatMode {
    /// Rounding of 32-bit results: 0 to nearest even, 1 up, 2 down, 3 towards zero.
    pub round_32: u8,
    /// The same for 16-bit and 64-bit results.
    pub round_16_64: u8,
    /// 32-bit denormals: bit 0 keeps them in operands, bit 1 in results.
    pub denorm_32: u8,
    /// The same for 16-bit and 64-bit values.
    pub denorm_16_64: u8,
    /// Whether clamping turns NaN into zero. gfx12 has no such bit and always does.
    pub dx10_clamp: bool,
    /// Whether minimum and maximum quiet signalling NaNs. gfx12 has no such bit and always does.
    pub ieee: bool,
}

impl Descriptor {
    /// Bytes in a descriptor.
    pub const SIZE: usize = 64;

    /// Decodes the descriptor that lies at `address` in a code object for `processor`.
    pub fn decode(bytes: &[u8; Self::SIZE], address: u64, processor: Processor) -> Self {
        let words = bytes.as_chunks::<4>().0;
        let word = |offset: usize| u32::from_le_bytes(words[offset / 4]);
        let (rsrc3, rsrc1, rsrc2, properties) = (word(44), word(48), word(52), word(56));
        let wave32 = processor.major >= 10 && bit(properties, 10);
        let unified = processor.has_unified_vgprs();
        let vgpr_granule = match (processor.major, processor.minor) {
            (12, 5) => 16,
            _ if unified || wave32 => 8,
            _ => 4,
        };
        Self {
            address,
            entry: address.wrapping_add(u64::from(word(16)) | u64::from(word(20)) << 32),
            lds_size: word(0),
            private_size: word(4),
            private_segment: bit(rsrc2, 0),
            dynamic_stack: bit(properties, 11),
            wave_size: if wave32 { 32 } else { 64 },
            vgpr_count: (u16::from(field(rsrc1, 0, 6)) + 1) * vgpr_granule,
            accum_offset: unified.then(|| (u16::from(field(rsrc3, 0, 6)) + 1) * 4),
            sgprs: Sgprs::decode(properties, rsrc2, processor),
            workitem_ids: field(rsrc2, 11, 2).min(2) + 1,
            float_mode: FloatMode {
                round_32: field(rsrc1, 12, 2),
                round_16_64: field(rsrc1, 14, 2),
                denorm_32: field(rsrc1, 16, 2),
                denorm_16_64: field(rsrc1, 18, 2),
                dx10_clamp: processor.major >= 12 || bit(rsrc1, 21),
                ieee: processor.major >= 12 || bit(rsrc1, 23),
            },
            rsrc1,
            rsrc2,
            rsrc3,
        }
    }

    /// The address of the first instruction to run. Firmware that preloads arguments skips 256 bytes, which are
    /// there for firmware that cannot. Before gfx12.5, that is: from there on all firmware can.
    pub fn start(&self) -> u64 {
        self.entry.wrapping_add(if self.sgprs.preload.is_some() && !self.sgprs.workgroup_ids_in_ttmp { 256 } else { 0 })
    }
}

impl Sgprs {
    fn decode(properties: u32, rsrc2: u32, processor: Processor) -> Self {
        let take = |next: &mut u8, enabled: bool, width: u8| {
            enabled.then(|| std::mem::replace(next, next.saturating_add(width)))
        };
        let user_count = field(rsrc2, 1, if (processor.major, processor.minor) == (12, 5) { 6 } else { 5 });
        let (user, system) = (&mut 0, &mut { user_count });
        let dwords = field(properties, 16, 7);
        let in_ttmp = processor.major >= 12;
        Self {
            private_segment_buffer: take(user, bit(properties, 0), 4),
            dispatch_ptr: take(user, bit(properties, 1), 2),
            queue_ptr: take(user, bit(properties, 2), 2),
            kernarg_ptr: take(user, bit(properties, 3), 2),
            dispatch_id: take(user, bit(properties, 4), 2),
            flat_scratch_init: take(user, bit(properties, 5), 2),
            private_segment_size: take(user, bit(properties, 6), 1),
            preload: (dwords != 0).then_some(Preload { first_sgpr: *user, dwords, offset: (properties >> 23) * 4 }),
            user_count,
            workgroup_id: [7, 8, 9].map(|index| take(system, bit(rsrc2, index) && !in_ttmp, 1)),
            workgroup_ids_in_ttmp: in_ttmp,
            has_workgroup_z: bit(rsrc2, 9),
            workgroup_info: take(system, bit(rsrc2, 10), 1),
            private_wave_offset: take(system, bit(rsrc2, 0) && !processor.has_architected_scratch(), 1),
        }
    }
}

fn bit(word: u32, index: u32) -> bool {
    word >> index & 1 != 0
}

fn field(word: u32, shift: u32, width: u32) -> u8 {
    (word >> shift & ((1 << width) - 1)) as u8
}
