//! Writing, reading and removing documents.

use bytes::Bytes;

use super::scratch::{Scratch, forced};
use crate::conformance::case::{Case, cases};
use crate::conformance::expect::{Check, ensure, equal, present, same_bytes};
use crate::conformance::samples::{awkward_values, sized_state, state, state_with};
use crate::{Capability, Key, Kind, ReadOptions, Revision, StateStorageExt, WriteOptions};

pub(super) const CASES: &[Case<Scratch>] = cases! { "documents":
    missing_is_none [],
    bytes_come_back_unchanged [Write],
    states_are_stored_as_plain_utf8 [Write],
    revisions_describe_their_bytes [Write],
    versions_follow_bytes_not_serials [Write],
    other_handles_see_each_change [Write],
    remove_takes_one_document [Write],
    other_kinds_hold_any_bytes [Write, OtherKinds],
    kinds_stay_apart [Write, OtherKinds, Locks],
    large_state [Write],
};

async fn missing_is_none(storage: Scratch) -> Check {
    let key = storage.new_key()?;
    storage.holds_nothing(&key, "that was never written").await?;
    ensure(storage.get_latest_state(key.query()).await?.is_none(), "an unused name has a state")
}

/// Each is something that parsing and printing the JSON would change. The last is the shortest.
async fn bytes_come_back_unchanged(storage: Scratch) -> Check {
    let key = storage.new_key()?;
    let odd_json = concat!(
        "\r\n{\"lineage\":\"first\",\t\"serial\":3, \"version\":4,\"zebra\":[1.0,1e2,",
        "123456789012345678901234567890.10],\"apple\":null,\"resources\":[]}\r\n\r\n  "
    );
    let states = [
        sized_state(100_000, 1),
        state_with("first", 2, r"\u0000 \u00e9 é e\u0301 🦀 \/ \\ <&> '; -- %s $1"),
        odd_json.into(),
        r#"{"version":4,"serial":4,"lineage":"first"}"#.into(),
    ];
    for bytes in states {
        storage.save(&key, bytes.clone()).await?;
        storage.holds(&key, &bytes, "after a write").await?;
    }
    Ok(())
}

async fn states_are_stored_as_plain_utf8(storage: Scratch) -> Check {
    let plain = state_with("first", 1, "é");
    let marked = format!("\u{feff}{}", String::from_utf8_lossy(&plain));
    let utf16: Bytes = marked.encode_utf16().flat_map(u16::to_le_bytes).collect();
    for (bytes, encoding) in [(marked.into(), "a byte order mark"), (utf16, "UTF-16")] {
        let key = storage.new_key()?;
        storage.save(&key, bytes).await?;
        storage.holds(&key, &plain, format!("written with {encoding}")).await?;
    }
    Ok(())
}

async fn revisions_describe_their_bytes(storage: Scratch) -> Check {
    let (key, bytes) = (storage.new_key()?, state(7));
    let written = storage.save(&key, bytes.clone()).await?;
    let read = present(storage.get(&key).await?, "a written document")?;
    equal(read.version(), written.version(), "the version that a read gives after a write")?;

    let truth = Revision::describe(&key, written.version().clone(), &bytes);
    for revision in [&written, read.revision()] {
        equal(revision.size(), truth.size(), "the size")?;
        // A backend may leave these out, but not get them wrong.
        equal(revision.checksum().or(truth.checksum()), truth.checksum(), "the checksum")?;
        equal(revision.serial().or(truth.serial()), truth.serial(), "the serial")?;
        equal(revision.lineage().or(truth.lineage()), truth.lineage(), "the lineage")?;
        equal(revision.number(), storage.has(Capability::History).then_some(1), "the number")?;
    }
    Ok(())
}

async fn versions_follow_bytes_not_serials(storage: Scratch) -> Check {
    let (key, mut versions) = (storage.new_key()?, Vec::new());
    for note in ["a", "b", "c", "d"] {
        let revision = storage.write(&key, state_with("first", 1, note), forced()).await?;
        ensure(!versions.contains(revision.version()), "different bytes got the same version")?;
        versions.push(revision.version().clone());
    }
    Ok(())
}

async fn other_handles_see_each_change(storage: Scratch) -> Check {
    let (key, other) = (storage.new_key()?, storage.other_handle().await?);
    other.holds_nothing(&key, "that was never written").await?;
    let written = storage.save(&key, state(1)).await?;
    let read = present(other.get(&key).await?, "a document that another handle wrote")?;
    equal(read.version(), written.version(), "the version through another handle")?;
    other.save(&key, state(2)).await?;
    storage.holds(&key, &state(2), "that another handle replaced").await?;
    other.remove(&key, WriteOptions::new()).await?;
    storage.holds_nothing(&key, "that another handle removed").await
}

async fn remove_takes_one_document(storage: Scratch) -> Check {
    let (key, neighbour) = (storage.new_key()?, storage.new_state().await?);
    equal(storage.remove(&key, WriteOptions::new()).await?, false, "removing nothing")?;
    storage.save(&key, state(5)).await?;
    equal(storage.remove(&key, WriteOptions::new()).await?, true, "removing a document")?;
    storage.holds_nothing(&key, "after its removal").await?;
    equal(storage.remove(&key, WriteOptions::new()).await?, false, "removing it again")?;
    storage.holds(&neighbour, &state(1), "beside a removed one").await?;

    let unrelated = state_with("second", 1, "");
    storage.save(&key, unrelated.clone()).await?;
    storage.holds(&key, &unrelated, "written after a removal").await
}

async fn other_kinds_hold_any_bytes(storage: Scratch) -> Check {
    let key = of_other_kind(&storage, &storage.new_key()?)?;
    let marked_utf16 = Bytes::from_static(b"\xff\xfe{\0}\0");
    for bytes in awkward_values().into_iter().chain([marked_utf16, state(2), state(1)]) {
        storage.save(&key, bytes.clone()).await?;
        storage.holds(&key, &bytes, "of another kind").await?;
    }
    Ok(())
}

async fn kinds_stay_apart(storage: Scratch) -> Check {
    let key = storage.new_state().await?;
    let other = of_other_kind(&storage, &key)?;
    storage.holds_nothing(&other, "of another kind beside a state").await?;
    storage.take_lock(&key).await?;
    storage.save(&other, "text".into()).await?;
    storage.take_lock(&other).await?;
    storage.is_locked(&other, "on another kind").await?;
    storage.holds(&key, &state(1), "after a write of another kind").await
}

async fn large_state(storage: Scratch) -> Check {
    let (key, size) = (storage.new_key()?, storage.kit.large_state.unwrap_or_default());
    let first = sized_state(size, 1);
    for bytes in [first.clone(), sized_state(size, 2), state(3)] {
        storage.save(&key, bytes.clone()).await?;
        storage.holds(&key, &bytes, "after a write").await?;
    }
    if !storage.has(Capability::History) {
        return Ok(());
    }
    let old = storage.read(&key, ReadOptions::new().with_revision(1)).await?;
    same_bytes(old.as_ref().map(|old| &old.bytes()[..]), Some(&first), "revision 1")
}

pub(super) fn of_other_kind(storage: &Scratch, key: &Key) -> crate::Result<Key> {
    Ok(storage.adopt(Key::new(key.query().clone(), Kind::new("conformance")?)))
}
