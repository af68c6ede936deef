//! The program on the front page. It has a test binary to itself, since it changes directory.
#![cfg(feature = "sqlite")]

#[tokio::test]
async fn stores_two_serials_in_sqlite() -> Result<(), Box<dyn std::error::Error>> {
    let directory = tempfile::tempdir()?;
    std::env::set_current_dir(&directory)?;

    use infrastate::{State, StateQuery, prelude::*};

    let storage = infrastate::open("sqlite://state.db").await?;
    let query = StateQuery::new("shop", "prod")?;
    let first = storage.apply(&State::new(&query)).await?;
    storage.apply(&first).await?;
    assert_eq!(storage.get_latest_state(&query).await?.map(|state| state.serial), Some(2));

    assert!(directory.path().join("state.db").is_file());
    Ok(())
}
