//! The routes of the `infrastate+https` backend. The backend's own tests do the rest.

use infrastate_http::{Grant, Role, StateApi, TokenTable};
use infrastate_model::{Lock, StateQuery};
use infrastate_storage::{
    Engine, HistoryOptions, Key, Kind, LockOptions, StateStorage, WriteOptions,
};

use crate::harness::{Caller, memory, state, state_with};

const HELD: &str = "victims-lock";

/// The status of each request of an admin of `acme`, and its body, for a victim's document.
fn attempts(route: &str, listing: &str) -> Vec<(u16, String)> {
    let (write, lock) = (state(9), format!(r#""lock_id": "{HELD}""#));
    let refused = |body: &str| vec![(403, body.to_owned())];
    match route {
        "storage" => vec![(200, String::new())],
        "read" | "history" | "reseal" => refused("{}"),
        "outputs" | "holder" | "check-current" => refused("null"),
        "write" => {
            refused(&format!("[{{\"size\": {}, \"options\": {{{lock}}}}}]\n{write}", write.len()))
        }
        "remove" | "repair" => refused(&format!("{{{lock}}}")),
        "lock" => refused(r#"{"lock": {"ID": "mine"}}"#),
        "renew" => refused(&format!(r#"{{{lock}, "lease": {{"secs": 1, "nanos": 0}}}}"#)),
        "unlock" => refused(&format!("{HELD:?}")),
        "prune" => refused(r#"{"keep": 1}"#),
        "list" => vec![(403, listing.to_owned()), (200, r#"{"every_kind": true}"#.to_owned())],
        "check" => vec![(403, format!(r#"{{"states": {listing}}}"#)), (200, "{}".to_owned())],
        "changes" => vec![(200, "null".to_owned())],
        _ => panic!("say what the route {route} does for another tenant"),
    }
}

async fn snapshot(engine: &Engine, key: &Key) -> String {
    let history = engine.history(key, HistoryOptions::new()).await;
    format!("{history:?} {:?}", engine.holder(key).await)
}

#[tokio::test]
async fn no_route_lets_a_tenant_reach_anothers_document() {
    let tokens = TokenTable::new()
        .with_token("acme", "acme", [Grant::new(Role::Admin).with_tenant("acme")])
        .and_then(|it| it.with_token("root", "root", [Grant::new(Role::Admin)]));
    let tokens = tokens.unwrap();
    let routes = StateApi::routes()
        .filter_map(|(method, path)| Some((method, path, path.strip_prefix("/infrastate/v1/")?)));
    let routes = Vec::from_iter(routes);
    assert_eq!(routes.len(), 17);

    let query = StateQuery::new("victims", "prod").unwrap();
    for (query, named, listing) in [
        (query.clone().with_tenant("zeta").unwrap(), "&tenant=zeta", r#"{"tenant": "zeta"}"#),
        (query, "", r#"{"no_tenant": true}"#),
    ] {
        for (kind, (method, path, route)) in ["state", "infrastate-unit"]
            .into_iter()
            .flat_map(|it| routes.iter().map(move |r| (it, r)))
        {
            let (engine, key) = (memory(), Key::new(query.clone(), Kind::new(kind).unwrap()));
            for serial in [1, 2] {
                let bytes = state_with(serial, "victims").into();
                engine.write(&key, bytes, WriteOptions::new()).await.unwrap();
            }
            engine.lock(&key, &Lock::new("apply").with_id(HELD), LockOptions::new()).await.unwrap();
            let (before, nobody) = (
                snapshot(&engine, &key).await,
                Caller::new(StateApi::new(engine.clone(), tokens.clone())),
            );
            let address = match *route {
                "storage" | "list" | "check" | "changes" | "reseal" => (*path).to_owned(),
                _ => format!("{path}?project=victims&stack=prod&kind={kind}{named}"),
            };
            let attempts = attempts(route, listing);
            for (status, body) in attempts.clone() {
                nobody.send(method, &address, body.clone()).await.is(401);
                let answer = nobody.with_token("acme").send(method, &address, body).await;
                assert_eq!(answer.status, status, "{address}: {}", answer.text());
                let text = answer.text().replace("victims/prod", "");
                assert!(
                    !text.contains("victims") && !text.contains("hunter2"),
                    "{address}: {text}"
                );
            }
            assert_eq!(snapshot(&engine, &key).await, before, "{address}");

            // It was the tenant that was refused, and not the request's form.
            let answer =
                nobody.with_token("root").send(method, &address, attempts[0].1.clone()).await;
            assert!([200, 423].contains(&answer.status), "{address}: {}", answer.text());
        }
    }
}

#[tokio::test]
async fn a_request_that_is_not_understood_changes_nothing_and_is_not_quoted() {
    let (engine, write) = (memory(), "/infrastate/v1/write?project=shop&stack=prod");
    let caller = Caller::open(engine.clone());
    for (address, body, status, kind) in [
        (write, "hunter2", 400, "invalid-input"),
        (write, "[{\"size\": 7}]\nhunter2", 400, "invalid-state"),
        (write, "[{\"size\": 0, \"options\": {\"hunter2\": true}}]\n", 400, "invalid-input"),
        ("/infrastate/v1/read?project=shop", "{}", 400, "invalid-input"),
        ("/infrastate/v1/read?project=a&stack=b&hunter2=1", "{}", 400, "invalid-input"),
        ("/infrastate/v1/hunter2", "{}", 501, "unsupported"),
    ] {
        let answer = caller.post(address, body).await.is(status);
        assert_eq!(answer.json()["kind"], kind, "{address} {body}");
        assert!(!answer.text().contains("hunter2"), "{}", answer.text());
    }
    assert_eq!(caller.post("/infrastate/v1/list", "{}").await.text(), "\"end\"\n");
}
