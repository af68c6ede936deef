//! A state file that is fit to be pushed.

use std::fmt;

use bytes::Bytes;

use crate::tofu::loadable;
use crate::tofu::version4::Keep;
use crate::{Result, StateDocument, text};

/// The bytes of a state that passed the checks which `tofu state push` makes of a file.
///
/// The readers of this crate are more lenient, so that a state with a fault can still be looked at.
/// Use this type for a file that a person or a program may have edited.
///
/// ```
/// # use infrastate_model::CheckedState;
/// let edited = r#"{"version": 4, "resources": [{"mode": "managed", "type": "aws_vpc",
///     "name": "main", "provider": "hashicorp/aws", "instances": []}]}"#;
/// let refusal = CheckedState::from_bytes(edited).unwrap_err();
/// assert_eq!(refusal.field(), Some("resources[0].provider"));
/// ```
#[derive(Clone)]
pub struct CheckedState(Bytes);

impl CheckedState {
    /// Checks a state of any format but Pulumi's. Nothing inside an encrypted state can be checked.
    ///
    /// Fails like [`StateDocument::from_bytes`], and if OpenTofu would not load the state: if a
    /// provider's or a dependency's address is malformed, say, or a member has the wrong type.
    pub fn from_bytes(bytes: impl Into<Bytes>) -> Result<Self> {
        let bytes = text::to_utf8(bytes.into())?;
        match StateDocument::decode(&bytes, Keep::Addresses)? {
            StateDocument::Tofu(_) => loadable::check(&text::decode(&bytes)?)?,
            StateDocument::Kusion(_) | StateDocument::Encrypted(_) => {}
            #[cfg(feature = "pulumi")]
            StateDocument::Pulumi(_) => return Err(crate::pulumi::refusal()),
        }
        Ok(Self(bytes))
    }

    /// The state as plain UTF-8.
    pub fn into_bytes(self) -> Bytes {
        self.0
    }
}

impl fmt::Debug for CheckedState {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("CheckedState").field("size", &self.0.len()).finish_non_exhaustive()
    }
}
