//! Noticing, for a few cache misses a copy, that a range is given the same bytes again.
//!
//! All of this only guides what is shadowed. No skip rests on it.

use std::hash::BuildHasher;
use std::ops::Range;

use rustc_hash::{FxBuildHasher, FxHashMap};

use super::why::Why;

const SLOTS: usize = 1 << 18;
const SAMPLE: u64 = 32;
/// Puts a sample a third or two thirds of the way into every block whose size is a power of two. The ends of rows and
/// blocks are where an array that is otherwise the same tends to change.
const PHASE: u64 = 0x5555_5555_5555_5560;
/// A range that has stopped paying sits out four times as many repeats as the time before, up to this power.
const LONGEST_REST: u8 = 7;
const MOST_RESTS: usize = 1 << 16;

/// A place in an allocation. The identity outlives the allocation, so that a wrapper's repeats are seen too.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Place {
    pub identity: u64,
    pub offset: u64,
}

impl Place {
    pub fn moved(self, bytes: u64) -> Self {
        Self { offset: self.offset + bytes, ..self }
    }

    /// Stands for all of the allocation.
    pub fn whole(self) -> Self {
        Self { offset: u64::MAX, ..self }
    }
}

#[derive(Debug)]
struct Rest {
    level: u8,
    repeats_left: u32,
    why: Why,
}

#[derive(Debug, Default)]
pub struct Repeats {
    /// A hash of the last bytes that were copied at each place sampled. Places that collide overwrite each other.
    samples: Vec<u32>,
    rests: FxHashMap<Place, Rest>,
}

/// Offsets to sample. They are a power of two apart, so that copies of different extent share some. Unless it is to look
/// `closely`, a short copy gets few: skipping only a part of it would not pay.
fn sampled(range: Range<u64>, closely: bool) -> impl Iterator<Item = u64> {
    let length = range.end - range.start;
    let (first, stride) = match length {
        ..256 => (range.start, 256),
        _ => {
            let stride = 1 << (length / if length < 512 << 10 && !closely { 2 } else { 8 }).max(128).ilog2();
            (range.start + PHASE.wrapping_sub(range.start) % stride, stride)
        }
    };
    (first..=range.end - SAMPLE.min(length)).step_by(stride as usize)
}

impl Repeats {
    /// Records a sample of the `length` bytes at `host`, which go to or come from `place`, and says whether a fair
    /// share of them are what was there the last time.
    ///
    /// # Safety
    /// The bytes are readable, and `length` is not zero.
    pub unsafe fn sample(&mut self, place: Place, host: u64, length: u64, closely: bool) -> bool {
        if self.samples.is_empty() {
            self.samples = vec![0; SLOTS];
        }
        let (mut taken, mut same) = (0, 0);
        for offset in sampled(place.offset..place.offset + length, closely) {
            let source = (host + offset - place.offset) as *const [u64; 4];
            let mut words = [0; 4];
            // SAFETY: the sample lies within the bytes.
            unsafe {
                match length {
                    SAMPLE.. => words = source.read_unaligned(),
                    _ => source.cast::<u8>().copy_to_nonoverlapping(words.as_mut_ptr().cast(), length as usize),
                }
            }
            let key = mix(place.identity, offset);
            let hash = words.into_iter().fold(key, mix) as u32 | 1;
            taken += 1;
            same += u32::from(std::mem::replace(&mut self.samples[(key >> 40) as usize % SLOTS], hash) == hash);
        }
        same > 0 && 6 * same >= taken
    }

    /// Why a repeat at `place` is to be ignored, if it is. Each call counts one off its rest.
    pub fn resting(&mut self, place: Place) -> Option<Why> {
        [place, place.whole()].iter().find_map(|place| {
            let rest = self.rests.get_mut(place)?;
            rest.repeats_left = rest.repeats_left.checked_sub(1)?;
            Some(rest.why.clone())
        })
    }

    /// Backs off from a range whose shadow did not pay, by at least 4 to the power of `level` repeats.
    pub fn back_off(&mut self, place: Place, level: u8, why: Why) {
        if self.rests.len() >= MOST_RESTS {
            self.rests.clear();
        }
        let level = self.rests.get(&place).map_or(level, |rest| (rest.level + 1).min(LONGEST_REST));
        self.rests.insert(place, Rest { level, repeats_left: 1 << (2 * level), why });
    }

    /// Lets a range that pays well start afresh.
    pub fn forgive(&mut self, place: Place) {
        self.rests.remove(&place);
    }
}

fn mix(hash: u64, word: u64) -> u64 {
    let product = u128::from(hash ^ word ^ 0x2545_f491_4f6c_dd1d) * 0x9e37_79b9_7f4a_7c15;
    (product >> 64) as u64 ^ product as u64
}

/// A well-spread identity for anything that can be hashed.
pub fn identity(of: impl std::hash::Hash) -> u64 {
    mix(0, mix(0, FxBuildHasher.hash_one(of)))
}
