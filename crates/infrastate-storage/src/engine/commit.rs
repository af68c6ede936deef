//! Loading a head and changing it, whatever becomes of the requests and their replies.

use bytes::Bytes;
use futures_util::{TryStreamExt, future};
use tokio::time::Instant;

use super::head::{self, Head};
use super::records::contended;
use super::{Engine, envelope, layout};
use crate::record::Committed;
use crate::task::Backoff;
use crate::{Error, ErrorKind, Key, Result, Version};

pub(super) struct Loaded {
    pub(super) head: Head,
    /// `None` until the head has a record.
    version: Option<Version>,
    /// Whether it would be the store's first head.
    needs_marker: bool,
}

/// What a change wants done, given a head.
pub(super) enum Step<T> {
    /// Nothing: the change needs no put, or an earlier put of it has landed.
    Done(T),
    /// Create these records and put this head, which completes the change.
    Put { head: Box<Head>, creates: Vec<(String, Bytes)>, output: T },
    /// Give the head its first record, and ask again.
    CreateHead,
}

impl<T> Step<T> {
    pub(super) fn put(head: Head, output: T) -> Self {
        Self::Put { head: Box::new(head), creates: Vec::new(), output }
    }
}

/// A change to a head. It is asked again after every put that did not plainly succeed, so it must
/// apply its rules each time and recognise its own earlier put.
pub(super) trait Transaction: Send {
    type Output: Send;

    fn step(&mut self, head: Head) -> impl Future<Output = Result<Step<Self::Output>>> + Send;

    /// The lock that it is made under, if its first head may be a [guess](super::recent).
    fn lock_id(&self) -> Option<&str> {
        None
    }

    /// Is told that the put over a guess failed, and whether it `is_certain` not to have landed.
    fn doubt_guess(&mut self, is_certain: bool) -> impl Future<Output = ()> + Send {
        let _ = is_certain;
        async {}
    }
}

impl<T: Send, F: FnMut(Head) -> Result<Step<T>> + Send> Transaction for F {
    type Output = T;

    async fn step(&mut self, head: Head) -> Result<Step<T>> {
        self(head)
    }
}

impl Engine {
    pub(super) async fn load_head(&self, key: &Key) -> Result<Loaded> {
        let record_key = layout::head(key);
        let record = match self.records.get(&record_key).await? {
            Some(record) => record,
            None => match self.look_for_traces(key).await? {
                (_, true) => {
                    self.records.get(&record_key).await?.ok_or_else(|| head::lost(&record_key))?
                }
                (is_marked, false) => {
                    let head = Head::new(key, self.tuning.page_length);
                    return Ok(Loaded { head, version: None, needs_marker: !is_marked });
                }
            },
        };
        let (_, head) = self.open_head(&record_key, record.value())?;
        Ok(Loaded { head, version: Some(record.version().clone()), needs_marker: false })
    }

    /// Whether the store is marked, and whether `key` has had a head. That is created before the name
    /// record and the first body, so either proves it.
    async fn look_for_traces(&self, key: &Key) -> Result<(bool, bool)> {
        let records = &self.records;
        let (name_key, old_name_key) = (layout::name(key), layout::name_in_format_1(key));
        let names = future::try_join(records.get(&name_key), records.get(&old_name_key));
        let mut bodies = records.keys(layout::folder(layout::BODIES, key));
        let (is_marked, (name, old_name), body) =
            future::try_join3(records.is_marked(), names, bodies.try_next()).await?;
        Ok((is_marked, name.or(old_name).is_some() || body.is_some()))
    }

    pub(super) fn open_head(&self, record_key: &str, record: &Bytes) -> Result<(Key, Head)> {
        let head: Head = self.records.open_json(record_key, record)?;
        match head.checked_key() {
            Some(key) if layout::head(&key) == record_key => Ok((key, head)),
            Some(_) => Err(envelope::damaged(record_key, "belongs to another document")),
            None => Err(envelope::damaged(record_key, "contradicts itself")),
        }
    }

    pub(super) async fn commit<T: Transaction>(
        &self,
        key: &Key,
        mut transaction: T,
    ) -> Result<T::Output> {
        let record_key = layout::head(key);
        let (mut outage, mut contention) = (Backoff::outage(), Backoff::contention());
        let guess = self.recent.take(key, transaction.lock_id());
        let mut is_guess = guess.is_some();
        let mut loaded = match guess {
            Some((head, version)) => Loaded { head, version: Some(version), needs_marker: false },
            None => self.load_head(key).await?,
        };
        // A put that timed out can land for as long as the head keeps the version that it expected.
        let mut may_still_land = false;
        let mut reason_to_stop: Option<Error> = None;
        loop {
            // A name record with no head means damage, so it comes with the head's second put.
            let needs_name = loaded.version.is_some() && loaded.head.epoch.is_empty();
            let doubted = move |error| if may_still_land { outcome_unknown(error) } else { error };
            let step = transaction.step(loaded.head.clone()).await;
            let was_guess = std::mem::take(&mut is_guess);
            // Only a put checks a guess, so no answer and no refusal may come from one.
            if was_guess && !matches!(step, Ok(Step::Put { .. })) {
                loaded = self.load_head(key).await?;
                continue;
            }
            let (mut head, mut creates, output) = match step.map_err(doubted)? {
                Step::Done(output) => return Ok(output),
                Step::Put { head, creates, output } => (*head, creates, Some(output)),
                Step::CreateHead => (loaded.head, Vec::new(), None),
            };
            if let Some(error) = reason_to_stop {
                return Err(doubted(error));
            }
            if loaded.needs_marker {
                self.records.mark().await.map_err(doubted)?;
            }
            if needs_name {
                creates.push(self.records.name_record(key).map_err(doubted)?);
                if head.epoch.is_empty() {
                    head.epoch = Head::new_epoch().map_err(doubted)?;
                }
            }
            head.counter += 1;
            let value = self.records.wrap_json(&record_key, &head).map_err(doubted)?;
            let (store, expected) = (&self.records.store, loaded.version.as_ref());
            let sent = Instant::now();
            let stored = store.commit(&creates, &record_key, value, expected).await;

            let mut is_the_change = output.is_some();
            if was_guess
                && stored.as_ref().map_or_else(|it| !is_transient(it), |it| !it.is_stored())
            {
                is_the_change = !matches!(stored, Ok(Committed::Refused));
                transaction.doubt_guess(!is_the_change).await;
            }
            match (stored, output) {
                (Ok(Committed::Stored(version)), Some(output)) => {
                    self.recent.keep(key, head, version, sent);
                    return Ok(output);
                }
                (Ok(Committed::Stored(_)), None) => {}
                (Ok(_), _) if was_guess => {}
                (Ok(_), _) => reason_to_stop = (!contention.pause().await).then(contended),
                (Err(error), _) if is_transient(&error) => {
                    may_still_land |= is_the_change;
                    reason_to_stop = (!outage.pause().await).then_some(error);
                }
                (Err(error), _) => reason_to_stop = Some(error),
            }
            // A put can land and still report a conflict or an error. Only the head can tell.
            let previous = loaded.version;
            loaded = match self.load_head(key).await {
                Ok(loaded) => loaded,
                Err(error) if is_the_change => return Err(outcome_unknown(error)),
                Err(error) => return Err(error),
            };
            may_still_land &= loaded.version == previous;
        }
    }
}

pub(super) fn is_transient(error: &Error) -> bool {
    matches!(error.kind(), ErrorKind::Unavailable | ErrorKind::OutcomeUnknown)
}

pub(super) fn outcome_unknown(cause: Error) -> Error {
    if cause.kind() == ErrorKind::OutcomeUnknown {
        return cause;
    }
    let message = "the change may or may not have been stored, so read before you try again";
    Error::new(ErrorKind::OutcomeUnknown, message).with_source(cause)
}
