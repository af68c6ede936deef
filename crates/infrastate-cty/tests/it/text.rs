use std::borrow::Cow;

use infrastate_cty::Value;
use infrastate_cty::text::decode_text;

const TEXT: &str = "{\"é\":\r\n\"🚀\"}";

fn utf16(text: &str, bytes: fn(u16) -> [u8; 2]) -> Vec<u8> {
    text.encode_utf16().flat_map(bytes).collect()
}

#[test]
fn decodes_utf8_and_marked_utf16() {
    let marked = format!("\u{feff}{TEXT}");
    for text in [TEXT, &marked] {
        assert!(matches!(decode_text(text.as_bytes()), Ok(Cow::Borrowed(TEXT))));
    }
    assert_eq!(decode_text(&utf16(&marked, u16::to_le_bytes)).unwrap(), TEXT);
    assert_eq!(decode_text(&utf16(&marked, u16::to_be_bytes)).unwrap(), TEXT);
}

#[test]
fn the_readers_name_what_is_wrong_with_any_other_encoding() {
    let utf32 = "\u{feff}[1]".chars().flat_map(|each| u32::from(each).to_le_bytes()).collect();
    for (bytes, cause, column) in [
        (utf16("[1]", u16::to_le_bytes), "encoding other than UTF-8", 2),
        (utf16("a: 1", u16::to_be_bytes), "encoding other than UTF-8", 1),
        (utf32, "encoding other than UTF-8", 1),
        ("\u{feff}\u{feff}[1]".into(), "extra byte order mark", 1),
    ] {
        for read in [Value::from_json(&bytes), Value::from_yaml(&bytes)] {
            let error = read.unwrap_err().to_string();
            assert!(error.ends_with(&format!("{cause} at line 1, column {column}")), "{error}");
        }
    }
}

#[test]
fn names_the_place_of_bad_bytes() {
    let inputs: [&[u8]; 5] = [
        b"a\n\xc3\xa9\xff",
        b"ab\xc3",
        b"\xff\xfea\0\n\0\0\xd8a\0",
        b"\xfe\xff\0a\0",
        b"\0\0\xfe\xff\0\0\0a",
    ];
    let errors = inputs.map(|bytes| decode_text(bytes).unwrap_err().to_string());
    insta::assert_snapshot!(errors.join("\n"));
}
