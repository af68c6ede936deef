//! The documents that travel with a state.

use futures_util::StreamExt;
use infrastate_model::StateQuery;
use infrastate_storage::fleet::{Copied, Copier, Results};
use infrastate_storage::{Engine, Key, Kind, ListOptions, StateStorage, WriteOptions};

use crate::memory;

const STATE: &str = r#"{"version": 4, "serial": 1, "lineage": "a"}"#;

fn stack(name: &str) -> StateQuery {
    StateQuery::new("shop", name).unwrap()
}

async fn source() -> Engine {
    let storage = memory();
    for (kind, name) in [
        ("state", "db"),
        ("infrastate-unit", "db"),
        ("infrastate-instance-log", "db/0"),
        ("infrastate-unit", "db/0"),
        ("infrastate-unit", "stateless"),
    ] {
        let key = Key::new(stack(name), Kind::new(kind).unwrap());
        storage.write(&key, STATE.into(), WriteOptions::new()).await.unwrap();
    }
    storage
}

/// Each key in the destination, or the kind of each failure.
async fn outcomes(copies: Results<'_, Copied>) -> Vec<String> {
    let outcomes = copies.map(|copied| match copied {
        Ok(copied) => {
            format!(
                "{} {}",
                copied.destination_key().kind(),
                copied.destination_key().query().stack()
            )
        }
        Err(error) => format!("{:?}", error.kind()),
    });
    outcomes.collect().await
}

#[tokio::test]
async fn a_listing_takes_every_kind_unless_it_names_one() {
    let copier = Copier::new(source().await, memory()).with_dry_run(true);
    let project = || ListOptions::new().with_tenant(None).with_project("shop");
    let everything = [
        "state db",
        "infrastate-unit db",
        "infrastate-instance-log db/0",
        "infrastate-unit db/0",
        "infrastate-unit stateless",
    ];
    assert_eq!(outcomes(copier.copy_all(project())).await, everything);
    assert_eq!(outcomes(copier.copy_all(project().with_kind(Kind::STATE))).await, ["state db"]);
}

#[tokio::test]
async fn a_stack_takes_its_own_records_under_its_new_names() {
    let copier = Copier::new(source().await, memory());
    let renamed = stack("sql").with_tenant("acme").unwrap();
    let own = ["state sql", "infrastate-unit sql", "infrastate-instance-log sql/0"];
    assert_eq!(outcomes(copier.copy_stack(&stack("db"), &renamed)).await, own);
    for (name, outcome) in [("stateless", "infrastate-unit stateless"), ("d", "NotFound")] {
        assert_eq!(outcomes(copier.copy_stack(&stack(name), &stack(name))).await, [outcome]);
    }
}

#[tokio::test]
async fn a_backup_beside_the_original_does_not_become_a_second_unit() {
    let storage = source().await;
    let copier = Copier::new(storage.clone(), storage);
    assert_eq!(outcomes(copier.copy_stack(&stack("db"), &stack("old"))).await, ["state old"]);
}

#[tokio::test]
async fn records_stay_behind_with_a_state_that_is_refused() {
    let (destination, other) = (memory(), STATE.replace("\"a\"", "\"b\""));
    destination.write(&stack("db").into(), other.into(), WriteOptions::new()).await.unwrap();
    let copier = Copier::new(source().await, destination);
    let expected =
        ["Conflict", "Other", "Other", "infrastate-unit db/0", "infrastate-unit stateless"];
    assert_eq!(outcomes(copier.copy_all(ListOptions::new())).await, expected);
}
