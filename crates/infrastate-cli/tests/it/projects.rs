//! The verbs that take a project file, on units that need no other program.

use crate::sandbox::{Sandbox, state, with_revisions};

const PROJECT: &str = "project: orders
backend: sqlite://../infrastate.db
units:
  copy:
    state: {backend: 'sqlite://../infrastate.db', project: shop, stack: prod}
    outputs: {size: number}
    inputs: {size: shop.size}
  last: {state: ../1.json, depends_on: copy}
  shop:
    state: {project: shop, stack: prod}
    outputs: {size: number, token: string}
";
const FILE: &str = "my project/orders.yaml";

fn sandbox() -> Sandbox {
    let sandbox = with_revisions(1);
    std::fs::create_dir(sandbox.path().join("my project")).unwrap();
    sandbox.write(FILE, PROJECT);
    sandbox
}

#[test]
fn graph_prints_the_order_and_needs_no_storage() {
    let sandbox = Sandbox::new();
    sandbox.write("p.yaml", PROJECT);
    assert_eq!(
        sandbox.ok(&["graph", "p.yaml"]),
        "shop\ncopy\n  size <- shop.size\nlast\n  after copy\n"
    );
    assert_eq!(
        sandbox.json(&["graph", "p.yaml", "--format", "json"])["units"][1]["edges"][0]["from"],
        "shop.size"
    );
    assert!(sandbox.ok(&["graph", "p.yaml", "--format", "dot"]).starts_with("digraph"));

    sandbox.write("p.yaml", PROJECT.replace("shop.size", "shop.sise"));
    let fault = "error: p.yaml:7:14: units.copy.inputs.size: \"shop\" has no output \"sise\"; did you mean \"size\"?\n";
    assert_eq!(sandbox.refused(&["up", "p.yaml"]), fault);
    assert_eq!(sandbox.path().read_dir().unwrap().count(), 1);
}

#[test]
fn a_project_goes_through_its_whole_life() {
    let sandbox = sandbox();
    assert_eq!(
        sandbox.ok(&["preview", FILE]),
        ["shop", "copy", "last"]
            .map(|unit| format!("{unit}: planned (new): no changes\n"))
            .concat()
    );
    let first = sandbox.run(&["up", FILE]);
    assert_eq!(first.stdout, "shop: updated (new)\ncopy: updated (new)\nlast: updated (new)\n");
    assert!(
        first
            .stderr
            .starts_with("[shop] preview started\n[shop] update started\n[shop] updated after "),
        "{first:?}"
    );
    assert!(!first.stderr.contains(['\x1b']) && !first.stderr.contains("secret-1"));
    let again = sandbox.run(&["up", FILE, "--changed"]);
    assert_eq!(
        (&*again.stdout, &*again.stderr),
        ("shop: unchanged\ncopy: unchanged\nlast: unchanged\n", "")
    );
    assert_eq!(sandbox.ok(&["up", FILE, "--only", "last", "--force"]), "last: updated (forced)\n");

    sandbox.write("2.json", state(2));
    sandbox.ok(&["push", "shop", "prod", "2.json"]);
    assert_eq!(
        sandbox.ok(&["refresh", FILE, "--only", "copy,shop"]),
        "shop: refreshed\ncopy: refreshed\n"
    );
    sandbox.write(FILE, PROJECT.replace("  last:", "  #"));
    let report = sandbox.json(&["up", FILE, "--json"]);
    assert_eq!(
        (&report["units"][0]["outcome"], &report["removed"][0]),
        (&"updated".into(), &"last".into())
    );

    assert!(sandbox.refused(&["destroy", FILE]).contains(r#""last", which has left the project"#));
    let destroyed = sandbox.ok(&["destroy", FILE, "--destroy-removed"]);
    assert_eq!(destroyed, "last: destroyed\ncopy: destroyed\nshop: destroyed\n");
    assert_eq!(sandbox.ok(&["pull", "shop", "prod"]), state(2));
}

#[test]
fn only_up_creates_a_missing_storage() {
    for backend in ["sqlite://new/state.db", "file://new/states"] {
        let sandbox = Sandbox::new();
        sandbox.write("1.json", state(1));
        sandbox.write("p.yaml", "project: orders\nunits: {last: {state: 1.json}}");
        let previewed = sandbox.run(&["--backend", backend, "preview", "p.yaml"]);
        assert_eq!(
            (previewed.code, &*previewed.stdout),
            (Some(0), "last: planned (new): no changes\n")
        );
        assert!(previewed.stderr.contains("so every unit is new"), "{previewed:?}");
        for verb in ["refresh", "destroy"] {
            let refusal = sandbox.refused(&["--backend", backend, verb, "p.yaml"]);
            assert!(refusal.starts_with("error: there is no infrastate "), "{refusal}");
        }
        assert!(!sandbox.path().join("new").exists());
        assert_eq!(sandbox.ok(&["--backend", backend, "up", "p.yaml"]), "last: updated (new)\n");
    }
}

#[test]
fn a_failure_exits_1_after_the_whole_report() {
    let sandbox = sandbox();
    sandbox.write(FILE, PROJECT.replace("{size: number}", "{sizes: number}"));
    let ran = sandbox.run(&["up", FILE]);
    assert_eq!(ran.code, Some(1));
    assert!(ran.stdout.starts_with("shop: updated (new)\ncopy: failed: "), "{ran:?}");
    assert!(ran.stdout.ends_with("did you mean \"size\"?\nlast: blocked by copy\n"), "{ran:?}");
    assert!(ran.stderr.ends_with("error: of 3 units, 1 failed, 1 blocked\n"), "{ran:?}");
    assert_eq!(sandbox.run(&["up", FILE, "-j", "0"]).code, Some(2));
}

#[test]
fn a_backend_that_cannot_hold_operations_is_refused_by_name() {
    let sandbox = sandbox();
    sandbox.write(FILE, PROJECT.replacen("sqlite://../infrastate.db", "tofu+local://.", 1));
    assert_eq!(
        sandbox.refused(&["up", FILE]),
        "error: operations need a backend with kinds other than state and leases\n"
    );
}
