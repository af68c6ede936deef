//! Each answer that servers are known to give.

use std::io::Write;

use bytes::Bytes;
use infrastate_model::Lock;
use infrastate_storage::ErrorKind::{self, *};
use infrastate_storage::conformance::StorageKit;
use infrastate_storage::{Error, Holder, LockOptions, Result, StateStorageExt, WriteOptions};
use infrastate_test_support::data;

use super::mock::{Mock, Reply, reply};
use super::{key, open, state};

const ALWAYS: usize = 50;

async fn read(mock: &Mock) -> Result<Option<Bytes>> {
    let storage = open(mock.url() + "?max_document_size=1000").await?;
    Ok(storage.get(&key()).await?.map(|document| document.into_bytes()))
}

async fn write(mock: &Mock) -> Result<()> {
    open(mock.url()).await?.write(&key(), state(1), WriteOptions::new()).await.map(drop)
}

async fn lock(mock: &Mock) -> Result<()> {
    open(mock.url()).await?.lock(&key(), &Lock::new("apply"), LockOptions::new()).await
}

fn kind<T>(result: Result<T>) -> Result<T, ErrorKind> {
    result.map_err(|error| error.kind())
}

fn gzip(bytes: &[u8]) -> Vec<u8> {
    let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    encoder.write_all(bytes).unwrap();
    encoder.finish().unwrap()
}

fn holders_lock() -> Vec<u8> {
    let file = std::fs::read_dir(data::path("locks")).unwrap().map(|entry| entry.unwrap().path());
    let is_apply = |path: &std::path::PathBuf| path.to_string_lossy().contains("apply");
    std::fs::read(file.filter(is_apply).min().unwrap()).unwrap()
}

#[tokio::test(flavor = "multi_thread")]
async fn a_plain_server_passes_the_kit() {
    let url = Mock::start().url();
    let kit =
        StorageKit::new(open(url.clone()).await.unwrap()).with_opener(move || open(url.clone()));
    kit.run().await.assert_passed();
}

#[tokio::test]
async fn answers_to_a_read() {
    let (zipped, whole) = (["Content-Encoding: gzip"], Ok(Some(state(1))));
    let endless = [&b"HTTP/1.1 200 X\r\n\r\n"[..], &[b' '; 5000]].concat();
    for (index, (answer, expected)) in [
        (reply(200, &[], state(1)), whole.clone()),
        (reply(200, &zipped, gzip(&state(1))), whole.clone()),
        (reply(200, &["Content-MD5: 0123456789abcdef0123456789abcdef"], state(1)), whole),
        (reply(404, &[], "no such state"), Ok(None)),
        (reply(204, &[], ""), Ok(None)),
        (reply(200, &[], ""), Ok(None)),
        (reply(200, &[], "{}"), Err(Damaged)),
        (reply(200, &[], "null"), Err(Damaged)),
        (reply(200, &[], "<html>Sign in</html>"), Err(Damaged)),
        (reply(200, &["Content-MD5: 1B2M2Y8AsgTpgAmY7PhCfg=="], state(1)), Err(Damaged)),
        (reply(200, &zipped, &gzip(&state(1))[..30]), Err(Damaged)),
        (reply(200, &zipped, gzip(&[b' '; 50_000])), Err(TooLarge)),
        (reply(200, &[], [b' '; 1001]), Err(TooLarge)),
        (Reply::Raw(endless), Err(TooLarge)),
        (reply(200, &["Content-Encoding: br"], "x"), Err(Unsupported)),
        (reply(401, &[], ""), Err(PermissionDenied)),
        (reply(403, &[], ""), Err(PermissionDenied)),
        (reply(501, &[], ""), Err(Unsupported)),
    ]
    .into_iter()
    .enumerate()
    {
        let mock = Mock::start().with("GET", 1, answer);
        assert_eq!((kind(read(&mock).await), mock.methods()), (expected, "GET".into()), "{index}");
    }
}

#[tokio::test]
async fn passing_trouble_is_ridden_out() {
    let cut = Reply::Raw(b"HTTP/1.1 200 X\r\nContent-Length: 99\r\n\r\n{".into());
    for answer in
        [429, 500, 503].map(|status| reply(status, &[], "")).into_iter().chain([cut, Reply::Lost])
    {
        let mock = Mock::start().with("GET", 2, answer);
        assert_eq!((kind(read(&mock).await), mock.methods()), (Ok(None), "GET GET GET".into()));
    }
    for method in ["LOCK", "POST", "UNLOCK"] {
        for answer in [reply(429, &[], ""), reply(503, &[], ""), Reply::Lost] {
            let mock = Mock::start().with(method, 1, answer);
            write(&mock).await.unwrap();
            assert!(mock.inner().locks.is_empty(), "{}", mock.methods());
            assert_eq!(mock.inner().states["/shop/prod"], state(1));
        }
    }

    // More refusals than there are attempts, and a wait that only the server's word cuts short.
    let mock = Mock::start().with("GET", 20, reply(429, &["Retry-After: 0"], ""));
    let patient = open(mock.url() + "?retry_max=20&retry_wait_min=600&retry_wait_max=600").await;
    assert_eq!(patient.unwrap().get(&key()).await.unwrap(), None);
}

#[tokio::test]
async fn answers_to_a_write() {
    for (status, body, expected) in [
        (200, vec![], Ok(())),
        (201, vec![], Ok(())),
        (204, vec![], Ok(())),
        (202, vec![], Err(OutcomeUnknown)),
        (400, state(1).into(), Err(Other)),
        (403, vec![], Err(PermissionDenied)),
        (404, vec![], Err(Config)),
        (409, vec![], Err(LockNotHeld)),
        (409, holders_lock(), Err(LockNotHeld)),
        (412, vec![], Err(Conflict)),
        (413, vec![], Err(TooLarge)),
        (423, vec![], Err(LockNotHeld)),
        (500, vec![], Err(OutcomeUnknown)),
        (501, vec![], Err(Unsupported)),
        (504, vec![], Err(OutcomeUnknown)),
    ] {
        let mock = Mock::start().with("POST", ALWAYS, reply(status, &[], body));
        let result = write(&mock).await;
        assert!(!format!("{result:?}").contains("lineage"), "{result:?}");
        assert_eq!(kind(result), expected, "{status}");
        // A write that may have landed is never sent again. A refused condition is dropped once.
        assert_eq!(mock.methods().matches("POST").count(), if status == 412 { 2 } else { 1 });
        assert!(mock.inner().locks.is_empty());
    }
}

#[tokio::test]
async fn answers_to_lock_and_unlock() {
    let holder = Holder::new(Lock::from_bytes(holders_lock()).unwrap());
    for status in [409, 423] {
        for (body, expected) in
            [(holders_lock(), holder.clone()), (b"busy".into(), Holder::unknown())]
        {
            let error =
                lock(&Mock::start().with("LOCK", 1, reply(status, &[], body))).await.unwrap_err();
            assert_eq!((error.kind(), error.holder()), (Locked, Some(&expected)));
        }
    }
    let error = lock(&Mock::start().with("LOCK", 1, reply(405, &[], ""))).await.unwrap_err();
    assert!(error.kind() == Unsupported && error.to_string().ends_with("lock=false"), "{error}");
    let mock = Mock::start().with("LOCK", 1, reply(204, &[], ""));
    assert_eq!((kind(lock(&mock).await), mock.methods()), (Ok(()), "LOCK LOCK".into()));

    for (status, expected) in [
        (200, Ok(true)),
        (204, Ok(true)),
        (400, Err(Other)),
        (404, Err(Config)),
        (409, Err(Locked)),
    ] {
        let mock = Mock::start().with("UNLOCK", 1, reply(status, &[], ""));
        assert_eq!(kind(open(mock.url()).await.unwrap().unlock(&key(), "a").await), expected);
    }
}

#[tokio::test]
async fn a_redirect_never_turns_a_change_into_a_read() {
    for status in [301, 302, 303] {
        for method in ["LOCK", "POST"] {
            let mock = Mock::start().with(
                method,
                ALWAYS,
                reply(status, &["Location: /login?token=t0ken"], ""),
            );
            mock.inner().states.insert("/login".into(), state(1).into());
            let error: Error = write(&mock).await.unwrap_err();
            let expected = if method == "POST" && status != 301 { OutcomeUnknown } else { Config };
            assert_eq!(error.kind(), expected);
            assert!(
                error.to_string().contains("/login, which would turn it into a GET"),
                "{error}"
            );
            assert!(
                mock.inner().requests.iter().all(|request| request.target.starts_with("/shop/"))
            );
        }
    }
}

#[tokio::test]
async fn a_redirect_is_followed_only_within_the_origin() {
    let mock = Mock::start().with("POST", 1, reply(307, &["Location: /moved"], ""));
    write(&mock).await.unwrap();
    assert_eq!(mock.inner().states["/moved"], state(1));
    let mock = mock.with("GET", 1, reply(302, &["Location: /moved"], ""));
    assert_eq!(read(&mock).await.unwrap(), Some(state(1)));
    let mock = mock.with("GET", ALWAYS, reply(308, &["Location: /loop"], ""));
    assert!(read(&mock).await.unwrap_err().to_string().contains("one redirect too many"));

    let other = Mock::start();
    for (method, status) in [("GET", 302), ("GET", 307), ("LOCK", 307), ("POST", 308)] {
        let location = format!("Location: {}/shop/prod", other.origin);
        let error = write(&Mock::start().with(method, 1, reply(status, &[&location], ""))).await;
        assert!(error.unwrap_err().to_string().contains("is another origin"));
    }
    assert_eq!(other.methods(), "");
}
