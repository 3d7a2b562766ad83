//! Puts the effects of a kernel together from what its code shows and what its compiler recorded.

use std::collections::BTreeMap;
use std::ops::Range;

use super::atomics::{Coverage, classify, sweep};
use super::escape::may_hold_pointer;
use super::program::{Expr, Group, Named, Program, Provenance, Scope};
use super::survey::{Survey, survey};
use super::{ArgEffect, Cause, Disagreement, Effects, Metadata, Obstacle, PointerEffect};
use crate::code::{
    Access, Arg, ArgKind, Body, CodeObject, Fact, Image, Kernel, Source, Summary, SymbolKind, Usage, VariableUse,
};

impl Effects {
    /// Analyses `kernel`, which is one of `object`'s. It never fails: what it cannot follow becomes unknown.
    pub fn of(object: &CodeObject, kernel: &Kernel, metadata: Metadata) -> Self {
        let mut draft = Draft {
            kernel,
            metadata,
            program: Program::default(),
            variables: BTreeMap::new(),
            source: Source::Analysis,
        };
        let mut atomics = Vec::new();
        match (&kernel.body, object.image()) {
            (Body::Portable(summary), _) => draft.take_summary(summary),
            (Body::Machine(descriptor), Some(image)) => {
                let (found, coverage) = match survey(kernel, descriptor, image) {
                    Ok(Survey { program, escaping_image, atomics, coverage }) => {
                        draft.program = Program { narrow_ids: descriptor.sgprs.workgroup_ids_in_ttmp, ..program };
                        draft.name_variables(image, &escaping_image);
                        (atomics, coverage)
                    }
                    Err(cause) => {
                        draft.give_up(cause);
                        (sweep(kernel, image, descriptor), Coverage::Abandoned)
                    }
                };
                atomics = classify(image, descriptor, found, coverage);
            }
            (Body::Machine(_), None) => draft.give_up(Cause::whole(Obstacle::UnknownInstruction)),
        }
        Self { atomics, ..draft.finish() }
    }
}

struct Draft<'a> {
    kernel: &'a Kernel,
    metadata: Metadata,
    program: Program,
    variables: BTreeMap<String, Usage>,
    /// Who vouches for the program.
    source: Source,
}

fn bytes_of(arg: &Arg) -> Range<u32> {
    arg.offset..arg.offset + arg.size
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

    fn take_summary(&mut self, summary: &Summary) {
        (self.source, self.metadata) = (summary.source, Metadata::Use);
        let Program { groups, escaping, volatile, .. } = &mut self.program;
        let cause = || Cause::whole(Obstacle::NoOrigin);
        for pointer in &summary.pointers {
            groups.push(Group::always(Provenance::word(pointer.offset), pointer.usage.access(), cause()));
            escaping.extend(pointer.usage.contains(Usage::ESCAPES).then_some(pointer.offset..pointer.offset + 8));
            volatile.extend(pointer.usage.contains(Usage::VOLATILE).then_some(pointer.offset));
        }
        for VariableUse { name, usage } in &summary.variables {
            groups.push(Group::always(
                Provenance { image: Some(Named::Name(name.clone())), ..Provenance::default() },
                usage.access(),
                cause(),
            ));
            self.variables.insert(name.clone(), *usage);
        }
        for (reason, access) in
            [(&summary.unknown_reads, Access::ReadOnly), (&summary.unknown_writes, Access::WriteOnly)]
        {
            let cause = reason.clone().map(|reason| Cause::whole(Obstacle::Declared(reason)));
            groups.extend(
                cause.map(|cause| Group::always(Provenance { untraced: true, ..Provenance::default() }, access, cause)),
            );
        }
        groups.retain(|group| group.reads || group.writes);
    }

    fn name_variables(&mut self, image: &Image, escaping: &[u64]) {
        let provenances = self
            .program
            .groups
            .iter()
            .flat_map(|group| group.provenances.iter().map(|provenance| (provenance, usage_of(group))));
        let accessed = provenances.filter_map(|(provenance, usage)| {
            if let Some(Named::Address(address)) = provenance.image { Some((address, usage)) } else { None }
        });
        let is_mutable = |address, exported| exported || !image.is_read_only(address);
        // A bounded access goes by its address, also where its origin is in doubt.
        let mut any = self.program.terms.iter().any(|term| matches!(term.expr, Expr::Image));
        for (address, usage) in accessed.chain(escaping.iter().map(|&address| (address, Usage::ESCAPES))) {
            any |= usage != Usage::ESCAPES;
            let variable = image.symbol_at(address).filter(|symbol| symbol.kind == SymbolKind::Variable);
            if let Some(symbol) = variable.filter(|symbol| is_mutable(symbol.address, symbol.exported)) {
                *self.variables.entry(symbol.name().to_owned()).or_default() |= usage;
            }
        }
        if any {
            let mutable = image.variables().filter(|symbol| is_mutable(symbol.address, symbol.exported));
            self.program.variables = mutable.map(|symbol| (symbol.range(), symbol.name().to_owned())).collect();
        }
    }

    /// What may be relied on for an argument without looking at the code.
    fn proof(&self, arg: &Arg) -> Option<Fact> {
        Some(arg.access())
            .filter(|fact| self.metadata == Metadata::Use && arg.is_memory() && fact.source != Source::Assumed)
    }

    fn finish(mut self) -> Effects {
        let kernel = self.kernel;
        let holders = || kernel.args.iter().filter(|arg| may_hold_pointer(arg));
        self.program
            .volatile
            .extend(holders().filter(|arg| arg.is_memory() && arg.is_volatile()).map(|arg| arg.offset));
        // An address without an origin may be made from any argument, even from one whose record says otherwise.
        let all: Vec<_> = holders().map(bytes_of).collect();
        let unproved: Vec<_> = holders().filter(|arg| self.proof(arg).is_none()).map(bytes_of).collect();
        let (mut unknown, mut lost) = ([None, None], Access::None);
        for group in &mut self.program.groups {
            if group.provenances.contains(&Provenance::default()) {
                group.inputs.clone_from(&all);
                lost = lost.union(Access::new(group.reads, group.writes));
            }
            let Some(provenance) = group.provenances.iter().find(|provenance| !provenance.has_known_origin()) else {
                continue;
            };
            for (first, _) in unknown
                .iter_mut()
                .zip([group.reads, group.writes])
                .filter(|(first, applies)| *applies && first.is_none())
            {
                *first = Some(group.blame(provenance));
            }
        }
        let words = self
            .word_usage(if lost == Access::None { &[] } else { &unproved }, unknown.each_ref().map(Option::is_some));
        let args = kernel.args.iter().map(|arg| self.judge(arg, &words, lost)).collect();
        let [unknown_reads, unknown_writes] = unknown;
        Effects {
            args,
            relevant: self.relevant_bytes(),
            variables: self.variables.into_iter().map(|(name, usage)| VariableUse { name, usage }).collect(),
            unknown_reads,
            unknown_writes,
            atomics: Vec::new(),
            program: self.program,
        }
    }

    /// What the code does through each word of the arguments. One that escapes has the unknown accesses too.
    fn word_usage(&self, inputs: &[Range<u32>], [unknown_reads, unknown_writes]: [bool; 2]) -> BTreeMap<u32, Usage> {
        let program = &self.program;
        let mut words: BTreeMap<u32, Usage> = BTreeMap::new();
        let mut add = |offset, usage| *words.entry(offset).or_default() |= usage;
        for group in &program.groups {
            for provenance in &group.provenances {
                let members = program.aggregates.iter().filter(|_| provenance.members).flat_map(words_in);
                provenance.words.iter().copied().chain(members).for_each(|offset| add(offset, usage_of(group)));
            }
        }
        // A summary has already settled that.
        let unknown =
            if self.kernel.summary().is_some() { Access::None } else { Access::new(unknown_reads, unknown_writes) };
        let escaped = Usage::ESCAPES | unknown.into();
        self.kernel
            .summary()
            .iter()
            .flat_map(|summary| &summary.pointers)
            .for_each(|pointer| add(pointer.offset, pointer.usage));
        program.escaping.iter().chain(inputs).flat_map(words_in).for_each(|offset| add(offset, escaped));
        program.volatile.iter().for_each(|&offset| add(offset, Usage::VOLATILE | Usage::READ | Usage::WRITE));
        words
    }

    /// `lost` is what is done at addresses without an origin.
    fn judge(&mut self, arg: &Arg, words: &BTreeMap<u32, Usage>, lost: Access) -> ArgEffect {
        let mut pointers: Vec<_> =
            words.range(bytes_of(arg)).map(|(&offset, &usage)| PointerEffect { offset, usage }).collect();
        let seen = pointers.iter().fold(Access::None, |access, pointer| access.union(pointer.usage.access()));
        let source =
            if self.source == Source::Assumed && !may_hold_pointer(arg) { Source::Analysis } else { self.source };
        let Some(proof) = self.proof(arg) else {
            let fact = if arg.is_memory() && (arg.is_volatile() || self.kernel.summary().is_some()) {
                Fact::ASSUMED
            } else {
                Fact { access: seen, source }
            };
            return ArgEffect { fact, pointers, disagreement: None };
        };
        if self.kernel.summary().is_some()
            && arg.kind == ArgKind::GlobalBuffer
            && seen.union(proof.access) == proof.access
        {
            return ArgEffect { fact: proof, pointers, disagreement: None };
        }
        // The compiler says read-only of a pointer that is not used at all, so only that may be narrowed.
        let unused = seen == Access::None
            && proof.access == Access::ReadOnly
            && !lost.reads()
            && arg.kind == ArgKind::GlobalBuffer;
        let access = if unused { seen } else { seen.union(proof.access) };
        let unseen = Access::new(
            proof.access.reads() && (lost.reads() || !seen.reads() && !unused),
            proof.access.writes() && (lost.writes() || !seen.writes()),
        );
        if unseen != Access::None {
            let declared = Group::always(Provenance::word(arg.offset), unseen, Cause::whole(Obstacle::NoOrigin));
            self.program.groups.push(Group { scope: Scope::Allocation, ..declared });
            let usage = pointers.pop().map_or(Usage::empty(), |pointer| pointer.usage) | unseen.into();
            pointers.push(PointerEffect { offset: arg.offset, usage });
        }
        let contradicts = seen.union(proof.access) != proof.access;
        let disagreement = contradicts.then_some(Disagreement { metadata: proof.access, analysis: seen });
        ArgEffect { fact: if access == proof.access { proof } else { Fact { access, source } }, pointers, disagreement }
    }

    fn relevant_bytes(&mut self) -> Vec<u8> {
        let dwords = self.program.schedule();
        let program = &self.program;
        let mut mask = vec![0; self.kernel.explicit_size() as usize];
        let mut mark = |bytes: Range<u32>| {
            mask.iter_mut().take(bytes.end as usize).skip(bytes.start as usize).for_each(|byte| *byte = 0xff)
        };
        dwords.into_iter().for_each(|offset| mark(offset..offset + 4));
        if program.terms.iter().any(|term| matches!(term.expr, Expr::Picked(_))) {
            program.aggregates.iter().cloned().for_each(&mut mark);
        }
        program.volatile.iter().for_each(|&offset| mark(offset..offset + 8));
        program.escaping.iter().cloned().for_each(&mut mark);
        for group in &program.groups {
            group.inputs.iter().cloned().for_each(&mut mark);
            for provenance in &group.provenances {
                provenance.words.iter().chain(&provenance.subtracted).for_each(|&offset| mark(offset..offset + 8));
                program.aggregates.iter().filter(|_| provenance.members).cloned().for_each(&mut mark);
            }
        }
        mask
    }
}
