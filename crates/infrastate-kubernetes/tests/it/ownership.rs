//! What is not a unit's is neither changed nor deleted, and what is stays its own.

use infrastate_run::OperationOptions;
use infrastate_storage::fleet::Copier;
use serde_json::json;

use crate::cluster::{Namespace, key};
use crate::units::{Site, assert_has, consenting, manifests, map};

#[tokio::test]
#[ignore = "needs kube-apiserver"]
async fn what_is_not_the_unit_s_is_neither_changed_nor_deleted() {
    let (site, unit) = (Site::new().await, manifests(&[map("a", "x: ours"), map("b", "")]));
    site.namespace.kubectl(&["create", "configmap", "b"]);
    assert_has(&site.preview("", &unit).await, "ConfigMap b exists and was not made by this unit");
    assert_has(&site.up("", &unit).await, "set kubernetes.adopt");
    assert_eq!(site.namespace.names("configmaps"), ["b"]);
    assert_eq!(site.up("adopt: true", &unit).await, "create ConfigMap a, import ConfigMap b");

    site.namespace.kubectl(&["delete", "configmap/a"]);
    site.namespace.kubectl(&["create", "configmap", "a"]);
    site.namespace.kubectl(&[
        "annotate",
        "--overwrite",
        "configmap/b",
        "infrastate/owner=shop/other",
    ]);
    assert_eq!(site.destroy("", &unit).await, "");
    assert_eq!(site.namespace.names("configmaps"), ["a", "b"]);
}

#[tokio::test]
#[ignore = "needs kube-apiserver"]
async fn a_namespace_or_definition_that_holds_someone_s_object_stays() {
    let site = Site::new().await;
    let name = format!("{}-own", site.namespace.0);
    let group = format!("{name}.example");
    let unit = manifests(&[
        format!(
            "a: {{apiVersion: {group}/v1, kind: Thing, metadata: {{name: a, namespace: {name}}}}}"
        ),
        format!(
            "kind: {{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: \
             {{name: things.{group}}}, spec: {{group: {group}, scope: Namespaced, names: {{kind: Thing, \
             plural: things}}, versions: [{{name: v1, served: true, storage: true, schema: \
             {{openAPIV3Schema: {{type: object}}}}}}]}}}}"
        ),
        format!("space: {{apiVersion: v1, kind: Namespace, metadata: {{name: {name}}}}}"),
    ]);
    let changes = |verbs: [&str; 3]| {
        let objects = [
            format!("CustomResourceDefinition things.{group}"),
            format!("Namespace {name}"),
            format!("Thing {name}/a"),
        ];
        [0, 1, 2].map(|nth| format!("{} {}", verbs[nth], objects[nth]))
    };
    assert_eq!(site.preview("", &unit).await, changes(["create"; 3]).join(", "));
    assert_eq!(site.up("", &unit).await, changes(["create"; 3]).join(", "));

    let reversed = |verbs| changes(verbs).into_iter().rev().collect::<Vec<_>>().join(", ");
    assert_eq!(site.preview("", "manifests: {}").await, reversed(["delete"; 3]));
    let theirs = Namespace(name.clone());
    theirs.create(
        &json!({"apiVersion": format!("{group}/v1"), "kind": "Thing", "metadata": {"name": "b"}}),
    );
    assert_eq!(site.up("", "manifests: {}").await, reversed(["forget", "forget", "delete"]));
    assert_eq!(theirs.names(&format!("things.{group}")), ["b"]);

    theirs.kubectl(&["delete", &format!("things.{group}"), "b"]);
    site.up("", &unit).await;
    assert_eq!(site.up("", "manifests: {}").await, reversed(["delete"; 3]));
}

#[tokio::test]
#[ignore = "needs kube-apiserver"]
async fn an_object_whose_owner_is_outside_keeps_its_namespace() {
    let site = Site::new().await;
    let (inner, role) = (Namespace(format!("{}-own", site.namespace.0)), &site.namespace.0);
    let unit = "manifests: {space: {apiVersion: v1, kind: Namespace, metadata: {name: $NS-own}}}";
    site.up("", unit).await;
    let owned = |name: &str, api_version: &str, kind: &str, owner: &str| {
        let uid = inner.uid(&format!("{kind}/{owner}"));
        let owners = json!([{"apiVersion": api_version, "kind": kind, "name": owner, "uid": uid}]);
        let metadata = json!({"name": name, "ownerReferences": owners});
        inner.create(&json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata}));
    };
    inner.kubectl(&["create", "clusterrole", role, "--verb=get", "--resource=pods"]);
    owned("theirs", "rbac.authorization.k8s.io/v1", "ClusterRole", role);
    owned("child", "v1", "ConfigMap", "theirs");
    assert_eq!(site.preview("", "manifests: {}").await, format!("forget Namespace {}", inner.0));
    assert_eq!(site.up("", "manifests: {}").await, format!("forget Namespace {}", inner.0));

    site.up("", unit).await;
    inner.kubectl(&["delete", "clusterrole", role]);
    assert_eq!(site.up("", "manifests: {}").await, format!("delete Namespace {}", inner.0));
}

#[tokio::test]
#[ignore = "needs kube-apiserver"]
async fn a_project_of_the_same_name_in_another_store_is_someone_else() {
    let ours = Site::new().await;
    let theirs = ours.with_another_store().await;
    let [three, one] = ["size: '3'", "size: '1'"].map(|data| manifests(&[map("db", data)]));
    ours.up("", &three).await;
    // Their store gets an identity of its own.
    theirs.up("", &manifests(&[map("other", "")])).await;
    assert_has(
        &theirs.up("", &one).await,
        "belongs to the unit shop/app of another project or store",
    );
    assert_eq!(theirs.destroy("", &one).await, "");
    assert_eq!(ours.namespace.get("configmap/db")["data"], json!({"size": "3"}));

    assert_eq!(theirs.up("adopt: true", &one).await, "import ConfigMap db");
    assert_has(&ours.up("", &three).await, "of another project or store");
    assert_eq!(ours.destroy("", &three).await, "");
    assert_eq!(ours.namespace.get("configmap/db")["data"], json!({"size": "1"}));
}

#[tokio::test]
#[ignore = "needs kube-apiserver"]
async fn objects_stay_owned_in_a_copy_of_the_state() {
    let old = Site::new().await;
    let (new, state) = (old.with_another_store().await, key("shop", "app"));
    let unit = manifests(&[map("a", "x: one, z: two"), map("b", "")]);
    old.up("", &unit).await;
    Copier::new(old.storage.clone(), new.storage.clone()).copy(&state, &state).await.unwrap();
    assert_eq!(new.preview("", &unit).await, "");
    let edited = manifests(&[map("a", "x: one")]);
    assert_eq!(new.up("", &edited).await, "update ConfigMap a, delete ConfigMap b");
    assert_eq!(new.namespace.get("configmap/a")["data"], json!({"x": "one"}));
}

#[tokio::test]
#[ignore = "needs kube-apiserver"]
async fn objects_stay_owned_when_the_unit_and_the_project_are_renamed() {
    let site = Site::new().await;
    let project = |project: &str, unit: &str, entries: &[String]| {
        let keys = format!("kubernetes: {{namespace: $NS}}, {}", manifests(entries));
        site.project(&format!("{project}, units: {{{unit}{keys}}}}}"))
    };
    let entries = [map("a", "x: one, z: two"), map("b", "")];
    site.up("", &manifests(&entries)).await;
    for (names, unit) in [
        ("project: shop", "web: {previously: app, "),
        ("project: mall, previously: shop", "web: {"),
    ] {
        let renamed = project(names, unit, &entries);
        assert_eq!(site.told(renamed.preview(OperationOptions::new()).await), "");
        assert_eq!(site.told(renamed.up(OperationOptions::new()).await), "");
    }
    // The objects still have the first names, which another project may take.
    site.up("", &manifests(&[map("other", "")])).await;
    assert_has(&site.up("", &manifests(&entries)).await, "belongs to the unit mall/web");

    let edited = project("project: mall", "web: {", &[map("a", "x: one")]);
    assert_eq!(site.told(edited.up(consenting()).await), "update ConfigMap a, delete ConfigMap b");
    let a = site.namespace.get("configmap/a");
    assert_eq!(a["data"], json!({"x": "one"}));
    assert_eq!(a["metadata"]["annotations"]["infrastate/owner"], "mall/web");
}
