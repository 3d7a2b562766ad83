//! Comparisons on the simulator.

#![allow(clippy::single_range_in_vec_init, reason = "lists of one range are what is expected")]

use std::ops::Range;
use std::os::unix::fs::FileExt;
use std::sync::{Arc, MutexGuard};

use memmap2::MmapOptions;
use parking_lot::Mutex;

use super::workspace::Workspace;
use super::{BLOCK, Comparer, Comparison, Differences, KeptDigests, kernel};
use crate::backend::probe::{Failure, Log, Probe};
use crate::backend::{Device, Simulator};
use crate::plan::Costs;

const TARGETS: [&str; 8] = ["gfx90a", "gfx942", "gfx950", "gfx1030", "gfx1100", "gfx1151", "gfx1200", "gfx1201"];
const BLOCK_BYTES: usize = BLOCK as usize;

pub fn noise(len: usize) -> Vec<u8> {
    let mut bytes = vec![0; len];
    fastrand::Rng::with_seed(7).fill(&mut bytes);
    bytes
}

/// A region whose two sides start equal.
struct Rig {
    simulator: Arc<Simulator>,
    device: Arc<Probe>,
    comparer: Comparer,
    costs: Mutex<Costs>,
    host: Vec<u8>,
    address: u64,
    kept: KeptDigests,
}

impl Rig {
    fn new(target: &str, len: usize) -> Self {
        let simulator = Arc::new(Simulator::new(target).unwrap());
        let address = simulator.allocate(len as u64).unwrap();
        let device = Probe::new(simulator.clone());
        let costs = Mutex::new(Costs::stated());
        let kept = KeptDigests::new(len as u64);
        let rig = Self { simulator, device, comparer: Comparer::default(), costs, host: noise(len), address, kept };
        rig.write_device(0, &rig.host);
        rig
    }

    fn log(&self) -> MutexGuard<'_, Log> {
        self.device.log.lock().unwrap()
    }

    fn write_device(&self, offset: usize, bytes: &[u8]) {
        let runtime = self.simulator.runtime();
        runtime.upload(runtime.null_stream(0).unwrap(), self.address + offset as u64, bytes).unwrap();
    }

    fn spoil_device(&self, offset: usize) {
        self.write_device(offset, &[self.host[offset] ^ 1]);
    }

    fn compare(&mut self, range: Range<usize>, keep: bool) -> Option<Differences> {
        let request = Comparison {
            host: self.host[range.clone()].as_ptr(),
            needs_dirtying: false,
            device: self.address + range.start as u64,
            len: range.len() as u64,
            kept: keep.then_some((&mut self.kept, range.start as u64)),
        };
        // SAFETY: both sides live as long as the rig, and nothing is writing them.
        unsafe { self.comparer.compare(&*self.device, &self.costs, request) }.unwrap()
    }

    fn differing(&mut self, range: Range<usize>) -> Option<Vec<Range<u64>>> {
        self.compare(range, false).map(|found| found.ranges)
    }

    fn differing_with_kept(&mut self, range: Range<usize>) -> Vec<Range<u64>> {
        self.compare(range, true).unwrap().ranges
    }
}

#[test]
fn kernel_and_host_give_the_same_digests_on_every_target() {
    let len = 37 * BLOCK_BYTES + 1001;
    let mut tried = 0;
    for target in TARGETS {
        for bundle in [kernel::NATIVE, kernel::GENERIC] {
            let mut rig = Rig::new(target, len);
            let Some(code) = kernel::code_in(bundle, &rig.device.target()) else { continue };
            *rig.comparer.workspace.get_mut() = Workspace::with_code(code);
            assert_eq!(rig.differing(0..len), Some(vec![]), "{target}");
            for offset in [5, 3 * BLOCK_BYTES - 1, 3 * BLOCK_BYTES, len - 1] {
                rig.spoil_device(offset);
            }
            let expected = vec![0..BLOCK, 2 * BLOCK..4 * BLOCK, 37 * BLOCK..len as u64];
            assert_eq!(rig.differing(0..len), Some(expected), "{target}");
            tried += 1;
        }
    }
    assert_eq!(tried, 13, "gfx90a has only its own code, and gfx950 and gfx1151 only generic code");
}

#[test]
fn only_short_gaps_are_bridged() {
    let mut found = Differences { ranges: vec![0..1, 3..4, 6..7, 10..11], ..Differences::default() };
    found.bridge_gaps(2);
    assert_eq!(found.ranges, [0..7, 10..11]);
}

#[test]
fn every_model_that_the_decoder_knows_has_a_kernel() {
    let models = "900 902 904 906 908 909 90a 90c 942 950 1010 1011 1012 1013 1030 1031 1032 1033 1034 1035 1036 \
                  1100 1101 1102 1103 1150 1151 1152 1153 1200 1201 1250 1251";
    for model in models.split_whitespace() {
        let code = kernel::code_for(&format!("gfx{model}").parse().unwrap()).expect(model);
        let arguments = &code.kernel(kernel::NAME.to_str().unwrap()).unwrap().args;
        assert_eq!(arguments.len() * 8, size_of::<kernel::Arguments>());
    }
}

#[test]
fn any_alignment_and_length_sees_its_own_bytes_alone() {
    for target in TARGETS {
        let mut rig = Rig::new(target, 3 * BLOCK_BYTES);
        let lengths = [1, 2, 15, 16, 17, 255, 257, 4095, 4096, 4097, 8191];
        for (start, len) in (1..).zip(lengths) {
            rig.write_device(0, &rig.host);
            rig.spoil_device(start - 1);
            rig.spoil_device(start + len);
            assert_eq!(rig.differing(start..start + len), Some(vec![]), "{target} {len}");
            rig.spoil_device(start + len - 1);
            let last_block = (len as u64 - 1) / BLOCK * BLOCK..len as u64;
            assert_eq!(rig.differing(start..start + len), Some(vec![last_block]), "{target} {len}");
        }
    }
}

#[test]
fn a_flipped_bit_is_found_in_every_word() {
    const WORDS: usize = BLOCK_BYTES / 4;
    let mut rig = Rig::new("gfx1100", 128 * BLOCK_BYTES);
    for first_word in (0..WORDS).step_by(128) {
        let mut flipped = rig.host.clone();
        for (block, word) in flipped.chunks_mut(BLOCK_BYTES).zip(first_word..) {
            block[4 * word + word / 8 % 4] ^= 1 << (word % 8);
        }
        rig.write_device(0, &flipped);
        assert_eq!(rig.differing(0..flipped.len()), Some(vec![0..128 * BLOCK]));
    }
}

#[test]
fn a_second_look_reads_nothing_of_the_host() {
    let len = 200 * BLOCK_BYTES + 9;
    let mut rig = Rig::new("gfx942", len);
    assert!(!rig.kept.covers(0..1));
    let first = rig.compare(0..len, true).unwrap();
    assert!(first.ranges.is_empty() && rig.kept.covers(0..len as u64));

    rig.spoil_device(70 * BLOCK_BYTES);
    rig.host.fill(0);
    let second = rig.compare(0..len, true).unwrap();
    assert_eq!(second.ranges, [70 * BLOCK..71 * BLOCK]);
    assert_eq!(second.elapsed, Costs::stated().confirm_time(len as u64, 0));
    assert!(second.elapsed < first.elapsed);
    assert_eq!(rig.differing_with_kept(64 * BLOCK_BYTES..80 * BLOCK_BYTES), [6 * BLOCK..7 * BLOCK]);
}

#[test]
fn forgotten_digests_are_taken_again() {
    let len = 200 * BLOCK_BYTES;
    let mut rig = Rig::new("gfx942", len);
    rig.differing_with_kept(0..len);
    for block in [3, 5, 150] {
        let offset = block * BLOCK + 10;
        rig.host[offset as usize] ^= 1;
        rig.kept.forget(offset..offset + 1);
    }
    assert!(!rig.kept.covers(3 * BLOCK..3 * BLOCK + 1) && rig.kept.covers(4 * BLOCK..5 * BLOCK));
    let expected = [3, 5, 150].map(|block| block * BLOCK..(block + 1) * BLOCK);
    assert_eq!(rig.differing_with_kept(0..len), expected);
    assert!(rig.kept.covers(0..len as u64));
    assert_eq!(rig.differing_with_kept(0..len), expected);
}

#[test]
fn the_digest_of_part_of_a_block_is_not_kept() {
    let len = 4 * BLOCK_BYTES;
    let mut rig = Rig::new("gfx942", len);
    for end in [len, BLOCK_BYTES + 100, len, BLOCK_BYTES + 200] {
        assert_eq!(rig.differing_with_kept(0..end), []);
        assert_eq!(rig.kept.covers(0..2 * BLOCK), end == len);
    }
}

#[test]
fn tables_are_reused_and_lost_with_the_workspace() {
    let len = 4 * BLOCK_BYTES;
    let mut rig = Rig::new("gfx942", len);
    rig.differing_with_kept(0..len);
    let live = rig.log().live;
    rig.kept = KeptDigests::new(len as u64);
    rig.host[0] ^= 1;
    assert_eq!(rig.differing_with_kept(0..len), [0..BLOCK]);
    assert_eq!(rig.log().live, live);

    rig.comparer.release(&*rig.device);
    assert_eq!(rig.log().live, 0);
    assert!(!rig.kept.covers(0..1));
    assert_eq!(rig.differing_with_kept(0..len), [0..BLOCK]);
    rig.comparer.forget();
    assert!(!rig.kept.covers(0..1));
    assert_eq!(rig.differing_with_kept(0..len), [0..BLOCK]);
}

#[test]
fn no_page_follows_its_file_after_standing_in_for_a_download() {
    const START: usize = 4000;
    let len = 200 * BLOCK_BYTES;
    let mut rig = Rig::new("gfx942", len);
    let file = tempfile::tempfile().unwrap();
    // The second comparison has the digests of the first.
    for _ in 0..2 {
        file.write_all_at(&rig.host, START as u64).unwrap();
        // SAFETY: the file is this test's own.
        let mut mapped = unsafe { MmapOptions::new().map_copy(&file) }.unwrap();
        let request = Comparison {
            host: mapped[START..].as_mut_ptr(),
            needs_dirtying: true,
            device: rig.address,
            len: len as u64,
            kept: Some((&mut rig.kept, 0)),
        };
        // SAFETY: both sides outlive the call, and nothing else uses them.
        let found = unsafe { rig.comparer.compare(&*rig.device, &rig.costs, request) };
        assert_eq!(found.unwrap().unwrap().ranges, []);
        file.write_all_at(&vec![0; len], START as u64).unwrap();
        assert!(mapped[START..] == rig.host);
    }
}

#[test]
fn a_trial_gives_up_on_a_long_range_that_has_changed() {
    let len = 4 << 20;
    let mut rig = Rig::new("gfx942", len);
    rig.spoil_device(len / 2);
    assert_eq!(rig.differing(0..len), Some(vec![2 << 20..(2 << 20) + BLOCK]));
    rig.host[BLOCK_BYTES..].fill(0);
    let found = rig.compare(0..len, true).unwrap();
    assert_eq!(found.ranges, [0..len as u64]);
    assert!(found.elapsed < Costs::stated().confirm_time(len as u64, len as u64) / 8);
    assert!(!rig.kept.covers(0..1));
}

#[test]
fn a_kernel_that_does_not_start_is_abandoned() {
    let len = 4 * BLOCK_BYTES;
    let mut rig = Rig::new("gfx942", len);
    assert_eq!(rig.differing(0..len), Some(vec![]));
    rig.costs = Mutex::new(Costs::measured());
    rig.log().is_stuck = true;
    assert_eq!(rig.compare(0..len, true), None);
    assert!(!rig.kept.covers(0..1));
    assert_eq!(rig.comparer.abandoned_work(&*rig.device, &(0..rig.address)).unwrap(), None);
    assert!(rig.comparer.abandoned_work(&*rig.device, &(0..u64::MAX)).unwrap().is_some());
    rig.host[0] ^= 1;
    assert_eq!(rig.compare(0..len, true), None);

    rig.costs = Mutex::new(Costs::stated());
    rig.log().is_stuck = false;
    rig.simulator.wait_all().unwrap();
    assert_eq!(rig.comparer.abandoned_work(&*rig.device, &(0..u64::MAX)).unwrap(), None);
    assert_eq!(rig.differing_with_kept(0..len), [0..BLOCK]);
}

#[test]
fn no_code_is_loaded_while_the_device_runs_nothing() {
    let mut rig = Rig::new("gfx942", BLOCK_BYTES);
    rig.costs = Mutex::new(Costs::measured());
    rig.log().is_stuck = true;
    for _ in 0..2 {
        assert_eq!(rig.differing(0..BLOCK_BYTES), None);
    }
    assert!(!rig.log().calls.contains(&"load"));

    rig.costs = Mutex::new(Costs::stated());
    rig.log().is_stuck = false;
    rig.simulator.wait_all().unwrap();
    assert_eq!(rig.differing(0..BLOCK_BYTES), Some(vec![]));
    assert!(rig.log().calls.contains(&"load"));
}

#[test]
fn its_memory_can_be_counted_during_a_comparison() {
    let mut rig = Rig::new("gfx942", BLOCK_BYTES);
    rig.differing_with_kept(0..BLOCK_BYTES);
    let _in_use = rig.comparer.workspace.lock();
    assert_eq!(rig.comparer.device_bytes(4096), 3 * 4096);
}

#[test]
fn a_kernel_that_never_ran_confirms_nothing() {
    let mut rig = Rig::new("gfx942", BLOCK_BYTES);
    assert_eq!(rig.differing(0..BLOCK_BYTES), Some(vec![]));
    rig.log().drops_launches = true;
    assert_eq!(rig.differing(0..BLOCK_BYTES), None);
}

#[test]
fn a_device_without_a_kernel_is_left_untouched() {
    let mut rig = Rig::new("gfx942", BLOCK_BYTES);
    rig.log().target = Some("gfx803".parse().unwrap());
    assert_eq!(rig.differing(0..BLOCK_BYTES), None);
    assert!(rig.log().calls.is_empty());
}

#[test]
fn any_failing_call_means_a_copy_and_leaks_nothing() {
    let len = 4 * BLOCK_BYTES;
    for failing in 0.. {
        let mut rig = Rig::new("gfx942", len);
        rig.spoil_device(0);
        rig.log().fail = Some((failing, Failure::Once));
        let first = rig.compare(0..len, true);
        let has_failed = rig.log().calls.len() > failing;
        rig.log().fail = None;
        assert_eq!(first.is_none(), has_failed, "call {failing}");

        rig.comparer.abandoned_work(&*rig.device, &(0..u64::MAX)).unwrap();
        rig.simulator.wait_all().unwrap();
        assert_eq!(rig.differing_with_kept(0..len), [0..BLOCK], "call {failing}");
        rig.comparer.release(&*rig.device);
        assert_eq!(rig.log().live, 0, "call {failing}");
        if !has_failed {
            assert!(failing > 10);
            return;
        }
    }
}
