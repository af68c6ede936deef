//! Reading the files that users name.

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use infrastate::storage::{Bytes, Limits};

use crate::failure::{At, Result};

/// The document at `path`, or on stdin for `-`. It reads no more than `limits` allow.
pub(crate) fn read(path: &Path, limits: Limits) -> Result<Bytes> {
    let place = name(path);
    let (source, size) = open(path).at(&place)?;
    limits.read_document(source, size).at(&place)
}

/// A file of tokens, keys or a passphrase. The limit keeps a mistaken path from filling memory.
pub(crate) fn read_secrets(source: impl Read) -> io::Result<Vec<u8>> {
    const LIMIT: usize = 16 << 20;
    let mut bytes = Vec::new();
    if source.take(LIMIT as u64 + 1).read_to_end(&mut bytes)? > LIMIT {
        return Err(io::Error::other(format!("it is over the limit of {LIMIT} bytes")));
    }
    Ok(bytes)
}

/// The file at `path`, or stdin for `-`, with its size where that is known.
pub(crate) fn open(path: &Path) -> io::Result<(Box<dyn Read>, u64)> {
    if path == Path::new("-") {
        return Ok((Box::new(io::stdin()), 0));
    }
    let file = File::open(path)?;
    let size = file.metadata()?.len();
    Ok((Box::new(file), size))
}

/// What to call `path` in a message.
pub(crate) fn name(path: &Path) -> String {
    if path == Path::new("-") { "stdin".to_owned() } else { path.display().to_string() }
}
