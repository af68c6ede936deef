//! Making sure that a file is an index, and private, before SQLite opens it.

use std::fs::{self, File};
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use crate::{Error, ErrorKind, Result};

/// What the header of an index has as its application ID.
pub(super) const APPLICATION_ID: [u8; 4] = *b"isqi";
const APPLICATION_ID_AT: usize = 68;

/// Creates the file at `path` or checks the one that is there, which may be empty. The path that it
/// returns is absolute, so SQLite does not take it for a URI or for `:memory:`.
pub(super) fn claim(path: &Path) -> Result<PathBuf> {
    let failure = |cause| Error::io(format!("cannot use the index {}", path.display()), cause);
    let mut options = File::options();
    #[cfg(unix)]
    std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
    match options.write(true).create_new(true).open(path) {
        Ok(_) => {}
        Err(error) if error.kind() != io::ErrorKind::AlreadyExists => return Err(failure(error)),
        Err(_) if is_index(path).map_err(failure)? => {
            #[cfg(unix)]
            fs::set_permissions(path, std::os::unix::fs::PermissionsExt::from_mode(0o600))
                .map_err(failure)?;
        }
        Err(_) => {
            let message = format!("{} is not an index, and was left as it is", path.display());
            return Err(Error::new(ErrorKind::InvalidInput, message));
        }
    }
    std::path::absolute(path).map_err(failure)
}

/// SQLite is not asked, since it may repair or checkpoint a database that it opens.
fn is_index(path: &Path) -> io::Result<bool> {
    if !fs::metadata(path)?.is_file() {
        return Ok(false);
    }
    let mut header = Vec::new();
    File::open(path)?.take(APPLICATION_ID_AT as u64 + 4).read_to_end(&mut header)?;
    Ok(header.is_empty()
        || (header.starts_with(b"SQLite format 3\0")
            && header.get(APPLICATION_ID_AT..) == Some(&APPLICATION_ID)))
}
