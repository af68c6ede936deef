//! Saying what a case expected, and what it got.

use std::fmt::{self, Debug, Display};
use std::panic::Location;

use infrastate_cty::text::printable;

use crate::{Error, ErrorKind, Result};

pub(crate) type Check<T = ()> = Result<T, Failure>;

#[derive(Debug)]
pub(crate) struct Failure {
    message: String,
    location: Option<&'static Location<'static>>,
}

impl Failure {
    #[track_caller]
    pub(crate) fn new(message: impl Into<String>) -> Self {
        Self { message: message.into(), location: Some(Location::caller()) }
    }

    /// A failure that no line of a case stands for.
    pub(crate) fn plain(message: impl Into<String>) -> Self {
        Self { message: message.into(), location: None }
    }

    /// For a helper, whose line would say nothing.
    pub(crate) fn without_location(self) -> Self {
        Self::plain(self.message)
    }

    #[cfg(feature = "proptest")]
    pub(crate) fn during(self, step: impl Display) -> Self {
        Self::plain(format!("{step}: {}", self.message))
    }
}

impl Display for Failure {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&printable(&self.message))?;
        let Some(location) = self.location else { return Ok(()) };
        let file = location.file();
        let file = file.rfind("conformance").map_or(file, |start| &file[start..]);
        write!(formatter, " ({file}:{})", location.line())
    }
}

impl From<Error> for Failure {
    #[track_caller]
    fn from(error: Error) -> Self {
        Self::new(format!("a call that should succeed failed with {error:?}"))
    }
}

impl From<infrastate_model::Error> for Failure {
    #[track_caller]
    fn from(error: infrastate_model::Error) -> Self {
        Self::new(format!("cannot make a scratch name: {error}"))
    }
}

/// `fault` says what is wrong unless `condition` holds.
#[track_caller]
pub(crate) fn ensure(condition: bool, fault: impl Display) -> Check {
    if condition { Ok(()) } else { Err(Failure::new(fault.to_string())) }
}

#[track_caller]
pub(crate) fn equal<T: Debug + PartialEq>(found: T, expected: T, what: impl Display) -> Check {
    ensure(found == expected, format_args!("{what}: expected {expected:?}, got {found:?}"))
}

#[track_caller]
pub(crate) fn present<T>(found: Option<T>, what: impl Display) -> Check<T> {
    match found {
        Some(found) => Ok(found),
        None => Err(Failure::new(format!("{what} is missing"))),
    }
}

/// Shows sizes and hashes, since a faulty backend may return someone's real state.
#[track_caller]
pub(crate) fn same_bytes(
    found: Option<&[u8]>,
    expected: Option<&[u8]>,
    what: impl Display,
) -> Check {
    if found == expected {
        return Ok(());
    }
    let [found, expected] = [found, expected].map(|bytes| match bytes {
        Some(bytes) => {
            format!("{} bytes with hash {:.8}", bytes.len(), blake3::hash(bytes).to_hex())
        }
        None => "nothing".to_owned(),
    });
    Err(Failure::new(format!("{what}: expected {expected}, got {found}")))
}

/// The error of a call that must fail with one of `kinds`.
#[track_caller]
pub(crate) fn refused<T>(
    result: Result<T>,
    kinds: &[ErrorKind],
    call: impl Display,
) -> Check<Error> {
    let got = match result {
        Err(error) if kinds.contains(&error.kind()) => return Ok(error),
        Err(error) => format!("failed with {error:?}"),
        Ok(_) => "succeeded".to_owned(),
    };
    let kinds: Vec<String> = kinds.iter().map(|kind| format!("{kind:?}")).collect();
    Err(Failure::new(format!("{call} should fail with {}, but {got}", kinds.join(" or "))))
}

/// The index of the one call that succeeded. The others must have failed with one of `kinds`.
#[track_caller]
pub(crate) fn sole_winner<T>(
    results: Vec<Result<T>>,
    kinds: &[ErrorKind],
    calls: &str,
) -> Check<usize> {
    let mut winners = Vec::new();
    for (index, result) in results.into_iter().enumerate() {
        match result {
            Ok(_) => winners.push(index),
            lost => drop(refused(lost, kinds, format_args!("a loser among racing {calls}"))?),
        }
    }
    match winners[..] {
        [winner] => Ok(winner),
        _ => Err(Failure::new(format!("{} racing {calls} succeeded, not one", winners.len()))),
    }
}
