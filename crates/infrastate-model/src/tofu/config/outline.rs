//! The little that must be known about a configuration before the client has read it.

use std::collections::BTreeMap;
use std::fmt;

use infrastate_cty::{Type, Value, View};

use super::Syntax;
use super::tokens::{INTERPOLATION, Token, expression, scan};

const REMOTE_STATE: &str = "terraform_remote_state";

/// What the files of one module declare. Its strings may hold [`INTERPOLATION`].
#[derive(Default, PartialEq)]
#[non_exhaustive]
pub struct Outline {
    /// The `source` of each module call.
    pub calls: Vec<String>,
    /// Every string that may be a path out of the module: it has `..` in it, or starts with `/`.
    pub outside_paths: Vec<String>,
    /// The input variables, by name.
    pub variables: BTreeMap<String, Variable>,
    /// The `backend`, `cloud`, `state_store` and `encryption` blocks, in the order they were read.
    pub settings: Vec<SettingsBlock>,
    /// Whether a `backend` or `cloud` block refers to a variable or a local value.
    pub is_backend_computed: bool,
    /// Whether the module has a `terraform_remote_state` data source.
    pub reads_remote_state: bool,
}

/// A block directly inside a `terraform` block. Its `Debug` leaves out the body, which may hold keys.
#[derive(Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct SettingsBlock {
    /// The type of the block, such as `backend` or `encryption`.
    pub kind: String,
    /// The label, such as `s3` for a backend.
    pub label: Option<String>,
    /// The text from `{` to `}`, in the syntax of its file. Empty if the block is never closed.
    pub body: String,
    /// The line of the `{`, counted from 1. `None` in the JSON syntax.
    pub line: Option<usize>,
}

impl SettingsBlock {
    fn new(kind: &str, label: Option<&str>) -> Option<Self> {
        matches!(kind, "backend" | "cloud" | "state_store" | "encryption").then(|| Self {
            kind: kind.to_owned(),
            label: label.map(str::to_owned),
            body: String::new(),
            line: None,
        })
    }

    /// The label of a `backend` block, or `cloud` or `state_store`, which take the place of one.
    pub fn backend_type(&self) -> Option<&str> {
        match self.kind.as_str() {
            "backend" => self.label.as_deref(),
            "encryption" => None,
            kind => Some(kind),
        }
    }
}

impl fmt::Debug for SettingsBlock {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut shown = f.debug_struct("SettingsBlock");
        shown.field("kind", &self.kind).field("label", &self.label).finish_non_exhaustive()
    }
}

/// A module's `source` may hold a password, so no string of the configuration is shown.
impl fmt::Debug for Outline {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut shown = f.debug_struct("Outline");
        shown.field("variables", &self.variables.keys()).field("settings", &self.settings);
        shown.finish_non_exhaustive()
    }
}

/// The declaration of an input variable.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Variable {
    /// Whether it says `sensitive = true`.
    pub is_sensitive: bool,
    /// Whether it says `ephemeral = true`.
    pub is_ephemeral: bool,
    /// Whether it has a default.
    pub has_default: bool,
    /// Whether that default is a string.
    pub has_text_default: bool,
    /// Its type, which is dynamic if it declares none. `None` if the type cannot be read.
    pub ty: Option<Type>,
}

impl Default for Variable {
    fn default() -> Self {
        let (is_sensitive, is_ephemeral, has_default, has_text_default) = Default::default();
        Self { is_sensitive, is_ephemeral, has_default, has_text_default, ty: Some(Type::Dynamic) }
    }
}

impl Outline {
    /// Adds the text of one file. Whatever is not valid in `syntax` is passed over.
    pub fn read(&mut self, source: &str, syntax: Syntax) {
        match syntax {
            Syntax::Native => self.read_native(source),
            Syntax::Json => self.read_json(source),
        }
    }

    /// The [type](SettingsBlock::backend_type) of the last backend block that was read.
    pub fn backend(&self) -> Option<&str> {
        self.settings.iter().rev().find_map(SettingsBlock::backend_type)
    }

    /// Whether the module has an `encryption` block.
    pub fn has_encryption(&self) -> bool {
        self.settings.iter().any(|block| block.kind == "encryption")
    }

    fn read_native(&mut self, source: &str) {
        let mut blocks: Vec<Vec<&str>> = Vec::new();
        let (tokens, ends) = self.tokens(source);
        let (mut start, mut line, mut body_start) = (0, (0, 1), None);
        for (index, token) in tokens.iter().enumerate() {
            if !matches!(token, Token::Open | Token::Close | Token::LineEnd) {
                continue;
            }
            let statement = &tokens[start..index];
            start = index + 1;
            if let ([block], [Token::Word(name), Token::Equals, value @ ..]) =
                (&blocks[..], statement)
            {
                self.note_attribute(block, name, value);
                if let (["variable", variable], "type") = (&block[..], *name) {
                    let ty = expression(&tokens[index - value.len()..]).parse().ok();
                    self.variable(variable).ty = ty;
                }
            }
            if let [outer, inner, ..] = &blocks[..]
                && *outer == ["terraform"]
                && matches!(inner.first(), Some(&"backend" | &"cloud"))
            {
                self.is_backend_computed |= statement.iter().any(Token::is_reference);
            }
            if *token == Token::Open {
                let header: Vec<&str> = statement.iter().map_while(Token::label).collect();
                match (&blocks[..], &header[..]) {
                    ([], ["variable", name]) => {
                        self.variable(name);
                    }
                    ([], ["data", REMOTE_STATE, _]) => self.reads_remote_state = true,
                    ([outer], [kind, labels @ ..])
                        if *outer == ["terraform"] && header.len() == statement.len() =>
                    {
                        if let Some(block) = SettingsBlock::new(kind, labels.first().copied()) {
                            let brace = ends[index] - 1;
                            line = (brace, line.1 + source[line.0..brace].matches('\n').count());
                            body_start = Some(brace);
                            self.settings.push(SettingsBlock { line: Some(line.1), ..block });
                        }
                    }
                    _ => {}
                }
                blocks.push(header);
            } else if *token == Token::Close {
                blocks.pop();
                if blocks.len() == 1
                    && let Some((start, block)) = body_start.take().zip(self.settings.last_mut())
                {
                    source[start..ends[index]].clone_into(&mut block.body);
                }
            }
        }
    }

    fn note_attribute(&mut self, block: &[&str], name: &str, value: &[Token<'_>]) {
        match (block, name, value) {
            (["module", _], "source", [Token::Text(source)]) => self.calls.push(source.clone()),
            (["module", _], "source", _) => self.calls.push(INTERPOLATION.to_string()),
            (["variable", variable], "default", _) => {
                self.note_flag(variable, name);
                self.variable(variable).has_text_default = matches!(value, [Token::Text(_)]);
            }
            (["variable", variable], _, [value]) if value.label() == Some("true") => {
                self.note_flag(variable, name);
            }
            _ => {}
        }
    }

    fn variable(&mut self, name: &str) -> &mut Variable {
        self.variables.entry(name.to_owned()).or_default()
    }

    fn note_flag(&mut self, variable: &str, flag: &str) {
        let variable = self.variable(variable);
        variable.is_sensitive |= flag == "sensitive";
        variable.is_ephemeral |= flag == "ephemeral";
        variable.has_default |= flag == "default";
    }

    fn read_json(&mut self, source: &str) {
        let Ok(file) = Value::from_json(source) else { return };
        let blocks = |kind| {
            members(&file).filter(move |(name, _)| *name == kind).flat_map(|(_, all)| members(all))
        };
        for (name, value) in blocks("module").flat_map(|(_, call)| members(call)) {
            if let ("source", Some(source)) = (name, value.as_str()) {
                self.calls.push(source.replace("${", "\0"));
            }
        }
        self.reads_remote_state |= blocks("data").any(|(kind, _)| kind == REMOTE_STATE);
        for (variable, body) in blocks("variable") {
            self.variable(variable);
            for (flag, value) in members(body) {
                if flag == "default"
                    || value.as_bool() == Some(true)
                    || value.as_str() == Some("true")
                {
                    self.note_flag(variable, flag);
                }
                match (flag, value.as_str()) {
                    ("default", text) => self.variable(variable).has_text_default = text.is_some(),
                    ("type", text) => {
                        self.variable(variable).ty = text.and_then(|it| it.parse().ok())
                    }
                    _ => {}
                }
            }
        }
        for (name, body) in blocks("terraform") {
            let labelled: Vec<_> = match name {
                "backend" | "state_store" => {
                    members(body).map(|(label, body)| (Some(label), body)).collect()
                }
                _ => bodies(body).iter().map(|body| (None, body)).collect(),
            };
            for (label, body) in labelled {
                if let Some(block) = SettingsBlock::new(name, label) {
                    let body = body.to_json().unwrap_or_default();
                    self.settings.push(SettingsBlock { body, ..block });
                }
            }
            let is_backend = matches!(name, "backend" | "cloud");
            self.is_backend_computed |= is_backend && body.to_string().contains("${");
        }

        let mut pending = vec![&file];
        while let Some(value) = pending.pop() {
            match value.view() {
                // Each string is a template, as a heredoc is.
                View::String(text) if is_outside(text) => {
                    self.tokens(&format!("<<__END__\n{text}\n__END__\n"));
                }
                View::Sequence(items) => pending.extend(items),
                View::Mapping(entries) => pending.extend(entries.iter().map(|(_, value)| value)),
                _ => {}
            }
        }
    }

    fn tokens<'a>(&mut self, source: &'a str) -> (Vec<Token<'a>>, Vec<usize>) {
        scan(source, |text| {
            self.outside_paths
                .extend(Some(text.trim()).filter(|it| is_outside(it)).map(str::to_owned));
        })
    }
}

fn is_outside(path: &str) -> bool {
    path.contains("..") || path.starts_with('/')
}

/// A block in the JSON syntax is one object, or a list of them.
fn bodies(block: &Value) -> &[Value] {
    block.as_slice().unwrap_or(std::slice::from_ref(block))
}

fn members(block: &Value) -> impl Iterator<Item = (&str, &Value)> {
    bodies(block).iter().flat_map(Value::entries)
}

#[cfg(test)]
mod tests;
