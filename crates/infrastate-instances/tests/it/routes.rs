//! The routes, called in process.

use std::collections::BTreeSet;

use axum::Router;
use axum::body::{Body, to_bytes};
use axum::http::Request;
use infrastate_http::{Grant, Role, StateApi, TokenTable};
use infrastate_instances::*;
use infrastate_model::Lock;
use infrastate_model::instance::*;
use infrastate_storage::{LockOptions, StateStorage, StateStorageExt};
use serde_json::{Value, json};
use tower::ServiceExt;

use crate::site::{Site, create, key, state, succeed};

struct Service {
    site: Site,
    manager: Manager,
    router: Router,
}

impl Service {
    fn new() -> Self {
        let grants = [
            ("root", Grant::new(Role::Admin)),
            ("acme", Grant::new(Role::Run).with_tenant("acme")),
            ("rival", Grant::new(Role::Admin).with_tenant("rival")),
            ("writer", Grant::new(Role::Write)),
            ("shop", Grant::new(Role::Admin).with_project("shop")),
        ];
        let tokens = grants.into_iter().fold(TokenTable::new(), |table, (name, grant)| {
            table.with_token(name, name, [grant]).unwrap()
        });
        let site = Site::new();
        let manager = site.manager();
        let states = StateApi::new(site.storage.clone(), tokens.clone()).into_router();
        let router = states.merge(InstanceApi::new(manager.clone(), tokens).into_router());
        Self { site, manager, router: Router::new().nest("/api", router) }
    }

    /// `line` is a method and a path.
    async fn send(&self, token: &str, line: &str, body: &str) -> (u16, Value) {
        let (method, path) = line.split_once(' ').unwrap();
        let request = Request::builder().method(method).uri(format!("/api{path}"));
        let request = request.header("authorization", format!("Bearer {token}"));
        let request = request.body(Body::from(body.to_owned())).unwrap();
        let (head, body) = self.router.clone().oneshot(request).await.unwrap().into_parts();
        let body = to_bytes(body, usize::MAX).await.unwrap();
        (head.status.as_u16(), serde_json::from_slice(&body).unwrap_or_default())
    }

    async fn status(&self, token: &str, line: &str, body: &str) -> u16 {
        self.send(token, line, body).await.0
    }
}

/// Each route of the OpenAPI document, as a method and a path, with its description.
fn documented() -> Vec<(String, Value)> {
    let document = InstanceApi::openapi();
    let routes = document["paths"].as_object().unwrap().iter().flat_map(|(path, methods)| {
        let methods = methods.as_object().unwrap().iter();
        methods.map(move |(method, it)| (format!("{} {path}", method.to_uppercase()), it.clone()))
    });
    routes.collect()
}

fn filled(route: &str, id: Uuid) -> String {
    route.replace("{id}", &id.to_string()).replace("{task_id}", "1")
}

/// A body that the route accepts.
fn body_for(route: &str) -> String {
    match route.rsplit('/').next().unwrap() {
        "tasks" => r#"{"task": "plan"}"#.into(),
        "unlock" => r#"{"lock_id": "1"}"#.into(),
        "lock" => r#"{"ID": "1"}"#.into(),
        "state" => state(2),
        _ => r#"{"configuration": {}}"#.into(),
    }
}

#[tokio::test]
async fn every_route_keeps_tenants_and_roles_apart() {
    let service = Service::new();
    let acme = service.manager.clone().with_tenant("acme").unwrap();
    let request = InstanceCreate::new(crate::site::json("{}")).with_password("owner");
    let id = acme.create(request).await.unwrap().id;
    succeed(&acme, id, TaskKind::Plan).await;
    let before = acme.get(id).await.unwrap();

    for (route, _) in documented() {
        let (line, body) = (filled(&route, id), body_for(&route));
        let is_state = route.contains("/state");
        let sent =
            async |token, query| service.status(token, &format!("{line}{query}"), &body).await;
        assert_eq!(sent("wrong", "?tenant=acme").await, 401, "{route}");
        assert_eq!(sent("rival", "?tenant=acme").await, 403, "{route}");
        assert_eq!(sent("rival", "").await, 403, "{route}");
        assert_eq!(sent("acme", "").await, 403, "{route}");
        assert_eq!(sent("owner", "?tenant=rival").await, 401, "{route}");
        if route.contains("{id}") {
            let absent = if is_state { 410 } else { 404 };
            assert_eq!(sent("rival", "?tenant=rival").await, absent, "{route}");
            assert_eq!(sent("root", "").await, absent, "{route}");
        }
        let only_looks = route.starts_with("GET") && !is_state;
        assert_eq!(
            sent("writer", "?tenant=acme").await,
            if only_looks { 200 } else { 403 },
            "{route}"
        );
        if !is_state {
            assert_eq!(sent("owner", "?tenant=acme").await, 401, "{route}");
        }
    }
    assert!(acme.get(id).await.unwrap() == before);

    create(&service.manager).await;
    for (token, query, count) in
        [("acme", "acme", 1), ("rival", "rival", 0), ("root", "", 1), ("shop", "", 0)]
    {
        let query = if query.is_empty() { String::new() } else { format!("?tenant={query}") };
        let page = service.send(token, &format!("GET /instances{query}"), "").await.1;
        assert_eq!(page["instances"].as_array().unwrap().len(), count, "{token}");
    }
    for (method, token, status) in
        [("POST", "writer", 403), ("GET", "writer", 403), ("POST", "acme", 200)]
    {
        let line = format!("{method} /states/infrastate-instances/{id}?tenant=acme");
        assert_eq!(service.status(token, &line, &state(1)).await, status, "{method} as {token}");
    }
}

/// Checks types, enums and the set of fields.
fn assert_fits(value: &Value, schema: &Value, document: &Value) {
    if let Some(target) = schema["$ref"].as_str() {
        return assert_fits(value, document.pointer(&target[1..]).expect(target), document);
    }
    if let Some(choices) = schema["oneOf"].as_array() {
        return assert!(choices.iter().any(|it| it["const"] == *value), "{value} in {schema}");
    }
    let ty = match value {
        Value::Null => "null",
        Value::Bool(_) => "boolean",
        Value::Number(_) => "integer",
        Value::String(_) => "string",
        Value::Array(_) => "array",
        Value::Object(_) => "object",
    };
    assert!(schema["type"].to_string().contains(ty), "{value} is not {schema}");
    value
        .as_array()
        .into_iter()
        .flatten()
        .for_each(|it| assert_fits(it, &schema["items"], document));
    if let Some((fields, known)) = value.as_object().zip(schema["properties"].as_object()) {
        let required = schema["required"].as_array().into_iter().flatten();
        required.for_each(|name| assert!(fields.contains_key(name.as_str().unwrap()), "{name}"));
        fields.iter().for_each(|(name, field)| assert_fits(field, &known[name], document));
    }
}

#[tokio::test]
async fn the_openapi_document_and_the_routes_agree() {
    let (service, document, routes) = (Service::new(), InstanceApi::openapi(), documented());
    for (route, description) in &routes {
        let id = create(&service.manager).await;
        if route.ends_with("/cancel") {
            service.site.hold_apply(&service.manager, id).await;
        } else {
            succeed(&service.manager, id, TaskKind::Plan).await;
        }
        if route.starts_with("GET") {
            service.site.write_state(id, 1).await;
            let (state, lock) = (key(id, "state"), Lock::new("apply"));
            service.site.storage.lock(&state, &lock, LockOptions::new()).await.unwrap();
        }
        let (status, answer) = service.send("root", &filled(route, id), &body_for(route)).await;
        let response = &description["responses"][status.to_string()];
        assert!(status < 300 && response.is_object(), "{route}: {status} {answer}");
        match response.pointer("/content/application~1json/schema") {
            Some(schema) => assert_fits(&answer, schema, &document),
            None => assert_eq!(answer, Value::Null, "{route}"),
        }
        if let Some(schema) = description.pointer("/requestBody/content/application~1json/schema") {
            assert_fits(&serde_json::from_str(&body_for(route)).unwrap(), schema, &document);
        }
    }

    let names: BTreeSet<&str> = routes.iter().map(|(route, _)| route.as_str()).collect();
    for path in document["paths"].as_object().unwrap().keys().filter(|it| !it.contains("/state")) {
        for route in ["GET", "POST", "PUT", "PATCH", "DELETE"].map(|it| format!("{it} {path}")) {
            let status = service.status("wrong", &filled(&route, Uuid::nil()), "").await;
            assert_eq!(status == 405, !names.contains(route.as_str()), "{route}");
        }
    }
    insta::assert_snapshot!(Vec::from_iter(names).join("\n"));
    service.manager.shutdown().await;
}

#[tokio::test]
async fn a_bad_request_is_told_its_field() {
    let service = Service::new();
    let id = create(&service.manager).await;
    let cases = r#"POST /instances |
POST /instances | []
POST /instances | {"configuration": {}
POST /instances | {}
POST /instances | {"configuration": "resource {}"}
POST /instances | {"configuration": {}, "pasword": "hunter2"}
POST /instances | {"configuration": {}, "password": 123456}
POST /instances | {"configuration": {}, "password": ""}
POST /instances | {"configuration": {"a": 1, "a": 2}}
POST /instances | {"configuration": {"terraform": {"backend": {"local": {}}}}}
POST /instances | {"configuration": {"terraform": [{}, {"cloud": {}}]}}
POST /instances | {"configuration": {"module": {"m": [{"source": "../.."}]}}}
POST /instances | {"configuration": {"resource": {"a": {"b": {"provisioner": {"z": {}, "a": {}}}}}}}
POST /instances?tenant= | {"configuration": {}}
PATCH /instances/{id} | {"configuration": {"variable": {"v": {"default": "(sensitive)"}}}}
PATCH /instances/{id} | {"status": "applied"}
GET /instances/7 |
GET /instances?limit=0 |
GET /instances?after=7 |
GET /instances/{id}?sensitiv=true |
GET /instances/{id}/stat |
DELETE /instances/{id}?force=yes |
POST /instances/{id}/tasks | {}
POST /instances/{id}/tasks | {"task": "aply"}
POST /instances/{id}/tasks | {"task": "apply", "plan_task_id": "1"}
POST /instances/{id}/tasks | {"task": "apply", "plan_task_id": 1}
POST /instances/{id}/tasks | {"task": "destroy", "plan_task_id": 1}
GET /instances/{id}/tasks/first |
GET /instances/{id}/tasks/1/log?offset=-1 |
POST /instances/{id}/unlock | {"lock_id": ""}"#;
    let mut told = Vec::new();
    for case in cases.lines() {
        let (route, body) = case.split_once(" |").unwrap();
        let (status, answer) = service.send("root", &filled(route, id), body).await;
        assert_eq!(status, 400, "{case}: {answer}");
        told.push(format!("{case}\n    {}", answer["message"].as_str().unwrap()));
    }
    insta::assert_snapshot!(told.join("\n"));

    let deep = format!("{}1{}", r#"{"a":"#.repeat(100), "}".repeat(100));
    let large = |size| json!({"locals": {"a": "x".repeat(size)}}).to_string();
    for (configuration, status) in [(deep, 400), (large(4 << 20), 400), (large(8 << 20), 413)] {
        let body = format!(r#"{{"configuration": {configuration}}}"#);
        assert_eq!(service.status("root", "POST /instances", &body).await, status);
    }
}

#[tokio::test]
async fn secrets_are_shown_only_to_who_asks_and_may_run() {
    let service = Service::new();
    let configuration = json!({
        "variable": {"v": [{"sensitive": true, "default": {"a": "hunter2"}}]},
        "provider": {"p": {"api_key": "hunter2", "region": "north"}},
        "locals": {"l": "${sensitive(\"hunter2\")}"},
    });
    let body = json!({"configuration": configuration, "password": "opensesame"}).to_string();
    let created = service.send("root", "POST /instances", &body).await.1;
    let id: Uuid = created["id"].as_str().unwrap().parse().unwrap();
    service.site.write_state(id, 1).await;

    let hidden = service.send("writer", &format!("GET /instances/{id}"), "").await.1;
    assert!(!format!("{created}{hidden}").contains("hunter2"), "{hidden}");
    assert_eq!(hidden["configuration"]["provider"]["p"]["region"], "north");
    assert_eq!(
        hidden["outputs"]["size"],
        json!({"sensitive": false, "type": "number", "value": 1})
    );

    for path in ["", "/tasks/1/plan"] {
        let line = format!("GET /instances/{id}{path}?sensitive=true");
        assert_eq!(service.status("writer", &line, "").await, 403);
    }
    let shown = service.send("root", &format!("GET /instances/{id}?sensitive=true"), "").await.1;
    assert_eq!(shown["configuration"], configuration);
    assert_eq!(shown["outputs"]["key"]["value"], "hunter2");
    assert!(!shown.to_string().contains("argon2") && !shown.to_string().contains("opensesame"));
    let record = service.site.storage.get(&key(id, "infrastate-instance")).await.unwrap().unwrap();
    let record = String::from_utf8_lossy(record.bytes());
    assert!(record.contains("$argon2id$") && !record.contains("opensesame"));
}

#[tokio::test]
async fn a_password_opens_one_state_until_it_is_changed() {
    let service = Service::new();
    let (id, other) = (create(&service.manager).await, create(&service.manager).await);
    let (instance, path) = (format!("PATCH /instances/{id}"), format!("/instances/{id}/state"));
    let sent = async |token, method, query, body: &str| {
        service.status(token, &format!("{method} {path}{query}"), body).await
    };
    assert_eq!(sent("", "GET", "", "").await, 401);
    service.send("root", &instance, r#"{"password": "first"}"#).await;

    assert_eq!(sent("first", "GET", "", "").await, 404);
    assert_eq!(sent("first", "LOCK", "", r#"{"ID": "1"}"#).await, 200);
    assert_eq!(service.manager.get(id).await.unwrap().state_lock.unwrap().id(), "1");
    assert_eq!(sent("first", "POST", "?ID=1", &state(1)).await, 200);
    assert_eq!(sent("first", "UNLOCK", "", r#"{"ID": "1"}"#).await, 200);
    assert_eq!(sent("first", "DELETE", "", "").await, 403);
    assert_eq!(service.status("first", &format!("GET /instances/{other}/state"), "").await, 401);

    service.send("root", &instance, r#"{"configuration": {}, "password": null}"#).await;
    assert_eq!(sent("first", "GET", "", "").await, 200);
    let update = InstanceUpdate::new().with_password("second");
    service.site.manager().update(id, update).await.unwrap();
    assert_eq!(sent("first", "GET", "", "").await, 401);
    assert_eq!(sent("second", "GET", "", "").await, 200);
}
