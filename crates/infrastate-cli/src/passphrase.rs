//! Opening states that OpenTofu encrypted, and the secrets that Pulumi sealed.

use std::env;
use std::path::PathBuf;
use std::sync::OnceLock;

use clap::Args;
use infrastate::backends::directory::{self, DirectoryOptions};
use infrastate::cty::text::{check_start, decode_text};
use infrastate::model::{self, StateFormat, StateHeader};
use infrastate::storage::Bytes;
use infrastate::storage::backend::Secret;
use infrastate::storage::encryption::Encryption;

use crate::failure::{At, Failure, Result};
use crate::files;
use crate::source::Loaded;
use crate::state_name::NamedState;

pub(crate) const ADVICE: &str =
    "give its passphrase in $INFRASTATE_PASSPHRASE or with --passphrase-file";

pub(crate) const PULUMI_ADVICE: &str = "give the passphrase in $PULUMI_CONFIG_PASSPHRASE, in \
                                        $INFRASTATE_PASSPHRASE or with --passphrase-file";

/// A workspace of a directory, whose configuration has the keys of its state.
#[derive(Clone)]
pub(crate) struct Workspace {
    directory: PathBuf,
    name: String,
}

impl Workspace {
    pub(crate) fn of(state: &NamedState) -> Option<Self> {
        Some(Self { directory: state.dir.clone()?, name: state.key.query().stack().to_owned() })
    }

    fn encryption(&self, var_files: &[PathBuf]) -> Result<Encryption> {
        let options = DirectoryOptions::new().with_workspace(&self.name);
        let options = var_files.iter().fold(options, DirectoryOptions::with_var_file);
        Ok(directory::encryption(&self.directory, options)?)
    }
}

/// There is no option for the passphrase itself, since other users can read a command line.
#[derive(Args)]
pub(crate) struct PassphraseFile {
    /// A file with the passphrase of an encrypted state. $INFRASTATE_PASSPHRASE can hold it instead
    #[arg(long, value_name = "FILE", env = "INFRASTATE_PASSPHRASE_FILE")]
    passphrase_file: Option<PathBuf>,
    /// The file may be a pipe, which can be read only once.
    #[arg(skip)]
    known: OnceLock<Option<Secret>>,
}

/// The options of a verb whose keys can also come from a directory.
#[derive(Args)]
pub(crate) struct Passphrase {
    #[command(flatten)]
    given: PassphraseFile,
    /// With --dir, a file of variables for the encryption block, as tofu's -var-file. A relative path
    /// starts from that directory
    #[arg(long = "var-file", value_name = "FILE")]
    var_files: Vec<PathBuf>,
}

impl PassphraseFile {
    pub(crate) fn read(&self) -> Result<Option<Secret>> {
        if let Some(known) = self.known.get() {
            return Ok(known.clone());
        }
        let found = self.find()?;
        Ok(self.known.get_or_init(|| found).clone())
    }

    /// The keys of a state that has no directory.
    pub(crate) fn encryption(&self) -> Result<Encryption> {
        self.after(Encryption::default(), "name its directory with --dir")
    }

    fn after(&self, own: Encryption, advice: &str) -> Result<Encryption> {
        let given = self.read()?.map(|passphrase| Encryption::passphrase(passphrase.expose()));
        let given = Encryption::from_pulumi_env().or(given.unwrap_or_default());
        Ok(own.or(given).with_advice(&format!("{ADVICE}, or {advice}")))
    }

    fn find(&self) -> Result<Option<Secret>> {
        let Some(path) = &self.passphrase_file else {
            return match env::var("INFRASTATE_PASSPHRASE") {
                Ok(text) => Ok((!text.is_empty()).then(|| Secret::new(text))),
                Err(env::VarError::NotPresent) => Ok(None),
                Err(_) => Err(Failure::new("$INFRASTATE_PASSPHRASE is not UTF-8")),
            };
        };
        let bytes = files::open(path).and_then(|(file, _)| files::read_secrets(file));
        let bytes = bytes.at(files::name(path))?;
        let text = decode_text(&bytes).at(files::name(path))?;
        check_start(&text).at(files::name(path))?;
        // Only the line's end is dropped: a space can be part of a passphrase.
        match text.trim_end_matches(['\r', '\n']) {
            "" => Err(Failure::new(format!("{}: the passphrase is empty", files::name(path)))),
            text => Ok(Some(Secret::new(text))),
        }
    }
}

impl Passphrase {
    /// What opens and encrypts `state`.
    pub(crate) fn encryption_of(&self, state: &NamedState) -> Result<Encryption> {
        self.encryption(Workspace::of(state).as_ref())
    }

    /// The keys of the directory, if the verb names one, and then the passphrase.
    pub(crate) fn encryption(&self, workspace: Option<&Workspace>) -> Result<Encryption> {
        match workspace {
            Some(it) => self.given.after(it.encryption(&self.var_files)?, "set $TF_ENCRYPTION"),
            None => self.given.encryption(),
        }
    }

    /// What `read` makes of `state` in clear. A plain state is read only once.
    pub(crate) async fn open<T>(
        &self,
        state: Loaded,
        read: impl Fn(&Loaded) -> Result<T>,
    ) -> Result<T> {
        let result = read(&state);
        if result.is_err() && is_encrypted(&state) {
            return read(&self.clear(state).await?);
        }
        // An earlier revision may be from before the directory encrypted its state.
        if let Some(workspace) = state.workspace.as_ref().filter(|_| state.is_latest) {
            workspace.encryption(&self.var_files)?.check_clear().await.at(&state.place)?;
        }
        result
    }

    /// Like [`open`](Self::open), and it opens Pulumi's secrets if `read` fails for want of them.
    pub(crate) async fn reveal<T>(
        &self,
        state: Loaded,
        read: impl Fn(&Bytes) -> model::Result<T>,
    ) -> Result<T> {
        let (bytes, place) = (state.bytes.clone(), state.place.clone());
        let unless_sealed = |state: &Loaded| match read(&state.bytes) {
            Err(error) if error.kind() == model::ErrorKind::Encrypted && !is_encrypted(state) => {
                Ok(None)
            }
            result => result.at(&state.place).map(Some),
        };
        if let Some(found) = self.open(state, unless_sealed).await? {
            return Ok(found);
        }
        let opened = self.given.encryption()?.open_secrets(bytes).await.at(&place)?;
        read(&opened).map_err(|error| sealed(&place, &error))
    }

    /// `state`, decrypted if it is encrypted.
    pub(crate) async fn clear(&self, state: Loaded) -> Result<Loaded> {
        if !is_encrypted(&state) {
            return Ok(state);
        }
        let opened = self.encryption(state.workspace.as_ref())?.open(state.bytes.clone()).await;
        Ok(Loaded { bytes: opened.at(&state.place)?.into_bytes(), ..state })
    }
}

/// The failure for an `error` from reading a checkpoint, with advice if a passphrase would help.
pub(crate) fn sealed(place: &str, error: &model::Error) -> Failure {
    match error.kind() {
        model::ErrorKind::Encrypted => Failure::new(format!("{place}: {error}; {PULUMI_ADVICE}")),
        _ => Failure::new(format!("{place}: {error}")),
    }
}

fn is_encrypted(state: &Loaded) -> bool {
    StateHeader::from_bytes(&state.bytes).is_ok_and(|it| it.format() == StateFormat::Encrypted)
}
