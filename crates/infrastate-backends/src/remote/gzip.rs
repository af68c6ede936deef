//! States that a server keeps compressed.

use std::io::Read;

use bytes::Bytes;
use flate2::read::MultiGzDecoder;
use infrastate_storage::task::blocking;
use infrastate_storage::{Error, Limits, Result};

/// What `packed` holds, if that is within `limits`. Fails with `broken` if it is no whole gzip.
pub(crate) async fn inflate(packed: Bytes, limits: Limits, broken: Error) -> Result<Bytes> {
    blocking(move || {
        let (mut bytes, most) = (Vec::new(), limits.document_size().saturating_add(1));
        (MultiGzDecoder::new(&packed[..]).take(most).read_to_end(&mut bytes))
            .map_err(|cause| broken.with_source(cause))?;
        limits.check_document_size(bytes.len() as u64)?;
        Ok(bytes.into())
    })
    .await
}
