//! A key from a program.

use std::collections::BTreeMap;

use async_trait::async_trait;
use infrastate_storage::{Error, ErrorKind, Result};
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use super::{Binary, KeyProvider, Settings, Site, from_json, to_json};
use crate::directory::encryption::program::{Program, SHORT_ANSWER};

pub(super) struct External(Program);

#[derive(Default, Deserialize, Serialize)]
struct Metadata {
    external_data: Option<BTreeMap<String, Box<RawValue>>>,
}

#[derive(Deserialize)]
struct Answer {
    keys: Keys,
    meta: Option<Metadata>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Keys {
    encryption_key: Binary,
    decryption_key: Binary,
}

impl External {
    pub(super) fn new(mut settings: Settings) -> Result<Self> {
        let program = Program::new(&mut settings, "command", "OpenTofu-External-Key-Provider")?;
        settings.finish().map(|()| Self(program))
    }
}

#[async_trait]
impl KeyProvider for External {
    async fn generate(&self, site: &Site, _: Binary) -> Result<(Binary, Vec<u8>)> {
        let answer: Answer = self.0.ask(site, &Metadata::default(), SHORT_ANSWER).await?;
        let key = given("encryption_key", answer.keys.encryption_key)?;
        Ok((key, to_json(&answer.meta.unwrap_or_default())?))
    }

    async fn recover(&self, site: &Site, _: Binary, metadata: &[u8]) -> Result<Binary> {
        let metadata: Metadata = from_json(metadata)?;
        let answer: Answer = self.0.ask(site, &metadata, SHORT_ANSWER).await?;
        given("decryption_key", answer.keys.decryption_key)
    }
}

fn given(name: &str, key: Binary) -> Result<Binary> {
    match key.is_empty() {
        true => Err(Error::new(ErrorKind::Config, format!("its program gave no {name}"))),
        false => Ok(key),
    }
}
