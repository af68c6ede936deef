//! An instance that has been applied and has drifted, with a plan that waits for approval.

use infrastate::cty::Value;
use infrastate::instances::{InstanceApi, Manager, ManagerOptions, PageOptions, Uuid, ViewOptions};
use infrastate::model::instance::{InstanceStatus, TaskCreate, TaskKind, TaskStatus};
use infrastate::server::TokenTable;
use tower::ServiceExt;

use crate::site::{Site, Storage};

const TENANT: &str = "acme";
const PASSWORD: &str = "correct-horse";
const CONFIGURATION: &str = r#"{"locals": {"exact": 12345678901234567890123.5, "é": [null]}}"#;

fn manager(site: &Site, storage: &Storage) -> Manager {
    let options = ManagerOptions::new().with_poll_interval(std::time::Duration::from_millis(20));
    let manager = Manager::new(storage.clone(), site.client(), options).unwrap();
    manager.with_tenant(TENANT).unwrap().with_operator("zoë")
}

async fn succeed(manager: &Manager, id: Uuid, request: impl Into<TaskCreate>) {
    let task = manager.start(id, request).await.unwrap();
    let task = manager.wait(id, task.id).await.unwrap();
    assert_eq!(task.status, TaskStatus::Succeeded, "{task:#?}");
}

#[cfg(unix)]
pub(crate) async fn write(site: &Site, storage: &Storage) {
    use infrastate::model::instance::InstanceCreate;
    use infrastate::storage::WriteOptions;

    let manager = manager(site, storage);
    let request = InstanceCreate::new(Value::from_json(CONFIGURATION).unwrap());
    let id = manager.create(request.with_password(PASSWORD)).await.unwrap().id;
    succeed(&manager, id, TaskKind::Apply).await;

    let query = infrastate::StateQuery::new("infrastate-instances", id.to_string()).unwrap();
    let state = r#"{"version": 4, "serial": 1, "lineage": "one",
        "outputs": {"size": {"type": "number", "value": 3}}}"#;
    let key = query.with_tenant(TENANT).unwrap().into();
    storage.write(&key, state.into(), WriteOptions::new()).await.unwrap();
    std::fs::write(site.path("drift"), "").unwrap();
    succeed(&manager, id, TaskKind::DriftCheck).await;
    succeed(&manager, id, TaskKind::Plan).await;
    manager.shutdown().await;
}

pub(crate) async fn check_and_go_on(site: &Site, storage: &Storage) {
    use InstanceStatus::{Applied, Applying, Created, Drifted};

    let manager = manager(site, storage);
    let page = manager.list(PageOptions::new()).await.unwrap();
    let [summary] = &page.instances[..] else { panic!("{page:?}") };
    let id = summary.id;
    let detail = manager.get(id).await.unwrap();
    assert_eq!(detail.configuration, Value::from_json(CONFIGURATION).unwrap());
    assert!(detail.status == Drifted && detail.drift_checked_at > Some(detail.created_at));
    let changes = detail.status_changes.iter().map(|change| (change.old_status, change.new_status));
    assert!(changes.eq([(Created, Applying), (Applying, Applied), (Applied, Drifted)]));
    let outputs = r#"{"size": {"sensitive": false, "type": "number", "value": 3}}"#;
    assert_eq!(detail.outputs, Some(Value::from_json(outputs).unwrap()));

    let kinds = detail.tasks.iter().map(|task| (task.id, task.task));
    assert!(kinds.eq([(1, TaskKind::Apply), (2, TaskKind::DriftCheck), (3, TaskKind::Plan)]));
    assert_eq!(detail.tasks[1].drifted_resources, ["a.b"]);
    for task in &detail.tasks {
        assert_eq!((task.status, task.operator.as_deref()), (TaskStatus::Succeeded, Some("zoë")));
        assert!(task.start_time.is_some() && task.start_time <= task.end_time);
        let log = manager.log(id, task.id, 0).await.unwrap();
        assert!(log.is_complete && log.text.contains("plan has begun\n"), "{log:?}");
    }
    assert_eq!(detail.plan_task_id, Some(3));
    for reveals in [false, true] {
        let plan = manager.plan(id, 3, ViewOptions::new().with_sensitive(reveals)).await.unwrap();
        assert_eq!(plan.get("format_version"), Some(&"1.2".into()));
    }
    assert_eq!(status_of_state(&manager, id, PASSWORD).await, 200);
    assert_eq!(status_of_state(&manager, id, "wrong").await, 401);

    // The stand-in for tofu is a shell script.
    if cfg!(unix) {
        succeed(&manager, id, TaskCreate::approve(3)).await;
        assert_eq!(manager.get(id).await.unwrap().status, Applied);
    }
    manager.shutdown().await;
}

async fn status_of_state(manager: &Manager, id: Uuid, password: &str) -> u16 {
    let request = axum::http::Request::get(format!("/instances/{id}/state"))
        .header("authorization", format!("Bearer {password}"))
        .body(axum::body::Body::empty());
    let router = InstanceApi::new(manager.clone(), TokenTable::new()).into_router();
    router.oneshot(request.unwrap()).await.unwrap().status().as_u16()
}
