//! Finds the registers that a check may use.

use super::check::Check;
use super::liveness::dead_scalars;
use super::program::{Program, Scalars, Scope};
use super::{Obstacle, Site};
use crate::code::Descriptor;
use crate::isa::{Decoder, Reg};

/// A kernel may be given more vector registers up to this many, with which every target still fits its largest
/// workgroup, and gfx90a and later ones all their waves.
const GROWTH_LIMIT: u16 = 64;

/// The registers that a check changes.
#[derive(Clone, Copy)]
pub(super) struct Temporaries {
    /// The check uses these too, between its jumps.
    pub jump: JumpRegisters,
    pub saved_exec: Reg,
    /// The first of some consecutive vector registers, at an even number.
    pub vectors: Reg,
    /// Present if those hold the program's values.
    pub borrowing: Option<Borrowing>,
    pub demand: Demand,
}

/// What a long jump changes.
#[derive(Clone, Copy)]
pub(super) struct JumpRegisters {
    pub pair: Reg,
    pub spare: Reg,
    /// Whether the program uses them elsewhere, so that one of its loads may be on its way to them.
    pub reused: bool,
}

/// The scalar registers of a loop over lanes.
#[derive(Clone, Copy)]
pub(super) struct Borrowing {
    pub private_lanes: Reg,
    pub lane: Reg,
    pub last_lane: u8,
    /// Where one lane's vector registers are kept.
    pub saved: [Reg; 8],
}

/// How many registers a kernel must have.
#[derive(Clone, Copy, Default)]
pub(super) struct Demand {
    pub scalars: u16,
    pub vectors: u16,
}

impl Demand {
    /// Enough for both.
    pub fn and(self, other: Demand) -> Demand {
        Demand { scalars: self.scalars.max(other.scalars), vectors: self.vectors.max(other.vectors) }
    }
}

/// Hands out free scalar registers, lowest first.
pub(super) struct Pool {
    free: Scalars,
    reused: bool,
    /// One past the highest so far.
    pub end: u16,
}

impl Pool {
    /// The registers that the code never names, and then those together with the ones that are dead at `address`.
    pub fn at<'a>(
        address: u64,
        decoder: Decoder,
        scope: &'a Scope<'_>,
        program: &'a Program<'_>,
    ) -> impl Iterator<Item = Pool> {
        let general: Scalars = (1 << if decoder.processor().major == 9 { 102 } else { 106 }) - 1;
        [false, true].into_iter().map(move |reused| {
            let dead = if reused { dead_scalars(program.image, decoder, address) } else { 0 };
            Pool { free: general & (dead | !scope.scalars), reused, end: 0 }
        })
    }

    fn take(&mut self, count: u16) -> Option<Reg> {
        let run: Scalars = (1 << count) - 1;
        let first = (0..106).step_by(count.into()).find(|first| self.free >> first & run == run)?;
        self.free &= !(run << first);
        self.end = self.end.max(first + count);
        Some(Reg(first))
    }

    pub fn jump(&mut self) -> Option<JumpRegisters> {
        Some(JumpRegisters { pair: self.take(2)?, spare: self.take(1)?, reused: self.reused })
    }
}

/// The vector registers that a kernel has, not counting accumulation registers.
pub(super) fn vector_count(descriptor: &Descriptor) -> u16 {
    descriptor.accum_offset.unwrap_or(descriptor.vgpr_count).min(descriptor.vgpr_count)
}

/// How many vector registers a kernel has, or can be given in steps of eight.
pub(super) fn vector_limit(descriptor: &Descriptor) -> u16 {
    let growth = GROWTH_LIMIT.saturating_sub(descriptor.vgpr_count) / 8 * 8;
    vector_count(descriptor) + growth
}

pub(super) fn choose(
    site: &Site<'_>,
    check: &Check<'_>,
    scope: &Scope<'_>,
    program: &Program<'_>,
) -> Result<Temporaries, Obstacle> {
    let count = check.vector_temporaries();
    let fits = |first: &u16| first + count <= scope.vector_limit;
    let unused = Some(scope.vectors.next_multiple_of(2)).filter(fits);
    let is_no_operand = |first: &u16| !(*first..first + count).any(|number| check.names(Reg::V0.plus(number)));
    let lent = || (0..GROWTH_LIMIT).step_by(2).find(is_no_operand).filter(fits);
    let first = unused.or_else(lent).ok_or(Obstacle::NoRegisters)?;

    let wave_size = site.decoder.wave_size();
    let mut pools = Pool::at(site.address, site.decoder, scope, program);
    let chosen = pools.find_map(|mut pool| {
        let mask = u16::from(wave_size / 32);
        let saved_exec = pool.take(mask)?;
        let private_lanes = if unused.is_none() { Some(pool.take(mask)?) } else { None };
        let jump = pool.jump()?;
        let mut borrowing = None;
        if let Some(private_lanes) = private_lanes {
            let mut saved = [Reg(0); 8];
            for reg in &mut saved[..count.into()] {
                *reg = pool.take(1)?;
            }
            borrowing = Some(Borrowing { private_lanes, lane: pool.take(1)?, last_lane: wave_size - 1, saved });
        }
        let demand = Demand { scalars: pool.end, vectors: first + count };
        Some(Temporaries { jump, saved_exec, vectors: Reg::V0.plus(first), borrowing, demand })
    });
    chosen.ok_or(Obstacle::NoRegisters)
}
