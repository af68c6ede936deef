//! The keys that seal records.

use std::fmt;
use std::str::FromStr;

use base64::Engine as _;
use zeroize::Zeroizing;

use crate::{Error, ErrorKind, Result};

/// Names a key in the records that it seals, without giving it away.
pub(crate) type KeyId = [u8; 8];

/// The 256-bit keys that seal a storage's records. The first seals, and all of them open.
///
/// As text, a keyring is its keys in hex or base64, newest first, between commas or white space. A
/// `#` starts a comment. `openssl rand -hex 32` makes a key.
///
/// To rotate, put a new key first, [`reseal`](crate::StateStorage::reseal), and drop the old key.
///
/// ```
/// use infrastate_storage::{Engine, Keyring, MemoryStore};
///
/// let keyring: Keyring = "5f".repeat(32).parse()?;
/// let storage = Engine::new(MemoryStore::new()).with_keyring(keyring);
/// # Ok::<(), infrastate_storage::Error>(())
/// ```
#[derive(Clone)]
pub struct Keyring {
    newest: SealingKey,
    older: Vec<SealingKey>,
    accepts_unsealed: bool,
}

#[derive(Clone)]
pub(crate) struct SealingKey {
    pub(crate) id: KeyId,
    pub(crate) secret: Zeroizing<[u8; 32]>,
}

impl SealingKey {
    /// The derivations are part of the stored format.
    fn new(key: &[u8; 32]) -> Self {
        let mut id = KeyId::default();
        id.copy_from_slice(&blake3::derive_key("infrastate 1 key id", key)[..8]);
        Self { id, secret: Zeroizing::new(blake3::derive_key("infrastate 1 record seal", key)) }
    }
}

impl Keyring {
    /// A keyring that seals with `key`, which must be random.
    pub fn new(key: &[u8; 32]) -> Self {
        Self { newest: SealingKey::new(key), older: Vec::new(), accepts_unsealed: false }
    }

    /// Adds a key that only opens records.
    #[must_use]
    pub fn with_old_key(mut self, key: &[u8; 32]) -> Self {
        self.older.push(SealingKey::new(key));
        self
    }

    /// Also reads records that are not sealed, while a store is being moved to a keyring.
    ///
    /// They are refused otherwise, since anyone who can write to the store could have made them.
    #[must_use]
    pub fn with_accept_unsealed(mut self, accept: bool) -> Self {
        self.accepts_unsealed = accept;
        self
    }

    pub(crate) fn newest(&self) -> &SealingKey {
        &self.newest
    }

    pub(crate) fn find(&self, id: KeyId) -> Option<&SealingKey> {
        self.keys().find(|key| key.id == id)
    }

    pub(crate) fn accepts_unsealed(&self) -> bool {
        self.accepts_unsealed
    }

    pub(crate) fn ids(&self) -> Vec<String> {
        self.keys().map(|key| hex::encode(key.id)).collect()
    }

    pub(crate) fn keys(&self) -> impl Iterator<Item = &SealingKey> {
        std::iter::once(&self.newest).chain(&self.older)
    }
}

impl FromStr for Keyring {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let mut keyring: Option<Self> = None;
        for (index, line) in text.lines().enumerate() {
            // A lone carriage return ends a comment too, or that would hide the keys after it.
            let keys = line.split('\r').filter_map(|part| part.split('#').next());
            for word in keys.flat_map(|keys| keys.split(',')).flat_map(str::split_whitespace) {
                let key = decode_key(word).ok_or_else(|| {
                    let line = index + 1;
                    let message = format!(
                        "line {line} of the keyring holds what is not 32 bytes in hex or base64; \
                         `openssl rand -hex 32` makes a key"
                    );
                    Error::new(ErrorKind::Config, message)
                })?;
                keyring = Some(match keyring {
                    Some(keyring) => keyring.with_old_key(&key),
                    None => Self::new(&key),
                });
            }
        }
        keyring.ok_or_else(|| Error::new(ErrorKind::Config, "the keyring holds no key"))
    }
}

fn decode_key(word: &str) -> Option<Zeroizing<[u8; 32]>> {
    let bytes = hex::decode(word).ok();
    let bytes = bytes.or_else(|| base64::engine::general_purpose::STANDARD.decode(word).ok())?;
    Zeroizing::new(bytes).as_slice().try_into().ok().map(Zeroizing::new)
}

impl fmt::Debug for Keyring {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("Keyring").field("ids", &self.ids()).finish_non_exhaustive()
    }
}
