//! `tofu+pg`.

use infrastate_storage::{ErrorKind, ListOptions, WriteOptions};
use tokio_postgres::Client;

use super::sites::Database;
use super::{check_conformance, key, listing, lock, open, read, refused, state, unlock, write};
use crate::docs::check_capabilities;

const SCHEMA: &str = "terraform_remote_state";

/// Terraform's, and tofu's for the default schema and table.
const CREATION_KEYS: [i64; 2] = [-1, -3_797_183_428];

/// Whether a client would get the lock `key`.
async fn is_free(client: &Client, key: i64) -> bool {
    let sql =
        "SELECT CASE WHEN pg_try_advisory_lock($1) THEN pg_advisory_unlock($1) ELSE false END";
    client.query_one(sql, &[&key]).await.unwrap().get(0)
}

async fn free_keys(client: &Client) -> [bool; 3] {
    // The first row of a database gets the id 1.
    let [terraform, tofu] = CREATION_KEYS;
    [is_free(client, terraform).await, is_free(client, tofu).await, is_free(client, 1).await]
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs PostgreSQL"]
async fn conforms() {
    let url = Database::new().await.url();
    check_capabilities("tofu+pg", &open(&url).await);
    check_conformance(url).await;
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs PostgreSQL"]
async fn both_creation_keys_are_held_exactly_while_there_is_no_row() {
    let database = Database::new().await;
    let (storage, client) = (open(&database.url()).await, database.connect().await);
    let key = key(SCHEMA, "default");
    let held = lock(&storage, &key).await.unwrap();
    assert_eq!(free_keys(&client).await, [false, false, true]);
    storage.write(&key, state(1), held.clone()).await.unwrap();
    assert_eq!(free_keys(&client).await, [true, true, false]);
    storage.remove(&key, held.clone()).await.unwrap();
    assert_eq!(free_keys(&client).await[..2], [false, false]);
    unlock(&storage, &key, &held).await;
    assert_eq!(free_keys(&client).await, [true; 3]);
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs PostgreSQL"]
async fn either_creation_key_stops_us_with_a_row_and_without() {
    let database = Database::new().await;
    let (storage, client) = (open(&database.url()).await, database.connect().await);
    write(&storage, &key(SCHEMA, "old"), 1).await;
    for creation_key in CREATION_KEYS {
        client.execute("SELECT pg_advisory_lock($1)", &[&creation_key]).await.unwrap();
        for stack in ["old", "new"] {
            refused(lock(&storage, &key(SCHEMA, stack)).await, ErrorKind::Locked, "creation key");
        }
        client.batch_execute("SELECT pg_advisory_unlock_all()").await.unwrap();
        assert_eq!(free_keys(&client).await, [true; 3]);
    }
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs PostgreSQL"]
async fn a_lock_that_was_lost_writes_nothing() {
    let database = Database::new().await;
    let (storage, client) = (open(&database.url()).await, database.connect().await);
    let key = key("app", "default");
    write(&storage, &key, 1).await;
    for loss in [
        "SELECT pg_terminate_backend(pid, 5000) FROM pg_locks WHERE locktype = 'advisory' \
         AND objid = 1 AND database = (SELECT oid FROM pg_database WHERE datname = current_database())",
        "UPDATE app.states SET id = DEFAULT",
    ] {
        let held = lock(&storage, &key).await.unwrap();
        client.batch_execute(loss).await.unwrap();
        refused(storage.write(&key, state(2), held).await, ErrorKind::LockNotHeld, "not held");
        assert_eq!(read(&storage, &key).await.unwrap(), Some(state(1)));
    }
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs PostgreSQL"]
async fn reading_creates_nothing_and_listing_passes_over_other_tables() {
    let database = Database::new().await;
    let (storage, client) = (open(&database.url()).await, database.connect().await);
    let odd = key("a\"; DROP", "it's");
    assert_eq!(read(&storage, &odd).await.unwrap(), None);
    assert_eq!(storage.holder(&odd).await.unwrap(), None);
    assert_eq!(listing(&storage, ListOptions::new()).await, [""; 0]);
    let made = "SELECT count(*) FROM pg_class WHERE relname IN ('states', 'global_states_id_seq')";
    assert_eq!(client.query_one(made, &[]).await.unwrap().get::<_, i64>(0), 0);

    let strict = open(&format!("{}&skip_schema_creation=true", database.url())).await;
    let result = strict.write(&odd, state(1), WriteOptions::new()).await;
    refused(result, ErrorKind::Config, "skip_schema_creation");

    write(&storage, &odd, 1).await;
    write(&storage, &key("app", "0"), 1).await;
    let script = "INSERT INTO app.states (name, data) \
            SELECT number::text, data FROM app.states, generate_series(1, 520) number; \
        INSERT INTO app.states (name, data) VALUES ('null', NULL); \
        CREATE TABLE public.states (id serial, name text, data text); \
        INSERT INTO public.states (name, data) VALUES ('Ohio', 'Columbus')";
    client.batch_execute(script).await.unwrap();
    let all = listing(&storage, ListOptions::new()).await;
    assert_eq!(all.len(), 523);
    assert_eq!([&all[0], &all[522]], ["a\"; DROP it's", "app null (Damaged)"]);
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs PostgreSQL"]
async fn the_servers_settings_in_a_conn_str_reach_it() {
    let (database, key) = (Database::new().await, key("app", "default"));
    let url = |more: &str| {
        let conn_str = format!("{}&{more}", database.conn_str());
        format!("tofu+pg://?conn_str={}", conn_str.replace('&', "%26"))
    };
    let accepted = "search_path=a,+b&binary_parameters=yes&sslsni=0&connect_timeout=0";
    write(&open(&url(accepted)).await, &key, 1).await;
    for setting in
        ["default_transaction_read_only=on", "options=-c+default_transaction_read_only=on"]
    {
        let written = open(&url(setting)).await.write(&key, state(2), WriteOptions::new()).await;
        refused(written, ErrorKind::PermissionDenied, "read-only");
    }
    let misspelt = infrastate_backends::registry().open(&url("serach_path=a")).await;
    refused(misspelt, ErrorKind::Config, "serach_path");
}
