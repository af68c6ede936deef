//! Which documents a copy takes along, and in what order.

use futures_util::StreamExt;
use infrastate_model::StateQuery;

use super::Copier;
use crate::{Capability, Key, ListOptions, Listed, Result, StateStorageExt};

/// A document's key in the source and in the destination, or why it could not be listed.
pub(super) type Selected = Result<(Key, Key)>;

/// What `options` list, under the same keys. A state comes before the documents that belong to it.
pub(super) async fn listed(copier: &Copier, options: ListOptions) -> Vec<Selected> {
    let mut selected = list(copier, options).await;
    let order = |(key, _): &(Key, Key)| (key.query().clone(), !key.is_state(), key.kind().clone());
    selected.sort_by_cached_key(|each| each.as_ref().ok().map(order));
    selected
}

/// The state at `from` and what belongs to it, under the names of `to`.
pub(super) async fn of_stack(copier: &Copier, from: &StateQuery, to: &StateQuery) -> Vec<Selected> {
    let mut selected = vec![Ok((Key::from(from), Key::from(to)))];
    if !copier.both_have(Capability::OtherKinds)
        || !copier.source.capabilities().has(Capability::List)
    {
        return selected;
    }
    let options = ListOptions::new().with_tenant(from.tenant()).with_project(from.project());
    let is_wanted = |key: &Key| belongs_to(key, from);
    for entry in listed(copier, options.with_removed(true)).await {
        match entry {
            Ok((key, _)) if is_wanted(&key) => {
                selected.extend(renamed(copier, key, from, to).await.transpose());
            }
            Err(error) if error.key().is_none_or(is_wanted) => selected.push(Err(error)),
            _ => {}
        }
    }
    selected
}

/// Whether `key` is a record that describes the state at `query`.
pub(super) fn belongs_to(key: &Key, query: &StateQuery) -> bool {
    !key.is_state() && rest_of_stack(key, query).is_some()
}

async fn list(copier: &Copier, mut options: ListOptions) -> Vec<Selected> {
    if !options.names_kinds() && copier.both_have(Capability::OtherKinds) {
        options = options.with_every_kind();
    }
    let removed = options.includes_removed() && copier.copies_history();
    let is_whole_store =
        options.project().is_none() && options.tenant().is_none() && options.cluster().is_none();
    let nameless = is_whole_store || options.includes_nameless();
    let entries = copier.source.list(options.with_removed(removed).with_nameless(nameless));
    let keys = |it: Listed| Ok((it.key().clone(), copier.destination.complete_key(it.key())?));
    entries.map(|entry| entry.and_then(keys)).collect().await
}

/// What follows the stack of `query` in that of `key`, if the two are of one stack.
fn rest_of_stack<'a>(key: &'a Key, query: &StateQuery) -> Option<&'a str> {
    key.rest_of_stack(query.stack()).filter(|_| is_same_project(key.query(), query))
}

fn is_same_project(a: &StateQuery, b: &StateQuery) -> bool {
    (a.tenant(), a.project(), a.cluster()) == (b.tenant(), b.project(), b.cluster())
}

/// `None` for a record that would lie beside its original. The project would take the second for a
/// removed unit, and destroying that would destroy the resources of the first.
async fn renamed(
    copier: &Copier,
    key: Key,
    from: &StateQuery,
    to: &StateQuery,
) -> Result<Option<(Key, Key)>> {
    if is_same_project(from, to) && from != to && copier.destination.get(&key).await?.is_some() {
        return Ok(None);
    }
    let stack = format!("{}{}", to.stack(), rest_of_stack(&key, from).unwrap_or_default());
    let query = StateQuery::new(to.project(), stack)?;
    let query = to.tenant().into_iter().try_fold(query, StateQuery::with_tenant)?;
    let query = to.cluster().into_iter().try_fold(query, StateQuery::with_cluster)?;
    let kind = key.kind().clone();
    Ok(Some((key, Key::new(query, kind))))
}
