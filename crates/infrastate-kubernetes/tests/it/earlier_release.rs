//! Objects and a ledger as release 0.1 left them.

use infrastate_model::State;
use infrastate_run::OperationOptions;
use infrastate_test_support::manifests::kubectl_ok;
use serde_json::json;

use crate::cluster::Namespace;
use crate::units::{Site, assert_has, consenting, manifests, map};

/// What that release wrote for [`entries`]. The words in capitals stand for this test's values.
const LEDGER: &str = include_str!("earlier_release.json");

fn entries(login: &str, taken: &str) -> Vec<String> {
    let secret = "apiVersion: v1, kind: Secret, metadata: {name: login}";
    let login = format!("login: {{{secret}, stringData: {{{login}}}}}");
    vec![login, map("plain", "x: one"), map("taken", taken)]
}

fn unedited() -> Vec<String> {
    entries("user: ana, password: hunter2hunter2", "a: '1', b: '2'")
}

/// Applies `object` as that release did for the unit `owner`.
fn apply(mut object: serde_json::Value, owner: &str) {
    object["metadata"]["annotations"] = json!({"infrastate/owner": owner});
    let manager = format!("--field-manager infrastate/{owner}");
    kubectl_ok(&format!("apply --server-side --force-conflicts {manager}"), &object.to_string());
}

/// The unit `app`, which made `login` and `plain`, and adopted `taken` from kubectl.
async fn deployed() -> Site {
    let site = Site::new().await;
    site.up("", "manifests: {}").await;
    let namespace = &site.namespace;
    namespace.kubectl(&[
        "create",
        "configmap",
        "taken",
        "--from-literal=a=1",
        "--from-literal=b=2",
    ]);
    let server = namespace.kubectl(&["config", "view", "-o", "jsonpath={..server}"]);
    let ledger = LEDGER.replace("NAMESPACE", &namespace.0).replace("SERVER", &server);
    let mut ledger: serde_json::Value = serde_json::from_str(&ledger).unwrap();
    for resource in ledger["resources"].as_array_mut().unwrap() {
        let object = &resource["attributes"];
        apply(object.clone(), "shop/app");
        let [kind, name] =
            [&object["kind"], &object["metadata"]["name"]].map(|v| v.as_str().unwrap());
        resource["extensions"]["uid"] = namespace.uid(&format!("{kind}/{name}")).into();
    }
    let mut state = State::new(crate::cluster::key("shop", "app").query());
    state.resources = State::from_bytes(ledger.to_string()).unwrap().resources;
    site.storage.apply(&state).await.unwrap();
    site
}

#[tokio::test]
#[ignore = "needs kube-apiserver"]
async fn they_show_no_change_in_any_context_and_stay_owned() {
    let (site, kubeconfig) = (deployed().await, tempfile::NamedTempFile::new().unwrap());
    let theirs = site.with_another_store().await;
    assert_has(&theirs.up("", &manifests(&unedited())).await, "of another project or store");

    Namespace::new().write_kubeconfig(kubeconfig.path());
    let project = site.project(&format!(
        "project: shop, units: {{app: {{kubernetes: {{kubeconfig: {:?}}}, {}}}}}",
        kubeconfig.path(),
        manifests(&unedited())
    ));
    assert_eq!(site.told(project.preview(OperationOptions::new()).await), "");
    assert_eq!(site.told(project.up(OperationOptions::new()).await), "");
    assert_eq!(site.told(project.refresh(OperationOptions::new()).await), "");
    assert_eq!(site.told(project.destroy(OperationOptions::new()).await), "");
    assert_eq!(site.namespace.names("configmaps,secrets"), [""; 0]);
}

#[tokio::test]
#[ignore = "needs kube-apiserver"]
async fn the_first_update_removes_a_secret_s_key_and_an_adopted_field() {
    let (site, edited) = (deployed().await, manifests(&entries("user: ana", "a: '1'")));
    assert_eq!(
        site.attributes("", &edited).await,
        ["data.password: (sensitive) -> (absent)", r#"data.b: "2" -> (absent)"#]
    );
    assert_eq!(site.up("", &edited).await, "update Secret login, update ConfigMap taken");
    assert_eq!(site.namespace.get("secret/login")["data"], json!({"user": "YW5h"}));
    assert_eq!(site.namespace.get("configmap/taken")["data"], json!({"a": "1"}));
}

#[tokio::test]
#[ignore = "needs kube-apiserver"]
async fn they_stay_owned_through_a_rename() {
    for (names, unit) in [
        ("project: shop", "web: {previously: app"),
        ("project: mall, previously: shop", "app: {args: {}"),
    ] {
        let site = deployed().await;
        let keys = format!("kubernetes: {{namespace: $NS}}, {}", manifests(&unedited()));
        let renamed = site.project(&format!("{names}, units: {{{unit}, {keys}}}}}"));
        assert_eq!(site.told(renamed.preview(OperationOptions::new()).await), "");
        assert_eq!(site.told(renamed.up(OperationOptions::new()).await), "");
        assert_eq!(site.told(renamed.destroy(OperationOptions::new()).await), "");
        assert_eq!(site.namespace.names("configmaps,secrets"), [""; 0]);
    }
}

#[tokio::test]
#[ignore = "needs kube-apiserver"]
async fn they_are_handed_over_in_either_order() {
    for order in [["app", "data"], ["data", "app"]] {
        let (site, entries) = (deployed().await, unedited());
        let moved = site.units(&[("app", &entries[..2]), ("data", &entries[2..])]);
        let uid = site.namespace.uid("configmap/taken");
        for unit in order {
            let verb = if unit == "app" { "forget" } else { "import" };
            let told = site.told(moved.up(OperationOptions::new().with_only([unit])).await);
            assert_eq!(told, format!("{verb} ConfigMap taken"));
        }
        assert_eq!(site.namespace.uid("configmap/taken"), uid);
    }
}

#[tokio::test]
#[ignore = "needs kube-apiserver"]
async fn what_another_project_adopted_under_that_release_is_not_deleted() {
    let site = deployed().await;
    let metadata = json!({"name": "plain", "namespace": site.namespace.0});
    apply(json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata}), "mall/app");
    let told = site.told(site.unit("", "manifests: {}").up(consenting()).await);
    assert_eq!(told, "delete ConfigMap taken, forget ConfigMap plain, delete Secret login");
}

#[tokio::test]
#[ignore = "needs kube-apiserver"]
async fn a_plain_update_gives_them_the_store_s_annotation() {
    let (site, unit) = (deployed().await, manifests(&unedited()));
    let store =
        |object| site.namespace.get(object)["metadata"]["annotations"]["infrastate/store"].clone();
    // In the second round nothing was edited, so only the missing annotation causes an update.
    for _ in 0..2 {
        assert_eq!(site.preview("", &unit).await, "");
        assert!(store("configmap/plain").is_null());
        let report = site.unit("", &unit).up(OperationOptions::new()).await.unwrap();
        assert_eq!(report.to_string(), "app: unchanged\n");
        let stores = ["configmap/plain", "configmap/taken", "secret/login"].map(store);
        assert!(stores.iter().all(|id| id.is_string() && *id == stores[0]), "{stores:?}");
        site.namespace.kubectl(&["annotate", "configmap/plain", "infrastate/store-"]);
    }
}
