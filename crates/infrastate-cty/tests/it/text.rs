use std::borrow::Cow;

use infrastate_cty::text::decode_text;

const TEXT: &str = "{\"é\":\r\n\"🚀\"}";

fn utf16(text: &str, bytes: fn(u16) -> [u8; 2]) -> Vec<u8> {
    text.encode_utf16().flat_map(bytes).collect()
}

#[test]
fn decodes_with_or_without_a_mark() {
    for text in [TEXT.to_owned(), format!("\u{feff}{TEXT}"), format!("\u{feff}\u{feff}{TEXT}")] {
        assert!(matches!(decode_text(text.as_bytes()), Ok(Cow::Borrowed(TEXT))));
        assert_eq!(decode_text(&utf16(&text, u16::to_le_bytes)).unwrap(), TEXT);
        assert_eq!(decode_text(&utf16(&text, u16::to_be_bytes)).unwrap(), TEXT);
    }
}

#[test]
fn names_the_place_of_bad_bytes() {
    let inputs: [&[u8]; 5] = [
        b"a\n\xc3\xa9\xff",
        b"ab\xc3",
        b"\xff\xfea\0\n\0\0\xd8a\0",
        b"a\0b",
        b"\xff\xfe\0\0a\0\0\0",
    ];
    let errors = inputs.map(|bytes| decode_text(bytes).unwrap_err().to_string());
    insta::assert_snapshot!(errors.join("\n"));
}
