//! What is stored, and how much of it.

use infrastate_instances::*;
use infrastate_model::instance::*;
use infrastate_storage::record::{PageRequest, RecordStore};
use infrastate_storage::{self as storage, ReadOnly, StateStorage, StateStorageExt, WriteOptions};

use crate::site::*;

/// Written by release 0.1. It must open in every later one.
const FORMAT_1: &str = r#"{"format":1,"summary":{"id":"00000000-0000-0000-0000-000000000000",
"created_at":"2026-01-02T03:04:05Z","updated_at":"2026-01-02T03:04:07Z","status":"planned",
"status_changed_at":"2026-01-02T03:04:07Z","drift_checked_at":null},
"configuration":{"locals":{"n":12345678901234567890123.5}},"configuration_revision":1,"password_hash":null,
"tasks":[{"task":{"id":1,"task":"plan","status":"succeeded","created_at":"2026-01-02T03:04:06Z",
"updated_at":"2026-01-02T03:04:07Z","start_time":"2026-01-02T03:04:06Z","end_time":"2026-01-02T03:04:07Z",
"plan_task_id":null,"operator":"alice","error":null,"drifted_resources":[]},"log_slot":0,"lease_id":"1",
"configuration_revision":1}],"status_changes":[{"instance_task_id":1,"timestamp":"2026-01-02T03:04:07Z",
"old_status":"created","new_status":"planned"}],"plans":[{"task_id":1,"slot":0,"state_version":null}]}"#;

async fn put(site: &Site, key: &storage::Key, text: &str) {
    site.storage.write(key, text.to_owned().into(), WriteOptions::new()).await.unwrap();
}

#[tokio::test]
async fn the_first_format_opens_and_a_later_one_is_refused_by_name() {
    let (site, id) = (Site::new(), Uuid::nil());
    let (manager, record) = (site.manager(), key(id, "infrastate-instance"));
    put(&site, &record, FORMAT_1).await;
    for (kind, content) in [
        ("log", r#"{"offset":5,"text":"planned\n"}"#),
        ("plan", "{\"secret\":null}\n{\"secret\":1}"),
    ] {
        let query = infrastate_model::StateQuery::new("infrastate-instances", format!("{id}/0"));
        let kind = storage::Kind::new(format!("infrastate-instance-{kind}")).unwrap();
        let text = format!("{{\"format\":1,\"task_id\":1}}\n{content}");
        put(&site, &storage::Key::new(query.unwrap(), kind), &text).await;
    }
    let detail = manager.update(id, InstanceUpdate::new()).await.unwrap();
    assert_eq!(detail.configuration, json(r#"{"locals":{"n":12345678901234567890123.5}}"#));
    assert_eq!(detail.plan, Some(json(r#"{"secret":null}"#)));
    assert_eq!(detail.tasks[0].operator.as_deref(), Some("alice"));
    assert_eq!(manager.log(id, 1, 0).await.unwrap().next_offset, 13);

    let other = create(&manager).await;
    for (text, fault) in
        [(r#"{"format":2}"#, "it has format 2"), (r#"{"format":1}"#, "cannot read")]
    {
        put(&site, &record, text).await;
        refused(manager.start(id, TaskKind::Plan).await, ErrorKind::Storage, fault);
        let page = manager.list(PageOptions::new()).await.unwrap();
        assert_eq!((page.instances[0].id, page.unreadable), (other, vec![id]));
    }
}

#[tokio::test]
async fn a_field_of_a_later_release_is_kept_or_refused_and_never_dropped() {
    let (site, id) = (Site::new(), Uuid::nil());
    let (manager, record) = (site.manager(), key(id, "infrastate-instance"));
    let added = r#"{"count":18446744073709551615,"list":[-1,"é",null]}"#;
    put(&site, &record, &FORMAT_1.replacen('{', &format!(r#"{{"added":{added},"#), 1)).await;
    manager.update(id, InstanceUpdate::new()).await.unwrap();
    let stored = site.storage.get(&record).await.unwrap().unwrap();
    assert_eq!(stored.revision().number(), Some(2));
    let stored = json(str::from_utf8(stored.bytes()).unwrap());
    assert_eq!(stored.get("added"), Some(&json(added)));

    for beside in ["drift_checked_at", "operator", "log_slot", "old_status", "slot"] {
        let beside = format!("\"{beside}\"");
        put(&site, &record, &FORMAT_1.replace(&beside, &format!(r#""added":1,{beside}"#))).await;
        let updated = manager.update(id, InstanceUpdate::new()).await;
        refused(updated, ErrorKind::Storage, r#"it has the field "added""#);
    }
}

#[tokio::test]
async fn what_is_stored_is_bounded_and_deletion_erases_it() {
    let site = Site::new();
    let manager = site.manager();
    let id = create(&manager).await;
    for _ in 0..46 {
        succeed(&manager, id, TaskKind::Plan).await;
    }
    // It waits for the last task to have tidied up.
    manager.unlock(id, "none").await.unwrap();
    assert_eq!(kept(&site).await, [(1, 4), (32, 32), (5, 4), (5, 4)]);
    // A head, a name, a body and its copy for each key, and the pages of history that come and go.
    let page = site.store.list(&PageRequest::new("")).await.unwrap();
    assert!(page.cursor().is_none() && page.entries().len() <= 5 * 43, "{}", page.entries().len());

    let detail = manager.get(id).await.unwrap();
    assert_eq!((detail.tasks.len(), detail.tasks[0].id), (32, 15));
    assert!(manager.log(id, 46, 0).await.unwrap().text.contains("plan has begun"));
    refused(manager.log(id, 14, 0).await, ErrorKind::NotFound, "no task 14");
    manager.plan(id, 43, ViewOptions::new()).await.unwrap();
    refused(manager.plan(id, 42, ViewOptions::new()).await, ErrorKind::NotFound, "task 42");

    manager.delete(id, DeleteOptions::new()).await.unwrap();
    assert_eq!(kept(&site).await, [(1, 0), (32, 0), (5, 0), (5, 0)]);
}

/// For records, logs, shown plans and plan files: the keys ever used, and the revisions with content.
async fn kept(site: &Site) -> Vec<(usize, usize)> {
    let mut counts = Vec::new();
    for suffix in ["", "-log", "-plan", "-plan-file"] {
        let kind = storage::Kind::new(format!("infrastate-instance{suffix}")).unwrap();
        let all = storage::ListOptions::new().with_kind(kind).with_removed(true);
        let (entries, mut revisions) = (site.storage.list_all(all).await.unwrap(), 0);
        for entry in &entries {
            let history = site.storage.history(entry.key(), Default::default()).await.unwrap();
            revisions += history.iter().filter(|revision| !revision.is_removal()).count();
        }
        counts.push((entries.len(), revisions));
    }
    counts
}

#[tokio::test]
async fn pages_give_each_instance_once() {
    let site = Site::new();
    let manager = site.manager();
    let mut ids = futures_util::future::join_all([(); 4].map(|()| create(&manager))).await;
    create(&manager.clone().with_tenant("other").unwrap()).await;
    ids.sort();

    let first = manager.list(PageOptions::new().with_limit(2)).await.unwrap();
    let rest = PageOptions::new().with_limit(2).with_after(first.next.unwrap());
    let second = manager.list(rest).await.unwrap();
    assert_eq!(second.next, None);
    assert!(first.instances.iter().chain(&second.instances).map(|it| it.id).eq(ids));
}

#[test]
fn a_storage_that_cannot_serve_is_refused_at_once() {
    let site = Site::new();
    let manager = Manager::new(ReadOnly::new(site.storage.clone()), site.fake(), options());
    refused(manager, ErrorKind::Storage, "");
}
