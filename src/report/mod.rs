//! Counters, reasons and the trace.
//!
//! Each process of a run leaves its files in one folder, and [`collect`] sums them:
//!
//! | File | Written by | Holds |
//! |---|---|---|
//! | `shim-ID.json` | the shim, at exit | that process's [`Report`] |
//! | `shim-ID.live` | the shim, after every copy | its [`Totals`], which outlast `_exit`, `exec` and signals |
//! | `trace-ID.json` | the shim, if asked | one trace event a line |
//! | `device-ID.json` | the simulator | the bytes that crossed its link, and the violations that it saw |
//! | `fault-ID.json` | the simulator | the message of one fault |

mod accounts;
mod folder;
mod kept;
pub mod names;
mod site;
pub mod stack;
mod summary;
#[cfg(feature = "command")]
pub mod symbols;
mod trace;

use std::io;
use std::ops::AddAssign;
use std::path::Path;

use serde::{Deserialize, Serialize};

pub use self::accounts::{Accounts, Origin};
pub use self::folder::{ProcessFiles, Totals, collect};
pub use self::kept::Kept;
pub use self::site::{Frame, Overwritten, Site};
pub use self::summary::{Size, Summary};
pub use self::trace::{TraceEvent, merge_traces};
use crate::plan::Direction;

/// Bytes over the link, in each direction.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(C)]
#[serde(default)]
pub struct Traffic {
    /// From host to device.
    pub h2d_bytes: u64,
    /// From device to host.
    pub d2h_bytes: u64,
}

impl Traffic {
    /// Both directions together.
    pub fn total(self) -> u64 {
        self.h2d_bytes + self.d2h_bytes
    }

    /// Counts `bytes` in one direction.
    pub fn add(&mut self, direction: Direction, bytes: u64) {
        match direction {
            Direction::Upload => self.h2d_bytes += bytes,
            Direction::Download => self.d2h_bytes += bytes,
        }
    }
}

impl AddAssign for Traffic {
    fn add_assign(&mut self, other: Self) {
        self.h2d_bytes += other.h2d_bytes;
        self.d2h_bytes += other.d2h_bytes;
    }
}

/// What hipskip moved for the program's buffers.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(C)]
#[serde(default)]
pub struct BufferTraffic {
    /// What crossed the link.
    pub moved: Traffic,
    /// What was stale as far as could be proved, and which digests showed to be there already.
    pub confirmed: Traffic,
}

/// What became of managed memory. What was moved for it counts as [`BufferTraffic`].
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(C)]
#[serde(default)]
pub struct ManagedMemory {
    /// All that was allocated as paged memory.
    pub paged_bytes: u64,
    /// What was to be paged, and stayed on the host or went back there.
    pub unpaged_bytes: u64,
    /// The most that there was at a launch, if nobody asked for it to be paged.
    pub ordinary_bytes: u64,
    /// The host's accesses that had to wait for a page.
    pub faults: u64,
}

impl AddAssign for ManagedMemory {
    fn add_assign(&mut self, other: Self) {
        self.paged_bytes += other.paged_bytes;
        self.unpaged_bytes = self.unpaged_bytes.saturating_add(other.unpaged_bytes);
        self.ordinary_bytes += other.ordinary_bytes;
        self.faults += other.faults;
    }
}

/// What the simulator counted on its side of the link.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct DeviceTraffic {
    /// What copies moved.
    #[serde(flatten)]
    pub copied: Traffic,
    /// What kernels read and wrote in host memory.
    pub remote_bytes: u64,
}

/// What the shim was asked to do.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Mode {
    /// Nothing: it was not loaded, or no process used HIP.
    #[default]
    Plain,
    /// Forward every call.
    Off,
    /// Count what it would skip, and skip nothing.
    Observe,
    /// Skip.
    Skip,
}

/// What happened in one process, or in all those of a run.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Report {
    /// What the shim was asked to do.
    pub mode: Mode,
    /// What the program asked to copy.
    pub requested: Traffic,
    /// What the shim passed on to the runtime.
    pub moved: Traffic,
    /// What the shim skipped or, in [`Mode::Observe`], would have.
    pub skipped: Traffic,
    /// What skipping saved in all processes, less what comparing cost. It is negative if that was more.
    pub saved_seconds: f64,
    /// Whether seconds come from stated costs, as on the simulator and in [`Mode::Observe`], and not from measured ones.
    pub modelled: bool,
    /// What was moved for buffers. It is not part of the figures above.
    pub buffers: BufferTraffic,
    /// Why buffers were eager, if they were in any process.
    pub eager: Option<String>,
    /// What became of managed memory.
    pub managed: ManagedMemory,
    /// Why memory that was to be paged was on the host, each reason once.
    pub unpaged: Vec<String>,
    /// What the simulator counted on its side of the link. Zero on ROCm.
    pub device: DeviceTraffic,
    /// Why skipping turned off, if it did in any process.
    pub pass_through: Option<String>,
    /// Skips and accesses that verification found wrong.
    pub violations: u64,
    /// The kernel faults and unsupported calls that the simulator met, each once.
    pub faults: Vec<String>,
    /// What went to standard error, each once: dropped atomics, violations and the like.
    pub warnings: Vec<String>,
    /// The calls that copy, most bytes first.
    pub sites: Vec<Site>,
    /// The processes that used HIP under the shim.
    pub processes: Vec<Process>,
}

/// One process's share of a [`Report`].
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Process {
    /// Its process ID.
    pub pid: u32,
    /// Its executable.
    pub program: String,
    /// How the shim saw its calls: `dispatch table` or `exported symbols`.
    pub attached: String,
    /// What it asked to copy.
    pub requested: Traffic,
    /// What was skipped of that.
    pub skipped: Traffic,
    /// Why skipping turned off, if it did.
    pub pass_through: Option<String>,
    /// Allocations that were served from the pool of freed blocks.
    pub pooled_allocations: u64,
}

fn add_new(known: &mut Vec<String>, texts: Vec<String>) {
    for text in texts {
        if !known.contains(&text) {
            known.push(text);
        }
    }
}

impl Report {
    /// Sets the totals of the report of one process.
    pub fn set_totals(&mut self, totals: Totals) {
        self.requested = totals.requested;
        self.moved = totals.moved;
        self.skipped = totals.skipped;
        self.buffers = totals.buffers;
        self.managed = totals.managed;
        self.saved_seconds = totals.saved_seconds;
        for process in &mut self.processes {
            process.requested = totals.requested;
            process.skipped = totals.skipped;
        }
    }

    /// Adds the reports of other processes, summing the call sites that they share.
    pub fn merge(&mut self, others: impl IntoIterator<Item = Self>) {
        for other in others {
            self.mode = self.mode.max(other.mode);
            self.requested += other.requested;
            self.moved += other.moved;
            self.skipped += other.skipped;
            self.saved_seconds += other.saved_seconds;
            self.modelled |= other.modelled;
            self.buffers.moved += other.buffers.moved;
            self.buffers.confirmed += other.buffers.confirmed;
            self.eager = self.eager.take().or(other.eager);
            self.managed += other.managed;
            add_new(&mut self.unpaged, other.unpaged);
            self.device.copied += other.device.copied;
            self.device.remote_bytes += other.device.remote_bytes;
            self.pass_through = self.pass_through.take().or(other.pass_through);
            self.violations += other.violations;
            self.faults.extend(other.faults);
            add_new(&mut self.warnings, other.warnings);
            self.sites.extend(other.sites);
            self.processes.extend(other.processes);
        }
        self.faults.sort();
        self.faults.dedup();
        site::sum_equal(&mut self.sites);
        self.processes.sort_by_key(|process| process.pid);
    }

    /// Writes the report as JSON.
    pub fn write(&self, path: &Path) -> io::Result<()> {
        let mut text = serde_json::to_vec_pretty(self)?;
        text.push(b'\n');
        std::fs::write(path, text)
    }

    /// A few lines for standard error, each ending in a newline.
    pub fn summary(&self) -> Summary<'_> {
        Summary(self)
    }
}
