//! The keys that a directory's configuration gives its state.

mod clients;
mod faults;
mod google;
mod keys;
mod language;
mod variables;

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use bytes::Bytes;
use infrastate_backends::directory::{self, DirectoryOptions};
use infrastate_storage::Result;
use infrastate_storage::encryption::Encryption;
use infrastate_test_support::data;
use tempfile::TempDir;

const CLEAR: &str = r#"{"version": 4, "terraform_version": "1.11.5", "serial": 3, "lineage": "a"}"#;

/// Gives 32 times `k` as the key, and notes its arguments in `asked`.
const KEY_PROGRAM: &str = r#"#!/bin/sh
printf '%s|' "$@" >>asked
echo '{"magic": "OpenTofu-External-Key-Provider", "version": 1}'
key='"a2tra2tra2tra2tra2tra2tra2tra2tra2tra2tra2s="'
case $(cat) in *'"label"'*) old=", \"decryption_key\": $key" ;; *) old= ;; esac
echo "{\"keys\": {\"encryption_key\": $key$old}, \"meta\": {\"external_data\": {\"label\": \"test\"}}}"
"#;

/// A configuration in which the provider `k`, of type `kind`, gives the key.
fn body(kind: &str, attributes: &str) -> String {
    format!(
        "key_provider \"{kind}\" \"k\" {{\n{attributes}\n}}\n\
         method \"aes_gcm\" \"m\" {{ keys = key_provider.{kind}.k }}\n\
         state {{ method = method.aes_gcm.m }}\n"
    )
}

fn block(body: &str) -> String {
    format!("terraform {{\nencryption {{\n{body}\n}}\n}}\n")
}

fn sample(name: &str) -> Bytes {
    data::read(&format!("encryption/{name}")).into()
}

/// Scripts are run through `sh`, since one that was just written can be busy in a forked thread.
const KEY_COMMAND: &str = r#"command = ["sh", "key.sh"]"#;

struct Checkout {
    directory: TempDir,
    options: DirectoryOptions,
}

impl Checkout {
    fn new(files: &[(&str, &str)]) -> Self {
        let options = DirectoryOptions::new().with_env("TF_ENCRYPTION", "");
        let checkout = Self { directory: TempDir::new().unwrap(), options };
        for (name, text) in [("key.sh", KEY_PROGRAM)].iter().chain(files) {
            checkout.write(name, text);
        }
        checkout
    }

    fn of(body: &str) -> Self {
        Self::new(&[("main.tf", &block(body))])
    }

    fn with_env(mut self, name: &str, value: &str) -> Self {
        self.options = self.options.with_env(name, value);
        self
    }

    fn path(&self) -> &Path {
        self.directory.path()
    }

    fn write(&self, name: &str, content: impl AsRef<[u8]>) {
        fs::write(self.path().join(name), content).unwrap();
    }

    fn encryption(&self) -> Encryption {
        directory::encryption(self.path(), self.options.clone()).unwrap()
    }

    async fn open(&self, stored: impl Into<Bytes>) -> Result<Bytes> {
        Ok(self.encryption().open(stored.into()).await?.into_bytes())
    }

    async fn encrypt(&self) -> Result<Bytes> {
        self.encryption().encrypt(CLEAR.into(), None).await
    }

    /// The arguments that the key program has been given, or `None` if it has not run.
    fn asked(&self) -> Option<String> {
        fs::read_to_string(self.path().join("asked")).ok()
    }

    fn hide_path(&self, text: impl ToString) -> String {
        text.to_string().replace(&format!("{}/", self.path().display()), "")
    }
}

fn make_executable(path: &Path) {
    fs::set_permissions(path, fs::Permissions::from_mode(0o755)).unwrap();
}
