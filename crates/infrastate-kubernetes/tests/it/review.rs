//! What a preview shows, and that an update deletes no more than it showed.

use std::sync::Arc;

use infrastate_run::{ErrorKind, OperationOptions, Outcome};
use infrastate_storage::ListOptions;
use infrastate_storage::{Kind, StateStorageExt};

use crate::units::{Site, assert_has, manifests, map};

#[tokio::test]
#[ignore = "needs kube-apiserver"]
async fn without_consent_a_unit_that_would_delete_changes_nothing() {
    let site = Site::new().await;
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, "{apiVersion: v1, kind: ConfigMap, metadata: {name: db}}").unwrap();
    let db = format!("db: {:?}", file.path());
    site.up("", &manifests(&[map("a", "x: one"), db.clone()])).await;

    std::fs::write(&file, "").unwrap();
    for entries in [&[map("a", "x: two"), db][..], &[map("a", "x: two")]] {
        let unit = site.unit("", &manifests(entries));
        let preview = site.told(unit.preview(OperationOptions::new()).await);
        assert_eq!(preview, "update ConfigMap a, delete ConfigMap db");
        assert_has(&site.told(unit.up(OperationOptions::new()).await), "error");
        assert_eq!(site.namespace.names("configmaps"), ["a", "db"]);
        assert_eq!(site.namespace.get("configmap/a")["data"]["x"], "one");
    }
}

#[tokio::test]
#[ignore = "needs kube-apiserver"]
async fn a_deletion_that_the_preview_did_not_list_makes_the_plan_stale() {
    let site = Site::new().await;
    site.up("", &manifests(&[map("a", "x: one"), map("b", ""), map("c", "")])).await;
    let annotate = |namespace: &crate::cluster::Namespace, owner: &str| {
        let annotation = format!("infrastate/owner={owner}");
        namespace.kubectl(&["annotate", "--overwrite", "configmap/c", &annotation]);
    };
    annotate(&site.namespace, "shop/other");
    let namespace = Arc::clone(&site.namespace);
    let meanwhile = OperationOptions::new().with_approver(move |_| {
        annotate(&namespace, "shop/app");
        async { true }
    });
    let report = site.unit("", &manifests(&[map("a", "x: two")])).up(meanwhile).await.unwrap();
    let Some(Outcome::Failed(error)) = report.outcome("app") else { panic!("{report:?}") };
    assert_eq!(error.kind(), ErrorKind::StalePlan, "{error}");
    assert_eq!(site.namespace.names("configmaps"), ["a", "b", "c"]);
    assert_eq!(site.namespace.get("configmap/a")["data"]["x"], "one");
}

#[tokio::test]
#[ignore = "needs kube-apiserver"]
async fn an_object_whose_name_may_change_is_shown_as_replaced() {
    let site = Site::new().await;
    let named = "b: {apiVersion: v1, kind: ConfigMap, metadata: {name: 'b${{ self.a.metadata.resourceVersion }}'}}";
    let unit = |data| manifests(&[map("a", data), named.to_owned()]);
    assert_eq!(site.preview("", &unit("x: one")).await, "create ConfigMap a, create manifests.b");
    site.up("", &unit("x: one")).await;
    let old = site.namespace.names("configmaps").remove(1);
    assert_eq!(site.preview("", &unit("x: one")).await, "");

    let preview = site.preview("", &unit("x: two")).await;
    assert_eq!(preview, format!("update ConfigMap a, replace ConfigMap {old}"));
    assert_has(&site.up("", &unit("x: two")).await, &format!("delete ConfigMap {old}"));
}

#[tokio::test]
#[ignore = "needs kube-apiserver"]
async fn a_preview_shows_old_and_new_values_but_no_secret_and_nothing_allotted() {
    let site = Site::new().await;
    let unit = |data: &str, password: &str, spec: &str| {
        let entries = [
            map("a", data),
            format!(
                "b: {{apiVersion: v1, kind: Secret, metadata: {{name: b}}, stringData: {{password: {password}}}}}"
            ),
            format!(
                "c: {{apiVersion: v1, kind: Service, metadata: {{name: c}}, spec: {{{spec}}}}}"
            ),
        ];
        format!("args: {{key: {{secret: {{env: SECRET}}}}}}, {}", manifests(&entries))
    };
    let first =
        unit("gone: soon, size: small, url: '${{ key }}'", "hunter2", "ports: [{port: 80}]");
    let created = site.attributes("", &first).await.join("\n");
    assert_has(&created, "small");
    assert!(!created.contains("hunter2") && !created.contains("Tr0ub"), "{created}");
    let identities = ListOptions::new().with_kind(Kind::new("infrastate-kubernetes").unwrap());
    assert_eq!(site.storage.list_all(identities).await.unwrap().len(), 0);

    site.up("", &first).await;
    let second =
        unit("new: one, size: large, url: plain", "hunter3", "type: NodePort, ports: [{port: 80}]");
    assert_eq!(
        site.attributes("", &second).await,
        [
            "data.password: (sensitive) -> (sensitive)",
            r#"data.gone: "soon" -> (absent)"#,
            r#"data.new: "one""#,
            r#"data.size: "small" -> "large""#,
            "data.url: (sensitive) -> (sensitive)",
            r#"spec.type: "ClusterIP" -> "NodePort""#,
        ]
    );
}

#[tokio::test]
#[ignore = "needs kube-apiserver"]
async fn an_annotation_that_repeats_a_secret_s_content_is_not_shown() {
    let site = Site::new().await;
    let secret = |annotations: &str| {
        manifests(&[format!(
            "login: {{apiVersion: v1, kind: Secret, stringData: {{password: hunter2}}, \
             metadata: {{name: login, annotations: {{{annotations}}}}}}}"
        )])
    };
    let copy = r#"{"apiVersion":"v1","kind":"Secret","metadata":{"name":"login","namespace":"$NS"},"stringData":{"password":"hunter2"}}"#;
    let exported = secret(&format!("kubectl.kubernetes.io/last-applied-configuration: '{copy}'"));
    for (unit, change) in [(exported, "create Secret login"), (secret(""), "update Secret login")] {
        let shown = site.attributes("", &unit).await.join("\n");
        assert_has(&shown, "last-applied-configuration");
        assert!(!shown.contains("hunter2"), "{shown}");
        assert_eq!(site.up("", &unit).await, change);
    }
}
