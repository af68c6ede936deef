//! A checkpoint, read in full.

use std::fmt;

use bytes::Bytes;
use serde::Deserialize;

use super::outline::Outline;
use super::sealed::{self, Provider};
use super::{PassphraseKey, PendingOperation, Resource, decompress};
use crate::json::{self, Members};
use crate::tofu::Outputs;
use crate::{Error, ErrorKind, Result, StateDocument};

/// What a compressed checkpoint may expand to. A storage has the same limit by default.
const LARGEST: u64 = 512 << 20;

/// The state of one Pulumi stack. Its `Debug` shows no values.
#[derive(Clone)]
pub struct Checkpoint {
    bytes: Bytes,
    pulumi_version: Option<String>,
    provider: Provider,
    resources: Vec<Resource>,
    pending_operations: Vec<PendingOperation>,
    outputs: Outputs,
}

#[derive(Deserialize)]
struct Manifest {
    version: Option<String>,
}

impl Checkpoint {
    /// Reads a backend's file or an export, of version 3 or 4. It decrypts nothing, and copies no
    /// resource's values.
    ///
    /// It may be compressed with gzip or zstd, and expand to 512 MiB. For another limit, call
    /// [`decompress`] first. Fails like [`StateDocument::from_bytes`], and for another tool's state.
    pub fn from_bytes(bytes: impl Into<Bytes>) -> Result<Self> {
        match StateDocument::from_bytes(decompress(bytes.into(), LARGEST)?)? {
            StateDocument::Pulumi(checkpoint) => Ok(checkpoint),
            other => {
                let format = other.format();
                let message = format!("this state is not Pulumi's, but has the format {format}");
                Err(Error::new(ErrorKind::Foreign, message))
            }
        }
    }

    /// `text` is a slice of `source`.
    pub(crate) fn read(source: &Bytes, text: &str, outline: &Outline<'_>) -> Result<Self> {
        let members = &outline.members;
        let resources = outline.resources.iter().map(|json| Resource::read(source, text, json));
        let pending: Vec<Members<'_>> =
            members.read(text, "pending_operations")?.unwrap_or_default();
        let pending = pending.iter().map(|it| {
            PendingOperation::read(source, text, it)?.ok_or_else(|| {
                let error = Error::invalid("a pending operation needs a `type` and a `resource`");
                json::locate(error, text, members.get("pending_operations").unwrap_or(text))
            })
        });
        Ok(Self {
            bytes: source.slice_ref(text.as_bytes()),
            pulumi_version: members.read(text, "manifest")?.and_then(|it: Manifest| it.version),
            provider: Provider::read(text, members)?,
            resources: resources.collect::<Result<_>>()?,
            pending_operations: pending.collect::<Result<_>>()?,
            outputs: outline.readable_outputs(text)?,
        })
    }

    /// The checkpoint as plain UTF-8. After [`open`](Self::open), it has its **secrets in clear**.
    pub fn bytes(&self) -> &Bytes {
        &self.bytes
    }

    /// The version of Pulumi that wrote it.
    pub fn pulumi_version(&self) -> Option<&str> {
        self.pulumi_version.as_deref().filter(|version| !version.is_empty())
    }

    /// Whether it has no resources, as a new stack and a destroyed one have none.
    pub fn is_empty(&self) -> bool {
        self.resources.is_empty()
    }

    /// The resources in file order, which puts each after those that it depends on.
    pub fn resources(&self) -> &[Resource] {
        &self.resources
    }

    /// The resource whose URN is `urn`. Of several, the one that [stays](Resource::is_deleted).
    pub fn resource(&self, urn: &str) -> Option<&Resource> {
        let named = self.resources.iter().filter(|resource| resource.urn().as_str() == urn);
        named.min_by_key(|resource| resource.is_deleted())
    }

    /// What Pulumi had started and not finished when it last wrote the checkpoint.
    pub fn pending_operations(&self) -> &[PendingOperation] {
        &self.pending_operations
    }

    /// The stack's outputs, with a sensitive mark on each field that is a secret.
    ///
    /// Fails [if one is sealed](Self::why_sealed), and names it.
    pub fn outputs(&self) -> Result<&Outputs> {
        self.provider.check_open(&self.outputs).map(|()| &self.outputs)
    }

    /// The stack's outputs as far as they can be read. A sealed secret is a value that is both
    /// sensitive and unknown, which no writer takes.
    pub fn readable_outputs(&self) -> &Outputs {
        &self.outputs
    }

    /// What encrypts the secrets: `passphrase`, `cloud` or `service`.
    pub fn secrets_provider(&self) -> Option<&str> {
        self.provider.name.as_deref()
    }

    /// What the `passphrase` provider needs to [derive](PassphraseKey::derive) its key. A stack's
    /// configuration has the same text as its `encryptionsalt`.
    pub fn salt(&self) -> Option<&str> {
        self.provider.salt.as_deref()
    }

    /// Whether any secret, of an output or a resource, is sealed.
    pub fn has_sealed(&self) -> bool {
        sealed::is_any_in(self.text())
    }

    /// The error for needing `what`, which is sealed.
    ///
    /// Its kind is [`ErrorKind::Encrypted`] if a passphrase would open it, and otherwise
    /// [`ErrorKind::Unsupported`].
    pub fn why_sealed(&self, what: impl fmt::Display) -> Error {
        self.provider.why_sealed(what)
    }

    /// The checkpoint with every secret decrypted and still marked, as `--show-secrets` exports it.
    ///
    /// Fails, naming the place, if a secret is damaged or has another key.
    pub fn open(&self, key: &PassphraseKey) -> Result<Self> {
        Self::from_bytes(sealed::open(self.text(), key)?)
    }

    fn text(&self) -> &str {
        // It was a `str` before it became `Bytes`.
        str::from_utf8(&self.bytes).unwrap_or_default()
    }
}

impl fmt::Debug for Checkpoint {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Checkpoint")
            .field("resources", &self.resources.len())
            .field("pending_operations", &self.pending_operations.len())
            .finish_non_exhaustive()
    }
}
