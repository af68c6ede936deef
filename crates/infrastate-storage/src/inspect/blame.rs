//! Which revision last changed each attribute of an object.

use std::sync::Arc;

use futures_util::StreamExt;
use infrastate_cty::{Path, Value};
use infrastate_model::{Earlier, StateFormat, Trail};

use super::{InspectOptions, no_state, refusal, with_secrets};
use crate::encryption::Encryption;
use crate::fleet::Results;
use crate::revisions::{self, Opened};
use crate::task::compute;
use crate::{Capability, Error, ErrorKind, Key, Result, Revision, StateStorage};

/// What [`blame`] found.
#[derive(Clone, Debug)]
pub struct Blame {
    attributes: Vec<Blamed>,
    sealed: Vec<Path>,
    moves: Vec<Moved>,
    origin: Origin,
    oldest: Arc<Revision>,
}

/// One attribute, and the revision that gave it its value.
#[derive(Clone, Debug)]
pub struct Blamed {
    path: Path,
    value: Value,
    revision: Arc<Revision>,
    may_be_older: bool,
}

/// A change of the object's address.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Moved {
    from: String,
    revision: u64,
}

/// Why a [`Blame`] goes no further back than its [oldest](Blame::oldest) revision.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum Origin {
    /// That revision or a later one changed every attribute.
    AllChanged,
    /// The object entered the state in that revision.
    Added,
    /// The revision before it removed the whole state.
    AfterRemoval,
    /// The revision before it has another lineage, and so is of another state.
    NewLineage,
    /// The revision before it is not kept: it was pruned or lost, or the store began to keep versions
    /// later.
    NotKept,
    /// The revision before it cannot be read.
    Unreadable(Error),
}

/// For each attribute of the resource or output at `address`, the revision that last changed it.
///
/// `address` is as for [`get`](super::get), and a path in it chooses among the attributes. The object
/// is followed through moves within the state, as [`Trail`] describes. Revisions are read newest
/// first, at most 16 and 64 MiB at a time, and only as far back as needed.
///
/// Fails like `get`, and with [`ErrorKind::Unsupported`] on a backend that keeps no history. An older
/// revision that cannot be read is no failure, but the result's [`Origin`].
pub async fn blame<S: StateStorage + Clone + 'static>(
    storage: &S,
    key: &Key,
    address: &str,
    options: InspectOptions,
) -> Result<Blame> {
    if !revisions::are_kept(storage) {
        return Err(Error::unsupported(Capability::History).with_key(key));
    }
    let before = options.revision.map(|number| number.saturating_add(1));
    let kept = revisions::newest_first(storage.clone(), key.clone(), before);
    let mut opened = revisions::read_each(storage.clone(), options.encryption.clone(), kept, Ok);
    let found = async {
        let newest = opened.next().await.transpose()?;
        let (trail, newest, has_secrets) = start(newest, &options, address.to_owned()).await?;
        let keys = has_secrets.then_some(&options.encryption);
        follow((trail, newest), opened, keys, storage.capabilities().has(Capability::History)).await
    };
    found.await.map_err(|error| error.with_key(key))
}

/// The trail, its first revision, and whether it follows secrets of Pulumi's.
async fn start(
    newest: Option<Opened>,
    options: &InspectOptions,
    address: String,
) -> Result<(Trail, Revision, bool)> {
    let wanted = options.revision;
    let missing = |message: String| Error::new(ErrorKind::NotFound, message);
    let number = newest.as_ref().and_then(|newest| newest.kept.revision.number());
    if let Some(wanted) = wanted.filter(|_| wanted != number) {
        return Err(missing(format!("the history has no revision {wanted}")));
    }
    let Opened { kept, clear, .. } = newest.ok_or_else(no_state)?;
    let removed = || missing(format!("revision {} removed it", number.unwrap_or_default()));
    let clear = clear.ok_or_else(removed)?;
    let look = move |clear| Trail::new(clear, &address);
    let is_partial = |trail: &Trail| !trail.sealed().is_empty();
    let (trail, has_secrets) = with_secrets(&options.encryption, clear, look, is_partial).await?;
    Ok((trail, kept.revision, has_secrets))
}

/// `is_numbered` says that revisions count from 1, so that a gap shows.
async fn follow(
    (mut trail, newest): (Trail, Revision),
    mut older: Results<'_, Opened>,
    keys: Option<&Encryption>,
    is_numbered: bool,
) -> Result<Blame> {
    let mut oldest = Arc::new(newest);
    let (mut since, mut moves) = (vec![oldest.clone(); trail.unchanged().len()], Vec::new());
    let origin = loop {
        let number = oldest.number().unwrap_or_default();
        // A store's own versions have no first, but a client's first write has serial 1 at most.
        let first = if is_numbered { Some(number) } else { oldest.serial() };
        // Pulumi keeps every update.
        let first = first.or((oldest.format() == Some(StateFormat::Pulumi)).then_some(1));
        let Opened { kept, clear, .. } = match older.next().await {
            Some(Ok(opened)) => opened,
            None if first.is_some_and(|first| first <= 1) => break Origin::Added,
            Some(Err(error))
                if !matches!(error.kind(), ErrorKind::Pruned | ErrorKind::NotFound) =>
            {
                break Origin::Unreadable(error);
            }
            _ => break Origin::NotKept,
        };
        if is_numbered && kept.revision.number() != number.checked_sub(1) {
            break Origin::NotKept;
        }
        let Some(mut clear) = clear else { break Origin::AfterRemoval };
        if let Some(keys) = keys {
            clear = match keys.open_secrets(clear).await {
                Ok(opened) => opened,
                Err(error) => break Origin::Unreadable(error.with_key(&kept.key)),
            };
        }
        if kept.revision.lineage().zip(oldest.lineage()).is_some_and(|(old, new)| old != new) {
            break Origin::NewLineage;
        }
        let earlier;
        (earlier, trail) =
            compute(clear.len() as u64, move || Ok((trail.step_back(clear), trail))).await?;
        match earlier {
            Ok(Earlier::Absent) => break Origin::Added,
            Ok(Earlier::At(from)) => moves.push(Moved { from, revision: number }),
            Ok(_) => {}
            Err(cause) => {
                let context = format!("revision {}", kept.revision.number().unwrap_or_default());
                break Origin::Unreadable(
                    refusal(cause).with_context(&context).with_key(&kept.key),
                );
            }
        }
        if !trail.unchanged().contains(&true) {
            break Origin::AllChanged;
        }
        oldest = Arc::new(kept.revision);
        for (since, _) in since.iter_mut().zip(trail.unchanged()).filter(|(_, is_so)| **is_so) {
            *since = oldest.clone();
        }
    };
    let is_cut_short = matches!(origin, Origin::NotKept | Origin::Unreadable(_));
    let attributes =
        trail.attributes().iter().cloned().zip(since).map(|((path, value), revision)| {
            let may_be_older = is_cut_short && Arc::ptr_eq(&revision, &oldest);
            Blamed { path, value, revision, may_be_older }
        });
    Ok(Blame {
        attributes: attributes.collect(),
        sealed: trail.sealed().to_vec(),
        moves,
        origin,
        oldest,
    })
}

impl Blame {
    /// The attributes in order of path. A collection is listed part by part, unless it is empty or
    /// sensitive.
    pub fn attributes(&self) -> &[Blamed] {
        &self.attributes
    }

    /// The secrets of Pulumi's that are left out of the attributes, since there is no key for them.
    pub fn sealed(&self) -> &[Path] {
        &self.sealed
    }

    /// The moves that were followed, newest first.
    pub fn moves(&self) -> &[Moved] {
        &self.moves
    }

    /// The oldest revision that an attribute is blamed on.
    pub fn oldest(&self) -> &Revision {
        &self.oldest
    }

    /// Why no attribute is blamed on an older revision.
    pub fn origin(&self) -> &Origin {
        &self.origin
    }
}

impl Blamed {
    /// The place within the object. It is empty for an output that has no parts.
    pub fn path(&self) -> &Path {
        &self.path
    }

    /// The value, marked if it is sensitive.
    pub fn value(&self) -> &Value {
        &self.value
    }

    /// The revision since which the attribute has had this value.
    pub fn revision(&self) -> &Revision {
        &self.revision
    }

    /// Whether the history ends at that revision, so that an earlier one may have set the value.
    pub fn may_be_older(&self) -> bool {
        self.may_be_older
    }
}

impl Moved {
    /// The address that the object had before.
    pub fn from(&self) -> &str {
        &self.from
    }

    /// The number of the revision that moved it.
    pub fn revision(&self) -> u64 {
        self.revision
    }
}
