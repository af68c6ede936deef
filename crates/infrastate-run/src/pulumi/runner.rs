//! The runner of Pulumi programs.

use std::ffi::OsString;
use std::fmt;
use std::path::PathBuf;

use async_trait::async_trait;
use infrastate_cty::Value;
use infrastate_model::pulumi::Checkpoint;

use super::events::{self, Log};
use super::place::Standing;
use super::session::{Call, Session};
use super::settings::Settings;
use super::stack::Stack;
use super::target::{self, Target};
use super::{exec, update};
use crate::program::{OWN_PREFIX, Variables, blocking};
use crate::{
    Change, ChangeKind, Completion, Definition, Error, ErrorKind, Request, Result, Runner,
};

/// The first release that has `destroy --run-program`.
const RUNS_PROGRAM_FROM: (u32, u32) = (3, 160);

/// Deploys a unit whose key `pulumi` names a program's directory. Its arguments and inputs go on top
/// of the stack's configuration, and the stack's outputs become its own.
#[derive(Clone)]
pub struct PulumiRunner {
    program: PathBuf,
    variables: Variables,
}

impl PulumiRunner {
    /// Takes a copy of the process's environment, which programs see apart from `INFRASTATE_*`.
    ///
    /// It runs `$INFRASTATE_PULUMI`, or else `pulumi` from `PATH`.
    pub fn from_env() -> Self {
        Self::new(std::env::vars_os())
    }

    /// As [`from_env`](Self::from_env), with `environment` in place of the process's.
    pub fn new(
        environment: impl IntoIterator<Item = (impl Into<OsString>, impl Into<OsString>)>,
    ) -> Self {
        let all = environment.into_iter().map(|(name, value)| (name.into(), value.into()));
        let mut variables = Variables(all.collect());
        let program = variables.get("INFRASTATE_PULUMI").unwrap_or("pulumi".as_ref()).into();
        variables.0.retain(|name, _| !name.as_encoded_bytes().starts_with(OWN_PREFIX.as_bytes()));
        Self { program, variables }
    }

    /// Sets what is run as `pulumi`: a path, or a name to look for on `PATH`.
    #[must_use]
    pub fn with_program(self, program: impl Into<PathBuf>) -> Self {
        Self { program: program.into(), ..self }
    }

    /// Sets a variable for every command, such as `PULUMI_CONFIG_PASSPHRASE`.
    #[must_use]
    pub fn with_env(mut self, name: impl Into<OsString>, value: impl Into<OsString>) -> Self {
        self.variables.0.insert(name.into(), value.into());
        self
    }

    async fn session(&self, request: &Request) -> Result<Session> {
        let (Self { program, variables }, request) = (self.clone(), request.clone());
        blocking(move || Session::new(Target::find(&request, variables)?, &program, &request)).await
    }

    /// The stack that the project names now, if the unit's resources have been brought over to it.
    async fn open_moved(&self, request: &Request) -> Result<Option<Stack>> {
        let (Self { program, variables }, asked) = (self.clone(), request.clone());
        let session = blocking(move || {
            let target = Target::named_now(&asked, variables)?;
            target.map(|target| Session::new(target, &program, &asked)).transpose()
        });
        let Some(session) = session.await? else { return Ok(None) };
        let stack = Stack::open(session, request).await?;
        Ok((stack.standing(request).await? == Standing::Moved).then_some(stack))
    }

    /// The stack that has the unit's resources.
    async fn open_deployed(&self, request: &Request) -> Result<(Stack, Standing)> {
        let stack = match self.open_moved(request).await {
            Ok(Some(stack)) => stack,
            // A new setting that leads nowhere must not keep the old stack from being destroyed.
            _ => Stack::open(self.session(request).await?, request).await?,
        };
        let standing = stack.standing(request).await?;
        stack.check_pending(request)?;
        Ok((stack, standing))
    }
}

#[async_trait]
impl Runner for PulumiRunner {
    fn name(&self) -> &str {
        "pulumi"
    }

    fn configure(&self, unit: &Definition<'_>) -> Value {
        Settings::check(unit).to_config()
    }

    fn source(&self, config: &Value) -> Option<String> {
        Some(Settings::from_config(config).ok()?.directory.display().to_string())
    }

    async fn fingerprint(&self, request: &Request) -> Result<String> {
        let (variables, request) = (self.variables.clone(), request.clone());
        blocking(move || Target::find(&request, variables)?.fingerprint()).await
    }

    async fn preview(&self, request: &Request) -> Result<Completion> {
        update::preview(self.session(request).await?, request).await
    }

    async fn update(&self, request: &Request) -> Result<Completion> {
        let plan = match request.plan() {
            Some(plan) => plan.clone(),
            None => {
                let brief = request.options().clone().with_brief(true);
                self.preview(&request.clone().with_options(brief)).await?
            }
        };
        update::update(self.session(request), request, &plan).await
    }

    /// Pulumi does not run the program for it, so the outputs stay as they are in the stack.
    async fn refresh(&self, request: &Request) -> Result<Completion> {
        let (mut stack, standing) = self.open_deployed(request).await?;
        if stack.is_empty() {
            let lost = Change::new(ChangeKind::Delete, "every resource of its stack");
            return Ok(
                Completion::new().with_changes((standing == Standing::Emptied).then_some(lost))
            );
        }
        let mut log = Log::with_progress(request.reporter(), None);
        stack.change(request, "refresh", Vec::new(), &mut log).await?;
        let outputs = update::marked(request, stack.outputs()?);
        Ok(Completion::new().with_outputs(outputs).with_changes(log.drift))
    }

    async fn check_destroy(&self, request: &Request) -> Result<()> {
        let asked = request.clone();
        if !blocking(move || Ok(target::settings(&asked)?.run_program_on_destroy)).await? {
            return Ok(());
        }
        check_runs_program(&self.session(request).await?).await
    }

    /// The stack stays, with no resources, as `pulumi destroy` leaves it.
    async fn destroy(&self, request: &Request) -> Result<()> {
        let (mut stack, _) = self.open_deployed(request).await?;
        if stack.is_empty() {
            return Ok(());
        }
        stack.check_unprotected(request)?;
        let mut flags = Vec::new();
        if stack.session.target.settings.run_program_on_destroy {
            check_runs_program(&stack.session).await?;
            flags.push("--run-program".into());
        }
        // Pulumi reports no step of a default provider.
        let all = stack.state.iter().flat_map(Checkpoint::resources).map(|it| it.urn());
        let shown = all.filter(|urn| {
            !(urn.resource_type().starts_with("pulumi:providers:")
                && urn.name().starts_with("default"))
        });
        let total = shown.filter_map(|urn| events::name(urn.as_str())).count();
        let mut log = Log::with_progress(request.reporter(), Some(total));
        stack.change(request, "destroy", flags, &mut log).await
    }

    /// The operation's storage has no state of a Pulumi unit.
    async fn delete_state(&self, _: &Request) -> Result<()> {
        Ok(())
    }

    async fn has_state_elsewhere(&self, request: &Request) -> Result<bool> {
        Ok(self.session(request).await?.export().await?.is_some_and(|state| !state.is_empty()))
    }

    async fn exec(&self, request: &Request, arguments: &[OsString]) -> Result<i32> {
        exec::exec(self.session(request).await?, request, arguments).await
    }
}

/// Refuses to destroy without the program what needs it.
async fn check_runs_program(session: &Session) -> Result<()> {
    if session.target.file.is_none() {
        return Err(Error::failed(format_args!(
            "its program must run on destroy, and is gone; restore the folder {}",
            session.target.settings.directory.display()
        )));
    }
    let printed = session.ask(Call::new("version")).await?;
    let version = String::from_utf8_lossy(&printed);
    let version = version.trim().trim_start_matches('v');
    let mut numbers = version.split('.').map(|part| part.parse().unwrap_or(0));
    if (numbers.next().unwrap_or(0), numbers.next().unwrap_or(0)) >= RUNS_PROGRAM_FROM {
        return Ok(());
    }
    let (major, minor) = RUNS_PROGRAM_FROM;
    let message = format!(
        "nothing was destroyed: `run_program_on_destroy` needs Pulumi {major}.{minor} or later, and \
         this is {version}"
    );
    Err(Error::new(ErrorKind::Unsupported, message))
}

impl fmt::Debug for PulumiRunner {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut runner = formatter.debug_struct("PulumiRunner");
        runner.field("program", &self.program).finish_non_exhaustive()
    }
}
