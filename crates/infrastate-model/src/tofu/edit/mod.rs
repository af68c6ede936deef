//! Moving, removing and tainting the resources of a state, as `tofu state mv` and its siblings do.
//!
//! ```
//! use infrastate_model::tofu::edit::{Editor, Step};
//!
//! let file = r#"{"version":4,"serial":3,"resources":[
//! {"mode":"managed","type":"aws_vpc","name":"old","instances":[{}]},
//! {"mode":"managed","type":"aws_vpn","name":"a","instances":[{"dependencies":["aws_vpc.old"]}]}]}"#;
//!
//! let mut editor = Editor::from_bytes(file)?;
//! editor.apply(&Step::mv("aws_vpc.old".parse()?, "aws_vpc.prod".parse()?))?;
//!
//! // The dependency has followed, the serial has risen, and no other byte has changed.
//! let expected = file.replace("old", "prod").replace(r#""serial":3"#, r#""serial":4"#);
//! assert_eq!(editor.to_bytes()?, expected);
//! # Ok::<(), infrastate_model::Error>(())
//! ```
//!
//! - An [`Editor`] applies [`Step`]s to one state.
//! - A [`Migration`] applies steps to several states, once, and can be read from a file.
//! - [`Pairing`] finds the moves that would keep a plan from destroying and creating.
//! - [`list`] is `tofu state list`.
//!
//! Nothing here does I/O. The `edit` module of `infrastate-storage` adds locks, backups and writes.
//!
//! # Differences from tofu
//!
//! A move rewrites `dependencies` and `check_results`, where tofu erases the first and leaves the
//! second stale. Unknown fields and long numbers are kept. A move that would change an object's
//! provider is refused. A module can always move into its own child.

mod checks;
mod dependencies;
mod editor;
mod glob;
mod index;
mod migration;
mod moves;
mod object;
mod pairing;
mod providers;
mod render;
mod report;
mod selector;
mod splice;
mod states;
mod step;

pub use editor::{Editor, Prepared};
pub use glob::Glob;
pub use migration::{Declaration, Evidence, Location, Migration};
pub use pairing::{Match, NearMiss, Pairing};
pub use providers::ProviderSource;
pub use report::{Change, ChangeKind, Crossing, Progress, Report};
pub use selector::{Selector, list};
pub use step::Step;

use crate::{Error, ErrorKind};

fn refused(message: impl std::fmt::Display) -> Error {
    Error::new(ErrorKind::Refused, message)
}
