//! Disk space that a writer sets aside, so that it can release its locks when the disk is full.

use std::fs::File;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard, PoisonError};

/// Enough to replace a head, which is where a lock is kept.
const SIZE: usize = 128 << 10;

/// The starts of the keys that a release writes: a head, and the name record of a new document.
const HEADS: &str = "h/";
const NAMES: &str = "n/";

/// Whether a release may have to write the record at `key`.
pub(crate) fn is_for(key: &str) -> bool {
    key.starts_with(HEADS) || key.starts_with(NAMES)
}

/// A file without a name, so it goes with the process and is in no backup.
#[derive(Debug)]
pub(crate) struct Reserve {
    directory: PathBuf,
    file: Mutex<Option<File>>,
}

impl Reserve {
    /// Nothing is set aside until a head has been written.
    pub(crate) fn new(directory: &Path) -> Self {
        Self { directory: directory.to_owned(), file: Mutex::new(None) }
    }

    /// Runs `put`, which stores the record at `key`. If the reserve [is for](is_for) that record
    /// and the disk `is_full`, it runs once more in the reserve's space, which takes back what is left.
    pub(crate) fn lend<T, E>(
        &self,
        key: &str,
        is_full: impl Fn(&E) -> bool,
        mut put: impl FnMut() -> Result<T, E>,
    ) -> Result<T, E> {
        let mut result = put();
        if !is_for(key) {
            return result;
        }
        let mut file = self.file();
        let is_spent = result.as_ref().is_err_and(is_full) && file.take().is_some();
        if is_spent {
            result = put();
        }
        if is_spent || (result.is_ok() && key.starts_with(HEADS)) {
            self.fill(&mut file);
        }
        result
    }

    /// A reserve that is short is still of use, and is topped up after the next put.
    fn fill(&self, file: &mut Option<File>) {
        if file.is_none() {
            *file = tempfile::tempfile_in(&self.directory).ok();
        }
        let Some(file) = file else { return };
        let size = file.metadata().map_or(SIZE, |metadata| metadata.len() as usize);
        // Zeros would take no space on a file system that compresses.
        let mut noise = 1_u64;
        let words = (size / 8..SIZE / 8).flat_map(|_| {
            noise = (noise ^ (noise >> 29)).wrapping_mul(0x9e37_79b9_7f4a_7c15).wrapping_add(1);
            noise.to_le_bytes()
        });
        let _ = file.write_all(&words.collect::<Vec<u8>>());
    }

    fn file(&self) -> MutexGuard<'_, Option<File>> {
        self.file.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_release_that_found_the_disk_full_gets_a_second_try() -> std::io::Result<()> {
        let directory = tempfile::tempdir()?;
        let reserve = Reserve::new(directory.path());
        let put = |key: &str, outcomes: &[Result<(), &'static str>]| {
            let mut outcomes = outcomes.iter().copied();
            reserve.lend(key, |error| *error == "full", || outcomes.next().unwrap_or(Err("again")))
        };
        assert_eq!(put("h/a", &[Err("full")]), Err("full"), "nothing is set aside yet");
        assert_eq!(put("h/a", &[Ok(())]), Ok(()));
        assert_eq!(put("b/a", &[Err("full")]), Err("full"));
        assert_eq!(put("h/a", &[Err("denied")]), Err("denied"));
        for key in ["n/a", "h/a"] {
            assert_eq!(put(key, &[Err("full"), Ok(())]), Ok(()));
        }

        let size = reserve.file().as_ref().map(File::metadata).transpose()?.map(|it| it.len());
        assert_eq!(size, Some(SIZE as u64));
        assert_eq!(directory.path().read_dir()?.count(), 0);
        Ok(())
    }
}
