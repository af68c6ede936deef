//! Documents to write: one line of JSON, and then their bytes.

use bytes::Bytes;
use serde::{Deserialize, Serialize};

use super::{Form, Json, Message, malformed, unreadable, unwritable};
use crate::{Result, WriteOptions};

#[derive(Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
struct Announced {
    size: usize,
    #[serde(default)]
    options: Form<WriteOptions>,
}

/// The first line takes many times its size once it is read, so it has a limit of its own.
const LONGEST_LINE: usize = 1 << 20;

impl Message for Vec<(Bytes, WriteOptions)> {
    fn encode(&self) -> Result<Bytes> {
        let announce = |(bytes, options): &(Bytes, WriteOptions)| {
            Ok(Announced { size: bytes.len(), options: options.to_form()? })
        };
        let announced = self.iter().map(announce).collect::<Result<Vec<_>>>()?;
        let line = serde_json::to_vec(&announced).map_err(unwritable)?;
        let parts = [&line[..], b"\n"].into_iter().chain(self.iter().map(|(bytes, _)| &bytes[..]));
        Ok(Vec::from_iter(parts).concat().into())
    }

    fn decode(mut bytes: Bytes) -> Result<Self> {
        let end = bytes.iter().take(LONGEST_LINE).position(|byte| *byte == b'\n');
        let end = end.ok_or_else(|| malformed("it has no first line of up to 1 MiB"))?;
        let announced: Vec<Announced> =
            serde_json::from_slice(&bytes.split_to(end + 1)).map_err(unreadable)?;
        let total = announced.iter().try_fold(0_usize, |sum, each| sum.checked_add(each.size));
        if total != Some(bytes.len()) {
            return Err(malformed("the sizes in its first line are not those of the rest"));
        }
        let cut =
            |Announced { size, options }| Ok((bytes.split_to(size), Json::from_form(options)?));
        announced.into_iter().map(cut).collect()
    }
}
