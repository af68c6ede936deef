//! What is refused before Pulumi changes anything. A script stands in for it.

use super::{script, verbs, with_pulumi};
use crate::tofu_units::Site;

/// Its Pulumi is `$VERSION`, and has one stack whose program has nothing to change.
fn imitation() -> Site {
    let site = with_pulumi(Site::without_providers("tofu"));
    let root = r#"{"urn": "urn:pulumi:app::app::pulumi:pulumi:Stack::app-app", "type": "pulumi:pulumi:Stack"}"#;
    let text = format!(
        r#"echo "pulumi $*" >> @SITE/commands
        case $1 in
          version) echo "$VERSION" ;;
          stack) echo '{{"version": 3, "deployment": {{"resources": [{root}]}}}}' ;;
          preview) for each; do case $each in --save-plan=*) echo '{{}}' > "${{each#*=}}"; esac; done ;;
        esac"#
    );
    script(&site, "pulumi", &text);
    site
}

#[test]
fn faults_in_the_settings_have_their_lines() {
    let site = imitation();
    site.project(
        "a: {pulumi: ./state}
b: {pulumi: {directory: ./app, stak: dev}}
c: {pulumi: {directory: ./app, stack: ../dev}}
d: {pulumi: {directory: ./app, backend: 'postgres://me:hunter2@db/states'}}
e: {pulumi: {directory: ./app, backend: ./state, env: {PULUMI_CONFIG_PASSPHRASE: hunter2}}}",
    );
    insta::assert_snapshot!(site.sandbox.refused(&["graph", "project.yaml"]));
}

#[test]
fn a_number_that_pulumi_would_round_is_refused() {
    let site = imitation();
    for (args, cause) in [
        ("id: 9007199254740993", "the argument id is a number that Pulumi would round"),
        (
            "a: {b: [18446744073709551615]}",
            "the argument a.b[0] is a number that Pulumi would round",
        ),
        ("pi: 3.14159265358979323846", "the argument pi is a number"),
        ("a: {zip: 00123}", "the argument a.zip starts with a zero"),
        ("size: 1, 'app:size': 2", "sets the same key as another"),
    ] {
        site.project(&format!("app: {{pulumi: ./app, args: {{{args}}}}}"));
        site.fails("up", cause);
        assert_eq!(verbs(&site), "");
    }
}

#[test]
fn the_backend_is_the_one_that_pulumi_would_use_and_never_its_default() {
    let site = imitation().with_env("PULUMI_BACKEND_URL", "");
    script(&site, "pulumi", "echo \"on $PULUMI_BACKEND_URL.\" >&2; exit 1");
    site.project("app: {pulumi: ./app}");
    site.fails("preview", "nothing says where its stack is kept");
    site.write("pulumi-home/credentials.json", r#"{"current": "file:///login"}"#);
    site.fails("preview", "on file:///login.");
    site.write("app/Pulumi.yaml", "name: app\nruntime: python\nbackend: {url: 'file://own'}");
    site.fails("preview", "/app/own.");
    let site = site.with_env("PULUMI_BACKEND_URL", "file:///variable");
    site.fails("preview", "on file:///variable.");
    site.project("app: {pulumi: {directory: ./app, backend: 'file:///unit'}}");
    site.fails("preview", "on file:///unit.");
    site.with_env("PULUMI_OPTION_TARGET", "x")
        .fails("preview", "PULUMI_OPTION_TARGET would change");
}

#[test]
fn no_two_units_or_environments_share_a_stack() {
    let site = imitation();
    site.project("app: {pulumi: ./app}\nweb: {pulumi: {directory: app, stack: app}}");
    site.fails("up", "give each its own");
    let site = imitation();
    let environments = "project: other\nenvironments: {dev: {}, prod: {}}\nunits:\n  other:";
    site.write("other.yaml", &format!("{environments} {{pulumi: ./app}}"));
    let ran = crate::sandbox::Ran::of(&mut site.command_on("other.yaml", "preview --env dev"));
    let advice = "with the environment \"prod\"; give each its own `stack` or `backend`, as in";
    assert!(ran.code == Some(1) && ran.stdout.contains(advice), "{ran:#?}");
}

#[test]
fn only_a_recent_pulumi_destroys_a_unit_whose_program_must_run() {
    let site = imitation().with_env("VERSION", "v3.159.1");
    site.write("other/Pulumi.yaml", "name: app\nruntime: python");
    site.project(
        "app: {pulumi: {directory: ./app, run_program_on_destroy: true}}
web: {pulumi: ./other, depends_on: app}",
    );
    site.ok("up");
    assert!(site.fails("destroy", "needs Pulumi 3.160 or later").contains("web: blocked by app"));
    assert_eq!(verbs(&site), "version");

    let site = site.with_env("VERSION", "v3.160.0");
    site.ok("destroy");
    let commands = site.read("commands");
    let destroys = commands.lines().filter(|line| line.starts_with("pulumi destroy"));
    assert_eq!(Vec::from_iter(destroys.map(|line| line.contains("--run-program"))), [false, true]);
}

#[test]
fn exec_never_takes_another_stack_or_program_for_the_units() {
    let site = imitation();
    site.project("app: {pulumi: ./app}");
    for (flags, cause) in [
        ("--stack=dev", "leave out --stack"),
        ("-s dev", "leave out --stack"),
        ("-sdev", "leave out --stack"),
        ("-yfs dev", "leave out --stack"),
        ("-C../other", "leave out --cwd"),
        ("--cwd ../other", "leave out --cwd"),
        ("--config-file=other.yaml", "leave out --config-file"),
    ] {
        site.fails(&format!("exec app -- destroy {flags}"), cause);
        assert_eq!(verbs(&site), "");
    }
    site.ok("exec app -- destroy -y -msoon --skip-preview");
}

#[test]
fn a_destroy_follows_a_stack_that_was_renamed_and_no_other() {
    for (named, destroyed) in [("renamed", "--stack=renamed"), ("other", "--stack=app")] {
        let site = imitation();
        let text = r#"echo "pulumi $*" >> @SITE/commands
        case $3 in --stack=other) year=2020 ;; *) year=2024 ;; esac
        case $1 in
          stack) echo '{"version": 3, "deployment": {"resources": [{"type": "pulumi:pulumi:Stack",
            "urn": "urn:pulumi:app::app::pulumi:pulumi:Stack::app-app",
            "created": "'$year'-01-01T00:00:00Z"}]}}' ;;
          preview) for each; do case $each in --save-plan=*) echo '{}' > "${each#*=}"; esac; done ;;
        esac"#;
        script(&site, "pulumi", text);
        site.project("app: {pulumi: ./app}");
        site.ok("up");
        site.project(&format!("app: {{pulumi: {{directory: ./app, stack: {named}}}}}"));
        site.ok("destroy");
        let commands = site.read("commands");
        let destroy = commands.lines().find(|line| line.starts_with("pulumi destroy"));
        assert!(destroy.unwrap().contains(destroyed), "{commands}");
    }
}

#[test]
fn a_programs_directory_is_not_taken_for_a_module_with_no_state() {
    let site = imitation();
    site.project("app: {state: ./app}");
    site.fails("up", "it is a Pulumi program");
    let refusal = site.sandbox.refused(&["outputs", "--dir", "app"]);
    assert!(refusal.contains("pulumi+file:///DIR"), "{refusal}");
}
