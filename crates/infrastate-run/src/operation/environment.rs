//! Secrets that come from the environment, and are never stored.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, PoisonError};

use argon2::{Algorithm, Argon2, Block, Params, Version};
use infrastate_cty::{Path, Step, Value};
use serde::{Deserialize, Serialize};
use tokio::sync::Semaphore;
use uuid::Uuid;

use crate::project::put;
use crate::{Error, ErrorKind, Result};

/// Argon2id's memory in KiB and its passes. Part of the stored format.
const COST: (u32, u32) = (19 << 10, 2);
const HASHES_AT_ONCE: usize = 4;

static TURNS: Semaphore = Semaphore::const_new(HASHES_AT_ONCE);
/// The memory of finished hashes. If it were freed, glibc would keep a copy for each thread.
static SPARE_MEMORY: Mutex<Vec<Vec<Block>>> = Mutex::new(Vec::new());

type Lookup = dyn Fn(&str) -> Option<String> + Send + Sync;

#[derive(Clone, Default)]
pub(super) struct Environment(pub(super) Option<Arc<Lookup>>);

impl Environment {
    /// An empty value is refused, since that is what a secret which failed to load looks like.
    pub(super) fn get(&self, variable: &str) -> Result<String> {
        let why = match self.0.as_ref().map(|lookup| lookup(variable)) {
            Some(Some(value)) if !value.is_empty() => return Ok(value),
            Some(Some(_)) => "is empty",
            Some(None) => "is not set",
            None => "is needed, and the operation was given no environment",
        };
        Err(Error::new(ErrorKind::InvalidValue, format_args!("the variable {variable} {why}")))
    }

    /// Puts each secret into `args`, and returns them.
    pub(super) fn fill(
        &self,
        args: &mut BTreeMap<String, Value>,
        secrets: &[(Path, String)],
    ) -> Result<Vec<String>> {
        let fill = |(path, variable): &(Path, String)| {
            let secret = self.get(variable)?;
            if let [Step::Key(name), rest @ ..] = path.steps()
                && let Some(arg) = args.get_mut(name)
            {
                *arg = put(arg, rest, &Value::from(&secret).sensitive());
            }
            Ok(secret)
        };
        secrets.iter().map(fill).collect()
    }
}

/// Tells whether a unit's secrets have changed, and makes each guess at them slow.
#[derive(Clone, Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
pub(super) struct SecretsHash {
    salt: Uuid,
    argon2id: String,
}

impl SecretsHash {
    /// `None` if there are no secrets.
    pub(super) async fn new(secrets: &[String]) -> Result<Option<Self>> {
        if secrets.is_empty() {
            return Ok(None);
        }
        let salt = Uuid::new_v4();
        Ok(Some(Self { salt, argon2id: hash(secrets, salt).await? }))
    }

    pub(super) async fn matches(stored: Option<&Self>, secrets: &[String]) -> Result<bool> {
        match stored {
            Some(stored) => Ok(hash(secrets, stored.salt).await? == stored.argon2id),
            None => Ok(secrets.is_empty()),
        }
    }
}

async fn hash(secrets: &[String], salt: Uuid) -> Result<String> {
    let password = serde_json::to_vec(secrets).map_err(Error::failed)?;
    let turn = TURNS.acquire().await.map_err(Error::failed)?;
    let hashing = tokio::task::spawn_blocking(move || {
        let spare = || SPARE_MEMORY.lock().unwrap_or_else(PoisonError::into_inner);
        let (mut hash, mut memory) = ([0; 32], spare().pop().unwrap_or_default());
        let params = Params::new(COST.0, COST.1, 1, None)?;
        memory.resize(params.block_count(), Block::new());
        let hashed = Argon2::new(Algorithm::Argon2id, Version::V0x13, params)
            .hash_password_into_with_memory(&password, salt.as_bytes(), &mut hash, &mut memory);
        spare().push(memory);
        drop(turn);
        hashed.map(|()| hex::encode(hash))
    });
    hashing.await.map_err(Error::failed)?.map_err(Error::failed)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn many_hashes_share_a_little_memory_and_do_not_affect_each_other() {
        let (secrets, salt) = (["key".to_owned()], Uuid::from_u128(7));
        let mut expected = [0; 32];
        let params = Params::new(COST.0, COST.1, 1, None).unwrap();
        Argon2::new(Algorithm::Argon2id, Version::V0x13, params)
            .hash_password_into(br#"["key"]"#, salt.as_bytes(), &mut expected)
            .unwrap();

        let hashes = (0..2 * HASHES_AT_ONCE).map(|_| hash(&secrets, salt));
        for hashed in futures_util::future::join_all(hashes).await {
            assert_eq!(hashed.unwrap(), hex::encode(expected));
        }
        assert!((1..=HASHES_AT_ONCE).contains(&SPARE_MEMORY.lock().unwrap().len()));
    }
}
