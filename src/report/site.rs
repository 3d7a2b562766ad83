//! One call site's bytes, and why those that moved had to.

use std::cmp::Reverse;
use std::fmt;

use serde::{Deserialize, Serialize};

use super::kept::Kept;
use super::names::short_name;
use super::stack::CodeAddress;
use crate::code::Plain;
use crate::plan::Direction;

/// A place in the program that copies in one direction.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Site {
    /// The HIP function that it calls. For a buffer, the kernel or call that the bytes moved for, or `the host`.
    pub call: String,
    /// The buffer, unless the copies are the program's own.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub buffer: Option<String>,
    /// Which way it copies.
    pub direction: Direction,
    /// The executable or library that holds it.
    pub object: String,
    /// The address of the call in that file, as `addr2line` takes it.
    pub address: u64,
    /// Where the call stands in the source.
    #[serde(flatten)]
    pub frame: Frame,
    /// The functions that it was inlined into, innermost first.
    pub inlined_into: Vec<Frame>,
    /// The calls that led to it, innermost first, until the program's own has been found among them.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub stack: Vec<CodeAddress>,
    /// How often it ran.
    pub calls: u64,
    /// What it asked to copy.
    pub requested_bytes: u64,
    /// What was passed on to the runtime.
    pub moved_bytes: u64,
    /// What was skipped.
    pub skipped_bytes: u64,
    /// What skipping saved here, less what comparing cost. It is negative if that was more.
    pub saved_seconds: f64,
    /// Why the rest was not, most bytes first.
    pub kept: Vec<Kept>,
    /// Uploaded bytes that a kernel overwrote before anything read them.
    pub overwritten: Vec<Overwritten>,
}

/// A place in the source, as far as the program's symbols and debug information tell.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Frame {
    /// The demangled function.
    pub function: Option<String>,
    /// The source file.
    pub file: Option<String>,
    /// The line in it.
    pub line: Option<u32>,
}

/// Bytes that a [`Site`] uploaded in vain.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Overwritten {
    /// How many bytes.
    pub bytes: u64,
    /// The demangled kernel that overwrote them.
    pub kernel: String,
    /// The index of the argument that it wrote through, from 0.
    pub argument: Option<usize>,
}

impl Site {
    fn identity(&self) -> impl Ord {
        (&self.stack, &self.object, self.address, self.frame.line, self.direction, &self.call, &self.buffer)
    }
}

/// Folds the entries of one place into one, and puts everything in order of bytes.
pub(super) fn sum_equal(sites: &mut Vec<Site>) {
    sites.sort_by(|a, b| a.identity().cmp(&b.identity()));
    sites.dedup_by(|site, sum| {
        let same = site.identity() == sum.identity();
        if same {
            sum.calls += site.calls;
            sum.requested_bytes += site.requested_bytes;
            sum.moved_bytes += site.moved_bytes;
            sum.skipped_bytes += site.skipped_bytes;
            sum.saved_seconds += site.saved_seconds;
            sum.kept.append(&mut site.kept);
            sum.overwritten.append(&mut site.overwritten);
        }
        same
    });
    for site in sites.iter_mut() {
        sum_bytes(&mut site.kept, |kept| (kept.reason, kept.why.clone()), |kept| &mut kept.bytes);
        sum_bytes(&mut site.overwritten, |dead| (dead.kernel.clone(), dead.argument), |dead| &mut dead.bytes);
        site.kept.sort_by_key(|kept| Reverse(kept.bytes));
        site.overwritten.sort_by_key(|dead| Reverse(dead.bytes));
    }
    sites.sort_by_key(|site| Reverse(site.requested_bytes));
}

fn sum_bytes<T, K: Ord>(items: &mut Vec<T>, key: fn(&T) -> K, bytes: fn(&mut T) -> &mut u64) {
    items.sort_by_cached_key(key);
    items.dedup_by(|item, sum| {
        let same = key(item) == key(sum);
        if same {
            *bytes(sum) += *bytes(item);
        }
        same
    });
}

fn file_name(path: &str) -> Plain<'_> {
    Plain(path.rsplit('/').next().unwrap_or(path))
}

/// The shortest text that finds the place: `file:line`, else the function, else the address.
impl fmt::Display for Site {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut lines = [&self.frame]
            .into_iter()
            .chain(&self.inlined_into)
            .filter_map(|frame| Some((file_name(frame.file.as_ref()?), frame.line?)));
        if let Some((file, line)) = lines.next() {
            write!(f, "{file}:{line}")?;
            return lines.next().map_or(Ok(()), |(file, line)| write!(f, " from {file}:{line}"));
        }
        if self.object.is_empty() && self.address == 0 {
            return write!(f, "{}", Plain(&self.call));
        }
        if let Some(function) = &self.frame.function {
            write!(f, "{} in ", Plain(&short_name(function)))?;
        }
        write!(f, "{}+{:#x}", file_name(&self.object), self.address)
    }
}
