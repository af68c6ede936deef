//! Users' text on a terminal.

use std::borrow::Cow;

/// `text` with every character that a terminal would obey written as an escape.
pub fn printable(text: &str) -> Cow<'_, str> {
    // Without an early exit, this takes many bytes at a time.
    let is_plain = text.bytes().fold(true, |is_plain, byte| is_plain & matches!(byte, b' '..=b'~'));
    if is_plain || !text.chars().any(is_obeyed) {
        return Cow::Borrowed(text);
    }
    let mut shown = String::with_capacity(text.len());
    for character in text.chars() {
        if is_obeyed(character) {
            shown.extend(character.escape_default());
        } else {
            shown.push(character);
        }
    }
    Cow::Owned(shown)
}

/// Whether a terminal would act on `character` and not show it: a control character, a line
/// separator, or a mark that reorders text.
pub fn is_obeyed(character: char) -> bool {
    character.is_control()
        || matches!(
            character,
            '\u{61c}' | '\u{200e}' | '\u{200f}' | '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}'
        )
}

#[cfg(test)]
mod tests {
    use super::printable;

    #[test]
    fn escapes_controls_and_keeps_the_rest() {
        assert_eq!(printable("é 日本 \"a\\b\""), "é 日本 \"a\\b\"");
        assert_eq!(printable("a\u{1b}[2J\n\u{202e}"), r"a\u{1b}[2J\n\u{202e}");
    }
}
