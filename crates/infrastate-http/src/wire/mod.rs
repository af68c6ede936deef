//! Reading requests and writing answers, whatever the route.

pub(crate) mod address;
pub(crate) mod body;
pub(crate) mod held;
pub(crate) mod pace;
pub(crate) mod refusal;
pub(crate) mod reply;
pub(crate) mod table;

use axum::http::HeaderMap;

/// A repeated header counts as absent, since a proxy in front may have judged another copy.
pub(crate) fn only_header<'a>(headers: &'a HeaderMap, name: &str) -> Option<&'a str> {
    let mut values = headers.get_all(name).into_iter();
    values.next().filter(|_| values.next().is_none())?.to_str().ok()
}
