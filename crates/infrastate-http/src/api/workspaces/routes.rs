//! The table of routes.

use std::sync::LazyLock;

use super::ids;
use crate::wire::table::RouteTable;

/// What a route does.
#[derive(Clone, Copy, Debug)]
pub(super) enum Operation {
    Discovery,
    Ping,
    Organizations,
    Entitlements,
    Projects,
    List,
    Create,
    Versions,
    Upload,
    UploadCopy,
    On(WorkspaceOperation),
}

/// What a route does to the one workspace that its path leads to.
#[derive(Clone, Copy, Debug)]
pub(super) enum WorkspaceOperation {
    Read,
    Update,
    Delete,
    SafeDelete,
    AddTags,
    RemoveTags,
    Bindings,
    AddBindings,
    Lock,
    Unlock,
    ForceUnlock,
    CurrentVersion,
    CreateVersion,
    Version,
    Download,
    Outputs,
    Output,
}

impl WorkspaceOperation {
    pub(super) fn id_prefix(self) -> &'static str {
        match self {
            Self::Version | Self::Download => ids::VERSION,
            Self::Output => ids::OUTPUT,
            _ => ids::WORKSPACE,
        }
    }
}

pub(super) const DISCOVERY: &str = "/.well-known/terraform.json";
const BY_NAME: &str = "/api/v2/organizations/{organization}/workspaces/{name}";
const BY_ID: &str = "/api/v2/workspaces/{id}";

#[rustfmt::skip]
pub(super) const ALL: &[(&str, &str, Operation)] = {
    use Operation::*;
    use WorkspaceOperation::*;
    &[
        ("GET", DISCOVERY, Discovery),
        ("GET", "/api/v2/ping", Ping),
        ("GET", "/api/v2/organizations", Organizations),
        ("GET", "/api/v2/organizations/{organization}/entitlement-set", Entitlements),
        ("GET", "/api/v2/organizations/{organization}/projects", Projects),
        ("GET", "/api/v2/organizations/{organization}/workspaces", List),
        ("POST", "/api/v2/organizations/{organization}/workspaces", Create),
        ("GET", BY_NAME, On(Read)),
        ("PATCH", BY_NAME, On(Update)),
        ("DELETE", BY_NAME, On(Delete)),
        ("POST", "/api/v2/organizations/{organization}/workspaces/{name}/actions/safe-delete", On(SafeDelete)),
        ("GET", BY_ID, On(Read)),
        ("PATCH", BY_ID, On(Update)),
        ("DELETE", BY_ID, On(Delete)),
        ("POST", "/api/v2/workspaces/{id}/actions/safe-delete", On(SafeDelete)),
        ("POST", "/api/v2/workspaces/{id}/relationships/tags", On(AddTags)),
        ("DELETE", "/api/v2/workspaces/{id}/relationships/tags", On(RemoveTags)),
        ("GET", "/api/v2/workspaces/{id}/tag-bindings", On(Bindings)),
        ("PATCH", "/api/v2/workspaces/{id}/tag-bindings", On(AddBindings)),
        ("POST", "/api/v2/workspaces/{id}/actions/lock", On(Lock)),
        ("POST", "/api/v2/workspaces/{id}/actions/unlock", On(Unlock)),
        ("POST", "/api/v2/workspaces/{id}/actions/force-unlock", On(ForceUnlock)),
        ("GET", "/api/v2/workspaces/{id}/current-state-version", On(CurrentVersion)),
        ("GET", "/api/v2/workspaces/{id}/current-state-version-outputs", On(Outputs)),
        ("POST", "/api/v2/workspaces/{id}/state-versions", On(CreateVersion)),
        ("GET", "/api/v2/state-versions", Versions),
        ("GET", "/api/v2/state-versions/{id}", On(Version)),
        ("GET", "/api/v2/state-versions/{id}/download", On(Download)),
        ("GET", "/api/v2/state-version-outputs/{id}", On(Output)),
        ("PUT", "/api/v2/uploads/{id}", Upload),
        ("PUT", "/api/v2/uploads/{id}/json", UploadCopy),
    ]
};

pub(super) static TABLE: LazyLock<RouteTable<Operation>> =
    LazyLock::new(|| RouteTable::new(ALL.iter().copied()));
