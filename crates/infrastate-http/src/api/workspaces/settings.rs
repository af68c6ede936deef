//! What is kept of a workspace beside its state. An empty workspace is nothing but this document.

use std::collections::BTreeMap;

use axum::http::StatusCode;
use infrastate_storage::task::Backoff;
use infrastate_storage::{
    Capability, ErrorKind, Key, Kind, Precondition, StateStorage, StateStorageExt, Version,
    WriteOptions,
};
use serde::{Deserialize, Serialize};

use super::document::invalid;
use super::workspace::Workspace;
use crate::wire::refusal::Refusal;

pub(crate) const KIND: &str = "infrastate-workspace";

const MOST_TAGS: usize = 100;
const LONGEST_TEXT: usize = 255;

/// Room for the most tags, with every byte escaped.
const LONGEST_DOCUMENT: usize = 512 << 10;

/// Part of the stored format.
#[derive(Clone, Default, Deserialize, PartialEq, Serialize)]
#[serde(default)]
pub(super) struct Settings {
    /// A plain tag has the empty value.
    pub(super) tags: BTreeMap<String, String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) project: Option<String>,
}

/// The key of the document of `kind` that belongs to the state at `key`.
pub(super) fn beside(key: &Key, kind: &str) -> Result<Key, Refusal> {
    Ok(Key::new(key.query().clone(), Kind::new(kind)?))
}

/// Refuses `bytes` for `key` if they would be settings that these routes could not have stored.
pub(crate) fn check_document(key: &Key, bytes: &[u8]) -> Result<(), Refusal> {
    if key.kind().as_str() != KIND {
        return Ok(());
    }
    let is_valid = bytes.len() <= LONGEST_DOCUMENT
        && serde_json::from_slice::<Settings>(bytes).is_ok_and(|it| it.check().is_ok());
    let refusal = || Refusal::bad_request("the document is not a workspace's settings");
    is_valid.then_some(()).ok_or_else(refusal)
}

impl Settings {
    pub(super) async fn load(
        storage: &dyn StateStorage,
        state: &Key,
    ) -> Result<Option<(Self, Version)>, Refusal> {
        if !storage.capabilities().has(Capability::OtherKinds) {
            return Ok(None);
        }
        let key = beside(state, KIND)?;
        let Some(document) = storage.get(&key).await? else { return Ok(None) };
        let settings = serde_json::from_slice(document.bytes()).map_err(|_| {
            let message = format!("{key} does not hold a workspace's settings");
            Refusal::new(StatusCode::INTERNAL_SERVER_ERROR, "unreadable", message)
        })?;
        Ok(Some((settings, document.version().clone())))
    }

    /// A plain tag asks only that the tag be there, so it leaves a value alone.
    pub(super) fn add_tag(&mut self, name: &str, value: &str) {
        let kept = self.tags.entry(name.to_owned()).or_default();
        if !value.is_empty() {
            value.clone_into(kept);
        }
    }

    pub(super) fn has_tag(&self, name: &str, value: &str) -> bool {
        self.tags.get(name).is_some_and(|kept| value.is_empty() || kept == value)
    }

    fn check(&self) -> Result<(), Refusal> {
        let mut texts = self.tags.keys().chain(self.tags.values()).chain(&self.project);
        if self.tags.len() > MOST_TAGS {
            Err(invalid(format!("a workspace has at most {MOST_TAGS} tags")))
        } else if texts.any(|text| text.len() > LONGEST_TEXT) {
            Err(invalid(format!(
                "a tag, its value and a project have at most {LONGEST_TEXT} bytes"
            )))
        } else if self.tags.keys().any(|name| name.is_empty() || name.contains(',')) {
            Err(invalid("a tag cannot be empty or have a comma, which separates tags in a search"))
        } else {
            Ok(())
        }
    }
}

impl Workspace<'_> {
    /// Applies `edit` to the settings of a workspace that exists. Only a change is stored.
    pub(super) async fn edit_settings(
        &self,
        edit: impl Fn(&mut Settings),
    ) -> Result<Settings, Refusal> {
        let mut contention = Backoff::contention();
        loop {
            let (old, version) = self.require_settings().await?;
            let mut new = old.clone();
            edit(&mut new);
            if new == old || self.store_settings(&new, version.as_ref()).await? {
                return Ok(new);
            }
            if !contention.pause().await {
                return Err(Refusal::unavailable("others keep changing this workspace"));
            }
        }
    }

    /// Returns false if what is stored is no longer `old`.
    pub(super) async fn store_settings(
        &self,
        settings: &Settings,
        old: Option<&Version>,
    ) -> Result<bool, Refusal> {
        settings.check()?;
        if !self.storage().capabilities().has(Capability::OtherKinds) {
            return Err(invalid(
                "this server's backend keeps only states, so it has no tags and no empty \
                 workspaces; push a state to it, or serve another backend",
            ));
        }
        let key = beside(&self.permit.key, KIND)?;
        let bytes = serde_json::to_vec(settings).map_err(Refusal::internal)?;
        let options = WriteOptions::new().with_precondition(Precondition::unchanged(old));
        let options = self.permit.operator.iter().fold(options, WriteOptions::with_operator);
        let written = self.caller.change(&self.permit, |storage, _| async move {
            storage.write(&key, bytes.into(), options).await
        });
        match written.await {
            Ok(_) => Ok(true),
            Err(error) if error.kind() == ErrorKind::Conflict => Ok(false),
            Err(error) => Err(error.into()),
        }
    }
}
