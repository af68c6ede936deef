//! The tokens of tofu's native syntax.
//!
//! This is no HCL parser. It follows strings, comments and brackets, so it reads any later syntax and
//! any depth, and it leaves mistakes for the client to report.

use infrastate_cty::Value;

/// A quoted string or a heredoc, with [`INTERPOLATION`] where something is interpolated.
pub(super) type Template = String;

/// Stands for each `${...}` or `%{...}` in a scanned string, whose value is not known.
///
/// The module's own path, as in `${path.module}`, becomes `.` instead.
pub const INTERPOLATION: char = '\0';

#[derive(Debug, PartialEq)]
pub(super) enum Token<'a> {
    Word(&'a str),
    Text(Template),
    Open,
    Close,
    Equals,
    LineEnd,
    Other(char),
}

/// A string that is being read.
struct Unfinished<'a> {
    text: Template,
    /// The word that ends a heredoc.
    marker: Option<&'a str>,
    /// How many braces are open, while an interpolation is being read.
    braces: usize,
}

/// The tokens outside strings, and the offset at which each ends. `note` gets every string, also
/// those within others.
pub(super) fn scan<'a>(
    source: &'a str,
    mut note: impl FnMut(&str),
) -> (Vec<Token<'a>>, Vec<usize>) {
    let (mut tokens, mut ends) = (Vec::new(), Vec::new());
    let mut strings: Vec<Unfinished<'a>> = Vec::new();
    let mut rest = source;
    while !rest.is_empty() {
        let token = match strings.last_mut() {
            Some(string) if string.braces == 0 => {
                if !string.read_on(&mut rest) {
                    continue;
                }
                let text = std::mem::take(&mut string.text);
                strings.pop();
                note(&text);
                Token::Text(text)
            }
            _ => match next_token(&mut rest, &mut strings) {
                Some(token) => token,
                None => continue,
            },
        };
        match (strings.last_mut(), token) {
            (None, token) => {
                tokens.push(token);
                ends.push(source.len() - rest.len());
            }
            (Some(string), Token::Open) => string.braces += 1,
            (Some(string), Token::Close) => string.braces -= 1,
            (Some(_), _) => {}
        }
    }
    (tokens, ends)
}

/// Each string in a `.tfvars` file, after the name of the top-level attribute or block that has it.
///
/// ```
/// let found = infrastate_model::tofu::config::strings_by_name(r#"db = { password = "k1" }"#);
/// assert_eq!(found, [("db".to_owned(), "k1".to_owned())]);
/// ```
pub fn strings_by_name(source: &str) -> Vec<(String, String)> {
    let (mut all, mut name, mut depth, mut is_line_start) = (Vec::new(), "", 0_usize, true);
    for token in scan(source, |_| {}).0 {
        let starts_statement = std::mem::replace(&mut is_line_start, token == Token::LineEnd);
        match token {
            Token::Word(word) if depth == 0 && starts_statement => name = word,
            Token::Text(text) => all.push((name.to_owned(), text)),
            Token::Open | Token::Other('(' | '[') => depth += 1,
            Token::Close | Token::Other(')' | ']') => depth = depth.saturating_sub(1),
            _ => {}
        }
    }
    all
}

/// The text of the expression that `tokens` start with.
pub(super) fn expression(tokens: &[Token<'_>]) -> String {
    let (mut text, mut depth) = (String::new(), 0_usize);
    for token in tokens {
        match token {
            Token::LineEnd | Token::Close if depth == 0 => break,
            Token::Open | Token::Other('(' | '[') => depth += 1,
            Token::Close | Token::Other(')' | ']') => depth = depth.saturating_sub(1),
            _ => {}
        }
        match token {
            Token::Word(word) => text.push_str(word),
            Token::Text(quoted) => text.push_str(&Value::from(quoted).to_string()),
            Token::Open => text.push('{'),
            Token::Close => text.push('}'),
            Token::Equals => text.push('='),
            Token::LineEnd => text.push('\n'),
            Token::Other(character) => text.push(*character),
        }
    }
    text
}

impl Token<'_> {
    pub(super) fn is_reference(&self) -> bool {
        match self {
            Self::Word(word) => matches!(*word, "var" | "local"),
            Self::Text(text) => text.contains(INTERPOLATION),
            _ => false,
        }
    }

    pub(super) fn label(&self) -> Option<&str> {
        match self {
            Self::Word(word) => Some(word),
            Self::Text(text) => Some(text),
            _ => None,
        }
    }
}

impl Unfinished<'_> {
    /// Takes the next piece off `rest`, and returns whether that ended the string.
    fn read_on(&mut self, rest: &mut &str) -> bool {
        if let (Some(marker), Some(next_line)) = (self.marker, rest.strip_prefix('\n')) {
            let (line, _) = split_while(next_line, |each| each != '\n');
            if line.trim() == marker {
                *rest = &next_line[line.len()..];
                return true;
            }
        }
        let own_path = [
            "${path.module}",
            "${path.root}",
            "${path.cwd}",
            "${abspath(path.module)}",
            "${abspath(path.root)}",
        ];
        if let Some(after) = own_path.iter().find_map(|path| rest.strip_prefix(path)) {
            self.text.push('.');
            *rest = after;
        } else if rest.starts_with("$${") || rest.starts_with("%%{") {
            self.text.push_str(&rest[1..3]);
            *rest = &rest[3..];
        } else if rest.starts_with("${") || rest.starts_with("%{") {
            self.text.push(INTERPOLATION);
            self.braces = 1;
            *rest = &rest[2..];
        } else {
            let mut characters = rest.chars();
            let character = match (characters.next(), self.marker) {
                (Some('"'), None) => None,
                (Some('\\'), None) => characters.next(),
                (character, _) => character,
            };
            *rest = characters.as_str();
            self.text.extend(character);
            return character.is_none();
        }
        false
    }
}

/// Takes a token off `rest`, or else a comment, a space or the start of a string.
fn next_token<'a>(rest: &mut &'a str, strings: &mut Vec<Unfinished<'a>>) -> Option<Token<'a>> {
    let is_in_word = |each: char| each.is_alphanumeric() || matches!(each, '_' | '-');
    let mut start = |marker| strings.push(Unfinished { text: String::new(), marker, braces: 0 });
    let mut characters = rest.chars();
    let first = characters.next()?;
    let after = characters.as_str();
    let (token, after) = match first {
        '#' | '/' if first == '#' || after.starts_with('/') => {
            (None, split_while(after, |each| each != '\n').1)
        }
        '/' if after.starts_with('*') => {
            (None, after[1..].split_once("*/").map_or("", |(_, after)| after))
        }
        '<' if after.starts_with('<') => {
            let (marker, after) = split_while(after[1..].trim_start_matches('-'), is_in_word);
            start(Some(marker));
            (None, after)
        }
        '"' => {
            start(None);
            (None, after)
        }
        '{' => (Some(Token::Open), after),
        '}' => (Some(Token::Close), after),
        '=' => (Some(Token::Equals), after),
        '\n' => (Some(Token::LineEnd), after),
        _ if first.is_whitespace() || first == '\u{feff}' => (None, after),
        _ if is_in_word(first) => {
            let (word, after) = split_while(rest, is_in_word);
            (Some(Token::Word(word)), after)
        }
        _ => (Some(Token::Other(first)), after),
    };
    *rest = after;
    token
}

fn split_while(text: &str, holds: impl Fn(char) -> bool) -> (&str, &str) {
    text.split_at(text.find(|each| !holds(each)).unwrap_or(text.len()))
}
