//! A preview that is kept, to be applied later.

use std::collections::BTreeMap;
use std::fmt;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use infrastate_model::StateQuery;
use serde::{Deserialize, Serialize};

use super::context::Context;
use super::environment::SecretsHash;
use super::record::Deployment;
use crate::{Change, ChangeKind, Completion, Error, ErrorKind, Place, Result, Secrets};

const FORMAT: u32 = 1;

/// The plans of a project's units, as one preview made them. **It holds secrets in clear.**
///
/// ```
/// # use infrastate_run::{OperationOptions, Operations, ProjectPlan, Result};
/// # async fn review(operations: Operations) -> Result<()> {
/// let preview = operations.preview(OperationOptions::new().with_saving(true)).await?;
/// let Some(plan) = preview.plan() else { return preview.check() };
/// let bytes = plan.to_bytes();
///
/// // Later, and perhaps in another process:
/// let options = OperationOptions::new().with_plan(ProjectPlan::from_bytes(&bytes)?);
/// operations.up(options).await?.check()
/// # }
/// ```
#[derive(Clone)]
pub struct ProjectPlan(std::sync::Arc<File>);

#[derive(Deserialize, Serialize)]
struct File {
    infrastate_plan: u32,
    project: String,
    tenant: Option<String>,
    cluster: Option<String>,
    units: BTreeMap<String, Entry>,
}

#[derive(Clone, Deserialize, Serialize)]
pub(super) struct Entry {
    basis: Basis,
    step: PlannedStep,
}

/// What the store had for a unit when it was planned.
#[derive(Clone, Deserialize, PartialEq, Serialize)]
struct Basis {
    record: Option<String>,
    state: Option<String>,
}

#[derive(Clone, Deserialize, Serialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum PlannedStep {
    Deferred(Vec<String>),
    Skipped,
    Planned(Box<UnitPlan>),
}

#[derive(Clone, Deserialize, Serialize)]
pub(super) struct UnitPlan {
    pub(super) deployment: Deployment,
    pub(super) secrets: Option<SecretsHash>,
    changes: Option<Vec<(ChangeKind, String)>>,
    /// Of the changes with their attributes.
    digest: String,
    place: Option<Place>,
    /// The runner's own plan, in base64.
    saved: Option<String>,
}

impl ProjectPlan {
    /// The plan as a file. Let only its owner read it.
    pub fn to_bytes(&self) -> Vec<u8> {
        // Every key is a string, so this cannot fail.
        serde_json::to_vec(&*self.0).unwrap_or_default()
    }

    /// Reads what [`to_bytes`](Self::to_bytes) wrote.
    ///
    /// # Errors
    ///
    /// [`ErrorKind::InvalidValue`] for anything else.
    pub fn from_bytes(bytes: impl AsRef<[u8]>) -> Result<Self> {
        // serde's message is left out, since it may quote a secret.
        match serde_json::from_slice::<File>(bytes.as_ref()) {
            Ok(file) if file.infrastate_plan == FORMAT => Ok(Self(file.into())),
            _ => Err(Error::new(
                ErrorKind::InvalidValue,
                "it is not a whole plan from a preview of this release",
            )),
        }
    }

    pub(super) fn new(scope: &StateQuery, units: BTreeMap<String, Entry>) -> Self {
        let [tenant, cluster] = [scope.tenant(), scope.cluster()].map(|it| it.map(str::to_owned));
        let project = scope.project().to_owned();
        Self(File { infrastate_plan: FORMAT, project, tenant, cluster, units }.into())
    }

    pub(super) fn units(&self) -> impl Iterator<Item = &String> {
        self.0.units.keys()
    }

    pub(super) fn step(&self, unit: &str) -> Option<&PlannedStep> {
        self.0.units.get(unit).map(|entry| &entry.step)
    }

    pub(super) fn check_scope(&self, scope: &StateQuery) -> Result<()> {
        let File { project, tenant, cluster, .. } = &*self.0;
        let named = |noun: &str, name: &Option<String>| {
            name.as_ref().map_or(format!("no {noun}"), |name| format!("the {noun} {name:?}"))
        };
        let made_for = if project != scope.project() {
            format!("the project {project:?}")
        } else if cluster.as_deref() != scope.cluster() {
            named("environment", cluster)
        } else if tenant.as_deref() != scope.tenant() {
            named("tenant", tenant)
        } else {
            return Ok(());
        };
        Err(Error::new(ErrorKind::StalePlan, format_args!("the plan was made for {made_for}")))
    }
}

impl fmt::Debug for ProjectPlan {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut plan = formatter.debug_struct("ProjectPlan");
        plan.field("project", &self.0.project).finish_non_exhaustive()
    }
}

impl UnitPlan {
    pub(super) fn new(
        deployment: Deployment,
        secrets: Option<SecretsHash>,
        preview: &Completion,
        hidden: &Secrets,
    ) -> Self {
        let brief = |change: &Change| (change.kind(), hidden.scrub(change.resource()));
        Self {
            deployment,
            secrets,
            changes: preview.changes().map(|all| all.iter().map(brief).collect()),
            digest: preview.digest(),
            place: preview.place().cloned(),
            saved: preview.saved_plan().map(|bytes| STANDARD.encode(bytes)),
        }
    }

    /// The preview, if its runner saved enough to apply it without planning again.
    pub(super) fn to_completion(&self) -> Result<Option<Completion>> {
        let Some(saved) = &self.saved else { return Ok(None) };
        let saved = STANDARD.decode(saved).map_err(|_| stale("it is damaged"))?;
        let completion = Completion::new().with_saved_plan(saved);
        let completion = self.place.clone().into_iter().fold(completion, Completion::with_place);
        let changes = self.changes.iter().map(|all| all.iter().map(|(k, at)| Change::new(*k, at)));
        Ok(Some(changes.fold(completion, Completion::with_changes)))
    }

    pub(super) fn is_same_as(&self, preview: &Completion) -> bool {
        self.digest == preview.digest() && self.place.as_ref() == preview.place()
    }
}

pub(super) fn stale(why: impl fmt::Display) -> Error {
    Error::new(ErrorKind::StalePlan, format_args!("the plan is stale: {why}; preview again"))
}

impl Context {
    /// Adds a unit to the plan, if one is being saved.
    pub(super) async fn save_step(&self, unit: &str, step: PlannedStep) -> Result<()> {
        if self.is_saving() {
            let basis = self.basis(unit).await?;
            self.shared().planned.insert(unit.to_owned(), Entry { basis, step });
        }
        Ok(())
    }

    /// Finds what it can before any unit is changed.
    pub(super) async fn check_plan_is_fresh(&self, plan: &ProjectPlan) -> Result<()> {
        for (unit, entry) in &plan.0.units {
            let Some(checked) = self.project().0.units.get(unit) else {
                return Err(stale(format_args!("{unit:?} has left the project")));
            };
            if entry.basis != self.basis(unit).await? {
                return Err(stale(format_args!("{unit:?} has been changed since")));
            }
            if let PlannedStep::Planned(planned) = &entry.step
                && !planned.deployment.is_of(checked)?
            {
                return Err(stale(format_args!("the project file has other values for {unit:?}")));
            }
        }
        Ok(())
    }

    async fn basis(&self, unit: &str) -> Result<Basis> {
        let record = self.records.get(unit).map(|record| {
            let run = record.success.as_ref().map(|success| &success.operation_id);
            serde_json::to_vec(&(&record.deployment, run, &record.outputs))
        });
        let record = record.transpose().map_err(Error::failed)?;
        let record = record.map(|bytes| blake3::hash(&bytes).to_string());
        Ok(Basis { record, state: self.records.state_version(unit).await? })
    }
}
