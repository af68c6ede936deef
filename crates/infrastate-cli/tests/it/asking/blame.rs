use infrastate_test_support::tofu::{Client, Module};
use insta::assert_snapshot;

use super::{VERSION_3, blamed, fixture, push, state};
use crate::sandbox::Sandbox;

/// What it blames, and what it says on stderr.
fn blame(sandbox: &Sandbox, address: &str) -> String {
    let ran = sandbox.run(&["blame", "shop", "prod", address, "--json"]);
    assert_eq!(ran.code, Some(0), "{ran:?}");
    format!("{}\n{}", blamed(&ran.stdout), ran.stderr).trim_end().replace('\n', "; ")
}

#[test]
fn it_says_where_the_history_ends() {
    let sandbox = Sandbox::new();
    let disk = |serial, size: u8| {
        state(
            serial,
            &[("disk", "a", &format!(r#"{{"id": "d", "size": {size}, "token": "t0p"}}"#))],
        )
    };
    for (serial, size) in [(1, 1), (2, 1), (3, 2)] {
        push(&sandbox, "shop", &disk(serial, size));
    }
    assert_eq!(blame(&sandbox, "disk.a"), "id=1 size=3 token=1");
    assert_eq!(blame(&sandbox, "disk.a.size"), "size=3");
    let table = ["blame", "shop", "prod", "disk.a"];
    assert!(!sandbox.ok(&table).contains("t0p"));
    assert!(sandbox.ok(&[&table[..], &["--show-sensitive"]].concat()).contains("t0p"));

    sandbox.ok(&["prune", "shop", "prod", "--keep", "2"]);
    assert_snapshot!(blame(&sandbox, "disk.a"), @"id<=2 size=3 token<=2; revision 2 follows one that is not kept, so its values may be older");
    assert!(sandbox.ok(&table).contains("2 or earlier"));
    assert!(
        sandbox.refused(&[&table[..], &["--revision", "1"]].concat()).contains("no revision 1")
    );

    push(&sandbox, "shop", &disk(4, 2).replace("one", "two"));
    assert_eq!(blame(&sandbox, "disk.a.id"), "id=4; revision 4 starts a new lineage");
    sandbox.ok(&["remove", "shop", "prod"]);
    assert!(sandbox.refused(&table).contains("revision 5 removed it"));
    assert_snapshot!(sandbox.ok(&["find", "t0p", "--history"]), @r"
    PROJECT  STACK  ADDRESS  ATTRIBUTE  ROLE       REVISIONS
    shop     prod   disk.a   token      reference  2 to 4
    ");
    push(&sandbox, "shop", &disk(5, 2));
    assert_eq!(blame(&sandbox, "disk.a.id"), "id=6; revision 6 follows a removal of the state");
}

#[test]
fn a_revision_that_cannot_be_read_is_a_failure_with_a_partial_answer() {
    let sandbox = Sandbox::new();
    push(&sandbox, "shop", &state(1, &[("disk", "a", "[]")]));
    push(&sandbox, "shop", &state(2, &[("disk", "a", r#"{"id": "d"}"#)]));
    let ran = sandbox.run(&["blame", "shop", "prod", "disk.a", "--json"]);
    assert_eq!((ran.code, blamed(&ran.stdout).as_str()), (Some(1), "id<=2"));
    assert!(ran.stderr.contains("revision 1: cannot be read"), "{ran:?}");
}

#[test]
fn an_upgrade_from_version_3_changes_no_value() {
    let sandbox = Sandbox::new();
    push(&sandbox, "shop", VERSION_3);
    let attributes = r#"{"id": "vpc-1", "port": 80, "tags": {"Team": "web", "a.b": "dotted"}}"#;
    push(&sandbox, "shop", &state(2, &[("aws_vpc", "main", attributes)]));
    assert_eq!(blame(&sandbox, "aws_vpc.main"), r#"id=1 port=1 tags.Team=2 tags["a.b"]=1"#);
}

#[test]
fn outputs_kusion_and_objects_without_an_id() {
    let sandbox = crate::sandbox::with_revisions(2);
    assert_eq!(blame(&sandbox, "output.size"), "=2");

    let (sandbox, kusion) = (Sandbox::new(), fixture("kusion/local-kubernetes.yaml"));
    push(&sandbox, "shop", &kusion);
    push(&sandbox, "shop", &kusion.replace("replicas: 2", "replicas: 3"));
    let web = "apps/v1:Deployment:shop:shop-dev-web";
    assert_eq!(blame(&sandbox, &format!("{web}.spec.replicas")), "spec.replicas=2");
    assert_eq!(blame(&sandbox, &format!("{web}.kind")), "kind=1");

    let (sandbox, same) = (Sandbox::new(), r#"{"n": 1}"#);
    push(&sandbox, "shop", &state(1, &[("t", "a", same)]));
    push(&sandbox, "shop", &state(2, &[("t", "b", same)]));
    push(&sandbox, "shop", &state(3, &[("t", "b", same), ("t", "copy", same)]));
    assert_eq!(blame(&sandbox, "t.b"), "n=1; revision 2 moved it from t.a");
    assert_eq!(blame(&sandbox, "t.copy"), "n=3");
}

#[test]
#[ignore = "needs tofu"]
fn it_follows_the_moves_of_tofu() {
    let resource = |name: &str, size: u8| {
        format!(
            "resource \"terraform_data\" \"{name}\" {{\n input = {{ a = 1, size = {size} }}\n}}\n"
        )
    };
    let module = Module::new(Client::Tofu).with_file("main.tf", resource("a", 1));
    let sandbox = Sandbox::new();
    module.init();
    let store = |args: &[&str]| {
        module.ok(args);
        push(
            &sandbox,
            "shop",
            &std::fs::read_to_string(module.path().join("terraform.tfstate")).unwrap(),
        );
    };
    store(&["apply", "-auto-approve"]);
    store(&["state", "mv", "terraform_data.a", "terraform_data.b"]);
    let moved = "moved {\n from = terraform_data.b\n to = terraform_data.c\n}\n";
    module.write("main.tf", resource("c", 2) + moved);
    store(&["apply", "-auto-approve"]);
    assert_snapshot!(blame(&sandbox, "terraform_data.c.input"), @"input.a=1 input.size=3; revision 3 moved it from terraform_data.b; revision 2 moved it from terraform_data.a");
}
