//! Reading and putting one blob.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use bytes::Bytes;
use http::{HeaderMap, Method};
use infrastate_storage::Result;
use infrastate_storage::in_place::Stored;
use md5::{Digest, Md5};

use super::TofuAzurerm;
use super::container::is_absent;
use crate::remote::api::{Call, Reply};

/// The entry of the lock's document. Terraform gives it a capital, which a header's name ignores.
pub(super) const LOCK_HEADER: &str = "x-ms-meta-terraformlockid";

pub(super) struct Properties {
    pub(super) etag: String,
    pub(super) is_empty: bool,
    pub(super) is_leased: bool,
    pub(super) scope: Option<String>,
    pub(super) metadata: Metadata,
}

/// A blob's metadata, as headers.
pub(super) struct Metadata(pub(super) HeaderMap);

impl Metadata {
    pub(super) fn add_to(&self, call: Call) -> Call {
        let entries = self.0.iter().filter(|(name, _)| name.as_str().starts_with("x-ms-meta-"));
        entries.fold(call, |call, (name, value)| call.header(name, value))
    }
}

impl TofuAzurerm {
    /// `call` with the customer's key, or with `scope`.
    pub(super) fn encrypted(&self, call: Call, scope: Option<&String>) -> Call {
        match (&self.customer_key, scope) {
            (Some(key), _) => key.add_to(call, "x-ms"),
            (_, Some(scope)) => call.header("x-ms-encryption-scope", scope),
            _ => call,
        }
    }

    pub(super) async fn properties(&self, name: &str) -> Result<Option<Properties>> {
        let call = self.encrypted(Call::read(Method::HEAD, self.container.blob(name)?), None);
        let Some(reply) = self.found(self.container.send(call).await?)? else { return Ok(None) };
        // The account's own key has a name that starts with a dollar sign, and cannot be asked for.
        let scope = reply.header("x-ms-encryption-scope").filter(|name| !name.starts_with('$'));
        Ok(Some(Properties {
            etag: reply.header("etag").ok_or_else(|| reply.unreadable())?.to_owned(),
            is_empty: reply.header("content-length") == Some("0"),
            is_leased: reply.header("x-ms-lease-status") == Some("locked"),
            scope: scope.map(str::to_owned),
            metadata: Metadata(reply.headers),
        }))
    }

    pub(super) fn download(&self, name: &str) -> Result<Call> {
        let call = Call::read(Method::GET, self.container.blob(name)?);
        Ok(self.encrypted(call, None).limit(self.limits.document_size()))
    }

    /// The call that puts `bytes` in the place of a blob with the encryption scope `old_scope`.
    pub(super) fn upload(
        &self,
        name: &str,
        bytes: Bytes,
        old_scope: &Option<String>,
    ) -> Result<Call> {
        let call = Call::change(Method::PUT, self.container.blob(name)?)
            .header("x-ms-blob-type", "BlockBlob")
            .header("content-md5", md5_of(&bytes))
            .body("application/json", bytes);
        Ok(self.encrypted(call, self.encryption_scope.as_ref().or(old_scope.as_ref())))
    }

    /// What a download gave.
    pub(super) fn stored(&self, reply: Reply) -> Result<Option<Stored>> {
        let Some(reply) = self.found(reply)? else { return Ok(None) };
        let (tag, time) = (reply.header("etag").map(str::to_owned), reply.time("last-modified"));
        Ok(Some(Stored::new(reply.body).with_tag(tag).with_time(time)))
    }

    fn found(&self, reply: Reply) -> Result<Option<Reply>> {
        match reply.is_success() {
            true => Ok(Some(reply)),
            false if is_absent(&reply) => Ok(None),
            false => Err(self.container.refusal(&reply)),
        }
    }
}

/// In base64, as the service gives it.
pub(super) fn md5_of(bytes: &[u8]) -> String {
    BASE64_STANDARD.encode(Md5::digest(bytes))
}
