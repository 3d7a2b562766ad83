//! One listing or JSON document for the code objects of all files, with failures beside it.

use std::fmt::Display;
use std::io::{self, BufWriter, StdoutLock, Write};

use super::json;
use crate::command::say;

pub(super) struct Output {
    stdout: BufWriter<StdoutLock<'static>>,
    json: bool,
    /// How many code objects have been written.
    pub objects: usize,
    pub failed: bool,
}

impl Output {
    pub fn new(json: bool) -> Self {
        Self { stdout: BufWriter::with_capacity(1 << 16, io::stdout().lock()), json, objects: 0, failed: false }
    }

    pub fn object(&mut self, parts: &[Vec<u8>]) -> io::Result<()> {
        self.stdout.write_all(match (self.json, self.objects) {
            (true, 0) => json::START,
            (true, _) => json::BETWEEN,
            (false, 0) => b"",
            (false, _) => b"\n",
        })?;
        for part in parts {
            self.stdout.write_all(part)?;
        }
        self.objects += 1;
        Ok(())
    }

    pub fn fail(&mut self, error: impl Display) {
        say(error);
        self.failed = true;
    }

    pub fn flush(&mut self) -> io::Result<()> {
        self.stdout.flush()
    }

    pub fn finish(&mut self) -> io::Result<()> {
        if self.json && self.objects > 0 {
            self.stdout.write_all(json::END)?;
        }
        self.flush()
    }
}
