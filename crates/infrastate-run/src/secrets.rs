//! Keeping known secrets out of text.

use std::collections::{BTreeSet, HashMap};
use std::fmt;
use std::ops::Range;
use std::sync::{Arc, PoisonError, RwLock};

use base64::Engine;
use base64::engine::general_purpose::STANDARD_NO_PAD;
use infrastate_cty::{Step, Type, Value, View};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};

pub(crate) const MASK: &str = "(sensitive)";
/// Fewer bytes occur by chance, so a shorter secret is hidden only where it is a whole word.
const START: usize = 4;
const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.').remove(b'~');

/// The texts that must not be shown. Clones share them.
///
/// A secret is also found when it is JSON-escaped once or twice, percent-encoded or in base64, and
/// so is each of its lines.
///
/// ```
/// let secrets = infrastate_run::Secrets::new();
/// secrets.add("p\"ss<1>");
/// assert_eq!(secrets.scrub(r#"{"key": "p\"ss\u003c1\u003e"}"#), r#"{"key": "(sensitive)"}"#);
/// ```
#[derive(Clone, Default)]
pub struct Secrets(Arc<RwLock<Patterns>>);

#[derive(Default)]
struct Patterns {
    by_start: HashMap<[u8; START], BTreeSet<String>>,
    short: BTreeSet<String>,
}

impl Secrets {
    /// No secrets.
    pub fn new() -> Self {
        Self::default()
    }

    /// Hides `secret` from now on.
    pub fn add(&self, secret: &str) {
        let mut patterns = self.0.write().unwrap_or_else(PoisonError::into_inner);
        if (1..START).contains(&secret.trim().len()) {
            patterns.short.insert(secret.trim().to_owned());
        }
        let lines = secret.lines().map(str::trim).filter(|line| *line != secret);
        let pieces = lines.chain([secret]).filter(|piece| piece.trim().len() >= START);
        for form in pieces.flat_map(forms) {
            if let Some(start) = form.as_bytes().first_chunk() {
                patterns.by_start.entry(*start).or_default().insert(form);
            }
        }
    }

    /// Hides every sensitive string in `value`, and every sensitive number of four digits or more.
    pub fn add_value(&self, value: &Value) {
        for scalar in value.sensitive_scalars() {
            match scalar.view() {
                View::String(text) => self.add(text),
                View::Number(number) => {
                    let digits = Some(number.to_string()).filter(|text| text.len() >= START);
                    self.add(&digits.unwrap_or_default());
                }
                _ => {}
            }
        }
    }

    /// `text` with `(sensitive)` for each secret, and for the start of one that is cut off at its end.
    pub fn scrub(&self, text: &str) -> String {
        self.scrub_next(&mut String::new(), text)
    }

    /// `value` with a sensitive null for each part that is marked sensitive or holds a secret.
    ///
    /// A map or object with a secret in one of its keys is replaced as a whole.
    pub fn scrub_value(&self, value: &Value) -> Value {
        scrub_at(self, value, 0)
    }

    /// Scrubs one of a series of messages, where `carry` is the end of the earlier ones that may
    /// start a secret. Nothing is held back, so a split secret can show its first three bytes.
    pub(crate) fn scrub_next(&self, carry: &mut String, text: &str) -> String {
        let patterns = self.0.read().unwrap_or_else(PoisonError::into_inner);
        let body = text.trim_end_matches(['\r', '\n']);
        let window = format!("{carry}{body}");
        let (mut hidden, open) = patterns.find(&window);
        hidden.extend(patterns.find_words(body, carry.len()));
        hidden.sort_by_key(|range| range.start);

        let (mut shown, mut done) = (String::new(), carry.len());
        for range in hidden {
            if range.end <= done {
                continue;
            }
            if range.start > done || shown.is_empty() {
                shown.push_str(&window[done..range.start.max(done)]);
                shown.push_str(MASK);
            }
            done = range.end;
        }
        shown.push_str(&window[done..]);
        shown.push_str(&text[body.len()..]);
        window[open..].clone_into(carry);
        shown
    }
}

fn scrub_at(secrets: &Secrets, value: &Value, depth: usize) -> Value {
    let has_secret = |text: &str| secrets.scrub(text) != text;
    let is_secret = value.is_sensitive()
        || depth > infrastate_cty::MAX_DEPTH
        || value.as_str().is_some_and(has_secret)
        || value.as_number().is_some_and(|number| has_secret(&number.to_string()))
        || value.entries().any(|(key, _)| has_secret(key));
    match is_secret {
        true => Value::null_of(Type::Dynamic).sensitive(),
        false => value.rebuild(|_: Step, part| scrub_at(secrets, part, depth + 1)),
    }
}

impl Patterns {
    /// Where secrets are, and from where the end of `text` may be the start of one.
    fn find(&self, text: &str) -> (Vec<Range<usize>>, usize) {
        let mut open = text.floor_char_boundary(text.len().saturating_sub(START - 1));
        let mut found = Vec::new();
        for (at, start) in text.as_bytes().array_windows().enumerate() {
            for pattern in self.by_start.get(start).into_iter().flatten() {
                // A pattern starts with a whole character, so `at` is on a boundary.
                if text[at..].starts_with(pattern) {
                    found.push(at..at + pattern.len());
                } else if pattern.starts_with(&text[at..]) {
                    found.push(at..text.len());
                    open = open.min(at);
                }
            }
        }
        (found, open)
    }

    fn find_words(&self, text: &str, offset: usize) -> impl Iterator<Item = Range<usize>> {
        let found = self.short.iter().flat_map(|word| text.match_indices(word));
        found.filter_map(move |(at, word)| {
            let is_part = text[..at].ends_with(char::is_alphanumeric)
                || text[at + word.len()..].starts_with(char::is_alphanumeric);
            (!is_part).then_some(offset + at..offset + at + word.len())
        })
    }
}

/// The ways in which programs print `text`.
fn forms(text: &str) -> BTreeSet<String> {
    let is_html = |character| matches!(character, '<' | '>' | '&' | '\u{2028}' | '\u{2029}');
    let styles: [fn(char) -> bool; 3] = [|_| false, is_html, |character| !character.is_ascii()];
    // tofu quotes the key in a resource's address as a template.
    let template = text.replace("${", "$${").replace("%{", "%%{");
    let mut forms = BTreeSet::from([text.to_owned(), template]);
    for _ in 0..2 {
        let escaped = forms.iter().flat_map(|form| styles.map(|style| json_escaped(form, style)));
        forms.extend(escaped.collect::<Vec<_>>());
    }
    let debugged = format!("{text:?}");
    forms.insert(debugged[1..debugged.len() - 1].to_owned());
    forms.insert(utf8_percent_encode(text, RESERVED).to_string());
    forms.insert(STANDARD_NO_PAD.encode(text));
    if text.len() >= 2 * START {
        forms.extend((0..3).map(|offset| base64_within(text, offset)));
    }
    forms
}

/// The digits that `text` alone decides, when it stands `offset` bytes into what is encoded.
fn base64_within(text: &str, offset: usize) -> String {
    let encoded = STANDARD_NO_PAD.encode(" ".repeat(offset) + text);
    encoded[(offset * 4).div_ceil(3)..(offset + text.len()) * 4 / 3].to_owned()
}

fn json_escaped(text: &str, is_escaped: fn(char) -> bool) -> String {
    let mut escaped = String::with_capacity(text.len());
    for character in text.chars() {
        match character {
            '"' | '\\' | '\n' | '\r' | '\t' => escaped.extend(character.escape_default()),
            '\u{8}' => escaped.push_str("\\b"),
            '\u{c}' => escaped.push_str("\\f"),
            _ if character < ' ' || is_escaped(character) => {
                let mut units = [0; 2];
                let units = character.encode_utf16(&mut units).iter();
                escaped.extend(units.map(|unit| format!("\\u{unit:04x}")));
            }
            _ => escaped.push(character),
        }
    }
    escaped
}

impl fmt::Debug for Secrets {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("Secrets").finish_non_exhaustive()
    }
}
