//! Telling from its start whether an object of any name could be a state.

/// How much of an object is read.
pub(crate) const PEEK_SIZE: u64 = 16 << 10;
pub(crate) const PEEKS_AT_ONCE: usize = 16;

/// Every format of state has one of these near its start.
const TELLTALES: [&[u8]; 3] = [b"serial", b"lineage", b"terraform_version"];

/// Whether the object that begins with `start` is worth reading whole.
pub(crate) fn could_be_state(start: &[u8]) -> bool {
    TELLTALES.iter().any(|word| start.windows(word.len()).any(|each| each == *word))
        && ((start.len() as u64) < PEEK_SIZE || start.trim_ascii_start().first() == Some(&b'{'))
}
