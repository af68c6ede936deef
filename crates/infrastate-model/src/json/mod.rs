//! JSON as text: slices of the input in, slices out, so no digit or unknown field is touched.

mod fault;
mod fields;
mod read;
mod scanner;
mod skip;
mod write;

#[cfg(feature = "pulumi")]
pub(crate) use fault::tokens;
pub(crate) use fault::{locate, parse, parse_part};
pub(crate) use fields::Fields;
pub(crate) use read::{Members, Raw, Text};
pub(crate) use scanner::Scanner;
pub(crate) use write::{Layout, array, lay_out, like_go, object, string};
