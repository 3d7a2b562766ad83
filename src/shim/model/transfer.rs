//! A copy between host and device, and where its bytes lie on each side.
//!
//! Pieces of a copy are named by offsets that count only the bytes copied, as if its rows had no gaps between them.

use std::ops::Range;

use super::cost::Route;
use super::repeats::Place;
use crate::hip::Stream;
use crate::plan::StreamId;
use crate::shim::system::runtime::Rows;

/// Each row costs a fact of its own, so a copy with more is forwarded.
pub const MOST_ROWS: u64 = 1 << 16;

/// A copy between host memory and shadowable device memory that the runtime is sure to accept.
#[derive(Clone, Debug)]
pub struct Transfer {
    pub route: Route,
    /// From its first byte to its last, with any gaps.
    pub device: Range<u64>,
    pub host: u64,
    pub rows: Rows,
    pub allocation: Range<u64>,
    pub place: Place,
    pub stream: Stream,
    pub lane: StreamId,
    /// The host's bytes are touched when the stream gets there, not before the call returns.
    pub queued: bool,
}

/// A piece within one row. Adding one of its offsets to `host` or `device` gives that byte's address.
#[derive(Clone, Debug)]
pub struct Run {
    pub offsets: Range<u64>,
    pub host: u64,
    pub device: u64,
}

impl Run {
    pub fn on_device(&self) -> Range<u64> {
        self.device + self.offsets.start..self.device + self.offsets.end
    }
}

impl Transfer {
    pub fn length(&self) -> u64 {
        self.rows.width * self.rows.count
    }

    /// The host's bytes, with any gaps.
    pub fn on_host(&self) -> Range<u64> {
        self.host..self.row(self.rows.count - 1).host + self.length()
    }

    pub fn row(&self, index: u64) -> Run {
        let Rows { width, host_pitch, device_pitch, .. } = self.rows;
        Run {
            offsets: index * width..(index + 1) * width,
            host: self.host + index * (host_pitch - width),
            device: self.device.start + index * (device_pitch - width),
        }
    }

    /// `piece`, cut at the ends of rows.
    pub fn runs(&self, piece: &Range<u64>) -> impl Iterator<Item = Run> {
        let (piece, width) = (piece.clone(), self.rows.width);
        (piece.start / width..piece.end.div_ceil(width)).map(move |index| {
            let row = self.row(index);
            Run { offsets: crate::plan::intersection(&row.offsets, &piece), ..row }
        })
    }

    /// The device's bytes of `piece`, with the gaps between them.
    pub fn hull(&self, piece: &Range<u64>) -> Range<u64> {
        let address = |offset: u64| self.row(offset / self.rows.width).device + offset;
        address(piece.start)..address(piece.end - 1) + 1
    }

    /// `piece` as the end of a row, whole rows and the start of a row: each with its first device address, its width and
    /// its number of rows.
    pub fn rectangles(&self, piece: &Range<u64>) -> impl Iterator<Item = (u64, u64, u64)> {
        let width = self.rows.width;
        let first_whole = piece.start.next_multiple_of(width).min(piece.end);
        let past_whole = (piece.end - piece.end % width).max(first_whole);
        let parts = [piece.start..first_whole, first_whole..past_whole, past_whole..piece.end];
        parts.into_iter().filter(|part| !part.is_empty()).map(move |part| {
            let length = part.end - part.start;
            (self.hull(&part).start, length.min(width), length.div_ceil(width))
        })
    }
}
