//! The objects that the dynamic loader has mapped, and their dynamic symbols.
//!
//! The shim wraps `dlsym`, so it cannot use it to find the real one; and `RTLD_NEXT` would not find HIP from the core,
//! which is loaded after it. Nothing here allocates, since an allocator may call `dlsym` while it starts.

use std::ffi::{CStr, c_char, c_int, c_void};
use std::{ptr, slice};

use libc::{Elf64_Phdr, Elf64_Sym, dl_phdr_info};

const DT_HASH: u64 = 4;
const DT_STRTAB: u64 = 5;
const DT_SYMTAB: u64 = 6;
const DT_SONAME: u64 = 14;
const DT_GNU_HASH: u64 = 0x6fff_fef5;
const DT_VERSYM: u64 = 0x6fff_fff0;
const STT_FUNC: u8 = 2;
const HIDDEN_VERSION: u16 = 0x8000;

/// One mapped executable or library. The loader keeps it mapped while it is being visited.
pub struct Object<'a> {
    /// What is added to the addresses in its file.
    pub base: u64,
    /// Empty for the main program.
    pub path: &'a CStr,
    /// Grows whenever any object is loaded or unloaded.
    pub generation: u64,
    headers: &'a [Elf64_Phdr],
}

/// Visits the objects in the order in which they were loaded, until `visit` has an answer.
pub fn find_map<T>(mut visit: impl FnMut(&Object<'_>) -> Option<T>) -> Option<T> {
    type Step<'a> = &'a mut dyn FnMut(&Object<'_>) -> bool;
    unsafe extern "C" fn each(info: *mut dl_phdr_info, _: usize, step: *mut c_void) -> c_int {
        // SAFETY: the loader describes a mapped object, and `step` is what `find_map` passed.
        unsafe {
            let info = &*info;
            let object = Object {
                base: info.dlpi_addr,
                path: if info.dlpi_name.is_null() { c"" } else { CStr::from_ptr(info.dlpi_name) },
                generation: info.dlpi_adds + info.dlpi_subs,
                headers: slice::from_raw_parts(info.dlpi_phdr, info.dlpi_phnum.into()),
            };
            (*step.cast::<Step<'_>>())(&object).into()
        }
    }

    let mut answer = None;
    let mut step: Step<'_> = &mut |object| {
        answer = visit(object);
        answer.is_some()
    };
    // SAFETY: `each` takes `step` for what it is, and does not keep it.
    unsafe { libc::dl_iterate_phdr(Some(each), (&raw mut step).cast()) };
    answer
}

/// Visits the object that holds `address`.
pub fn at<T>(address: u64, visit: impl Fn(&Object<'_>) -> T) -> Option<T> {
    find_map(|object| object.contains(address).then(|| visit(object)))
}

impl Object<'_> {
    pub fn contains(&self, address: u64) -> bool {
        let offset = address.wrapping_sub(self.base);
        self.headers.iter().any(|load| load.p_type == libc::PT_LOAD && offset.wrapping_sub(load.p_vaddr) < load.p_memsz)
    }

    /// The library that programs link and preload.
    pub fn is_front(&self) -> bool {
        self.soname().starts_with(b"libhipskip.so")
    }

    /// The library that holds this code.
    pub fn is_core(&self) -> bool {
        self.contains(Self::is_core as *const () as u64)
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
        Some(if self.contains(address) { address } else { self.base.wrapping_add(address) } as *const T)
    }

    fn dynamic(&self, tag: u64) -> Option<u64> {
        let header = self.headers.iter().find(|header| header.p_type == libc::PT_DYNAMIC)?;
        let start = ptr::with_exposed_provenance::<[u64; 2]>(self.base.wrapping_add(header.p_vaddr) as usize);
        // SAFETY: the dynamic section is mapped, and is made of tags with a value each.
        let entries = unsafe { slice::from_raw_parts(start, header.p_memsz as usize / 16) };
        entries.iter().take_while(|entry| entry[0] != 0).find(|entry| entry[0] == tag).map(|entry| entry[1])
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
