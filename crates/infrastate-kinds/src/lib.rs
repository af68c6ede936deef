//! Kubernetes manifests as Rust types: build them, read them, validate them without a cluster,
//! and tell when they are ready. Nothing here does I/O.
//!
//! | Module | Feature | What it holds |
//! |---|---|---|
//! | [`manifest`] | always on | What all kinds share. Start with [`manifest::Kind`]. |
//! | `cnpg` | `cnpg` | CloudNativePG's kinds |
//! | `temporal` | `temporal` | The kinds of Temporal's worker controller |
#![cfg_attr(docsrs, feature(doc_cfg))]
#![cfg_attr(
    not(all(feature = "cnpg", feature = "temporal")),
    allow(dead_code, unused_imports, unused_macros, reason = "each family uses some of `define`")
)]

#[cfg(feature = "cnpg")]
pub mod cnpg;
mod define;
pub mod manifest;
mod schema;
#[cfg(feature = "temporal")]
pub mod temporal;

#[cfg(all(doctest, feature = "cnpg"))]
#[doc = include_str!("../README.md")]
mod readme {}
