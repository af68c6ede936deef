//! A token file that changes under a running server.

use std::fs;
use std::path::Path;
use std::time::Duration;

use infrastate_http::{Grant, Role, StateApi, TokenFile, TokenTable};
use tokio::time::sleep;

use crate::harness::{Caller, memory};

/// Long enough for any change to be taken up. The clock is paused, so it takes no time.
pub(crate) async fn settle() {
    sleep(Duration::from_secs(2)).await;
}

fn entry(token: &str) -> String {
    format!("- name: ci\n  token: {token}\n  grants:\n    - role: read\n      tenant: acme\n")
}

async fn serve(path: &Path) -> Caller {
    let fixed = TokenTable::new().with_shared_token("fixed", [Grant::new(Role::Read)]).unwrap();
    Caller::new(StateApi::new(memory(), TokenFile::open_with(path, fixed).await.unwrap()))
}

async fn valid<'a>(caller: &Caller, tokens: &[&'a str]) -> Vec<&'a str> {
    let mut valid = Vec::new();
    for token in tokens {
        let answer = caller.with_token(token).get("/states?tenant=acme").await;
        valid.extend((answer.status == 200).then_some(*token));
    }
    valid
}

#[tokio::test(start_paused = true)]
async fn an_edit_or_a_rename_is_taken_up() {
    let directory = tempfile::tempdir().unwrap();
    let [path, draft] = ["tokens", "draft"].map(|name| directory.path().join(name));
    fs::write(&path, entry("one")).unwrap();
    let (caller, all) = (serve(&path).await, ["fixed", "one", "two", "six"]);
    assert_eq!(valid(&caller, &all).await, ["fixed", "one"]);

    fs::write(&path, entry("two") + &entry("six")).unwrap();
    settle().await;
    assert_eq!(valid(&caller, &all).await, ["fixed", "two", "six"]);

    fs::write(&draft, entry("two")).unwrap();
    fs::rename(&draft, &path).unwrap();
    settle().await;
    assert_eq!(valid(&caller, &all).await, ["fixed", "two"]);
}

#[cfg(unix)]
#[tokio::test(start_paused = true)]
async fn a_kubernetes_secret_is_followed_through_its_links() {
    use std::os::unix::fs::symlink;

    let directory = tempfile::tempdir().unwrap();
    let at = |name: &str| directory.path().join(name);
    let publish = |token: &str| {
        fs::create_dir(at(token)).unwrap();
        fs::write(at(token).join("tokens"), entry(token)).unwrap();
        symlink(token, at("..data_tmp")).unwrap();
        fs::rename(at("..data_tmp"), at("..data")).unwrap();
    };
    publish("one");
    symlink("..data/tokens", at("tokens")).unwrap();
    let caller = serve(&at("tokens")).await;
    publish("two");
    settle().await;
    assert_eq!(valid(&caller, &["one", "two"]).await, ["two"]);
}

#[tokio::test(start_paused = true)]
async fn a_broken_missing_or_cut_off_file_changes_nothing_until_it_is_mended() {
    let directory = tempfile::tempdir().unwrap();
    let (path, whole) = (directory.path().join("tokens"), entry("one"));
    fs::write(&path, &whole).unwrap();
    let caller = serve(&path).await;
    let check = async |text: &str| {
        settle().await;
        assert_eq!(valid(&caller, &["one"]).await, ["one"], "{text:?}");
        caller.with_token("one").get("/states?tenant=other").await.is(403);
    };
    let starts = (0..whole.len()).map(|end| whole[..end].to_owned());
    for text in starts.chain(["- [".to_owned(), entry("fixed")]) {
        // From the whole file each time, since the end of its last line can go unmissed.
        for text in [&whole, &text] {
            fs::write(&path, text).unwrap();
            check(text).await;
        }
    }
    fs::remove_file(&path).unwrap();
    check("no file").await;

    fs::write(&path, entry("two")).unwrap();
    settle().await;
    assert_eq!(valid(&caller, &["one", "two"]).await, ["two"]);
}
