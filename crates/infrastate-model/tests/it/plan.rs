use infrastate_model::ErrorKind;
use infrastate_model::tofu::{Action, Plan};
use infrastate_test_support::data;

use crate::{expected, samples, text};

fn plan(members: &str) -> Plan {
    Plan::from_bytes(format!(r#"{{"format_version":"1.2","errored":false,{members}}}"#).as_bytes())
        .unwrap()
}

#[test]
fn counts_what_the_summary_line_does() {
    let expected = expected(&data::path("plans"));
    for (name, bytes) in samples("plans") {
        let (plan, expected) = (Plan::from_bytes(&bytes).unwrap(), expected.get(&name).unwrap());
        let counts = plan.counts();
        assert_eq!(
            [counts.add, counts.change, counts.destroy, counts.import, counts.forget]
                .map(|count| count as u64),
            ["add", "change", "destroy", "import", "forget"].map(|name| expected
                .get(name)
                .unwrap()
                .as_u64()
                .unwrap())
        );
        let summary = expected.get("summary").unwrap().as_str().unwrap();
        assert_eq!(plan.has_changes(), summary == format!("Plan: {counts}."), "{name}");
        assert_eq!(plan.drift().count(), 0);

        let redacted = plan.to_redacted_json().unwrap();
        let read = Plan::from_bytes(&redacted).unwrap();
        assert_eq!((read.counts(), read.has_changes()), (counts, plan.has_changes()));
        assert_eq!(read.to_redacted_json().unwrap(), redacted);
    }
}

#[test]
fn flags_become_marks() {
    let bytes = data::read("plans/mixed.json");
    let plan = Plan::from_bytes(&bytes).unwrap();
    let lines = plan.resource_changes().iter().map(|resource| {
        let (change, from) = (resource.change(), resource.previous_address());
        let heading = format!(
            "{} {:?} {from:?} {:?}",
            resource.address(),
            change.action(),
            change.replace_paths()
        );
        format!("{heading}\n    {}\n    {}", change.before(), change.after())
    });
    insta::assert_snapshot!(lines.collect::<Vec<_>>().join("\n"));
    let redacted = plan.to_redacted_json().unwrap();
    assert!(text(bytes).contains("example-old") && !redacted.contains("example-"));
    assert!(redacted.contains("9007199254740993"));
}

#[test]
fn drift_is_not_a_change_and_a_move_is_not_drift() {
    let plan = plan(
        r#""resource_drift":[
            {"address":"a.gone","change":{"actions":["delete"],"before":{}}},
            {"address":"a.new","previous_address":"a.old","change":{"actions":["no-op"]}}]"#,
    );
    let drift: Vec<_> =
        plan.drift().map(|each| (each.address().name(), each.change().action())).collect();
    assert_eq!(drift, [("gone", Action::Delete)]);
    assert!(!plan.has_changes());
}

#[test]
fn counts_managed_resources_only() {
    let plan = plan(
        r#""resource_changes":[
            {"address":"data.a.b","change":{"actions":["delete"]}},
            {"address":"a.b","change":{"actions":["forget","create"]}}]"#,
    );
    assert_eq!(plan.counts().to_string(), "1 to add, 0 to change, 0 to destroy, 1 to forget");
    assert_eq!(plan.resource_changes()[1].change().action(), Action::ForgetThenCreate);
}

#[test]
fn forgetting_and_creating_is_a_replacement_and_opening_is_no_change() {
    for (actions, expected, is_replacement) in [
        (r#"["forget","create"]"#, Action::ForgetThenCreate, true),
        (r#"["create","forget"]"#, Action::CreateThenForget, true),
        (r#"["delete","create"]"#, Action::DeleteThenCreate, true),
        (r#"["forget"]"#, Action::Forget, false),
        (r#"["open"]"#, Action::NoOp, false),
        (r#"["teleport"]"#, Action::Other, false),
    ] {
        let change = format!(r#"{{"address":"a.b","change":{{"actions":{actions}}}}}"#);
        let plan = plan(&format!(r#""resource_changes":[{change}]"#));
        let action = plan.resource_changes()[0].change().action();
        assert_eq!((action, action.is_replacement()), (expected, is_replacement));
    }
}

#[test]
fn secrets_flagged_elsewhere_are_redacted() {
    let plan = plan(
        r#""variables":{"v":{"value":"from-variable"}},
        "configuration":{"root_module":{"variables":{"v":{"sensitive":true}}}},
        "prior_state":{"values":{"root_module":{"child_modules":[{"resources":[
            {"values":{"s":"from-data"},"sensitive_values":{"s":true}}]}]}}},
        "resource_changes":[{"address":"a.b","change":{"actions":["update"],"importing":{"id":"from-import"},
            "after":{"a":"x from-variable","b":["from-data"],"c":{"from-key":1},"d":"shown"},
            "after_unknown":{"c":{"from-unknown":true}},"after_sensitive":{"c":true},
            "replace_paths":[["c","from-key"]]}}]"#,
    );
    let redacted = plan.to_redacted_json().unwrap();
    assert!(!redacted.contains("from-") && redacted.contains("shown"), "{redacted}");
    assert!(!format!("{plan:?}").contains("shown"));
}

#[test]
fn refuses_what_is_no_plan() {
    let kind = |bytes: &[u8]| Plan::from_bytes(bytes).unwrap_err().kind();
    assert_eq!(kind(&data::read("states/tofu-modules.tfstate")), ErrorKind::Foreign);
    assert_eq!(kind(br#"{"format_version":"1.0","values":{}}"#), ErrorKind::Foreign);
    assert_eq!(kind(br#"{"format_version":"2.0","resource_changes":[]}"#), ErrorKind::Unsupported);
    assert_eq!(kind(&data::read("plans/mixed.json")[..900]), ErrorKind::CutOff);
}
