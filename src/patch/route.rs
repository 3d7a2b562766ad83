//! Gets from a site to its check and back.
//!
//! A site has room for one branch, which reaches 128 KiB. A check beyond that needs a long jump on an *island* nearer
//! by: in the padding between functions or, failing that, in the place of instructions that are moved out of the way.

use std::collections::BTreeSet;
use std::ops::Range;

use rangemap::RangeSet;

use super::elf::Editor;
use super::program::Program;
use super::registers::{Demand, JumpRegisters, Pool};
use super::{Obstacle, Site};
use crate::isa::{Assembler, Binary, Decoder, Inst, Kind, Op, Place};

/// More than any check's length.
const LONGEST_CHECK: u64 = 1024;
/// More than a branch reaches, either way.
const BEYOND_REACH: u64 = 132 << 10;
/// The most bytes that are moved to make islands.
const LONGEST_MOVE: u64 = 1024;

pub(super) struct Router<'a> {
    program: &'a Program<'a>,
    /// The addresses of all the sites, which must stay where they are.
    sites: BTreeSet<u64>,
    /// Bytes that nothing runs, once they have been looked for.
    holes: Option<RangeSet<u64>>,
    /// The runs of instructions that have been moved.
    moved: RangeSet<u64>,
    /// The clauses of the piece that was last asked about: each marker's address, and the end of what it holds together.
    clauses: (Range<u64>, Vec<Range<u64>>),
}

impl<'a> Router<'a> {
    pub fn new(program: &'a Program<'a>, sites: BTreeSet<u64>) -> Self {
        Self { program, sites, holes: None, moved: RangeSet::new(), clauses: (0..0, Vec::new()) }
    }

    /// Makes the code that `write` writes run in place of the site.
    pub fn divert(
        &mut self,
        site: &Site<'_>,
        jump: &JumpRegisters,
        editor: &mut Editor<'a>,
        write: &dyn Fn(&mut Assembler),
    ) -> Result<(), Obstacle> {
        let place = site.address..site.address + u64::from(site.inst.len);
        let is_near = Assembler::reaches(place.start, editor.end() + LONGEST_CHECK);
        let island = if is_near { None } else { Some(self.island(site, editor).ok_or(Obstacle::NoRoom)?) };
        let start = editor.end();
        if let Some(island) = island {
            editor.overwrite(site.decoder, island, |code| code.far_jump(start, jump.pair, jump.spare));
        }
        self.dissolve_clauses(&place, site.decoder, editor);
        editor.append(site.decoder, |code| {
            write(code);
            match island {
                Some(_) => code.far_jump(place.end, jump.pair, jump.spare),
                None => code.branch("s_branch", place.end),
            }
        });
        editor.overwrite(site.decoder, place.start, |code| {
            if jump.reused {
                code.wait_for_scalar_loads();
            }
            code.branch("s_branch", island.unwrap_or(start));
            while code.address() < place.end {
                code.immediate("s_nop", 0);
            }
        });
        Ok(())
    }

    /// A clause is a hint that must not have a branch in it, so those that overlap `range` lose their marker.
    fn dissolve_clauses(&mut self, range: &Range<u64>, decoder: Decoder, editor: &mut Editor<'a>) {
        let program = self.program;
        if let Some(piece) = program.piece_at(range.start).filter(|piece| piece.range != self.clauses.0) {
            let clauses = program.instructions(&piece.range).filter_map(|(address, inst)| {
                let length =
                    Some(Assembler::clause_length(&inst, program.bytes(address, 4))).filter(|&length| length != 0)?;
                let last = program.instructions(&(address..piece.range.end)).take(length + 1).last()?;
                Some(address..last.0 + u64::from(last.1.len))
            });
            self.clauses = (piece.range.clone(), clauses.collect());
        }
        for clause in self.clauses.1.extract_if(.., |clause| clause.start < range.end && range.start < clause.end) {
            editor.overwrite(decoder, clause.start, |code| code.immediate("s_nop", 0));
        }
    }

    /// Room for a long jump that the site's branch reaches.
    fn island(&mut self, site: &Site<'_>, editor: &mut Editor<'a>) -> Option<u64> {
        let size = Assembler::far_jump_size(site.decoder);
        let near = site.address.saturating_sub(BEYOND_REACH)..site.address.saturating_add(BEYOND_REACH);
        let suits = |hole: &&Range<u64>| hole.end - hole.start >= size && is_within_reach(site, hole.start);
        let mut holes = self.holes.take().unwrap_or_else(|| padding(self.program));
        let mut start = holes.overlapping(&near).find(suits).map(|hole| hole.start);
        if start.is_none()
            && let Some(hole) = self.make_hole_near(site, &near, editor)
        {
            start = Some(hole.start);
            holes.insert(hole);
        }
        if let Some(start) = start {
            holes.remove(start..start + size);
        }
        self.holes = Some(holes);
        start
    }

    fn make_hole_near(&mut self, site: &Site<'_>, near: &Range<u64>, editor: &mut Editor<'a>) -> Option<Range<u64>> {
        let pieces = &self.program.pieces;
        let first = pieces.partition_point(|piece| piece.range.end <= near.start);
        let ranges = pieces[first..].iter().map(|piece| &piece.range);
        let mut functions: Vec<_> = ranges.take_while(|range| range.start < near.end).collect();
        // The site's own function goes first, since it is the one that pays for the check anyway.
        functions.sort_by_key(|range| !range.contains(&site.address));
        functions.into_iter().find_map(|function| self.make_hole(site, function, editor))
    }

    /// Moves a run of `function` to the new segment, and returns the bytes that this frees.
    fn make_hole(&mut self, site: &Site<'_>, function: &Range<u64>, editor: &mut Editor<'a>) -> Option<Range<u64>> {
        let program = self.program;
        let decoder = site.decoder;
        let size = Assembler::far_jump_size(decoder);
        // The run's own jump may need waits before it.
        let kept = size + 8;
        let mut runs = self.movable_runs(function);
        runs.retain(|run| run.end - run.start >= kept + size && is_within_reach(site, run.start + kept));
        runs.sort_by_key(|run| std::cmp::Reverse(run.end - run.start));
        let scope = program.scope(runs.first()?.start);
        let registers =
            |address| Pool::at(address, decoder, scope, program).find_map(|mut pool| Some((pool.jump()?, pool.end)));
        let (run, (out, out_end), (back, back_end)) = runs
            .into_iter()
            .take(16)
            .find_map(|run| Some((run.clone(), registers(run.start)?, registers(run.end)?)))?;

        self.dissolve_clauses(&run, decoder, editor);
        let jump = |code: &mut Assembler, target, JumpRegisters { pair, spare, reused }| {
            if reused {
                code.wait_for_scalar_loads();
            }
            code.far_jump(target, pair, spare);
        };
        let start = editor.end();
        let moved = editor.code(&run).to_vec();
        editor.append(decoder, |code| {
            code.copy(&moved);
            jump(code, run.end, back);
        });
        editor.overwrite(decoder, run.start, |code| {
            jump(code, start, out);
            code.pad_to(run.end);
        });
        scope.require(Demand { scalars: out_end.max(back_end), vectors: 0 });
        self.moved.insert(run.clone());
        Some(run.start + kept..run.end)
    }

    /// Straight-line runs that work anywhere, and that are entered only at their start.
    fn movable_runs(&self, function: &Range<u64>) -> Vec<Range<u64>> {
        let targets = branch_targets(self.program.instructions(function));
        let mut runs: Vec<Range<u64>> = Vec::new();
        for (address, inst) in self.program.instructions(function) {
            let is_movable = match inst.kind {
                Kind::Alu(alu) => alu.op != Op::NextAddress,
                Kind::Pair(_) | Kind::Matrix(_) | Kind::Memory(_) | Kind::Opaque(_) | Kind::Nop | Kind::Fence => true,
                _ => false,
            };
            if !is_movable || self.sites.contains(&address) || self.moved.contains(&address) {
                continue;
            }
            let end = address + u64::from(inst.len);
            match runs.last_mut() {
                Some(run) if run.end == address && !targets.contains(&address) && end - run.start <= LONGEST_MOVE => {
                    run.end = end
                }
                // Padding may lead up to an entry that no symbol names, so it starts no run.
                last if inst.kind == Kind::Nop && last.as_ref().is_none_or(|run| run.end != address) => {}
                _ => runs.push(address..end),
            }
        }
        runs
    }
}

fn is_within_reach(site: &Site<'_>, address: u64) -> bool {
    Assembler::reaches(site.address, address) && Assembler::reaches(site.address + 4, address)
}

/// What lies between functions, if it is all filler.
fn padding(program: &Program<'_>) -> RangeSet<u64> {
    let gaps = program.pieces.iter().map(|piece| piece.range.clone());
    let gaps = gaps.filter(|range| program.image.symbol_at(range.start).is_none());
    gaps.filter(|range| program.instructions(range).all(|(_, inst)| matches!(inst.kind, Kind::Nop | Kind::Halt)))
        .collect()
}

/// The targets of branches, including the long ones that add a constant to their own address.
fn branch_targets(instructions: impl Iterator<Item = (u64, Inst)>) -> BTreeSet<u64> {
    let mut base = None;
    let targets = instructions.filter_map(|(address, inst)| match inst.kind {
        Kind::Branch { target, .. } => Some(target),
        Kind::Alu(alu) if alu.op == Op::NextAddress => {
            base = Some(address + u64::from(inst.len));
            None
        }
        Kind::Alu(alu) if alu.op == Op::Binary(Binary::Add) && !alu.vector => match alu.src[1].place() {
            Place::Const(distance) => Some(base.take()?.wrapping_add_signed((distance as i32).into())),
            _ => None,
        },
        _ => None,
    });
    targets.collect()
}
