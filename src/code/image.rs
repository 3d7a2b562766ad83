//! A code object as it lies in device memory. Addresses count from where it is loaded.

use std::ops::Range;
use std::sync::OnceLock;

use super::error::{Result, malformed, unsupported};
use super::{Bytes, Target};

/// The segments, symbols and relocations of a code object with machine code.
#[derive(Debug)]
pub struct Image {
    pub(super) target: Target,
    pub(super) version: u8,
    pub(super) linked: bool,
    pub(super) segments: Vec<Segment>,
    /// The part of the writable segments that only relocation writes, such as the GOT and vtables.
    pub(super) relro: Range<u64>,
    pub(super) symbols: Vec<Symbol>,
    pub(super) relocations: Vec<Relocation>,
    /// Indexes into `symbols`, ordered by name.
    pub(super) by_name: OnceLock<Vec<u32>>,
}

/// A loadable segment.
#[derive(Clone, Debug)]
pub struct Segment {
    /// Where it starts.
    pub address: u64,
    /// Its size in memory. Past `bytes` it holds zeros.
    pub size: u64,
    /// Its contents before relocation.
    pub bytes: Bytes,
    /// Where `bytes` lies in the code object's file.
    pub file_offset: u64,
    /// Whether it may be written.
    pub writable: bool,
    /// Whether it holds code.
    pub executable: bool,
}

/// A function or a variable that the object defines.
#[derive(Clone, Debug)]
pub struct Symbol {
    pub(super) name: Bytes,
    /// Where it starts.
    pub address: u64,
    /// Its size in bytes.
    pub size: u64,
    /// What it is.
    pub kind: SymbolKind,
    /// Whether the host can find it by name.
    pub exported: bool,
}

impl Symbol {
    /// The mangled name; empty if it is not UTF-8.
    pub fn name(&self) -> &str {
        str::from_utf8(&self.name).unwrap_or_default()
    }

    /// The addresses that it covers.
    pub fn range(&self) -> Range<u64> {
        self.address..self.address.saturating_add(self.size)
    }
}

/// What a [`Symbol`] stands for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SymbolKind {
    /// A kernel or a device function.
    Function,
    /// A `__device__` or `__constant__` variable, or the compiler's own data.
    Variable,
    /// A kernel descriptor.
    Descriptor,
}

/// A place where the loader writes an address.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Relocation {
    /// The place.
    pub address: u64,
    /// How much of the address goes there.
    pub kind: RelocationKind,
    /// The address in this image that is written, addend included, or the name of a symbol that is not defined here.
    pub target: Result<u64, String>,
}

/// The part of an address that a [`Relocation`] writes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum RelocationKind {
    /// All eight bytes.
    Full,
    /// The low four bytes.
    Low,
    /// The high four bytes.
    High,
}

impl RelocationKind {
    pub(super) fn part(self, address: &[u8; 8]) -> &[u8] {
        match self {
            Self::Full => address,
            Self::Low => &address[..4],
            Self::High => &address[4..],
        }
    }
}

impl Relocation {
    /// The addresses that it writes.
    pub fn range(&self) -> Range<u64> {
        self.address..self.address.saturating_add(if self.kind == RelocationKind::Full { 8 } else { 4 })
    }
}

impl Image {
    /// What the code was built for.
    pub fn target(&self) -> Target {
        self.target
    }

    /// The code object version: 3 or more.
    pub fn version(&self) -> u8 {
        self.version
    }

    /// Whether a runtime can load it. The output of `clang -c` can only be inspected, at addresses that we choose.
    pub fn is_linked(&self) -> bool {
        self.linked
    }

    /// The loadable segments, by rising address. They do not overlap.
    pub fn segments(&self) -> &[Segment] {
        &self.segments
    }

    /// Bytes from address 0 to the end of the last segment.
    pub fn size(&self) -> u64 {
        self.segments.last().map_or(0, |last| last.address + last.size)
    }

    /// The segment that holds `address`.
    pub fn segment_at(&self, address: u64) -> Option<&Segment> {
        let after = self.segments.partition_point(|segment| segment.address <= address);
        self.segments[..after].last().filter(|segment| address - segment.address < segment.size)
    }

    /// The bytes from `address` to the end of its segment's contents, before relocation.
    pub fn bytes_at(&self, address: u64) -> Option<&[u8]> {
        let segment = self.segment_at(address)?;
        segment.bytes.get((address - segment.address) as usize..)
    }

    /// Like [`bytes_at`](Self::bytes_at), but only in an executable segment.
    pub fn code_at(&self, address: u64) -> Option<&[u8]> {
        self.segment_at(address).filter(|segment| segment.executable).and_then(|_| self.bytes_at(address))
    }

    /// Whether no kernel writes `address`. The host still may: `__constant__` variables lie in such memory.
    pub fn is_read_only(&self, address: u64) -> bool {
        self.relro.contains(&address) || self.segment_at(address).is_some_and(|segment| !segment.writable)
    }

    /// The `size` bytes at `address`, if nothing ever changes them: no kernel, no relocation, and no
    /// `hipMemcpyToSymbol`.
    pub fn constant_at(&self, address: u64, size: u64) -> Option<&[u8]> {
        let bytes = self.bytes_at(address)?.get(..size as usize)?;
        let end = address + size;
        let overlaps = |range: Range<u64>| range.start < end && address < range.end;
        let relocated = self.relocations[..self.relocations.partition_point(|r| r.address < end)].last();
        let fixed = self.is_read_only(address)
            && self.is_read_only(end.max(address + 1) - 1)
            && !relocated.is_some_and(|relocation| overlaps(relocation.range()))
            && !self.variables().any(|variable| variable.exported && overlaps(variable.range()));
        fixed.then_some(bytes)
    }

    /// The defined functions, variables and descriptors, by rising address. A stripped object has only those it exports.
    pub fn symbols(&self) -> &[Symbol] {
        &self.symbols
    }

    /// The variables among the [`symbols`](Self::symbols).
    pub fn variables(&self) -> impl Iterator<Item = &Symbol> {
        self.symbols.iter().filter(|symbol| symbol.kind == SymbolKind::Variable)
    }

    /// The symbol with this mangled name; an exported one if there are several.
    pub fn symbol(&self, name: &str) -> Option<&Symbol> {
        let order = self.by_name.get_or_init(|| {
            let mut order: Vec<u32> = (0..self.symbols.len() as u32).collect();
            order.sort_by_key(|&index| (&*self.symbols[index as usize].name, !self.symbols[index as usize].exported));
            order
        });
        let first = order.partition_point(|&index| *self.symbols[index as usize].name < *name.as_bytes());
        Some(&self.symbols[*order.get(first)? as usize]).filter(|symbol| *symbol.name == *name.as_bytes())
    }

    /// The symbol that covers `address`.
    pub fn symbol_at(&self, address: u64) -> Option<&Symbol> {
        let after = self.symbols.partition_point(|symbol| symbol.address <= address);
        self.symbols[..after].iter().rfind(|symbol| symbol.size != 0).filter(|symbol| symbol.range().contains(&address))
    }

    /// The dynamic relocations, by rising address. Each lies inside a segment.
    pub fn relocations(&self) -> &[Relocation] {
        &self.relocations
    }

    /// The relocation that starts at `address`, such as a GOT slot or a function pointer in a table.
    pub fn relocation_at(&self, address: u64) -> Option<&Relocation> {
        self.relocations.binary_search_by_key(&address, |r| r.address).ok().map(|index| &self.relocations[index])
    }

    /// Does the loader's work for an image placed at `base`: calls `write` with the image address and the contents of
    /// each segment, and then of each relocation. All other bytes up to [`size`](Self::size) are to be zero.
    ///
    /// # Errors
    /// The object is not linked, or a relocation needs a symbol that the object does not define.
    pub fn load(&self, base: u64, write: &mut dyn FnMut(u64, &[u8])) -> Result<()> {
        if !self.linked {
            return Err(unsupported("loading a code object that has not been linked"));
        }
        for segment in &self.segments {
            write(segment.address, &segment.bytes);
        }
        for relocation in &self.relocations {
            let target = relocation.target.as_ref();
            let target = target.map_err(|name| malformed(format_args!("code object: `{name}` is not defined")))?;
            let bytes = base.wrapping_add(*target).to_le_bytes();
            write(relocation.address, relocation.kind.part(&bytes));
        }
        Ok(())
    }
}
