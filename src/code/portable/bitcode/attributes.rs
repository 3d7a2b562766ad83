//! The attributes of functions and of their parameters.

use llvm_bitcode::schema::values::AttrKind;
use rustc_hash::FxHashMap;

use super::stream::{Record, text};
use crate::code::error::{Result, malformed, unsupported};
use crate::code::portable::types::TypeId;
use crate::code::{Feature, Target, Usage};

/// The place of the function's own attributes. Parameters count from 1.
pub(super) const FUNCTION: u64 = u32::MAX as u64;

/// What the attributes of one place say.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Group {
    /// What is not done through the parameter, or by the function through any of its parameters.
    pub denied: Usage,
    /// What the function does not do to any other memory of the program.
    pub denied_elsewhere: Usage,
    pub no_alias: bool,
    pub align: Option<u64>,
    pub referent: Option<TypeId>,
    pub no_flat_scratch: bool,
    pub max_workgroup_size: Option<u32>,
}

#[derive(Default)]
pub(super) struct Attributes {
    /// By ID, each with its place.
    groups: FxHashMap<u64, (u64, Group)>,
    /// By list and place. Lists count from 1.
    placed: FxHashMap<(u64, u64), Group>,
    lists: u64,
    /// The first GPU that a function names.
    pub target: Option<Target>,
}

impl Attributes {
    pub fn get(&self, list: u64, place: u64) -> Group {
        self.placed.get(&(list, place)).copied().unwrap_or_default()
    }

    /// Groups come before the lists that name them.
    pub fn add_list(&mut self, record: &Record<'_>) -> Result<()> {
        self.lists += 1;
        for id in &record.fields {
            let &(place, group) = self.groups.get(id).ok_or_else(|| malformed("bitcode: no such attribute group"))?;
            self.placed.insert((self.lists, place), group);
        }
        Ok(())
    }

    pub fn add_group(&mut self, record: &Record<'_>) -> Result<()> {
        let mut group = Group::default();
        let mut target = None::<Target>;
        let mut features = String::new();
        let mut fields = Fields(record.tail(2));
        while !fields.0.is_empty() {
            match fields.next()? {
                0 | 5 => group.apply(fields.next()?, 0),
                1 | 6 => group.apply(fields.next()?, fields.next()?),
                3 => group.no_flat_scratch |= fields.text()? == "amdgpu-no-flat-scratch-init",
                4 => match (fields.text()?.as_str(), fields.text()?) {
                    ("amdgpu-no-flat-scratch-init", _) => group.no_flat_scratch = true,
                    ("amdgpu-flat-work-group-size", sizes) => {
                        group.max_workgroup_size = sizes.split_once(',').and_then(|(_, max)| max.trim().parse().ok());
                    }
                    ("target-cpu", name) => target = name.parse().ok(),
                    ("target-features", list) => features = list,
                    _ => {}
                },
                kind @ (7 | 8) => {
                    let _key = fields.next()?;
                    let count = if kind == 8 { fields.next()? } else { 1 };
                    let bits = fields.next()?;
                    (0..count).try_for_each(|_| fields.skip_range(bits))?;
                }
                kind => return Err(unsupported(format_args!("bitcode attribute encoding {kind}"))),
            }
        }
        if let Some(target) = &mut target {
            for feature in features.split(',') {
                match feature {
                    "+xnack" => target.xnack = Feature::On,
                    "-xnack" => target.xnack = Feature::Off,
                    "+sramecc" => target.sramecc = Feature::On,
                    "-sramecc" => target.sramecc = Feature::Off,
                    _ => {}
                }
            }
        }
        self.target = self.target.or(target);
        self.groups.insert(record.field(0)?, (record.field(1)?, group));
        Ok(())
    }
}

impl Group {
    fn apply(&mut self, key: u64, value: u64) {
        let all = Usage::READ | Usage::WRITE;
        let mut deny =
            |usage| (self.denied, self.denied_elsewhere) = (self.denied | usage, self.denied_elsewhere | usage);
        let Some(kind) = u8::try_from(key).ok().and_then(|key| AttrKind::try_from(key).ok()) else { return };
        match kind {
            AttrKind::ReadNone | AttrKind::InaccessibleMemOnly => deny(all),
            AttrKind::ReadOnly => deny(Usage::WRITE),
            AttrKind::WriteOnly => deny(Usage::READ),
            AttrKind::ArgMemOnly | AttrKind::InaccessibleMemOrArgMemOnly => self.denied_elsewhere = all,
            AttrKind::NoCapture => self.denied |= Usage::ESCAPES,
            AttrKind::Captures if value == 0 => self.denied |= Usage::ESCAPES,
            AttrKind::NoAlias => self.no_alias = true,
            AttrKind::Alignment => self.align = Some(value),
            AttrKind::ByRef | AttrKind::ByVal => self.referent = Some(value as TypeId),
            // Two bits, read and write, for each place: arguments, inaccessible memory, then others that vary with
            // the version in the top byte.
            AttrKind::Memory => {
                let allowed = |bits: u64| Usage::from_bits_truncate(bits as u8 & 3);
                self.denied |= all - allowed(value);
                self.denied_elsewhere |= all - (2..28).map(|place| allowed(value >> (2 * place))).collect();
            }
            _ => {}
        }
    }
}

struct Fields<'a>(&'a [u64]);

impl Fields<'_> {
    fn next(&mut self) -> Result<u64> {
        self.0.split_off_first().copied().ok_or_else(|| malformed("bitcode: an attribute is cut short"))
    }

    fn text(&mut self) -> Result<String> {
        let length = self.0.iter().take_while(|&&character| character != 0).count();
        let text = text(self.0.split_off(..length).unwrap_or_default());
        self.next().map(|_| text)
    }

    fn skip_range(&mut self, bits: u64) -> Result<()> {
        let words = if bits > 64 { self.next().map(|counts| (counts & 0xffff_ffff) + (counts >> 32))? } else { 2 };
        (0..words).try_for_each(|_| self.next().map(drop))
    }
}
