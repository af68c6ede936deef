//! The planner steering a real Temporal server.

use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use chrono::{DateTime, Utc};
use infrastate_kinds::manifest::Time;
use infrastate_kinds::temporal::*;
use infrastate_test_support::services::free_port;
use serde_json::Value;

use crate::temporal::fixtures::{MINUTE, running, spec};

const NAME: &str = "default/orders";
const IDENTITY: &str = "rollout-test";

struct DevServer {
    process: Child,
    port: u16,
}

fn temporal() -> Command {
    let mut command = Command::new("temporal");
    command.env("TEMPORAL_VERSION_CHECK_DISABLED", "1");
    command.args(["--disable-config-env", "--disable-config-file"]);
    command
}

impl DevServer {
    fn start() -> Self {
        let port = free_port();
        let process = temporal()
            .args(["server", "start-dev", "--headless", "--ip", "127.0.0.1"])
            .arg(format!("--port={port}"))
            .stdout(Stdio::null())
            .spawn()
            .expect("temporal is not on PATH");
        let server = Self { process, port };
        let deadline = Instant::now() + Duration::from_secs(60);
        while let Err(error) = server.try_run("list") {
            assert!(Instant::now() < deadline, "Temporal did not start: {error}");
            std::thread::sleep(Duration::from_millis(250));
        }
        server
    }

    fn try_run(&self, arguments: &str) -> Result<Vec<u8>, String> {
        let output = temporal()
            .args(["worker", "deployment"])
            .args(arguments.split(' '))
            .args(["--identity", IDENTITY, "--command-timeout", "30s"])
            .arg(format!("--address=127.0.0.1:{}", self.port))
            .output()
            .unwrap();
        let error = || String::from_utf8_lossy(&output.stderr).into_owned();
        output.status.success().then_some(output.stdout).ok_or_else(error)
    }

    fn run(&self, arguments: &str) -> Vec<u8> {
        self.try_run(arguments).unwrap_or_else(|error| panic!("{arguments}: {error}"))
    }

    fn apply(&self, action: &Action) {
        let change = match action {
            Action::SetCurrent { build_id, .. } => {
                format!("set-current-version --build-id {build_id} --allow-no-pollers")
            }
            Action::SetRamp { build_id, percentage, .. } => format!(
                "set-ramping-version --build-id {build_id} --percentage {percentage} --allow-no-pollers"
            ),
            Action::ClearRamp => "set-ramping-version --delete".to_owned(),
            other => panic!("{other} is no change of routing"),
        };
        self.run(&format!("{change} --deployment-name {NAME} --yes"));
    }

    fn describe(&self) -> Value {
        serde_json::from_slice(&self.run(&format!("describe --name {NAME} -o json"))).unwrap()
    }
}

impl Drop for DevServer {
    fn drop(&mut self) {
        let _ = self.process.kill();
        let _ = self.process.wait();
    }
}

/// The current version, the ramping one and its share.
fn routing(described: &Value) -> (&str, &str, f32) {
    let config = &described["routingConfig"];
    let [current, ramping] = ["currentVersionBuildID", "rampingVersionBuildID"]
        .map(|name| config[name].as_str().unwrap());
    (current, ramping, config["rampingVersionPercentage"].as_f64().unwrap() as f32)
}

/// The status that a controller would write, if every version had healthy pods.
fn status(described: &Value, target: &str) -> WorkerDeploymentStatus {
    let (current, ramping, percentage) = routing(described);
    let version = |build_id| match build_id {
        _ if build_id == current => running(build_id, VersionStatus::Current),
        _ if build_id == ramping => running(build_id, VersionStatus::Ramping),
        _ => running(build_id, VersionStatus::Inactive),
    };
    let mut status = WorkerDeploymentStatus::new(version(target))
        .with_last_modifier_identity(described["lastModifierIdentity"].as_str().unwrap());
    status.current_version = (!current.is_empty()).then(|| version(current).into());
    if ramping == target {
        let changed = described["routingConfig"]["rampingVersionPercentageChangedTime"].clone();
        let changed: Time = serde_json::from_value(changed).unwrap();
        status.target_version.ramp_percentage = Some(percentage);
        status.target_version.ramp_last_modified_at = Some(changed);
    } else if !ramping.is_empty() {
        status = status.with_deprecated_versions([version(ramping)]);
    }
    status
}

/// Follows the planner for at most `changes`, and returns the routing that is read back after each.
fn steer(server: &DevServer, target: &str, changes: usize) -> Vec<String> {
    let planner = Planner::new().with_identity(IDENTITY);
    let spec = spec(RolloutStrategy::progressive([(10, 5 * MINUTE), (50, 30 * MINUTE)]));
    let orders = TemporalWorkerDeployment::new("orders").with_spec(spec);
    let mut described = server.describe();
    let mut history = Vec::new();
    while history.len() < changes {
        let orders = orders.clone().with_status(status(&described, target));
        let plan_at = |now: DateTime<Utc>| planner.plan(&orders, &Observed::new(), now);
        let mut plan = plan_at(Utc::now());
        if let [Wait::Pause { percentage, .. }] = plan.waiting() {
            history.push(format!("pause at {percentage}%"));
            plan = plan_at(plan.look_again_at().unwrap());
        }
        let [action] = plan.actions() else {
            assert!(plan.is_settled(), "{plan:?}");
            break;
        };
        server.apply(action);
        described = server.describe();
        history.push(format!("{:?}", routing(&described)));
    }
    history
}

#[test]
#[ignore = "needs the temporal program"]
fn a_progressive_rollout_and_a_rollback_reach_a_real_server() {
    let server = DevServer::start();
    server.run(&format!("create --name {NAME}"));
    assert_eq!(steer(&server, "v1", 10), [r#"("v1", "", 0.0)"#]);
    assert_eq!(
        steer(&server, "v2", 10),
        [
            r#"("v1", "v2", 10.0)"#,
            "pause at 10%",
            r#"("v1", "v2", 50.0)"#,
            "pause at 50%",
            r#"("v2", "", 0.0)"#,
        ]
    );
    assert_eq!(steer(&server, "v3", 1), [r#"("v2", "v3", 10.0)"#]);
    assert_eq!(steer(&server, "v2", 10), [r#"("v2", "", 0.0)"#]);
}
