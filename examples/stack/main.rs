//! Runs `stack.yaml`: a network from tofu, then a CloudNativePG cluster, then a Temporal worker.
//!
//! ```sh
//! cargo run --example stack -- KUBECONFIG sqlite://stack.db preview|up|destroy
//! ```
//!
//! The kubeconfig needs a context called `infrastate-example`, for a cluster with both operators.

use std::error::Error;
use std::process::ExitCode;

use infrastate::run::events::{LogEvent, WorkerVersionEvent};
use infrastate::run::tofu::TofuRunner;
use infrastate::run::{OperationOptions, Operations, Project};
use infrastate_kubernetes::KubernetesRunner;

const PROJECT: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/stack/stack.yaml");
const USAGE: &str = "usage: stack KUBECONFIG BACKEND_URL preview|up|destroy";

#[tokio::main]
async fn main() -> ExitCode {
    let Err(error) = run().await else { return ExitCode::SUCCESS };
    eprintln!("{error}");
    ExitCode::FAILURE
}

async fn run() -> Result<(), Box<dyn Error>> {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let [kubeconfig, backend, verb] = &arguments[..] else { return Err(USAGE.into()) };
    let project = Project::builder()
        .with_runner(TofuRunner::from_env())
        .with_runner(KubernetesRunner::new().with_kubeconfig(kubeconfig))
        .load(PROJECT)?;
    let operations = Operations::new(project, infrastate::open(backend).await?);

    let mut logs = operations.events().subscribe_all::<LogEvent>();
    tokio::spawn(async move {
        while let Some(Ok(log)) = logs.recv().await {
            eprintln!("{}: {}", log.unit, log.text.escape_debug());
        }
    });
    let mut versions = operations.events().subscribe::<WorkerVersionEvent>("orders");
    tokio::spawn(async move {
        while let Some(Ok(version)) = versions.recv().await {
            eprintln!("version {:?} is {:?}", version.worker_version_id, version.status);
        }
    });

    let options = OperationOptions::new();
    let report = match verb.as_str() {
        "preview" => operations.preview(options).await?,
        "up" => operations.up(options).await?,
        "destroy" => operations.destroy(options).await?,
        _ => return Err(USAGE.into()),
    };
    print!("{report}");
    Ok(report.check()?)
}
