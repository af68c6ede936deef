//! Acting as a service account.

use std::time::Duration;

use bytes::Bytes;
use http::{Request, Response};
use infrastate_storage::{Error, ErrorKind, Result};
use reqsign_core::time::Timestamp;
use reqsign_core::{Context, GrantCredential, HttpSend};
use reqsign_google::{
    Credential, ServiceAccountImpersonationGrant, ServiceAccountImpersonationGranter, Token,
};

use super::token_in;

#[derive(Debug)]
pub(super) struct Impersonation {
    pub(super) account: String,
    pub(super) delegates: Vec<String>,
    pub(super) endpoint: String,
}

impl Impersonation {
    pub(super) async fn token(&self, context: &Context, own: Token, scope: &str) -> Result<Token> {
        // `reqsign` wants to know the end of a token, which only Google does for a given one.
        let end = own.expires_at.unwrap_or_else(|| Timestamp::now() + Duration::from_secs(3600));
        let own = Credential::with_token(Token { expires_at: Some(end), ..own });
        let delegates = self.delegates.iter();
        let grant = ServiceAccountImpersonationGrant::new(&self.account, [scope]).with_delegates(
            delegates.map(|it| it.trim_start_matches("projects/-/serviceAccounts/")),
        );
        let redirect = Redirect { inner: context.clone(), endpoint: self.endpoint.clone() };
        let (granter, context) = (
            ServiceAccountImpersonationGranter::new(grant),
            context.clone().with_http_send(redirect),
        );
        token_in(granter.grant_credential(&context, &own, None).await.map(Some)).map_err(|cause| {
            let mut message = format!("cannot act as {}", self.account);
            if cause.kind() == ErrorKind::PermissionDenied {
                message += ", which takes the role roles/iam.serviceAccountTokenCreator on it";
            }
            Error::new(cause.kind(), message).with_source(cause)
        })
    }
}

/// `reqsign` knows only the public cloud's address.
#[derive(Debug)]
struct Redirect {
    inner: Context,
    endpoint: String,
}

impl HttpSend for Redirect {
    async fn http_send(
        &self,
        mut request: Request<Bytes>,
    ) -> reqsign_core::Result<Response<Bytes>> {
        let path = request.uri().path().trim_start_matches("/v1");
        *request.uri_mut() = (format!("{}{path}", self.endpoint).parse())
            .map_err(|_| reqsign_core::Error::config_invalid("the endpoint is no URL"))?;
        self.inner.http_send(request).await
    }
}
