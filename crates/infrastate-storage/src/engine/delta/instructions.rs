//! The content of a delta's frame. It is part of the stored format.
//!
//! Literals and copies take turns, and a literal, which may be empty, comes first and last. A literal
//! is its length and its bytes. A copy is its length and its distance from the end of the copy before.

use super::Span;

/// No copy is shorter, which bounds the memory that any delta can make a reader use.
pub(super) const SHORTEST_COPY: usize = 32;

/// The most bytes of a number in LEB128.
const LONGEST_NUMBER: usize = 10;

/// The next bytes of a document.
#[derive(Clone, Copy)]
pub(super) enum Piece<'a> {
    Literal(&'a [u8]),
    Copy { from: usize, length: usize },
}

impl Piece<'_> {
    pub(super) fn len(self) -> usize {
        match self {
            Self::Literal(bytes) => bytes.len(),
            Self::Copy { length, .. } => length,
        }
    }
}

/// The most bytes of instructions for a document of `size`: each copy pays for three numbers.
pub(super) fn longest(size: u64) -> u64 {
    size.saturating_add(LONGEST_NUMBER as u64)
}

/// The instructions for `document`, whose `copies` are in order and do not overlap in it.
pub(super) fn write(document: &[u8], copies: &[Span]) -> Vec<u8> {
    let mut instructions = Vec::new();
    let (mut written, mut base_at) = (0, 0);
    for &Span { from, to, length } in copies {
        write_literal(&mut instructions, &document[written..to]);
        write_number(&mut instructions, length as u64);
        let distance = from.abs_diff(base_at) as u64;
        write_number(&mut instructions, 2 * distance - u64::from(from < base_at));
        (written, base_at) = (to + length, from + length);
    }
    write_literal(&mut instructions, &document[written..]);
    instructions
}

/// Hands each piece to `take`. `None` if the instructions are malformed or reach outside the base.
pub(super) fn read<'a>(
    mut instructions: &'a [u8],
    base_size: u64,
    mut take: impl FnMut(Piece<'a>),
) -> Option<()> {
    let mut base_at = 0_usize;
    loop {
        let length = usize::try_from(read_number(&mut instructions)?).ok()?;
        take(Piece::Literal(instructions.split_off(..length)?));
        if instructions.is_empty() {
            return Some(());
        }
        let length = usize::try_from(read_number(&mut instructions)?).ok()?;
        let zigzag = read_number(&mut instructions)?;
        let distance = usize::try_from(zigzag.div_ceil(2)).ok()?;
        let from = match zigzag % 2 {
            0 => base_at.checked_add(distance)?,
            _ => base_at.checked_sub(distance)?,
        };
        base_at = from.checked_add(length)?;
        if length < SHORTEST_COPY || base_at as u64 > base_size {
            return None;
        }
        take(Piece::Copy { from, length });
    }
}

fn write_literal(instructions: &mut Vec<u8>, bytes: &[u8]) {
    write_number(instructions, bytes.len() as u64);
    instructions.extend_from_slice(bytes);
}

fn write_number(instructions: &mut Vec<u8>, mut number: u64) {
    while number >= 0x80 {
        instructions.push(number as u8 | 0x80);
        number >>= 7;
    }
    instructions.push(number as u8);
}

fn read_number(instructions: &mut &[u8]) -> Option<u64> {
    let last = instructions.iter().take(LONGEST_NUMBER).position(|byte| byte & 0x80 == 0)?;
    let mut digits = instructions.split_off(..=last)?.iter().rev();
    digits.try_fold(0_u64, |high, byte| Some(high.checked_mul(0x80)? | u64::from(byte & 0x7f)))
}
