//! Listing records.

use bytes::Bytes;

use super::Scratch;
use crate::conformance::case::{Case, cases};
use crate::conformance::expect::{Check, ensure, equal, same_bytes};
use crate::conformance::samples::awkward_values;
use crate::record::PageRequest;

pub(super) const CASES: &[Case<Scratch>] = cases! { "listing":
    covers_its_prefix_at_any_depth [],
    follows_puts_and_deletes [],
    gives_current_values_or_none [],
    pages_hold_each_key_once [],
};

/// More than the 1,000 keys in a page of S3 and its like.
const MANY: usize = 1_050;

async fn covers_its_prefix_at_any_depth(store: Scratch) -> Check {
    let inside = ["m/-", "m/0", "m/a/b/c", "m/a/d", "m/z", "m/zz/z"];
    for name in inside.iter().chain(&["l/a", "m-a/a", "m0", "ma/a", "n/m/a"]) {
        store.store(&store.key(name), "value".into(), None).await?;
    }
    equal(names(&store, "m/").await?, inside.map(str::to_owned).into(), "the keys under m/")?;
    equal(names(&store, "m/a/b/").await?, vec!["m/a/b/c".into()], "the keys under m/a/b/")?;
    equal(names(&store, "k/").await?, Vec::new(), "the keys under an unused prefix")
}

async fn follows_puts_and_deletes(store: Scratch) -> Check {
    let (key, other) = (store.key("a/b/c"), store.other_handle().await?);
    equal(names(&other, "a/").await?, Vec::new(), "the keys before any put")?;
    let version = store.store(&key, "first".into(), None).await?;
    store.store(&key, "second".into(), Some(&version)).await?;
    equal(names(&other, "a/").await?, vec!["a/b/c".into()], "the keys after two puts of one")?;
    store.delete(&key).await?;
    equal(names(&other, "a/").await?, Vec::new(), "the keys after a delete")
}

async fn gives_current_values_or_none(store: Scratch) -> Check {
    let values = awkward_values();
    for (index, value) in values.iter().enumerate() {
        let key = store.key(&index.to_string());
        let version = store.store(&key, "replaced".into(), None).await?;
        store.store(&key, value.clone(), Some(&version)).await?;
    }
    for wants_values in [true, false] {
        let entries =
            store.entries(PageRequest::new(&store.prefix).with_values(wants_values)).await?;
        equal(entries.len(), values.len(), "the number of keys")?;
        for ((_, listed), value) in entries.iter().zip(&values) {
            same_bytes(Some(listed.as_ref().unwrap_or(value)), Some(value), "a listed value")?;
        }
    }
    Ok(())
}

/// The keys mix dashes, slashes and digits, which collations order in different ways.
async fn pages_hold_each_key_once(store: Scratch) -> Check {
    let mut expected: Vec<String> =
        (0..MANY).map(|n| format!("many/{}{}{n}", n % 5, ["-", "/", "a"][n % 3])).collect();
    let creates: Vec<(String, Bytes)> =
        expected.iter().map(|name| (store.key(name), "v".into())).collect();
    let stored = store.create_then_put(&creates, &store.key("more/a"), "v".into(), None).await?;
    ensure(stored, "a put of a new record returned false")?;

    expected.sort();
    let listed = names(&store, "many/").await?;
    let missing = expected.iter().find(|name| listed.binary_search(name).is_err());
    equal(missing, None, "the first key that the pages left out")?;
    equal(listed.len(), MANY, "the number of keys in all pages")
}

/// The keys under `folder`, without the scratch prefix.
async fn names(store: &Scratch, folder: &str) -> Check<Vec<String>> {
    let prefix = format!("{}{folder}", store.prefix);
    let mut names = Vec::new();
    for (key, _) in store.entries(PageRequest::new(&prefix)).await? {
        ensure(key.starts_with(&prefix), format!("a listing of {prefix} gave the key {key}"))?;
        names.push(key[store.prefix.len()..].to_owned());
    }
    Ok(names)
}
