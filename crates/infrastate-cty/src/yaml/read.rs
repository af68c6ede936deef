//! The YAML reader: parser events to values with positions.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use granit_parser::{Event, Marker, Parser, ScalarStyle, StrInput, Tag};

use super::scalar::{Dialect, resolve};
use crate::document::{Diversion, Member, Node};
use crate::limits::check_depth;
use crate::{Error, ErrorKind, Position, Result, Type, Value, View};

/// What aliases may add to a stream: this many bytes, and [`ALIAS_FACTOR`] times its own size.
const ALIAS_ALLOWANCE: usize = 4 << 20;
const ALIAS_FACTOR: usize = 4;
/// The bytes that a node counts for, besides its text.
const NODE_WEIGHT: usize = 8;

/// Reads each document when it is asked for. Nothing after an error counts.
pub(crate) struct Reader<'a> {
    parser: Parser<'a, StrInput<'a>>,
    dialect: Dialect,
    /// Each finished anchor with its weight. An alias shares the node rather than copying it.
    anchors: HashMap<usize, (Node, usize)>,
    /// The size of all that has been read, with aliases expanded.
    weight: usize,
    alias_budget: usize,
}

fn position(marker: &Marker) -> Position {
    Position::new(marker.line(), marker.col() + 1)
}

fn malformed(message: impl AsRef<str>) -> Error {
    Error::new(ErrorKind::Syntax, message)
}

impl<'a> Reader<'a> {
    pub(crate) fn new(text: &'a str, dialect: Dialect) -> Self {
        // Go and Python read the end of a file this way.
        let options = granit_parser::options! { block_scalar_eof_without_line_feed: true };
        Self {
            parser: Parser::new_from_str_with_options(text, options),
            dialect,
            anchors: HashMap::new(),
            weight: 0,
            alias_budget: text.len().saturating_mul(ALIAS_FACTOR).saturating_add(ALIAS_ALLOWANCE),
        }
    }

    /// Reads to the document's end, since a fault there says more than the value before it.
    pub(crate) fn document(
        &mut self,
        mut diversion: Option<Diversion<'_>>,
    ) -> Result<Option<Node>> {
        let mut root = None;
        self.anchors.clear();
        loop {
            match self.next()? {
                (Event::StreamEnd { .. }, _) => return Ok(None),
                (Event::DocumentEnd { .. }, _) if root.is_some() => return Ok(root),
                (Event::DocumentEnd { .. }, _) => {}
                (event @ Event::MappingStart { .. }, at) if event.tag().is_none() => {
                    root =
                        Some(self.mapping(at, 0, diversion.take()).map_err(|error| error.at(at))?);
                }
                (event, at) => root = Some(self.node(event, at, 0)?),
            }
        }
    }

    fn next(&mut self) -> Result<(Event<'a>, Position)> {
        loop {
            return match self.parser.next() {
                // Another user of the parser may have turned its `comments` feature on.
                Some(Ok((event, _))) if !is_structural(&event) => continue,
                Some(Ok((event, span))) => {
                    Ok((event, position(&span.tag_start().unwrap_or(span.start))))
                }
                Some(Err(error)) => {
                    let fault = match error.kind() {
                        granit_parser::ErrorKind::RecursionLimitExceeded => {
                            check_depth(usize::MAX).err()
                        }
                        _ => None,
                    };
                    let fault = fault.unwrap_or_else(|| malformed(error.info()));
                    Err(fault.at(position(error.marker())))
                }
                None => Err(malformed("the YAML is cut off")),
            };
        }
    }

    fn node(&mut self, event: Event<'a>, at: Position, depth: usize) -> Result<Node> {
        let (anchor, weight_before) = (event.anchor_id(), self.weight);
        self.weight += NODE_WEIGHT;
        let node = match &event {
            Event::Alias { anchor_id, .. } => self.alias(*anchor_id, at, depth),
            Event::Scalar { value, style, .. } => {
                self.weight += value.len();
                // A tag says that a number or a bool is meant, and so leaves no text to keep.
                self.scalar(value, *style, event.tag()).map(|read| match event.tag() {
                    None => Node::unquoted(read, value, at),
                    Some(_) => Node::leaf(read, at),
                })
            }
            Event::SequenceStart { .. } => {
                check_collection(event.tag(), "seq", depth).and_then(|()| self.sequence(at, depth))
            }
            Event::MappingStart { .. } => check_collection(event.tag(), "map", depth)
                .and_then(|()| self.mapping(at, depth, None)),
            _ => Err(malformed("expected a YAML value")),
        };
        let node = node.map_err(|error| error.at(at))?;
        if let Some(anchor) = anchor {
            self.anchors.insert(anchor, (node.clone(), self.weight - weight_before));
        }
        Ok(node)
    }

    fn alias(&mut self, anchor: usize, at: Position, depth: usize) -> Result<Node> {
        let Some((node, weight)) = self.anchors.get(&anchor) else {
            return Err(malformed("an alias refers to a value that contains it"));
        };
        check_depth(depth + node.value.depth())?;
        self.alias_budget = self.alias_budget.checked_sub(*weight).ok_or_else(|| {
            let message = format!(
                "aliases expand to more than the limit of {} MiB plus {ALIAS_FACTOR} times the text",
                ALIAS_ALLOWANCE >> 20
            );
            Error::new(ErrorKind::Limit, message)
        })?;
        self.weight += weight;
        let mut node = node.clone();
        (node.layout.key, node.layout.value) = (at, at);
        Ok(node)
    }

    fn scalar(&self, text: &str, style: ScalarStyle, tag: Option<&Tag>) -> Result<Value> {
        let Some(tag) = tag else {
            let is_plain = matches!(style, ScalarStyle::Plain { .. });
            return if is_plain { resolve(text, self.dialect) } else { Ok(text.into()) };
        };
        let wanted = match tag.suffix_in_namespace("tag:yaml.org,2002:").as_deref() {
            Some("str" | "timestamp" | "merge") => return Ok(text.into()),
            None if tag.original() == "!" => return Ok(text.into()),
            Some("null") => Type::Dynamic,
            Some("bool") => Type::Bool,
            Some("int" | "float") => Type::Number,
            _ => return Err(unsupported_tag()),
        };
        Some(resolve(text, self.dialect)?)
            .filter(|value| *value.ty() == wanted)
            .ok_or_else(|| malformed(format!("the value does not fit its tag {}", tag.original())))
    }

    fn sequence(&mut self, start: Position, depth: usize) -> Result<Node> {
        let mut items = Vec::new();
        self.each_item(depth, &mut |item| items.push(item))?;
        Ok(Node::sequence(items, start))
    }

    fn each_item(&mut self, depth: usize, take: &mut dyn FnMut(Node)) -> Result<()> {
        let mut count = 0_usize;
        loop {
            match self.next()? {
                (Event::SequenceEnd { .. }, _) => return Ok(()),
                (event, at) => {
                    take(self.node(event, at, depth + 1).map_err(|error| error.within(count))?);
                }
            }
            count += 1;
        }
    }

    fn mapping(
        &mut self,
        start: Position,
        depth: usize,
        mut diversion: Option<Diversion<'_>>,
    ) -> Result<Node> {
        let mut members = Vec::new();
        let mut merged = Vec::new();
        loop {
            let (event, key_at) = self.next()?;
            if matches!(event, Event::MappingEnd { .. }) {
                break;
            }
            let is_merge = matches!(event.scalar(), Some(("<<", ScalarStyle::Plain { .. })))
                && event.tag().is_none_or(|tag| tag.suffix() == "merge");
            let key = self.key(event, key_at, depth)?;
            let (event, at) = self.next()?;
            // An alias may need a list that has an anchor, so that one is kept.
            let is_plain_list = matches!(event, Event::SequenceStart { .. })
                && event.anchor_id().is_none()
                && event.tag().is_none();
            let node = match diversion.as_mut().filter(|it| is_plain_list && *it.key == *key) {
                Some(diversion) => self
                    .each_item(depth + 1, diversion.take)
                    .map(|()| Node::sequence(Vec::new(), at)),
                None => self.node(event, at, depth + 1),
            };
            let node = node.map_err(|error| error.within(&*key))?;
            if is_merge {
                collect_merged(&node, true, &mut merged).map_err(|error| error.at(at))?;
            } else {
                members.push((key, key_at, node));
            }
        }
        if !merged.is_empty() {
            // The mapping's own keys win, and then the first source that has the key.
            let mut taken: HashSet<_> = members.iter().map(|(key, ..)| Arc::clone(key)).collect();
            members.extend(merged.into_iter().filter(|(key, ..)| taken.insert(Arc::clone(key))));
        }
        Node::mapping(members, start)
    }

    fn key(&mut self, event: Event<'a>, at: Position, depth: usize) -> Result<Arc<str>> {
        // Keys are text, so in YAML 1.2 `1.10:` stays as it is written.
        if let Some((text, _)) = event.scalar()
            && self.dialect != Dialect::Kubernetes
            && event.anchor_id().is_none()
            && event.tag().is_none()
        {
            self.weight += text.len();
            return Ok(text.into());
        }
        let Node { value: key, layout } = self.node(event, at, depth + 1)?;
        if let Some(text) = layout.spelling().filter(|_| self.dialect != Dialect::Kubernetes) {
            return Ok(text.into());
        }
        match key.view() {
            View::String(text) => Ok(text.into()),
            View::Bool(_) | View::Number(_) => Ok(key.to_string().into()),
            _ => Err(malformed(format!("expected a key, found {}", key.noun())).at(at)),
        }
    }
}

fn is_structural(event: &Event<'_>) -> bool {
    event.is_node()
        || matches!(
            event,
            Event::StreamEnd { .. }
                | Event::DocumentEnd { .. }
                | Event::SequenceEnd { .. }
                | Event::MappingEnd { .. }
        )
}

fn check_collection(tag: Option<&Tag>, allowed: &str, depth: usize) -> Result<()> {
    match tag {
        Some(tag) if !tag.is_yaml_core_schema_tag(allowed) => Err(unsupported_tag()),
        _ => check_depth(depth + 1),
    }
}

/// The tag is not named, because `password: !abc` is more often a secret that lacks its quotes.
fn unsupported_tag() -> Error {
    malformed("this tag is not supported; text that starts with `!` needs quotes")
}

/// Gathers the entries that `<<: source` offers.
fn collect_merged(source: &Node, may_be_list: bool, merged: &mut Vec<Member>) -> Result<()> {
    let layouts = source.layout.parts();
    let part =
        |value: &Value, nth: usize| Node { value: value.clone(), layout: layouts[nth].clone() };
    match source.value.view() {
        View::Mapping(entries) => {
            let entries = entries.iter().enumerate();
            merged.extend(
                entries
                    .map(|(nth, (key, value))| (key.clone(), layouts[nth].key, part(value, nth))),
            );
            Ok(())
        }
        View::Sequence(items) if may_be_list => (items.iter().enumerate())
            .try_for_each(|(nth, item)| collect_merged(&part(item, nth), false, merged)),
        _ => Err(malformed("`<<` takes a mapping or a list of mappings")),
    }
}
