//! HTTP for `object_store`, which judges S3's refusals before that crate blurs them.
//!
//! Left alone, it takes every 404 for a missing object, hides the status of most other answers, and
//! quotes their bodies, which can hold the signed request and its session token.

use async_trait::async_trait;
use futures_util::StreamExt;
use http::{Method, StatusCode};
use infrastate_storage::task::Backoff;
use infrastate_storage::{ErrorKind, Result};
use object_store::client::{
    HttpClient, HttpConnector, HttpError, HttpErrorKind, HttpRequest, HttpResponse,
    HttpResponseBody, HttpService,
};
use object_store::{ClientConfigKey, ClientOptions};

use super::{Encryption, Listings, listing};
use crate::remote::http::{Connections, Settings};
use crate::remote::objects::Refusal;
use crate::remote::{find_cause, root_cause};

/// How much of a refusal's body is read.
const LONGEST_REFUSAL: usize = 4096;

#[derive(Clone, Debug)]
pub(super) struct Connector {
    pub(super) settings: Settings,
    pub(super) listings: Listings,
}

impl HttpConnector for Connector {
    fn connect(&self, options: &ClientOptions) -> object_store::Result<HttpClient> {
        // It asks for plain HTTP only to fetch credentials from the machine's own services.
        let allows_http = options.get_config_value(&ClientConfigKey::AllowHttp);
        let is_local = allows_http.is_some_and(|value| value == "true");
        let connections =
            Connections::new(Settings { uses_proxy: !is_local, ..self.settings.clone() }).map_err(
                |cause| object_store::Error::Generic { store: "S3", source: cause.into() },
            )?;
        Ok(HttpClient::new(Transport { connections, listings: self.listings }))
    }
}

#[derive(Debug)]
struct Transport {
    connections: Connections,
    listings: Listings,
}

#[async_trait]
impl HttpService for Transport {
    async fn call(&self, request: HttpRequest) -> Result<HttpResponse, HttpError> {
        if !request.uri().query().is_some_and(|query| query.contains("list-type=2")) {
            return self.send(request).await;
        }
        let mut outage = Backoff::outage();
        loop {
            match self.page(request.clone()).await {
                Err(cause)
                    if self.listings == Listings::Patient
                        && is_outage(&cause)
                        && outage.pause().await => {}
                result => return result,
            }
        }
    }
}

impl Transport {
    async fn page(&self, request: HttpRequest) -> Result<HttpResponse, HttpError> {
        let (parts, body) = self.send(request).await?.into_parts();
        let page = listing::without_odd_keys(&String::from_utf8_lossy(&body.bytes().await?));
        Ok(HttpResponse::from_parts(parts, page.into()))
    }

    async fn send(&self, request: HttpRequest) -> Result<HttpResponse, HttpError> {
        let method = request.method().clone();
        let mut response = self.connections.client().call(request).await.map_err(|cause| {
            self.connections.renew();
            match find_cause::<rustls::Error>(&cause) {
                Some(_) if cause.kind() == HttpErrorKind::Connect => {
                    refusal(ErrorKind::Config, root_cause(&cause))
                }
                _ => cause,
            }
        })?;
        let status = response.status();
        if status.is_success() {
            if let Some(encryption) = Encryption::of_answer(response.headers()) {
                response.extensions_mut().insert(encryption);
            }
            return Ok(response);
        }
        // After refusing a put, MinIO resets the connection under the next request.
        if method == Method::PUT {
            self.connections.renew();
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
        Err(refusal(kind_of(status, code), text))
    }
}

fn is_outage(cause: &HttpError) -> bool {
    find_cause::<Refusal>(cause).is_none_or(|refusal| refusal.kind == ErrorKind::Unavailable)
}

fn kind_of(status: StatusCode, code: Option<&str>) -> ErrorKind {
    match (status.as_u16(), code) {
        // AWS sends these with 400.
        (_, Some("RequestTimeout" | "IncompleteBody")) => ErrorKind::Unavailable,
        (_, Some("ExpiredToken" | "InvalidToken")) | (401 | 403, _) => ErrorKind::PermissionDenied,
        (_, Some("AuthorizationHeaderMalformed" | "InvalidBucketName")) => ErrorKind::Config,
        (_, Some("EntityTooLarge")) | (413, _) => ErrorKind::TooLarge,
        (300..=399 | 404, _) => ErrorKind::Config,
        (501, _) => ErrorKind::Unsupported,
        // MinIO, when its disk is full.
        (507, _) => ErrorKind::Other,
        (408 | 409 | 429 | 499.., _) => ErrorKind::Unavailable,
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

pub(super) fn element<'a>(xml: &'a str, name: &str) -> Option<&'a str> {
    Some(xml.split_once(&format!("<{name}>"))?.1.split_once('<')?.0)
}
