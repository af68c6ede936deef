//! Writes, removals and locks, each of which is made once however often it is sent.

use axum::body::Body;
use axum::http::StatusCode;
use axum::response::Response;
use bytes::Bytes;
use infrastate_model::Lock;
use infrastate_storage::wire::{self, Message, Route};
use infrastate_storage::{
    Capability, Error, ErrorKind, LockOptions, Precondition, RenewOptions, Revision, WriteOptions,
};

use super::repeats::Repeats;
use super::{Detached, answers, receive, removal, rights};
use crate::Action;
use crate::api::caller::{Caller, Permit};
use crate::api::changes::Received;
use crate::api::workspaces::settings;
use crate::wire::address::Parameters;
use crate::wire::refusal::Refusal;
use crate::wire::reply::raw_json;

enum Change {
    Write(Received, Vec<(Bytes, WriteOptions)>),
    Remove(WriteOptions),
    Lock(Lock, LockOptions),
    Renew(String, RenewOptions),
    Unlock(String),
}

pub(super) async fn answer(
    caller: &Caller<'_>,
    repeats: &Repeats,
    route: Route,
    parameters: &Parameters,
    body: Body,
) -> Result<Response, Refusal> {
    let (key, is_repeat) = (super::key(parameters)?, parameters.flag("repeat")?);
    let action = match route {
        Route::Remove if caller.may(Action::Remove, &key).await? => Action::Remove,
        Route::Write | Route::Remove => Action::Write,
        _ => Action::Lock,
    };
    let mut permit = rights::authorize(caller, action, &key).await?;
    let mut change = Change::receive(caller, &permit, route, body).await?;
    for options in change.write_options() {
        *options = attributed(caller, &permit, action, options.clone()).await?;
    }
    // The options have the operator now.
    permit.operator = None;
    if parameters.flag("extend")?
        && let Some(lock_id) = change.write_options().first().and_then(|it| it.lock_id())
    {
        caller.extend_lock(&permit, lock_id).await;
    }

    let id = parameters.get("request").map_or_else(|| uuid::Uuid::new_v4().to_string(), Into::into);
    let name = blake3::hash(format!("{route:?} {key:?} {id:?}").as_bytes());
    let request = Detached::new(caller);
    let answer = repeats.once(name, async move {
        let outcome = async {
            let caller = request.caller()?;
            match is_repeat {
                true => change.make_again(&caller, &permit).await,
                false => change.make(&caller, &permit).await,
            }
        };
        outcome.await.map(|body| (StatusCode::OK, body)).unwrap_or_else(|refusal| {
            tracing::info!("refused: {refusal}");
            answers::failure(&refusal)
        })
    });
    let (status, body) = answer.await.ok_or_else(unknown_outcome)?;
    Ok(raw_json(status, body))
}

/// A revision has the authorizer's name for the caller, and the server's time. Only an admin can
/// import one that someone else wrote at another time, as a copy of a history does.
async fn attributed(
    caller: &Caller<'_>,
    permit: &Permit,
    action: Action,
    options: WriteOptions,
) -> Result<WriteOptions, Refusal> {
    if options.time().is_some() && caller.may(Action::Remove, &permit.key).await? {
        return Ok(options);
    }
    let claimed = options.operator().filter(|_| options.time().is_none());
    let operator = rights::operator(caller, permit, action, claimed).await?;
    Ok(operator.into_iter().fold(options.without_attribution(), WriteOptions::with_operator))
}

impl Change {
    async fn receive(
        caller: &Caller<'_>,
        permit: &Permit,
        route: Route,
        body: Body,
    ) -> Result<Self, Refusal> {
        Ok(match route {
            Route::Write => {
                let limits = caller.api.storage.limits();
                let limit = limits.document_size().saturating_add(wire::request_limit(limits));
                let received = caller.receive(permit, body, limit).await?;
                let writes: Vec<(Bytes, WriteOptions)> = Message::decode(received.bytes.clone())?;
                for (bytes, _) in &writes {
                    settings::check_document(&permit.key, bytes)?;
                }
                Self::Write(received, writes)
            }
            Route::Remove => Self::Remove(receive(caller, body).await?),
            Route::Lock => {
                let (lock, options): (Lock, LockOptions) = receive(caller, body).await?;
                Self::Lock(lock, options)
            }
            Route::Renew => {
                let (lock_id, options): (String, RenewOptions) = receive(caller, body).await?;
                Self::Renew(lock_id, options)
            }
            Route::Unlock => Self::Unlock(receive(caller, body).await?),
            _ => return Err(super::unknown_route()),
        })
    }

    fn write_options(&mut self) -> Vec<&mut WriteOptions> {
        match self {
            Self::Write(_, writes) => writes.iter_mut().map(|(_, options)| options).collect(),
            Self::Remove(options) => vec![options],
            _ => Vec::new(),
        }
    }

    async fn make(self, caller: &Caller<'_>, permit: &Permit) -> Result<Bytes, Refusal> {
        let (storage, key) = (&caller.api.storage, &permit.key);
        match self {
            Self::Write(received, writes) => {
                answers::encode(&write(caller, permit, received, writes).await?)
            }
            Self::Remove(options) => {
                answers::encode(&removal::remove(caller, permit, options).await?)
            }
            Self::Lock(lock, options) => {
                caller.lock(permit, lock, options).await.and_then(|()| answers::encode(&()))
            }
            Self::Renew(lock_id, options) => {
                storage.renew(key, &lock_id, options).await?;
                answers::encode(&())
            }
            Self::Unlock(lock_id) => answers::encode(&caller.unlock(permit, &lock_id).await?),
        }
    }

    /// For a repetition whose original this server does not know. Another server may have made the
    /// change, or may be about to.
    async fn make_again(self, caller: &Caller<'_>, permit: &Permit) -> Result<Bytes, Refusal> {
        // With a history, no version comes back.
        let has_history = caller.api.storage.capabilities().has(Capability::History);
        let names_version = |options: &WriteOptions| {
            has_history && matches!(options.precondition(), Some(Precondition::Version(_)))
        };
        // Only the holder writes, and its serials rise.
        let is_in_order = |options: &WriteOptions| {
            permit.key.is_state() && options.lock_id().is_some() && !options.is_forced()
        };
        let cannot_apply_twice = match &self {
            Self::Write(_, writes) => match writes.as_slice() {
                [(_, only)] => names_version(only) || is_in_order(only),
                several => several.first().is_some_and(|(_, first)| names_version(first)),
            },
            Self::Remove(options) => names_version(options),
            Self::Lock(..) | Self::Renew(..) => return self.make(caller, permit).await,
            // If it is no longer held, the original has most likely released it.
            Self::Unlock(_) => return self.make(caller, permit).await.and(answers::encode(&true)),
        };
        match cannot_apply_twice {
            // What refuses it may be the original.
            true => self.make(caller, permit).await.map_err(|_| unknown_outcome()),
            false => Err(unknown_outcome()),
        }
    }
}

async fn write(
    caller: &Caller<'_>,
    permit: &Permit,
    mut received: Received,
    writes: Vec<(Bytes, WriteOptions)>,
) -> Result<Vec<Revision>, Refusal> {
    // Without a lock, each write has checks of its own.
    if writes.len() > 1 && writes.iter().all(|(_, options)| options.lock_id().is_some()) {
        return Ok(caller.api.storage.write_series(&permit.key, &writes).await?);
    }
    let Some((bytes, options)) = writes.into_iter().next() else { return Ok(Vec::new()) };
    received.bytes = bytes;
    Ok(vec![caller.store(permit, received, options).await?])
}

fn unknown_outcome() -> Refusal {
    Error::new(ErrorKind::OutcomeUnknown, "there is no telling what became of a change").into()
}
