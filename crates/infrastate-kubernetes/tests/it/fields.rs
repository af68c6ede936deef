//! A field that leaves a manifest leaves the object.

use serde_json::json;

use crate::units::{Site, manifests, map};

#[tokio::test]
#[ignore = "needs kube-apiserver"]
async fn a_key_that_leaves_string_data_leaves_the_secret() {
    let site = Site::new().await;
    let unit = |keys: &str| {
        format!(
            "manifests: {{login: {{apiVersion: v1, kind: Secret, metadata: {{name: login}}, \
             data: {{kept: YQ==, user: b2xk}}, stringData: {{{keys}}}}}}}"
        )
    };
    site.up("", &unit("user: ana, password: hunter2")).await;
    let fewer = unit("user: ana");
    assert_eq!(site.attributes("", &fewer).await, ["data.password: (sensitive) -> (absent)"]);
    assert_eq!(site.up("", &fewer).await, "update Secret login");
    assert_eq!(site.namespace.get("secret/login")["data"], json!({"kept": "YQ==", "user": "YW5h"}));
}

#[tokio::test]
#[ignore = "needs kube-apiserver"]
async fn an_adopted_object_loses_what_leaves_its_manifest_and_nothing_else() {
    let site = Site::new().await;
    let data = json!({"a": "1", "b": "2", "theirs": "3"});
    site.namespace.create(
        &json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "a"}, "data": data}),
    );
    let adopting = manifests(&[map("a", "a: '1', b: '2'")]);
    assert_eq!(site.up("adopt: true", &adopting).await, "import ConfigMap a");
    assert_eq!(site.namespace.get("configmap/a")["data"], data);
    assert_eq!(site.up("", &manifests(&[map("a", "a: '1'")])).await, "update ConfigMap a");
    assert_eq!(site.namespace.get("configmap/a")["data"], json!({"a": "1", "theirs": "3"}));
    site.up("", &manifests(&[map("a", "")])).await;
    assert_eq!(site.namespace.get("configmap/a")["data"], json!({"theirs": "3"}));
}

#[tokio::test]
#[ignore = "needs kube-apiserver"]
async fn a_part_of_an_adopted_spec_goes_with_its_defaults() {
    let site = Site::new().await;
    let deployment = |containers| {
        let labels = json!({"app": "web"});
        let template = json!({"metadata": {"labels": labels}, "spec": {"containers": containers}});
        let spec = json!({"selector": {"matchLabels": labels}, "template": template});
        json!({"apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"name": "web"}, "spec": spec})
    };
    let probe = json!({"httpGet": {"port": 80}});
    let full = deployment(
        json!([{"name": "a", "image": "a", "livenessProbe": probe}, {"name": "b", "image": "b"}]),
    );
    site.namespace.create(&full);
    site.up("adopt: true, wait: false", &format!("manifests: {{web: {full}}}")).await;

    let lean = format!("manifests: {{web: {}}}", deployment(json!([{"name": "a", "image": "a"}])));
    assert_eq!(site.up("wait: false", &lean).await, "update Deployment web");
    let live = site.namespace.get("deployment/web");
    let containers = live["spec"]["template"]["spec"]["containers"].as_array().unwrap();
    assert_eq!((containers.len(), containers[0].get("livenessProbe")), (1, None));
}
