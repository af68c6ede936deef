//! Passing over JSON while checking its syntax, which is most of the work of reading a large state.
//!
//! It accepts what serde_json's `IgnoredAny` does, in a fraction of the time. Each function takes the
//! text from the start of its part, and gives the text after it, or `None` if the part is malformed.

/// Words of 8 equal bytes are multiples of this.
const EACH: u64 = u64::from_le_bytes([1; 8]);

/// `closers` is an empty stack to work with, since nesting has no limit here.
pub(super) fn value<'a>(mut rest: &'a [u8], closers: &mut Vec<u8>) -> Option<&'a [u8]> {
    loop {
        rest = match rest {
            [b'"', after @ ..] => string_after_quote(after)?,
            [opener @ (b'{' | b'['), after @ ..] => {
                let closer = if *opener == b'{' { b'}' } else { b']' };
                match space(after) {
                    [next, after @ ..] if *next == closer => after,
                    inside => {
                        closers.push(closer);
                        rest = if closer == b'}' { name_and_colon(inside)? } else { inside };
                        continue;
                    }
                }
            }
            [b't', b'r', b'u', b'e', after @ ..]
            | [b'f', b'a', b'l', b's', b'e', after @ ..]
            | [b'n', b'u', b'l', b'l', after @ ..] => after,
            _ => number(rest)?,
        };
        rest = loop {
            let Some(&closer) = closers.last() else { return Some(rest) };
            match space(rest) {
                [b',', after @ ..] if closer == b'}' => break name_and_colon(space(after))?,
                [b',', after @ ..] => break space(after),
                [next, after @ ..] if *next == closer => rest = after,
                _ => return None,
            }
            closers.pop();
        };
    }
}

#[inline(always)]
pub(super) fn space(mut rest: &[u8]) -> &[u8] {
    loop {
        match rest {
            [b'!'..=u8::MAX, ..] => return rest,
            [b' ' | b'\n' | b'\r' | b'\t', after @ ..] => rest = after,
            _ => return rest,
        }
        // Indentation can be half of a state.
        if let Some(chunk) = rest.first_chunk() {
            let others = u128::from_le_bytes(*chunk) ^ u128::from_le_bytes([b' '; 16]);
            rest = &rest[others.trailing_zeros() as usize / 8..];
        }
    }
}

#[inline(always)]
pub(super) fn string(rest: &[u8]) -> Option<&[u8]> {
    let [b'"', after @ ..] = rest else { return None };
    string_after_quote(after)
}

/// A colon and the space around it.
#[inline(always)]
pub(super) fn colon(rest: &[u8]) -> Option<&[u8]> {
    match space(rest) {
        [b':', b' ', after @ ..] | [b':', after @ ..] => Some(space(after)),
        _ => None,
    }
}

#[inline(always)]
fn name_and_colon(rest: &[u8]) -> Option<&[u8]> {
    colon(string(rest)?)
}

#[inline(always)]
fn string_after_quote(mut rest: &[u8]) -> Option<&[u8]> {
    loop {
        while let Some((chunk, after)) = rest.split_first_chunk() {
            let stops = stops(u64::from_le_bytes(*chunk));
            if stops != 0 {
                rest = &rest[stops.trailing_zeros() as usize / 8..];
                break;
            }
            rest = after;
        }
        rest = match rest {
            [b'"', after @ ..] => return Some(after),
            [b'\\', after @ ..] => escape(after)?,
            [b' '..=u8::MAX, after @ ..] => after,
            _ => return None,
        };
    }
}

/// A word whose lowest set bit is in the first byte that is a quote, a backslash or a control.
#[inline(always)]
fn stops(word: u64) -> u64 {
    // Flipping one bit puts the quote next to the controls, and the space above it.
    let quote_or_control = (word ^ (EACH * 2)).wrapping_sub(EACH * 0x21);
    let backslash = (word ^ (EACH * b'\\' as u64)).wrapping_sub(EACH);
    (quote_or_control | backslash) & !word & (EACH * 0x80)
}

fn escape(rest: &[u8]) -> Option<&[u8]> {
    match rest {
        [b'"' | b'\\' | b'/' | b'b' | b'f' | b'n' | b'r' | b't', after @ ..] => Some(after),
        [b'u', after @ ..] => {
            let (code, after) = after.split_first_chunk::<4>()?;
            code.iter().all(u8::is_ascii_hexdigit).then_some(after)
        }
        _ => None,
    }
}

fn number(rest: &[u8]) -> Option<&[u8]> {
    let rest = match rest.strip_prefix(b"-").unwrap_or(rest) {
        [b'0', after @ ..] => after,
        whole => digits(whole)?,
    };
    let rest = rest.strip_prefix(b".").map_or(Some(rest), digits)?;
    match rest {
        [b'e' | b'E', b'+' | b'-', after @ ..] | [b'e' | b'E', after @ ..] => digits(after),
        [b'0'..=b'9', ..] => None,
        _ => Some(rest),
    }
}

fn digits(rest: &[u8]) -> Option<&[u8]> {
    let count = rest.iter().take_while(|byte| byte.is_ascii_digit()).count();
    (count > 0).then(|| &rest[count..])
}

#[cfg(test)]
mod tests {
    use infrastate_test_support::seeded;
    use proptest::prelude::*;
    use proptest::sample::{Index, select};
    use serde::de::IgnoredAny;

    const SAMPLE: &str = "{\"a\": [1, -0.5e+10, 0, 20E3, true, false, null, {}, [ ]],\r\n\t\
        \"a long name, é 日本\u{7f}\" :                   {\"b\":\"\\\"\\\\\\/\\b\\f\\n\\r\\t\\ud800 !#[]\"}}";

    fn agrees_with_serde(text: &str) -> bool {
        let rest = super::value(super::space(text.as_bytes()), &mut Vec::new());
        let is_accepted = rest.is_some_and(|rest| super::space(rest).is_empty());
        assert_eq!(is_accepted, serde_json::from_str::<IgnoredAny>(text).is_ok(), "{text:?}");
        is_accepted
    }

    #[test]
    fn every_change_of_one_character_is_judged_as_serde_judges_it() {
        assert!(agrees_with_serde(SAMPLE));
        for (at, replaced) in SAMPLE.char_indices() {
            let (before, after) = (&SAMPLE[..at], &SAMPLE[at + replaced.len_utf8()..]);
            assert!(!agrees_with_serde(before));
            agrees_with_serde(&format!("{before}{after}"));
            for new in '\0'..='\u{a2}' {
                agrees_with_serde(&format!("{before}{new}{after}"));
                agrees_with_serde(&format!("{before}{new}{replaced}{after}"));
            }
        }
    }

    fn token() -> impl Strategy<Value = &'static str> {
        let tokens = r#"{ } [ ] , : " "a" "a": \ \u 00e9 0 1 - + . e null tru é"#.split(' ');
        select(Vec::from_iter(tokens.chain([" ", "\n", "                 "])))
    }

    proptest! {
        #![proptest_config(seeded(2_000))]

        #[test]
        fn any_tokens_are_judged_as_serde_judges_them(
            tokens in prop::collection::vec(token(), 0..6),
            place: Index,
        ) {
            agrees_with_serde(&tokens.concat());
            let (before, after) = SAMPLE.split_at(SAMPLE.floor_char_boundary(place.index(SAMPLE.len())));
            agrees_with_serde(&[before, &tokens.concat(), after].concat());
        }
    }
}
