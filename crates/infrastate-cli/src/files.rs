//! Reading the files that users name.

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use infrastate::storage::internal::Buffer;
use infrastate::storage::{Bytes, Limits};

use crate::failure::{At, Result};

/// The document at `path`, or on stdin for `-`. It reads no more than `limits` allow.
pub(crate) fn read(path: &Path, limits: Limits) -> Result<Bytes> {
    let place = name(path);
    let (source, size) = open(path).at(&place)?;
    limits.check_document_size(size).at(&place)?;
    let source = source.take(limits.document_size().saturating_add(1));
    let bytes = read_all(source, Buffer::zeroed(size).at(&place)?).at(&place)?;
    limits.check_document_size(bytes.len() as u64).at(&place)?;
    Ok(bytes)
}

/// `buffer` has the size that `source` claims, which a pipe or a changing file does not keep to.
fn read_all(mut source: impl Read, mut buffer: Buffer) -> io::Result<Bytes> {
    let mut filled = 0;
    while filled < buffer.len() {
        match source.read(&mut buffer[filled..]) {
            Ok(0) => return Ok(buffer.into_bytes().slice(..filled)),
            Ok(count) => filled += count,
            Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
            Err(error) => return Err(error),
        }
    }
    let mut more = Vec::new();
    if source.read_to_end(&mut more)? == 0 {
        return Ok(buffer.into_bytes());
    }
    more.splice(..0, buffer.iter().copied());
    Ok(more.into())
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

#[cfg(test)]
mod tests {
    use super::{Buffer, Read, read_all};

    #[test]
    fn a_source_is_read_whole_whatever_size_it_claims() {
        for claimed in [0, 2, 5, 9] {
            let source = b"abc".chain(&b"de"[..]);
            assert_eq!(read_all(source, Buffer::zeroed(claimed).unwrap()).unwrap(), "abcde");
        }
    }
}
