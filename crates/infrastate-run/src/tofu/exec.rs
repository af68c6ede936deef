//! A command of the user's own choice, on a unit's variables and state.

use std::ffi::OsString;

use super::checkout::Access;
use super::driver::Driver;
use super::place::Keeper;
use super::step::{Step, Turn};
use crate::program::process::Output;
use crate::{Error, ErrorKind, Result};

const WITH_SUBCOMMANDS: [&str; 4] = ["metadata", "providers", "state", "workspace"];
/// The commands that take variables in every release.
const WITH_VARIABLES: [&str; 7] =
    ["apply", "console", "destroy", "import", "plan", "refresh", "test"];
/// Those that take them only in a release that needs them early.
const WITH_EARLY_VARIABLES: &str = "force-unlock get graph init output providers show state taint \
    untaint validate workspace";
const WITH_STATE_FLAG: [&str; 14] = [
    "apply",
    "console",
    "destroy",
    "import",
    "output",
    "plan",
    "refresh",
    "state list",
    "state mv",
    "state replace-provider",
    "state rm",
    "state show",
    "taint",
    "untaint",
];
/// Those that read the state and have no flag for it.
const WITHOUT_STATE_FLAG: [&str; 5] = ["graph", "providers", "show", "state pull", "state push"];

impl Driver {
    /// Runs the client with `arguments` on our own standard streams, and returns its exit code.
    pub(super) async fn exec(&mut self, arguments: &[OsString]) -> Result<i32> {
        let words = arguments.iter().map_while(|it| it.to_str().filter(|it| !it.starts_with('-')));
        let words: Vec<&str> = words.take(2).collect();
        let Some(&verb) = words.first() else {
            let message = "the arguments must start with a command of the client, such as `plan`";
            return Err(Error::new(ErrorKind::InvalidOptions, message));
        };
        let words = if WITH_SUBCOMMANDS.contains(&verb) { &words[..] } else { &words[..1] };
        let name = words.join(" ");

        let is_in_store = self.keeper == Keeper::Store;
        if is_in_store && WITHOUT_STATE_FLAG.contains(&&*name) && !self.overrides_backend() {
            self.forces_override = true;
            self.prepare(Keeper::Store).await?;
        }
        // A console may stay open for hours, and only an override needs the module to itself.
        let mut step = Step::new(&name, Output::Inherited).with_turn(Turn::Free);
        if WITH_VARIABLES.contains(&verb) {
            step = self.with_variables(step);
        } else if WITH_EARLY_VARIABLES.split_whitespace().any(|each| each == verb) {
            step = self.with_early_variables(step);
        }
        if WITH_STATE_FLAG.contains(&&*name) {
            step = self.with_state(step, Access::Write);
        } else if is_in_store && name == "state push" {
            step.state = Some(Access::Write);
        }
        if matches!(verb, "init" | "workspace") {
            self.forget_init().await?;
        }
        let step = self.on_backend(step.with(&arguments[words.len()..]));
        Ok(self.session.run(step).await?.code.unwrap_or(1))
    }
}
