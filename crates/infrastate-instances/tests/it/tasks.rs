//! Leases, approval, cancellation and bounds.

use std::process::Command;
use std::sync::Arc;
use std::time::Duration;

use futures_util::future::join_all;
use infrastate_instances::*;
use infrastate_model::Lock;
use infrastate_model::instance::*;
use infrastate_storage::{LockOptions, StateStorage, StateStorageExt};
use infrastate_test_support::services;

use crate::site::*;

#[tokio::test]
async fn another_manager_follows_and_cancels_a_task_and_changes_nothing_meanwhile() {
    let site = Site::new();
    let (first, second) = (site.manager(), site.manager());
    let id = create(&first).await;
    let task = site.hold_apply(&first, id).await;

    let log = second.log(id, task, 0).await.unwrap();
    assert_eq!((log.text.contains("apply has begun"), log.is_complete), (true, false));
    assert_eq!(status(&second, id).await, InstanceStatus::Applying);
    refused(second.start(id, TaskKind::Plan).await, ErrorKind::Busy, "task 1");
    refused(second.update(id, InstanceUpdate::new()).await, ErrorKind::Busy, "task 1");
    refused(second.unlock(id, "any").await, ErrorKind::Busy, "task 1");
    refused(second.delete(id, DeleteOptions::new().with_force(true)).await, ErrorKind::Busy, "");

    second.cancel(id, task).await.unwrap();
    assert_eq!(second.wait(id, task).await.unwrap().status, TaskStatus::Cancelled);
    assert!(site.path("interrupted").exists());
    assert_eq!(status(&second, id).await, InstanceStatus::Failed);
    let rest = second.log(id, task, log.next_offset).await.unwrap();
    assert_eq!((rest.text.as_str(), rest.is_complete), ("", true));
    refused(second.cancel(id, task).await, ErrorKind::TaskEnded, "task 1");
    succeed(&second, id, TaskKind::Plan).await;
}

#[tokio::test]
async fn a_manager_that_lost_its_lease_stops_tofu_and_records_nothing() {
    let site = Site::new();
    let first = site.manager_with(options().with_lease(Duration::from_secs(2)));
    let id = create(&first).await;
    let task = site.hold_apply(&first, id).await;
    site.storage.force_unlock(&key(id, "infrastate-instance")).await.unwrap();

    until(async || site.path("interrupted").exists()).await;
    first.shutdown().await;
    assert_eq!(first.task(id, task).await.unwrap().status, TaskStatus::Interrupted);
    assert_eq!(status(&first, id).await, InstanceStatus::Interrupted);
}

#[tokio::test]
async fn a_success_under_a_lost_lease_is_refused_by_the_storage() {
    let site = Site::new();
    let first = site.manager_with(options().with_lease(Duration::from_secs(3600)));
    let id = create(&first).await;
    let task = site.hold_apply(&first, id).await;
    site.storage.force_unlock(&key(id, "infrastate-instance")).await.unwrap();
    site.unset("hold-apply");

    // The record is as the first manager left it, so only the lease can refuse.
    tokio::time::sleep(Duration::from_millis(300)).await;
    first.shutdown().await;
    assert_eq!(first.task(id, task).await.unwrap().status, TaskStatus::Interrupted);
}

#[test]
fn running_and_pending_tasks_of_a_dead_manager_are_interrupted() {
    let site = Site::new();
    let runtime = || tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
    let ids = runtime().block_on(async {
        let manager =
            site.manager_with(options().with_max_running(1).with_lease(Duration::from_secs(2)));
        let ids = [create(&manager).await, create(&manager).await];
        site.hold_apply(&manager, ids[0]).await;
        manager.start(ids[1], TaskKind::Apply).await.unwrap();
        ids
    });
    runtime().block_on(async {
        let manager = site.manager();
        for (id, expected) in
            ids.into_iter().zip([InstanceStatus::Interrupted, InstanceStatus::Created])
        {
            assert_eq!(manager.wait(id, 1).await.unwrap().status, TaskStatus::Interrupted);
            assert_eq!(status(&manager, id).await, expected);
            let lock = manager.get(id).await.unwrap().state_lock;
            assert_eq!(lock.is_some(), expected == InstanceStatus::Interrupted);
            if let Some(lock) = lock {
                assert!(manager.unlock(id, lock.id()).await.unwrap());
            }
            succeed(&manager, id, TaskKind::Plan).await;
        }
    });
}

#[tokio::test]
async fn a_plan_holds_only_for_its_configuration_and_its_state() {
    let site = Site::new();
    let manager = site.manager();
    let id = create(&manager).await;
    let approve = async |task| manager.start(id, TaskCreate::approve(task)).await;
    let configure = async |text| {
        manager.update(id, InstanceUpdate::new().with_configuration(json(text))).await.unwrap()
    };

    succeed(&manager, id, TaskKind::Plan).await;
    assert_eq!(configure("{}").await.plan_task_id, Some(1), "the same configuration");
    assert_eq!(configure(r#"{"locals": {"a": 1}}"#).await.plan, None);
    configure("{}").await;
    refused(approve(1).await, ErrorKind::StalePlan, "the configuration has changed");

    succeed(&manager, id, TaskKind::Plan).await;
    succeed(&manager, id, TaskKind::Plan).await;
    succeed(&site.manager(), id, TaskCreate::approve(2)).await;
    assert!(site.commands().ends_with("plan show init show apply "), "{}", site.commands());
    refused(approve(2).await, ErrorKind::StalePlan, "a later apply");
    refused(approve(3).await, ErrorKind::StalePlan, "a later apply");
    refused(approve(4).await, ErrorKind::InvalidInput, "plan_task_id: task 4 is not a plan");
    refused(approve(5).await, ErrorKind::InvalidInput, "plan_task_id: task 5 does not exist");

    succeed(&manager, id, TaskKind::Plan).await;
    site.write_state(id, 1).await;
    refused(approve(5).await, ErrorKind::StalePlan, "the state has changed");
    assert_eq!(manager.get(id).await.unwrap().plan, None);
}

#[tokio::test]
async fn pending_tasks_are_bounded_can_be_cancelled_and_check_their_plan_again() {
    let site = Site::new();
    let manager = site.manager_with(options().with_max_running(1).with_max_pending(2));
    let ids = join_all([(); 4].map(|()| create(&manager))).await;
    succeed(&manager, ids[1], TaskKind::Plan).await;
    site.hold_apply(&manager, ids[0]).await;
    let commands = site.commands();

    manager.start(ids[1], TaskCreate::approve(1)).await.unwrap();
    manager.start(ids[2], TaskKind::Plan).await.unwrap();
    refused(manager.start(ids[3], TaskKind::Plan).await, ErrorKind::Unavailable, "too many");
    manager.cancel(ids[2], 1).await.unwrap();
    let cancelled = manager.wait(ids[2], 1).await.unwrap();
    assert_eq!((cancelled.status, cancelled.start_time), (TaskStatus::Cancelled, None));

    site.write_state(ids[1], 1).await;
    site.unset("hold-apply");
    let stale = manager.wait(ids[1], 2).await.unwrap();
    assert!(stale.error.unwrap().contains("the state has changed"));
    assert_eq!(status(&manager, ids[1]).await, InstanceStatus::Planned);
    assert_eq!(site.commands(), commands);
}

#[tokio::test]
async fn the_time_limit_and_a_shutdown_stop_tofu() {
    let site = Site::new();
    site.set("hold-init");
    let manager = site.manager_with(options().with_time_limit(Duration::from_millis(200)));
    let id = create(&manager).await;
    let late = run(&manager, id, TaskKind::Plan).await;
    assert!(late.status == TaskStatus::Failed && late.error.unwrap().contains("time limit"));

    site.unset("hold-init");
    let manager = site.manager();
    let task = site.hold_apply(&manager, id).await;
    manager.shutdown().await;
    assert_eq!(manager.task(id, task).await.unwrap().status, TaskStatus::Cancelled);
    refused(manager.start(id, TaskKind::Plan).await, ErrorKind::Unavailable, "shutting down");
}

#[tokio::test]
async fn a_held_state_refuses_tasks_and_deletion_until_it_is_released() {
    let site = Site::new();
    let manager = site.manager();
    let id = create(&manager).await;
    let (state, lock) = (key(id, "state"), Lock::new("apply").with_who("bob"));
    site.write_state(id, 1).await;
    site.storage.lock(&state, &lock, LockOptions::new()).await.unwrap();

    assert_eq!(manager.get(id).await.unwrap().state_lock.as_ref(), Some(&lock));
    refused(manager.start(id, TaskKind::Plan).await, ErrorKind::StateLocked, "bob");
    refused(manager.delete(id, DeleteOptions::new()).await, ErrorKind::StateLocked, "bob");
    refused(manager.unlock(id, "other").await, ErrorKind::StateLocked, "bob");
    assert!(manager.unlock(id, lock.id()).await.unwrap());

    refused(manager.delete(id, DeleteOptions::new()).await, ErrorKind::HasResources, "(1)");
    manager.delete(id, DeleteOptions::new().with_force(true)).await.unwrap();
    refused(manager.get(id).await, ErrorKind::NotFound, "no instance");
    assert!(site.storage.get(&state).await.unwrap().is_none());
    site.storage.restore(&state, 1, Default::default()).await.unwrap();
}

#[tokio::test]
async fn two_watchers_check_each_applied_instance_once_in_the_interval() {
    let site = Site::new();
    let managers = [site.manager(), site.manager()];
    let acme = managers[0].clone().with_tenant("acme").unwrap();
    let (applied, idle) = (create(&acme).await, create(&acme).await);
    succeed(&acme, applied, TaskKind::Apply).await;
    site.set("drift");

    let interval = Duration::from_millis(400);
    let stop = async {
        until(async || acme.get(applied).await.unwrap().tasks.len() > 3).await;
        join_all(managers.iter().map(Manager::shutdown)).await;
    };
    tokio::join!(join_all(managers.iter().map(|it| it.watch_drift(interval))), stop);

    let detail = acme.get(applied).await.unwrap();
    assert_eq!(detail.status, InstanceStatus::Drifted);
    assert_eq!(detail.tasks[1].drifted_resources, ["a.b"]);
    for pair in detail.tasks.windows(2) {
        assert!(pair[0].end_time.unwrap() + interval <= pair[1].created_at, "{pair:#?}");
    }
    assert_eq!(acme.get(idle).await.unwrap().tasks, []);
}

#[tokio::test]
async fn the_sandbox_wraps_every_command() {
    let site = Site::new();
    let client = site.fake().with_sandbox(|_, _| Command::new("false"));
    let manager = Manager::new(site.storage.clone(), client, options()).unwrap();
    assert_eq!(
        run(&manager, create(&manager).await, TaskKind::Plan).await.status,
        TaskStatus::Failed
    );
    assert_eq!(site.commands(), "");
}

/// The stand-in takes no lock on the state, so only the lease keeps its runs apart.
async fn race(site: &Site, storages: [Arc<dyn StateStorage>; 2], tasks: usize) {
    let tenant = services::unique("tenant");
    let managers = storages.map(|storage| {
        Manager::new(storage, site.fake(), options()).unwrap().with_tenant(&tenant).unwrap()
    });
    let id = create(&managers[0]).await;
    // The first task ends only once a caller has been refused, however fast the stand-in is.
    site.set("hold-apply");
    let callers = managers.iter().chain(&managers).cloned().map(|manager| {
        let hold = site.path("hold-apply");
        tokio::spawn(async move {
            let (mut accepted, mut refusals) = (Vec::new(), 0);
            while accepted.len() < tasks {
                match manager.start(id, TaskKind::Apply).await {
                    Ok(task) => accepted.push(task.id),
                    Err(error) if error.kind() == ErrorKind::Busy => {
                        refusals += 1;
                        let _ = std::fs::remove_file(&hold);
                    }
                    Err(error) => panic!("{error}"),
                }
            }
            (accepted, refusals)
        })
    });
    let (accepted, refusals): (Vec<_>, Vec<u32>) =
        join_all(callers).await.into_iter().map(|it| it.unwrap()).unzip();
    let mut accepted = accepted.concat();
    accepted.sort();
    assert!(accepted.iter().copied().eq(1..=4 * tasks as u64), "{accepted:?}");
    assert!(refusals.iter().sum::<u32>() > 0);

    managers[0].wait(id, 4 * tasks as u64).await.unwrap();
    assert_eq!(site.commands(), "init plan show apply ".repeat(4 * tasks));
    let tasks = managers[1].get(id).await.unwrap().tasks;
    assert!(tasks.iter().all(|task| task.status == TaskStatus::Succeeded), "{tasks:#?}");
}

#[tokio::test(flavor = "multi_thread")]
async fn two_managers_never_run_two_tasks_of_one_instance() {
    let site = Site::new();
    race(&site, [site.storage.clone(), site.storage.clone()], 2).await;
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs PostgreSQL"]
async fn two_managers_on_postgres_never_run_two_tasks_of_one_instance() {
    let url = format!(
        "{}/postgres?table_prefix={}_",
        services::postgres(),
        services::unique("instances")
    );
    let open = async || infrastate_backends::registry().open(&url).await.unwrap();
    race(&Site::new(), [open().await, open().await], 8).await;
}
