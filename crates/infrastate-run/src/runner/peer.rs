//! The other units of a runner.

use std::collections::BTreeMap;
use std::fmt;

use infrastate_cty::Value;

/// Another unit of the project that has the same runner.
#[derive(Clone)]
pub struct Peer {
    unit: String,
    config: Value,
    variables: BTreeMap<String, Value>,
    is_being_destroyed: bool,
}

impl Peer {
    /// Operations make these, and so can a runner's tests.
    pub fn new(unit: impl Into<String>, config: Value, variables: BTreeMap<String, Value>) -> Self {
        Self { unit: unit.into(), config, variables, is_being_destroyed: false }
    }

    /// Sets [`is_being_destroyed`](Self::is_being_destroyed), which is false at first.
    #[must_use]
    pub fn with_destruction(self, is_being_destroyed: bool) -> Self {
        Self { is_being_destroyed, ..self }
    }

    /// Whether this operation destroys it, so that what it declares need not stay.
    pub fn is_being_destroyed(&self) -> bool {
        self.is_being_destroyed
    }

    /// Its name.
    pub fn unit(&self) -> &str {
        &self.unit
    }

    /// What [`Runner::configure`](crate::Runner::configure) returned for it.
    pub fn config(&self) -> &Value {
        &self.config
    }

    /// Its arguments and inputs. Those that are not known yet are left out, and a secret from the
    /// environment is null.
    pub fn variables(&self) -> &BTreeMap<String, Value> {
        &self.variables
    }
}

impl fmt::Debug for Peer {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_tuple("Peer").field(&self.unit).finish()
    }
}
