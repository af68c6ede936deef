//! Pod templates, and conversion to and from `k8s-openapi`.

use infrastate_kinds::manifest::{Container, ObjectMeta, PodTemplate, ResourceRequirements};
use k8s_openapi::api::core::v1 as k8s;
use k8s_openapi::apimachinery::pkg::apis::meta::v1 as meta;
use serde_json::{from_value, json};

#[test]
fn a_template_converts_to_and_from_k8s_openapi() {
    let resources = ResourceRequirements::new().with_request("cpu", "250m").with_limit("cpu", 2);
    let worker = Container::new("worker").with_image("orders:v2").with_env("QUEUE", "orders");
    let template = PodTemplate::from(worker.with_resources(resources))
        .with_label("app", "orders")
        .with_spec_field("serviceAccountName", "orders");

    let mut typed: k8s::PodTemplateSpec = template.to_typed().unwrap();
    let pod = typed.spec.as_mut().unwrap();
    assert_eq!(pod.service_account_name.as_deref(), Some("orders"));
    assert_eq!(
        pod.containers[0].resources.as_ref().unwrap().limits.as_ref().unwrap()["cpu"].0,
        "2"
    );
    pod.init_containers = Some(vec![k8s::Container { name: "wait".into(), ..Default::default() }]);

    let back = PodTemplate::from_typed(&typed).unwrap();
    assert_eq!(back.label("app"), Some("orders"));
    assert_eq!(back.containers()[0].env("QUEUE"), Some("orders"));
    assert_eq!(back.containers()[0].resources().unwrap().requests.unwrap()["cpu"], "250m".into());
    assert_eq!(back.init_containers()[0].name(), Some("wait"));
    assert_eq!(back.to_typed::<k8s::PodTemplateSpec>().unwrap(), typed);
}

#[test]
fn metadata_converts_to_and_from_k8s_openapi() {
    let owner = meta::OwnerReference { name: "parent".into(), ..Default::default() };
    let theirs = meta::ObjectMeta {
        name: Some("orders".into()),
        creation_timestamp: from_value(json!("2026-03-10T12:00:00Z")).unwrap(),
        owner_references: Some(vec![owner]),
        ..Default::default()
    };
    let ours: ObjectMeta = from_value(json!(theirs)).unwrap();
    assert_eq!(ours.name, "orders");
    assert_eq!(from_value::<meta::ObjectMeta>(json!(ours)).unwrap(), theirs);
}

#[test]
fn a_failed_conversion_names_the_field_and_not_its_value() {
    let template = PodTemplate::from(Container::new("worker").with_field("env", "TOKEN=hunter2"));
    let error = template.to_typed::<k8s::PodTemplateSpec>().unwrap_err();
    assert_eq!(error.to_string(), "spec.containers[0].env: expected a sequence, found a string");
    assert!(!format!("{template:?}").contains("hunter2"));
    assert!(PodTemplate::from_typed(&"text").is_err());
}

#[test]
fn setters_replace_by_name_and_mend_what_is_malformed() {
    let malformed =
        PodTemplate::from_typed(&json!({ "metadata": [], "spec": { "containers": 1 } }));
    let malformed = malformed.unwrap();
    assert!(malformed.containers().is_empty() && malformed.annotation("a").is_none());
    let template = malformed
        .with_annotation("a", "b")
        .with_container(Container::new("worker").with_image("old"))
        .with_container(Container::new("worker").with_env("A", "1").with_env("A", "2"));
    let worker = json!({ "name": "worker", "env": [{ "name": "A", "value": "2" }] });
    let expected =
        json!({ "metadata": { "annotations": { "a": "b" } }, "spec": { "containers": [worker] } });
    assert_eq!(json!(template), expected);
}
