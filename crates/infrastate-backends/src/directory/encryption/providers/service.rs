//! What the providers that call a service share.

use std::collections::BTreeMap;

use infrastate_cty::Value;
use infrastate_storage::backend::Secret;
use infrastate_storage::{Error, ErrorKind, Result};
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::{Binary, Site, to_json};
use crate::remote::api::{Call, Reply};
use crate::remote::surroundings::{Surroundings, SurroundingsConfig, url};

impl Site {
    pub(super) async fn surroundings(&self, ca_file: Option<String>) -> Result<Surroundings> {
        let given = self.environment.0.iter();
        Surroundings::new(SurroundingsConfig {
            env: given.map(|(name, value)| (name.clone(), Secret::new(value))).collect(),
            working_directory: Some(self.directory.clone()),
            ca_file,
            ..Default::default()
        })
        .await
    }
}

/// Wrapping and unwrapping a key change nothing, so the call may be sent again.
pub(super) fn post(address: &str, request: &impl Serialize) -> Result<Call> {
    let call = Call::read(http::Method::POST, url(address)?);
    Ok(call.body("application/json", to_json(request)?).patient())
}

/// The body of a success. Of a refusal, the text at the JSON pointer `reason` is shown.
pub(super) fn answer<T: DeserializeOwned>(reply: &Reply, reason: &str) -> Result<T> {
    if reply.is_success() {
        return reply.json();
    }
    let body: serde_json::Value = reply.json().unwrap_or_default();
    Err(reply.error(body.pointer(reason).and_then(|text| text.as_str()).unwrap_or_default().trim()))
}

/// Without the wrapped form of its key, nobody could read the state again.
pub(super) fn wrapped(key: Binary) -> Result<Binary> {
    match key.is_empty() {
        true => Err(Error::new(ErrorKind::Other, "the service gave no encrypted key")),
        false => Ok(key),
    }
}

/// A backend's settings for signing in. Of two attributes with one name, the later counts.
pub(super) fn config<T: DeserializeOwned>(
    attributes: impl IntoIterator<Item = (&'static str, Value)>,
) -> Result<T> {
    let attributes = Value::from(BTreeMap::from_iter(attributes));
    let unfit = |_| Error::new(ErrorKind::Config, "its settings for signing in are not valid");
    attributes.deserialize_into().map_err(unfit)
}
