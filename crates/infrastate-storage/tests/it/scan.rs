use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use futures_util::StreamExt;
use infrastate_model::{Role, Search, StateQuery};
use infrastate_storage::{Engine, Key, Kind, ListOptions, StateStorage, WriteOptions, fleet};
use infrastate_test_support::data;

use crate::memory;
use crate::unreliable::{Fault, Unreliable};

async fn store(storage: &Engine, stack: &str, kind: Kind, bytes: Vec<u8>) {
    let key = Key::new(StateQuery::new("shop", stack).unwrap(), kind);
    storage.write(&key, bytes.into(), WriteOptions::new()).await.unwrap();
}

#[tokio::test]
async fn a_search_goes_on_past_what_it_cannot_read() {
    let storage = memory();
    for index in 0..40 {
        let mode = if index < 20 { "managed" } else { "data" };
        let state = format!(
            r#"{{"version": 4, "resources": [{{"mode": "{mode}", "type": "aws_vpc", "name": "main",
                "instances": [{{"attributes": {{"id": "vpc-{}"}}}}]}}]}}"#,
            index % 20
        );
        store(&storage, &index.to_string(), Kind::STATE, state.into()).await;
    }
    store(&storage, "sealed", Kind::STATE, data::read("states/tofu-encrypted.tfstate")).await;

    let results: Vec<_> =
        fleet::find(&storage, ListOptions::new(), Search::new("vpc-3")).collect().await;
    assert_eq!(results.len(), 41);
    let mut found: Vec<_> = (results.iter().flatten())
        .flat_map(|(key, places)| places.iter().map(|place| (place.role(), key.query().stack())))
        .collect();
    found.sort();
    assert_eq!(found, [(Role::Owner, "3"), (Role::DataSource, "23")]);
    let errors: Vec<_> = results.iter().filter_map(|result| result.as_ref().err()).collect();
    assert_eq!(errors.len(), 1);
    assert!(
        errors[0]
            .to_string()
            .starts_with("state shop/sealed: cannot be searched: the state is encrypted")
    );

    let failing = Unreliable { fault: Some((7, Fault::Refused)), ..Unreliable::new(&storage, &[]) };
    let results: Vec<_> = fleet::scan(&failing, ListOptions::new(), |_, _| Ok(())).collect().await;
    let named = results.iter().filter_map(|result| result.as_ref().err()?.key());
    assert_eq!((results.len(), named.count()), (41, 1));
}

#[tokio::test(flavor = "multi_thread")]
async fn large_documents_are_not_all_held_at_once() {
    let (storage, kind) = (memory(), Kind::new("blob").unwrap());
    for stack in ["a", "b", "c", "d"] {
        store(&storage, stack, kind.clone(), vec![0; 24 << 20]).await;
    }
    let open = Arc::new(AtomicUsize::new(0));
    let counts = fleet::scan(&storage, ListOptions::new().with_kind(kind), move |_, _| {
        open.fetch_add(1, Ordering::SeqCst);
        std::thread::sleep(Duration::from_millis(200));
        Ok(open.fetch_sub(1, Ordering::SeqCst))
    });
    let counts: Vec<usize> = counts.map(|result| result.unwrap().1).collect().await;
    assert!(counts.len() == 4 && counts.iter().all(|count| *count <= 2), "{counts:?}");
}
