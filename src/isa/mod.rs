//! Machine code to one instruction form shared by all targets.
//!
//! Target differences end here. An [`Inst`] lists every operand, implicit ones included, in the order that its
//! operation takes them; constants are resolved; and a few generic operations stand for thousands of mnemonics. The
//! simulator executes this form and the analysis interprets it, so each doc comment states a meaning exactly.

mod access;
mod assemble;
mod decode;
mod hazard;
mod inst;
mod lanes;
mod meaning;
mod op;
mod operand;
mod table;

pub use self::access::{Access, Atomic, Memory, Space};
pub(crate) use self::assemble::{Assembler, Source};
pub use self::decode::Decoder;
pub use self::hazard::{Backing, drops_atomic};
pub use self::inst::{Alu, Callee, Condition, HardwareField, HardwareRegister, Inst, Kind, Opaque, Pair, Use};
pub use self::lanes::{Dpp, swizzle_source};
pub use self::op::{Binary, Flag, Indexed, Lanes, Op, Relation, Rounding, Shuffle, Unary};
pub use self::operand::{Fill, Operand, Place, Reg, Regs, Special, Type};
pub use self::table::Mnemonic;
