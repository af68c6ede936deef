//! The variables and locals of a module, each evaluated when it is first used.

use std::cell::{Cell, OnceCell, RefCell};
use std::collections::BTreeMap;

use hcl::edit::parser;
use infrastate_cty::{Type, Value};
use infrastate_model::tofu::config::Syntax;
use infrastate_storage::Result;

use super::evaluate::Evaluator;
use super::module::Module;
use super::syntax::{Attribute, Block, Source};
use crate::directory::encryption::Site;
use crate::directory::encryption::place::Place;
use crate::directory::record::{file_names, read_text};

/// Of expressions within expressions, through locals too.
const DEEPEST: usize = 100;

pub(super) struct Scope<'a> {
    pub(super) site: &'a Site,
    module: &'a Module,
    /// `None` while a value is being worked out.
    known: RefCell<BTreeMap<String, Option<Value>>>,
    assigned: OnceCell<Result<BTreeMap<String, Attribute>>>,
    depth: Cell<usize>,
}

impl<'a> Scope<'a> {
    pub(super) fn new(site: &'a Site, module: &'a Module) -> Self {
        let (known, assigned, depth) = Default::default();
        Self { site, module, known, assigned, depth }
    }

    /// The value of `attribute`, with its text normalised as tofu's is.
    pub(super) fn value(&self, attribute: &Attribute) -> Result<Value> {
        let evaluator = Evaluator::new(self, &attribute.place);
        let value = match &attribute.source {
            Source::Native(expression) => evaluator.expression(expression)?,
            Source::Json(json) => evaluator.json(json)?,
        };
        evaluator.convert(&value, &Type::Dynamic)
    }

    /// The address of the key provider or method that `attribute` refers to.
    pub(super) fn reference(&self, attribute: &Attribute) -> Result<String> {
        let evaluator = Evaluator::new(self, &attribute.place).with_references();
        let value = match &attribute.source {
            Source::Native(expression) => evaluator.expression(expression)?,
            Source::Json(json) => evaluator.json(json)?,
        };
        let problem = "expected a reference such as key_provider.TYPE.NAME or method.TYPE.NAME";
        value.as_str().map(str::to_owned).ok_or_else(|| attribute.place.fault(problem))
    }

    pub(super) fn deeper(&self, at: &Place, work: impl FnOnce() -> Result<Value>) -> Result<Value> {
        let depth = self.depth.get();
        if depth == DEEPEST {
            return Err(at.fault(format!("expressions are nested more than {DEEPEST} deep")));
        }
        self.depth.set(depth + 1);
        let result = work();
        self.depth.set(depth);
        result
    }

    pub(super) fn local(&self, name: &str, at: &Place) -> Result<Value> {
        self.once(format!("local.{name}"), at, || {
            let found = self.module.find(name, |file| {
                file.children("locals").find_map(|block| block.attributes.get(name)).cloned()
            })?;
            let undeclared = || at.fault(format!("local.{name} is not declared"));
            self.value(found.last().ok_or_else(undeclared)?)
        })
    }

    pub(super) fn variable(&self, name: &str, at: &Place) -> Result<Value> {
        self.once(format!("var.{name}"), at, || {
            let declarations = self.module.find(name, |file| {
                file.children("variable").find(|block| block.labels == [name]).cloned()
            })?;
            let declaration = declarations.into_iter().reduce(|mut first, later| {
                first.override_with(later);
                first
            });
            let undeclared = || at.fault(format!("var.{name} is not declared"));
            self.declared(name, &declaration.ok_or_else(undeclared)?, at)
        })
    }

    fn once(
        &self,
        name: String,
        at: &Place,
        work: impl FnOnce() -> Result<Value>,
    ) -> Result<Value> {
        if let Some(known) = self.known.borrow().get(&name) {
            return known.clone().ok_or_else(|| at.fault(format!("{name} refers to itself")));
        }
        self.known.borrow_mut().insert(name.clone(), None);
        let result = work();
        match &result {
            Ok(value) => self.known.borrow_mut().insert(name, Some(value.clone())),
            Err(_) => self.known.borrow_mut().remove(&name),
        };
        result
    }

    /// A variables file beats the environment, which beats the default.
    fn declared(&self, name: &str, declaration: &Block, at: &Place) -> Result<Value> {
        let ty = declaration.attributes.get("type").map(type_of).transpose()?;
        let assigned = self.assigned.get_or_init(|| self.assignments());
        let given = match assigned.as_ref().map_err(Clone::clone)?.get(name) {
            Some(attribute) => Some((self.constant(attribute)?, attribute.place.clone())),
            None => self.exported(name, ty.as_ref())?,
        };
        let nullable = declaration.attributes.get("nullable").map(|it| self.constant(it));
        let is_nullable = nullable.transpose()?.and_then(|it| it.as_bool()).unwrap_or(true);
        let given = given.filter(|(value, _)| is_nullable || !value.is_null());
        let (value, place) = match (given, declaration.attributes.get("default")) {
            (Some(given), _) => given,
            (None, Some(default)) => (self.constant(default)?, default.place.clone()),
            (None, None) => {
                return Err(at.fault(format!(
                    "var.{name} has no value; set $TF_VAR_{name}, or assign it in terraform.tfvars"
                )));
            }
        };
        let unfit = |_| place.fault(format!("the value does not fit the type of var.{name}"));
        value.convert(&ty.unwrap_or(Type::Dynamic)).map_err(unfit)
    }

    /// The text itself, unless the variable's type calls for an expression.
    fn exported(&self, name: &str, ty: Option<&Type>) -> Result<Option<(Value, Place)>> {
        let Some(text) = self.site.environment.get(&format!("TF_VAR_{name}")) else {
            return Ok(None);
        };
        let place = Place::new(&format!("$TF_VAR_{name}"));
        if ty.is_none_or(Type::is_primitive) {
            return Ok(Some((text.into(), place)));
        }
        let invalid =
            |_| place.fault("the variable's type calls for an expression, and this is none");
        let expression = parser::parse_expr(text.trim()).map_err(invalid)?;
        Ok(Some((Evaluator::new(self, &place).expression(&expression)?, place)))
    }

    /// In a variables file or a default, a JSON string is no template.
    fn constant(&self, attribute: &Attribute) -> Result<Value> {
        match &attribute.source {
            Source::Json(value) => Ok(value.clone()),
            Source::Native(_) => self.value(attribute),
        }
    }

    /// What the files that tofu loads by itself assign. The last one wins.
    fn assignments(&self) -> Result<BTreeMap<String, Attribute>> {
        let directory = &self.site.directory;
        let mut files = Vec::new();
        for name in file_names(directory)? {
            let (stem, syntax) = match name.strip_suffix(".json") {
                Some(stem) => (stem, Syntax::Json),
                None => (name.as_str(), Syntax::Native),
            };
            if stem == "terraform.tfvars" || stem.ends_with(".auto.tfvars") {
                files.push((stem != "terraform.tfvars", directory.join(&name), syntax));
            }
        }
        files.sort_by(|left, right| (left.0, &left.1).cmp(&(right.0, &right.1)));
        let mut assigned = BTreeMap::new();
        for (_, path, syntax) in files {
            let (name, text) = (path.display().to_string(), read_text(&path)?.unwrap_or_default());
            assigned.extend(Block::parse(&name, &text, syntax, "variables")?.attributes);
        }
        Ok(assigned)
    }
}

fn type_of(attribute: &Attribute) -> Result<Type> {
    let text = match &attribute.source {
        Source::Native(expression) => expression.to_string(),
        Source::Json(value) => value.as_str().unwrap_or_default().to_owned(),
    };
    text.parse().map_err(|_| attribute.place.fault("this is no type"))
}
