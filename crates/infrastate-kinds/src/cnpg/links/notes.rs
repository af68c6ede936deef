//! The facts of all objects, packed into three allocations.
//!
//! Small allocations that outlive the manifests around them would fragment the heap, and take
//! several times the size of the file.

use serde_json::Value;

use super::facts::{Fact, NAME, Object, field_path, fields_of};
use crate::cnpg::ClusterImageCatalog;
use crate::define::Node;
use crate::manifest::{FieldPath, Kind};

#[derive(Default)]
pub(super) struct Notes {
    objects: Vec<Heading>,
    facts: Vec<Packed>,
    /// For each object its namespace, and then the text of each of its facts.
    text: String,
}

struct Heading {
    index: usize,
    kind: &'static str,
    first_fact: usize,
    namespace: std::ops::Range<usize>,
}

struct Packed {
    /// Its place in [`fields_in`].
    field: u32,
    item: u32,
    line: u32,
    length: u32,
}

fn fields_in(kind: &str) -> impl Iterator<Item = &'static str> {
    [NAME].into_iter().chain(fields_of(kind).iter().copied())
}

fn find<'a>(value: &'a Value, path: &str) -> &'a Value {
    path.split('.').filter(|step| !step.is_empty()).fold(value, |value, step| &value[step])
}

impl Notes {
    /// Passes over a manifest that is not CloudNativePG's.
    pub(super) fn add(
        &mut self,
        manifest: &Value,
        index: usize,
        line: impl Fn(&FieldPath) -> usize,
    ) {
        let Some(kind) = crate::cnpg::modelled_kind(manifest) else { return };
        let start = self.text.len();
        if kind != ClusterImageCatalog::KIND {
            self.text += manifest["metadata"]["namespace"].as_str().unwrap_or_default();
        }
        let namespace = start..self.text.len();
        self.objects.push(Heading { index, kind, first_fact: self.facts.len(), namespace });

        for (field, number) in fields_in(kind).zip(0..) {
            let (items, within) = match field.split_once("[]") {
                Some((list, within)) => {
                    (find(manifest, list).as_array().map_or(&[][..], Vec::as_slice), within)
                }
                None => (std::slice::from_ref(manifest), field),
            };
            let values = items.iter().map(|item| find(item, within)).zip(0..);
            for (value, item) in values.filter(|(value, _)| field == NAME || !value.is_null()) {
                let integer = Node::root(value).as_i64().map(|it| it.to_string());
                let text = value.as_str().or(integer.as_deref()).unwrap_or_default();
                let (text, length) = u32::try_from(text.len()).map_or(("", 0), |it| (text, it));
                self.text += text;
                let line = line(&field_path(field, item)) as u32;
                self.facts.push(Packed { field: number, item, line, length });
            }
        }
    }

    /// Forgets the objects from `index` on.
    pub(super) fn truncate(&mut self, index: usize) {
        let kept = self.objects.partition_point(|object| object.index < index);
        if let Some(first) = self.objects.drain(kept..).next() {
            self.facts.truncate(first.first_fact);
            self.text.truncate(first.namespace.start);
        }
    }

    fn facts_of(&self, nth: usize) -> std::ops::Range<usize> {
        let next = self.objects.get(nth + 1);
        self.objects[nth].first_fact..next.map_or(self.facts.len(), |next| next.first_fact)
    }

    pub(super) fn unpacked<T>(&self, read: impl FnOnce(&[Object<'_>]) -> T) -> T {
        let mut facts = Vec::with_capacity(self.facts.len());
        for (nth, object) in self.objects.iter().enumerate() {
            let mut rest = &self.text[object.namespace.end..];
            for &Packed { field, item, line, length } in &self.facts[self.facts_of(nth)] {
                let field = fields_in(object.kind).nth(field as usize).unwrap_or(NAME);
                let text;
                (text, rest) = rest.split_at(length as usize);
                facts.push(Fact { field, item, line, text });
            }
        }
        let objects = self.objects.iter().enumerate().map(|(nth, object)| Object {
            index: object.index,
            kind: object.kind,
            namespace: Some(&self.text[object.namespace.clone()]).filter(|it| !it.is_empty()),
            facts: &facts[self.facts_of(nth)],
        });
        read(&objects.collect::<Vec<_>>())
    }
}
