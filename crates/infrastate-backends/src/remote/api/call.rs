//! One request, before it is authorized.

use bytes::Bytes;
use http::header::{CONTENT_LENGTH, CONTENT_TYPE};
use http::request::Parts;
use http::{HeaderName, HeaderValue, Method, Request};
use infrastate_storage::{Error, ErrorKind, Result};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use reqwest::Url;

use super::Reply;

/// The most bytes of a reply that is no state, such as a page of a listing.
const USUAL_LIMIT: u64 = 16 << 20;
const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b'~');

/// It has no `Debug`, since its headers, query and body may be secret.
#[derive(Clone)]
pub(crate) struct Call {
    pub(super) method: Method,
    pub(super) url: Url,
    headers: Vec<(String, Vec<u8>)>,
    pub(super) body: Option<Bytes>,
    pub(super) limit: u64,
    pub(super) is_change: bool,
    pub(super) is_patient: bool,
    pub(super) is_throttled: fn(&Reply) -> bool,
    shown: Option<String>,
}

impl Call {
    /// A call that changes nothing, whatever its method.
    pub(crate) fn read(method: Method, url: Url) -> Self {
        Self {
            method,
            url,
            headers: Vec::new(),
            body: None,
            limit: USUAL_LIMIT,
            is_change: false,
            is_patient: false,
            is_throttled: |_| false,
            shown: None,
        }
    }

    /// A call that is not sent again once it may have taken effect.
    pub(crate) fn change(method: Method, url: Url) -> Self {
        Self { is_change: true, ..Self::read(method, url) }
    }

    /// A value that does not fit in a header fails the call, and is not shown.
    pub(crate) fn header(mut self, name: impl AsRef<str>, value: impl AsRef<[u8]>) -> Self {
        self.headers.push((name.as_ref().to_owned(), value.as_ref().to_owned()));
        self
    }

    /// Adds to the query, with a space as `%20`, which every service reads and signs alike.
    pub(crate) fn query(mut self, name: &str, value: &str) -> Self {
        let before = self.url.query().map(|query| format!("{query}&")).unwrap_or_default();
        self.url.set_query(Some(&format!("{before}{}={}", escape(name), escape(value))));
        self
    }

    pub(crate) fn body(self, content_type: &str, body: impl Into<Bytes>) -> Self {
        Self { body: Some(body.into()), ..self.header(CONTENT_TYPE, content_type) }
    }

    /// A successful reply of more than `bytes` fails with `TooLarge`, before it is all read.
    pub(crate) fn limit(self, bytes: u64) -> Self {
        Self { limit: bytes, ..self }
    }

    /// Rides out a short outage. `InPlace` does that itself for all of a layout but `discover`.
    pub(crate) fn patient(self) -> Self {
        Self { is_patient: true, ..self }
    }

    /// For a service that throttles with a status other than 429 and 503.
    pub(crate) fn throttled_if(self, is_throttled: fn(&Reply) -> bool) -> Self {
        Self { is_throttled, ..self }
    }

    /// What errors call it, for a URL whose path is secret or says nothing.
    pub(crate) fn shown_as(self, shown: impl Into<String>) -> Self {
        Self { shown: Some(shown.into()), ..self }
    }

    pub(crate) fn payload(&self) -> Bytes {
        self.body.clone().unwrap_or_default()
    }

    pub(super) fn line(&self) -> String {
        let Self { method, url, .. } = self;
        let origin = url.origin().ascii_serialization();
        self.shown.clone().unwrap_or_else(|| format!("{method} {origin}{}", url.path()))
    }

    pub(super) fn head(&self) -> Result<Parts> {
        let unfit = |part: &str| {
            let message = format!("{} cannot be sent: its {part} is not valid", self.line());
            Error::new(ErrorKind::InvalidInput, message)
        };
        let (mut head, ()) = Request::new(()).into_parts();
        head.method = self.method.clone();
        head.uri = self.url.as_str().parse().map_err(|_| unfit("URL"))?;
        for (name, value) in &self.headers {
            let header = HeaderName::try_from(name).ok().zip(HeaderValue::from_bytes(value).ok());
            let (name, mut value) = header.ok_or_else(|| unfit(&format!("header {name}")))?;
            value.set_sensitive(true);
            head.headers.insert(name, value);
        }
        // Some services sign the length, and some refuse an empty change without one.
        if self.body.is_some() || [Method::PUT, Method::POST].contains(&self.method) {
            head.headers.insert(CONTENT_LENGTH, self.payload().len().into());
        }
        Ok(head)
    }
}

/// `text` as one part of a path or a query. A URL still drops a part that is `.` or `..`.
pub(crate) fn escape(text: &str) -> String {
    utf8_percent_encode(text, RESERVED).to_string()
}

/// `path` with each of its parts escaped.
pub(crate) fn escape_path(path: &str) -> String {
    path.split('/').map(escape).collect::<Vec<_>>().join("/")
}
