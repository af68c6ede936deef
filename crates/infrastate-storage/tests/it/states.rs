//! Typed states.

use infrastate_model::{State, StateQuery};
use infrastate_storage::{
    Error, ErrorKind, HistoryOptions, Key, StateStorage, StateStorageExt, WriteOptions,
};
use infrastate_test_support::data;
use insta::assert_snapshot;

use crate::{key, memory, query};

#[tokio::test]
async fn a_stale_serial_says_what_to_do() {
    let storage = memory();
    let first = storage.apply(&State::new(&query())).await.unwrap();
    let second = storage.apply(&first).await.unwrap();
    assert_eq!(second.create_time, first.create_time);
    assert_eq!(storage.get_latest_state(&query()).await.unwrap().as_ref(), Some(&second));

    let stale = storage.apply(&first).await.unwrap_err();
    assert_eq!(stale.current().unwrap().serial(), Some(2));
    assert_snapshot!(stale, @"state shop/prod: the state was based on serial 1, but serial 2 is stored; get the latest state, make the change again and apply that");
    storage.delete(second.id).await.unwrap();
    assert_snapshot!(storage.apply(&second).await.unwrap_err(), @"state shop/prod: the state was based on serial 2, but none is stored; set its serial to 0 to create it");
    assert_snapshot!(storage.delete(second.id).await.unwrap_err(), @"no state has the id 4841246504349749");
}

#[tokio::test]
async fn a_tofu_state_is_shown_but_not_overwritten() {
    let storage = memory();
    let bytes = data::read("states/tofu-modules.tfstate");
    storage.write(&key(), bytes.clone().into(), WriteOptions::new()).await.unwrap();
    let shown = storage.get_latest_state(&query()).await.unwrap().unwrap();
    assert!(!shown.resources.is_empty());
    assert_snapshot!(storage.apply(&shown).await.unwrap_err(), @"state shop/prod: a tofu state is stored here, and a typed state would lose most of it; write the document's bytes instead, or remove it first");
    assert_eq!(storage.get(&key()).await.unwrap().unwrap().bytes(), &bytes);
}

#[tokio::test]
async fn a_kusion_file_takes_the_names_that_it_was_stored_under() {
    let (storage, elsewhere) = (memory(), StateQuery::new("other", "place").unwrap());
    let bytes = data::read("kusion/s3-json-content.yaml");
    storage.write(&Key::from(&elsewhere), bytes.into(), WriteOptions::new()).await.unwrap();
    let state = storage.get_latest_state(&elsewhere).await.unwrap().unwrap();
    let applied = storage.apply(&state).await.unwrap();
    assert_eq!((applied.query().unwrap(), applied.serial), (elsewhere, state.serial + 1));
}

#[tokio::test]
async fn an_update_that_fails_or_renames_stores_nothing() {
    let storage = memory();
    let refused = storage.update(&query(), |_| Err(Error::new(ErrorKind::Conflict, "no"))).await;
    assert_eq!(refused.unwrap_err().to_string(), "no");
    let rename = |state: &mut State| {
        state.stack = "test".to_owned();
        Ok(())
    };
    assert_eq!(storage.update(&query(), rename).await.unwrap_err().kind(), ErrorKind::InvalidInput);
    assert_eq!(storage.history(&key(), HistoryOptions::new()).await.unwrap(), []);
}

#[test]
fn an_error_is_one_word_wide() {
    assert_eq!(size_of::<Error>(), size_of::<usize>());
}
