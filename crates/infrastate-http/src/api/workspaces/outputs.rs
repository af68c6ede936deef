//! A state's outputs. They always come from the state itself, never from a copy that was sent.

use axum::http::StatusCode;
use axum::response::Response;
use infrastate_storage::Key;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use serde_json::{Value, json};

use super::document::{self, Document};
use super::workspace::Workspace;
use super::{ids, is_tofu};
use crate::Action;
use crate::api::outputs::as_state;
use crate::wire::refusal::Refusal;

/// Not the state's own, so that `state push` refuses to put these outputs in its place.
const OUTPUTS_LINEAGE: &str = "outputs-only";

const TYPE: &str = "state-version-outputs";

#[derive(Serialize)]
struct Output<'a> {
    r#type: &'static str,
    id: String,
    attributes: Attributes<'a>,
}

/// Read from what `tofu output -json` prints. Raw JSON keeps every digit.
#[derive(Deserialize, Serialize)]
struct Attributes<'a> {
    #[serde(skip_deserializing)]
    name: &'a str,
    sensitive: bool,
    #[serde(borrow, rename(deserialize = "type", serialize = "detailed-type"))]
    detailed_type: &'a RawValue,
    #[serde(borrow)]
    value: Option<&'a RawValue>,
}

impl<'a> Output<'a> {
    fn new(key: &Key, name: &'a str, printed: &'a RawValue) -> Result<Self, Refusal> {
        let attributes = Attributes { name, ..document::parse(printed.get().as_bytes())? };
        Ok(Self { r#type: TYPE, id: ids::format(ids::OUTPUT, key, &ids::encode(name)), attributes })
    }
}

impl Workspace<'_> {
    pub(super) async fn outputs(&self) -> Result<Response, Refusal> {
        self.require_settings().await?;
        let key = self.permit.key.clone();
        if is_tofu(self.caller) && self.newest().await?.is_some() {
            // An output with no `detailed-type` makes the client read the state instead. That way
            // it decrypts an encrypted one, and does not round numbers to doubles.
            let id = ids::format(ids::OUTPUT, &key, "");
            let pointer = json!({"type": TYPE, "id": id, "attributes": {"name": "see-the-state"}});
            return document::reply(StatusCode::OK, [pointer]);
        }
        let with_sensitive = self.may(Action::Read).await?;
        let sent = self.caller.send_outputs(&self.permit.key, with_sensitive, move |_, shown| {
            let mut data = Vec::new();
            for (name, printed) in shown {
                let mut output = Output::new(&key, name, printed)?;
                if output.attributes.sensitive {
                    output.attributes.value = None;
                }
                data.push(output);
            }
            serde_json::to_vec(&Document { data }).map_err(Refusal::internal)
        });
        match sent.await? {
            Some(response) => Ok(document::labelled(response)),
            None => document::reply(StatusCode::OK, [(); 0]),
        }
    }

    /// One output of the current state, with its value even if that is sensitive.
    pub(super) async fn output(&self) -> Result<Response, Refusal> {
        let missing =
            || Refusal::not_found("there is no such output, or the token may not read it");
        let (key, wanted) = (self.permit.key.clone(), self.detail.clone());
        let with_sensitive = self.may(Action::Read).await?;
        let sent = self.caller.send_outputs(&self.permit.key, with_sensitive, move |_, shown| {
            let found = shown.iter().find(|(name, _)| ids::encode(name) == wanted);
            let (name, printed) = found.ok_or_else(missing)?;
            let data = Output::new(&key, name, printed)?;
            serde_json::to_vec(&Document { data }).map_err(Refusal::internal)
        });
        sent.await?.map(document::labelled).ok_or_else(missing)
    }

    /// A state with the outputs that are not sensitive, and none of the resources.
    pub(super) async fn outputs_as_state(&self) -> Result<Response, Refusal> {
        let sent = self.caller.send_outputs(&self.permit.key, false, |revision, shown| {
            as_state(revision.serial().unwrap_or_default(), OUTPUTS_LINEAGE, shown, &[stopper()])
        });
        sent.await?.ok_or_else(|| self.no_version())
    }
}

/// A resource that makes every plan fail, with an error that has these names. The clients download
/// a state in the same way for any command, and would otherwise plan to create everything again.
fn stopper() -> Value {
    json!({
        "mode": "managed",
        "type": "terraform_data",
        "name": "this_token_may_read_only_outputs",
        // Built in, so `init` installs nothing. No configuration has the alias.
        "provider": r#"provider["terraform.io/builtin/terraform"].a_plan_needs_the_role_read"#,
        "instances": [{"schema_version": 0, "attributes": {}}],
    })
}
