//! The secrets of a checkpoint that are still encrypted, and who can open them.

use std::fmt;

use memchr::memmem;
use serde::Deserialize;

use super::PassphraseKey;
use super::property::{SECRET, SIGNATURE};
use crate::json::{self, Members, Text};
use crate::tofu::Outputs;
use crate::{Error, ErrorKind, Result, value};

const PASSPHRASE: &str = "passphrase";

/// A checkpoint's secrets provider.
#[derive(Clone, Default)]
pub(super) struct Provider {
    pub(super) name: Option<String>,
    pub(super) salt: Option<String>,
}

#[derive(Deserialize)]
struct PassphraseState {
    salt: Option<String>,
}

impl Provider {
    pub(super) fn read(text: &str, deployment: &Members<'_>) -> Result<Self> {
        let Some(provider) = deployment.read::<Members<'_>>(text, "secrets_providers")? else {
            return Ok(Self::default());
        };
        let name: Option<String> = provider.read(text, "type")?;
        let state: Option<PassphraseState> = match name.as_deref() {
            Some(PASSPHRASE) => provider.read(text, "state")?,
            _ => None,
        };
        Ok(Self { name, salt: state.and_then(|state| state.salt) })
    }

    pub(super) fn why_sealed(&self, what: impl fmt::Display) -> Error {
        let (kind, why) = match (self.name.as_deref(), &self.salt) {
            (_, Some(_)) => (ErrorKind::Encrypted, "with a passphrase, and none was given".into()),
            (None | Some(PASSPHRASE), None) => {
                (ErrorKind::Unsupported, "with a key that the checkpoint does not describe".into())
            }
            (Some(name), None) => (
                ErrorKind::Unsupported,
                format!(
                    "with its `{name:.50}` secrets provider, which only Pulumi can ask; read what \
                     `pulumi stack export --show-secrets` prints instead"
                ),
            ),
        };
        Error::new(kind, format_args!("{what} is a secret that Pulumi sealed {why}"))
    }

    pub(super) fn check_open(&self, outputs: &Outputs) -> Result<()> {
        let all = infrastate_cty::Value::object([("output", outputs.to_value())]);
        value::first_sealed(&all).map_or(Ok(()), |path| Err(self.why_sealed(path)))
    }
}

/// The member `ciphertext` of a secret: the tokens of its name and of its value.
type Ciphertext<'a> = (&'a str, &'a str);

/// What has been seen of an object or an array that is still open.
#[derive(Default)]
struct Level<'a> {
    is_secret: bool,
    has_plaintext: bool,
    ciphertext: Option<Ciphertext<'a>>,
}

/// The sealed secrets in `text`, which is well-formed JSON.
fn ciphertexts(text: &str) -> impl Iterator<Item = Ciphertext<'_>> {
    let may_have_any = memmem::find(text.as_bytes(), SECRET.as_bytes()).is_some();
    let (mut levels, mut before) = (Vec::<Level<'_>>::new(), ["", ""]);
    json::tokens(if may_have_any { text } else { "" }).filter_map(move |token| {
        let [name, colon] = before;
        before = [colon, token];
        match token {
            "{" | "[" => levels.push(Level::default()),
            "}" | "]" => {
                return levels.pop().filter(|it| it.is_secret && !it.has_plaintext)?.ciphertext;
            }
            _ if colon == ":" && token.starts_with('"') => {
                let level = levels.last_mut()?;
                match name.trim_matches('"') {
                    SIGNATURE => level.is_secret = token.trim_matches('"') == SECRET,
                    "plaintext" => level.has_plaintext = true,
                    "ciphertext" => level.ciphertext = Some((name, token)),
                    _ => {}
                }
            }
            _ => {}
        }
        None
    })
}

pub(super) fn is_any_in(text: &str) -> bool {
    ciphertexts(text).next().is_some()
}

/// `text` with a `plaintext` in the place of each secret's `ciphertext`.
pub(super) fn open(text: &str, key: &PassphraseKey) -> Result<String> {
    let offset = |part: &str| part.as_ptr().addr() - text.as_ptr().addr();
    let mut found: Vec<_> = ciphertexts(text).collect();
    found.sort_by_key(|(name, _)| offset(name));
    let (mut opened, mut copied) = (String::with_capacity(text.len()), 0);
    for (name, ciphertext) in found {
        let clear = key.decrypt(&Text::from_json(text, ciphertext)?);
        let clear = clear.map_err(|error| json::locate(error, text, ciphertext))?;
        opened.extend([&text[copied..offset(name)], "\"plaintext\": ", &json::string(&clear)]);
        copied = offset(ciphertext) + ciphertext.len();
    }
    Ok(opened + &text[copied..])
}
