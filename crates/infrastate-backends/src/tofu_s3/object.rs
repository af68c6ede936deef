//! Reading, replacing and deleting a state's object, and keeping its digest right.

use std::time::Duration;

use bytes::Bytes;
use infrastate_storage::in_place::Stored;
use infrastate_storage::task::Backoff;
use infrastate_storage::{Error, ErrorKind, Result};

use super::TofuS3;
use crate::remote::md5_hex;

/// Without the right to list, AWS denies access to an object that does not exist.
pub(crate) const TO_READ: &str = "s3:GetObject, or s3:ListBucket if the object does not exist yet";

impl TofuS3 {
    /// The object, even if it is empty.
    async fn get(&self, object: &str) -> Result<Option<Stored>> {
        self.bucket.get(self.bucket.read(object, self.limits.document_size(), None), TO_READ).await
    }

    /// The state, which is damaged if the table has a digest of something else.
    pub(super) async fn get_state(&self, object: &str, has_lock: bool) -> Result<Option<Stored>> {
        let is_state = |stored: &Stored| !stored.bytes().is_empty();
        let Some(table) = &self.table else { return Ok(self.get(object).await?.filter(is_state)) };
        // A client stores the digest after the state. This waits about as long as others do.
        let mut writing = Backoff::new(Duration::from_millis(20), Duration::from_secs(1), 18);
        let mut settled = None;
        loop {
            let (stored, digest) =
                futures_util::future::try_join(self.get(object), table.digest(object)).await?;
            let Some(digest) = digest else { return Ok(stored.filter(is_state)) };
            let stored = stored.unwrap_or_else(|| Stored::new(Bytes::new()));
            let actual = md5_hex(stored.bytes().clone()).await?;
            if digest.eq_ignore_ascii_case(&actual) {
                return Ok(Some(stored).filter(is_state));
            }
            let seen = Some((digest, actual));
            if has_lock || settled == seen || !writing.pause().await {
                let damage = stale(&table.place_of_digest(object), is_state(&stored));
                return Ok(Some(stored.with_damage(damage)));
            }
            if table.holder(object).await?.is_none() {
                settled = seen;
            }
        }
    }

    /// The clients take a missing digest and refuse a wrong one. So the digest goes first and comes
    /// back last, and no failure in between blocks them.
    pub(super) async fn change_state(
        &self,
        object: &str,
        old: Option<&Stored>,
        bytes: Option<Bytes>,
    ) -> Result<bool> {
        let Some(table) = &self.table else { return self.change(object, old, bytes).await };
        table.clear_digest(object).await.map_err(|error| match error.kind() {
            ErrorKind::OutcomeUnknown => {
                Error::new(ErrorKind::Unavailable, "the state was not changed").with_source(error)
            }
            _ => error,
        })?;
        let result = self.change(object, old, bytes.clone()).await;
        let current = match &result {
            Ok(true) => bytes,
            Err(error) if error.kind() != ErrorKind::OutcomeUnknown => {
                old.filter(|old| old.damage().is_none()).map(|old| old.bytes().clone())
            }
            _ => None,
        };
        if let Some(current) = current
            && let Err(error) = table.set_digest(object, &md5_hex(current).await?).await
        {
            tracing::warn!(%error, "the state has no digest until its next write");
        }
        result
    }

    async fn change(
        &self,
        object: &str,
        old: Option<&Stored>,
        bytes: Option<Bytes>,
    ) -> Result<bool> {
        let Some(bytes) = bytes else { return self.delete(object, old).await.map(|()| true) };
        if self.put_over(object, old, bytes.clone()).await? {
            return Ok(true);
        }
        if old.is_some() {
            return Ok(false);
        }
        // An empty object is no state to the clients, but it is in the way of creating one.
        match self.get(object).await? {
            Some(empty) if empty.bytes().is_empty() => {
                self.put_over(object, Some(&empty), bytes).await
            }
            _ => Ok(false),
        }
    }

    /// Returns false if the object is no longer `old`. The condition makes it safe to repeat.
    async fn put_over(&self, object: &str, old: Option<&Stored>, bytes: Bytes) -> Result<bool> {
        let (mut outage, mut doubt) = (Backoff::outage(), None);
        loop {
            match (self.bucket.put(object, bytes.clone(), old.and_then(Stored::tag)).await, doubt) {
                (Err(error), _)
                    if error.kind() == ErrorKind::OutcomeUnknown && outage.pause().await =>
                {
                    doubt = Some(error);
                }
                // An earlier attempt may be what changed the object.
                (Ok(false) | Err(_), Some(earlier)) => return Err(earlier),
                (result, _) => return result,
            }
        }
    }

    /// A delete has no condition, so it is repeated only while the object is seen to be `old`.
    async fn delete(&self, object: &str, old: Option<&Stored>) -> Result<()> {
        let mut outage = Backoff::outage();
        loop {
            let Err(error) = self.bucket.delete(object).await else { return Ok(()) };
            let is_old = |now: Stored| old.is_some_and(|old| old.tag() == now.tag());
            let may_repeat = error.kind() == ErrorKind::OutcomeUnknown
                && outage.pause().await
                && self.get(object).await.is_ok_and(|now| now.is_some_and(is_old));
            if !may_repeat {
                return Err(error);
            }
        }
    }
}

fn stale(item: &str, has_state: bool) -> Error {
    let (fault, other_way) = match has_state {
        true => ("the state does not match its digest", "if the state is right, delete that item"),
        false => ("the state is missing but has a digest", "to start anew, delete that item"),
    };
    let message = format!(
        "{fault} in {item}, so the clients refuse it too; pick a revision from `infrastate history` \
         and store it with `infrastate restore`, or {other_way}"
    );
    Error::new(ErrorKind::Damaged, message)
}
