//! Reading long histories in bounded memory.

use std::sync::Arc;

use bytes::Bytes;
use futures_util::stream::{self, BoxStream};
use futures_util::{Stream, StreamExt, TryStreamExt};
use infrastate_model::StateFormat;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use tracing::Instrument;

use crate::encryption::Encryption;
use crate::task::{compute, joined};
use crate::{
    Capability, Document, Error, HistoryOptions, Key, ReadOptions, Result, Revision, StateStorage,
    history,
};

const PAGE: u64 = 128;
const REVISIONS_AT_ONCE: usize = 16;
pub(crate) const BYTES_AT_ONCE: u32 = 64 << 20;

/// A revision that a history lists.
pub(crate) struct Kept {
    pub(crate) key: Key,
    pub(crate) revision: Revision,
    pub(crate) is_latest: bool,
}

/// A revision that has been read. Later ones wait for memory until it is dropped.
pub(crate) struct Opened {
    pub(crate) kept: Kept,
    /// `None` for a removal.
    pub(crate) clear: Option<Bytes>,
    _share: Option<OwnedSemaphorePermit>,
}

pub(crate) fn are_kept(storage: &impl StateStorage) -> bool {
    let capabilities = storage.capabilities();
    capabilities.has(Capability::History) || capabilities.has(Capability::NativeHistory)
}

/// A document's share of [`BYTES_AT_ONCE`].
pub(crate) fn share_of(revision: &Revision) -> u32 {
    u32::try_from(revision.size()).unwrap_or(u32::MAX).min(BYTES_AT_ONCE)
}

/// The state in `document`, in clear. An old revision may be from before a state was encrypted, so
/// only the latest is refused for being in clear.
pub(crate) async fn in_clear(
    encryption: &Encryption,
    document: Document,
    is_latest: bool,
) -> Result<Bytes> {
    if matches!(document.revision().format(), None | Some(StateFormat::Encrypted)) {
        return Ok(encryption.open(document.into_bytes()).await?.into_bytes());
    }
    if is_latest {
        encryption.check_clear().await?;
    }
    Ok(document.into_bytes())
}

/// The revisions of `key` below `before`, newest first. An error stands for one that damage hides,
/// or else ends the stream.
pub(crate) fn newest_first<S: StateStorage + Clone + 'static>(
    storage: S,
    key: Key,
    before: Option<u64>,
) -> BoxStream<'static, Result<Kept>> {
    let pages = stream::try_unfold(Some(before), move |next| {
        let (storage, key) = (storage.clone(), key.clone());
        async move {
            let Some(before) = next else { return Ok::<_, Error>(None) };
            // A task of its own gives its connection back even while the caller is busy.
            let page = joined(tokio::spawn(page(storage, key, before).in_current_span())).await?;
            let oldest = page.last().filter(|_| page.len() as u64 >= PAGE).map(|it| Some(it.0));
            Ok(Some((stream::iter(page.into_iter().map(|(_, kept)| kept)), oldest)))
        }
    });
    pages.try_flatten().boxed()
}

async fn page(
    storage: impl StateStorage,
    key: Key,
    before: Option<u64>,
) -> Result<Vec<(u64, Result<Kept>)>> {
    let options = HistoryOptions::new().with_limit(PAGE);
    let options = before.into_iter().fold(options, HistoryOptions::with_before);
    let history = history::readable(&storage, &key, options).await;
    let history = history.map_err(|error| error.with_key(&key))?;
    let lost = history.lost().iter().filter_map(|number| {
        let damage = history.damage()?.clone().with_context(&format!("revision {number}"));
        Some((*number, Err(damage)))
    });
    let mut page: Vec<_> = lost.collect();
    page.extend(history.into_revisions().into_iter().filter_map(|revision| {
        Some((revision.number()?, Ok(Kept { key: key.clone(), revision, is_latest: false })))
    }));
    page.sort_by_key(|(number, _)| std::cmp::Reverse(*number));
    if let Some((_, Ok(newest))) = page.first_mut() {
        newest.is_latest = before.is_none();
    }
    Ok(page)
}

/// Reads several of `revisions` at a time, and yields in their order what `examine` makes of each.
pub(crate) fn read_each<'a, S, T>(
    storage: S,
    encryption: Encryption,
    revisions: impl Stream<Item = Result<Kept>> + Send + 'a,
    examine: impl Fn(Opened) -> Result<T> + Send + Sync + 'static,
) -> BoxStream<'a, Result<T>>
where
    S: StateStorage + Clone + 'static,
    T: Send + 'static,
{
    let (budget, examine) = (Arc::new(Semaphore::new(BYTES_AT_ONCE as usize)), Arc::new(examine));
    // Shares are taken in order, so that the next result never waits for a later one's memory.
    let admitted = revisions.and_then(move |kept| {
        let share = budget.clone().acquire_many_owned(share_of(&kept.revision));
        async move { Ok((kept, share.await.ok())) }
    });
    let start = move |admitted: Result<(Kept, Option<OwnedSemaphorePermit>)>| {
        let (storage, encryption, examine) = (storage.clone(), encryption.clone(), examine.clone());
        let work = async move {
            let (mut kept, _share) = admitted?;
            let (key, number) = (kept.key.clone(), kept.revision.number().unwrap_or_default());
            let examined = async {
                let document = match kept.revision.is_removal() {
                    true => None,
                    false => storage.read(&key, ReadOptions::new().with_revision(number)).await?,
                };
                let mut clear = None;
                if let Some(document) = document {
                    // A history may leave out the lineage, which a read has.
                    if kept.revision.lineage().is_none() && document.revision().number().is_some() {
                        kept.revision = document.revision().clone();
                    }
                    clear = Some(in_clear(&encryption, document, kept.is_latest).await?);
                }
                compute(kept.revision.size(), move || examine(Opened { kept, clear, _share })).await
            };
            (examined.await)
                .map_err(|error| error.with_context(&format!("revision {number}")).with_key(&key))
        };
        joined(tokio::spawn(work.in_current_span()))
    };
    admitted.map(start).buffered(REVISIONS_AT_ONCE).boxed()
}
