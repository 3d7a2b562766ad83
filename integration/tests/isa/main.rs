//! The decoder.

mod compare;
mod listing;
mod llvm;
#[path = "../support/mod.rs"]
mod support;

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

use hipskip::code::{Container, Format, SymbolKind, Target};
use hipskip::isa::{Decoder, Fill, HardwareRegister, Kind, Reg};

/// A processor of each family, and each wave size.
const FAMILIES: [(&str, u8); 13] = [
    ("gfx900", 64),
    ("gfx906", 64),
    ("gfx908", 64),
    ("gfx90a", 64),
    ("gfx942", 64),
    ("gfx950", 64),
    ("gfx1012", 64),
    ("gfx1030", 32),
    ("gfx1100", 64),
    ("gfx1150", 32),
    ("gfx1200", 64),
    ("gfx1201", 32),
    ("gfx1250", 32),
];

fn decoder(processor: &str, wave_size: u8) -> Decoder {
    Decoder::new(processor.parse::<Target>().unwrap().processor, wave_size).unwrap()
}

/// The compiled kernels of the examples and of the tests that run them.
fn committed_kernels() -> Vec<PathBuf> {
    let folders = ["examples/kernels", "integration/kernels/atomics"];
    let files = folders.into_iter().flat_map(|folder| std::fs::read_dir(support::repository(folder))).flatten();
    let bundles =
        files.map(|file| file.unwrap().path()).filter(|path| path.extension().is_some_and(|end| end == "hipfb"));
    // This one is there for its unknown instruction.
    let bundles = bundles.filter(|path| !path.ends_with("gfx1250-banks.hipfb"));
    bundles.chain([support::repository("integration/kernels/analysis/bytes-gfx1250.hipfb")]).collect()
}

/// Twenty bytes of which many are zero or name a vector register, as in real instructions.
fn random_bytes(random: &mut fastrand::Rng) -> [u8; 20] {
    let masks = [[0, 0xfc, 0xff, 0xff], [0, 0, 0, 0xfc]][random.usize(..2)];
    let mut words = [(); 5].map(|()| random.u32(..) & u32::from_le_bytes([(); 4].map(|()| masks[random.usize(..4)])));
    let opcode = random.u32(..) & [0x03fc_0000, 0x003f_c000, 0x01ff_ff00, 0][random.usize(..4)];
    words[0] |= opcode;
    words[0] = match random.u8(..8) {
        0 => random.u32(..),
        1 => words[0] & 0x7fff_fe00 | [233, 249, 250, 254, 255, 256 | words[1] & 255][random.usize(..6)],
        2 => words[0] & 0x01ff_ffff | random.u32(0x3e..0x40) << 25 | random.u32(..2) << 8,
        3 => words[0] & 0x007f_ffff | [0x17d, 0x17e, 0x17f, 0x198, 0x1a7][random.usize(..5)] << 23,
        4 => words[0] & 0xffff | random.u32(0xd000..0xd800) << 16,
        _ => words[0] & 0x03ff_ffff | random.u32(0x30..0x3e) << 26,
    };
    // A flat instruction must name `null` as its scalar base.
    match words[0] >> 26 {
        0x37 if random.bool() => words[1] = words[1] & !0x00ff_0000 | random.u32(0x7c..0x7e) << 16,
        0x3b if random.bool() => words[0] = words[0] & 0xff1f_c000 | 0x7c,
        _ => {}
    }
    // Barriers and messages mean something only with these operands.
    if random.u8(..32) == 0 {
        words[0] = [words[0] | 0xffff, words[0] & !0xff | 193, words[0] & !0xff | 0x83][random.usize(..3)];
    }
    if random.bool() && matches!(words[0] >> 26, 0x33..=0x35) {
        words[1] = (words[1] | 0x0402_0100) & [!0, 0x07ff_ffff, 0x0003_ffff][random.usize(..3)];
    }
    bytemuck::cast(words.map(u32::to_le))
}

/// Up to `each` random instructions for each mnemonic and length. None is unknown.
fn encodings(decoder: &Decoder, each: usize) -> Vec<Vec<u8>> {
    let mut random = fastrand::Rng::with_seed(1);
    let mut counts = rustc_hash::FxHashMap::default();
    let candidates = (0..50_000 * each).map(|_| random_bytes(&mut random));
    let chosen = candidates.filter_map(|bytes| {
        let inst = decoder.decode(&bytes, 0);
        let count = counts.entry((inst.mnemonic, inst.len)).or_insert(0);
        *count += usize::from(inst.kind != Kind::Unknown);
        (inst.kind != Kind::Unknown && *count <= each).then(|| bytes[..inst.len.into()].to_vec())
    });
    chosen.collect()
}

#[test]
fn any_bytes_decode_to_registers_that_exist_and_a_length_that_fits() {
    let mut random = fastrand::Rng::with_seed(2);
    for (processor, wave_size) in FAMILIES {
        let decoder = decoder(processor, wave_size);
        for _ in 0..100_000 {
            let bytes = random_bytes(&mut random);
            let inst = decoder.decode(&bytes, u64::MAX - 3);
            let len = usize::from(inst.len);
            assert!(len.is_multiple_of(4) && (4..=20).contains(&len), "{inst:?}");
            inst.visit_registers(|_, regs| {
                let (first, end) = (regs.first.index(), regs.first.index() + usize::from(regs.count));
                let limit = if regs.first.is_vector() { (first / 256 + 1) * 256 } else { Reg::SCALARS };
                assert!(first < end && end <= limit.min(Reg::COUNT), "{inst:?}");
            });
            assert_eq!(decoder.decode(&bytes[..len], u64::MAX - 3), inst, "only its own bytes count");
            assert_eq!(decoder.decode(&bytes[..len - 1], 0).kind, Kind::Unknown, "{inst:?} is cut short");
        }
    }
}

#[test]
fn every_mnemonic_has_a_meaning_except_the_listed_ones() {
    let mut best = BTreeMap::new();
    let mut random = fastrand::Rng::with_seed(3);
    for (processor, wave_size) in FAMILIES {
        let (decoder, mut ranks) = (decoder(processor, wave_size), rustc_hash::FxHashMap::default());
        for _ in 0..1_000_000 {
            let inst = decoder.decode(&random_bytes(&mut random), 0);
            let rank = ranks.entry(inst.mnemonic).or_insert(0);
            *rank = (*rank).max(match inst.kind {
                Kind::Unknown => 0,
                Kind::Opaque(_) => 1,
                _ => 2,
            });
        }
        for (name, rank) in
            ranks.into_iter().flat_map(|(mnemonic, rank)| mnemonic.names().map(move |name| (name, rank)))
        {
            best.entry(name).and_modify(|best: &mut i32| *best = rank.max(*best)).or_insert(rank);
        }
    }
    // Families of opaque instructions stand under their common beginning.
    let groups = ["image_", "tbuffer_", "v_wmma_", "v_swmmac_", "v_cvt_scalef32_", "v_cvt_scale_"];
    let listed = |wanted| {
        let names = best.iter().filter(|(_, rank)| **rank == wanted).map(|(name, _)| *name);
        let grouped =
            names.map(|name| groups.into_iter().find(|group| wanted == 1 && name.starts_with(group)).unwrap_or(name));
        grouped.collect::<BTreeSet<_>>().into_iter().collect::<Vec<_>>().join("\n")
    };
    insta::assert_snapshot!(format!("# Unknown\n{}\n\n# Registers only\n{}", listed(0), listed(1)));
}

#[test]
fn compiled_kernels_hold_no_unknown_instruction() {
    let mut decoded = 0;
    for path in committed_kernels() {
        let container = Container::open(&path).unwrap();
        let entries = container.bundles().iter().flat_map(|bundle| bundle.entries().unwrap());
        for object in entries.filter(|entry| entry.format == Format::Hsaco).map(|entry| entry.load().unwrap()) {
            let image = object.image().unwrap();
            let decoder =
                Decoder::new(image.target().processor, object.kernels()[0].descriptor().unwrap().wave_size).unwrap();
            for function in image.symbols().iter().filter(|symbol| symbol.kind == SymbolKind::Function) {
                let code = &image.code_at(function.address).unwrap()[..function.size as usize];
                for (address, inst) in decoder.instructions(code, function.address) {
                    assert_ne!(inst.kind, Kind::Unknown, "{} at {address:#x} in {}", inst.mnemonic, path.display());
                    decoded += 1;
                }
            }
        }
    }
    assert!(decoded > 5_000);
}

#[test]
fn only_known_processors_and_their_wave_sizes_have_a_decoder() {
    let exists = |name: &str, wave_size| Decoder::new(name.parse::<Target>().unwrap().processor, wave_size).is_some();
    for generic in
        ["gfx9-generic", "gfx9-4-generic", "gfx10-1-generic", "gfx10-3-generic", "gfx11-generic", "gfx12-generic"]
    {
        assert!(exists(generic, 64), "{generic}");
    }
    assert!(exists("gfx1251", 32) && exists("gfx12-5-generic", 32));
    assert!(
        !exists("gfx803", 64)
            && !exists("gfx1310", 32)
            && !exists("gfx1250", 64)
            && !exists("gfx942", 32)
            && !exists("gfx1100", 16)
    );
}

#[test]
fn gfx12_reads_its_cycle_counter_in_two_halves() {
    for (word, expected) in [(0xb880_f81du32, HardwareRegister::Cycles), (0xb880_f81e, HardwareRegister::CyclesHigh)] {
        let kind = decoder("gfx1201", 32).decode(&word.to_le_bytes(), 0).kind;
        assert!(matches!(kind, Kind::GetRegister { field, .. } if field.register == expected), "{kind:?}");
    }
}

#[test]
fn a_load_into_half_a_register_clears_the_other_half_where_registers_have_error_correction() {
    const DS_READ_U16_D16_HI: [u32; 2] = [0xd8b6_0000, 0x0100_0002];
    for (target, expected) in [("gfx90a", Fill::Zero), ("gfx90a:sramecc-", Fill::Keep), ("gfx900", Fill::Keep)] {
        let decoder = Decoder::new(target.parse::<Target>().unwrap(), 64).unwrap();
        let kind = decoder.decode(bytemuck::cast_slice(&DS_READ_U16_D16_HI), 0).kind;
        let Kind::Memory(memory) = kind else { panic!("{kind:?}") };
        assert_eq!((memory.dst.shift(), memory.dst.fill()), (16, expected), "{target}");
    }
}

#[test]
fn gfx1250_code_that_may_switch_register_banks_is_unknown() {
    let is_unknown =
        |words: &[u32]| decoder("gfx1250", 32).decode(bytemuck::cast_slice(words), 0).kind == Kind::Unknown;
    const SET_VGPR_MSB: u32 = 0xbf86_0000;
    assert!(is_unknown(&[SET_VGPR_MSB | 0x40]));
    assert!(!is_unknown(&[SET_VGPR_MSB | 0x4000]), "the high byte only records the banks before");
    const SET_MODE_BIT_25: u32 = 0xb980_0641;
    assert!(!is_unknown(&[SET_MODE_BIT_25, 1]));
    assert!(is_unknown(&[SET_MODE_BIT_25, 1 | 1 << 12]));
    const SET_WHOLE_MODE_FROM_S0: u32 = 0xb900_f801;
    assert!(is_unknown(&[SET_WHOLE_MODE_FROM_S0]));
}
