//! `tofu+local`.

use std::fs;
use std::os::unix::fs::{MetadataExt, PermissionsExt, chown, symlink};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use infrastate_storage::{Bytes, ErrorKind, ListOptions, StateStorage, WriteOptions};
use infrastate_test_support::tofu::{Client, Module};
use tempfile::TempDir;

use super::{check_conformance, key, listing, lock, open, read, refused, state, unlock, write};
use crate::docs::check_capabilities;

struct Root(TempDir);

impl Root {
    async fn open() -> (Self, Arc<dyn StateStorage>) {
        let root = Self(TempDir::new().unwrap());
        let storage = open(&root.url()).await;
        (root, storage)
    }

    fn url(&self) -> String {
        format!("tofu+local://{}", self.0.path().display())
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    fn put(&self, name: &str, content: impl AsRef<[u8]>) {
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        fs::write(self.path(name), content).unwrap();
    }

    /// Every path below the root, with a file's content.
    fn tree(&self) -> Vec<(PathBuf, Bytes)> {
        fn walk(directory: &Path) -> Vec<(PathBuf, Bytes)> {
            let paths = fs::read_dir(directory).unwrap().map(|entry| entry.unwrap().path());
            let entries = paths.flat_map(|path| {
                let below = if path.is_dir() { walk(&path) } else { Vec::new() };
                let content = fs::read(&path).unwrap_or_default().into();
                below.into_iter().chain([(path, content)])
            });
            entries.collect()
        }
        let mut tree = walk(self.0.path());
        tree.sort();
        tree
    }

    fn holds(&self, content: &Bytes) -> bool {
        self.tree().iter().any(|(_, each)| each == content)
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn conforms() {
    let (root, storage) = Root::open().await;
    check_capabilities("tofu+local", &storage);
    check_conformance(root.url()).await;
}

#[tokio::test]
async fn a_root_that_is_gone_is_an_error_and_is_not_created_again() {
    let (root, storage) = Root::open().await;
    let keys = [key(".", "default"), key("a", "blue")];
    write(&storage, &keys[1], 1).await;
    fs::remove_dir_all(root.0.path()).unwrap();
    for key in &keys {
        refused(read(&storage, key).await, ErrorKind::Damaged, "is gone");
        refused(lock(&storage, key).await, ErrorKind::Damaged, "is gone");
        let forced = WriteOptions::new().with_force(true);
        refused(storage.write(key, state(2), forced).await, ErrorKind::Damaged, "is gone");
    }
    let listed = listing(&storage, ListOptions::new()).await;
    assert!(matches!(&listed[..], [only] if only.ends_with("is gone (Damaged)")), "{listed:?}");
    assert!(!root.0.path().exists());
}

#[tokio::test]
async fn a_write_keeps_the_locked_file_and_a_private_backup() {
    let (root, storage) = Root::open().await;
    let key = key("a/b", "blue");
    let path = root.path("a/b/terraform.tfstate.d/blue/terraform.tfstate");
    write(&storage, &key, 1).await;
    let file = fs::metadata(&path).unwrap();
    write(&storage, &key, 2).await;

    assert_eq!(fs::metadata(&path).unwrap().ino(), file.ino());
    let backup = path.with_added_extension("backup");
    assert_eq!([file.mode(), fs::metadata(&backup).unwrap().mode()], [0o100_600; 2]);
    let files: Vec<_> = root.tree().into_iter().filter(|(path, _)| path.is_file()).collect();
    assert_eq!(files, [(path, state(2)), (backup, state(1))]);
}

#[tokio::test]
async fn a_crash_at_any_point_of_an_overwrite_loses_nothing() {
    let (old, new) = (state(1), state(2));
    for length in [0, 1, new.len() / 2, new.len() - 1] {
        let (root, storage) = Root::open().await;
        root.put("terraform.tfstate.backup", &old);
        root.put("terraform.tfstate.pending", &new);
        root.put("terraform.tfstate", &new[..length]);
        let key = key(".", "default");

        let error = refused(read(&storage, &key).await, ErrorKind::Damaged, "tfstate.pending");
        assert!(error.to_string().contains("tfstate.backup. Copy the state"), "{error}");
        let plain = storage.write(&key, state(3), WriteOptions::new()).await;
        refused(plain, ErrorKind::Damaged, "tfstate.pending");

        storage.write(&key, state(3), WriteOptions::new().with_force(true)).await.unwrap();
        assert_eq!(read(&storage, &key).await.unwrap(), Some(state(3)));
        assert!(root.holds(&old) && root.holds(&new));
    }
}

#[tokio::test]
async fn a_copy_that_cannot_be_made_leaves_the_state_alone() {
    let (root, storage) = Root::open().await;
    root.put("terraform.tfstate", state(1));
    root.put("terraform.tfstate.backup/in-the-way", "");
    let key = key(".", "default");
    let result = storage.write(&key, state(2), WriteOptions::new()).await;
    refused(result, ErrorKind::Other, "tfstate.backup");
    assert_eq!(read(&storage, &key).await.unwrap(), Some(state(1)));
}

#[tokio::test]
async fn an_empty_file_is_no_state_only_if_nothing_says_otherwise() {
    let (root, storage) = Root::open().await;
    let key = key(".", "default");
    root.put("terraform.tfstate", "");
    root.put(".terraform.tfstate.lock.info", r#"{"ID": "killed"}"#);
    assert_eq!(read(&storage, &key).await.unwrap(), None);
    assert_eq!(storage.holder(&key).await.unwrap(), None);

    root.put("terraform.tfstate.backup", state(1));
    refused(read(&storage, &key).await, ErrorKind::Damaged, "tfstate.backup");
    let held = lock(&storage, &key).await.unwrap();
    refused(read(&storage, &key).await, ErrorKind::Damaged, "tfstate.backup");
    refused(storage.write(&key, state(1), held.clone()).await, ErrorKind::Damaged, "backup");
    unlock(&storage, &key, &held).await;

    // Deleting it, as the error offers, starts from nothing and still keeps the backup.
    fs::remove_file(root.path("terraform.tfstate")).unwrap();
    unlock(&storage, &key, &lock(&storage, &key).await.unwrap()).await;
    assert_eq!(read(&storage, &key).await.unwrap(), None);
    assert!(root.holds(&state(1)));
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs tofu"]
async fn an_incomplete_file_under_a_clients_lock_is_being_written() {
    let (root, storage) = Root::open().await;
    let (module, key) =
        (Module::new(Client::Tofu).with_directory(root.path("a")), key("a", "default"));
    let apply = module.hold_lock();
    for content in [Bytes::new(), state(1).slice(..20)] {
        root.put("a/terraform.tfstate", content);
        refused(read(&storage, &key).await, ErrorKind::Unavailable, "(OperationTypeApply");
    }
    drop(apply);
    refused(read(&storage, &key).await, ErrorKind::Damaged, "no whole state");
    assert_eq!(storage.holder(&key).await.unwrap(), None);
}

#[tokio::test]
async fn a_lock_on_a_file_that_was_replaced_writes_nothing() {
    let (root, storage) = Root::open().await;
    let key = key(".", "default");
    let held = lock(&storage, &key).await.unwrap();
    root.put("other", state(7));
    fs::rename(root.path("other"), root.path("terraform.tfstate")).unwrap();
    refused(storage.write(&key, state(8), held).await, ErrorKind::LockNotHeld, "not held");
    assert_eq!(read(&storage, &key).await.unwrap(), Some(state(7)));
}

#[tokio::test]
async fn a_lock_ends_with_its_handle_and_no_sooner() {
    let (root, first) = Root::open().await;
    let (second, key) = (open(&root.url()).await, key("new/project", "blue"));
    let held = lock(&first, &key).await.unwrap();
    assert_eq!(read(&second, &key).await.unwrap(), None);
    refused(lock(&second, &key).await, ErrorKind::Locked, "us@here");
    refused(second.unlock(&key, held.lock_id().unwrap()).await, ErrorKind::Locked, "process");
    drop(first);
    assert_eq!(second.holder(&key).await.unwrap(), None);
    assert_eq!(root.tree(), []);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_reader_never_sees_part_of_a_write() {
    let (root, writer) = Root::open().await;
    let (reader, key) = (open(&root.url()).await, key(".", "default"));
    let padded = |serial| Bytes::from([&b" ".repeat(200_000), &*state(serial)].concat());
    writer.write(&key, padded(0), WriteOptions::new()).await.unwrap();
    let writing = tokio::spawn({
        let key = key.clone();
        async move {
            for serial in 1..30 {
                writer.write(&key, padded(serial), WriteOptions::new()).await.unwrap();
            }
        }
    });
    while !writing.is_finished() {
        assert!(read(&reader, &key).await.unwrap().is_some());
    }
    writing.await.unwrap();
}

#[tokio::test]
async fn a_removed_state_is_kept_as_a_dated_backup() {
    let (root, storage) = Root::open().await;
    let key = key(".", "default");
    write(&storage, &key, 1).await;
    write(&storage, &key, 2).await;
    assert!(storage.remove(&key, WriteOptions::new()).await.unwrap());
    assert_eq!(read(&storage, &key).await.unwrap(), None);
    assert!(root.holds(&state(1)) && root.holds(&state(2)));
}

#[tokio::test]
async fn no_name_leaves_the_root_or_takes_anothers_place() {
    let (root, storage) = Root::open().await;
    let (outside, _) = Root::open().await;
    outside.put("terraform.tfstate", state(1));
    root.put("linked-file/keep", "");
    symlink(outside.0.path(), root.path("link")).unwrap();
    symlink(outside.0.path(), root.path("terraform.tfstate.d")).unwrap();
    symlink(outside.path("terraform.tfstate"), root.path("linked-file/terraform.tfstate")).unwrap();
    let before = (root.tree(), outside.tree());

    let projects = [
        "..",
        "a/../b",
        "/a",
        "a/",
        "a//b",
        "./a",
        "link",
        "link/a",
        "linked-file",
        ".terraform",
        "a/terraform.tfstate.d/blue",
        "terraform.tfstate",
        "a/terraform.tfstate.backup",
        ".terraform.tfstate.lock.info",
    ];
    let stacks = [("a", ".."), ("a", "."), ("a", "b/c"), (".", "blue")];
    for (project, stack) in projects.map(|it| (it, "default")).into_iter().chain(stacks) {
        let key = key(project, stack);
        refused(read(&storage, &key).await, ErrorKind::InvalidInput, "");
        refused(
            storage.write(&key, state(2), WriteOptions::new()).await,
            ErrorKind::InvalidInput,
            "",
        );
    }
    assert_eq!(listing(&storage, ListOptions::new()).await, [""; 0]);
    assert_eq!((root.tree(), outside.tree()), before);
}

#[tokio::test]
async fn listing_finds_only_states_and_changes_nothing() {
    let (root, storage) = Root::open().await;
    for name in [
        "terraform.tfstate",
        "a/b/terraform.tfstate",
        "a/b/terraform.tfstate.d/blue/terraform.tfstate",
        "a/b/terraform.tfstate.d/default/terraform.tfstate",
        "a/b/terraform.tfstate.backup",
        "a/b/.terraform/terraform.tfstate",
        "a/b/.terraform/modules/m/terraform.tfstate",
    ] {
        root.put(name, state(1));
    }
    root.put("cut/terraform.tfstate", &state(1)[..30]);
    root.put("empty/terraform.tfstate", "");
    (0..300).for_each(|number| root.put(&format!("many/{number}.tf"), ""));
    let held = lock(&storage, &key("a/b", "blue")).await.unwrap();
    let (before, other) = (root.tree(), open(&root.url()).await);

    let all = [". default", "a/b blue (locked)", "a/b default", "cut default (Damaged)"];
    assert_eq!(listing(&other, ListOptions::new()).await, all);
    assert_eq!(listing(&other, ListOptions::new().with_project("a/b")).await, all[1..3]);
    assert_eq!(listing(&other, ListOptions::new().with_project("..")).await, [""; 0]);
    assert_eq!(read(&other, &key("missing", "blue")).await.unwrap(), None);
    assert_eq!(root.tree(), before);
    unlock(&storage, &key("a/b", "blue"), &held).await;
}

#[tokio::test]
async fn a_missing_root_is_refused() {
    let (root, _) = Root::open().await;
    let result = infrastate_backends::registry().open(&format!("{}/typo", root.url())).await;
    refused(result, ErrorKind::Config, "no directory at");
}

/// A client rewrites the backup in place, so whoever could open it before must still be able to.
#[tokio::test]
async fn the_backup_stays_open_to_the_other_users_of_the_state() {
    let ((root, storage), key) = (Root::open().await, key(".", "default"));
    let [file, backup] = ["terraform.tfstate", "terraform.tfstate.backup"].map(|it| root.path(it));
    let access =
        |path: &Path| fs::metadata(path).map(|it| (it.mode(), it.uid(), it.gid())).unwrap();
    root.put("terraform.tfstate", state(1));
    for (serial, model, mode, id) in [(2, &file, 0o664, 1001), (3, &backup, 0o660, 1002)] {
        fs::set_permissions(model, PermissionsExt::from_mode(mode)).unwrap();
        // Only root can do this, and for anyone else the owner is the same throughout.
        let _ = chown(model, Some(id), Some(id));
        let expected = access(model);
        write(&storage, &key, serial).await;
        assert_eq!(access(&backup), expected);
    }
}
