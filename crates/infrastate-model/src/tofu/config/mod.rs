//! What a module's `.tf` files declare, found without running tofu.
//!
//! [`module_files`] picks the configuration files out of a directory listing. You read each one and
//! add it to an [`Outline`].
//!
//! ```
//! use infrastate_model::tofu::config::{Outline, module_files};
//!
//! let mut outline = Outline::default();
//! for file in module_files(["README.md", "main.tf"]) {
//!     let text = r#"terraform {
//!       backend "s3" { bucket = "states" }
//!     }"#; // the content of `file.name`
//!     outline.read(text, file.syntax);
//! }
//! assert_eq!(outline.backend(), Some("s3"));
//! assert_eq!(outline.settings[0].body, r#"{ bucket = "states" }"#);
//! ```
//!
//! The scan follows strings, comments and brackets, and does not evaluate or check anything. So it
//! accepts every file that tofu accepts, at any depth of nesting, and leaves mistakes for tofu to
//! report. To evaluate a [`SettingsBlock`], give its body to an HCL parser.

mod files;
mod outline;
mod tokens;

pub use files::{ModuleFile, Syntax, module_files};
pub use outline::{Outline, SettingsBlock, Variable};
pub use tokens::{INTERPOLATION, strings_by_name};
