//! The copy of the checkpoint that Pulumi keeps after each update.

use chrono::DateTime;
use infrastate_storage::in_place::{KeptVersion, Stored};
use infrastate_storage::{Key, Result};

use super::Pulumi;
use super::stacks::ENDINGS;
use super::store::File;

impl Pulumi {
    /// The updates, and then the current checkpoint if it is not that of the last update: an import,
    /// an edit and an update that has not ended leave no copy.
    pub(super) async fn updates(&self, key: &Key) -> Result<Vec<KeptVersion>> {
        let place = self.place(key).await?;
        let files = self.store.list(&place.history()).await?.files;
        let mut copies: Vec<File> = files.into_iter().filter_map(as_copy).collect();
        copies.sort_by_key(|copy| copy.time);
        let Some(current) = self.load_stack(key).await? else { return Ok(Vec::new()) };
        let is_copied = match copies.last() {
            Some(last) => (self.load_update(key, &last.name).await)
                .is_ok_and(|copy| copy.is_some_and(|copy| copy.bytes() == current.bytes())),
            None => false,
        };
        if !is_copied && let Some(file) = self.current(&place).await? {
            copies.push(File { name: id_of_current(&file), ..file });
        }
        // A size of 0 would stand for a removal.
        let kept = |it: File| KeptVersion::new(it.name, it.time, it.size.max(1)).with_no_serial();
        Ok(copies.into_iter().map(kept).collect())
    }

    pub(super) async fn load_update(&self, key: &Key, id: &str) -> Result<Option<Stored>> {
        let place = self.place(key).await?;
        if !id.starts_with('/') {
            return self.load_file(&format!("{}/{id}", place.history())).await;
        }
        let stored = self.load_stack(key).await?;
        let is_unchanged = self.current(&place).await?.is_some_and(|it| id_of_current(&it) == id);
        Ok(stored.filter(|_| is_unchanged))
    }
}

/// No file's name has a slash, so this is the ID of no copy.
fn id_of_current(file: &File) -> String {
    format!("/{} {}", file.time.to_rfc3339(), file.size)
}

/// `STACK-NANOSECONDS.checkpoint.json`, with the time in its name. Copying a backend keeps that.
fn as_copy(file: File) -> Option<File> {
    let stem = ENDINGS.iter().find_map(|ending| file.name.strip_suffix(ending))?;
    let (_, nanoseconds) = stem.strip_suffix(".checkpoint")?.rsplit_once('-')?;
    Some(File { time: DateTime::from_timestamp_nanos(nanoseconds.parse().ok()?), ..file })
}
