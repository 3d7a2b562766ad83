//! The digest of a block, and the host's code for it. `integration/builtin/digest.hip` is the device's.
//!
//! A block, padded with zeros, is 512 pairs `(a, b)` of 32-bit words. The key holds random pairs `(k, l)`. A *sum* is NH,
//! the hash of UMAC: the sum modulo 2^64 of `(a + k) * (b + l)`, with the additions modulo 2^32. There are four, each of
//! which starts 32 pairs further into the key. Each is multiplied by an odd random number of its own, modulo 2^64, and the
//! four upper halves are the digest.
//!
//! # The bound
//!
//! Take two different blocks of one length, chosen without knowledge of the key, and the last pair `j` in which they
//! differ.
//!
//! 1. The difference between their sums number `r` depends on no key pair after `j + 32 r`. Whatever the earlier key
//!    pairs are, that one makes it zero with a probability of at most 2^-32, which is NH's bound. The sums before `r` do not
//!    depend on that key pair, so any `n` sums are all equal with a probability of at most 2^(-32 n).
//! 2. Two different sums have equal upper halves after the multiplication with a probability of at most 2^-31, which is
//!    the bound of multiply-shift hashing. The multipliers are independent of each other and of the pairs.
//!
//! Adding over the sets of sums that may be equal gives (2^-32 + 2^-31)^4, which is less than 2^-121.

use std::ops::{Range, RangeInclusive};
use std::sync::OnceLock;
use std::sync::atomic::{AtomicUsize, Ordering};

use bytemuck::{Pod, Zeroable};

use super::team::Team;

/// The bytes that one digest stands for.
pub const BLOCK: u64 = 4096;
const BLOCK_BYTES: usize = BLOCK as usize;
const SUMS: usize = 4;
/// How many bytes further into the key each sum starts.
const SHIFT: usize = 256;
/// How many blocks a thread takes at a time. Long runs stream faster from memory, and short ones let all threads end
/// together.
const SHARE: RangeInclusive<usize> = 32..=1024;

type Block = [u8; BLOCK_BYTES];
type Sums = [u64; SUMS];
pub type Digest = [u32; SUMS];

/// The hash's random numbers, laid out as the kernel reads them.
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C, align(64))]
pub struct Key {
    pairs: [u8; BLOCK_BYTES + (SUMS - 1) * SHIFT],
    multipliers: [u64; SUMS],
    padding: [u8; 32],
}

impl Key {
    /// This process's key, unless the system has no randomness to give.
    pub fn of_process() -> Option<&'static Self> {
        static KEY: OnceLock<Option<Box<Key>>> = OnceLock::new();
        KEY.get_or_init(Self::random).as_deref()
    }

    fn random() -> Option<Box<Self>> {
        let mut key = Box::new(Self::zeroed());
        getrandom::fill(bytemuck::bytes_of_mut(&mut *key)).ok()?;
        key.multipliers = key.multipliers.map(|multiplier| multiplier | 1);
        Some(key)
    }

    /// The digest of at most one block.
    pub fn digest(&self, bytes: &[u8]) -> Digest {
        let mut padded;
        let block = match bytes.try_into() {
            Ok(block) => block,
            Err(_) => {
                padded = [0; BLOCK_BYTES];
                padded[..bytes.len()].copy_from_slice(bytes);
                &padded
            }
        };
        let [sums] = self.sums([block]);
        self.shorten(sums)
    }

    /// Writes the digest of each block of some bytes. `bytes_of` is asked once for each share of the blocks, by the thread
    /// that hashes it.
    pub fn digest_blocks<'a>(
        &self,
        bytes_of: &(dyn Fn(Range<usize>) -> &'a [u8] + Sync),
        digests: &mut [Digest],
        team: &mut Team,
    ) {
        let count = digests.len();
        let threads = team.threads();
        let output = digests.as_mut_ptr().expose_provenance();
        let taken = AtomicUsize::new(0);
        team.run(&|| {
            while let Some(share) = take_share(&taken, count, threads) {
                let output = std::ptr::with_exposed_provenance_mut::<Digest>(output);
                // SAFETY: there is a digest for each block, and each share goes to one thread.
                let digests = unsafe { std::slice::from_raw_parts_mut(output.add(share.start), share.len()) };
                self.digest_share(bytes_of(share), digests);
            }
        });
    }

    /// Reads the two halves side by side, since a core fetches more from memory in two streams than in one.
    fn digest_share(&self, bytes: &[u8], digests: &mut [Digest]) {
        assert_eq!(digests.len(), bytes.len().div_ceil(BLOCK_BYTES));
        let (blocks, _) = bytes.as_chunks::<BLOCK_BYTES>();
        let half = blocks.len() / 2;
        for index in 0..half {
            let [first, second] = self.sums([&blocks[index], &blocks[half + index]]);
            digests[index] = self.shorten(first);
            digests[half + index] = self.shorten(second);
        }
        for (digest, block) in digests.iter_mut().zip(bytes.chunks(BLOCK_BYTES)).skip(2 * half) {
            *digest = self.digest(block);
        }
    }

    fn shorten(&self, sums: Sums) -> Digest {
        std::array::from_fn(|sum| (sums[sum].wrapping_mul(self.multipliers[sum]) >> 32) as u32)
    }

    fn sums<const N: usize>(&self, blocks: [&Block; N]) -> [Sums; N] {
        #[cfg(target_arch = "x86_64")]
        if is_x86_feature_detected!("avx512f") {
            // SAFETY: the processor has the feature.
            return unsafe { x86::sums_avx512(self, blocks) };
        } else if is_x86_feature_detected!("avx2") {
            // SAFETY: the processor has the feature.
            return unsafe { x86::sums_avx2(self, blocks) };
        }
        blocks.map(|block| self.portable_sums(block))
    }

    fn portable_sums(&self, block: &Block) -> Sums {
        let product = |(pair, key): (&[u8; 8], &[u8; 8])| {
            let [a, b]: [u32; 2] = bytemuck::cast(*pair);
            let [k, l]: [u32; 2] = bytemuck::cast(*key);
            u64::from(a.wrapping_add(k)) * u64::from(b.wrapping_add(l))
        };
        std::array::from_fn(|sum| {
            let keys = self.pairs[sum * SHIFT..].as_chunks().0;
            block.as_chunks().0.iter().zip(keys).map(product).fold(0, u64::wrapping_add)
        })
    }
}

/// The next of `count` blocks for one of `threads`, of which `taken` have been given out.
fn take_share(taken: &AtomicUsize, count: usize, threads: usize) -> Option<Range<usize>> {
    let end_from = |start: usize| {
        let fair = (count - start) / (2 * threads);
        count.min(start + fair.clamp(*SHARE.start(), *SHARE.end()))
    };
    let start =
        taken.fetch_update(Ordering::Relaxed, Ordering::Relaxed, |start| (start < count).then(|| end_from(start)));
    start.ok().map(|start| start..end_from(start))
}

#[cfg(target_arch = "x86_64")]
mod x86 {
    use std::arch::x86_64::*;

    use super::{BLOCK_BYTES, Block, Key, SHIFT, SUMS, Sums};

    const CACHE_LINE: usize = 64;
    /// How far ahead to fetch. The processor's own prefetcher stops at the end of each page.
    const AHEAD: usize = 4096;

    macro_rules! vector_sums {
        ($name:ident, $feature:literal, $vector:ty, $zero:ident, $add32:ident, $add64:ident, $shift:ident, $mul:ident) => {
            #[target_feature(enable = $feature)]
            pub fn $name<const N: usize>(key: &Key, blocks: [&Block; N]) -> [Sums; N] {
                const WIDTH: usize = size_of::<$vector>();
                let mut sums = [[$zero(); SUMS]; N];
                let mut offset = 0;
                while offset < BLOCK_BYTES {
                    for (block, sums) in blocks.iter().zip(&mut sums) {
                        if offset % CACHE_LINE == 0 {
                            _mm_prefetch::<_MM_HINT_T0>(block.as_ptr().wrapping_add(offset + AHEAD).cast());
                        }
                        // SAFETY: the vector lies within the block.
                        let pairs = unsafe { block.as_ptr().add(offset).cast::<$vector>().read_unaligned() };
                        for (index, sum) in sums.iter_mut().enumerate() {
                            let keys = key.pairs.as_ptr().wrapping_add(offset + index * SHIFT).cast::<$vector>();
                            // SAFETY: the key is aligned, and longer than a block by all the shifts.
                            let keyed = $add32(pairs, unsafe { keys.read() });
                            *sum = $add64(*sum, $mul(keyed, $shift::<32>(keyed)));
                        }
                    }
                    offset += WIDTH;
                }
                // `array::map` would be compiled without the feature, and called.
                let mut totals = [[0; SUMS]; N];
                for (total, sum) in totals.as_flattened_mut().iter_mut().zip(sums.as_flattened()) {
                    // SAFETY: a vector is that many integers.
                    let lanes = unsafe { std::mem::transmute::<$vector, [u64; WIDTH / 8]>(*sum) };
                    *total = lanes.into_iter().fold(0, u64::wrapping_add);
                }
                totals
            }
        };
    }

    vector_sums! {
        sums_avx2, "avx2", __m256i,
        _mm256_setzero_si256, _mm256_add_epi32, _mm256_add_epi64, _mm256_srli_epi64, _mm256_mul_epu32
    }
    vector_sums! {
        sums_avx512, "avx512f", __m512i,
        _mm512_setzero_si512, _mm512_add_epi32, _mm512_add_epi64, _mm512_srli_epi64, _mm512_mul_epu32
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::engine::digest::tests::noise;

    #[test]
    fn vector_code_agrees_with_the_definition() {
        let key = Key::random().unwrap();
        let bytes = noise(BLOCK_BYTES + 128);
        for start in 0..64 {
            let blocks = [start, 127 - start].map(|start| bytes[start..][..BLOCK_BYTES].try_into().unwrap());
            let expected = blocks.map(|block| key.portable_sums(block));
            assert_eq!(key.sums(blocks), expected);
            #[cfg(target_arch = "x86_64")]
            if is_x86_feature_detected!("avx2") {
                // SAFETY: the processor has the feature.
                assert_eq!(unsafe { x86::sums_avx2(&key, blocks) }, expected);
            }
        }
    }

    #[test]
    fn every_bit_of_a_block_counts() {
        let key = Key::random().unwrap();
        let mut block = vec![0; BLOCK_BYTES];
        let original = key.digest(&block);
        for bit in 0..8 * BLOCK_BYTES {
            block[bit / 8] ^= 1 << (bit % 8);
            assert_ne!(key.digest(&block), original, "bit {bit}");
            block[bit / 8] = 0;
        }
    }

    #[test]
    fn keys_differ() {
        assert_ne!(Key::random().unwrap().digest(&[]), Key::random().unwrap().digest(&[]));
    }

    #[test]
    fn threads_give_the_same_digests() {
        let key = Key::random().unwrap();
        let bytes = noise(1001 * BLOCK_BYTES + 5);
        let expected: Vec<Digest> = bytes.chunks(BLOCK_BYTES).map(|block| key.digest(block)).collect();
        let bytes_of =
            |blocks: Range<usize>| &bytes[blocks.start * BLOCK_BYTES..bytes.len().min(blocks.end * BLOCK_BYTES)];
        for threads in [1, 2, 5] {
            let mut digests = vec![Digest::default(); expected.len()];
            key.digest_blocks(&bytes_of, &mut digests, &mut Team::of(threads));
            assert_eq!(digests, expected);
        }
    }
}
