//! A command of the user's own choice, on a unit's stack and configuration.

use std::ffi::OsString;

use super::session::{Call, Session};
use super::stack::Stack;
use crate::program::process::Output;
use crate::{Error, ErrorKind, Request, Result};

/// The commands that read the configuration. Those that edit it get the stack's own file.
const WITH_CONFIG: [&str; 7] = ["destroy", "import", "logs", "preview", "refresh", "up", "watch"];
const WITH_STACK: [&str; 6] = ["about", "cancel", "config", "console", "stack", "state"];

/// Runs Pulumi with `arguments` on our own standard streams, and returns its exit code.
pub(super) async fn exec(
    session: Session,
    request: &Request,
    arguments: &[OsString],
) -> Result<i32> {
    let words = arguments.iter().map_while(|it| it.to_str().filter(|it| !it.starts_with('-')));
    let words: Vec<&str> = words.collect();
    let refuse = |why| Err(Error::new(ErrorKind::InvalidOptions, why));
    let Some(&verb) = words.first() else {
        return refuse("the arguments must start with a command of Pulumi, such as `stack output`");
    };
    // What follows `--` is never a flag.
    let end = arguments.iter().position(|it| it == "--").unwrap_or(arguments.len());
    let (flagged, rest) = arguments.split_at(end);
    let mut flags = flagged.iter().filter_map(|it| it.to_str()?.split('=').next());
    if flags.any(|flag| matches!(flag, "-s" | "--stack")) {
        return refuse("the command runs on the unit's own stack, so leave out --stack");
    }

    let has_config =
        WITH_CONFIG.contains(&verb) || matches!(words[..], ["config"] | ["config", "get", ..]);
    let names_no_stack = matches!(
        words[..],
        ["stack", "init" | "rm" | "select", _, ..] | ["state", "move" | "upgrade", ..]
    );
    let has_stack = has_config || (WITH_STACK.contains(&verb) && !names_no_stack);
    let mut call =
        Call::new(verb).with(&flagged[1..]).with(has_stack.then(|| session.stack_flag()));
    if has_config {
        let mut stack = Stack::open(session.clone(), request).await?;
        stack.standing(request).await?;
        if matches!(verb, "up" | "watch") {
            stack.check_pending(request)?;
        }
        call = call.with(["--config-file"]).with([stack.config_file().await?]);
    }
    Ok(session.run(call.with(rest), Output::Inherited, drop).await?.code().unwrap_or(1))
}
