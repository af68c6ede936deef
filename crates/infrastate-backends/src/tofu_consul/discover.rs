//! Finding the states among Consul's keys.

use std::collections::{HashMap, HashSet};

use infrastate_model::StateQuery;
use infrastate_storage::in_place::Candidate;
use infrastate_storage::{Key, Result};

use super::TofuConsul;
use super::keys::{locked_by, pieced_by};
use super::value::PIECE;
use crate::names::{DEFAULT_WORKSPACE, is_plain_path};

impl TofuConsul {
    pub(super) async fn candidates(&self, project: Option<String>) -> Result<Vec<Candidate>> {
        let prefix = project.as_deref().map(|project| project.trim_end_matches('/'));
        if prefix.is_some_and(|prefix| !is_plain_path(prefix)) {
            return Ok(Vec::new());
        }
        let keys = self.agent.keys(prefix.unwrap_or_default()).await?;
        let with_lock: HashSet<&str> = keys.iter().filter_map(|key| locked_by(key)).collect();
        let mut pieces = HashMap::<&str, usize>::new();
        for folder in keys.iter().filter_map(|key| pieced_by(key)) {
            *pieces.entry(folder).or_default() += 1;
        }
        let candidate = |name: &String| {
            let (path, stack) = self.keys.names(name);
            let key = Key::state(StateQuery::new(path, stack).ok()?);
            let state = self.keys.state(&key).ok()?;
            let pieces = pieces.get(state.folder()).copied();
            // Other programs keep their own values in Consul.
            let is_guess = project.is_none() && stack == DEFAULT_WORKSPACE && pieces.is_none();
            let found = Candidate::new(key, (pieces.unwrap_or(1) * PIECE) as u64);
            let found = found.with_guess(is_guess);
            Some(if with_lock.contains(state.folder()) { found } else { found.with_holder(None) })
        };
        Ok(keys.iter().filter_map(candidate).collect())
    }
}
