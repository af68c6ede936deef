//! The families of routes, and what is done for every request of each.

use std::sync::Arc;

use async_trait::async_trait;
use axum::Router;
use axum::body::Body;
use axum::extract::Request;
use axum::http::header::AUTHORIZATION;
use axum::http::request::Parts;
use axum::response::{IntoResponse, Response};
use axum::routing::any;
use tokio::time::Instant;
use tracing::Instrument;
use tracing::field::Empty;

use super::StateApi;
use super::caller::Caller;
use crate::bounds::connections::Visit;
use crate::bounds::guesses::WrongSecret;
use crate::wire::refusal::Refusal;

/// Routes that speak one protocol.
#[async_trait]
pub(crate) trait Family: Send + Sync {
    /// The paths that it takes, as axum writes them.
    fn paths(&self) -> &'static [&'static str];

    /// The method and the path of each route.
    fn routes(&self) -> Vec<(&'static str, &'static str)>;

    async fn answer(&self, caller: &Caller<'_>, body: Body) -> Result<Response, Refusal>;

    /// Whether a browser may follow a link to it from a page of another site.
    fn admits_links(&self) -> bool {
        false
    }

    /// A refusal in the form that the family's clients read.
    fn refuse(&self, _head: &Parts, refusal: Refusal) -> Response {
        refusal.into_response()
    }
}

/// Which routers have a family.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub(crate) enum Mount {
    /// Every router. No other route can shadow it: tofu would take that one's answer for a state.
    Firmly,
    /// Every router.
    Always,
    /// Only the router with everything, since a service may have such paths of its own.
    WithEverything,
}

pub(super) fn families() -> Vec<(Mount, Arc<dyn Family>)> {
    vec![
        (Mount::Firmly, Arc::new(super::dispatch::States)),
        (Mount::Always, Arc::new(super::native::Native::default())),
        (Mount::WithEverything, Arc::new(super::workspaces::Workspaces)),
        //
        (Mount::WithEverything, Arc::new(super::pages::Pages)),
        //
        (Mount::WithEverything, Arc::new(super::metrics::Scrape)),
    ]
}

pub(super) fn router<S>(api: &StateApi, mounts: &[Mount]) -> Router<S>
where
    S: Clone + Send + Sync + 'static,
{
    let mut router = Router::new();
    for (_, family) in families().into_iter().filter(|(mount, _)| mounts.contains(mount)) {
        let (paths, shared) = (family.paths(), Arc::new((api.clone(), family)));
        let handler = any(move |request: Request| {
            let shared = shared.clone();
            async move {
                let (head, body) = request.into_parts();
                let (api, family) = &*shared;
                let authorizer = api.authorizer.as_deref();
                let caller = Caller::judged_by(authorizer, api, &head, family.admits_links());
                answer(api, &**family, &head, caller, body).await
            }
        });
        router = paths.iter().fold(router, |router, path| router.route(path, handler.clone()));
    }
    router
}

pub(super) async fn answer(
    api: &StateApi,
    family: &dyn Family,
    head: &Parts,
    caller: Result<Caller<'_>, Refusal>,
    body: Body,
) -> Response {
    let start = Instant::now();
    // The address as sent stays out of the log, in case it holds a token.
    let span = tracing::info_span!("request", route = Empty, key = Empty, operator = Empty);
    let (outcome, route) = match caller {
        Ok(caller) => {
            let outcome = family.answer(&caller, body).instrument(span.clone()).await;
            (outcome, caller.route_taken())
        }
        Err(refusal) => (Err(refusal), None),
    };
    span.in_scope(|| log(head, &outcome));
    let response = outcome.unwrap_or_else(|refusal| {
        let is_guess = refusal.is_for_wrong_secret();
        let mut response = family.refuse(head, refusal);
        if is_guess {
            response.extensions_mut().insert(WrongSecret);
        }
        response
    });
    api.metrics.record(&head.method, route, response.status(), start.elapsed());
    // A `Server` slows the guesses at all its routes itself.
    if head.extensions.get::<Arc<Visit>>().is_some() {
        return response;
    }
    api.guesses.slow(head.headers.contains_key(AUTHORIZATION), None, response).await
}

fn log(head: &Parts, outcome: &Result<Response, Refusal>) {
    match outcome {
        Ok(response) if head.method.is_safe() => {
            tracing::debug!(status = response.status().as_u16(), "answered");
        }
        Ok(response) => tracing::info!(status = response.status().as_u16(), "answered"),
        Err(refusal) => tracing::info!(status = refusal.status().as_u16(), "refused: {refusal}"),
    }
}
