//! One form for HCL's native syntax and its JSON syntax.

use std::collections::BTreeMap;
use std::sync::Arc;

use hcl::edit::expr::Expression;
use hcl::edit::{Span, parser, structure};
use infrastate_cty::document::{Dialect, Document, read_documents};
use infrastate_cty::{Path, Value};
use infrastate_model::tofu::config::Syntax;
use infrastate_storage::Result;

use crate::directory::encryption::place::Place;

/// Neither this nor its parts have a `Debug`, since they hold passphrases.
#[derive(Clone)]
pub(super) struct Block {
    pub(super) kind: String,
    pub(super) labels: Vec<String>,
    pub(super) place: Place,
    pub(super) attributes: BTreeMap<String, Attribute>,
    pub(super) blocks: Vec<Block>,
}

#[derive(Clone)]
pub(super) struct Attribute {
    pub(super) place: Place,
    pub(super) source: Source,
}

#[derive(Clone)]
pub(super) enum Source {
    Native(Arc<Expression>),
    /// In most places its strings are templates.
    Json(Value),
}

impl Block {
    /// Reads `text`, which messages call `name`, as the body of a block of `kind`.
    pub(super) fn parse(name: &str, text: &str, syntax: Syntax, kind: &str) -> Result<Self> {
        let start = Place::new(name);
        if syntax == Syntax::Json {
            return Json::parse(start, text, kind);
        }
        // The parser's own report quotes the line.
        let body = parser::parse_body(text).map_err(|error| {
            let place = start.at_line(error.location().line());
            place.fault(format!("the syntax is not valid: {}", error.message()))
        })?;
        let breaks = text.match_indices('\n').map(|(offset, _)| offset).collect();
        Ok(Native { start: start.clone(), breaks }.block(kind, Vec::new(), start, &body))
    }

    fn empty(kind: &str, labels: Vec<String>, place: Place) -> Self {
        let (attributes, blocks) = Default::default();
        Self { kind: kind.to_owned(), labels, place, attributes, blocks }
    }

    pub(super) fn children(&self, kind: &'static str) -> impl Iterator<Item = &Self> {
        self.blocks.iter().filter(move |block| block.kind == kind)
    }

    /// Such as `key_provider.pbkdf2.main`.
    pub(super) fn address(&self) -> String {
        self.labels.iter().fold(self.kind.clone(), |address, label| format!("{address}.{label}"))
    }

    /// As an override file does: an attribute replaces its namesake, and a block all of its kind.
    pub(super) fn override_with(&mut self, other: Self) {
        let is_replaced = |name: &String| {
            other.attributes.contains_key(name) || other.blocks.iter().any(|it| it.kind == *name)
        };
        self.blocks.retain(|block| !is_replaced(&block.kind));
        self.attributes.retain(|name, _| !is_replaced(name));
        self.blocks.extend(other.blocks);
        self.attributes.extend(other.attributes);
    }
}

struct Native {
    start: Place,
    /// The offset of each line's end.
    breaks: Vec<usize>,
}

impl Native {
    fn place(&self, part: &impl Span) -> Place {
        let offset = part.span().unwrap_or_default().start;
        self.start.at_line(1 + self.breaks.partition_point(|end| *end < offset))
    }

    fn block(&self, kind: &str, labels: Vec<String>, at: Place, body: &structure::Body) -> Block {
        let mut block = Block::empty(kind, labels, at);
        for attribute in body.attributes() {
            let source = Source::Native(Arc::new(attribute.value.clone()));
            let place = self.place(&attribute.key);
            block.attributes.insert(attribute.key.as_str().to_owned(), Attribute { place, source });
        }
        for inner in body.blocks() {
            let labels = inner.labels.iter().map(|label| label.as_str().to_owned()).collect();
            let place = self.place(&inner.ident);
            block.blocks.push(self.block(inner.ident.as_str(), labels, place, &inner.body));
        }
        block
    }
}

struct Json {
    start: Place,
    document: Document,
}

impl Json {
    fn parse(start: Place, text: &str, kind: &str) -> Result<Block> {
        let invalid = |error: infrastate_cty::Error| {
            let place = start.at_line(error.position().map_or(1, |position| position.line));
            place.fault(format!("the JSON is not valid: {}", error.message()))
        };
        // The reader that knows positions would also take YAML.
        Value::from_json(text).map_err(invalid)?;
        let document = read_documents(text.as_bytes(), Dialect::Core).map_err(invalid)?.pop();
        let json = Self { document: document.ok_or_else(|| start.fault("it is empty"))?, start };
        let mut file = Block::empty(kind, Vec::new(), json.start.clone());
        json.fill(&mut file, json.document.value(), &Path::default())?;
        Ok(file)
    }

    fn place(&self, path: &Path) -> Place {
        self.start.at_line(self.document.key_position(path).line)
    }

    /// Only a schema tells a block from an attribute. This gives the number of a block's labels.
    fn labels(parent: &str, name: &str) -> Option<usize> {
        match (parent, name) {
            ("file", "terraform" | "locals")
            | ("terraform", "encryption")
            | ("encryption", "state" | "plan" | "remote_state_data_sources")
            | ("state" | "fallback", "fallback") => Some(0),
            ("file", "variable") => Some(1),
            ("encryption", "key_provider" | "method") => Some(2),
            _ => None,
        }
    }

    fn fill(&self, block: &mut Block, body: &Value, path: &Path) -> Result<()> {
        for (name, value) in self.members(body, path)?.filter(|(name, _)| *name != "//") {
            let path = path.join(name);
            if let Some(labels) = Self::labels(&block.kind, name) {
                let header = Block::empty(name, Vec::new(), self.place(&path));
                self.collect(header, labels, value, &path, &mut block.blocks)?;
            } else {
                let (place, source) = (self.place(&path), Source::Json(value.clone()));
                block.attributes.insert(name.to_owned(), Attribute { place, source });
            }
        }
        Ok(())
    }

    /// Each label is one level of objects, and any level may be a list.
    fn collect(
        &self,
        mut header: Block,
        labels: usize,
        value: &Value,
        path: &Path,
        blocks: &mut Vec<Block>,
    ) -> Result<()> {
        if let Some(items) = value.as_slice() {
            for (index, item) in items.iter().enumerate() {
                self.collect(header.clone(), labels, item, &path.join(index), blocks)?;
            }
        } else if labels > 0 {
            for (label, inner) in self.members(value, path)? {
                let mut header = header.clone();
                header.labels.push(label.to_owned());
                self.collect(header, labels - 1, inner, &path.join(label), blocks)?;
            }
        } else if !value.is_null() {
            header.place = self.place(path);
            self.fill(&mut header, value, path)?;
            blocks.push(header);
        }
        Ok(())
    }

    fn members<'a>(
        &self,
        value: &'a Value,
        path: &Path,
    ) -> Result<impl Iterator<Item = (&'a str, &'a Value)> + use<'a>> {
        match value.as_entries() {
            Some(_) => Ok(value.entries()),
            None => Err(self.place(path).fault("expected an object")),
        }
    }
}
