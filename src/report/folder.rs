//! The files that the processes of a run leave, and their sum.

use std::path::{Path, PathBuf};
use std::time::{SystemTime, UNIX_EPOCH};
use std::{fs, io};

use serde::Deserialize;

use super::{BufferTraffic, DeviceTraffic, ManagedMemory, Mode, Report, Traffic};

/// The counters that a process keeps in a shared mapping of its `.live` file.
#[derive(Clone, Copy, Debug, Default, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(C)]
pub struct Totals {
    /// See [`Report::requested`].
    pub requested: Traffic,
    /// See [`Report::moved`].
    pub moved: Traffic,
    /// See [`Report::skipped`].
    pub skipped: Traffic,
    /// See [`Report::buffers`].
    pub buffers: BufferTraffic,
    /// See [`Report::managed`].
    pub managed: ManagedMemory,
    /// See [`Report::saved_seconds`].
    pub saved_seconds: f64,
}

/// The names of one process's files in a run's folder.
#[derive(Clone, Debug)]
pub struct ProcessFiles {
    /// Its report.
    pub report: PathBuf,
    /// Its [`Totals`].
    pub live: PathBuf,
    /// Its trace events.
    pub trace: PathBuf,
}

impl ProcessFiles {
    /// Fresh names in `folder`. The process ID alone would repeat across `exec`, nodes and containers.
    pub fn new(folder: &Path) -> Self {
        let now = SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default();
        let id = format!("{}-{:x}", std::process::id(), now.as_nanos());
        Self {
            report: folder.join(format!("shim-{id}.json")),
            live: folder.join(format!("shim-{id}.live")),
            trace: folder.join(format!("trace-{id}.json")),
        }
    }

    /// Replaces the process's report, so that a reader never sees half of one.
    pub fn save(&self, report: &Report) -> io::Result<()> {
        let draft = self.report.with_extension("draft");
        report.write(&draft)?;
        fs::rename(draft, &self.report)
    }
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct DeviceFile {
    #[serde(flatten)]
    traffic: DeviceTraffic,
    violations: u64,
}

/// Sums what the processes of a run left in `folder`, and finds the call sites in the programs' debug information.
///
/// Where no shim ran, what was requested is what the simulator counted.
pub fn collect(folder: &Path) -> io::Result<Report> {
    let mut parts = Vec::new();
    for path in files(folder, "shim-")? {
        parts.push(read_process(&path).map_err(|error| naming(&path, &error))?);
    }
    for path in files(folder, "device-")? {
        let device: DeviceFile = read_json(&path).map_err(|error| naming(&path, &error))?;
        parts.push(Report { device: device.traffic, violations: device.violations, ..Report::default() });
    }
    for path in files(folder, "fault-")? {
        let fault = read_json(&path).map_err(|error| naming(&path, &error))?;
        parts.push(Report { faults: vec![fault], ..Report::default() });
    }
    let mut report = Report::default();
    report.merge(parts);
    if report.mode == Mode::Plain {
        report.requested = report.device.copied;
        report.moved = report.device.copied;
    }
    #[cfg(feature = "command")]
    super::symbols::locate(&mut report.sites);
    // Several stacks may lead through one line of the program's.
    super::site::sum_equal(&mut report.sites);
    Ok(report)
}

/// A process that did not reach its exit handlers has left an early report, and newer totals beside it.
fn read_process(path: &Path) -> io::Result<Report> {
    let mut report: Report = read_json(path)?;
    if let Ok(live) = fs::read(path.with_extension("live"))
        && let Ok(totals) = bytemuck::try_pod_read_unaligned::<Totals>(&live)
    {
        report.set_totals(totals);
    }
    Ok(report)
}

fn read_json<T: serde::de::DeserializeOwned>(path: &Path) -> io::Result<T> {
    Ok(serde_json::from_slice(&fs::read(path)?)?)
}

fn naming(path: &Path, error: &io::Error) -> io::Error {
    io::Error::new(error.kind(), format!("{}: {error}", path.display()))
}

/// The JSON files in `folder` whose names start with `prefix`, in order.
pub(super) fn files(folder: &Path, prefix: &str) -> io::Result<Vec<PathBuf>> {
    let mut paths = Vec::new();
    for entry in fs::read_dir(folder).map_err(|error| naming(folder, &error))? {
        let entry = entry?;
        if entry.file_name().to_str().is_some_and(|name| name.starts_with(prefix) && name.ends_with(".json")) {
            paths.push(entry.path());
        }
    }
    paths.sort();
    Ok(paths)
}
