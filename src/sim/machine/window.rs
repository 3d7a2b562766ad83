//! A range of addresses in which every access gets the same answer. Guest code reaches memory only through one.

use std::ops::Range;

use super::launch::Launch;
use super::memory::{MemoryKind, Origin, Permission};
use crate::isa::Backing;

/// What the prediction says of a window.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Verdict {
    /// The host cannot change this memory, so predictions leave it out.
    Exempt,
    Allowed,
    Violation,
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Window {
    pub start: u64,
    pub size: u64,
    /// The start of the region that it lies in.
    pub region: u64,
    /// What to add to an address, wrapping, to get the one at which the machine finds the byte.
    pub displacement: u64,
    pub backing: Backing,
    /// Whether it is host memory, so that accesses cross the link.
    pub remote: bool,
    /// Whether the host's processors may be using atomics on it too.
    pub shared_with_host: bool,
    pub verdict: Verdict,
    /// Whether the accesses are part of the outcome, or of the check on what is surely written.
    pub logged: bool,
    /// Whether accesses have to be shown to the [`Watch`](super::watch::Watch).
    pub watched: bool,
}

impl Window {
    pub const CLOSED: Window = Window {
        start: 0,
        size: 0,
        region: 0,
        displacement: 0,
        backing: Backing::Coarse,
        remote: false,
        shared_with_host: false,
        verdict: Verdict::Exempt,
        logged: false,
        watched: false,
    };

    #[inline(always)]
    pub fn end(&self) -> u64 {
        self.start.wrapping_add(self.size)
    }

    #[inline(always)]
    pub fn holds(&self, address: u64, size: u64) -> bool {
        let offset = address.wrapping_sub(self.start);
        offset < self.size && size <= self.size.wrapping_sub(offset)
    }

    /// Where the machine finds the byte at `address`.
    #[inline(always)]
    pub fn locate(&self, address: u64) -> u64 {
        address.wrapping_add(self.displacement)
    }

    fn within(self, range: Range<u64>) -> Window {
        let start = self.start.max(range.start);
        Window { start, size: self.end().min(range.end) - start, ..self }
    }

    /// The widest window around `address`, if the kernel may access that.
    pub fn find(launch: &Launch<'_>, address: u64, write: bool) -> Option<Window> {
        let given = launch.arguments.range();
        if given.contains(&address) {
            return (!write).then_some(Window { start: given.start, size: given.end - given.start, ..Window::CLOSED });
        }
        let entry = launch.machine.memory.entry(address)?;
        let region = entry.region;
        let own = launch.machine.device;
        let permitted = match (&entry.permissions, region.kind.device()) {
            (Some(permissions), _) => {
                permissions.get(&own) >= Some(if write { &Permission::ReadWrite } else { &Permission::Read })
            }
            (None, Some(other)) => other == own || launch.unreachable_devices.unbounded_shr(other) & 1 == 0,
            (None, None) => true,
        };
        if !permitted {
            return None;
        }
        let backing = match region.kind {
            MemoryKind::Device(_) | MemoryKind::CoarseHost => Backing::Coarse,
            MemoryKind::FineDevice(device) if device == own => Backing::FineDevice,
            MemoryKind::FineDevice(_) | MemoryKind::FineHost => Backing::FineRemote,
        };
        let mut window = Window {
            start: region.start,
            size: region.size,
            region: region.start,
            displacement: entry.displacement,
            backing,
            remote: region.kind.device().is_none(),
            shared_with_host: !matches!(region.kind, MemoryKind::Device(_)),
            verdict: if entry.origin == Origin::Service { Verdict::Exempt } else { Verdict::Allowed },
            ..Window::CLOSED
        };
        window = window.within(entry.fill_untouched(address..address + 1));
        if region.start == launch.module.base() {
            let (range, variable) = launch.module.part_at(address, write)?;
            window =
                Window { verdict: if variable { Verdict::Allowed } else { Verdict::Exempt }, ..window.within(range) };
        }
        if let (Verdict::Allowed, Some(allowed)) = (window.verdict, &launch.allowed[usize::from(write)]) {
            let (range, inside) = super::ranges::stretch_at(allowed, address);
            window =
                Window { verdict: if inside { Verdict::Allowed } else { Verdict::Violation }, ..window.within(range) };
        }
        window.logged =
            window.verdict != Verdict::Exempt && (launch.record || (write && !launch.surely_written.is_empty()));
        Some(window)
    }
}
