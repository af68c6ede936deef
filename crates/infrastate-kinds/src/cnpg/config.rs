//! Flat configs, as typekro's CloudNativePG factories take them.

use crate::define::{Node, Report, Schema, decode};
use crate::manifest::{
    Diagnostic, Diagnostics, Error, FieldPath, Kind, Severity, ValidationOptions,
};
use serde_json::{Value, json};

use crate::cnpg::{
    Backup, Cluster, HelmRelease, HelmRepository, HelmValues, OperatorBootstrap, Pooler,
    ScheduledBackup, operator,
};

static SHAPES: Schema = Schema::new(&["\
Config: name! namespace id spec!:any
Repository: name namespace id url interval:duration
Release: name! namespace id version values:{any} repositoryName
"]);

/// Conversion from a flat config, the shape that typekro's factories take.
///
/// A config of one of CloudNativePG's kinds has `name`, `namespace`, `id` and `spec`. What has a
/// counterpart in the real kind is moved there. What has none is left out with a warning or, if
/// the object would then not do what was meant, refused.
///
/// ```
/// use infrastate_kinds::cnpg::{Cluster, FromConfig};
/// use serde_json::json;
///
/// let converted = Cluster::from_config(json!({
///     "name": "orders",
///     "spec": {
///         "storage": { "size": "20Gi" },
///         "monitoring": { "enabled": true, "podMonitorEnabled": true },
///     },
/// }))?;
/// assert_eq!(converted.value.spec.monitoring.unwrap().enable_pod_monitor, Some(true));
/// assert!(converted.warnings.iter().any(|note| note.path() == "spec.monitoring.enabled"));
/// # Ok::<(), infrastate_kinds::manifest::Diagnostics>(())
/// ```
pub trait FromConfig: Sized + sealed::Sealed {
    /// Converts and validates `config`.
    ///
    /// # Errors
    ///
    /// Every finding, if the config cannot be converted or the result would be refused.
    fn from_config(config: Value) -> Result<Converted<Self>, Diagnostics>;
}

mod sealed {
    use super::*;

    pub trait Sealed {}

    impl Sealed for Backup {}
    impl Sealed for Cluster {}
    impl Sealed for HelmRelease {}
    impl Sealed for HelmRepository {}
    impl Sealed for OperatorBootstrap {}
    impl Sealed for Pooler {}
    impl Sealed for ScheduledBackup {}
}

/// A converted config.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Converted<T> {
    /// What it became.
    pub value: T,
    /// What was left out, and what validation warns of.
    pub warnings: Diagnostics,
}

impl FromConfig for Cluster {
    fn from_config(config: Value) -> Result<Converted<Self>, Diagnostics> {
        convert(config, |spec, notes| {
            set_default(spec, "instances", 1);
            if let Some(monitoring) = spec.get_mut("monitoring") {
                map_monitoring(monitoring, notes);
            }
            explain_regions(spec, notes);
        })
    }
}

impl FromConfig for Backup {
    fn from_config(config: Value) -> Result<Converted<Self>, Diagnostics> {
        convert(config, |_, _| {})
    }
}

impl FromConfig for ScheduledBackup {
    fn from_config(config: Value) -> Result<Converted<Self>, Diagnostics> {
        convert(config, |_, _| {})
    }
}

impl FromConfig for Pooler {
    fn from_config(config: Value) -> Result<Converted<Self>, Diagnostics> {
        convert(config, |spec, _| {
            set_default(spec, "instances", 1);
            if let Some(pgbouncer) = spec.get_mut("pgbouncer") {
                set_default(pgbouncer, "poolMode", "session");
            }
        })
    }
}

/// The operator's chart repository, from `name`, `namespace`, `url` and `interval`, all optional.
impl FromConfig for HelmRepository {
    fn from_config(config: Value) -> Result<Converted<Self>, Diagnostics> {
        let notes = check_shape("Repository", &config).into_result()?;
        let mut manifest = operator::repository().to_value();
        let places = [
            ("metadata", "name"),
            ("metadata", "namespace"),
            ("spec", "url"),
            ("spec", "interval"),
        ];
        for (parent, field) in places.into_iter().filter(|(_, field)| !config[field].is_null()) {
            manifest[parent][field] = config[field].clone();
        }
        if config["url"].as_str().is_some_and(|url| url.starts_with("oci://")) {
            manifest["spec"]["type"] = "oci".into();
        }
        finish(manifest, notes.into_iter().collect())
    }
}

/// The operator's release, from `name` and optionally `namespace`, `version`, `values` and
/// `repositoryName`.
impl FromConfig for HelmRelease {
    fn from_config(config: Value) -> Result<Converted<Self>, Diagnostics> {
        let notes = check_shape("Release", &config).into_result()?;
        let text = |field: &str| config[field].as_str();
        let values = config["values"].as_object().cloned().map(HelmValues::from);
        let release = operator::release(
            text("name").unwrap_or_default(),
            text("namespace"),
            text("version"),
            text("repositoryName"),
            values.unwrap_or_default(),
        );
        finish(release.to_value(), notes.into_iter().collect())
    }
}

impl FromConfig for OperatorBootstrap {
    fn from_config(config: Value) -> Result<Converted<Self>, Diagnostics> {
        let warnings = operator::validate(&config).into_result()?;
        Ok(Converted { value: decode(&config).map_err(unreadable)?, warnings })
    }
}

fn convert<K: Kind>(
    mut config: Value,
    adapt: fn(&mut Value, &mut Vec<Diagnostic>),
) -> Result<Converted<K>, Diagnostics> {
    let shape = check_shape("Config", &config);
    let Some(mut spec) = config.get_mut("spec").map(Value::take) else { return Err(shape) };
    let mut notes: Vec<_> = shape.into_iter().collect();
    adapt(&mut spec, &mut notes);
    let metadata = json!({ "name": config["name"], "namespace": config["namespace"] });
    finish(
        json!({ "apiVersion": K::API_VERSION, "kind": K::KIND, "metadata": metadata, "spec": spec }),
        notes,
    )
}

fn check_shape(shape: &'static str, config: &Value) -> Diagnostics {
    let mut report = Report::new(&ValidationOptions::new());
    let root = Node::root(config);
    SHAPES.check_part(shape, &root, &mut report);
    let id = root.get("id");
    if id.is_set() {
        let message = "was left out: it names a node in typekro's graph, and Kubernetes has none";
        report.warning(&id, message, "refer to the object by its kind, namespace and name");
    }
    report.finish()
}

/// Validates and reads `manifest`. Where `notes` has an error, it replaces validation's.
fn finish<K: Kind>(
    manifest: Value,
    mut notes: Vec<Diagnostic>,
) -> Result<Converted<K>, Diagnostics> {
    let explained: Vec<_> =
        notes.iter().filter(|note| note.is_error()).map(|note| note.path().clone()).collect();
    let metadata = FieldPath::root().key("metadata");
    for found in K::validate_value(&manifest, &ValidationOptions::new()) {
        let moved =
            ["name", "namespace"].into_iter().find(|name| *found.path() == metadata.key(*name));
        let path = moved.map_or_else(|| found.path().clone(), |name| FieldPath::root().key(name));
        if !explained.contains(&path) {
            notes.push(Diagnostic::new(found.severity(), path, found.message(), found.hint()));
        }
    }
    let warnings = notes.into_iter().collect::<Diagnostics>().into_result()?;
    Ok(Converted { value: K::from_value(manifest).map_err(unreadable)?, warnings })
}

fn unreadable(error: Error) -> Diagnostics {
    let path = error.path().cloned().unwrap_or_default();
    [Diagnostic::new(Severity::Error, path, error.message(), "correct its type")]
        .into_iter()
        .collect()
}

fn set_default(object: &mut Value, field: &str, default: impl Into<Value>) {
    if object.is_object() && object[field].is_null() {
        object[field] = default.into();
    }
}

fn map_monitoring(monitoring: &mut Value, notes: &mut Vec<Diagnostic>) {
    let Some(fields) = monitoring.as_object_mut() else { return };
    let path = FieldPath::root().key("spec").key("monitoring");
    if fields.remove("enabled").is_some() {
        let message = "was left out: every instance serves metrics, and nothing turns that off";
        let hint = "a PodMonitor decides whether they are scraped";
        notes.push(Diagnostic::new(Severity::Warning, path.key("enabled"), message, hint));
    }
    // Beside the real field it stays, and validation reports it.
    if !fields.contains_key("enablePodMonitor")
        && let Some(enabled) = fields.remove("podMonitorEnabled")
    {
        fields.insert("enablePodMonitor".to_owned(), enabled);
    }
}

fn explain_regions(spec: &Value, notes: &mut Vec<Diagnostic>) {
    let config = json!({ "spec": spec });
    let spec = Node::root(&config).get("spec");
    for holder in spec.get("externalClusters").items().chain([spec.get("backup")]) {
        let region = holder.at("barmanObjectStore.s3Credentials.region");
        if region.as_str().is_some() {
            notes.push(Diagnostic::new(
                Severity::Error,
                region.path().clone(),
                "cannot be converted: the operator reads the region from a Secret",
                "put the region in a Secret, and give its `name` and `key` here",
            ));
        }
    }
}
