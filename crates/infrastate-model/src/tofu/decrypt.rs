//! Opening an encrypted state with nothing but its passphrase.

use std::collections::VecDeque;

use bytes::Bytes;
use zeroize::Zeroizing;

use super::{AesGcm, EncryptedState, Pbkdf2};
use crate::{Error, ErrorKind, Result, StateHeader, with_serial};

/// No state records the order of a chain, so every order is tried. Real chains have two links.
const MOST_LINKS: usize = 4;

impl EncryptedState {
    /// The bytes of the state inside. This derives a key, which by design takes a good part of a
    /// second, so async code should call it on a blocking thread.
    ///
    /// It opens what the `pbkdf2` key provider, or a chain of them, and the `aes_gcm` method
    /// encrypted. Fails with [`ErrorKind::WrongPassphrase`] if the passphrase does not open it, and
    /// with [`ErrorKind::Unsupported`] for another key provider or more than 20 million iterations.
    /// It also fails if the clear serial or lineage is not the encrypted one.
    pub fn decrypt(&self, passphrase: &str) -> Result<Bytes> {
        self.open(passphrase).map(|(clear, _)| clear)
    }

    /// The bytes of this state with another serial, which is changed both in clear and inside.
    ///
    /// The state is encrypted again with the key that opened it and a new nonce, so the same
    /// `encryption` block reads it. Blocks and fails as [`decrypt`](Self::decrypt) does.
    pub fn with_serial(&self, serial: u64, passphrase: &str) -> Result<Bytes> {
        let (clear, method) = self.open(passphrase)?;
        let clear = with_serial(clear, serial)?;
        let header = StateHeader::from_bytes(&clear)?;
        Ok(Self::envelope(&header, &self.key_metadata()?, &method.encrypt(&clear)?))
    }

    /// The state inside, and the method that opened it. Blocks and fails as
    /// [`decrypt`](Self::decrypt) does.
    pub fn open(&self, passphrase: &str) -> Result<(Bytes, AesGcm)> {
        let ciphertext = self.ciphertext()?;
        let (links, has_others) = self.links()?;
        let mut work = 0;
        // Each entry is a secret, and the links that have not been applied to it.
        let start = (Zeroizing::new(passphrase.as_bytes().to_vec()), Vec::from_iter(&links));
        let mut chains = VecDeque::from([start]);
        while let Some((secret, unused)) = chains.pop_front() {
            for (index, link) in unused.iter().enumerate() {
                work += link.work();
                Pbkdf2::check_work(work)?;
                let key = Zeroizing::new(link.derive(&secret));
                if let Ok(method) = AesGcm::new(&key)
                    && let Some(clear) = method.decrypt(&ciphertext)
                {
                    self.check_content(&clear)?;
                    return Ok((clear, method));
                }
                chains.push_back((key, [&unused[..index], &unused[index + 1..]].concat()));
            }
        }
        if has_others {
            return Err(self.needs_configuration("a passphrase alone does not open this state"));
        }
        let message = "the passphrase is wrong, or the encrypted data was altered, or the method \
                       has an `aad`, which only the `encryption` block knows";
        Err(Error::new(ErrorKind::WrongPassphrase, message))
    }

    /// The `pbkdf2` providers, and whether there are others. A provider can be recorded under any
    /// alias, so each is known by its content.
    fn links(&self) -> Result<(Vec<Pbkdf2>, bool)> {
        let (mut links, mut has_others) = (Vec::new(), false);
        for metadata in self.key_metadata()?.values() {
            match Pbkdf2::from_json(metadata) {
                Ok(link) => links.push(link),
                Err(error) if error.kind() == ErrorKind::Foreign => has_others = true,
                Err(error) => return Err(error.in_field("meta")),
            }
        }
        match links.len() {
            0 => Err(self.needs_configuration("no key provider of this state takes a passphrase")),
            1..=MOST_LINKS => {
                Pbkdf2::check_work(links.iter().map(Pbkdf2::work).sum())?;
                Ok((links, has_others))
            }
            _ => Err(self.needs_configuration("the chain of key providers is too long to guess")),
        }
    }

    fn needs_configuration(&self, reason: &str) -> Error {
        let names: Vec<String> = self.key_providers().into_iter().take(2 * MOST_LINKS).collect();
        let message = format!("{reason}: it has {names:?}, and needs its `encryption` block");
        Error::new(ErrorKind::Unsupported, message)
    }
}
