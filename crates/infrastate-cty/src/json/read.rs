//! The JSON reader. Its errors never quote the input, which may be a state file.

use std::sync::Arc;

use crate::document::{Diversion, Node};
use crate::limits::check_depth;
use crate::text::position_at;
use crate::{Error, ErrorKind, Number, Position, Result, Value};

/// The one value in `text`.
pub(crate) fn value(text: &str) -> Result<Value> {
    let mut reader = Reader::new(text);
    let value = reader.value(0)?;
    match reader.peek() {
        None => Ok(value),
        Some(_) => Err(reader.fault("more text follows the JSON value")),
    }
}

/// Whether `text` has the syntax of JSON values, one after another. Nothing is kept.
pub(crate) fn check_stream(text: &str) -> Result<()> {
    let mut reader = Reader::new(text);
    while reader.peek().is_some() {
        reader.value::<()>(0)?;
    }
    Ok(())
}

/// What the reader builds: nothing, a bare value, or one with positions, which costs more.
trait Tree: Sized {
    type Place: Copy;

    fn place(reader: &mut Reader<'_>) -> Self::Place;
    fn leaf(value: Value, text: &str, at: Self::Place) -> Self;
    fn array(items: Vec<Self>, at: Self::Place) -> Self;
    fn object(members: Members<Self>, at: Self::Place, text: &str) -> Result<Self>;
}

type Members<T> = Vec<(Arc<str>, <T as Tree>::Place, T)>;

impl Tree for () {
    type Place = ();

    fn place(_: &mut Reader<'_>) {}

    fn leaf(_: Value, _: &str, (): ()) {}

    fn array(_: Vec<Self>, (): ()) {}

    fn object(_: Members<Self>, (): (), _: &str) -> Result<Self> {
        Ok(())
    }
}

impl Tree for Value {
    type Place = usize;

    fn place(reader: &mut Reader<'_>) -> usize {
        reader.offset
    }

    fn leaf(value: Value, _: &str, _: usize) -> Self {
        value
    }

    fn array(items: Vec<Self>, _: usize) -> Self {
        Self::tuple(items)
    }

    fn object(mut members: Members<Self>, _: usize, text: &str) -> Result<Self> {
        members.sort_by(|left, right| left.0.cmp(&right.0));
        if let Some([_, (key, offset, _)]) = members.array_windows().find(|[a, b]| a.0 == b.0) {
            return Err(Error::duplicate_key(key).at(position_at(text, *offset)));
        }
        Ok(Self::mapping(None, members.into_iter().map(|(key, _, value)| (key, value)).collect()))
    }
}

impl Tree for Node {
    type Place = Position;

    fn place(reader: &mut Reader<'_>) -> Position {
        let (offset, position) = reader.counted;
        let position = position.after(&reader.text.as_bytes()[offset..reader.offset]);
        reader.counted = (reader.offset, position);
        position
    }

    fn leaf(value: Value, text: &str, at: Position) -> Self {
        Self::unquoted(value, text, at)
    }

    fn array(items: Vec<Self>, at: Position) -> Self {
        Self::sequence(items, at)
    }

    fn object(members: Members<Self>, at: Position, _: &str) -> Result<Self> {
        Self::mapping(members, at)
    }
}

pub(crate) struct Reader<'a> {
    text: &'a str,
    offset: usize,
    /// How far lines and columns have been counted.
    counted: (usize, Position),
}

impl<'a> Reader<'a> {
    pub(crate) fn new(text: &'a str) -> Self {
        Self { text, offset: 0, counted: (0, Position::START) }
    }

    /// The next value of a stream, with its positions.
    pub(crate) fn document(&mut self, diversion: Option<Diversion<'_>>) -> Result<Option<Node>> {
        let Diversion { key: diverted, take } = match (self.peek(), diversion) {
            (None, _) => return Ok(None),
            (Some(b'{'), Some(diversion)) => diversion,
            _ => return self.value(0).map(Some),
        };
        let at = Node::place(self);
        let members = self.members(|reader, key| {
            if key != diverted || reader.peek() != Some(b'[') {
                return reader.value(1);
            }
            let at = Node::place(reader);
            reader.each_item(2, &mut *take)?;
            Ok(Node::sequence(Vec::new(), at))
        });
        Node::mapping(members?, at).map(Some)
    }

    fn rest(&self) -> &'a [u8] {
        &self.text.as_bytes()[self.offset..]
    }

    fn skip_while(&mut self, wanted: impl Fn(u8) -> bool) -> usize {
        let rest = self.rest();
        let count = rest.iter().position(|byte| !wanted(*byte)).unwrap_or(rest.len());
        self.offset += count;
        count
    }

    /// The next byte that is not white space.
    fn peek(&mut self) -> Option<u8> {
        self.skip_while(|byte| matches!(byte, b' ' | b'\n' | b'\r' | b'\t'));
        self.rest().first().copied()
    }

    fn take(&mut self, wanted: &[u8]) -> bool {
        let is_next = self.rest().starts_with(wanted);
        self.offset += if is_next { wanted.len() } else { 0 };
        is_next
    }

    fn take_token(&mut self, wanted: u8) -> bool {
        self.peek() == Some(wanted) && self.take(&[wanted])
    }

    fn fault(&self, message: &str) -> Error {
        let message = match self.rest() {
            [] if self.text.trim().is_empty() => "expected JSON, but the text is empty",
            [] => "the JSON is cut off",
            _ => message,
        };
        Error::new(ErrorKind::Syntax, message).at(position_at(self.text, self.offset))
    }

    fn value<T: Tree>(&mut self, depth: usize) -> Result<T> {
        let first = self.peek();
        let (start, at) = (self.offset, T::place(self));
        if matches!(first, Some(b'[' | b'{')) {
            check_depth(depth + 1)
                .map_err(|error| error.at(position_at(self.text, self.offset)))?;
        }
        let value = match first {
            Some(b'[') => return Ok(T::array(self.items(depth + 1)?, at)),
            Some(b'{') => {
                let members = self.members(|reader, _| reader.value(depth + 1))?;
                return T::object(members, at, self.text);
            }
            Some(b'"') => self.string()?.into(),
            Some(b'-' | b'0'..=b'9') => self.number()?.into(),
            _ if self.take(b"null") => Value::null(),
            _ if self.take(b"true") => true.into(),
            _ if self.take(b"false") => false.into(),
            _ => return Err(self.fault("expected a JSON value")),
        };
        Ok(T::leaf(value, &self.text[start..self.offset], at))
    }

    fn items<T: Tree>(&mut self, depth: usize) -> Result<Vec<T>> {
        let mut items = Vec::new();
        self.each_item(depth, |item| items.push(item))?;
        Ok(items)
    }

    fn each_item<T: Tree>(&mut self, depth: usize, mut take: impl FnMut(T)) -> Result<()> {
        self.offset += 1;
        let mut count = 0_usize;
        while !self.take_token(b']') {
            if count > 0 && !self.take_token(b',') {
                return Err(self.fault("expected `,` or `]`"));
            }
            take(self.value(depth).map_err(|error| error.within(count))?);
            count += 1;
        }
        Ok(())
    }

    fn members<T: Tree>(
        &mut self,
        mut read_value: impl FnMut(&mut Self, &str) -> Result<T>,
    ) -> Result<Members<T>> {
        self.offset += 1;
        let mut members = Vec::new();
        while !self.take_token(b'}') {
            if !members.is_empty() && !self.take_token(b',') {
                return Err(self.fault("expected `,` or `}`"));
            }
            if self.peek() != Some(b'"') {
                return Err(self.fault("expected a key in double quotes"));
            }
            let at = T::place(self);
            let key = self.string()?;
            if !self.take_token(b':') {
                return Err(self.fault("expected `:`"));
            }
            let value = read_value(self, &key).map_err(|error| error.within(&*key))?;
            members.push((key, at, value));
        }
        Ok(members)
    }

    fn number(&mut self) -> Result<Number> {
        let start = self.offset;
        self.take(b"-");
        if !self.take(b"0") {
            self.digits()?;
        }
        if self.take(b".") {
            self.digits()?;
        }
        if self.take(b"e") || self.take(b"E") {
            let _ = self.take(b"+") || self.take(b"-");
            self.digits()?;
        }
        let number = self.text[start..self.offset].parse::<Number>();
        number.map_err(|error| error.at(position_at(self.text, start)))
    }

    fn digits(&mut self) -> Result<()> {
        match self.skip_while(|byte| byte.is_ascii_digit()) {
            0 => Err(self.fault("expected a digit")),
            _ => Ok(()),
        }
    }

    fn string(&mut self) -> Result<Arc<str>> {
        self.offset += 1;
        let mut unescaped = String::new();
        loop {
            let start = self.offset;
            self.skip_while(|byte| !matches!(byte, b'"' | b'\\' | ..0x20));
            let run = &self.text[start..self.offset];
            if self.take(b"\"") {
                return Ok(if unescaped.is_empty() {
                    run.into()
                } else {
                    (unescaped + run).into()
                });
            }
            if !self.take(b"\\") {
                return Err(self.fault("a string holds a line break or other control character"));
            }
            unescaped.push_str(run);
            unescaped.push(self.escape()?);
        }
    }

    fn escape(&mut self) -> Result<char> {
        let character = match self.rest().first() {
            Some(b'u') => return self.unicode_escape(),
            Some(literal @ (b'"' | b'\\' | b'/')) => char::from(*literal),
            Some(b'b') => '\u{8}',
            Some(b'f') => '\u{c}',
            Some(b'n') => '\n',
            Some(b'r') => '\r',
            Some(b't') => '\t',
            _ => return Err(self.fault("a string holds an unknown escape")),
        };
        self.offset += 1;
        Ok(character)
    }

    fn unicode_escape(&mut self) -> Result<char> {
        self.offset += 1;
        let first = self.code_unit()?;
        let needs_pair = (0xd800..0xdc00).contains(&first);
        let second = if needs_pair && self.take(b"\\u") { self.code_unit()? } else { 0 };
        let character = char::decode_utf16([first, second]).next().and_then(Result::ok);
        character.ok_or_else(|| self.fault("a string holds half of a surrogate pair"))
    }

    fn code_unit(&mut self) -> Result<u16> {
        (0..4).try_fold(0, |unit, _| {
            let digit = self.rest().first().and_then(|byte| char::from(*byte).to_digit(16));
            let digit = digit.ok_or_else(|| self.fault("expected four hex digits after `\\u`"))?;
            self.offset += 1;
            Ok(unit * 16 + digit as u16)
        })
    }
}
