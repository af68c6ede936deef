//! Memory for a whole document. A failed allocation returns an error.

use std::fmt;
use std::io::{self, Read};
use std::ops::{Deref, DerefMut};

use bytes::Bytes;

use crate::{Error, ErrorKind, Result};

/// Zeros to be written over.
///
/// On Linux a large one asks for huge pages, since touching small ones for the first time takes
/// longer than decompressing into them.
pub(crate) struct Buffer {
    memory: Box<dyn DerefMut<Target = [u8]> + Send>,
    length: usize,
}

impl Buffer {
    /// `size` zeros.
    pub(crate) fn zeroed(size: u64) -> Result<Self> {
        let length = usize::try_from(size).map_err(|_| out_of_memory())?;
        #[cfg(target_os = "linux")]
        if let Some(pages) = huge_pages(length) {
            return Ok(Self { memory: Box::new(pages), length });
        }
        let mut memory = reserve(size)?;
        memory.resize(length, 0);
        Ok(Self { memory: Box::new(memory), length })
    }

    /// What it holds, without a copy.
    pub(crate) fn into_bytes(self) -> Bytes {
        Bytes::from_owner(self)
    }

    /// All of `source`, which may be shorter or longer than the buffer.
    pub(crate) fn read_all(mut self, mut source: impl Read) -> io::Result<Bytes> {
        let mut filled = 0;
        while filled < self.len() {
            match source.read(&mut self[filled..]) {
                Ok(0) => return Ok(self.into_bytes().slice(..filled)),
                Ok(count) => filled += count,
                Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
                Err(error) => return Err(error),
            }
        }
        let mut more = Vec::new();
        if source.read_to_end(&mut more)? == 0 {
            return Ok(self.into_bytes());
        }
        more.splice(..0, self.iter().copied());
        Ok(more.into())
    }
}

#[cfg(target_os = "linux")]
fn huge_pages(length: usize) -> Option<memmap2::MmapMut> {
    const HUGE_PAGE: usize = 2 << 20;
    if length < 2 * HUGE_PAGE {
        return None;
    }
    let pages = memmap2::MmapMut::map_anon(length.checked_next_multiple_of(HUGE_PAGE)?).ok()?;
    pages.advise(memmap2::Advice::HugePage).is_ok().then_some(pages)
}

impl Deref for Buffer {
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        &self.memory[..self.length]
    }
}

impl DerefMut for Buffer {
    fn deref_mut(&mut self) -> &mut [u8] {
        &mut self.memory[..self.length]
    }
}

impl AsRef<[u8]> for Buffer {
    fn as_ref(&self) -> &[u8] {
        self
    }
}

impl fmt::Debug for Buffer {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("Buffer").field("length", &self.length).finish_non_exhaustive()
    }
}

/// An empty vector with room for `length` items.
pub(crate) fn reserve<T>(length: u64) -> Result<Vec<T>> {
    let mut items = Vec::new();
    let length = usize::try_from(length).map_err(|_| out_of_memory())?;
    items.try_reserve_exact(length).map_err(|_| out_of_memory())?;
    Ok(items)
}

pub(crate) fn out_of_memory() -> Error {
    Error::new(ErrorKind::Other, "out of memory")
}

#[cfg(test)]
mod tests {
    use super::{Buffer, Read};

    #[test]
    fn a_source_is_read_whole_whatever_size_it_claims() {
        for claimed in [0, 2, 5, 9] {
            let source = b"abc".chain(&b"de"[..]);
            assert_eq!(Buffer::zeroed(claimed).unwrap().read_all(source).unwrap(), "abcde");
        }
    }

    #[test]
    fn small_and_large_ones_have_exactly_their_size() {
        for size in [1, 4 << 20, (4 << 20) + 1] {
            let (mut buffer, mut expected) = (Buffer::zeroed(size as u64).unwrap(), vec![0; size]);
            (buffer[size - 1], expected[size - 1]) = (7, 7);
            assert!(buffer.into_bytes() == expected, "{size} bytes");
        }
    }

    #[test]
    fn an_impossible_size_is_an_error() {
        assert_eq!(Buffer::zeroed(u64::MAX).unwrap_err().to_string(), "out of memory");
    }
}
