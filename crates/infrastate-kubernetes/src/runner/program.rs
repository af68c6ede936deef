//! A unit's manifests and outputs, and the order that their references impose.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use infrastate_cty::{Path, Step, Type, Value};
use infrastate_run::{Error, ErrorKind, Reference, Request, Result, Template};

use super::manifest::with_unknown;

pub(super) const SELF: &str = "self";

/// Kinds that must be ready before others can be applied.
pub(super) const FOUNDATIONS: [&str; 2] = ["Namespace", "CustomResourceDefinition"];

/// Kinds that others name, and that are applied first so that those find them.
const SUPPORTS: [&str; 15] = [
    "PriorityClass",
    "StorageClass",
    "ResourceQuota",
    "LimitRange",
    "NetworkPolicy",
    "ServiceAccount",
    "Secret",
    "ConfigMap",
    "PersistentVolume",
    "PersistentVolumeClaim",
    "ClusterRole",
    "Role",
    "ClusterRoleBinding",
    "RoleBinding",
    "Connection",
];

/// Where under `manifests` an object is written.
#[derive(Clone, Debug, Eq, Ord, PartialEq, PartialOrd)]
pub(super) struct Slot {
    pub(super) name: String,
    /// Its place, if the name stands for several objects.
    pub(super) index: Option<usize>,
}

impl fmt::Display for Slot {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "manifests.{}", self.name)?;
        self.index.iter().try_for_each(|index| write!(formatter, "[{index}]"))
    }
}

/// What `self` stands for, as far as it is known.
pub(super) type Objects = BTreeMap<Slot, Value>;

pub(super) struct Program {
    variables: BTreeMap<String, Value>,
    manifests: BTreeMap<Slot, Template>,
    outputs: Vec<(String, Template)>,
}

impl Program {
    pub(super) fn new(request: &Request) -> Result<Self> {
        Self::of(request.config(), request.variables())
    }

    pub(super) fn of(config: &Value, variables: BTreeMap<String, Value>) -> Result<Self> {
        let section = |name| config.get(name).into_iter().flat_map(Value::entries);
        let mut manifests = BTreeMap::new();
        for (name, entry) in section("manifests") {
            let several = entry.as_slice();
            for (index, each) in several.unwrap_or(std::slice::from_ref(entry)).iter().enumerate() {
                let slot = Slot { name: name.to_owned(), index: several.map(|_| index) };
                manifests.insert(slot, Template::parse(each)?);
            }
        }
        let outputs =
            section("outputs").map(|(name, each)| Ok((name.into(), Template::parse(each)?)));
        Ok(Self { variables, manifests, outputs: outputs.collect::<Result<_>>()? })
    }

    pub(super) fn len(&self) -> usize {
        self.manifests.len()
    }

    /// The manifests in groups, each of which must be ready before the next is applied.
    pub(super) fn waves(&self) -> Result<Vec<Vec<&Slot>>> {
        let (mut needs, mut kinds) = (BTreeMap::<_, BTreeSet<_>>::new(), BTreeMap::new());
        let scope = self.scope(&Objects::new());
        for (slot, template) in &self.manifests {
            let needed = template.references().into_iter().filter_map(needed_manifest);
            needs.entry(slot.name.clone()).or_default().extend(needed.map(str::to_owned));
            let manifest = template.evaluate(&scope).map_err(|error| error.with_context(slot))?;
            let kind = manifest.get("kind").and_then(Value::as_str).unwrap_or_default();
            kinds.insert(slot, kind.to_owned());
        }
        let is_foundation = |slot: &Slot| FOUNDATIONS.contains(&&*kinds[slot]);
        let others = self.manifests.keys().filter(|slot| !is_foundation(slot));
        let others: BTreeSet<&str> = others.map(|slot| &*slot.name).collect();
        let levels = levels(&needs, |name| others.contains(name).into())
            .map_err(|cycle| Error::new(ErrorKind::InvalidProject, cycle))?;

        let mut waves = BTreeMap::<_, Vec<_>>::new();
        for slot in self.manifests.keys() {
            let is_first = is_foundation(slot) && needs[&slot.name].is_empty();
            waves.entry(if is_first { 0 } else { levels[&*slot.name] }).or_default().push(slot);
        }
        let rank = |slot: &&Slot| SUPPORTS.iter().position(|kind| *kind == kinds[slot]);
        for wave in waves.values_mut() {
            wave.sort_by_key(|slot| rank(slot).unwrap_or(usize::MAX));
        }
        Ok(waves.into_values().collect())
    }

    /// The manifests at `slots`. What they take from an object that is not in `objects` is unknown.
    pub(super) fn manifests(&self, slots: &[&Slot], objects: &Objects) -> Result<Vec<Value>> {
        let scope = self.scope(objects);
        let evaluate = |slot: &&Slot| {
            self.manifests[*slot].evaluate(&scope).map_err(|error| error.with_context(slot))
        };
        slots.iter().map(evaluate).collect()
    }

    /// Every manifest as far as it can be told without a cluster. It never fails: what cannot be
    /// evaluated, as for want of a variable, is unknown.
    pub(super) fn sketch(&self) -> Objects {
        let unknown = || Value::unknown(Type::Dynamic);
        let references = self.manifests.values().flat_map(Template::references);
        let blank: BTreeMap<_, _> =
            references.map(|each| (each.name().into(), unknown())).collect();
        let (mut sketch, mut objects) = (Objects::new(), Objects::new());
        for wave in self.waves().unwrap_or_else(|_| vec![self.manifests.keys().collect()]) {
            let scope = blank.clone().into_iter().chain(self.scope(&objects)).collect();
            for slot in wave {
                let template = &self.manifests[slot];
                let manifest = template.evaluate(&scope).or_else(|_| template.evaluate(&blank));
                let manifest = manifest.unwrap_or_else(|_| unknown());
                objects.insert(slot.clone(), self.with_used_parts(slot, manifest.clone()));
                sketch.insert(slot.clone(), manifest);
            }
        }
        sketch
    }

    /// `object` with an unknown for each part in use that it lacks, and that the server may yet add.
    pub(super) fn with_used_parts(&self, slot: &Slot, object: Value) -> Value {
        let used = self.used_parts(slot);
        used.iter().fold(object, |object, path| with_unknown(&object, path.steps(), true))
    }

    pub(super) fn outputs(&self, objects: &Objects) -> Result<BTreeMap<String, Value>> {
        let scope = self.scope(objects);
        let outputs = self.outputs.iter().map(|(name, template)| {
            let value = template.evaluate(&scope);
            Ok((
                name.clone(),
                value.map_err(|error| error.with_context(format!("outputs.{name}")))?,
            ))
        });
        outputs.collect()
    }

    /// The parts of the object at `slot` that the unit refers to.
    pub(super) fn used_parts(&self, slot: &Slot) -> Vec<Path> {
        let templates = self.manifests.values().chain(self.outputs.iter().map(|(_, each)| each));
        let references = templates.flat_map(Template::references);
        let own = references.filter(|each| needed_manifest(each) == Some(&slot.name));
        let parts =
            own.filter_map(|reference| match (&reference.path().steps()[1..], slot.index) {
                (steps, None) => Some(steps),
                ([Step::Index(index), steps @ ..], Some(own)) if *index == own => Some(steps),
                _ => None,
            });
        parts.map(|steps| steps.iter().cloned().collect()).collect()
    }

    fn scope(&self, objects: &Objects) -> BTreeMap<String, Value> {
        let (mut own, mut lists) = (BTreeMap::new(), BTreeMap::<_, Vec<_>>::new());
        for slot in self.manifests.keys() {
            let object =
                objects.get(slot).cloned().unwrap_or_else(|| Value::unknown(Type::Dynamic));
            match slot.index {
                Some(_) => lists.entry(&*slot.name).or_default().push(object),
                None => drop(own.insert(&*slot.name, object)),
            }
        }
        own.extend(lists.into_iter().map(|(name, list)| (name, Value::tuple(list))));
        let mut scope = self.variables.clone();
        scope.insert(SELF.to_owned(), Value::object(own));
        scope
    }
}

/// The manifest that `reference` names, if it starts with `self`.
pub(super) fn needed_manifest(reference: &Reference) -> Option<&str> {
    match reference.path().steps() {
        [Step::Key(name), ..] if reference.name() == SELF => Some(name),
        _ => None,
    }
}

/// For each name a level that is at least its `lowest`, and above those of all that it `needs`.
pub(super) fn levels(
    needs: &BTreeMap<String, BTreeSet<String>>,
    lowest: impl Fn(&str) -> usize,
) -> Result<BTreeMap<&str, usize>, String> {
    let (mut levels, mut pending) = (BTreeMap::<&str, usize>::new(), Vec::from_iter(needs));
    while !pending.is_empty() {
        let before = pending.len();
        pending.retain(|(name, needed)| {
            let mut known = needed.iter().filter(|each| needs.contains_key(*each));
            let level = known.try_fold(lowest(name), |level, each| {
                Some(level.max(levels.get(each.as_str())? + 1))
            });
            levels.extend(level.map(|level| (name.as_str(), level)));
            level.is_none()
        });
        if pending.len() == before {
            let names: Vec<&str> = pending.iter().map(|(name, _)| name.as_str()).collect();
            return Err(format!("references to self form a cycle among {}", names.join(", ")));
        }
    }
    Ok(levels)
}
