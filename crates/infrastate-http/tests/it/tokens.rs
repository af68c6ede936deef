//! The token table.

use infrastate_http::{
    AccessRequest, Action, Authorizer, Credentials, Decision, ErrorKind, Grant, Role, StateApi,
    TokenTable,
};
use infrastate_model::StateQuery;
use infrastate_storage::Key;

use crate::harness::{Caller, PROD, basic, memory, role_tokens, state};

#[tokio::test]
async fn the_authenticated_name_is_the_operator() {
    let tokens = role_tokens().with_shared_token("téam:token", [Grant::new(Role::Write)]).unwrap();
    let caller = Caller::new(StateApi::new(memory(), tokens));
    let cases = [
        ("Bearer write-token".to_owned(), "write"),
        ("bearer  admin-token".to_owned(), "admin"),
        (basic("admin", "write-token"), "write"),
        (basic("erin", "téam:token"), "erin"),
        (basic("", "téam:token"), "token"),
        (basic("read-token", "téam:token"), "token"),
    ];
    for (serial, (header, operator)) in (1..).zip(cases) {
        let caller = caller.with("authorization", &header);
        caller.post(PROD, state(serial)).await.is(200);
        assert_eq!(caller.get("/states").await.json()["states"][0]["operator"], operator);
    }
}

#[tokio::test]
async fn nearly_right_credentials_are_wrong() {
    let caller = Caller::new(StateApi::new(memory(), role_tokens()));
    let as_user = basic("admin-token", "");
    for header in
        ["", "Bearer ", "Bearer admin-toke", "Bearer Admin-token", "Token admin-token", &as_user]
    {
        let answer = caller.with("authorization", header).get(PROD).await.is(401);
        assert!(answer.header("www-authenticate").starts_with("Basic "));
    }
    caller.with_token("read-token").with_token("admin-token").get(PROD).await.is(401);
    caller.get("/health").await.is(200);
    Caller::new(StateApi::new(memory(), TokenTable::new())).with_token("").get(PROD).await.is(401);
}

#[tokio::test]
async fn a_file_gives_each_token_its_grants() {
    let yaml = "- name: ci\r\n  token: s3cret\r\n  grants:\r\n  - {role: write, tenant: acme, \
                project: shop}\r\n  - {role: read-outputs, tenant: acme}\r\n";
    let json = r#"[{"name": "ci", "token": "s3cret", "grants": [{"role": "write", "tenant": "acme",
        "project": "shop"}, {"role": "read-outputs", "tenant": "acme"}]}]"#;
    let credentials = Credentials::basic("s3cret", "s3cret");
    for text in [yaml, json] {
        let table = TokenTable::from_bytes(text).unwrap();
        for (action, tenant, project, is_allowed) in [
            (Action::Write, "acme", "shop", true),
            (Action::Remove, "acme", "shop", false),
            (Action::ReadOutputs, "acme", "blog", true),
            (Action::Read, "acme", "blog", false),
            (Action::ReadOutputs, "globex", "shop", false),
        ] {
            let key =
                Key::state(StateQuery::new(project, "prod").unwrap().with_tenant(tenant).unwrap());
            let request = AccessRequest::new(action, &key).with_credentials(&credentials);
            let expected =
                if is_allowed { Decision::AllowAs("ci".into()) } else { Decision::Forbidden };
            assert_eq!(table.authorize(&request).await, expected, "{request:?}");
            assert!(!format!("{table:?} {request:?} {credentials:?}").contains("s3cret"));
        }
    }
}

#[test]
fn a_bad_file_is_refused_by_line_and_never_quoted() {
    let good = "- {name: a, token: s3cret, grants: [{role: read}]}\n";
    let messages = [
        "",
        "[]",
        "s3cret",
        "- s3cret",
        "- s3cret: admin",
        "- {name: a, token: *s3cret}",
        "- {name: a, token: s3cret}",
        "- {name: a, token: s3cret, grants: []}",
        "- {name: a, token: '', grants: [{role: read}]}",
        "- {name: a, token: 12345, grants: [{role: read}]}",
        "- {name: a, token: 's3cret ', grants: [{role: read}]}",
        "- {name: a, token: x, grants: [{role: s3cret}]}",
        "- {name: a, token: s3cret, grants: [{role: read, tenant: }]}",
        "- {name: a, token: s3cret, grants: [{role: read, tenat: acme}]}",
        &good.repeat(2),
        &[good, good].join("---\n"),
    ]
    .map(|text| {
        let error = TokenTable::from_bytes(text).unwrap_err();
        assert_eq!(error.kind(), ErrorKind::InvalidToken);
        assert!(!format!("{error} {error:?}").contains("s3cret"));
        format!("{text:?}\n    {error}")
    });
    insta::assert_snapshot!(messages.join("\n"));
}

#[test]
fn a_limit_and_a_leftover_from_pasting_are_named() {
    for (text, cause) in
        [("[".repeat(129), "128 levels"), ("```yaml\n- a".into(), "Markdown fence")]
    {
        let error = TokenTable::from_bytes(text).unwrap_err().to_string();
        assert!(error.contains(cause), "{error}");
    }
}

#[test]
fn a_tab_in_the_indentation_is_named() {
    for file in ["- name: a\n\ttoken: s3cret\n", "- name: a\n  grants:\n\t- role: s3cret\n"] {
        let refusal = TokenTable::from_bytes(file).unwrap_err().to_string();
        assert!(refusal.contains("not with a tab") && !refusal.contains("s3cret"), "{refusal}");
    }
}
