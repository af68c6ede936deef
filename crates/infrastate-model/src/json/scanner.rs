//! Walking the outer levels of a JSON text, and taking what lies below them as slices.

use serde::de::IgnoredAny;

use super::{Members, Raw, Text, locate, parse_part, skip};
use crate::{Error, ErrorKind, Result};

pub(crate) struct Scanner<'a> {
    document: &'a str,
    /// The slice of `document` that is being read.
    part: &'a str,
    /// The end of `part` that has yet to be read.
    rest: &'a [u8],
    closers: Vec<u8>,
}

impl<'a> Scanner<'a> {
    /// Lets `read` take the one value that `part`, a slice of `document`, must be.
    pub(crate) fn read<T>(
        document: &'a str,
        part: &'a str,
        read: impl FnOnce(&mut Self) -> Result<T>,
    ) -> Result<T> {
        let rest = skip::space(part.as_bytes());
        let mut scanner = Self { document, part, rest, closers: Vec::new() };
        let value = read(&mut scanner)?;
        if skip::space(scanner.rest).is_empty() { Ok(value) } else { Err(scanner.syntax_error()) }
    }

    pub(crate) fn value(&mut self) -> Result<Raw<'a>> {
        let after = skip::value(self.rest, &mut self.closers);
        self.advance(after).map(Raw)
    }

    /// What `read` makes of the next value, and that value's text.
    pub(crate) fn spanned<T>(
        &mut self,
        read: impl FnOnce(&mut Self) -> Result<T>,
    ) -> Result<(T, &'a str)> {
        let start = self.offset();
        let value = read(self)?;
        Ok((value, &self.part[start..self.offset()]))
    }

    /// Calls `member` at the value of each member, which it must take. `noun` names the object.
    pub(crate) fn object(
        &mut self,
        noun: &str,
        mut member: impl FnMut(&mut Self, Text<'a>) -> Result<()>,
    ) -> Result<()> {
        self.items(noun, *b"{}", |scanner| {
            let quoted = scanner.advance(skip::string(scanner.rest))?;
            let name = Text::from_json(scanner.document, quoted)?;
            scanner.advance(skip::colon(scanner.rest))?;
            member(scanner, name)
        })
    }

    /// An object, with its values unread.
    pub(crate) fn members(&mut self) -> Result<Members<'a>> {
        let mut members = Vec::with_capacity(8);
        self.object("an object", |scanner, name| {
            scanner.value().map(|value| members.push((name, value)))
        })?;
        Ok(Members(members))
    }

    /// Calls `element` at each element, which it must take. A null has none.
    pub(crate) fn array(
        &mut self,
        noun: &str,
        element: impl FnMut(&mut Self) -> Result<()>,
    ) -> Result<()> {
        if self.rest.starts_with(b"null") {
            return self.value().map(drop);
        }
        self.items(noun, *b"[]", element)
    }

    /// Whether the next value starts with `start`.
    #[cfg(feature = "pulumi")]
    pub(crate) fn is_at(&self, start: &[u8]) -> bool {
        self.rest.starts_with(start)
    }

    /// `error`, placed where the reading has got to.
    pub(crate) fn locate(&self, error: Error) -> Error {
        locate(error, self.document, &self.part[self.offset()..])
    }

    fn items(
        &mut self,
        noun: &str,
        [opener, closer]: [u8; 2],
        mut item: impl FnMut(&mut Self) -> Result<()>,
    ) -> Result<()> {
        if !self.take(opener) {
            let found = self.value()?.get();
            let error = Error::invalid(format_args!("expected {noun}"));
            return Err(locate(error, self.document, found));
        }
        if self.take(closer) {
            return Ok(());
        }
        loop {
            self.rest = skip::space(self.rest);
            item(self)?;
            if !self.take(b',') {
                return if self.take(closer) { Ok(()) } else { Err(self.syntax_error()) };
            }
        }
    }

    fn take(&mut self, punctuation: u8) -> bool {
        match skip::space(self.rest) {
            [next, after @ ..] if *next == punctuation => self.rest = after,
            _ => return false,
        }
        true
    }

    /// Moves on to `after`, and gives the text up to there.
    fn advance(&mut self, after: Option<&'a [u8]>) -> Result<&'a str> {
        let start = self.offset();
        self.rest = after.ok_or_else(|| self.syntax_error())?;
        Ok(&self.part[start..self.offset()])
    }

    fn offset(&self) -> usize {
        self.part.len() - self.rest.len()
    }

    /// The scanner knows only that the text is malformed. serde_json tells how and where.
    #[cold]
    fn syntax_error(&self) -> Error {
        let unexplained = || self.locate(Error::new(ErrorKind::Syntax, "the JSON is damaged"));
        parse_part::<IgnoredAny>(self.document, self.part).err().unwrap_or_else(unexplained)
    }
}
