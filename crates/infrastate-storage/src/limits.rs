//! Size limits.

use std::io::Read;

use bytes::Bytes;

use crate::buffer::Buffer;
use crate::{Error, ErrorKind, Result};

/// The largest document and lock that a storage takes.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub struct Limits {
    document_size: u64,
    lock_size: u64,
}

impl Limits {
    /// 512 MiB for a document and 64 KiB for a lock.
    pub const fn new() -> Self {
        Self { document_size: 512 << 20, lock_size: 64 << 10 }
    }

    /// Sets the most bytes in a document. It bounds decompression too.
    #[must_use]
    pub const fn with_document_size(mut self, bytes: u64) -> Self {
        self.document_size = bytes;
        self
    }

    /// Sets the most bytes in a lock document.
    #[must_use]
    pub const fn with_lock_size(mut self, bytes: u64) -> Self {
        self.lock_size = bytes;
        self
    }

    /// The most bytes in a document.
    pub const fn document_size(&self) -> u64 {
        self.document_size
    }

    /// The most bytes in a lock document.
    pub const fn lock_size(&self) -> u64 {
        self.lock_size
    }

    /// Fails with [`ErrorKind::TooLarge`] if a document of `size` bytes is over the limit.
    pub fn check_document_size(&self, size: u64) -> Result<()> {
        check("document", size, self.document_size, "max_document_size")
    }

    /// Reads a document from `source`, such as a file or a pipe. It blocks the thread.
    ///
    /// `size` is how many bytes to expect, or 0 if that is not known. Fails with
    /// [`ErrorKind::TooLarge`] as soon as the document is known to be over the limit.
    pub fn read_document(&self, source: impl Read, size: u64) -> Result<Bytes> {
        self.check_document_size(size)?;
        let source = source.take(self.document_size.saturating_add(1));
        let bytes = (Buffer::zeroed(size)?.read_all(source))
            .map_err(|cause| Error::new(ErrorKind::Other, cause.to_string()))?;
        self.check_document_size(bytes.len() as u64)?;
        Ok(bytes)
    }

    /// Fails with [`ErrorKind::TooLarge`] if a lock of `size` bytes is over the limit.
    pub fn check_lock_size(&self, size: u64) -> Result<()> {
        check("lock", size, self.lock_size, "max_lock_size")
    }
}

impl Default for Limits {
    fn default() -> Self {
        Self::new()
    }
}

fn check(what: &str, size: u64, limit: u64, attribute: &str) -> Result<()> {
    if size <= limit {
        return Ok(());
    }
    let message = format!("a {what} of {size} bytes is over the limit of {limit} ({attribute})");
    Err(Error::new(ErrorKind::TooLarge, message))
}
