//! From an address to a key.

use infrastate_http::StateApi;
use infrastate_model::StateQuery;
use infrastate_storage::{Key, ListOptions, StateStorageExt};
use infrastate_test_support::seeded;
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use proptest::prelude::*;

use crate::harness::{Caller, PROD, memory, state};

fn name() -> impl Strategy<Value = String> {
    prop_oneof![".{1,12}", "(\\.|/|%2F|lock|history|[aA+ &=?#;%\\x00]){1,4}"]
}

fn block_on(test: impl Future<Output = ()>) {
    tokio::runtime::Builder::new_current_thread().enable_time().build().unwrap().block_on(test);
}

proptest! {
    #![proptest_config(seeded(128))]

    #[test]
    fn any_names_reach_their_own_key(names in [name(), name(), name(), name()]) {
        let [project, stack, tenant, cluster] = &names;
        let query = StateQuery::new(project, stack)?.with_tenant(tenant)?.with_cluster(cluster)?;
        let [project, stack, tenant, cluster] =
            names.each_ref().map(|name| utf8_percent_encode(name, NON_ALPHANUMERIC).to_string());
        // Go writes a space in a query as a plus.
        let cluster = cluster.replace("%20", "+");
        block_on(async {
            let storage = memory();
            let address = format!("/states/{project}/{stack}?tenant={tenant}&cluster={cluster}");
            Caller::open(storage.clone()).post(&address, state(1)).await.is(200);
            let listed = storage.list_all(ListOptions::new()).await.unwrap();
            assert_eq!(listed[0].key(), &Key::state(query));
        });
    }

    #[test]
    fn no_request_is_a_failure_of_the_server(
        method in "GET|HEAD|POST|DELETE|LOCK|UNLOCK|OTHER",
        path in "(/(a|lock|history|outputs|holder|0|99999999999999999999|%|%2|%ff|\\.\\.|)){0,5}",
        query in "((tenant|ID|limit|before|sensitive|x)(=(0|true|18446744073709551615|%|%00|))?&){0,3}",
        body in prop_oneof![Just(state(2)), ".{0,20}"],
    ) {
        block_on(async {
            let caller = Caller::open(memory());
            caller.post("/states/a/a", state(1)).await.is(200);
            for start in ["/states", "/states/a/a"] {
                let answer = caller.send(&method, &format!("{start}{path}?{query}"), body.clone()).await;
                assert!(answer.status < 500, "{answer:?}");
            }
        });
    }
}

/// The clients would read a 404 as an empty state, and plan to create everything again.
#[tokio::test]
async fn a_mistyped_address_is_never_no_state() {
    let caller = Caller::open(memory());
    let long = format!("/states/shop/{}", "x".repeat(256));
    let mut messages = Vec::new();
    for address in [
        "/states/",
        "/states/shop",
        "/states/shop/prod/",
        "/states/shop/eu/prod",
        "/states//prod",
        "/states/100%/prod",
        "/states/%ff/prod",
        &long,
        "/states/shop/prod?tenat=acme",
        "/states/shop/prod?token=x",
        "/states/shop/prod?tenant=",
        "/states/shop/prod?tenant=a&tenant=b",
        "/states/shop/prod?tenant=a;b",
        "/states/shop/prod/history/last",
        "/states/shop/prod/history?limit=-1",
    ] {
        let message = caller.get(address).await.refuses(400, "bad-request");
        messages.push(format!("{address:.40}: {message}"));
    }
    insta::assert_snapshot!(messages.join("\n"));
}

#[tokio::test]
async fn the_routes_can_be_confined_to_a_tenant_and_a_cluster() {
    let storage = memory();
    let open = Caller::open(storage.clone());
    open.post("/states/other/prod", state(1)).await.is(200);
    let confined =
        Caller::new(StateApi::unprotected(storage).with_tenant("acme").with_cluster("eu"));
    confined.post(PROD, state(1)).await.is(200);

    open.get(&format!("{PROD}?tenant=acme&cluster=eu")).await.is(200);
    confined.get(&format!("{PROD}?tenant=acme")).await.is(200);
    confined.get("/states/other/prod").await.is(404);
    confined.get(&format!("{PROD}?cluster=us")).await.refuses(403, "forbidden");
    confined.get("/states?tenant=other").await.refuses(403, "forbidden");
    assert_eq!(confined.get("/states").await.json()["states"].as_array().unwrap().len(), 1);
    confined.get("/health").await.is(200);
}
