//! Hiding in one revision what any of several holds secret.
//!
//! [`StateContents`] decides what is secret in each revision. As in a diff, a place that is secret
//! in one revision is hidden in all, and so is a copy of a secret.

use std::collections::{HashMap, HashSet};

use infrastate_cty::{Path, Step, Value};
use infrastate_model::{Result, StateContents, StateDocument, StateObject};

pub(super) struct Veil<'a> {
    /// The first is the one that the page is about.
    revisions: Vec<StateContents<'a>>,
    /// The values at each [watched](Self::watch) address that hold a secret.
    marked: HashMap<String, Vec<Value>>,
}

/// What the first revision has at the watched addresses, before it is [covered](Veil::cover).
#[derive(Default)]
pub(super) struct Watched {
    pub(super) objects: HashMap<String, StateObject>,
    pub(super) outputs: HashMap<String, Value>,
}

impl Watched {
    pub(super) fn value(&self, address: &str) -> Option<&Value> {
        self.objects.get(address).map(|it| &it.attributes).or_else(|| self.outputs.get(address))
    }
}

pub(super) fn output_address(name: &str) -> String {
    format!("output.{name}")
}

/// The address in the name that a diff or a search gives a deposed object.
pub(super) fn without_deposed(name: &str) -> &str {
    name.rsplit_once(" (deposed ").filter(|_| name.ends_with(')')).map_or(name, |(start, _)| start)
}

impl<'a> Veil<'a> {
    pub(super) fn new(shown: &'a StateDocument, others: &'a [StateDocument]) -> Result<Self> {
        let shown = StateContents::new(shown)?;
        let mut veil = Self::of_others(others);
        veil.revisions.insert(0, shown);
        Ok(veil)
    }

    /// For values that have their own revision's marks already.
    ///
    /// Any of the `others` that is encrypted or malformed has no secrets to tell.
    pub(super) fn of_others(others: &'a [StateDocument]) -> Self {
        let revisions = others.iter().filter_map(|other| StateContents::new(other).ok());
        Self { revisions: revisions.collect(), marked: HashMap::new() }
    }

    /// The outputs of the first revision, with every secret marked.
    pub(super) fn outputs(&mut self) -> Result<Vec<(&'a str, Value)>> {
        let outputs = self.revisions.iter().take(1).flat_map(StateContents::outputs);
        let outputs = outputs.collect::<Result<Vec<_>>>()?;
        let addresses: Vec<_> = outputs.iter().map(|(name, _)| output_address(name)).collect();
        self.watch(&addresses.iter().map(String::as_str).collect::<Vec<_>>())?;
        let outputs = outputs.into_iter().zip(&addresses);
        Ok(outputs.map(|((name, value), address)| (name, self.cover(address, &value))).collect())
    }

    /// Notes which places are secret at `addresses`, of resources or outputs.
    pub(super) fn watch(&mut self, addresses: &[&str]) -> Result<Watched> {
        let wanted: HashSet<&str> = addresses.iter().copied().collect();
        let mut first = None;
        for contents in &self.revisions {
            let watched = match look_up(contents, addresses, &wanted) {
                Ok(watched) => watched,
                Err(error) if first.is_none() => return Err(error),
                Err(_) => continue,
            };
            for address in &wanted {
                if let Some(value) = watched.value(address).filter(|it| it.contains_sensitive()) {
                    self.marked.entry((*address).to_owned()).or_default().push(value.clone());
                }
            }
            first.get_or_insert(watched);
        }
        Ok(first.unwrap_or_default())
    }

    /// `value`, which is all that some revision has at `address`, with every secret marked.
    pub(super) fn cover(&self, address: &str, value: &Value) -> Value {
        self.cover_at(address, &Path::new(), value).1
    }

    /// The same for the part at `path`. The path is cut where its keys become secret.
    pub(super) fn cover_at(&self, address: &str, path: &Path, value: &Value) -> (Path, Value) {
        let mut marked: Vec<&Value> = self.marked.get(address).into_iter().flatten().collect();
        let mut open = Path::new();
        for step in path.steps() {
            if marked.iter().any(|it| it.is_sensitive()) || self.is_secret_key(step) {
                return (open, value.clone().sensitive());
            }
            marked = marked.into_iter().filter_map(|it| part(it, step.clone())).collect();
            open.push(step.clone());
        }
        let value = marked.into_iter().fold(value.clone(), |value, it| mark_like(it, &value));
        (open, self.mark_copies(value))
    }

    pub(super) fn mark_copies(&self, value: Value) -> Value {
        self.revisions.iter().fold(value, |value, contents| contents.mark_copies(&value))
    }

    fn is_secret_key(&self, step: &Step) -> bool {
        let Step::Key(key) = step else { return false };
        self.mark_copies(Value::object([(key.as_str(), Value::null())])).is_sensitive()
    }
}

fn look_up(
    contents: &StateContents<'_>,
    addresses: &[&str],
    wanted: &HashSet<&str>,
) -> Result<Watched> {
    let mut watched = Watched::default();
    for output in contents.outputs() {
        let (name, value) = output?;
        watched.outputs.insert(output_address(name), value);
    }
    watched.outputs.retain(|address, _| wanted.contains(address.as_str()));
    if watched.outputs.len() < wanted.len() {
        for object in contents.objects_at(addresses)? {
            watched.objects.entry(object.address.clone()).or_insert(object);
        }
    }
    Ok(watched)
}

fn part(value: &Value, step: Step) -> Option<&Value> {
    value.get_path(&Path::new().join(step))
}

/// `value` with a mark wherever `marked` has one.
fn mark_like(marked: &Value, value: &Value) -> Value {
    if !marked.contains_sensitive() || marked.is_sensitive() {
        return value.clone().sensitive_if(marked.is_sensitive());
    }
    value.rebuild(|step, ours| {
        part(marked, step).map_or_else(|| ours.clone(), |theirs| mark_like(theirs, ours))
    })
}
