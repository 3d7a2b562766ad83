//! Formats the messages of device `printf`. Each argument takes eight bytes, and a string a multiple of eight.

use std::ffi::{CString, c_int};

const CONVERSIONS: &[u8] = b"diouxXfFeEgGaAcspn";
/// The widest field and the greatest precision that are honoured.
const WIDEST: i64 = 1 << 16;

pub(super) fn take_string<'a>(arguments: &mut &'a [u8]) -> &'a [u8] {
    let (string, _) = arguments.split_at(memchr::memchr(0, arguments).unwrap_or(arguments.len()));
    *arguments = arguments.get((string.len() + 1).next_multiple_of(8)..).unwrap_or_default();
    string
}

fn take_word(arguments: &mut &[u8]) -> Option<u64> {
    let (word, rest) = arguments.split_first_chunk()?;
    *arguments = rest;
    Some(u64::from_le_bytes(*word))
}

/// Appends the text to `output`, and returns its length. As in ROCm, it ends where the arguments run out.
pub(super) fn print(mut format: &[u8], mut arguments: &[u8], output: &mut Vec<u8>) -> usize {
    let before = output.len();
    loop {
        let (text, rest) = format.split_at(memchr::memchr(b'%', format).unwrap_or(format.len()));
        output.extend(text);
        let Some(last) = rest.iter().skip(1).position(|byte| *byte == b'%' || CONVERSIONS.contains(byte)) else {
            break;
        };
        format = &rest[last + 2..];
        match rest[last + 1] {
            b'%' => output.push(b'%'),
            conversion => match convert(&rest[1..=last], conversion, &mut arguments) {
                Some(text) => output.extend(text),
                None => break,
            },
        }
    }
    output.len() - before
}

/// One conversion, whose flags, width, precision and length are `options`.
///
/// The C library does the work, with a specification that is built here: the kernel's own never reaches it.
fn convert(options: &[u8], conversion: u8, arguments: &mut &[u8]) -> Option<Vec<u8>> {
    let (flags, mut rest) = options.split_at(options.iter().take_while(|byte| b"-+ #0".contains(byte)).count());
    let mut number = |rest: &mut &[u8]| -> Option<c_int> {
        let value = if let Some(after) = rest.strip_prefix(b"*") {
            *rest = after;
            (take_word(arguments)? as i32).into()
        } else {
            let (digits, after) = rest.split_at(rest.iter().take_while(|byte| byte.is_ascii_digit()).count());
            *rest = after;
            digits.iter().fold(0, |value: i64, digit| (value * 10 + i64::from(digit - b'0')).min(WIDEST))
        };
        Some(value.clamp(-WIDEST, WIDEST) as c_int)
    };
    let width = number(&mut rest)?;
    let precision = rest.strip_prefix(b".").map_or(Some(-1), |after| {
        rest = after;
        number(&mut rest)
    })?;
    macro_rules! format_with {
        ($length:expr, $value:expr) => {{
            let specification = CString::new([b"%", flags, b"*.*", $length, &[conversion]].concat()).ok()?;
            // SAFETY: the specification takes two `int`s and a value of the type passed. The size is the buffer's.
            let print = |text: &mut [u8]| unsafe {
                libc::snprintf(text.as_mut_ptr().cast(), text.len(), specification.as_ptr(), width, precision, $value)
            };
            let mut text = vec![0; usize::try_from(print(&mut [])).ok()? + 1];
            print(&mut text);
            text.pop();
            Some(text)
        }};
    }
    if conversion == b's' {
        let string = CString::new(take_string(arguments)).ok()?;
        return format_with!(b"", string.as_ptr());
    }
    let word = take_word(arguments)?;
    match (conversion, rest) {
        (b'n', _) => Some(Vec::new()),
        (b'p', _) => format_with!(b"", word as *const u8),
        (b'f' | b'F' | b'e' | b'E' | b'g' | b'G' | b'a' | b'A', _) => format_with!(b"", f64::from_bits(word)),
        (b'c', _) | (_, b"") => format_with!(b"", word as c_int),
        (_, b"h" | b"hh") => format_with!(rest, word as c_int),
        _ => format_with!(b"ll", word),
    }
}

/// Prints the records of the buffered form. Each has its size and stream, then a format or its hash, then arguments.
pub(super) fn print_records(mut records: &[u8], formats: &[String], output: &mut [Vec<u8>; 2]) {
    while let Some(control) = records.first_chunk().map(|control| u32::from_le_bytes(*control) as usize) {
        let Some(mut arguments) = records.get(4..control >> 2) else { return };
        records = &records[control >> 2..];
        let format = if control & 2 == 0 {
            Some(take_string(&mut arguments))
        } else {
            let hash = take_word(&mut arguments);
            let mut known = formats.iter().filter_map(|entry| entry.strip_prefix("0:0:")?.split_once(','));
            known.find(|(key, _)| u64::from_str_radix(key, 16).ok() == hash).map(|(_, format)| format.as_bytes())
        };
        print(format.unwrap_or_default(), arguments, &mut output[control % 2]);
    }
}
