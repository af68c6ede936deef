//! What `reqsign` needs from its host to find credentials and sign requests.

mod crypto;
mod host;

use std::collections::HashMap;
use std::sync::Arc;

use infrastate_storage::{Error, ErrorKind, Result};
use reqsign_core::{Context, Signer, SigningCredential};

use self::crypto::Ring;
use self::host::{Host, Variables};
use super::api::{Api, Call, Reply};
use super::find_cause;

/// The process's variables that are text and not empty.
pub(crate) fn process_variables() -> HashMap<String, String> {
    let text = |(name, value): (std::ffi::OsString, std::ffi::OsString)| {
        name.into_string().ok().zip(value.into_string().ok())
    };
    std::env::vars_os().filter_map(text).filter(|(_, value)| !value.is_empty()).collect()
}

/// A context whose providers call through `api` and see only `variables`, as do their commands.
///
/// It asks any address that a provider names, so give it no provider that falls back on a metadata
/// service unless the configuration asks for one.
pub(crate) fn context(api: Arc<Api>, variables: HashMap<String, String>) -> Context {
    let host = Host { api, variables: Variables(Arc::new(variables)) };
    Context::new()
        .with_env(host.variables.clone())
        .with_file_read(host.clone())
        .with_command_execute(host.clone())
        .with_http_send(host)
        .with_crypto(Ring)
}

/// The error for credentials of `service` that cannot be had.
pub(crate) fn failure(service: &str, cause: &reqsign_core::Error) -> Error {
    use reqsign_core::ErrorKind as Cause;
    let message = format!("cannot get credentials for {service}");
    if let Some(ours) = find_cause::<Error>(cause) {
        return Error::new(ours.kind(), message).with_source(ours.clone());
    }
    let kind = match cause.kind() {
        _ if cause.is_retryable() => ErrorKind::Unavailable,
        Cause::CredentialInvalid | Cause::PermissionDenied => ErrorKind::PermissionDenied,
        _ => ErrorKind::Config,
    };
    // Its context and its sources can quote an answer that holds a token.
    Error::new(kind, message).with_source(cause.to_string())
}

impl Api {
    /// As [`send`](Self::send), with each attempt signed anew.
    pub(crate) async fn send_signed<K: SigningCredential>(
        &self,
        call: Call,
        service: &str,
        signer: &Signer<K>,
    ) -> Result<Reply> {
        self.send_with(call, |mut head| async move {
            signer.sign(&mut head, None).await.map_err(|cause| failure(service, &cause))?;
            Ok(head)
        })
        .await
    }
}
