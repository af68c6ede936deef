//! Roles and tenants, on every route.

use std::fmt::Write;

use infrastate_http::StateApi;
use infrastate_model::StateQuery;
use infrastate_storage::{HistoryOptions, Key, ListOptions, StateStorage, StateStorageExt};
use serde_json::json;

use super::{PROD, Site, WORKSPACES, refusal, text};
use crate::harness::{prod, state, state_with};

fn of_tenant(tenant: &str, project: &str) -> Key {
    Key::state(StateQuery::new(project, "prod").unwrap().with_tenant(tenant).unwrap())
}

fn routes() -> impl Iterator<Item = (&'static str, &'static str)> {
    StateApi::routes().filter(|(_, path)| path.starts_with("/api/v2/"))
}

/// What `owner` is told of `shop/prod`, which it has locked and is about to write.
struct Ids {
    workspace: String,
    version: String,
    output: String,
    upload: String,
}

impl Ids {
    async fn new(site: &Site, owner: &str) -> Self {
        let owner = site.user(owner);
        let workspace = owner.begin().await;
        let version = owner.data(&format!("{workspace}/current-state-version")).await;
        let outputs = owner.data(&format!("{workspace}/current-state-version-outputs")).await;
        let upload = owner.upload_url(&workspace, &state(2)).await;
        // All but its secret, which only the owner is given.
        let upload = upload.rsplit_once('/').unwrap().1.split_once('.').unwrap().0;
        Self {
            workspace: workspace.replace("workspaces/", ""),
            version: text(&version["id"]),
            output: text(&outputs[1]["id"]),
            upload: format!("{upload}.{}", "0".repeat(32)),
        }
    }

    /// The address and the body of a sound request to a route.
    fn request(&self, method: &str, route: &str) -> (String, String) {
        let id = match route.split('/').nth(3).unwrap() {
            "state-versions" => &self.version,
            "state-version-outputs" => &self.output,
            "uploads" => &self.upload,
            _ => &self.workspace,
        };
        let path = route.replace("{organization}", "shop").replace("{name}", "prod");
        let (query, data) = match (method, route.rsplit('/').next().unwrap()) {
            ("GET", "projects") => ("?filter%5Bnames%5D=web", json!(null)),
            ("GET", "state-versions") => (
                "?filter%5Borganization%5D%5Bname%5D=shop&filter%5Bworkspace%5D%5Bname%5D=prod",
                json!(null),
            ),
            (_, "tags" | "tag-bindings") => ("", json!([{"attributes": {"name": "app"}}])),
            (_, "workspaces") => ("", json!({"attributes": {"name": "new"}})),
            _ => ("", json!({"attributes": {"serial": 2, "md5": "0".repeat(32)}})),
        };
        let body = if method == "GET" { String::new() } else { json!({"data": data}).to_string() };
        (path.replace("{id}", id) + query, body)
    }
}

#[tokio::test]
async fn each_route_needs_its_role() {
    let mut table = String::new();
    for (method, route) in routes().filter(|(_, route)| !route.contains("/uploads/")) {
        let site = Site::new().await;
        site.put(&prod(), state(1)).await;
        let ids = Ids::new(&site, "write").await;
        let (address, body) = ids.request(method, route);
        let mut least = "nobody";
        let mut answer = site.nobody().send(method, &address, &body).await;
        for role in ["outputs", "read", "write", "admin"] {
            if matches!(answer.status, 401 | 403) {
                (least, answer) = (role, site.user(role).send(method, &address, &body).await);
            }
        }
        writeln!(table, "{least:7} {} {method} {route}", answer.status).unwrap();
    }
    insta::assert_snapshot!(table);
}

#[tokio::test]
async fn no_route_lets_a_tenant_reach_anothers_state() {
    // The second owner's state has no tenant.
    for (owner, key) in [("acme", of_tenant("acme", "shop")), ("admin", prod())] {
        let site = Site::new().await;
        site.put(&key, state_with(1, "theirs")).await;
        let ids = Ids::new(&site, owner).await;
        let everything = async || {
            let own = ListOptions::new().with_every_kind().with_tenant(key.query().tenant());
            let history = site.storage.history(&key, HistoryOptions::new()).await.unwrap();
            (site.storage.list_all(own).await.unwrap(), history)
        };
        let before = everything().await;
        for (method, route) in routes() {
            let (address, body) = ids.request(method, route);
            for rival in [site.user("rival"), site.tofu("rival")] {
                let answer = rival.send(method, &address, &body).await;
                let (status, said) = (answer.status, answer.text());
                let names = ids.workspace.trim_start_matches("ws-");
                for secret in ["theirs", "hunter2", names] {
                    assert!(!said.contains(secret), "{method} {route}: {said}");
                }
                match route {
                    _ if route.contains("/uploads/") => assert_eq!(status, 404, "{route}"),
                    _ if route.contains("{id}") => assert_eq!(status, 403, "{method} {route}"),
                    _ if route.contains("{name}") => assert_eq!(status, 404, "{method} {route}"),
                    _ => assert!(!said.contains(r#""name":"prod""#), "{method} {route}: {said}"),
                }
            }
        }
        assert_eq!(everything().await, before);
    }
}

#[tokio::test]
async fn the_token_or_the_server_decides_the_tenant() {
    let site = Site::new().await;
    site.put(&of_tenant("acme", "shop"), state(1)).await;
    site.put(&of_tenant("rival", "blog"), state(1)).await;
    assert_eq!(site.user("acme").names(WORKSPACES).await, ["prod"]);
    assert_eq!(site.user("acme").names("organizations").await, ["shop"]);
    assert_eq!(site.user("admin").names(WORKSPACES).await, [""; 0]);

    let both = site.user("both");
    assert_eq!(both.names("organizations/blog/workspaces").await, ["prod"]);
    let message = refusal(both.get("organizations/shop/entitlement-set").await, 403);
    assert!(message.contains(r#""acme" or of the tenant "rival""#), "{message}");
    refusal(both.get(PROD).await, 403);
    refusal(both.get("organizations/typo/entitlement-set").await, 403);

    let site = Site::with(|api| api.with_tenant("acme")).await;
    site.put(&of_tenant("acme", "shop"), state(1)).await;
    for user in ["both", "admin"] {
        assert_eq!(site.user(user).names(WORKSPACES).await, ["prod"]);
    }
    refusal(site.user("rival").get(PROD).await, 403);
}

#[tokio::test]
async fn sensitive_outputs_need_the_role_read() {
    let site = Site::new().await;
    let large = r#""text": {"value": 12345678901234567890123, "type": "number"}"#;
    site.put(&prod(), state(1).replace(r#""text": {"value": "plain", "type": "string"}"#, large))
        .await;
    let (reader, outsider) = (site.user("read"), site.user("outputs"));
    let workspace = reader.open().await;
    let outputs = format!("{workspace}/current-state-version-outputs");

    let listed = reader.get(&outputs).await.is(200);
    assert!(
        listed.text().contains("12345678901234567890123") && !listed.text().contains("hunter2")
    );
    let hidden = format!("state-version-outputs/{}", text(&listed.json()["data"][0]["id"]));
    let expected =
        json!({"name": "hidden", "sensitive": true, "detailed-type": "string", "value": "hunter2"});
    assert_eq!(reader.data(&hidden).await["attributes"], expected);
    assert_eq!(outsider.names(&outputs).await, ["text"]);
    refusal(outsider.get(&hidden).await, 404);

    let tofu = site.tofu("outputs");
    let version = tofu.data(&format!("{workspace}/current-state-version")).await;
    let url = text(&version["attributes"]["hosted-state-download-url"]);
    let shown = tofu.get(&url).await.is(200);
    assert!(shown.text().contains("12345678901234567890123") && !shown.text().contains("hidden"));
    assert_eq!(shown.json()["lineage"], "outputs-only");
    refusal(outsider.get(&url).await, 403);
}
