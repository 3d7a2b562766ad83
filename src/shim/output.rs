//! The files that this process leaves: in the run's folder under the command, and otherwise where the user asked.

use std::fs::{self, File};
use std::io::{self, BufWriter, Write};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use memmap2::MmapMut;
use serde_json::{Value, json};

use super::checker;
use super::config::CONFIG;
use crate::report::{self, ProcessFiles, Report, Totals, TraceEvent};

#[derive(Debug)]
pub struct Output {
    /// The folder, if it is this process's own and not the command's.
    scratch: Option<PathBuf>,
    files: ProcessFiles,
    trace: Option<BufWriter<File>>,
}

/// A point in the trace. The clock is the same for all processes of a node.
pub fn now() -> Duration {
    let mut time = libc::timespec { tv_sec: 0, tv_nsec: 0 };
    // SAFETY: it writes one `timespec`.
    unsafe { libc::clock_gettime(libc::CLOCK_MONOTONIC, &mut time) };
    Duration::new(time.tv_sec.cast_unsigned(), time.tv_nsec as u32)
}

/// The path of this process's executable.
pub fn program() -> String {
    std::env::current_exe().map(|path| path.to_string_lossy().into_owned()).unwrap_or_default()
}

impl Output {
    /// `None` if nobody asked for any.
    pub fn open() -> io::Result<Option<Self>> {
        let (folder, scratch) = match &CONFIG.run_dir {
            Some(folder) => (folder.clone(), None),
            None if CONFIG.report.is_none() && CONFIG.trace.is_none() => return Ok(None),
            None => {
                let folder = tempfile::Builder::new().prefix("hipskip-").tempdir()?.keep();
                (folder.clone(), Some(folder))
            }
        };
        let files = ProcessFiles::new(&folder);
        let trace = CONFIG.trace.as_ref().map(|_| File::create(&files.trace)).transpose()?.map(BufWriter::new);
        let mut output = Self { scratch, files, trace };
        output.event("process_name", 'M', Duration::ZERO, Duration::ZERO, json!({ "name": program() }));
        Ok(Some(output))
    }

    pub fn map_totals(&self) -> io::Result<MmapMut> {
        let mut file = File::options().read(true).write(true).create_new(true).open(&self.files.live)?;
        // Written, not just sized, so that a full disk fails here and not as a signal later.
        file.write_all(bytemuck::bytes_of(&Totals::default()))?;
        // SAFETY: the file is this process's own, and is only read by others.
        unsafe { MmapMut::map_mut(&file) }
    }

    pub fn event(&mut self, name: &str, phase: char, start: Duration, length: Duration, args: Value) {
        let microseconds = |time: Duration| time.as_nanos() as f64 / 1000.0;
        // SAFETY: `gettid` has no preconditions.
        let tid = unsafe { libc::gettid() }.cast_unsigned();
        let pid = std::process::id();
        let event = TraceEvent {
            name,
            cat: "hip",
            ph: phase,
            ts: microseconds(start),
            dur: microseconds(length),
            pid,
            tid,
            args,
        };
        if let Some(Err(error)) = self.trace.as_mut().map(|trace| event.write_line(trace)) {
            complain(&format!("the trace ends early: {error}"));
            self.trace = None;
        }
    }

    pub fn save(&mut self, report: &Report) -> io::Result<()> {
        self.trace.as_mut().map(Write::flush).transpose()?;
        self.files.save(report)
    }

    /// Without the command, writes the user's files. `since` is when this process began, or `None` in a forked child.
    pub fn deliver(&mut self, since: Option<SystemTime>) -> io::Result<()> {
        let Some(folder) = self.scratch.take() else { return Ok(()) };
        let report = CONFIG.report.as_ref().map(|path| {
            let mut report = report::collect(&folder)?;
            report.merge(checker::simulator().map(|simulator| simulator.report()));
            write_own(path, since, |path| report.write(path))
        });
        let trace =
            CONFIG.trace.as_ref().map(|path| write_own(path, since, |path| report::merge_traces(&folder, path)));
        fs::remove_dir_all(folder)?;
        report.transpose().and(trace.transpose()).map(drop)
    }
}

/// Writes to `path`, with `%p` standing for the process ID. A forked child, and a process that finds the file written
/// while it ran, add their ID before the extension instead of replacing another's file.
fn write_own(path: &Path, since: Option<SystemTime>, write: impl Fn(&Path) -> io::Result<()>) -> io::Result<()> {
    let pid = std::process::id().to_string();
    let mut name = path.as_os_str().as_bytes().to_vec();
    let attempt = || {
        if let Some(at) = memchr::memmem::rfind(&name, b"%p") {
            name.splice(at..at + 2, pid.bytes());
            return write(Path::new(&std::ffi::OsString::from_vec(name)));
        }
        if let Some(since) = since {
            let file = File::options().append(true).create(true).open(path)?;
            // Not every shared file system has locks. Without one, two ranks that end together may pick the same name.
            let _ = file.lock();
            let metadata = file.metadata()?;
            if !metadata.is_file() || metadata.len() == 0 || metadata.modified()? < since {
                return write(path);
            }
        }
        write(&path.with_extension(&pid).with_added_extension(path.extension().unwrap_or_default()))
    };
    attempt().map_err(|error| io::Error::new(error.kind(), format!("{}: {error}", path.display())))
}

/// One line on standard error, in one write. A closed stream is no reason to stop the program.
pub fn complain(text: &str) {
    let line = format!("hipskip: {text}\n");
    // SAFETY: the bytes are valid. The standard library's lock is avoided, since a forked child may find it taken.
    unsafe { libc::write(libc::STDERR_FILENO, line.as_ptr().cast(), line.len()) };
}
