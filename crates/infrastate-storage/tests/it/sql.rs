use std::fs;
use std::path::Path;

use futures_util::{StreamExt, TryStreamExt};
use infrastate_model::StateQuery;
use infrastate_storage::fleet::sql::{TableOptions, Tables};
use infrastate_storage::{Engine, ErrorKind, Key, ListOptions, StateStorage, WriteOptions};
use tempfile::TempDir;

use crate::memory;

fn key(tenant: &str, project: &str) -> Key {
    Key::state(StateQuery::new(project, "prod").unwrap().with_tenant(tenant).unwrap())
}

async fn put(storage: &Engine, key: &Key, attributes: &str) {
    let state = format!(
        r#"{{"version": 4, "resources": [{{"mode": "managed", "type": "db", "name": "main",
        "instances": [{{"attributes": {attributes}}}]}}]}}"#
    );
    storage.write(key, state.into(), WriteOptions::new().with_force(true)).await.unwrap();
}

async fn answer(tables: &mut Tables, sql: &str) -> String {
    let rows: Vec<_> = tables.query(sql).await.unwrap().try_collect().await.unwrap();
    rows.iter().flatten().map(ToString::to_string).collect::<Vec<_>>().join(" ")
}

/// How many states were read, and the attributes of all.
async fn indexed(storage: &Engine, index: &Path, options: TableOptions) -> (u64, String) {
    let mut tables = Tables::load(storage, options.with_index(index)).await.unwrap();
    (tables.states_read(), answer(&mut tables, "SELECT attributes FROM resources ORDER BY 1").await)
}

#[tokio::test]
async fn an_index_has_the_listed_states_and_reads_only_those_that_changed() {
    let (storage, other, folder) = (memory(), memory(), TempDir::new().unwrap());
    let (index, all) = (folder.path().join("index"), TableOptions::new);
    let [a, b] = [key("one", "a"), key("two", "b")];
    put(&storage, &a, r#"{"n":1}"#).await;
    put(&storage, &b, r#"{"n":2}"#).await;
    assert_eq!(indexed(&storage, &index, all()).await, (2, r#"{"n":1} {"n":2}"#.into()));
    assert_eq!(indexed(&storage, &index, all()).await, (0, r#"{"n":1} {"n":2}"#.into()));

    put(&storage, &a, r#"{"n":3}"#).await;
    assert_eq!(indexed(&storage, &index, all()).await, (1, r#"{"n":2} {"n":3}"#.into()));
    let tenant = all().with_listing(ListOptions::new().with_tenant(Some("two")));
    assert_eq!(indexed(&storage, &index, tenant).await, (0, r#"{"n":2}"#.into()));

    put(&other, &b, r#"{"n":4}"#).await;
    assert_eq!(indexed(&other, &index, all()).await, (1, r#"{"n":4}"#.into()));
    put(&other, &b, "[]").await;
    let mut tables = Tables::load(&other, all().with_index(&index)).await.unwrap();
    assert_eq!(tables.failures()[0].key(), Some(&b));
    assert_eq!(answer(&mut tables, "SELECT count(*) FROM states").await, "0");
    drop(tables);

    storage.remove(&a, WriteOptions::new()).await.unwrap();
    assert_eq!(indexed(&storage, &index, all()).await, (1, r#"{"n":2}"#.into()));
}

#[tokio::test]
async fn an_index_never_holds_a_secret() {
    let (storage, folder) = (memory(), TempDir::new().unwrap());
    let index = folder.path().join("index");
    put(&storage, &key("one", "a"), r#"{"url":"db://hunter22@host"}"#).await;
    indexed(&storage, &index, TableOptions::new()).await;
    put(&storage, &key("one", "a"), r#"{"password":"hunter22","url":"db://hunter22@host"}"#).await;
    put(&storage, &key("one", "b"), "{}").await;

    let hidden = r#"{"password":"(sensitive)","url":"(sensitive)"} {}"#;
    let shown = r#"{"password":"hunter22","url":"db://hunter22@host"} {}"#;
    for (shows, read) in [(true, 2), (true, 1), (false, 1), (false, 0), (true, 1)] {
        let options = TableOptions::new().with_sensitive_values(shows);
        let expected = if shows { shown } else { hidden };
        assert_eq!(indexed(&storage, &index, options).await, (read, expected.into()));
        assert!(!String::from_utf8_lossy(&fs::read(&index).unwrap()).contains("hunter22"));
    }
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn runs_that_share_an_index_each_see_their_own_states() {
    let (storage, folder) = (memory(), TempDir::new().unwrap());
    for tenant in ["1", "2"] {
        put(&storage, &key(tenant, "a"), &format!(r#"{{"n":{tenant}}}"#)).await;
    }
    let index = folder.path().join("index");
    let run = async |tenant: &str| {
        let options =
            TableOptions::new().with_listing(ListOptions::new().with_tenant(Some(tenant)));
        assert_eq!(indexed(&storage, &index, options).await.1, format!(r#"{{"n":{tenant}}}"#));
    };
    futures_util::future::join_all(["1", "2", "1", "2"].map(run)).await;
}

#[tokio::test]
async fn a_query_can_only_read() {
    let (storage, folder) = (memory(), TempDir::new().unwrap());
    put(&storage, &key("one", "a"), "{}").await;
    let options = TableOptions::new().with_index(folder.path().join("index"));
    let mut tables = Tables::load(&storage, options).await.unwrap();
    let out = folder.path().join("out");
    for sql in [
        "DELETE FROM states RETURNING *",
        "WITH t AS (SELECT 1) UPDATE states SET serial = 1",
        "DROP TABLE states",
        "CREATE TEMP TABLE t AS SELECT 1",
        "SELECT 1; DELETE FROM states",
        "SELECT 1; SELECT 2",
        "SELECT 1\0; SELECT 2",
        "PRAGMA query_only = OFF",
        "SELECT * FROM pragma_database_list",
        "BEGIN",
        "VACUUM",
        "ANALYZE",
        "REINDEX",
        " -- nothing",
        "SELECT ?",
        &format!("VACUUM INTO '{}'", out.display()),
        &format!("ATTACH '{}' AS other", out.display()),
        &format!("SELECT load_extension('{}')", out.display()),
    ] {
        let rows = async { tables.query(sql).await?.try_collect::<Vec<_>>().await };
        assert_eq!(rows.await.unwrap_err().kind(), ErrorKind::InvalidInput, "{sql}");
    }
    assert!(!out.exists());
    assert_eq!(answer(&mut tables, "SELECT count(*) FROM states; -- a comment").await, "1");
}

#[tokio::test]
async fn dropping_the_rows_stops_a_query_that_has_no_end() {
    let mut tables = Tables::load(&memory(), TableOptions::new()).await.unwrap();
    let numbers = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n)";
    let rows = tables.query(&format!("{numbers} SELECT i FROM n")).await.unwrap();
    assert_eq!(rows.take(100).count().await, 100);
    drop(tables.query(&format!("{numbers} SELECT count(*) FROM n")).await.unwrap());
    assert_eq!(answer(&mut tables, "SELECT 7").await, "7");
}
