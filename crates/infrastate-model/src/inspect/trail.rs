//! Following one object back through the revisions of a state.

use std::fmt;

use bytes::Bytes;
use infrastate_cty::{Path, Value};

use super::StateContents;
use super::place::{Holder, Place};
use crate::entries::Entry;
use crate::secrets::leaf_text;
use crate::tofu::excerpt::Excerpt;
use crate::{Result, StateDocument, value};

/// Follows one resource or output back through the revisions of a state, and tells which of its
/// attributes have had their value ever since.
///
/// A state does not record moves. An object has moved if exactly one object of its type has the same
/// `id` or `metadata.uid` at an address that it has since left. One with neither must have the same
/// attributes. An object that replaced another at its address continues that one's trail.
///
/// ```
/// # use infrastate_model::{Earlier, Trail};
/// let state = |name: &str, size: u8| {
///     format!(
///         r#"{{"version":4,"resources":[{{"mode":"managed","type":"disk","name":"{name}",
///         "instances":[{{"attributes":{{"id":"d-1","size":{size}}}}}]}}]}}"#
///     )
/// };
/// let mut trail = Trail::new(state("new", 20), "disk.new")?;
/// assert_eq!(trail.step_back(state("old", 10))?, Earlier::At("disk.old".into()));
/// assert_eq!(trail.unchanged(), [true, false]); // id and size
/// # Ok::<(), infrastate_model::Error>(())
/// ```
pub struct Trail {
    attributes: Vec<(Path, Value)>,
    unchanged: Vec<bool>,
    sealed: Vec<Path>,
    /// The oldest revision so far, and the object in it. `None` once the object is absent.
    last: Option<(Bytes, Sighting)>,
    excerpt: Option<Excerpt>,
}

/// Where an earlier revision has the object of a [`Trail`].
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Earlier {
    /// At the same address as the revision after it.
    InPlace,
    /// At this other address, from which it then moved.
    At(String),
    /// Nowhere.
    Absent,
}

/// An object as one revision has it.
struct Sighting {
    holder: Holder,
    /// A move keeps this.
    resource_type: String,
    values: Value,
    is_flat: bool,
}

impl Trail {
    /// Starts at what `address` names in the state `newest`. Fails like [`StateContents::get`].
    pub fn new(newest: impl Into<Bytes>, address: &str) -> Result<Self> {
        let bytes = newest.into();
        let document = StateDocument::from_bytes(bytes.clone())?;
        let contents = StateContents::new(&document)?;
        let place = Place::parse(&document, address)?;
        let entry = place.holder.require(&document)?;
        let (start, part) = place.descend(&document, &contents.marked(entry)?)?;

        let is_leaf = |part: &Value| part.is_sensitive() || value::parts(part).next().is_none();
        let (sealed, attributes): (Vec<(Path, Value)>, Vec<_>) =
            (value::paths_where(&part, &is_leaf).iter())
                .filter_map(|path| {
                    let whole_path = start.steps().iter().chain(path.steps()).cloned().collect();
                    Some((whole_path, part.get_path(path)?.clone()))
                })
                .partition(|(_, part)| part.is_sensitive() && part.contains_unknown());
        let sighting = Sighting::of(entry)?;
        Ok(Self {
            unchanged: vec![true; attributes.len()],
            attributes,
            sealed: sealed.into_iter().map(|(path, _)| path).collect(),
            excerpt: sighting.excerpt(&bytes),
            last: Some((bytes, sighting)),
        })
    }

    /// The path and the newest value of each attribute. A collection is listed part by part, unless
    /// it is empty or sensitive.
    pub fn attributes(&self) -> &[(Path, Value)] {
        &self.attributes
    }

    /// The secrets that Pulumi sealed. They cannot be followed, and are not among the attributes.
    pub fn sealed(&self) -> &[Path] {
        &self.sealed
    }

    /// For each of the [attributes](Self::attributes), whether every revision so far has its value.
    pub fn unchanged(&self) -> &[bool] {
        &self.unchanged
    }

    /// Takes the revision before the last one taken, in clear.
    ///
    /// It reads only the object's own resource where it can, so `older` must be known to be a whole
    /// state. Otherwise it fails like [`StateContents::new`], and the trail is as it was.
    pub fn step_back(&mut self, older: impl Into<Bytes>) -> Result<Earlier> {
        let older = older.into();
        let Some((newer, last)) = &mut self.last else { return Ok(Earlier::Absent) };
        if self.excerpt.as_ref().is_some_and(|excerpt| excerpt.is_in(&older)) {
            *newer = older;
            return Ok(Earlier::InPlace);
        }
        let excerpt = self.excerpt.as_ref().and_then(|excerpt| excerpt.counterpart(&older));
        let in_place = excerpt.as_ref().and_then(|it| last.again(&it.to_state()?).ok()?);
        let (found, excerpt) = match in_place.filter(|it| it.identity() == last.identity()) {
            Some(found) => (Some(found), excerpt),
            None => {
                let found = last.predecessor(&StateDocument::from_bytes(older.clone())?, newer)?;
                let excerpt = found.as_ref().and_then(|found| found.excerpt(&older));
                (found, excerpt)
            }
        };
        let earlier = match &found {
            None => Earlier::Absent,
            Some(found) if found.holder == last.holder => Earlier::InPlace,
            Some(found) => Earlier::At(found.holder.to_string()),
        };
        for ((path, value), unchanged) in self.attributes.iter().zip(&mut self.unchanged) {
            *unchanged = *unchanged && found.as_ref().is_some_and(|found| found.has(path, value));
        }
        (self.last, self.excerpt) = (found.map(|found| (older, found)), excerpt);
        Ok(earlier)
    }
}

impl Sighting {
    fn of(entry: Entry<'_>) -> Result<Self> {
        let (holder, resource_type, values) = match entry {
            Entry::Output(name, output) => {
                (Holder::Output(name.to_owned()), "", output.value().clone())
            }
            Entry::Instance(it) => {
                let address = it.address();
                (Holder::Instance(address.clone()), address.resource_type(), it.attributes()?)
            }
            #[cfg(feature = "pulumi")]
            Entry::Pulumi(it) => {
                (Holder::Resource(it.urn().to_string()), it.urn().resource_type(), it.attributes()?)
            }
            Entry::Resource(it) => {
                let values = Value::object(it.attributes.clone());
                (Holder::Resource(it.id.clone()), it.resource_type.as_str(), values)
            }
        };
        Ok(Self {
            holder,
            resource_type: resource_type.to_owned(),
            values: entry.nested(values),
            is_flat: matches!(entry, Entry::Instance(instance) if instance.is_flat()),
        })
    }

    fn excerpt(&self, state: &[u8]) -> Option<Excerpt> {
        let Holder::Instance(address) = &self.holder else { return None };
        Excerpt::of(state, address)
    }

    /// Flat attributes are all strings, and the upgrade that gives them types changes no value.
    fn has(&self, path: &Path, value: &Value) -> bool {
        self.values.get_path(path).is_some_and(|ours| {
            let text = leaf_text(ours).filter(|_| self.is_flat);
            value::same(ours, value) || (text.is_some() && text == leaf_text(value))
        })
    }

    fn identity(&self) -> Option<String> {
        let uid = || self.values.get("metadata")?.get("uid");
        let is_output = matches!(self.holder, Holder::Output(_));
        let identity = self.values.get("id").or_else(uid).and_then(leaf_text);
        identity.filter(|id| !id.is_empty() && !is_output)
    }

    fn is_same_object(&self, other: &Self) -> bool {
        match (self.identity(), other.identity()) {
            (None, None) => value::same(&self.values, &other.values),
            (ours, theirs) => ours == theirs,
        }
    }

    /// What `state` has at the same address.
    fn again(&self, state: &StateDocument) -> Result<Option<Self>> {
        self.holder.find(state).map(Self::of).transpose()
    }

    /// What this object was in `older`, the revision before `newer`.
    fn predecessor(&self, older: &StateDocument, newer: &Bytes) -> Result<Option<Self>> {
        older.readable_outputs()?;
        let in_place = self.again(older)?;
        if in_place.as_ref().is_some_and(|it| it.identity() == self.identity()) {
            return Ok(in_place);
        }
        let newer = StateDocument::from_bytes(newer.clone())?;
        let mut origins = self.elsewhere(older, &newer)?;
        if origins.len() > 1 {
            origins.retain(|origin| value::same(&origin.values, &self.values));
        }
        match in_place {
            _ if origins.len() == 1 => Ok(origins.pop()),
            // What was here has moved away, so this object did not replace it.
            Some(it) if !it.elsewhere(&newer, older)?.is_empty() => Ok(None),
            in_place => Ok(in_place),
        }
    }

    /// This object at other addresses of `state`, at which the state `own` does not have it.
    fn elsewhere(&self, state: &StateDocument, own: &StateDocument) -> Result<Vec<Self>> {
        let peers: Vec<Entry<'_>> = match (&self.holder, state) {
            (Holder::Instance(address), StateDocument::Tofu(state)) => (state.instances().iter())
                .filter(|it| it.deposed().is_none() && it.address().mode() == address.mode())
                .filter(|it| it.address().resource_type() == self.resource_type)
                .map(Entry::Instance)
                .collect(),
            (Holder::Resource(_), StateDocument::Kusion(state)) => (state.resources.iter())
                .filter(|it| it.resource_type == self.resource_type)
                .map(Entry::Resource)
                .collect(),
            #[cfg(feature = "pulumi")]
            (Holder::Resource(_), StateDocument::Pulumi(state)) => (state.resources().iter())
                .filter(|it| !it.is_deleted() && it.urn().resource_type() == self.resource_type)
                .map(Entry::Pulumi)
                .collect(),
            _ => Vec::new(),
        };
        let mut found = Vec::new();
        for peer in peers {
            let peer = Self::of(peer)?;
            if peer.is_same_object(self)
                && !peer.again(own)?.is_some_and(|stayed| stayed.is_same_object(self))
            {
                found.push(peer);
            }
        }
        Ok(found)
    }
}

impl fmt::Debug for Trail {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Trail").field("unchanged", &self.unchanged).finish_non_exhaustive()
    }
}
