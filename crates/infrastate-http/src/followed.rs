//! A value that is made anew when its files change.
//!
//! The files' contents are compared, by path, so it makes no difference how they were replaced: in
//! place, by a rename, or by turning a symbolic link as Kubernetes does.

use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use tokio::sync::watch;
use tokio::task::spawn_blocking;
use tokio::time::timeout;

use crate::{Error, ErrorKind, Result};

/// A change counts once two looks, this far apart, have found the same: its writer is then done.
const PAUSE: Duration = Duration::from_millis(400);
const LARGEST_FILE: usize = 16 << 20;

/// The latest good value. Its files are followed until the last clone is dropped.
pub(crate) type Followed<T> = watch::Receiver<Arc<T>>;

/// The content of each file, or why one cannot be read.
type Sight<const N: usize> = Result<[Vec<u8>; N], String>;

/// Reads `paths` now, and again whenever they change. `make` is also given the contents that the
/// value in use was made of, and that value.
pub(crate) async fn follow<T, const N: usize>(
    paths: [&Path; N],
    make: impl Fn(&[Vec<u8>; N], Option<(&[Vec<u8>; N], &T)>) -> Result<T> + Send + 'static,
) -> Result<Followed<T>>
where
    T: Send + Sync + 'static,
{
    let names = paths.map(|path| path.display().to_string()).join(" and ");
    let paths = paths.map(Path::to_owned);
    let mut in_use = look(&paths, false).await.map_err(|why| Error::new(ErrorKind::Io, why))?;
    let named = |names: &str, error: Error| Error::new(error.kind(), format!("{names}: {error}"));
    let first = make(&in_use, None).map_err(|error| named(&names, error))?;
    let (sender, followed) = watch::channel(Arc::new(first));
    // A pipe gives its content only once.
    if !paths.iter().all(|path| path.is_file()) {
        return Ok(followed);
    }
    tokio::spawn(async move {
        let (mut last, mut is_judged) = (Ok(in_use.clone()), true);
        while timeout(PAUSE, sender.closed()).await.is_err() {
            let sight = look(&paths, true).await;
            if sight != last {
                (last, is_judged) = (sight, false);
                continue;
            }
            if std::mem::replace(&mut is_judged, true) {
                continue;
            }
            let old = sender.borrow().clone();
            let made = sight.and_then(|contents| match make(&contents, Some((&in_use, &old))) {
                Ok(value) => Ok((value, contents)),
                Err(error) => Err(named(&names, error).to_string()),
            });
            match made {
                Ok((value, contents)) => {
                    sender.send_replace(Arc::new(value));
                    in_use = contents;
                    tracing::info!("read {names} again");
                }
                Err(why) => tracing::warn!("{why}; keeping what was read before"),
            }
        }
    });
    Ok(followed)
}

async fn look<const N: usize>(paths: &[PathBuf; N], only_files: bool) -> Sight<N> {
    let paths = paths.clone();
    let read_all = move || {
        let mut contents = std::array::from_fn(|_| Vec::new());
        for (path, content) in paths.iter().zip(&mut contents) {
            let outcome = read(path, only_files, content);
            outcome.map_err(|cause| format!("{}: {cause}", path.display()))?;
        }
        Ok(contents)
    };
    spawn_blocking(read_all).await.map_err(|cause| cause.to_string())?
}

fn read(path: &Path, only_files: bool, content: &mut Vec<u8>) -> io::Result<()> {
    // Opening a pipe would wait for ever.
    if only_files && !path.metadata()?.is_file() {
        return Err(io::Error::other("it is no longer a file"));
    }
    if File::open(path)?.take(LARGEST_FILE as u64 + 1).read_to_end(content)? > LARGEST_FILE {
        return Err(io::Error::other(format!("it is over the limit of {LARGEST_FILE} bytes")));
    }
    Ok(())
}
