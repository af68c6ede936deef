//! A state as one gzip stream.

use std::io::{Read, Write};

use bytes::Bytes;
use flate2::Compression;
use flate2::bufread::GzDecoder;
use flate2::write::GzEncoder;
use infrastate_storage::task::{blocking, compute};
use infrastate_storage::{Error, Limits, Result};

pub(super) async fn pack(state: Bytes) -> Result<Vec<u8>> {
    compute(state.len() as u64, move || {
        let mut encoder = GzEncoder::new(Vec::new(), Compression::default());
        let stream = encoder.write_all(&state).and_then(|()| encoder.finish());
        stream.map_err(|cause| Error::io("cannot compress the state", cause))
    })
    .await
}

/// The state that `stream` starts with and how many bytes of the stream it takes, or `None` if it
/// is cut off or fails its checksum.
pub(super) async fn unpack(stream: Vec<u8>, limits: Limits) -> Result<Option<(Bytes, usize)>> {
    // A short stream can hold a thousand times its size.
    blocking(move || {
        let (mut decoder, mut state) = (GzDecoder::new(&stream[..]), Vec::new());
        let most = limits.document_size().saturating_add(1);
        let is_whole = decoder.by_ref().take(most).read_to_end(&mut state).is_ok();
        limits.check_document_size(state.len() as u64)?;
        Ok(is_whole.then(|| (state.into(), stream.len() - decoder.into_inner().len())))
    })
    .await
}
