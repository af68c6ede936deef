//! Which store a project runs on, wherever the command is started.

use crate::sandbox::{Ran, Sandbox, sample, state};

const FILE: &str = "my site/shop.yaml";
const UNITS: &str = "project: shop\nunits: {db: {state: 1.json}}\n";
const HERE: &str = "--backend=sqlite://infrastate.db";

fn sandbox(top: &str) -> Sandbox {
    let sandbox = Sandbox::new();
    std::fs::create_dir_all(sandbox.path().join("my site/db")).unwrap();
    sandbox.write("my site/1.json", state(1));
    write(&sandbox, top);
    sandbox
}

fn write(sandbox: &Sandbox, top: &str) {
    sandbox.write(FILE, format!("{top}\n{UNITS}"));
}

fn run_in(sandbox: &Sandbox, directory: &str, args: &[&str]) -> Ran {
    Ran::of(sandbox.command(args).current_dir(sandbox.path().join(directory)))
}

fn has(sandbox: &Sandbox, path: &str) -> bool {
    sandbox.path().join(path).exists()
}

#[track_caller]
fn assert_unchanged(ran: &Ran) {
    assert_eq!((ran.code, &*ran.stdout), (Some(0), "db: unchanged\n"), "{ran:?}");
}

#[test]
fn the_store_is_found_from_the_file_and_not_from_the_working_directory() {
    for (top, store) in [
        ("", "my site/infrastate.db"),
        ("backend: sqlite://kept/state.db", "my site/kept/state.db"),
        ("backend: file://../states", "states"),
    ] {
        let sandbox = sandbox(top);
        sandbox.ok(&["up", FILE]);
        assert_unchanged(&run_in(&sandbox, "my site", &["up", "shop.yaml"]));
        assert_unchanged(&run_in(&sandbox, "my site/db", &["up", "../shop.yaml"]));
        assert!(has(&sandbox, store) && !has(&sandbox, "infrastate.db"));
        assert_eq!(sandbox.path().join("my site/db").read_dir().unwrap().count(), 0);
    }
}

#[test]
fn the_option_and_the_variable_come_before_the_file_and_say_so() {
    let sandbox = sandbox("backend: postgres://me:hunter2@127.0.0.1:1/states");
    let ran = Ran::of(sandbox.command(&["up", FILE]).env("INFRASTATE_BACKEND", "sqlite://a.db"));
    assert!(ran.stderr.contains("overrides the backend in my site/shop.yaml"), "{ran:?}");
    assert!(!ran.stderr.contains("hunter2"));
    assert_unchanged(&sandbox.run(&["up", FILE, "--backend=sqlite://a.db"]));
}

#[test]
fn a_store_in_the_working_directory_that_holds_the_project_is_never_passed_over() {
    let sandbox = sandbox("");
    sandbox.ok(&["up", FILE, HERE]);
    let line = "backend: sqlite://../infrastate.db";
    let used = sandbox.run(&["up", FILE]);
    assert_unchanged(&used);
    assert!(used.stderr.contains(line), "{used:?}");

    for top in ["", "previously: shop"] {
        let renamed = if top.is_empty() { UNITS.to_owned() } else { UNITS.replace("shop", "mall") };
        sandbox.write(FILE, format!("{top}\n{renamed}"));
        let refused = run_in(&sandbox, "my site", &["up", "shop.yaml"]);
        assert!(refused.code == Some(1) && refused.stderr.contains(line), "{refused:?}");
    }
    write(&sandbox, line);
    assert_unchanged(&run_in(&sandbox, "my site", &["up", "shop.yaml"]));
    assert!(!has(&sandbox, "my site/infrastate.db"));
}

#[test]
fn two_stores_that_hold_the_project_are_put_to_the_user() {
    let sandbox = sandbox("");
    sandbox.ok(&["up", FILE]);
    let second = sandbox.run(&["up", FILE, HERE]);
    assert!(second.stderr.contains("and the store in use does not"), "{second:?}");
    let refusal = sandbox.refused(&["up", FILE]);
    assert!(refusal.contains("and so does DIR/my site/infrastate.db"), "{refusal}");
}

#[test]
fn the_store_of_another_project_of_the_same_name_is_not_taken() {
    let sandbox = sandbox("");
    sandbox.write("1.json", state(2));
    sandbox.write("other.yaml", UNITS);
    sandbox.ok(&["up", "other.yaml"]);
    assert!(sandbox.refused(&["up", FILE]).contains("`backend: sqlite://infrastate.db` for"));
    write(&sandbox, "backend: sqlite://infrastate.db");
    assert!(sandbox.ok(&["up", FILE]).starts_with("db: updated (new)"));
    write(&sandbox, "");
    assert_unchanged(&sandbox.run(&["up", FILE]));
}

#[test]
fn a_new_backend_is_refused_until_the_project_has_been_copied_there() {
    let sandbox = sandbox("");
    sandbox.ok(&["up", FILE]);
    write(&sandbox, "backend: sqlite://../new.db");
    assert!(sandbox.refused(&["up", FILE]).contains("`infrastate copy --kind infrastate-unit`"));
    assert!(!has(&sandbox, "new.db"));
    let copy = ["copy", "shop", "--kind", "infrastate-unit", "--to", "sqlite://../new.db"];
    assert_eq!(run_in(&sandbox, "my site", &copy).code, Some(0));
    assert_unchanged(&sandbox.run(&["up", FILE]));
}

#[test]
fn other_verbs_find_a_projects_store_and_environment_even_if_its_units_have_faults() {
    let sandbox = sandbox("");
    let top = "environments: {dev: , prod: }\nbackend: sqlite://${{ environment.name }}.db";
    write(&sandbox, top);
    assert!(sandbox.refused(&["up", FILE]).contains("name one of dev, prod with --env"));
    assert!(sandbox.refused(&["up", FILE, "--env=dev", "--cluster=prod"]).contains("differ"));
    sandbox.ok(&["up", FILE, "--env=prod"]);
    assert!(has(&sandbox, "my site/prod.db") && !has(&sandbox, "my site/dev.db"));

    sandbox.write(FILE, format!("{top}\nproject: shop\nunits: {{db: {{tofu: ./gone}}}}"));
    let of_project = ["--project-file", FILE, "--env", "prod"];
    sandbox.ok(&[&["push", "shop", "web", "my site/1.json"], &of_project[..]].concat());
    let outputs =
        ["outputs", "shop", "web", "--cluster=prod", "--backend=sqlite://my site/prod.db"];
    assert!(sandbox.ok(&outputs).starts_with("size = 1\n"));
    assert!(sandbox.refused(&["list", "--project-file", FILE]).contains("with --env"));
    assert!(sandbox.refused(&["history", "shop", "web"]).contains("--project-file"));
}

#[test]
fn a_state_unit_opens_an_encrypted_state_with_the_commands_passphrase() {
    let sandbox = sandbox("");
    std::fs::copy(sample("tofu-encrypted"), sandbox.path().join("my site/1.json")).unwrap();
    assert!(sandbox.run(&["up", FILE]).stdout.contains("$INFRASTATE_PASSPHRASE"));
    sandbox.write("phrase", "example-passphrase-for-tests\n");
    assert!(sandbox.ok(&["up", FILE, "--passphrase-file=phrase"]).starts_with("db: updated"));
}

#[test]
fn the_original_environment_keeps_the_states_that_have_no_cluster() {
    let sandbox = sandbox("");
    sandbox.ok(&["up", FILE]);
    sandbox.ok(&["push", "shop", "web", "my site/1.json", "--project-file", FILE]);
    write(&sandbox, "environments: {dev: , prod: }\noriginal_environment: prod");
    assert_unchanged(&sandbox.run(&["up", FILE, "--env=prod"]));
    let pull = |env| sandbox.run(&["pull", "shop", "web", "--project-file", FILE, env]).code;
    assert_eq!((pull("--env=prod"), pull("--env=dev")), (Some(0), Some(1)));
}
