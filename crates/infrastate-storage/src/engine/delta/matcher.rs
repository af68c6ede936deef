//! Finding what a document shares with its base. The stored format leaves this open.

use super::Span;
use super::instructions::SHORTEST_COPY;
use crate::Result;
use crate::buffer::reserve;

type Block = [u8; SHORTEST_COPY];

/// A state repeats itself, so the first matches after an edit are often short ones from elsewhere.
/// The match that finds the right place takes them back, up to this many bytes.
const TAKEN_BACK: usize = 2 << 10;

/// The runs of `document` that `base` has too, in order.
pub(super) fn find_copies(base: &[u8], document: &[u8]) -> Result<Vec<Span>> {
    let index = Index::new(base)?;
    let mut copies: Vec<Span> = Vec::new();
    let (mut at, mut matched) = (0, 0);
    while let Some(block) = document.get(at..).and_then(<[u8]>::first_chunk) {
        let Some(from) = index.find(block) else {
            at += stride(at - matched);
            continue;
        };
        let ahead = common_prefix(&base[from..], &document[at..]);
        let behind =
            common_suffix(&base[..from], &document[matched.saturating_sub(TAKEN_BACK)..at]);
        let mut copy = Span { from: from - behind, to: at - behind, length: behind + ahead };
        while copies.pop_if(|last| last.to >= copy.to).is_some() {}
        copy.advance(copies.last().map_or(0, |it| (it.to + it.length).saturating_sub(copy.to)));
        copies.push(copy);
        at += ahead;
        matched = at;
    }
    Ok(copies)
}

/// Hurries through new text. An odd stride still meets the start of a block in every long match.
fn stride(unmatched: usize) -> usize {
    (unmatched / 256).min(32) | 1
}

/// The base's blocks by their hash. Of those that share a slot, the last stays.
struct Index<'a> {
    blocks: &'a [Block],
    /// A block's number in the bits of `mask`, and above them more of its hash, which spares most
    /// misses a look at the block.
    slots: Vec<u32>,
    mask: u32,
}

impl<'a> Index<'a> {
    fn new(base: &'a [u8]) -> Result<Self> {
        let blocks = base.as_chunks().0;
        let mask = u32::try_from(blocks.len().next_power_of_two() - 1).unwrap_or(u32::MAX);
        let mut index = Self { blocks, slots: reserve(u64::from(mask) + 1)?, mask };
        index.slots.resize(mask as usize + 1, 0);
        for (block, number) in blocks.iter().zip(0..=mask) {
            let (slot, tag) = index.place(block);
            index.slots[slot] = tag | number;
        }
        Ok(index)
    }

    /// Where the base has `block`.
    fn find(&self, block: &Block) -> Option<usize> {
        let (slot, tag) = self.place(block);
        let number = self.slots[slot] ^ tag;
        let is_there = number <= self.mask && self.blocks.get(number as usize) == Some(block);
        is_there.then(|| number as usize * SHORTEST_COPY)
    }

    fn place(&self, block: &Block) -> (usize, u32) {
        const ODD: u64 = 0x9e37_79b9_7f4a_7c15;
        let mut hash = 0;
        for word in block.as_chunks().0 {
            let product = u128::from(hash ^ u64::from_le_bytes(*word)) * u128::from(ODD);
            hash = product as u64 ^ (product >> 64) as u64;
        }
        (((hash >> 32) as u32 & self.mask) as usize, hash as u32 & !self.mask)
    }
}

fn common_prefix(left: &[u8], right: &[u8]) -> usize {
    let mut length = 0;
    for size in [1024, 16, 1] {
        let pairs = left[length..].chunks_exact(size).zip(right[length..].chunks_exact(size));
        length += size * pairs.take_while(|(left, right)| left == right).count();
    }
    length
}

fn common_suffix(left: &[u8], right: &[u8]) -> usize {
    left.iter().rev().zip(right.iter().rev()).take_while(|(left, right)| left == right).count()
}
