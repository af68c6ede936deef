//! Running a project of one unit, called `app`, on the test API server.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use infrastate_kubernetes::KubernetesRunner;
use infrastate_model::State;
use infrastate_run::events::{Events, LogEvent};
use infrastate_run::{OperationOptions, Operations, Project, Report, Result};
use infrastate_storage::backend::Registry;
use infrastate_test_support::services;

use crate::cluster::{Namespace, Storage, key};

/// The value of `$SECRET` for every unit.
pub(crate) const SECRET: &str = "Tr0ub4dor & three/horses";

pub(crate) struct Site {
    pub(crate) namespace: Arc<Namespace>,
    pub(crate) storage: Storage,
    pub(crate) events: Events,
}

impl Site {
    pub(crate) async fn new() -> Self {
        let storage = Registry::new().open("memory:").await.unwrap();
        Self { namespace: Arc::new(Namespace::new()), storage, events: Events::new() }
    }

    /// The same namespace, as seen from a store that is empty.
    pub(crate) async fn with_another_store(&self) -> Self {
        let storage = Registry::new().open("memory:").await.unwrap();
        Self { namespace: self.namespace.clone(), storage, events: Events::new() }
    }

    /// `settings` follow the namespace, and `keys` are the unit's other keys, in flow style.
    pub(crate) fn unit(&self, settings: &str, keys: &str) -> Operations {
        let namespace = &self.namespace.0;
        let unit = format!("{{kubernetes: {{namespace: {namespace}, {settings}}}, {keys}}}");
        self.project(&format!("project: shop, units: {{app: {unit}}}"))
    }

    /// The project `shop`, whose units each have the given `manifests`.
    pub(crate) fn units(&self, units: &[(&str, &[String])]) -> Operations {
        let units = units.iter().map(|(name, entries)| {
            format!("{name}: {{kubernetes: {{namespace: $NS}}, {}}}", manifests(entries))
        });
        self.project(&format!("project: shop, units: {{{}}}", Vec::from_iter(units).join(", ")))
    }

    /// The project with `keys`, in flow style. `$NS` stands for the namespace.
    pub(crate) fn project(&self, keys: &str) -> Operations {
        let runner = KubernetesRunner::new().with_kubeconfig(services::kubeconfig());
        let text = format!("{{{}}}", keys.replace("$NS", &self.namespace.0));
        let project = Project::builder().with_runner(runner).parse("shop.yaml", text).unwrap();
        Operations::new(project, self.storage.clone())
            .with_events(self.events.clone())
            .with_env_lookup(|_| Some(SECRET.to_owned()))
    }

    pub(crate) async fn state(&self) -> State {
        self.storage.get_latest_state(key("shop", "app").query()).await.unwrap().unwrap()
    }

    /// The changes that the units report, by the units' names, or the error, without the namespace.
    pub(crate) fn told(&self, report: Result<Report>) -> String {
        let told = match report.and_then(Report::into_result) {
            Ok(report) => {
                let outcomes = BTreeMap::from_iter(report.outcomes());
                let changes = outcomes.values().flat_map(|each| each.changes().unwrap_or_default());
                changes.map(ToString::to_string).collect::<Vec<_>>().join(", ")
            }
            Err(error) => format!("error: {error}"),
        };
        told.replace(&format!("{}/", self.namespace.0), "")
    }

    pub(crate) async fn up(&self, settings: &str, keys: &str) -> String {
        self.told(self.unit(settings, keys).up(consenting()).await)
    }

    pub(crate) async fn preview(&self, settings: &str, keys: &str) -> String {
        self.told(self.unit(settings, keys).preview(OperationOptions::new()).await)
    }

    /// The attributes that a preview of the unit shows.
    pub(crate) async fn attributes(&self, settings: &str, keys: &str) -> Vec<String> {
        let report = self.unit(settings, keys).preview(OperationOptions::new()).await;
        let report = report.and_then(Report::into_result).unwrap();
        let changes = report.outcome("app").unwrap().changes().unwrap_or_default();
        changes.iter().flat_map(|change| change.attributes()).map(ToString::to_string).collect()
    }

    pub(crate) async fn destroy(&self, settings: &str, keys: &str) -> String {
        self.told(self.unit(settings, keys).destroy(OperationOptions::new()).await)
    }
}

/// Options that consent to every deletion.
pub(crate) fn consenting() -> OperationOptions {
    OperationOptions::new().with_approver(|_| async { true })
}

/// Waits until a runner says something with `text` in it, from this call on.
pub(crate) fn said(events: &Events, text: &'static str) -> impl Future<Output = ()> + use<> {
    let mut logs = events.subscribe_all::<LogEvent>();
    async move {
        let heard = async { while !logs.recv().await.unwrap().unwrap().text.contains(text) {} };
        tokio::time::timeout(Duration::from_secs(90), heard).await.expect(text);
    }
}

/// A ConfigMap's entry under `manifests`.
pub(crate) fn map(name: &str, data: &str) -> String {
    format!(
        "{name}: {{apiVersion: v1, kind: ConfigMap, metadata: {{name: {name}}}, data: {{{data}}}}}"
    )
}

pub(crate) fn manifests(entries: &[String]) -> String {
    format!("manifests: {{{}}}", entries.join(", "))
}

#[track_caller]
pub(crate) fn assert_has(text: &str, part: &str) {
    assert!(text.contains(part), "{part:?} is not in: {text}");
}
