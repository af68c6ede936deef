//! What pasting and templating leave in a file. A parser stumbles only later, and does not name it.

use crate::text::decode_text;

/// A hint to add to a syntax error at `line` of `file`, if that line or one of the two before it has
/// a common mistake. The hint quotes nothing from the file, which may hold secrets.
///
/// ```
/// let hint = infrastate_cty::document::likely_cause(b"name: {{ .Name }}", 1);
/// assert_eq!(hint.unwrap(), "line 1 seems to have a template that was not rendered");
/// ```
pub fn likely_cause(file: &[u8], line: usize) -> Option<String> {
    let text = decode_text(file).ok()?;
    let nearby = text.lines().zip(1..=line).skip(line.saturating_sub(3));
    let (what, number) =
        nearby.filter_map(|(text, number)| Some((leftover(text)?, number))).last()?;
    Some(format!("line {number} seems to have {what}"))
}

fn leftover(line: &str) -> Option<&'static str> {
    let line = line.trim_start_matches(' ');
    if line.starts_with('\u{a0}') || line.contains(":\u{a0}") {
        Some("a no-break space")
    } else if line.starts_with("```") {
        Some("a Markdown fence")
    } else if line.starts_with("//") || line.starts_with("/*") {
        Some("a comment of another language")
    } else if line.split("${{").any(|part| part.contains("{{")) {
        Some("a template that was not rendered")
    } else {
        None
    }
}
