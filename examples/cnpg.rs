//! Describes a PostgreSQL cluster with nightly backups and a pooler, checks it with no Kubernetes
//! at hand, and prints the manifests.
//!
//! `cargo run --example cnpg | kubectl apply -f -`

use infrastate::cnpg::{
    BackupMethod, BackupPlugin, Cluster, ClusterSpec, ClusterStatus, InitDb, Plugin, PoolMode,
    Pooler, PoolerSpec, ScheduledBackup, ScheduledBackupSpec,
};
use infrastate::manifest::{Kind, ResourceRequirements, to_yaml_stream};

const ARCHIVER: &str = "barman-cloud.cloudnative-pg.io";

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let archiver =
        Plugin::new(ARCHIVER).with_wal_archiver(true).with_parameter("barmanObjectName", "backups");
    let spec = ClusterSpec::new()
        .with_instances(3)
        .with_storage("20Gi")
        .with_resources(ResourceRequirements::new().with_request("memory", "2Gi"))
        .with_parameter("shared_buffers", "512MB")
        .with_parameter("jit", "off")
        .with_bootstrap(InitDb::new().with_database("shop"))
        .with_plugins([archiver]);
    let cluster = Cluster::new("orders", spec);
    let pooler = Pooler::new("orders-pooler", PoolerSpec::new("orders", PoolMode::Transaction));
    let backups = |schedule: &str| {
        let spec = ScheduledBackupSpec::new("orders", schedule)
            .with_method(BackupMethod::Plugin)
            .with_plugin_configuration(BackupPlugin::new(ARCHIVER));
        ScheduledBackup::new("orders-nightly", spec)
    };

    // A crontab's five fields mean something else here, and validation says what.
    eprintln!("{}", backups("0 2 * * *").validate());
    let nightly = backups("0 0 2 * * *");

    for diagnostics in [cluster.validate(), nightly.validate(), pooler.validate()] {
        diagnostics.into_result()?;
    }
    print!("{}", to_yaml_stream(&[cluster.to_value(), nightly.to_value(), pooler.to_value()]));

    // Later, `Cluster::from_yaml` on the output of `kubectl get` gives a status such as this one.
    let status =
        ClusterStatus::new().with_phase("Cluster in healthy state").with_ready_instances(2);
    eprintln!("{}", cluster.with_status(status).readiness());
    Ok(())
}

#[test]
fn runs() {
    main().unwrap();
}
