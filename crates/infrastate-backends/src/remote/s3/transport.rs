//! HTTP for `object_store`, which judges S3's refusals before that crate blurs them.
//!
//! Left alone, it takes every 404 for a missing object, hides the status of most other answers, and
//! quotes their bodies, which can hold the signed request and its session token.

use std::sync::Arc;

use async_trait::async_trait;
use futures_util::StreamExt;
use http::{Method, StatusCode};
use infrastate_storage::{ErrorKind, Result};
use object_store::ClientOptions;
use object_store::client::{
    HttpClient, HttpConnector, HttpError, HttpErrorKind, HttpRequest, HttpResponse,
    HttpResponseBody, HttpService,
};
use reqwest::Url;

use super::listing;
use crate::remote::api::Api;
use crate::remote::aws::refusal::{element, meaning};
use crate::remote::objects::Refusal;
use crate::remote::{find_cause, root_cause};

/// How much of a refusal's body is read.
const LONGEST_REFUSAL: usize = 4096;

#[derive(Clone, Debug)]
pub(super) struct Connector {
    pub(super) api: Arc<Api>,
    pub(super) bucket: Url,
}

impl HttpConnector for Connector {
    fn connect(&self, _: &ClientOptions) -> object_store::Result<HttpClient> {
        Ok(HttpClient::new(self.clone()))
    }
}

#[async_trait]
impl HttpService for Connector {
    async fn call(&self, request: HttpRequest) -> Result<HttpResponse, HttpError> {
        match request.uri().query().is_some_and(|query| query.contains("list-type=2")) {
            true => self.page(request).await,
            false => self.send(request).await,
        }
    }
}

impl Connector {
    async fn page(&self, request: HttpRequest) -> Result<HttpResponse, HttpError> {
        let (parts, body) = self.send(request).await?.into_parts();
        let page = listing::without_odd_keys(&String::from_utf8_lossy(&body.bytes().await?));
        Ok(HttpResponse::from_parts(parts, page.into()))
    }

    async fn send(&self, request: HttpRequest) -> Result<HttpResponse, HttpError> {
        let (method, connections) = (request.method().clone(), self.api.connections(&self.bucket));
        let response = connections.client().call(request).await.map_err(|cause| {
            connections.renew();
            match find_cause::<rustls::Error>(&cause) {
                Some(_) if cause.kind() == HttpErrorKind::Connect => {
                    refusal(ErrorKind::Config, root_cause(&cause))
                }
                _ => cause,
            }
        })?;
        let status = response.status();
        if status.is_success() {
            return Ok(response);
        }
        // After refusing a put, MinIO resets the connection under the next request.
        if method == Method::PUT {
            connections.renew();
        }
        let (parts, body) = response.into_parts();
        let body = start_of(body).await?;
        let code = element(&body, "Code");
        let is_an_answer = match status {
            StatusCode::NOT_FOUND => method == Method::HEAD || code == Some("NoSuchKey"),
            StatusCode::CONFLICT => code == Some("ConditionalRequestConflict"),
            StatusCode::NOT_MODIFIED | StatusCode::PRECONDITION_FAILED => true,
            _ => false,
        };
        if is_an_answer {
            return Ok(HttpResponse::from_parts(parts, String::new().into()));
        }
        let mut text = format!("the server answered {status}");
        for part in [code, element(&body, "Message")].into_iter().flatten() {
            text = format!("{text}: {part}");
        }
        let region = parts.headers.get("x-amz-bucket-region").and_then(|it| it.to_str().ok());
        if let Some(region) = region.filter(|_| status.is_redirection()) {
            text = format!("{text} (the bucket's region is {region})");
        }
        let (kind, advice) = code.and_then(meaning).unwrap_or((kind_of(status), ""));
        Err(refusal(kind, text + advice))
    }
}

fn kind_of(status: StatusCode) -> ErrorKind {
    match status.as_u16() {
        401 | 403 => ErrorKind::PermissionDenied,
        413 => ErrorKind::TooLarge,
        300..=399 | 404 => ErrorKind::Config,
        501 => ErrorKind::Unsupported,
        // MinIO, when its disk is full.
        507 => ErrorKind::Other,
        408 | 409 | 429 | 499.. => ErrorKind::Unavailable,
        _ => ErrorKind::Other,
    }
}

fn refusal(kind: ErrorKind, text: String) -> HttpError {
    HttpError::new(HttpErrorKind::Unknown, Refusal { kind, text })
}

async fn start_of(body: HttpResponseBody) -> Result<String, HttpError> {
    let (mut chunks, mut start) = (body.bytes_stream(), Vec::new());
    while start.len() < LONGEST_REFUSAL
        && let Some(chunk) = chunks.next().await
    {
        start.extend(chunk?);
    }
    start.truncate(LONGEST_REFUSAL);
    Ok(String::from_utf8_lossy(&start).into_owned())
}
