//! Telling whether a launch has the arguments of a cached one, straight from HIP's list of pointers to them.

use std::ffi::c_void;

use bytemuck::Pod;

use super::arguments::Pattern;
use crate::code;

/// One word of one argument, of which some bits decide what a launch touches.
#[derive(Debug)]
struct Probe<Word> {
    argument: usize,
    offset: usize,
    mask: Word,
    bits: Word,
}

impl<Word: Pod + Into<u64>> Probe<Word> {
    /// Those for an argument of at least a word. The last may overlap the one before, so as to end with the argument.
    fn covering(argument: usize, mask: &[u8], bits: &[u8]) -> impl Iterator<Item = Self> {
        let size = size_of::<Word>();
        let offsets = (0..mask.len()).step_by(size).map(move |offset| offset.min(mask.len() - size));
        let word = move |bytes: &[u8], offset| bytemuck::pod_read_unaligned(&bytes[offset..][..size]);
        let probes =
            offsets.map(move |offset| Self { argument, offset, mask: word(mask, offset), bits: word(bits, offset) });
        probes.filter(|probe| probe.mask.into() != 0)
    }

    /// # Safety
    /// As for [`Probes::agree`].
    #[inline(always)]
    unsafe fn all_agree(probes: &[Self], params: *const *const c_void) -> bool {
        for probe in probes {
            // SAFETY: the caller's promise, and the word lies within its argument.
            let word: u64 = unsafe {
                let value = params.add(probe.argument).read();
                if value.is_null() {
                    return false;
                }
                value.byte_add(probe.offset).cast::<Word>().read_unaligned().into()
            };
            if word & probe.mask.into() != probe.bits.into() {
                return false;
            }
        }
        true
    }
}

/// The deciding bits of a launch, by argument.
#[derive(Debug, Default)]
pub(super) struct Probes {
    long: Vec<Probe<u64>>,
    short: Vec<Probe<u32>>,
}

impl Probes {
    /// There are none if an argument of less than four bytes decides anything.
    pub fn of(kernel: &code::Kernel, patterns: &[Pattern]) -> Option<Self> {
        let mask: Vec<u8> = patterns.iter().flat_map(|pattern| bytemuck::bytes_of(&pattern.mask)).copied().collect();
        let bits: Vec<u8> = patterns.iter().flat_map(|pattern| bytemuck::bytes_of(&pattern.bits)).copied().collect();
        let mut probes = Self::default();
        for (argument, arg) in kernel.args.iter().enumerate() {
            let place = arg.offset as usize..(arg.offset + arg.size) as usize;
            let mask = &mask[place.clone()];
            match arg.size {
                8.. => probes.long.extend(Probe::covering(argument, mask, &bits[place])),
                4.. => probes.short.extend(Probe::covering(argument, mask, &bits[place])),
                _ if mask.iter().any(|byte| *byte != 0) => return None,
                _ => {}
            }
        }
        Some(probes)
    }

    /// # Safety
    /// `params` has a pointer for each of the kernel's arguments, which is null or leads to a value of its size.
    #[inline(always)]
    pub unsafe fn agree(&self, params: *const *const c_void) -> bool {
        // SAFETY: the caller's promise.
        unsafe { Probe::all_agree(&self.long, params) && Probe::all_agree(&self.short, params) }
    }
}

#[cfg(test)]
mod tests {
    use proptest::collection::vec;
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

        #[test]
        fn a_changed_bit_is_seen_exactly_if_it_decides(bytes in vec(any::<(u8, u8)>(), 8..40), flipped: prop::sample::Index) {
            let mask: Vec<u8> = bytes.iter().map(|(mask, _)| *mask).collect();
            let bits: Vec<u8> = bytes.iter().map(|(mask, value)| mask & value).collect();
            let long: Vec<Probe<u64>> = Probe::covering(0, &mask, &bits).collect();
            let short: Vec<Probe<u32>> = Probe::covering(0, &mask, &bits).collect();
            let mut value: Vec<u8> = bytes.iter().map(|(_, value)| *value).collect();
            let bit = flipped.index(8 * value.len());
            value[bit / 8] ^= 1 << (bit % 8);
            let params = [value.as_ptr().cast()];
            // SAFETY: the one argument has the size of the mask.
            let agreed = unsafe { [Probe::all_agree(&long, params.as_ptr()), Probe::all_agree(&short, params.as_ptr())] };
            prop_assert_eq!(agreed, [mask[bit / 8] & 1 << (bit % 8) == 0; 2]);
        }
    }
}
