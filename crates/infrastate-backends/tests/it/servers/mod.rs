//! The backends `postgres`, `mysql` and `s3`.

mod bucket;
mod config;
mod conformance;
mod database;
pub(crate) mod mock_s3;
mod outages;
mod sealing;
mod silence;
mod tables;
mod tls;
mod watching;

use std::sync::Arc;

use infrastate_model::StateQuery;
use infrastate_storage::{Bytes, Error, ErrorKind, Key, ReadOptions, StateStorage, WriteOptions};
use infrastate_test_support::services;

/// Makes two tests of each function that takes a [`database::Product`].
macro_rules! on_both_databases {
    ($($test:ident),* $(,)?) => {$(
        mod $test {
            use crate::servers::database::Product;

            #[tokio::test(flavor = "multi_thread")]
            #[ignore = "needs PostgreSQL"]
            async fn postgres() {
                super::$test(Product::Postgres).await;
            }

            #[tokio::test(flavor = "multi_thread")]
            #[ignore = "needs MySQL"]
            async fn mysql() {
                infrastate_backends::mysql::install_tls_provider();
                super::$test(Product::Mysql).await;
            }
        }
    )*};
}
use on_both_databases;

const KEYRING: &str = "5f5f5f5f5f5f5f5f5f5f5f5f5f5f5f5f5f5f5f5f5f5f5f5f5f5f5f5f5f5f5f5f";

async fn open(url: &str) -> Arc<dyn StateStorage> {
    infrastate_backends::registry().open(url).await.unwrap()
}

/// Opening `url` must fail with `kind`, and say `text`.
async fn refused(url: &str, kind: ErrorKind, text: &str) -> Error {
    let error = infrastate_backends::registry().open(url).await.expect_err(url);
    assert!(error.kind() == kind && error.to_string().contains(text), "{url}: {error:?}");
    error
}

/// A new prefix in the shared bucket.
fn bucket_url() -> String {
    services::s3_url(&services::s3_endpoint(), &services::unique("records-"))
}

fn key(stack: &str) -> Key {
    Key::state(StateQuery::new("shop", stack).unwrap())
}

fn state(serial: u64) -> Bytes {
    format!(r#"{{"version": 4, "serial": {serial}, "lineage": "one", "resources": []}}"#).into()
}

async fn write(storage: &dyn StateStorage, key: &Key, serial: u64) {
    storage.write(key, state(serial), WriteOptions::new()).await.unwrap();
}

async fn read(storage: &dyn StateStorage, key: &Key) -> Option<Bytes> {
    storage.read(key, ReadOptions::new()).await.unwrap().map(|document| document.into_bytes())
}

/// Bytes that do not compress.
fn noise(length: usize) -> Vec<u8> {
    let mut word = 0x9e37_79b9_7f4a_7c15_u64;
    let mut bytes = Vec::with_capacity(length + 8);
    while bytes.len() < length {
        word ^= word << 13;
        word ^= word >> 7;
        word ^= word << 17;
        bytes.extend_from_slice(&word.to_le_bytes());
    }
    bytes.truncate(length);
    bytes
}
