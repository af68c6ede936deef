//! The entry of a revision, stored once more behind its body, from which a lost head or page is
//! rebuilt. It is a skippable zstd frame, so other tools still decompress the body.

use super::entry::Entry;
use super::records::{from_json, to_json};
use crate::Result;

const SKIPPABLE_FRAME: [u8; 4] = 0x184d_2a50_u32.to_le_bytes();

/// The frame holds the JSON and then its length, so that it can be found from the end.
pub(super) fn write(entry: &Entry) -> Result<Vec<u8>> {
    let json = to_json(entry)?;
    let [frame_length, json_length] = [4, 0].map(|more| (json.len() as u32 + more).to_le_bytes());
    Ok([&SKIPPABLE_FRAME[..], &frame_length, &json, &json_length].concat())
}

/// The entry at the end of a body's last part, if there is one.
pub(super) fn read(record_key: &str, payload: &[u8]) -> Result<Option<Entry>> {
    let json = payload.split_last_chunk::<4>().and_then(|(rest, length)| {
        let length = u32::from_le_bytes(*length);
        let (before, json) = rest.split_at_checked(rest.len().checked_sub(length as usize)?)?;
        let start = [SKIPPABLE_FRAME, length.checked_add(4)?.to_le_bytes()].concat();
        before.ends_with(&start).then_some(json)
    });
    Ok(json.map(|json| from_json(record_key, json)).transpose()?.filter(Entry::is_sound))
}
