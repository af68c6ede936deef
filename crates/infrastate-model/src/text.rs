//! From the bytes of a file to its text.

use std::borrow::Cow;

use bytes::Bytes;
use infrastate_cty::text::decode_text;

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
    if text.starts_with('\0') {
        let message = "the document starts with zero bytes, as a file may after a crash";
        return Err(Error::new(ErrorKind::Syntax, message));
    }
    // Such text would be decoded again by whoever reads it next.
    if text.as_bytes().get(1) == Some(&0) {
        return Err(Error::new(
            ErrorKind::Syntax,
            "the text has zero bytes, as after a wrong conversion from UTF-16",
        ));
    }
    Ok(text)
}

/// `bytes` as plain UTF-8, with no byte order mark. Only UTF-16 is copied.
///
/// Fails if they are blank, or not text.
pub fn to_utf8(bytes: Bytes) -> Result<Bytes> {
    Ok(match decode(&bytes)? {
        Cow::Borrowed(text) => bytes.slice_ref(text.as_bytes()),
        Cow::Owned(text) => text.into(),
    })
}
