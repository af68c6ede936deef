//! The two Flux kinds that install a Helm chart.

use crate::define::{Node, Report, is_outdated, kind, model};
use crate::manifest::{Condition, ConditionStatus, GoDuration, ObjectMeta, Readiness};

use crate::cnpg::{HelmValues, SCHEMA};

kind! {
    /// A Flux source of Helm charts. Validation covers the modelled fields only.
    pub struct HelmRepository {
        required {
            /// What is asked for.
            spec: HelmRepositorySpec,
        }
        optional {
            /// What Flux has observed.
            status / with_status: FluxStatus,
        }
    }
    api_version: "source.toolkit.fluxcd.io/v1",
    schema: &SCHEMA,
    rules: |_, _| {},
    readiness: repository_readiness,
}

model! {
    /// What a [`HelmRepository`] asks for.
    pub struct HelmRepositorySpec {
        required {
            /// The repository's address.
            url: String,
        }
        optional {
            /// `default`, or `oci` for a registry.
            r#type / with_type: String,
            /// How often the index is fetched.
            interval / with_interval: GoDuration,
            /// Whether Flux leaves it alone.
            suspend / with_suspend: bool,
        }
    }
}

kind! {
    /// A Helm release that Flux keeps installed. Validation covers the modelled fields only.
    ///
    /// It is ready when Flux says so of the current spec, and has failed when Flux has stalled or
    /// an install or upgrade has failed.
    pub struct HelmRelease {
        required {
            /// What is asked for.
            spec: HelmReleaseSpec,
        }
        optional {
            /// What Flux has observed.
            status / with_status: FluxStatus,
        }
    }
    api_version: "helm.toolkit.fluxcd.io/v2",
    schema: &SCHEMA,
    rules: check_release,
    readiness: |release| readiness(&release.metadata, release.spec.suspend, release.status.as_ref()),
}

model! {
    /// What a [`HelmRelease`] asks for.
    pub struct HelmReleaseSpec {
        required {
            /// How often the release is compared with this spec.
            interval: GoDuration,
        }
        optional {
            /// The chart.
            chart / with_chart: ChartTemplate,
            /// How the first install goes.
            install / with_install: HelmAction,
            /// How upgrades go.
            upgrade / with_upgrade: HelmAction,
            /// The chart's values.
            values / with_values: HelmValues,
            /// Whether Flux leaves it alone.
            suspend / with_suspend: bool,
        }
    }
}

model! {
    /// The HelmChart object that Flux makes for a release.
    pub struct ChartTemplate {
        required {
            /// Which chart it fetches.
            spec: ChartSpec,
        }
    }
}

model! {
    /// A chart in a source.
    pub struct ChartSpec {
        required {
            /// The chart's name.
            chart: String,
            /// The source that has it.
            source_ref: SourceRef,
        }
        optional {
            /// A version or a range. The default is the newest.
            version / with_version: String,
        }
    }
}

model! {
    /// A Flux source.
    pub struct SourceRef {
        required {
            /// Its kind, such as `HelmRepository`.
            kind: String,
            /// Its name.
            name: String,
        }
        optional {
            /// Its namespace. The default is the release's.
            namespace / with_namespace: String,
        }
    }
}

model! {
    /// How an install or an upgrade goes.
    #[derive(Default)]
    pub struct HelmAction {
        optional {
            /// How long each step may take.
            timeout / with_timeout: GoDuration,
            /// What happens after a failure.
            remediation / with_remediation: Remediation,
        }
    }
}

model! {
    /// What Flux does after a failed install or upgrade.
    #[derive(Default)]
    pub struct Remediation {
        optional {
            /// How often it tries again. A negative number means for ever.
            retries / with_retries: i64,
        }
    }
}

model! {
    /// What Flux has observed of one of its objects.
    #[derive(Default)]
    pub struct FluxStatus {
        optional {
            /// The generation of the spec that Flux last finished with.
            observed_generation / with_observed_generation: i64,
            /// The chart version that a release last tried.
            last_attempted_revision / with_last_attempted_revision: String,
        }
        lists {
            /// Observations such as `Ready`, `Reconciling` and `Stalled`.
            conditions / with_conditions: Condition,
        }
    }
}

fn check_release(root: &Node<'_>, report: &mut Report) {
    let spec = root.get("spec");
    if spec.is_object() && spec.get("chart").is_set() == spec.get("chartRef").is_set() {
        report.error(&spec, "must name exactly one chart", "set either `chart` or `chartRef`");
    }
}

fn repository_readiness(repository: &HelmRepository) -> Readiness {
    let HelmRepository { metadata, spec, status, .. } = repository;
    // Flux never reconciles an OCI repository, so it never gets a status.
    if spec.r#type.as_deref() == Some("oci") && metadata.generation.is_some() {
        return Readiness::ready("an OCI repository is ready once it is stored");
    }
    readiness(metadata, spec.suspend, status.as_ref())
}

fn readiness(
    metadata: &ObjectMeta,
    suspend: Option<bool>,
    status: Option<&FluxStatus>,
) -> Readiness {
    if suspend == Some(true) {
        return Readiness::suspended("Flux is told to leave it alone");
    }
    let condition = |name| {
        let status = status?;
        let condition = Condition::find(status.conditions.as_deref(), name)?;
        let observed = condition.observed_generation.or(status.observed_generation);
        (!is_outdated(observed, metadata)).then_some(condition)
    };
    if let Some(stalled) = condition("Stalled").filter(|stalled| stalled.is_true()) {
        return Readiness::failed(stalled.explanation());
    }
    let Some(ready) = condition("Ready") else {
        return Readiness::progressing("Flux has not reported on this spec yet");
    };
    let is_retrying = condition("Reconciling").is_some_and(Condition::is_true);
    let names_failure = ready.reason.as_ref().is_some_and(|reason| reason.ends_with("Failed"));
    match ready.status {
        ConditionStatus::True => Readiness::ready(ready.explanation()),
        ConditionStatus::False if names_failure && !is_retrying => {
            Readiness::failed(ready.explanation())
        }
        _ => Readiness::progressing(ready.explanation()),
    }
}
