use infrastate_cty::Value;
use infrastate_run::events::{Events, LogEvent, UnitEvent};
use infrastate_run::{ErrorKind, Request, RunOptions, Secrets};
use infrastate_storage::{HistoryOptions, ReadOptions};
use proptest::prelude::*;

use crate::fake::{Mood, World, all, lines, only, query, record_key};

const FROM_ENV: &str = "a: {fake, args: {out: 1, auth: [{token: {secret: {env: TOKEN}}}]}}";

/// What is published when a runner that knows `secret` says `messages`.
fn said(secret: &str, messages: &[&str]) -> Vec<String> {
    let events = Events::new();
    let mut logs = events.subscribe_all::<LogEvent>();
    let request = Request::new(World::new().storage, query("a")).with_events(events);
    let request = request.with_arg("key", Value::from(secret).sensitive());
    messages.iter().for_each(|message| request.reporter().message(message));
    std::iter::from_fn(|| logs.try_recv()).map(|log| log.unwrap().text).collect()
}

#[test]
fn a_secret_is_found_however_it_is_written() {
    let secrets = Secrets::new();
    secrets.add("pä\"ss\\<w>/d");
    for form in [
        "pä\"ss\\<w>/d",
        r#"pä\"ss\\<w>/d"#,
        r#"pä\"ss\\\u003cw\u003e/d"#,
        r#"p\u00e4\"ss\\<w>/d"#,
        r#"pä\\\"ss\\\\<w>/d"#,
        "p%C3%A4%22ss%5C%3Cw%3E%2Fd",
        "cMOkInNzXDx3Pi9k",
    ] {
        assert_eq!(secrets.scrub(&format!("[{form}]\n")), "[(sensitive)]\n");
    }
}

#[test]
fn a_secret_is_found_in_an_address_and_within_longer_base64() {
    let secrets = Secrets::new();
    secrets.add("a\"b${c}%{d}");
    assert_eq!(secrets.scrub(r#"x.y["a\"b$${c}%%{d}"]"#), r#"x.y["(sensitive)"]"#);

    secrets.add("correct-horse");
    for (encoded, shown) in [
        ("Y29ycmVjdC1ob3JzZUBo", "(sensitive)UBo"),
        ("OmNvcnJlY3QtaG9yc2VAaA==", "Om(sensitive)VAaA=="),
        ("dTpjb3JyZWN0LWhvcnNl", "dTp(sensitive)"),
    ] {
        assert_eq!(secrets.scrub(encoded), shown);
    }
}

#[test]
fn overlapping_short_and_multi_line_secrets_are_hidden() {
    let secrets = Secrets::new();
    ["abcdef", "defghi", "x1", "", " "].iter().for_each(|secret| secrets.add(secret));
    secrets.add_value(&Value::tuple([Value::from(1), 987_654.into(), true.into()]).sensitive());
    assert_eq!(
        secrets.scrub("abcdefghi x1 ax1 1 true 987654"),
        "(sensitive) (sensitive) ax1 1 true (sensitive)"
    );
    let key = "-----BEGIN-----\r\n  MIIEvQ\r\n-----END-----\r\n";
    assert_eq!(said(key, &["out: MIIEvQ", "done"]), ["out: (sensitive)", "done"]);
}

#[test]
fn a_secret_is_hidden_across_messages() {
    assert_eq!(
        said("correct-horse", &["a corre\n", "ct-h", "orse b"]),
        ["a (sensitive)\n", "(sensitive)", "(sensitive) b"]
    );
    assert_eq!(
        said("correct-horse", &["co", "rrect-horse", "horse"]),
        ["co", "(sensitive)", "horse"]
    );
    assert_eq!(said("correct-horse", &["correct", "answer"]), ["(sensitive)", "answer"]);
}

proptest! {
    #![proptest_config(infrastate_test_support::seeded(256))]

    #[test]
    fn no_more_than_three_bytes_show_wherever_the_cuts_fall(
        secret in "[A-Cé日\"\\\\]{4,24}",
        is_escaped: bool,
        cuts in prop::collection::btree_set(0..60_usize, 0..12),
    ) {
        let form = if is_escaped { serde_json::to_string(&secret)? } else { format!("\"{secret}\"") };
        let text = format!("key={};", &form[1..form.len() - 1]);
        let cuts = cuts.into_iter().map(|cut| text.floor_char_boundary(cut));
        let cuts: Vec<_> = [0].into_iter().chain(cuts).chain([text.len()]).collect();
        let pieces: Vec<_> = cuts.windows(2).map(|pair| &text[pair[0]..pair[1]]).collect();
        let shown = said(&secret, &pieces).concat().replace("(sensitive)", "");
        prop_assert!(shown.starts_with("key=") && shown.ends_with(';'), "{shown}");
        prop_assert!(shown.len() <= "key=;".len() + 3, "{shown}");
    }
}

#[tokio::test]
async fn a_secret_output_reaches_its_consumer_and_nothing_else() {
    let world = World::new();
    let login = Value::object([
        ("user", "app".into()),
        ("password", Value::from("s3\"cr3t-zebra").sensitive()),
    ]);
    world.facts().outputs.insert("db".into(), login);
    world.set("app", Mood::Chatty);
    world.set("bad", Mood::Chatty);
    let on = world.with(
        "db: {fake, outputs: {out: 'map(string)'}}, app: {fake, inputs: {db: db.out}, args: {url: 'pg://${{ db.password }}@h'}},
         bad: {fake, inputs: {db: db.out}, args: {fail: true}}, typo: {fake, inputs: {db: {from: db.out, type: 'map(number)'}}}",
    );
    let (mut units, mut logs) =
        (on.events().subscribe_all::<UnitEvent>(), on.events().subscribe_all::<LogEvent>());
    // The second time, the secret and its mark come from what was stored.
    for options in [all(), only(&["app", "bad", "typo"]).with_force(true)] {
        let report = on.up(options).await.unwrap();
        let request = world.facts().requests["app"].clone();
        assert_eq!(request.read::<String>("url").unwrap(), "pg://s3\"cr3t-zebra@h");
        assert_eq!(
            request.inputs()["db"].to_string(),
            r#"{"password": (sensitive), "user": "app"}"#
        );
        let units: Vec<_> = std::iter::from_fn(|| units.try_recv()).collect();
        let logs: Vec<_> = std::iter::from_fn(|| logs.try_recv()).collect();
        let seen = format!(
            "{units:?} {logs:?} {report:?} {report} {on:?} {:?}",
            report.clone().into_result()
        );
        assert!(
            logs.len() == 4 && seen.contains("bad: failed: {") && !seen.contains("zebra"),
            "{seen}"
        );
    }
}

#[tokio::test]
async fn a_secret_that_lost_its_mark_is_in_no_event() {
    let world = World::new();
    world.set_env("TOKEN", "tok-zebra");
    let echo = [
        ("copy", Value::from("Bearer tok-zebra")),
        ("by", Value::object([("tok-zebra", 1)])),
        ("id", 7.into()),
    ];
    world.facts().outputs.insert("a".into(), Value::object(echo));
    let on = world.with(FROM_ENV);
    let mut units = on.events().subscribe_all::<UnitEvent>();
    lines(on.up(all()).await);
    let seen = format!("{:?}", std::iter::from_fn(|| units.try_recv()).collect::<Vec<_>>());
    assert!(seen.contains(r#"{"by": (sensitive), "copy": (sensitive), "id": 7}"#), "{seen}");
}

#[tokio::test]
async fn a_secret_from_the_environment_is_not_stored_and_its_change_is_noticed() {
    let world = World::new();
    world.set_env("TOKEN", "tok-${{ zebra }}");
    world.up(FROM_ENV).await;
    assert_eq!(world.variables("a"), r#"{"auth":[{"token":"tok-${{ zebra }}"}],"out":1}"#);
    assert!(world.facts().requests["a"].args()["auth"].contains_sensitive());
    assert_eq!(world.up(FROM_ENV).await, "");
    lines(world.with(FROM_ENV).up(all().with_force(true)).await);

    let (key, mut hashes) = (record_key("a"), Vec::new());
    for revision in world.storage.history(&key, HistoryOptions::new()).await.unwrap() {
        let options = ReadOptions::new().with_revision(revision.number().unwrap());
        let bytes = world.storage.read(&key, options).await.unwrap().unwrap().into_bytes();
        assert!(!String::from_utf8_lossy(&bytes).contains("zebra"));
        let record: serde_json::Value = serde_json::from_slice(&bytes).unwrap();
        hashes.extend(record["success"]["secrets"]["argon2id"].as_str().map(str::to_owned));
    }
    assert!(hashes.len() == 2 && hashes[0] != hashes[1], "each has its own salt");

    world.set_env("TOKEN", "rotated");
    assert_eq!(world.up(FROM_ENV).await, "a: updated (a secret changed)");
    // A unit that has left the file gets today's secret.
    world.set_env("TOKEN", "again");
    lines(world.with("").destroy(only(&["a"])).await);
    assert_eq!(world.variables("a"), r#"{"auth":[{"token":"again"}],"out":1}"#);
}

#[tokio::test]
async fn a_missing_secret_is_found_before_anything_runs() {
    let world = World::new();
    let on = world.with(&format!("first: {{fake}},\n  {FROM_ENV}"));
    let error = on.up(all()).await.unwrap_err();
    assert_eq!(error.kind(), ErrorKind::InvalidProject);
    assert_eq!(
        error.to_string(),
        "p.yaml:3:36: units.a.args.auth[0].token: the variable TOKEN is not set"
    );
    world.set_env("TOKEN", "");
    assert!(on.preview(all()).await.unwrap_err().to_string().ends_with("TOKEN is empty"));
    assert!(world.calls().is_empty());
    assert_eq!(lines(on.up(only(&["first"])).await), "first: updated (new)");

    world.set_env("TOKEN", "set");
    lines(on.up(all()).await);
    world.facts().env.clear();
    assert_eq!(on.destroy(all()).await.unwrap_err().kind(), ErrorKind::InvalidProject);
    let forced = only(&["a"]).with_run_options(RunOptions::new().with_forced_state_deletion(true));
    assert_eq!(lines(on.destroy(forced).await), "a: abandoned: the variable TOKEN is not set");
}
