//! Asks a whole fleet of states who owns an id and who depends on it, then copies the fleet into
//! SQLite without touching the originals.
//!
//! `cargo run --example fleet` makes up a tree of checkouts. With `-- URL VALUE` it only searches,
//! in states of your own: `-- tofu+local:///srv/infra vpc-0a1`.

use std::path::Path;
use std::sync::Arc;

use futures_util::StreamExt;
use infrastate::StateStorage;
use infrastate::model::{Role, Search};
use infrastate::storage::ListOptions;
use infrastate::storage::backend::OpenOptions;
use infrastate::storage::fleet::{self, Copier};

type Result<T> = std::result::Result<T, Box<dyn std::error::Error>>;

#[tokio::main]
async fn main() -> Result<()> {
    match &std::env::args().collect::<Vec<_>>()[1..] {
        [] => tour().await,
        [url, value] => {
            let options = OpenOptions::new().with_read_only(true);
            search(&infrastate::registry().open_with(url, options).await?, value).await;
            Ok(())
        }
        _ => Err("usage: fleet [URL VALUE]".into()),
    }
}

async fn tour() -> Result<()> {
    let root = tempfile::tempdir()?;
    checkout(root.path(), "network", "managed", "aws_vpc", r#"{"id": "vpc-0a1"}"#)?;
    checkout(root.path(), "apps/shop", "data", "aws_vpc", r#"{"id": "vpc-0a1"}"#)?;
    checkout(root.path(), "db", "managed", "aws_subnet", r#"{"id": "s-1", "vpc_id": "vpc-0a1"}"#)?;
    let checkouts = infrastate::open(&format!("tofu+local://{}", root.path().display())).await?;
    let roles = search(&checkouts, "vpc-0a1").await;
    assert_eq!(roles, [Role::Owner, Role::Reference, Role::DataSource]);

    let url = format!("sqlite://{}", root.path().join("fleet.db").display());
    let database = infrastate::open(&url).await?;
    let copier = Copier::new(checkouts, database.clone()).with_operator("the fleet example");
    let mut copies = copier.copy_all(ListOptions::new());
    while let Some(copied) = copies.next().await {
        let copied = copied?;
        println!("copied {}: {} bytes", copied.destination_key(), copied.size());
    }
    assert_eq!(search(&database, "vpc-0a1").await, roles);
    Ok(())
}

/// Prints the places that hold `value`, owners first, and returns their roles.
async fn search(storage: &Arc<dyn StateStorage>, value: &str) -> Vec<Role> {
    let mut places = Vec::new();
    let mut states = fleet::find(storage, ListOptions::new(), Search::new(value));
    while let Some(state) = states.next().await {
        match state {
            Ok((key, found)) => places.extend(found.into_iter().map(|place| (key.clone(), place))),
            // One damaged or encrypted state does not end the search, but it may hold the value.
            Err(error) => eprintln!("{error}"),
        }
    }
    places.sort_by_key(|(_, place)| place.role());
    for (key, place) in &places {
        println!("{:<20} {place}", key.query());
    }
    places.iter().map(|(_, place)| place.role()).collect()
}

/// A directory as `tofu apply` leaves it, with one resource.
fn checkout(root: &Path, name: &str, mode: &str, kind: &str, attributes: &str) -> Result<()> {
    let state = format!(
        r#"{{"version": 4, "serial": 1, "lineage": "{name}", "resources": [{{"mode": "{mode}",
            "type": "{kind}", "name": "main", "instances": [{{"attributes": {attributes}}}]}}]}}"#
    );
    std::fs::create_dir_all(root.join(name))?;
    Ok(std::fs::write(root.join(name).join("terraform.tfstate"), state)?)
}

#[tokio::test]
async fn runs() {
    tour().await.unwrap();
}
