//! What a program says that it will do with some bytes.

use super::error::{Code, Result, failure};
use crate::engine::Intent;

/// What is to be done with some bytes: `HIPSKIP_READ`, `HIPSKIP_WRITE` or `HIPSKIP_OVERWRITE`.
pub type Access = u32;
/// The bytes are only read.
pub const HIPSKIP_READ: Access = 1;
/// The bytes are read and changed.
pub const HIPSKIP_WRITE: Access = 2;
/// Every one of the bytes is set, so their old values are not fetched.
pub const HIPSKIP_OVERWRITE: Access = 3;
/// Added to a guard's access with `|`: a promise that no work uses its bytes while it is open. Work that only may write
/// them then runs, and they are neither sent nor checked for it.
pub const HIPSKIP_DISJOINT: Access = 256;

pub(super) fn intent(access: Access) -> Result<Intent> {
    match access {
        HIPSKIP_READ => Ok(Intent::Read),
        HIPSKIP_WRITE => Ok(Intent::Write),
        HIPSKIP_OVERWRITE => Ok(Intent::Overwrite),
        _ => Err(failure(
            Code::InvalidArgument,
            format!("the access is {access}, not HIPSKIP_READ, HIPSKIP_WRITE or HIPSKIP_OVERWRITE"),
        )),
    }
}
