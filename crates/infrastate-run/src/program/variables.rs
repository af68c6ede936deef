//! A command's environment variables.

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};

use infrastate_model::tofu::config::strings_by_name;

use crate::{Error, Result, Secrets};

/// The start of our own variables, which a program does not inherit.
pub(crate) const OWN_PREFIX: &str = "INFRASTATE_";

/// OpenTofu takes no shorter passphrase.
const SHORTEST_KEY: usize = 16;

/// The variables that a command gets from outside.
#[derive(Clone)]
pub(crate) struct Variables(pub(crate) BTreeMap<OsString, OsString>);

impl Variables {
    /// An empty value is no value, as for the clients.
    pub(crate) fn get(&self, name: &str) -> Option<&OsStr> {
        self.0.get(OsStr::new(name)).map(OsString::as_os_str).filter(|value| !value.is_empty())
    }

    pub(crate) fn text(&self, name: &str) -> Option<String> {
        self.get(name).map(|value| value.to_string_lossy().into_owned())
    }

    pub(crate) fn set(&mut self, name: &str, value: impl Into<OsString>) {
        self.0.insert(name.into(), value.into());
    }

    /// The absolute path of `program`, which is a path or a name to look for on `PATH`.
    pub(crate) fn find_program(&self, program: &Path) -> Result<PathBuf> {
        if program.components().nth(1).is_some() {
            return Ok(std::path::absolute(program)?);
        }
        let mut name = program.as_os_str().to_owned();
        name.push(std::env::consts::EXE_SUFFIX);
        let directories = std::env::split_paths(self.get("PATH").unwrap_or_default());
        let found = directories.map(|it| it.join(&name)).find(|path| is_executable(path));
        let absent = || Error::failed(format_args!("{} is not on PATH", program.display()));
        Ok(std::path::absolute(found.ok_or_else(absent)?)?)
    }

    /// Hides the values of those variables whose names say that they are credentials.
    pub(crate) fn add_secrets(&self, secrets: &Secrets) {
        let signs =
            ["SECRET", "TOKEN", "PASSWORD", "PASSPHRASE", "KEY", "CREDENTIALS", "ENCRYPTION"];
        for (name, value) in &self.0 {
            let name = name.to_string_lossy().to_uppercase();
            let is_path = name.ends_with("_FILE") || name.ends_with("_PATH");
            if name == "TF_ENCRYPTION" {
                // The rest of it is a configuration, with words such as `state`.
                let strings = strings_by_name(&value.to_string_lossy()).into_iter();
                strings
                    .filter(|(_, it)| it.len() >= SHORTEST_KEY)
                    .for_each(|(_, it)| secrets.add(&it));
                continue;
            }
            // A short value is a switch, such as `ARM_USE_KEY=1`.
            if value.len() > 5
                && !is_path
                && name.split('_').any(|word| signs.iter().any(|sign| word.ends_with(sign)))
            {
                secrets.add(&value.to_string_lossy());
            }
        }
    }
}

fn is_executable(path: &Path) -> bool {
    path.metadata().is_ok_and(|found| {
        #[cfg(unix)]
        if std::os::unix::fs::MetadataExt::mode(&found) & 0o111 == 0 {
            return false;
        }
        found.is_file()
    })
}
