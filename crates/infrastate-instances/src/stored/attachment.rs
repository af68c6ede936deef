//! What belongs to one task, and is too large or changes too often to be in the record.
//!
//! It is a line of JSON that names the task, and then any bytes. The lease does not cover these keys,
//! so a write never replaces what a later task has put there.

use infrastate_storage::{self as storage, Bytes, Key, Kind, StateStorageExt, Version};
use serde::{Deserialize, Serialize};

use super::record::KEPT_PLANS;
use super::{FORMAT, Place, RECORD_KIND, check_format, damaged, query};
use crate::Result;

const MOST_ATTEMPTS: usize = 8;

#[derive(Clone, Copy)]
pub(crate) enum Attachment {
    Log(usize),
    Plan(usize),
    PlanFile(usize),
    Cancel,
}

#[derive(Default, Deserialize, Serialize)]
#[serde(default)]
struct Header {
    format: Option<u64>,
    task_id: u64,
}

struct Attached {
    task_id: u64,
    content: Bytes,
    version: Version,
}

impl Attachment {
    /// All that an instance with this many kept tasks can have.
    pub(super) fn all(tasks: usize) -> Vec<Self> {
        let plans = (0..=KEPT_PLANS).flat_map(|slot| [Self::Plan(slot), Self::PlanFile(slot)]);
        (0..tasks).map(Self::Log).chain(plans).chain([Self::Cancel]).collect()
    }

    fn key(self, place: &Place) -> Result<Key> {
        let id = place.id;
        let (name, stack) = match self {
            Self::Log(slot) => ("log", format!("{id}/{slot}")),
            Self::Plan(slot) => ("plan", format!("{id}/{slot}")),
            Self::PlanFile(slot) => ("plan-file", format!("{id}/{slot}")),
            Self::Cancel => ("cancel", id.to_string()),
        };
        let query = query(place.state.query().tenant(), stack)?;
        Ok(Key::new(query, Kind::new(format!("{RECORD_KIND}-{name}"))?))
    }
}

impl Place {
    /// The content, if it is that of `task_id`.
    pub(crate) async fn attached(&self, what: Attachment, task_id: u64) -> Result<Option<Bytes>> {
        let attached = self.read_attached(&what.key(self)?).await?;
        Ok(attached.filter(|it| it.task_id == task_id).map(|it| it.content))
    }

    /// Stores `content` for `task_id`, unless a later task has the slot.
    pub(crate) async fn attach(
        &self,
        what: Attachment,
        task_id: u64,
        content: &[u8],
    ) -> Result<()> {
        let key = what.key(self)?;
        // Numbers cannot fail to be written.
        let header = serde_json::to_vec(&Header { format: Some(FORMAT), task_id });
        let bytes = Bytes::from([&header.unwrap_or_default()[..], b"\n", content].concat());
        for attempt in 1.. {
            let earlier = self.read_attached(&key).await?;
            if earlier.as_ref().is_some_and(|earlier| earlier.task_id > task_id) {
                break;
            }
            let options = self.write_options(earlier.as_ref().map(|it| &it.version));
            match self.storage.write(&key, bytes.clone(), options).await {
                Ok(_) if earlier.is_some() => self.prune(&key, 1).await,
                Ok(_) => {}
                Err(error)
                    if error.kind() == storage::ErrorKind::Conflict && attempt < MOST_ATTEMPTS =>
                {
                    continue;
                }
                Err(error) => return Err(error.into()),
            }
            break;
        }
        Ok(())
    }

    /// Erases what `task_id` or an earlier task stored. A failure is only logged.
    pub(super) async fn detach(&self, what: Attachment, task_id: u64) {
        let detach = async {
            let key = what.key(self)?;
            if let Some(it) = self.read_attached(&key).await?.filter(|it| it.task_id <= task_id) {
                self.storage.remove(&key, self.write_options(Some(&it.version))).await?;
                self.prune(&key, 1).await;
            }
            Result::<()>::Ok(())
        };
        if let Err(error) = detach.await {
            tracing::warn!("cannot erase a log or a plan: {error}");
        }
    }

    async fn read_attached(&self, key: &Key) -> Result<Option<Attached>> {
        let Some(document) = self.storage.get(key).await? else { return Ok(None) };
        let bytes = document.bytes();
        let line = bytes.split_inclusive(|byte| *byte == b'\n').next().unwrap_or_default();
        let header: Header =
            serde_json::from_slice(line).map_err(|_| damaged("it has no header").with_key(key))?;
        check_format(header.format).map_err(|error| error.with_key(key))?;
        let (content, version) = (bytes.slice(line.len()..), document.version().clone());
        Ok(Some(Attached { task_id: header.task_id, content, version }))
    }
}
