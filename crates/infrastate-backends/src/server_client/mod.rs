//! The storage of an infrastate server, whole: `infrastate+https://host`.
//!
//! Each call is one request, and the server's storage applies the write rules.

mod answer;
mod client;
mod config;
mod unleased;

use std::future::ready;
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use bytes::Bytes;
use futures_util::{StreamExt, stream};
use infrastate_model::Lock;
use infrastate_storage::fleet::Results;
use infrastate_storage::upkeep::{CheckOptions, Health, Repair, RepairOptions};
use infrastate_storage::watch::Notifications;
use infrastate_storage::wire::{Greeting, Line, Message, Route};
use infrastate_storage::{
    Capabilities, Document, Error, ErrorKind, HistoryOptions, Holder, Key, Limits, ListOptions,
    ListStream, Listed, LockOptions, PruneOptions, ReadOptions, RenewOptions, ResealOptions,
    Result, Revision, StateOutputs, StateStorage, WriteOptions, rules,
};

use self::answer::Answer;
use self::client::Client;
pub(crate) use self::config::Config;
use self::unleased::Unleased;

/// The most writes in one request, and the most bytes in them unless there is only one.
const LONGEST_SERIES: (usize, u64) = (64, 16 << 20);

const RECONNECT_AFTER: Duration = Duration::from_secs(2);

#[derive(Debug)]
struct ServerStorage {
    client: Arc<Client>,
    greeting: Greeting,
    unleased: Unleased,
}

impl ServerStorage {
    async fn items<T>(
        &self,
        route: Route,
        key: Option<&Key>,
        options: &(impl Message + Sync),
        report: impl Fn(u64, u64) + Copy,
    ) -> Result<Vec<Result<T>>>
    where
        Line<T>: Message,
    {
        let request = self.client.request(route, key, options).await?;
        self.client.exchange(&request, |answer| answer.items(report)).await
    }

    /// The result of work that may take longer than a request.
    async fn outcome<T>(
        &self,
        route: Route,
        key: Option<&Key>,
        options: &(impl Message + Sync),
    ) -> Result<T>
    where
        Line<T>: Message,
    {
        let mut items = self.items(route, key, options, |_, _| ()).await?;
        items.pop().unwrap_or_else(|| Err(no_result()))
    }
}

fn no_result() -> Error {
    Error::new(ErrorKind::OutcomeUnknown, "the server does not say what it did")
}

fn each<'a, T: Send + 'a>(
    items: impl Future<Output = Result<Vec<Result<T>>>> + Send + 'a,
) -> Results<'a, T> {
    let all = |items: Result<_>| stream::iter(items.unwrap_or_else(|error| vec![Err(error)]));
    Box::pin(stream::once(items).flat_map(all))
}

#[async_trait]
impl StateStorage for ServerStorage {
    fn capabilities(&self) -> Capabilities {
        self.greeting.capabilities
    }

    fn limits(&self) -> Limits {
        self.greeting.limits
    }

    fn sole_tenant(&self) -> Option<&str> {
        self.greeting.tenant.as_deref()
    }

    fn sole_cluster(&self) -> Option<&str> {
        self.greeting.cluster.as_deref()
    }

    fn is_sealed(&self) -> bool {
        self.greeting.is_sealed
    }

    async fn read(&self, key: &Key, options: ReadOptions) -> Result<Option<Document>> {
        let request = self.client.request(Route::Read, Some(key), &options).await?;
        self.client.exchange(&request, |answer| answer.document(self.limits())).await
    }

    async fn read_outputs(&self, key: &Key) -> Result<Option<StateOutputs>> {
        self.client.call(Route::Outputs, key, &()).await
    }

    async fn write(&self, key: &Key, bytes: Bytes, options: WriteOptions) -> Result<Revision> {
        self.write_series(key, &[(bytes, options)]).await?.pop().ok_or_else(no_result)
    }

    async fn write_series(
        &self,
        key: &Key,
        writes: &[(Bytes, WriteOptions)],
    ) -> Result<Vec<Revision>> {
        let Some((first, options)) = writes.first() else { return Ok(Vec::new()) };
        self.limits().check_document_size(first.len() as u64).map_err(|it| it.with_key(key))?;
        let (most, mut size) = (LONGEST_SERIES.1.min(self.limits().document_size()), 0);
        let fitting = writes.iter().take(LONGEST_SERIES.0).take_while(|(bytes, _)| {
            size += bytes.len() as u64;
            size <= most
        });
        let series = writes[..fitting.count().max(1)].to_vec();
        let mut request = self.client.request(Route::Write, Some(key), &series).await?;
        request.extends_lock = options.lock_id().is_some_and(|id| self.unleased.has(key, id));
        self.client.exchange(&request, Answer::message).await
    }

    async fn remove(&self, key: &Key, options: WriteOptions) -> Result<bool> {
        self.client.call(Route::Remove, key, &options).await
    }

    fn list(&self, options: ListOptions) -> ListStream<'_> {
        each(async move { self.items::<Listed>(Route::List, None, &options, |_, _| ()).await })
    }

    async fn history(&self, key: &Key, options: HistoryOptions) -> Result<Vec<Revision>> {
        self.client.call(Route::History, key, &options).await
    }

    async fn prune(&self, key: &Key, options: PruneOptions) -> Result<u64> {
        self.outcome(Route::Prune, Some(key), &options).await
    }

    async fn lock(&self, key: &Key, lock: &Lock, options: LockOptions) -> Result<()> {
        rules::check_lock(key, lock, self.limits())?;
        let is_lease = options.lease().is_some();
        self.client.call::<()>(Route::Lock, key, &(lock.clone(), options)).await?;
        match is_lease {
            true => self.unleased.forget(key, lock.id()),
            false => self.unleased.keep(&self.client, key, lock.id(), self.greeting.lock_ttl),
        }
        Ok(())
    }

    async fn renew(&self, key: &Key, lock_id: &str, options: RenewOptions) -> Result<()> {
        self.unleased.forget(key, lock_id);
        self.client.call(Route::Renew, key, &(lock_id.to_owned(), options)).await
    }

    async fn unlock(&self, key: &Key, lock_id: &str) -> Result<bool> {
        self.unleased.forget(key, lock_id);
        self.client.call(Route::Unlock, key, &lock_id.to_owned()).await
    }

    async fn holder(&self, key: &Key) -> Result<Option<Holder>> {
        self.client.call(Route::Holder, key, &()).await
    }

    async fn reseal(&self, options: ResealOptions) -> Result<u64> {
        self.outcome(Route::Reseal, None, &options).await
    }

    fn check(&self, options: CheckOptions) -> Results<'_, Health> {
        each(async move {
            let report = |done, total| options.report(done, total);
            self.items::<Health>(Route::Check, None, &options, report).await
        })
    }

    async fn check_current(&self, key: &Key) -> Result<()> {
        self.client.call(Route::CheckCurrent, key, &()).await
    }

    async fn repair(&self, key: &Key, options: RepairOptions) -> Result<Repair> {
        self.outcome(Route::Repair, Some(key), &options).await
    }

    fn notifications(&self) -> Option<Notifications> {
        let start = self.greeting.notifies.then(|| (self.client.clone(), None))?;
        Some(Box::pin(stream::unfold(start, |(client, open)| async move {
            let open = next_change(&client, open).await?;
            Some(((), (client, Some(open))))
        })))
    }
}

/// Waits for a line on `open`, or on a new connection, which starts with one. `None` if the server
/// refuses, so that the watch only polls from then on.
async fn next_change(client: &Client, mut open: Option<Answer>) -> Option<Answer> {
    let request = client.request(Route::Changes, None, &()).await.ok()?;
    loop {
        let connected = match open.take() {
            Some(answer) => Ok(answer),
            None => client.exchange(&request, |answer| ready(Ok(answer))).await,
        };
        match connected {
            Ok(mut answer) => {
                if let Ok(Line::Item(_)) = answer.line::<()>().await {
                    return Some(answer);
                }
            }
            Err(error) if error.is_retryable() => {}
            Err(_) => return None,
        }
        tokio::time::sleep(RECONNECT_AFTER).await;
    }
}
