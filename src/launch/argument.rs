//! What a kernel can be given.

use std::any::TypeId;

use bytemuck::{NoUninit, Pod};

use super::buffer::Buffer;
use super::plain::Plain;
use super::pointer::DevicePtr;

/// What a kernel can be given: a [`Buffer`], a [`Plain`] or a [`DevicePtr`] for a pointer, and for anything else a
/// number or a `#[repr(C)]` struct that is [`Pod`].
pub trait Arg: sealed::Pack {}

impl<T: sealed::Pack> Arg for T {}

pub(super) mod sealed {
    /// What an argument is.
    #[derive(Debug, Clone, Copy, PartialEq, Eq)]
    pub enum Given {
        Value { size: usize, type_name: &'static str },
        Pointer,
        Memory { context: usize },
    }

    pub trait Pack {
        /// Its bytes if they fit in a word, with a tag for the only place that it is sure to suit: the context's id for
        /// memory, and the size for a value.
        fn word(&self) -> (u64, usize);

        /// Fills `place`, and says whether it was the right one. `context` is given if it takes a pointer.
        fn pack(&self, place: &mut [u8], context: Option<usize>) -> bool;

        fn given(&self) -> Given;
    }
}

use sealed::{Given, Pack};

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
    fn word(&self) -> (u64, usize) {
        let mut word = [0; 8];
        let bytes = bytemuck::bytes_of(self);
        let Some(low) = word.get_mut(..bytes.len()) else { return (0, 0) };
        low.copy_from_slice(bytes);
        (u64::from_ne_bytes(word), bytes.len())
    }

    fn pack(&self, place: &mut [u8], context: Option<usize>) -> bool {
        copy(place, bytemuck::bytes_of(self), context.is_none() || is_pointer::<T>())
    }

    fn given(&self) -> Given {
        if is_pointer::<T>() {
            Given::Pointer
        } else {
            Given::Value { size: size_of::<T>(), type_name: std::any::type_name::<T>() }
        }
    }
}

macro_rules! memory {
    ($($type:ty),*) => {$(
        impl<T: Pod> Pack for $type {
            fn word(&self) -> (u64, usize) {
                (self.address, self.context_id)
            }

            fn pack(&self, place: &mut [u8], context: Option<usize>) -> bool {
                copy(place, &self.address.to_le_bytes(), context == Some(self.context_id))
            }

            fn given(&self) -> Given {
                Given::Memory { context: self.context_id }
            }
        }
    )*};
}

memory!(Buffer<T>, &Buffer<T>, Plain<T>, &Plain<T>);
