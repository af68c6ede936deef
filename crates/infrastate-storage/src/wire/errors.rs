//! An error, with its kind and its data.

use serde::{Deserialize, Serialize};

use super::{Form, Json};
use crate::{Error, ErrorKind, Holder, Key, Result, Revision};

/// A kind that has no code here, or a code that has no kind, counts as [`ErrorKind::Other`].
const CODES: [(ErrorKind, &str); 19] = [
    (ErrorKind::Locked, "locked"),
    (ErrorKind::LockNotHeld, "lock-not-held"),
    (ErrorKind::Conflict, "conflict"),
    (ErrorKind::NotFound, "not-found"),
    (ErrorKind::Pruned, "pruned"),
    (ErrorKind::InvalidInput, "invalid-input"),
    (ErrorKind::InvalidState, "invalid-state"),
    (ErrorKind::Config, "config"),
    (ErrorKind::Unsupported, "unsupported"),
    (ErrorKind::ReadOnly, "read-only"),
    (ErrorKind::TooLarge, "too-large"),
    (ErrorKind::Damaged, "damaged"),
    (ErrorKind::NewerFormat, "newer-format"),
    (ErrorKind::MissingKey, "missing-key"),
    (ErrorKind::Encrypted, "encrypted"),
    (ErrorKind::WouldExpose, "would-expose"),
    (ErrorKind::PermissionDenied, "permission-denied"),
    (ErrorKind::Unavailable, "unavailable"),
    (ErrorKind::OutcomeUnknown, "outcome-unknown"),
];

/// It has no member `error`, so the refusal of another protocol is never taken for one.
#[derive(Deserialize, Serialize)]
pub(super) struct ErrorForm {
    kind: String,
    message: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    key: Option<Key>,
    #[serde(skip_serializing_if = "Option::is_none")]
    holder: Option<Form<Holder>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    current: Option<Form<Revision>>,
}

impl Json for Error {
    type Form = ErrorForm;

    fn to_form(&self) -> Result<ErrorForm> {
        let code = CODES.iter().find(|(kind, _)| *kind == self.kind());
        Ok(ErrorForm {
            kind: code.map_or("other", |(_, code)| code).to_owned(),
            message: self.text(),
            key: self.key().cloned(),
            holder: self.holder().map(Json::to_form).transpose()?,
            current: self.current().map(Json::to_form).transpose()?,
        })
    }

    fn from_form(form: ErrorForm) -> Result<Self> {
        let kind = CODES.iter().find(|(_, code)| *code == form.kind);
        let error = Self::new(kind.map_or(ErrorKind::Other, |(kind, _)| *kind), form.message);
        let error = form.key.iter().fold(error, Self::with_key);
        let error = Option::from_form(form.holder)?.into_iter().fold(error, Self::with_holder);
        Ok(Option::from_form(form.current)?.into_iter().fold(error, Self::with_current))
    }
}
