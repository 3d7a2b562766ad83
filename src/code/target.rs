//! Processors, their features, and which code runs on which device.

use std::fmt;
use std::str::FromStr;

use super::error::{Cause, Error};

/// A GPU model such as `gfx90a`, or a generic target such as `gfx10-3-generic`.
#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Processor {
    /// The generation: 9 for gfx90a and gfx942, 10 for gfx1030, 11, 12.
    pub major: u8,
    /// The family in the generation: 0 for gfx90a, 4 for gfx942 and gfx9-4-generic, 3 for gfx1030.
    pub minor: u8,
    /// The model in the family: 10 for gfx90a. It is 0 for a generic target.
    pub stepping: u8,
    /// Whether this stands for several models.
    pub generic: bool,
}

/// The setting of `xnack` or `sramecc`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Feature {
    /// Not stated: the code runs either way, or the processor lacks the feature.
    #[default]
    Any,
    /// `-`
    Off,
    /// `+`
    On,
}

/// A processor with its features. It parses from, and displays as, a `gcnArchName`: `gfx942:sramecc+:xnack-`.
#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Target {
    /// The GPU model.
    pub processor: Processor,
    /// Whether memory has error correction.
    pub sramecc: Feature,
    /// Whether page faults are retried.
    pub xnack: Feature,
}

/// `EF_AMDGPU_MACH` values from 0x20 on; an empty name is unassigned.
#[rustfmt::skip]
const MACHINES: [&str; 68] = [
    "gfx600", "gfx601", "gfx700", "gfx701", "gfx702", "gfx703", "gfx704", "",
    "gfx801", "gfx802", "gfx803", "gfx810", "gfx900", "gfx902", "gfx904", "gfx906",
    "gfx908", "gfx909", "gfx90c", "gfx1010", "gfx1011", "gfx1012", "gfx1030", "gfx1031",
    "gfx1032", "gfx1033", "gfx602", "gfx705", "gfx805", "gfx1035", "gfx1034", "gfx90a",
    "gfx940", "gfx1100", "gfx1013", "gfx1150", "gfx1103", "gfx1036", "gfx1101", "gfx1102",
    "gfx1200", "gfx1250", "gfx1151", "gfx941", "gfx942", "", "gfx1201", "gfx950",
    "gfx1310", "gfx9-generic", "gfx10-1-generic", "gfx10-3-generic", "gfx11-generic", "gfx1152", "", "gfx1154",
    "gfx1153", "gfx12-generic", "gfx1251", "gfx12-5-generic", "gfx1172", "gfx1170", "gfx1171", "gfx9-4-generic",
    "", "", "gfx11-7-generic", "gfx13-generic",
];

impl Processor {
    /// MI200.
    pub const GFX90A: Self = Self::model(9, 0, 10);
    /// MI300.
    pub const GFX942: Self = Self::model(9, 4, 2);
    /// RDNA 2.
    pub const GFX1030: Self = Self::model(10, 3, 0);
    /// RDNA 3.
    pub const GFX1100: Self = Self::model(11, 0, 0);
    /// RDNA 4.
    pub const GFX1201: Self = Self::model(12, 0, 1);

    const fn model(major: u8, minor: u8, stepping: u8) -> Self {
        Self { major, minor, stepping, generic: false }
    }

    /// The generic target whose code this model runs too.
    pub fn generic_target(self) -> Option<Self> {
        let minor = match (self.major, self.minor, self.stepping) {
            _ if self.generic => return None,
            (9, 0, 0 | 2 | 4 | 6 | 9 | 12) | (11, 0, 0..=3) | (11, 5, 0..=4) | (12, 0, 0 | 1) | (13, 1, 0) => 0,
            (9, 4, 2) | (9, 5, 0) => 4,
            (10, 1, 0..=3) | (10, 3, 0..=6) | (11, 7, 0..=2) | (12, 5, 0 | 1) => self.minor,
            _ => return None,
        };
        Some(Self { major: self.major, minor, stepping: 0, generic: true })
    }

    /// Whether the hardware sets up scratch itself, so that a kernel gets no registers for that.
    pub fn has_architected_scratch(self) -> bool {
        self.major >= 11 || (self.major == 9 && self.minor >= 4)
    }

    /// Whether the three work-item IDs arrive in `v0`, ten bits each, and not in `v0` to `v2`.
    pub fn packs_workitem_ids(self) -> bool {
        self.major >= 11 || self.has_unified_vgprs()
    }

    /// Whether accumulation registers are carved out of the vector registers: gfx90a and its successors.
    pub fn has_unified_vgprs(self) -> bool {
        self == Self::GFX90A || (self.major == 9 && self.minor >= 4)
    }

    /// Whether each lane's private memory has flat addresses of its own, which other lanes can use too.
    pub fn has_shared_scratch(self) -> bool {
        (self.major, self.minor) == (12, 5)
    }

    /// Whether a launch can group its workgroups in clusters, whose IDs then take the place of theirs.
    pub fn has_clusters(self) -> bool {
        (self.major, self.minor) == (12, 5)
    }

    /// Whether a mode chooses which of four banks of 256 vector registers an instruction names.
    pub fn has_register_banks(self) -> bool {
        (self.major, self.minor) == (12, 5)
    }

    /// Whether its registers and LDS can have error correction.
    pub fn has_sramecc(self) -> bool {
        matches!((self.major, self.minor, self.stepping), (9, 0, 6 | 8 | 10) | (9, 4.., _) | (12, 5, _))
    }

    /// The most bytes of LDS for a workgroup.
    pub fn lds_size(self) -> u32 {
        match (self.major, self.minor) {
            (9, 5) => 160 << 10,
            (12, 5) => 320 << 10,
            _ => 64 << 10,
        }
    }

    fn parse(name: &str) -> Option<Self> {
        let digits = name.strip_prefix("gfx").filter(|digits| digits.is_ascii())?;
        let processor = if let Some(version) = digits.strip_suffix("-generic") {
            let (major, minor) = version.split_once('-').unwrap_or((version, "0"));
            Self { major: major.parse().ok()?, minor: minor.parse().ok()?, stepping: 0, generic: true }
        } else {
            let (major, rest) = digits.split_at(digits.len().checked_sub(2)?);
            let rest = u8::from_str_radix(rest, 16).ok()?;
            Self::model(major.parse().ok()?, rest >> 4, rest & 15)
        };
        (processor.major >= 6).then_some(processor)
    }
}

impl Target {
    /// Whether code built for this target runs on `device`. A feature that either side leaves open matches.
    pub fn runs_on(&self, device: &Target) -> bool {
        self.preference(device).is_some()
    }

    /// How well code for this target suits `device`, if it runs there. Native code beats generic code, and then a
    /// stated feature beats an open one.
    pub(super) fn preference(&self, device: &Target) -> Option<u8> {
        let feature = |code, device| match (code, device) {
            _ if code == device => Some(2),
            (Feature::Any, _) => Some(1),
            (_, Feature::Any) => Some(0),
            _ => None,
        };
        let native = self.processor == device.processor;
        if !native && device.processor.generic_target() != Some(self.processor) {
            return None;
        }
        Some(1 + 8 * u8::from(native) + feature(self.xnack, device.xnack)? + feature(self.sramecc, device.sramecc)?)
    }

    /// The target in the ELF header of a code object of `version`, if the processor is one we know.
    pub(super) fn from_elf_flags(flags: u32, version: u8) -> Option<Self> {
        let processor = Processor::parse(MACHINES.get((flags as usize & 0xff).checked_sub(0x20)?)?)?;
        let field = |shift: u32| [Feature::Any, Feature::Any, Feature::Off, Feature::On][(flags >> shift) as usize & 3];
        // Version 3 has one bit a feature, which is also clear on processors that lack the feature.
        let bit = |mask: u32, supported: bool| match flags & mask {
            0 if supported => Feature::Off,
            0 => Feature::Any,
            _ => Feature::On,
        };
        let Processor { major, minor, stepping, .. } = processor;
        Some(match version {
            ..=3 => Self {
                processor,
                xnack: bit(0x100, matches!((major, minor, stepping), (8, 0, 1) | (8, 1, _) | (9, ..) | (10, 1, _))),
                sramecc: bit(0x200, processor.has_sramecc()),
            },
            _ => Self { processor, xnack: field(8), sramecc: field(10) },
        })
    }
}

impl From<Processor> for Target {
    fn from(processor: Processor) -> Self {
        Self { processor, sramecc: Feature::Any, xnack: Feature::Any }
    }
}

impl FromStr for Target {
    type Err = Error;

    /// Also takes a leading triple, as in `amdgcn-amd-amdhsa--gfx90a:xnack+`.
    fn from_str(text: &str) -> Result<Self, Error> {
        let bad = || Error::from(Cause::BadTarget(text.to_owned()));
        let start = text.find("-gfx").map_or(0, |dash| dash + 1);
        let mut parts = text[start..].split(':');
        let mut target = Self::from(parts.next().and_then(Processor::parse).ok_or_else(bad)?);
        for part in parts {
            match part {
                "xnack+" => target.xnack = Feature::On,
                "xnack-" => target.xnack = Feature::Off,
                "sramecc+" => target.sramecc = Feature::On,
                "sramecc-" => target.sramecc = Feature::Off,
                _ => return Err(bad()),
            }
        }
        Ok(target)
    }
}

impl fmt::Display for Processor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Self { major, minor: 0, generic: true, .. } => write!(f, "gfx{major}-generic"),
            Self { major, minor, generic: true, .. } => write!(f, "gfx{major}-{minor}-generic"),
            Self { major, minor, stepping, .. } => write!(f, "gfx{major}{minor:x}{stepping:x}"),
        }
    }
}

impl fmt::Display for Target {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.processor.fmt(f)?;
        [("sramecc", self.sramecc), ("xnack", self.xnack)].into_iter().try_for_each(|(name, feature)| match feature {
            Feature::Any => Ok(()),
            Feature::Off => write!(f, ":{name}-"),
            Feature::On => write!(f, ":{name}+"),
        })
    }
}

impl fmt::Debug for Processor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl fmt::Debug for Target {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}
