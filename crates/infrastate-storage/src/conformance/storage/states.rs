//! Typed states.

use infrastate_model::{Resource, State};

use super::scratch::{Scratch, under};
use crate::ErrorKind::{Conflict, InvalidState, Locked, NotFound, Other};
use crate::conformance::case::{Case, cases};
use crate::conformance::expect::{Check, ensure, equal, present, refused};
use crate::conformance::samples::sized_state;
use crate::{Error, StateStorageExt};

pub(super) const CASES: &[Case<Scratch>] = cases! { "states":
    apply_stores_the_next_serial [Write],
    apply_refuses_a_stale_serial [Write],
    apply_respects_a_lock [Write, Locks],
    tofu_state_is_shown_but_not_overwritten [Write],
    update_stores_all_or_nothing [Write],
    delete_finds_a_state_by_id [Write, List],
};

async fn apply_stores_the_next_serial(storage: Scratch) -> Check {
    let key = storage.new_key()?;
    let mut state = State::new(key.query());
    state.resources.push(Resource::new("web", "Kubernetes").with_attribute("name", "é"));
    for serial in 1..=2 {
        state = storage.apply(&state).await?;
        equal((state.serial, state.id), (serial, key.id()), "the applied state's serial and id")?;
        let latest = storage.get_latest_state(key.query()).await?;
        ensure(latest.as_ref() == Some(&state), "the latest state is not what apply returned")?;
    }
    equal(state.resources.len(), 1, "the number of resources")
}

async fn apply_refuses_a_stale_serial(storage: Scratch) -> Check {
    let (key, other) = (storage.new_key()?, storage.other_handle().await?);
    let mut state = State::new(key.query());
    state.serial = 1;
    refused(storage.apply(&state).await, &[Conflict], "applying serial 1 to nothing")?;
    let first = storage.apply(&State::new(key.query())).await?;
    other.apply(&first).await?;
    for serial in [0, 1, 3] {
        state.serial = serial;
        refused(
            storage.apply(&state).await,
            &[Conflict],
            format!("applying serial {serial} to 2"),
        )?;
    }
    let latest = storage.get_latest_state(key.query()).await?;
    equal(latest.map(|state| state.serial), Some(2), "the serial after refused calls")
}

async fn apply_respects_a_lock(storage: Scratch) -> Check {
    let (key, other) = (storage.new_key()?, storage.other_handle().await?);
    let first = storage.apply(&State::new(key.query())).await?;
    let lock = storage.take_lock(&key).await?;
    refused(other.apply(&first).await, &[Locked], "applying to a locked state")?;
    equal(storage.apply_with(&first, under(&lock)).await?.serial, 2, "the holder's serial")
}

async fn tofu_state_is_shown_but_not_overwritten(storage: Scratch) -> Check {
    let (key, bytes) = (storage.new_key()?, sized_state(1, 4));
    storage.save(&key, bytes.clone()).await?;
    let state = present(storage.get_latest_state(key.query()).await?, "a tofu state")?;
    equal((state.serial, state.resources.len()), (4, 1), "the serial and the number of resources")?;
    refused(storage.apply(&state).await, &[InvalidState], "applying over a tofu state")?;
    storage.holds(&key, &bytes, "after a refused apply").await
}

async fn update_stores_all_or_nothing(storage: Scratch) -> Check {
    let key = storage.new_key()?;
    let add = |state: &mut State| {
        state.resources.push(Resource::new(format!("r{}", state.serial), "Kubernetes"));
    };
    for _ in 0..2 {
        storage
            .update(key.query(), |state| {
                add(state);
                Ok(())
            })
            .await?;
    }
    let failing = |state: &mut State| {
        add(state);
        Err(Error::new(Other, "the change gave up"))
    };
    refused(storage.update(key.query(), failing).await, &[Other], "an update whose change fails")?;
    let latest = present(storage.get_latest_state(key.query()).await?, "an updated state")?;
    equal((latest.serial, latest.resources.len()), (2, 2), "the serial and the number of resources")
}

async fn delete_finds_a_state_by_id(storage: Scratch) -> Check {
    let (key, neighbour) = (storage.new_key()?, storage.new_key()?);
    let id = storage.apply(&State::new(key.query())).await?.id;
    storage.apply(&State::new(neighbour.query())).await?;
    storage.delete(id).await?;
    storage.holds_nothing(&key, "that was deleted by its id").await?;
    present(storage.get(&neighbour).await?, "the neighbour of a deleted state")?;

    // While another's entry is unreadable, nobody can say that no state has this id.
    let again = storage.delete(id).await;
    if again.is_err() && storage.list_all(crate::ListOptions::new()).await.is_err() {
        return Ok(());
    }
    refused(again, &[NotFound], "deleting a deleted state").map(drop)
}
