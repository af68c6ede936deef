//! The variables and locals of a module, each evaluated when it is first used.

use std::cell::{Cell, OnceCell, RefCell};
use std::collections::BTreeMap;

use hcl::edit::parser;
use infrastate_cty::{Type, Value};
use infrastate_storage::Result;

use super::assignments::{self, Assignment, Assignments};
use super::evaluate::Evaluator;
use super::module::Module;
use super::syntax::{Attribute, Block, Source};
use crate::directory::encryption::Site;
use crate::directory::encryption::place::Place;

/// Of expressions within expressions, through locals too.
const DEEPEST: usize = 100;

pub(super) struct Scope<'a> {
    pub(super) site: &'a Site,
    module: &'a Module,
    /// `None` while a value is being worked out.
    known: RefCell<BTreeMap<String, Option<Value>>>,
    assigned: OnceCell<Result<Assignments>>,
    /// Where each variable that has been used got its value.
    origins: RefCell<BTreeMap<String, Place>>,
    depth: Cell<usize>,
}

impl<'a> Scope<'a> {
    pub(super) fn new(site: &'a Site, module: &'a Module) -> Self {
        let (known, assigned, origins, depth) = Default::default();
        Self { site, module, known, assigned, origins, depth }
    }

    /// For each variable that has been used, a clause that says where its value is from.
    pub(super) fn origins(&self) -> Vec<String> {
        self.origins.borrow().iter().map(|(name, at)| format!("var.{name} is from {at}")).collect()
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

    fn declared(&self, name: &str, declaration: &Block, at: &Place) -> Result<Value> {
        let ty = declaration.attributes.get("type").map(type_of).transpose()?;
        let given = self.given(name, ty.as_ref())?;
        let nullable = declaration.attributes.get("nullable").map(|it| self.constant(it));
        let is_nullable = nullable.transpose()?.and_then(|it| it.as_bool()).unwrap_or(true);
        let given = given.filter(|(value, _)| is_nullable || !value.is_null());
        let (value, place) = match (given, declaration.attributes.get("default")) {
            (Some(given), _) => given,
            (None, Some(default)) => (self.constant(default)?, default.place.clone()),
            (None, None) => {
                return Err(at.fault(format!(
                    "var.{name} has no value; set $TF_VAR_{name}, or name its file with --var-file"
                )));
            }
        };
        self.origins.borrow_mut().insert(name.to_owned(), place.clone());
        let unfit = |_| place.fault(format!("the value does not fit the type of var.{name}"));
        value.convert(&ty.unwrap_or(Type::Dynamic)).map_err(unfit)
    }

    /// An option or a variables file beats the environment.
    fn given(&self, name: &str, ty: Option<&Type>) -> Result<Option<(Value, Place)>> {
        let exported = || -> Result<Option<(Value, Place)>> {
            let place = Place::new(&format!("$TF_VAR_{name}"));
            let text = self.site.environment.get(&format!("TF_VAR_{name}"));
            text.map(|text| self.typed(&text, place, ty)).transpose()
        };
        let assigned = self.assigned.get_or_init(|| assignments::read(self.site));
        let (attribute, rival) = match assigned.as_ref().map_err(Clone::clone)?.get(name) {
            None => return exported(),
            Some(Assignment::Text(text, at)) => return self.typed(text, at.clone(), ty).map(Some),
            Some(Assignment::Named(attribute)) => (attribute, None),
            Some(Assignment::Automatic(attribute)) => (attribute, exported()?),
        };
        let value = self.constant(attribute)?;
        let plain = |value: &Value| value.convert(ty.unwrap_or(&Type::String)).ok();
        // The variable may stand in for a `-var`, which would have beaten the file.
        if rival.is_some_and(|(rival, _)| plain(&rival) != plain(&value)) {
            return Err(attribute.place.fault(format!(
                "this overrides another value in $TF_VAR_{name}, so the key is in doubt; unset \
                 that, and name any file that you give to tofu with --var-file"
            )));
        }
        Ok(Some((value, attribute.place.clone())))
    }

    /// The text itself, unless the variable's type calls for an expression.
    fn typed(&self, text: &str, place: Place, ty: Option<&Type>) -> Result<(Value, Place)> {
        if ty.is_none_or(Type::is_primitive) {
            return Ok((text.to_owned().into(), place));
        }
        let invalid =
            |_| place.fault("the variable's type calls for an expression, and this is none");
        let expression = parser::parse_expr(text.trim()).map_err(invalid)?;
        Ok((Evaluator::new(self, &place).expression(&expression)?, place))
    }

    /// In a variables file or a default, a JSON string is no template.
    fn constant(&self, attribute: &Attribute) -> Result<Value> {
        match &attribute.source {
            Source::Json(value) => Ok(value.clone()),
            Source::Native(_) => self.value(attribute),
        }
    }
}

fn type_of(attribute: &Attribute) -> Result<Type> {
    let text = match &attribute.source {
        Source::Native(expression) => expression.to_string(),
        Source::Json(value) => value.as_str().unwrap_or_default().to_owned(),
    };
    text.parse().map_err(|_| attribute.place.fault("this is no type"))
}
