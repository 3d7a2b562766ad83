//! The proof that a flat address stays in scratch or in LDS, so that a footprint can leave it out.
//!
//! Their apertures lie at least 2⁴⁷ bytes from global memory. A program can still get from one to the other, by adding
//! the distance, as a self-relative pointer on the stack does. So every term beside the aperture must be small.

use rustc_hash::FxHashSet;

use super::graph::{Graph, Node, Op, Value};

/// A term with at most this many bits leads to no global memory, from an aperture or from the null pointer.
const SMALL_BITS: u32 = 40;
/// How deeply a product is taken apart.
const PRODUCT_DEPTH: u32 = 6;

/// Whether `address` is an aperture or null, plus small terms, whichever way its choices go.
pub fn stays_in_aperture(graph: &mut Graph, address: Value) -> bool {
    high_terms(graph, address).into_iter().all(|term| match graph.node(term) {
        Node::PrivateAperture | Node::SharedAperture | Node::Undefined => true,
        _ if graph.is_wide(term) => magnitude(graph, term, PRODUCT_DEPTH) <= SMALL_BITS,
        _ => high_magnitude(graph, term) <= SMALL_BITS,
    })
}

/// All that may be added or subtracted to make the high dword of `address`, carries aside. A wide term counts with its
/// own high dword.
pub fn high_terms(graph: &mut Graph, address: Value) -> Vec<Value> {
    let mut terms = Vec::new();
    let mut open = vec![address];
    let mut seen = FxHashSet::default();
    while let Some(value) = open.pop() {
        if !seen.insert(value) {
            continue;
        }
        match graph.node(value) {
            Node::Binary(Op::Add | Op::Sub, a, b)
            | Node::Select(_, a, b)
            | Node::Merge(_, a, b)
            | Node::Either(a, b) => {
                open.extend([a, b]);
            }
            Node::Pair(_, inner) | Node::High(inner) | Node::Elsewhere(inner) | Node::Shuffled(inner) => {
                open.push(inner)
            }
            Node::Phi(phi) => open.extend(graph.phi_inputs(phi).into_iter().flatten()),
            _ => terms.push(value),
        }
    }
    terms
}

fn bit_length(number: u64) -> u32 {
    u64::BITS - number.leading_zeros()
}

/// How many bits the absolute value of a wide value can have.
fn magnitude(graph: &Graph, value: Value, depth: u32) -> u32 {
    let of = |part| magnitude(graph, part, depth - 1);
    match graph.node(value) {
        Node::WideConst(bits) => bit_length(bits.cast_signed().unsigned_abs()),
        Node::Pair(low, Value::ZERO) => bit_length(graph.bits(low).into()),
        Node::Pair(_, high) => high_magnitude(graph, high),
        Node::Binary(Op::Mul, a, b) if depth > 0 => of(a) + of(b),
        Node::Binary(Op::Add | Op::Sub, a, b) if depth > 0 => of(a).max(of(b)) + 1,
        Node::Select(_, a, b) if depth > 0 => of(a).max(of(b)),
        _ => u64::BITS,
    }
}

/// The same for any wide value that has this high dword.
fn high_magnitude(graph: &Graph, high: Value) -> u32 {
    let own = match graph.node(high) {
        Node::Const(bits) => bit_length(bits.cast_signed().unsigned_abs().into()),
        Node::Binary(Op::Sar, _, count) => 31 - graph.as_const(count).map_or(0, |count| count as u32 % 32),
        _ => bit_length(graph.bits(high).into()),
    };
    32 + own
}
