//! Deltas: a document as literal bytes and copies from the document before it, its *base*.
//!
//! zstd's own deltas need the base in memory beside the result, and one whole decompression for
//! each body of a chain. With these, a read holds one document and decompresses one.

mod instructions;
mod matcher;
mod rebuild;
#[cfg(test)]
mod tests;

pub(super) use self::rebuild::{Frame, rebuild};
use super::frame;
use crate::Result;

/// A run of bytes that is at `from` in one document and at `to` in a later one.
#[derive(Clone, Copy, Debug)]
struct Span {
    from: usize,
    to: usize,
    length: usize,
}

impl Span {
    fn advance(&mut self, count: usize) {
        *self = Self { from: self.from + count, to: self.to + count, length: self.length - count };
    }
}

/// The frame that makes `document` of `base`.
pub(super) fn encode(base: &[u8], document: &[u8]) -> Result<Vec<u8>> {
    frame::compress(&instructions::write(document, &matcher::find_copies(base, document)?))
}

/// The size of the document that `content` gives on a base of `base_size`, if it is a delta's.
pub(super) fn size_of_result(content: &[u8], base_size: u64) -> Option<u64> {
    let mut size = 0_u64;
    instructions::read(content, base_size, |piece| size = size.saturating_add(piece.len() as u64))?;
    Some(size)
}
