//! Reading the text of an address.

use std::sync::Arc;

use infrastate_cty::text::is_obeyed;
use infrastate_cty::{MAX_DEPTH, Path, Type, Value};

use super::address::{Address, InstanceKey, Mode, ModuleStep, ResourceName};
use super::provider::ProviderAddress;
use super::{ModuleAddress, Target};
use crate::{Error, ErrorKind, Result};

/// How much of a refused address its error repeats.
const LONGEST_QUOTE: usize = 200;

pub(super) fn check_modules(count: usize) -> Result<()> {
    if count > MAX_DEPTH {
        let message = format!("modules nest deeper than the limit of {MAX_DEPTH} levels");
        return Err(Error::new(ErrorKind::InvalidAddress, message));
    }
    Ok(())
}

/// `text` without the spaces that HCL allows around the dots and brackets of an address.
pub(crate) fn without_spaces(text: &str) -> String {
    let (mut kept, mut is_quoted, mut is_escaped) = (String::new(), false, false);
    let mut follows_space = false;
    for each in text.chars() {
        if !is_quoted && matches!(each, ' ' | '\t') {
            follows_space = true;
            continue;
        }
        // Two names with a space between them must not become one.
        let is_in_name = |each: char| !matches!(each, '.' | '[' | ']' | '"');
        if std::mem::take(&mut follows_space) && is_in_name(each) && kept.ends_with(is_in_name) {
            kept.push(' ');
        }
        is_quoted ^= each == '"' && !is_escaped;
        is_escaped = each == '\\' && !is_escaped;
        kept.push(each);
    }
    kept
}

/// `key` in Unicode's form C, as HCL has every string.
fn composed(key: String) -> String {
    let converted = Value::from(key.as_str()).convert(&Type::String).ok();
    converted.as_ref().and_then(Value::as_str).map_or(key, str::to_owned)
}

pub(crate) struct Parser<'a> {
    text: &'a str,
    rest: &'a str,
    /// A person wrote the text. A state's own addresses are taken as they are.
    is_typed: bool,
}

impl<'a> Parser<'a> {
    pub(crate) fn new(text: &'a str) -> Self {
        Self { text, rest: text, is_typed: false }
    }

    pub(super) fn address(mut self) -> Result<Address> {
        let module = self.steps()?;
        let address = self.resource(module)?;
        self.end().map(|()| address)
    }

    /// What a person typed for a module, a resource or an instance.
    pub(super) fn target(mut self) -> Result<Target> {
        self.is_typed = true;
        let module = self.steps()?;
        if self.rest.is_empty() && !module.is_empty() {
            return Ok(Target::Module(ModuleAddress(module)));
        }
        let address = self.resource(module)?;
        self.end().map(|()| Target::Resource(address))
    }

    /// What a person typed for an instance, and for a place in its attributes.
    pub(crate) fn address_and_path(mut self) -> Result<(Address, Path)> {
        self.is_typed = true;
        let module = self.steps()?;
        Ok((self.resource(module)?, self.path()?))
    }

    /// The path that follows the first `length` bytes.
    pub(crate) fn path_after(mut self, length: usize) -> Result<Path> {
        self.rest = &self.text[length..];
        self.path()
    }

    fn path(&mut self) -> Result<Path> {
        let mut path = Path::new();
        while !self.rest.is_empty() {
            if self.eat("[\"") {
                path.push(self.string()?);
                self.expect("]", "`]`")?;
            } else if self.eat("[") {
                let fault = self.fault("a whole number or a key in double quotes");
                let digits = self.take_while(|c| c.is_ascii_digit());
                path.push(digits.parse::<usize>().map_err(|_| fault)?);
                self.expect("]", "`]`")?;
            } else {
                self.expect(".", "`.` or `[`")?;
                match self.take_while(|c| !matches!(c, '.' | '[' | ']' | '"')) {
                    "" => return Err(self.fault("an attribute's name")),
                    name => path.push(name),
                }
            }
        }
        Ok(path)
    }

    fn resource(&mut self, module: Arc<[ModuleStep]>) -> Result<Address> {
        if !module.is_empty() {
            self.expect(".", "`.` and a resource")?;
        }
        let mode = if self.eat("data.") {
            Mode::Data
        } else if self.eat("ephemeral.") {
            Mode::Ephemeral
        } else {
            self.eat("resource.");
            Mode::Managed
        };
        let resource_type = self.name("a resource type")?;
        self.expect(".", "`.` and a resource name")?;
        let name = self.name("a resource name")?;
        let key = self.key()?;
        Ok(Address { resource: ResourceName { module, mode, resource_type, name }.into(), key })
    }

    /// An address of a module alone. The empty text is the root.
    pub(super) fn module(mut self) -> Result<Arc<[ModuleStep]>> {
        let steps = self.steps()?;
        self.end().map(|()| steps)
    }

    /// An address of a provider configuration, as a state has it.
    pub(super) fn provider(mut self) -> Result<ProviderAddress> {
        let module = self.steps()?;
        if module.iter().any(|step| step.key.is_some()) {
            return Err(self.fault("no key in the modules before"));
        }
        let start = if module.is_empty() { "provider" } else { ".provider" };
        self.expect(start, r#"`provider["NAMESPACE/TYPE"]`"#)?;
        let source = if self.eat("[\"") {
            let source = self.string()?;
            self.expect("]", "`]`").map(|()| Some(source))?
        } else {
            self.expect(".", r#"`["`"#)?;
            self.name("a provider's type").map(|_| None)?
        };
        let has_alias = self.eat(".");
        if has_alias {
            self.name("an alias")?;
        }
        let configuration = self.text[..self.text.len() - self.rest.len()].to_owned();
        let has_key = has_alias && self.key()?.is_some();
        self.end().map(|()| ProviderAddress { source, configuration, has_key })
    }

    /// One name alone.
    pub(super) fn identifier(mut self) -> Result<()> {
        self.name("a name").and_then(|_| self.end())
    }

    fn steps(&mut self) -> Result<Arc<[ModuleStep]>> {
        let mut steps = Vec::new();
        while self.eat(if steps.is_empty() { "module." } else { ".module." }) {
            steps.push(ModuleStep { name: self.name("a module name")?, key: self.key()? });
            check_modules(steps.len())?;
        }
        Ok(steps.into())
    }

    fn name(&mut self, expected: &str) -> Result<String> {
        // HCL lets a name go on with combining marks, which are not alphanumeric.
        let is_inner = |c: char| {
            c.is_alphanumeric()
                || matches!(c, '_' | '-')
                || !(c.is_ascii() || c.is_whitespace() || is_obeyed(c))
        };
        if !self.rest.starts_with(|first: char| first.is_alphabetic() || first == '_') {
            return Err(self.fault(expected));
        }
        Ok(self.take_while(is_inner).to_owned())
    }

    fn key(&mut self) -> Result<Option<InstanceKey>> {
        if !self.eat("[") {
            return Ok(None);
        }
        let key = if self.eat("\"") {
            let name = self.string()?;
            InstanceKey::Name(if self.is_typed { composed(name) } else { name })
        } else {
            let (fault, allows_sign) = (self.rest, !self.is_typed);
            let digits = self.take_while(|c| c.is_ascii_digit() || (c == '-' && allows_sign));
            let Ok(index) = digits.parse() else {
                self.rest = fault;
                return Err(self.fault("a whole number or a key in double quotes"));
            };
            InstanceKey::Index(index)
        };
        self.expect("]", "`]`").map(|()| Some(key))
    }

    /// The rest of a string, after its opening quote.
    fn string(&mut self) -> Result<String> {
        const ESCAPES: [(&str, &str); 7] = [
            ("\\\"", "\""),
            ("\\\\", "\\"),
            ("\\n", "\n"),
            ("\\r", "\r"),
            ("\\t", "\t"),
            ("$${", "${"),
            ("%%{", "%{"),
        ];
        let mut string = String::new();
        loop {
            string.push_str(self.take_while(|c| !matches!(c, '"' | '\\' | '$' | '%')));
            if self.eat("\"") {
                return Ok(string);
            } else if let Some((_, meaning)) = ESCAPES.iter().find(|(escape, _)| self.eat(escape)) {
                string.push_str(meaning);
            } else if self.eat("\\u") {
                string.push(self.code_point(4)?);
            } else if self.eat("\\U") {
                string.push(self.code_point(8)?);
            } else if self.rest.starts_with('\\') {
                return Err(self.fault(r#"one of the escapes \", \\, \n, \r, \t, \u and \U"#));
            } else if let Some(sign) = ["$", "%"].into_iter().find(|sign| self.eat(sign)) {
                string.push_str(sign);
            } else {
                return Err(self.fault("a closing quote"));
            }
        }
    }

    fn code_point(&mut self, length: usize) -> Result<char> {
        let digits = self.rest.get(..length).filter(|digits| !digits.starts_with('+'));
        let character =
            digits.and_then(|digits| char::from_u32(u32::from_str_radix(digits, 16).ok()?));
        let character = character.ok_or_else(|| self.fault("a character's number in hex"))?;
        self.rest = &self.rest[length..];
        Ok(character)
    }

    fn take_while(&mut self, belongs: impl Fn(char) -> bool) -> &'a str {
        let length = self.rest.find(|c| !belongs(c)).unwrap_or(self.rest.len());
        let (taken, rest) = self.rest.split_at(length);
        self.rest = rest;
        taken
    }

    fn eat(&mut self, prefix: &str) -> bool {
        self.rest.strip_prefix(prefix).map(|rest| self.rest = rest).is_some()
    }

    fn expect(&mut self, prefix: &str, expected: &str) -> Result<()> {
        if self.eat(prefix) { Ok(()) } else { Err(self.fault(expected)) }
    }

    fn end(&self) -> Result<()> {
        if self.rest.is_empty() { Ok(()) } else { Err(self.fault("the end")) }
    }

    fn fault(&self, expected: &str) -> Error {
        let at = self.text[..self.text.len() - self.rest.len()].chars().count() + 1;
        let quote = &self.text[..self.text.floor_char_boundary(LONGEST_QUOTE)];
        let message = format!("`{quote}` is not an address: expected {expected} at character {at}");
        Error::new(ErrorKind::InvalidAddress, message)
    }
}
