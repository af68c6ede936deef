//! Writing an edited state.

use std::borrow::Cow;
use std::collections::{BTreeSet, HashSet};

use bytes::Bytes;

use super::Crossing;
use super::checks::{self, without_keys};
use super::index::Resource;
use super::object::Object;
use super::splice::{self, as_text};
use super::states::States;
use crate::Result;
use crate::json::{self, Text};
use crate::tofu::Address;

/// The file of the state numbered `state`, and its dependencies that lead to other states.
pub(super) fn render(states: &States, state: usize) -> Result<(Bytes, BTreeSet<Crossing>)> {
    let index = &states.indexes[state];
    let shell = index.frame.shell();
    let checks = splice::members(&shell)?.get("check_results");
    let checks = checks.map(|results| checks::follow(results, state, index)).transpose()?.flatten();
    let serial = index.serial.to_string();
    let mut changes = vec![("serial", Some(serial.as_str()))];
    changes.extend(checks.as_deref().map(|checks| ("check_results", Some(checks))));
    if index.modules.is_empty() {
        changes.push(("resources", Some("[]")));
        return Ok((splice::rewrite(&shell, &changes)?.into(), BTreeSet::new()));
    }

    // The clients sort modules by their text.
    let mut modules: Vec<_> = index.modules.iter().collect();
    modules.sort_by_cached_key(|(module, _)| module.to_string());
    let resources = modules.into_iter().flat_map(|(_, resources)| resources.values());
    let mut writer = Writer { states, state, settled: &[], crossings: BTreeSet::new() };
    let mut out = Vec::with_capacity(index.size + index.size / 8);
    index.frame.rewrite("resources", &changes)?.write(&mut out, resources, |out, resource| {
        resource
            .frame
            .write(out, resource.objects(), |out, (_, object)| writer.object(out, resource, object))
    })?;
    Ok((out.into(), writer.crossings))
}

struct Writer<'a> {
    states: &'a States,
    state: usize,
    /// The last list of this state's own that needed no change. Instances usually share theirs.
    settled: &'a [u8],
    crossings: BTreeSet<Crossing>,
}

impl<'a> Writer<'a> {
    fn object(&mut self, out: &mut Vec<u8>, resource: &Resource, object: &'a Object) -> Result<()> {
        let place = object.dependencies.clone().filter(|_| !self.states.renames.is_empty());
        if let Some(place) = place
            && let Some(new) = self
                .dependencies(resource, object, &object.text[place.clone()])
                .map_err(|error| error.at(None).in_field("dependencies").about(&object.origin.1))?
        {
            out.extend_from_slice(&object.text[..place.start]);
            out.extend_from_slice(new.as_bytes());
            out.extend_from_slice(&object.text[place.end..]);
        } else {
            out.extend_from_slice(&object.text);
        }
        Ok(())
    }

    /// What replaces `list`, if anything does.
    fn dependencies(
        &mut self,
        resource: &Resource,
        object: &Object,
        list: &'a [u8],
    ) -> Result<Option<String>> {
        let origin = object.origin.0;
        if origin == self.state && list == self.settled {
            return Ok(None);
        }
        let old: Vec<Text<'_>> = json::parse(as_text(list))?;
        let heirs = |name: &str| match name.contains('[') {
            // Terraform 0.12 listed modules with their keys.
            true => self.states.renames.follow(origin, &without_keys(name)),
            false => self.states.renames.follow(origin, name),
        };
        let followed: Vec<_> = old.iter().map(|name| heirs(name)).collect();
        if origin == self.state && followed.iter().all(Option::is_none) {
            self.settled = list;
            return Ok(None);
        }

        let block = resource.address(None).block();
        let own_name = block.to_string();
        let mut new: Vec<Cow<'_, str>> = Vec::with_capacity(old.len());
        for (name, heirs) in old.iter().zip(followed) {
            let Some(heirs) = heirs else {
                self.cross(&block, origin, name);
                new.push(Cow::Borrowed(&**name));
                continue;
            };
            let (here, away): (Vec<_>, Vec<_>) =
                heirs.into_iter().partition(|(state, _)| *state == self.state);
            away.iter().for_each(|(state, name)| self.cross(&block, *state, name));
            // It stays as it was, so that moving the resource back restores the order too.
            if here.is_empty() {
                new.push(Cow::Borrowed(&**name));
            }
            // An instance that joins a resource which it depended on cannot depend on itself.
            let here = here.into_iter().filter(|(_, heir)| *heir != own_name || *heir == **name);
            new.extend(here.map(|(_, heir)| Cow::Owned(heir)));
        }
        if new.iter().map(|name| &**name).eq(old.iter().map(|name| &**name)) {
            return Ok(None);
        }
        if old.is_sorted_by_key(|name| &**name) {
            new.sort();
        }
        let mut seen = HashSet::new();
        let names = new.iter().filter(|name| seen.insert(*name)).map(|name| quoted(name));
        Ok(Some(splice::array_like(as_text(list), &names.collect::<Vec<_>>())))
    }

    /// Notes that `block` depends on `name` of `state`, if that is another state and has it.
    fn cross(&mut self, block: &Address, state: usize, name: &str) {
        if state != self.state
            && let Ok(dependency) = name.parse::<Address>()
            && self.states.indexes[state].has_block(&dependency)
        {
            self.crossings.insert(Crossing {
                state: self.states.names[self.state].clone(),
                resource: block.clone(),
                dependency_state: self.states.names[state].clone(),
                dependency,
            });
        }
    }
}

/// Nearly every address needs no escape.
fn quoted(name: &str) -> String {
    match name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"._-".contains(&byte)) {
        true => ["\"", name, "\""].concat(),
        false => json::string(name),
    }
}
