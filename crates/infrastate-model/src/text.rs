//! From the bytes of a file to its text.

use std::borrow::Cow;

use bytes::Bytes;
use infrastate_cty::text::{check_start, decode_text};

use crate::{Error, ErrorKind, Result};

/// The text of a document that is not blank.
pub(crate) fn decode(bytes: &[u8]) -> Result<Cow<'_, str>> {
    if bytes.starts_with(b"PK\x03\x04") {
        return Err(Error::new(
            ErrorKind::Foreign,
            "this is a zip archive, such as a saved plan file",
        ));
    }
    if bytes.starts_with(b"\x1f\x8b") {
        return Err(Error::new(ErrorKind::Foreign, "this is compressed with gzip"));
    }
    let text = decode_text(bytes).map_err(|error| Error::from_document(&error))?;
    if text.trim_start().is_empty() {
        return Err(Error::new(ErrorKind::Empty, "the document is empty"));
    }
    // An extra mark would be stored, and tofu does not read past one.
    check_start(&text).map_err(|error| Error::from_document(&error))?;
    Ok(text)
}

/// A state file as plain UTF-8 with no byte order mark, which is the only encoding that tofu reads.
///
/// UTF-8 is not copied. Fails if `bytes` are blank, or not text.
///
/// ```
/// assert_eq!(infrastate_model::to_utf8(b"\xff\xfe{\0}\0"[..].into())?, "{}");
/// # Ok::<(), infrastate_model::Error>(())
/// ```
pub fn to_utf8(bytes: Bytes) -> Result<Bytes> {
    Ok(match decode(&bytes)? {
        Cow::Borrowed(text) => bytes.slice_ref(text.as_bytes()),
        Cow::Owned(text) => text.into(),
    })
}
