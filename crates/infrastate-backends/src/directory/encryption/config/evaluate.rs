//! The expressions that `encryption` blocks use.
//!
//! The evaluator of `hcl-rs` needs every variable beforehand, and its errors quote values.

use std::fmt::Display;

use hcl::edit::expr::{
    BinaryOp, BinaryOperator, Expression, FuncCall, ObjectKey, Traversal, TraversalOperator,
    UnaryOperator,
};
use hcl::edit::parser;
use hcl::edit::template::{Element, Template};
use infrastate_cty::{Type, Value, View};
use infrastate_storage::{Error, Result};

use super::functions;
use super::scope::Scope;
use crate::directory::encryption::place::Place;

/// Locals that repeat each other could otherwise fill memory.
const LARGEST_VALUE: usize = 1 << 20;

pub(super) struct Evaluator<'a> {
    pub(super) scope: &'a Scope<'a>,
    pub(super) place: &'a Place,
    /// Whether a key provider or a method may be named. Its value is then its address.
    takes_references: bool,
}

impl<'a> Evaluator<'a> {
    pub(super) fn new(scope: &'a Scope<'a>, place: &'a Place) -> Self {
        Self { scope, place, takes_references: false }
    }

    pub(super) fn with_references(self) -> Self {
        Self { takes_references: true, ..self }
    }

    pub(super) fn expression(&self, expression: &Expression) -> Result<Value> {
        self.bounded(self.scope.deeper(self.place, || self.evaluate(expression))?)
    }

    /// `json`, with each string read as a template.
    pub(super) fn json(&self, json: &Value) -> Result<Value> {
        match json.view() {
            View::String(text) => {
                let invalid = |_| self.place.fault("a string is not a valid template");
                self.bounded(self.template(&parser::parse_template(text).map_err(invalid)?)?)
            }
            View::Sequence(items) => {
                Ok(items.iter().map(|item| self.json(item)).collect::<Result<Vec<_>>>()?.into())
            }
            View::Mapping(entries) => {
                let each = entries.iter().map(|(key, item)| Ok((key.clone(), self.json(item)?)));
                Ok(Value::object(each.collect::<Result<Vec<_>>>()?))
            }
            _ => Ok(json.clone()),
        }
    }

    fn bounded(&self, value: Value) -> Result<Value> {
        fn size(value: &Value) -> usize {
            let items = value.as_slice().unwrap_or_default().iter();
            let parts = items.chain(value.entries().map(|(_, item)| item));
            1 + value.as_str().map_or(0, str::len) + parts.map(size).sum::<usize>()
        }
        match size(&value) <= LARGEST_VALUE {
            true => Ok(value),
            false => Err(self.place.fault("a value is over the limit of 1 MiB")),
        }
    }

    fn evaluate(&self, expression: &Expression) -> Result<Value> {
        match expression {
            Expression::Null(_) => Ok(Value::null()),
            Expression::Bool(flag) => Ok((*flag.value()).into()),
            Expression::Number(number) => {
                self.convert(&number.value().to_string().into(), &Type::Number)
            }
            Expression::String(text) => Ok(text.value().into()),
            Expression::Array(items) => Ok(self.each(items.iter())?.into()),
            Expression::Object(object) => {
                let mut entries = Vec::new();
                for (key, item) in object.iter() {
                    let key = match key {
                        ObjectKey::Ident(name) => name.as_str().to_owned(),
                        ObjectKey::Expression(key) => self.text(&self.expression(key)?)?,
                    };
                    entries.push((key, self.expression(item.expr())?));
                }
                Ok(Value::object(entries))
            }
            Expression::StringTemplate(template) => self.template(template),
            Expression::HeredocTemplate(heredoc) => self.template(&heredoc.template),
            Expression::Parenthesis(inner) => self.expression(inner.inner()),
            Expression::Conditional(choice) => match self.flag(&choice.cond_expr)? {
                true => self.expression(&choice.true_expr),
                false => self.expression(&choice.false_expr),
            },
            Expression::FuncCall(call) => self.call(call),
            Expression::Traversal(traversal) => self.traversal(traversal),
            Expression::UnaryOp(unary) if *unary.operator.value() == UnaryOperator::Not => {
                Ok((!self.flag(&unary.expr)?).into())
            }
            Expression::UnaryOp(_) => Err(self.unsupported("the operator -")),
            Expression::BinaryOp(binary) => self.binary(binary),
            Expression::Variable(_) => Err(self.place.fault("a word needs quotes around it")),
            Expression::ForExpr(_) => Err(self.unsupported("a `for` expression")),
        }
    }

    fn each<'e>(&self, expressions: impl Iterator<Item = &'e Expression>) -> Result<Vec<Value>> {
        expressions.map(|expression| self.expression(expression)).collect()
    }

    fn template(&self, template: &Template) -> Result<Value> {
        let elements: Vec<&Element> = template.iter().collect();
        if let [Element::Interpolation(only)] = elements[..] {
            return self.expression(&only.expr);
        }
        let mut text = String::new();
        for element in elements {
            match element {
                Element::Literal(literal) => text.push_str(literal.value()),
                Element::Interpolation(part)
                    if part.strip.strip_start() || part.strip.strip_end() =>
                {
                    return Err(self.unsupported("a template with ~"));
                }
                Element::Interpolation(part) => {
                    text += &self.text(&self.expression(&part.expr)?)?
                }
                Element::Directive(_) => return Err(self.unsupported("a template with %{")),
            }
        }
        Ok(text.into())
    }

    fn call(&self, call: &FuncCall) -> Result<Value> {
        let name = call.name.name.as_str();
        let mut attempts = call.args.iter().map(|argument| self.expression(argument));
        match name {
            _ if call.name.is_namespaced() => Err(self.unsupported("a provider's function")),
            // Tofu passes over only a failed look-up. What we cannot evaluate, it may well use.
            "try" => attempts
                .find(|attempt| !attempt.as_ref().is_err_and(is_failed_lookup))
                .unwrap_or_else(|| Err(self.place.fault("no argument of try has a value"))),
            _ if call.args.expand_final() => Err(self.unsupported("an argument with ...")),
            _ => functions::call(self, name, &attempts.collect::<Result<Vec<_>>>()?),
        }
    }

    fn binary(&self, binary: &BinaryOp) -> Result<Value> {
        let (left, right) = (&binary.lhs_expr, &binary.rhs_expr);
        let is_equal = || Ok::<_, Error>(same(&self.expression(left)?, &self.expression(right)?));
        match *binary.operator.value() {
            BinaryOperator::And => Ok((self.flag(left)? && self.flag(right)?).into()),
            BinaryOperator::Or => Ok((self.flag(left)? || self.flag(right)?).into()),
            BinaryOperator::Eq => Ok(is_equal()?.into()),
            BinaryOperator::NotEq => Ok((!is_equal()?).into()),
            other => Err(self.unsupported(format!("the operator {}", other.as_str()))),
        }
    }

    fn traversal(&self, traversal: &Traversal) -> Result<Value> {
        let mut steps = Vec::new();
        for operator in &traversal.operators {
            steps.push(match operator.value() {
                TraversalOperator::GetAttr(name) => name.as_str().to_owned(),
                TraversalOperator::LegacyIndex(index) => index.value().to_string(),
                TraversalOperator::Index(key) => self.text(&self.expression(key)?)?,
                _ => return Err(self.unsupported("a splat")),
            });
        }
        let steps: Vec<&str> = steps.iter().map(String::as_str).collect();
        let (start, rest) = match (&traversal.expr, &steps[..]) {
            (Expression::Variable(root), [kind, name])
                if self.takes_references && matches!(root.as_str(), "key_provider" | "method") =>
            {
                return Ok(format!("{}.{kind}.{name}", root.as_str()).into());
            }
            (Expression::Variable(root), [name, rest @ ..]) => (self.named(root, name)?, rest),
            (start, all) => (self.expression(start)?, all),
        };
        rest.iter().try_fold(start, |value, step| {
            let item = || value.as_slice()?.get(step.parse::<usize>().ok()?);
            value.get(step).or_else(item).cloned().ok_or_else(|| self.failed_lookup())
        })
    }

    fn named(&self, root: &str, name: &str) -> Result<Value> {
        let site = self.scope.site;
        match (root, name) {
            ("var", _) => self.scope.variable(name, self.place),
            ("local", _) => self.scope.local(name, self.place),
            ("path", "module" | "root") => Ok(".".into()),
            ("path", "cwd") => Ok((&*site.directory.to_string_lossy()).into()),
            ("terraform" | "tofu", "workspace") => Ok(site.workspace()?.into()),
            _ => Err(self.unsupported("this kind of reference")),
        }
    }

    fn flag(&self, expression: &Expression) -> Result<bool> {
        let value = self.convert(&self.expression(expression)?, &Type::Bool)?;
        value.as_bool().ok_or_else(|| self.place.fault("a condition is null"))
    }

    pub(super) fn text(&self, value: &Value) -> Result<String> {
        let value = self.convert(value, &Type::String)?;
        value.as_str().map(str::to_owned).ok_or_else(|| self.place.fault("a string is null"))
    }

    pub(super) fn convert(&self, value: &Value, ty: &Type) -> Result<Value> {
        value.convert(ty).map_err(|_| self.place.fault(format!("expected a value of type {ty}")))
    }

    pub(super) fn failed_lookup(&self) -> Error {
        self.place.fault(FAILED_LOOKUP)
    }

    /// `what` must quote nothing, since a passphrase without quotes can pass for an expression.
    pub(super) fn unsupported(&self, what: impl Display) -> Error {
        self.place.fault(format!(
            "infrastate cannot evaluate {what}; pass the value in a variable, or set the attribute \
             in $TF_ENCRYPTION"
        ))
    }
}

const FAILED_LOOKUP: &str = "a value has no such key or element";

fn is_failed_lookup(error: &Error) -> bool {
    error.to_string().ends_with(FAILED_LOOKUP)
}

/// A null equals every other null, whatever their types.
fn same(left: &Value, right: &Value) -> bool {
    (left.is_null() && right.is_null()) || left == right
}
