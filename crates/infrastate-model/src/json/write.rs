//! Joining JSON texts, and laying them out as Go does.

/// A JSON string, escaped as Go escapes it.
pub(crate) fn string(text: &str) -> String {
    like_go(&serde_json::Value::from(text).to_string())
}

/// Well-formed `json` with Go's escapes, which differ from the minimal ones for seven characters.
pub(crate) fn like_go(json: &str) -> String {
    // Matching `\\` as well keeps an escaped backslash from starting an escape.
    const RESPELT: [(&str, &str); 8] = [
        ("<", r"\u003c"),
        (">", r"\u003e"),
        ("&", r"\u0026"),
        ("\u{2028}", r"\u2028"),
        ("\u{2029}", r"\u2029"),
        (r"\u0008", r"\b"),
        (r"\u000c", r"\f"),
        (r"\\", r"\\"),
    ];
    let (mut out, mut rest) = (String::with_capacity(json.len()), json);
    while let Some(at) = rest.find(['<', '>', '&', '\u{2028}', '\u{2029}', '\\']) {
        let found = RESPELT.into_iter().find(|(ours, _)| rest[at..].starts_with(ours));
        let (ours, theirs) = found.unwrap_or(("\\", "\\"));
        out.extend([&rest[..at], theirs]);
        rest = &rest[at + ours.len()..];
    }
    out + rest
}

/// An object of members whose values are JSON already.
pub(crate) fn object(
    members: impl IntoIterator<Item = (impl AsRef<str>, impl AsRef<str>)>,
) -> String {
    let mut json = String::from("{");
    for (name, value) in members {
        json.extend([if json.len() > 1 { "," } else { "" }, &string(name.as_ref()), ":"]);
        json.push_str(value.as_ref());
    }
    json + "}"
}

/// An array of elements that are JSON already.
pub(crate) fn array(elements: impl IntoIterator<Item = impl AsRef<str>>) -> String {
    let mut json = String::from("[");
    for element in elements {
        json.extend([if json.len() > 1 { "," } else { "" }, element.as_ref()]);
    }
    json + "]"
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Layout {
    /// One line, as tofu writes a state.
    Compact,
    /// Two spaces a level, as Terraform and Kusion write one.
    Indented,
}

/// Well-formed `json` with new white space and a final newline.
pub(crate) fn lay_out(json: &str, layout: Layout) -> String {
    let mut out = String::with_capacity(json.len() + 1);
    let mut depth = 0_usize;
    let mut previous = "";
    for token in super::fault::tokens(json) {
        let (follows_opening, closes) = (matches!(previous, "{" | "["), matches!(token, "}" | "]"));
        depth = (depth + usize::from(follows_opening)).saturating_sub(usize::from(closes));
        if layout == Layout::Indented {
            if previous == ":" {
                out.push(' ');
            } else if previous == "," || follows_opening != closes {
                out.push('\n');
                // The cap keeps the output linear in the input, however deep that nests.
                out.extend(std::iter::repeat_n("  ", depth.min(256)));
            }
        }
        out.push_str(token);
        previous = token;
    }
    out + "\n"
}
