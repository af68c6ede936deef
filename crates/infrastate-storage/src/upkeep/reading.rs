//! The check that any storage can give: list the states, and read every revision.

use futures_util::{StreamExt, stream};
use infrastate_model::StateHeader;

use super::{CheckOptions, Fault, Health};
use crate::fleet::Results;
use crate::task::compute;
use crate::{Capability, Error, ErrorKind, HistoryOptions, Key, ReadOptions, Result, StateStorage};

const STATES_AT_ONCE: usize = 4;

pub(crate) fn check<S: StateStorage + ?Sized>(
    storage: &S,
    options: CheckOptions,
) -> Results<'_, Health> {
    let checks = async move {
        let named = options.likely_keys().into_iter().next();
        let mut keys: Vec<Result<Key>> = match named {
            Some(key) if !storage.capabilities().has(Capability::List) => vec![Ok(key)],
            _ => {
                let listing = storage.list(options.states.clone().with_removed(true));
                listing.map(|listed| Ok(listed?.key().clone())).collect().await
            }
        };
        keys.retain(|key| {
            key.as_ref().map_or_else(Error::key, Some).is_none_or(|it| options.matches(it))
        });
        let total = keys.len() as u64;
        let check = move |key: Result<Key>| async move {
            match key {
                Ok(key) => check_state(storage, key).await,
                Err(error) => {
                    let health = error.key().cloned().map_or_else(Health::unnamed, Health::new);
                    to_fault(error).map(|fault| health.with_fault(fault))
                }
            }
        };
        let results = stream::iter(keys).map(check).buffer_unordered(STATES_AT_ONCE);
        results.zip(stream::iter(1..)).map(move |(result, done)| {
            options.report(done, total);
            result
        })
    };
    stream::once(checks).flatten().boxed()
}

async fn check_state<S: StateStorage + ?Sized>(storage: &S, key: Key) -> Result<Health> {
    let (mut health, mut numbers) = (Health::new(key.clone()), vec![None]);
    if storage.capabilities().has(Capability::History) {
        match storage.history(&key, HistoryOptions::new()).await {
            Ok(history) => numbers = history.iter().map(crate::Revision::number).collect(),
            Err(error) => health = health.with_fault(to_fault(error)?),
        }
    }
    for number in numbers {
        health = match read_whole(storage, &key, number).await {
            Ok(()) => health.with_revisions(number, None),
            Err(error) if error.kind() == ErrorKind::Pruned => health,
            Err(error) => health.with_fault(to_fault(error)?).with_revisions(None, number),
        };
    }
    Ok(health)
}

async fn read_whole<S: StateStorage + ?Sized>(
    storage: &S,
    key: &Key,
    number: Option<u64>,
) -> Result<()> {
    let options = number.into_iter().fold(ReadOptions::new(), ReadOptions::with_revision);
    let Some(document) = storage.read(key, options).await? else { return Ok(()) };
    compute(document.bytes().len() as u64, move || {
        StateHeader::from_bytes(document.bytes()).map(drop).map_err(|cause| {
            Error::new(ErrorKind::Damaged, "what is stored is no whole state").with_source(cause)
        })
    })
    .await
}

fn to_fault(error: Error) -> Result<Fault> {
    if error.kind() == ErrorKind::Damaged { Ok(Fault::new(error.to_string())) } else { Err(error) }
}
