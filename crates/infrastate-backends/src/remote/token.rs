//! Bearer tokens, each kept until shortly before it expires.

use std::collections::HashMap;
use std::time::Duration;

use infrastate_storage::Result;
use infrastate_storage::backend::Secret;
use reqsign_core::time::Timestamp;
use tokio::sync::Mutex;

const MARGIN: Duration = Duration::from_secs(60);

#[derive(Debug)]
pub(crate) struct Token {
    pub(crate) secret: Secret,
    pub(crate) end: Option<Timestamp>,
}

#[derive(Debug, Default)]
pub(crate) struct Tokens(Mutex<HashMap<String, Token>>);

impl Tokens {
    /// The token for `audience`. Callers that come together share one `fetch`.
    pub(crate) async fn get(
        &self,
        audience: &str,
        fetch: impl Future<Output = Result<Token>>,
    ) -> Result<Secret> {
        let mut tokens = self.0.lock().await;
        let lasts = |token: &&Token| token.end.is_none_or(|end| end > Timestamp::now() + MARGIN);
        if let Some(token) = tokens.get(audience).filter(lasts) {
            return Ok(token.secret.clone());
        }
        let token = fetch.await?;
        let secret = token.secret.clone();
        tokens.insert(audience.to_owned(), token);
        Ok(secret)
    }
}
