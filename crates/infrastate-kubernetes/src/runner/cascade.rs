//! Deleting a namespace or a definition deletes all that is in it, whoever's that is.

use infrastate_run::{ErrorKind, Result};
use serde_json::Value as Json;

use super::discovery::Route;
use super::manifest::{Address, is_terminating, uid};
use super::session::Session;
use crate::api::{items, text};

impl Session<'_> {
    /// Why deleting `live` might delete something that is not leaving with it.
    pub(super) async fn would_take_along(
        &self,
        address: &Address,
        live: &Json,
        leaving: &[String],
    ) -> Result<Option<String>> {
        let found = if address.is("", "Namespace") {
            self.first_in_namespace(&address.name, leaving).await
        } else if address.is("apiextensions.k8s.io", "CustomResourceDefinition") {
            self.first_of_definition(live, leaving).await
        } else {
            return Ok(None);
        };
        match found {
            Ok(found) => Ok(found.map(|object| format!("{object} would be deleted with it"))),
            Err(error) if error.kind() == ErrorKind::Cancelled => Err(error),
            Err(error) => Ok(Some(format!("what would be deleted with it is unknown: {error}"))),
        }
    }

    async fn first_in_namespace(&self, name: &str, leaving: &[String]) -> Result<Option<String>> {
        let groups =
            self.ask(|| self.api.get("/apis", "the API groups")).await?.unwrap_or_default();
        let versions = items(&groups, "/groups").iter().flat_map(|group| items(group, "/versions"));
        let versions: Vec<_> = versions.map(|version| text(version, "/groupVersion")).collect();
        for api_version in [&["v1"], &versions[..]].concat() {
            for route in self.routes(api_version).await? {
                let is_derived = matches!(&*route.kind, "Event" | "Endpoints");
                if route.is_namespaced && route.can_be_deleted && !is_derived {
                    let found = self.first_that_stays(&route, name, leaving).await?;
                    if found.is_some() {
                        return Ok(found);
                    }
                }
            }
        }
        Ok(None)
    }

    async fn first_of_definition(&self, live: &Json, leaving: &[String]) -> Result<Option<String>> {
        let served = items(live, "/spec/versions").iter().find(|version| version["served"] == true);
        let Some(served) = served else { return Ok(Some("whatever is stored of it".to_owned())) };
        let api_version = format!("{}/{}", text(live, "/spec/group"), text(served, "/name"));
        match self.route(&api_version, text(live, "/spec/names/kind")).await? {
            Some(route) => self.first_that_stays(&route, "", leaving).await,
            None => Ok(None),
        }
    }

    /// The first object at `route` that nobody has given up. `leaving` has the UIDs of those
    /// that will be.
    async fn first_that_stays(
        &self,
        route: &Route,
        namespace: &str,
        leaving: &[String],
    ) -> Result<Option<String>> {
        let (path, mut token) = (route.collection(namespace), Some(String::new()));
        while let Some(from) = token {
            let (page, next) = self.ask(|| self.api.page(&path, "", &from)).await?;
            for object in &page {
                let name = text(object, "/metadata/name");
                let is_automatic = matches!(
                    (&*route.kind, name),
                    ("ServiceAccount", "default") | ("ConfigMap", "kube-root-ca.crt")
                );
                let is_given_up = is_automatic
                    || is_leaving(object, leaving)
                    || self.follows_its_owners(object, namespace, leaving).await?;
                if !is_given_up {
                    return Ok(Some(format!("{} {name}", route.kind)));
                }
            }
            token = next;
        }
        Ok(None)
    }

    /// Whether `object` has owners, and each is gone, is leaving, or is in `namespace` and so is
    /// judged in its own turn.
    async fn follows_its_owners(
        &self,
        object: &Json,
        namespace: &str,
        leaving: &[String],
    ) -> Result<bool> {
        let owners = items(object, "/metadata/ownerReferences");
        if owners.is_empty() || namespace.is_empty() {
            return Ok(false);
        }
        for owner in owners {
            let address = Address {
                api_version: text(owner, "/apiVersion").to_owned(),
                kind: text(owner, "/kind").to_owned(),
                namespace: namespace.to_owned(),
                name: text(owner, "/name").to_owned(),
            };
            let route = self.route(&address.api_version, &address.kind).await?;
            let is_the_namespace = address.is("", "Namespace") && address.name == namespace;
            if is_the_namespace || route.is_some_and(|route| route.is_namespaced) {
                continue;
            }
            let stays_outside = |(_, live): (String, Json)| {
                uid(&live) == text(owner, "/uid")
                    && text(&live, "/metadata/namespace").is_empty()
                    && !is_leaving(&live, leaving)
            };
            if self.find(&address).await?.is_some_and(stays_outside) {
                return Ok(false);
            }
        }
        Ok(true)
    }
}

fn is_leaving(object: &Json, leaving: &[String]) -> bool {
    is_terminating(object) || leaving.iter().any(|each| each == uid(object))
}
