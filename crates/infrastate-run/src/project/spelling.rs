//! Numbers and bools as they were written, for the places that want text.

use infrastate_cty::MAX_DEPTH;
use infrastate_cty::{Path, Step, Type, Value, View};

use super::Setting;

impl Setting {
    /// The value as text. An unquoted `2.10` or `True` gives the text that was written, and not
    /// `2.1` or `true`. A null, a list or a mapping is a fault.
    pub fn read_text(&self) -> Option<String> {
        let text = self.text();
        if text.is_none() {
            self.fault("text is required");
        }
        text
    }

    /// The same setting, with each number and bool in it as the text that was written.
    #[must_use]
    pub fn as_written(&self) -> Self {
        self.with_value(self.written(0))
    }

    fn written(&self, depth: usize) -> Value {
        match self.text() {
            Some(text) => Value::from(text).sensitive_if(self.value().is_sensitive()),
            None if depth > MAX_DEPTH => self.value().clone(),
            None => {
                self.value().rebuild(|step, part| self.child(step, part.clone()).written(depth + 1))
            }
        }
    }

    fn text(&self) -> Option<String> {
        match (self.spelling(), self.value().view()) {
            (Some(text), _) | (None, View::String(text)) => Some(text.to_owned()),
            (None, View::Number(number)) => Some(number.to_string()),
            (None, View::Bool(flag)) => Some(flag.to_string()),
            _ => None,
        }
    }

    /// The [spelling](Self::spelling) of each part that has one, by its path from here.
    pub(super) fn spellings(&self) -> Vec<(Path, String)> {
        let (mut found, mut pending) = (Vec::new(), vec![(Path::new(), self.clone())]);
        while let Some((path, setting)) = pending.pop() {
            found.extend(setting.spelling().map(|text| (path.clone(), text.to_owned())));
            if path.steps().len() <= MAX_DEPTH {
                pending.extend(setting.parts().map(|(step, part)| (path.join(step), part)));
            }
        }
        found.sort();
        found
    }

    fn parts(&self) -> impl Iterator<Item = (Step, Self)> {
        let items = self.value().as_slice().unwrap_or_default().iter().enumerate();
        let items = items.map(|(nth, item)| (Step::from(nth), item));
        let parts = items.chain(self.value().entries().map(|(key, part)| (key.into(), part)));
        parts.map(|(step, part)| (step.clone(), self.child(step, part.clone())))
    }

    /// The value, with the spelling in place of each part that `ty` would convert to a string.
    pub(super) fn spelled_for(&self, ty: &Type) -> Value {
        let wanted = self.spellings().into_iter().filter(|(path, _)| is_string_at(ty, path));
        wanted.fold(self.value().clone(), |value, (path, text)| {
            super::put(&value, path.steps(), &text.into())
        })
    }
}

fn is_string_at(ty: &Type, path: &Path) -> bool {
    let found = path.steps().iter().try_fold(ty, |ty, step| match (ty, step) {
        (Type::Object(object), Step::Key(key)) => Some(object.get(key)?.ty()),
        (Type::Tuple(items), Step::Index(nth)) => items.get(*nth),
        (Type::Map(element) | Type::List(element) | Type::Set(element), _) => Some(&**element),
        _ => None,
    });
    found == Some(&Type::String)
}
