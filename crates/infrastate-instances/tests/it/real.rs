//! With the real tofu.

use std::fs;

use infrastate_instances::*;
use infrastate_model::instance::InstanceStatus::*;
use infrastate_model::instance::*;
use infrastate_model::tofu::Plan;
use infrastate_storage::StateStorageExt;
use infrastate_test_support::tofu::mirror_config;
use serde_json::json;

use crate::site::*;

fn real_manager(site: &Site) -> Manager {
    fs::write(site.path("cli.tfrc"), mirror_config()).unwrap();
    let client = site.client().with_program("tofu");
    let client = client.with_env("TF_CLI_CONFIG_FILE", site.path("cli.tfrc"));
    Manager::new(site.storage.clone(), client, options()).unwrap()
}

#[tokio::test]
#[ignore = "needs tofu"]
async fn an_instance_lives_its_whole_life() {
    let site = Site::new();
    let (manager, other, file) = (real_manager(&site), real_manager(&site), site.path("made"));
    let configuration = |content: &str| {
        json(&json!({
            "terraform": {"required_providers": {"local": {"source": "registry.terraform.io/hashicorp/local"}}},
            "resource": {"local_file": {"made": {"filename": file, "content": content}}},
            "output": {"content": {"value": "${local_file.made.content}"}},
        }).to_string())
    };
    let id = manager.create(InstanceCreate::new(configuration("one"))).await.unwrap().id;

    let plan = succeed(&manager, id, TaskKind::Plan).await;
    let shown = other.get(id).await.unwrap().plan.unwrap().to_json().unwrap();
    assert_eq!(Plan::from_bytes(shown.as_bytes()).unwrap().counts().add, 1);
    assert!(!file.exists());
    succeed(&other, id, TaskCreate::approve(plan.id)).await;
    assert_eq!(fs::read_to_string(&file).unwrap(), "one");

    manager
        .update(id, InstanceUpdate::new().with_configuration(configuration("two")))
        .await
        .unwrap();
    let plan = succeed(&manager, id, TaskKind::Plan).await;
    succeed(&manager, id, TaskCreate::approve(plan.id)).await;
    let outputs = manager.get(id).await.unwrap().outputs.unwrap();
    assert_eq!(
        outputs,
        json(r#"{"content": {"sensitive": false, "type": "string", "value": "two"}}"#)
    );

    fs::write(&file, "edited").unwrap();
    let version =
        async || site.storage.get(&key(id, "state")).await.unwrap().unwrap().version().clone();
    let before = version().await;
    let check = succeed(&manager, id, TaskKind::DriftCheck).await;
    assert_eq!(check.drifted_resources, ["local_file.made"]);
    assert_eq!(manager.get(id).await.unwrap().drift_checked_at, check.end_time);
    assert_eq!((version().await, fs::read_to_string(&file).unwrap()), (before, "edited".into()));

    succeed(&manager, id, TaskKind::Apply).await;
    assert_eq!(fs::read_to_string(&file).unwrap(), "two");
    assert!(succeed(&manager, id, TaskKind::DriftCheck).await.drifted_resources.is_empty());

    refused(manager.delete(id, DeleteOptions::new()).await, ErrorKind::HasResources, "destroy");
    succeed(&manager, id, TaskKind::Destroy).await;
    assert!(!file.exists());
    let changes = manager.get(id).await.unwrap().status_changes;
    let changes: Vec<_> = changes.iter().map(|it| (it.instance_task_id, it.new_status)).collect();
    let applied = |task| [(task, Applying), (task, Applied)];
    let destroyed = [(8, Destroying), (8, Destroyed)];
    let expected =
        [&[(1, Planned)][..], &applied(2), &applied(4), &[(5, Drifted)], &applied(6), &destroyed];
    assert_eq!(changes, expected.concat());
    manager.delete(id, DeleteOptions::new()).await.unwrap();
    assert_eq!(manager.list(PageOptions::new()).await.unwrap().instances, []);
}

#[tokio::test]
#[ignore = "needs tofu"]
async fn a_broken_configuration_fails_its_task_with_the_diagnostic() {
    let site = Site::new();
    let manager = real_manager(&site);
    for (configuration, diagnostic) in [
        (r#"{"resorce": {}}"#, "main.tf.json:2: Extraneous JSON object property"),
        (r#"{"output": {"o": {"value": "${var.v}"}}}"#, "main.tf.json:4: Reference to undeclared"),
    ] {
        let id = manager.create(InstanceCreate::new(json(configuration))).await.unwrap().id;
        let task = run(&manager, id, TaskKind::Apply).await;
        let (error, log) = (task.error.unwrap(), manager.log(id, 1, 0).await.unwrap().text);
        assert!(error.contains(diagnostic) && log.contains(diagnostic), "{error}\n{log}");
        assert!(!error.contains("/main.tf.json"), "{error}");
        assert_eq!((task.status, status(&manager, id).await), (TaskStatus::Failed, Created));
    }
}

#[tokio::test]
#[ignore = "needs tofu"]
async fn a_cancelled_apply_saves_its_state_and_shows_no_secret() {
    let site = Site::new();
    let manager = real_manager(&site);
    let wait = json!({"command": "echo leaked ${terraform_data.first.output}; sleep 60"});
    let configuration = json!({
        "variable": {"word": {"sensitive": true, "default": "hunter2"}},
        "resource": {"terraform_data": {
            "first": {"input": "${nonsensitive(upper(var.word))}"},
            "second": {"input": "${upper(var.word)}", "provisioner": {"local-exec": wait}},
        }},
    });
    let id =
        manager.create(InstanceCreate::new(json(&configuration.to_string()))).await.unwrap().id;
    succeed(&manager, id, TaskKind::Plan).await;
    let plan = async |reveals| {
        let view = ViewOptions::new().with_sensitive(reveals);
        manager.plan(id, 1, view).await.unwrap().to_json().unwrap()
    };
    assert!(plan(true).await.contains("HUNTER2") && !plan(false).await.contains("HUNTER2"));

    manager.start(id, TaskCreate::approve(1)).await.unwrap();
    let log = async || manager.log(id, 2, 0).await.unwrap().text;
    until(async || log().await.contains("(local-exec): leaked")).await;
    assert!(manager.get(id).await.unwrap().state_lock.is_some());
    site.manager().cancel(id, 2).await.unwrap();
    let task = manager.wait(id, 2).await.unwrap();
    assert_eq!(task.status, TaskStatus::Cancelled);

    let told = format!("{}{task:?}", log().await);
    assert!(told.contains("leaked (sensitive)") && !told.contains("HUNTER2"), "{told}");
    assert_eq!(manager.get(id).await.unwrap().state_lock, None);
    refused(manager.delete(id, DeleteOptions::new()).await, ErrorKind::HasResources, "(2)");
}

#[tokio::test]
#[ignore = "needs tofu"]
async fn a_copy_of_a_secret_that_has_lost_its_mark_is_hidden() {
    let site = Site::new();
    let manager = real_manager(&site);
    let configuration = json!({
        "variable": {"word": {"sensitive": true, "default": "hunter2"}},
        "resource": {"terraform_data": {"box": {"input": "${upper(var.word)}"}}},
        "output": {
            "given": {"value": {"url": "pg://app:${nonsensitive(var.word)}@db"}},
            "made": {"value": "${nonsensitive(terraform_data.box.input)}"},
            "plain": {"value": "north"},
        },
    });
    let id =
        manager.create(InstanceCreate::new(json(&configuration.to_string()))).await.unwrap().id;
    let shown = async |reveals| {
        let detail =
            manager.get_with(id, ViewOptions::new().with_sensitive(reveals)).await.unwrap();
        detail.plan.or(detail.outputs).unwrap().to_json().unwrap()
    };
    for task in [TaskKind::Plan.into(), TaskCreate::approve(1)] {
        succeed(&manager, id, task).await;
        let (hidden, revealed) = (shown(false).await, shown(true).await);
        assert!(!hidden.to_lowercase().contains("hunter2") && hidden.contains("north"), "{hidden}");
        assert!(revealed.contains("app:hunter2") && revealed.contains("HUNTER2"), "{revealed}");
    }
}
