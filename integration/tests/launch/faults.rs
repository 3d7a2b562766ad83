//! A failure in each call on the device, in turn.

use std::cell::Cell;
use std::sync::Arc;

use hipskip::backend::probe::{Failure, Probe};
use hipskip::backend::{self, Simulator};
use hipskip::{Context, Error, Grid, Result, Use};

use crate::common::{KERNELS, counting, load};

/// Repeats a step that fails, unless the device is lost.
#[derive(Default)]
struct Retry {
    errors: Cell<u32>,
}

impl Retry {
    fn run<T>(&self, step: impl Fn() -> Result<T>) -> Result<T> {
        step().or_else(|error| {
            assert!(error.to_string().contains("injected"), "{error}");
            self.errors.set(self.errors.get() + 1);
            if matches!(error, Error::Device(backend::Error::Lost { .. })) { Err(error) } else { step() }
        })
    }
}

/// Makes every kind of call. Whatever it manages to read has to be right.
fn scenario(context: &Context, retry: &Retry) -> Result<()> {
    let grid = Grid::new(1, 8);
    let module = retry.run(|| load(context, KERNELS))?;
    let (accumulate, fill) = (retry.run(|| module.kernel("accumulate"))?, retry.run(|| module.kernel("fill"))?);
    let other = retry.run(|| context.new_stream())?;
    // One mirror is large enough to be pinned by itself.
    let term = retry.run(|| context.buffer_from(&counting(0, 20_000)))?;
    let (sum, copy) = (retry.run(|| context.zeroed::<u32>(8))?, retry.run(|| context.buffer_from(&[1u32; 8]))?);
    let work = || {
        for _ in 0..2 {
            retry.run(|| accumulate.launch(grid, &[&sum, &term, &8u32]))?;
        }
        retry.run(|| term.view(1..2)?.copy_from(&[100]))?;
        retry.run(|| term.view(3..4)?.copy_from(&[300]))?;
        retry.run(|| accumulate.launch_on(&other, grid, &[&sum, &term, &8u32]))?;
        retry.run(|| accumulate.launch(grid, &[&copy, &sum, &4u32]))?;
        retry.run(|| fill.launch_on(&other, grid, &[&copy.view(6..)?, &50u32, &2u32]))?;
        assert_eq!(retry.run(|| copy.to_vec())?, [5, 135, 67, 395, 1, 1, 50, 51]);
        drop(retry.run(|| copy.lend(&other, Use::READ))?);
        assert_eq!(retry.run(|| sum.to_vec())?, [0, 130, 62, 390, 124, 155, 186, 217]);

        let plain = retry.run(|| context.plain::<u32>(8))?;
        retry.run(|| plain.upload(0, &[2; 8]))?;
        retry.run(|| context.shared_engine().lose_sight("a test"))?;
        retry.run(|| copy.copy_from(&[3; 8]))?;
        retry.run(|| accumulate.launch(grid, &[&copy, &plain, &8u32]))?;
        assert_eq!(retry.run(|| copy.to_vec())?, [17; 8]);
        retry.run(|| accumulate.launch_on(&other, grid, &[&sum, &copy, &8u32]))
    };
    let result = work();
    // Bytes that only the host ever wrote are either right or an error, never junk.
    if let Ok(values) = retry.run(|| term.view(4..)?.to_vec()) {
        assert_eq!(values, counting(4, 19_996));
    }
    result
}

/// Gives the calls made until the context was dropped, and how many errors the program was given.
fn run(fail: Option<(usize, Failure)>) -> (Vec<&'static str>, u32) {
    let simulator = Arc::new(Simulator::new("gfx942").unwrap().checked());
    let (probe, retry) = (Probe::new(simulator.clone()), Retry::default());
    probe.log.lock().unwrap().fail = fail;
    let context = retry.run(|| Context::with_device(probe.clone()));
    let result = context.clone().and_then(|context| {
        let result = scenario(&context, &retry);
        result.and(retry.run(|| context.synchronize()))
    });
    assert_eq!(result.is_err(), matches!(fail, Some((_, Failure::Reset))), "{fail:?}: {result:?}");
    let calls = probe.log.lock().unwrap().calls.clone();
    drop(context);
    assert_eq!(probe.log.lock().unwrap().live, 0, "{fail:?} leaks");
    assert_eq!(simulator.runtime().counters().faults, 0, "{fail:?} released memory that was in use");
    (calls, retry.errors.get())
}

#[test]
fn any_one_failure_is_reported_loses_nothing_and_leaks_nothing() {
    let (mut calls, errors) = run(None);
    assert_eq!(errors, 0);
    // Comparing begins with a stream of its own, and then loads its kernel.
    let digest_load = calls.iter().rposition(|call| *call == "load").unwrap();
    let first_digest = calls[..digest_load].iter().rposition(|call| *call == "create_stream").unwrap();
    for (index, call) in calls.iter().enumerate() {
        // A mirror that cannot be pinned is pageable, and bytes that cannot be compared are copied, with no error.
        let fewest = u32::from(!matches!(*call, "allocate_host" | "pin") && index < first_digest);
        assert!((fewest..=1).contains(&run(Some((index, Failure::Once))).1), "call {index}, {call}");
        assert_ne!(run(Some((index, Failure::Reset))).1, 0, "call {index}, {call}");
    }
    calls.sort_unstable();
    calls.dedup();
    // Only events are destroyed with the context alone, when there is nobody left to tell.
    assert_eq!(calls.len(), 19, "{calls:?}");
}

/// Many threads wait, with the context unlocked, when the device is lost or a wait fails.
#[test]
fn a_failure_among_threads_reaches_one_of_them_and_blocks_none() {
    for (index, failure) in (20..60).zip([Failure::Once, Failure::Reset].into_iter().cycle()) {
        let probe = Probe::new(Arc::new(Simulator::new("gfx942").unwrap()));
        let context = Context::with_device(probe.clone()).unwrap();
        let fill = load(&context, KERNELS).unwrap().kernel("fill").unwrap();
        let arena = context.zeroed::<u32>(4).unwrap();
        probe.log.lock().unwrap().fail = Some((index, failure));
        let work = |thread: usize| {
            let (retry, own) = (Retry::default(), arena.view(thread..=thread).unwrap());
            let _ = (0..10u32).try_for_each(|step| {
                retry.run(|| fill.launch(Grid::new(1, 1), &[&own, &step, &1u32]))?;
                retry.run(|| own.to_vec()).map(|values| assert_eq!(values, [step]))
            });
            retry.errors.get()
        };
        let errors: u32 = std::thread::scope(|scope| {
            let threads = [0, 1, 2, 3].map(|thread| scope.spawn(move || work(thread)));
            threads.into_iter().map(|thread| thread.join().unwrap()).sum()
        });
        let is_absorbed = failure == Failure::Once && probe.log.lock().unwrap().calls[index] == "allocate_host";
        assert!(
            errors == u32::from(!is_absorbed) || failure == Failure::Reset && errors > 1,
            "{errors} errors for call {index}"
        );
        drop((context, fill, arena));
        assert_eq!(probe.log.lock().unwrap().live, 0);
    }
}
