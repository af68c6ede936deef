//! Calling a layout with what [`InPlace`] passes to it only when it loses a race.

use async_trait::async_trait;

use super::scratch::Scratch;
use crate::conformance::case::{Case, cases};
use crate::conformance::expect::{Check, ensure, present, refused, same_bytes};
use crate::conformance::samples::state;
use crate::in_place::{Claim, InPlace, Layout};
use crate::{Capability, ErrorKind, Key};

// A lock that is not durable can be released only together with its handle, so no claim outlives it.
pub(super) const CASES: &[Case<Scratch>] = cases! { "layout":
    refuses_an_outdated_state [Write, AtomicPreconditions],
    refuses_a_released_lock [Write, Locks, DurableLocks, Fencing],
    refuses_a_lock_that_another_took [Write, Locks, DurableLocks, Fencing],
};

async fn refuses_an_outdated_state(storage: Scratch) -> Check {
    present(storage.kit.layout.as_ref(), "the layout")?.outdated_state(&storage).await
}

async fn refuses_a_released_lock(storage: Scratch) -> Check {
    present(storage.kit.layout.as_ref(), "the layout")?.lost_lock(&storage, false).await
}

async fn refuses_a_lock_that_another_took(storage: Scratch) -> Check {
    present(storage.kit.layout.as_ref(), "the layout")?.lost_lock(&storage, true).await
}

/// The cases of a layout, without the layout's type.
#[async_trait]
pub(super) trait LayoutCases: Send + Sync {
    async fn outdated_state(&self, storage: &Scratch) -> Check;
    async fn lost_lock(&self, storage: &Scratch, is_taken: bool) -> Check;
}

#[async_trait]
impl<L: Layout> LayoutCases for InPlace<L> {
    async fn outdated_state(&self, storage: &Scratch) -> Check {
        let (layout, key) = (self.layout(), storage.new_state().await?);
        if !storage.has(Capability::Locks) {
            return replace_outdated(layout, &key, "", None).await;
        }
        let lock = storage.new_lock(&key);
        let mut handle = layout.acquire(&key, &lock).await?;
        let result = replace_outdated(layout, &key, lock.id(), Some(&mut handle)).await;
        layout.release(&key, lock.id(), Some(handle)).await?;
        result
    }

    async fn lost_lock(&self, storage: &Scratch, is_taken: bool) -> Check {
        let (layout, key) = (self.layout(), storage.new_state().await?);
        let lock = storage.new_lock(&key);
        let mut handle = layout.acquire(&key, &lock).await?;
        let old = layout.load(&key, claim(lock.id(), Some(&mut handle))).await?;
        ensure(layout.release(&key, lock.id(), None).await?, "a held lock was not released")?;
        if is_taken {
            storage.take_lock(&key).await?;
        }
        for (what, new) in [("a write", Some(state(2))), ("a removal", None)] {
            let call = format!("Fencing is declared, so {what} under a lost lock");
            let claim = claim(lock.id(), Some(&mut handle));
            let result = layout.replace(&key, old.as_ref(), new, claim).await;
            if !matches!(result, Ok(false)) {
                refused(result, &[ErrorKind::LockNotHeld, ErrorKind::Locked], call)?;
            }
            storage.holds(&key, &state(1), "after a change under a lost lock").await?;
        }
        Ok(())
    }
}

/// No handle stands for a layout without locks.
fn claim<'a, H>(lock_id: &'a str, handle: Option<&'a mut H>) -> Option<Claim<'a, H>> {
    handle.map(|handle| Claim::new(lock_id, handle))
}

async fn replace_outdated<L: Layout>(
    layout: &L,
    key: &Key,
    lock_id: &str,
    mut handle: Option<&mut L::LockHandle>,
) -> Check {
    let first = layout.load(key, claim(lock_id, handle.as_deref_mut())).await?;
    let first = present(first, "the written state")?;
    let held = claim(lock_id, handle.as_deref_mut());
    let is_stored = layout.replace(key, Some(&first), Some(state(2)), held).await?;
    ensure(is_stored, "`replace` returned false for the state that was just loaded")?;

    for (what, old, new) in [
        ("a write over an outdated state", Some(&first), Some(state(3))),
        ("a write that expects no state", None, Some(state(3))),
        ("the removal of an outdated state", Some(&first), None),
    ] {
        let is_stored =
            layout.replace(key, old, new, claim(lock_id, handle.as_deref_mut())).await?;
        ensure(!is_stored, format!("AtomicPreconditions is declared, but {what} succeeded"))?;
        let found = layout.load(key, claim(lock_id, handle.as_deref_mut())).await?;
        let found = found.as_ref().map(|found| &found.bytes()[..]);
        same_bytes(found, Some(&state(2)[..]), format!("the state after {what} was refused"))?;
    }
    Ok(())
}
