//! Working out where a move sends each instance, and whether it may.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use super::index::Index;
use super::selector::matched;
use super::step::Move;
use super::{Selector, refused};
use crate::Result;
use crate::tofu::address_parser::check_modules;
use crate::tofu::provider::ProviderAddress;
use crate::tofu::{Address, Mode, ModuleAddress, Target};

/// All that one step moves. Everything leaves before anything arrives.
#[derive(Default)]
pub(super) struct Route {
    pub(super) instances: Vec<(Address, Address)>,
    pub(super) modules: Vec<(ModuleAddress, ModuleAddress)>,
    /// Destinations that must hold no other instance.
    whole_resources: Vec<Address>,
    /// Destinations that must hold no other resource directly.
    whole_modules: Vec<ModuleAddress>,
}

impl Route {
    pub(super) fn find(source: &Index, step: &Move, is_same_state: bool) -> Result<Self> {
        let mut route = Self::default();
        match step {
            Move::One { from, to } => {
                route.add(source, from, to, false)?;
                if is_same_state && from == to {
                    return Err(refused(format_args!("cannot move {from} onto itself")));
                }
            }
            Move::Matching { from, to } => {
                let mut seen = HashSet::new();
                let found = source.addresses().filter_map(|address| matched(from, &address));
                for part in found.filter(|part| seen.insert(part.clone())) {
                    let text = part.to_string();
                    let target = to.fill(&from.captures(&text).unwrap_or_default());
                    let target = target.map_err(|error| error.about(format!("moving {text}")))?;
                    if !is_same_state || target != part {
                        route.add(source, &part, &target, true)?;
                    }
                }
                if seen.is_empty() {
                    return Err(Selector::from(from.clone()).not_found(source.addresses()));
                }
                if route.instances.is_empty() {
                    return Err(refused(format_args!("{from} would move each match onto itself")));
                }
            }
        }
        Ok(route)
    }

    /// With `is_whole`, a source with no key is always the resource with all of its instances.
    fn add(&mut self, source: &Index, from: &Target, to: &Target, is_whole: bool) -> Result<()> {
        let before = self.instances.len();
        let cannot = |why: &str| refused(format_args!("cannot move {from} to {to}: {why}"));
        match (from, to) {
            (Target::Module(from), Target::Module(to)) => self.add_module(source, from, to)?,
            (Target::Resource(from), Target::Resource(to)) => {
                if let Some(resource) = source.resource(from) {
                    if (from.mode(), from.resource_type()) != (to.mode(), to.resource_type()) {
                        return Err(cannot("the mode and the type must stay the same"));
                    }
                    let has_siblings = from.key.is_none() && resource.instances.len() > 1;
                    if resource.instances.contains_key(&from.key) && !(is_whole && has_siblings) {
                        self.instances.push((from.clone(), to.clone()));
                    } else if from.key.is_none() && to.key.is_some() {
                        return Err(cannot("a whole resource cannot become one instance"));
                    } else if from.key.is_none() {
                        self.whole_resources.push(to.clone());
                        self.instances.extend(resource.addresses().map(|old| {
                            let key = old.key.clone();
                            (old, Address { key, ..to.clone() })
                        }));
                    }
                }
            }
            _ => return Err(cannot("a module moves to a module, and a resource to a resource")),
        }
        if self.instances.len() == before {
            return Err(Selector::from(from.clone()).not_found(source.addresses()));
        }
        Ok(())
    }

    fn add_module(
        &mut self,
        source: &Index,
        from: &ModuleAddress,
        to: &ModuleAddress,
    ) -> Result<()> {
        for (module, resources) in source.modules.range(from..) {
            let Some(below) = module.steps().strip_prefix(from.steps()) else { break };
            let steps: Arc<[_]> = [to.steps(), below].concat().into();
            check_modules(steps.len())?;
            for resource in resources.values() {
                let new = resource.address(None).in_module(steps.clone());
                self.instances.extend(resource.addresses().map(|old| {
                    let key = old.key.clone();
                    (old, Address { key, ..new.clone() })
                }));
            }
            self.whole_modules.push(ModuleAddress(steps));
        }
        self.modules.push((from.clone(), to.clone()));
        Ok(())
    }

    /// Fails if an address would be used twice, or an object would get another provider.
    pub(super) fn check(&self, source: &Index, destination: &Index, is_same: bool) -> Result<()> {
        let leaving: HashSet<&Address> =
            self.instances.iter().filter(|_| is_same).map(|(from, _)| from).collect();
        let stays = |address: &Address| !leaving.contains(address);
        let in_use = |what: &dyn std::fmt::Display, by: &str| {
            Err(refused(format_args!("the destination {what} is in use{by}")))
        };
        for module in &self.whole_modules {
            let resources = destination.modules.get(module).into_iter().flat_map(|it| it.values());
            if let Some(other) = resources.flat_map(|it| it.addresses()).find(stays) {
                return in_use(module, &format!(" by {other}"));
            }
        }
        for address in &self.whole_resources {
            if destination.resource(address).is_some_and(|it| it.addresses().any(|it| stays(&it))) {
                return in_use(address, "; move single instances to join that resource");
            }
        }

        let mut senders: HashMap<&Address, &Address> = HashMap::new();
        // For each resource that gains instances, one instance that it will hold, and where that is.
        let mut models: HashMap<Address, (&Index, Address)> = HashMap::new();
        for (from, to) in &self.instances {
            if let Some(other) = senders.insert(to, from) {
                return Err(refused(format_args!("both {other} and {from} would move to {to}")));
            }
            if !destination.objects(to).is_empty() && stays(to) {
                return in_use(to, if is_same { "" } else { " by a different object" });
            }
            let (holder, model) = models.entry(to.without_key()).or_insert_with(|| {
                let resident = destination.resource(to).and_then(|it| it.addresses().find(stays));
                resident.map_or_else(|| (source, from.clone()), |it| (destination, it))
            });
            if std::ptr::eq(*holder, source) && model.resource == from.resource {
                continue;
            }
            let (ours, theirs) = (provider(source, from), provider(holder, model));
            if ours != theirs {
                return Err(refused(format_args!(
                    "cannot move {from} to {to}: its provider is {ours}, but that resource's is \
                     {theirs}"
                )));
            }
        }
        if is_same { Ok(()) } else { self.check_twins(source, destination) }
    }

    /// Fails if another state holds one of the objects already. With two addresses for one object,
    /// a plan would destroy it under one of them.
    fn check_twins(&self, source: &Index, destination: &Index) -> Result<()> {
        let mut sent: HashMap<&str, HashMap<&str, Vec<_>>> = HashMap::new();
        for (from, _) in self.instances.iter().filter(|(from, _)| from.mode() == Mode::Managed) {
            for object in source.objects(from) {
                let Some(id) = object.id() else { continue };
                let by_id = sent.entry(from.resource_type()).or_default();
                by_id.entry(id).or_default().push((from, object));
            }
        }
        for resource in destination.resources().filter(|it| it.name.mode == Mode::Managed) {
            let Some(by_id) = sent.get(&*resource.name.resource_type) else { continue };
            for (key, resident) in resource.objects() {
                let mut namesakes =
                    resident.id().and_then(|id| by_id.get(id)).into_iter().flatten();
                // Two equal records that one state held may stay together.
                let twin = namesakes.find(|(_, object)| {
                    object.origin.0 != resident.origin.0
                        && object.is_like(resident, &["dependencies", "index_key", "status"])
                });
                if let Some((from, _)) = twin {
                    let address = resource.address(key.clone());
                    return Err(refused(format_args!(
                        "the object of {from} is here already, as {address}; move it to that \
                         address, or remove that record first"
                    )));
                }
            }
        }
        Ok(())
    }
}

/// What all instances of one resource must agree on.
fn provider(index: &Index, address: &Address) -> String {
    let own = index.objects(address).first().and_then(|object| object.string("provider"));
    match own {
        Some(own) => {
            let block = ProviderAddress::of_instance(&own).map(|it| it.configuration);
            format!("an instance of {}", block.unwrap_or(own))
        }
        None => index.resource(address).and_then(|it| it.provider()).unwrap_or_default(),
    }
}
