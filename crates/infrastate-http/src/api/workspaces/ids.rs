//! IDs, which spell out what they name so that any server can read them. None of them is a right:
//! the key in an ID is authorized like any other.

use base64::Engine;
use base64::prelude::BASE64_URL_SAFE_NO_PAD;
use infrastate_storage::Key;
use serde_json::json;
use uuid::Uuid;

use super::is_tofu;
use crate::api::caller::Caller;
use crate::wire::refusal::Refusal;

pub(super) const WORKSPACE: &str = "ws-";
pub(super) const VERSION: &str = "sv-";
pub(super) const OUTPUT: &str = "wsout-";
pub(super) const UPLOAD: &str = "up-";
const PROJECT: &str = "prj-";

/// A prefix, a state's names and, after a dot, a detail.
pub(super) struct Id {
    pub(super) key: Key,
    /// The run, the revision, the output or the upload's secret. It may be empty.
    pub(super) detail: String,
}

impl Id {
    /// OpenTofu and Terraform send no lock ID, but a run locks, writes and unlocks through the one
    /// workspace ID that it was given. So each gets an ID of its own, which tells it from all others.
    pub(super) fn of_workspace(caller: &Caller<'_>, key: Key) -> Self {
        Self { key, detail: if is_tofu(caller) { random() } else { String::new() } }
    }

    /// Never refuses with 404, which the clients would take for "no state yet".
    pub(super) fn parse(caller: &Caller<'_>, prefix: &str, text: &str) -> Result<Self, Refusal> {
        let (names, detail) = text.split_once('.').unwrap_or((text, ""));
        let names = names.strip_prefix(prefix).and_then(decode);
        let (tenant, project, stack): (Option<String>, String, String) = names
            .and_then(|names| serde_json::from_str(&names).ok())
            .ok_or_else(|| Refusal::bad_request("this server gave out no such ID"))?;
        let key = caller.key(&project, &stack, tenant.as_deref(), None)?;
        Ok(Self { key, detail: detail.to_owned() })
    }
}

pub(super) fn format(prefix: &str, key: &Key, detail: &str) -> String {
    let query = key.query();
    let names = encode(&json!([query.tenant(), query.project(), query.stack()]).to_string());
    let dot = if detail.is_empty() { "" } else { "." };
    format!("{prefix}{names}{dot}{detail}")
}

pub(super) fn of_project(name: &str) -> String {
    format!("{PROJECT}{}", encode(name))
}

pub(super) fn project_name(id: &str) -> Result<String, Refusal> {
    let name = id.strip_prefix(PROJECT).and_then(decode);
    name.ok_or_else(|| Refusal::bad_request("this server gave out no such ID of a project"))
}

/// 122 random bits, in hex.
pub(super) fn random() -> String {
    Uuid::new_v4().simple().to_string()
}

pub(super) fn encode(text: &str) -> String {
    BASE64_URL_SAFE_NO_PAD.encode(text)
}

fn decode(encoded: &str) -> Option<String> {
    String::from_utf8(BASE64_URL_SAFE_NO_PAD.decode(encoded).ok()?).ok()
}
