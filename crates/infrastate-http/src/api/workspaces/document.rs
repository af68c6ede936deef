//! JSON:API, the form of this family's bodies and queries.

use std::collections::BTreeMap;

use axum::body::Body;
use axum::http::header::CONTENT_TYPE;
use axum::http::{HeaderValue, StatusCode};
use axum::response::Response;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::api::caller::Caller;
use crate::wire::refusal::Refusal;
use crate::wire::reply::raw_json;

/// The most bytes in a request that holds no state.
pub(super) const SMALL_BODY: u64 = 64 << 10;

/// Both the usual size and the largest, since every page costs a whole listing.
const PAGE_SIZE: usize = 1000;

#[derive(Deserialize, Serialize)]
pub(super) struct Document<T> {
    pub(super) data: T,
}

pub(super) fn reply(status: StatusCode, data: impl Serialize) -> Result<Response, Refusal> {
    Ok(respond(status, serde_json::to_string(&Document { data }).map_err(Refusal::internal)?))
}

pub(super) fn refusal(refusal: &Refusal) -> Response {
    // The clients repeat a request after any 5xx, for minutes.
    let status = match refusal.code() {
        "unsupported" | "unreadable" => StatusCode::UNPROCESSABLE_ENTITY,
        "locked" => StatusCode::CONFLICT,
        _ => refusal.status(),
    };
    let error =
        json!({"status": status.as_str(), "code": refusal.code(), "title": refusal.message()});
    let mut response = respond(status, json!({"errors": [error]}).to_string());
    response.headers_mut().extend(refusal.headers());
    response
}

fn respond(status: StatusCode, body: String) -> Response {
    labelled(raw_json(status, body))
}

/// `response`, with the headers of this API.
pub(super) fn labelled(mut response: Response) -> Response {
    let headers = response.headers_mut();
    headers.insert(CONTENT_TYPE, HeaderValue::from_static("application/vnd.api+json"));
    // Without it, `cloud` saves nothing until an apply ends, and a killed run loses all it made.
    headers.insert("x-terraform-snapshot-interval", HeaderValue::from_static("20"));
    response
}

/// A 422.
pub(super) fn invalid(message: impl Into<String>) -> Refusal {
    Refusal::new(StatusCode::UNPROCESSABLE_ENTITY, "invalid", message)
}

/// The refusal names only the place, since the cause may quote a secret.
pub(super) fn parse<'a, T: Deserialize<'a>>(body: &'a [u8]) -> Result<T, Refusal> {
    serde_json::from_slice(body).map_err(|error| {
        let (line, column) = (error.line(), error.column());
        let fault = if error.is_data() { "a member is missing or wrong" } else { "it is not JSON" };
        Refusal::bad_request(format!("cannot read the body at {line}:{column}: {fault}"))
    })
}

/// The `data` of a request that holds no state.
pub(super) async fn receive<T: DeserializeOwned>(
    caller: &Caller<'_>,
    body: Body,
) -> Result<T, Refusal> {
    Ok(parse::<Document<T>>(&caller.small_body(body, SMALL_BODY).await?)?.data)
}

/// The parameters of a listing that have not been taken yet.
pub(super) struct Query(BTreeMap<String, String>);

impl Query {
    pub(super) fn of(caller: &Caller<'_>) -> Self {
        let query = caller.head.uri.query().unwrap_or_default();
        Self(form_urlencoded::parse(query.as_bytes()).into_owned().collect())
    }

    pub(super) fn take(&mut self, name: &str) -> Option<String> {
        self.0.remove(name).filter(|value| !value.is_empty())
    }

    pub(super) fn require(&mut self, name: &str) -> Result<String, Refusal> {
        let missing = || Refusal::bad_request(format!("the parameter `{name}` is missing"));
        self.take(name).ok_or_else(missing)
    }

    /// Refuses whatever else is left, since a filter that is ignored gives a wrong list.
    pub(super) fn into_page(mut self) -> Result<Page, Refusal> {
        let mut count = |name: &str, default| match self.take(name).map(|text| text.parse()) {
            None => Ok(default),
            Some(Ok(number @ 1..)) => Ok(number),
            Some(_) => Err(Refusal::bad_request(format!("`{name}` is a number, counted from 1"))),
        };
        let number: usize = count("page[number]", 1)?;
        let size = count("page[size]", PAGE_SIZE)?.min(PAGE_SIZE);
        if self.0.is_empty() {
            return Ok(Page { number, size });
        }
        Err(Refusal::bad_request("the query has a parameter that this route does not take"))
    }
}

pub(super) struct Page {
    number: usize,
    size: usize,
}

impl Page {
    /// The items that are on this page.
    pub(super) fn of<T>(&self, all: Vec<T>) -> Vec<T> {
        all.into_iter().skip((self.number - 1).saturating_mul(self.size)).take(self.size).collect()
    }

    pub(super) fn reply(&self, items: Vec<Value>, total: usize) -> Response {
        let (number, pages) = (self.number, total.div_ceil(self.size).max(1));
        let pagination = json!({
            "current-page": number,
            "page-size": self.size,
            "prev-page": (number > 1).then(|| number - 1),
            "next-page": (number < pages).then(|| number + 1),
            "total-pages": pages,
            "total-count": total,
        });
        let document = json!({"data": items, "meta": {"pagination": pagination}});
        respond(StatusCode::OK, document.to_string())
    }

    pub(super) fn reply_from(&self, all: Vec<Value>) -> Response {
        let total = all.len();
        self.reply(self.of(all), total)
    }
}
