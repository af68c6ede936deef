//! Creating, finding and deleting workspaces.

use infrastate_model::StateQuery;
use infrastate_storage::{HistoryOptions, Key, Kind, StateStorage};
use serde_json::{Value, json};

use super::{PROD, Site, WORKSPACES, refusal, text};
use crate::harness::{prod, state};

fn tags(names: &[&str]) -> Value {
    names.iter().map(|name| json!({"type": "tags", "attributes": {"name": name}})).collect()
}

fn with_resource(mode: &str) -> String {
    let instances = json!([{"attributes": {"id": "1"}}]);
    let provider = r#"provider["terraform.io/builtin/terraform"]"#;
    let resource = json!({"mode": mode, "type": "a", "name": "b", "provider": provider, "instances": instances});
    json!({"version": 4, "serial": 1, "lineage": mode, "resources": [resource]}).to_string()
}

#[tokio::test]
async fn workspaces_are_found_by_name_tags_and_project() {
    let site = Site::new().await;
    let user = site.user("write");
    site.put(&prod(), state(1)).await;
    let elsewhere = StateQuery::new("shop", "west").unwrap().with_cluster("west").unwrap();
    site.put(&Key::state(elsewhere), state(1)).await;
    let project = user.data("organizations/shop/projects?filter%5Bnames%5D=Web").await[0].take();
    let bindings = json!([{"attributes": {"key": "env", "value": "dev"}}]);
    for (name, relationships) in [
        ("app-dev", json!({"tag-bindings": {"data": bindings}, "project": {"data": project}})),
        ("app-test", json!({"tags": {"data": tags(&["app", "env"])}})),
    ] {
        let data = json!({"attributes": {"name": name}, "relationships": relationships});
        user.post(WORKSPACES, data).await.is(201);
    }
    let workspace = user.open().await;
    user.post(&format!("{workspace}/relationships/tags"), tags(&["app", "old"])).await.is(204);
    let old = json!({"data": tags(&["old"])}).to_string();
    user.send("DELETE", &format!("{workspace}/relationships/tags"), &old).await.is(204);

    let in_project = format!("filter[project][id]={}", text(&project["id"]));
    for (query, expected) in [
        ("", &["app-dev", "app-test", "prod"][..]),
        ("search[name]=APP-", &["app-dev", "app-test"]),
        ("search[tags]=app", &["app-test", "prod"]),
        ("search[tags]=app,env", &["app-test"]),
        ("search[tags]=old", &[]),
        ("search[exclude-tags]=app", &["app-dev"]),
        ("filter[tagged][0][key]=env&filter[tagged][0][value]=dev", &["app-dev"]),
        (&in_project, &["app-dev"]),
        ("page[size]=2&page[number]=2", &["prod"]),
        ("page[number]=9999999999999999999", &[]),
    ] {
        let query = query.replace('[', "%5B").replace(']', "%5D");
        assert_eq!(user.names(&format!("{WORKSPACES}?{query}")).await, expected, "{query}");
    }
    let page = user.get(&format!("{WORKSPACES}?page%5Bsize%5D=2")).await.json();
    let page = &page["meta"]["pagination"];
    assert_eq!([&page["next-page"], &page["total-pages"], &page["total-count"]], [2, 2, 3]);
    refusal(user.get(&format!("{WORKSPACES}?search=app")).await, 400);
}

#[tokio::test]
async fn a_name_is_taken_once_and_only_a_change_is_stored() {
    let site = Site::new().await;
    let user = site.user("write");
    refusal(user.get(PROD).await, 404);
    user.create("prod").await.is(201);
    site.put(&Key::state(StateQuery::new("shop", "old").unwrap()), state(1)).await;
    for name in ["prod", "old"] {
        assert!(refusal(user.create(name).await, 422).contains("taken"));
    }
    refusal(user.create("a b").await, 422);

    let workspace = user.open().await;
    refusal(user.get(&format!("{workspace}/current-state-version")).await, 404);
    for (attributes, status) in [
        (json!({"terraform-version": "1.15.5"}), 200),
        (json!({"name": "other"}), 422),
        (json!({"execution-mode": "remote"}), 422),
    ] {
        let body = json!({"data": {"attributes": attributes}}).to_string();
        user.send("PATCH", &workspace, &body).await.is(status);
    }
    refusal(user.post(&format!("{workspace}/relationships/tags"), tags(&["a,b"])).await, 422);
    let settings = Key::new(prod().query().clone(), Kind::new("infrastate-workspace").unwrap());
    assert_eq!(site.storage.history(&settings, HistoryOptions::new()).await.unwrap().len(), 1);
    assert_eq!(site.stored(&settings).await.unwrap(), r#"{"tags":{}}"#);
}

#[tokio::test]
async fn a_deletion_spares_resources_and_locks_and_keeps_the_history() {
    let site = Site::with(|api| api.with_require_lock(true)).await;
    let admin = site.user("admin");
    admin.create("prod").await.is(201);
    site.put(&prod(), with_resource("managed")).await;
    assert!(refusal(admin.act(PROD, "safe-delete").await, 409).contains("manages resources"));

    let run = site.tofu("admin");
    let workspace = run.begin().await;
    assert!(refusal(admin.send("DELETE", PROD, "").await, 409).contains("locked"));
    run.act(&workspace, "unlock").await.is(200);
    admin.send("DELETE", PROD, "").await.is(204);
    refusal(admin.get(PROD).await, 404);
    refusal(run.act(&workspace, "lock").await, 404);
    assert_eq!(admin.get("/states/shop/prod/history/1").await.text(), with_resource("managed"));

    site.put(&prod(), with_resource("data")).await;
    admin.act(PROD, "safe-delete").await.is(204);
    assert_eq!(admin.names(WORKSPACES).await, [""; 0]);
    assert_eq!(site.storage.holder(&prod()).await.unwrap(), None);
}
