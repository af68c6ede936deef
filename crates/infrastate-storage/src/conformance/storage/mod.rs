//! The kit for storages.

mod documents;
mod history;
mod layout;
mod leases;
mod listing;
mod locks;
mod names;
mod native_history;
mod races;
mod refusals;
mod rules;
pub(super) mod scratch;
mod states;

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use infrastate_model::StateQuery;

use self::layout::LayoutCases;
use self::scratch::Scratch;
use super::case::{Case, Opener, Runner};
use super::{Report, SkipReason};
use crate::in_place::{InPlace, Layout};
use crate::{Result, StateStorage};

type Queries = Arc<dyn Fn(&str) -> infrastate_model::Result<StateQuery> + Send + Sync>;

/// The conformance cases for a [`StateStorage`].
///
/// The backend's [capabilities](StateStorage::capabilities) choose the cases. One that needs more is
/// skipped, and for what the backend does not declare, a case named `refusals::…` checks that it is
/// refused rather than ignored.
///
/// Afterwards the run's documents are removed and its locks released. A backend with history keeps
/// the one revision that records each removal.
///
/// ```
/// use infrastate_model::StateQuery;
/// use infrastate_storage::conformance::StorageKit;
/// use infrastate_storage::{Engine, MemoryStore};
///
/// # #[tokio::main(flavor = "current_thread")]
/// # async fn main() {
/// let store = MemoryStore::new();
/// let kit = StorageKit::new(Engine::new(store.clone()))
///     .with_opener(move || std::future::ready(Ok(Engine::new(store.clone()))))
///     .with_queries(|name| StateQuery::new("sandbox", name))
///     .with_large_state(1 << 20);
/// kit.run().await.assert_passed();
/// # }
/// ```
#[derive(Clone)]
pub struct StorageKit {
    storage: Arc<dyn StateStorage>,
    layout: Option<Arc<dyn LayoutCases>>,
    opener: Option<Opener<dyn StateStorage>>,
    queries: Option<Queries>,
    lease: Duration,
    large_state: Option<u64>,
    runner: Runner,
}

impl StorageKit {
    /// Every case but the [large state](Self::with_large_state), on `storage`. For a layout of your
    /// own, call [`for_layout`](Self::for_layout) instead.
    pub fn new(storage: impl StateStorage + 'static) -> Self {
        Self {
            storage: Arc::new(storage),
            layout: None,
            opener: None,
            queries: None,
            lease: Duration::from_millis(100),
            large_state: None,
            runner: Runner::new(),
        }
    }

    /// The cases of [`new`](Self::new), and the cases `layout::…`, which call the [`Layout`] itself.
    ///
    /// [`InPlace`] checks the lock and the stored state before each write, so through it a false
    /// claim of `Fencing` or `AtomicPreconditions` shows only in a race. These cases call
    /// [`Layout::replace`] with an outdated state, and with a durable lock that was lost.
    pub fn for_layout<L: Layout>(storage: InPlace<L>) -> Self {
        let storage = Arc::new(storage);
        Self { layout: Some(storage.clone()), ..Self::new(storage) }
    }

    /// Lets cases `open` more handles on the same documents, as other processes would. Without it,
    /// rivals share one handle, and the case in which a lock outlives its handle is skipped.
    #[must_use]
    pub fn with_opener<S, F>(mut self, open: impl Fn() -> F + Send + Sync + 'static) -> Self
    where
        S: StateStorage + 'static,
        F: Future<Output = Result<S>> + Send + 'static,
    {
        self.opener = Some(Arc::new(move || {
            let opening = open();
            Box::pin(async move { Ok(Arc::new(opening.await?) as _) })
        }));
        self
    }

    /// Says where the document with a scratch name goes. By default the name is the stack, and the
    /// project is the run's [scratch name](Report::scratch).
    ///
    /// A name is a lower-case DNS label of at most 36 bytes, new for each document. Only the cases
    /// `names::…` add awkward text to one. Keep the whole name, and give no tenant or cluster.
    #[must_use]
    pub fn with_queries(
        mut self,
        query: impl Fn(&str) -> infrastate_model::Result<StateQuery> + Send + Sync + 'static,
    ) -> Self {
        self.queries = Some(Arc::new(query));
        self
    }

    /// Sets the length of the leases whose end cases wait for. 100 ms by default. No case needs the
    /// backend to answer within it.
    #[must_use]
    pub fn with_lease(mut self, lease: Duration) -> Self {
        self.lease = lease;
        self
    }

    /// Also stores, changes and reads a state of at least `size` bytes.
    #[must_use]
    pub fn with_large_state(mut self, size: u64) -> Self {
        self.large_state = Some(size);
        self
    }

    /// Runs only the cases whose name contains `text`, or the text of another filter.
    #[must_use]
    pub fn with_filter(mut self, text: impl Into<String>) -> Self {
        self.runner.filters.push(text.into());
        self
    }

    /// Leaves out the case called `name`, and reports it as skipped for `reason`.
    #[must_use]
    pub fn with_skip(mut self, name: impl Into<String>, reason: impl Into<String>) -> Self {
        self.runner.excuses.push((name.into(), reason.into()));
        self
    }

    /// Fails a case that takes longer than `timeout`. Two minutes by default.
    #[must_use]
    pub fn with_timeout(mut self, timeout: Duration) -> Self {
        self.runner.timeout = timeout;
        self
    }

    /// Runs the cases.
    pub async fn run(&self) -> Report {
        // A backend that keeps its own history lacks nothing, so these do not count as skipped.
        let has_native_history = self.storage.capabilities().has(crate::Capability::NativeHistory);
        let groups = [
            documents::CASES,
            rules::CASES,
            names::CASES,
            listing::CASES,
            locks::CASES,
            leases::CASES,
            history::CASES,
            if has_native_history { native_history::CASES } else { &[] },
            states::CASES,
            races::CASES,
            refusals::CASES,
            if self.layout.is_some() { layout::CASES } else { &[] },
        ];
        let sandbox = |run: &str, name, case: &Case<Scratch>| match self.missing_setting(case.name)
        {
            Some(method) => Err(SkipReason::NotRequested(method)),
            None => Ok(Scratch::new(self.clone(), run, name)),
        };
        self.runner.run(&groups, self.storage.capabilities(), sandbox).await
    }

    /// Runs `case` as the kit runs its own.
    #[cfg(feature = "proptest")]
    pub(crate) async fn run_alone<F>(&self, case: impl FnOnce(Scratch) -> F) -> super::expect::Check
    where
        F: Future<Output = super::expect::Check> + Send + 'static,
    {
        let name = super::case::scratch_name();
        let scratch = Scratch::new(self.clone(), &name, format!("{name}-"));
        self.runner.run_case(case(scratch.clone()), scratch).await
    }

    fn missing_setting(&self, case: &str) -> Option<&'static str> {
        match case {
            "documents::large_state" if self.large_state.is_none() => Some("with_large_state"),
            "locks::outlive_their_handle" if self.opener.is_none() => Some("with_opener"),
            _ => None,
        }
    }
}

impl fmt::Debug for StorageKit {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("StorageKit").field("storage", &self.storage).finish_non_exhaustive()
    }
}
