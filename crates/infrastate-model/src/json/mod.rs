//! JSON as text: slices of the input in, slices out, so no digit or unknown field is touched.

mod fault;
mod fields;
mod read;
mod write;

pub(crate) use fault::{locate, parse, parse_part, parse_with};
pub(crate) use fields::Fields;
pub(crate) use read::{Members, Text};
pub(crate) use write::{Layout, array, lay_out, like_go, object, string};
