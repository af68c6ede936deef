//! Reading and listing, which change nothing.

use std::future::ready;
use std::sync::Arc;

use futures_util::{StreamExt, TryStreamExt, stream};
use infrastate_model::{ErrorKind as Fault, StateFormat, StateHeader};
use tokio::sync::Semaphore;

use super::{Candidate, Layout, Shared, Stored};
use crate::document::Content;
use crate::task::Backoff;
use crate::task::{compute, joined};
use crate::{
    Capability, Document, Error, ErrorKind, Key, ListOptions, ListStream, Listed, Result, Revision,
    Version,
};

const LOADS_AT_ONCE: usize = 16;

/// A listing holds this many bytes of states at a time, or one state that is larger.
const BYTES_AT_ONCE: u32 = 64 << 20;

/// What is stored, and what its bytes turned out to be.
pub(super) struct Examined {
    pub(super) stored: Stored,
    pub(super) revision: Revision,
    /// Whether the bytes look like no state at all, as opposed to a broken one.
    is_foreign: bool,
}

impl Examined {
    pub(super) async fn of(key: &Key, stored: Option<Stored>) -> Result<Option<Self>> {
        let Some(stored) = stored else { return Ok(None) };
        let examined = compute(stored.bytes.len() as u64, move || Ok(Self::new(stored))).await;
        examined.map(Some).map_err(|error| error.with_key(key))
    }

    fn new(mut stored: Stored) -> Self {
        let header = StateHeader::from_bytes(&stored.bytes);
        let content =
            Content::new(&stored.bytes, header.as_ref().ok().filter(|_| stored.damage.is_none()));
        let version = Version::new(content.checksum.clone().unwrap_or_default());
        let mut revision = Revision::from_content(version, Some(content));
        if let Some(time) = stored.time {
            revision = revision.with_time(time);
        }
        let is_foreign = header.as_ref().is_err_and(|fault| fault.kind() != Fault::CutOff);
        // A bucket that both tools use has many checkpoints, backups included, which are not tofu's.
        let is_foreign = is_foreign || revision.format() == Some(StateFormat::Pulumi);
        // A state of a format version that we cannot read is still a state to its client.
        if let Some(fault) = header.err().filter(|fault| fault.kind() != Fault::Unsupported) {
            let advice = stored.advice.as_deref().unwrap_or(crate::error::FORCE_ADVICE);
            let message = format!("what is stored is no whole state ({fault}); {advice}");
            stored.damage.get_or_insert(Error::new(ErrorKind::Damaged, message));
        }
        Self { stored, revision, is_foreign }
    }
}

impl<L: Layout> Shared<L> {
    pub(super) async fn read(&self, key: &Key) -> Result<Option<Document>> {
        let Some(found) = Examined::of(key, self.load(key).await?).await? else { return Ok(None) };
        match found.stored.damage {
            Some(damage) => Err(damage),
            None => Ok(Some(Document::new(found.stored.bytes, found.revision))),
        }
    }

    pub(super) async fn load(&self, key: &Key) -> Result<Option<Stored>> {
        patiently(|| self.layout.load(key, None)).await
    }

    async fn entry(&self, candidate: Candidate, keeps_up_to: u64) -> Result<Option<Listed>> {
        let Candidate { key, is_guess, stored, holder, .. } = candidate;
        let stored = match stored {
            Some(stored) => Some(stored),
            None => self.load(&key).await?,
        };
        let Some(Examined { stored, revision, is_foreign }) = Examined::of(&key, stored).await?
        else {
            return Ok(None);
        };
        match stored.damage {
            _ if is_guess && is_foreign => return Ok(None),
            Some(damage) => return Err(damage),
            None => {}
        }
        let bytes = Some(stored.bytes).filter(|bytes| bytes.len() as u64 <= keeps_up_to);
        let holder = match holder {
            _ if self.slots.is_in_use(&key) => self.holder(&key).await?,
            Some(known) => known,
            None => self.native_holder(&key).await?,
        };
        let mut listed = Listed::new(key, revision.clone());
        listed.document = bytes.map(|bytes| Document::new(bytes, revision));
        Ok(Some(match holder {
            Some(holder) => listed.with_holder(holder),
            None => listed,
        }))
    }
}

/// Repeats a call that changes nothing through a short outage.
pub(super) async fn patiently<T, F: Future<Output = Result<T>>>(call: impl Fn() -> F) -> Result<T> {
    let mut outage = Backoff::outage();
    loop {
        match call().await {
            Err(error) if error.kind() == ErrorKind::Unavailable && outage.pause().await => {}
            result => return result,
        }
    }
}

pub(super) fn list<L: Layout>(shared: &Arc<Shared<L>>, options: ListOptions) -> ListStream<'_> {
    if !shared.has(Capability::List) {
        return Box::pin(stream::once(ready(Err(shared.refusal(Capability::List)))));
    }
    let budget = Arc::new(Semaphore::new(BYTES_AT_ONCE as usize));
    let keeps_up_to = options.keeps_up_to;
    let load = move |candidate: Candidate| {
        let (shared, budget, key) = (shared.clone(), budget.clone(), candidate.key.clone());
        // Tasks of their own give connections back even while the caller is busy with an entry.
        joined(tokio::spawn(async move {
            let size = u32::try_from(candidate.size).unwrap_or(u32::MAX).min(BYTES_AT_ONCE);
            let _permit = budget.acquire_many(size).await;
            shared.entry(candidate, keeps_up_to).await.map_err(|error| error.with_key(&key))
        }))
    };
    let candidates = shared.layout.discover(&options);
    let entries = candidates
        .try_filter(move |candidate| ready(options.matches(&candidate.key)))
        .map_ok(load)
        .map(|loading| async { loading?.await })
        .buffer_unordered(LOADS_AT_ONCE);
    Box::pin(entries.filter_map(|entry| ready(entry.transpose())))
}
