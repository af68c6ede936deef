//! JSON requests to an API server.
//!
//! kube's typed calls log the bodies of failed requests, which can quote a secret, so only its
//! configuration and its transport are used.

pub(crate) mod access;
mod connect;
mod throttle;

use std::fmt;
use std::time::Duration;

use http::header::{ACCEPT, CONTENT_TYPE, RETRY_AFTER, USER_AGENT};
use http::{HeaderValue, Method, StatusCode};
use http_body_util::{BodyExt, LengthLimitError, Limited};
use infrastate_backends::net::{Timeouts, config_error, find_cause, root_cause};
use infrastate_storage::{Error, ErrorKind, Result};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use secrecy::ExposeSecret;
use serde_json::{Value, json};

use self::throttle::Throttle;

const JSON: &str = "application/json";
const METADATA_LIST: &str = "application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1";
const LARGEST_ANSWER: usize = 64 << 20;
const PAGE_SIZE: usize = 200;
const REPEATS_WHEN_PUT_OFF: usize = 3;
const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.');

/// `text` as one segment of a path, or one value of a query.
pub(crate) fn encoded(text: &str) -> impl fmt::Display {
    utf8_percent_encode(text, RESERVED)
}

/// The text at the JSON pointer `pointer`, or nothing.
pub(crate) fn text<'a>(object: &'a Value, pointer: &str) -> &'a str {
    object.pointer(pointer).and_then(Value::as_str).unwrap_or_default()
}

/// The elements of the array at the JSON pointer `pointer`, or none.
pub(crate) fn items<'a>(object: &'a Value, pointer: &str) -> &'a [Value] {
    object.pointer(pointer).and_then(Value::as_array).map_or(&[], Vec::as_slice)
}

/// Puts `value` at `keys`, making objects on the way. Indexing would panic on an odd answer.
pub(crate) fn set(object: &mut Value, keys: &[&str], value: impl Into<Value>) {
    let place = keys.iter().fold(object, |object, key| {
        if !object.is_object() {
            *object = json!({});
        }
        &mut object[*key]
    });
    *place = value.into();
}

/// Removes `key` from the object at the JSON pointer `parent`.
pub(crate) fn unset(object: &mut Value, parent: &str, key: &str) {
    object.pointer_mut(parent).and_then(Value::as_object_mut).map(|fields| fields.remove(key));
}

/// Whether trying again may help.
pub(crate) fn is_transient(error: &Error) -> bool {
    matches!(error.kind(), ErrorKind::Unavailable | ErrorKind::OutcomeUnknown)
}

/// One API server. A call is repeated only if the server asks for that.
#[derive(Clone)]
pub(crate) struct Api {
    client: kube::Client,
    /// The URL without any credentials.
    server: String,
    timeout: Duration,
    throttle: Throttle,
}

impl Api {
    /// Prepares the credentials, and sends nothing.
    pub(crate) async fn new(mut config: kube::Config, timeouts: Timeouts) -> Result<Self> {
        // A plugin that fetches the cluster's credentials has no need of the state server's.
        if let Some(plugin) = &mut config.auth_info.exec {
            plugin.drop_env.get_or_insert_default().push("INFRASTATE_TOKEN".to_owned());
        }
        let url = &config.cluster_url;
        let (Some(scheme @ ("http" | "https")), Some(authority)) =
            (url.scheme_str(), url.authority())
        else {
            return Err(config_error("the API server's address is no http or https URL"));
        };
        let host = authority.as_str().rsplit('@').next().unwrap_or_default();
        let server = format!("{scheme}://{host}{}", url.path().trim_end_matches('/'));
        let token = config.auth_info.token.as_ref().map(ExposeSecret::expose_secret);
        if token.is_some_and(|token| HeaderValue::from_str(token).is_err()) {
            return Err(config_error("the token holds a line break or another control character"));
        }
        // kube panics on such a token from a plugin too, which the blocking pool would pass on.
        let client = tokio::spawn(connect::client(config, timeouts)).await;
        let client = client.map_err(|_| config_error("the credentials cannot be used"))??;
        Ok(Self { client, server, timeout: timeouts.request(), throttle: Throttle::default() })
    }

    pub(crate) fn server(&self) -> &str {
        &self.server
    }

    /// The namespace of the kubeconfig's context.
    pub(crate) fn namespace(&self) -> &str {
        self.client.default_namespace()
    }

    /// Waits until the server is willing to take the next request.
    pub(crate) async fn ready(&self) {
        self.throttle.wait().await;
    }

    /// The object at `path`, which errors call `what`.
    pub(crate) async fn get(&self, path: &str, what: &str) -> Result<Option<Value>> {
        let answer = self.send(Method::GET, path, JSON, None).await?;
        if answer.status == StatusCode::NOT_FOUND {
            return Ok(None);
        }
        answer.into_body(format_args!("cannot read {what}")).map(Some)
    }

    /// The metadata of the objects at `path` that `selector` matches, from the token `from` on, and
    /// the token of the next page.
    pub(crate) async fn page(
        &self,
        path: &str,
        selector: &str,
        from: &str,
    ) -> Result<(Vec<Value>, Option<String>)> {
        let (selector, token) = (encoded(selector), encoded(from));
        let url = format!("{path}?labelSelector={selector}&limit={PAGE_SIZE}&continue={token}");
        let answer = self.send(Method::GET, &url, METADATA_LIST, None).await?;
        let next = Some(text(&answer.body, "/metadata/continue").to_owned());
        let next = next.filter(|next| !next.is_empty() && next != from);
        // A token that has expired is answered with one that goes on from the same name.
        if answer.status == StatusCode::GONE && next.is_some() {
            return Ok((Vec::new(), next));
        }
        let list = answer.into_body(format_args!("cannot list {path}"))?;
        Ok((items(&list, "/items").to_vec(), next))
    }

    /// Creates `object` in `collection`, or replaces the version of it that it names.
    ///
    /// Returns false if someone else has created, changed or deleted it first.
    pub(crate) async fn save(&self, collection: &str, object: &Value) -> Result<bool> {
        let name = text(object, "/metadata/name");
        let is_new = text(object, "/metadata/resourceVersion").is_empty();
        let (method, path) = match is_new {
            true => (Method::POST, collection.to_owned()),
            false => (Method::PUT, format!("{collection}/{}", encoded(name))),
        };
        let answer = self.send(method, &path, JSON, Some((JSON, object))).await?;
        match answer.status {
            StatusCode::CONFLICT => Ok(false),
            StatusCode::NOT_FOUND if !is_new => Ok(false),
            _ => {
                let kind = text(object, "/kind");
                answer.into_body(format_args!("cannot write the {kind} {name}")).map(|_| true)
            }
        }
    }

    /// Applies `object` server-side. The inner error is the `Status` that the server refused it with.
    pub(crate) async fn apply(&self, url: &str, object: &Value) -> Result<Result<Value, Value>> {
        let body = Some(("application/apply-patch+yaml", object));
        let answer = self.send(Method::PATCH, url, JSON, body).await?;
        // A field of the wrong type is answered with 500 and no reason.
        let is_final = match answer.status.as_u16() {
            429 => false,
            500 => answer.body["reason"].is_null(),
            code => (400..500).contains(&code),
        };
        if is_final && answer.body["kind"] == "Status" {
            return Ok(Err(answer.body));
        }
        answer.into_body(format_args!("cannot apply it")).map(Ok)
    }

    /// Merges `metadata` into that of the object at `path`, if it still is `seen`.
    ///
    /// Returns the object as it is afterwards, or `None` if it has changed or gone.
    pub(crate) async fn patch_metadata(
        &self,
        path: &str,
        seen: &Value,
        metadata: &Value,
        what: &str,
    ) -> Result<Option<Value>> {
        let mut patch = json!({"metadata": metadata});
        set(&mut patch, &["metadata", "resourceVersion"], text(seen, "/metadata/resourceVersion"));
        let body = Some(("application/merge-patch+json", &patch));
        let answer = self.send(Method::PATCH, path, JSON, body).await?;
        match answer.status {
            StatusCode::CONFLICT | StatusCode::NOT_FOUND => Ok(None),
            _ => answer.into_body(format_args!("cannot change {what}")).map(Some),
        }
    }

    /// Deletes the object at `path` if it still is `seen`, with its dependents in the background.
    ///
    /// Returns false if it has changed or gone.
    pub(crate) async fn delete(&self, path: &str, seen: &Value, what: &str) -> Result<bool> {
        let (uid, version) = (&seen["metadata"]["uid"], &seen["metadata"]["resourceVersion"]);
        let options = json!({
            "preconditions": {"uid": uid, "resourceVersion": version},
            "propagationPolicy": "Background",
        });
        let answer = self.send(Method::DELETE, path, JSON, Some((JSON, &options))).await?;
        match answer.status {
            StatusCode::CONFLICT | StatusCode::NOT_FOUND => Ok(false),
            _ => answer.into_body(format_args!("cannot delete {what}")).map(|_| true),
        }
    }

    /// Fails only if there is no answer. A request that the server put off has had no effect, and
    /// is sent again when the server says.
    async fn send(
        &self,
        method: Method,
        path: &str,
        accept: &str,
        body: Option<(&str, &Value)>,
    ) -> Result<Answer> {
        for _ in 0..REPEATS_WHEN_PUT_OFF {
            let answer = self.send_once(method.clone(), path, accept, body).await?;
            if !answer.is_put_off {
                return Ok(answer);
            }
        }
        self.send_once(method, path, accept, body).await
    }

    async fn send_once(
        &self,
        method: Method,
        path: &str,
        accept: &str,
        body: Option<(&str, &Value)>,
    ) -> Result<Answer> {
        let if_lost =
            if method == Method::GET { ErrorKind::Unavailable } else { ErrorKind::OutcomeUnknown };
        let mut request = http::Request::builder()
            .method(method)
            .uri(path)
            .header(ACCEPT, accept)
            .header(USER_AGENT, concat!("infrastate/", env!("CARGO_PKG_VERSION")));
        if let Some((content_type, _)) = body {
            request = request.header(CONTENT_TYPE, content_type);
        }
        let bytes = body.map(|(_, body)| body.to_string().into_bytes()).unwrap_or_default();
        let request = request.body(bytes.into()).map_err(|cause| {
            Error::new(ErrorKind::InvalidInput, "a name does not fit in a URL").with_source(cause)
        })?;
        self.ready().await;
        let exchange = async {
            let response = self.client.send(request).await;
            let (head, body) = response.map_err(|cause| self.lost(&cause, if_lost))?.into_parts();
            self.throttle.note(head.status, &head.headers);
            let body = Limited::new(body, LARGEST_ANSWER).collect().await;
            let body = body.map_err(|cause| self.lost(&*cause, if_lost))?.to_bytes();
            let body = serde_json::from_slice(&body).ok().filter(Value::is_object);
            let is_put_off = head.status == StatusCode::TOO_MANY_REQUESTS
                && head.headers.contains_key(RETRY_AFTER);
            Ok(Answer { status: head.status, body: body.unwrap_or_default(), if_lost, is_put_off })
        };
        tokio::time::timeout(self.timeout, exchange).await.unwrap_or_else(|_| {
            let (server, seconds) = (&self.server, self.timeout.as_secs());
            Err(Error::new(if_lost, format!("{server} did not answer within {seconds} s")))
        })
    }

    fn lost(&self, cause: &(dyn std::error::Error + 'static), if_sent: ErrorKind) -> Error {
        if let Some(error) = connect::credential_failure(cause) {
            return error;
        }
        let was_unsent = find_cause::<hyper_util::client::legacy::Error>(cause)
            .is_some_and(hyper_util::client::legacy::Error::is_connect);
        let (kind, problem) = match was_unsent {
            true if find_cause::<rustls::Error>(cause).is_some() => {
                (ErrorKind::Config, "cannot set up TLS with")
            }
            true => (ErrorKind::Unavailable, "cannot reach"),
            false if find_cause::<LengthLimitError>(cause).is_some() => {
                (ErrorKind::TooLarge, "an answer of more than 64 MiB came from")
            }
            false => (if_sent, "lost the connection to"),
        };
        Error::new(kind, format!("{problem} {}", self.server)).with_source(root_cause(cause))
    }
}

impl fmt::Debug for Api {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_tuple("Api").field(&self.server).finish()
    }
}

struct Answer {
    status: StatusCode,
    /// Null unless it is a JSON object.
    body: Value,
    if_lost: ErrorKind,
    is_put_off: bool,
}

impl Answer {
    /// The body of a success. Anything else is the error `failure`, with the server's reason.
    fn into_body(self, failure: fmt::Arguments<'_>) -> Result<Value> {
        let kind = match self.status.as_u16() {
            200..300 if self.body.is_object() => return Ok(self.body),
            401 | 403 => ErrorKind::PermissionDenied,
            404 => ErrorKind::Config,
            409 => ErrorKind::Conflict,
            400 | 422 => ErrorKind::InvalidInput,
            413 => ErrorKind::TooLarge,
            429 => ErrorKind::Unavailable,
            500.. => self.if_lost,
            _ => ErrorKind::Other,
        };
        let reason = match text(&self.body, "/message") {
            "" => format!("the server answered {}, and not as an API server does", self.status),
            message => message.to_owned(),
        };
        Err(Error::new(kind, failure.to_string()).with_source(reason))
    }
}
