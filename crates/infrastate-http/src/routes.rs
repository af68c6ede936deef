//! Tools for routes of your own that stand beside a [`StateApi`](crate::StateApi).
//!
//! With them, your routes ask the same authorizer, put the same bounds on a body, and refuse a
//! request in the same form. This route answers only callers who may read the state `shop/prod`:
//!
//! ```
//! use axum::extract::{Request, State};
//! use axum::http::StatusCode;
//! use axum::response::Response;
//! use infrastate_http::routes::{self, Refusal};
//! use infrastate_http::{Action, StateApi};
//! use infrastate_model::StateQuery;
//! use infrastate_storage::Key;
//!
//! async fn whoami(State(api): State<StateApi>, request: Request) -> Result<Response, Refusal> {
//!     let (head, _body) = request.into_parts();
//!     let key = Key::state(StateQuery::new("shop", "prod").map_err(Refusal::internal)?);
//!     let operator = routes::authorize(&api, &head, Action::Read, &key).await?;
//!     routes::json(StatusCode::OK, &operator)
//! }
//!
//! fn router(api: StateApi) -> axum::Router {
//!     axum::Router::new().route("/whoami", axum::routing::get(whoami)).with_state(api)
//! }
//! ```
//!
//! Give the router to [`Server::with_routes`](crate::Server::with_routes), or merge it into your own
//! service.

pub use crate::api::own_routes::{
    INSTANCES_PROJECT, authorize, authorize_listing, may, parameters, read_body, serve_state,
};
pub use crate::wire::address::Parameters;
pub use crate::wire::refusal::Refusal;
pub use crate::wire::reply::json;
pub use crate::wire::table::{Matched, RouteTable};
