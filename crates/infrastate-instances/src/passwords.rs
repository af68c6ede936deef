//! Hashing and checking instances' passwords.

use std::collections::HashSet;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use argon2::password_hash::SaltString;
use argon2::{Argon2, PasswordHash, PasswordHasher, PasswordVerifier};
use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use tokio::task::spawn_blocking;
use tokio::time::timeout;

use crate::{Error, ErrorKind, Result};

const LONGEST: usize = 1024;
/// Each hash takes a core and 19 MiB.
const HASHES_AT_ONCE: usize = 2;
const LONGEST_WAIT: Duration = Duration::from_secs(10);
const MOST_REMEMBERED: usize = 4096;

pub(crate) struct Passwords {
    turns: Arc<Semaphore>,
    /// Random, and never stored.
    key: [u8; 32],
    /// Keyed digests of each hash with the password that matched it, since tofu sends the password
    /// with every request. A new password has a new hash, so no entry can outlast it.
    matched: Mutex<HashSet<blake3::Hash>>,
}

impl Passwords {
    pub(crate) fn new() -> Result<Self> {
        let turns = Arc::new(Semaphore::new(HASHES_AT_ONCE));
        Ok(Self { turns, key: random()?, matched: Mutex::default() })
    }

    /// The argon2id hash of `password`, as a PHC string.
    pub(crate) async fn hash(&self, password: Option<String>) -> Result<Option<String>> {
        let Some(password) = password else { return Ok(None) };
        if !(1..=LONGEST).contains(&password.len()) {
            return Err(Error::invalid("password", format_args!("expected 1 to {LONGEST} bytes")));
        }
        let salt = SaltString::encode_b64(&random::<16>()?).map_err(Error::other)?;
        let turn = self.turn().await?;
        let hashed = spawn_blocking(move || {
            let _turn = turn;
            Argon2::default().hash_password(password.as_bytes(), &salt).map(|it| it.to_string())
        });
        hashed.await.map_err(Error::other)?.map(Some).map_err(Error::other)
    }

    pub(crate) async fn matches(&self, hash: &str, password: &str) -> Result<bool> {
        if password.len() > LONGEST {
            return Ok(false);
        }
        let digest = blake3::keyed_hash(&self.key, [hash, password].join("\0").as_bytes());
        if self.matched().contains(&digest) {
            return Ok(true);
        }
        let (turn, hash, password) = (self.turn().await?, hash.to_owned(), password.to_owned());
        let verified = spawn_blocking(move || {
            let _turn = turn;
            let hash = PasswordHash::new(&hash).map_err(Error::other)?;
            Result::<_>::Ok(Argon2::default().verify_password(password.as_bytes(), &hash).is_ok())
        });
        let is_match = verified.await.map_err(Error::other)??;
        if is_match {
            let mut matched = self.matched();
            if matched.len() >= MOST_REMEMBERED {
                matched.clear();
            }
            matched.insert(digest);
        }
        Ok(is_match)
    }

    /// It moves to the thread that hashes, so a caller who hangs up does not free it early.
    async fn turn(&self) -> Result<OwnedSemaphorePermit> {
        match timeout(LONGEST_WAIT, self.turns.clone().acquire_owned()).await {
            Ok(Ok(turn)) => Ok(turn),
            _ => Err(Error::new(ErrorKind::Unavailable, "too many passwords are being checked")),
        }
    }

    fn matched(&self) -> MutexGuard<'_, HashSet<blake3::Hash>> {
        self.matched.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

fn random<const N: usize>() -> Result<[u8; N]> {
    let mut bytes = [0; N];
    getrandom::fill(&mut bytes).map_err(Error::other)?;
    Ok(bytes)
}

#[cfg(test)]
mod tests {
    #![allow(clippy::unwrap_used)]

    use futures_util::FutureExt;

    use super::*;

    #[tokio::test]
    async fn only_a_match_is_remembered_and_then_needs_no_turn() {
        let passwords = Passwords::new().unwrap();
        let hash = passwords.hash(Some("right".into())).await.unwrap().unwrap();
        let other = passwords.hash(Some("other".into())).await.unwrap().unwrap();
        assert!(hash.starts_with("$argon2id$"));
        assert!(passwords.matches(&hash, "right").await.unwrap());
        assert!(!passwords.matches(&hash, "wrong").await.unwrap());

        let _all = passwords.turns.acquire_many(HASHES_AT_ONCE as u32).await.unwrap();
        let at_once = |hash, password| passwords.matches(hash, password).now_or_never();
        assert!(at_once(&hash, "right").unwrap().unwrap());
        assert!(at_once(&hash, "wrong").is_none() && at_once(&other, "right").is_none());
    }
}
