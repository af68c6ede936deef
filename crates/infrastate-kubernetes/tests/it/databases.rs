//! CloudNativePG's Database and its kin, with each test in the role of the operator.

use std::sync::{Arc, Mutex, Once};

use infrastate_run::{OperationOptions, Proposal};
use infrastate_test_support::data;
use infrastate_test_support::manifests::{cnpg_crd, install_crds};
use serde_json::{Value, json};

use crate::units::{Site, assert_has, consenting, manifests, said};

const API_VERSION: &str = "postgresql.cnpg.io/v1";
const DATABASES: &str = "databases.postgresql.cnpg.io";
const NO_WAIT: &str = "wait: false";

async fn site() -> Site {
    static INSTALLED: Once = Once::new();
    INSTALLED.call_once(|| {
        let read = |kind| std::fs::read_to_string(data::upstream(&cnpg_crd(API_VERSION, kind)));
        install_crds(&["Database", "DatabaseRole"].map(|kind| read(kind).unwrap()).join("\n---\n"));
    });
    Site::new().await
}

fn object(kind: &str, name: &str, spec: &str) -> String {
    format!(
        "{name}: {{apiVersion: {API_VERSION}, kind: {kind}, metadata: {{name: {name}}}, \
         spec: {{cluster: {{name: orders}}, {spec}}}}}"
    )
}

fn database(more: &str) -> String {
    manifests(&[object("Database", "db", &format!("name: shop, owner: app, {more}"))])
}

fn set_status(site: &Site, object: &str, status: Value) {
    let patch = json!({ "status": status }).to_string();
    site.namespace.kubectl(&[
        "patch",
        object,
        "--subresource=status",
        "--type=merge",
        "-p",
        &patch,
    ]);
}

#[tokio::test]
#[ignore = "needs kube-apiserver and CloudNativePG's CRDs"]
async fn upstream_a_database_is_awaited_and_may_fail_until_its_owner_exists() {
    let site = site().await;
    let db = format!("{DATABASES}/db");
    let entries = [
        object("Database", "db", "name: shop, owner: app"),
        object("DatabaseRole", "app", "name: app"),
    ];
    let (unit, both) = (database(""), manifests(&entries));
    let no_role = || json!({ "applied": false, "message": "role app does not exist" });

    let waits = said(&site.events, "db is progressing");
    let (told, ()) = tokio::join!(site.up("", &unit), async {
        waits.await;
        set_status(&site, &db, no_role());
    });
    assert_has(&told, "Database db failed: the operator could not apply it: role app does not");

    let excused = said(&site.events, "will be tried again");
    let (told, ()) = tokio::join!(site.up("", &both), async {
        excused.await;
        let applied = || json!({ "applied": true, "message": "", "observedGeneration": 1 });
        set_status(&site, "databaseroles.postgresql.cnpg.io/app", applied());
        set_status(&site, &db, applied());
    });
    assert_eq!(told, "create DatabaseRole app");
}

#[tokio::test]
#[ignore = "needs kube-apiserver and CloudNativePG's CRDs"]
async fn upstream_dropping_data_needs_consent() {
    let site = site().await;
    let unasked =
        async |keys: &str| site.told(site.unit(NO_WAIT, keys).up(OperationOptions::new()).await);
    // The database may exist though its object does not.
    assert_has(&unasked(&database("ensure: absent")).await, "error");
    assert_eq!(site.namespace.names(DATABASES), [""; 0]);

    assert_eq!(unasked(&database("schemas: [{name: old}]")).await, "create Database db");
    let cases = [
        ("schemas: [{name: old, ensure: absent}]", r#"schema "old""#),
        ("ensure: absent", r#"database "shop""#),
    ];
    for (more, thing) in cases {
        let (unit, before) = (database(more), site.namespace.get(&format!("{DATABASES}/db")));
        let expected = format!("update Database db, delete {thing} of Database db");
        assert_eq!(site.preview(NO_WAIT, &unit).await, expected);
        assert_has(&unasked(&unit).await, "error");
        assert_eq!(site.namespace.get(&format!("{DATABASES}/db")), before);
        assert_eq!(site.up(NO_WAIT, &unit).await, expected);
        assert_eq!(site.preview(NO_WAIT, &unit).await, "");
    }
}

#[tokio::test]
#[ignore = "needs kube-apiserver and CloudNativePG's CRDs"]
async fn upstream_consent_to_delete_an_object_is_not_consent_to_drop_its_database() {
    let site = site().await;
    site.up(NO_WAIT, &database("")).await;
    let other = manifests(&[crate::units::map("a", "")]);
    assert_eq!(site.preview(NO_WAIT, &other).await, "create ConfigMap a, delete Database db");

    let namespace = Arc::clone(&site.namespace);
    let meanwhile = OperationOptions::new().with_approver(move |_| {
        let patch = r#"{"spec": {"databaseReclaimPolicy": "delete"}}"#;
        namespace.kubectl(&["patch", DATABASES, "db", "--type=merge", "-p", patch]);
        async { true }
    });
    let told = site.told(site.unit(NO_WAIT, &other).up(meanwhile).await);
    assert_has(&told, r#"it would now delete database "shop" of Database db"#);
    assert_eq!(site.namespace.names(DATABASES), ["db"]);

    let expected =
        r#"create ConfigMap a, delete Database db, delete database "shop" of Database db"#;
    assert_eq!(site.preview(NO_WAIT, &other).await, expected);
    assert_eq!(site.up(NO_WAIT, &other).await, expected);
}

#[tokio::test]
#[ignore = "needs kube-apiserver and CloudNativePG's CRDs"]
async fn upstream_a_preview_names_immutable_fields_and_broken_links() {
    let site = site().await;
    site.up(NO_WAIT, &database("encoding: UTF8")).await;
    let changed = database("encoding: LATIN1");
    assert_has(&site.preview(NO_WAIT, &changed).await, "Database db: spec.encoding cannot change");
    assert_has(&site.preview(NO_WAIT, &changed).await, "another metadata.name and spec.name");
    let by_server = site.preview("wait: false, validate: false", &changed).await;
    assert_has(&by_server, "the API server refused");

    let added = said(&site.events, "spec.locale is immutable, so adding it");
    let removed = said(&site.events, "spec.encoding is immutable, so removing it");
    assert_eq!(site.preview(NO_WAIT, &database("locale: C")).await, "update Database db");
    tokio::join!(added, removed);

    let twice = said(&site.events, r#"manifests.b.spec.name: the Database "a" also manages"#);
    let entries = ["a", "b"].map(|name| object("Database", name, "name: x, owner: app"));
    site.preview(NO_WAIT, &manifests(&entries)).await;
    twice.await;
}

const DROPS: &str = "databaseReclaimPolicy: delete";

fn renamed() -> String {
    manifests(&[object("Database", "new", "name: shop, owner: app")])
}

#[tokio::test]
#[ignore = "needs kube-apiserver and CloudNativePG's CRDs"]
async fn upstream_a_removed_unit_drops_no_database_that_another_declares() {
    let site = site().await;
    let db = object("Database", "db", &format!("name: shop, owner: app, {DROPS}"));
    let entries = [db, object("DatabaseRole", "role", "name: app")];
    site.up(NO_WAIT, &manifests(&entries)).await;
    let up = async |keys: String| {
        let unit = format!("{{kubernetes: {{namespace: $NS, {NO_WAIT}}}, {keys}}}");
        let project = site.project(&format!("project: shop, units: {{data: {unit}}}"));
        site.told(project.up(consenting().with_destroy_removed(true)).await)
    };
    let told = up(renamed()).await;
    assert_has(&told, r#"would drop the database "shop", which the unit data declares"#);
    assert_eq!(site.namespace.names(DATABASES), ["db", "new"]);
    assert_eq!(site.namespace.names("databaseroles.postgresql.cnpg.io"), ["role"]);

    let dropped = said(&site.events, r#"delete database "shop" of Database"#);
    up(manifests(&[object("Database", "other", "name: other, owner: app")])).await;
    dropped.await;
    assert_eq!(site.namespace.names(DATABASES), ["other"]);
}

#[tokio::test]
#[ignore = "needs kube-apiserver and CloudNativePG's CRDs"]
async fn upstream_a_renamed_object_takes_its_database_over_once_that_is_retained() {
    let site = site().await;
    site.up(NO_WAIT, &database(DROPS)).await;
    let (unit, patch) = (renamed(), r#"{"spec":{"databaseReclaimPolicy":"retain"}}"#);
    let advice = format!("patch Database.postgresql.cnpg.io db --type=merge -p '{patch}'");
    assert_has(&site.preview("", &unit).await, &advice);
    assert_has(&site.up("", &unit).await, &advice);
    assert_eq!(site.namespace.names(DATABASES), ["db"]);

    let kind = "Database.postgresql.cnpg.io";
    site.namespace.kubectl(&["patch", kind, "db", "--type=merge", "-p", patch]);
    let waits = said(&site.events, "new is progressing");
    let (told, ()) = tokio::join!(site.up("", &unit), async {
        waits.await;
        assert_eq!(site.namespace.names(DATABASES), ["new"]);
        let applied = json!({ "applied": true, "observedGeneration": 1 });
        set_status(&site, &format!("{DATABASES}/new"), applied);
    });
    assert_eq!(told, "delete Database db, create Database new");
}

#[tokio::test]
#[ignore = "needs kube-apiserver and CloudNativePG's CRDs"]
async fn upstream_a_destroy_lists_its_drops_and_spares_the_database_of_a_unit_that_stays() {
    let site = site().await;
    let project = |other: &str| {
        let unit = |name: &str, spec: &str| {
            let keys = manifests(&[object("Database", name, &format!("name: shop, {spec}"))]);
            format!("{{kubernetes: {{namespace: $NS, {NO_WAIT}}}, {keys}}}")
        };
        let (app, data) = (unit("db", &format!("owner: app, {DROPS}")), unit(other, "owner: app"));
        site.project(&format!("project: shop, units: {{app: {app}, data: {data}}}"))
    };
    let operations = project("twin");
    operations.up(consenting()).await.unwrap().check().unwrap();
    let told = site.told(operations.destroy(OperationOptions::new().with_only(["app"])).await);
    assert_has(&told, r#"would drop the database "shop", which the unit data declares"#);
    assert_eq!(site.namespace.names(DATABASES), ["db", "twin"]);

    let listed = Arc::<Mutex<Vec<String>>>::default();
    let noted = listed.clone();
    let asking = OperationOptions::new().with_approver(move |proposal: Proposal| {
        noted.lock().unwrap().extend(proposal.changes().iter().map(ToString::to_string));
        async { true }
    });
    assert_eq!(site.told(operations.destroy(asking).await), "");
    let expected = format!(r#"delete database "shop" of Database {}/db"#, site.namespace.0);
    assert_eq!(*listed.lock().unwrap(), [expected]);
    assert_eq!(site.namespace.names(DATABASES), [""; 0]);

    // A unit that declares the very same object gets it.
    let operations = project("db");
    operations.up(consenting().with_only(["app"])).await.unwrap().check().unwrap();
    assert_eq!(site.told(operations.destroy(consenting().with_only(["app"])).await), "");
    assert_eq!(site.namespace.names(DATABASES), ["db"]);
}
