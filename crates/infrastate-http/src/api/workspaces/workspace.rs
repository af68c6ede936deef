//! Showing, creating and labelling a workspace.

use axum::body::Body;
use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use infrastate_storage::{Holder, Key, StateStorage, Version};
use serde::Deserialize;
use serde_json::{Value, json};

use super::document::{self, Document, invalid};
use super::ids::{self, Id};
use super::settings::Settings;
use super::{locks, organizations};
use crate::Action;
use crate::api::caller::{Caller, Permit};
use crate::api::changes::is_in_force;
use crate::wire::refusal::Refusal;

/// A request on one workspace, which the authorizer has allowed.
pub(super) struct Workspace<'a> {
    pub(super) caller: &'a Caller<'a>,
    pub(super) permit: Permit,
    /// See [`Id::detail`].
    pub(super) detail: String,
}

/// What a request asks a workspace to be. Attributes of remote runs are ignored.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Wanted {
    attributes: Attributes,
    relationships: Relationships,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "kebab-case")]
struct Attributes {
    name: Option<String>,
    execution_mode: Option<String>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "kebab-case")]
struct Relationships {
    tags: Option<Document<Vec<Tag>>>,
    tag_bindings: Option<Document<Vec<Tag>>>,
    project: Option<Document<Option<Reference>>>,
}

#[derive(Deserialize)]
struct Reference {
    id: String,
}

/// A tag or a tag binding.
#[derive(Deserialize)]
struct Tag {
    attributes: TagAttributes,
}

#[derive(Deserialize)]
struct TagAttributes {
    #[serde(alias = "key")]
    name: String,
    value: Option<String>,
}

impl Wanted {
    /// The change to the settings that it asks for.
    fn edit(&self) -> Result<impl Fn(&mut Settings) + '_, Refusal> {
        if self.attributes.execution_mode.as_ref().is_some_and(|mode| mode != "local") {
            return Err(invalid("this server starts no runs, so the execution mode is `local`"));
        }
        let Relationships { tags, tag_bindings, project } = &self.relationships;
        let project = project.as_ref().and_then(|project| project.data.as_ref());
        let project = project.map(|project| ids::project_name(&project.id)).transpose()?;
        Ok(move |settings: &mut Settings| {
            tags.iter().chain(tag_bindings).for_each(|tags| add(settings, &tags.data));
            settings.project = project.clone().or(settings.project.take());
        })
    }
}

fn add(settings: &mut Settings, tags: &[Tag]) {
    for TagAttributes { name, value } in tags.iter().map(|tag| &tag.attributes) {
        settings.add_tag(name, value.as_deref().unwrap_or_default());
    }
}

pub(super) async fn create(
    caller: &Caller<'_>,
    organization: &str,
    body: Body,
) -> Result<Response, Refusal> {
    organizations::any_key(caller, organization).await?;
    let wanted: Wanted = document::receive(caller, body).await?;
    let name = wanted.attributes.name.as_deref().unwrap_or_default();
    if name.is_empty() || name.contains(|it: char| it == '/' || it.is_whitespace()) {
        return Err(invalid("a workspace needs a name, with no `/` and no white space"));
    }
    let id = Id::of_workspace(caller, organizations::key(caller, organization, name).await?);
    let permit = caller.authorize(Action::Write, &id.key).await?;
    let workspace = Workspace { caller, permit, detail: id.detail };

    let mut settings = Settings::default();
    wanted.edit()?(&mut settings);
    if workspace.newest().await?.is_some() || !workspace.store_settings(&settings, None).await? {
        return Err(invalid(format!("the name {name:?} has already been taken")));
    }
    workspace.show(StatusCode::CREATED).await
}

impl Workspace<'_> {
    pub(super) fn storage(&self) -> &dyn StateStorage {
        &*self.caller.api.storage
    }

    /// The settings, if the workspace exists. A state that was stored another way has none yet.
    pub(super) async fn require_settings(&self) -> Result<(Settings, Option<Version>), Refusal> {
        match Settings::load(self.storage(), &self.permit.key).await? {
            Some((settings, version)) => Ok((settings, Some(version))),
            None if self.newest().await?.is_some() => Ok((Settings::default(), None)),
            None => Err(Refusal::not_found(format!(
                "there is no workspace {}",
                self.permit.key.query()
            ))),
        }
    }

    pub(super) async fn may(&self, action: Action) -> Result<bool, Refusal> {
        self.caller.may(action, &self.permit.key).await
    }

    pub(super) async fn show(&self, status: StatusCode) -> Result<Response, Refusal> {
        self.show_with(status, &self.require_settings().await?.0).await
    }

    pub(super) async fn show_with(
        &self,
        status: StatusCode,
        settings: &Settings,
    ) -> Result<Response, Refusal> {
        let holder = match self.holder().await? {
            Some(_) if !self.may(Action::Read).await? => Some(Holder::unknown()),
            holder => holder,
        };
        let mut shown = resource(&self.permit.key, &self.detail, settings, holder.as_ref());
        for (permission, action) in [
            ("can-update", Action::Write),
            ("can-lock", Action::Lock),
            ("can-unlock", Action::Lock),
            ("can-force-unlock", Action::ForceUnlock),
            ("can-destroy", Action::Remove),
            // `cloud` deletes safely only if this one is there.
            ("can-force-delete", Action::Remove),
        ] {
            shown["attributes"]["permissions"][permission] = self.may(action).await?.into();
        }
        document::reply(status, shown)
    }

    pub(super) async fn update(&self, body: Body) -> Result<Response, Refusal> {
        let wanted: Wanted = document::receive(self.caller, body).await?;
        let stack = self.permit.key.query().stack();
        if wanted.attributes.name.as_ref().is_some_and(|name| name != stack) {
            return Err(invalid("a workspace cannot be renamed; move its state to a new one"));
        }
        let settings = self.edit_settings(wanted.edit()?).await?;
        self.show_with(StatusCode::OK, &settings).await
    }

    pub(super) async fn add_tags(&self, body: Body) -> Result<Response, Refusal> {
        let tags: Vec<Tag> = document::receive(self.caller, body).await?;
        self.edit_settings(|settings| add(settings, &tags)).await?;
        Ok(StatusCode::NO_CONTENT.into_response())
    }

    pub(super) async fn remove_tags(&self, body: Body) -> Result<Response, Refusal> {
        let tags: Vec<Tag> = document::receive(self.caller, body).await?;
        let is_named = |name: &String| tags.iter().any(|tag| tag.attributes.name == *name);
        self.edit_settings(|settings| settings.tags.retain(|name, _| !is_named(name))).await?;
        Ok(StatusCode::NO_CONTENT.into_response())
    }

    pub(super) async fn bindings(&self) -> Result<Response, Refusal> {
        bindings(&self.require_settings().await?.0)
    }

    pub(super) async fn add_bindings(&self, body: Body) -> Result<Response, Refusal> {
        let tags: Vec<Tag> = document::receive(self.caller, body).await?;
        bindings(&self.edit_settings(|settings| add(settings, &tags)).await?)
    }
}

fn bindings(settings: &Settings) -> Result<Response, Refusal> {
    let show = |(key, value): (&String, &String)| {
        let id = format!("tb-{}", ids::encode(key));
        json!({"type": "tag-bindings", "id": id, "attributes": {"key": key, "value": value}})
    };
    document::reply(StatusCode::OK, settings.tags.iter().map(show).collect::<Vec<_>>())
}

/// The workspace at `key`, as `run` is shown it.
pub(super) fn resource(
    key: &Key,
    run: &str,
    settings: &Settings,
    holder: Option<&Holder>,
) -> Value {
    let link = |kind: &str, id: &str| json!({"data": {"type": kind, "id": id}});
    let holder = holder.filter(|holder| is_in_force(holder));
    let mut relationships = json!({"organization": link("organizations", key.query().project())});
    if let Some(project) = &settings.project {
        relationships["project"] = link("projects", &ids::of_project(project));
    }
    if let Some(who) = holder.and_then(Holder::who) {
        relationships["locked-by"] = link("users", who);
    }
    json!({
        "type": "workspaces",
        "id": ids::format(ids::WORKSPACE, key, run),
        "attributes": {
            "name": key.query().stack(),
            "execution-mode": "local",
            "operations": false,
            // Any other would shut out every client of another version.
            "terraform-version": "latest",
            "tag-names": settings.tags.keys().collect::<Vec<_>>(),
            "locked": holder.is_some(),
            "locked-reason": holder.and_then(locks::reason),
        },
        "relationships": relationships,
    })
}
