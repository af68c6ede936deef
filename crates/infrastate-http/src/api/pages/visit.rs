//! One request for a page.

use axum::http::StatusCode;
use infrastate_storage::{Capability, ListOptions, Listed};

use super::subject::Subject;
use crate::Action;
use crate::api::StateApi;
use crate::api::caller::Caller;
use crate::wire::address::Parameters;
use crate::wire::refusal::Refusal;

pub(super) struct Visit<'a> {
    pub(super) api: &'a StateApi,
    pub(super) caller: &'a Caller<'a>,
    pub(super) parameters: Parameters,
}

impl Visit<'_> {
    /// A form sends its empty fields too, so an empty parameter is an absent one.
    pub(super) fn text(&self, name: &str) -> Option<&str> {
        self.parameters.get(name).filter(|text| !text.is_empty())
    }

    pub(super) fn number(&self, name: &str) -> Result<Option<u64>, Refusal> {
        self.text(name).map_or(Ok(None), |_| self.parameters.typed(name, "a whole number"))
    }

    pub(super) fn page(&self) -> Result<usize, Refusal> {
        Ok(usize::try_from(self.number("page")?.unwrap_or(1)).unwrap_or(usize::MAX))
    }

    pub(super) fn address(&self) -> Result<String, Refusal> {
        let missing = || Refusal::bad_request("the parameter `address` is missing");
        self.parameters.get("address").map(str::to_owned).ok_or_else(missing)
    }

    pub(super) fn has_history(&self) -> bool {
        let capabilities = self.api.storage.capabilities();
        capabilities.has(Capability::History) || capabilities.has(Capability::NativeHistory)
    }

    /// The states that the visitor may read, in order, and how many more are unreadable.
    pub(super) async fn listing(&self, removed: bool) -> Result<(Vec<Listed>, usize), Refusal> {
        let mut options = ListOptions::new().with_removed(removed);
        if let Some(tenant) = self.tenant().await {
            options = options.with_tenant(Some(&tenant));
        }
        let listing = self.caller.list(options).await?;
        Ok((listing.entries, listing.unreadable.len() + listing.unnamed as usize))
    }

    /// The tenant that the query names, or else the only one that the token has.
    pub(super) async fn tenant(&self) -> Option<String> {
        match (self.text("tenant"), self.caller.tenants(None).await.as_slice()) {
            (Some(named), _) => Some(named.to_owned()),
            (None, [only]) => only.clone(),
            (None, _) => None,
        }
    }

    /// A listing of all tenants is empty, and no refusal, for a visitor who may list none.
    pub(super) async fn may_list(&self) -> bool {
        for tenant in self.caller.tenants(None).await {
            if self.caller.authorize_listing(tenant.as_deref()).await.is_ok() {
                return true;
            }
        }
        false
    }

    /// The state that the query names, if the visitor may do at least `least` to it.
    pub(super) async fn subject(&self, least: Action) -> Result<Subject<'_>, Refusal> {
        let [project, stack] = ["project", "stack"].map(|it| self.text(it).unwrap_or_default());
        let key = self.caller.key(project, stack, self.text("tenant"), self.text("cluster"))?;
        let revision = self.number("revision")?;
        let reads_all = match self.caller.authorize(Action::Read, &key).await {
            Ok(_) => true,
            Err(refusal)
                if refusal.status() == StatusCode::FORBIDDEN
                    && least == Action::ReadOutputs
                    && revision.is_none() =>
            {
                self.caller.authorize(least, &key).await?;
                false
            }
            Err(refusal) => return Err(refusal),
        };
        Ok(Subject { visit: self, key, revision, reads_all })
    }
}
