//! The table and the view, and who creates them.

use futures_util::future::join_all;
use infrastate_backends::{mysql, postgres};
use infrastate_model::{Lock, StateQuery};
use infrastate_storage::{ErrorKind, Key, Kind, LockOptions, ReadOptions, WriteOptions};
use infrastate_test_support::data;

use super::database::{Database, Product};
use super::{KEYRING, key, on_both_databases, open, read, refused, state, write};

on_both_databases!(
    many_start_on_an_empty_database,
    reading_creates_nothing,
    a_user_without_ddl_can_work,
    names_stay_names,
    what_is_missing_is_never_no_state,
    the_view_shows_the_states,
);

const USUAL_TABLES: [&str; 2] = ["infrastate_records", "infrastate_states"];

async fn many_start_on_an_empty_database(product: Product) {
    let database = Database::new(product).await;
    for round in 0..4 {
        let schema = product.pick(format!("&schema=s{round}"), String::new());
        let url = database.url(&format!("table_prefix=t{round}_{schema}"));
        let starts = (0..8).map(|number| {
            let url = url.clone();
            tokio::spawn(
                async move { write(&*open(&url).await, &key(&format!("{number}")), 1).await },
            )
        });
        join_all(starts).await.into_iter().for_each(Result::unwrap);
        let view = product.pick(format!("s{round}.t{round}_states"), format!("t{round}_states"));
        let count = format!("SELECT count(*) FROM {view}");
        assert_eq!(database.session().await.run(&count).await, ["8"]);
    }
}

async fn reading_creates_nothing(product: Product) {
    let database = Database::new(product).await;
    refused(&database.url("read_only"), ErrorKind::NotFound, "has no table").await;
    refused(&database.url("skip_table_creation"), ErrorKind::NotFound, "is set").await;
    assert_eq!(database.tables().await, [""; 0]);

    write(&*open(&database.url("")).await, &key("prod"), 1).await;
    assert_eq!(database.tables().await, USUAL_TABLES);
    assert_eq!(read(&*open(&database.url("read_only")).await, &key("prod")).await, Some(state(1)));
}

async fn a_user_without_ddl_can_work(product: Product) {
    let database = Database::new(product).await;
    let (mut owner, user) = (database.session().await, &database.name);
    owner.run(product.pick(postgres::SCHEMA, mysql::SCHEMA)).await;
    owner.run(&format!("CREATE USER {user}")).await;
    owner.run(&format!("GRANT SELECT ON infrastate_records TO {user}")).await;
    let url = |attributes| {
        let url = database.url(attributes);
        format!("{}://{user}@{}", product.pick("postgres", "mysql"), url.split_once('@').unwrap().1)
    };

    let storage = open(&url("skip_table_creation")).await;
    let refusal = storage.write(&key("prod"), state(1), WriteOptions::new()).await.unwrap_err();
    assert_eq!(refusal.kind(), ErrorKind::PermissionDenied, "{refusal}");
    refused(&url("table_prefix=other_"), ErrorKind::PermissionDenied, "denied").await;

    owner.run(&format!("GRANT INSERT, UPDATE, DELETE ON infrastate_records TO {user}")).await;
    write(&*storage, &key("prod"), 1).await;
    assert_eq!(read(&*open(&url("")).await, &key("prod")).await, Some(state(1)));
}

async fn names_stay_names(product: Product) {
    let database = Database::new(product).await;
    let prefixes = ["A\"b`c'; DROP TABLE x; --", "a\\ ?$1.ü/*", "infrastate_states_"];
    for (serial, prefix) in (1..).zip(prefixes) {
        let encoded: String = prefix.bytes().map(|byte| format!("%{byte:02x}")).collect();
        let schema = product.pick(format!("&schema={encoded}"), String::new());
        let url = database.url(&format!("table_prefix={encoded}{schema}"));
        assert_eq!(read(&*open(&url).await, &key("prod")).await, None);
        write(&*open(&url).await, &key("prod"), serial).await;
        assert_eq!(read(&*open(&url).await, &key("prod")).await, Some(state(serial)));
        assert!(database.tables().await.contains(&format!("{prefix}records")), "{prefix}");
    }
    assert_eq!(database.tables().await.len(), 2 * prefixes.len());
}

async fn what_is_missing_is_never_no_state(product: Product) {
    let database = Database::new(product).await;
    let elsewhere = database.url("").replace(&database.name, "no_such_database");
    refused(&elsewhere, ErrorKind::Config, "no_such_database").await;

    let storage = open(&database.url("")).await;
    let mut session = database.session().await;
    session.run("DROP VIEW infrastate_states").await;
    session.run("DROP TABLE infrastate_records").await;
    let error = storage.read(&key("prod"), ReadOptions::new()).await.unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Damaged, "{error}");
}

async fn the_view_shows_the_states(product: Product) {
    let database = Database::new(product).await;
    let (storage, mut session) = (open(&database.url("")).await, database.session().await);
    let query = StateQuery::new("shop", "prod").unwrap().with_tenant("acme").unwrap();
    let prod = Key::state(query.with_cluster("eu").unwrap());
    write(&*storage, &prod, 1).await;
    let time = "2031-05-04T03:02:01.123456789Z".parse().unwrap();
    let options = WriteOptions::new().with_operator("alice").with_time(time);
    storage.write(&prod, state(u64::MAX), options).await.unwrap();
    let lock = Lock::new("de\0ploy");
    storage.lock(&prod, &lock, LockOptions::new()).await.unwrap();

    let odd_names = ["a\0b", "\\u0000", "\\\0\"'", "ü\u{1f980}\n", "null", "Prod"];
    for name in odd_names {
        write(&*storage, &key(name), 1).await;
    }
    write(&*storage, &key("removed"), 1).await;
    storage.remove(&key("removed"), WriteOptions::new()).await.unwrap();
    let other_kind = Key::new(prod.query().clone(), Kind::new("note").unwrap());
    write(&*storage, &other_kind, 1).await;
    write(
        &*open(&database.url(&format!("keyring={KEYRING}&accept_unsealed"))).await,
        &key("sealed"),
        1,
    )
    .await;

    let time = product.pick("date_trunc('second', written_at AT TIME ZONE 'UTC')", "written_at");
    let sql = format!(
        "SELECT project, stack, cluster, revision, serial, lineage, size, {time}, written_by,
                lock_document FROM infrastate_states WHERE tenant = 'acme'"
    );
    let (serial, size, lock) = (u64::MAX, state(u64::MAX).len(), lock.to_json());
    let row = format!("shop|prod|eu|2|{serial}|one|{size}|2031-05-04 03:02:01|alice|{lock}");
    assert_eq!(session.run(&sql).await, [row]);

    let mut shown = session
        .run("SELECT stack FROM infrastate_states WHERE tenant IS NULL AND NOT sealed")
        .await;
    let mut expected = odd_names.map(|name| name.replace('\0', product.pick("\\0", "\0")));
    shown.sort();
    expected.sort();
    assert_eq!(shown, expected);
    let sealed = session.run("SELECT stack, revision FROM infrastate_states WHERE sealed").await;
    assert_eq!(sealed, ["-|-"]);
    assert_eq!(session.run("SELECT * FROM infrastate_states").await.len(), odd_names.len() + 2);

    // The view of format 1 is replaced when a writer opens the store.
    let released =
        data::read(product.pick("stores/format-1/postgres.sql", "stores/format-1/mysql.sql"));
    let released = String::from_utf8(released).unwrap();
    session.run(&released[released.find("CREATE OR REPLACE VIEW").unwrap()..]).await;
    let named = "SELECT stack FROM infrastate_states WHERE tenant = 'acme'";
    assert_eq!(session.run(named).await, [""; 0]);
    open(&database.url("")).await;
    assert_eq!(session.run(named).await, ["prod"]);

    let newer = product.pick("decode('494653540300', 'hex')", "x'494653540300'");
    session.run(&format!("INSERT INTO infrastate_records VALUES ('h/new', 1, {newer})")).await;
    let sql = "SELECT record_key, format_version FROM infrastate_states
               WHERE project IS NULL AND NOT sealed";
    assert_eq!(session.run(sql).await, ["h/new|3"]);
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs PostgreSQL"]
async fn postgres_shows_the_application_name() {
    let database = Database::new(Product::Postgres).await;
    let url = database.url("application_name=release%20bot");
    let in_place = url.replacen("postgres", "tofu+pg", 1) + "&sslmode=disable";
    let _storages = (open(&url).await, open(&in_place).await);
    let names = "SELECT application_name FROM pg_stat_activity
                 WHERE datname = current_database() AND application_name <> ''";
    assert_eq!(database.session().await.run(names).await, ["release bot"; 2]);
}
