//! The token that `serve` makes for itself when it is given none.

use std::fs::{self, DirBuilder, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use infrastate::cty::text::decode_text;
use tempfile::NamedTempFile;

use crate::failure::{At, Failure, Result};
use crate::files;

/// In the user's own directory, where no repository picks it up.
pub(crate) fn path() -> Result<PathBuf> {
    let named = |name| std::env::var_os(name).map(PathBuf::from).filter(|it| it.is_absolute());
    let states = (named("XDG_STATE_HOME").or_else(|| named("LOCALAPPDATA")))
        .or_else(|| Some(named("HOME")?.join(".local/state")));
    states.map(|states| states.join("infrastate").join("token")).ok_or_else(|| {
        Failure::new(
            "there is no home directory to keep a token in; set $INFRASTATE_TOKEN or give \
             --token-file",
        )
    })
}

/// The token in the file at `path`, which is made if it is missing. It is kept, so that an apply
/// survives a restart of the server.
pub(crate) fn read_or_make(path: &Path) -> Result<String> {
    if !path.exists() {
        make(path).at(format_args!(
            "with no $INFRASTATE_TOKEN or --token-file, a token must be kept in {}",
            path.display()
        ))?;
    }
    let bytes = File::open(path).and_then(check_private).and_then(files::read_secrets);
    let bytes = bytes.at(path.display())?;
    Ok(decode_text(&bytes).at(path.display())?.trim().to_owned())
}

/// Of two servers that start together, both get the token of the first.
fn make(path: &Path) -> io::Result<()> {
    let (directory, mut builder) = (path.parent().unwrap_or(path), DirBuilder::new());
    #[cfg(unix)]
    std::os::unix::fs::DirBuilderExt::mode(&mut builder, 0o700);
    builder.recursive(true).create(directory)?;

    let mut random = [0; 32];
    getrandom::fill(&mut random).map_err(io::Error::other)?;
    let mut file = NamedTempFile::new_in(directory)?;
    writeln!(file, "{}", hex::encode(random))?;
    file.as_file().sync_all()?;
    match file.persist_noclobber(path) {
        Err(failed) if failed.error.kind() != io::ErrorKind::AlreadyExists => Err(failed.error),
        _ => Ok(()),
    }
}

fn check_private(file: File) -> io::Result<File> {
    match is_private(&file.metadata()?) {
        true => Ok(file),
        false => Err(io::Error::other(
            "other users can read or change this token; delete the file to get a new one",
        )),
    }
}

#[cfg(unix)]
fn is_private(file: &fs::Metadata) -> bool {
    use std::os::unix::fs::MetadataExt;
    file.uid() == rustix::process::geteuid().as_raw() && file.mode() & 0o077 == 0
}

/// The user's directory passes its access list on.
#[cfg(not(unix))]
fn is_private(_: &fs::Metadata) -> bool {
    true
}
