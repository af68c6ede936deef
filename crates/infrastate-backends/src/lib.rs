//! The backends of infrastate, one cargo feature each.
//!
//! # Open a URL
//!
//! [`registry`] knows every backend that is compiled in. A URL's query holds config attributes.
//!
//! ```
//! # #[tokio::main(flavor = "current_thread")]
//! # async fn main() -> Result<(), Box<dyn std::error::Error>> {
//! let registry = infrastate_backends::registry();
//! let storage = registry.open("memory:?read_only=true").await?;
//!
//! for attribute in registry.backend("memory")?.config_schema().attributes() {
//!     println!("{}: {}", attribute.name(), attribute.description());
//! }
//! # Ok(()) }
//! ```
//!
//! | Feature | URL | Keeps |
//! |---|---|---|
//! | `sqlite` (default) | `sqlite://state.db` | History, leases and sealed records |
//! | `file` | `file:///var/lib/state` | The same |
//! | `postgres`, `mysql` | `postgres://user@host/database`, `mysql://…` | The same |
//! | `s3` | `s3://bucket/prefix?region=eu-west-1` | The same |
//! | `server-client` | `infrastate+https://host` | Whatever the storage of that infrastate server keeps |
//! | `http` | `https://host/states/{project}/{stack}` | The latest state, on any tofu `http` backend |
//! | `tofu-local` | `tofu+local:///srv/infra` | The latest state, in tofu's own layout and under its lock |
//! | `tofu-pg` | `tofu+pg://user@host/database` | The same |
//! | `tofu-consul` | `tofu+consul://host:8500` | The same |
//! | `tofu-s3` | `tofu+s3://bucket?use_lockfile=true` | The same, and the versions that the store keeps |
//! | `tofu-azurerm` | `tofu+azurerm://account/container` | The same as `tofu-s3` |
//! | `tofu-gcs` | `tofu+gcs://bucket` | The same as `tofu-s3` |
//! | `tofu-tfe` | `tofu+tfe://app.terraform.io` | The workspaces of `remote` and `cloud`, with their state versions |
//! | `pulumi` | `pulumi+file:///DIR`, `pulumi+s3://bucket/prefix` | Pulumi's stacks and their history, under its lock. It writes none |
//!
//! `sqlite-bundled`, also a default, compiles SQLite in. `tofu-local` also brings the module
//! `directory`, which opens whichever backend a checkout was initialised with. `tofu-encryption`
//! adds `directory::encryption`, and the features `key-*` add the key providers that call a service.
//!
//! # Put an engine together yourself
//!
//! The module of each backend with history has its [`RecordStore`](infrastate_storage::record::RecordStore),
//! to wrap or to hand to an [`Engine`](infrastate_storage::Engine). With `object-store-014`, the
//! module `objects` makes one of any `ObjectStore`.
#![cfg_attr(docsrs, feature(doc_cfg))]

#[cfg(feature = "tofu-local")]
pub mod directory;
#[cfg(feature = "file")]
pub mod file;
#[cfg(feature = "mysql")]
pub mod mysql;
#[cfg(feature = "rustls-023")]
pub mod net;
#[cfg(feature = "object-store-014")]
pub mod objects;
#[cfg(feature = "postgres")]
pub mod postgres;
#[cfg(feature = "s3")]
pub mod s3;
#[cfg(feature = "sqlite")]
pub mod sqlite;

#[cfg(feature = "http")]
mod http;
#[cfg(any(feature = "tofu-local", feature = "api-client"))]
#[allow(dead_code, reason = "which callers are built depends on the features")]
mod names;
#[cfg(all(feature = "s3", not(feature = "object-store-014")))]
mod objects;
#[cfg(any(feature = "tofu-azurerm", feature = "tofu-s3"))]
mod peek;
#[cfg(any(feature = "file", feature = "pulumi", feature = "sqlite", feature = "tofu-local"))]
#[allow(dead_code, reason = "which callers are built depends on the features")]
mod private_fs;
#[cfg(feature = "pulumi")]
mod pulumi;
#[cfg(any(feature = "rustls-023", feature = "object-store-014"))]
#[cfg_attr(not(feature = "rustls-023"), allow(dead_code, unreachable_pub))]
mod remote;
#[cfg(any(feature = "file", feature = "sqlite"))]
mod reserve;
#[cfg(feature = "server-client")]
mod server_client;
#[cfg(any(feature = "mysql", feature = "postgres"))]
mod table;
#[cfg(feature = "tofu-azurerm")]
mod tofu_azurerm;
#[cfg(feature = "tofu-consul")]
mod tofu_consul;
#[cfg(feature = "tofu-gcs")]
mod tofu_gcs;
#[cfg(feature = "tofu-local")]
mod tofu_local;
#[cfg(feature = "tofu-pg")]
mod tofu_pg;
#[cfg(feature = "tofu-s3")]
mod tofu_s3;
#[cfg(feature = "tofu-tfe")]
mod tofu_tfe;

use infrastate_storage::backend::Registry;

/// Holds the token for an infrastate server. No program that a backend runs is given it.
#[cfg(any(feature = "reqsign-4", feature = "server-client", feature = "tofu-encryption"))]
const TOKEN_VARIABLE: &str = "INFRASTATE_TOKEN";

/// Each scheme, and the cargo feature that brings it.
const FEATURES: &[(&str, &str)] = &[
    ("file", "file"),
    ("http", "http"),
    ("https", "http"),
    ("infrastate+http", "server-client"),
    ("infrastate+https", "server-client"),
    ("mysql", "mysql"),
    ("postgres", "postgres"),
    ("postgresql", "postgres"),
    ("pulumi+file", "pulumi"),
    ("pulumi+s3", "pulumi"),
    ("s3", "s3"),
    ("sqlite", "sqlite"),
    ("tofu+azurerm", "tofu-azurerm"),
    ("tofu+consul", "tofu-consul"),
    ("tofu+gcs", "tofu-gcs"),
    ("tofu+local", "tofu-local"),
    ("tofu+pg", "tofu-pg"),
    ("tofu+s3", "tofu-s3"),
    ("tofu+tfe", "tofu-tfe"),
];

/// A registry of `memory:` and every backend whose feature is on.
#[allow(clippy::let_and_return, reason = "which line is last depends on the features")]
pub fn registry() -> Registry {
    let registry = Registry::new().with_feature_hints(FEATURES);
    #[cfg(feature = "file")]
    let registry = registry.with_config::<file::Config>("file");
    #[cfg(feature = "http")]
    let registry =
        registry.with_config::<http::Config>("http").with_config::<http::Config>("https");
    #[cfg(feature = "mysql")]
    let registry = registry.with_config::<mysql::Config>("mysql");
    #[cfg(feature = "postgres")]
    let registry = registry
        .with_config::<postgres::Config>("postgres")
        .with_config::<postgres::Config>("postgresql");
    #[cfg(feature = "pulumi")]
    let registry = registry
        .with_config::<pulumi::disk::Config>("pulumi+file")
        .with_config::<pulumi::s3::Config>("pulumi+s3");
    #[cfg(feature = "s3")]
    let registry = registry.with_config::<s3::Config>("s3");
    #[cfg(feature = "server-client")]
    let registry = registry
        .with_config::<server_client::Config>("infrastate+http")
        .with_config::<server_client::Config>("infrastate+https");
    #[cfg(feature = "sqlite")]
    let registry = registry.with_config::<sqlite::Config>("sqlite");
    #[cfg(feature = "tofu-azurerm")]
    let registry = registry.with_config::<tofu_azurerm::Config>("tofu+azurerm");
    #[cfg(feature = "tofu-gcs")]
    let registry = registry.with_config::<tofu_gcs::Config>("tofu+gcs");
    #[cfg(feature = "tofu-local")]
    let registry = registry.with_config::<tofu_local::Config>("tofu+local");
    #[cfg(feature = "tofu-pg")]
    let registry = registry.with_config::<tofu_pg::Config>("tofu+pg");
    #[cfg(feature = "tofu-s3")]
    let registry = registry.with_config::<tofu_s3::Config>("tofu+s3");
    #[cfg(feature = "tofu-consul")]
    let registry = registry.with_config::<tofu_consul::Config>("tofu+consul");
    #[cfg(feature = "tofu-tfe")]
    let registry = registry.with_config::<tofu_tfe::Config>("tofu+tfe");
    registry
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_scheme_that_is_not_compiled_in_names_its_feature() {
        let (all, bare) = (registry(), Registry::new().with_feature_hints(FEATURES));
        for scheme in all.schemes().filter(|scheme| *scheme != "memory") {
            let refusal = bare.backend(scheme).err().map(|error| error.to_string());
            assert!(
                refusal.is_some_and(|text| text.contains("needs the cargo feature")),
                "{scheme}"
            );
        }
    }
}
