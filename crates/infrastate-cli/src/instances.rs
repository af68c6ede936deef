//! The options of `serve --instances`.

use std::sync::Arc;
use std::time::Duration;

use clap::{Args, value_parser};
use infrastate::StateStorage;
use infrastate::instances::{Manager, ManagerOptions};
use infrastate::run::tofu::Client;

use crate::failure::{At, Failure, Result};
use crate::globals::Globals;

#[derive(Args)]
#[command(next_help_heading = "Managed instances")]
pub(crate) struct Instances {
    /// Also run tofu configurations for callers, under /instances. Needs a token. Whoever has the
    /// role run or admin can then run any code as this user
    #[arg(long)]
    pub(crate) instances: bool,
    /// Check each applied instance for drift this often
    #[arg(long, value_name = "SECONDS", requires = "instances", value_parser = value_parser!(u64).range(1..))]
    drift_interval: Option<u64>,
    /// How many tasks to run at once [default: 4]
    #[arg(long, value_name = "N", requires = "instances", value_parser = value_parser!(u16).range(1..))]
    max_tasks: Option<u16>,
    /// Stop a task that has run this long [default: 3600]
    #[arg(long, value_name = "SECONDS", requires = "instances", value_parser = value_parser!(u64).range(1..))]
    task_time_limit: Option<u64>,
    /// How long after this server dies its tasks count as interrupted [default: 15]
    #[arg(long, value_name = "SECONDS", requires = "instances", value_parser = value_parser!(u64).range(1..))]
    task_lease: Option<u64>,
    /// Let every configuration see this environment variable. A final * stands for any ending
    #[arg(long, value_name = "NAME", requires = "instances")]
    pass_env: Vec<String>,
}

impl Instances {
    /// The manager, if one was asked for.
    pub(crate) fn manager(
        &self,
        storage: Arc<dyn StateStorage>,
        globals: &Globals,
    ) -> Result<Option<Manager>> {
        if !self.instances {
            return Ok(None);
        }
        if globals.cluster.is_some() {
            return Err(Failure::new("an instance has no cluster; leave out --cluster"));
        }
        let seconds = |option: Option<u64>| option.map(Duration::from_secs).into_iter();
        let options = ManagerOptions::new();
        let options = self
            .max_tasks
            .map(usize::from)
            .into_iter()
            .fold(options, ManagerOptions::with_max_running);
        let options = seconds(self.task_time_limit).fold(options, ManagerOptions::with_time_limit);
        let options = seconds(self.task_lease).fold(options, ManagerOptions::with_lease);
        let client = self.pass_env.iter().fold(Client::from_env(), Client::with_passed_env);
        let manager = Manager::new(storage, client, options).at("--instances")?;
        globals.tenant.iter().try_fold(manager, Manager::with_tenant).map(Some).at("--instances")
    }

    /// Checks for drift, if asked to, until `manager` shuts down.
    pub(crate) async fn watch(&self, manager: Option<&Manager>) {
        if let Some((manager, seconds)) = manager.zip(self.drift_interval) {
            manager.watch_drift(Duration::from_secs(seconds)).await;
        }
    }
}
