//! The schema checker and the rules that every kind gets, on a kind made for the purpose.
#![allow(dead_code, unreachable_pub, reason = "`kind!` writes a whole public API")]

use crate::define::{Schema, check_pod_template, kind};
use crate::manifest::{Document, Kind, PodTemplate, Readiness, ValidationOptions};
use serde_json::json;

static SCHEMA: Schema = Schema::new(&["\
Widget: spec:Template status:Status extras:Extras
Template: spec:PodSpec
Status: count!:int32(0..) token:bytes since:time
Extras: share:number(0..100) pause:duration tags:[DnsLabel(..3)]<>(..2) free:any
"]);

kind! {
    /// A kind whose spec is a pod template.
    pub struct Widget {
        required {
            /// The pods.
            spec: PodTemplate,
        }
    }
    api_version: "example.com/v1",
    schema: &SCHEMA,
    rules: |root, report| check_pod_template(&root.get("spec"), report),
    readiness: |_| Readiness::ready("always"),
}

/// The severity and path of each finding on a widget with `fields`.
fn findings(fields: &str) -> String {
    let name = if fields.starts_with("metadata") { "" } else { "metadata: {name: w}, " };
    let text = format!("{{apiVersion: example.com/v1, kind: Widget, {name}{fields}}}");
    let document = Document::read_all(text).unwrap().remove(0);
    let diagnostics = document.validate::<Widget>(&ValidationOptions::new());
    assert!(diagnostics.iter().all(|diagnostic| !diagnostic.hint().is_empty()));
    let found: Vec<_> =
        diagnostics.iter().map(|it| format!("{} {}", it.severity(), it.path())).collect();
    found.join(", ")
}

fn check(cases: &str) {
    for (fields, expected) in cases.trim().lines().map(|line| line.split_once("=>").unwrap()) {
        assert_eq!(findings(fields), expected.trim(), "{fields}");
    }
}

#[test]
fn metadata_follows_the_api_servers_rules() {
    check(
        "
metadata: {generateName: w-, labels: {example.com/a: ''}, annotations: {Example.com/A: any text}} =>
metadata: {name: w, creationTimestamp: null} =>
metadata: {} => error metadata.name
metadata: w => error metadata
metadata: {name: a..b} => error metadata.name
metadata: {generateName: W} => error metadata.generateName
metadata: {name: w, namespace: a.b} => error metadata.namespace
metadata: {name: w, labels: {a/b/c: d}} => error metadata.labels
metadata: {name: w, labels: {version: 1}} => error metadata.labels.version
metadata: {name: w, finalizers: [a b]} => error metadata.finalizers
metadata: {name: w, label: {}} => error metadata.label",
    );
    let large = format!("metadata: {{name: w, annotations: {{a: {}}}}}", "x".repeat(256 * 1024));
    assert_eq!(findings(&large), "error metadata.annotations");
}

#[test]
fn types_and_bounds_are_checked() {
    check("
extras: {share: 99.5, pause: 1h, tags: [a, b], free: [null, {a: 1}]} =>
extras: {share: 100.5, pause: 1d} => error extras.pause, error extras.share
extras: {tags: [a, b, c]} => error extras.tags
extras: {tags: [a, a]} => error extras.tags[1]
extras: {tags: [abcd, null]} => error extras.tags[0], error extras.tags[1]
extras: {tags: [\"a\\n\"]} => error extras.tags[0]
extras: {\"\\e[2J\": 1} => error extras.\\u{1b}[2J
status: {count: 1, token: AQID/w==, since: '2026-03-10T12:00:00Z'} =>
status: {count: -1, token: AQID_w, since: today} => warning status.count, warning status.since, warning status.token
status: {cuont: 1} => warning status.count, error status.cuont");
}

#[test]
fn pod_templates_get_the_common_checks() {
    check("
spec: {spec: {}} => error spec.spec.containers
spec: {spec: {containers: [{image: i}]}} => error spec.spec.containers[0].name
spec: {spec: {containers: [{name: a, imag: i}]}} => error spec.spec.containers[0].imag
spec: {spec: {containers: [{name: a, env: [{name: A, value: 1}]}]}} => error spec.spec.containers[0].env[0].value
spec: {spec: {containers: [{name: a, ports: [{containerPort: 1}, {containerPort: 1, protocol: UDP}]}]}} =>
spec: {spec: {containers: [{name: a, ports: [{containerPort: 1}, {containerPort: 1, protocol: TCP}]}]}} => error spec.spec.containers[0].ports[1]
spec: {spec: {containers: [{name: A}]}} => warning spec.spec.containers[0].name
spec: {spec: {containers: [{name: a}], initContainers: [{name: a}]}} => warning spec.spec.initContainers[0].name
spec: {spec: {containers: [{name: a, resources: {requests: {cpu: 2}, limits: {cpu: 1500m}}}]}} => warning spec.spec.containers[0].resources.requests.cpu");
}

#[test]
fn a_table_that_departs_from_its_crd_is_found_out() {
    static SMALL: Schema =
        Schema::new(&["Small: a!:int32(1..) b c:x|y\nBroken: d:[string\nE: f:G"]);
    assert_eq!(SMALL.faults(), ["cannot read: Broken: d:[string", "not defined: G"]);
    assert_eq!(SCHEMA.faults(), [""; 0]);
    let crd = json!({ "type": "object", "properties": {
        "a": { "type": "integer" }, "c": { "type": "string", "enum": ["x"] }, "d": {},
    } });
    let expected = [
        "Small.a: whether it is required differs",
        "Small.a: minimum is null, and 1 in the table",
        "Small.a: the width differs",
        "Small.b: only in the table",
        r#"Small.c: enum is ["x"], and ["x","y"] in the table"#,
        "Small.d: only in the CRD",
    ];
    assert_eq!(SMALL.differences("Small", &crd), expected);
}

#[test]
fn diagnostics_serialize_with_severity_path_message_and_hint() {
    let widget = Widget::new("w", PodTemplate::new()).with_unmodelled("extra", 1);
    let expected = json!([{
        "severity": "error", "path": "extra", "message": "unknown field", "hint": "did you mean `extras`?",
    }]);
    assert_eq!(json!(widget.validate().into_result().unwrap_err()), expected);
    assert_eq!(widget.unmodelled_fields(), ["extra"]);
}
