//! Puts the effects of a kernel together from what its code shows and what its compiler recorded.

use std::collections::BTreeMap;
use std::ops::Range;

use super::atomics::{Coverage, classify, sweep};
use super::escape::{bytes_of, may_hold_pointer};
use super::program::{Expr, Group, Named, Program, Provenance, Scope};
use super::survey::survey;
use super::{ArgEffect, AtomicSite, Cause, Disagreement, Effects, Metadata, Obstacle, PointerEffect};
use crate::code::{
    Access, Arg, ArgKind, Body, CodeObject, Descriptor, Fact, Image, Kernel, PointerUse, Source, Summary, Symbol,
    SymbolKind, Usage, VariableUse,
};

impl Effects {
    /// Analyses `kernel`, which is one of `object`'s. It never fails: what it cannot follow becomes unknown.
    pub fn of(object: &CodeObject, kernel: &Kernel, metadata: Metadata) -> Self {
        let mut draft = Draft {
            kernel,
            metadata,
            program: Program::default(),
            variables: BTreeMap::new(),
            observed: Vec::new(),
            atomics: Vec::new(),
            source: Source::Analysis,
        };
        match (&kernel.body, object.image()) {
            (Body::Portable(summary), _) => draft.take_summary(summary),
            (Body::Machine(descriptor), Some(image)) => draft.take_machine_code(descriptor, image),
            (Body::Machine(_), None) => draft.give_up(Cause::whole(Obstacle::UnknownInstruction)),
        }
        draft.finish()
    }
}

struct Draft<'a> {
    kernel: &'a Kernel,
    metadata: Metadata,
    program: Program,
    variables: BTreeMap<String, Usage>,
    /// Pointers that are not stored, but whose value can get out all the same. They escape at launch.
    observed: Vec<Range<u32>>,
    atomics: Vec<AtomicSite>,
    /// Who vouches for the program.
    source: Source,
}

/// The aligned words among some bytes.
fn words_in(bytes: &Range<u32>) -> impl Iterator<Item = u32> + use<> {
    let first = if bytes.len() == 8 { bytes.start } else { bytes.start.next_multiple_of(8) };
    (first..bytes.end.saturating_sub(7)).step_by(8)
}

fn usage_of(group: &Group) -> Usage {
    Usage::from(Access::new(group.reads, group.writes))
        | if group.atomic.is_some() { Usage::ATOMIC } else { Usage::empty() }
}

impl Draft<'_> {
    fn give_up(&mut self, cause: Cause) {
        self.source = Source::Assumed;
        self.program.groups.push(Group::always(Provenance::default(), Access::ReadWrite, cause));
    }

    fn take_machine_code(&mut self, descriptor: &Descriptor, image: &Image) {
        let mut coverage = Coverage::Abandoned;
        let mut found = Vec::new();
        match survey(self.kernel, descriptor, image) {
            Ok(survey) => {
                self.program = Program { narrow_ids: descriptor.sgprs.workgroup_ids_in_ttmp, ..survey.program };
                self.observed = survey.observed;
                self.name_variables(image, &survey.escaping_image);
                coverage = survey.coverage;
                found = survey.atomics;
            }
            Err(cause) => self.give_up(cause),
        }
        if coverage == Coverage::Abandoned {
            self.source = Source::Assumed;
            found = sweep(self.kernel, image, descriptor);
        }
        self.atomics = classify(image, descriptor, found, coverage);
    }

    /// A summary has no bounds. It names the allocations that its pointers land in, and all else is reachable.
    fn take_summary(&mut self, summary: &Summary) {
        self.source = summary.source;
        self.metadata = Metadata::Use;
        self.observed = summary.observed.iter().map(|&offset| offset..offset + 8).collect();
        let Program { groups, escaping, volatile, .. } = &mut self.program;
        let mut add = |provenance, access, obstacle| {
            if access != Access::None {
                groups.push(Group::always(provenance, access, Cause::whole(obstacle)));
            }
        };
        add(Provenance { unnamed: true, ..Provenance::default() }, Access::ReadWrite, Obstacle::NoOrigin);
        for &PointerUse { offset, usage } in &summary.pointers {
            add(Provenance::word(offset), usage.access(), Obstacle::NoOrigin);
            if usage.contains(Usage::ESCAPES) {
                escaping.push(offset..offset + 8);
            }
            if usage.contains(Usage::VOLATILE) {
                volatile.push(offset);
            }
        }
        for VariableUse { name, usage } in &summary.variables {
            let image = Some(Named::Name(name.clone()));
            add(Provenance { image, ..Provenance::default() }, usage.access(), Obstacle::NoOrigin);
            self.variables.insert(name.clone(), *usage);
        }
        for (text, access) in [(&summary.unknown_reads, Access::ReadOnly), (&summary.unknown_writes, Access::WriteOnly)]
        {
            if let Some(text) = text {
                add(Provenance { untraced: true, ..Provenance::default() }, access, Obstacle::Declared(text.clone()));
            }
        }
    }

    fn name_variables(&mut self, image: &Image, escaping: &[u64]) {
        let mut uses: Vec<(u64, Usage)> = Vec::new();
        for group in &self.program.groups {
            for provenance in &group.provenances {
                if let Some(Named::Address(address)) = provenance.image {
                    uses.push((address, usage_of(group)));
                }
            }
        }
        let is_mutable = |symbol: &&Symbol| symbol.exported || !image.is_read_only(symbol.address);
        // A bounded access goes by its address, also where its origin is in doubt.
        if !uses.is_empty() || self.program.terms.iter().any(|term| matches!(term.expr, Expr::Image)) {
            let mutable = image.variables().filter(is_mutable);
            self.program.variables = mutable.map(|symbol| (symbol.range(), symbol.name().to_owned())).collect();
        }
        uses.extend(escaping.iter().map(|&address| (address, Usage::ESCAPES)));
        for (address, usage) in uses {
            let variable = image.symbol_at(address).filter(|symbol| symbol.kind == SymbolKind::Variable);
            if let Some(symbol) = variable.filter(is_mutable) {
                *self.variables.entry(symbol.name().to_owned()).or_default() |= usage;
            }
        }
    }

    /// What the compiler recorded for an argument, if that is to be used.
    fn record(&self, arg: &Arg) -> Option<Fact> {
        let fact = arg.access();
        (self.metadata == Metadata::Use && arg.is_memory() && fact.source != Source::Assumed).then_some(fact)
    }

    fn finish(mut self) -> Effects {
        let kernel = self.kernel;
        let volatile = kernel.args.iter().filter(|arg| may_hold_pointer(arg) && arg.is_memory() && arg.is_volatile());
        self.program.volatile.extend(volatile.map(|arg| arg.offset));
        let without_origin = self.suspect_all_arguments();
        let unknown_reads = self.first_unknown(|group| group.reads);
        let unknown_writes = self.first_unknown(|group| group.writes);
        let unknown = Access::new(unknown_reads.is_some(), unknown_writes.is_some());
        let words = self.word_usage(unknown, without_origin);
        let args = kernel.args.iter().map(|arg| self.judge(arg, &words, without_origin)).collect();
        self.program.escaping.append(&mut self.observed);
        Effects {
            args,
            relevant: self.relevant_bytes(),
            variables: self.variables.into_iter().map(|(name, usage)| VariableUse { name, usage }).collect(),
            unknown_reads,
            unknown_writes,
            atomics: self.atomics,
            program: self.program,
        }
    }

    /// Makes every argument an input of the addresses that have no origin, and returns what is done at those. That
    /// includes arguments whose record rules it out, since hand-written kernels carry false records.
    fn suspect_all_arguments(&mut self) -> Access {
        let mut access = Access::None;
        for group in self.program.groups.iter_mut().filter(|group| group.provenances.contains(&Provenance::default())) {
            group.inputs = self.kernel.args.iter().filter(|arg| may_hold_pointer(arg)).map(bytes_of).collect();
            access = access.union(Access::new(group.reads, group.writes));
        }
        access
    }

    /// Why the first of some groups that leads to no argument or variable does not. Code that cannot be followed comes
    /// first, since it explains the most.
    fn first_unknown(&self, counts: impl Fn(&Group) -> bool) -> Option<Cause> {
        let causes = self.program.groups.iter().filter(|group| counts(group)).filter_map(|group| {
            let provenance = group.provenances.iter().find(|provenance| !provenance.has_known_origin())?;
            Some(group.blame(provenance))
        });
        causes.min_by_key(|cause| !cause.obstacle.hides_code())
    }

    /// What the code does through each word of the arguments. One that escapes has the `unknown` accesses too.
    fn word_usage(&self, unknown: Access, without_origin: Access) -> BTreeMap<u32, Usage> {
        let program = &self.program;
        let mut words: BTreeMap<u32, Usage> = BTreeMap::new();
        let mut add = |offset, usage| *words.entry(offset).or_default() |= usage;
        for group in &program.groups {
            for provenance in &group.provenances {
                let members = program.aggregates.iter().filter(|_| provenance.members).flat_map(words_in);
                for offset in provenance.words.iter().copied().chain(members) {
                    add(offset, usage_of(group));
                }
            }
        }
        if let Some(summary) = self.kernel.summary() {
            for pointer in &summary.pointers {
                add(pointer.offset, pointer.usage);
            }
        } else {
            let mut escaping = program.escaping.clone();
            if without_origin != Access::None {
                let unrecorded =
                    self.kernel.args.iter().filter(|arg| may_hold_pointer(arg) && self.record(arg).is_none());
                escaping.extend(unrecorded.map(bytes_of));
            }
            for offset in escaping.iter().flat_map(words_in) {
                add(offset, Usage::ESCAPES | unknown.into());
            }
        }
        for &offset in &program.volatile {
            add(offset, Usage::VOLATILE | Usage::READ | Usage::WRITE);
        }
        words
    }

    /// Combines what the code does through an argument with the compiler's record. The result allows what either does.
    fn judge(&mut self, arg: &Arg, words: &BTreeMap<u32, Usage>, without_origin: Access) -> ArgEffect {
        let mut pointers: Vec<_> =
            words.range(bytes_of(arg)).map(|(&offset, &usage)| PointerEffect { offset, usage }).collect();
        let seen = pointers.iter().fold(Access::None, |access, pointer| access.union(pointer.usage.access()));
        let is_number = self.source == Source::Assumed && !may_hold_pointer(arg);
        let source = if is_number { Source::Analysis } else { self.source };
        let is_summarised = self.kernel.summary().is_some();
        let Some(record) = self.record(arg) else {
            let is_assumed = arg.is_memory() && (arg.is_volatile() || is_summarised);
            let fact = if is_assumed { Fact::ASSUMED } else { Fact { access: seen, source } };
            return ArgEffect { fact, pointers, disagreement: None };
        };
        let is_buffer = arg.kind == ArgKind::GlobalBuffer;
        let agrees = seen.union(record.access) == record.access;
        if is_summarised && is_buffer && agrees {
            return ArgEffect { fact: record, pointers, disagreement: None };
        }
        // The compiler says read-only of a pointer that is not used at all, so only that may be narrowed.
        let is_unused =
            is_buffer && seen == Access::None && record.access == Access::ReadOnly && !without_origin.reads();
        let access = if is_unused { seen } else { seen.union(record.access) };
        let unseen = Access::new(access.reads() && !seen.reads(), access.writes() && !seen.writes());
        if unseen != Access::None {
            let declared = Group::always(Provenance::word(arg.offset), unseen, Cause::whole(Obstacle::NoOrigin));
            self.program.groups.push(Group { scope: Scope::Allocation, ..declared });
            let usage = pointers.pop().map_or(Usage::empty(), |pointer| pointer.usage) | unseen.into();
            pointers.push(PointerEffect { offset: arg.offset, usage });
        }
        let fact = if access == record.access { record } else { Fact { access, source } };
        let disagreement = (!agrees).then_some(Disagreement { metadata: record.access, analysis: seen });
        ArgEffect { fact, pointers, disagreement }
    }

    fn relevant_bytes(&self) -> Vec<u8> {
        let mut ranges: Vec<_> = self.program.arguments_in_bounds().map(|offset| offset..offset + 4).collect();
        let program = &self.program;
        let size = self.kernel.explicit_size();
        let word = |&offset: &u32| offset..offset + 8;
        let mut picks = program.terms.iter().any(|term| matches!(term.expr, Expr::Picked(_)));
        ranges.extend(program.volatile.iter().map(word));
        ranges.extend_from_slice(&program.escaping);
        for group in &program.groups {
            ranges.extend_from_slice(&group.inputs);
            for provenance in &group.provenances {
                ranges.extend(provenance.words.iter().chain(&provenance.subtracted).map(word));
                picks |= provenance.members;
            }
        }
        if picks {
            // The bounds of an index may allow words outside its struct.
            ranges.extend(self.kernel.args.iter().filter(|arg| may_hold_pointer(arg)).map(bytes_of));
        }
        let mut mask = vec![0; size as usize];
        for range in ranges {
            mask[range.start.min(size) as usize..range.end.min(size) as usize].fill(0xff);
        }
        mask
    }
}
