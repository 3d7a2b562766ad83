//! Strided blocks of bytes.

use std::ops::Range;

/// Equal runs of bytes at equal distances.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Extent {
    /// The offset of the first run.
    pub start: u64,
    /// Bytes in each run.
    pub width: u64,
    /// Bytes from the start of one run to the start of the next; at least `width`.
    pub pitch: u64,
    /// The number of runs.
    pub count: u64,
}

impl Extent {
    /// One run.
    pub fn of(range: Range<u64>) -> Self {
        let width = range.end.saturating_sub(range.start);
        Self { start: range.start, width, pitch: width, count: 1 }
    }

    /// The runs, in order.
    pub fn runs(self) -> impl Iterator<Item = Range<u64>> {
        (0..self.count).map(move |row| self.start + row * self.pitch).map(move |start| start..start + self.width)
    }

    /// The same bytes in pieces, each of which spans at most `most`.
    pub fn chunks(self, most: u64) -> impl Iterator<Item = Self> {
        let rows_in_chunk = most.saturating_sub(self.width) / self.pitch.max(1) + 1;
        (0..self.count).step_by(rows_in_chunk as usize).flat_map(move |row| {
            (0..self.width).step_by(most as usize).map(move |column| Self {
                start: self.start + row * self.pitch + column,
                width: most.min(self.width - column),
                pitch: self.pitch,
                count: rows_in_chunk.min(self.count - row),
            })
        })
    }

    /// From the first byte to the last.
    pub fn hull(self) -> Range<u64> {
        let span = self.count.checked_sub(1).map_or(0, |more| more * self.pitch + self.width);
        self.start..self.start + span
    }
}

impl From<Range<u64>> for Extent {
    fn from(range: Range<u64>) -> Self {
        Self::of(range.start..range.end.max(range.start))
    }
}
