//! A cursor over MessagePack that borrows strings as bytes.
//!
//! A note is mostly short keys. Checking each for UTF-8 and handing it to a visitor, as `rmp-serde` does, takes several
//! times as long as all the rest of reading a code object.

use rmp::Marker;

use crate::code::error::{Result, truncated};

/// A scalar, or the head of a map or an array.
#[derive(Clone, Copy, Debug, Default)]
pub(super) enum Token<'a> {
    #[default]
    Nil,
    Number(u64),
    Flag(bool),
    Text(&'a [u8]),
    /// So many values follow.
    Array(u32),
    /// So many pairs follow.
    Map(u32),
    /// A negative number, a float or an extension.
    Other,
}

#[derive(Clone)]
pub(super) struct Cursor<'a>(pub &'a [u8]);

impl<'a> Cursor<'a> {
    #[inline(always)]
    fn take(&mut self, count: u64) -> Option<&'a [u8]> {
        self.0.split_off(..count as usize)
    }

    fn number(&mut self, size: u64) -> Option<u64> {
        Some(self.take(size)?.iter().fold(0, |number, &byte| number << 8 | u64::from(byte)))
    }

    #[inline(always)]
    pub fn token(&mut self) -> Result<Token<'a>> {
        let token = match self.0.split_off_first() {
            Some(&byte @ 0xa0..=0xbf) => self.take((byte & 31).into()).map(Token::Text),
            Some(&byte @ ..0x80) => Some(Token::Number(byte.into())),
            Some(&byte @ 0x80..=0x8f) => Some(Token::Map((byte & 15).into())),
            Some(&byte) => self.longer_token(Marker::from_u8(byte)),
            None => None,
        };
        token.ok_or_else(|| truncated("the metadata note"))
    }

    fn longer_token(&mut self, marker: Marker) -> Option<Token<'a>> {
        use Marker::*;
        let size = match marker {
            U8 | I8 | Str8 | Bin8 | Ext8 => 1,
            U16 | I16 | Str16 | Bin16 | Ext16 | Array16 | Map16 | FixExt1 => 2,
            U32 | I32 | Str32 | Bin32 | Ext32 | Array32 | Map32 | F32 => 4,
            U64 | I64 | F64 => 8,
            FixExt2 => 3,
            FixExt4 => 5,
            FixExt8 => 9,
            FixExt16 => 17,
            _ => 0,
        };
        let number = self.number(size)?;
        Some(match marker {
            Null => Token::Nil,
            True | False => Token::Flag(marker == True),
            U8 | U16 | U32 | U64 => Token::Number(number),
            I8 | I16 | I32 | I64 if number >> (8 * size - 1) == 0 => Token::Number(number),
            Str8 | Str16 | Str32 | Bin8 | Bin16 | Bin32 => Token::Text(self.take(number)?),
            FixArray(count) => Token::Array(count.into()),
            Array16 | Array32 => Token::Array(number as u32),
            Map16 | Map32 => Token::Map(number as u32),
            Ext8 | Ext16 | Ext32 => self.take(number + 1).map(|_| Token::Other)?,
            _ => Token::Other,
        })
    }

    /// The next value. The contents of a map or an array are skipped, at any depth and without recursion.
    #[inline(always)]
    pub fn value(&mut self) -> Result<Token<'a>> {
        let token = self.token()?;
        if let Token::Array(_) | Token::Map(_) = token {
            self.skip_contents(token)?;
        }
        Ok(token)
    }

    fn skip_contents(&mut self, head: Token<'_>) -> Result<()> {
        let contents = |token| match token {
            Token::Array(count) => u64::from(count),
            Token::Map(count) => 2 * u64::from(count),
            _ => 0,
        };
        let mut left = contents(head);
        while left != 0 {
            left = (left - 1).saturating_add(contents(self.token()?));
        }
        Ok(())
    }

    /// The next key of a map; empty if it is not a string.
    #[inline(always)]
    pub fn key(&mut self) -> Result<&'a [u8]> {
        Ok(if let Token::Text(key) = self.value()? { key } else { &[] })
    }
}
