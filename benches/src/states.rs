//! States from `scripts/big-state.py`, and SQLite databases to keep them in.

use std::fs;
use std::process::Command;
use std::sync::Arc;

use infrastate::storage::WriteOptions;
use infrastate::{Key, StateQuery, StateStorage};
use tempfile::TempDir;
use tokio::runtime::{Builder, Runtime};

use crate::programs;

/// The project of every state here, and the stack of one that is alone.
pub(crate) const PROJECT: &str = "shop";
pub(crate) const STACK: &str = "prod";

/// The first output of every generated state.
pub(crate) const FIRST_OUTPUT: &str = "vpc-00000000000000000";

/// After this many revisions the newest is a delta on a delta, the slowest kind to read.
const LONGEST_CHAIN_AT: usize = 11;

pub(crate) fn generate(megabytes: f64, revision: usize) -> String {
    let mut python = programs::command("python3");
    python.arg(programs::script("big-state.py"));
    programs::output(python.args([megabytes.to_string(), revision.to_string()]))
}

/// A value for [`FIRST_OUTPUT`] that only one state of a fleet has.
pub(crate) fn own_value(index: usize) -> String {
    format!("vpc-f{index:016x}")
}

/// The resources of a state in an order and a form that do not depend on who wrote it.
pub(crate) fn resources(state: &str) -> Vec<String> {
    let mut state = programs::json(state);
    state.sort_all_objects();
    let resources = state["resources"].as_array().unwrap().iter().map(|resource| {
        let attributes = &resource["instances"][0]["attributes"];
        format!("{} {} {} {attributes}", resource["module"], resource["type"], resource["name"])
    });
    let mut resources: Vec<String> = resources.collect();
    resources.sort();
    resources
}

/// A generated state that is edited in place, which is much quicker than generating each revision.
#[derive(Clone)]
pub(crate) struct Evolving {
    text: String,
    serial: usize,
}

impl Evolving {
    pub(crate) fn new(megabytes: f64) -> Self {
        Self { text: generate(megabytes, 0), serial: 1 }
    }

    pub(crate) fn text(&self) -> &str {
        &self.text
    }

    /// Changes a tag of one resource, and raises the serial past the one that a push by tofu stores.
    pub(crate) fn advance(&mut self) -> &str {
        const TAG: &str = r#""Environment": ""#;
        let [old, new] = [self.serial, self.serial + 2].map(|it| format!(r#""serial": {it},"#));
        self.serial += 2;
        let at = self.text.find(&old).unwrap();
        self.text.replace_range(at..at + old.len(), &new);

        let near = self.serial * 7_919_993 % self.text.len();
        let tag = self.text[near..].find(TAG).map(|at| near + at).or_else(|| self.text.find(TAG));
        let at = tag.unwrap() + TAG.len();
        self.text.replace_range(at..at + 4, &format!("{:04x}", self.serial % 0x10000));
        &self.text
    }
}

/// A SQLite database and a state file, in a directory that goes with this value.
pub(crate) struct Database {
    directory: TempDir,
}

impl Database {
    pub(crate) fn new() -> Self {
        Self { directory: TempDir::new().unwrap() }
    }

    /// One with so many revisions of `state` that reading the last is as slow as it gets.
    pub(crate) fn with_history(state: &mut Evolving) -> Self {
        let database = Self::new();
        let session = database.open();
        (0..LONGEST_CHAIN_AT).for_each(|_| session.write(STACK, state.advance()));
        database
    }

    pub(crate) fn path(&self, name: &str) -> String {
        self.directory.path().join(name).to_str().unwrap().to_owned()
    }

    /// Saves `state` beside the database, and returns its path.
    pub(crate) fn file(&self, state: &str) -> String {
        let path = self.path("state.json");
        fs::write(&path, state).unwrap();
        // Otherwise the next commit that is timed might wait for this file too.
        fs::File::open(&path).unwrap().sync_all().unwrap();
        path
    }

    pub(crate) fn command(&self, arguments: &[&str]) -> Command {
        programs::infrastate(&self.url(), arguments)
    }

    pub(crate) fn push(&self, state: &str) -> Command {
        self.command(&["push", PROJECT, STACK, &self.file(state)])
    }

    pub(crate) fn pull(&self) -> Command {
        self.command(&["pull", PROJECT, STACK])
    }

    pub(crate) fn open(&self) -> Session {
        Session::open(&self.url())
    }

    pub(crate) fn url(&self) -> String {
        format!("sqlite://{}", self.path("infrastate.db"))
    }
}

/// A storage, open in this process.
pub(crate) struct Session {
    pub(crate) storage: Arc<dyn StateStorage>,
    pub(crate) runtime: Runtime,
}

impl Session {
    pub(crate) fn open(url: &str) -> Self {
        let runtime = Builder::new_current_thread().enable_all().build().unwrap();
        Self { storage: runtime.block_on(infrastate::open(url)).unwrap(), runtime }
    }

    pub(crate) fn write(&self, stack: &str, state: &str) {
        let (key, bytes) = (key(stack), state.to_owned().into());
        self.runtime.block_on(self.storage.write(&key, bytes, WriteOptions::new())).unwrap();
    }
}

pub(crate) fn key(stack: &str) -> Key {
    Key::state(StateQuery::new(PROJECT, stack).unwrap())
}
