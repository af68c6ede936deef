//! Finding the URL of an object of any kind.

use std::sync::PoisonError;

use infrastate_cty::Value;
use infrastate_cty::text::nearest;
use infrastate_run::Result;
use serde_json::Value as Json;

use super::ledger::Entry;
use super::manifest::{Address, named_namespace, placed, with_secret_marks};
use super::program::Slot;
use super::session::Session;
use crate::api::{encoded, items, text};

/// Where the objects of one kind are served.
pub(super) struct Route {
    pub(super) kind: String,
    pub(super) is_namespaced: bool,
    pub(super) can_be_deleted: bool,
    root: String,
    plural: String,
}

impl Route {
    /// The objects in `namespace`, or in all namespaces if it is empty.
    pub(super) fn collection(&self, namespace: &str) -> String {
        let (root, plural) = (&self.root, encoded(&self.plural));
        match self.is_namespaced && !namespace.is_empty() {
            true => format!("{root}/namespaces/{}/{plural}", encoded(namespace)),
            false => format!("{root}/{plural}"),
        }
    }

    pub(super) fn object(&self, address: &Address) -> String {
        format!("{}/{}", self.collection(&address.namespace), encoded(&address.name))
    }
}

impl Session<'_> {
    /// The kinds of `api_version`, as the server has them now.
    pub(super) async fn routes(&self, api_version: &str) -> Result<Vec<Route>> {
        let (root, what) = (root(api_version), format!("the kinds of {api_version}"));
        let listed = self.ask(|| self.api.get(&root, &what)).await?.unwrap_or_default();
        let routes = routes_in(api_version, &listed).collect();
        let mut discovered = self.discovered.lock().unwrap_or_else(PoisonError::into_inner);
        discovered.insert(api_version.to_owned(), listed);
        Ok(routes)
    }

    pub(super) async fn route(&self, api_version: &str, kind: &str) -> Result<Option<Route>> {
        let known = {
            let discovered = self.discovered.lock().unwrap_or_else(PoisonError::into_inner);
            let listed = discovered.get(api_version);
            listed.and_then(|all| routes_in(api_version, all).find(|route| route.kind == kind))
        };
        match known {
            Some(route) => Ok(Some(route)),
            None => {
                Ok(self.routes(api_version).await?.into_iter().find(|route| route.kind == kind))
            }
        }
    }

    /// What to say of a kind that has no route.
    pub(super) async fn unserved(&self, address: &Address) -> Result<String> {
        let Address { api_version, kind, .. } = address;
        let routes = self.routes(api_version).await?;
        let hint = match nearest(kind, routes.iter().map(|route| &*route.kind)) {
            Some(meant) => format!("did you mean {meant}?"),
            None => "is its CustomResourceDefinition installed?".to_owned(),
        };
        Ok(format!("the cluster has no kind {kind} in {api_version}; {hint}"))
    }

    /// The object at `address` and its path, in another version of its API if need be.
    pub(super) async fn find(&self, address: &Address) -> Result<Option<(String, Json)>> {
        let mut route = self.route(&address.api_version, &address.kind).await?;
        if route.is_none() && !address.group().is_empty() {
            let path = format!("/apis/{}", encoded(address.group()));
            let group = self.ask(|| self.api.get(&path, "an API's versions")).await?;
            for version in items(&group.unwrap_or_default(), "/versions") {
                if route.is_none() {
                    route = self.route(text(version, "/groupVersion"), &address.kind).await?;
                }
            }
        }
        let Some(path) = route.map(|route| route.object(address)) else { return Ok(None) };
        Ok(self.get(&path, address).await?.map(|live| (path, live)))
    }

    pub(super) async fn get(&self, path: &str, address: &Address) -> Result<Option<Json>> {
        let what = address.to_string();
        self.ask(|| self.api.get(path, &what)).await
    }

    /// `manifest` in its namespace, as it would be recorded.
    pub(super) fn entry(&self, slot: &Slot, manifest: &Value, is_namespaced: bool) -> Entry {
        self.redactor.add(manifest);
        let has_usual_namespace = is_namespaced && named_namespace(manifest).is_none();
        let manifest =
            with_secret_marks(placed(manifest, is_namespaced.then_some(&self.namespace)));
        Entry {
            address: Address::of(&manifest),
            slot: slot.clone(),
            manifest,
            server: self.api.server().to_owned(),
            has_usual_namespace,
            stamp: Some(self.stamp()),
            uid: None,
        }
    }
}

fn root(api_version: &str) -> String {
    match api_version.split_once('/') {
        Some((group, version)) => format!("/apis/{}/{}", encoded(group), encoded(version)),
        None => format!("/api/{}", encoded(api_version)),
    }
}

fn routes_in<'a>(api_version: &'a str, listed: &'a Json) -> impl Iterator<Item = Route> + 'a {
    let resources = items(listed, "/resources").iter();
    resources.filter(|resource| !text(resource, "/name").contains('/')).map(|resource| Route {
        kind: text(resource, "/kind").to_owned(),
        is_namespaced: resource["namespaced"] == true,
        can_be_deleted: ["list", "delete"]
            .iter()
            .all(|verb| items(resource, "/verbs").iter().any(|each| each == verb)),
        root: root(api_version),
        plural: text(resource, "/name").to_owned(),
    })
}
