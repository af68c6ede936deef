//! The tokens of HCL that type expressions use.

use crate::convert::nfc;
use crate::limits::check_depth;
use crate::text::position_at;
use crate::{Error, ErrorKind, Number, Result};

pub(super) struct Scanner<'a> {
    text: &'a str,
    rest: &'a str,
    /// Whether a line break lies between the last token and the next.
    is_on_new_line: bool,
    depth: usize,
}

/// A place to come back to for an error.
#[derive(Clone, Copy)]
pub(super) struct Mark(usize);

impl<'a> Scanner<'a> {
    pub(super) fn new(text: &'a str) -> Self {
        let mut scanner = Self { text, rest: text, is_on_new_line: false, depth: 0 };
        scanner.advance(0);
        scanner
    }

    pub(super) fn rest(&self) -> &'a str {
        self.rest
    }

    pub(super) fn mark(&self) -> Mark {
        Mark(self.text.len() - self.rest.len())
    }

    pub(super) fn locate(&self, mark: Mark, error: Error) -> Error {
        error.at(position_at(self.text, mark.0))
    }

    pub(super) fn fault_at(&self, mark: Mark, message: impl AsRef<str>) -> Error {
        self.locate(mark, Error::new(ErrorKind::Syntax, message))
    }

    pub(super) fn fault(&self, message: impl AsRef<str>) -> Error {
        self.fault_at(self.mark(), message)
    }

    /// Passes a token of `length` bytes, and the white space and comments after it.
    fn advance(&mut self, length: usize) -> &'a str {
        let (token, after) = self.rest.split_at(length);
        self.rest = after.trim_start();
        loop {
            self.rest = if self.rest.starts_with('#') || self.rest.starts_with("//") {
                self.rest.split_once('\n').map_or("", |(_, rest)| rest)
            } else if let Some((_, rest)) =
                self.rest.strip_prefix("/*").and_then(|comment| comment.split_once("*/"))
            {
                rest
            } else {
                break;
            }
            .trim_start();
        }
        self.is_on_new_line = after[..after.len() - self.rest.len()].contains('\n');
        token
    }

    pub(super) fn take(&mut self, token: &str) -> bool {
        let is_next = self.rest.starts_with(token);
        if is_next {
            self.advance(token.len());
        }
        is_next
    }

    pub(super) fn expect(&mut self, token: &str) -> Result<()> {
        if self.take(token) { Ok(()) } else { Err(self.fault(format!("expected `{token}`"))) }
    }

    /// Runs `parse` one level further in.
    pub(super) fn nested<T>(&mut self, parse: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        self.depth += 1;
        check_depth(self.depth).map_err(|error| self.locate(self.mark(), error))?;
        let parsed = parse(self);
        self.depth -= 1;
        parsed
    }

    /// Items up to `close`, divided by commas, or in braces also by line breaks.
    pub(super) fn items<T>(
        &mut self,
        close: &str,
        mut item: impl FnMut(&mut Self) -> Result<T>,
    ) -> Result<Vec<T>> {
        let mut items = Vec::new();
        while !self.take(close) {
            items.push(self.nested(&mut item)?);
            if !(self.take(",")
                || self.rest.starts_with(close)
                || close == "}" && self.is_on_new_line)
            {
                return Err(self.fault(format!("expected `,` or `{close}`")));
            }
        }
        Ok(items)
    }

    /// The identifier that comes next, or nothing.
    pub(super) fn peek_word(&self) -> &'a str {
        let is_part = |each| unicode_ident::is_xid_continue(each) || each == '-';
        if !self.rest.starts_with(|first| unicode_ident::is_xid_start(first) || first == '_') {
            return "";
        }
        self.rest.split(|each| !is_part(each)).next().unwrap_or_default()
    }

    pub(super) fn word(&mut self) -> &'a str {
        match self.peek_word() {
            "" => "",
            word => self.advance(word.len()),
        }
    }

    /// A bare or quoted name, and the `=` or `:` after it.
    pub(super) fn name(&mut self) -> Result<String> {
        let name = match self.word() {
            "" if self.rest.starts_with('"') => self.string()?,
            "" => return Err(self.fault("expected an attribute name")),
            word => nfc(word).into_owned(),
        };
        self.assignment().map(|()| name)
    }

    pub(super) fn assignment(&mut self) -> Result<()> {
        if self.take(":") { Ok(()) } else { self.expect("=") }
    }

    pub(super) fn number(&mut self) -> Result<Number> {
        let (mark, bytes) = (self.mark(), self.rest.as_bytes());
        let is_part = |nth: usize| match bytes[nth] {
            b'+' | b'-' => nth > 0 && matches!(bytes[nth - 1], b'e' | b'E'),
            byte => matches!(byte, b'0'..=b'9' | b'.' | b'e' | b'E'),
        };
        let length = (0..bytes.len()).take_while(|nth| is_part(*nth)).count();
        self.advance(length).parse().map_err(|error| self.locate(mark, error))
    }

    /// The quoted string that comes next, normalised to NFC.
    pub(super) fn string(&mut self) -> Result<String> {
        let mut text = String::new();
        self.rest = self.rest.strip_prefix('"').unwrap_or(self.rest);
        loop {
            let length = match (self.rest.as_bytes(), self.rest.chars().next()) {
                ([b'"', ..], _) => break,
                ([b'$', b'$', b'{', ..] | [b'%', b'%', b'{', ..], _) => {
                    text.push_str(&self.rest[1..3]);
                    3
                }
                ([b'$' | b'%', b'{', ..], _) => {
                    return Err(self.fault("templates are not supported in a default"));
                }
                (_, None | Some('\n')) => return Err(self.fault("the string is not closed")),
                (_, Some(first)) => {
                    let read = if first == '\\' {
                        escape(self.rest)
                    } else {
                        Some((first, first.len_utf8()))
                    };
                    let (character, length) = read.ok_or_else(|| self.fault("unknown escape"))?;
                    text.push(character);
                    length
                }
            };
            self.rest = &self.rest[length..];
        }
        self.advance(1);
        Ok(nfc(&text).into_owned())
    }
}

/// The character that the escape at the start of `text` stands for, and the escape's length.
fn escape(text: &str) -> Option<(char, usize)> {
    let length = match text.as_bytes().get(1)? {
        b'n' => return Some(('\n', 2)),
        b'r' => return Some(('\r', 2)),
        b't' => return Some(('\t', 2)),
        literal @ (b'"' | b'\\') => return Some((char::from(*literal), 2)),
        b'u' => 6,
        b'U' => 10,
        _ => return None,
    };
    let digits = text.get(2..length).filter(|digits| !digits.starts_with('+'))?;
    Some((char::from_u32(u32::from_str_radix(digits, 16).ok()?)?, length))
}
