//! A command of the user's own choice, on a unit's stack and configuration.

use std::ffi::OsString;

use super::session::{Call, Session};
use super::stack::Stack;
use crate::program::process::Output;
use crate::{Error, ErrorKind, Request, Result};

/// The commands that read the configuration. Those that edit it get the stack's own file.
const WITH_CONFIG: [&str; 7] = ["destroy", "import", "logs", "preview", "refresh", "up", "watch"];
const WITH_STACK: [&str; 6] = ["about", "cancel", "config", "console", "stack", "state"];
/// The short flags that take no value, and so can stand before another, as in `-ys prod`.
const SWITCHES: [char; 10] = ['Q', 'a', 'e', 'f', 'i', 'j', 'q', 'r', 'u', 'y'];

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
    if let Some(why) = flagged.iter().find_map(|it| objection(it.to_str()?)) {
        return refuse(why);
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
        if flagged.iter().any(|it| it.to_str().is_some_and(|it| long(it) == "--config-file")) {
            return refuse("the command gets the unit's configuration, so leave out --config-file");
        }
        let mut stack = Stack::open(session.clone(), request).await?;
        stack.standing(request).await?;
        if matches!(verb, "up" | "watch") {
            stack.check_pending(request)?;
        }
        call = call.with(["--config-file"]).with([stack.config_file().await?]);
    }
    Ok(session.run(call.with(rest), Output::Inherited, drop).await?.code().unwrap_or(1))
}

/// Our own `--stack` would win without a word, and the command would act on a stack that was not meant.
fn objection(argument: &str) -> Option<&'static str> {
    let short = argument.strip_prefix('-').map(|flags| flags.trim_start_matches(SWITCHES));
    match (long(argument), short.and_then(|flags| flags.chars().next())) {
        ("--stack", _) | (_, Some('s')) => {
            Some("the command runs on the unit's own stack, so leave out --stack and -s")
        }
        ("--cwd", _) | (_, Some('C')) => {
            Some("the command runs in the unit's own directory, so leave out --cwd and -C")
        }
        _ => None,
    }
}

fn long(argument: &str) -> &str {
    argument.split_once('=').map_or(argument, |(flag, _)| flag)
}
