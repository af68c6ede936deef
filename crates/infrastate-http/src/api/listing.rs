//! The part of a listing that a caller may see, for every family of routes.

use futures_util::StreamExt;
use infrastate_storage::{Error, ErrorKind, Key, ListOptions, Listed};

use super::caller::{Caller, is_allowed};
use super::health;
use crate::bounds::read_memory::Reservation;
use crate::wire::address::pinned;
use crate::wire::refusal::Refusal;
use crate::{AccessRequest, Action};

#[derive(Default)]
pub(crate) struct Listing {
    /// Sorted by key.
    pub(crate) entries: Vec<Listed>,
    /// The entries that are damaged, sealed with an unknown key, or of a later format.
    pub(crate) unreadable: Vec<Error>,
    /// How many more have lost their names, and so may be anyone's.
    pub(crate) unnamed: u64,
}

impl Caller<'_> {
    /// Options that name no tenant give every tenant that the caller may list.
    pub(crate) async fn list(&self, options: ListOptions) -> Result<Listing, Refusal> {
        Ok(self.list_reserved(options).await?.0)
    }

    /// [`list`](Self::list), and the reservation that it was made under, to attach to the answer.
    pub(crate) async fn list_reserved(
        &self,
        options: ListOptions,
    ) -> Result<(Listing, Reservation), Refusal> {
        let options = self.pin(options)?;
        match options.tenant() {
            Some(tenant) => self.authorize_listing(tenant).await?,
            None => self.authenticate().await?,
        }
        let reservation = self.reserve_report(options.tenant().flatten()).await?;
        let spans_tenants = options.tenant().is_none();
        let (mut entries, mut listing) = (self.api.storage.list(options), Listing::default());
        let mut unnamed = None;
        while let Some(entry) = entries.next().await {
            match entry {
                Ok(it) if self.may_see(it.key(), spans_tenants).await? => listing.entries.push(it),
                Ok(_) => {}
                Err(error) if concerns_one_entry(error.kind()) => {
                    tracing::error!("{error}");
                    let Some(key) = error.key() else {
                        (listing.unnamed, unnamed) = (listing.unnamed + 1, Some(error));
                        continue;
                    };
                    if self.may_see(key, spans_tenants).await? {
                        listing.unreadable.push(error);
                    }
                }
                Err(error) => return Err(error.into()),
            }
        }
        // A store that is gone as a whole fails as one damaged entry does, and must not look empty.
        if let Some(error) = unnamed
            && !health::answers(&*self.api.storage).await
        {
            return Err(error.into());
        }
        listing.entries.sort_by(|a, b| a.key().cmp(b.key()));
        Ok((listing, reservation))
    }

    fn pin(&self, mut options: ListOptions) -> Result<ListOptions, Refusal> {
        if options.tenant() == Some(Some("")) {
            return Err(Refusal::bad_request("the tenant name is empty"));
        }
        if let Some(only) = self.api.tenant.as_deref() {
            pinned("tenant", options.tenant().flatten(), Some(only))?;
            options = options.with_tenant(Some(only));
        }
        if let Some(only) = self.api.cluster.as_deref() {
            pinned("cluster", options.cluster(), Some(only))?;
            options = options.with_cluster(only);
        }
        Ok(options)
    }

    async fn may_see(&self, key: &Key, spans_tenants: bool) -> Result<bool, Refusal> {
        let tenant = AccessRequest::listing(key.query().tenant());
        Ok((!spans_tenants || is_allowed(self.ask(tenant).await)?)
            && is_allowed(self.ask(AccessRequest::new(Action::Read, key)).await)?)
    }
}

fn concerns_one_entry(kind: ErrorKind) -> bool {
    use ErrorKind::*;
    matches!(kind, Damaged | InvalidInput | InvalidState | MissingKey | NewerFormat | TooLarge)
}
