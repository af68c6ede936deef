//! Reading, replacing and deleting a state's object.

use bytes::Bytes;
use infrastate_storage::in_place::Stored;
use infrastate_storage::task::Backoff;
use infrastate_storage::{Error, ErrorKind, Result, Version};
use object_store::path::Path;

use super::TofuS3;
use crate::remote::objects::version_of;
use crate::remote::s3::Encryption;

/// Parts a tag, which holds all that the next put must know. No header's value has this in it.
const SEPARATOR: char = '\0';

impl TofuS3 {
    /// The object at `path`. It is not downloaded if `check_size` fails.
    pub(super) async fn get(
        &self,
        path: &Path,
        check_size: impl FnOnce(u64) -> Result<()>,
    ) -> Result<Option<Stored>> {
        let Some(object) = self.objects.start_get(path).await? else { return Ok(None) };
        check_size(object.meta.size)?;
        let mut tag = version_of(&object.meta).to_string();
        if let Some(Encryption { algorithm, kms_key }) = object.extensions.get() {
            tag = format!("{tag}{SEPARATOR}{algorithm}{SEPARATOR}{kms_key}");
        }
        let time = object.meta.last_modified;
        let bytes = object.bytes().await.map_err(|cause| self.objects.failure(&cause))?;
        let mut stored = Stored::new(bytes);
        stored = stored.with_tag(tag).with_time(time);
        Ok(Some(stored))
    }

    pub(super) async fn get_state(&self, path: &Path) -> Result<Option<Stored>> {
        let found = self.get(path, |size| self.limits.check_document_size(size)).await;
        found.map_err(|error| match is_access_denied(&error) {
            true => denied(path, error),
            false => error,
        })
    }

    /// Returns false if the object is no longer `old`. The condition makes it safe to repeat.
    pub(super) async fn put_over(
        &self,
        path: &Path,
        old: Option<&Stored>,
        bytes: Bytes,
    ) -> Result<bool> {
        let mut tag = old.and_then(|old| old.tag()).into_iter().flat_map(parts);
        let expected = tag.next().map(Version::new);
        let encryption = tag.next().zip(tag.next());
        let encryption = encryption.map(|(algorithm, kms_key)| Encryption { algorithm, kms_key });
        let writer = self.writers.for_state(encryption).await?;

        let (mut outage, mut doubt) = (Backoff::outage(), None);
        loop {
            match (writer.put(path, bytes.clone(), expected.as_ref()).await, doubt) {
                (Err(error), _)
                    if error.kind() == ErrorKind::Unavailable && outage.pause().await =>
                {
                    doubt = Some(error);
                }
                // An earlier attempt may be what changed the object.
                (Ok(false) | Err(_), Some(earlier)) => return Err(maybe_done(earlier)),
                (result, _) => return result.map_err(maybe_done),
            }
        }
    }

    /// A delete has no condition, so it is repeated only while the object is seen to be `old`.
    pub(super) async fn delete(&self, path: &Path, old: Option<&Stored>) -> Result<()> {
        let mut outage = Backoff::outage();
        loop {
            let Err(error) = self.objects.delete(path).await else { return Ok(()) };
            let is_old = |now: Stored| old.is_some_and(|old| old.tag() == now.tag());
            let may_repeat = error.kind() == ErrorKind::Unavailable
                && outage.pause().await
                && self.get_state(path).await.is_ok_and(|now| now.is_some_and(is_old));
            if !may_repeat {
                return Err(maybe_done(error));
            }
        }
    }
}

fn parts(tag: &str) -> impl Iterator<Item = String> {
    tag.split(SEPARATOR).map(str::to_owned)
}

/// A change that met an outage may have been carried out.
pub(super) fn maybe_done(error: Error) -> Error {
    if error.kind() != ErrorKind::Unavailable {
        return error;
    }
    Error::new(ErrorKind::OutcomeUnknown, "the change may or may not be stored").with_source(error)
}

/// Whether a policy refused the request, as opposed to the credentials being wrong.
pub(super) fn is_access_denied(error: &Error) -> bool {
    error.kind() == ErrorKind::PermissionDenied && error.to_string().contains("AccessDenied")
}

pub(super) fn denied(path: &Path, cause: Error) -> Error {
    let message = format!(
        "cannot read {path}, which takes s3:GetObject, or s3:ListBucket if it does not exist yet"
    );
    Error::new(ErrorKind::PermissionDenied, message).with_source(cause)
}
