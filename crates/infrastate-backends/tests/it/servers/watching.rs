//! Notifications from PostgreSQL, and what else only that store does.

use std::time::Duration;

use futures_util::{StreamExt, stream};
use infrastate_storage::fleet::Copier;
use infrastate_storage::watch::{Watch, WatchOptions};
use infrastate_storage::{HistoryOptions, ResealOptions, StateStorage};
use tokio::time::{sleep, timeout};
use tokio_postgres::{AsyncMessage, NoTls};

use super::database::{Database, Product};
use super::{KEYRING, key, open, read, state, write};

const PATIENCE: Duration = Duration::from_secs(120);

const LISTENERS: &str =
    "FROM pg_stat_activity WHERE datname = current_database() AND query LIKE 'LISTEN %'";

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs PostgreSQL"]
async fn a_watch_is_woken_and_catches_up_after_its_connection_drops() {
    let database = Database::new(Product::Postgres).await;
    let (writer, mut session) = (open(&database.url("")).await, database.session().await);
    // Another spelling of the same table. With an hour between looks, only notifications help.
    let options = WatchOptions::new().with_interval(Duration::from_secs(3600));
    let watch = Watch::start(open(&database.url("schema=public")).await, options).await.unwrap();
    let mut events = watch.into_stream();
    let count = format!("SELECT count(*) {LISTENERS}");
    for serial in 1..=6 {
        if serial == 4 {
            while session.run(&count).await != ["1"] {
                sleep(Duration::from_millis(20)).await;
            }
            session.run(&format!("SELECT pg_terminate_backend(pid) {LISTENERS}")).await;
        }
        write(&writer, &key("prod"), serial).await;
        let event = timeout(PATIENCE, events.next()).await.unwrap().unwrap().unwrap();
        assert_eq!(event.number(), Some(serial));
    }
    drop(events);
    let hang_up = async {
        while session.run(&count).await != ["0"] {
            sleep(Duration::from_millis(20)).await;
        }
    };
    timeout(PATIENCE, hang_up).await.unwrap();
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs PostgreSQL"]
async fn a_notification_says_nothing_of_the_state() {
    let database = Database::new(Product::Postgres).await;
    let storage = open(&database.url(&format!("keyring={KEYRING}"))).await;
    let oid = database.session().await.run("SELECT 'infrastate_records'::regclass::oid").await;
    let url = database.url("");
    let (client, mut driver) =
        tokio_postgres::connect(url.trim_end_matches('?'), NoTls).await.unwrap();
    let first =
        tokio::spawn(async move { stream::poll_fn(|it| driver.poll_message(it)).next().await });
    client.batch_execute(&format!("LISTEN infrastate_{}", oid[0])).await.unwrap();
    write(&storage, &key("prod"), 1).await;
    let message = timeout(PATIENCE, first).await.unwrap().unwrap().unwrap().unwrap();
    assert!(matches!(message, AsyncMessage::Notification(it) if it.payload().is_empty()));
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs PostgreSQL"]
async fn a_user_who_may_not_notify_can_write() {
    let database = Database::new(Product::Postgres).await;
    let name = &database.name;
    let setup = format!(
        "CREATE USER {name}; GRANT ALL ON SCHEMA public TO {name};
         REVOKE EXECUTE ON FUNCTION pg_notify FROM PUBLIC"
    );
    database.session().await.run(&setup).await;
    let storage = open(&database.url(&format!("options=-c%20role%3D{name}"))).await;
    write(&storage, &key("prod"), 1).await;
    assert_eq!(read(&storage, &key("prod")).await, Some(state(1)));
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs PostgreSQL"]
async fn a_history_arrives_in_two_transactions_and_is_resealed_from_the_listing() {
    let (database, source, key) =
        (Database::new(Product::Postgres).await, open("memory:").await, key("prod"));
    for serial in 1..=40 {
        write(&source, &key, serial).await;
    }
    Copier::new(source, open(&database.url("")).await).copy(&key, &key).await.unwrap();
    let transactions =
        "SELECT count(DISTINCT xmin::text) FROM infrastate_records WHERE key LIKE 'b/%'";
    assert_eq!(database.session().await.run(transactions).await, ["2"]);

    let sealed = open(&database.url(&format!("keyring={KEYRING}"))).await;
    // The marker, the head, the name, two pages, and each body twice.
    assert_eq!(sealed.reseal(ResealOptions::new()).await.unwrap(), 5 + 80);
    assert_eq!(sealed.history(&key, HistoryOptions::new()).await.unwrap().len(), 40);
}
