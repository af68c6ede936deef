//! Counts for Prometheus. Every label's value comes from this program, and none from a request.

use std::sync::LazyLock;
use std::time::Duration;

use async_trait::async_trait;
use axum::body::Body;
use axum::http::header::{CACHE_CONTROL, CONTENT_TYPE};
use axum::http::{Method, StatusCode};
use axum::response::{IntoResponse, Response};
use prometheus_client::encoding::{EncodeLabelSet, text};
use prometheus_client::metrics::counter::{ConstCounter, Counter};
use prometheus_client::metrics::family::Family as Labelled;
use prometheus_client::metrics::gauge::ConstGauge;
use prometheus_client::metrics::histogram::Histogram;
use prometheus_client::registry::Registry;

use super::caller::Caller;
use super::family::Family;
use crate::AccessRequest;
use crate::wire::refusal::Refusal;
use crate::wire::table::RouteTable;

const PATH: &str = "/metrics";
const FORMAT: &str = "application/openmetrics-text; version=1.0.0; charset=utf-8";
const METHODS: [&str; 8] = ["GET", "HEAD", "POST", "PUT", "PATCH", "DELETE", "LOCK", "UNLOCK"];
const SECONDS: [f64; 10] = [0.001, 0.005, 0.01, 0.025, 0.1, 0.25, 1.0, 2.5, 10.0, 60.0];

static TABLE: LazyLock<RouteTable<()>> = LazyLock::new(|| RouteTable::new([("GET", PATH, ())]));

#[derive(Clone, Debug, EncodeLabelSet, Eq, Hash, PartialEq)]
struct Asked {
    method: &'static str,
    route: &'static str,
}

#[derive(Clone, Debug, EncodeLabelSet, Eq, Hash, PartialEq)]
struct Answered {
    method: &'static str,
    route: &'static str,
    status: u16,
}

pub(super) struct Metrics {
    requests: Labelled<Answered, Counter>,
    durations: Labelled<Asked, Histogram, fn() -> Histogram>,
}

impl Metrics {
    pub(super) fn new() -> Self {
        let histogram: fn() -> Histogram = || Histogram::new(SECONDS);
        Self { requests: Labelled::default(), durations: Labelled::new_with_constructor(histogram) }
    }

    pub(super) fn record(
        &self,
        method: &Method,
        route: Option<&'static str>,
        status: StatusCode,
        time: Duration,
    ) {
        let method = METHODS.into_iter().find(|name| *name == method.as_str()).unwrap_or("other");
        let route = route.unwrap_or("other");
        self.requests.get_or_create(&Answered { method, route, status: status.as_u16() }).inc();
        self.durations.get_or_create(&Asked { method, route }).observe(time.as_secs_f64());
    }
}

/// The route that Prometheus asks.
pub(super) struct Scrape;

#[async_trait]
impl Family for Scrape {
    fn paths(&self) -> &'static [&'static str] {
        &[PATH]
    }

    fn routes(&self) -> Vec<(&'static str, &'static str)> {
        vec![("GET", PATH)]
    }

    async fn answer(&self, caller: &Caller<'_>, _: Body) -> Result<Response, Refusal> {
        caller.route(&TABLE)?;
        caller.ask(AccessRequest::metrics()).await?;
        let mut body = String::new();
        text::encode(&mut body, &registry(caller)).map_err(Refusal::internal)?;
        Ok(([(CONTENT_TYPE, FORMAT), (CACHE_CONTROL, "no-store")], body).into_response())
    }
}

fn registry(caller: &Caller<'_>) -> Registry {
    let (api, mut registry) = (caller.api, Registry::with_prefix("infrastate"));
    registry.register("requests", "Requests answered", api.metrics.requests.clone());
    let help = "Time until the answer began";
    registry.register("request_duration_seconds", help, api.metrics.durations.clone());
    registry.register("wrong_tokens", "Tokens refused", ConstCounter::new(api.guesses.count()));

    let mut gauge = |name: &str, help: &str, value: u64| {
        registry.register(name, help, ConstGauge::new(i64::try_from(value).unwrap_or(i64::MAX)));
    };
    let (reserved, waiting) = api.readers.memory.usage();
    gauge("read_memory_bytes", "Memory that readers have reserved", reserved);
    gauge("read_memory_limit_bytes", "The readers' budget", api.readers.memory.budget());
    gauge("reads_waiting", "Reads that wait for memory", waiting as u64);
    if let Some(seats) = caller.visit().map(|visit| visit.seats()) {
        gauge("connections", "Open connections", seats.taken() as u64);
        gauge("connections_limit", "The most connections served at once", seats.limit() as u64);
    }
    registry
}
