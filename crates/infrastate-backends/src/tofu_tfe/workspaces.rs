//! Finding, creating and listing workspaces.

use std::future::ready;

use futures_util::{Stream, StreamExt, TryFutureExt, TryStreamExt, stream};
use infrastate_model::StateQuery;
use infrastate_storage::in_place::{Candidate, Candidates};
use infrastate_storage::{Error, ErrorKind, Key, Result};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};

use super::TofuTfe;
use super::service::{Resource, explanation, refusal, resource};
use crate::names::{self, refuse_unless};
use crate::remote::config_error;

/// A listing does not say how large a state is.
const USUAL_SIZE: u64 = 4 << 20;

/// The attributes that choose workspaces, as a `workspaces` block does.
#[derive(Debug, Deserialize, JsonSchema)]
pub(super) struct Selection {
    /// The one project to work on. By default every organization that the token can see.
    organization: Option<String>,
    /// The one workspace to work on.
    name: Option<String>,
    /// What comes before the stack in a workspace's name.
    #[serde(default)]
    prefix: String,
    /// The tags, each `NAME` or `KEY=VALUE`, that listed workspaces have and new ones get.
    #[serde(default)]
    tags: Vec<String>,
    /// The server's own project that listed workspaces are in and new ones join.
    project: Option<String>,
    /// Whether a lock or a write creates a workspace that does not exist. True by default.
    create_workspaces: Option<bool>,
}

#[derive(Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(super) struct Attributes {
    pub(super) name: String,
    #[serde(default)]
    pub(super) locked: bool,
    pub(super) locked_reason: Option<String>,
}

pub(super) struct Workspace {
    pub(super) organization: String,
    pub(super) resource: Resource<Attributes>,
}

#[derive(Deserialize)]
struct Named {
    name: String,
}

impl Selection {
    pub(super) fn workspace_name(&self, key: &Key) -> Result<String> {
        let (organization, stack) = (key.query().project(), key.query().stack());
        let rule = "the project is an organization, so it cannot be a path";
        refuse_unless(names::is_segment(organization), rule)?;
        names::check_workspace(stack)?;
        let name = format!("{}{stack}", self.prefix);
        let is_allowed = self.organization.as_ref().is_none_or(|only| only == organization)
            && self.name.as_ref().is_none_or(|only| *only == name);
        let rule = "the attribute organization or name limits this storage to another workspace";
        refuse_unless(is_allowed, rule).map(|()| name)
    }

    fn plain_tags(&self) -> Vec<&str> {
        self.tags.iter().map(String::as_str).filter(|tag| !tag.contains('=')).collect()
    }

    fn tags_with_values(&self) -> impl Iterator<Item = (&str, &str)> {
        self.tags.iter().filter_map(|tag| tag.split_once('='))
    }
}

impl Workspace {
    pub(super) fn id(&self) -> &str {
        &self.resource.id
    }
}

impl TofuTfe {
    pub(super) async fn workspace(&self, key: &Key) -> Result<Option<Workspace>> {
        let (organization, name) = (key.query().project(), self.selection.workspace_name(key)?);
        let found =
            self.service.find(&["organizations", organization, "workspaces", &name]).await?;
        Ok(found.map(|resource| Workspace { organization: organization.to_owned(), resource }))
    }

    /// Fails unless the token is let into the organization. Until then, a missing workspace proves
    /// nothing.
    pub(super) async fn check_organization(&self, key: &Key) -> Result<()> {
        let call = self.service.get(&["organizations", key.query().project(), "entitlement-set"]);
        resource::<Value>(&self.service.send(call).await?, "use this organization").map(drop)
    }

    /// The workspace, and whether this call created it.
    pub(super) async fn ensure_workspace(&self, key: &Key) -> Result<(Workspace, bool)> {
        if let Some(workspace) = self.workspace(key).await? {
            return Ok((workspace, false));
        }
        let (organization, name) = (key.query().project(), self.selection.workspace_name(key)?);
        if self.selection.create_workspaces == Some(false) {
            self.check_organization(key).await?;
            let message = format!(
                "{organization} has no workspace {name:?}; `tofu workspace new` creates one"
            );
            return Err(Error::new(ErrorKind::NotFound, message));
        }
        let relationships = self.new_relationships(organization).await?;
        let data = json!({
            "type": "workspaces", "attributes": {"name": name}, "relationships": relationships,
        });
        let path = ["organizations", organization, "workspaces"];
        let reply = self.service.send(self.service.post(&path, &json!({"data": data}))).await?;
        if reply.status() != 422 {
            let resource = resource(&reply, "create a workspace in this organization")?;
            return Ok((Workspace { organization: organization.to_owned(), resource }, true));
        }
        // Someone else may have created it meanwhile.
        match (self.workspace(key).await?, explanation(&reply)) {
            (Some(workspace), _) => Ok((workspace, false)),
            (None, said) if said.contains("taken") => Err(reply.error_of(
                ErrorKind::PermissionDenied,
                "the workspace exists, but the token may not see it",
            )),
            (None, said) => Err(reply.error_of(ErrorKind::InvalidInput, &said)),
        }
    }

    async fn new_relationships(&self, organization: &str) -> Result<Value> {
        let tag = |name| json!({"type": "tags", "attributes": {"name": name}});
        let binding = |(key, value)| json!({"type": "tag-bindings", "attributes": {"key": key, "value": value}});
        let tags: Vec<Value> = self.selection.plain_tags().into_iter().map(tag).collect();
        let bindings: Vec<Value> = self.selection.tags_with_values().map(binding).collect();
        let mut all = json!({});
        for (name, data) in [("tags", tags), ("tag-bindings", bindings)] {
            if !data.is_empty() {
                all[name] = json!({"data": data});
            }
        }
        if let Some(id) = self.project_id(organization).await? {
            all["project"] = json!({"data": {"type": "projects", "id": id}});
        }
        Ok(all)
    }

    async fn project_id(&self, organization: &str) -> Result<Option<String>> {
        let Some(name) = &self.selection.project else { return Ok(None) };
        let call = self.service.get(&["organizations", organization, "projects"]);
        let found = self.service.list(call.query("filter[names]", name), "list the projects");
        let found: Vec<Resource<Named>> = found.try_collect().await?;
        match found.into_iter().find(|project| project.attributes.name == *name) {
            Some(project) => Ok(Some(project.id)),
            None => Err(config_error(format!("{organization} has no project {name:?}; create it"))),
        }
    }

    pub(super) async fn delete_workspace(&self, workspace: &Workspace) -> Result<()> {
        let reply = self.service.send(self.service.delete(&["workspaces", workspace.id()])).await?;
        if reply.is_success() { Ok(()) } else { Err(refusal(&reply, "delete the workspace")) }
    }

    pub(super) fn candidates(&self, project: Option<String>) -> Candidates<'_> {
        let organizations = match self.selection.organization.clone().or(project) {
            Some(only) => stream::iter(names::is_segment(&only).then_some(Ok(only))).boxed(),
            None => {
                let all = self.service.list(self.service.get(&["organizations"]), "list them");
                all.map_ok(|organization: Resource<Named>| organization.attributes.name).boxed()
            }
        };
        let each = move |name| self.candidates_in(name).try_flatten_stream();
        Box::pin(organizations.map_ok(each).try_flatten())
    }

    async fn candidates_in(
        &self,
        organization: String,
    ) -> Result<impl Stream<Item = Result<Candidate>> + Send> {
        let Selection { name, prefix, .. } = &self.selection;
        let filters = [
            ("search[name]", name.as_ref().unwrap_or(prefix).clone()),
            ("search[tags]", self.selection.plain_tags().join(",")),
            ("filter[project][id]", self.project_id(&organization).await?.unwrap_or_default()),
        ];
        let mut call = self.service.get(&["organizations", &organization, "workspaces"]);
        for (name, value) in filters.iter().filter(|(_, value)| !value.is_empty()) {
            call = call.query(name, value);
        }
        for (number, (key, value)) in self.selection.tags_with_values().enumerate() {
            call = call.query(&format!("filter[tagged][{number}][key]"), key);
            call = call.query(&format!("filter[tagged][{number}][value]"), value);
        }
        let candidate = move |resource: Resource<Attributes>| {
            let stack = resource.attributes.name.strip_prefix(prefix)?;
            let key = Key::state(StateQuery::new(&organization, stack).ok()?);
            self.selection.workspace_name(&key).ok()?;
            let holder = Workspace { organization: organization.clone(), resource }.holder();
            Some(Candidate::new(key, USUAL_SIZE).with_holder(holder))
        };
        let all = self.service.list(call, "list this organization's workspaces");
        Ok(all.try_filter_map(move |resource| ready(Ok(candidate(resource)))))
    }
}
