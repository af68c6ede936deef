//! Values that remember where in a file each part stood.

use std::fmt;
use std::sync::Arc;

use crate::{Error, ErrorKind, Path, Position, Result, Step, Value, View};

/// The most bytes in all the keys that lead to one value.
const LONGEST_PATH: usize = 4096;

/// One document of a YAML or JSON stream.
#[derive(Clone)]
pub struct Document(pub(super) Node);

/// A value as a reader found it.
#[derive(Clone)]
pub(crate) struct Node {
    pub(crate) value: Value,
    pub(crate) layout: Layout,
}

/// A key, where it stands, and its value.
pub(crate) type Member = (Arc<str>, Position, Node);

/// Where a value and its parts start. The parts are in the value's own order.
#[derive(Clone)]
pub(crate) struct Layout {
    /// Where the key starts, or the value if it has no key.
    pub(crate) key: Position,
    pub(crate) value: Position,
    content: Content,
}

#[derive(Clone)]
enum Content {
    Parts(Arc<[Layout]>),
    /// Its spelling, if its value has lost that. The thin pointer keeps every layout small.
    Scalar(Option<Arc<String>>),
}

impl Layout {
    pub(crate) fn parts(&self) -> &[Self] {
        match &self.content {
            Content::Parts(parts) => parts,
            Content::Scalar(_) => &[],
        }
    }

    pub(crate) fn spelling(&self) -> Option<&str> {
        match &self.content {
            Content::Scalar(Some(text)) => Some(text),
            _ => None,
        }
    }
}

impl Node {
    pub(crate) fn leaf(value: Value, at: Position) -> Self {
        Self { value, layout: Layout { key: at, value: at, content: Content::Scalar(None) } }
    }

    /// A leaf that was written as `text`, with no quotes.
    pub(crate) fn unquoted(value: Value, text: &str, at: Position) -> Self {
        let is_lost = match value.view() {
            View::Number(number) => number.to_string() != text,
            View::Bool(_) => !matches!(text, "true" | "false"),
            _ => false,
        };
        let content = Content::Scalar(is_lost.then(|| Arc::new(text.to_owned())));
        Self { value, layout: Layout { key: at, value: at, content } }
    }

    pub(crate) fn sequence(items: Vec<Self>, at: Position) -> Self {
        let content = Content::Parts(items.iter().map(|item| item.layout.clone()).collect());
        let value = Value::tuple(items.into_iter().map(|item| item.value));
        Self { value, layout: Layout { key: at, value: at, content } }
    }

    /// Fails at the second use of a key.
    pub(crate) fn mapping(mut members: Vec<Member>, at: Position) -> Result<Self> {
        members.sort_by(|left, right| left.0.cmp(&right.0));
        if let Some([_, (key, again, _)]) = members.array_windows().find(|[a, b]| a.0 == b.0) {
            return Err(Error::duplicate_key(key).at(*again));
        }
        let parts =
            members.iter().map(|(_, key, node)| Layout { key: *key, ..node.layout.clone() });
        let layout = Layout { key: at, value: at, content: Content::Parts(parts.collect()) };
        let entries = members.into_iter().map(|(key, _, node)| (key, node.value));
        Ok(Self { value: Value::mapping(None, entries.collect()), layout })
    }
}

impl Document {
    /// The content, with its implied type.
    pub fn value(&self) -> &Value {
        &self.0.value
    }

    /// Where the value at `path` starts, or else the nearest part around it that exists.
    pub fn position(&self, path: &Path) -> Position {
        let (layout, is_exact) = self.follow(path);
        if is_exact { layout.value } else { layout.key }
    }

    /// As [`position`](Self::position), but for an entry of a mapping, where its key starts.
    pub fn key_position(&self, path: &Path) -> Position {
        self.follow(path).0.key
    }

    /// How the number or bool at `path` was written, if that is not how it converts to a string.
    pub fn spelling(&self, path: &Path) -> Option<&str> {
        let (layout, is_exact) = self.follow(path);
        layout.spelling().filter(|_| is_exact)
    }

    /// `error` with the position of its path in this document.
    pub fn locate(&self, error: Error) -> Error {
        let position = self.key_position(error.path());
        error.at(position)
    }

    /// Refuses very long keys, for a reader that repeats them in a diagnostic on each part below.
    pub fn check_key_lengths(&self) -> Result<()> {
        check_keys(self.value(), LONGEST_PATH).map_err(|error| self.locate(error))
    }

    fn follow(&self, path: &Path) -> (&Layout, bool) {
        let (mut value, mut layout) = (&self.0.value, &self.0.layout);
        for step in path.steps() {
            let part = match step {
                Step::Index(nth) => value.as_slice().and_then(|all| Some((*nth, all.get(*nth)?))),
                Step::Key(key) => value.as_entries().and_then(|all| {
                    let nth = all.binary_search_by(|(each, _)| (**each).cmp(key)).ok()?;
                    Some((nth, &all[nth].1))
                }),
            };
            match part.and_then(|(nth, part)| Some((part, layout.parts().get(nth)?))) {
                Some(next) => (value, layout) = next,
                None => return (layout, false),
            }
        }
        (layout, true)
    }
}

fn check_keys(value: &Value, room: usize) -> Result<()> {
    for (nth, item) in value.as_slice().unwrap_or_default().iter().enumerate() {
        check_keys(item, room).map_err(|error| error.within(nth))?;
    }
    value.entries().try_for_each(|(key, part)| match room.checked_sub(key.len()) {
        Some(room) => check_keys(part, room).map_err(|error| error.within(key)),
        None => {
            let message =
                format!("the keys that lead to a value pass the limit of {LONGEST_PATH} bytes");
            Err(Error::new(ErrorKind::Limit, message))
        }
    })
}

/// A file's secrets carry no marks, so none of its content is shown.
impl fmt::Debug for Document {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Document at {}", self.0.layout.value)
    }
}
