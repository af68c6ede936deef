//! The configuration that Pulumi is given: the stack's own file, with the unit's values on top.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use infrastate_cty::Value;
use infrastate_model::pulumi::{Checkpoint, PassphraseKey};

use super::arguments::{Overlay, whole_key};
use super::export::cloud_key;
use super::project_file::read_document;
use super::session::{Call, Session};
use super::yaml::Node;
use crate::program::blocking;
use crate::program::files::write_private;
use crate::{Error, Result};

const SALT: &str = "encryptionsalt";
const PROVIDER: &str = "secretsprovider";
const DATA_KEY: &str = "encryptedkey";
/// In a name that ends in `.json`, Pulumi would round integers.
const FILE: &str = "config.yaml";

/// The keys of a `Pulumi.STACK.yaml`.
#[derive(Clone, Default)]
pub(super) struct Config(BTreeMap<String, Node>);

impl Config {
    /// The user's own.
    pub(super) async fn of(session: &Session) -> Result<Self> {
        match &session.target.file {
            Some(file) => Self::read(file.stack_file(&session.target.stack)).await,
            None => Ok(Self::default()),
        }
    }

    async fn read(path: PathBuf) -> Result<Self> {
        blocking(move || match read_document(&path)?.map(|(it, source)| Node::of(&it, &source)) {
            None => Ok(Self::default()),
            Some(Node::Map(keys)) => Ok(Self(keys)),
            Some(_) => Err(Error::failed(format_args!("{} is not a mapping", path.display()))),
        })
        .await
    }

    fn text(&self, key: &str) -> Option<&str> {
        self.0.get(key)?.as_text().filter(|text| !matches!(*text, "" | "null"))
    }

    /// The URL of a secrets provider that takes no passphrase.
    pub(super) fn provider(&self) -> Option<&str> {
        self.text(PROVIDER).filter(|name| !matches!(*name, "default" | "passphrase"))
    }

    /// Whether it takes values from a service's environments.
    pub(super) fn has_environment(&self) -> bool {
        self.0.contains_key("environment")
    }

    pub(super) fn has_salt(&self) -> bool {
        self.text(SALT).is_some()
    }

    pub(super) fn to_yaml(&self) -> String {
        let line = |(key, value): (&String, _)| format!("{}: {value}\n", Node::Text(key.clone()));
        self.0.iter().map(line).collect()
    }

    /// Writes it with `overlay` among the session's files, and returns the path. No secret is in clear.
    pub(super) async fn write(
        mut self,
        session: &Session,
        state: Option<&Checkpoint>,
        mut overlay: Overlay,
    ) -> Result<PathBuf> {
        state.into_iter().for_each(|state| self.keep_key_of(state));
        let secrets: Vec<_> = overlay.values_mut().flatten().flat_map(Node::secrets).collect();
        let key = if secrets.is_empty() { None } else { self.make_key(session).await? };
        for secret in secrets {
            let Node::Secret(text) = secret else { continue };
            *secret = match &key {
                Some(key) => Node::secure(key.encrypt(text)?),
                None => self.encrypt_with_pulumi(session, text).await?,
            };
        }

        let mut values = match self.0.remove("config") {
            Some(Node::Map(values)) => values,
            Some(Node::Plain(text)) if text == "null" => BTreeMap::new(),
            Some(_) => return Err(Error::failed("`config` in its stack's file is not a mapping")),
            None => BTreeMap::new(),
        };
        values.retain(|key, _| !overlay.contains_key(&whole_key(key, &session.target.project)));
        values.extend(overlay.into_iter().filter_map(|(key, node)| Some((key, node?))));
        self.0.insert("config".into(), Node::Map(values));
        self.save(&session.work(FILE)).await
    }

    async fn save(&self, path: &Path) -> Result<PathBuf> {
        let (path, text) = (path.to_owned(), self.to_yaml());
        blocking(move || write_private(&path, text.as_bytes()).map(|_| path)).await
    }

    /// With a file that names no key, Pulumi would make a new one for the state at every run.
    fn keep_key_of(&mut self, state: &Checkpoint) {
        if self.has_salt() || self.text(DATA_KEY).is_some() {
            return;
        }
        if let Some(salt) = state.salt().filter(|_| self.provider().is_none()) {
            self.0.insert(SALT.into(), Node::Text(salt.into()));
        } else if let Some((url, key)) = cloud_key(state)
            && self.provider().is_none_or(|own| own == url)
        {
            self.0.extend([(PROVIDER.into(), Node::Text(url)), (DATA_KEY.into(), Node::Text(key))]);
        }
    }

    /// `None` if only Pulumi can encrypt for this stack.
    async fn make_key(&mut self, session: &Session) -> Result<Option<PassphraseKey>> {
        if self.has_salt() || self.provider().is_some() || session.target.backend.is_service() {
            return self.key(session).await;
        }
        let Some(passphrase) = session.passphrase.clone() else { return Ok(None) };
        let key = blocking(move || Ok(PassphraseKey::generate(&passphrase)?)).await?;
        self.0.insert(SALT.into(), Node::Text(key.salt().into()));
        Ok(Some(key))
    }

    async fn key(&self, session: &Session) -> Result<Option<PassphraseKey>> {
        let salt = self.text(SALT).filter(|_| self.provider().is_none()).map(str::to_owned);
        let Some((keys, salt)) = session.keys.clone().zip(salt) else { return Ok(None) };
        blocking(move || Ok(Some(keys.key(&salt)?))).await
    }

    /// The secret goes through a pipe. If Pulumi makes a key for it, that key is kept.
    async fn encrypt_with_pulumi(&mut self, session: &Session, secret: &str) -> Result<Node> {
        let is_of_key = |(name, _): &(String, Node)| [SALT, PROVIDER, DATA_KEY].contains(&&**name);
        let alone = Self(self.0.clone().into_iter().filter(is_of_key).collect());
        let path = alone.save(&session.work("secret.yaml")).await?;
        let call = Call::new("config set").with(["infrastate:secret", "--secret"]);
        let call = call.with([session.stack_flag()]).with(["--config-file"]).with([&path]);
        // Pulumi takes one line ending off.
        let ending = if cfg!(windows) { "\r\n" } else { "\n" };
        session.ask(call.with_input(format!("{secret}{ending}"))).await?;

        let Self(mut written) = Self::read(path).await?;
        let sealed = match written.remove("config") {
            Some(Node::Map(values)) => values.into_values().next(),
            _ => None,
        };
        self.0.extend(written.into_iter().filter(is_of_key));
        sealed.ok_or_else(|| Error::failed("pulumi config set stored no secret"))
    }
}

/// What was [written](Config::write), as Pulumi has left it, and the key of its passphrase.
pub(super) async fn written(session: &Session) -> Result<(Value, Option<PassphraseKey>)> {
    let config = Config::read(session.work(FILE)).await?;
    Ok((Value::from_yaml(config.to_yaml())?, config.key(session).await?))
}
