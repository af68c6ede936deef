//! From the bytes of a file to its text.

use std::borrow::Cow;

use crate::{Error, ErrorKind, Position, Result};

/// The text in `bytes`, without its byte order mark.
///
/// The bytes are UTF-8, which is borrowed, unless they start with the byte order mark of UTF-16.
/// Fails with the position of the first character that cannot be decoded.
pub fn decode_text(bytes: &[u8]) -> Result<Cow<'_, str>> {
    let (text, encoding, has_errors) = encoding_rs::UTF_8.decode(bytes);
    if has_errors {
        let offset = text.find(char::REPLACEMENT_CHARACTER).unwrap_or_default();
        let message = format!("the text is not valid {}", encoding.name());
        return Err(Error::new(ErrorKind::Encoding, message).at(position_at(&text, offset)));
    }
    Ok(text)
}

/// The line and column of byte `offset` in `text`. An offset past the end gives the end.
///
/// ```
/// assert_eq!(infrastate_cty::text::position_at("a\nbc", 3).to_string(), "line 2, column 2");
/// ```
pub fn position_at(text: &str, offset: usize) -> Position {
    Position::START.after(&text.as_bytes()[..offset.min(text.len())])
}

/// Refuses a text that starts with an invisible character which no format allows there.
///
/// Call it on the result of [`decode_text`] when your parser would pass over such a character, or
/// would not name it. The JSON and YAML readers of this crate do.
pub fn check_start(text: &str) -> Result<()> {
    for (offset, character) in text.char_indices().take(2) {
        let message = match character {
            '\0' => "the text has zero bytes, from a crash or an encoding other than UTF-8",
            '\u{feff}' => "the text has an extra byte order mark",
            _ => continue,
        };
        return Err(Error::new(ErrorKind::Syntax, message).at(position_at(text, offset)));
    }
    Ok(())
}
