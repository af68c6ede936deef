//! Each refusal names its cause and its place, and leaves what is stored as it was.

use infrastate_test_support::data;
use insta::assert_snapshot;

use crate::sandbox::{Sandbox, state, with_revisions};

#[test]
fn what_is_no_whole_state_is_refused_even_when_forced() {
    let sandbox = with_revisions(1);
    sandbox.write("cut.json", &state(2)[..70]);
    sandbox.write("empty.json", "");
    sandbox.write("edited.json", state(2).replace(r#""value": 2"#, r#""value": []"#));
    sandbox.write("package.json", r#"{"name": "app", "version": "1.0.0"}"#);
    sandbox.write("plan.json", data::read("plans/create.json"));
    sandbox.write("image.png", b"\x89PNG\r\n\x1a\n\0\0");
    let files = [
        "cut.json",
        "empty.json",
        "edited.json",
        "package.json",
        "plan.json",
        "image.png",
        "absent",
        "-",
    ];
    let errors = files.map(|file| sandbox.refused(&["push", "shop", "prod", file, "--force"]));
    assert_snapshot!(errors.concat());
    assert_eq!(sandbox.ok(&["pull", "shop", "prod"]), state(1));
    assert_eq!(sandbox.json(&["history", "shop", "prod", "--json"]).as_array().unwrap().len(), 1);
}

#[test]
fn a_state_saved_by_powershell_is_stored_as_plain_utf8() {
    let sandbox = Sandbox::new();
    let text = format!("\u{feff}{}", state(1));
    sandbox.write("utf16.json", text.encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<_>>());
    sandbox.ok(&["push", "shop", "prod", "utf16.json"]);
    assert_eq!(sandbox.ok(&["pull", "shop", "prod"]), state(1));
}

#[test]
fn a_wrong_backend_is_explained() {
    let sandbox = Sandbox::new();
    sandbox.write("notes.txt", "This is a text file, and it is long enough to have a header.");
    let urls = [
        "state.db",
        "sqlite://",
        "sqlit://a.db",
        "sqlite://a.db?read_onyl=true",
        "sqlite://a.db?max_document_size=big",
        "sqlite://a.db?path=b.db",
        "memory:?keyring=hunter2",
        "sqlite://notes.txt",
    ];
    assert_snapshot!(urls.map(|url| sandbox.refused(&["--backend", url, "list"])).concat());
}

#[test]
fn a_refused_command_leaves_no_new_storage() {
    let sandbox = Sandbox::new();
    sandbox.write("1.json", state(1));
    sandbox.write("cut.json", &state(1)[..70]);
    for backend in ["sqlite://new/state.db", "file://new"] {
        for (attributes, command, cause) in [
            ("", "push a b absent.json", "absent.json"),
            ("", "push a b cut.json", "cut.json"),
            ("", "push a b 1.json --tenant=", "tenant"),
            ("", "list --cluster=", "cluster"),
            ("", "push a b 1.json --keyring-file absent.keys", "absent.keys"),
            ("?keyring=short", "push a b 1.json", "keyring"),
            ("?colour=red", "push a b 1.json", "colour"),
            ("?max_document_size=9", "push a b 1.json", "over the limit"),
            ("", "restore a b 1", "DIR/new"),
            ("", "remove a b", "DIR/new"),
            ("", "prune a b --keep 1", "DIR/new"),
            ("", "unlock a b --force", "DIR/new"),
            ("", "reseal", "DIR/new"),
        ] {
            let line = format!("--backend {backend}{attributes} {command}");
            let error = sandbox.refused(&line.split(' ').collect::<Vec<_>>());
            assert!(error.contains(cause), "{line}: {error}");
            assert!(!sandbox.path().join("new").exists(), "{line}");
        }
    }
}

#[test]
fn a_file_over_the_limit_is_refused() {
    let sandbox = with_revisions(1);
    let url = "sqlite://infrastate.db?max_document_size=100";
    assert_snapshot!(sandbox.refused(&["--backend", url, "push", "a", "b", "1.json"]), @"error: 1.json: a document of 192 bytes is over the limit of 100 (max_document_size)");
    assert_snapshot!(sandbox.refused(&["--backend", url, "outputs", "--file", "1.json"]), @"error: 1.json: a document of 192 bytes is over the limit of 100 (max_document_size)");
    assert_snapshot!(sandbox.refused(&["--backend", url, "pull", "shop", "prod"]), @"error: state shop/prod: a document of 192 bytes is over the limit of 100 (max_document_size)");
}

#[test]
fn a_damaged_state_fails_the_listing_without_hiding_the_others() {
    let sandbox = with_revisions(1);
    let on_files = |args: &[&str]| sandbox.run(&[&["--backend", "file://store"], args].concat());
    on_files(&["push", "shop", "prod", "1.json"]);
    let first_in = |folder: std::path::PathBuf| folder.read_dir().unwrap().next().unwrap().unwrap();
    let head = first_in(first_in(sandbox.path().join("store/h")).path());
    on_files(&["push", "shop", "test", "1.json"]);
    std::fs::write(head.path(), "").unwrap();

    let listed = on_files(&["list"]);
    assert_eq!(listed.code, Some(1));
    assert!(listed.stdout.contains("test") && !listed.stdout.contains("prod"));
    assert!(listed.stderr.contains(head.file_name().to_str().unwrap()), "{listed:?}");
    assert_snapshot!(on_files(&["pull", "shop", "prod"]).stderr, @"error: state shop/prod: the storage is damaged: the record h/f4ecbce79d3bc1b2/8998b4514b81ab3792b03041a586046d is empty; `infrastate check` shows what is whole, and `infrastate repair shop prod` mends it");
}

#[test]
fn wrong_usage_exits_2() {
    let sandbox = Sandbox::new();
    for args in [&["pull", "shop"][..], &["outputs"], &["outputs", "shop"], &["prune", "a", "b"]] {
        assert_eq!(sandbox.run(args).code, Some(2), "{args:?}");
    }
}

#[test]
#[cfg(unix)]
fn an_endless_file_is_refused() {
    let sandbox = Sandbox::new();
    for arguments in [
        &["--backend", "memory:", "--keyring-file", "/dev/zero", "list"][..],
        &["serve", "--listen", "127.0.0.1:0", "--token-file", "/dev/zero"],
        &["validate", "/dev/zero"],
        &["graph", "/dev/zero"],
    ] {
        let refusal = sandbox.refused(arguments);
        assert!(refusal.contains("over the limit of"), "{refusal}");
    }
}
