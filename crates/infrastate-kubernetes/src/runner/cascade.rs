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
        let stays = |object: &&Json| {
            let is_automatic = matches!(
                (&*route.kind, text(object, "/metadata/name")),
                ("ServiceAccount", "default") | ("ConfigMap", "kube-root-ca.crt")
            );
            // Within a namespace, an object with an owner stays only if the topmost owner does.
            let has_owner = !items(object, "/metadata/ownerReferences").is_empty();
            let is_leaving = leaving.iter().any(|each| each == uid(object));
            !(is_automatic
                || is_leaving
                || is_terminating(object)
                || (has_owner && !namespace.is_empty()))
        };
        let (path, mut token) = (route.collection(namespace), Some(String::new()));
        while let Some(from) = token {
            let (page, next) = self.ask(|| self.api.page(&path, "", &from)).await?;
            if let Some(object) = page.iter().find(stays) {
                return Ok(Some(format!("{} {}", route.kind, text(object, "/metadata/name"))));
            }
            token = next;
        }
        Ok(None)
    }
}
