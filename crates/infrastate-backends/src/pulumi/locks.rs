//! Pulumi's lock: any file in the stack's folder of locks.
//!
//! Whoever wants it lists the folder, writes a file of their own, lists again, and withdraws if
//! another is there. Two who come at once may both withdraw, but never both stay.

use chrono::{DateTime, Utc};
use infrastate_model::Lock;
use infrastate_storage::{Error, ErrorKind, Holder, Key, Result, Version};
use serde::{Deserialize, Serialize};

use super::Pulumi;
use super::stacks::Place;
use super::store::File;

/// Pulumi shows the first four to whoever it turns away, and ignores the last.
#[derive(Deserialize, Serialize)]
struct LockFile {
    pid: i64,
    username: String,
    hostname: String,
    timestamp: DateTime<Utc>,
    /// The text of our own lock document.
    #[serde(default)]
    infrastate: Option<String>,
}

pub(super) struct Found {
    path: String,
    pub(super) holder: Holder,
}

impl Pulumi {
    /// The locks of a stack, oldest first.
    pub(super) async fn locks(&self, place: &Place<'_>) -> Result<Vec<Found>> {
        let (folder, mut found) = (place.locks(), Vec::new());
        let mut files = self.store.list(&folder).await?.files;
        files.sort_by_key(|file| file.time);
        for file in files {
            let path = format!("{folder}/{}", file.name);
            // Quoting makes our document longer.
            let limit = self.limits.lock_size().saturating_mul(4);
            let content = match self.store.get(&path, limit).await {
                Err(error) if error.kind() == ErrorKind::TooLarge => Some(Default::default()),
                content => content?,
            };
            let holder = content.map(|content| Holder::new(lock_in(&file, &content)));
            found.extend(holder.map(|holder| Found { path, holder }));
        }
        Ok(found)
    }

    pub(super) async fn take_lock(&self, key: &Key, lock: &Lock) -> Result<()> {
        let place = self.place(key).await?;
        // A lock under a mistyped name would keep nobody out.
        if self.current(&place).await?.is_none() {
            return Err(Error::new(ErrorKind::NotFound, "Pulumi has no such stack to lock"));
        }
        // An ID can be any text, and a file's name cannot.
        let name = Version::of_content(lock.id().as_bytes());
        let path = format!("{}/infrastate-{:.32}.json", place.locks(), name.as_str());
        let mut found = self.locks(&place).await?;
        // Our own file proves nothing while another is beside it.
        found.sort_by_key(|it| it.path == path);
        if let Some(first) = found.into_iter().next() {
            return Err(Error::locked(key, first.holder));
        }
        let attempt = async {
            self.store.create(&path, content_of(lock).into()).await?;
            self.check_alone(key, &place, &path).await
        };
        match attempt.await {
            Ok(()) => Ok(()),
            Err(error) => {
                // The first failure says more, and a lock that stays names itself.
                let _ = self.store.delete(&path).await;
                Err(error)
            }
        }
    }

    /// It goes by the listing alone, since Pulumi renames its file once that is written.
    async fn check_alone(&self, key: &Key, place: &Place<'_>, own: &str) -> Result<()> {
        let folder = place.locks();
        let files = self.store.list(&folder).await?.files;
        if files.iter().all(|file| format!("{folder}/{}", file.name) == own) && !files.is_empty() {
            return Ok(());
        }
        match self.locks(place).await?.into_iter().find(|it| it.path != own) {
            Some(other) => Err(Error::locked(key, other.holder)),
            None => Err(Error::new(ErrorKind::Unavailable, "another is taking the lock")),
        }
    }

    pub(super) async fn release_lock(&self, key: &Key, lock_id: &str) -> Result<bool> {
        let mut found = self.locks(&self.place(key).await?).await?;
        found.sort_by_key(|it| !it.holder.has_id(lock_id));
        match found.into_iter().next() {
            Some(it) if it.holder.has_id(lock_id) => {
                self.store.delete(&it.path).await.map(|()| true)
            }
            Some(other) => Err(Error::locked(key, other.holder)),
            None => Ok(false),
        }
    }
}

fn content_of(lock: &Lock) -> Vec<u8> {
    let (username, hostname) = lock.who().rsplit_once('@').unwrap_or((lock.who(), "infrastate"));
    let file = LockFile {
        pid: std::process::id().into(),
        username: username.to_owned(),
        hostname: hostname.to_owned(),
        timestamp: Utc::now(),
        infrastate: Some(lock.to_json()),
    };
    serde_json::to_vec(&file).unwrap_or_default()
}

/// Pulumi's lock has the name of its file as its ID. A file that cannot be read is a lock too.
fn lock_in(file: &File, content: &[u8]) -> Lock {
    let id = file.name.strip_suffix(".json").filter(|id| !id.is_empty()).unwrap_or(&file.name);
    let lock = Lock::new("pulumi").with_id(id).with_who("").with_created(file.time);
    let Ok(read) = serde_json::from_slice::<LockFile>(content) else { return lock };
    let own = read.infrastate.and_then(|own| Lock::from_bytes(own).ok());
    own.filter(|own| !own.id().is_empty()).unwrap_or_else(|| {
        (lock.with_who(format!("{}@{}", read.username, read.hostname)))
            .with_info(format!("process {}", read.pid))
            .with_created(read.timestamp)
    })
}
