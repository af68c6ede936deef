//! Flat configs.

use infrastate_kinds::cnpg::*;
use infrastate_kinds::manifest::Kind;
use serde_json::json;

use crate::cnpg::fixtures::error_paths;

#[test]
fn what_has_a_counterpart_is_moved_and_the_rest_is_explained() {
    let converted = Cluster::from_config(json!({
        "name": "orders", "namespace": "databases", "id": "ordersDb",
        "spec": {
            "storage": { "size": "20Gi" },
            "monitoring": { "enabled": true, "podMonitorEnabled": true },
        },
    }))
    .unwrap();
    insta::assert_snapshot!(format!("{}\n{}", converted.value.to_yaml(), converted.warnings));
}

#[test]
fn what_cannot_be_converted_is_refused_all_at_once() {
    let key = json!({ "name": "access", "key": "id" });
    let store = json!({
        "destinationPath": "s3://backups",
        "s3Credentials": { "accessKeyId": key, "secretAccessKey": key, "region": "eu-west-1" },
    });
    let refusal = Cluster::from_config(json!({
        "name": "A_b", "namespce": "databases",
        "spec": {
            "storage": { "size": "20Gi" },
            "monitoring": { "customQueriesConfigMap": [{ "name": "queries" }] },
            "externalClusters": [{ "name": "old", "barmanObjectStore": store }],
        },
    }))
    .unwrap_err();
    insta::assert_snapshot!(refusal);
    for config in [json!(null), json!([]), json!({}), json!({ "name": 1, "spec": 1 })] {
        assert!(Pooler::from_config(config.clone()).unwrap_err().has_errors(), "{config}");
        assert!(HelmRelease::from_config(config.clone()).unwrap_err().has_errors(), "{config}");
        assert!(OperatorBootstrap::from_config(config).unwrap_err().has_errors());
    }
}

#[test]
fn the_other_kinds_convert_with_their_defaults() {
    let cluster = json!({ "name": "orders" });
    let pooler = json!({ "name": "p", "spec": { "cluster": cluster, "pgbouncer": {} } });
    let expected = PoolerSpec::new("orders", PoolMode::Session).with_instances(1);
    assert_eq!(Pooler::from_config(pooler).unwrap().value, Pooler::new("p", expected));

    let backup = json!({ "name": "b", "spec": { "cluster": cluster, "method": "plugin" } });
    assert_eq!(
        error_paths(&Backup::from_config(backup).unwrap_err()),
        ["spec.pluginConfiguration"]
    );

    let schedule = json!({ "name": "s", "spec": { "cluster": cluster, "schedule": "0 2 * * *" } });
    assert_eq!(ScheduledBackup::from_config(schedule).unwrap().warnings.len(), 1);
}

#[test]
fn helm_configs_convert_with_their_defaults() {
    let bootstrap = OperatorBootstrap::new("cnpg");
    let repository = |config| HelmRepository::from_config(config).map(|converted| converted.value);
    assert_eq!(repository(json!({})).unwrap(), bootstrap.helm_repository());
    let mirror = repository(json!({ "url": "oci://charts.example", "interval": "1h" })).unwrap();
    assert_eq!(
        json!(mirror.spec),
        json!({ "url": "oci://charts.example", "interval": "1h", "type": "oci" })
    );
    assert_eq!(error_paths(&repository(json!({ "interval": "1d" })).unwrap_err()), ["interval"]);

    let release = |config| HelmRelease::from_config(config).unwrap().value;
    assert_eq!(release(json!({ "name": "cnpg" })), bootstrap.helm_release());
    let custom =
        json!({ "name": "cnpg", "repositoryName": "mirror", "values": { "replicaCount": 2 } });
    let spec = release(custom).spec;
    assert_eq!(spec.chart.unwrap().spec.source_ref.name, "mirror");
    assert_eq!(json!(spec.values), json!({ "crds": { "create": true }, "replicaCount": 2 }));

    let config = json!({ "name": "cnpg", "installCRDs": false, "monitoring": { "enabled": true } });
    let expected = bootstrap.with_install_crds(false).with_monitoring(true);
    assert_eq!(OperatorBootstrap::from_config(config).unwrap().value, expected);
}
