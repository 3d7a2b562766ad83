//! What steps see beyond their wave's registers. Each thread of a dispatch has its own.

use std::ops::Range;

use super::dispatch::FaultKind;
use super::launch::Launch;
use super::registers::Row;
use super::step::Step;
use super::trace::Trace;
use super::watch::Watch;
use super::window::Window;

/// The flat address of LDS, where the kernel driver puts it. No host pointer is as high.
pub(super) const SHARED_APERTURE: u64 = 1 << 48;
/// The flat address of private memory.
pub(super) const PRIVATE_APERTURE: u64 = 2 << 48;

/// The windows that a context keeps for reads, and again for writes.
pub(super) const WINDOWS: usize = 32;

/// Why a step could not be done.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) enum Interrupt {
    Fault(FaultKind),
    /// On one of several threads: the outcome would depend on the order in which workgroups run.
    NeedsOrder,
    /// On one of several threads: a write to a region, starting here, whose reads were not being logged.
    NewRegion(u64),
}

impl From<FaultKind> for Interrupt {
    fn from(kind: FaultKind) -> Self {
        Self::Fault(kind)
    }
}

/// Tells a wave that waits for others from one that is busy. A wave can only see what others write through coherent
/// loads and atomics, so one that does many of them, and changes nothing, is taken to wait.
#[derive(Default)]
pub(super) struct Polling {
    /// Polls by this wave since it resumed or wrote.
    streak: u32,
    /// Polls by the whole workgroup since it wrote.
    quiet: u32,
    total: u32,
    /// Whether the clock was read since the last sleep. Such a sleep waits for time, not for others.
    timed: bool,
}

impl Polling {
    const STREAK: u32 = 32;
    /// Catches a loop with a barrier in it, which ends the wave's streak.
    const QUIET: u32 = 1 << 10;
    /// Catches a loop that also writes while it waits.
    const TOTAL: u32 = 1 << 16;

    pub fn polled(&mut self) {
        self.streak += 1;
        self.quiet += 1;
        self.total += 1;
        if self.quiet >= Self::QUIET || self.total >= Self::TOTAL {
            self.streak = Self::STREAK;
        }
    }

    pub fn slept(&mut self) {
        if std::mem::take(&mut self.timed) {
            return;
        }
        self.streak += Self::STREAK / 4;
        self.polled();
    }

    #[inline(always)]
    pub fn wrote(&mut self) {
        (self.streak, self.quiet) = (0, 0);
    }

    #[inline(always)]
    pub fn resumed(&mut self) {
        self.streak = 0;
    }

    #[inline(always)]
    pub fn is_waiting(&self) -> bool {
        self.streak >= Self::STREAK
    }
}

pub(super) struct Context<'a> {
    pub launch: &'a Launch<'a>,
    /// The range that each memory step last read or wrote in.
    windows: [[Window; WINDOWS]; 2],
    /// Of the workgroup that is running.
    pub lds: Vec<u8>,
    /// Of the wave that is running: one register's worth of rows for each dword. It grows on use.
    pub scratch: Vec<Row>,
    /// The trace that a wave last started or resumed in. The next wave is likely to do the same.
    pub resumed: Option<&'a Trace>,
    pub polling: Polling,
    pub interrupt: Option<Interrupt>,
    pub watch: Watch<'a>,
    pub instructions: u64,
    /// Ticks that the clock is ahead of the instructions.
    pub idle_ticks: u64,
    pub dropped_atomics: u64,
    /// Atomics on global memory, counted for each lane.
    pub global_atomics: u64,
}

impl<'a> Context<'a> {
    pub fn new(launch: &'a Launch<'a>, watch: Watch<'a>) -> Self {
        Self {
            launch,
            windows: [[Window::CLOSED; WINDOWS]; 2],
            lds: Vec::new(),
            scratch: Vec::new(),
            resumed: None,
            polling: Polling::default(),
            interrupt: None,
            watch,
            instructions: 0,
            idle_ticks: 0,
            dropped_atomics: 0,
            global_atomics: 0,
        }
    }

    /// Fails unless workgroups are running in order, on one thread.
    pub fn require_order(&self) -> Result<(), Interrupt> {
        if self.watch.trial.is_some() { Err(Interrupt::NeedsOrder) } else { Ok(()) }
    }

    pub fn read_clock(&mut self) -> Result<u64, Interrupt> {
        self.require_order()?;
        self.polling.timed = true;
        // Reading takes time, so that a kernel that waits on the clock needs few instructions. It takes ever longer,
        // up to 0.1 ms, as a kernel goes on reading.
        self.idle_ticks += (self.idle_ticks / 1024).clamp(100, super::CLOCK_RATE / 10_000);
        Ok(self.launch.clock + self.instructions + self.idle_ticks)
    }

    /// The window that `step` last used, which may not hold what it wants now.
    #[inline(always)]
    pub fn last_window(&self, step: &Step, write: bool) -> &Window {
        &self.windows[usize::from(write)][usize::from(step.window) % WINDOWS]
    }

    /// The window that holds `address`, if the kernel may access it.
    #[inline(always)]
    pub fn window(&mut self, step: &Step, address: u64, write: bool) -> Result<Option<Window>, Interrupt> {
        let last = self.last_window(step, write);
        if last.holds(address, 1) { Ok(Some(*last)) } else { self.open_window(step, address, write) }
    }

    #[inline(never)]
    fn open_window(&mut self, step: &Step, address: u64, write: bool) -> Result<Option<Window>, Interrupt> {
        let windows = &mut self.windows[usize::from(write)];
        let mut open = windows.iter().find(|window| window.holds(address, 1)).copied();
        if open.is_none() {
            open = Window::find(self.launch, address, write);
            if let Some(window) = &mut open {
                self.watch.open(window, write)?;
            }
        }
        if let Some(window) = open {
            let own = usize::from(step.window) % WINDOWS;
            // The old one stays within reach, for a step that alternates between two.
            let old = std::mem::replace(&mut windows[own], window);
            if let Some(unused) = windows.iter_mut().find(|window| window.size == 0) {
                *unused = old;
            }
        }
        Ok(open)
    }

    /// Calls `access` with each piece of a range of global memory that the kernel may access, or faults.
    pub fn global(
        &mut self,
        step: &Step,
        address: u64,
        size: usize,
        write: bool,
        mut access: impl FnMut(*mut u8, Range<usize>),
    ) -> Result<(), Interrupt> {
        let mut done = 0;
        while done < size {
            let at = address.wrapping_add(done as u64);
            let Some(window) = self.window(step, at, write)? else {
                // Compilers widen a load up to its alignment, which hardware never notices.
                let widened = !write && done > 0 && address.is_multiple_of(size.next_power_of_two().min(16) as u64);
                return if widened {
                    Ok(())
                } else {
                    Err(FaultKind::Access { address, size: size as u32, write }.into())
                };
            };
            let piece = (window.end() - at).min((size - done) as u64);
            if window.watched {
                self.watch.observe(&window, step, at..at + piece, write);
            }
            access(window.locate(at) as *mut u8, done..done + piece as usize);
            done += piece as usize;
        }
        Ok(())
    }
}
