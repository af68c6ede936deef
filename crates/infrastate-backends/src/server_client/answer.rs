//! Reading an answer. The body of one that is not the server's own stays out of errors.

use std::time::Duration;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use bytes::{Bytes, BytesMut};
use infrastate_storage::wire::{Line, Message, REVISION_HEADER};
use infrastate_storage::{Document, Error, ErrorKind, Limits, Revision};
use reqwest::header::CONTENT_ENCODING;
use reqwest::{Response, StatusCode};
use tokio::time::timeout;

use crate::TOKEN_VARIABLE;
use crate::remote::{gzip, root_cause};

/// For an answer that is no document, and for each of its lines.
const USUAL_LIMITS: Limits = Limits::new();
const REFUSAL_LIMITS: Limits = Limits::new().with_document_size(1 << 20);

/// Why an attempt gave no result.
pub(super) enum Setback {
    /// Another attempt would end the same way.
    Refused(Error),
    /// Nothing was done, and another attempt may succeed.
    NotNow(Error),
    /// The server may have acted on the request.
    Lost(Error),
}

impl Setback {
    pub(super) fn lost(server: &str, why: &str) -> Self {
        let message = format!("{server} gave no whole answer: {why}");
        Self::Lost(Error::new(ErrorKind::Unavailable, message))
    }
}

pub(super) struct Answer {
    server: String,
    response: Response,
    /// The longest pause within the body.
    patience: Duration,
    /// Whether the address is not yet known to be an infrastate server's.
    is_first: bool,
    /// What has arrived of lines that were not yet taken.
    unread: BytesMut,
}

impl Answer {
    pub(super) fn new(
        server: &str,
        response: Response,
        patience: Duration,
        is_first: bool,
    ) -> Self {
        Self { server: server.to_owned(), response, patience, is_first, unread: BytesMut::new() }
    }

    /// Itself, if its status is a success.
    pub(super) async fn or_refusal(mut self, has_token: bool) -> Result<Self, Setback> {
        let status = self.response.status();
        if status.is_success() {
            return Ok(self);
        }
        let body = self.body(REFUSAL_LIMITS).await.ok();
        let Some(error) = body.and_then(|body| Error::decode(body).ok()) else {
            return Err(self.foreign());
        };
        let server = &self.server;
        let message = match (status, has_token) {
            (StatusCode::UNAUTHORIZED, true) => format!(
                "{server} does not know the token; put one of its tokens in ${TOKEN_VARIABLE}, or \
                 in the attribute token or token_file"
            ),
            (StatusCode::UNAUTHORIZED, false) => {
                format!("{server} needs a token; put one of its tokens in ${TOKEN_VARIABLE}")
            }
            _ if error.kind() == ErrorKind::Unavailable => return Err(Setback::NotNow(error)),
            _ => return Err(Setback::Refused(error)),
        };
        Err(Setback::Refused(Error::new(ErrorKind::PermissionDenied, message)))
    }

    /// For an answer from a proxy, or from some other server.
    fn foreign(&self) -> Setback {
        let (server, status) = (&self.server, self.response.status());
        let error =
            |kind, advice| Error::new(kind, format!("{server} answered with {status}{advice}"));
        Setback::Refused(match status.as_u16() {
            408 | 425 | 429 => return Setback::NotNow(error(ErrorKind::Unavailable, "")),
            502..=504 => return Setback::Lost(error(ErrorKind::Unavailable, "")),
            200..=299 | 500.. if !self.is_first => {
                return Setback::Lost(error(
                    ErrorKind::Unavailable,
                    ", but not as infrastate does",
                ));
            }
            300..=399 => error(
                ErrorKind::Config,
                ", and the token follows no redirect; give the server's own address",
            ),
            401 | 403 | 407 => error(
                ErrorKind::PermissionDenied,
                ", but not as infrastate does; check the address, and any proxy on the way",
            ),
            413 => error(ErrorKind::TooLarge, "; raise the limit of the proxy in front of it"),
            _ => error(
                ErrorKind::Config,
                ", so it is no infrastate server, or one of release 0.1; give the address that \
                 `infrastate serve` prints, with no path unless its routes have a prefix",
            ),
        })
    }

    pub(super) async fn message<T: Message>(mut self) -> Result<T, Setback> {
        let body = self.body(USUAL_LIMITS).await?;
        T::decode(body).map_err(|_| self.foreign())
    }

    pub(super) async fn document(mut self, limits: Limits) -> Result<Option<Document>, Setback> {
        if self.response.status() == StatusCode::NO_CONTENT {
            return Ok(None);
        }
        let revision = (self.response.headers().get(REVISION_HEADER))
            .and_then(|header| BASE64_STANDARD.decode(header).ok())
            .and_then(|json| Revision::decode(json.into()).ok())
            .ok_or_else(|| self.foreign())?;
        limits.check_document_size(revision.size()).map_err(Setback::Refused)?;
        let bytes = self.body(limits).await?;
        if bytes.len() as u64 != revision.size() {
            return Err(Setback::lost(&self.server, "the document was cut off"));
        }
        Ok(Some(Document::new(bytes, revision)))
    }

    /// Every item up to the last line. They are read at once, since the server drops a slow reader.
    pub(super) async fn items<T>(
        mut self,
        report: impl Fn(u64, u64),
    ) -> Result<Vec<Result<T, Error>>, Setback>
    where
        Line<T>: Message,
    {
        let mut items = Vec::new();
        loop {
            match self.line().await? {
                Line::Item(item) => items.push(item),
                Line::Progress(done, total) => report(done, total),
                _ => break,
            }
        }
        // Only a connection whose answer was read to its end is used again.
        let _ = self.chunk().await;
        Ok(items)
    }

    pub(super) async fn line<T>(&mut self) -> Result<Line<T>, Setback>
    where
        Line<T>: Message,
    {
        let mut searched = 0;
        loop {
            if let Some(end) = self.unread[searched..].iter().position(|byte| *byte == b'\n') {
                let line = self.unread.split_to(std::mem::take(&mut searched) + end + 1);
                if line.len() > 1 {
                    return Line::decode(line.freeze()).map_err(|_| self.foreign());
                }
                continue;
            }
            searched = self.unread.len();
            USUAL_LIMITS.check_document_size(searched as u64).map_err(Setback::Refused)?;
            let chunk = self.chunk().await?;
            let chunk = chunk.ok_or_else(|| Setback::lost(&self.server, "it was cut off"))?;
            self.unread.extend_from_slice(&chunk);
        }
    }

    async fn body(&mut self, limits: Limits) -> Result<Bytes, Setback> {
        let is_gzip = self.response.headers().get(CONTENT_ENCODING).is_some_and(|it| it == "gzip");
        // Bytes that do not compress grow a little.
        let most = limits.document_size();
        let as_sent = limits.with_document_size(most.saturating_add(most / 8 + 1024));
        let length = self.response.content_length().unwrap_or_default().min(most);
        let mut body = Vec::with_capacity(usize::try_from(length).unwrap_or_default());
        while let Some(chunk) = self.chunk().await? {
            body.extend_from_slice(&chunk);
            as_sent.check_document_size(body.len() as u64).map_err(Setback::Refused)?;
        }
        if !is_gzip {
            return Ok(body.into());
        }
        let broken = Error::new(ErrorKind::Unavailable, format!("{} sent bad gzip", self.server));
        gzip::inflate(body.into(), limits, broken).await.map_err(Setback::Lost)
    }

    async fn chunk(&mut self) -> Result<Option<Bytes>, Setback> {
        match timeout(self.patience, self.response.chunk()).await {
            Ok(chunk) => chunk.map_err(|cause| root_cause(&cause.without_url())),
            Err(_) => Err("it took too long".to_owned()),
        }
        .map_err(|why| Setback::lost(&self.server, &why))
    }
}
