//! Sealing every record with the newest key.

use std::sync::Arc;

use futures_util::{StreamExt, TryStreamExt};

use super::envelope::{self, Header};
use super::records::{contended, is_about_one_record, retry};
use super::{Engine, at, layout};
use crate::record::Record;
use crate::task::Backoff;
use crate::task::compute;
use crate::{Error, ErrorKind, Keyring, Result};

/// Most are small, so the wait for the store is what counts.
const RECORDS_AT_ONCE: usize = 32;

/// A page of a listing holds some hundreds of records.
const LARGEST_LISTED: usize = 32 << 10;

impl Engine {
    /// Goes on past a record that does not open, and reports the first such at the end.
    pub(super) async fn reseal_all(&self) -> Result<u64> {
        let Some(keyring) = &self.records.keyring else {
            return Err(Error::new(ErrorKind::MissingKey, "resealing needs a keyring"));
        };
        self.records.check_layout().await?;
        let keyring = &Arc::new(Keyring::clone(keyring).with_accept_unsealed(true));
        let (mut rewritten, mut first_fault) = (0, None);
        let prefixes = [&[layout::MARKERS][..], &layout::FOLDERS, &[layout::NAMES, layout::HEADS]];
        for prefix in prefixes.concat() {
            let reseal = |(record_key, listed): (String, Option<Record>)| async move {
                Ok((self.reseal_record(&record_key, listed, keyring).await, record_key))
            };
            let keys = self.records.list_records(prefix, LARGEST_LISTED);
            let mut results = keys.map_ok(reseal).try_buffered(RECORDS_AT_ONCE).boxed();
            while let Some((result, record_key)) = results.try_next().await? {
                match result {
                    Ok(changed) => rewritten += u64::from(changed),
                    Err(error) if is_about_one_record(&error) => {
                        first_fault.get_or_insert((record_key, error));
                    }
                    Err(error) => return Err(error),
                }
            }
        }
        self.records.erase_old_values().await?;
        let Some((record_key, error)) = first_fault else { return Ok(rewritten) };
        Err(match self.records.owner_of(&record_key).await {
            Some(key) => at(&key)(error),
            None => super::advised(error),
        })
    }

    /// The payload stays the same, so this is safe beside every other operation.
    async fn reseal_record(
        &self,
        record_key: &str,
        mut listed: Option<Record>,
        keyring: &Arc<Keyring>,
    ) -> Result<bool> {
        let (store, mut contention) = (&self.records.store, Backoff::contention());
        loop {
            let record = match listed.take() {
                None => self.records.get(record_key).await?,
                listed => listed,
            };
            let Some(record) = record else { break };
            let (key, old, keyring) =
                (record_key.to_owned(), record.value().clone(), keyring.clone());
            if Header::read(&key, &old).is_ok_and(|it| it.sealed_with == Some(keyring.newest().id))
            {
                break;
            }
            let new = compute(old.len() as u64, move || {
                let payload = envelope::open(&key, &old, Some(&keyring))?;
                envelope::wrap_as(Header::read(&key, &old)?.version, &key, &payload, Some(&keyring))
            })
            .await?;
            if retry(|| store.put(record_key, new.clone(), Some(record.version()))).await? {
                return Ok(true);
            }
            if !contention.pause().await {
                return Err(contended());
            }
        }
        Ok(false)
    }
}
