//! Reading a history past its damaged parts.

use crate::{Error, ErrorKind, HistoryOptions, Key, Result, Revision, StateStorage};

/// What can still be read of a history, from
/// [`readable_history`](crate::StateStorageExt::readable_history).
#[derive(Clone, Debug)]
pub struct ReadableHistory {
    revisions: Vec<Revision>,
    lost: Vec<u64>,
    damage: Option<Error>,
}

impl ReadableHistory {
    /// The revisions that could be listed, oldest first. Their bytes may still be damaged.
    pub fn revisions(&self) -> &[Revision] {
        &self.revisions
    }

    /// The same revisions, owned.
    pub fn into_revisions(self) -> Vec<Revision> {
        self.revisions
    }

    /// The numbers of the revisions that could not be listed, in rising order.
    pub fn lost(&self) -> &[u64] {
        &self.lost
    }

    /// Why the history could not be read whole, or `None` if it was.
    pub fn damage(&self) -> Option<&Error> {
        self.damage.as_ref()
    }
}

pub(crate) async fn readable<S: StateStorage + ?Sized>(
    storage: &S,
    key: &Key,
    options: HistoryOptions,
) -> Result<ReadableHistory> {
    let damage = match storage.history(key, options.clone()).await {
        Ok(revisions) => return Ok(ReadableHistory { revisions, lost: Vec::new(), damage: None }),
        Err(error) if error.kind() == ErrorKind::Damaged => error,
        Err(error) => return Err(error),
    };
    let newest = storage.history(key, HistoryOptions::new().with_limit(1)).await?;
    let Some(newest) = newest.last().and_then(Revision::number) else { return Err(damage) };
    let mut end = options.before().unwrap_or(u64::MAX).min(newest + 1);
    let first = end.saturating_sub(options.limit().unwrap_or(u64::MAX)).max(1);

    // The window grows over sound stretches, and shrinks to single revisions at the damage.
    let (mut revisions, mut lost, mut window) = (Vec::new(), Vec::new(), 1);
    while end > first {
        window = window.min(end - first);
        let stretch = HistoryOptions::new().with_before(end).with_limit(window);
        match storage.history(key, stretch).await {
            Ok(found) if found.is_empty() => break,
            Ok(found) => {
                // A repair leaves gaps in the numbers.
                (end, window) = (found[0].number().unwrap_or(end - window), window * 2);
                revisions.extend(found.into_iter().rev());
            }
            Err(error) if error.kind() != ErrorKind::Damaged => return Err(error),
            Err(_) if window > 1 => window /= 2,
            Err(_) => {
                end -= 1;
                lost.push(end);
            }
        }
    }
    revisions.reverse();
    lost.reverse();
    Ok(ReadableHistory { revisions, lost, damage: Some(damage) })
}
