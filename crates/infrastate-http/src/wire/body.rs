//! Receiving a body: bounded in size and time, checked and decompressed.

use std::future::poll_fn;
use std::io::Read;
use std::time::Duration;

use axum::body::{Body, HttpBody};
use axum::http::header::CONTENT_ENCODING;
use axum::http::{HeaderMap, StatusCode};
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use bytes::Bytes;
use flate2::read::MultiGzDecoder;
use futures_util::StreamExt;
use infrastate_storage::task::compute;
use md5::{Digest, Md5};

use super::pace::{Pace, TooSlow};
use super::refusal::Refusal;

/// The most that deflate can shrink anything by.
const GREATEST_RATIO: u64 = 1032;

/// A body whose headers are acceptable, and of which nothing has been read.
pub(crate) struct Upload {
    body: Body,
    limit: u64,
    is_gzip: bool,
    md5: Option<[u8; 16]>,
}

impl Upload {
    /// `limit` bounds the bytes both as sent and as decompressed.
    pub(crate) fn new(headers: &HeaderMap, body: Body, limit: u64) -> Result<Self, Refusal> {
        if body.size_hint().lower() > limit {
            return Err(too_large(limit));
        }
        Ok(Self { body, limit, is_gzip: is_gzip(headers)?, md5: md5(headers)? })
    }

    pub(crate) async fn receive(self, longest_wait: Duration) -> Result<Bytes, Refusal> {
        let Self { body, limit, is_gzip, md5 } = self;
        let sent = collect(body, limit, Pace::new(longest_wait)).await?;
        let work = sent.len() as u64 * if is_gzip { GREATEST_RATIO } else { 1 };
        let check = move || {
            let fits = |bytes: &[u8]| md5.is_none_or(|md5| Md5::digest(bytes) == md5);
            let fits_as_sent = fits(&sent);
            let bytes = if is_gzip && !sent.is_empty() { gunzip(&sent, limit)? } else { sent };
            // A proxy that compresses a request leaves the client's digest as it was.
            if fits_as_sent || (is_gzip && fits(&bytes)) {
                return Ok(bytes.into());
            }
            let message = "the body does not match its Content-MD5";
            Err(Refusal::new(StatusCode::BAD_REQUEST, "bad-digest", message))
        };
        compute(work, move || Ok(check())).await?
    }
}

async fn collect(body: Body, limit: u64, mut pace: Pace) -> Result<Vec<u8>, Refusal> {
    let (mut chunks, mut bytes) = (body.into_data_stream(), Vec::new());
    loop {
        let next = poll_fn(|context| {
            let step = chunks.poll_next_unpin(context);
            pace.watch(context, step, |next| next.iter().flatten().map(Bytes::len).sum())
        });
        match next.await {
            Ok(None) => return Ok(bytes),
            Ok(Some(Ok(chunk))) if (bytes.len() + chunk.len()) as u64 > limit => {
                return Err(too_large(limit));
            }
            Ok(Some(Ok(chunk))) => bytes.extend_from_slice(&chunk),
            Ok(Some(Err(_))) => return Err(Refusal::bad_request("the body was cut off")),
            Err(TooSlow) => {
                let message = "the body arrived too slowly";
                return Err(Refusal::new(StatusCode::REQUEST_TIMEOUT, "too-slow", message));
            }
        }
    }
}

fn gunzip(compressed: &[u8], limit: u64) -> Result<Vec<u8>, Refusal> {
    let mut bytes = Vec::new();
    match MultiGzDecoder::new(compressed).take(limit.saturating_add(1)).read_to_end(&mut bytes) {
        Ok(size) if size as u64 > limit => Err(too_large(limit)),
        Ok(_) => Ok(bytes),
        Err(cause) => Err(Refusal::bad_request(format!("the body is not whole gzip: {cause}"))),
    }
}

fn is_gzip(headers: &HeaderMap) -> Result<bool, Refusal> {
    let values = headers.get_all(CONTENT_ENCODING).into_iter();
    let codings: Vec<_> = values.map(|value| value.as_bytes().to_ascii_lowercase()).collect();
    match codings.join(&b',').as_slice() {
        b"" | b"identity" => Ok(false),
        b"gzip" | b"x-gzip" => Ok(true),
        _ => Err(Refusal::new(
            StatusCode::UNSUPPORTED_MEDIA_TYPE,
            "unsupported-encoding",
            "the only Content-Encoding taken is gzip",
        )),
    }
}

fn md5(headers: &HeaderMap) -> Result<Option<[u8; 16]>, Refusal> {
    let Some(header) = headers.get("content-md5") else { return Ok(None) };
    let digest = BASE64_STANDARD.decode(header).ok().and_then(|bytes| bytes.try_into().ok());
    digest.map(Some).ok_or_else(|| Refusal::bad_request("Content-MD5 is not 16 bytes in base64"))
}

fn too_large(limit: u64) -> Refusal {
    let message = format!("the body is over the limit of {limit} bytes");
    Refusal::new(StatusCode::PAYLOAD_TOO_LARGE, "too-large", message)
}
