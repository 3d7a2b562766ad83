//! What a load from LDS may find: whatever any lane stores, at any time, where the two addresses can meet.
//!
//! Compilers keep structs there whose address a function is given, so this is not only for `__shared__` pointers.

use super::{Origins, Root, Sum};
use crate::analysis::graph::{Flags, Graph, Node, Op, Value, gcd};
use crate::analysis::walk::{SharedAddress, Sink, Site, Trace};
use crate::code::Spaces;

/// How deeply an address is taken apart.
const DEPTH: u32 = 6;
/// The most dwords that a kernel may store for its loads from LDS to be followed.
const STORES: usize = 256;

/// The addresses `phase + k * stride`, for any integer `k`.
#[derive(Clone, Copy)]
pub struct Places {
    stride: u64,
    phase: i32,
}

impl Places {
    const ANY: Self = Self { stride: 1, phase: 0 };

    pub fn at(graph: &mut Graph, address: SharedAddress) -> Self {
        let base = graph.under(address.held, address.lanes);
        Self::of(graph, base, DEPTH).plus(address.offset)
    }

    /// Where a dword of a site lies, if its address leads to LDS.
    pub fn in_site(graph: &mut Graph, site: &Site, dword: u8) -> Self {
        let low = graph.low(site.address);
        Self::of(graph, low, DEPTH).plus(4 * i32::from(dword))
    }

    fn of(graph: &Graph, value: Value, depth: u32) -> Self {
        let part = |value| Self::of(graph, value, depth - 1);
        match graph.node(value) {
            Node::Const(bits) => Self { stride: 0, phase: bits as i32 },
            Node::Binary(Op::Add, a, b) if depth > 0 => {
                let a = part(a);
                let b = part(b);
                Self { stride: gcd(a.stride, b.stride), ..a }.plus(b.phase)
            }
            Node::Binary(Op::Mul, a, b) if depth > 0 => match (part(a), part(b)) {
                (a, Self { stride: 0, phase: factor }) => {
                    // A huge factor divides by overflowing, and then only its low bits tell.
                    let stride = a.stride * u64::from(factor.unsigned_abs());
                    let stride = if stride >> 16 == 0 { stride } else { 1 << stride.trailing_zeros().min(16) };
                    Self { stride, phase: a.phase.wrapping_mul(factor) }
                }
                _ => Self::ANY,
            },
            Node::Select(_, a, b) if depth > 0 => {
                let a = part(a);
                let b = part(b);
                Self { stride: gcd(gcd(a.stride, b.stride), a.phase.abs_diff(b.phase).into()), ..a }
            }
            _ => Self { stride: 1 << graph.bits(value).trailing_zeros().min(16), phase: 0 },
        }
    }

    fn plus(self, offset: i32) -> Self {
        Self { phase: self.phase.wrapping_add(offset), ..self }
    }

    /// Whether a dword at one of these may overlap a dword at one of those, and whether it then is the same dword.
    fn meets(self, other: Self) -> Option<bool> {
        let stride = gcd(self.stride, other.stride);
        let distance = u64::from(self.phase.abs_diff(other.phase));
        let ahead = distance.checked_rem(stride).unwrap_or(distance);
        let nearest = if stride == 0 { ahead } else { ahead.min(stride - ahead) };
        (nearest < 4).then_some(ahead == 0 && !matches!(stride, 1..4))
    }
}

/// A dword that may be stored in LDS.
pub struct Store {
    pub value: Value,
    /// Its flat address, if only the origins of that tell whether it leads there.
    pub flat: Option<Value>,
    places: Places,
    /// Whether the memory then holds just this value.
    whole: bool,
}

/// All such dwords. There are none if following them is not worth the effort, or not possible.
pub fn stores(graph: &mut Graph, trace: &Trace) -> Vec<Store> {
    let may_be_shared = |sink| match sink {
        Sink::Site(site, _) => trace.sites[site].spaces.contains(Spaces::LOCAL),
        Sink::Slot => false,
        Sink::Shared(_) | Sink::Elsewhere => true,
    };
    let stored = || trace.stored.iter().copied().filter(|&(_, sink)| may_be_shared(sink));
    let has_pointer = stored().any(|(value, _)| graph.has(value, Flags::POINTER));
    if !has_pointer || trace.gaps.iter().any(|gap| gap.access.reads()) || stored().count() > STORES {
        return Vec::new();
    }
    let store = |(value, sink)| match sink {
        Sink::Shared(address) => Store { value, flat: None, places: Places::at(graph, address), whole: true },
        Sink::Site(site, dword) => {
            let site = &trace.sites[site];
            let whole = !site.reads && site.bytes >= 4;
            // An atomic's second operand goes to the same place as its first.
            let places = Places::in_site(graph, site, dword % site.bytes.div_ceil(4) as u8);
            Store { value, flat: Some(site.address), places, whole }
        }
        Sink::Slot | Sink::Elsewhere => Store { value, flat: None, places: Places::ANY, whole: false },
    };
    stored().map(store).collect()
}

impl Origins<'_> {
    /// The stores that may overlap a dword at one of `places`, and whether each then is that dword.
    fn meeting(&self, places: Places) -> impl Iterator<Item = (&Store, bool)> {
        let stores = self.shared.iter().flatten().filter_map(move |store| Some((store, store.places.meets(places)?)));
        stores.filter(|(store, _)| !store.flat.is_some_and(|address| self.found[&address].iter().all(is_not_shared)))
    }

    /// The origins of a dword that is loaded from one of `places`.
    pub(super) fn found_in_shared(&self, places: Places) -> Vec<Sum> {
        if self.shared.as_ref().is_none_or(Vec::is_empty) {
            return vec![Sum::of(Root::Data)];
        }
        // Constants are not among the stores.
        let mut sums = vec![Sum::of(Root::Null)];
        for (store, same) in self.meeting(places) {
            let kept = |sum: &Sum| same && store.whole && sum.has_origin();
            let stored = self.found[&store.value].iter();
            sums.extend(stored.map(|sum| if kept(sum) { sum.clone() } else { Sum::of(Root::Data) }));
        }
        sums
    }
}

/// Whether an address is in memory that the host knows, or in scratch.
fn is_not_shared(sum: &Sum) -> bool {
    let elsewhere = |root: &Root| !root.is_loaded() && *root != Root::Shared;
    sum.has_origin() && sum.plus.iter().all(elsewhere)
}
