//! Forms that the children of a step share.
//!
//! A term is evaluated under all the gates that lead to it, and is forgotten on the way back. Unrolled code has hundreds
//! of accesses side by side, each under a gate of its own, and most of each address is the same. So a term that keeps
//! coming up is evaluated once more in their parent, and stays there unless that makes it vaguer.

use rustc_hash::FxHashMap;

use super::Evaluator;
use super::form::Form;
use super::space::{Quality, Span};
use crate::analysis::program::{Gate, Step, TermId};

/// How often a term is evaluated before it is worth sharing.
const REPEATS: u8 = 3;
/// The same for an estimate, which a later sibling's gate might have narrowed.
const ESTIMATE_REPEATS: u8 = 8;

#[derive(Default)]
pub(super) struct Repeats {
    /// For each term, how often it has been evaluated.
    counts: Vec<u8>,
    /// The terms that are worth sharing, each after its operands.
    pub terms: Vec<TermId>,
    /// The estimates among them, with the range that each had under its gates.
    estimates: FxHashMap<TermId, Span>,
}

impl Repeats {
    pub fn reset(&mut self, terms: usize) {
        self.counts.clear();
        self.counts.resize(terms, 0);
        self.terms.clear();
        self.estimates.clear();
    }
}

impl Evaluator<'_> {
    /// Notes that a term has been evaluated.
    #[inline]
    pub(super) fn count_evaluation(&mut self, id: TermId, form: &Form) {
        let workspace = &mut *self.workspace;
        let count = &mut workspace.repeats.counts[id as usize];
        *count = count.saturating_add(1);
        if *count < REPEATS {
            return;
        }
        if workspace.space.quality(form) == Quality::Exact {
            workspace.repeats.terms.push(id);
        } else if *count >= ESTIMATE_REPEATS {
            workspace.repeats.terms.push(id);
            workspace.repeats.estimates.insert(id, workspace.space.rough_span(form));
        }
    }

    /// Evaluates the repeated terms from the `first` on, and keeps the forms that are exact or as narrow as they were.
    /// Says whether one may hold only after some loop has ended.
    pub(super) fn share(&mut self, first: usize) -> bool {
        let first_form = self.workspace.forms.len();
        self.after_loop = false;
        let estimates = std::mem::take(&mut self.workspace.repeats.estimates);
        for index in first..self.workspace.repeats.terms.len() {
            self.form(self.workspace.repeats.terms[index]);
        }
        let workspace = &mut *self.workspace;
        workspace.repeats.terms.truncate(first);
        for &(id, before, form) in workspace.forms[first_form..].iter().rev() {
            let is_as_good = estimates.get(&id) == Some(&workspace.space.rough_span(&form));
            if workspace.space.quality(&form) != Quality::Exact && !is_as_good {
                workspace.found[id as usize] = before;
                workspace.repeats.counts[id as usize] = 0;
            }
        }
        self.after_loop
    }

    pub(super) fn enters_loop(&self, step: &Step) -> bool {
        matches!(step.gate, Gate::Loop(_))
            || step.children.iter().any(|&child| self.enters_loop(&self.tree.steps[child]))
    }
}
