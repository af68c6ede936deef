//! Listing documents.

use super::documents::of_other_kind;
use super::scratch::Scratch;
use crate::conformance::case::{Case, cases};
use crate::conformance::expect::{Check, ensure, equal};
use crate::conformance::samples::state;
use crate::{Holder, Key, ListOptions, WriteOptions};

pub(super) const CASES: &[Case<Scratch>] = cases! { "listing":
    has_each_state_once [Write, List],
    follows_writes_and_removals [Write, List],
    filters_by_project [Write, List],
    filters_by_tenant_and_cluster [Write, List, Tenants],
    has_other_kinds_on_request [Write, List, OtherKinds],
    has_removed_states_on_request [Write, List, History],
    names_no_wrong_holder [Write, List, Locks],
};

fn project_of(key: &Key) -> ListOptions {
    ListOptions::new().with_project(key.query().project())
}

async fn has_each_state_once(storage: Scratch) -> Check {
    let mut keys = Vec::new();
    for _ in 0..20 {
        keys.push(storage.new_state().await?);
    }
    let (keys, other): (Vec<&Key>, _) = (keys.iter().collect(), storage.other_handle().await?);
    other.lists(ListOptions::new(), &keys, "of everything").await.map(drop)
}

async fn follows_writes_and_removals(storage: Scratch) -> Check {
    let key = storage.new_state().await?;
    let written = storage.save(&key, state(20)).await?;
    for entry in storage.lists(project_of(&key), &[&key], "after two writes").await? {
        let listed = entry.revision();
        ensure(!listed.is_removal(), "a stored state is listed as removed")?;
        equal(listed.serial().unwrap_or(20), 20, "the listed serial")?;
        if let (Some(listed), Some(written)) = (listed.number(), written.number()) {
            equal(listed, written, "the listed number")?;
        }
    }
    storage.remove(&key, WriteOptions::new()).await?;
    storage.lists(project_of(&key), &[], "after a removal").await.map(drop)
}

async fn filters_by_project(storage: Scratch) -> Check {
    let key = storage.new_state().await?;
    storage.lists(project_of(&key), &[&key], "of its project").await?;
    let project = key.query().project();
    let shorter = &project[..project.floor_char_boundary(project.len() - 1)];
    for other in [shorter, &format!("{project}x")] {
        storage.lists(ListOptions::new().with_project(other), &[], "of another project").await?;
    }
    Ok(())
}

async fn filters_by_tenant_and_cluster(storage: Scratch) -> Check {
    let (plain, name) = (storage.new_state().await?, storage.new_name());
    let tenant = storage.adopt(plain.query().clone().with_tenant(&name)?.into());
    let cluster = storage.adopt(plain.query().clone().with_cluster(&name)?.into());
    storage.save(&tenant, state(1)).await?;
    storage.save(&cluster, state(1)).await?;

    let all = || project_of(&plain);
    storage.lists(all(), &[&plain, &tenant, &cluster], "of every tenant").await?;
    storage.lists(all().with_tenant(Some(&name)), &[&tenant], "of one tenant").await?;
    storage.lists(all().with_tenant(None), &[&plain, &cluster], "of no tenant").await?;
    storage.lists(all().with_cluster(&name), &[&cluster], "of one cluster").await.map(drop)
}

async fn has_other_kinds_on_request(storage: Scratch) -> Check {
    let key = storage.new_state().await?;
    let other = of_other_kind(&storage, &key)?;
    storage.save(&other, state(1)).await?;
    storage.lists(project_of(&key), &[&key], "of states").await?;
    let options = project_of(&key).with_kind(other.kind().clone());
    storage.lists(options, &[&other], "of another kind").await?;
    let options = project_of(&key).with_tenant(key.query().tenant()).with_every_kind();
    storage.lists(options, &[&key, &other], "of every kind").await.map(drop)
}

async fn has_removed_states_on_request(storage: Scratch) -> Check {
    let key = storage.new_state().await?;
    storage.remove(&key, WriteOptions::new()).await?;
    let options = project_of(&key).with_removed(true);
    let entries = storage.lists(options, &[&key], "with removed states").await?;
    ensure(entries.iter().all(|entry| entry.revision().is_removal()), "a removal is not marked")
}

async fn names_no_wrong_holder(storage: Scratch) -> Check {
    let key = storage.new_state().await?;
    let lock = storage.take_lock(&key).await?;
    for entry in storage.lists(project_of(&key), &[&key], "of a locked state").await? {
        let listed = entry.holder().and_then(Holder::id);
        equal(listed.unwrap_or(lock.id()), lock.id(), "the listed holder")?;
    }
    storage.unlock(&key, lock.id()).await?;
    for entry in storage.lists(project_of(&key), &[&key], "of an unlocked state").await? {
        equal(entry.holder(), None, "the listed holder after an unlock")?;
    }
    Ok(())
}
