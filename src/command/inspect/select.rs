//! Which code objects of a file `--arch` stands for.

use std::str::FromStr;

use crate::code::{self, Bundle, Cause, CodeObject, Container, Entry, Format, Plain, Target};
use crate::command::Failure;

/// What HIP calls the target of its SPIR-V.
const HIP_SPIRV: &str = "amdgcnspirv";

/// The value of `--arch`.
#[derive(Clone, Copy, Debug)]
pub(super) enum Arch {
    Device(Target),
    Spirv,
}

impl FromStr for Arch {
    type Err = code::Error;

    fn from_str(text: &str) -> code::Result<Self> {
        if matches!(text, HIP_SPIRV | "spirv") { Ok(Self::Spirv) } else { text.parse().map(Self::Device) }
    }
}

/// A code object, with the name of its target.
pub(super) struct Selected {
    pub object: CodeObject,
    pub target: String,
}

pub(super) struct Selector<'a> {
    pub container: &'a Container,
    arch: Option<Arch>,
}

impl<'a> Selector<'a> {
    pub fn new(container: &'a Container, arch: Option<Arch>) -> Self {
        Self { container, arch }
    }

    /// The entries to show. For a device, that is the one it runs, or each that it may if a feature is left open.
    pub fn choose(&self, bundle: &Bundle) -> Vec<code::Result<Entry>> {
        let chosen = match self.arch {
            None => bundle.entries(),
            Some(Arch::Spirv) => bundle.entries().map(|all| all.into_iter().filter(|e| e.target.is_none()).collect()),
            Some(Arch::Device(device)) => bundle.candidates(&device).map(|mut entries| {
                let rank = |entry: &Entry| (entry.format, entry.target.map(|target| target.processor));
                let best = rank(&entries[0]);
                entries.retain(|entry| rank(entry) == best);
                entries
            }),
        };
        match chosen {
            Ok(entries) => entries.into_iter().map(Ok).collect(),
            Err(error) if matches!(error.cause(), Cause::WrongTarget { .. } | Cause::NoDeviceCode) => Vec::new(),
            Err(error) => vec![Err(error)],
        }
    }

    pub fn load(&self, entry: &Entry) -> code::Result<Selected> {
        let object = entry.load()?;
        let target = match (entry.target.or(object.target()), object.format()) {
            (Some(target), _) => target.to_string(),
            (None, _) if entry.bytes.as_ptr() != self.container.bytes().as_ptr() => HIP_SPIRV.into(),
            (None, Format::Spirv) => "spirv".into(),
            (None, _) => "any".into(),
        };
        Ok(Selected { object, target })
    }

    /// Why nothing was chosen from any bundle.
    pub fn explain_nothing(&self) -> Failure {
        let file = Plain(self.container.name());
        match self.arch {
            Some(Arch::Spirv) => format!("{file}: no code for {HIP_SPIRV}").into(),
            Some(Arch::Device(device)) if let Err(error) = self.container.select(&device) => error.into(),
            _ => format!("{file}: {}", Cause::NoDeviceCode).into(),
        }
    }
}
