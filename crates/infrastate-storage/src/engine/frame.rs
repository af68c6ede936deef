//! zstd frames.

use bytes::Bytes;
use zstd::zstd_safe::{self, CCtx, DCtx, InBuffer, OutBuffer};

use crate::buffer::{Buffer, out_of_memory, reserve};
use crate::{Error, ErrorKind, Result};

/// Higher levels saved nothing on real states.
const LEVEL: i32 = 1;

pub(super) fn compress(content: &[u8]) -> Result<Vec<u8>> {
    let mut frame = reserve(zstd_safe::compress_bound(content.len()) as u64)?;
    let mut context = CCtx::try_create().ok_or_else(out_of_memory)?;
    context.compress(&mut frame, content, LEVEL).map_err(|code| {
        let message = format!("cannot compress: {}", zstd_safe::get_error_name(code));
        Error::new(ErrorKind::Other, message)
    })?;
    frame.shrink_to_fit();
    Ok(frame)
}

/// What `frame` holds. `None` if it is damaged, or does not state a size of at most `limit` bytes.
pub(super) fn decompress(frame: &[u8], limit: u64) -> Result<Option<Bytes>> {
    let size = zstd_safe::get_frame_content_size(frame).ok().flatten();
    let Some(size) = size.filter(|size| *size <= limit) else { return Ok(None) };
    let mut content = Buffer::zeroed(size)?;
    let mut context = DCtx::try_create().ok_or_else(out_of_memory)?;
    let is_whole = context.decompress(&mut *content, frame).is_ok_and(|it| it as u64 == size);
    Ok(is_whole.then(|| content.into_bytes()))
}

/// Hands what `frame` holds to `take`, a chunk at a time. Tells whether that was `size` bytes.
pub(super) fn stream(frame: &[u8], size: u64, mut take: impl FnMut(&[u8])) -> Result<bool> {
    let mut context = DCtx::try_create().ok_or_else(out_of_memory)?;
    let mut chunk = Vec::with_capacity(DCtx::out_size());
    let (mut input, mut given) = (InBuffer::around(frame), 0);
    loop {
        chunk.clear();
        let read_before = input.pos();
        let step = context.decompress_stream(&mut OutBuffer::around(&mut chunk), &mut input);
        given += chunk.len() as u64;
        let is_stuck = chunk.is_empty() && input.pos() == read_before;
        if step.is_err() || given > size || is_stuck {
            return Ok(false);
        }
        take(&chunk);
        if step == Ok(0) {
            return Ok(given == size && input.pos() == frame.len());
        }
    }
}
