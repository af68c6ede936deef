//! The runner on a real API server, which has no controllers.

use infrastate_run::events::UnitEvent;
use infrastate_run::{Cancellation, OperationOptions};
use infrastate_storage::HistoryOptions;
use serde_json::json;

use crate::cluster::key;
use crate::units::{SECRET, Site, assert_has, manifests, map, said};

const JOB: &str = "job: {apiVersion: batch/v1, kind: Job, metadata: {name: job}, spec: {template: \
    {spec: {restartPolicy: Never, containers: [{name: a, image: a}]}}}}";

#[tokio::test]
#[ignore = "needs kube-apiserver"]
async fn applies_prunes_refreshes_and_destroys() {
    let site = Site::new().await;
    let first = manifests(&[map("a", "x: one, z: two"), map("b", "")]);
    assert_eq!(site.preview("", &first).await, "create ConfigMap a, create ConfigMap b");
    assert_eq!(site.namespace.names("configmaps"), [""; 0]);
    assert_eq!(site.up("", &first).await, "create ConfigMap a, create ConfigMap b");
    assert_eq!(site.state().await.resources[0].id, format!("v1:ConfigMap:{}:a", site.namespace.0));

    // A forced run that changes nothing writes no state either.
    let serial = site.state().await.serial;
    assert_eq!(
        site.told(site.unit("", &first).up(OperationOptions::new().with_force(true)).await),
        ""
    );
    assert_eq!(site.state().await.serial, serial);

    let second = manifests(&[map("a", "x: one"), map("c", "from: '${{ self.a.metadata.uid }}'")]);
    let changes = "update ConfigMap a, create ConfigMap c, delete ConfigMap b";
    assert_eq!(site.preview("", &second).await, changes);
    assert_eq!(site.up("", &second).await, changes);
    let a = site.namespace.get("configmap/a");
    assert_eq!(a["data"], json!({"x": "one"}));
    assert_eq!(site.namespace.get("configmap/c")["data"]["from"], a["metadata"]["uid"]);

    // A field that someone adds is no drift.
    site.namespace.kubectl(&["label", "configmap/a", "team=red"]);
    let unit = site.unit("", &second);
    assert_eq!(site.told(unit.refresh(OperationOptions::new()).await), "");
    site.namespace.kubectl(&["patch", "configmap/a", "-p", r#"{"data": {"x": "edited"}}"#]);
    site.namespace.kubectl(&["delete", "configmap/c"]);
    let drift = site.told(unit.refresh(OperationOptions::new()).await);
    assert_eq!(drift, "update ConfigMap a, delete ConfigMap c");
    assert_eq!(site.up("", &second).await, "update ConfigMap a, create ConfigMap c");

    assert_eq!(site.destroy("", &second).await, "");
    assert_eq!(site.namespace.names("configmaps"), [""; 0]);
}

#[tokio::test]
#[ignore = "needs kube-apiserver"]
async fn an_object_is_recorded_first_and_a_wait_ends_on_time_or_request() {
    let (site, unit) = (Site::new().await, manifests(&[JOB.to_owned()]));
    let (stop, waiting) = (Cancellation::new(), said(&site.events, "it is not Complete yet"));
    let operations = site.unit("", &unit);
    let (report, ()) = tokio::join!(
        operations.up(OperationOptions::new().with_cancellation(stop.clone())),
        async {
            waiting.await;
            assert_eq!(
                site.storage
                    .holder(&key("shop", "app"))
                    .await
                    .unwrap()
                    .unwrap()
                    .lock()
                    .unwrap()
                    .operation(),
                "apply"
            );
            stop.cancel();
        }
    );
    assert_eq!(report.unwrap().outcome("app").unwrap().name(), "cancelled");
    assert!(site.storage.holder(&key("shop", "app")).await.unwrap().is_none());

    // The first revision is what a crash just after the apply would have left.
    let (key, storage) = (key("shop", "app"), &site.storage);
    assert_eq!(storage.history(&key, HistoryOptions::new()).await.unwrap().len(), 2);
    assert_has(&site.up("timeout: 300ms", &unit).await, "Job job is not ready after 300ms");
    infrastate_storage::StateStorageExt::restore(storage, &key, 1, Default::default())
        .await
        .unwrap();
    assert!(!site.state().await.resources[0].extensions.contains_key("uid"));

    site.namespace.kubectl(&[
        "patch",
        "job/job",
        "-p",
        r#"{"metadata": {"finalizers": ["a.io/b"]}}"#,
    ]);
    assert_has(&site.destroy("timeout: 300ms", &unit).await, "its finalizers are [a.io/b]");
    assert_eq!(site.state().await.resources.len(), 1);
    site.namespace.kubectl(&["patch", "job/job", "-p", r#"{"metadata": {"finalizers": null}}"#]);
    assert_eq!(site.destroy("", &unit).await, "");
    assert_eq!(site.namespace.names("jobs"), [""; 0]);
}

#[tokio::test]
#[ignore = "needs kube-apiserver"]
async fn a_secret_reaches_the_cluster_and_nothing_else() {
    let site = Site::new().await;
    let mut events = site.events.subscribe_all::<UnitEvent>();
    let unit = |rest: String| format!("args: {{key: {{secret: {{env: SECRET}}}}}}, {rest}");
    let good = unit(format!(
        "{}, outputs: {{url: {{type: string, value: '${{{{ self.a.data.url }}}}'}}}}",
        manifests(&[map("a", "url: 'pg://${{ key }}', plain: text")])
    ));
    let report =
        site.unit("", &good).up(OperationOptions::new()).await.unwrap().into_result().unwrap();
    assert!(report.outputs("app").unwrap()["url"].is_sensitive());
    assert_eq!(site.namespace.get("configmap/a")["data"]["url"], format!("pg://{SECRET}"));
    let data = site.state().await.resources[0].attributes["data"].clone();
    assert!(data.get("url").unwrap().is_sensitive() && !data.get("plain").unwrap().is_sensitive());

    let mut seen = String::new();
    for (manifest, reason) in [
        (
            "v1, kind: ConfigMap, metadata: {name: b, labels: {x: '${{ key }}'}}",
            "metadata.labels: FieldValueInvalid",
        ),
        ("v1, kind: ConfigMap, metadata: {name: b}, immutable: '${{ key }}'", "immutable"),
        (
            "v1, kind: ConfigMap, metadata: {name: B}, data: {x: '${{ key }}'}",
            "metadata.name: Invalid value: \"B\"",
        ),
        (
            "temporal.io/v1alpha1, kind: Connection, metadata: {name: b}, spec: {hostPort: '${{ key }}'}",
            "spec.hostPort: is not valid",
        ),
    ] {
        let told =
            site.up("", &unit(format!("manifests: {{b: {{apiVersion: {manifest}}}}}"))).await;
        assert_has(&told, reason);
        seen.push_str(&told);
    }
    seen.extend(std::iter::from_fn(|| events.try_recv()).map(|event| format!("{event:?}")));
    assert!(!seen.contains("Tr0ub") && !seen.contains("horses"), "{seen}");
    assert_eq!(site.namespace.names("configmaps"), ["a"]);
}

#[tokio::test]
#[ignore = "needs kube-apiserver"]
async fn mistakes_are_named_before_anything_is_applied() {
    let site = Site::new().await;
    let twin = "b: {apiVersion: v1, kind: ConfigMap, metadata: {name: a}}";
    let slip = "b: {apiVersion: v1, kind: Secrets, metadata: {name: b}}";
    for (second, reason) in
        [(twin, "manifests.a and manifests.b are both"), (slip, "did you mean Secret?")]
    {
        assert_has(&site.up("", &manifests(&[map("a", ""), second.to_owned()])).await, reason);
    }
    assert_eq!(site.namespace.names("configmaps"), [""; 0]);
}
