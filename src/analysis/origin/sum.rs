//! The origin of a value: the roots that are added and subtracted to make it.

use smallvec::{SmallVec, smallvec};

/// A term of an address. They are ordered from those that surely are pointers to those that surely are not.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Root {
    /// The pointer argument at this offset.
    Pointer(u32),
    /// An address in the code object.
    Image(u64),
    Kernarg,
    /// Memory of the runtime's own.
    Runtime,
    Private,
    Shared,
    /// The eight bytes at this offset of a by-value argument.
    Word(u32),
    /// Any word of the arguments that an index can reach.
    Member,
    /// Such a word that a site picked by an index, with the number of the high dword.
    Picked(u32, u8),
    /// What a site loaded from global memory, with the number of the high dword.
    Loaded(u32, u8),
    /// Something else that was loaded.
    Data,
    /// The null pointer.
    Null,
    /// Something scaled or extended.
    Index,
}

impl Root {
    /// Whether it surely is a pointer, so that what is added to it is not.
    pub fn is_certain(self) -> bool {
        self <= Self::Shared
    }

    /// Whether it may be a pointer.
    pub fn is_candidate(self) -> bool {
        self < Self::Null
    }

    pub fn is_loaded(self) -> bool {
        matches!(self, Self::Loaded(..) | Self::Data)
    }

    /// Whether the difference of the two is a distance within one object, as the length of a string is.
    fn cancels(self, other: Self) -> bool {
        match self {
            Self::Pointer(_) | Self::Word(_) => self == other,
            Self::Image(_) => matches!(other, Self::Image(_)),
            _ => false,
        }
    }

    /// The same, without the site that loaded it.
    fn without_site(self) -> Self {
        match self {
            Self::Picked(..) => Self::Member,
            Self::Loaded(..) => Self::Data,
            _ => self,
        }
    }
}

/// The roots that are added and subtracted in one way of making a value. Each list is sorted.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Sum {
    pub plus: SmallVec<[Root; 2]>,
    pub minus: SmallVec<[Root; 1]>,
}

impl Sum {
    pub(super) fn of(root: Root) -> Self {
        Self { plus: smallvec![root], minus: SmallVec::new() }
    }

    /// Whether it is just `root`, give or take offsets.
    pub fn is_within(&self, root: Root) -> bool {
        self.plus.first() == Some(&root)
            && self.plus.iter().chain(&self.minus).all(|&other| other == root || !other.is_certain())
    }

    pub fn has_candidate(&self) -> bool {
        self.plus.first().is_some_and(|root| root.is_candidate())
    }

    /// Whether it has a candidate, or is null.
    pub(super) fn has_origin(&self) -> bool {
        self.has_candidate() || self.is_within(Root::Null)
    }

    /// `self + other`, or `self - other`.
    pub(super) fn combine(&self, other: &Self, subtract: bool) -> Self {
        let added: &[Root] = if subtract { &other.minus } else { &other.plus };
        let subtracted: &[Root] = if subtract { &other.plus } else { &other.minus };
        let mut sum = self.clone();
        sum.plus.extend_from_slice(added);
        if self.plus.is_empty() || other.plus.is_empty() {
            // A term without an origin may be the pointer, so the sum is not just an index.
            sum.plus.retain(|root| root.is_candidate());
        }
        sum.minus.extend(subtracted.iter().filter(|root| root.is_candidate()).map(|root| root.without_site()));
        sum.cancel();
        if sum.plus.iter().any(|root| root.is_certain()) {
            // What is loaded is then an offset, and its table is of no interest.
            for root in sum.plus.iter_mut().filter(|root| root.is_loaded()) {
                *root = Root::Data;
            }
        }
        sum.plus.sort_unstable();
        sum.plus.dedup_by(|next, kept| next == kept || !next.is_candidate());
        sum.minus.sort_unstable();
        sum.minus.dedup();
        sum
    }

    /// Removes the roots that are both added and subtracted.
    fn cancel(&mut self) {
        self.minus.retain(|root| {
            let added_at = self.plus.iter().position(|&added| root.cancels(added));
            if let Some(at) = added_at {
                self.plus.remove(at);
            }
            added_at.is_none()
        });
    }
}
