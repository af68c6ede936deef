use infrastate_model::tofu::Plan;
use infrastate_model::tofu::edit::{Migration, Pairing};
use serde_json::{Value, json};

fn plan(changes: &[Value]) -> Plan {
    Plan::from_bytes(json!({"format_version": "1.2", "resource_changes": changes}).to_string())
        .unwrap()
}

fn delete(address: &str, mut before: Value) -> Value {
    before["id"] = address.into();
    let change =
        json!({"actions": ["delete"], "before": before, "before_sensitive": {"pin": true}});
    json!({"address": address, "change": change})
}

fn create(address: &str, after: Value) -> Value {
    let change = json!({"actions": ["create"], "after": after, "after_unknown": {"id": true}});
    json!({"address": address, "change": change})
}

#[test]
fn only_the_only_match_is_paired_and_no_value_is_shown() {
    let plan = plan(&[
        delete("vm.old[0]", json!({"size": 1, "note": "", "tags": {"a": "b"}})),
        create(r#"vm.new["a b"]"#, json!({"size": 1, "note": null, "tags": {"a": "b"}})),
        delete("ip.one", json!({})),
        delete("ip.two", json!({})),
        create("ip.new", json!({})),
        delete("db.old", json!({"pin": "s3cret", "size": 1, "tags": {"a": "b"}})),
        create("db.new", json!({"pin": "other", "size": 1, "tags": {}})),
        create("db.far", json!({"pin": "other", "size": 2, "tags": {}})),
    ]);
    let pairing = Pairing::of([("app", &plan)]);
    assert_eq!(
        pairing.to_moved_blocks(),
        "moved {\n  from = vm.old[0]\n  to   = vm.new[\"a b\"]\n}\n"
    );
    assert_eq!(pairing.ambiguous().len(), 2);
    let [miss] = pairing.near_misses() else { panic!("{pairing:?}") };
    assert_eq!(miss.pair().to().to_string(), "db.new");
    assert_eq!(miss.attributes(), ["pin", "tags"]);
    assert!(!format!("{pairing:?}").contains("s3cret"));
}

#[test]
fn moves_between_plans_make_a_migration_file_that_reads_back() {
    let odd = r##"vm.b["# x: \"y\" $${z}"]"##;
    let old = plan(&[delete("vm.a[0]", json!({"size": 1})), delete("vm.c", json!({"size": 2}))]);
    let new = plan(&[create(odd, json!({"size": 1})), create("vm.c", json!({"size": 2}))]);
    let pairing = Pairing::of([("1", &old), ("no", &new)]);
    assert_eq!((pairing.moves().len(), pairing.to_moved_blocks().as_str()), (2, ""));
    let read = Migration::from_bytes(
        pairing.to_migration_file([("1", ".", "default"), ("no", "a: b", "prod")]),
    )
    .unwrap();
    assert_eq!(read.steps(), pairing.to_migration().steps());
    assert_eq!(read.declarations()[1].configuration(), Some("a: b"));
}

#[test]
fn unknown_arguments_prove_nothing_unless_there_are_none() {
    let pairing = |expressions: Value| {
        let mut new = create("vm.new", json!({"tier": "default"}));
        new["change"]["after_unknown"]["size"] = true.into();
        let block = json!({"address": "vm.new", "expressions": expressions});
        let plan = json!({
            "format_version": "1.2",
            "resource_changes": [delete("vm.old", json!({"size": 1, "tier": "default"})), new],
            "configuration": {"root_module": {"resources": [block]}},
        });
        Pairing::of([("app", &Plan::from_bytes(plan.to_string()).unwrap())])
    };
    assert_eq!(pairing(json!({})).moves().len(), 1);
    assert_eq!(pairing(json!({"size": {}, "tier": {}})).moves().len(), 1);
    let unproven = pairing(json!({"size": {}}));
    let ([], [miss]) = (unproven.moves(), unproven.near_misses()) else { panic!("{unproven:?}") };
    assert!(miss.is_unknown() && miss.attributes() == ["size"]);
}
