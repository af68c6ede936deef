//! One step of a plan.

use std::fmt;

use infrastate_cty::{Path, Value};

use crate::tofu::Address;

/// A change to one resource instance.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ResourceChange {
    /// For a new object, the arguments that its block sets, if the plan says.
    pub(crate) arguments: Option<Vec<String>>,
    pub(super) address: Address,
    pub(super) previous_address: Option<Address>,
    pub(super) deposed: Option<String>,
    pub(super) provider_name: Option<String>,
    pub(super) reason: Option<String>,
    pub(super) change: Change,
}

/// What happens to an object or an output, and its value on either side.
#[derive(Clone, PartialEq, Eq)]
pub struct Change {
    pub(super) actions: Vec<String>,
    pub(super) before: Value,
    pub(super) after: Value,
    pub(super) is_import: bool,
    pub(super) replace_paths: Vec<Path>,
}

/// What a client does to an object.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Action {
    /// Nothing that lasts, unless it is imported or moved. Opening an ephemeral resource is this.
    NoOp,
    /// Creates it.
    Create,
    /// Reads a data source during the apply.
    Read,
    /// Updates it in place.
    Update,
    /// Destroys it.
    Delete,
    /// Replaces it, destroying first.
    DeleteThenCreate,
    /// Replaces it, creating first.
    CreateThenDelete,
    /// Drops it from the state and leaves it standing.
    Forget,
    /// Replaces it, dropping the old object from the state first and leaving that standing.
    ForgetThenCreate,
    /// Replaces it, creating first and leaving the old object standing outside the state.
    CreateThenForget,
    /// Something that this release has no name for. See [`Change::actions`].
    Other,
}

impl Action {
    /// Whether a new object takes the place of the old one, in any order and whatever becomes of that.
    pub fn is_replacement(self) -> bool {
        matches!(
            self,
            Self::DeleteThenCreate
                | Self::CreateThenDelete
                | Self::ForgetThenCreate
                | Self::CreateThenForget
        )
    }
}

impl ResourceChange {
    /// The address after the apply.
    pub fn address(&self) -> &Address {
        &self.address
    }

    /// The address before it, if the resource moves.
    pub fn previous_address(&self) -> Option<&Address> {
        self.previous_address.as_ref()
    }

    /// The key of the deposed object, if the change is to one.
    pub fn deposed(&self) -> Option<&str> {
        self.deposed.as_deref()
    }

    /// The source of the provider, such as `registry.opentofu.org/hashicorp/aws`.
    pub fn provider_name(&self) -> Option<&str> {
        self.provider_name.as_deref()
    }

    /// The client's code for why, such as `replace_because_tainted`.
    pub fn reason(&self) -> Option<&str> {
        self.reason.as_deref()
    }

    /// The action and the values.
    pub fn change(&self) -> &Change {
        &self.change
    }
}

impl Change {
    /// What is done.
    pub fn action(&self) -> Action {
        match self.actions.iter().map(String::as_str).collect::<Vec<_>>()[..] {
            ["no-op" | "open"] => Action::NoOp,
            ["create"] => Action::Create,
            ["read"] => Action::Read,
            ["update"] => Action::Update,
            ["delete"] => Action::Delete,
            ["delete", "create"] => Action::DeleteThenCreate,
            ["create", "delete"] => Action::CreateThenDelete,
            ["forget"] => Action::Forget,
            ["forget", "create"] => Action::ForgetThenCreate,
            ["create", "forget"] => Action::CreateThenForget,
            _ => Action::Other,
        }
    }

    /// The same in the client's own words.
    pub fn actions(&self) -> &[String] {
        &self.actions
    }

    /// The value before, with marks. It is null for something new.
    pub fn before(&self) -> &Value {
        &self.before
    }

    /// The value after, with marks and unknown parts. It is null for something that goes away.
    pub fn after(&self) -> &Value {
        &self.after
    }

    /// Whether the object is brought into the state first.
    pub fn is_import(&self) -> bool {
        self.is_import
    }

    /// The attributes that force a replacement. None leads into a sensitive value.
    pub fn replace_paths(&self) -> &[Path] {
        &self.replace_paths
    }
}

impl fmt::Debug for Change {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Change").field("actions", &self.actions).finish_non_exhaustive()
    }
}
