//! Whether a decoded instruction says what LLVM's text for the same bytes says.

use std::collections::BTreeSet;

use half::{bf16, f16};
use hipskip::isa::{
    Access, Alu, Atomic, Binary, Callee, Fill, Inst, Kind, Lanes, Memory, Op, Operand, Place, Reg, Space, Type, Use,
};

use crate::listing::{Listing, Printed, Value};

pub type Verdict = Result<(), &'static str>;

fn require(holds: bool, what: &'static str) -> Verdict {
    if holds { Ok(()) } else { Err(what) }
}

/// `inst` lies at `address`.
pub fn compare(inst: &Inst, address: u64, len: usize, text: &str) -> Verdict {
    let listings: Vec<Listing> = text.split(" :: ").map(Listing::parse).collect();
    require(inst.mnemonic.names().eq(listings.iter().map(|listing| listing.name)), "mnemonic")?;
    require(usize::from(inst.len) == len || inst.kind == Kind::Unknown, "length")?;
    let listing = &listings[0];
    match &inst.kind {
        Kind::Pair(pair) if listings.len() == 2 => {
            return pair.halves().iter().zip(&listings).try_for_each(|(alu, listing)| computation(alu, listing));
        }
        Kind::Alu(alu) => computation(alu, listing)?,
        Kind::Pair(pair) if listing.name.starts_with("v_pk_") && listing.name != "v_pk_fmac_f16" => {
            packed(&pair.halves(), listing)?;
        }
        Kind::Matrix(matrix) => {
            let last = if matrix.index.is_some() { matrix.index } else { matrix.c };
            let mut pairs = [matrix.dst, matrix.a, matrix.b, last].into_iter().zip(&listing.operands);
            let agrees = |operand: Operand, printed| operand.regs().is_none() || same(operand, printed);
            require(pairs.all(|(operand, printed)| agrees(operand, printed)), "matrix operand")?;
        }
        Kind::Memory(memory) => access(memory, listing)?,
        Kind::Branch { target, .. } if listing.name == "s_add_pc_i64" => {
            let distance = target.wrapping_sub(address + len as u64);
            let agrees =
                |printed| distance == printed as u64 || (len == 8 && distance == i64::from(printed as i32) as u64);
            require(
                !matches!(listing.operands[0].value, Value::Integer(printed) if !agrees(printed)),
                "branch target",
            )?;
        }
        Kind::Branch { target, .. } | Kind::Call { target: Callee::Address(target), .. } => {
            let Some(Value::Integer(dwords)) = listing.operands.last().map(|printed| printed.value) else {
                return Err("branch operand");
            };
            require(*target == (address + 4).wrapping_add_signed(i64::from(dwords as i16) * 4), "branch target")?;
        }
        Kind::Nop | Kind::Sleep | Kind::Unknown => return Ok(()),
        _ => {}
    }
    registers(inst, listing)
}

/// Both name the same registers, apart from those that go without saying, and the first is the one written.
fn registers(inst: &Inst, listing: &Listing) -> Verdict {
    let named = |printed: &Printed| if let Value::Regs(regs) = printed.value { Some(regs.iter()) } else { None };
    let printed: BTreeSet<Reg> = listing.operands.iter().filter_map(named).flatten().collect();
    let (mut all, mut written) = (BTreeSet::new(), BTreeSet::new());
    inst.visit_registers(|usage, regs| {
        all.extend(regs.iter());
        written.extend(regs.iter().filter(|_| usage == Use::Write));
    });
    let implicit = |reg: &&Reg| matches!(**reg, Reg(106 | 107 | 124..=132));
    let is_packed_pair = listing.name.starts_with("v_pk_") && listing.name.ends_with("32");
    require(is_packed_pair || printed.is_subset(&all), "a register is missing")?;
    // gfx9 does not encode how many addresses an image instruction has, and LLVM prints the fewest.
    let may_read_more = listing.name.starts_with("image") && (listing.setting("dim").is_none() || listing.has("r128"));
    // Its assembler also leaves out the register that takes a warning about the level of detail.
    require(
        may_read_more || listing.has("lwe") || all.difference(&printed).all(|reg| implicit(&reg)),
        "a register too many",
    )?;
    let first: BTreeSet<Reg> = listing.operands.first().and_then(named).into_iter().flatten().collect();
    let writes = written.iter().any(|reg| !implicit(&reg));
    // A compare-and-swap names two values and returns one.
    let returned = listing.has("lwe") || listing.name.contains("cmpswap") && written.is_subset(&first);
    require(!writes || returned || first.is_subset(&written), "the destination is not written")
}

/// Whether the operand is the printed one, apart from modifiers.
fn same(operand: Operand, printed: &Printed) -> bool {
    let ty = operand.ty();
    match (operand.place(), printed.value) {
        (Place::Reg(_), Value::Regs(regs)) => operand.regs() == Some(regs),
        (Place::Special(ours), Value::Special(theirs)) => ours == theirs,
        (Place::None | Place::Const(0), Value::Null) => true,
        (Place::Const(bits), Value::Integer(value)) if operand.dwords() == 2 => {
            let literal = value as u32;
            bits == value as u64
                || bits == if ty == Type::F64 { u64::from(literal) << 32 } else { i64::from(literal as i32) as u64 }
        }
        (Place::Const(bits), Value::Integer(value)) => is_part_of(bits, ty, value as u32),
        (Place::Const(bits), Value::Float(value)) if operand.dwords() == 2 => {
            (f64::from_bits(bits) - value).abs() < 1e-7
        }
        (Place::Const(bits), Value::Float(value)) => match ty {
            Type::F16 => is_part_of(bits, ty, f16::from_f64(value).to_bits().into()),
            Type::Bf16 => is_part_of(bits, ty, bf16::from_f64(value).to_bits().into()) || bits == 0x3e22,
            _ => is_part_of(bits, ty, (value as f32).to_bits()),
        },
        _ => false,
    }
}

/// Constants come already cut to the selected part, so any part will do.
fn is_part_of(bits: u64, ty: Type, dword: u32) -> bool {
    let part = |byte: u32| u64::from(dword >> (8 * byte)) & ((1 << ty.bits()) - 1);
    bits == u64::from(dword) || (ty.bits() < 32 && (0..4).any(|byte| bits == part(byte)))
}

/// The sources in the order in which they are printed.
fn printed_order(alu: &Alu, name: &str) -> Vec<Operand> {
    let mut sources = alu.src;
    let reverses = name.contains("rev_") && !name.contains("_brev_") && !name.contains("bfrev");
    if reverses || name.starts_with("s_cselect") || matches!(alu.op, Op::Lanes(Lanes::Gather(_) | Lanes::Scatter(_))) {
        sources.swap(0, 1);
    }
    sources.into_iter().filter(|source| source.is_some()).collect()
}

fn computation(alu: &Alu, listing: &Listing) -> Verdict {
    let name = listing.name;
    if name.starts_with("s_sendmsg") || name.starts_with("s_bfe") {
        return Ok(());
    }
    // Each printed operand is one of ours, in order; those that we skip are implicit.
    let destinations = if name.starts_with("s_cmp") || name.starts_with("s_bitcmp") { 0 } else { 2 };
    let ours = [alu.dst, alu.flag_dst].into_iter().take(destinations).chain(printed_order(alu, name));
    let mut ours = ours.enumerate().map(|(index, operand)| (index.checked_sub(destinations), operand)).peekable();
    for (position, printed) in listing.operands.iter().enumerate() {
        let mut printed = *printed;
        if let (Value::Integer(value), true) = (
            printed.value,
            name.ends_with("k_i32") || name.contains("k_") && name.starts_with("s_") && alu.ty == Type::I32,
        ) {
            printed.value = Value::Integer((value as i16).into());
        }
        let has_carry = alu.flag_dst.is_some() && alu.vector && !name.starts_with("v_cmp")
            || printed.value == Value::Null
                && (name.contains("_co_") || name.contains("64_") || name.contains("div_scale"));
        let prints_destination =
            !(name.starts_with("s_setreg") || name.starts_with("v_cmpx") && alu.flag_dst.is_none());
        let printed_destinations = usize::from(destinations != 0 && prints_destination) + usize::from(has_carry);
        if position >= printed_destinations {
            while ours.next_if(|(source, _)| source.is_none()).is_some() {}
        }
        let (source, operand) = ours.find(|(_, operand)| same(*operand, &printed)).ok_or("operand")?;
        let skipped_implicit = name.starts_with("s_") || name.contains("fmamk") || name.contains("madmk");
        if !skipped_implicit {
            modifiers(operand, source, &printed, listing)?;
        }
    }
    let omod = [("mul:2", 1), ("mul:4", 2), ("div:2", -1)].into_iter().find(|(text, _)| listing.has(text));
    let is_cut = listing.setting("dst_sel").is_some();
    require(
        alu.scale == omod.map_or(0, |(_, scale)| scale) || !(alu.dst.ty().is_float() || is_cut && alu.scale != 0),
        "output modifier",
    )?;
    require(alu.clamp || !listing.has("clamp") || alu.dst.ty() == Type::Mask, "clamp")?;
    if let Op::Truth(table) = alu.op {
        require(listing.number("bitop3").unwrap_or(0) == i64::from(table), "truth table")?;
    }
    if name.contains("bitop2")
        && let Op::Binary(binary) = alu.op
    {
        let a = 0xf0;
        let b = 0xcc;
        let table = match binary {
            Binary::And => a & b,
            Binary::Or => a | b,
            Binary::Xor => a ^ b,
            Binary::AndNot => a & !b,
            Binary::OrNot => a | !b,
            Binary::Nand => !(a & b),
            Binary::Nor => !(a | b),
            _ => !(a ^ b),
        };
        require((listing.number("bitop3").unwrap_or(0) ^ table) & 0x55 == 0, "truth table")?;
    }
    lanes(alu, listing)
}

/// `source` is the operand's number among the sources, or `None` for a destination.
fn modifiers(operand: Operand, source: Option<usize>, printed: &Printed, listing: &Listing) -> Verdict {
    let name = listing.name;
    if !name.starts_with("v_dot") {
        require((operand.neg(), operand.abs()) == (printed.neg, printed.abs), "neg or abs")?;
    }
    if operand.regs().is_none() || operand.ty() == Type::Mask || name.contains("ubyte") {
        return Ok(());
    }
    let key = source.map_or("dst_sel".into(), |source| format!("src{source}_sel"));
    let shift = match (listing.setting(&key), listing.number("byte_sel")) {
        (Some("DWORD"), _) => 0,
        (Some(selection), _) => {
            let width = if selection.starts_with("BYTE") { 8 } else { 16 };
            require(operand.ty().bits() <= width, "selected width")?;
            let fill = match listing.setting("dst_unused") {
                Some("UNUSED_PAD") => Fill::Zero,
                Some("UNUSED_SEXT") => Fill::Sign,
                _ => Fill::Keep,
            };
            require(source.is_some() || operand.fill() == fill, "unused bits")?;
            require(!printed.sext || operand.ty().is_signed() || operand.ty().bits() == width, "sign extension")?;
            width * u32::from(selection.as_bytes()[5] - b'0')
        }
        (None, Some(byte)) if operand.ty().bits() == 8 => 8 * byte as u32,
        _ if operand.ty().bits() != 16 || name.starts_with("v_dot") => return Ok(()),
        _ if source.is_none() && name.contains("mix") => 16 * u32::from(name.contains("mixhi")),
        _ => {
            let index = source.unwrap_or(listing.operands.len() - 1);
            16 * u32::from(printed.high.or(listing.bit("op_sel", index)).unwrap_or(false))
        }
    };
    require(operand.shift() == shift, "selected part")
}

fn lanes(alu: &Alu, listing: &Listing) -> Verdict {
    let rows = listing.number("row_mask");
    require(alu.dpp.is_some() == (rows.is_some() || listing.setting("dpp8").is_some()), "DPP")?;
    let Some(dpp) = alu.dpp else { return Ok(()) };
    require(printed_order(alu, listing.name)[0].is_permuted(), "permuted source")?;
    require(dpp.reads_inactive() == (listing.number("fi") == Some(1)), "fetch inactive")?;
    if let Some((rows, banks)) = rows.zip(listing.number("bank_mask")) {
        require(
            (0..64).all(|lane| dpp.enables(lane) == (rows >> (lane / 16) & banks >> (lane / 4 % 4) & 1 != 0)),
            "DPP masks",
        )?;
        require(dpp.missing_is_zero() == listing.setting("bound_ctrl").is_some(), "bound control")?;
    }
    let listed =
        |key: &str, index: usize| listing.setting(key).map(|list| u32::from(list.as_bytes()[1 + 2 * index] - b'0'));
    let amount = |key: &str| listing.number(key).map(|amount| amount as u32);
    let source_of_lane_21 = (listed("quad_perm", 1).map(|lane| Some(20 + lane)))
        .or(listed("dpp8", 5).map(|lane| Some(16 + lane)))
        .or(amount("row_shl").map(|by| Some(21 + by).filter(|&lane| lane < 32)))
        .or(amount("row_shr").map(|by| Some(21 - by).filter(|&lane| lane >= 16)))
        .or(amount("row_ror").map(|by| Some(16 + (21 - by) % 16)))
        .or(amount("row_share").or(amount("row_newbcast")).map(|lane| Some(16 + lane)))
        .or(amount("row_xmask").map(|mask| Some(21 ^ mask)));
    require(source_of_lane_21.is_none_or(|source| source == dpp.source(21)), "DPP pattern")
}

fn packed(halves: &[Alu; 2], listing: &Listing) -> Verdict {
    for (alu, (select, negate, default)) in
        halves.iter().zip([("op_sel", "neg_lo", false), ("op_sel_hi", "neg_hi", true)])
    {
        let moves_high = listing.name == "v_pk_mov_b32" && default;
        for (index, operand) in printed_order(alu, listing.name).into_iter().enumerate() {
            let (index, select, default) = if moves_high { (1, "op_sel", false) } else { (index, select, default) };
            let (printed, high) = (&listing.operands[1 + index], listing.bit(select, index).unwrap_or(default));
            require(moves_high || operand.neg() == listing.bit(negate, index).unwrap_or(false), "packed neg")?;
            let agrees = match (operand.place(), printed.value) {
                (Place::Reg(reg), Value::Regs(regs)) if alu.ty.bits() == 32 => {
                    reg == regs.first.plus(high.into()) || reg == Reg::SCC
                }
                (Place::Reg(_), _) => same(operand, printed) && operand.shift() == 16 * u32::from(high),
                _ => same(operand, printed),
            };
            require(agrees, "packed operand")?;
        }
    }
    Ok(())
}

fn access(memory: &Memory, listing: &Listing) -> Verdict {
    let name = listing.name;
    let Memory { dst, data, data2, base, lane_offset, scalar_offset, index, .. } = *memory;
    let values = if name.starts_with("ds_cmpst_") { [data2, data] } else { [data, data2] };
    let value = [if memory.access == Access::Load { dst } else { data }];
    let ours = match memory.space {
        _ if memory.scalar => [&value[..], &[base, scalar_offset]].concat(),
        Space::Local => [&[dst, lane_offset], &values[..]].concat(),
        Space::Buffer => {
            [&value[..], &[if index.is_some() { index } else { lane_offset }, base, scalar_offset]].concat()
        }
        Space::Global | Space::Flat if lane_offset.is_some() => vec![dst, lane_offset, data, base],
        Space::Global | Space::Flat => vec![dst, base, data],
        Space::Private => vec![dst, lane_offset, data, scalar_offset],
    };
    let mut printed = listing.operands.iter().filter(|printed| !matches!(printed.value, Value::Other | Value::Null));
    for operand in ours.into_iter().filter(|operand| operand.is_some()) {
        let starts_alike =
            |printed: &Printed| matches!(printed.value, Value::Regs(regs) if operand.place() == Place::Reg(regs.first));
        require(
            printed.next().is_some_and(|printed| same(operand, printed) || starts_alike(printed)),
            "memory operand",
        )?;
    }
    let offset = match printed.next().map(|printed| printed.value) {
        Some(Value::Integer(offset)) => offset,
        _ => listing.number("offset").unwrap_or(0),
    };
    if let Some(second) = memory.second_offset {
        let stride = i64::from(memory.bytes) * if name.contains("st64") || name.contains("stride64") { 64 } else { 1 };
        let printed = ["offset0", "offset1"].map(|key| listing.number(key).unwrap_or(0) * stride);
        require(printed == [memory.offset, second].map(i64::from), "offsets")?;
    } else {
        // A buffer's offset has no sign, and LLVM prints one if the top bit is set.
        let mask = if memory.space == Space::Buffer { 0xf_ffff } else { -1 };
        require(offset & mask == i64::from(memory.offset) & mask, "offset")?;
    }
    let swaps = memory.access == Access::Atomic(Atomic::CompareSwap);
    require(swaps == (name.contains("cmpst") || name.contains("cmpswap")), "compare-and-swap")?;
    require(memory.to_lds == (listing.has("lds") || name.contains("_lds_")), "load into LDS")?;
    let scale = if listing.has("scale_offset") && (memory.scalar || lane_offset.is_some()) { memory.bytes } else { 1 };
    require(memory.offset_scale == scale, "scale")?;
    require(index.is_some() == listing.has("idxen"), "index")
}
