//! A runtime and a handler for tests, in which the device's memory is a vector.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicU32, AtomicUsize, Ordering};
use std::{ptr, slice};

use parking_lot::Mutex;
use rustix::mm::{self, MapFlags, ProtFlags};

use super::addresses::{self, PAGE};
use super::faults::{Fault, Faults, Protection};
use super::server::{Handler, serve};
use super::view::{Pinned, Runtime, View};
use crate::backend::Result;

const SIZE: u64 = 4 << 20;
pub const WORDS: usize = SIZE as usize / 4;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Flaw {
    OneBacking,
    KeepsAddresses,
    PinsElsewhere,
}

#[derive(Debug)]
pub struct FakeRuntime {
    flaw: Option<Flaw>,
    memory: Mutex<BTreeMap<u64, Vec<u32>>>,
}

impl FakeRuntime {
    pub fn new(flaw: Option<Flaw>) -> Self {
        Self { flaw, memory: Mutex::default() }
    }

    fn backing(&self, address: u64) -> *mut u8 {
        let mut memory = self.memory.lock();
        match memory.range_mut(..=address).next_back() {
            Some((start, words)) if address - start < 4 * words.len() as u64 && self.flaw != Some(Flaw::OneBacking) => {
                words.as_mut_ptr().cast::<u8>().wrapping_add((address - start) as usize)
            }
            _ => address as *mut u8,
        }
    }
}

// SAFETY: all its work is done at once, on the memory that the caller names.
unsafe impl Runtime for FakeRuntime {
    fn allocate(&self, size: u64) -> Result<u64> {
        // SAFETY: Linux chooses addresses that are free.
        let start =
            unsafe { mm::mmap_anonymous(ptr::null_mut(), size as usize, ProtFlags::empty(), MapFlags::PRIVATE) };
        let start = start.unwrap() as u64;
        self.memory.lock().insert(start, vec![0; size as usize / 4]);
        Ok(start)
    }

    fn memory(&self) -> Result<(u64, u64)> {
        Ok((u64::MAX, u64::MAX))
    }

    unsafe fn free(&self, address: u64) -> Result<()> {
        let size = 4 * self.memory.lock().remove(&address).unwrap().len();
        if self.flaw != Some(Flaw::KeepsAddresses) && addresses::spare(address..address + size as u64).is_none() {
            // SAFETY: the caller's promise.
            unsafe { mm::munmap(address as _, size) }.unwrap();
        }
        Ok(())
    }

    unsafe fn register(&self, address: u64, _: u64) -> Result<u64> {
        Ok(if self.flaw == Some(Flaw::PinsElsewhere) { address + PAGE } else { address })
    }

    unsafe fn unregister(&self, _: u64) -> Result<()> {
        Ok(())
    }

    unsafe fn copy(&self, to: u64, from: u64, size: u64) -> Result<()> {
        // SAFETY: the caller's promise.
        unsafe { ptr::copy(self.backing(from), self.backing(to), size as usize) };
        Ok(())
    }

    unsafe fn zero(&self, _: u64, _: u64) -> Result<()> {
        Ok(())
    }
}

/// A paged array, served as an ordinary user's is.
pub struct Array {
    address: u64,
    owner: &'static Owner,
}

struct Owner {
    runtime: FakeRuntime,
    faults: AtomicUsize,
    state: Mutex<State>,
}

struct State {
    view: Option<View>,
    pinned: Option<Pinned>,
    /// For each page, whether the host has its newest bytes.
    on_host: Vec<bool>,
}

impl Array {
    pub fn new() -> Self {
        let faults = Box::leak(Box::new(Faults::open_unprivileged().unwrap()));
        let runtime = FakeRuntime::new(None);
        let view = View::allocate(&runtime, faults, SIZE).unwrap();
        let address = view.range().start;
        let state = State { view: Some(view), pinned: None, on_host: vec![true; (SIZE / PAGE) as usize] };
        let owner = Box::leak(Box::new(Owner { runtime, faults: AtomicUsize::new(0), state: Mutex::new(state) }));
        serve(faults, owner).unwrap();
        Self { address, owner }
    }

    pub fn address(&self) -> u64 {
        self.address
    }

    pub fn words(&self) -> &[AtomicU32] {
        // SAFETY: the memory is never freed.
        unsafe { slice::from_raw_parts(self.address as *const AtomicU32, WORDS) }
    }

    pub fn faults(&self) -> usize {
        self.owner.faults.load(Ordering::Relaxed)
    }

    /// What a launch does whose kernel adds to every word.
    pub fn add_on_device(&self, amount: u32) {
        let mut state = self.owner.state.lock();
        state.view.as_mut().unwrap().restrict(0..SIZE, Protection::None);
        self.owner.transfer(&mut state, 0..SIZE, false);
        for word in self.owner.runtime.memory.lock().get_mut(&self.address).unwrap() {
            *word += amount;
        }
    }

    pub fn give_back(&self) {
        let mut state = self.owner.state.lock();
        self.owner.transfer(&mut state, 0..SIZE, true);
        // SAFETY: the alias is up to date, and the lock keeps launches out.
        state.pinned = Some(unsafe { state.view.take().unwrap().give_back(&self.owner.runtime) }.unwrap());
    }
}

impl Owner {
    fn transfer(&self, state: &mut State, range: std::ops::Range<u64>, to_host: bool) {
        let view = state.view.as_ref().unwrap();
        for page in range.step_by(PAGE as usize) {
            if std::mem::replace(&mut state.on_host[(page / PAGE) as usize], to_host) != to_host {
                let host = view.alias() + page;
                let device = view.range().start + page;
                // SAFETY: the page lies in both.
                unsafe {
                    if to_host { self.runtime.copy(host, device, PAGE) } else { self.runtime.copy(device, host, PAGE) }
                }
                .unwrap();
            }
        }
    }
}

impl Handler for Owner {
    fn prepare_thread(&self) {}

    fn serve(&self, fault: Fault) {
        let mut state = self.state.lock();
        self.faults.fetch_add(1, Ordering::Relaxed);
        if let Some(run) = state.view.as_mut().and_then(|view| view.run(fault, 0..SIZE)) {
            self.transfer(&mut state, run.clone(), true);
            state.view.as_mut().unwrap().open(run, fault.needs).unwrap();
        }
    }
}
