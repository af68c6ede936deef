//! The project of the `stack` example, with this test in the role of both operators.

use std::path::Path;
use std::process::Command;

use infrastate_kubernetes::KubernetesRunner;
use infrastate_run::events::{
    UnitEvent, Update, WorkerVersionEvent, WorkerVersionStatus as Status,
};
use infrastate_run::tofu::{Client, TofuRunner};
use infrastate_run::{Action, OperationOptions, Operations, Outcome, Project, Report};
use infrastate_storage::backend::Registry;
use infrastate_test_support::{data, manifests, services};
use serde_json::{Value, json};

use crate::cluster::Namespace;
use crate::units::said;

const KINDS: &str =
    "clusters.postgresql.cnpg.io,connections.temporal.io,workerdeployments.temporal.io";
const WORKER: &str = "workerdeployments.temporal.io/orders";

fn project(namespace: &Namespace, scratch: &Path) -> Project {
    let kubeconfig = scratch.join("kubeconfig");
    std::fs::copy(services::kubeconfig(), &kubeconfig).unwrap();
    let current = namespace.kubectl(&["config", "current-context"]);
    for edit in [
        ["rename-context", current.trim(), "infrastate-example"],
        ["set-context", "--current", &format!("--namespace={}", namespace.0)],
    ] {
        let mut kubectl = Command::new("kubectl");
        kubectl.arg("--kubeconfig").arg(&kubeconfig).arg("config").args(edit);
        assert!(kubectl.output().unwrap().status.success());
    }
    Project::builder()
        .with_runner(TofuRunner::new(Client::from_env().with_directory(scratch.join("tofu"))))
        .with_runner(KubernetesRunner::new().with_kubeconfig(kubeconfig))
        .load(Path::new(env!("CARGO_MANIFEST_DIR")).join("../../examples/stack/stack.yaml"))
        .unwrap()
}

fn outcomes(report: &Report) -> Vec<(&str, &str)> {
    report.outcomes().map(|(unit, outcome)| (unit, outcome.name())).collect()
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs tofu, kube-apiserver and the operators' CRDs"]
async fn the_example_comes_up_and_goes_down_with_the_upstream_crds() {
    let crds = [
        "cnpg/crds/postgresql.cnpg.io_clusters.yaml",
        "temporal/crds/latest/temporal.io_connections.yaml",
        "temporal/crds/latest/temporal.io_workerdeployments.yaml",
    ];
    let crds = crds.map(|file| std::fs::read_to_string(data::upstream(file)).unwrap());
    manifests::install_crds(&crds.join("\n---\n"));
    let (namespace, scratch) = (Namespace::new(), tempfile::tempdir().unwrap());
    let storage = Registry::new().open("memory:").await.unwrap();
    let operations = Operations::new(project(&namespace, scratch.path()), storage);
    let (events, options) = (operations.events(), OperationOptions::new);
    let mut versions = events.subscribe::<WorkerVersionEvent>("orders");
    let mut units = events.subscribe::<UnitEvent>("orders");
    let mut started = || {
        let all = std::iter::from_fn(|| units.try_recv()).map(Result::unwrap);
        let starts = all.filter(
            |event| matches!(event.update, Update::Started(action) if action != Action::Preview),
        );
        starts.map(|event| event.unit).collect::<Vec<_>>()
    };
    let set_status = |object: &str, status: Value| {
        let patch = json!({"status": status}).to_string();
        namespace.kubectl(&["patch", object, "--subresource=status", "--type=merge", "-p", &patch]);
    };

    let preview = operations.preview(options()).await.unwrap().into_result().unwrap();
    assert_eq!(
        outcomes(&preview),
        [("network", "planned"), ("db", "planned"), ("worker", "deferred")]
    );
    assert!(
        matches!(preview.outcome("worker"), Some(Outcome::Deferred { unknown, .. }) if *unknown == ["pg"])
    );
    let pg = &preview.outputs("db").unwrap()["pg"];
    assert!(pg.get("host").unwrap().is_unknown());
    assert_eq!(pg.get("secret").unwrap().as_str(), Some("db-app"));
    assert_eq!(namespace.names(KINDS), [""; 0]);
    started();

    let [db, worker, registered] =
        ["create Cluster", "create WorkerDeployment", "v2 is not current"]
            .map(|text| said(events, text));
    let operators = async {
        db.await;
        assert_eq!(namespace.names(KINDS), ["db"]);
        let healthy = json!({"phase": "Cluster in healthy state", "readyInstances": 3, "writeService": "db-rw"});
        set_status("clusters.postgresql.cnpg.io/db", healthy);
        worker.await;
        let version = |status| json!({"buildID": "v2", "status": status, "healthySince": "2026-01-01T00:00:00Z"});
        set_status(WORKER, json!({"targetVersion": version("Inactive")}));
        registered.await;
        set_status(
            WORKER,
            json!({"targetVersion": version("Current"), "currentVersion": version("Current")}),
        );
    };
    let up = async { operations.up(options()).await.unwrap().into_result().unwrap() };
    let (report, ()) = tokio::join!(up, operators);
    assert_eq!(outcomes(&report), ["network", "db", "worker"].map(|unit| (unit, "updated")));
    assert_eq!(started(), ["network", "db", "worker"]);
    let cluster = namespace.get("clusters.postgresql.cnpg.io/db");
    assert_eq!(cluster["spec"]["storage"]["storageClass"], "standard");
    let env = &namespace.get(WORKER)["spec"]["template"]["spec"]["containers"][0]["env"];
    assert_eq!(env[0]["value"], "db-rw");
    assert_eq!(env[1]["valueFrom"]["secretKeyRef"]["name"], "db-app");

    let again = operations.up(options()).await.unwrap();
    assert_eq!(outcomes(&again), ["network", "db", "worker"].map(|unit| (unit, "unchanged")));
    assert_eq!(started(), [""; 0]);
    let refresh = operations.refresh(options().with_only(["db"])).await.unwrap();
    assert_eq!(refresh.outcome("db").unwrap().changes(), Some(&[][..]));
    started();

    let report = operations.destroy(options()).await.unwrap();
    assert_eq!(outcomes(&report), ["worker", "db", "network"].map(|unit| (unit, "destroyed")));
    assert_eq!(started(), ["worker", "db", "network"]);
    assert_eq!(namespace.names(KINDS), [""; 0]);
    let published: Vec<_> =
        std::iter::from_fn(|| versions.try_recv()).map(Result::unwrap).collect();
    let id = format!("{}/orders:v2", namespace.0);
    let expected = [Status::Starting, Status::Running, Status::Stopped];
    assert_eq!(published, expected.map(|status| WorkerVersionEvent::new("orders", &id, status)));
}
