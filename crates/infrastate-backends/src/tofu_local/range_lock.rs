//! The clients' lock: an `fcntl` write lock on the whole state file.
//!
//! Ours belongs to the open file and not to the process. So it keeps out another handle in this
//! process, and closing another descriptor of the file does not end it.

pub(super) use self::system::{is_same_file, owner, try_lock, unlock};

pub(super) const IS_AVAILABLE: bool = cfg!(target_os = "linux");

/// What a lock belongs to.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
#[cfg_attr(not(target_os = "linux"), allow(dead_code))]
pub(super) enum Owner {
    /// A process, as with the clients.
    Process,
    /// An open file, as with us.
    OpenFile,
}

#[cfg(target_os = "linux")]
mod system {
    use std::fs::{File, Metadata};
    use std::io;
    use std::os::unix::fs::MetadataExt;

    use nix::errno::Errno;
    use nix::fcntl::{FcntlArg, fcntl};
    use nix::libc::{F_UNLCK, F_WRLCK, SEEK_SET, c_int, flock};

    use super::Owner;

    fn whole_file(kind: c_int) -> flock {
        flock { l_type: kind as _, l_whence: SEEK_SET as _, l_start: 0, l_len: 0, l_pid: 0 }
    }

    pub(crate) fn try_lock(file: &File) -> io::Result<bool> {
        match fcntl(file, FcntlArg::F_OFD_SETLK(&whole_file(F_WRLCK))) {
            Ok(_) => Ok(true),
            Err(Errno::EAGAIN | Errno::EACCES) => Ok(false),
            Err(cause) => Err(cause.into()),
        }
    }

    /// Closing is not enough: a child that has been forked shares the lock until it execs.
    pub(crate) fn unlock(file: &File) {
        let _ = fcntl(file, FcntlArg::F_OFD_SETLK(&whole_file(F_UNLCK)));
    }

    pub(crate) fn owner(file: &File) -> io::Result<Option<Owner>> {
        let mut found = whole_file(F_WRLCK);
        match fcntl(file, FcntlArg::F_OFD_GETLK(&mut found)) {
            // Where nothing can be locked, the states can still be read.
            Err(Errno::ENOLCK | Errno::EOPNOTSUPP) => Ok(None),
            Err(cause) => Err(cause.into()),
            Ok(_) if c_int::from(found.l_type) == F_UNLCK => Ok(None),
            Ok(_) if found.l_pid == -1 => Ok(Some(Owner::OpenFile)),
            Ok(_) => Ok(Some(Owner::Process)),
        }
    }

    pub(crate) fn is_same_file(one: &Metadata, other: &Metadata) -> bool {
        (one.dev(), one.ino()) == (other.dev(), other.ino())
    }
}

#[cfg(not(target_os = "linux"))]
mod system {
    use std::fs::{File, Metadata};
    use std::io;

    use super::Owner;

    pub(crate) fn try_lock(_: &File) -> io::Result<bool> {
        Err(io::ErrorKind::Unsupported.into())
    }

    pub(crate) fn unlock(_: &File) {}

    pub(crate) fn owner(_: &File) -> io::Result<Option<Owner>> {
        Ok(None)
    }

    pub(crate) fn is_same_file(one: &Metadata, other: &Metadata) -> bool {
        one.created().ok() == other.created().ok()
    }
}
