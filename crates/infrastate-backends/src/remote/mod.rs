//! What the backends that talk to a server share.

#[cfg(feature = "api-client")]
#[allow(dead_code, unused_imports, reason = "which callers are built depends on the features")]
pub(crate) mod api;
#[cfg(feature = "aws-auth")]
#[allow(dead_code, unused_imports, reason = "which callers are built depends on the features")]
pub(crate) mod aws;
#[cfg(feature = "tofu-azurerm")]
pub(crate) mod azure;
#[cfg(any(feature = "tofu-azurerm", feature = "tofu-gcs"))]
pub(crate) mod customer_key;
#[cfg(feature = "tofu-gcs")]
pub(crate) mod google;
#[cfg(any(feature = "http", feature = "server-client", feature = "tofu-consul"))]
pub(crate) mod gzip;
#[cfg(any(feature = "api-client", feature = "http", feature = "s3", feature = "server-client"))]
pub(crate) mod http;
#[cfg(any(feature = "tofu-azurerm", feature = "tofu-consul"))]
pub(crate) mod lock_document;
#[cfg(any(feature = "object-store-014", feature = "s3"))]
#[allow(dead_code, reason = "which callers are built depends on the features")]
pub(crate) mod objects;
#[cfg(any(feature = "postgres", feature = "tofu-pg"))]
pub(crate) mod pg;
#[cfg(any(feature = "mysql", feature = "postgres", feature = "tofu-pg"))]
pub(crate) mod pool;
#[cfg(feature = "s3")]
pub(crate) mod s3;
#[cfg(feature = "reqsign-4")]
#[allow(dead_code, reason = "which callers are built depends on the features")]
pub(crate) mod signing;
#[cfg(any(feature = "mysql", feature = "postgres", feature = "tofu-pg"))]
pub(crate) mod sql;
#[cfg(feature = "reqsign-4")]
#[allow(dead_code, reason = "which callers are built depends on the features")]
pub(crate) mod surroundings;
#[cfg(feature = "rustls-023")]
pub(crate) mod timeouts;
#[cfg(feature = "rustls-023")]
pub(crate) mod tls;
#[cfg(any(feature = "tofu-azurerm", feature = "tofu-gcs"))]
mod token;

use std::error::Error as StdError;
use std::time::Duration;

use infrastate_storage::task::Backoff;
use infrastate_storage::{Error, ErrorKind, Result};
use tokio::time::Instant;

/// A server that lets requests time out is not given a second chance while opening.
const PATIENCE: Duration = Duration::from_secs(2);

/// An error of the kind [`ErrorKind::Config`].
pub fn config_error(message: impl Into<String>) -> Error {
    Error::new(ErrorKind::Config, message)
}

/// The error for a store whose `fault` would give every client every lock.
#[cfg(any(feature = "object-store-014", feature = "s3", feature = "tofu-s3"))]
pub(crate) fn ignores_conditions(fault: &str) -> Error {
    Error::new(ErrorKind::Unsupported, format!("{fault}; locks need conditional puts that work"))
}

/// The environment variable `name`, unless it is empty.
#[allow(dead_code, reason = "which callers are built depends on the features")]
pub(crate) fn variable(name: &str) -> Option<String> {
    std::env::var(name).ok().filter(|value| !value.is_empty())
}

#[allow(dead_code, reason = "which callers are built depends on the features")]
pub(crate) fn random() -> Result<u64> {
    getrandom::u64().map_err(|cause| {
        Error::new(ErrorKind::Other, format!("the system gives no random bytes: {cause}"))
    })
}

/// The host and port of `url` as the attribute `name`. Fails with `rule` if the URL names more.
#[cfg(any(feature = "tofu-consul", feature = "tofu-tfe"))]
pub(crate) fn server_attribute(
    url: &infrastate_storage::backend::BackendUrl,
    name: &str,
    rule: &str,
) -> Result<Vec<(String, String)>> {
    let server = url.server()?;
    if server.user.is_some() || server.password.is_some() || server.path.is_some() {
        return Err(config_error(rule));
    }
    let address = url.location().trim_end_matches('/').to_owned();
    Ok(server.host.map(|_| (name.to_owned(), address)).into_iter().collect())
}

/// The MD5 of `bytes` in lower-case hex, as the clients write it.
#[cfg(any(feature = "tofu-consul", feature = "tofu-s3", feature = "tofu-tfe"))]
pub(crate) async fn md5_hex(bytes: bytes::Bytes) -> Result<String> {
    use md5::{Digest, Md5};
    let size = bytes.len() as u64;
    let hex = move || Ok(format!("{:032x}", u128::from_be_bytes(Md5::digest(bytes).into())));
    infrastate_storage::task::compute(size, hex).await
}

/// Rides out a short outage while a store is opened, when there is no engine yet to try again.
pub async fn retry_while_opening<T, F: Future<Output = Result<T>>>(
    mut attempt: impl FnMut() -> F,
) -> Result<T> {
    let (start, mut outage) = (Instant::now(), Backoff::outage());
    loop {
        match attempt().await {
            Err(error)
                if error.is_retryable() && start.elapsed() < PATIENCE && outage.pause().await => {}
            result => return result,
        }
    }
}

/// `error` and all beneath it, including what an I/O error wraps, which `source` skips.
fn causes<'a>(
    error: &'a (dyn StdError + 'static),
) -> impl Iterator<Item = &'a (dyn StdError + 'static)> {
    std::iter::successors(Some(error), |&error| match error.downcast_ref::<std::io::Error>() {
        Some(error) => error.get_ref().map(|inner| inner as _),
        None => error.source(),
    })
}

/// The first `T` among `error` and its causes.
pub fn find_cause<'a, T: StdError + 'static>(error: &'a (dyn StdError + 'static)) -> Option<&'a T> {
    causes(error).find_map(|cause| cause.downcast_ref())
}

/// The text of the deepest cause. Drivers bury it under "error sending request" and the like.
pub fn root_cause(error: &(dyn StdError + 'static)) -> String {
    causes(error).last().unwrap_or(error).to_string()
}
