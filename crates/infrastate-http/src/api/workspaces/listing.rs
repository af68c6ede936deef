//! Listing and searching an organization's workspaces.

use std::collections::BTreeMap;

use axum::response::Response;
use futures_util::{StreamExt, TryStreamExt, stream};
use infrastate_model::StateQuery;
use infrastate_storage::{Capability, Holder, Key, Kind, ListOptions, StateStorage};
use serde_json::Value;

use super::document::Query;
use super::settings::{self, Settings};
use super::{ids, organizations, workspace};
use crate::api::caller::Caller;
use crate::wire::refusal::Refusal;

const PARALLEL_READS: usize = 8;

/// What the storage's listings tell of one workspace.
#[derive(Default)]
pub(super) struct Entry {
    has_state: bool,
    has_settings: bool,
    holder: Option<Holder>,
    /// Once they have been read.
    settings: Option<Settings>,
}

type Found = (StateQuery, Entry);

/// The filters that need a workspace's settings.
struct Filter {
    tags: Vec<(String, String)>,
    excluded_tags: Vec<String>,
    project: Option<String>,
}

impl Filter {
    fn take(query: &mut Query) -> Result<Self, Refusal> {
        let mut names = |parameter| -> Vec<String> {
            let list = query.take(parameter).unwrap_or_default();
            list.split(',').filter(|name| !name.is_empty()).map(str::to_owned).collect()
        };
        let (plain, excluded_tags) = (names("search[tags]"), names("search[exclude-tags]"));
        let mut tags: Vec<_> = plain.into_iter().map(|name| (name, String::new())).collect();
        for number in 0.. {
            let Some(name) = query.take(&format!("filter[tagged][{number}][key]")) else { break };
            let value = query.take(&format!("filter[tagged][{number}][value]"));
            tags.push((name, value.unwrap_or_default()));
        }
        // Terraform repeats those under this name, in a form that says nothing more.
        query.take("TagBindings");
        let project = query.take("filter[project][id]");
        let project = project.as_deref().map(ids::project_name).transpose()?;
        Ok(Self { tags, excluded_tags, project })
    }

    fn is_empty(&self) -> bool {
        self.tags.is_empty() && self.excluded_tags.is_empty() && self.project.is_none()
    }

    fn admits(&self, settings: &Settings) -> bool {
        self.tags.iter().all(|(name, value)| settings.has_tag(name, value))
            && !self.excluded_tags.iter().any(|name| settings.has_tag(name, ""))
            && (self.project.is_none() || self.project == settings.project)
    }
}

pub(super) async fn list(caller: &Caller<'_>, organization: &str) -> Result<Response, Refusal> {
    let key = organizations::any_key(caller, organization).await?;
    let mut query = Query::of(caller);
    let part_of_name = query.take("search[name]").unwrap_or_default().to_lowercase();
    let filter = Filter::take(&mut query)?;
    let page = query.into_page()?;

    let storage = &*caller.api.storage;
    let options = ListOptions::new().with_tenant(key.query().tenant()).with_project(organization);
    let mut found: Vec<Found> = entries(caller, options).await?.into_iter().collect();
    found.retain(|(query, _)| query.stack().to_lowercase().contains(&part_of_name));
    if !filter.is_empty() {
        let loaded = stream::iter(found).map(|found| with_settings(storage, found));
        found = loaded.buffered(PARALLEL_READS).try_collect().await?;
        found.retain(|(_, entry)| entry.settings.as_ref().is_some_and(|it| filter.admits(it)));
    }
    let total = found.len();
    let shown = stream::iter(page.of(found)).map(|found| show(storage, found));
    let shown = shown.buffered(PARALLEL_READS).try_collect().await?;
    Ok(page.reply(shown, total))
}

/// The workspaces that the caller may read, among those that `options` cover.
pub(super) async fn entries(
    caller: &Caller<'_>,
    options: ListOptions,
) -> Result<BTreeMap<StateQuery, Entry>, Refusal> {
    let mut kinds = vec![Kind::STATE];
    if caller.api.storage.capabilities().has(Capability::OtherKinds) {
        kinds.push(Kind::new(settings::KIND)?);
    }
    let mut entries = BTreeMap::<StateQuery, Entry>::new();
    for kind in kinds {
        let listing = caller.list(options.clone().with_kind(kind)).await?;
        let whole = listing.entries.iter().map(|listed| (listed.key(), listed.holder()));
        // A damaged state must not look like a free name.
        let damaged = listing.unreadable.iter().filter_map(|error| Some((error.key()?, None)));
        for (key, holder) in whole.chain(damaged) {
            if key.query().cluster() != caller.api.cluster.as_deref() {
                continue;
            }
            let entry = entries.entry(key.query().clone()).or_default();
            if key.is_state() {
                (entry.has_state, entry.holder) = (true, holder.cloned());
            } else {
                entry.has_settings = true;
            }
        }
    }
    Ok(entries)
}

async fn with_settings(storage: &dyn StateStorage, found: Found) -> Result<Found, Refusal> {
    let (query, mut entry) = found;
    if entry.has_settings && entry.settings.is_none() {
        entry.settings = Settings::load(storage, &Key::from(&query)).await?.map(|it| it.0);
    }
    entry.settings.get_or_insert_default();
    Ok((query, entry))
}

async fn show(storage: &dyn StateStorage, found: Found) -> Result<Value, Refusal> {
    let (query, entry) = with_settings(storage, found).await?;
    let key = Key::state(query);
    let holder = if entry.has_state { entry.holder } else { storage.holder(&key).await? };
    Ok(workspace::resource(&key, "", &entry.settings.unwrap_or_default(), holder.as_ref()))
}
