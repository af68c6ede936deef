//! Servers that stall or crash, and callers that give up.

use std::time::Duration;

use futures_util::future::join_all;
use infrastate_storage::{Bytes, ErrorKind, ReadOptions};
use infrastate_test_support::server::PrivateServer;
use infrastate_test_support::services;

use super::database::{Database, Product, Session};
use super::{key, on_both_databases, open, read, refused, state, write};

on_both_databases!(
    a_blocked_put_times_out,
    a_dropped_put_is_whole_or_absent,
    a_crash_loses_nothing
);

#[tokio::test]
async fn a_server_that_never_answers_times_out() {
    let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let address = listener.local_addr().unwrap();
    let urls = [
        format!("postgres://user@{address}/db?connect_timeout=2"),
        format!("mysql://user@{address}/db?connect_timeout=2&sslmode=disable"),
        services::s3_url(&format!("http://{address}"), "") + "&request_timeout=2",
    ];
    let address = address.to_string();
    join_all(urls.iter().map(|url| refused(url, ErrorKind::Unavailable, &address))).await;
}

/// A session whose open transaction has inserted `body`, so that others who do so must wait.
async fn blocker(database: &Database) -> Session {
    let mut session = database.session().await;
    session.run("BEGIN").await;
    session.run("INSERT INTO infrastate_records VALUES ('body', 1, 'theirs')").await;
    session
}

/// Waits until `count` requests on the database are waiting for a row.
async fn until_waiting(product: Product, database: &Database, count: &str) {
    let sql = product.pick(
        "SELECT count(*) FROM pg_stat_activity
         WHERE datname = current_database() AND wait_event_type = 'Lock'",
        "SELECT count(*) FROM performance_schema.data_locks
         WHERE object_schema = DATABASE() AND lock_status = 'WAITING'",
    );
    let mut session = database.session().await;
    let wait = async {
        while session.run(sql).await != [count] {
            tokio::time::sleep(Duration::from_millis(20)).await;
        }
    };
    tokio::time::timeout(Duration::from_secs(30), wait).await.expect(count);
}

async fn a_blocked_put_times_out(product: Product) {
    let database = Database::new(product).await;
    let store = product.store(&database.url("request_timeout=2&max_connections=1")).await.unwrap();
    let mut blocker = blocker(&database).await;

    let error = store.put("body", "ours".into(), None).await.unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Unavailable, "{error}");
    // The server has stopped waiting too, so that retries cannot use up its connections.
    until_waiting(product, &database, "0").await;
    assert!(store.put("other", "ours".into(), None).await.unwrap());
    blocker.run("ROLLBACK").await;
}

async fn a_dropped_put_is_whole_or_absent(product: Product) {
    let database = Database::new(product).await;
    let store = product.store(&database.url("max_connections=1")).await.unwrap();
    let mut blocker = blocker(&database).await;
    let creates = ["body", "page"].map(|key| (key.to_owned(), Bytes::from("ours")));
    tokio::select! {
        result = store.create_then_put(&creates, "head", "ours".into(), None) => panic!("{result:?}"),
        () = until_waiting(product, &database, "1") => {}
    }
    blocker.run("ROLLBACK").await;

    // On the same connection, this would commit the half that was sent, or never be committed itself.
    assert!(store.create_then_put(&[("x".into(), "".into())], "y", "".into(), None).await.unwrap());
    assert!(store.put("z", "".into(), None).await.unwrap());
    let keys = blocker.run("SELECT r.key FROM infrastate_records r ORDER BY 1").await.join(" ");
    assert!(["x y z", "body head page x y z"].contains(&keys.as_str()), "{keys}");
}

async fn a_crash_loses_nothing(product: Product) {
    let server = PrivateServer::new(product.pick("postgres", "mysql"));
    server.start();
    let url = server.backend_url();
    let mut administrator = Session::new(&url).await;
    let keys: Vec<_> = (0..10).map(|number| key(&number.to_string())).collect();
    if product == Product::Postgres {
        administrator.run("ALTER SYSTEM SET wal_writer_delay = '10s'").await;
        administrator.run("ALTER SYSTEM SET synchronous_commit = off").await;
        administrator.run("SELECT pg_reload_conf()").await;
    } else {
        administrator.run("SET GLOBAL innodb_flush_log_at_trx_commit = 0").await;
        refused(&url, ErrorKind::Config, "innodb_flush_log_at_trx_commit").await;
        open(&format!("{url}accept_unflushed_commits")).await;
        administrator.run("SET GLOBAL innodb_flush_log_at_trx_commit = 1").await;
        administrator.run("SET GLOBAL max_allowed_packet = 4194304").await;
        refused(&url, ErrorKind::Config, "max_allowed_packet").await;
        administrator.run("SET GLOBAL max_allowed_packet = 9437184, GLOBAL autocommit = 0").await;
    }

    // These fill their pools with more connections than the engine has retries.
    let (storage, bystander) = (open(&url).await, open(&url).await);
    join_all(keys.iter().map(|key| read(&*bystander, key))).await;
    join_all(keys.iter().map(|key| write(&*storage, key, 1))).await;
    server.crash();
    let error = storage.read(&keys[0], ReadOptions::new()).await.unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Unavailable, "{error}");

    server.start();
    for key in &keys {
        assert_eq!(read(&*bystander, key).await, Some(state(1)));
        write(&*storage, key, 2).await;
    }
}
