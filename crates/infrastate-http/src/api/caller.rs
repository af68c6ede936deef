//! Puts a request before the authorizer.

use axum::http::StatusCode;
use axum::http::request::Parts;
use infrastate_storage::Key;

use crate::access::browser;
use crate::wire::refusal::Refusal;
use crate::{AccessRequest, Action, Authorizer, Credentials, Decision};

/// Whoever sent a request.
pub(super) struct Caller<'a> {
    authorizer: Option<&'a dyn Authorizer>,
    head: &'a Parts,
    credentials: Option<Credentials>,
}

impl<'a> Caller<'a> {
    /// With no `authorizer`, anyone on this machine may do anything.
    pub(super) fn new(
        authorizer: Option<&'a dyn Authorizer>,
        head: &'a Parts,
    ) -> Result<Self, Refusal> {
        let credentials = Credentials::from_headers(&head.headers);
        if authorizer.is_none() {
            browser::check_local(head)?;
        } else if credentials.as_ref().is_some_and(|sent| sent.user().is_some()) {
            browser::check_site(head)?;
        }
        Ok(Self { authorizer, head, credentials })
    }

    /// The operator's name, if the caller may go ahead.
    pub(super) async fn require(
        &self,
        request: AccessRequest<'_>,
    ) -> Result<Option<String>, Refusal> {
        let Some(authorizer) = self.authorizer else { return Ok(None) };
        let request = request.sent_with(self.head, self.credentials.as_ref());
        match authorizer.authorize(&request).await {
            Decision::Allow => Ok(None),
            Decision::AllowAs(name) => Ok(Some(name)),
            Decision::Unauthenticated => Err(Refusal::new(
                StatusCode::UNAUTHORIZED,
                "unauthenticated",
                "send a valid token, as a Bearer token or as a Basic password",
            )),
            Decision::Forbidden => Err(forbidden(&request)),
            Decision::Unavailable => Err(Refusal::unavailable("credentials cannot be checked now")),
        }
    }

    /// Whether to show `key` in a listing. An authorizer that cannot tell fails the whole of it.
    pub(super) async fn may(&self, action: Action, key: &Key) -> Result<bool, Refusal> {
        match self.require(AccessRequest::new(action, key)).await {
            Ok(_) => Ok(true),
            Err(refusal) if refusal.status() == StatusCode::FORBIDDEN => Ok(false),
            Err(refusal) => Err(refusal),
        }
    }
}

fn forbidden(request: &AccessRequest<'_>) -> Refusal {
    let target = match (request.key(), request.tenant()) {
        (Some(key), _) => key.to_string(),
        (None, Some(tenant)) => format!("the tenant {tenant:?}"),
        (None, None) => "what has no tenant; name yours in the parameter `tenant`".to_owned(),
    };
    Refusal::forbidden(format!("the caller may not {} {target}", request.action()))
}
