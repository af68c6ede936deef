//! Running operations on a storage and on the model, side by side.

use std::fmt::Debug;
use std::time::Duration;

use infrastate_model::Lock;

use super::model::{Answer, Condition, Model, Request};
use super::operation::{Action, CALLERS, Claim, Content, Expects, KEYS, Operation, Terms};
use crate::conformance::Scratch;
use crate::conformance::expect::{Check, ensure, equal, present, same_bytes};
use crate::{
    Capability, Document, ErrorKind, HistoryOptions, Holder, Key, Kind, ListOptions, LockOptions,
    Precondition, PruneOptions, ReadOptions, RenewOptions, Result, Revision, StateStorageExt,
    Version, WriteOptions,
};

/// No lease ends during a replay, so that every answer is certain.
const LEASE: Duration = Duration::from_secs(3600);

/// One key, as the storage's callers and the model know it.
struct Subject {
    key: Key,
    model: Model,
    callers: Vec<Scratch>,
    /// Each caller's latest lock, which it may never have held.
    locks: Vec<Lock>,
    written: Vec<(u64, Content, Version)>,
}

pub(super) async fn replay(storage: Scratch, operations: Vec<Operation>) -> Check {
    storage.capabilities().require(Capability::Write)?;
    let mut callers = Vec::new();
    for _ in 0..CALLERS {
        callers.push(storage.other_handle().await?);
    }
    let mut subjects = keys(&storage)?.map(|key| Subject {
        model: Model::new(!key.is_state()),
        callers: callers.clone(),
        locks: (0..CALLERS).map(|_| Lock::new("apply")).collect(),
        written: Vec::new(),
        key,
    });
    for (step, operation) in operations.iter().enumerate() {
        let result = perform(&storage, &mut subjects, operation).await;
        result.map_err(|failure| failure.during(format!("operation {step} ({operation:?})")))?;
    }
    for (index, subject) in subjects.iter().enumerate() {
        let result = subject.compare_all(&storage).await;
        result.map_err(|failure| failure.during(format!("key {index} at the end")))?;
    }
    Ok(())
}

/// The last two differ from the first only in kind and in tenant, if the backend has those.
fn keys(storage: &Scratch) -> Check<[Key; KEYS]> {
    let first = storage.new_key()?;
    let of_other_kind = match storage.has(Capability::OtherKinds) {
        true => storage.adopt(Key::new(first.query().clone(), Kind::new("conformance")?)),
        false => storage.new_key()?,
    };
    let of_a_tenant = match storage.has(Capability::Tenants) {
        true => storage.adopt(first.query().clone().with_tenant(storage.new_name())?.into()),
        false => storage.new_key()?,
    };
    Ok([first, storage.new_key()?, of_other_kind, of_a_tenant])
}

async fn perform(storage: &Scratch, subjects: &mut [Subject], operation: &Operation) -> Check {
    let Operation { caller, key, action } = *operation;
    if !action.needs().iter().all(|need| storage.has(*need)) {
        return Ok(());
    }
    if let Action::List = action {
        let key = &subjects[key].key;
        let options = ListOptions::new().with_project(key.query().project());
        let options = options.with_kind(key.kind().clone());
        let stored = subjects.iter().filter(|subject| subject.model.latest().is_some());
        let stored: Vec<&Key> = stored.map(|it| &it.key).filter(|it| options.matches(it)).collect();
        return storage.lists(options, &stored, "of the project").await.map(drop);
    }
    subjects[key].perform(caller, action).await?;
    subjects[key].compare_latest(storage).await
}

impl Subject {
    async fn perform(&mut self, caller: usize, action: Action) -> Check {
        let (storage, key) = (self.callers[caller].clone(), self.key.clone());
        let own_id = self.locks[caller].id().to_owned();
        match action {
            Action::Write(content, terms) => {
                let (storage, options, request) = self.prepare(caller, terms);
                let found = storage.write(&key, content.bytes(), options).await;
                let expected = self.model.write(content, request);
                self.note_write(found, expected)
            }
            Action::Remove(terms) => {
                let (storage, options, request) = self.prepare(caller, terms);
                let (found, expected) =
                    (storage.remove(&key, options).await, self.model.remove(request));
                self.agree(found, expected)
            }
            Action::Restore { revision, claim } => {
                let terms =
                    Terms { claim, expects: Expects::Anything, force: false, strict: false };
                let (storage, options, request) = self.prepare(caller, terms);
                let found = storage.restore(&key, revision, options).await;
                let serial = found.as_ref().ok().and_then(|restored| restored.serial());
                let expected = self.model.restore(revision, request, serial.unwrap_or(u64::MAX));
                self.note_write(found, expected)
            }
            Action::Read { revision } => self.compare_revision(&storage, revision).await,
            Action::Prune { keep } => {
                let found = storage.prune(&key, PruneOptions::new(keep)).await;
                let expected = self.model.prune(keep);
                self.agree(found, Ok(expected))
            }
            Action::Lock { leased } => {
                if self.model.holder() != Some(caller) {
                    self.locks[caller] = storage.new_lock(&key);
                }
                let options = leased.then(|| LockOptions::new().with_lease(LEASE));
                let found =
                    storage.lock(&key, &self.locks[caller], options.unwrap_or_default()).await;
                let expected = self.model.lock(caller);
                self.agree(found, expected)
            }
            Action::Renew => self.agree(
                storage.renew(&key, &own_id, RenewOptions::new(LEASE)).await,
                self.model.renew(caller),
            ),
            Action::Unlock => {
                match (storage.unlock(&key, &own_id).await, self.model.unlock(caller)) {
                    // The backend may remember that this lock was released, or not know who holds one.
                    (Ok(false), Err(ErrorKind::Locked)) => Ok(()),
                    (Ok(true), Ok(false)) if !storage.has(Capability::LockHolder) => Ok(()),
                    (found, expected) => self.agree(found, expected),
                }
            }
            Action::ForceUnlock => {
                let (found, expected) =
                    (storage.force_unlock(&key).await?, self.model.force_unlock());
                self.same_holder(found.as_ref(), expected, "the lock that was broken")
            }
            Action::List => Ok(()),
        }
    }

    /// The handle to use, and the same options in the storage's terms and in the model's.
    fn prepare(&self, caller: usize, terms: Terms) -> (Scratch, WriteOptions, Request) {
        let Terms { claim, expects, force, strict } = terms;
        let lock_of = match claim {
            Claim::Rightful => self.model.holder(),
            Claim::OwnLock if self.callers[caller].has(Capability::Locks) => Some(caller),
            Claim::OwnLock | Claim::NoLock => None,
        };
        let mut options = WriteOptions::new().with_force(force).with_first_write_exempt(!strict);
        if let Some(owner) = lock_of {
            options = options.with_lock_id(self.locks[owner].id());
        }
        let mut request = Request { lock_of, condition: None, force, strict };
        if let Some((precondition, condition)) = self.precondition(expects) {
            options = options.with_precondition(precondition);
            request.condition = Some(condition);
        }
        (self.callers[lock_of.unwrap_or(caller)].clone(), options, request)
    }

    fn precondition(&self, expects: Expects) -> Option<(Precondition, Condition)> {
        let writes_ago = match expects {
            Expects::Anything => return None,
            Expects::Absent => return Some((Precondition::Absent, Condition::Absent)),
            Expects::Version { writes_ago } => writes_ago,
        };
        let earlier = self.written.iter().rev().nth(writes_ago)?;
        // Equal bytes may have one version or two, so only the current one has a certain answer.
        let is_ambiguous = Some(earlier.1) == self.model.latest();
        let (number, _, version) = if is_ambiguous { self.written.last()? } else { earlier };
        Some((Precondition::Version(version.clone()), Condition::Revision(*number)))
    }

    fn note_write(&mut self, found: Result<Revision>, expected: Answer<u64>) -> Check {
        let (Ok(revision), Ok(number)) = (&found, expected) else {
            return self.agree(found.map(drop), expected.map(drop));
        };
        let has_history = self.callers[0].has(Capability::History);
        equal(revision.number(), has_history.then_some(number), "the revision's number")?;
        if self.written.last().is_none_or(|(last, ..)| *last != number) {
            let content = present(self.model.latest(), "the model's document")?;
            self.written.push((number, content, revision.version().clone()));
        }
        Ok(())
    }

    fn agree<T: Debug + PartialEq>(&self, found: Result<T>, expected: Answer<T>) -> Check {
        let agrees = match (&found, &expected) {
            (Ok(found), Ok(expected)) => found == expected,
            // Without the holder's ID, a backend may know only that the lock is someone else's.
            (Err(error), Err(ErrorKind::LockNotHeld)) if error.kind() == ErrorKind::Locked => {
                self.model.holder().is_some() && !self.callers[0].has(Capability::LockHolder)
            }
            (Err(error), Err(kind)) => error.kind() == *kind,
            _ => false,
        };
        ensure(agrees, format_args!("the model answers {expected:?}, and the storage {found:?}"))
    }

    fn same_holder(&self, found: Option<&Holder>, expected: Option<usize>, what: &str) -> Check {
        equal(found.map(Holder::id), expected.map(|caller| Some(self.locks[caller].id())), what)
    }

    async fn compare_latest(&self, storage: &Scratch) -> Check {
        let document = storage.get(&self.key).await?;
        same_content(document.as_ref(), self.model.latest(), "the latest document")?;
        if let (Some(document), Some((.., version))) = (&document, self.written.last()) {
            equal(document.version(), version, "the latest version")?;
        }
        if storage.has(Capability::LockHolder) {
            let holder = storage.holder(&self.key).await?;
            self.same_holder(holder.as_ref(), self.model.holder(), "the holder")?;
        }
        Ok(())
    }

    async fn compare_revision(&self, storage: &Scratch, number: u64) -> Check {
        let found = storage.read(&self.key, ReadOptions::new().with_revision(number)).await;
        match (found, self.model.read(number)) {
            (Ok(found), Ok(expected)) => {
                same_content(found.as_ref(), expected, &format!("revision {number}"))
            }
            (found, expected) => self.agree(found.map(drop), expected.map(drop)),
        }
    }

    async fn compare_all(&self, storage: &Scratch) -> Check {
        self.compare_latest(storage).await?;
        if !storage.has(Capability::History) {
            return Ok(());
        }
        let history = storage.history(&self.key, HistoryOptions::new()).await?;
        let found: Vec<_> = history.iter().map(|kept| (kept.number(), kept.is_removal())).collect();
        let expected = self.model.kept().map(|(number, content)| (Some(number), content.is_none()));
        equal(
            found,
            expected.collect(),
            "each kept revision's number, and whether it is a removal",
        )?;
        for (number, _) in self.model.kept() {
            self.compare_revision(storage, number).await?;
        }
        Ok(())
    }
}

fn same_content(found: Option<&Document>, expected: Option<Content>, what: &str) -> Check {
    let (found, bytes) = (found.map(|found| &found.bytes()[..]), expected.map(Content::bytes));
    same_bytes(found, bytes.as_deref(), format_args!("{what}, {expected:?} in the model"))
}
