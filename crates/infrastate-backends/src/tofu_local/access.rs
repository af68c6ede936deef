//! Who may open the copies that a write leaves beside a state file.
//!
//! The clients rewrite the backup in place, after they have changed resources. A backup that only we
//! can open would make another user's apply lose its state.

use std::fs::{File, Metadata};
use std::io;

/// Opens `new` to the users of the file that it replaces, or else to those of the state.
#[cfg(unix)]
pub(super) fn inherit(new: &File, replaced: Option<&Metadata>, state: &Metadata) -> io::Result<()> {
    use std::io::ErrorKind::{PermissionDenied, Unsupported};
    use std::os::unix::fs::{MetadataExt, PermissionsExt, fchown};
    const GROUP: u32 = 0o070;

    let model = replaced.unwrap_or(state);
    // Only root can give a file away. Otherwise its last owner gets at it as they get at the state.
    let mut mode = model.mode();
    if fchown(new, Some(model.uid()), Some(model.gid())).is_err() {
        mode |= state.mode();
        if ![state, model].iter().any(|it| fchown(new, None, Some(it.gid())).is_ok()) {
            // Our own group gets no more than everyone does.
            mode = (mode & !GROUP) | ((mode << 3) & GROUP);
        }
    }
    match new.set_permissions(PermissionsExt::from_mode(mode & 0o666)) {
        // A file system without modes, such as a Windows share, gives all files the same.
        Err(cause) if matches!(cause.kind(), PermissionDenied | Unsupported) => Ok(()),
        result => result,
    }
}

#[cfg(not(unix))]
pub(super) fn inherit(_: &File, _: Option<&Metadata>, _: &Metadata) -> io::Result<()> {
    Ok(())
}
