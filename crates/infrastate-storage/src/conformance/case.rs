//! Choosing cases and running them, whatever the backend does.

use std::any::Any;
use std::hash::{BuildHasher, RandomState};
use std::sync::Arc;
use std::time::Duration;

use futures_util::future::BoxFuture;
use tokio::task::JoinSet;

use super::expect::{Check, Failure};
use super::{CaseReport, Outcome, Report, SkipReason};
use crate::{Capabilities, Capability, Result};

/// How many callers take part in a race.
pub(super) const RIVALS: usize = 6;

pub(super) struct Case<S> {
    pub(super) name: &'static str,
    pub(super) needs: &'static [Capability],
    /// The case checks the refusal of this, so it is none for a backend that has it.
    pub(super) refuses: Option<Capability>,
    pub(super) run: fn(S) -> BoxFuture<'static, Check>,
}

/// A table of the cases `function [Needed, Capabilities]`, or `function [..] without Capability`.
macro_rules! cases {
    ($group:literal: $($run:ident [$($need:ident),*] $(without $refused:ident)?,)+) => {
        &[$($crate::conformance::case::Case {
            name: concat!($group, "::", stringify!($run)),
            needs: &[$($crate::Capability::$need),*],
            refuses: cases!(@optional $($refused)?),
            run: |scratch| Box::pin($run(scratch)),
        }),+]
    };
    (@optional) => { None };
    (@optional $refused:ident) => { Some($crate::Capability::$refused) };
}
pub(super) use cases;

/// Opens another handle on the backend under test.
pub(super) type Opener<T> = Arc<dyn Fn() -> BoxFuture<'static, Result<Arc<T>>> + Send + Sync>;

/// One case's own part of a backend.
pub(super) trait Sandbox: Clone + Send + 'static {
    fn clean_up(self) -> impl Future<Output = ()> + Send + 'static;
}

#[derive(Clone, Debug)]
pub(super) struct Runner {
    pub(super) filters: Vec<String>,
    pub(super) excuses: Vec<(String, String)>,
    pub(super) timeout: Duration,
}

impl Runner {
    pub(super) fn new() -> Self {
        Self { filters: Vec::new(), excuses: Vec::new(), timeout: Duration::from_secs(120) }
    }

    /// `sandbox` gets the run's scratch name, the case's, and the case.
    pub(super) async fn run<S: Sandbox>(
        &self,
        groups: &[&[Case<S>]],
        capabilities: Capabilities,
        sandbox: impl Fn(&str, String, &Case<S>) -> Result<S, SkipReason>,
    ) -> Report {
        let scratch = scratch_name();
        let mut cases = Vec::new();
        for (index, case) in groups.iter().copied().flatten().enumerate() {
            if !self.selects(case.name) || case.refuses.is_some_and(|it| capabilities.has(it)) {
                continue;
            }
            let prepared = match self.reason_to_skip(case, capabilities) {
                Some(reason) => Err(reason),
                None => sandbox(&scratch, format!("{scratch}-c{index}"), case),
            };
            let outcome = match prepared {
                Ok(sandbox) => match self.run_case((case.run)(sandbox.clone()), sandbox).await {
                    Ok(()) => Outcome::Passed,
                    Err(failure) => Outcome::Failed(failure.to_string()),
                },
                Err(reason) => Outcome::Skipped(reason),
            };
            cases.push(CaseReport { name: case.name, outcome });
        }
        Report { scratch, cases }
    }

    fn selects(&self, name: &str) -> bool {
        self.filters.is_empty() || self.filters.iter().any(|filter| name.contains(filter))
    }

    fn reason_to_skip<S>(&self, case: &Case<S>, capabilities: Capabilities) -> Option<SkipReason> {
        let lacking = case.needs.iter().copied().find(|need| !capabilities.has(*need));
        let excuse = self.excuses.iter().find(|(name, _)| name == case.name);
        (lacking.map(SkipReason::Lacks))
            .or_else(|| excuse.map(|(_, reason)| SkipReason::Excused(reason.clone())))
    }

    pub(super) async fn run_case(
        &self,
        case: impl Future<Output = Check> + Send + 'static,
        sandbox: impl Sandbox,
    ) -> Check {
        let result = self.isolated(case).await.flatten();
        // What cannot be removed stays under the scratch name, and is no fault of this case.
        let _ = self.isolated(sandbox.clean_up()).await;
        result
    }

    async fn isolated<T: Send + 'static>(
        &self,
        work: impl Future<Output = T> + Send + 'static,
    ) -> Check<T> {
        let late = |_| Failure::plain(format!("no answer within {:?}", self.timeout));
        let finished = tokio::time::timeout(self.timeout, race([work])).await.map_err(late)??;
        finished.into_iter().next().ok_or_else(|| Failure::plain("the task was lost"))
    }
}

/// Runs `rivals` as tasks, which end when this future is dropped. The results are in their order.
pub(super) async fn race<T: Send + 'static>(
    rivals: impl IntoIterator<Item = impl Future<Output = T> + Send + 'static>,
) -> Check<Vec<T>> {
    let mut tasks: JoinSet<(usize, T)> = (rivals.into_iter().enumerate())
        .map(|(index, rival)| async move { (index, rival.await) })
        .collect();
    let mut results = Vec::new();
    while let Some(result) = tasks.join_next().await {
        results.push(result.map_err(|error| match error.try_into_panic() {
            Ok(panic) => Failure::plain(format!("the backend panicked: {}", panic_text(&*panic))),
            Err(_) => Failure::plain("the runtime is shutting down"),
        })?);
    }
    results.sort_by_key(|(index, _)| *index);
    Ok(results.into_iter().map(|(_, result)| result).collect())
}

fn panic_text(panic: &(dyn Any + Send)) -> &str {
    let owned = panic.downcast_ref::<String>().map(String::as_str);
    owned.or_else(|| panic.downcast_ref::<&str>().copied()).unwrap_or("with no message")
}

/// A DNS label. It ends in no number of its own, which Terraform refuses in a Secret's suffix.
pub(super) fn scratch_name() -> String {
    format!("conformance-x{:012x}", RandomState::new().hash_one(std::process::id()) >> 16)
}
