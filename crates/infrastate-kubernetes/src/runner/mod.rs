//! Units that are sets of manifests.

mod attributes;
mod cascade;
mod consent;
mod databases;
mod definition;
mod discovery;
mod fields;
mod handover;
mod ledger;
mod manifest;
mod ownership;
mod place;
mod preview;
mod program;
mod readiness;
mod redactor;
mod refresh;
mod removal;
mod session;
mod stamp;
mod succession;
mod update;
mod validation;
mod versions;
mod waiting;

use std::path::PathBuf;

use infrastate_cty::Value;
use infrastate_run::{Change, Completion, Definition, Request, Result, Runner, async_trait};

use self::databases::may_hold_data;
use self::ledger::Ledger;
use self::program::Program;
use self::redactor::Redactor;
use self::session::Session;
use crate::api::access::Surroundings;

/// Applies a unit's `manifests` server-side, waits until they are ready, and reads its outputs from
/// the live objects.
///
/// What it applied is the unit's `State`. It deletes an object that has left the project, hands over
/// one that has moved to another unit, and neither changes nor deletes one that is someone else's.
///
/// A unit's `kubernetes` key takes these settings:
///
/// | Key | Meaning | Default |
/// |---|---|---|
/// | `kubeconfig` | A file, from the project's directory | The runner's |
/// | `context` | A context of that file | Its current one |
/// | `namespace` | For manifests that name none | The one it was deployed to, or else the context's |
/// | `moved_from` | The URL of an API server whose objects the unit is to forget | None |
/// | `timeout` | For all the waiting of one run, such as `90s` | `10m` |
/// | `wait` | Whether to wait for readiness | `true` |
/// | `validate` | Whether to check CloudNativePG and Temporal kinds offline | `true` |
/// | `adopt` | Whether to take over objects that exist and are not the unit's | `false` |
///
/// ```
/// use infrastate_cty::Value;
/// use infrastate_kubernetes::KubernetesRunner;
/// use infrastate_run::{Project, Unit};
///
/// let flags = "{apiVersion: v1, kind: ConfigMap, metadata: {name: flags}, data: {beta: 'on'}}";
/// let unit = Unit::new("flags", "kubernetes")
///     .with_setting("kubernetes", Value::object([("namespace", "shop")]))
///     .with_setting("manifests", Value::object([("flags", Value::from_yaml(flags)?)]));
/// let runner = KubernetesRunner::new().with_kubeconfig("staging.kubeconfig");
/// let project = Project::builder().with_name("shop").with_runner(runner).with_unit(unit).build()?;
/// # Ok::<(), infrastate_run::Error>(())
/// ```
#[derive(Clone, Debug, Default)]
pub struct KubernetesRunner {
    surroundings: Surroundings,
}

impl KubernetesRunner {
    /// A runner that knows no kubeconfig, so each unit must name its own.
    pub fn new() -> Self {
        Self::default()
    }

    /// A runner whose kubeconfig is `$KUBECONFIG`. Without that variable it is `~/.kube/config`, but
    /// only for units that name a `context`.
    pub fn from_env() -> Self {
        Self { surroundings: Surroundings::from_env() }
    }

    /// Sets the kubeconfig of the units that name none.
    #[must_use]
    pub fn with_kubeconfig(mut self, file: impl Into<PathBuf>) -> Self {
        self.surroundings.listed = vec![file.into()];
        self
    }

    async fn connect<'a>(
        &'a self,
        request: &'a Request,
        config: &Value,
        redactor: &'a Redactor,
    ) -> Result<Session<'a>> {
        Session::open(request, config, &request.variables(), &self.surroundings, redactor).await
    }

    /// Connects as the unit was deployed. If that no longer works, as after a kubeconfig was moved,
    /// the project's settings are tried; the ledger notices if they lead to another cluster.
    async fn reconnect<'a>(
        &'a self,
        request: &'a Request,
        redactor: &'a Redactor,
    ) -> Result<Session<'a>> {
        let deployed = self.connect(request, request.config(), redactor).await;
        match (deployed, request.current_config()) {
            (Err(error), Some(current)) => {
                self.connect(request, current, redactor).await.map_err(|_| error)
            }
            (deployed, _) => deployed,
        }
    }
}

#[async_trait]
impl Runner for KubernetesRunner {
    fn name(&self) -> &str {
        "kubernetes"
    }

    fn keys(&self) -> &[&str] {
        &["manifests"]
    }

    fn output_keys(&self) -> &[&str] {
        &["value"]
    }

    fn configure(&self, unit: &Definition<'_>) -> Value {
        definition::configure(unit)
    }

    async fn update(&self, request: &Request) -> Result<Completion> {
        let redactor = Redactor::new(request);
        let run = async {
            let program = Program::new(request)?;
            let session = self.connect(request, request.config(), &redactor).await?;
            let mut ledger = Ledger::lock(request, "apply").await?;
            let result = session.update(&program, &mut ledger).await;
            ledger.close(result).await
        };
        run.await.map_err(|error| redactor.hide_in_error(error))
    }

    async fn preview(&self, request: &Request) -> Result<Completion> {
        let redactor = Redactor::new(request);
        let run = async {
            let program = Program::new(request)?;
            let session = self.connect(request, request.config(), &redactor).await?;
            session.preview(&program, &mut Ledger::read(request).await?).await
        };
        run.await.map_err(|error| redactor.hide_in_error(error))
    }

    async fn refresh(&self, request: &Request) -> Result<Completion> {
        let redactor = Redactor::new(request);
        let run = async {
            let (program, session) =
                (Program::new(request)?, self.reconnect(request, &redactor).await?);
            let mut ledger = Ledger::lock(request, "refresh").await?;
            let result = session.refresh(&program, &mut ledger).await;
            ledger.close(result).await
        };
        run.await.map_err(|error| redactor.hide_in_error(error))
    }

    async fn data_at_stake(&self, request: &Request) -> Result<Vec<Change>> {
        let redactor = Redactor::new(request);
        let run = async {
            let mut ledger = Ledger::read(request).await?;
            if !ledger.entries.iter().any(|entry| may_hold_data(&entry.address)) {
                return Ok(Vec::new());
            }
            self.reconnect(request, &redactor).await?.data_at_stake(&mut ledger).await
        };
        run.await.map_err(|error| redactor.hide_in_error(error))
    }

    async fn destroy(&self, request: &Request) -> Result<()> {
        let redactor = Redactor::new(request);
        let run = async {
            let mut ledger = Ledger::lock(request, "destroy").await?;
            let result = match ledger.entries.is_empty() {
                true => Ok(()),
                false => {
                    async { self.reconnect(request, &redactor).await?.destroy(&mut ledger).await }
                        .await
                }
            };
            ledger.close(result).await
        };
        run.await.map_err(|error| redactor.hide_in_error(error))
    }
}
