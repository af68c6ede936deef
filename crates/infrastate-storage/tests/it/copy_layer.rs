//! Copying a history to a storage whose layer refuses a part of it.

use std::sync::Arc;

use infrastate_storage::fleet::Copier;
use infrastate_storage::layer::{Layer, Layered, Proposal};
use infrastate_storage::{
    Engine, Error, ErrorKind, HistoryOptions, Key, Kind, Result, StateStorage, StateStorageExt,
    WriteOptions, async_trait,
};

use crate::{memory, query};

/// Refuses a change that loses one of a document's letters.
#[derive(Debug)]
struct KeepLetters(Engine);

#[async_trait]
impl Layer for KeepLetters {
    fn inner(&self) -> &dyn StateStorage {
        &self.0
    }

    async fn check_write(&self, proposal: &Proposal<'_>) -> Result<()> {
        let Some(old) = proposal.old_document().await? else { return Ok(()) };
        let new = proposal.new_bytes().cloned().unwrap_or_default();
        let Some(lost) = old.bytes().iter().find(|it| !new.contains(it)) else { return Ok(()) };
        Err(Error::new(ErrorKind::PermissionDenied, format!("{} would be lost", char::from(*lost))))
    }
}

#[derive(Debug)]
struct Plain(Layered<KeepLetters>);

impl Layer for Plain {
    fn inner(&self) -> &dyn StateStorage {
        &self.0
    }
}

fn key() -> Key {
    Key::new(query(), Kind::new("letters").unwrap())
}

async fn with_history(history: &[&'static str]) -> Engine {
    let storage = memory();
    for letters in history {
        storage.write(&key(), (*letters).into(), WriteOptions::new()).await.unwrap();
    }
    storage
}

fn copier(source: Engine, destination: &Engine) -> Copier {
    let layered = Layered::new(Plain(Layered::new(KeepLetters(destination.clone()))));
    Copier::new(source, Arc::new(layered))
}

#[tokio::test]
async fn a_refused_history_writes_nothing_and_its_advice_works() {
    let destination = memory();
    let copier = copier(with_history(&["a", "ab", "b", "bc"]).await, &destination);
    let error = copier.copy(&key(), &key()).await.unwrap_err();
    assert_eq!(error.kind(), ErrorKind::PermissionDenied);
    let expected = "nothing was copied, because the destination refuses the source's revision 3: a \
                    would be lost; copy without the history to write only the latest revision";
    assert_eq!(error.to_string(), format!("{}: {expected}", key()));
    assert!(destination.history(&key(), HistoryOptions::new()).await.unwrap().is_empty());
    assert_eq!(destination.holder(&key()).await.unwrap(), None);

    copier.with_history(false).copy(&key(), &key()).await.unwrap();
    assert_eq!(destination.get(&key()).await.unwrap().unwrap().into_bytes(), "bc");
}

#[tokio::test]
async fn no_advice_is_given_if_the_latest_is_refused_too() {
    let destination = with_history(&["z"]).await;
    let copier = copier(with_history(&["az", "a"]).await, &destination).with_force(true);
    let error = copier.copy(&key(), &key()).await.unwrap_err().to_string();
    assert!(error.ends_with("revision 2: z would be lost"), "{error}");
    assert_eq!(destination.get(&key()).await.unwrap().unwrap().into_bytes(), "z");
    assert_eq!(destination.holder(&key()).await.unwrap(), None);
}

#[tokio::test]
async fn an_allowed_history_is_copied_whole() {
    let copier = copier(with_history(&["a", "ab", "abc"]).await, &memory());
    assert_eq!(copier.copy(&key(), &key()).await.unwrap().revisions(), 3);
}
