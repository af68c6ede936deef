//! Text in the encodings that editors and shells save.

use std::borrow::Cow;

use crate::{Error, ErrorKind, Position, Result};

/// The text in `bytes`, without its byte order mark, which a second conversion may have doubled.
///
/// UTF-8 is borrowed. UTF-16 is known by its mark, or without one by the zero byte that an ASCII
/// first character has. Fails with the position of the first bytes that are no text.
pub fn decode_text(bytes: &[u8]) -> Result<Cow<'_, str>> {
    match bytes {
        [0xff, 0xfe, 0, 0, ..] | [0, 0, 0xfe, 0xff, ..] => {
            Err(Error::new(ErrorKind::Encoding, "the text is UTF-32; save it as UTF-8"))
        }

        [0xff, 0xfe, ..] | [1..=0x7f, 0, ..] => utf16(bytes, u16::from_le_bytes),
        [0xfe, 0xff, ..] | [0, 1..=0x7f, ..] => utf16(bytes, u16::from_be_bytes),
        _ => utf8(bytes),
    }
}

/// The line and column of byte `offset` in `text`.
pub fn position_at(text: &str, offset: usize) -> Position {
    Position::START.after(&text.as_bytes()[..offset.min(text.len())])
}

fn utf8(mut bytes: &[u8]) -> Result<Cow<'_, str>> {
    while let Some(rest) = bytes.strip_prefix(b"\xef\xbb\xbf") {
        bytes = rest;
    }
    str::from_utf8(bytes).map(Cow::Borrowed).map_err(|error| {
        let message = match error.error_len() {
            Some(_) => "the text is not valid UTF-8",
            None => "the text is cut off inside a UTF-8 character",
        };
        Error::new(ErrorKind::Encoding, message)
            .at(Position::START.after(&bytes[..error.valid_up_to()]))
    })
}

fn utf16(bytes: &[u8], unit: fn([u8; 2]) -> u16) -> Result<Cow<'static, str>> {
    let (pairs, rest) = bytes.as_chunks();
    let mut text = String::with_capacity(pairs.len());
    let fault = |text: &str, message| {
        Error::new(ErrorKind::Encoding, message).at(position_at(text, text.len()))
    };
    let units = pairs.iter().copied().map(unit).skip_while(|unit| *unit == 0xfeff);
    for character in char::decode_utf16(units) {
        text.push(character.map_err(|_| fault(&text, "the text is not valid UTF-16"))?);
    }
    if !rest.is_empty() {
        return Err(fault(&text, "the text is cut off inside a UTF-16 character"));
    }
    Ok(Cow::Owned(text))
}
