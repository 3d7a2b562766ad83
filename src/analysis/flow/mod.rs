//! The blocks of one function, ordered so that each loop is a run of blocks and every other edge leads forwards.

mod live;

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use self::live::Scalars;
use super::Obstacle;
use crate::code::Image;
use crate::isa::{Binary, Condition, Decoder, Inst, Kind, Op, Operand, Place};

/// Instructions that one function may have.
const SIZE_LIMIT: usize = 1 << 20;
/// How deeply loops may nest.
pub const NESTING_LIMIT: usize = 32;

pub struct Function {
    /// Each instruction with its address.
    pub code: Vec<(u64, Inst)>,
    /// The entry comes first.
    pub blocks: Vec<Block>,
}

#[derive(Clone)]
pub struct Block {
    /// Indexes into the code.
    pub code: Range<usize>,
    /// The block that follows if the last instruction does not leave.
    pub next: Option<usize>,
    /// The block that the last instruction branches to, or is expected to jump to.
    pub target: Option<usize>,
    /// If the block heads a loop, the block after the loop's last.
    pub loop_end: Option<usize>,
    /// The scalar registers that may be read before they are written.
    pub live: Scalars,
}

impl Function {
    /// Decodes all that can be reached from `entry` without a call.
    pub fn read(image: &Image, decoder: &Decoder, entry: u64) -> Result<Self, Obstacle> {
        let (code, leaders) = decode(image, decoder, entry)?;
        let mut blocks: Vec<Block> = Vec::with_capacity(leaders.len());
        let mut starts = BTreeMap::new();
        let mut expected = leaders.range(..);
        let mut upcoming = None;
        for (index, &(address, _)) in code.iter().enumerate() {
            if index == 0 || following(&code[index - 1]) != address {
                expected = leaders.range(address..);
                upcoming = expected.next();
            }
            if upcoming == Some(&address) {
                upcoming = expected.next();
                starts.insert(address, blocks.len());
                blocks.push(Block { code: index..index, next: None, target: None, loop_end: None, live: 0 });
            }
            blocks.last_mut().ok_or(Obstacle::UnknownInstruction)?.code.end = index + 1;
        }
        if blocks.len() != leaders.len() {
            // A branch leads into the middle of an instruction.
            return Err(Obstacle::UnknownInstruction);
        }
        let find = |address| starts.get(&address).copied().ok_or(Obstacle::UnknownInstruction);
        for block in &mut blocks {
            let so_far = &code[..block.code.end];
            let last = &so_far[so_far.len() - 1];
            block.next = falls_through(&last.1).then(|| find(following(last))).transpose()?;
            block.target = target(image, so_far).map(find).transpose()?;
        }
        let mut blocks = arrange(&blocks)?;
        live::mark(&code, &mut blocks);
        Ok(Self { code, blocks })
    }

    pub fn address(&self, block: usize) -> u64 {
        self.code[self.blocks[block].code.start].0
    }
}

fn following((address, inst): &(u64, Inst)) -> u64 {
    address + u64::from(inst.len)
}

fn falls_through(inst: &Inst) -> bool {
    !matches!(
        inst.kind,
        Kind::Branch { condition: Condition::Always, .. }
            | Kind::Jump(_)
            | Kind::End
            | Kind::Halt
            | Kind::Trap(2)
            | Kind::Unknown
    )
}

/// Where the last instruction of `code` may go.
fn target(image: &Image, code: &[(u64, Inst)]) -> Option<u64> {
    match code.last()?.1.kind {
        Kind::Branch { target, .. } => Some(target),
        Kind::Jump(pair) => long_branch(code, pair).filter(|&target| image.code_at(target).is_some()),
        _ => None,
    }
}

/// Guesses where a jump goes from the instructions before it. The walk checks the guess.
fn long_branch(code: &[(u64, Inst)], pair: Operand) -> Option<u64> {
    let mut distance = None;
    for entry in code.iter().rev().take(10) {
        let Kind::Alu(alu) = &entry.1.kind else { continue };
        match (alu.op, alu.src[1].place()) {
            _ if alu.dst.place() != pair.place() => {}
            (Op::NextAddress, _) => return Some(following(entry).wrapping_add_signed(distance?)),
            (Op::Binary(Binary::Add), Place::Const(bits)) => distance = Some(i64::from(bits as i32)),
            (Op::Binary(Binary::Sub), Place::Const(bits)) => distance = Some(-i64::from(bits as i32)),
            _ => return None,
        }
    }
    None
}

/// Instructions in runs, and the addresses at which blocks start.
type Decoded = (Vec<(u64, Inst)>, BTreeSet<u64>);

fn decode(image: &Image, decoder: &Decoder, entry: u64) -> Result<Decoded, Obstacle> {
    let mut code = Vec::with_capacity(256);
    let mut leaders = BTreeSet::from([entry]);
    let mut pending = leaders.clone();
    let mut runs: BTreeMap<u64, u64> = BTreeMap::new();
    while let Some(start) = pending.pop_first() {
        if runs.range(..=start).next_back().is_some_and(|(_, &end)| start < end) {
            continue;
        }
        let stop = runs.range(start..).next().map_or(u64::MAX, |(&next, _)| next);
        let bytes = image.code_at(start).ok_or(Obstacle::UnknownInstruction)?;
        let mut address = start;
        while address < stop {
            if code.len() == SIZE_LIMIT {
                return Err(Obstacle::WorkLimit);
            }
            let inst = decoder.decode(bytes.get((address - start) as usize..).unwrap_or_default(), address);
            code.push((address, inst));
            address += u64::from(inst.len);
            let target = target(image, &code);
            pending.extend(target.filter(|&target| leaders.insert(target)));
            if !falls_through(&inst) {
                break;
            }
            if target.is_some() {
                leaders.insert(address);
            }
        }
        if address > stop {
            return Err(Obstacle::UnknownInstruction);
        }
        runs.insert(start, address);
    }
    Ok((code, leaders))
}

/// Puts the blocks in order, and marks the loops.
fn arrange(blocks: &[Block]) -> Result<Vec<Block>, Obstacle> {
    let mut sources = vec![Vec::new(); blocks.len()];
    for (index, block) in blocks.iter().enumerate() {
        for to in block.next.into_iter().chain(block.target) {
            sources[to].push(index);
        }
    }
    let mut nest = Nest { sources, set: vec![0; blocks.len()], sets: 0, order: Vec::new() };
    nest.place(&reverse_postorder(blocks), 0)?;
    let mut position = vec![0; blocks.len()];
    for (at, &(block, _)) in nest.order.iter().enumerate() {
        position[block] = at;
    }
    let moved = |&(block, loop_end): &(usize, Option<usize>)| {
        let Block { code, next, target, .. } = blocks[block].clone();
        Block { code, next: next.map(|to| position[to]), target: target.map(|to| position[to]), loop_end, live: 0 }
    };
    Ok(nest.order.iter().map(moved).collect())
}

fn reverse_postorder(blocks: &[Block]) -> Vec<usize> {
    let mut seen = vec![false; blocks.len()];
    seen[0] = true;
    let mut path = vec![0];
    let mut order = Vec::with_capacity(blocks.len());
    while let Some(&block) = path.last() {
        match blocks[block].target.into_iter().chain(blocks[block].next).find(|&to| !seen[to]) {
            Some(to) => {
                seen[to] = true;
                path.push(to);
            }
            None => order.extend(path.pop()),
        }
    }
    order.reverse();
    order
}

/// Splits blocks into strongly connected components, and those again without their first block.
struct Nest {
    sources: Vec<Vec<usize>>,
    /// The number of the set of blocks that each was last put in.
    set: Vec<usize>,
    sets: usize,
    order: Vec<(usize, Option<usize>)>,
}

impl Nest {
    /// Appends `blocks`, which are in reverse postorder, to the order.
    fn place(&mut self, blocks: &[usize], depth: usize) -> Result<(), Obstacle> {
        if depth > NESTING_LIMIT {
            return Err(Obstacle::WorkLimit);
        }
        self.sets += 1;
        let unplaced = self.sets;
        for &block in blocks {
            self.set[block] = unplaced;
        }
        for (at, &head) in blocks.iter().enumerate() {
            if self.set[head] != unplaced {
                continue;
            }
            let cyclic = self.sources[head].iter().any(|&from| self.set[from] == unplaced);
            self.sets += 1;
            let component = self.sets;
            self.set[head] = component;
            self.order.push((head, None));
            if !cyclic {
                continue;
            }
            let mut stack = vec![head];
            let mut size = 0;
            while let Some(block) = stack.pop() {
                for &from in &self.sources[block] {
                    if self.set[from] == unplaced {
                        self.set[from] = component;
                        stack.push(from);
                        size += 1;
                    }
                }
            }
            let members = blocks[at + 1..].iter().copied().filter(|&block| self.set[block] == component);
            let body = members.take(size).collect::<Vec<_>>();
            let position = self.order.len() - 1;
            self.place(&body, depth + 1)?;
            self.order[position].1 = Some(self.order.len());
        }
        Ok(())
    }
}
