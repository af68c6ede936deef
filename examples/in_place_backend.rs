//! An in-place backend: a folder of `PROJECT.STACK.tfstate` files, each with its `.lock` file.

use std::{fs, io::Write as _, path::PathBuf};

use infrastate::storage::in_place::{Claim, InPlace, Layout, Stored};
use infrastate::storage::{Bytes, Capabilities, Capability::*, Holder, Limits, Result};
use infrastate::storage::{async_trait, conformance::StorageKit, task};
use infrastate::{Error, ErrorKind, Key, Lock};

#[derive(Debug)]
struct Folder(PathBuf);
type Content = Option<Bytes>;
type Held<'a> = Option<Claim<'a, ()>>;

impl Folder {
    /// Stores `new` in a file of `key` if that holds `old`, as one step. Returns what it held.
    async fn swap(&self, key: &Key, suffix: &str, old: Content, new: Content) -> Result<Content> {
        let name = format!("{}.{}.{suffix}", key.query().project(), key.query().stack());
        let (path, file) = (self.0.clone(), self.0.join(name));
        let swap = move || {
            let folder = fs::File::open(&path).and_then(|it| it.lock().map(|()| it))?;
            let found = file.try_exists()?.then(|| fs::read(&file)).transpose()?.map(Bytes::from);
            match new {
                _ if found != old || found == new => return Ok(found),
                None => fs::remove_file(&file)?,
                Some(new) => {
                    let mut whole = tempfile::NamedTempFile::new_in(&path)?;
                    whole.write_all(&new).and_then(|()| whole.as_file().sync_all())?;
                    whole.persist(&file)?;
                }
            }
            folder.sync_all().map(|()| found)
        };
        task::blocking(|| swap().map_err(|cause| Error::io("cannot use the folder", cause))).await
    }
}

#[async_trait]
impl Layout for Folder {
    type LockHandle = ();

    fn capabilities(&self) -> Capabilities {
        [Write, Locks, LockHolder, DurableLocks, AtomicPreconditions].into_iter().collect()
    }

    fn check_names(&self, key: &Key) -> Result<()> {
        let names = [key.query().project(), key.query().stack()].concat();
        let is_plain = names.bytes().all(|it| matches!(it, b'a'..=b'z' | b'0'..=b'9' | b'-'));
        let refusal = Error::new(ErrorKind::InvalidInput, "names take up to 200 of a-z, 0-9 and -");
        if is_plain && names.len() <= 200 { Ok(()) } else { Err(refusal) }
    }

    async fn load(&self, key: &Key, _: Held<'_>) -> Result<Option<Stored>> {
        Ok(self.swap(key, "tfstate", None, None).await?.map(Stored::new))
    }

    async fn replace(
        &self,
        key: &Key,
        old: Option<&Stored>,
        new: Content,
        _: Held<'_>,
    ) -> Result<bool> {
        let old = old.map(|old| old.bytes().clone());
        Ok(self.swap(key, "tfstate", old.clone(), new).await? == old)
    }

    async fn acquire(&self, key: &Key, lock: &Lock) -> Result<()> {
        let found = self.swap(key, "lock", None, Some(lock.to_json().into())).await?;
        found.map_or(Ok(()), |found| Err(Error::locked(key, holder(found))))
    }

    async fn release(&self, key: &Key, lock_id: &str, _: Option<()>) -> Result<bool> {
        let found = self.swap(key, "lock", None, None).await?;
        match found.clone().map(holder) {
            Some(other) if other.id() != Some(lock_id) => Err(Error::locked(key, other)),
            Some(_) => Ok(self.swap(key, "lock", found.clone(), None).await? == found),
            None => Ok(false),
        }
    }

    async fn holder(&self, key: &Key) -> Result<Option<Holder>> {
        Ok(self.swap(key, "lock", None, None).await?.map(holder))
    }
}

fn holder(lock_file: Bytes) -> Holder {
    Lock::from_bytes(lock_file).map_or(Holder::unknown(), Holder::new)
}

#[cfg_attr(not(test), tokio::main)]
#[cfg_attr(test, tokio::test)]
async fn main() {
    let folder = tempfile::tempdir().expect("a temporary folder");
    let storage = InPlace::new(Folder(folder.path().into()), Limits::new());
    StorageKit::for_layout(storage).run().await.assert_passed();
}
