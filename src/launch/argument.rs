//! What a kernel can be given.

use std::any::TypeId;

use bytemuck::{NoUninit, Pod};

use super::buffer::Buffer;
use super::number::Number;
use super::plain::Plain;
use super::pointer::DevicePtr;

/// What a kernel can be given: a [`Buffer`], a [`Plain`] or a [`DevicePtr`] for a pointer, and for anything else a
/// number or a `#[repr(C)]` struct that is [`Pod`].
pub trait Arg: sealed::Pack {}

impl<T: sealed::Pack> Arg for T {}

pub(super) mod sealed {
    use super::Number;

    /// What an argument is. The type is that of the value, or of the memory's elements.
    #[derive(Debug, Clone, Copy, PartialEq, Eq)]
    pub enum Given {
        Value { size: usize, number: Number, type_name: &'static str },
        Pointer,
        Memory { context: usize, number: Number, type_name: &'static str },
    }

    /// The only kind of place that an argument is sure to suit, in one word, so that checking it is one comparison.
    #[derive(Debug, Clone, Copy, PartialEq, Eq)]
    pub struct Tag(usize);

    impl Tag {
        /// No argument has it.
        pub const NONE: Self = Self(usize::MAX);
        /// Addresses and sizes leave the top byte free.
        const NUMBER_SHIFT: u32 = usize::BITS - 8;

        /// `place` is the context's id for memory, and the size for a value.
        #[inline(always)]
        pub fn new(place: usize, number: Number) -> Self {
            Self(place | (number as usize) << Self::NUMBER_SHIFT)
        }

        /// The bits that have to agree for a parameter that takes `number`.
        pub fn significant(number: Number) -> Self {
            Self(if number == Number::Other { (1 << Self::NUMBER_SHIFT) - 1 } else { usize::MAX })
        }

        #[inline(always)]
        pub fn matches(self, expected: Self, significant: Self) -> bool {
            self.0 & significant.0 == expected.0
        }
    }

    pub trait Pack {
        /// Its bytes if they fit in a word, and its tag.
        fn word(&self) -> (u64, Tag);

        /// Fills `place`, and says whether it was the right one. `context` is given if it takes a pointer.
        fn pack(&self, place: &mut [u8], context: Option<usize>) -> bool;

        fn given(&self) -> Given;
    }

    impl Given {
        pub fn number(self) -> Number {
            match self {
                Self::Value { number, .. } | Self::Memory { number, .. } => number,
                Self::Pointer => Number::Other,
            }
        }
    }
}

use sealed::{Given, Pack, Tag};

#[inline]
fn copy(place: &mut [u8], bytes: &[u8], suits: bool) -> bool {
    let fits = suits && place.len() == bytes.len();
    if fits {
        place.copy_from_slice(bytes);
    }
    fits
}

fn is_pointer<T: 'static>() -> bool {
    TypeId::of::<T>() == TypeId::of::<DevicePtr>()
}

impl<T: NoUninit> Pack for T {
    fn word(&self) -> (u64, Tag) {
        let mut word = [0; 8];
        let bytes = bytemuck::bytes_of(self);
        let Some(low) = word.get_mut(..bytes.len()) else { return (0, Tag::new(0, Number::Other)) };
        low.copy_from_slice(bytes);
        (u64::from_ne_bytes(word), Tag::new(bytes.len(), Number::of::<T>()))
    }

    fn pack(&self, place: &mut [u8], context: Option<usize>) -> bool {
        copy(place, bytemuck::bytes_of(self), context.is_none() || is_pointer::<T>())
    }

    fn given(&self) -> Given {
        if is_pointer::<T>() {
            Given::Pointer
        } else {
            Given::Value { size: size_of::<T>(), number: Number::of::<T>(), type_name: std::any::type_name::<T>() }
        }
    }
}

macro_rules! memory {
    ($($type:ty),*) => {$(
        impl<T: Pod> Pack for $type {
            fn word(&self) -> (u64, Tag) {
                (self.address, Tag::new(self.context_id, Number::of::<T>()))
            }

            fn pack(&self, place: &mut [u8], context: Option<usize>) -> bool {
                copy(place, &self.address.to_le_bytes(), context == Some(self.context_id))
            }

            fn given(&self) -> Given {
                Given::Memory { context: self.context_id, number: Number::of::<T>(), type_name: std::any::type_name::<T>() }
            }
        }
    )*};
}

memory!(Buffer<T>, &Buffer<T>, Plain<T>, &Plain<T>);
