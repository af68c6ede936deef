//! Leads `reqsign`'s requests for a token to our cloud and our resource.
//!
//! Its providers ask only for Blob Storage, and some only in the public cloud. They also drop the
//! reason for a refusal.

use bytes::Bytes;
use http::{Request, Response};
use reqsign_core::{CommandExecute, CommandOutput, Context, Error, HttpSend, Result};
use serde::Deserialize;

use super::STORAGE_RESOURCE;
use super::cloud::PUBLIC_LOGIN;
use crate::remote::api::escape;

#[derive(Clone, Debug)]
pub(super) struct Retarget {
    pub(super) inner: Context,
    pub(super) login: String,
    pub(super) resource: String,
    /// More arguments for `az`.
    pub(super) account: Vec<String>,
}

impl HttpSend for Retarget {
    async fn http_send(&self, request: Request<Bytes>) -> Result<Response<Bytes>> {
        let (mut head, body) = request.into_parts();
        let (usual, wanted) = (escape(STORAGE_RESOURCE), escape(&self.resource));
        let mut address = (head.uri.to_string()).replacen(
            &format!("resource={usual}%2F"),
            &format!("resource={wanted}"),
            1,
        );
        if let Some(rest) = address.strip_prefix(&format!("{PUBLIC_LOGIN}/")) {
            address = format!("{}/{rest}", self.login);
        }
        // App Service and Container Apps know only a later version than virtual machines.
        if head.headers.contains_key("x-identity-header") {
            address = address.replacen("api-version=2018-02-01", "api-version=2019-08-01", 1);
        }
        head.uri = address.parse().map_err(|_| Error::config_invalid("the login is no URL"))?;
        let wanted = format!("scope={}", escape(self.resource.trim_end_matches('/')));
        let body = String::from_utf8_lossy(&body).replacen(&format!("scope={usual}"), &wanted, 1);

        let response = self.inner.http_send(Request::from_parts(head, body.into())).await?;
        match response.status().as_u16() {
            status @ (429 | 500..) => {
                let message = format!("the token service answered with {status}");
                Err(Error::unexpected(message).set_retryable(true))
            }
            status @ 300.. => Err(Error::credential_invalid(refusal(status, response.body()))),
            _ => Ok(response),
        }
    }
}

impl CommandExecute for Retarget {
    async fn command_execute(&self, program: &str, args: &[&str]) -> Result<CommandOutput> {
        let is_resource = |word: &str| word.starts_with(STORAGE_RESOURCE);
        let args = args.iter().map(|word| if is_resource(word) { &self.resource } else { *word });
        let args: Vec<&str> = args.chain(self.account.iter().map(String::as_str)).collect();
        let program = if cfg!(windows) && program == "az" { "az.cmd" } else { program };
        self.inner.command_execute(program, &args).await
    }
}

#[derive(Default, Deserialize)]
struct Refusal {
    #[serde(default)]
    error_codes: Vec<u64>,
}

/// Only the code is shown, since a description can quote the request.
fn refusal(status: u16, body: &[u8]) -> String {
    let Refusal { error_codes } = serde_json::from_slice(body).unwrap_or_default();
    let Some(code) = error_codes.first() else {
        return format!("the token service answered with {status}; check client_id and tenant_id");
    };
    let advice = match code {
        7_000_222 => "the client secret has expired; create a new one",
        7_000_215 => "the client secret is wrong; give its value, and not its ID",
        700_024 => "the OIDC token has expired; get a new one",
        700_027 => "the certificate has expired or is not registered for the application",
        70_021 | 700_211..=700_213 => "no federated credential of the application fits the token",
        700_016 => "the tenant has no such application; check client_id and tenant_id",
        90_002 | 900_023 => "there is no such tenant; check tenant_id",
        _ => "look that code up in Microsoft's list",
    };
    format!("Entra ID refused with AADSTS{code}: {advice}")
}
