//! Machine code to one instruction form shared by all targets.
//!
//! Target differences end here. An `Inst` lists every operand, implicit ones included, in the order that its
//! operation takes them; constants are resolved; and a few generic operations stand for thousands of mnemonics. The
//! simulator executes this form and the analysis interprets it, so each doc comment states a meaning exactly.

mod access;
mod assemble;
mod decode;
mod hazard;
mod inst;
mod lanes;
mod matrix;
mod meaning;
mod op;
mod operand;
mod table;

pub use self::access::Atomic;
internal_use!(self::access::{Access, Memory, Space});
pub(crate) use self::assemble::{Assembler, Source};
internal_use!(self::decode::Decoder);
pub use self::hazard::Backing;
internal_use!(self::hazard::drops_atomic);
internal_use!(self::inst::{Alu, Callee, Condition, HardwareField, HardwareRegister, Inst, Kind, Opaque, Pair, Use});
internal_use!(self::lanes::{Dpp, swizzle_source});
internal_use!(self::matrix::{Cell, Layout, Matrix});
internal_use!(self::op::{Binary, Flag, Indexed, Lanes, Op, Relation, Rounding, Shuffle, Unary});
pub use self::operand::Type;
internal_use!(self::operand::{Fill, Operand, Place, Reg, Regs, Special});
pub use self::table::Mnemonic;
