//! The backend type `http`.

use infrastate_storage::Result;

use super::{Block, Place};
use crate::directory::refusal;
use crate::names::DEFAULT_WORKSPACE;

/// Each has the variable `TF_HTTP_` and its name.
const HTTP_SETTINGS: [&str; 14] = [
    "address",
    "client_ca_certificate_pem",
    "client_certificate_pem",
    "client_private_key_pem",
    "lock_address",
    "lock_method",
    "password",
    "retry_max",
    "retry_wait_max",
    "retry_wait_min",
    "unlock_address",
    "unlock_method",
    "update_method",
    "username",
];

/// The most that our backend takes. The clients take any number.
const CEILINGS: [(&str, u16); 3] =
    [("retry_max", u8::MAX as u16), ("retry_wait_max", u16::MAX), ("retry_wait_min", u16::MAX)];

pub(super) fn map(block: &mut Block<'_>) -> Result<Place> {
    if block.workspace != DEFAULT_WORKSPACE {
        return Err(refusal(format!("its http backend has no workspace {:?}", block.workspace)));
    }
    block.fill_by_prefix("TF_HTTP_", &HTTP_SETTINGS);
    for name in ["address", "lock_address", "unlock_address"] {
        if let Some(address) = block.text(name) {
            block.set(name, literal(&address));
        }
    }
    for (name, ceiling) in CEILINGS {
        let given = block.settings.get(name).and_then(|value| match value.as_str() {
            Some(text) => text.parse().ok(),
            None => value.as_i64(),
        });
        if let Some(given) = given {
            block.set(name, given.clamp(0, ceiling.into()));
        }
    }
    let is_plain = block.required("address")?.to_ascii_lowercase().starts_with("http:");
    Ok(Place::new(if is_plain { "http" } else { "https" }, DEFAULT_WORKSPACE))
}

/// `address` as the clients send it: braces are no places for names, and a fragment is dropped.
fn literal(address: &str) -> String {
    let sent = address.split_once('#').map_or(address, |(sent, _)| sent);
    sent.replace('{', "%7B").replace('}', "%7D")
}
