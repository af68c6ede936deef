//! The messages between a server and its `infrastate+https` backend.
//!
//! Both sides are built from this module, and so is any other transport that is to carry a whole
//! [`StateStorage`](crate::StateStorage). Unlike the serde forms of the same types, a [`Message`]
//! loses nothing.
//!
//! ```
//! use infrastate_storage::wire::Message;
//! use infrastate_storage::{Error, ErrorKind};
//!
//! let sent = Error::new(ErrorKind::Pruned, "revision 3 is gone").encode()?;
//! assert_eq!(Error::decode(sent)?.kind(), ErrorKind::Pruned);
//! # Ok::<(), Error>(())
//! ```
//!
//! A request with a member that this release does not know is refused, since leaving out an option
//! could change what it does. An answer may have such members.

mod documents;
mod errors;
mod greeting;
mod options;
mod route;
#[cfg(test)]
mod tests;
mod upkeep;
mod writes;

use bytes::Bytes;
use infrastate_model::Lock;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

pub use self::greeting::Greeting;
pub use self::route::Route;
use crate::upkeep::{CheckOptions, Health, Repair, RepairOptions};
use crate::{
    Error, ErrorKind, HistoryOptions, Holder, Limits, ListOptions, Listed, LockOptions,
    PruneOptions, ReadOptions, RenewOptions, ResealOptions, Result, Revision, StateOutputs,
    WriteOptions,
};

/// The header in which the answer to [`Route::Read`] has its [`Revision`], in base64.
pub const REVISION_HEADER: &str = "infrastate-revision";

/// The most bytes of a request, apart from the documents in it.
pub fn request_limit(limits: Limits) -> u64 {
    // An escape in JSON takes up to six bytes.
    limits.lock_size().saturating_mul(6).saturating_add(64 << 10)
}

/// The body of a request or of an answer. [`Route`] says which type each one has.
pub trait Message: Sized {
    /// Its bytes.
    fn encode(&self) -> Result<Bytes>;

    /// Fails with [`ErrorKind::InvalidInput`], which quotes nothing of `bytes`.
    fn decode(bytes: Bytes) -> Result<Self>;
}

/// One line of an answer that comes in parts. Empty lines between them only show that work goes on.
#[derive(Debug)]
#[non_exhaustive]
pub enum Line<T> {
    /// A result, or the error that stands for one.
    Item(Result<T>),
    /// How many documents are done, and how many there are.
    Progress(u64, u64),
    /// The last line. An answer without it was cut off.
    End,
}

/// A value that travels as JSON.
trait Json: Sized {
    type Form: Serialize + DeserializeOwned;

    fn to_form(&self) -> Result<Self::Form>;

    fn from_form(form: Self::Form) -> Result<Self>;
}

fn encode<T: Json>(value: &T) -> Result<Bytes> {
    serde_json::to_vec(&value.to_form()?).map(Bytes::from).map_err(unwritable)
}

fn decode<T: Json>(bytes: &[u8]) -> Result<T> {
    T::from_form(serde_json::from_slice(bytes).map_err(unreadable)?)
}

fn unwritable(cause: serde_json::Error) -> Error {
    Error::new(ErrorKind::InvalidInput, "cannot write the message").with_source(cause)
}

/// The cause's text could quote a secret.
fn unreadable(cause: serde_json::Error) -> Error {
    malformed(&format!("see line {}, column {}", cause.line(), cause.column()))
}

fn malformed(fault: &str) -> Error {
    let message = format!("the message is malformed, or comes from a later release: {fault}");
    Error::new(ErrorKind::InvalidInput, message)
}

macro_rules! messages {
    ($($type:ty),* $(,)?) => {$(
        impl Message for $type {
            fn encode(&self) -> Result<Bytes> {
                encode(self)
            }

            fn decode(bytes: Bytes) -> Result<Self> {
                decode(&bytes)
            }
        }
    )*};
}

// Requests.
messages!(ReadOptions, WriteOptions, ListOptions, HistoryOptions, PruneOptions, ResealOptions);
messages!(CheckOptions, RepairOptions, (Lock, LockOptions), (String, RenewOptions), String);
// Answers.
messages!((), bool, Error, Greeting, Revision, Vec<Revision>, Option<Holder>, Option<StateOutputs>);
messages!(Line<()>, Line<u64>, Line<Listed>, Line<Health>, Line<Repair>);

macro_rules! as_they_are {
    ($($type:ty),*) => {$(
        impl Json for $type {
            type Form = Self;

            fn to_form(&self) -> Result<Self> {
                Ok(Clone::clone(self))
            }

            fn from_form(form: Self) -> Result<Self> {
                Ok(form)
            }
        }
    )*};
}

as_they_are!((), bool, u64, String);

impl<T: Json> Json for Option<T> {
    type Form = Option<T::Form>;

    fn to_form(&self) -> Result<Self::Form> {
        self.as_ref().map(T::to_form).transpose()
    }

    fn from_form(form: Self::Form) -> Result<Self> {
        form.map(T::from_form).transpose()
    }
}

impl<T: Json> Json for Vec<T> {
    type Form = Vec<T::Form>;

    fn to_form(&self) -> Result<Self::Form> {
        self.iter().map(T::to_form).collect()
    }

    fn from_form(form: Self::Form) -> Result<Self> {
        form.into_iter().map(T::from_form).collect()
    }
}

/// The form of `T`, as a member of another.
type Form<T> = <T as Json>::Form;

#[derive(Deserialize, Serialize)]
#[serde(rename_all = "lowercase")]
enum LineForm<F> {
    Item(F),
    Error(Box<Form<Error>>),
    Progress(u64, u64),
    End,
}

impl<T: Json> Json for Line<T> {
    type Form = LineForm<T::Form>;

    fn to_form(&self) -> Result<Self::Form> {
        Ok(match self {
            Self::Item(Ok(item)) => LineForm::Item(item.to_form()?),
            Self::Item(Err(error)) => LineForm::Error(Box::new(error.to_form()?)),
            Self::Progress(done, total) => LineForm::Progress(*done, *total),
            Self::End => LineForm::End,
        })
    }

    fn from_form(form: Self::Form) -> Result<Self> {
        Ok(match form {
            LineForm::Item(item) => Self::Item(Ok(T::from_form(item)?)),
            LineForm::Error(error) => Self::Item(Err(Error::from_form(*error)?)),
            LineForm::Progress(done, total) => Self::Progress(done, total),
            LineForm::End => Self::End,
        })
    }
}
