//! Outputs are read without the body, and are the ones that the body has.

use infrastate_model::StateSummary;
use infrastate_test_support::data;

use super::disk::Disk;
use super::{filled, key, small_engine, state};
use crate::{Engine, ErrorKind, StateStorage, WriteOptions};

async fn outputs(engine: &Engine) -> String {
    engine.read_outputs(&key()).await.unwrap().unwrap().outputs().to_json()
}

fn expected(state: &[u8]) -> String {
    StateSummary::from_bytes(state).unwrap().outputs().to_json()
}

#[tokio::test]
async fn outputs_of_any_length_and_place_need_no_body() {
    let late =
        r#"{"resources": [], "outputs": {"a": {"type": "number", "value": 1.50}}, "version": 4}"#;
    let none = r#"{"version": 4, "serial": 1, "lineage": "one"}"#;
    for state in [data::read("states/tofu-output-types.tfstate"), late.into(), none.into()] {
        let disk = Disk::default();
        let engine = small_engine(disk.clone(), 0);
        let written = engine.write(&key(), state.clone().into(), WriteOptions::new()).await;
        [disk.keys("b/"), disk.keys("c/")].concat().iter().for_each(|it| disk.set(it, "rot"));
        assert_eq!(outputs(&engine).await, expected(&state));
        assert_eq!(
            engine.read_outputs(&key()).await.unwrap().unwrap().revision(),
            &written.unwrap()
        );
    }
}

#[tokio::test]
async fn only_the_newest_outputs_are_kept_and_the_body_stands_in_for_them() {
    let (disk, engine) = filled(true, 2).await;
    let kept = disk.keys("o/");
    engine.write(&key(), state(3, ""), WriteOptions::new()).await.unwrap();
    assert_eq!(disk.keys("o/"), kept);
    engine.write(&key(), state(4, "new"), WriteOptions::new()).await.unwrap();
    let [replaced] = &disk.keys("o/")[..] else { panic!("{:?}", disk.keys("o/")) };
    disk.set(replaced, "rot");
    assert_eq!(outputs(&engine).await, expected(&state(4, "new")));

    let encrypted = data::read("states/tofu-encrypted.tfstate");
    engine.write(&key(), encrypted.into(), WriteOptions::new().with_force(true)).await.unwrap();
    assert_eq!(engine.read_outputs(&key()).await.unwrap_err().kind(), ErrorKind::InvalidState);
    engine.remove(&key(), WriteOptions::new()).await.unwrap();
    assert!(engine.read_outputs(&key()).await.unwrap().is_none() && disk.keys("o/").is_empty());
}
