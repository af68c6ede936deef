//! Answers with a body.

use std::io::Write;

use axum::http::header::{
    ACCEPT_ENCODING, CACHE_CONTROL, CONTENT_ENCODING, CONTENT_TYPE, VARY, X_CONTENT_TYPE_OPTIONS,
};
use axum::http::{HeaderMap, StatusCode};
use axum::response::{IntoResponse, Response};
use bytes::Bytes;
use flate2::Compression;
use flate2::write::GzEncoder;
use infrastate_storage::Error;
use infrastate_storage::task::compute;
use serde::Serialize;

use super::refusal::Refusal;

/// Anything shorter fits one packet as it is.
const SMALLEST_COMPRESSED: usize = 1024;

/// `value` as JSON. A cty value within it keeps its exact numbers.
pub fn json(status: StatusCode, value: &impl Serialize) -> Result<Response, Refusal> {
    Ok(raw_json(status, to_json(value)?))
}

pub(crate) fn to_json(value: &impl Serialize) -> Result<Bytes, Refusal> {
    infrastate_cty::document::to_json(value).map(Bytes::from).map_err(Refusal::internal)
}

pub(crate) fn raw_json(status: StatusCode, body: impl Into<Bytes>) -> Response {
    // A cached state would be both a leak and a stale read.
    let headers = [
        (CONTENT_TYPE, "application/json"),
        (CACHE_CONTROL, "no-store"),
        (X_CONTENT_TYPE_OPTIONS, "nosniff"),
    ];
    (status, headers, body.into()).into_response()
}

/// A 200 with `body`, compressed if the `request` allows that.
pub(crate) async fn compressed(request: &HeaderMap, body: Bytes) -> Result<Response, Refusal> {
    Ok(Encoded::new(body, accepts_gzip(request)).await?.into_json())
}

/// A body as it is sent.
#[derive(Clone)]
pub(crate) struct Encoded {
    pub(crate) bytes: Bytes,
    pub(crate) is_gzip: bool,
}

impl Encoded {
    pub(crate) async fn new(bytes: Bytes, takes_gzip: bool) -> Result<Self, Refusal> {
        if bytes.len() < SMALLEST_COMPRESSED || !takes_gzip {
            return Ok(Self { bytes, is_gzip: false });
        }
        let gzip = compute(bytes.len() as u64, move || {
            let mut encoder = GzEncoder::new(Vec::new(), Compression::fast());
            let written = encoder.write_all(&bytes).and_then(|()| encoder.finish());
            written.map_err(|cause| Error::io("cannot compress the answer", cause))
        });
        Ok(Self { bytes: gzip.await?.into_boxed_slice().into(), is_gzip: true })
    }

    pub(crate) fn into_json(self) -> Response {
        let headers = [(CONTENT_ENCODING, "gzip"), (VARY, "accept-encoding")];
        (self.is_gzip.then_some(headers), raw_json(StatusCode::OK, self.bytes)).into_response()
    }
}

pub(crate) fn accepts_gzip(request: &HeaderMap) -> bool {
    let values = request.get_all(ACCEPT_ENCODING).into_iter().filter_map(|it| it.to_str().ok());
    values.flat_map(|value| value.split(',')).any(|choice| {
        let (coding, weight) = choice.split_once(';').unwrap_or((choice, "q=1"));
        let weight = weight.split_once('=').and_then(|(_, it)| it.trim().parse::<f32>().ok());
        coding.trim().eq_ignore_ascii_case("gzip") && weight.is_some_and(|weight| weight > 0.0)
    })
}
