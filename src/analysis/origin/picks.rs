//! Loads from the arguments at an offset that is not known.
//!
//! Most index an array in a by-value struct, and stay in it. But a compiler also turns a choice between two arguments
//! into one load from a chosen address, and that may fetch any of them.

use rustc_hash::FxHashSet;

use super::{Origins, Root};
use crate::analysis::graph::{Graph, Node, Op, Value};

impl Origins<'_> {
    /// Whether some load may fetch an argument other than a by-value struct.
    pub fn picks_any_argument(&self, graph: &mut Graph) -> bool {
        let from_arguments = |address| self.of(address).iter().any(|sum| sum.plus.contains(&Root::Kernarg));
        let mut sites = self.trace.sites.iter().filter(|site| site.bytes >= 4 && from_arguments(site.address));
        sites.any(|site| !is_indexed(graph, site.address))
    }
}

/// Whether an address is the sum of a fixed place, scaled indexes and the steps of loops.
fn is_indexed(graph: &mut Graph, address: Value) -> bool {
    let mut open = vec![address];
    let mut seen = FxHashSet::default();
    while let Some(value) = open.pop() {
        if !seen.insert(value) {
            continue;
        }
        match graph.node(value) {
            // One bit, scaled, may be a compiler's choice between two neighbouring arguments.
            Node::Binary(Op::Mul, index, _) if is_one_bit(graph, index) => return false,
            Node::Base(_) | Node::Const(_) | Node::WideConst(_) | Node::Binary(Op::Mul | Op::Sar, ..) => {}
            Node::Binary(Op::Add | Op::Sub | Op::Or, a, b) | Node::Pair(a, b) => open.extend([a, b]),
            Node::Low(inner) | Node::High(inner) | Node::Elsewhere(inner) => open.push(inner),
            Node::Phi(phi) => {
                let [initial, next] = graph.phi_inputs(phi);
                if next.is_some_and(|next| matches!(graph.node(next), Node::Phi(_) | Node::Const(_))) {
                    return false;
                }
                open.extend(initial.into_iter().chain(next));
            }
            _ => return false,
        }
    }
    true
}

fn is_one_bit(graph: &mut Graph, value: Value) -> bool {
    let low = graph.low(value);
    graph.bits(low).is_power_of_two()
}
