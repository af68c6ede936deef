use std::fs;

use insta::assert_snapshot;
use serde_json::json;

use super::{VERSION_3, fixture, push, state};
use crate::sandbox::Sandbox;

#[test]
fn each_query_of_the_manual_finds_something() {
    let sandbox = Sandbox::new();
    let vpc = ("aws_vpc", "main", r#"{"id": "vpc-1", "tags": null}"#);
    let open = r#"{"id": "sg-1", "ingress": [{"from_port": 22, "cidr_blocks": ["0.0.0.0/0"]}]}"#;
    push(&sandbox, "network", &state(1, &[vpc, ("aws_security_group", "ssh", open)]));
    push(&sandbox, "app", &state(1, &[vpc]).replace("managed", "data"));
    push(&sandbox, "old", VERSION_3);
    push(&sandbox, "broken", &fixture("states/tofu-tainted-deposed.tfstate"));
    push(&sandbox, "web", &fixture("kusion/local-kubernetes.yaml"));

    let page = include_str!("../../../../../docs/reference/tables.md");
    let queries: Vec<_> =
        page.split("```sql").skip(1).filter_map(|it| it.split("```").next()).collect();
    assert_eq!(queries.len(), 10);
    for sql in queries {
        assert_ne!(sandbox.json(&["query", sql, "--json"]), json!([]), "{sql}");
    }
    for table in ["states", "resources", "outputs", "dependencies"] {
        let sql = format!("SELECT {table}.* FROM (SELECT 1) LEFT JOIN {table} LIMIT 1");
        for column in sandbox.json(&["query", &sql, "--json"])[0].as_object().unwrap().keys() {
            assert!(page.contains(&format!("`{column}`")), "{table}.{column} is not described");
        }
    }
}

#[test]
fn the_rows_of_each_format() {
    let sandbox = Sandbox::new();
    push(&sandbox, "modules", &fixture("states/tofu-modules.tfstate"));
    push(&sandbox, "numbers", &fixture("states/tofu-numbers.tfstate"));
    push(&sandbox, "old", VERSION_3);
    push(&sandbox, "web", &fixture("kusion/local-kubernetes.yaml"));
    let answers = [
        "SELECT project, format, client_version, revision, operator FROM states ORDER BY 1",
        "SELECT project, address, module, mode, type, name, provider FROM resources ORDER BY 1, 2",
        "SELECT project, name, typeof(value), value, type FROM outputs ORDER BY 1, 2",
        "SELECT project, address, depends_on FROM dependencies ORDER BY 1, 2, 3",
        "SELECT attributes FROM resources WHERE project = 'old'",
    ];
    assert_snapshot!(answers.map(|sql| sandbox.ok(&["query", sql])).join("\n"));

    let sql = "SELECT 1 AS a, 0.5 AS a, NULL AS b, x'0f' AS c, 9223372036854775807 AS d";
    assert_eq!(
        sandbox.json(&["query", sql, "--json"]),
        json!([{"a": 1, "a:1": 0.5, "b": null, "c": "0f", "d": i64::MAX}])
    );
}

#[test]
fn a_condition_cannot_test_a_hidden_value() {
    let sandbox = crate::sandbox::with_revisions(1);
    push(&sandbox, "old", VERSION_3);
    let sql = "SELECT project FROM outputs WHERE value LIKE 'secret%' \
               UNION SELECT project FROM resources WHERE attributes LIKE '%hunter%'";
    assert_eq!(sandbox.ok(&["query", sql, "--show-sensitive"]), "project\nold\nshop\n");
    assert_eq!(sandbox.ok(&["query", sql, "--json"]), "[]\n");
}

#[test]
fn a_state_that_cannot_be_read_is_reported_on_every_run() {
    let sandbox = Sandbox::new();
    push(&sandbox, "good", VERSION_3);
    push(&sandbox, "bad", &state(1, &[("disk", "a", "[]")]));
    for _ in 0..2 {
        let ran = sandbox.run(&["query", "SELECT project FROM states", "--index", "index"]);
        assert_eq!((ran.code, ran.stdout.as_str()), (Some(1), "project\ngood\n"));
        assert!(ran.stderr.contains("bad/prod: cannot be read"), "{ran:?}");
    }
}

#[test]
fn a_wrong_query_is_explained_before_the_store_is_opened() {
    let sandbox = Sandbox::new();
    let queries = [
        "SELECT adress FROM resources",
        "SELECT * FORM x",
        "DELETE FROM states",
        "VACUUM INTO 'x'",
        "",
    ];
    assert_snapshot!(
        queries.map(|sql| sandbox.refused(&["query", sql, "--index", "index"])).concat()
    );
    assert_eq!(fs::read_dir(sandbox.path()).unwrap().count(), 0);
}

#[test]
fn the_index_is_private_and_replaces_no_other_file() {
    let sandbox = Sandbox::new();
    push(&sandbox, "old", VERSION_3);
    for name in ["state.json", "infrastate.db", "."] {
        let before = fs::read(sandbox.path().join(name)).ok();
        assert!(
            sandbox.refused(&["query", "SELECT 1", "--index", name]).contains("is not an index")
        );
        assert_eq!(fs::read(sandbox.path().join(name)).ok(), before);
    }
    sandbox.write("empty", "");
    for name in ["new", "empty"] {
        sandbox.ok(&["query", "SELECT 1", "--index", name]);
        #[cfg(unix)]
        {
            use std::os::unix::fs::MetadataExt;
            assert_eq!(fs::metadata(sandbox.path().join(name)).unwrap().mode() & 0o777, 0o600);
        }
        assert!(!sandbox.path().join(format!("{name}-journal")).exists());
    }
}
