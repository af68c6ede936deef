//! Takes a tenant's configuration from a plan to an approved apply, and removes it again.
//!
//! It needs `tofu` or `terraform` on `PATH`: `cargo run --example instances`.

use infrastate::cty::Value;
use infrastate::instances::{DeleteOptions, ErrorKind, Manager, ManagerOptions, Uuid};
use infrastate::model::instance::{InstanceCreate, InstanceUpdate, TaskCreate, TaskKind};
use infrastate::run::tofu::Client;

type Result<T = ()> = std::result::Result<T, Box<dyn std::error::Error>>;

fn configuration(greeting: &str) -> Result<Value> {
    let json = r#"{
        "resource": {"terraform_data": {"greeting": {"input": "GREETING"}}},
        "output": {
            "greeting": {"value": "${terraform_data.greeting.output}"},
            "token": {"value": "${terraform_data.greeting.id}", "sensitive": true}
        }
    }"#;
    Ok(Value::from_json(json.replace("GREETING", greeting))?)
}

/// Runs a task to its end, and returns its ID.
async fn run(manager: &Manager, id: Uuid, request: TaskCreate) -> Result<u64> {
    let accepted = manager.start(id, request).await?;
    let task = manager.wait(id, accepted.id).await?;
    let status = manager.get(id).await?.status;
    println!("task {} ({:?}): {:?}; the instance is {status:?}", task.id, task.task, task.status);
    task.error.map_or(Ok(task.id), |error| Err(error.into()))
}

#[tokio::main]
async fn main() -> Result {
    let directory = tempfile::tempdir()?;
    let client = Client::from_env().with_directory(directory.path());
    let manager = Manager::new(infrastate::open("memory:").await?, client, ManagerOptions::new())?;
    let acme = manager.clone().with_tenant("acme")?.with_operator("alice");

    let id = acme.create(InstanceCreate::new(configuration("helo")?)).await?.id;
    let first = run(&acme, id, TaskKind::Plan.into()).await?;

    // An approval holds only for what was planned.
    acme.update(id, InstanceUpdate::new().with_configuration(configuration("hello")?)).await?;
    let refusal =
        acme.start(id, TaskCreate::approve(first)).await.err().ok_or("it was accepted")?;
    assert_eq!(refusal.kind(), ErrorKind::StalePlan);
    println!("refused: {refusal}");

    let second = run(&acme, id, TaskKind::Plan.into()).await?;
    let apply = run(&acme, id, TaskCreate::approve(second)).await?;
    print!("{}", acme.log(id, apply, 0).await?.text);
    println!("outputs: {}", acme.get(id).await?.outputs.unwrap_or_default());

    run(&acme, id, TaskKind::Destroy.into()).await?;
    acme.delete(id, DeleteOptions::new()).await?;
    manager.shutdown().await;
    Ok(())
}

#[test]
#[ignore = "needs tofu"]
fn runs() -> Result {
    main()
}
