//! What a token is good for.

use super::{AccessRequest, Action};

/// A set of actions. Each role has those of the roles before it.
#[derive(Clone, Copy, Debug, Eq, Hash, PartialEq)]
#[non_exhaustive]
pub enum Role {
    /// [`Action::ReadOutputs`]: never the state, and never a sensitive output.
    ///
    /// Also [`Action::ReadMetrics`], however the grant is narrowed.
    ReadOutputs,
    /// Also [`Action::Read`] and [`Action::List`].
    Read,
    /// Also [`Action::Write`] and [`Action::Lock`]: what plan and apply need.
    Write,
    /// Also [`Action::Run`], which runs code on a server that manages instances.
    Run,
    /// Every action.
    Admin,
}

impl Role {
    /// Each role as a token file names it, in order.
    pub(super) const NAMED: [(&'static str, Self); 5] = [
        ("read-outputs", Self::ReadOutputs),
        ("read", Self::Read),
        ("write", Self::Write),
        ("run", Self::Run),
        ("admin", Self::Admin),
    ];

    /// Whether the role covers `action`.
    pub fn allows(self, action: Action) -> bool {
        match action {
            Action::ReadOutputs | Action::ReadMetrics => true,
            Action::Read | Action::List => self != Self::ReadOutputs,
            Action::Write | Action::Lock => matches!(self, Self::Write | Self::Run | Self::Admin),
            Action::Run => matches!(self, Self::Run | Self::Admin),
            Action::ForceUnlock | Action::Remove => self == Self::Admin,
        }
    }

    /// The name of the first role that covers `action`.
    pub(crate) fn least_for(action: Action) -> &'static str {
        Self::NAMED.iter().find(|(_, role)| role.allows(action)).map_or("admin", |(name, _)| name)
    }
}

/// A [`Role`], and the states that it reaches.
///
/// | Narrowed by | Reaches |
/// | --- | --- |
/// | nothing | every state of every tenant |
/// | a tenant | that tenant's states |
/// | a project | that project among the states with **no** tenant |
/// | both | that tenant's project |
#[derive(Clone, Debug, Eq, PartialEq)]
pub struct Grant {
    role: Role,
    tenant: Option<String>,
    project: Option<String>,
}

impl Grant {
    /// `role` on every state.
    pub fn new(role: Role) -> Self {
        Self { role, tenant: None, project: None }
    }

    /// Narrows it to `tenant`.
    #[must_use]
    pub fn with_tenant(self, tenant: impl Into<String>) -> Self {
        Self { tenant: Some(tenant.into()), ..self }
    }

    /// Narrows it to `project`.
    #[must_use]
    pub fn with_project(self, project: impl Into<String>) -> Self {
        Self { project: Some(project.into()), ..self }
    }

    /// Whether it covers `request`, whatever that request's credentials.
    pub fn allows(&self, request: &AccessRequest<'_>) -> bool {
        let is_narrowed = (self.tenant.is_some() || self.project.is_some())
            && request.action() != Action::ReadMetrics;
        self.role.allows(request.action())
            && (!is_narrowed || self.tenant.as_deref() == request.tenant())
            && self.has_project_of(request)
    }

    pub(super) fn has_project_of(&self, request: &AccessRequest<'_>) -> bool {
        let names = self.project.as_ref().zip(request.key());
        names.is_none_or(|(project, key)| project == key.query().project())
    }

    pub(super) fn tenant(&self) -> Option<&str> {
        self.tenant.as_deref()
    }
}
