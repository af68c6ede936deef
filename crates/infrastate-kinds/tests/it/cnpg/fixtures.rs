//! Objects that several tests start from.

use infrastate_kinds::cnpg::*;
use infrastate_kinds::manifest::{
    Condition, Container, Diagnostics, FieldPath, KeySelector, Kind, ObjectMeta, PodTemplate,
    ResourceRequirements, Time, ValidationOptions,
};
use infrastate_test_support::{data, manifests};
use proptest::strategy::Strategy;
use serde_json::{Value, json};

pub(crate) fn validate(manifest: &Value) -> Diagnostics {
    infrastate_kinds::cnpg::validate(manifest, &ValidationOptions::new()).unwrap()
}

pub(crate) fn error_paths(diagnostics: &Diagnostics) -> Vec<String> {
    diagnostics.errors().map(|error| error.path().to_string()).collect()
}

/// The manifest after a trip through its Rust type and YAML, and its unmodelled fields.
pub(crate) fn round_trip(
    manifest: &Value,
) -> infrastate_kinds::manifest::Result<(Value, Vec<FieldPath>)> {
    fn through<K: Kind>(
        manifest: &Value,
    ) -> infrastate_kinds::manifest::Result<(Value, Vec<FieldPath>)> {
        let again = K::from_yaml(K::from_value(manifest.clone())?.to_yaml())?;
        Ok((again.to_value(), again.unmodelled_fields()))
    }
    match manifest["kind"].as_str().unwrap() {
        Cluster::KIND => through::<Cluster>(manifest),
        Backup::KIND => through::<Backup>(manifest),
        ScheduledBackup::KIND => through::<ScheduledBackup>(manifest),
        _ => through::<Pooler>(manifest),
    }
}

pub(crate) fn recorded_cases() -> Vec<Value> {
    let lines = String::from_utf8(data::read("cnpg.jsonl")).unwrap();
    lines.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

/// Valid manifests with an edit or two, some of which break them.
pub(crate) fn edited_manifests() -> impl Strategy<Value = Value> {
    let texts = "a a-b a.b A_b -a é no on 0 1:30 0x1F ~ 30d 0d 48h gzip zstd AES256 primary plugin rw \
                 session self icu Exists NoExecute 1Gi 1GB 250m .5 1e3 +1Ki 25% @daily";
    let mut replacements: Vec<_> = texts.split(' ').chain(["", "a\n"]).map(Value::from).collect();
    replacements
        .extend([-1, 0, 1, 2, 3, 17, 1024, 2_147_483_647, 2_147_483_648_i64].map(Value::from));
    replacements.extend([json!(2.5), json!(true), json!(false), json!(null), json!([]), json!({})]);

    let valid = recorded_cases().into_iter().filter(|case| case["valid"] == true);
    let mut starts: Vec<_> = valid.map(|mut case| case["manifest"].take()).collect();
    // The full manifests have most of the fields, so they get most of the edits.
    starts.extend(std::iter::repeat_n(full_manifests(), 10).flatten());
    manifests::edited(starts, replacements)
}

fn time() -> Time {
    "2026-03-10T12:00:00Z".parse().unwrap()
}

pub(crate) fn condition(name: &str, status: &str, reason: &str) -> Condition {
    Condition::new(name, status)
        .with_reason(reason)
        .with_message(format!("because of {reason}"))
        .with_last_transition_time(time())
        .with_observed_generation(1)
}

/// Manifests that set every modelled field. The operator refuses many of the fields together, so
/// its checks are turned off. The schema keeps the two sources of an image apart, hence two clusters.
pub(crate) fn full_manifests() -> Vec<Value> {
    let metadata = || {
        ObjectMeta::new("orders")
            .with_namespace("default")
            .with_label("team", "shop")
            .with_annotation("cnpg.io/validation", "disabled")
    };
    let by_name = full_cluster().with_image_name("registry.example/postgresql:17.5");
    let by_catalog = full_cluster().with_image_catalog_ref(ImageCatalogRef::namespaced("pg", 17));
    vec![
        Cluster::new(metadata(), by_name).with_status(full_cluster_status()).to_value(),
        Cluster::new(metadata(), by_catalog).to_value(),
        full_backup(metadata()).to_value(),
        full_schedule(metadata()).to_value(),
        full_pooler(metadata()).to_value(),
    ]
}

fn key(key: &str) -> KeySelector {
    KeySelector::new("access", key)
}

fn online() -> OnlineConfiguration {
    OnlineConfiguration::new().with_immediate_checkpoint(true).with_wait_for_archive(false)
}

fn full_store() -> BarmanObjectStore {
    let s3 = S3Credentials::from_secret("access", "id", "secret")
        .with_region(key("region"))
        .with_session_token(key("token"))
        .with_inherit_from_iam_role(false);
    let azure = AzureCredentials::new()
        .with_connection_string(key("connection"))
        .with_storage_account(key("account"))
        .with_storage_key(key("key"))
        .with_storage_sas_token(key("sas"))
        .with_inherit_from_azure_ad(false)
        .with_use_default_azure_credentials(false);
    let google = GoogleCredentials::new()
        .with_gke_environment(false)
        .with_application_credentials(key("gcs"));
    let data = DataBackup::new()
        .with_compression(Compression::Gzip)
        .with_encryption(Encryption::AwsKms)
        .with_jobs(2)
        .with_immediate_checkpoint(true);
    let wal = WalBackup::new()
        .with_compression(Compression::Zstd)
        .with_encryption(Encryption::Aes256)
        .with_max_parallel(4);
    BarmanObjectStore::new("s3://backups/orders")
        .with_endpoint_url("https://s3.example")
        .with_endpoint_ca(key("ca.crt"))
        .with_server_name("orders")
        .with_s3_credentials(s3)
        .with_azure_credentials(azure)
        .with_google_credentials(google)
        .with_data(data)
        .with_wal(wal)
        .with_tag("audited", "no")
}

fn full_bootstrap() -> Bootstrap {
    let initdb = InitDb::new()
        .with_database("shop")
        .with_owner("shop")
        .with_secret("shop-owner")
        .with_encoding("UTF8")
        .with_data_checksums(true)
        .with_locale_provider("icu")
        .with_icu_locale("no");
    let target = RecoveryTarget::new()
        .with_backup_id("20260301T020000")
        .with_target_time("2026-03-01 08:30:00")
        .with_target_lsn("0/3000060")
        .with_target_name("before-migration")
        .with_target_xid("0755")
        .with_target_immediate(true)
        .with_exclusive(true);
    let recovery =
        Recovery::new().with_source("old").with_backup("last").with_recovery_target(target);
    Bootstrap::from(initdb).with_recovery(recovery).with_pg_basebackup(PgBaseBackup::new("old"))
}

fn full_cluster() -> ClusterSpec {
    let claim = PvcTemplate::new()
        .with_access_modes(["ReadWriteOnce"])
        .with_volume_mode("Filesystem")
        .with_storage_class_name("slow")
        .with_resources(ResourceRequirements::new().with_request("storage", "10Gi"));
    let storage = Storage::from("20Gi")
        .with_storage_class("fast")
        .with_resize_in_use_volumes(false)
        .with_pvc_template(claim);
    let postgresql = Postgresql::new()
        .with_parameter("jit", "off")
        .with_parameter("max_connections", "200")
        .with_pg_hba(["hostssl all all all cert"])
        .with_shared_preload_libraries(["pgaudit"]);
    let snapshots = VolumeSnapshotConfiguration::new()
        .with_class_name("csi")
        .with_online(true)
        .with_online_configuration(online());
    let backup = BackupConfiguration::from(full_store())
        .with_retention_policy("30d")
        .with_target(BackupTarget::PreferStandby)
        .with_volume_snapshot(snapshots);
    let toleration = Toleration::new()
        .with_key("dedicated")
        .with_operator(TolerationOperator::Equal)
        .with_value("yes")
        .with_effect(TaintEffect::NoExecute)
        .with_toleration_seconds(30);
    let affinity = Affinity::new()
        .with_enable_pod_anti_affinity(true)
        .with_pod_anti_affinity_type(PodAntiAffinityType::Required)
        .with_topology_key("topology.kubernetes.io/zone")
        .with_tolerations([toleration])
        .with_node_selector("generation", "1e3");
    let monitoring = Monitoring::new()
        .with_enable_pod_monitor(true)
        .with_disable_default_queries(false)
        .with_custom_queries_config_map([key("queries")])
        .with_custom_queries_secret([key("more-queries")]);
    let certificates = Certificates::new()
        .with_server_ca_secret("server-ca")
        .with_server_tls_secret("server")
        .with_client_ca_secret("client-ca")
        .with_replication_tls_secret("replication")
        .with_server_alt_dns_names(["db.example"]);
    let plugin = Plugin::new("barman-cloud.cloudnative-pg.io")
        .with_enabled(true)
        .with_wal_archiver(true)
        .with_parameter("window", "1:30");
    let old = ExternalCluster::new("old")
        .with_connection_parameters([("host", "old.example"), ("port", "5432")])
        .with_password(key("password"))
        .with_barman_object_store(BarmanObjectStore::new("s3://backups/old"))
        .with_plugin(plugin.clone());
    ClusterSpec::new()
        .with_instances(3)
        .with_image_pull_policy(PullPolicy::IfNotPresent)
        .with_image_pull_secrets(["registry"])
        .with_storage(storage)
        .with_wal_storage("5Gi")
        .with_postgresql(postgresql)
        .with_bootstrap(full_bootstrap())
        .with_backup(backup)
        .with_resources(
            ResourceRequirements::new().with_request("cpu", "500m").with_limit("cpu", 2),
        )
        .with_affinity(affinity)
        .with_monitoring(monitoring)
        .with_certificates(certificates)
        .with_external_clusters([old])
        .with_plugins([plugin])
}

fn full_cluster_status() -> ClusterStatus {
    let certificates = CertificatesStatus::new()
        .with_server_ca_secret("server-ca")
        .with_expiration("server-ca", "2026-10-01 09:00:00 +0000 UTC");
    ClusterStatus::new()
        .with_phase(ClusterPhase::Healthy)
        .with_phase_reason("all is well")
        .with_instances(3)
        .with_ready_instances(3)
        .with_current_primary("orders-1")
        .with_write_service("orders-rw")
        .with_read_service("orders-r")
        .with_last_successful_backup("2026-03-10T02:00:00Z")
        .with_certificates(certificates)
        .with_conditions([condition("Ready", "True", "ClusterIsReady")])
}

fn full_backup(metadata: ObjectMeta) -> Backup {
    let spec = BackupSpec::new("orders")
        .with_method(BackupMethod::VolumeSnapshot)
        .with_target(BackupTarget::Primary)
        .with_online(true)
        .with_online_configuration(online())
        .with_plugin_configuration(BackupPlugin::new("snapshots").with_parameter("full", "y"));
    let status = BackupStatus::new()
        .with_phase(BackupPhase::Completed)
        .with_backup_id("20260310T120000")
        .with_backup_name("backup-1")
        .with_started_at(time())
        .with_stopped_at(time())
        .with_error("none")
        .with_destination_path("s3://backups/orders");
    Backup::new(metadata, spec).with_status(status)
}

fn full_schedule(metadata: ObjectMeta) -> ScheduledBackup {
    let spec = ScheduledBackupSpec::new("orders", "0 0 2 * * *")
        .with_method(BackupMethod::Plugin)
        .with_target(BackupTarget::Primary)
        .with_immediate(true)
        .with_suspend(false)
        .with_backup_owner_reference(BackupOwner::Schedule)
        .with_online(false)
        .with_online_configuration(online())
        .with_plugin_configuration(BackupPlugin::new("snapshots"));
    let status = ScheduledBackupStatus::new()
        .with_last_check_time(time())
        .with_last_schedule_time(time())
        .with_next_schedule_time(time())
        .with_error("none");
    ScheduledBackup::new(metadata, spec).with_status(status)
}

fn full_pooler(metadata: ObjectMeta) -> Pooler {
    let pgbouncer = PgBouncer::from(PoolMode::Transaction)
        .with_paused(false)
        .with_auth_query("SELECT usename, passwd FROM lookup($1)")
        .with_auth_query_secret("lookup")
        .with_server_tls_secret("pooler")
        .with_pg_hba(["host all all all scram-sha-256"])
        .with_parameter("max_client_conn", "1000");
    let container = Container::new("pgbouncer")
        .with_env("TRACING", "on")
        .with_field("ports", json!([{ "containerPort": 5432, "protocol": "TCP" }]))
        .with_resources(ResourceRequirements::new().with_limit("memory", "64Mi"));
    let strategy = DeploymentStrategy::new()
        .with_type("RollingUpdate")
        .with_rolling_update(RollingUpdate::new().with_max_surge("25%").with_max_unavailable(0));
    let spec = PoolerSpec::new("ledger", pgbouncer)
        .with_type(PoolerType::ReadOnly)
        .with_instances(2)
        .with_template(PodTemplate::from(container).with_label("app", "pooler"))
        .with_deployment_strategy(strategy);
    let status = PoolerStatus::new()
        .with_instances(2)
        .with_phase(PoolerPhase::Active)
        .with_phase_reason("all is well")
        .with_error("none");
    Pooler::new(metadata, spec).with_status(status)
}
