//! What the stand-in writes: messages, the text that kernels print, and the files of counters and faults.

use std::collections::BTreeSet;
use std::fmt::Display;
use std::fs::File;
use std::io::{self, Write};
use std::path::Path;
use std::sync::{Mutex, MutexGuard, PoisonError};

use memmap2::MmapMut;

use super::process;
use crate::hip::Status;
use crate::sim::machine::{FaultKind, Outcome};
use crate::sim::runtime::{Counters, Observer};

/// Room for every counter at its largest.
const COUNTERS_BYTES: usize = 512;
/// Violations past these are only counted.
const VIOLATIONS_PRINTED: usize = 20;
/// A bad address this close after an allocation is taken for an overrun of it.
const NEARBY: u64 = 4096;

pub struct Files {
    said: BTreeSet<String>,
    faults: Vec<String>,
    violations: usize,
    /// The file of counters, once it has been asked for. It is mapped and rewritten at each change, so that it is right
    /// however the process ends.
    counters: Option<Option<MmapMut>>,
}

impl Files {
    /// In the child of a `fork`, which counts for itself.
    pub fn leave_to_parent(&mut self) {
        self.counters = None;
        self.faults.clear();
    }
}

pub fn files() -> MutexGuard<'static, Files> {
    static FILES: Mutex<Files> =
        Mutex::new(Files { said: BTreeSet::new(), faults: Vec::new(), violations: 0, counters: None });
    FILES.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Prints a line on the standard error, if that is open.
pub fn say(message: impl Display) {
    let _ = io::stderr().write_all(format!("hipskip simulator: {message}\n").as_bytes());
}

/// Prints a line, unless it has been printed before.
pub fn say_once(message: impl Display) {
    let message = message.to_string();
    if files().said.insert(message.clone()) {
        say(message);
    }
}

/// Prints a fault, once, and leaves it for `hipskip run`, which then fails whatever the program makes of it.
pub fn fail_run(fault: String) {
    say_once(&fault);
    let mut files = files();
    if files.faults.contains(&fault) {
        return;
    }
    if let Some(folder) = std::env::var_os("HIPSKIP_RUN_DIR") {
        let text = serde_json::Value::from(fault.as_str()).to_string();
        if let Err(error) = publish(Path::new(&folder), "fault", text.as_bytes()) {
            say(format_args!("cannot note a fault in {}: {error}", folder.display()));
        }
    }
    files.faults.push(fault);
}

/// The faults of this process so far.
pub fn faults() -> Vec<String> {
    files().faults.clone()
}

/// Names what is refused, once, and returns the code for it.
pub fn unsupported(what: &str) -> Status {
    fail_run(format!("{what} is not supported"));
    Status::NOT_SUPPORTED
}

unsafe extern "C" {
    static stdout: *mut libc::FILE;
    static stderr: *mut libc::FILE;
}

/// Goes through C's own buffer, as ROCm does, so that the text keeps its place among the program's.
fn print(text: &[u8], error: bool) {
    if !text.is_empty() {
        // SAFETY: the streams are the C library's, and the text is a slice.
        unsafe {
            let file = if error { stderr } else { stdout };
            libc::fwrite(text.as_ptr().cast(), 1, text.len(), file);
            libc::fflush(file);
        }
    }
}

fn encode(counters: &Counters) -> [u8; COUNTERS_BYTES] {
    let mut text = [b' '; COUNTERS_BYTES];
    serde_json::to_writer(text.as_mut_slice(), counters).expect("the counters fit");
    text
}

/// Creates `KIND-ID.json` in the run's folder.
fn publish(folder: &Path, kind: &str, json: &[u8]) -> io::Result<File> {
    // It takes its name only once it holds JSON, in case the command looks while the process lives.
    let mut draft = tempfile::Builder::new().prefix(".draft-").rand_bytes(12).tempfile_in(folder)?;
    draft.write_all(json)?;
    let unique = draft.path().file_name().unwrap_or_default().to_string_lossy().replace(".draft-", "");
    Ok(draft.persist(folder.join(format!("{kind}-{unique}.json")))?)
}

fn create_counters(folder: &Path) -> io::Result<MmapMut> {
    let file = publish(folder, "device", &encode(&Counters::default()))?;
    // SAFETY: only this process writes the file.
    unsafe { MmapMut::map_mut(&file) }
}

/// What a user needs to know about the faults that a GPU would often let pass.
fn advice(fault: &FaultKind) -> Option<String> {
    match *fault {
        FaultKind::Access { address, size, .. } => {
            let memory = process::started()?.runtime.memory();
            let region = (address.saturating_sub(NEARBY)..=address).rev().find_map(|at| memory.find(at))?;
            let offset = address - region.start;
            (offset + u64::from(size) > region.size)
                .then(|| format!("that is at offset {offset} of an allocation of {} bytes", region.size))
        }
        FaultKind::Stack { .. } => Some("recursion and indirect calls may need a larger hipLimitStackSize".into()),
        FaultKind::InstructionLimit(_) => Some("if the kernel is only slow, raise HIPSKIP_SIM_LIMIT".into()),
        _ => None,
    }
}

#[derive(Debug)]
pub struct Reporter;

impl Observer for Reporter {
    fn dispatched(&self, outcome: &Outcome) {
        print(&outcome.stdout, false);
        print(&outcome.stderr, true);
        if let Some(fault) = &outcome.fault {
            let advice = advice(&fault.kind).map(|advice| format!("; {advice}"));
            fail_run(format!("{fault}{}", advice.unwrap_or_default()));
        }
        for violation in &outcome.violations {
            let mut files = files();
            files.violations += 1;
            if files.violations <= VIOLATIONS_PRINTED {
                say(format_args!("violation: {violation}"));
            }
        }
    }

    fn failed(&self, status: Status) {
        fail_run(match status {
            Status::ILLEGAL_ADDRESS => "a copy or a fill ran after its memory was freed".into(),
            _ => format!("queued work failed with {}", status.name().to_string_lossy()),
        });
    }

    fn counted(&self, counters: &Counters) {
        let mut files = files();
        let file = files.counters.get_or_insert_with(|| {
            let folder = std::env::var_os("HIPSKIP_RUN_DIR")?;
            let complain = |error: &io::Error| say(format_args!("cannot count into {}: {error}", folder.display()));
            create_counters(Path::new(&folder)).inspect_err(complain).ok()
        });
        if let Some(file) = file {
            file.copy_from_slice(&encode(counters));
        }
    }
}
