//! What a runner is given.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use infrastate_cty::Value;
use infrastate_model::StateQuery;
use infrastate_storage::{Key, StateStorage};
use serde::de::DeserializeOwned;

use super::{Completion, Peer, Place, Reporter};
use crate::error::no_such;
use crate::events::Events;
use crate::{Cancellation, Error, ErrorKind, Result, Secrets};

/// Gives the names and configs of some units.
type Configs = dyn Fn() -> Vec<(String, Value)> + Send + Sync;

/// All that a runner needs for one run of one unit. Operations make it, and so can a runner's tests.
#[derive(Clone)]
pub struct Request {
    storage: Arc<dyn StateStorage>,
    state_key: Key,
    directory: PathBuf,
    config: Value,
    current_config: Option<Value>,
    args: BTreeMap<String, Value>,
    inputs: BTreeMap<String, Value>,
    operator: String,
    options: RunOptions,
    cancellation: Cancellation,
    reporter: Reporter,
    plan: Option<Completion>,
    place: Option<Place>,
    peers: Arc<dyn Fn() -> Vec<Peer> + Send + Sync>,
    same_source: Option<Arc<Configs>>,
    /// Whether the last run succeeded, if there was one.
    last_run: Option<bool>,
    differs_from_last_run: bool,
    referred_inputs: BTreeSet<String>,
    declared_outputs: Option<BTreeSet<String>>,
}

impl Request {
    /// A request for the unit whose state is at `query`, with a null config and no variables.
    pub fn new(storage: impl StateStorage + 'static, query: StateQuery) -> Self {
        let reporter = Reporter {
            project: query.project().to_owned(),
            unit: query.stack().to_owned(),
            operation_id: String::new(),
            events: Events::new(),
            secrets: Secrets::new(),
            carry: Arc::default(),
        };
        Self {
            storage: Arc::new(storage),
            state_key: Key::state(query),
            directory: PathBuf::from("."),
            config: Value::null(),
            current_config: None,
            args: BTreeMap::new(),
            inputs: BTreeMap::new(),
            operator: String::new(),
            options: RunOptions::new(),
            cancellation: Cancellation::new(),
            reporter,
            plan: None,
            place: None,
            peers: Arc::new(Vec::new),
            same_source: None,
            last_run: None,
            differs_from_last_run: true,
            referred_inputs: BTreeSet::new(),
            declared_outputs: None,
        }
    }

    /// Sets the [`directory`](Self::directory).
    #[must_use]
    pub fn with_directory(mut self, directory: impl Into<PathBuf>) -> Self {
        self.directory = directory.into();
        self
    }

    /// Sets the [`config`](Self::config).
    #[must_use]
    pub fn with_config(mut self, config: impl Into<Value>) -> Self {
        self.config = self.hiding(config);
        self
    }

    /// Sets the [`current_config`](Self::current_config).
    #[must_use]
    pub fn with_current_config(mut self, config: impl Into<Value>) -> Self {
        self.current_config = Some(self.hiding(config));
        self
    }

    /// Adds an argument.
    #[must_use]
    pub fn with_arg(mut self, name: impl Into<String>, value: impl Into<Value>) -> Self {
        self.args.insert(name.into(), self.hiding(value));
        self
    }

    /// Adds the value of an input.
    #[must_use]
    pub fn with_input(mut self, name: impl Into<String>, value: impl Into<Value>) -> Self {
        self.inputs.insert(name.into(), self.hiding(value));
        self
    }

    /// Sets the [`operation_id`](Self::operation_id).
    #[must_use]
    pub fn with_operation_id(mut self, id: impl Into<String>) -> Self {
        self.reporter.operation_id = id.into();
        self
    }

    /// Sets the [`operator`](Self::operator).
    #[must_use]
    pub fn with_operator(mut self, operator: impl Into<String>) -> Self {
        self.operator = operator.into();
        self
    }

    /// Sets the [`options`](Self::options).
    #[must_use]
    pub fn with_options(mut self, options: RunOptions) -> Self {
        self.options = options;
        self
    }

    /// Sets the [`cancellation`](Self::cancellation).
    #[must_use]
    pub fn with_cancellation(mut self, cancellation: Cancellation) -> Self {
        self.cancellation = cancellation;
        self
    }

    /// Sets the bus that the [`reporter`](Self::reporter) publishes on.
    #[must_use]
    pub fn with_events(mut self, events: Events) -> Self {
        self.reporter.events = events;
        self
    }

    /// Sets the [`plan`](Self::plan).
    #[must_use]
    pub fn with_plan(mut self, plan: Completion) -> Self {
        self.plan = Some(plan);
        self
    }

    /// Sets the [`place`](Self::place).
    #[must_use]
    pub fn with_place(mut self, place: Place) -> Self {
        self.place = Some(place);
        self
    }

    /// Sets what gives the [`peers`](Self::peers).
    #[must_use]
    pub fn with_peers(mut self, peers: impl Fn() -> Vec<Peer> + Send + Sync + 'static) -> Self {
        self.peers = Arc::new(peers);
        self
    }

    /// Says whether the unit's last run succeeded, or with `None` that it has never run.
    #[must_use]
    pub fn with_last_run(mut self, has_succeeded: Option<bool>) -> Self {
        self.last_run = has_succeeded;
        self
    }

    /// Sets [`differs_from_last_run`](Self::differs_from_last_run), which is true at first.
    #[must_use]
    pub fn with_difference_from_last_run(mut self, differs: bool) -> Self {
        self.differs_from_last_run = differs;
        self
    }

    /// While a rename is only previewed, the state is still at the old names.
    pub(crate) fn with_names(mut self, project: &str, unit: &str) -> Self {
        (self.reporter.project, self.reporter.unit) = (project.to_owned(), unit.to_owned());
        self
    }

    pub(crate) fn with_units_of_same_source(
        mut self,
        units: impl Fn() -> Vec<(String, Value)> + Send + Sync + 'static,
    ) -> Self {
        self.same_source = Some(Arc::new(units));
        self
    }

    /// The names and configs of the peers that may have this unit's source, without the cost of all.
    #[cfg_attr(not(any(feature = "pulumi", feature = "tofu")), allow(dead_code))]
    pub(crate) fn units_of_same_source(&self) -> Vec<(String, Value)> {
        let brief = |peer: Peer| (peer.unit().to_owned(), peer.config().clone());
        match &self.same_source {
            Some(units) => units(),
            None => self.peers().into_iter().map(brief).collect(),
        }
    }

    pub(crate) fn with_referred_inputs(mut self, names: BTreeSet<String>) -> Self {
        self.referred_inputs = names;
        self
    }

    pub(crate) fn with_declared_outputs(mut self, names: Option<BTreeSet<String>>) -> Self {
        self.declared_outputs = names;
        self
    }

    pub(crate) fn declared_outputs(&self) -> Option<&BTreeSet<String>> {
        self.declared_outputs.as_ref()
    }

    /// Whether the operation would keep the output `name`. Outside an operation, all are wanted.
    #[cfg_attr(not(feature = "pulumi"), allow(dead_code))]
    pub(crate) fn wants_output(&self, name: &str) -> bool {
        self.declared_outputs.as_ref().is_none_or(|names| names.contains(name))
    }

    /// Call it before any value is added.
    pub(crate) fn with_secrets(mut self, secrets: Secrets) -> Self {
        self.reporter.secrets = secrets;
        self
    }

    fn hiding(&self, value: impl Into<Value>) -> Value {
        let value = value.into();
        self.reporter.secrets.add_value(&value);
        value
    }

    /// The project's name.
    pub fn project(&self) -> &str {
        &self.reporter.project
    }

    /// The unit's name.
    pub fn unit(&self) -> &str {
        &self.reporter.unit
    }

    /// The ID of the operation that this run is part of.
    pub fn operation_id(&self) -> &str {
        &self.reporter.operation_id
    }

    /// Who started the operation, for locks and history. It may be empty.
    pub fn operator(&self) -> &str {
        &self.operator
    }

    /// Where the unit's state is kept.
    pub fn storage(&self) -> &Arc<dyn StateStorage> {
        &self.storage
    }

    /// The key of the unit's state. Its stack is the unit's name, or its old one while a rename is
    /// only previewed.
    pub fn state_key(&self) -> &Key {
        &self.state_key
    }

    /// The project's directory, which relative paths in the config start from.
    pub fn directory(&self) -> &Path {
        &self.directory
    }

    /// What [`Runner::configure`](crate::Runner::configure) returned. For a refresh or a destroy
    /// this, like the arguments and inputs, is what the unit was deployed with.
    pub fn config(&self) -> &Value {
        &self.config
    }

    /// For a refresh or a destroy: the config that the project has now, unless the unit has left it.
    pub fn current_config(&self) -> Option<&Value> {
        self.current_config.as_ref()
    }

    /// The arguments, with secrets from the environment filled in and marked.
    pub fn args(&self) -> &BTreeMap<String, Value> {
        &self.args
    }

    /// The value of each input: a tuple for a multiple one, and null for one that has none.
    pub fn inputs(&self) -> &BTreeMap<String, Value> {
        &self.inputs
    }

    /// The arguments and the inputs together. In a project no name is both.
    pub fn variables(&self) -> BTreeMap<String, Value> {
        self.args.clone().into_iter().chain(self.inputs.clone()).collect()
    }

    /// Reads the argument or input `name` into a Rust type. Ask for an `Option` if it may be absent.
    ///
    /// # Errors
    ///
    /// [`ErrorKind::InvalidValue`] if it is missing or does not fit.
    pub fn read<T: DeserializeOwned>(&self, name: &str) -> Result<T> {
        let Some(value) = self.inputs.get(name).or_else(|| self.args.get(name)) else {
            return Value::null().deserialize_into().map_err(|_| {
                let names = self.inputs.keys().chain(self.args.keys()).map(String::as_str);
                Error::new(ErrorKind::InvalidValue, no_such("argument or input", name, names))
            });
        };
        value.deserialize_into().map_err(|error| Error::from(error).with_context(name))
    }

    /// For an update: the preview that it follows, and that had consent if it needed any. Delete or
    /// replace nothing that this does not list. An operation always sets it.
    pub fn plan(&self) -> Option<&Completion> {
        self.plan.as_ref()
    }

    /// The place that the unit's record pins, if the runner has reported one.
    pub fn place(&self) -> Option<&Place> {
        self.place.as_ref()
    }

    /// The project's other units that have this runner, selected or not. Each call works them out.
    pub fn peers(&self) -> Vec<Peer> {
        (self.peers)()
    }

    /// Whether an operation has started to deploy the unit before.
    pub fn has_run(&self) -> bool {
        self.last_run.is_some()
    }

    /// Whether its last run failed, was interrupted or crashed.
    pub fn is_unfinished(&self) -> bool {
        self.last_run == Some(false)
    }

    /// Whether the unit's source or values may differ from what is deployed. A refresh must then
    /// publish no output that comes from the source.
    pub fn differs_from_last_run(&self) -> bool {
        self.differs_from_last_run
    }

    /// Whether an argument refers to the input `name`, which is then of use even if nothing else reads it.
    pub fn is_referred_to(&self, name: &str) -> bool {
        self.referred_inputs.contains(name)
    }

    /// How to run.
    pub fn options(&self) -> &RunOptions {
        &self.options
    }

    /// Tells when to stop.
    pub fn cancellation(&self) -> &Cancellation {
        &self.cancellation
    }

    /// Takes progress, messages and errors.
    pub fn reporter(&self) -> &Reporter {
        &self.reporter
    }
}

impl fmt::Debug for Request {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut request = formatter.debug_struct("Request");
        request.field("state_key", &self.state_key).finish_non_exhaustive()
    }
}

macro_rules! flags {
    ($($(#[$doc:meta])* $getter:ident, $setter:ident;)*) => {
        /// What an operation asks of its runners. Each is off at first, and a runner ignores those
        /// that mean nothing to it.
        #[derive(Clone, Debug, Default)]
        pub struct RunOptions {
            $($getter: bool,)*
        }

        impl RunOptions {
            /// Everything off.
            pub fn new() -> Self {
                Self::default()
            }
            $(
                $(#[$doc])*
                pub fn $getter(&self) -> bool {
                    self.$getter
                }

                #[doc = concat!("Sets [`", stringify!($getter), "`](Self::", stringify!($getter), ").")]
                #[must_use]
                pub fn $setter(mut self, on: bool) -> Self {
                    self.$getter = on;
                    self
                }
            )*
        }
    };
}

flags! {
    /// Whether to read the resources back before changing them. No unit is skipped then.
    refreshes, with_refresh;
    /// Whether to drop resources that cannot be reached from the state. No unit is skipped then.
    deletes_unreachable, with_delete_unreachable;
    /// Whether the operation deletes a unit's state even if destroying it fails.
    forces_state_deletion, with_forced_state_deletion;
    /// Whether a destroy must run the unit's program. The operation sets it from the last update.
    has_resource_hooks, with_resource_hooks;
    /// Whether a preview is only the first step of an update. It may then leave out attributes and
    /// outputs, if it has changes and none of them needs consent. The operation sets it.
    is_brief, with_brief;
    /// Whether to say more than usual.
    is_debug, with_debug;
}
