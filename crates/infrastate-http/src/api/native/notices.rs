//! Waking a client's watch when something has changed that it may read.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::{Arc, Mutex, OnceLock, Weak};
use std::time::Duration;

use axum::body::Body;
use axum::response::Response;
use futures_util::StreamExt;
use infrastate_storage::{ListOptions, StateStorage};
use tokio::sync::watch;
use tokio::time::{Instant, sleep, timeout};

use super::lines::{self, Lines};
use super::{receive, rights, surveys};
use crate::Action;
use crate::api::caller::Caller;
use crate::bounds::locked;
use crate::wire::refusal::Refusal;

/// How long a caller whose token was revoked can stay connected. It is told nothing meanwhile.
const LONGEST_SILENCE: Duration = Duration::from_secs(60);

const SHORTEST_REST: Duration = Duration::from_millis(20);

/// One subscription to the storage for all watchers, since each may cost a connection to a database.
#[derive(Default)]
pub(super) struct Notices {
    exist: OnceLock<bool>,
    shared: Mutex<Weak<watch::Sender<()>>>,
}

impl Notices {
    pub(super) fn exist(&self, storage: &dyn StateStorage) -> bool {
        *self.exist.get_or_init(|| storage.notifications().is_some())
    }

    pub(super) async fn follow(
        &self,
        caller: &Caller<'_>,
        body: Body,
    ) -> Result<Response, Refusal> {
        caller.authenticate().await?;
        receive::<()>(caller, body).await?;
        rights::authorize_survey(caller, None).await?;
        let (notices, stopping) = (self.subscribe(&*caller.api.storage), caller.stopping());
        Ok(lines::respond(caller, |request, lines| async move {
            let caller = request.caller()?;
            let Some(notices) = notices else { return Ok(()) };
            tokio::select! {
                outcome = pass_on(&caller, notices, &lines) => outcome,
                () = stopping => Ok(()),
            }
        }))
    }

    fn subscribe(&self, storage: &dyn StateStorage) -> Option<watch::Receiver<()>> {
        let mut shared = locked(&self.shared);
        if let Some(sender) = shared.upgrade() {
            return Some(sender.subscribe());
        }
        let (mut source, (sender, receiver)) = (storage.notifications()?, watch::channel(()));
        let sender = Arc::new(sender);
        *shared = Arc::downgrade(&sender);
        tokio::spawn(async move {
            loop {
                tokio::select! {
                    Some(()) = source.next() => sender.send_replace(()),
                    () = sender.closed() => break,
                }
            }
        });
        Some(receiver)
    }
}

/// The first line comes at once, for whatever has happened while the client was not connected.
async fn pass_on(
    caller: &Caller<'_>,
    mut notices: watch::Receiver<()>,
    lines: &Lines<()>,
) -> Result<(), Refusal> {
    let mut last = None;
    loop {
        let start = Instant::now();
        let now = fingerprint(caller).await?;
        // The storage rests for several times as long as it was busy.
        let rest = SHORTEST_REST.max(start.elapsed() * 4);
        if now.is_none() || now != last {
            lines.send(Ok(())).await?;
        }
        last = now;
        sleep(rest).await;
        if let Ok(Err(_)) = timeout(LONGEST_SILENCE, notices.changed()).await {
            return Ok(());
        }
    }
}

/// A hash of the states that the caller may read, so that it cannot tell when others work. `None` if
/// it may read them all.
async fn fingerprint(caller: &Caller<'_>) -> Result<Option<u64>, Refusal> {
    if rights::may_everywhere(caller, Action::Read).await? {
        return Ok(None);
    }
    let options = ListOptions::new().with_removed(true).with_unwritten(true);
    let listing = caller.list(surveys::narrowed(caller, options).await?).await?;
    let mut hasher = DefaultHasher::new();
    for entry in &listing.entries {
        let (revision, lock_id) = (entry.revision(), entry.holder().map(|holder| holder.id()));
        (entry.key(), revision.version(), revision.time(), lock_id).hash(&mut hasher);
    }
    Ok(Some(hasher.finish()))
}
