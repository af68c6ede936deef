//! Locking the states of an edit, and taking over from the same edit after a crash.

use std::fs;
use std::path::Path;
use std::time::Duration;

use infrastate_model::Lock;

use super::trail::Trail;
use super::{EditOptions, Site, same_state};
use crate::{Capability, ErrorKind, LockGuard, Result, StateStorageExt};

const OPERATION: &str = "state edit";

/// Adds a guard to `guards` for each of the sites numbered `wanted` that needs one.
pub(super) async fn take(
    sites: &[Site],
    wanted: Vec<usize>,
    tag: &str,
    trail: Option<&Trail>,
    options: &EditOptions,
    guards: &mut Vec<(usize, LockGuard)>,
) -> Result<()> {
    let mut order: Vec<_> = wanted.into_iter().map(|number| (number, &sites[number])).collect();
    order.sort_by_key(|(_, site)| (&site.key, &site.name));
    let owner = format!("edit {tag} on {} by process ", machine().unwrap_or_default());
    for (number, site) in order {
        if site.write.lock_id().is_some() || !site.storage.capabilities().has(Capability::Locks) {
            continue;
        }
        // Each lock has an ID of its own, so that a state which is named twice refuses the second.
        let acquire = |guard_options| {
            let lock = Lock::new(OPERATION).with_info(format!("{owner}{}", std::process::id()));
            let lock = options.operator.iter().fold(lock, Lock::with_who);
            let lock = match trail.and_then(|trail| trail.lock_mark(site)) {
                Some(mark) => {
                    let id = format!("{}{mark}", lock.id());
                    lock.with_id(id)
                }
                None => lock,
            };
            site.storage.acquire(&site.key, lock, guard_options)
        };
        let guard = match acquire(options.guard.clone().with_wait(Duration::ZERO)).await {
            Err(error) if error.is_retryable() => {
                let holder = error.holder().filter(|_| error.kind() == ErrorKind::Locked);
                let is_ours = |guard: &LockGuard| holder.is_some_and(|it| it.has_id(guard.id()));
                if let Some((first, _)) = guards.iter().find(|(_, guard)| is_ours(guard)) {
                    return Err(same_state(&sites[*first], site));
                }
                let left = holder.and_then(|holder| holder.lock());
                if let Some(left) = left.filter(|lock| is_abandoned(lock, &owner)) {
                    site.storage.unlock(&site.key, left.id()).await.map_err(|it| site.about(it))?;
                }
                acquire(options.guard.clone()).await
            }
            result => result,
        };
        guards.push((number, guard.map_err(|error| site.about(error))?));
    }
    Ok(())
}

/// Whether `lock` is that of `owner`, in a process that no longer exists.
fn is_abandoned(lock: &Lock, owner: &str) -> bool {
    let process = lock.info().strip_prefix(owner).and_then(|id| id.parse::<u32>().ok());
    let has_ended = |id| Path::new(&format!("/proc/{id}")).try_exists().is_ok_and(|is| !is);
    machine().is_some() && lock.operation() == OPERATION && process.is_some_and(has_ended)
}

/// The place in which a process's number means something. Only Linux tells safe code.
fn machine() -> Option<String> {
    let host = fs::read_to_string("/proc/sys/kernel/hostname").ok()?;
    Some(format!("{} {}", host.trim(), fs::read_link("/proc/self/ns/pid").ok()?.display()))
}
