//! The types of a module, and where their parts lie.

use rustc_hash::FxHashMap;

use crate::code::error::{Result, malformed};
use crate::code::{Access, AddressSpace, ArgKind};

pub(super) type TypeId = u32;

#[derive(Clone, Debug)]
pub(super) struct Type {
    /// Bytes from one element of an array to the next. It saturates.
    pub size: u64,
    pub align: u64,
    pub shape: Shape,
}

#[derive(Clone, Debug)]
pub(super) enum Shape {
    Void,
    Integer,
    Float,
    Pointer {
        space: AddressSpace,
        pointee: Option<TypeId>,
    },
    Array {
        element: TypeId,
        vector: bool,
    },
    /// Each member's offset and type.
    Struct(Vec<(u64, TypeId)>),
    /// An image, a sampler, a pipe or a queue.
    Handle(ArgKind, Option<Access>),
    Function {
        returns: TypeId,
        parameters: Vec<TypeId>,
    },
    /// What holds no data, such as a label.
    Other,
}

impl Type {
    /// A type that is aligned to its size, rounded up to a power of two.
    pub fn scalar(bits: u64, shape: Shape) -> Self {
        let size = bits.div_ceil(8).next_power_of_two();
        Self { size, align: size, shape }
    }

    pub fn empty(shape: Shape) -> Self {
        Self { size: 0, align: 1, shape }
    }
}

/// A type refers only to types that were added before it, except through a pointer.
#[derive(Debug, Default)]
pub(super) struct Types(FxHashMap<TypeId, Type>);

impl Types {
    pub fn add(&mut self, id: TypeId, new: Type) {
        self.0.insert(id, new);
    }

    pub fn find(&self, id: Option<TypeId>) -> Option<&Type> {
        self.0.get(&id?)
    }

    pub fn get(&self, id: TypeId) -> Result<&Type> {
        self.find(Some(id)).ok_or_else(|| malformed(format_args!("module: type {id} is used before it is defined")))
    }

    pub fn shape(&self, id: Option<TypeId>) -> &Shape {
        self.find(id).map_or(&Shape::Other, |found| &found.shape)
    }

    /// The bytes that a value takes up, or the most there can be if its type is not known.
    pub fn size(&self, id: Option<TypeId>) -> u32 {
        self.find(id).and_then(|found| found.size.try_into().ok()).unwrap_or(u32::MAX)
    }

    /// The type itself, or its element if it is a vector.
    pub fn lane(&self, id: Option<TypeId>) -> &Shape {
        match self.shape(id) {
            Shape::Array { element, vector: true } => self.shape(Some(*element)),
            shape => shape,
        }
    }

    /// The address space, if this is a pointer or a vector of them.
    pub fn space(&self, id: Option<TypeId>) -> Option<AddressSpace> {
        if let Shape::Pointer { space, .. } = self.lane(id) { Some(*space) } else { None }
    }

    pub fn array(&self, element: TypeId, count: u64, vector: bool) -> Result<Type> {
        let shape = Shape::Array { element, vector };
        let element = self.get(element)?;
        let size = element.size.saturating_mul(count);
        Ok(if vector {
            Type::scalar(size.saturating_mul(8), shape)
        } else {
            Type { size, align: element.align, shape }
        })
    }

    pub fn structure(&self, members: impl Iterator<Item = TypeId>, packed: bool) -> Result<Type> {
        let round = |size: u64, align| size.checked_next_multiple_of(align).unwrap_or(u64::MAX);
        let mut size = 0;
        let mut align = 1;
        let mut placed = Vec::new();
        for id in members {
            let member = self.get(id)?;
            let member_align = if packed { 1 } else { member.align };
            placed.push((round(size, member_align), id));
            size = round(size, member_align).saturating_add(member.size);
            align = align.max(member_align);
        }
        Ok(Type { size: round(size, align), align, shape: Shape::Struct(placed) })
    }

    /// The offset and the type of the part of `outer` that `path` leads to, as far as they are known.
    pub fn descend(&self, outer: Option<TypeId>, path: &[Option<i64>]) -> (Option<i64>, Option<TypeId>) {
        let step = |(offset, id): (Option<i64>, _), &index: &Option<i64>| {
            let (distance, inner) = match self.shape(id) {
                Shape::Array { element, .. } => (self.stride(Some(*element), index), Some(*element)),
                Shape::Struct(members) => {
                    let member = index.and_then(|index| members.get(usize::try_from(index).ok()?));
                    (member.and_then(|member| member.0.try_into().ok()), member.map(|member| member.1))
                }
                _ => (None, None),
            };
            (offset.zip(distance).and_then(|(offset, distance)| offset.checked_add(distance)), inner)
        };
        path.iter().fold((Some(0), outer), step)
    }

    /// The bytes in `count` elements.
    pub fn stride(&self, element: Option<TypeId>, count: Option<i64>) -> Option<i64> {
        match count? {
            0 => Some(0),
            count => i64::try_from(self.find(element)?.size).ok()?.checked_mul(count),
        }
    }
}
