//! A unit as its author describes it.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use infrastate_cty::Value;
use infrastate_resolve::{Instance, Port, Source};

/// One thing to deploy: its runner, arguments, inputs and outputs.
#[derive(Clone)]
pub struct Unit {
    pub(super) instance: Instance,
    pub(crate) runner: String,
    pub(super) previously: Option<String>,
    pub(super) settings: BTreeMap<String, Value>,
    pub(super) args: BTreeMap<String, Arg>,
    pub(super) inputs: BTreeSet<String>,
    /// Each output, with those of its keys that are the runner's.
    pub(super) outputs: BTreeMap<String, BTreeMap<String, Value>>,
}

#[derive(Clone)]
pub(super) enum Arg {
    Literal(Value),
    Expression(Value),
}

impl Unit {
    /// A unit that the runner of this [name](crate::Runner::name) deploys.
    pub fn new(name: impl Into<String>, runner: impl Into<String>) -> Self {
        Self::from_instance(Instance::new(name.into()), runner)
    }

    /// A unit with the name, ports and edges of `instance`, for components, hubs and composites.
    pub fn from_instance(instance: Instance, runner: impl Into<String>) -> Self {
        Self {
            instance,
            runner: runner.into(),
            previously: None,
            settings: BTreeMap::new(),
            args: BTreeMap::new(),
            inputs: BTreeSet::new(),
            outputs: BTreeMap::new(),
        }
    }

    /// Says that the unit was deployed as `name`, as `previously` does in a project file. It then
    /// takes over that unit's state, and is not deployed again.
    #[must_use]
    pub fn with_previous_name(mut self, name: impl Into<String>) -> Self {
        self.previously = Some(name.into());
        self
    }

    /// Sets one of the runner's keys, as a project file does.
    #[must_use]
    pub fn with_setting(mut self, key: impl Into<String>, value: impl Into<Value>) -> Self {
        self.settings.insert(key.into(), value.into());
        self
    }

    /// Sets an argument to exactly `value`. It is stored with the unit, even if it is sensitive.
    #[must_use]
    pub fn with_arg(mut self, name: impl Into<String>, value: impl Into<Value>) -> Self {
        self.args.insert(name.into(), Arg::Literal(value.into()));
        self
    }

    /// Sets an argument as a project file does: `value` is a [`Template`](crate::Template) over the
    /// inputs, and any part of it may be `{secret: {env: VARIABLE}}`.
    #[must_use]
    pub fn with_arg_template(mut self, name: impl Into<String>, value: impl Into<Value>) -> Self {
        self.args.insert(name.into(), Arg::Expression(value.into()));
        self
    }

    /// Sets an argument to a secret that each operation takes from its environment and never stores.
    #[must_use]
    pub fn with_secret_arg(self, name: impl Into<String>, variable: &str) -> Self {
        let source = Value::object([("env", variable)]);
        self.with_arg_template(name, Value::object([("secret", source)]))
    }

    /// Feeds `input` from `source`, after its earlier edges. It is an entry of a project file's
    /// `inputs`: `.with_edge("cidr", "network.net.cidr".parse()?)`.
    #[must_use]
    pub fn with_edge(mut self, input: &str, source: Source) -> Self {
        self.inputs.insert(input.to_owned());
        self.instance = self.instance.with_edge(input, source);
        self
    }

    /// Declares an input, for when its type should not be left to what [feeds](Self::with_edge) it.
    #[must_use]
    pub fn with_input(mut self, name: &str, port: Port) -> Self {
        self.inputs.insert(name.to_owned());
        self.instance = self.instance.with_input(name, port);
        self
    }

    /// Declares an output. Only declared outputs are checked, stored and passed on.
    #[must_use]
    pub fn with_output(mut self, name: &str, port: Port) -> Self {
        self.outputs.entry(name.to_owned()).or_default();
        self.instance = self.instance.with_output(name, port);
        self
    }

    /// Sets one of the runner's keys of a declared output, such as `value`.
    #[must_use]
    pub fn with_output_setting(mut self, output: &str, key: &str, value: impl Into<Value>) -> Self {
        self.outputs.entry(output.to_owned()).or_default().insert(key.to_owned(), value.into());
        self
    }

    /// Puts it after another unit without taking any value from that.
    #[must_use]
    pub fn with_dependency(mut self, unit: &str) -> Self {
        self.instance = self.instance.with_dependency(unit);
        self
    }

    /// Its name, which is also the stack of its state.
    pub fn name(&self) -> &str {
        self.instance.id()
    }
}

impl fmt::Debug for Unit {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut unit = formatter.debug_struct("Unit");
        unit.field("name", &self.name()).field("runner", &self.runner).finish_non_exhaustive()
    }
}
