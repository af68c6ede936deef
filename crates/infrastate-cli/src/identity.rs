//! Who is running the command.

use std::env;

/// `$INFRASTATE_OPERATOR`, or else `user@host` as tofu writes it in a lock.
pub(crate) fn operator() -> String {
    let variable = |name: &str| env::var(name).ok().filter(|value| !value.is_empty());
    variable("INFRASTATE_OPERATOR").unwrap_or_else(|| {
        let user = ["USER", "LOGNAME", "USERNAME"].into_iter().find_map(variable);
        format!("{}@{}", user.as_deref().unwrap_or("unknown"), host())
    })
}

#[cfg(unix)]
fn host() -> String {
    rustix::system::uname().nodename().to_string_lossy().into_owned()
}

#[cfg(not(unix))]
fn host() -> String {
    env::var("COMPUTERNAME").unwrap_or_default()
}
