use futures_util::StreamExt;
use infrastate_run::events::WorkerVersionStatus::{Running, Stopped};
use infrastate_run::events::{
    Events, LockChange, LockEvent, LogEvent, OperationEvent, OperationStatus, UnitEvent,
    WorkerVersionEvent,
};

use crate::fake::{Mood, World, all};

#[tokio::test]
async fn nothing_is_lost_between_subscribing_and_the_first_read() {
    let events = Events::new();
    let event = |project, status| WorkerVersionEvent::new(project, "v1", status);
    events.publish(event("p", Stopped));
    let (keyed, every) = (events.subscribe::<WorkerVersionEvent>("p"), events.subscribe_all());
    events.publish(event("p", Running));
    events.publish(event("q", Stopped));
    drop(events);
    assert_eq!(keyed.into_stream().collect::<Vec<_>>().await, [Ok(event("p", Running))]);
    let every: Vec<_> = every.into_stream().collect().await;
    assert_eq!(every, [Ok(event("p", Running)), Ok(event("q", Stopped))]);
}

#[tokio::test]
async fn a_slow_subscriber_is_told_how_much_it_missed_and_slows_nobody() {
    let events = Events::new().with_capacity(4);
    let [mut slow, mut quick] = [(); 2].map(|()| events.subscribe::<WorkerVersionEvent>("p"));
    for nth in 0..10 {
        events.publish(WorkerVersionEvent::new("p", nth.to_string(), Running));
        // Other keys take no room.
        events.publish(WorkerVersionEvent::new("q", "other", Running));
        assert_eq!(quick.try_recv().unwrap().unwrap().worker_version_id, nth.to_string());
    }
    assert_eq!(slow.recv().await.unwrap().unwrap_err().missed, 6);
    assert_eq!(slow.recv().await.unwrap().unwrap().worker_version_id, "6");
}

#[test]
fn the_parts_of_a_key_do_not_run_together() {
    let events = Events::new();
    let mut other = events.subscribe::<LogEvent>(("a".to_owned(), "b:c".to_owned()));
    let mut own = events.subscribe::<LogEvent>(("a:b".to_owned(), "c".to_owned()));
    let request = infrastate_run::Request::new(World::new().storage, crate::fake::query("c"));
    request.with_operation_id("a:b").with_events(events).reporter().message("hello");
    assert_eq!(own.try_recv().unwrap().unwrap().text, "hello");
    assert!(other.try_recv().is_none());
}

#[tokio::test]
async fn an_operation_tells_its_whole_story() {
    let world = World::new();
    world.set("a", Mood::Chatty);
    world.set("b", Mood::Fail);
    let on = world.with("a: {fake, args: {out: 1}}, b: {fake}, c: {fake, depends_on: b}");
    let mut units = on.events().subscribe::<UnitEvent>("p");
    let mut locks = on.events().subscribe::<LockEvent>("p");
    let mut statuses = on.events().subscribe::<OperationEvent>("p");
    let mut logs = on.events().subscribe::<LogEvent>(("op".to_owned(), "a".to_owned()));
    assert_eq!(on.up(all().with_id("op")).await.unwrap().operation_id(), "op");

    let story = std::iter::from_fn(|| units.try_recv()?.ok());
    let story: Vec<_> = story.map(|event| format!("{} {:?}", event.unit, event.update)).collect();
    insta::assert_snapshot!(story.join("\n"), @r#"
    a Started(Preview)
    a Started(Update)
    a Progress { done: 1, total: Some(2) }
    a Message("{\"out\":1}")
    a Error("{\"out\": 1} Request { state_key: Key { query: StateQuery { tenant: None, project: \"p\", stack: \"a\", cluster: None }, kind: Kind(\"state\") }, .. }")
    a Completion { action: Update, outputs: {"out": 1} }
    a Finished(Updated { reason: New, changes: None })
    b Started(Preview)
    b Started(Update)
    b Finished(Failed(Failed: out of quota))
    c Finished(Blocked { by: "b" })
    "#);
    let changes = std::iter::from_fn(|| locks.try_recv()?.ok()).map(|event| event.change);
    assert!(changes.eq([LockChange::Locked, LockChange::Unlocked]));
    let statuses = std::iter::from_fn(|| statuses.try_recv()?.ok()).map(|event| event.status);
    assert!(statuses.eq([OperationStatus::Running, OperationStatus::Failed]));
    assert!(std::iter::from_fn(|| logs.try_recv()?.ok()).map(|log| log.is_error).eq([false, true]));
}
