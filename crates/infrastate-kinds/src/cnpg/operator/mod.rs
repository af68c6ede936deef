//! Installing the operator through Flux.

pub(crate) mod flux;
pub(crate) mod status;
pub(crate) mod values;

use crate::define::{Node, Report, Schema, is_dns_label, model, quoted};
use crate::manifest::{
    Diagnostics, GoDuration, Kind, ObjectMeta, ResourceRequirements, ValidationOptions,
};
use serde_json::{Value, json};

use crate::cnpg::{
    ChartSpec, ChartTemplate, HelmAction, HelmRelease, HelmReleaseSpec, HelmRepository,
    HelmRepositorySpec, HelmValues, Remediation, SourceRef,
};

const CHART: &str = "cloudnative-pg";
/// The chart of operator 1.30.0, whose rules this crate checks.
const CHART_VERSION: &str = "0.29.0";
const NAMESPACE: &str = "cnpg-system";
const REPOSITORY_NAME: &str = "cnpg-repo";
const REPOSITORY_NAMESPACE: &str = "flux-system";
const REPOSITORY_URL: &str = "https://cloudnative-pg.github.io/charts";
const INTERVAL: GoDuration = GoDuration::from_secs(5 * 60);
const TIMEOUT: GoDuration = GoDuration::from_secs(10 * 60);
const RETRIES: i64 = 3;
/// Helm's limit, which leaves room for the suffixes that charts add.
const LONGEST_RELEASE_NAME: usize = 53;

static SCHEMA: Schema = Schema::new(&["\
Bootstrap: name! namespace version:string(1..) installCRDs:bool replicaCount:int32(0..)
    monitoring:Monitoring resources:Resources customValues:{any}
Monitoring: enabled:bool
"]);

model! {
    /// An installation of the operator: a Namespace, a [`HelmRepository`] and a [`HelmRelease`].
    ///
    /// It needs Flux in the Kubernetes cluster.
    pub struct OperatorBootstrap {
        required {
            /// The release's name.
            name: String,
        }
        optional {
            /// The operator's namespace. The default is `cnpg-system`.
            namespace / with_namespace: String,
            /// The chart's version. The default is 0.29.0, which holds operator 1.30.0.
            version / with_version: String,
            /// Whether the chart installs the CRDs. The default is that it does.
            #[serde(rename = "installCRDs")]
            install_crds / with_install_crds: bool,
            /// How many operator pods run.
            replica_count / with_replica_count: i32,
            /// The operator's own metrics.
            monitoring / with_monitoring: OperatorMonitoring,
            /// Each operator pod's requests and limits.
            resources / with_resources: ResourceRequirements,
            /// More chart values, merged over those that the other fields give.
            custom_values / with_custom_values: HelmValues,
        }
    }
}

model! {
    /// The operator's own metrics. A boolean converts into this.
    #[derive(Default)]
    pub struct OperatorMonitoring {
        optional {
            /// Whether the chart makes a PodMonitor for the operator.
            enabled / with_enabled: bool,
        }
    }
}

impl From<bool> for OperatorMonitoring {
    fn from(enabled: bool) -> Self {
        Self::new().with_enabled(enabled)
    }
}

impl OperatorBootstrap {
    /// The chart's values.
    pub fn values(&self) -> HelmValues {
        let pod_monitor = self.monitoring.as_ref().and_then(|monitoring| monitoring.enabled);
        let resources = self.resources.as_ref().filter(|set| **set != ResourceRequirements::new());
        [
            ("crds", Some(json!({ "create": self.install_crds.unwrap_or(true) }))),
            ("replicaCount", self.replica_count.map(Value::from)),
            ("resources", resources.map(|resources| json!(resources))),
            ("monitoring", pod_monitor.map(|enabled| json!({ "podMonitorEnabled": enabled }))),
        ]
        .into_iter()
        .filter_map(|(key, value)| Some((key, value?)))
        .fold(HelmValues::new(), |values, (key, value)| values.with_value(key, value))
        .merged_with(self.custom_values.clone().unwrap_or_default())
    }

    /// The chart's repository, `cnpg-repo` in `flux-system`.
    pub fn helm_repository(&self) -> HelmRepository {
        repository()
    }

    /// The release.
    pub fn helm_release(&self) -> HelmRelease {
        release(&self.name, self.namespace.as_deref(), self.version.as_deref(), None, self.values())
    }

    /// The Namespace, the HelmRepository and the HelmRelease, in the order to apply them.
    pub fn manifests(&self) -> Vec<Value> {
        let mut metadata = ObjectMeta::new(self.namespace.as_deref().unwrap_or(NAMESPACE));
        let version = self.version.as_deref().unwrap_or(CHART_VERSION);
        for (label, value) in [
            ("name", CHART),
            ("instance", &self.name),
            ("version", version),
            ("managed-by", "infrastate"),
        ] {
            // A range of versions cannot be a label.
            if crate::define::is_label_value(value) {
                metadata = metadata.with_label(format!("app.kubernetes.io/{label}"), value);
            }
        }
        let namespace = json!({ "apiVersion": "v1", "kind": "Namespace", "metadata": metadata });
        vec![namespace, self.helm_repository().to_value(), self.helm_release().to_value()]
    }

    /// What would be refused in these settings. Paths name their fields, such as `replicaCount`.
    #[must_use]
    pub fn validate(&self) -> Diagnostics {
        validate(&json!(self))
    }
}

/// Validates the raw settings of an [`OperatorBootstrap`].
pub(crate) fn validate(settings: &Value) -> Diagnostics {
    let mut report = Report::new(&ValidationOptions::new());
    let root = Node::root(settings);
    SCHEMA.check_part("Bootstrap", &root, &mut report);
    for (field, longest) in [("name", LONGEST_RELEASE_NAME), ("namespace", 63)] {
        let node = root.get(field);
        if let Some(text) = node.as_str().filter(|text| text.len() > longest || !is_dns_label(text))
        {
            let hint = format!("use up to {longest} lower-case letters, digits and inner dashes");
            report.error(&node, format!("{} is not a valid {field}", quoted(text)), hint);
        }
    }
    report.finish()
}

/// The chart's repository, with every default.
pub(crate) fn repository() -> HelmRepository {
    let spec = HelmRepositorySpec::new(REPOSITORY_URL).with_interval(INTERVAL);
    HelmRepository::new(REPOSITORY_NAME, spec).with_namespace(REPOSITORY_NAMESPACE)
}

/// A release of the chart, with defaults for what is not given.
pub(crate) fn release(
    name: &str,
    namespace: Option<&str>,
    version: Option<&str>,
    repository: Option<&str>,
    values: HelmValues,
) -> HelmRelease {
    let source = SourceRef::new(HelmRepository::KIND, repository.unwrap_or(REPOSITORY_NAME))
        .with_namespace(REPOSITORY_NAMESPACE);
    let chart = ChartSpec::new(CHART, source).with_version(version.unwrap_or(CHART_VERSION));
    let action = HelmAction::new()
        .with_timeout(TIMEOUT)
        .with_remediation(Remediation::new().with_retries(RETRIES));
    let spec = HelmReleaseSpec::new(INTERVAL)
        .with_chart(ChartTemplate::new(chart))
        .with_install(action.clone())
        .with_upgrade(action)
        .with_values(
            HelmValues::new().with_value("crds", json!({ "create": true })).merged_with(values),
        );
    HelmRelease::new(name, spec).with_namespace(namespace.unwrap_or(NAMESPACE))
}
