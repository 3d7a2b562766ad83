//! A timeline in the Trace Event format, which Perfetto opens.

use std::fs::File;
use std::io::{self, BufRead, BufReader, BufWriter, Write};
use std::path::Path;

use serde::Serialize;

/// One event. The short names are the format's.
#[derive(Debug, Serialize)]
pub struct TraceEvent<'a> {
    /// What the slice is called.
    pub name: &'a str,
    /// Its category.
    pub cat: &'a str,
    /// `X` for a slice, `C` for a counter, `M` for a name.
    pub ph: char,
    /// When it began, in microseconds.
    pub ts: f64,
    /// How long it took, in microseconds.
    pub dur: f64,
    /// The process.
    pub pid: u32,
    /// The thread.
    pub tid: u32,
    /// What is shown when the slice is selected.
    pub args: serde_json::Value,
}

impl TraceEvent<'_> {
    /// Appends the event to a process's trace file.
    pub fn write_line(&self, mut file: impl Write) -> io::Result<()> {
        serde_json::to_writer(&mut file, self)?;
        file.write_all(b"\n")
    }
}

/// Writes the events of all the processes that left theirs in `folder` as one trace.
pub fn merge_traces(folder: &Path, trace: &Path) -> io::Result<()> {
    let mut out = BufWriter::new(File::create(trace)?);
    out.write_all(br#"{"displayTimeUnit":"ns","traceEvents":["#)?;
    let (mut line, mut separator) = (Vec::new(), "\n");
    for path in super::folder::files(folder, "trace-")? {
        let mut events = BufReader::new(File::open(path)?);
        // A process that was killed may have left half a line.
        while events.read_until(b'\n', &mut line)? > 0 && line.pop() == Some(b'\n') {
            out.write_all(separator.as_bytes())?;
            out.write_all(&line)?;
            separator = ",\n";
            line.clear();
        }
        line.clear();
    }
    out.write_all(b"\n]}\n")?;
    out.flush()
}
