//! `${{ … }}` in the strings of a value.

use std::collections::BTreeMap;
use std::fmt;
use std::ops::Range;
use std::sync::Arc;

use infrastate_cty::MAX_DEPTH;
use infrastate_cty::{Path, Step, Type, Value, View};

use crate::error::no_such;
use crate::{Error, ErrorKind, Result};

pub(crate) const OPEN: &str = "${{";

/// A value whose strings may refer to other values.
///
/// A string that is one `${{ name.key[0]["other key"] }}` becomes that value, with its type and
/// marks. Within longer text it is joined as text, which is sensitive or unknown if any piece is.
/// `$${{` stands for a plain `${{`. What a reference brings is never evaluated again.
///
/// ```
/// use infrastate_cty::Value;
/// use infrastate_run::Template;
///
/// let source = Value::from_yaml("{port: '${{ db.port }}', url: 'pg://db:${{ db.port }}'}")?;
/// let scope = [("db".into(), Value::object([("port", 5432)]))].into();
/// let value = Template::parse(&source)?.evaluate(&scope)?;
/// assert_eq!(value.to_json()?, r#"{"port":5432,"url":"pg://db:5432"}"#);
/// # Ok::<(), infrastate_run::Error>(())
/// ```
#[derive(Clone)]
pub struct Template(Node);

#[derive(Clone)]
enum Node {
    Constant(Value),
    Text { pieces: Vec<Piece>, is_sensitive: bool },
    Sequence(Vec<Node>),
    Mapping(Vec<(Arc<str>, Node)>),
}

#[derive(Clone)]
enum Piece {
    Text(String),
    Reference(Reference),
}

/// One `${{ … }}`.
#[derive(Clone, Debug, Eq, PartialEq)]
pub struct Reference {
    place: Path,
    name: String,
    path: Path,
}

/// Where in the template, and what is wrong.
pub(crate) type Flaw = (Path, String);

impl Template {
    /// Finds the references in `source`.
    ///
    /// # Errors
    ///
    /// [`ErrorKind::InvalidValue`] if one is malformed or stands in a key.
    pub fn parse(source: &Value) -> Result<Self> {
        Self::try_parse(source).map_err(into_error)
    }

    pub(crate) fn try_parse(source: &Value) -> Result<Self, Flaw> {
        Node::parse(source, &mut Path::new()).map(Self)
    }

    /// Every reference, in order of key.
    pub fn references(&self) -> Vec<&Reference> {
        let (mut found, mut pending) = (Vec::new(), vec![&self.0]);
        while let Some(node) = pending.pop() {
            match node {
                Node::Constant(_) => {}
                Node::Text { pieces, .. } => {
                    found.extend(pieces.iter().filter_map(|piece| match piece {
                        Piece::Reference(reference) => Some(reference),
                        Piece::Text(_) => None,
                    }));
                }
                Node::Sequence(items) => pending.extend(items.iter().rev()),
                Node::Mapping(entries) => pending.extend(entries.iter().rev().map(|(_, v)| v)),
            }
        }
        found
    }

    /// The value with each reference looked up in `scope`. A part of an unknown is unknown.
    ///
    /// # Errors
    ///
    /// [`ErrorKind::InvalidValue`] if a reference leads nowhere, or brings a null or a collection
    /// into longer text.
    pub fn evaluate(&self, scope: &BTreeMap<String, Value>) -> Result<Value> {
        self.0.evaluate(scope).map_err(into_error)
    }
}

fn into_error((place, message): Flaw) -> Error {
    let error = Error::new(ErrorKind::InvalidValue, message);
    if place.is_empty() { error } else { error.with_context(place) }
}

impl Node {
    fn parse(source: &Value, place: &mut Path) -> Result<Self, Flaw> {
        if place.steps().len() > MAX_DEPTH {
            return Err((Path::new(), format!("it is nested deeper than {MAX_DEPTH} levels")));
        }
        let mut part = |step: Step, part: &Value| {
            place.push(step);
            let node = Self::parse(part, place);
            place.pop();
            node
        };
        let is_constant = |node: &Self| matches!(node, Self::Constant(_));
        match source.view() {
            View::String(text) if text.contains(OPEN) => {
                let pieces = pieces(text, place).map_err(|why| (place.clone(), why.to_owned()))?;
                return Ok(Self::Text { pieces, is_sensitive: source.is_sensitive() });
            }
            View::Sequence(items) => {
                let items = items.iter().enumerate().map(|(nth, item)| part(nth.into(), item));
                let items: Vec<_> = items.collect::<Result<_, _>>()?;
                if !items.iter().all(is_constant) {
                    return Ok(Self::Sequence(items));
                }
            }
            View::Mapping(entries) => {
                if let Some((key, _)) = entries.iter().find(|(key, _)| key.contains(OPEN)) {
                    return Err((place.join(&**key), "a key cannot hold a reference".to_owned()));
                }
                let entries = entries
                    .iter()
                    .map(|(key, item)| Ok((key.clone(), part((&**key).into(), item)?)));
                let entries: Vec<_> = entries.collect::<Result<_, Flaw>>()?;
                if !entries.iter().all(|(_, node)| is_constant(node)) {
                    return Ok(Self::Mapping(entries));
                }
            }
            _ => {}
        }
        Ok(Self::Constant(source.clone()))
    }

    fn evaluate(&self, scope: &BTreeMap<String, Value>) -> Result<Value, Flaw> {
        Ok(match self {
            Self::Constant(value) => value.clone(),
            Self::Text { pieces, is_sensitive } => match &pieces[..] {
                [Piece::Reference(only)] => only.look_up(scope)?,
                _ => join(pieces, scope)?,
            }
            .sensitive_if(*is_sensitive),
            Self::Sequence(items) => {
                let items = items.iter().map(|item| item.evaluate(scope));
                Value::tuple(items.collect::<Result<Vec<_>, _>>()?)
            }
            Self::Mapping(entries) => {
                let entries =
                    entries.iter().map(|(key, item)| Ok((key.clone(), item.evaluate(scope)?)));
                Value::object(entries.collect::<Result<Vec<_>, Flaw>>()?)
            }
        })
    }
}

fn join(pieces: &[Piece], scope: &BTreeMap<String, Value>) -> Result<Value, Flaw> {
    let (mut text, mut is_sensitive, mut is_unknown) = (String::new(), false, false);
    for piece in pieces {
        let reference = match piece {
            Piece::Reference(reference) => reference,
            Piece::Text(piece) => {
                text.push_str(piece);
                continue;
            }
        };
        let value = reference.look_up(scope)?;
        is_sensitive |= value.is_sensitive();
        match value.view() {
            View::Unknown => is_unknown = true,
            known => text.push_str(&reference.piece(known)?),
        }
    }
    let joined = if is_unknown { Value::unknown(Type::String) } else { text.into() };
    Ok(joined.sensitive_if(is_sensitive))
}

fn pieces(mut text: &str, place: &Path) -> Result<Vec<Piece>, &'static str> {
    let mut pieces = Vec::new();
    while let Some((before, after)) = text.split_once(OPEN) {
        if let Some(before) = before.strip_suffix('$') {
            pieces.push(Piece::Text(format!("{before}{OPEN}")));
            text = after;
            continue;
        }
        pieces.extend((!before.is_empty()).then(|| Piece::Text(before.to_owned())));
        let (reference, rest) = Reference::parse(after, place).ok_or(
            "a reference is written ${{ name.key[0][\"other key\"] }}; write $${{ for a plain ${{",
        )?;
        pieces.push(Piece::Reference(reference));
        text = rest;
    }
    pieces.extend((!text.is_empty()).then(|| Piece::Text(text.to_owned())));
    Ok(pieces)
}

/// The well-formed references in `text`, which need not be a template, and where each stands.
pub(crate) fn find_references(text: &str) -> Vec<(Range<usize>, Reference)> {
    let (mut found, mut done) = (Vec::new(), 0);
    for (start, _) in text.match_indices(OPEN) {
        if start >= done
            && !text[..start].ends_with('$')
            && let Some((reference, rest)) =
                Reference::parse(&text[start + OPEN.len()..], &Path::new())
        {
            done = text.len() - rest.len();
            found.push((start..done, reference));
        }
    }
    found
}

/// The name that `text` starts with, and the rest.
fn word(text: &str) -> Option<(&str, &str)> {
    let is_part = |character: char| character.is_alphanumeric() || matches!(character, '_' | '-');
    let end = text.find(|character| !is_part(character)).unwrap_or(text.len());
    (end > 0).then(|| text.split_at(end))
}

impl Reference {
    /// Where in the template it stands.
    pub fn place(&self) -> &Path {
        &self.place
    }

    /// The name that it starts with.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The steps after the name.
    pub fn path(&self) -> &Path {
        &self.path
    }

    /// Reads what follows the opening braces, and returns what follows the closing ones.
    fn parse<'t>(text: &'t str, place: &Path) -> Option<(Self, &'t str)> {
        let (name, mut rest) = word(text.trim_start())?;
        let mut path = Path::new();
        loop {
            let (step, after): (Step, _) = if let Some(after) = rest.strip_prefix('.') {
                word(after).map(|(key, after)| (key.into(), after))?
            } else if let Some(after) = rest.strip_prefix("[\"") {
                after.split_once("\"]").map(|(key, after)| (key.into(), after))?
            } else if let Some(after) = rest.strip_prefix("['") {
                after.split_once("']").map(|(key, after)| (key.into(), after))?
            } else if let Some(after) = rest.strip_prefix('[') {
                let (index, after) = after.split_once(']')?;
                (Step::Index(index.parse().ok()?), after)
            } else {
                let reference = Self { place: place.clone(), name: name.to_owned(), path };
                return Some((reference, rest.trim_start().strip_prefix("}}")?));
            };
            path.push(step);
            rest = after;
        }
    }

    fn look_up(&self, scope: &BTreeMap<String, Value>) -> Result<Value, Flaw> {
        let missing = || self.flaw(no_such("input", &self.name, scope.keys().map(String::as_str)));
        self.follow(scope.get(&self.name).ok_or_else(missing)?)
    }

    /// The part that this leads to, if its name stands for `value`.
    pub(crate) fn follow(&self, mut value: &Value) -> Result<Value, Flaw> {
        for step in self.path.steps() {
            value = match (value.view(), step) {
                (View::Unknown, _) => {
                    return Ok(Value::unknown(Type::Dynamic).sensitive_if(value.is_sensitive()));
                }
                (View::Mapping(_), Step::Key(key)) => value.get(key).ok_or_else(|| {
                    let keys = value.entries().map(|(key, _)| key);
                    self.flaw(no_such("attribute", key, keys.filter(|_| !value.is_sensitive())))
                })?,
                (View::Sequence(items), Step::Index(index)) => items
                    .get(*index)
                    .ok_or_else(|| self.flaw(format_args!("there is no element {index}")))?,
                _ => return Err(self.cannot_take(step)),
            };
        }
        Ok(value.clone())
    }

    /// What this adds to a longer text, if it leads to `value`.
    pub(crate) fn piece(&self, value: View<'_>) -> Result<String, Flaw> {
        match value {
            View::String(text) => Ok(text.to_owned()),
            View::Number(number) => Ok(number.to_string()),
            View::Bool(flag) => Ok(flag.to_string()),
            View::Null => Err(self.flaw("it is null, which cannot be part of a text")),
            _ => Err(self.flaw("it is a collection, which cannot be part of a text")),
        }
    }

    /// Whether a value of type `ty` can have the part that this leads to.
    pub(crate) fn check(&self, mut ty: &Type) -> Result<(), Flaw> {
        for step in self.path.steps() {
            ty = match (ty, step) {
                (Type::Object(object), Step::Key(key)) => match object.get(key) {
                    Some(attribute) => attribute.ty(),
                    None => return Err(self.flaw(no_such("attribute", key, object.names()))),
                },
                (Type::Map(element), Step::Key(_))
                | (Type::List(element) | Type::Set(element), Step::Index(_)) => element,
                (Type::Dynamic, _) | (Type::Tuple(_), Step::Index(_)) => return Ok(()),
                _ => return Err(self.cannot_take(step)),
            };
        }
        Ok(())
    }

    fn cannot_take(&self, step: &Step) -> Flaw {
        let wanted = if matches!(step, Step::Index(_)) { "a list" } else { "an object" };
        let step = Path::new().join(step.clone());
        self.flaw(format_args!("cannot take {step} from a value that is not {wanted}"))
    }

    pub(crate) fn flaw(&self, message: impl fmt::Display) -> Flaw {
        (self.place.clone(), format!("{self}: {message}"))
    }
}

impl fmt::Display for Reference {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let steps = self.path.steps().iter().cloned();
        let whole: Path = [self.name.as_str().into()].into_iter().chain(steps).collect();
        write!(formatter, "{OPEN} {whole} }}}}")
    }
}

impl fmt::Debug for Template {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_tuple("Template").field(&self.references()).finish()
    }
}
