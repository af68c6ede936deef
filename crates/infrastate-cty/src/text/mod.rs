//! Text that people write and read: decoding a file, printing it safely, and suggesting a name.
//!
//! ```
//! use infrastate_cty::text::{decode_text, nearest, printable};
//!
//! assert_eq!(decode_text(b"\xef\xbb\xbfregoin")?, "regoin");
//! assert_eq!(nearest("regoin", ["bucket", "region"]), Some("region"));
//! assert_eq!(printable("a\nb"), r"a\nb");
//! # Ok::<(), infrastate_cty::Error>(())
//! ```

mod decode;
mod suggest;
mod terminal;

pub use decode::{check_start, decode_text, position_at};
pub use suggest::nearest;
pub use terminal::{is_obeyed, printable};
