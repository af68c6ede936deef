//! The compressed forms of a checkpoint.

use std::io::{self, Read};

use bytes::Bytes;
use flate2::read::MultiGzDecoder;

use crate::{Error, ErrorKind, Result};

/// What `bytes` hold if they start like gzip or zstd, and otherwise `bytes` themselves.
///
/// Fails if the compressed data is cut off or damaged, and with [`ErrorKind::Invalid`] as soon as
/// it has given more than `limit` bytes.
pub fn decompress(bytes: Bytes, limit: u64) -> Result<Bytes> {
    let (mut expanded, most) = (Vec::new(), limit.saturating_add(1));
    let (method, read) = match &bytes[..] {
        [0x1f, 0x8b, ..] => {
            ("gzip", MultiGzDecoder::new(&bytes[..]).take(most).read_to_end(&mut expanded))
        }
        [0x28, 0xb5, 0x2f, 0xfd, ..] => {
            let decoder = zstd::Decoder::with_buffer(&bytes[..]);
            ("zstd", decoder.and_then(|decoder| decoder.take(most).read_to_end(&mut expanded)))
        }
        _ => return Ok(bytes),
    };
    match read {
        Ok(size) if size as u64 > limit => Err(Error::invalid(format_args!(
            "the {method} data expands to more than the limit of {limit} bytes"
        ))),
        Ok(_) => Ok(expanded.into()),
        Err(cause) if cause.kind() == io::ErrorKind::UnexpectedEof => {
            Err(Error::new(ErrorKind::CutOff, format_args!("the {method} data is cut off")))
        }
        Err(cause) => {
            let message = format!("the {method} data is damaged ({cause})");
            Err(Error::new(ErrorKind::Syntax, message))
        }
    }
}
