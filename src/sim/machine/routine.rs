//! Turns a function of one lane into handlers for the scalar unit and for whole waves.

use std::marker::PhantomData;

use super::context::Context;
use super::registers::{ROW, Registers};
use super::simd::{Flow, Handlers, LANE_BITS, Simd, Work, all_if, for_lanes, handlers};
use super::step::{Handler, Step, proceed};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Width {
    None,
    Word,
    Double,
    /// Two words that stay apart, which is faster where the work can be done on each.
    Halves,
    /// One bit for each lane or, in the scalar unit, a word that is zero or not.
    Condition,
}

impl Width {
    pub const fn is_double(self) -> bool {
        matches!(self, Self::Double | Self::Halves)
    }
}

/// The low and the high dword of a value.
#[derive(Clone, Copy)]
pub(super) struct Halves(pub u32, pub u32);

/// The type of a source or a result.
pub(super) trait Bits: Copy {
    const WIDTH: Width;
    fn from_lane(bits: u64) -> Self;
    fn into_lane(self) -> u64;
}

macro_rules! bits {
    ($($ty:ty: $width:ident, |$bits:ident| $from:expr, |$value:ident| $into:expr;)*) => {$(
        impl Bits for $ty {
            const WIDTH: Width = Width::$width;
            #[inline(always)]
            fn from_lane($bits: u64) -> Self { $from }
            #[inline(always)]
            fn into_lane(self) -> u64 { let $value = self; $into }
        }
    )*};
}

bits! {
    u32: Word, |bits| bits as u32, |value| value.into();
    i32: Word, |bits| bits as i32, |value| (value as u32).into();
    f32: Word, |bits| f32::from_bits(bits as u32), |value| value.to_bits().into();
    u64: Double, |bits| bits, |value| value;
    i64: Double, |bits| bits as i64, |value| value as u64;
    f64: Double, |bits| f64::from_bits(bits), |value| value.to_bits();
    Halves: Halves, |bits| Halves(bits as u32, (bits >> 32) as u32),
        |value| u64::from(value.0) | u64::from(value.1) << 32;
    bool: Condition, |bits| bits != 0, |value| value.into();
}

/// A value, a flag, or both.
pub(super) trait Output {
    const RESULT: Width;
    const FLAG: bool;
    fn into_parts(self) -> (u64, bool);
}

impl<T: Bits> Output for T {
    const RESULT: Width = if Self::FLAG { Width::None } else { T::WIDTH };
    const FLAG: bool = matches!(T::WIDTH, Width::Condition);
    /// Without a flag of its own, a function flags a result that is not zero, as most scalar instructions do.
    #[inline(always)]
    fn into_parts(self) -> (u64, bool) {
        (self.into_lane(), self.into_lane() != 0)
    }
}

impl<T: Bits> Output for (T, bool) {
    const RESULT: Width = T::WIDTH;
    const FLAG: bool = true;
    #[inline(always)]
    fn into_parts(self) -> (u64, bool) {
        (self.0.into_lane(), self.1)
    }
}

/// What one lane computes.
pub(super) trait Function {
    const SOURCES: &[Width];
    type Output: Output;
    /// Whether this stands in for a dearer function, which it equals only for usual sources.
    const IS_SHORTCUT: bool = false;
    fn apply(sources: [u64; 4]) -> (u64, bool);
    fn is_usual(_: [u64; 4]) -> bool {
        true
    }
}

/// A [`Function`], ready to be a step.
pub(super) struct Routine {
    pub sources: &'static [Width],
    pub result: Width,
    pub flag: bool,
    pub apply: fn([u64; 4]) -> (u64, bool),
    pub scalar: Handler,
    /// Without these, a wave calls `apply` for each lane.
    pub vector: Option<Handlers>,
}

impl Routine {
    pub const fn scalar<F: Function>() -> Routine {
        let (result, flag) = (F::Output::RESULT, F::Output::FLAG);
        Routine { sources: F::SOURCES, result, flag, apply: F::apply, scalar: scalar::<F>, vector: None }
    }

    pub const fn vector<F: Function>() -> Routine {
        Routine { vector: Some(handlers::<Lanes<F>>()), ..Self::scalar::<F>() }
    }

    pub const fn with_shortcut<F: Function, Q: Function>() -> Routine {
        Routine { vector: Some(handlers::<Usually<Q, F>>()), ..Self::scalar::<F>() }
    }
}

/// Declares `$function` as a [`Function`].
macro_rules! function {
    ($function:ident |$($name:ident: $ty:ty),*| -> $output:ty $body:block $(if $test:ident)?) => {
        struct $function;
        impl Function for $function {
            const SOURCES: &[Width] = &[$(<$ty>::WIDTH),*];
            type Output = $output;
            #[inline(always)]
            fn apply(sources: [u64; 4]) -> (u64, bool) {
                let [$($name,)* ..] = sources;
                $(let $name = <$ty>::from_lane($name);)*
                let output: $output = $body;
                output.into_parts()
            }
            $(
                const IS_SHORTCUT: bool = true;
                #[inline(always)]
                fn is_usual(sources: [u64; 4]) -> bool {
                    $test::apply(sources).1
                }
            )?
        }
    };
}
pub(super) use function;

/// A `&'static Routine` from what looks like a closure. `vector` ones cost compile time, and are for common work.
///
/// A last part `usually { result } if { test }` is a shortcut, for rows whose active lanes all pass the test.
macro_rules! routine {
    ($kind:ident |$($name:ident: $ty:ty),*| -> $output:ty $body:block) => {{
        use $crate::sim::machine::routine::{Bits, Function, Output, Routine, Width, function};
        function!(Lane |$($name: $ty),*| -> $output $body);
        static ROUTINE: Routine = Routine::$kind::<Lane>();
        &ROUTINE
    }};
    (vector |$($name:ident: $ty:ty),*| -> $output:ty $body:block usually $short:block if $test:block) => {{
        use $crate::sim::machine::routine::{Bits, Function, Output, Routine, Width, function};
        function!(Lane |$($name: $ty),*| -> $output $body);
        function!(Test |$($name: $ty),*| -> bool { let _ = ($($name),*); $test });
        function!(Short |$($name: $ty),*| -> $output { let _ = ($($name),*); $short } if Test);
        static ROUTINE: Routine = Routine::with_shortcut::<Lane, Short>();
        &ROUTINE
    }};
}
pub(super) use routine;

const fn width<F: Function>(source: usize) -> Width {
    if source < F::SOURCES.len() { F::SOURCES[source] } else { Width::None }
}

fn scalar<F: Function>(registers: &mut Registers, context: &mut Context<'_>, steps: &[Step]) -> usize {
    proceed!(registers, context, steps, |step| {
        macro_rules! source {
            ($at:literal) => {
                match const { width::<F>($at) } {
                    Width::None => 0,
                    Width::Word | Width::Condition => registers.uniform(step.sources[$at][0]).into(),
                    Width::Double | Width::Halves => registers.uniform_pair(step.sources[$at]),
                }
            };
        }
        let (result, flag) = F::apply([source!(0), source!(1), source!(2), source!(3)]);
        match F::Output::RESULT {
            Width::Word => registers.set_scalar(step.result[0] as u8, result as u32),
            Width::Double | Width::Halves => registers.set_pair([step.result[0] as u8, step.result[1] as u8], result),
            _ => {}
        }
        registers.set_scalar(step.flags[0], (flag != (F::Output::FLAG && step.invert)).into());
        true
    })
}

struct Lanes<F>(PhantomData<F>);

impl<F: Function> Work for Lanes<F> {
    #[inline(always)]
    fn perform<S: Simd>(registers: &mut Registers, _: &mut Context<'_>, step: &Step) -> Flow {
        let exec = registers.scalar(step.exec);
        macro_rules! fetch {
            ($at:literal) => {{
                let [low, high] = &step.sources[$at];
                let (mut rows, mut wide, mut mask) = ([[0; ROW]; 2], [0; ROW], 0);
                match const { width::<F>($at) } {
                    Width::None => {}
                    Width::Word => rows[0] = S::fetch(registers, low),
                    Width::Halves => rows = [S::fetch(registers, low), S::fetch(registers, high)],
                    Width::Double => wide = S::join(&S::fetch(registers, low), &S::fetch(registers, high)),
                    Width::Condition => mask = registers.uniform(*low),
                }
                (rows, wide, mask)
            }};
        }
        let (a, b, c, d) = (fetch!(0), fetch!(1), fetch!(2), fetch!(3));
        let (mut rows, mut wide, mut flags) = ([[0; ROW]; 2], [0; ROW], [0; ROW]);
        let mut unusual = [0; ROW];
        for_lanes!(lane => {
            macro_rules! source {
                ($at:literal, $fetched:ident) => {
                    match const { width::<F>($at) } {
                        Width::None => 0,
                        Width::Word => $fetched.0[0][lane] as u64,
                        Width::Halves => Halves($fetched.0[0][lane], $fetched.0[1][lane]).into_lane(),
                        Width::Double => $fetched.1[lane],
                        Width::Condition => ($fetched.2 & LANE_BITS[lane] != 0) as u64,
                    }
                };
            }
            let sources = [source!(0, a), source!(1, b), source!(2, c), source!(3, d)];
            let (result, flag) = F::apply(sources);
            if F::IS_SHORTCUT {
                unusual[lane] = all_if(!F::is_usual(sources));
            }
            match F::Output::RESULT {
                Width::Word => rows[0][lane] = result as u32,
                Width::Halves => Halves(rows[0][lane], rows[1][lane]) = Halves::from_lane(result),
                Width::Double => wide[lane] = result,
                _ => {}
            }
            if F::Output::FLAG {
                flags[lane] = all_if(flag);
            }
        });
        if F::IS_SHORTCUT && S::signs(&unusual) & exec != 0 {
            return Flow::Defer;
        }
        if const { matches!(F::Output::RESULT, Width::Double) } {
            rows = S::split(&wide);
        }
        if const { !matches!(F::Output::RESULT, Width::None) } {
            S::store(registers.row_mut(step.result[0]), &rows[0], exec);
        }
        if const { F::Output::RESULT.is_double() } {
            S::store(registers.row_mut(step.result[1]), &rows[1], exec);
        }
        if F::Output::FLAG {
            registers.set_scalar(step.flags[0], (S::signs(&flags) ^ all_if(step.invert)) & exec);
        }
        Flow::Next
    }
}

function!(Select |a: u32, b: u32, c: bool| -> u32 { if c { b } else { a } });

impl Routine {
    /// Chooses between two words. A masked move does that faster than a loop that tests each lane's bit.
    pub const fn select() -> Routine {
        Routine { vector: Some(handlers::<Select>()), ..Self::scalar::<Select>() }
    }
}

impl Work for Select {
    #[inline(always)]
    fn perform<S: Simd>(registers: &mut Registers, _: &mut Context<'_>, step: &Step) -> Flow {
        let [[no, _], [yes, _], [condition, _], _] = &step.sources;
        let exec = registers.scalar(step.exec);
        let mut row = S::fetch(registers, no);
        S::store(&mut row, &S::fetch(registers, yes), registers.uniform(*condition));
        S::store(registers.row_mut(step.result[0]), &row, exec);
        Flow::Next
    }
}

/// Tries the shortcut `Q` before the full function `F`.
struct Usually<Q, F>(PhantomData<(Q, F)>);

impl<Q: Function, F: Function> Work for Usually<Q, F> {
    const FALLBACK: Option<Handlers> = Some(handlers::<Lanes<F>>());

    #[inline(always)]
    fn perform<S: Simd>(registers: &mut Registers, context: &mut Context<'_>, step: &Step) -> Flow {
        Lanes::<Q>::perform::<S>(registers, context, step)
    }
}
