//! Finding device code in files and in memory.

mod bundle;
mod compressed;
mod extent;
mod scan;

use std::cmp::Reverse;
use std::collections::BTreeSet;
use std::ffi::c_void;
use std::path::Path;
use std::sync::Arc;

use self::bundle::Slot;
use super::error::{Cause, Error, Result, foreign, malformed};
use super::portable::bitcode;
use super::{Bytes, CodeObject, Format, Target, hsaco};

const UNKNOWN_ENTRY: &str = "an entry is not a code object, SPIR-V or bitcode";

/// Anything that holds device code: a code object, an offload bundle, an executable, a library, an object file, an
/// archive, SPIR-V or bitcode. Opening one reads only headers.
#[derive(Clone, Debug)]
pub struct Container {
    name: Arc<str>,
    bytes: Bytes,
    bundles: Vec<Bundle>,
}

/// One translation unit, built for several targets. A bare code object counts as a bundle of one.
#[derive(Clone, Debug)]
pub struct Bundle {
    file: Arc<str>,
    form: Form,
}

#[derive(Clone, Debug)]
enum Form {
    Plain(Bytes, Vec<Slot>),
    Compressed(Bytes, compressed::Header),
    /// Entries that were found one by one.
    Loose(Vec<Entry>),
}

/// The code of one translation unit for one target, not yet read.
#[derive(Clone, Debug)]
pub struct Entry {
    /// The target that it is listed for. SPIR-V has none.
    pub target: Option<Target>,
    /// The form of the code.
    pub format: Format,
    /// The code, unpacked.
    pub bytes: Bytes,
    file: Arc<str>,
}

impl Container {
    /// Opens a file, whatever its name.
    pub fn open(path: impl AsRef<Path>) -> Result<Self> {
        let name = path.as_ref().to_string_lossy();
        Self::from_bytes(Bytes::open(path.as_ref(), scan::has_magic), &name)
    }

    /// Takes bytes in memory: a `Vec<u8>`, or the result of `include_bytes!`. `name` stands for them in errors.
    pub fn new(bytes: impl Into<Bytes>, name: &str) -> Result<Self> {
        Self::from_bytes(Ok(bytes.into()), name)
    }

    fn from_bytes(bytes: Result<Bytes>, name: &str) -> Result<Self> {
        let name: Arc<str> = name.into();
        let bytes = bytes.map_err(|error| error.in_file(&name))?;
        let bundles = scan::bundles(&bytes, &name).map_err(|error| error.in_file(&name))?;
        Ok(Self { name, bytes, bundles })
    }

    /// Borrows an image that has no stated size: what `hipModuleLoadData` gets, or the wrapper that
    /// `__hipRegisterFatBinary` gets. Only its headers are read.
    ///
    /// # Safety
    /// `image` points at a whole image, which stays unchanged for as long as anything made from the result lives.
    pub unsafe fn borrow_image(image: *const c_void, name: &str) -> Result<Self> {
        // SAFETY: the caller's promise stands in for the `'static` lifetime.
        Self::from_bytes(unsafe { extent::find(image.cast()) }.map(Bytes::from), name)
    }

    /// Like [`borrow_image`](Self::borrow_image), but copies the image, which the caller may then free.
    ///
    /// # Safety
    /// `image` points at a whole image.
    pub unsafe fn copy_image(image: *const c_void, name: &str) -> Result<Self> {
        // SAFETY: the caller's promise, and the borrow ends here.
        Self::from_bytes(unsafe { extent::find(image.cast()) }.map(|bytes| bytes.to_vec().into()), name)
    }

    /// The name that errors use.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The whole file or image.
    pub fn bytes(&self) -> &Bytes {
        &self.bytes
    }

    /// The translation units; there is at least one.
    pub fn bundles(&self) -> &[Bundle] {
        &self.bundles
    }

    /// The entry that `device` runs, from each bundle that has one.
    ///
    /// # Errors
    /// [`Cause::WrongTarget`] if no bundle has one.
    pub fn select(&self, device: &Target) -> Result<Vec<Entry>> {
        let (mut chosen, mut others) = (Vec::new(), Vec::new());
        for bundle in &self.bundles {
            chosen.extend(bundle.entries_for(Some(device), &mut others)?.into_iter().next());
        }
        if chosen.is_empty() { Err(wrong_target(device, &others, &self.name)) } else { Ok(chosen) }
    }
}

impl Bundle {
    /// The name of the file, and of the member if that is an archive.
    pub fn file(&self) -> &str {
        &self.file
    }

    /// The entries that hold device code. A compressed bundle is unpacked on each call.
    pub fn entries(&self) -> Result<Vec<Entry>> {
        self.entries_for(None, &mut Vec::new())
    }

    /// Every entry that `device` could run, best first: native code, generic code, SPIR-V, bitcode. Runtimes differ
    /// in which they pick, so what holds for a kernel must hold in each entry that this runtime might.
    ///
    /// # Errors
    /// [`Cause::WrongTarget`] if there is none.
    pub fn candidates(&self, device: &Target) -> Result<Vec<Entry>> {
        let mut others = Vec::new();
        let entries = self.entries_for(Some(device), &mut others)?;
        if entries.is_empty() { Err(wrong_target(device, &others, &self.file)) } else { Ok(entries) }
    }

    /// The first of the [`candidates`](Self::candidates).
    pub fn select(&self, device: &Target) -> Result<Entry> {
        Ok(self.candidates(device)?.swap_remove(0))
    }

    /// The entries that suit `device`, best first, or all. The targets of the rest are added to `others`.
    fn entries_for(&self, device: Option<&Target>, others: &mut Vec<Target>) -> Result<Vec<Entry>> {
        let suits = |target: Option<Target>| target.zip(device).is_none_or(|(target, device)| target.runs_on(device));
        let listed = self.list(&|slot| suits(slot.target), others);
        let mut entries = listed.map_err(|error| error.in_file(&self.file))?;
        others.extend(entries.extract_if(.., |entry| !suits(entry.target)).filter_map(|entry| entry.target));
        if let Some(device) = device {
            let preference = |entry: &Entry| entry.target.and_then(|target| target.preference(device));
            entries.sort_by_key(|entry| (entry.format as u8, Reverse(preference(entry))));
        }
        Ok(entries)
    }

    fn list(&self, wanted: &dyn Fn(&Slot) -> bool, others: &mut Vec<Target>) -> Result<Vec<Entry>> {
        let slots = match &self.form {
            Form::Loose(entries) => return Ok(entries.clone()),
            Form::Compressed(bytes, header) => header.unpack(bytes, wanted)?,
            Form::Plain(bytes, slots) => {
                let data = |slot: &Slot| wanted(slot).then(|| bytes.slice(slot.offset, slot.size, "an entry"));
                slots.iter().map(|slot| Ok((*slot, data(slot).transpose()?))).collect::<Result<_>>()?
            }
        };
        let mut entries = Vec::new();
        for (slot, bytes) in slots {
            match bytes {
                Some(bytes) => entries.push(Entry::new(bytes, slot.target, &self.file)?),
                None => others.extend(slot.target),
            }
        }
        Ok(entries)
    }
}

impl Entry {
    fn new(bytes: Bytes, listed: Option<Target>, file: &Arc<str>) -> Result<Self> {
        let format = Format::of(&bytes).ok_or_else(|| foreign(UNKNOWN_ENTRY))?;
        let target = match (listed, format) {
            (None, Format::Hsaco) => Some(hsaco::target(&bytes)?),
            (None, Format::Bitcode) => bitcode::target(&bytes)?,
            _ => listed,
        };
        Ok(Self { target, format, bytes, file: file.clone() })
    }

    /// Reads the kernels.
    pub fn load(&self) -> Result<CodeObject> {
        let object = CodeObject::read(self.bytes.clone(), self.file.clone())?;
        match self.target.zip(object.image().map(|image| image.target())) {
            Some((listed, built)) if listed.processor != built.processor => {
                Err(malformed(format_args!("bundle: its {listed} entry holds code for {built}")).in_file(&self.file))
            }
            _ => Ok(object),
        }
    }
}

fn wrong_target(device: &Target, others: &[Target], file: &Arc<str>) -> Error {
    let others: BTreeSet<_> = others.iter().collect();
    let available: Vec<_> = others.iter().map(ToString::to_string).collect();
    match available.is_empty() {
        true => Error::from(Cause::NoDeviceCode).in_file(file),
        false => Error::from(Cause::WrongTarget { device: *device, available }).in_file(file),
    }
}
