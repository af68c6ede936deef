//! URLs, schemas and the registry.

use std::collections::BTreeMap;
use std::sync::Arc;

use infrastate_cty::Value;
use infrastate_model::State;
use infrastate_storage::backend::{
    Backend, BackendUrl, ConfigSchema, OpenOptions, Registry, Secret,
};
use infrastate_storage::{Capability, ErrorKind, Result, StateStorage, async_trait};
use infrastate_test_support::seeded;
use insta::assert_snapshot;
use proptest::prelude::*;

use crate::{memory, query};

#[derive(schemars::JsonSchema)]
#[allow(dead_code)]
struct Config {
    /// The server.
    host: String,
    /// Where it
    /// listens.
    port: Option<u16>,
    /// What to say at the door.
    password: Option<Secret>,
}

/// Knows nothing of `read_only`.
struct Plain;

#[async_trait]
impl Backend for Plain {
    fn config_schema(&self) -> ConfigSchema {
        ConfigSchema::default()
    }

    async fn configure(&mut self, config: Value) -> Result<()> {
        self.config_schema().check(&config).map(drop)
    }

    fn state_storage(&self) -> Result<Arc<dyn StateStorage>> {
        Ok(Arc::new(memory()))
    }
}

#[test]
fn a_schema_describes_converts_and_hides() {
    let schema = ConfigSchema::of::<Config>();
    let rows = schema.attributes().map(|each| {
        format!(
            "{} {} {} {}\n",
            each.name(),
            each.is_required(),
            each.is_secret(),
            each.description()
        )
    });
    assert_snapshot!(format!("{}\n{}", schema.ty(), rows.collect::<String>()), @"
    object({host = string, password = optional(string), port = optional(number)})
    host true false The server.
    password false true What to say at the door.
    port false false Where it listens.
    ");

    let check = |json: &str| schema.check(&Value::from_json(json).unwrap());
    let checked = check(r#"{"host": "e\u0301", "port": "5432", "password": "hunter2"}"#).unwrap();
    assert_eq!(checked.get("host").unwrap().as_str(), Some("e\u{301}"));
    assert_eq!(checked.get("port").unwrap().as_u64(), Some(5432));
    assert!(!format!("{checked:?}").contains("hunter2"));
    assert_snapshot!(check(r#"{"host": null}"#).unwrap_err(), @r#"the config attribute "host" is required. The server."#);
    assert_snapshot!(check(r#"{"host": "h", "colour": 1}"#).unwrap_err(), @r#"unknown config attribute "colour"; the choices are host, password, port"#);
    assert_snapshot!(check(r#""h""#).unwrap_err(), @"a configuration is an object, and not a string");
}

#[test]
fn an_attribute_with_a_secret_anywhere_within_is_secret() {
    #[derive(schemars::JsonSchema)]
    #[allow(dead_code)]
    struct Nested {
        headers: BTreeMap<String, Secret>,
        labels: BTreeMap<String, String>,
        replicas: Option<Vec<Config>>,
    }
    let schema = ConfigSchema::of::<Nested>();
    let secret = schema.attributes().filter(|each| each.is_secret()).map(|each| each.name());
    assert_eq!(secret.collect::<Vec<_>>(), ["headers", "replicas"]);

    let config = Value::from_json(r#"{"headers": {"x-key": "hunter2"}, "labels": {}}"#).unwrap();
    assert!(!format!("{:?}", schema.check(&config).unwrap()).contains("hunter2"));
}

#[test]
fn a_server_address_is_taken_apart() {
    let url: BackendUrl = "DB://al%40ice:p%2Fw@rd@[::1]:5432/my%20db?a=b".parse().unwrap();
    let server = url.server().unwrap();
    assert_eq!(server.password.as_ref().unwrap().expose(), "p/w@rd");
    assert_snapshot!(format!("{url:?} {server:?}"), @r#"BackendUrl { scheme: "db", .. } ServerAddress { user: Some("al@ice"), password: Some((secret)), host: Some("::1"), port: Some(5432), path: Some("my db") }"#);
}

#[tokio::test]
async fn any_backend_opens_read_only() {
    let registry = Registry::new().with_backend("plain", || Plain);
    for scheme in ["memory:", "plain:"] {
        let by_url = registry.open(&format!("{scheme}?read_only=true")).await.unwrap();
        let by_option = registry.open_with(scheme, OpenOptions::new().with_read_only(true)).await;
        let (url, options) = (format!("{scheme}?read_only"), OpenOptions::new());
        let not_lifted = registry.open_with(&url, options.with_read_only(false)).await;
        for storage in [by_url, by_option.unwrap(), not_lifted.unwrap()] {
            assert!(!storage.capabilities().has(Capability::Write));
            let refusal = storage.apply(&State::new(&query())).await.unwrap_err();
            assert_eq!(refusal.kind(), ErrorKind::ReadOnly);
        }
        registry.open(scheme).await.unwrap().apply(&State::new(&query())).await.unwrap();
    }
}

#[tokio::test]
async fn the_tail_of_a_secret_is_not_named_as_an_unknown_attribute() {
    let error = Registry::new().open("memory:?keyring=ab&hunter2").await.unwrap_err().to_string();
    assert!(error.contains("%26") && !error.contains("hunter2"), "{error}");
}

proptest! {
    #![proptest_config(seeded(500))]

    #[test]
    fn a_password_that_was_not_escaped_is_never_repeated(marks in "[/?#&:@%\\[\\]]{0,3}") {
        let text = format!("db://user:hunter{marks}hunter@host:1/db?a=b");
        let shown = match text.parse::<BackendUrl>().and_then(|url| url.server()) {
            Ok(server) => format!("{server:?}"),
            Err(error) => format!("{error:?}"),
        };
        prop_assert!(!shown.contains("hunter"), "{shown}");
    }
}
