//! A unit stays in the cluster and the namespace that it was deployed to.

use infrastate_run::{OperationOptions, Outcome, RunOptions};

use crate::cluster::Namespace;
use crate::units::{Site, assert_has, consenting, manifests, map};

#[tokio::test]
#[ignore = "needs kube-apiserver"]
async fn only_the_project_file_moves_a_unit_to_another_namespace() {
    let (site, other) = (Site::new().await, Namespace::new());
    let kubeconfig = tempfile::NamedTempFile::new().unwrap();
    let up = async |settings: &str, entries: &[String], options| {
        let settings = format!("kubeconfig: {:?}, {settings}", kubeconfig.path());
        let unit = format!("{{kubernetes: {{{settings}}}, {}}}", manifests(entries));
        let project = site.project(&format!("project: shop, units: {{app: {unit}}}"));
        site.told(project.up(options).await).replace(&other.0, "other")
    };
    site.namespace.write_kubeconfig(kubeconfig.path());
    assert_eq!(up("", &[map("a", "x: one")], consenting()).await, "create ConfigMap a");

    other.write_kubeconfig(kubeconfig.path());
    let edited = [map("a", "x: two"), map("b", "")];
    assert_eq!(up("", &edited, consenting()).await, "update ConfigMap a, create ConfigMap b");
    assert_eq!(other.names("configmaps"), [""; 0]);

    let (moved, entries) = (format!("namespace: {}", other.0), [map("a", "x: two")]);
    assert_has(&up(&moved, &entries, OperationOptions::new()).await, "error");
    assert_eq!(other.names("configmaps"), [""; 0]);
    assert_eq!(
        up(&moved, &entries, consenting()).await,
        "create ConfigMap other/a, delete ConfigMap b, delete ConfigMap a"
    );
    site.namespace.write_kubeconfig(kubeconfig.path());
    assert_eq!(up("", &entries, consenting()).await, "");
}

#[tokio::test]
#[ignore = "needs kube-apiserver"]
async fn objects_in_another_cluster_are_not_lost_sight_of() {
    let (site, unit) = (Site::new().await, manifests(&[map("a", "")]));
    let move_state = async || {
        let mut state = site.state().await;
        state.resources[0].extensions.insert("server".into(), "https://old.example".into());
        site.storage.apply(&state).await.unwrap();
    };
    site.up("", &unit).await;
    // The same object at a new address is the same cluster.
    move_state().await;
    assert_eq!(site.up("", &unit).await, "");

    move_state().await;
    site.namespace.kubectl(&["delete", "configmap/a"]);
    assert_has(&site.destroy("", &unit).await, "was deployed to https://old.example");
    assert_has(&site.up("", &unit).await, "set kubernetes.moved_from to https://old.example");
    assert_has(&site.up("moved_from: 'https://other.example'", &unit).await, "was deployed to");
    let anew = site.up("moved_from: 'https://old.example'", &unit).await;
    assert_eq!(anew, "forget ConfigMap a, create ConfigMap a");

    move_state().await;
    site.namespace.kubectl(&["delete", "configmap/a"]);
    let drop =
        OperationOptions::new().with_run_options(RunOptions::new().with_delete_unreachable(true));
    assert_eq!(
        site.told(site.unit("", &unit).up(drop).await),
        "forget ConfigMap a, create ConfigMap a"
    );
}

#[tokio::test]
#[ignore = "needs kube-apiserver"]
async fn a_plan_is_applied_only_at_the_api_server_that_it_was_made_for() {
    let (site, kubeconfig) = (Site::new().await, tempfile::NamedTempFile::new().unwrap());
    site.namespace.write_kubeconfig(kubeconfig.path());
    let here = std::fs::read_to_string(&kubeconfig).unwrap();
    let unit =
        site.unit(&format!("kubeconfig: {:?}", kubeconfig.path()), &manifests(&[map("a", "")]));
    let report = unit.preview(OperationOptions::new().with_saving(true)).await.unwrap();
    let planned = || OperationOptions::new().with_plan(report.plan().unwrap().clone());

    let elsewhere = "tls-server-name: 127.0.0.1\n    server: https://localhost";
    std::fs::write(&kubeconfig, here.replace("server: https://127.0.0.1", elsewhere)).unwrap();
    assert_has(&site.told(unit.up(planned()).await), "the plan is stale");
    assert_eq!(site.namespace.names("configmaps"), [""; 0]);

    std::fs::write(&kubeconfig, here).unwrap();
    assert_eq!(site.told(unit.up(planned()).await), "create ConfigMap a");
    let again = unit.up(OperationOptions::new()).await.unwrap();
    assert!(matches!(again.outcome("app"), Some(Outcome::Unchanged)), "{again:?}");
}
