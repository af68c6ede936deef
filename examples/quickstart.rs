//! Stores a tofu state in SQLite under a lock, shows its history, and resolves its outputs.
//!
//!     cargo run --example quickstart [STATE_FILE]
//!
//! The file is only read, and the database is deleted at the end.

use std::error::Error;
use std::process::ExitCode;

use infrastate::model::{StateDocument, diff, tofu::TofuState};
use infrastate::resolve::{Entity, Inclusion, Library};
use infrastate::storage::backend::OpenOptions;
use infrastate::storage::{Bytes, GuardOptions, HistoryOptions, ReadOptions, WriteOptions};
use infrastate::{Key, Lock, StateQuery, prelude::*};

type Result<T> = std::result::Result<T, Box<dyn Error>>;

/// Written by OpenTofu 1.11.5.
const SAMPLE: &[u8] = include_bytes!("../tests/data/states/tofu-network-stack.tfstate");

/// What the next unit takes as its input.
#[derive(Debug, serde::Deserialize)]
struct Subnet {
    id: String,
    cidr: String,
    public: bool,
}

#[tokio::main]
async fn main() -> ExitCode {
    let outcome = match std::env::args_os().nth(1) {
        None => run(Bytes::from_static(SAMPLE)).await,
        Some(path) => match std::fs::read(&path) {
            Ok(bytes) => run(bytes.into()).await,
            Err(error) => Err(error.into()),
        }
        .map_err(|error| format!("{}: {error}", path.display()).into()),
    };
    if let Err(error) = &outcome {
        eprintln!("error: {error}");
    }
    ExitCode::from(u8::from(outcome.is_err()))
}

async fn run(bytes: Bytes) -> Result<Vec<Subnet>> {
    let directory = tempfile::tempdir()?;
    let path = directory.path().join("state.db").display().to_string();
    let options = OpenOptions::new().with_attribute("path", path);
    let storage = infrastate::registry().open_with("sqlite:", options).await?;
    let key = Key::state(StateQuery::new("network", "prod")?);

    println!("1. Alice locks the state and stores it in SQLite");
    let lock = Lock::new("quickstart").with_who("alice");
    let guard = storage.acquire(&key, lock, GuardOptions::new()).await?;
    let as_alice = guard.write_options();
    let first = storage.write(&key, bytes.clone(), as_alice.clone()).await?;
    println!("   {key}: {} bytes", first.size());

    println!("2. Bob, who has no lock, tries to write");
    match storage.write(&key, bytes.clone(), WriteOptions::new().with_operator("bob")).await {
        Err(refusal) if refusal.holder().is_some() => println!("   refused: {refusal}"),
        other => return Err(format!("expected a refusal, and got {other:?}").into()),
    }

    println!("3. Alice adds an output, stores that and unlocks");
    let mut state = TofuState::from_bytes(bytes)?;
    if state.version() == 4 {
        state.set_output("reviewed_by", "alice")?;
        state.bump_serial()?;
        storage.write(&key, state.to_json()?.into(), as_alice).await?;
    } else {
        println!("   left out: a state of version {} is read-only", state.version());
    }
    guard.release().await?;

    println!("4. The history");
    for revision in storage.history(&key, HistoryOptions::new()).await? {
        println!(
            "   revision {}: serial {}, {} bytes, by {}",
            revision.number().unwrap_or_default(),
            revision.serial().unwrap_or_default(),
            revision.size(),
            revision.operator().unwrap_or("nobody"),
        );
    }

    println!("5. The diff from the first revision to the latest");
    let old = load(&storage, &key, ReadOptions::new().with_revision(1)).await?;
    let new = load(&storage, &key, ReadOptions::new()).await?;
    for line in diff(&old, &new)?.to_string().lines() {
        println!("   {line}");
    }

    println!("6. The output `network`, through its inclusion `subnets`, as Rust structs");
    resolve_subnets(&new)
}

async fn load(storage: &dyn StateStorage, key: &Key, which: ReadOptions) -> Result<StateDocument> {
    let document = storage.read(key, which).await?.ok_or("the state is gone")?;
    Ok(StateDocument::from_bytes(document.into_bytes())?)
}

fn resolve_subnets(state: &StateDocument) -> Result<Vec<Subnet>> {
    let library = Library::new()
        .with_entity(Entity::new("subnet"))
        .with_entity(Entity::new("network").with_inclusion(Inclusion::many("subnets", "subnet")));
    let connection = library.connect("prod.network.subnets".parse()?, "network", "subnet")?;

    let outputs = state.outputs()?;
    let network = outputs.get("network").map(|output| output.value());
    match connection.apply(network).and_then(|resolved| resolved.read_all::<Subnet>()) {
        Ok(subnets) if !subnets.is_empty() => {
            for Subnet { id, cidr, public } in &subnets {
                println!("   Subnet {{ id: {id:?}, cidr: {cidr:?}, public: {public} }}");
            }
            return Ok(subnets);
        }
        Ok(_) => println!("   this state has no `network.subnets`"),
        Err(error) => println!("   this state's `network` has another shape: {error}"),
    }
    println!("   Change `Subnet` and the path in this example to fit one of its outputs:");
    for (name, output) in outputs.iter() {
        println!("   {name:?}: {}", output.value().ty());
    }
    Ok(Vec::new())
}

#[tokio::test]
async fn resolves_the_samples_subnets() {
    let subnets = run(Bytes::from_static(SAMPLE)).await.unwrap();
    assert_eq!(subnets.iter().map(|s| &s.id).collect::<Vec<_>>(), ["subnet-00a1", "subnet-01a1"]);
}

#[tokio::test]
async fn takes_a_state_of_another_shape() {
    let other = include_bytes!("../tests/data/states/terraform-sensitive.tfstate");
    assert!(run(Bytes::from_static(other)).await.unwrap().is_empty());
}
