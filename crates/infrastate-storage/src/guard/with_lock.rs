//! The future of work under a lock.
//!
//! It is written by hand. The type of an `async` block in a trait method would mention the storage's
//! type, and the compiler then cannot prove it `Send` for `Arc<dyn StateStorage>`. Declaring it `Send`
//! would shut out work that fails with a `Box<dyn Error>`.

use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, ready};
use std::{fmt, mem};

use futures_util::future::BoxFuture;
use infrastate_model::Lock;

use super::set::first_failure;
use super::{GuardOptions, LockSet};
use crate::{Error, Key, Result, StateStorage, WriteOptions};

/// The future of [`with_lock`](crate::StateStorageExt::with_lock) and
/// [`with_locks`](crate::StateStorageExt::with_locks).
///
/// It is `Send` if the work `W`, its future `F` and its result `R` are.
#[must_use = "a future does nothing until it is awaited"]
pub struct WithLock<W, F, R>(Stage<W, F, R>);

enum Stage<W, F, R> {
    Locking(BoxFuture<'static, Result<LockSet>>, W),
    Working(Pin<Box<F>>, Box<LockSet>),
    Releasing(BoxFuture<'static, Result<()>>, R),
    Done,
}

impl<W, F, R> WithLock<W, F, R> {
    pub(crate) fn new(
        storage: Arc<dyn StateStorage>,
        keys: Vec<Key>,
        lock: Lock,
        options: GuardOptions,
        work: W,
    ) -> Self {
        Self(Stage::Locking(Box::pin(LockSet::acquire(storage, keys, lock, options)), work))
    }
}

// Each future inside is boxed.
impl<W, F, R> Unpin for WithLock<W, F, R> {}

impl<W, F, T, E> Future for WithLock<W, F, Result<T, E>>
where
    W: FnOnce(WriteOptions) -> F,
    F: Future<Output = Result<T, E>>,
    E: From<Error>,
{
    type Output = Result<T, E>;

    fn poll(self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Self::Output> {
        let stage = &mut self.get_mut().0;
        if let Stage::Locking(locking, _) = stage {
            let locks = ready!(locking.as_mut().poll(context));
            if let Stage::Locking(_, work) = mem::replace(stage, Stage::Done) {
                let locks = Box::new(locks?);
                *stage = Stage::Working(Box::pin(work(locks.write_options())), locks);
            }
        }
        if let Stage::Working(working, _) = stage {
            let result = ready!(working.as_mut().poll(context));
            if let Stage::Working(_, locks) = mem::replace(stage, Stage::Done) {
                *stage = Stage::Releasing(Box::pin(locks.release()), result);
            }
        }
        if let Stage::Releasing(releasing, _) = stage {
            let released = ready!(releasing.as_mut().poll(context));
            if let Stage::Releasing(_, result) = mem::replace(stage, Stage::Done) {
                return Poll::Ready(first_failure(result, released));
            }
        }
        Poll::Pending
    }
}

impl<W, F, R> fmt::Debug for WithLock<W, F, R> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("WithLock").finish_non_exhaustive()
    }
}
