//! Metadata nodes, and the two kinds that matter here: OpenCL's argument lists and `noalias.addrspace`.

use llvm_bitcode::schema::blocks::MetadataCode;
use rustc_hash::FxHashMap;

use super::stream::{Bits, Block, text};
use super::{Module, spir_space};
use crate::code::error::{Result, malformed};
use crate::code::portable::signature::Signature;
use crate::code::portable::types::Shape;
use crate::code::{Access, AddressSpace, Spaces};

/// How much of a string is kept. Every argument that names it gets a copy.
const TEXT_BYTES: usize = 4096;

#[derive(Debug)]
pub(super) enum Node {
    Text(String),
    /// The ID of a constant or a function.
    Value(u64),
    /// Each element's ID plus one, or 0 for none.
    List(Vec<u64>),
    Other,
}

#[derive(Default)]
pub(super) struct Metadata {
    /// By ID. A function's own nodes follow the module's while it is read.
    pub nodes: Vec<Node>,
    /// The names of the kinds of attachment, by number.
    pub kinds: FxHashMap<u64, String>,
    /// The nodes that `opencl.kernels` lists.
    pub opencl_kernels: Vec<u64>,
}

impl Metadata {
    pub fn read(&mut self, block: Block<'_>) -> Result<()> {
        let mut name = String::new();
        block.records(&mut |record| {
            match record.kind() {
                Some(MetadataCode::Strings) => {
                    let bad = || malformed("bitcode: metadata strings overrun their record");
                    let (lengths, mut characters) =
                        record.blob.split_at_checked(record.field(1)? as usize).ok_or_else(bad)?;
                    let mut lengths = Bits::new(lengths);
                    for _ in 0..record.field(0)? {
                        let string = characters.split_off(..lengths.vbr(6)? as usize).ok_or_else(bad)?;
                        let start = &string[..string.len().min(TEXT_BYTES)];
                        self.nodes.push(Node::Text(String::from_utf8_lossy(start).into_owned()));
                    }
                }
                Some(MetadataCode::Value) => self.nodes.push(Node::Value(record.field(1)?)),
                Some(MetadataCode::Node | MetadataCode::DistinctNode) => self.nodes.push(Node::List(record.fields)),
                Some(MetadataCode::Name) => name = text(&record.fields),
                Some(MetadataCode::NamedNode) if name == "opencl.kernels" => self.opencl_kernels = record.fields,
                Some(MetadataCode::Kind) => drop(self.kinds.insert(record.field(0)?, text(record.tail(1)))),
                Some(
                    MetadataCode::NamedNode
                    | MetadataCode::GlobalDeclAttachment
                    | MetadataCode::IndexOffset
                    | MetadataCode::Index,
                ) => {}
                _ => self.nodes.push(Node::Other),
            }
            Ok(())
        })
    }

    /// The elements of the node `id`, if it is a list.
    pub fn list(&self, id: u64) -> Option<Vec<&Node>> {
        self.nodes.get(id as usize).and_then(|node| self.elements(node))
    }

    pub fn elements(&self, node: &Node) -> Option<Vec<&Node>> {
        let Node::List(elements) = node else { return None };
        Some(elements.iter().map(|id| self.nodes.get(id.wrapping_sub(1) as usize).unwrap_or(&Node::Other)).collect())
    }
}

impl Module<'_> {
    /// The bytes in a constant integer's type, and its value.
    fn integer(&self, node: &Node) -> Option<(u32, i64)> {
        let Node::Value(id) = node else { return None };
        let constant = self.constant(*id);
        matches!(self.types.shape(constant.ty), Shape::Integer)
            .then_some((self.types.size(constant.ty), constant.integer?))
    }

    /// Applies one of OpenCL's lists, such as `kernel_arg_type`, to a kernel.
    pub fn apply_list(&self, signature: &mut Signature, key: &str, elements: &[&Node]) {
        let number = |node: &Node| self.integer(node).map(|(_, value)| value as u32);
        if let ("reqd_work_group_size", &[x, y, z]) = (key, elements) {
            signature.required_workgroup_size = (|| Some([number(x)?, number(y)?, number(z)?]))();
        }
        for (parameter, node) in signature.parameters.iter_mut().zip(elements) {
            match (key, node) {
                ("kernel_arg_name", Node::Text(name)) => parameter.name = Some(name.clone()),
                ("kernel_arg_type", Node::Text(name)) => parameter.type_name = Some(name.clone()),
                ("kernel_arg_base_type", Node::Text(name)) => parameter.base_type_name = Some(name.clone()),
                ("kernel_arg_type_qual", Node::Text(words)) => parameter.qualify(words),
                ("kernel_arg_access_qual", Node::Text(word)) => {
                    parameter.declared = Access::from_name(word.as_bytes()).filter(|&access| access != Access::None);
                }
                ("kernel_arg_addr_space", _) => {
                    parameter.declared_space =
                        number(node).filter(|&space| space != 0).map(|space| spir_space(space.into()));
                }
                _ => {}
            }
        }
    }

    /// The memories that the `noalias.addrspace` node `id` rules out. It is checked as LLVM's verifier does.
    pub fn excluded_spaces(&self, id: u64) -> Result<Spaces> {
        let bad = |why: &str| malformed(format_args!("noalias.addrspace: {why}"));
        let elements = self.metadata.list(id).ok_or_else(|| bad("it is not a list"))?;
        if elements.is_empty() {
            return Err(bad("it has no range"));
        } else if elements.len() % 2 != 0 {
            return Err(bad("its last range is unfinished, with an odd number of bounds"));
        }
        let bound = |node: &&Node| match self.integer(node) {
            Some((4, value)) => Ok(value as u32),
            _ => Err(bad("a range's bound is not an i32 integer")),
        };
        let bounds = elements.iter().map(bound).collect::<Result<Vec<_>>>()?;
        let ranges = bounds.as_chunks::<2>().0;
        // A range leaves out its upper bound, and may wrap around.
        let contains = |[low, high]: [u32; 2], space: u32| space.wrapping_sub(low) < high.wrapping_sub(low);
        if let Some([low, _]) = ranges.iter().find(|[low, high]| low == high) {
            return Err(bad(&format!("the range from {low} to {low} is empty")));
        }
        let ends = (ranges.len() > 2).then(|| (ranges[0], ranges[ranges.len() - 1]));
        for (first, second) in ranges.windows(2).map(|pair| (pair[0], pair[1])).chain(ends) {
            if contains(first, second[0]) || contains(second, first[0]) {
                return Err(bad("its ranges overlap"));
            } else if second[0] as i32 <= first[0] as i32 {
                return Err(bad("its ranges are out of order"));
            } else if first[1] == second[0] || second[1] == first[0] {
                return Err(bad("its ranges are contiguous"));
            }
        }
        let mut excluded = Spaces::empty();
        for number in (0..=5).filter(|&number| ranges.iter().any(|&range| contains(range, number))) {
            excluded |= match self.address_space(number.into()) {
                AddressSpace::Global => Spaces::GLOBAL,
                AddressSpace::Local => Spaces::LOCAL,
                AddressSpace::Private => Spaces::PRIVATE,
                _ => Spaces::empty(),
            };
        }
        Ok(excluded)
    }
}
