//! Any bytes as machine code. The first picks the processor and the wave size.
#![no_main]

use hipskip::code::Target;
use hipskip::isa::Decoder;
use hipskip::sim::machine::ARCHITECTURES;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let Some((&choice, code)) = bytes.split_first() else { return };
    let target: Target = ARCHITECTURES[usize::from(choice >> 1) % ARCHITECTURES.len()].parse().unwrap();
    let Some(decoder) = Decoder::new(target.processor, 32 << (choice & 1)) else { return };
    let mut previous = None;
    for (address, instruction) in decoder.instructions(code, 0) {
        assert!(previous < Some(address) && address % 4 == 0 && address < code.len() as u64);
        assert!(!instruction.mnemonic.to_string().is_empty());
        previous = Some(address);
    }
});
