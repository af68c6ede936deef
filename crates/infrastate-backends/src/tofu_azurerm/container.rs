//! Calls to one container, and its refusals.

use infrastate_storage::{Error, ErrorKind, Result};
use reqwest::Url;

use super::access::{Access, AccountConfig};
use crate::remote::api::{Call, Reply, escape, escape_path};
use crate::remote::config_error;
use crate::remote::surroundings::{Surroundings, url};

const API_VERSION: &str = "2021-08-06";

#[derive(Debug)]
pub(super) struct Container {
    pub(super) name: String,
    pub(super) url: Url,
    access: Access,
    around: Surroundings,
}

impl Container {
    pub(super) async fn open(
        account: AccountConfig,
        name: &str,
        around: Surroundings,
    ) -> Result<Self> {
        let is_plain = |each: char| each.is_ascii_alphanumeric() || "-$".contains(each);
        if name.is_empty() || !name.chars().all(is_plain) {
            return Err(config_error("container_name must be only letters, digits and hyphens"));
        }
        let (address, access) = account.resolve(&around).await?;
        let url = url(&format!("{address}/{}", escape(name)))?;
        Ok(Self { name: name.to_owned(), url, access, around })
    }

    pub(super) fn blob(&self, name: &str) -> Result<Url> {
        url(&format!("{}/{}", self.url, escape_path(name)))
    }

    pub(super) async fn send(&self, call: Call) -> Result<Reply> {
        let call = call.header("x-ms-version", API_VERSION);
        self.around.api.send_with(call, |head| self.access.sign(head, &self.around.context)).await
    }

    /// It shows only the code, since the service's message repeats what was signed.
    pub(super) fn refusal(&self, reply: &Reply) -> Error {
        let code = code(reply);
        let is_unknown_caller = code == "InvalidAuthenticationInfo";
        let kind = if is_unknown_caller { ErrorKind::PermissionDenied } else { reply.kind() };
        let (kind, advice) = match (code, &self.access) {
            ("ContainerNotFound", _) => (kind, "check container_name"),
            ("BlobArchived", _) => (ErrorKind::Damaged, "rehydrate the blob to read it"),
            ("MetadataTooLarge", _) => {
                (ErrorKind::TooLarge, "the lock does not fit in the metadata")
            }
            _ if code.contains("CustomerSpecifiedEncryption") => (
                ErrorKind::MissingKey,
                "set customer_provided_key to the key that the state was written with, if any",
            ),
            ("KeyBasedAuthenticationNotPermitted", _) => (kind, "set use_azuread_auth"),
            _ if kind != ErrorKind::PermissionDenied => return reply.error(code),
            ("AuthorizationPermissionMismatch", Access::Token(_)) => {
                (kind, "the identity needs the role Storage Blob Data Contributor on the container")
            }
            (_, Access::Signature(_)) => (
                kind,
                "the sas_token has expired, is for something else, or lacks one of the permissions \
                 read, write, delete and list",
            ),
            ("AuthorizationFailure", _) => (kind, "check the account's firewall"),
            (_, Access::Key { .. }) => (
                kind,
                "the access key is wrong or has been rotated, or this machine's clock is off",
            ),
            (_, Access::Token(_)) => {
                (kind, "the token has expired or is for another tenant; sign in again")
            }
        };
        reply.error_of(kind, &format!("{code} ({advice})"))
    }
}

/// The service's name for a refusal.
pub(super) fn code(reply: &Reply) -> &str {
    reply.header("x-ms-error-code").unwrap_or_default()
}

/// Whether the blob does not exist, as opposed to its container.
pub(super) fn is_absent(reply: &Reply) -> bool {
    code(reply) == "BlobNotFound"
}

/// Whether a call that named a lease was refused because that lease is not the blob's.
pub(super) fn is_lease_lost(reply: &Reply) -> bool {
    code(reply).starts_with("Lease") || is_absent(reply)
}
