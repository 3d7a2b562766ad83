//! Random instructions, which reach forms that no compiler emits.

use std::collections::BTreeSet;
use std::sync::Arc;

use hipskip::isa::{Alu, Decoder, Inst, Kind, Op, Reg, Use};
use hipskip::sim::machine::{Dispatch, Machine, Memory, MemoryKind, Options, Vectors, can_execute};

use crate::gpu::{Gpu, line, random_words};

fn instructions(decoder: Decoder) -> impl Iterator<Item = (Inst, Vec<u8>)> {
    let mut random = fastrand::Rng::with_seed(2);
    std::iter::repeat_with(move || {
        // Most fields have to be mostly zeros to be valid.
        let sparseness = random.u32(..3);
        let mut word = |kept: u32| (0..sparseness).fold(random.u32(..), |word, _| word & (random.u32(..) | kept));
        let bytes = [word(0xffff_0000) | word(!0) & 1 << 31, word(0), word(0)].map(u32::to_le_bytes).concat();
        let inst = decoder.decode(&bytes, 0);
        (inst, bytes[..bytes.len().min(inst.len.into())].to_vec())
    })
    .filter(|(inst, _)| matches!(inst.kind, Kind::Alu(_) | Kind::Pair(_) | Kind::Memory(_)))
}

#[test]
fn whatever_has_a_meaning_can_be_executed() {
    let mut missing = BTreeSet::new();
    for gpu in Gpu::all("arithmetic") {
        let decoder = gpu.decoder();
        let refused = instructions(decoder).take(100_000).filter(|(inst, _)| !can_execute(inst, decoder.wave_size()));
        missing.extend(refused.map(|(inst, _)| inst.mnemonic.to_string()));
    }
    assert_eq!(missing, BTreeSet::new());
}

#[test]
fn every_level_of_vector_instructions_gives_the_same_registers() {
    let rounds = std::env::var("HIPSKIP_TEST_ROUNDS").map_or(24, |rounds| rounds.parse().unwrap());
    // No NaN of any width, since which of two NaNs an operation passes on is up to the host.
    let registers: Vec<u32> = random_words(64 * 256).iter().map(|word| word & 0xdfff_dfff).collect();
    for gpu in Gpu::all("arithmetic") {
        let machines = [Vectors::Portable, Vectors::Avx2, Vectors::Avx512].map(|vectors| {
            Machine::new(gpu.target, 0, Arc::new(Memory::new()), Options { vectors, ..Options::default() }).unwrap()
        });
        let spares_frame = |(inst, _): &(Inst, Vec<u8>)| {
            // These would bring in the frame's address, which differs between machines.
            let mut spared = !matches!(inst.kind, Kind::Alu(Alu { op: Op::NextAddress | Op::MovIndexed(_), .. }));
            inst.visit_registers(|usage, regs| {
                let needed = usage == Use::Write && (regs.contains(Reg::V0) || regs.contains(Reg::EXEC));
                spared &= !needed && regs.first > Reg(7);
            });
            spared
        };
        let mut source = instructions(gpu.decoder()).filter(spares_frame);
        for round in 0..rounds {
            // Random addresses nearly always fault, so most rounds have none.
            let wanted = source.by_ref().filter(|(inst, _)| round % 4 == 0 || !matches!(inst.kind, Kind::Memory(_)));
            let (chosen, code): (Vec<Inst>, Vec<Vec<u8>>) = wanted.take(20).unzip();
            let object = gpu.with_frame_code(&code.concat()).object;

            let results = machines.each_ref().map(|machine| {
                let (memory, mut after) = (machine.memory(), registers.clone());
                let address = memory.allocate(64 * 1024, MemoryKind::Device(0)).unwrap();
                memory.write(address, bytemuck::cast_slice(&registers)).unwrap();
                let kernel = machine.load(&object).unwrap().kernel("frame").unwrap();
                let dispatch = Dispatch { arguments: &address.to_le_bytes(), dynamic_lds: 4096, ..line(1, 61) };
                let faulted = machine.run(&kernel, &dispatch).fault.is_some();
                memory.read(address, bytemuck::cast_slice_mut(&mut after)).unwrap();
                memory.free(address).unwrap();
                (faulted, after)
            });
            for (faulted, after) in &results[1..] {
                assert_eq!(*faulted, results[0].0);
                assert!(*faulted != (*after != registers), "only a fault leaves the registers as they were");
                let differing = after.iter().zip(&results[0].1).enumerate().find(|(_, (a, b))| a != b);
                let names: Vec<_> = chosen.iter().map(|inst| inst.mnemonic.to_string()).collect();
                assert!(differing.is_none(), "round {round}: {differing:x?} after {names:?}");
            }
        }
    }
}
