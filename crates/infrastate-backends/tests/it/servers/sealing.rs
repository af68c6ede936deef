//! With a keyring, nothing that a server holds gives a state away.

use std::io::Read;

use infrastate_model::{Lock, StateQuery};
use infrastate_storage::{Key, LockOptions, WriteOptions};
use infrastate_test_support::services::{self, S3_ACCESS_KEY, S3_BUCKET, S3_SECRET_KEY};

use super::database::{Database, Product};
use super::{KEYRING, on_both_databases, open, read};

on_both_databases!(the_table_holds_no_state_text);

const WORDS: [&str; 7] = [
    "hunter2-value",
    "the-lineage",
    "the-project",
    "the-stack",
    "the-tenant",
    "the-operator",
    "the-lock",
];

/// How every zstd frame starts.
const FRAME: &[u8] = &[0x28, 0xb5, 0x2f, 0xfd];

/// Writes every sort of record: a head with a lock, a page, full bodies and deltas.
async fn fill(url: &str) {
    let [value, lineage, project, stack, tenant, operator, operation] = WORDS;
    let key = Key::state(StateQuery::new(project, stack).unwrap().with_tenant(tenant).unwrap());
    let (storage, lock) = (open(url).await, Lock::new(operation));
    storage.lock(&key, &lock, LockOptions::new()).await.unwrap();
    for serial in 1..=17 {
        let state = format!(
            r#"{{"version": 4, "serial": {serial}, "lineage": "{lineage}",
                "outputs": {{"password": {{"value": "{value}", "type": "string"}}}}}}"#
        );
        let options = WriteOptions::new().with_lock_id(lock.id()).with_operator(operator);
        storage.write(&key, state.clone().into(), options).await.unwrap();
        assert_eq!(read(&*storage, &key).await.unwrap(), state);
    }
}

/// `dump`, and all in it that decompresses. Compression alone would hide a word from a search.
fn unpacked(dump: &[u8]) -> Vec<u8> {
    let mut all = dump.to_vec();
    for frame in (0..dump.len()).map(|at| &dump[at..]).filter(|rest| rest.starts_with(FRAME)) {
        let _ = zstd::Decoder::new(frame).unwrap().single_frame().read_to_end(&mut all);
    }
    all
}

/// The same search must find everything without a keyring, and nothing with one.
fn assert_only_plain_leaks(plain: &[u8], sealed: &[u8]) {
    assert!(sealed.len() > plain.len());
    let (plain, sealed) = (&unpacked(plain), &unpacked(sealed));
    for needle in WORDS.map(str::as_bytes).into_iter().chain([FRAME]) {
        let is_in = |dump: &[u8]| dump.windows(needle.len()).any(|window| window == needle);
        assert_eq!((is_in(plain), is_in(sealed)), (true, false), "{}", needle.escape_ascii());
    }
}

async fn the_table_holds_no_state_text(product: Product) {
    let database = Database::new(product).await;
    let dump = async |prefix: &str, attributes: &str| {
        fill(&database.url(&format!("table_prefix={prefix}&{attributes}"))).await;
        let value = product.pick("encode(r.value, 'hex')", "HEX(r.value)");
        let sql = format!("SELECT r.key, {value} FROM {prefix}records r");
        let mut bytes = Vec::new();
        for row in database.session().await.run(&sql).await {
            let (key, value) = row.split_once('|').unwrap();
            bytes.extend(key.bytes().chain(hex::decode(value).unwrap()));
        }
        bytes
    };
    let plain = dump("plain_", "").await;
    assert_only_plain_leaks(&plain, &dump("sealed_", &format!("keyring={KEYRING}")).await);
}

#[tokio::test]
#[ignore = "needs MinIO"]
async fn the_bucket_holds_no_state_text() {
    let endpoint = services::s3_endpoint();
    let get = |path: &str| {
        let output = std::process::Command::new("curl")
            .args(["--silent", "--fail", "--noproxy", "*", "--aws-sigv4", "aws:amz:us-east-1:s3"])
            .args(["--user", &format!("{S3_ACCESS_KEY}:{S3_SECRET_KEY}")])
            .arg(format!("{endpoint}/{S3_BUCKET}{path}"))
            .output()
            .unwrap();
        assert!(output.status.success(), "{path}: {output:?}");
        output.stdout
    };
    let dump = async |attributes: &str| {
        let prefix = services::unique("sealing-");
        fill(&format!("{}&{attributes}", services::s3_url(&endpoint, &prefix))).await;
        let listing = String::from_utf8(get(&format!("?list-type=2&prefix={prefix}"))).unwrap();
        let keys = listing.split("<Key>").skip(1).map(|rest| rest.split_once('<').unwrap().0);
        keys.flat_map(|key| get(&format!("/{key}"))).chain(listing.bytes()).collect::<Vec<_>>()
    };
    assert_only_plain_leaks(&dump("").await, &dump(&format!("keyring={KEYRING}")).await);
}
