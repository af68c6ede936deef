//! An object that moves between units is never deleted, and needs no consent.

use infrastate_run::OperationOptions;
use serde_json::json;

use crate::units::{Site, assert_has, consenting, manifests, map};

/// A site whose unit `app` has the ConfigMaps `db` and `info`, and the UID of `db`.
async fn deployed() -> (Site, String) {
    let site = Site::new().await;
    site.up("", &manifests(&[map("db", "x: one, z: two"), map("info", "")])).await;
    let uid = site.namespace.uid("configmap/db");
    (site, uid)
}

#[track_caller]
fn assert_has_moved(site: &Site, uid: &str) {
    let db = site.namespace.get("configmap/db");
    assert_eq!(db["metadata"]["uid"], uid);
    assert_eq!(db["metadata"]["annotations"]["infrastate/owner"], "shop/data");
    assert_eq!(db["data"], json!({"x": "one"}));
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs kube-apiserver"]
async fn the_two_units_run_in_either_order_or_together() {
    let orders: [&[&[&str]]; 3] =
        [&[&["app"], &["data"]], &[&["data"], &["app"]], &[&["app", "data"]]];
    for order in orders {
        let (site, uid) = deployed().await;
        let moved = site.units(&[("app", &[map("info", "")]), ("data", &[map("db", "x: one")])]);
        let preview = site.told(moved.preview(OperationOptions::new()).await);
        assert_eq!(preview, "forget ConfigMap db, import ConfigMap db");
        for units in order {
            let options = OperationOptions::new().with_only(units.iter().copied());
            let told = site.told(moved.up(options).await);
            assert!(!told.contains("error"), "{told}");
        }
        assert_has_moved(&site, &uid);
        assert_eq!(site.told(moved.up(OperationOptions::new()).await), "");

        site.told(moved.destroy(OperationOptions::new().with_only(["data"])).await);
        assert_eq!(site.namespace.names("configmaps"), ["info"]);
    }
}

#[tokio::test]
#[ignore = "needs kube-apiserver"]
async fn a_unit_that_has_left_the_project_is_destroyed_without_what_has_moved() {
    for is_destroyed_first in [false, true] {
        let (site, uid) = deployed().await;
        let moved = site.units(&[("data", &[map("db", "x: one")])]);
        if is_destroyed_first {
            assert_eq!(
                site.told(moved.destroy(OperationOptions::new().with_only(["app"])).await),
                ""
            );
        }
        let options = OperationOptions::new().with_destroy_removed(true);
        assert_eq!(site.told(moved.up(options).await), "import ConfigMap db");
        assert_has_moved(&site, &uid);
        assert_eq!(site.namespace.names("configmaps"), ["db"]);
    }
}

#[tokio::test]
#[ignore = "needs kube-apiserver"]
async fn an_object_that_two_units_declare_stays_with_the_first() {
    let (site, _) = deployed().await;
    let app = [map("db", "x: one, z: two"), map("info", "")];
    let both = site.units(&[("app", &app), ("data", &[map("db", "x: one")])]);
    assert_has(&site.told(both.up(consenting()).await), "exists and belongs to the unit shop/app;");
    assert_eq!(site.told(both.destroy(OperationOptions::new()).await), "");
    assert_eq!(site.namespace.names("configmaps"), [""; 0]);
}

#[tokio::test]
#[ignore = "needs kube-apiserver"]
async fn a_namesake_in_another_namespace_is_no_heir() {
    let ((site, _), other) = (deployed().await, crate::cluster::Namespace::new());
    let project = site.project(&format!(
        "project: shop, units: {{app: {{kubernetes: {{namespace: $NS}}, {}}}, \
         data: {{kubernetes: {{namespace: {}}}, {}}}}}",
        manifests(&[map("info", "")]),
        other.0,
        manifests(&[map("db", "")]),
    ));
    let told = site.told(project.up(consenting()).await);
    assert_eq!(told, format!("delete ConfigMap db, create ConfigMap {}/db", other.0));
}

#[tokio::test]
#[ignore = "needs kube-apiserver"]
async fn an_object_waits_for_a_unit_whose_names_are_not_known_yet() {
    let (site, uid) = deployed().await;
    let project = site.project(&format!(
        "project: shop, units: {{app: {{kubernetes: {{namespace: $NS}}, {}, \
         outputs: {{name: {{type: string, value: db}}}}}}, \
         data: {{kubernetes: {{namespace: $NS}}, inputs: {{name: app.name}}, manifests: {{db: \
         {{apiVersion: v1, kind: ConfigMap, metadata: {{name: '${{{{ name }}}}'}}, data: {{x: one}}}}}}}}}}",
        manifests(&[map("info", "")]),
    ));
    assert_eq!(site.told(project.up(consenting()).await), "import ConfigMap db");
    assert_has_moved(&site, &uid);
    assert_eq!(site.told(project.up(OperationOptions::new()).await), "forget ConfigMap db");
}

#[tokio::test]
#[ignore = "needs kube-apiserver"]
async fn the_new_unit_s_preview_shows_no_secret_of_the_old_one() {
    let site = Site::new().await;
    let old = manifests(&[map("db", "url: '${{ key }}'")]);
    let project = site.project(&format!(
        "project: shop, units: {{old: {{kubernetes: {{namespace: $NS}}, \
         args: {{key: {{secret: {{env: SECRET}}}}}}, {old}}}}}"
    ));
    assert_eq!(site.told(project.up(OperationOptions::new()).await), "create ConfigMap db");
    let shown = site.attributes("", &manifests(&[map("db", "url: plain")])).await;
    assert_eq!(shown, [r#"data.url: (sensitive) -> "plain""#]);
}

#[tokio::test]
#[ignore = "needs kube-apiserver"]
async fn adopt_takes_nothing_that_another_unit_declares() {
    let (site, _) = deployed().await;
    site.namespace.kubectl(&["create", "configmap", "theirs"]);
    let both = |app: &[String], data: &str| {
        let settings = "kubernetes: {namespace: $NS, adopt: true}";
        let (app, data) = (manifests(app), manifests(&[map(data, "")]));
        site.project(&format!(
            "project: shop, units: {{app: {{{settings}, {app}}}, data: {{{settings}, {data}}}}}"
        ))
    };
    let app = [map("db", "x: one, z: two"), map("info", ""), map("theirs", "")];
    let twice = both(&app[..2], "db");
    assert_has(&site.told(twice.up(consenting()).await), "shop/app; that unit still declares it");
    site.told(twice.destroy(OperationOptions::new().with_only(["data"])).await);
    assert_eq!(site.namespace.get("configmap/db")["data"], json!({"x": "one", "z": "two"}));

    assert_has(&site.told(both(&app, "theirs").up(consenting()).await), "is also declared by");
    assert_eq!(site.namespace.get("configmap/theirs")["metadata"]["annotations"], json!(null));
}

#[tokio::test]
#[ignore = "needs kube-apiserver"]
async fn a_move_that_failed_can_be_undone() {
    let (site, uid) = deployed().await;
    let moved = site.units(&[("app", &[map("info", "")]), ("data", &[map("db", "'a b': x")])]);
    assert_has(&site.told(moved.up(OperationOptions::new()).await), "the API server refused");
    assert_eq!(site.state().await.resources.len(), 1);

    let undone = manifests(&[map("db", "x: one, z: two"), map("info", "")]);
    assert_eq!(site.up("", &undone).await, "import ConfigMap db");
    assert_eq!(site.namespace.uid("configmap/db"), uid);
    assert_eq!(site.destroy("", &undone).await, "");
    assert_eq!(site.namespace.names("configmaps"), [""; 0]);
}
