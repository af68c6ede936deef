//! Reading a file that its writers overwrite in place.

use std::fs::{self, File, Metadata};
use std::io::{self, Read};
use std::path::Path;
use std::time::Duration;

use infrastate_model::{Lock, StateHeader};
use infrastate_storage::in_place::Stored;
use infrastate_storage::{Error, ErrorKind, Holder, Limits, Result};

use super::place::Place;
use super::range_lock::{self, Owner};
use crate::private_fs::cannot;

/// A holder writes its lock info just after locking, and removes it just before unlocking.
const LOCK_INFO_PAUSES: [u64; 7] = [1, 2, 4, 8, 16, 32, 64];

/// The state. While someone other than the caller may be writing it, the error is `Unavailable`.
pub(super) fn load(place: &Place, limits: Limits, is_holder: bool) -> Result<Option<Stored>> {
    let Some(file) = open(place)? else { return Ok(None) };
    let unreadable = || cannot("read", &place.state);
    let before = file.metadata().map_err(unreadable())?;
    limits.check_document_size(before.len())?;
    let mut bytes = Vec::with_capacity(before.len() as usize);
    (&file).take(before.len()).read_to_end(&mut bytes).map_err(unreadable())?;

    let may_be_written = match lock_owner(place, &file)? {
        _ if is_holder => false,
        Some(Owner::Process) => true,
        Some(Owner::OpenFile) => place.pending().exists(),
        None => false,
    };
    let advice = advice(place);
    // This comes last, since a writer who has finished by now was seen by none of the above.
    let is_settled = bytes.len() as u64 == before.len() && is_unchanged(place, &before);
    if !is_settled || (may_be_written && StateHeader::from_bytes(&bytes).is_err()) {
        let mut message =
            format!("{} is incomplete and may be being written", place.state.display());
        if let Some(lock) = lock_info(place, limits) {
            message = format!("{message} under the lock {lock}");
        }
        let advice = advice.map(|advice| format!(". If it stays so: {advice}")).unwrap_or_default();
        return Err(Error::new(ErrorKind::Unavailable, format!("{message}; try again{advice}")));
    }
    if bytes.is_empty() && advice.is_none() {
        return Ok(None);
    }
    let mut stored = Stored::new(bytes.into());
    stored = stored.with_time(before.modified().ok().and_then(timestamp));
    stored = stored.with_advice(advice);
    Ok(Some(stored))
}

pub(super) fn holder(place: &Place, limits: Limits) -> Result<Option<Holder>> {
    let Some(file) = open(place)? else { return Ok(None) };
    for pause in LOCK_INFO_PAUSES {
        // The info survives a kill, so alone it says nothing.
        if lock_owner(place, &file)?.is_none() {
            return Ok(None);
        }
        if let Some(lock) = lock_info(place, limits) {
            return Ok(Some(Holder::new(lock)));
        }
        std::thread::sleep(Duration::from_millis(pause));
    }
    Ok(Some(Holder::unknown()))
}

fn open(place: &Place) -> Result<Option<File>> {
    if place.inspect()?.is_none() {
        return Ok(None);
    }
    match File::open(&place.state) {
        Err(cause) if cause.kind() == io::ErrorKind::NotFound => Ok(None),
        result => result.map(Some).map_err(cannot("open", &place.state)),
    }
}

fn lock_owner(place: &Place, file: &File) -> Result<Option<Owner>> {
    // Without a way to ask, the info file is the only sign of a running client.
    if !range_lock::IS_AVAILABLE {
        return Ok(place.lock_info().exists().then_some(Owner::Process));
    }
    range_lock::owner(file).map_err(cannot("test the lock on", &place.state))
}

fn lock_info(place: &Place, limits: Limits) -> Option<Lock> {
    let path = place.lock_info();
    content_of(&path).filter(|found| found.len() <= limits.lock_size())?;
    Lock::from_bytes(fs::read(path).ok()?).ok()
}

fn is_unchanged(place: &Place, before: &Metadata) -> bool {
    place.metadata(&place.state).is_ok_and(|now| {
        range_lock::is_same_file(before, &now)
            && (before.len(), before.modified().ok()) == (now.len(), now.modified().ok())
    })
}

/// What to do if the state file is damaged. `None` if no copy suggests that there was a state.
fn advice(place: &Place) -> Option<String> {
    let paths = [place.pending(), place.backup()];
    let [pending, backup] = paths.each_ref().map(|it| content_of(it)?.modified().ok());
    let [pending_path, backup_path] = paths.each_ref().map(|path| path.display());
    let copies = match (pending, backup) {
        (None, None) => return None,
        (Some(_), None) => format!("an interrupted write left its whole state in {pending_path}"),
        (Some(_), Some(_)) if pending >= backup => format!(
            "an interrupted write left its whole state in {pending_path}, and the one before it \
             in {backup_path}"
        ),
        (_, Some(_)) => format!(
            "a write was interrupted, or the state was migrated to another backend, and an \
             earlier state is in {backup_path}"
        ),
    };
    Some(format!(
        "{copies}. Copy the state that you want over {}, or write it with force; to start from \
         nothing, delete that file",
        place.state.display()
    ))
}

fn content_of(path: &Path) -> Option<Metadata> {
    fs::symlink_metadata(path).ok().filter(|found| found.is_file() && found.len() > 0)
}

/// The plain conversion panics on a time that a file system can hold.
fn timestamp(time: std::time::SystemTime) -> Option<chrono::DateTime<chrono::Utc>> {
    let since = time.duration_since(std::time::UNIX_EPOCH).ok()?;
    chrono::DateTime::from_timestamp(since.as_secs().try_into().ok()?, since.subsec_nanos())
}
