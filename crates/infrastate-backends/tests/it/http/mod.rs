//! The `http` client, against our own server and against one that answers as others do.

mod answers;
pub(crate) mod mock;
mod router;
mod settings;

use std::sync::Arc;

use bytes::Bytes;
use infrastate_model::StateQuery;
use infrastate_storage::{Key, Result, StateStorage};

async fn open(url: impl AsRef<str>) -> Result<Arc<dyn StateStorage>> {
    infrastate_backends::registry().open(url.as_ref()).await
}

fn key() -> Key {
    Key::state(StateQuery::new("shop", "prod").unwrap())
}

fn state(serial: u64) -> Bytes {
    format!(r#"{{"version": 4, "serial": {serial}, "lineage": "a"}}"#).into()
}
