//! The instructions that access memory.

use super::{Control, Meaning, Name, Simple};
use crate::isa::table::Family;
use crate::isa::{Access, Atomic, Lanes, Type};

/// The pattern of a [`Memory`](crate::isa::Memory) instruction.
#[derive(Clone, Copy)]
pub(in crate::isa) struct Transfer {
    pub access: Access,
    pub ty: Type,
    pub bytes: u8,
    /// The half of a register that a `d16` form uses.
    pub half: Option<Half>,
    /// Whether a scalar access goes through a buffer descriptor.
    pub buffer: bool,
    /// For an LDS access with two addresses, the bytes that one unit of each offset stands for.
    pub stride: Option<u16>,
    /// Whether an LDS atomic returns the old value.
    pub returns: bool,
    /// Whether an LDS compare-and-swap has the expected value first.
    pub expected_first: bool,
    /// Whether its name says that it loads into LDS.
    pub to_lds: bool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(in crate::isa) enum Half {
    Low,
    High,
}

/// A memory instruction whose addresses are not modelled.
#[derive(Clone, Copy, Default)]
pub(in crate::isa) struct Untracked {
    pub loads: bool,
    pub stores: bool,
    /// The dwords of data, where the opcode table has no shape.
    pub dwords: u8,
    /// It loads one matrix for the wave, which in wave64 takes half those dwords.
    pub transposes: bool,
    /// What it loads goes to LDS rather than to registers, or what it stores comes from there.
    pub through_lds: bool,
    /// A vector register gives the address in LDS, where its value would be.
    pub names_lds_address: bool,
    /// The lane's number takes the place of the address register.
    pub by_lane: bool,
    /// It writes its address register too.
    pub moves_address: bool,
    /// It uses `m0`.
    pub uses_m0: bool,
}

/// What an image instruction's name says about its operands.
#[derive(Clone, Copy)]
pub(in crate::isa) struct Image {
    pub access: Access,
    pub sampled: bool,
    /// It returns four channels whatever its mask.
    pub gathers: bool,
    /// Dwords of offset, bias and depth before the coordinates.
    pub extras: u8,
    /// The bits in each derivative, or 0 if it has none.
    pub gradient_bits: u8,
    pub has_coordinates: bool,
    /// A level or a clamp follows the coordinates.
    pub has_level: bool,
    /// The dwords of a ray intersection's node pointer, or 0 for an image.
    pub node_dwords: u8,
}

impl Transfer {
    fn new(access: Access, ty: Type, bytes: u8) -> Transfer {
        Transfer {
            access,
            ty,
            bytes,
            half: None,
            buffer: false,
            stride: None,
            returns: false,
            expected_first: false,
            to_lds: false,
        }
    }

    /// A load or store from the words after the verb, such as `dwordx2` or `d16_hi_u8`.
    fn sized(access: Access, words: &str) -> Option<Transfer> {
        let mut sizes = words.split('_').filter(|word| !matches!(*word, "d16" | "hi"));
        let (ty, bytes) = match sizes.next().filter(|_| sizes.next().is_none())? {
            "ubyte" | "byte" | "u8" | "b8" => (Type::U8, 1),
            "sbyte" | "i8" => (Type::I8, 1),
            "ushort" | "short" | "u16" | "b16" => (Type::U16, 2),
            "sshort" | "i16" => (Type::I16, 2),
            "dword" => (Type::U32, 4),
            size => match size.strip_prefix("dwordx") {
                Some(dwords) => (Type::U32, dwords.parse::<u8>().ok()? * 4),
                None => (Type::U32, (size.strip_prefix('b')?.parse::<u16>().ok()? / 8) as u8),
            },
        };
        let half = words.contains("d16").then_some(if words.contains("hi") { Half::High } else { Half::Low });
        Some(Transfer { half, ..Transfer::new(access, ty, bytes) })
    }

    /// An atomic from words such as `smax_x2` or `max_num_rtn_f32`.
    fn atomic(words: &str) -> Option<Transfer> {
        let name = Name::new(&words.replace("_rtn", ""), Family::Gfx12);
        let (stem, wide) = name.stem.strip_suffix("_x2").map_or((name.stem.as_str(), false), |stem| (stem, true));
        let operation = match stem {
            "swap" | "wrxchg" | "storexchg" => Atomic::Swap,
            "cmpswap" | "fcmpswap" | "cmpst" | "cmpstore" => Atomic::CompareSwap,
            "add" | "pk_add" => Atomic::Add,
            "sub" => Atomic::Sub,
            "rsub" => Atomic::ReverseSub,
            "csub" | "sub_clamp" => Atomic::SubClamp,
            "cond_sub" => Atomic::SubIfEnough,
            "min" | "smin" | "umin" | "fmin" => Atomic::Min,
            "max" | "smax" | "umax" | "fmax" => Atomic::Max,
            "and" => Atomic::And,
            "or" => Atomic::Or,
            "xor" => Atomic::Xor,
            "mskor" => Atomic::MaskOr,
            "inc" => Atomic::Increment,
            "dec" => Atomic::Decrement,
            _ => return None,
        };
        let ty = match (name.first(), stem) {
            (Some(Type::F16), _) => Type::F16x2,
            (Some(Type::Bf16), _) => Type::Bf16x2,
            (Some(ty), _) => ty,
            (None, "smin" | "smax") => [Type::I32, Type::I64][usize::from(wide)],
            (None, "fmin" | "fmax" | "fcmpswap") => [Type::F32, Type::F64][usize::from(wide)],
            (None, _) => [Type::U32, Type::U64][usize::from(wide)],
        };
        let transfer = Transfer::new(Access::Atomic(operation), ty, (ty.bits() / 8) as u8);
        Some(Transfer { returns: words.contains("_rtn"), expected_first: stem == "cmpst", ..transfer })
    }

    fn named(text: &str) -> Option<Transfer> {
        match text.split_once('_')? {
            ("load", words) if let Some(words) = words.strip_prefix("lds_") => {
                Some(Transfer { to_lds: true, ..Transfer::sized(Access::Load, words)? })
            }
            ("load" | "read", words) => Transfer::sized(Access::Load, words),
            ("store" | "write", words) => Transfer::sized(Access::Store, words),
            ("atomic", words) => Transfer::atomic(words),
            _ => None,
        }
    }
}

pub(super) fn scalar(text: &str) -> Option<Meaning> {
    let through_buffer = text.strip_prefix("buffer_");
    let transfer = Transfer::named(through_buffer.unwrap_or(text))?;
    Some(Meaning::Transfer(Transfer { buffer: through_buffer.is_some(), ..transfer }))
}

/// A flat, global, scratch or buffer instruction.
pub(super) fn vector(text: &str) -> Option<Meaning> {
    if let Some(transfer) = Transfer::named(text) {
        return Some(Meaning::Transfer(transfer));
    }
    let plain =
        Untracked { loads: text.starts_with("load"), stores: text.starts_with("store"), ..Untracked::default() };
    Some(Meaning::Untracked(match text {
        "inv" | "wb" | "wbinv" | "gl0_inv" | "gl1_inv" | "invl2" | "wbl2" | "wbinvl1" | "wbinvl1_vol" => {
            return Some(Meaning::Simple(Simple::Fence));
        }
        "prefetch_b8" => return Some(Meaning::Simple(Simple::Nop)),
        "load_tr6_b96" => Untracked { dwords: 3, ..plain },
        "load_monitor_b32" => Untracked { dwords: 1, ..plain },
        "load_monitor_b64" => Untracked { dwords: 2, ..plain },
        "load_monitor_b128" => Untracked { dwords: 4, ..plain },
        _ if text.contains("_async_") => {
            Untracked { through_lds: true, names_lds_address: true, uses_m0: true, ..plain }
        }
        "load_tr_b64" | "load_tr4_b64" | "load_tr8_b64" => Untracked { dwords: 2, transposes: true, ..plain },
        "load_tr_b128" | "load_tr16_b128" => Untracked { dwords: 4, transposes: true, ..plain },
        "load_block" | "store_block" => Untracked { dwords: 32, uses_m0: true, ..plain },
        _ if text.contains("format") => plain,
        _ if text.contains("addtid") => Untracked { dwords: 1, by_lane: true, ..plain },
        _ if text.contains("_lds_") => Untracked { through_lds: true, uses_m0: true, ..plain },
        _ => return None,
    }))
}

/// A move of a whole tile between global memory and LDS.
pub(super) fn tensor(text: &str) -> Option<Meaning> {
    let loads = text == "load_to_lds";
    let stores = text == "store_from_lds";
    (loads || stores).then_some(Meaning::Untracked(Untracked { loads, stores, ..Untracked::default() }))
}

pub(super) fn local(text: &str, family: Family) -> Option<Meaning> {
    // gfx10 and gfx11 permute each half of a wave64 on its own.
    let span = if family.is_gfx9() || family.is_gfx12() { 64 } else { 32 };
    let plain = Untracked::default();
    let updates = Untracked { loads: true, stores: true, ..plain };
    Some(Meaning::Untracked(match text {
        "nop" | "gws_init" => return Some(Meaning::Simple(Simple::Nop)),
        "gws_barrier" => return Some(Meaning::Control(Control::GridBarrier)),
        "bpermute_b32" => return Some(Meaning::Crossbar(Lanes::Gather(span))),
        "permute_b32" => return Some(Meaning::Crossbar(Lanes::Scatter(span))),
        "swizzle_b32" => return Some(Meaning::Crossbar(Lanes::Swizzle)),
        "bpermute_fi_b32" => plain,
        "append" | "consume" => Untracked { uses_m0: true, ..updates },
        "wrap_rtn_b32" | "condxchg32_rtn_b64" => updates,
        "read_addtid_b32" | "load_addtid_b32" => Untracked { loads: true, uses_m0: true, ..plain },
        "write_addtid_b32" | "store_addtid_b32" => Untracked { stores: true, uses_m0: true, ..plain },
        _ if text.starts_with("bvh_") => Untracked { moves_address: true, ..updates },
        _ if text.contains("_src2_") || text.contains("_barrier_arrive_") => updates,
        _ if text.contains("_tr") => Untracked { loads: true, ..plain },
        _ => return local_transfer(text).map(Meaning::Transfer),
    }))
}

fn local_transfer(text: &str) -> Option<Transfer> {
    let two_addresses = [("_2addr_stride64_", 64), ("_2addr_", 1), ("2st64_", 64), ("2_", 1)];
    let found = two_addresses.into_iter().find(|(mark, _)| text.contains(mark));
    let text = found.map_or_else(|| text.to_owned(), |(mark, _)| text.replacen(mark, "_", 1));
    let transfer = Transfer::named(&text).or_else(|| Transfer::atomic(&text))?;
    Some(Transfer { stride: found.map(|(_, elements)| elements * u16::from(transfer.bytes)), ..transfer })
}

pub(super) fn image(text: &str) -> Option<Meaning> {
    let has = |words: &[&str]| text.split('_').filter(|word| words.contains(word)).count() as u8;
    let verb = text.split('_').next()?;
    let gathers = verb.starts_with("gather4");
    Some(Meaning::Image(Image {
        access: match verb {
            "store" => Access::Store,
            "atomic" if text.contains("cmpswap") => Access::Atomic(Atomic::CompareSwap),
            "atomic" => Access::Atomic(Atomic::Swap),
            _ => Access::Load,
        },
        sampled: gathers || verb == "sample" || text == "get_lod",
        gathers: gathers || verb == "msaa",
        extras: has(&["o", "b", "c"]),
        gradient_bits: has(&["d", "cd"]) * if has(&["g16"]) == 0 { 32 } else { 16 },
        has_coordinates: text != "get_resinfo",
        has_level: has(&["l", "cl", "mip", "resinfo"]) != 0,
        node_dwords: match text {
            "bvh_intersect_ray" => 1,
            "bvh64_intersect_ray" => 2,
            _ if verb.starts_with("bvh") => return None,
            _ => 0,
        },
    }))
}
