//! What an `Authorization` header holds.

use axum::http::HeaderMap;
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use infrastate_storage::backend::Secret;

use crate::wire::only_header;

/// A Basic user name and password, or a Bearer token. `Debug` shows neither.
#[derive(Clone, Debug)]
pub struct Credentials {
    /// Hidden too, because some callers put their token here.
    user: Option<Secret>,
    secret: Secret,
}

impl Credentials {
    /// What OpenTofu and Terraform send.
    pub fn basic(user: impl Into<String>, password: impl Into<String>) -> Self {
        Self { user: Some(Secret::new(user)), secret: Secret::new(password) }
    }

    /// A token with no user name.
    pub fn bearer(token: impl Into<String>) -> Self {
        Self { user: None, secret: Secret::new(token) }
    }

    /// The Basic user name.
    pub fn user(&self) -> Option<&str> {
        self.user.as_ref().map(Secret::expose)
    }

    /// The Basic password or the Bearer token.
    pub fn secret(&self) -> &str {
        self.secret.expose()
    }

    pub(crate) fn from_headers(headers: &HeaderMap) -> Option<Self> {
        let (scheme, value) = only_header(headers, "authorization")?.split_once(' ')?;
        match scheme.to_ascii_lowercase().as_str() {
            "bearer" => Some(Self::bearer(value.trim())),
            "basic" => {
                let decoded = BASE64_STANDARD.decode(value.trim()).ok()?;
                let pair = Secret::new(String::from_utf8(decoded).ok()?);
                pair.expose().split_once(':').map(|(user, password)| Self::basic(user, password))
            }
            _ => None,
        }
    }
}
