//! A page of a listing, without the keys that are no path.
//!
//! `object_store` fails the whole page over one key such as `logs//1`, and reports `a/` and `/a`
//! as `a`. No record has such a key.

use crate::remote::aws::refusal::element;

pub(super) fn without_odd_keys(mut page: &str) -> String {
    let mut kept = String::with_capacity(page.len());
    while let Some((before, rest)) = page.split_once("<Contents>")
        && let Some((entry, after)) = rest.split_once("</Contents>")
    {
        kept.push_str(before);
        let key = element(entry, "Key").unwrap_or_default();
        if key.is_empty() || is_reachable(key) {
            kept.extend(["<Contents>", entry, "</Contents>"]);
        }
        page = after;
    }
    kept + page
}

fn is_reachable(escaped: &str) -> bool {
    let is_control = |reference: &str| {
        let digits = reference.split(';').next().unwrap_or_default();
        let (digits, radix) = digits.strip_prefix('x').map_or((digits, 10), |hex| (hex, 16));
        u8::from_str_radix(digits, radix).is_ok_and(|code| code.is_ascii_control())
    };
    !escaped.split('/').any(|part| matches!(part, "" | "." | ".."))
        && !escaped.contains(|each: char| each.is_ascii_control())
        && !escaped.split("&#").skip(1).any(is_control)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_odd_keys_are_dropped() {
        let page = |keys: &[&str]| {
            let entry = |key| format!("<Contents><Key>{key}</Key><Size>1</Size></Contents>");
            format!("<List>{}<Next>t</Next></List>", keys.iter().map(entry).collect::<String>())
        };
        let all = ["a//b", "a/b", "/a", "a/", "a/../b", "a&#x9;b", "it&#39;s", "a&#1;"];
        let kept = ["a/b", "it&#39;s"];
        assert_eq!(without_odd_keys(&page(&all)), page(&kept));
    }
}
