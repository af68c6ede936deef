//! Splits a module out of one state into another, on a different backend.
//!
//! `cargo run --example split` makes up a local state and moves `module.db` into SQLite. With
//! `-- FROM TO ADDRESS` it moves between two directories of your own, such as one with a local
//! state and one on S3, and only if `plan` then finds nothing to do in either.

use std::path::Path;

use infrastate::model::tofu::Target;
use infrastate::model::tofu::edit::{Progress, Step};
use infrastate::run::tofu::{Client, Configuration, Verifier};
use infrastate::storage::edit::{self, EditOptions, Edited, Site};
use infrastate::{Key, StateQuery};

type Result<T> = std::result::Result<T, Box<dyn std::error::Error>>;

const STATE: &str = r#"{"version": 4, "serial": 7, "lineage": "shop", "resources": [
  {"mode": "managed", "type": "aws_vpc", "name": "main",
   "provider": "provider[\"registry.opentofu.org/hashicorp/aws\"]",
   "instances": [{"attributes": {"id": "vpc-1"}}]},
  {"module": "module.db", "mode": "managed", "type": "aws_db_instance", "name": "main",
   "provider": "provider[\"registry.opentofu.org/hashicorp/aws\"]",
   "instances": [{"attributes": {"id": "db-1"}, "dependencies": ["aws_vpc.main"]}]}]}"#;

#[tokio::main]
async fn main() -> Result<()> {
    match &std::env::args().collect::<Vec<_>>()[1..] {
        [] => tour().await,
        [from, to, address] => split_directories(from, to, address.parse()?).await,
        _ => Err("usage: split [FROM TO ADDRESS]".into()),
    }
}

async fn tour() -> Result<()> {
    let directory = tempfile::tempdir()?;
    std::fs::write(directory.path().join("terraform.tfstate"), STATE)?;
    let app = site(directory.path(), "app").await?;
    let store =
        infrastate::open(&format!("sqlite://{}/states.db", directory.path().display())).await?;
    let data = Site::new(store, Key::state(StateQuery::new("shop", "data")?)).with_name("data");

    let moves = [Step::mv("module.db".parse()?, "module.db".parse()?)];
    let edited = edit::move_between(&app, &data, moves.clone(), EditOptions::new()).await?;
    print(&edited);
    assert_eq!((edited.written().len(), edited.report().crossings().len()), (2, 1));

    // After a crash the same call would finish the job. Now it finds that done.
    let again = edit::move_between(&app, &data, moves, EditOptions::new()).await?;
    assert_eq!(again.report().progress(), Progress::AlreadyApplied);
    Ok(())
}

async fn split_directories(from: &str, to: &str, address: Target) -> Result<()> {
    let (source, destination) = (site(from.as_ref(), from).await?, site(to.as_ref(), to).await?);
    let mut verifier = Verifier::new(Client::from_env());
    for site in [&source, &destination] {
        let module = Configuration::new(site.name()).with_workspace(site.key().query().stack());
        verifier = verifier.with_configuration(site.name(), module);
    }
    let (moves, options) =
        ([Step::mv(address.clone(), address)], EditOptions::new().with_review(verifier));
    print(&edit::move_between(&source, &destination, moves, options).await?);
    Ok(())
}

/// The state of `directory`, on whatever backend it was initialised with.
async fn site(directory: &Path, name: &str) -> Result<Site> {
    let (storage, key) = infrastate::open_directory(directory).await?;
    Ok(Site::new(storage, key)
        .with_name(name)
        .with_backup_stem(directory.join("terraform.tfstate")))
}

fn print(edited: &Edited) {
    for change in edited.report().changes() {
        println!("moved {} out of {}", change.address(), change.state());
    }
    for crossing in edited.report().crossings() {
        let (resource, dependency) = (crossing.resource(), crossing.dependency());
        println!("{resource} depends on {dependency}, which is in {}", crossing.dependency_state());
    }
}

#[test]
fn runs() {
    tokio::runtime::Runtime::new().unwrap().block_on(tour()).unwrap();
}
