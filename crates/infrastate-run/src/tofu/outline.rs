//! The little that must be known about a configuration before the client has read it.

use std::collections::BTreeMap;

use infrastate_cty::{Type, Value, View};

use super::tokens::{HOLE, Template, Token, expression, scan};

const REMOTE_STATE: &str = "terraform_remote_state";

/// What the files of one module say.
#[derive(Debug, Default, PartialEq)]
pub(super) struct Outline {
    /// The `source` of each module call.
    pub(super) calls: Vec<Template>,
    /// Every string that has `..` in it, or starts with `/`.
    pub(super) climbing: Vec<Template>,
    pub(super) variables: BTreeMap<String, Variable>,
    /// The type of its `backend` block, or `cloud`.
    pub(super) backend: Option<String>,
    /// Whether that block refers to a variable or a local value.
    pub(super) is_backend_computed: bool,
    pub(super) has_encryption: bool,
    pub(super) reads_remote_state: bool,
}

#[derive(Clone, Debug, PartialEq)]
pub(super) struct Variable {
    pub(super) is_sensitive: bool,
    pub(super) is_ephemeral: bool,
    pub(super) has_default: bool,
    pub(super) has_text_default: bool,
    /// `None` if it has a type that we cannot read.
    pub(super) ty: Option<Type>,
}

impl Default for Variable {
    fn default() -> Self {
        let (is_sensitive, is_ephemeral, has_default, has_text_default) = Default::default();
        Self { is_sensitive, is_ephemeral, has_default, has_text_default, ty: Some(Type::Dynamic) }
    }
}

impl Outline {
    /// Adds a file in the native syntax.
    pub(super) fn read_native(&mut self, source: &str) {
        let mut blocks: Vec<Vec<&str>> = Vec::new();
        let tokens = self.tokens(source);
        let mut start = 0;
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
                    ([outer], ["encryption"]) if *outer == ["terraform"] => {
                        self.has_encryption = true;
                    }
                    ([outer], ["backend", kind] | [kind @ "cloud"]) if *outer == ["terraform"] => {
                        self.backend = Some((*kind).to_owned());
                    }
                    _ => {}
                }
                blocks.push(header);
            } else if *token == Token::Close {
                blocks.pop();
            }
        }
    }

    fn note_attribute(&mut self, block: &[&str], name: &str, value: &[Token<'_>]) {
        match (block, name, value) {
            (["module", _], "source", [Token::Text(source)]) => self.calls.push(source.clone()),
            (["module", _], "source", _) => self.calls.push(HOLE.to_string()),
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

    /// Adds a file in the JSON syntax.
    pub(super) fn read_json(&mut self, source: &str) {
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
            match name {
                "backend" => self.backend = members(body).next().map(|(kind, _)| kind.to_owned()),
                "cloud" => self.backend = Some(name.to_owned()),
                "encryption" => self.has_encryption = true,
                _ => {}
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

    fn tokens<'a>(&mut self, source: &'a str) -> Vec<Token<'a>> {
        scan(source, |text| {
            self.climbing.extend(Some(text.trim()).filter(|it| is_outside(it)).map(str::to_owned));
        })
    }
}

fn is_outside(path: &str) -> bool {
    path.contains("..") || path.starts_with('/')
}

/// The members of a JSON body, which may be one object or a list of them.
fn members(body: &Value) -> impl Iterator<Item = (&str, &Value)> {
    body.as_slice().unwrap_or(std::slice::from_ref(body)).iter().flat_map(Value::entries)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn native(source: &str) -> Outline {
        let mut outline = Outline::default();
        outline.read_native(source);
        outline
    }

    #[test]
    fn finds_calls_and_nothing_that_only_looks_like_one() {
        let outline = native(
            r#"
            # module "a" { source = "./comment" }
            /* module "b" {
                 source = "./comment" } */
            locals {
              text = <<-EOT
                } module "c" { source = "./heredoc" ${ { a = "}" }.a }
              EOT
              quote = "\" } $${ ${ "}" }"
            }
            module "one" { source = "./one" }
            module two {
              settings = { source = "./argument" }
              source   = "git::https://example.com/two?ref=${var.ref}" // why
            }
            module "three" {
              source = local.three
            }
            resource "a" "b" { source = "./file" }
            "#,
        );
        assert_eq!(outline.calls, ["./one", "git::https://example.com/two?ref=\0", "\0"]);
    }

    #[test]
    fn both_syntaxes_give_one_outline() {
        let expected = native(concat!(
            "\u{feff}terraform {\r\n backend \"s3\" {}\r\n}\r\n",
            "variable \"plain\" { sensitive = false }\r\n",
            "variable \"key\" {\r\n sensitive = true\r\n ephemeral = true\r\n default = {}\r\n}\r\n",
            "module \"m\" { source = \"./m\" }\r\n",
            "output \"o\" { value = \"${file(\"${path.module}/../note\")}\" }",
        ));
        assert_eq!(expected.backend.as_deref(), Some("s3"));
        assert_eq!(expected.climbing, ["./../note"]);
        assert_eq!(expected.variables["plain"], Variable::default());
        assert_eq!(
            expected.variables["key"],
            Variable {
                is_sensitive: true,
                is_ephemeral: true,
                has_default: true,
                ..Variable::default()
            }
        );

        let mut outline = Outline::default();
        outline.read_json(
            r#"{"terraform": [{"backend": {"s3": {}}}],
                "variable": {"plain": {}, "key": [{"sensitive": true, "ephemeral": true, "default": {}}]},
                "module": [{"m": {"source": "./m"}}],
                "output": {"o": {"value": "${file(\"${path.module}/../note\")}"}}}"#,
        );
        assert_eq!(outline, expected);
    }

    #[test]
    fn types_are_read_however_they_are_laid_out() {
        let outline = native(
            r#"
            variable "inline" { type = set(string) }
            variable "spread" {
              type = object({ # why
                name = optional(string, "a \" }")
                size = optional(number, 1.5)
              })
              default = "x"
            }
            variable "later" { type = quaternion }"#,
        );
        let ty = |name: &str| outline.variables[name].ty.clone();
        let spread = r#"object({name = optional(string, "a \" }"), size = optional(number, 1.5)})"#;
        assert_eq!(ty("inline"), Some(Type::set(Type::String)));
        assert_eq!(ty("spread"), Some(spread.parse().unwrap()));
        assert_eq!(ty("later"), None);
    }

    #[test]
    fn a_backend_that_takes_a_variable_is_computed() {
        let is_computed = |key| {
            native(&format!("terraform {{\n backend \"local\" {{ path = {key} }}\n}}"))
                .is_backend_computed
        };
        assert_eq!([r#""a""#, r#""${var.a}/b""#, "local.a"].map(is_computed), [false, true, true]);
    }

    #[test]
    fn depth_takes_no_stack() {
        let deep = format!("x = {}1{}\n", "\"${".repeat(50_000), "}\"".repeat(50_000));
        assert_eq!(native(&format!("{deep}module \"m\" {{ source = \"./m\" }}")).calls, ["./m"]);
    }

    proptest! {
        #![proptest_config(infrastate_test_support::seeded(256))]

        #[test]
        fn a_call_is_found_whatever_follows(noise in r#"([{}"$%\\<\n=#/*é. -]|EOT|\$\{){0,40}"#) {
            let outline = native(&format!("module \"m\" {{ source = \"./m\" }}\n{noise}"));
            prop_assert_eq!(outline.calls, ["./m"]);
        }
    }
}
