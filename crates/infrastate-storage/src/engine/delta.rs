//! zstd frames, whole or as a delta on a base.

use zstd::zstd_safe::{self, CCtx, CParameter, DCtx, DParameter};

use crate::{Error, ErrorKind, Result};

/// Higher levels saved nothing on real states.
const LEVEL: i32 = 1;
const LARGEST_WINDOW_LOG: u32 = if usize::BITS < 64 { 30 } else { 31 };

pub(super) fn compress(document: &[u8], base: Option<&[u8]>) -> Result<Vec<u8>> {
    let mut frame = reserve(zstd_safe::compress_bound(document.len()) as u64)?;
    let mut context = CCtx::try_create().ok_or_else(out_of_memory)?;
    let mut run = || {
        context.set_parameter(CParameter::CompressionLevel(LEVEL))?;
        if let Some(base) = base {
            // Without both of these, a match in a large base is out of reach.
            let span = base.len().saturating_add(document.len()).max(1 << 10);
            let window_log = (span.ilog2() + 1).min(LARGEST_WINDOW_LOG);
            context.set_parameter(CParameter::WindowLog(window_log))?;
            context.set_parameter(CParameter::EnableLongDistanceMatching(true))?;
            context.ref_prefix(base)?;
        }
        context.compress2(&mut frame, document)
    };
    run().map_err(|code| {
        let message = format!("cannot compress: {}", zstd_safe::get_error_name(code));
        Error::new(ErrorKind::Other, message)
    })?;
    frame.shrink_to_fit();
    Ok(frame)
}

/// The `size` bytes that `frame` gives, or `None` if it gives anything else.
pub(super) fn decompress(frame: &[u8], base: Option<&[u8]>, size: u64) -> Result<Option<Vec<u8>>> {
    let mut document = reserve(size)?;
    let mut context = DCtx::try_create().ok_or_else(out_of_memory)?;
    let mut run = || {
        context.set_parameter(DParameter::WindowLogMax(LARGEST_WINDOW_LOG))?;
        if let Some(base) = base {
            context.ref_prefix(base)?;
        }
        context.decompress(&mut document, frame)
    };
    let is_whole = run().is_ok_and(|written| written as u64 == size);
    Ok(is_whole.then_some(document))
}

fn reserve(size: u64) -> Result<Vec<u8>> {
    let mut buffer = Vec::new();
    let size = usize::try_from(size).map_err(|_| out_of_memory())?;
    buffer.try_reserve_exact(size).map_err(|_| out_of_memory())?;
    Ok(buffer)
}

fn out_of_memory() -> Error {
    Error::new(ErrorKind::Other, "out of memory")
}
