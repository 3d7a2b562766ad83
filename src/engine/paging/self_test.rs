//! Proves at start-up that an address can have two backings on this machine, and can go back to the host.

use super::addresses::PAGE;
use super::error::Error;
use super::faults::{Faults, Protection};
use super::slabs::LARGEST_BLOCK;
use super::view::{Runtime, View};

const SIZE: u64 = 2 * LARGEST_BLOCK;
const FIRST: u64 = 0x0123_4567_89ab_cdef;
const SECOND: u64 = !FIRST;

/// Takes one allocation through its whole life. It waits for the device, and causes no fault.
pub fn self_test(runtime: &dyn Runtime, faults: &'static Faults) -> Result<(), Error> {
    let mut view = View::allocate(runtime, faults, SIZE)?;
    let word = view.range().start as *mut u64;
    // SAFETY: nothing else knows the allocation, and once it has been given back it is ordinary memory.
    unsafe {
        let checked = runtime.register(view.alias(), SIZE).map_err(Error::from).and_then(|_| {
            let checked = check_backings(runtime, &mut view);
            runtime.unregister(view.alias())?;
            checked
        });
        if let Err(error) = checked {
            view.retire();
            let _ = runtime.free(view.range().start);
            return Err(error);
        }
        let pinned = view.give_back(runtime)?;
        let kept = word.read_volatile() == FIRST;
        pinned.free(runtime)?;
        require(kept, "memory that went back to the host lost its bytes")
    }
}

/// Leaves [`FIRST`] in the first word of the host's side.
fn check_backings(runtime: &dyn Runtime, view: &mut View) -> Result<(), Error> {
    let address = view.range().start;
    // Mapping a page write-protected in one step is the youngest of the kernel's features that paging needs.
    view.open(0..PAGE, Protection::Read).map_err(Error::NoFaults)?;
    view.open(0..PAGE, Protection::Write)?;
    let word = address as *mut u64;
    // SAFETY: the pages are open, and each copy has finished when it returns. The copies are small, since those are
    // the ones that a runtime may make through the host's mapping.
    unsafe {
        word.write_volatile(FIRST);
        runtime.copy(address, view.alias(), 8)?;
        word.write_volatile(SECOND);
        runtime.copy(view.alias(), address, 8)?;
        require(word.read_volatile() == FIRST, "copies go through the host's mapping of device memory")?;
        runtime.zero(address, PAGE)?;
        require(word.read_volatile() == FIRST, "the device writes through the host's mapping of its memory")
    }
}

fn require(holds: bool, failure: &'static str) -> Result<(), Error> {
    if holds { Ok(()) } else { Err(Error::SelfTest(failure)) }
}

#[cfg(test)]
mod tests {
    use super::super::testing::{FakeRuntime, Flaw};
    use super::*;

    fn outcome(flaw: Option<Flaw>) -> Result<(), String> {
        let faults = Box::leak(Box::new(Faults::open().unwrap()));
        self_test(&FakeRuntime::new(flaw), faults).map_err(|error| error.to_string())
    }

    #[test]
    fn it_passes_on_a_sound_runtime_and_names_each_flaw() {
        assert_eq!(outcome(None), Ok(()));
        assert!(outcome(Some(Flaw::OneBacking)).unwrap_err().contains("copies go through the host's mapping"));
        assert!(outcome(Some(Flaw::KeepsAddresses)).unwrap_err().contains("munmap"));
        assert!(outcome(Some(Flaw::PinsElsewhere)).unwrap_err().contains("another address"));
    }
}
