//! The dynamic symbols of a loaded object.
//!
//! The shim wraps `dlsym`, so it cannot use it to find the real one; and `RTLD_NEXT` would not find HIP from the core,
//! which is loaded after it. Nothing here allocates, since an allocator may call `dlsym` while it starts.

use std::ffi::{CStr, c_char, c_void};
use std::ptr::NonNull;
use std::slice;

use libc::Elf64_Sym;

const DT_HASH: u64 = 4;
const DT_STRTAB: u64 = 5;
const DT_SYMTAB: u64 = 6;
const DT_SONAME: u64 = 14;
const DT_GNU_HASH: u64 = 0x6fff_fef5;
const DT_VERSYM: u64 = 0x6fff_fff0;
const STT_FUNC: u8 = 2;
const HIDDEN_VERSION: u16 = 0x8000;

pub struct Symbols<'a> {
    /// What is added to the addresses in its file.
    pub base: u64,
    /// Empty for the main program.
    pub path: &'a CStr,
    section: *const [u64; 2],
}

impl Symbols<'_> {
    /// # Safety
    /// These are what the loader says of an object that stays mapped while the result lives. The pointers may be null.
    pub unsafe fn new(base: u64, path: *const c_char, dynamic_section: *const [u64; 2]) -> Self {
        // SAFETY: the caller's promise.
        let path = if path.is_null() { c"" } else { unsafe { CStr::from_ptr(path) } };
        Self { base, path, section: dynamic_section }
    }

    /// The library that programs link and preload.
    pub fn is_front(&self) -> bool {
        self.soname().starts_with(b"libhipskip.so")
    }

    /// HIP's runtime, or the simulator's stand-in. Python wheels add a hash to the name.
    pub fn is_runtime(&self) -> bool {
        self.soname().starts_with(b"libamdhip64")
    }

    /// Its soname, or else the name of its file.
    pub fn soname(&self) -> &[u8] {
        let file = || self.path.to_bytes().rsplit(|&byte| byte == b'/').next().unwrap_or_default();
        self.dynamic(DT_SONAME).and_then(|name| self.string(name)).map_or_else(file, CStr::to_bytes)
    }

    /// The default version of a function that it exports.
    pub fn function(&self, name: &CStr) -> Option<*const c_void> {
        let versions = self.table::<u16>(DT_VERSYM);
        self.candidates(name).find_map(|index| {
            let symbol = self.symbol(index)?;
            // SAFETY: the version table has an entry for each symbol.
            let hidden = versions.is_some_and(|versions| unsafe { *versions.add(index) } & HIDDEN_VERSION != 0);
            let defined = symbol.st_shndx != 0 && symbol.st_info & 0xf == STT_FUNC && !hidden;
            (defined && self.string(symbol.st_name.into())? == name)
                .then(|| self.base.wrapping_add(symbol.st_value) as *const c_void)
        })
    }

    /// The symbols that it needs from other objects.
    pub fn imports(&self) -> impl Iterator<Item = &CStr> {
        let undefined = (1..self.symbol_count()).filter_map(|index| self.symbol(index)).filter(|s| s.st_shndx == 0);
        undefined.filter_map(|symbol| self.string(symbol.st_name.into()))
    }

    /// The symbols that might have this name.
    fn candidates(&self, name: &CStr) -> std::ops::Range<usize> {
        let Some(table) = self.gnu_hash() else { return 1..self.symbol_count() };
        let hash = object::elf::gnu_hash(name.to_bytes()) as usize;
        hash.checked_rem(table.buckets.len()).map_or(0..0, |bucket| table.chain(table.buckets[bucket]))
    }

    fn symbol_count(&self) -> usize {
        if let Some(table) = self.gnu_hash() {
            return table.chain(table.buckets.iter().copied().max().unwrap_or(0)).end.max(table.first);
        }
        // SAFETY: the second word of a hash table is the number of symbols.
        self.table::<u32>(DT_HASH).map_or(0, |hash| unsafe { *hash.add(1) } as usize)
    }

    fn gnu_hash(&self) -> Option<GnuHash<'_>> {
        let header = self.table::<[u32; 4]>(DT_GNU_HASH)?;
        // SAFETY: the loader itself reads the table so: a header, a Bloom filter of 64-bit words, buckets, chains.
        unsafe {
            let [buckets, first, bloom, _] = (*header).map(|word| word as usize);
            let start = header.add(1).cast::<u32>().add(2 * bloom);
            Some(GnuHash { first, buckets: slice::from_raw_parts(start, buckets), chains: start.add(buckets) })
        }
    }

    fn symbol(&self, index: usize) -> Option<&Elf64_Sym> {
        // SAFETY: indexes come from the object's own hash table.
        self.table::<Elf64_Sym>(DT_SYMTAB).map(|symbols| unsafe { &*symbols.add(index) })
    }

    fn string(&self, offset: u64) -> Option<&CStr> {
        // SAFETY: offsets come from the object's own tables.
        self.table::<c_char>(DT_STRTAB).map(|strings| unsafe { CStr::from_ptr(strings.add(offset as usize)) })
    }

    /// The loader has made most of these addresses absolute, but not where the section is read-only.
    fn table<T>(&self, tag: u64) -> Option<*const T> {
        let address = self.dynamic(tag)?;
        Some(if address >= self.base { address } else { self.base + address } as *const T)
    }

    fn dynamic(&self, tag: u64) -> Option<u64> {
        let start = NonNull::new(self.section.cast_mut())?;
        // SAFETY: the dynamic section is mapped, and is made of tags with a value each, up to a tag of 0.
        let entries = (0..).map(|index| unsafe { start.add(index).read() });
        entries.take_while(|entry| entry[0] != 0).find(|entry| entry[0] == tag).map(|entry| entry[1])
    }
}

struct GnuHash<'a> {
    /// The first symbol that is hashed.
    first: usize,
    buckets: &'a [u32],
    chains: *const u32,
}

impl GnuHash<'_> {
    /// The symbols of the bucket that starts at `start`.
    fn chain(&self, start: u32) -> std::ops::Range<usize> {
        let start = start as usize;
        if start < self.first.max(1) {
            return 0..0;
        }
        // SAFETY: there is a word for each hashed symbol, and the last of every chain is odd.
        let length = (start - self.first..).take_while(|&index| unsafe { *self.chains.add(index) } & 1 == 0).count();
        start..start + length + 1
    }
}
