//! Listing and reading the versions that the store keeps.

use std::fmt;

use futures_util::{StreamExt, TryStreamExt, stream};
use serde::Deserializer;
use serde::de::{IgnoredAny, MapAccess, Visitor};

use super::read::{Examined, patiently};
use super::versions::{self, KeptVersion};
use super::{Layout, Shared};
use crate::{Document, Error, ErrorKind, HistoryOptions, Key, Result, Revision, Version};

/// The clients put the serial and the lineage well within this many bytes of a state's start.
const START: u64 = 4096;
const LOADS_AT_ONCE: usize = 8;

impl<L: Layout> Shared<L> {
    pub(super) async fn history(
        &self,
        key: &Key,
        options: HistoryOptions,
    ) -> Result<Vec<Revision>> {
        let mut kept = self.versions(key).await?;
        let newest = kept.last().map(|(number, _)| *number);
        kept.retain(|(number, _)| options.before().is_none_or(|before| *number < before));
        let limit = options.limit().and_then(|limit| usize::try_from(limit).ok());
        kept.drain(..kept.len().saturating_sub(limit.unwrap_or(usize::MAX)));
        let describe = |(number, version): (u64, KeptVersion)| async move {
            let revision = self.describe(key, &version, Some(number) == newest).await?;
            Ok::<_, Error>(revision.map(|revision| placed(revision, number, &version)))
        };
        let found = stream::iter(kept).map(describe).buffered(LOADS_AT_ONCE);
        Ok(found.try_collect::<Vec<_>>().await?.into_iter().flatten().collect())
    }

    pub(super) async fn read_revision(&self, key: &Key, number: u64) -> Result<Option<Document>> {
        let gone = || {
            let message = format!("the store keeps no revision {number}; the history has the rest");
            Error::new(ErrorKind::NotFound, message)
        };
        let kept = self.versions(key).await?;
        let version = versions::find(&kept, number).ok_or_else(gone)?;
        if version.is_removal() {
            return Ok(None);
        }
        let Examined { stored, revision, .. } =
            self.examine(key, version).await?.ok_or_else(gone)?;
        match stored.damage {
            Some(damage) => Err(damage),
            None => Ok(Some(Document::new(stored.bytes, placed(revision, number, version)))),
        }
    }

    async fn versions(&self, key: &Key) -> Result<Vec<(u64, KeptVersion)>> {
        patiently(|| self.layout.versions(key)).await.map(versions::numbered)
    }

    async fn examine(&self, key: &Key, version: &KeptVersion) -> Result<Option<Examined>> {
        Examined::of(key, patiently(|| self.layout.load_version(key, version, None)).await?).await
    }

    /// `None` if the version has gone since it was listed.
    async fn describe(
        &self,
        key: &Key,
        version: &KeptVersion,
        is_newest: bool,
    ) -> Result<Option<Revision>> {
        let token = Version::new(version.id());
        if version.is_removal() {
            return Ok(Some(Revision::removal(token)));
        }
        let listed = Revision::new(token, version.size);
        if version.has_no_serial && !is_newest {
            return Ok(Some(listed));
        }
        let described = async {
            // The newest is read whole, since its hash serves as a precondition.
            let mut serial = version.serial.clone().filter(|_| !is_newest);
            if serial.is_none() && !is_newest && version.size > START {
                let start = patiently(|| self.layout.load_version(key, version, Some(START)));
                serial = start.await?.and_then(|start| serial_in(&start.bytes));
            }
            Ok::<_, Error>(match serial {
                Some((serial, lineage)) => Some(listed.clone().with_outline(serial, lineage)),
                None => self.examine(key, version).await?.map(|found| found.revision),
            })
        };
        match described.await {
            Err(error) if matches!(error.kind(), ErrorKind::Damaged | ErrorKind::TooLarge) => {
                Ok(Some(listed))
            }
            result => result,
        }
    }
}

fn placed(revision: Revision, number: u64, version: &KeptVersion) -> Revision {
    let revision = revision.with_number(number).with_time(version.time);
    version.operator.iter().fold(revision, Revision::with_operator)
}

/// The serial and the lineage, if both are in this start of a state.
fn serial_in(start: &[u8]) -> Option<(u64, Option<String>)> {
    let mut found = Start::default();
    // The text is cut off, so this fails after it has seen what there is.
    let _ = serde_json::Deserializer::from_slice(start).deserialize_map(&mut found);
    Some((found.serial?, Some(found.lineage?)))
}

#[derive(Default)]
struct Start {
    serial: Option<u64>,
    lineage: Option<String>,
}

impl<'de> Visitor<'de> for &mut Start {
    type Value = ();

    fn expecting(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("a state")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut fields: A) -> Result<(), A::Error> {
        let mut serial = None;
        while let Some(name) = fields.next_key::<String>()? {
            // Only a name that follows shows that the number was not cut short.
            self.serial = serial;
            match name.as_str() {
                "serial" => serial = Some(fields.next_value()?),
                "lineage" => self.lineage = Some(fields.next_value()?),
                _ => drop(fields.next_value::<IgnoredAny>()?),
            }
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_start_of_a_state_gives_a_wrong_serial() {
        let state = br#"{"lineage": "a", "x": {"serial": 1}, "serial": 1234, "outputs": {}}"#;
        let found: Vec<_> = (0..state.len()).filter_map(|end| serial_in(&state[..end])).collect();
        assert!(!found.is_empty());
        assert!(found.iter().all(|found| *found == (1234, Some("a".to_owned()))), "{found:?}");
    }
}
