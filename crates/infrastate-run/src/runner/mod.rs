//! What deploys one unit.

mod change;
mod completion;
mod peer;
mod place;
mod reporter;
mod request;

use std::ffi::OsString;

use async_trait::async_trait;
use infrastate_cty::Value;
use infrastate_storage::WriteOptions;

pub use change::{AttributeChange, Change, ChangeKind};
pub use completion::Completion;
pub use peer::Peer;
pub use place::Place;
pub use reporter::Reporter;
pub use request::{Request, RunOptions};

use crate::{Definition, Error, ErrorKind, Result};

/// Deploys units of one sort. One runner serves all the units that name it, several at a time.
///
/// A runner keeps nothing about a unit itself. [`configure`](Self::configure) turns the unit's
/// settings into a value, which is stored with the unit and comes back in each [`Request`]. That is
/// how a unit can be destroyed after it has left the project.
///
/// An operation never drops a runner's future. It [cancels](Request::cancellation) and waits, so
/// watch for that, save what was made, and return [`Error::cancelled`](crate::Error::cancelled).
/// The operation does not lock a unit's state: take that lock here if you write it.
#[async_trait]
pub trait Runner: Send + Sync + 'static {
    /// The key that chooses this runner in a project file, such as `tofu`. It is stored with units.
    fn name(&self) -> &str;

    /// The keys of a unit that are this runner's, besides its [`name`](Self::name).
    fn keys(&self) -> &[&str] {
        &[]
    }

    /// The keys of an output's declaration that are this runner's, such as `value`.
    fn output_keys(&self) -> &[&str] {
        &[]
    }

    /// Checks a unit's settings before anything runs, and returns its [config](Request::config).
    ///
    /// Report each fault on the [`Setting`](crate::Setting) that has it, and return anything then.
    /// It may read files. Keep paths relative, so that the config is the same in every checkout. A
    /// unit whose config changes runs again. The default is an object of the unit's settings.
    fn configure(&self, unit: &Definition<'_>) -> Value {
        unit.settings().value().clone()
    }

    /// Names what a unit with this `config` deploys, such as a module's path.
    ///
    /// A new unit is refused as a likely rename if one with the same source has left the project. With
    /// no source, only a unit whose settings and values are all the same counts as such.
    fn source(&self, config: &Value) -> Option<String> {
        let _ = config;
        None
    }

    /// A text that changes whenever the unit's source does, beyond what its config holds: a hash of
    /// a directory, say. It is asked for at every preview and update, so make it quick.
    async fn fingerprint(&self, request: &Request) -> Result<String> {
        let _ = request;
        Ok(String::new())
    }

    /// Deploys the unit as its [plan](Request::plan) says, and returns its outputs. It may follow a
    /// run that stopped anywhere.
    async fn update(&self, request: &Request) -> Result<Completion>;

    /// Says what [`update`](Self::update) would do, and changes nothing. No input is unknown.
    ///
    /// It is called before every update, which needs consent if a change deletes or replaces anything.
    /// Outputs may be unknown in part, and one that is left out is unknown. The default knows neither
    /// changes nor outputs, and the unit is then updated whenever its source or values have changed.
    async fn preview(&self, request: &Request) -> Result<Completion> {
        let _ = request;
        Ok(Completion::new())
    }

    /// Reads the resources back into the state, and returns their drift as changes.
    ///
    /// The next update runs the unit if there was drift or its state was written. Without
    /// outputs, the stored ones stay. The default does nothing.
    async fn refresh(&self, request: &Request) -> Result<Completion> {
        let _ = request;
        Ok(Completion::new())
    }

    /// The data that [`destroy`](Self::destroy) would delete along with the unit's resources, such
    /// as a database that an operator drops. It changes nothing. The default knows of none.
    ///
    /// An approver sees the list. With no approver it is not asked for.
    async fn data_at_stake(&self, request: &Request) -> Result<Vec<Change>> {
        let _ = request;
        Ok(Vec::new())
    }

    /// Refuses a [`destroy`](Self::destroy) that cannot work, before the operation destroys any unit.
    /// It changes nothing. The default refuses none.
    async fn check_destroy(&self, request: &Request) -> Result<()> {
        let _ = request;
        Ok(())
    }

    /// Deletes the unit's resources. It may follow a run that stopped anywhere, with no state.
    async fn destroy(&self, request: &Request) -> Result<()>;

    /// Whether a unit that no operation has run has resources in a state outside the storage. A
    /// destroy or a refresh then refuses to call it absent.
    async fn has_state_elsewhere(&self, request: &Request) -> Result<bool> {
        let _ = request;
        Ok(false)
    }

    /// Runs the unit's own program with `arguments`, on this process's standard streams, and returns
    /// its exit code. Values that are not known yet are missing from the request.
    async fn exec(&self, request: &Request, arguments: &[OsString]) -> Result<i32> {
        let _ = (request, arguments);
        let message = format!("a {} unit has no program to run commands with", self.name());
        Err(Error::new(ErrorKind::Unsupported, message))
    }

    /// Deletes what is kept about a unit once it is destroyed. The default removes its state, whose
    /// history stays.
    async fn delete_state(&self, request: &Request) -> Result<()> {
        let options = WriteOptions::new().with_operator(request.operator());
        request.storage().remove(request.state_key(), options).await?;
        Ok(())
    }
}
