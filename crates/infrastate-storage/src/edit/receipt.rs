//! The file that shows that a migration has run on a state which keeps no history.

use std::fs;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::backup;
use crate::task::blocking;
use crate::{Error, Result};

/// It holds no address and no attribute.
#[derive(Serialize, Deserialize)]
pub(super) struct Receipt {
    /// `None` until a new state has been written.
    pub(super) lineage: Option<String>,
    /// A hash of the resources that the migration found.
    pub(super) before: Option<String>,
    pub(super) finished: bool,
}

impl Receipt {
    /// The receipt at `path`, unless it is of a state with another lineage.
    pub(super) async fn read(path: PathBuf, lineage: Option<&str>) -> Option<Self> {
        let bytes = blocking(move || Ok(fs::read(path).ok())).await.ok().flatten()?;
        let receipt: Self = serde_json::from_slice(&bytes).ok()?;
        let is_ours = receipt.lineage.as_deref().zip(lineage).is_none_or(|(a, b)| a == b);
        is_ours.then_some(receipt)
    }

    pub(super) async fn write(self, path: PathBuf) -> Result<()> {
        blocking(move || {
            let bytes = serde_json::to_vec(&self).map_err(std::io::Error::from);
            bytes.and_then(|bytes| backup::put(&path, &bytes)).map_err(|cause| {
                Error::io(format!("cannot write the receipt {}", path.display()), cause)
            })
        })
        .await
    }
}
