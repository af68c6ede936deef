//! Reading, adding and listing state versions.

use std::time::Duration;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use bytes::Bytes;
use chrono::{DateTime, Utc};
use futures_util::TryStreamExt;
use infrastate_model::{StateFormat, StateHeader, StateSummary};
use infrastate_storage::in_place::{KeptVersion, Stored};
use infrastate_storage::task::{Backoff, compute};
use infrastate_storage::{Error, ErrorKind, Key, Result};
use serde::Deserialize;
use serde_json::{Value, json};

use super::TofuTfe;
use super::service::{Resource, explanation, resource, success};
use super::workspaces::Workspace;
use crate::remote::api::Reply;
use crate::remote::md5_hex;

const READ: &str = "read the workspace's state versions";

pub(super) type Version = Resource<Attributes>;

#[derive(Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(super) struct Attributes {
    created_at: Option<String>,
    serial: Option<u64>,
    size: Option<u64>,
    status: Option<String>,
    hosted_state_download_url: Option<String>,
    hosted_state_upload_url: Option<String>,
}

impl Attributes {
    fn time(&self) -> Option<DateTime<Utc>> {
        DateTime::parse_from_rfc3339(self.created_at.as_ref()?).ok().map(|time| time.to_utc())
    }

    /// Whether it has been a workspace's state. An old server gives no status.
    fn has_counted(&self) -> bool {
        !matches!(self.status.as_deref(), Some("pending" | "discarded"))
    }
}

impl TofuTfe {
    pub(super) async fn current_state(&self, key: &Key) -> Result<Option<Stored>> {
        let Some(workspace) = self.workspace(key).await? else {
            return self.check_organization(key).await.map(|()| None);
        };
        match self.current_version(&workspace).await? {
            Some(version) => self.download(version).await,
            None => Ok(None),
        }
    }

    pub(super) async fn current_version(&self, workspace: &Workspace) -> Result<Option<Version>> {
        const CURRENT: &str = "current-state-version";
        let found = self.service.find(&["workspaces", workspace.id(), CURRENT]).await?;
        // A state that is hidden from this token must not pass for none.
        if found.is_none()
            && workspace.resource.related(CURRENT).is_some()
            && self.service.find::<Value>(&["workspaces", workspace.id()]).await?.is_some()
        {
            return Err(denied());
        }
        Ok(found)
    }

    pub(super) async fn state_of_version(&self, id: &str) -> Result<Option<Stored>> {
        match self.service.find(&["state-versions", id]).await? {
            Some(version) => self.download(version).await,
            None => Ok(None),
        }
    }

    async fn download(&self, Version { id, attributes, .. }: Version) -> Result<Option<Stored>> {
        if attributes.status.as_ref().is_some_and(|status| status.ends_with("deleted")) {
            let message = format!("the server has deleted the data of the state version {id}");
            return Err(Error::new(ErrorKind::Damaged, message));
        }
        let address = attributes.hosted_state_download_url.as_ref().ok_or_else(denied)?;
        let (url, name) = (self.service.resolve(address)?, format!("the state version {id}"));
        let reply = self.service.fetch(url, &name, self.limits.document_size()).await?;
        let bytes = success(&reply, READ)?.body.clone();
        Ok((!bytes.is_empty()).then(|| Stored::new(bytes).with_time(attributes.time())))
    }

    pub(super) async fn list_versions(&self, key: &Key) -> Result<Vec<KeptVersion>> {
        let Some(workspace) = self.workspace(key).await? else {
            return self.check_organization(key).await.map(|()| Vec::new());
        };
        let call = (self.service.get(&["state-versions"]))
            .query("filter[organization][name]", &workspace.organization)
            .query("filter[workspace][name]", &workspace.resource.attributes.name);
        let mut newest_first: Vec<Version> = self.service.list(call, READ).try_collect().await?;
        // A version that is added meanwhile pushes others on to the next page.
        let mut seen = std::collections::HashSet::new();
        newest_first.retain(|it| it.attributes.has_counted() && seen.insert(it.id.clone()));
        let keep = |Version { id, attributes, .. }: Version| {
            let time = attributes.time().unwrap_or_default();
            match attributes.size.zip(attributes.serial) {
                Some((size, serial)) => KeptVersion::new(id, time, size).with_serial(serial, None),
                // Any small size has the version downloaded and measured.
                None => KeptVersion::new(id, time, 1),
            }
        };
        Ok(newest_first.into_iter().rev().map(keep).collect())
    }

    pub(super) async fn add_version(
        &self,
        workspace: &Workspace,
        old: Option<&Stored>,
        bytes: Bytes,
    ) -> Result<()> {
        let (old, new) = (old.map(|old| old.bytes().clone()), bytes.clone());
        let mut attributes = compute(new.len() as u64, move || describe(old, &new)).await?;
        attributes["md5"] = md5_hex(bytes.clone()).await?.into();

        let mut reply = self.create_version(workspace, &attributes).await?;
        let wants_state = reply.status() == 422 && explanation(&reply).ends_with("empty: state");
        if wants_state {
            attributes["state"] = BASE64_STANDARD.encode(&bytes).into();
            reply = self.create_version(workspace, &attributes).await?;
        }
        let version: Version = resource(&reply, "write the workspace's state versions")?;
        if !wants_state {
            let address = version.attributes.hosted_state_upload_url;
            let url = self.service.resolve(&address.ok_or_else(|| reply.unreadable())?)?;
            self.service.upload(url, bytes).await?;
            self.await_processing(&version.id).await?;
        }
        Ok(())
    }

    async fn create_version(&self, workspace: &Workspace, attributes: &Value) -> Result<Reply> {
        let body = json!({"data": {"type": "state-versions", "attributes": attributes}});
        let path = ["workspaces", workspace.id(), "state-versions"];
        self.service.send(self.service.post(&path, &body)).await
    }

    /// An uploaded state becomes the current one only a moment later.
    async fn await_processing(&self, id: &str) -> Result<()> {
        let mut processing = Backoff::new(Duration::from_millis(50), Duration::from_secs(2), 40);
        let unknown = |fault: &str| {
            let message = format!("the state version {id} is uploaded, but {fault}");
            Error::new(ErrorKind::OutcomeUnknown, message)
        };
        loop {
            let found = self.service.find::<Attributes>(&["state-versions", id]).await;
            match found.map_err(|cause| unknown("cannot be checked").with_source(cause))? {
                Some(version) if version.attributes.has_counted() => return Ok(()),
                Some(version) if version.attributes.status.as_deref() == Some("pending") => {}
                _ => return Err(unknown("the server has discarded it")),
            }
            if !processing.pause().await {
                return Err(unknown("the server has not yet made it current"));
            }
        }
    }
}

/// What the server is told about the state `new`, which replaces `old`.
fn describe(old: Option<Bytes>, new: &Bytes) -> Result<Value> {
    let invalid =
        |cause| Error::new(ErrorKind::InvalidState, "cannot describe it").with_source(cause);
    let header = StateHeader::from_bytes(new).map_err(invalid)?;
    // The write has passed our rules or was forced, so the server's own must not refuse it.
    let follows =
        |old: StateHeader| old.lineage() == header.lineage() && old.serial() < header.serial();
    let force = old.is_some_and(|old| !StateHeader::from_bytes(old).is_ok_and(follows));
    let mut attributes = json!({"serial": header.serial(), "force": force});
    if let Some(lineage) = header.lineage() {
        attributes["lineage"] = lineage.into();
    }
    // `output` under a `cloud` block reads only these. An encrypted state gets no copy in clear.
    if header.format() != StateFormat::Encrypted {
        let outputs = StateSummary::from_bytes(new).map_err(invalid)?.outputs().to_json();
        attributes["json-state-outputs"] = BASE64_STANDARD.encode(outputs).into();
    }
    Ok(attributes)
}

fn denied() -> Error {
    let advice = "ask for the permission to read state versions, not only outputs";
    Error::new(ErrorKind::PermissionDenied, format!("the token may not {READ}; {advice}"))
}
