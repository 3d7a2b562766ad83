//! Compressed offload bundles. They are unpacked as a stream, and only the entries asked for are kept.

use std::io::{self, BufRead, Read};

use super::bundle::{Index, Slot};
use super::extent::Fields;
use crate::code::error::{Result, foreign, malformed, truncated, unsupported, within_limit};
use crate::code::{Bytes, Format, limits};

pub(super) const MAGIC: &[u8] = b"CCOB";

const PART: &str = "a compressed bundle";

#[derive(Clone, Copy, Debug)]
enum Method {
    Zlib,
    Zstd,
}

/// The head of a compressed bundle.
#[derive(Clone, Debug)]
pub(super) struct Header {
    method: Method,
    size: usize,
    /// Bytes in the header and the compressed data.
    pub total_size: u64,
    unpacked_size: u64,
}

impl Header {
    pub fn read(reader: &mut dyn BufRead) -> Result<Self> {
        let mut fields = Fields { reader, part: "the header of a compressed bundle" };
        let (_magic, version, method) = (fields.number(4)?, fields.number(2)?, fields.number(2)?);
        let (size, total_size, unpacked_size) = match version {
            1 => (20, None, fields.number(4)?),
            2 => (24, Some(fields.number(4)?), fields.number(4)?),
            3 => (32, Some(fields.number(8)?), fields.number(8)?),
            _ => return Err(unsupported(format_args!("version {version} of compressed bundles"))),
        };
        let _hash = fields.number(8)?;
        let method = match method {
            0 => Method::Zlib,
            1 => Method::Zstd,
            _ => return Err(unsupported(format_args!("compression method {method}"))),
        };
        within_limit("the unpacked size of a bundle", unpacked_size, limits::UNPACKED_BYTES)?;
        let mut header = Self { method, size, total_size: 0, unpacked_size };
        header.total_size = match total_size {
            Some(total) if total < size as u64 => return Err(malformed("compressed bundle: its size is too small")),
            Some(total) => total,
            None => size as u64 + header.measure(reader)?,
        };
        Ok(header)
    }

    /// Version 1 does not say where it ends: only the decompressor can tell.
    fn measure(&self, reader: &mut dyn BufRead) -> Result<u64> {
        let mut counted = reader.take(u64::MAX);
        let mut decoder = self.decoder(&mut counted)?;
        let fields = &mut Fields { reader: &mut decoder, part: PART };
        let index = Index::read(fields.reader)?;
        self.finish(fields, index.size)?;
        drop(decoder);
        Ok(u64::MAX - counted.limit())
    }

    fn decoder<'a>(&self, packed: &'a mut dyn BufRead) -> Result<Box<dyn Read + 'a>> {
        Ok(match self.method {
            Method::Zlib => Box::new(flate2::bufread::ZlibDecoder::new(packed)),
            Method::Zstd => {
                let mut decoder = zstd::Decoder::with_buffer(packed)?.single_frame();
                // clang matches across all targets' code, so its window may be the whole bundle.
                decoder.window_log_max(31)?;
                Box::new(decoder)
            }
        })
    }

    /// Reads from `position` to the end of the stream, which must be where the header says.
    fn finish(&self, fields: &mut Fields<'_>, position: u64) -> Result<()> {
        let rest = self.unpacked_size.checked_sub(position);
        let copied = io::copy(&mut fields.reader.take(rest.unwrap_or(0) + 1), &mut io::sink());
        if Some(copied.map_err(|error| fields.explain(error))?) != rest {
            return Err(malformed(format_args!(
                "compressed bundle: it does not unpack to {} bytes",
                self.unpacked_size
            )));
        }
        Ok(())
    }

    /// Unpacks the entries of `bundle` that are `wanted`. The others come back without bytes.
    pub fn unpack(&self, bundle: &[u8], wanted: &dyn Fn(&Slot) -> bool) -> Result<Vec<(Slot, Option<Bytes>)>> {
        let mut packed = &bundle[self.size..];
        let mut decoder = self.decoder(&mut packed)?;
        let mut fields = Fields { reader: &mut decoder, part: PART };
        let index = Index::read(fields.reader)?;
        if index.end > self.unpacked_size {
            return Err(truncated("an entry of a compressed bundle"));
        }

        let mut entries: Vec<_> = index.slots.iter().map(|&slot| (slot, None)).collect();
        let mut order: Vec<_> = entries.iter_mut().filter(|(slot, _)| wanted(slot)).collect();
        order.sort_by_key(|(slot, _)| slot.offset);
        let mut position = index.size;
        for (slot, bytes) in order {
            let gap = slot.offset.checked_sub(position).ok_or_else(|| malformed("bundle: its entries overlap"))?;
            io::copy(&mut fields.reader.take(gap), &mut io::sink()).map_err(|error| fields.explain(error))?;
            *bytes = Some(read_entry(&mut fields, slot.size)?);
            position = slot.offset + slot.size;
        }
        if position == index.end {
            self.finish(&mut fields, position)?;
        }
        Ok(entries)
    }
}

fn read_entry(fields: &mut Fields<'_>, size: u64) -> Result<Bytes> {
    let mut entry = vec![0; size.min(4) as usize];
    fields.fill(&mut entry)?;
    if Format::of(&entry).is_none() {
        return Err(foreign(super::UNKNOWN_ENTRY));
    }
    let rest = size - entry.len() as u64;
    entry.try_reserve_exact(rest as usize).map_err(io::Error::from)?;
    match fields.reader.take(rest).read_to_end(&mut entry) {
        Ok(count) if count as u64 == rest => Ok(entry.into()),
        Ok(_) => Err(truncated(PART)),
        Err(error) => Err(fields.explain(error)),
    }
}
