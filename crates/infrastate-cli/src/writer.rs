//! Who changes a state, and under which lock.

use std::env;
use std::ffi::OsString;

use clap::Args;
use infrastate::storage::WriteOptions;

use crate::identity;
use crate::state_name::NamedState;

const LOCK_ID: &str = "INFRASTATE_LOCK_ID";
const LOCKED_STATE: &str = "INFRASTATE_LOCKED_STATE";
/// States of two directories can have one key, each in a storage of its own.
const LOCKED_DIR: &str = "INFRASTATE_LOCKED_DIR";

/// The options of verbs that change a state.
#[derive(Args)]
pub(crate) struct Writer {
    /// Act as the holder of this lock. Inside `infrastate lock` that is the default
    #[arg(long, value_name = "ID")]
    lock_id: Option<String>,
}

impl Writer {
    pub(crate) fn options(&self, state: &NamedState) -> WriteOptions {
        let is_other_state = whereabouts(state).iter().any(|(name, own)| {
            !own.is_empty() && env::var_os(name).is_some_and(|it| !it.is_empty() && it != *own)
        });
        let inherited = env::var(LOCK_ID).ok().filter(|id| !id.is_empty() && !is_other_state);
        let options = WriteOptions::new().with_operator(identity::operator());
        match self.lock_id.clone().or(inherited) {
            Some(lock_id) => options.with_lock_id(lock_id),
            None => options,
        }
    }
}

/// The variables that make a command the holder of the lock `lock_id` on `state`.
pub(crate) fn holder_variables(state: &NamedState, lock_id: &str) -> Vec<(&'static str, OsString)> {
    whereabouts(state).into_iter().chain([(LOCK_ID, lock_id.into())]).collect()
}

fn whereabouts(state: &NamedState) -> [(&'static str, OsString); 2] {
    let dir = state.dir.as_ref().and_then(|dir| dir.canonicalize().ok()).unwrap_or_default();
    [(LOCKED_STATE, state.key.id().to_string().into()), (LOCKED_DIR, dir.into())]
}
