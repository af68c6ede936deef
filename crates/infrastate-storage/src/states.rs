//! Typed states, on top of any storage's documents.

use chrono::Utc;
use futures_util::StreamExt;
use infrastate_model::{State, StateDocument, StateFormat, StateId, StateQuery};

use crate::rules::{check_precondition, conflict};
use crate::task::Backoff;
use crate::task::{blocking, compute};
use crate::{
    Document, Error, ErrorKind, Key, ListStream, Precondition, ReadOptions, Result, Revision,
    StateStorage, WriteOptions,
};

/// A stored state, and the revision that it came from.
struct Stored {
    state: State,
    revision: Revision,
}

pub(crate) async fn get_latest<S: StateStorage + ?Sized>(
    storage: &S,
    query: &StateQuery,
) -> Result<Option<State>> {
    let key = Key::from(query);
    match storage.read(&key, ReadOptions::new()).await? {
        Some(document) => Ok(Some(parse(&key, document).await?.state)),
        None => Ok(None),
    }
}

pub(crate) async fn apply<S: StateStorage + ?Sized>(
    storage: &S,
    state: &State,
    options: WriteOptions,
) -> Result<State> {
    let key = Key::state(state.query()?);
    let stored = read_for_change(storage, &key, &options).await?;
    let revision = stored.as_ref().map(|stored| &stored.revision);
    let given = state.serial;
    match stored.as_ref().map(|stored| stored.state.serial) {
        Some(serial) if serial != given => {
            let message = format!(
                "the state was based on serial {given}, but serial {serial} is stored; get the \
                 latest state, make the change again and apply that"
            );
            Err(conflict(&key, message, revision))
        }
        None if given != 0 => {
            let message = format!(
                "the state was based on serial {given}, but none is stored; set its serial to 0 \
                 to create it"
            );
            Err(conflict(&key, message, None))
        }
        _ => store_next(storage, &key, state.clone(), stored.as_ref(), options).await,
    }
}

pub(crate) async fn update<S: StateStorage + ?Sized>(
    storage: &S,
    query: &StateQuery,
    options: WriteOptions,
    mut change: impl FnMut(&mut State) -> Result<()> + Send,
) -> Result<State> {
    let key = Key::from(query);
    let mut contention = Backoff::contention();
    loop {
        let stored = read_for_change(storage, &key, &options).await?;
        let mut state = stored.as_ref().map_or_else(|| State::new(query), |s| s.state.clone());
        change(&mut state)?;
        if state.query()? != *query {
            let message = "an update cannot change a state's tenant, project, stack or cluster";
            return Err(Error::new(ErrorKind::InvalidInput, message).with_key(&key));
        }
        match store_next(storage, &key, state, stored.as_ref(), options.clone()).await {
            Err(error) if error.kind() == ErrorKind::Conflict && contention.pause().await => {}
            result => return result,
        }
    }
}

/// Removes the one state among `candidates` that has `id`.
pub(crate) async fn delete<S: StateStorage + ?Sized>(
    storage: &S,
    id: StateId,
    mut candidates: ListStream<'_>,
) -> Result<()> {
    let mut keys = Vec::new();
    let mut unreadable = None;
    while let Some(candidate) = candidates.next().await {
        match candidate {
            Ok(listed) if listed.key().id() == id => keys.push(listed.key().clone()),
            Ok(_) => {}
            Err(error) => unreadable = unreadable.or(Some(error)),
        }
    }
    let not_found = || Error::new(ErrorKind::NotFound, format!("no state has the id {id}"));
    match keys.as_slice() {
        [] => Err(unreadable.unwrap_or_else(not_found)),
        [key] => {
            storage.remove(key, WriteOptions::new()).await?.then_some(()).ok_or_else(not_found)
        }
        [first, second, ..] => {
            let message = format!("{first} and {second} share the id {id}; remove one by its key");
            Err(Error::new(ErrorKind::InvalidInput, message))
        }
    }
}

async fn read_for_change<S: StateStorage + ?Sized>(
    storage: &S,
    key: &Key,
    options: &WriteOptions,
) -> Result<Option<Stored>> {
    let document = storage.read(key, ReadOptions::new()).await?;
    // The write carries a precondition of our own, so the caller's is checked here.
    if let Some(precondition) = options.precondition() {
        check_precondition(key, precondition, document.as_ref().map(Document::revision))?;
    }
    let Some(document) = document else { return Ok(None) };
    // A backend may know nothing of a revision but its size, so the bytes decide.
    let format = match document.revision().format() {
        Some(format) => Some(format),
        None => {
            let (key, version, bytes) =
                (key.clone(), document.version().clone(), document.bytes().clone());
            compute(bytes.len() as u64, move || {
                Ok(Revision::describe(&key, version, &bytes).format())
            })
            .await?
        }
    };
    if format.is_some_and(|format| format != StateFormat::Kusion) {
        let message = "a tofu state is stored here, and a typed state would lose most of it; \
                       write the document's bytes instead, or remove it first";
        return Err(Error::new(ErrorKind::InvalidState, message).with_key(key));
    }
    parse(key, document).await.map(Some)
}

async fn parse(key: &Key, document: Document) -> Result<Stored> {
    let revision = document.revision().clone();
    let owned_key = key.clone();
    let state = compute(document.bytes().len() as u64, move || {
        let query = owned_key.query();
        let mut state = StateDocument::from_bytes(document.into_bytes())
            .and_then(|document| document.to_state(query))
            .map_err(|cause| {
                Error::new(ErrorKind::InvalidState, "cannot read the stored state")
                    .with_key(&owned_key)
                    .with_source(cause)
            })?;
        state.id = owned_key.id();
        Ok(state)
    });
    Ok(Stored { state: state.await?, revision })
}

async fn store_next<S: StateStorage + ?Sized>(
    storage: &S,
    key: &Key,
    mut state: State,
    stored: Option<&Stored>,
    mut options: WriteOptions,
) -> Result<State> {
    let invalid = |message: &str| Error::new(ErrorKind::InvalidState, message).with_key(key);
    let now = options.time().unwrap_or_else(Utc::now).fixed_offset();
    let previous = stored.map(|stored| &stored.state);
    state.id = key.id();
    state.serial = (previous.map_or(0, |previous| previous.serial).checked_add(1))
        .ok_or_else(|| invalid("the stored serial is the highest possible"))?;
    state.create_time =
        previous.and_then(|previous| previous.create_time).or(state.create_time).or(Some(now));
    state.modified_time = Some(now);
    match (options.operator(), &state.operator) {
        (Some(operator), _) => state.operator = Some(operator.to_owned()),
        (None, Some(operator)) => options = options.with_operator(operator),
        (None, None) => {}
    }

    let unwritable = invalid("cannot write the state");
    let is_small = state.resources.len() <= 16;
    let encode = move || match state.to_json() {
        Ok(bytes) => Ok((state, bytes)),
        Err(cause) => Err(unwritable.with_source(cause)),
    };
    let (state, bytes) = if is_small { encode()? } else { blocking(encode).await? };

    let unchanged = Precondition::unchanged(stored.map(|stored| stored.revision.version()));
    match storage.write(key, bytes.into(), options.with_precondition(unchanged)).await {
        Ok(_) => Ok(state),
        Err(error) if error.kind() == ErrorKind::Locked => {
            Err(error.with_advice("if the lock is yours, give its ID to apply_with or update_with"))
        }
        Err(error) => Err(error),
    }
}
