//! Records as objects in any store of the `object_store` crate, version 0.14.

use async_trait::async_trait;
use bytes::Bytes;
use infrastate_storage::record::{self, Committed, Page, PageRequest, Record, RecordStore};
use infrastate_storage::{Error, ErrorKind, Result, Version};
use object_store::path::Path;

use crate::remote::config_error;
use crate::remote::objects::Objects;

/// No key has a `_`, so this is no record.
const PROBE: &str = "_probe";

/// A [`RecordStore`] with one object for each record.
#[derive(Clone, Debug)]
#[cfg_attr(not(feature = "object-store-014"), allow(unreachable_pub))]
pub struct ObjectRecords {
    objects: Objects,
    /// Empty, or ends in `/`.
    prefix: String,
}

#[cfg(feature = "object-store-014")]
impl ObjectRecords {
    /// Keeps records in the folder `prefix` of `store`, with the store's own timeouts and retries.
    ///
    /// It first tries the store's conditional puts on an object of its own, and fails with
    /// [`ErrorKind::Unsupported`] if they do not work.
    ///
    /// ```
    /// use std::sync::Arc;
    ///
    /// use infrastate_backends::objects::ObjectRecords;
    /// use infrastate_storage::Engine;
    /// use object_store::memory::InMemory;
    ///
    /// # #[tokio::main(flavor = "current_thread")]
    /// # async fn main() -> infrastate_storage::Result<()> {
    /// let storage = Engine::new(ObjectRecords::open(Arc::new(InMemory::new()), "states").await?);
    /// # Ok(()) }
    /// ```
    pub async fn open(
        store: std::sync::Arc<dyn object_store::ObjectStore>,
        prefix: &str,
    ) -> Result<Self> {
        let name = format!("the object store {store}");
        Self::connect(Objects::new(store, name), prefix, false).await
    }

    /// Like [`open`](Self::open), but it writes nothing and so cannot try the conditional puts. Wrap
    /// the engine in [`ReadOnly`](infrastate_storage::ReadOnly).
    ///
    /// Fails if the folder cannot be listed.
    pub async fn open_for_reading(
        store: std::sync::Arc<dyn object_store::ObjectStore>,
        prefix: &str,
    ) -> Result<Self> {
        let name = format!("the object store {store}");
        Self::connect(Objects::new(store, name), prefix, true).await
    }
}

impl ObjectRecords {
    pub(crate) async fn connect(objects: Objects, prefix: &str, read_only: bool) -> Result<Self> {
        // S3's keys end at 1,024 bytes, and ours take up to 128.
        const LONGEST_PREFIX: usize = 895;
        let folder = Path::parse(prefix)
            .map_err(|cause| config_error("the prefix is wrong").with_source(cause))?;
        let prefix = match folder.as_ref().len() {
            0 => String::new(),
            1..=LONGEST_PREFIX => format!("{folder}/"),
            _ => return Err(config_error(format!("the prefix is over {LONGEST_PREFIX} bytes"))),
        };
        let store = Self { objects, prefix };
        let probe = store.path(PROBE)?;
        if read_only {
            store.objects.check_reachable(&probe).await?;
        } else {
            store.objects.check_conditional_puts(&probe).await?;
        }
        Ok(store)
    }

    fn path(&self, key: &str) -> Result<Path> {
        Path::parse(format!("{}{key}", self.prefix))
            .map_err(|_| Error::new(ErrorKind::InvalidInput, format!("{key:?} is no record key")))
    }
}

#[async_trait]
impl RecordStore for ObjectRecords {
    async fn get(&self, key: &str) -> Result<Option<Record>> {
        self.objects.get(&self.path(key)?).await
    }

    async fn put(&self, key: &str, value: Bytes, expected: Option<&Version>) -> Result<bool> {
        self.objects.put(&self.path(key)?, value, expected).await
    }

    async fn commit(
        &self,
        creates: &[(String, Bytes)],
        key: &str,
        value: Bytes,
        expected: Option<&Version>,
    ) -> Result<Committed> {
        record::create_all(self, creates).await?;
        self.objects.commit(&self.path(key)?, value, expected).await
    }

    async fn delete(&self, key: &str) -> Result<()> {
        self.objects.delete(&self.path(key)?).await
    }

    /// All in one page: not every store lists in order, so a key cannot serve as a cursor.
    async fn list(&self, request: &PageRequest) -> Result<Page> {
        let paths = self.objects.list(&self.path(request.prefix())?).await?;
        let keys = paths.iter().filter_map(|path| path.as_ref().strip_prefix(&self.prefix));
        // Consoles make an empty object for a folder, which is listed under the folder's name.
        Ok(Page::from_keys(keys.filter(|key| key.starts_with(request.prefix())).map(Into::into)))
    }
}
