//! Serves any storage to unmodified OpenTofu and Terraform, as their `http` backend.
//!
//! # Run a server
//!
//! A [`StateApi`] is the routes over one storage, behind an [`Authorizer`]. A [`Server`] puts it on a
//! port:
//!
//! ```
//! use infrastate_http::{Grant, Role, Server, StateApi, TokenTable};
//! use infrastate_storage::{Engine, MemoryStore};
//!
//! # #[tokio::main(flavor = "current_thread")]
//! # async fn main() -> Result<(), Box<dyn std::error::Error>> {
//! # let (ci_token, stop) = ("example", async {});
//! let tokens = TokenTable::new()
//!     .with_token("ci", ci_token, [Grant::new(Role::Write).with_project("shop")])?;
//! let api = StateApi::new(Engine::new(MemoryStore::new()), tokens).with_require_lock(true);
//!
//! let server = Server::bind("127.0.0.1:0".parse()?, api).await?;
//! println!("address = \"{}/states/shop/prod\"", server.url());
//! server.run(stop).await?;
//! # Ok(()) }
//! ```
//!
//! Servers keep nothing of their own, so any number of them can share one database or bucket.
//!
//! # Decide who may do what
//!
//! A [`TokenTable`] gives each token [`Grant`]s: a [`Role`] on a tenant or a project. A [`TokenFile`]
//! follows a file of them as it changes. For your own identity system, implement [`Authorizer`], which has an example.
//!
//! # Mount the routes in your own service
//!
//! ```
//! # #[cfg(feature = "axum-08")] {
//! use infrastate_http::{StateApi, TokenTable};
//! use infrastate_storage::{Engine, MemoryStore};
//!
//! let api = StateApi::new(Engine::new(MemoryStore::new()), TokenTable::new());
//! let service: axum::Router = axum::Router::new().nest("/tofu", api.into_router());
//! # }
//! ```
//!
//! # Features
//!
//! - `axum-08`: `StateApi::into_router` and `into_full_router`, to mount the routes in an axum 0.8
//!   service of your own, and `Server::with_routes`, to serve yours beside them.
//!   The module `routes` helps to write those.
//! - `tls`: `Server::with_tls`, on rustls and ring. It installs no global provider.
//!
//! Everything here runs on the caller's tokio runtime, which needs I/O and timers enabled.
#![cfg_attr(docsrs, feature(doc_cfg))]

mod access;
mod api;
mod bounds;
mod error;
mod followed;
#[cfg(feature = "axum-08")]
pub mod routes;
mod server;
#[cfg_attr(not(feature = "axum-08"), allow(dead_code, unreachable_pub))]
mod wire;

pub use async_trait::async_trait;

pub use access::{
    AccessRequest, Action, Authorizer, Credentials, Decision, Grant, Role, TokenFile, TokenTable,
};
pub use api::StateApi;
pub use api::rows::StateRow;
pub use error::{Error, ErrorKind, Result};
pub use server::Server;
#[cfg(feature = "tls")]
pub use server::tls::Tls;
