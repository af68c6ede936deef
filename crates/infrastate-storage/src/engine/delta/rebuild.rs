//! The document of a chain, made without any of the documents before it.
//!
//! It goes from the newest body to the oldest. Each fills in what it has as literals, and leaves
//! the rest as spans for its base to fill. The full body is all literal, and is read as a stream.

use std::cmp::Reverse;

use bytes::Bytes;

use super::Span;
use super::instructions::{self, Piece};
use crate::Result;
use crate::buffer::{Buffer, out_of_memory};
use crate::engine::frame;

/// A body, put together from its parts.
#[derive(Clone)]
pub(in crate::engine) struct Frame {
    pub(in crate::engine) bytes: Bytes,
    /// Bytes in the document that it gives.
    pub(in crate::engine) size: u64,
}

/// The document that a full body and the deltas after it give, or the index of a damaged one.
pub(in crate::engine) fn rebuild(chain: &[Frame]) -> Result<Result<Bytes, usize>> {
    let (full, newest) = match chain {
        [] => return Ok(Ok(Bytes::new())),
        [only] => {
            let document = frame::decompress(&only.bytes, only.size)?;
            return Ok(document.filter(|it| it.len() as u64 == only.size).ok_or(0));
        }
        [full, .., newest] => (full, newest),
    };
    let mut document = Buffer::zeroed(newest.size)?;
    let mut wanted = vec![Span { from: 0, to: 0, length: document.len() }];
    for (base_index, [base, delta]) in chain.array_windows().enumerate().rev() {
        let mut sweep = Sweep::new(&mut document, wanted);
        let is_read = frame::decompress(&delta.bytes, instructions::longest(delta.size))?
            .and_then(|it| instructions::read(&it, base.size, |piece| sweep.take(piece)));
        if is_read.is_none() || sweep.at as u64 != delta.size {
            return Ok(Err(base_index + 1));
        }
        wanted = sweep.left_to_base.ok_or_else(out_of_memory)?;
    }
    let mut sweep = Sweep::new(&mut document, wanted);
    let is_whole = frame::stream(&full.bytes, full.size, |it| sweep.take(Piece::Literal(it)))?;
    Ok(is_whole.then(|| document.into_bytes()).ok_or(0))
}

/// One pass over the pieces of a body, for the spans of it that the document wants.
struct Sweep<'a> {
    document: &'a mut [u8],
    /// How many bytes the pieces so far gave.
    at: usize,
    /// The spans that start at `at` or later, the first last.
    waiting: Vec<Span>,
    /// What remains of the spans that started before `at`.
    open: Vec<Span>,
    /// `None` once memory has run out.
    left_to_base: Option<Vec<Span>>,
}

impl<'a> Sweep<'a> {
    fn new(document: &'a mut [u8], mut wanted: Vec<Span>) -> Self {
        wanted.sort_unstable_by_key(|span| Reverse(span.from));
        Self { document, at: 0, waiting: wanted, open: Vec::new(), left_to_base: Some(Vec::new()) }
    }

    fn take(&mut self, piece: Piece<'_>) {
        let (start, end) = (self.at, self.at.saturating_add(piece.len()));
        let mut open = std::mem::take(&mut self.open);
        open.retain_mut(|span| self.fill(span, piece, start));
        while let Some(mut span) = self.waiting.pop_if(|span| span.from < end) {
            if self.fill(&mut span, piece, start) {
                open.push(span);
            }
        }
        (self.open, self.at) = (open, end);
    }

    /// Takes from `span` what `piece`, which is at `start`, has of it. Tells whether any remains.
    fn fill(&mut self, span: &mut Span, piece: Piece<'_>, start: usize) -> bool {
        let skipped = span.from - start;
        let (to, length) = (span.to, span.length.min(piece.len() - skipped));
        match piece {
            Piece::Literal(bytes) => {
                self.document[to..][..length].copy_from_slice(&bytes[skipped..][..length]);
            }
            Piece::Copy { from, .. } => {
                self.left_to_base.take_if(|spans| spans.try_reserve(1).is_err());
                if let Some(spans) = &mut self.left_to_base {
                    spans.push(Span { from: from + skipped, to, length });
                }
            }
        }
        span.advance(length);
        span.length > 0
    }
}
