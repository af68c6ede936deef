//! `validate`, on manifests as people keep them.

use std::fs::File;
use std::process::Stdio;

use serde_json::{Value, json};

use crate::sandbox::{Ran, Sandbox};

const CONNECTION: &str = "\
apiVersion: temporal.io/v1alpha1
kind: Connection
metadata: {name: main}
spec: {hostPort: 'temporal.example:7233'}
";

const SHOP: &str = "\
apiVersion: v1
kind: Secret
metadata: {name: orders}
stringData: {password: hunter2}
---
apiVersion: postgresql.cnpg.io/v1
kind: Cluster
metadata:
  name: orders
spec:
  storage:
    size: 10GB
  instance: 3
---
# The workers.
apiVersion: v1
kind: List
items:
- apiVersion: temporal.io/v1alpha1
  kind: WorkerDeployment
  metadata:
    name: orders.eu
  spec:
    workerOptions: {connectionRef: {name: main}, temporalNamespace: shop}
    rollout:
      strategy: Progressive
      steps:
      - {rampPercentage: 10, pauseDuration: 5m}
      - {rampPercentage: 50, pauseDuration: 1d}
    template:
      spec:
        containers:
        - name: worker
          image: orders:v2
          env:
          - {name: TRACING, value: on}
";

fn validate(manifests: impl AsRef<[u8]>, options: &[&str]) -> Ran {
    let sandbox = Sandbox::new();
    sandbox.write("shop.yaml", manifests);
    let ran = sandbox.run(&[&["validate", "shop.yaml"], options].concat());
    assert_eq!(std::fs::read_dir(sandbox.path()).unwrap().count(), 1, "it made a file");
    ran
}

#[test]
fn faults_are_shown_with_file_line_and_hint() {
    let ran = validate(SHOP, &[]);
    assert_eq!((ran.code, ran.stderr.as_str()), (Some(1), ""));
    insta::assert_snapshot!(ran.stdout);
}

#[test]
fn json_has_the_field_paths() {
    let ran = validate(SHOP, &["--json"]);
    assert_eq!(ran.code, Some(1));
    insta::assert_snapshot!(ran.stdout);
}

#[test]
fn the_way_a_file_was_saved_changes_nothing() {
    let windows = format!("\u{feff}{}", SHOP.replace('\n', "\r\n"));
    let utf16: Vec<_> = windows.encode_utf16().flat_map(u16::to_le_bytes).collect();
    let expected = validate(SHOP, &[]).stdout;
    assert_eq!(validate(windows, &[]).stdout, expected);
    assert_eq!(validate(utf16, &[]).stdout, expected);
}

#[test]
fn warnings_do_not_fail() {
    let newer = CONNECTION.replace("{hostPort", "{proxy: none, hostPort");
    assert_eq!(validate(&newer, &[]).code, Some(1));
    let ran = validate(&newer, &["--allow-unknown-fields"]);
    assert_eq!(ran.code, Some(0));
    assert!(ran.stdout.ends_with("checked 1 object: 0 errors, 1 warning\n"), "{ran:?}");
}

#[test]
fn links_are_checked_across_the_files_that_can_be_read() {
    let head = "apiVersion: postgresql.cnpg.io/v1\nkind:";
    let database = |name| {
        format!(
            "{head} Database\nmetadata: {{name: {name}}}\nspec:\n  cluster: {{name: ordres}}\n  name: shop\n  owner: app\n"
        )
    };
    let sandbox = Sandbox::new();
    sandbox.write("broken.yaml", format!("{}---\nkind: [", database("other")));
    sandbox.write("shop.yaml", database("shop"));
    sandbox.write(
        "orders.yaml",
        format!("{head} Cluster\nmetadata: {{name: orders}}\nspec: {{storage: {{size: 1Gi}}}}"),
    );
    assert_eq!(
        sandbox.run(&["validate", "broken.yaml", "shop.yaml", "orders.yaml"]).stdout,
        "shop.yaml:5: warning: spec.cluster.name: no Cluster here is named \"ordres\"\n  \
         hint: did you mean \"orders\"?\n\
         checked 2 objects: 0 errors, 1 warning; could not read 1 file\n"
    );
}

#[test]
fn a_dash_reads_stdin() {
    let sandbox = Sandbox::new();
    let file = File::open(sandbox.write("in", CONNECTION.replace(":7233", ""))).unwrap();
    let ran = Ran::of(sandbox.command(&["validate", "-"]).stdin(file));
    assert!(ran.stdout.starts_with("stdin:4: error: spec.hostPort: "), "{ran:?}");
}

#[test]
fn a_slip_in_the_type_does_not_pass_as_another_kind() {
    let slips = [
        "{apiVersion: postgresql.cnpg.io/v1, kind: cluster}",
        "{apiVersion: temporal.io/v1alpha1, kind: WorkerDeployments}",
        "{apiVersion: temporal.io/v1alpha1, Kind: Connection}",
        "{apiVersion: postgres.cnpg.io/v1, kind: Pooler}",
        "{apiversion: postgresql.cnpg.io/v1, kind: Backup}",
    ];
    insta::assert_snapshot!(validate(slips.join("\n---\n"), &[]).stdout);

    let others = [
        "{apiVersion: postgresql.cnpg.io/v1, kind: FailoverQuorum}",
        "{apiVersion: cluster.x-k8s.io/v1beta1, kind: Cluster}",
        "{apiVersion: velero.io/v1, kind: Backup}",
        "{replicaCount: 1}",
    ];
    assert_eq!(
        validate(others.join("\n---\n"), &[]).stdout,
        "checked 0 objects: 0 errors, 0 warnings; \
         passed over 4 of other kinds (Backup, Cluster, FailoverQuorum, no kind)\n"
    );
}

#[test]
fn a_file_that_cannot_be_read_fails_and_the_rest_are_checked() {
    let sandbox = Sandbox::new();
    sandbox.write("good.yaml", CONNECTION);
    sandbox.write("twice.yaml", format!("{CONNECTION}kind: Cluster\n"));
    sandbox.write("open.json", "{\n\"kind\": [");
    sandbox.write("prose.txt", "just some words");
    File::create(sandbox.path().join("huge.yaml")).unwrap().set_len(65 << 20).unwrap();
    let files = ["twice.yaml", "open.json", "prose.txt", "huge.yaml", "gone.yaml", "good.yaml"];

    let ran = sandbox.run(&[&["validate"], &files[..]].concat());
    assert_eq!(ran.code, Some(1));
    insta::assert_snapshot!(format!("{}\n{}", ran.stderr, ran.stdout));

    let ran = sandbox.run(&[&["validate", "--json"], &files[..]].concat());
    let report: Value = serde_json::from_str(&ran.stdout).unwrap();
    assert_eq!((&report["checked"], &report["unreadable"]), (&json!(1), &json!(files[..5])));
    assert!(sandbox.refused(&["validate", "."]).starts_with("error: .: "));
    assert_eq!(sandbox.run(&["validate"]).code, Some(2));
}

#[test]
fn input_with_no_object_at_all_fails() {
    let sandbox = Sandbox::new();
    sandbox.write("empty.yaml", "# Nothing was rendered.\n---\n");
    sandbox.write("good.yaml", CONNECTION);
    assert_eq!(
        sandbox.refused(&["validate", "empty.yaml"]),
        "empty.yaml holds no object\nerror: there is no object to check\n"
    );
    sandbox.ok(&["validate", "empty.yaml", "good.yaml"]);
}

#[test]
fn text_from_a_manifest_does_not_steer_the_terminal() {
    let hostile = CONNECTION.replace("{hostPort", "{\"\\e[2J\\nok\": 1, hostPort");
    let ran = validate(format!("{hostile}---\nkind: \"\\e[2J\"\n"), &[]);
    assert!(!ran.stdout.contains('\u{1b}') && ran.stdout.lines().count() == 3, "{ran:?}");
}

#[test]
fn errors_fail_even_if_nobody_reads_them() {
    let sandbox = Sandbox::new();
    sandbox.write("shop.yaml", SHOP);
    let (reader, writer) = std::io::pipe().unwrap();
    drop(reader);
    let mut command = sandbox.command(&["validate", "shop.yaml"]);
    assert_eq!(command.stdout(Stdio::from(writer)).status().unwrap().code(), Some(1));
}
