//! Seeds from the repository's fixtures.

use std::fs;
use std::path::{Path, PathBuf};

use infrastate_cty::Value;

fn in_repository(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("..").join(path)
}

pub fn file(path: &str) -> Vec<u8> {
    fs::read(in_repository(path)).unwrap()
}

/// The samples in these folders of `tests/data`.
pub fn files(folders: &[&str]) -> Vec<Vec<u8>> {
    let entries = |folder| fs::read_dir(in_repository("tests/data").join(folder)).unwrap();
    let mut paths: Vec<_> = folders.iter().flat_map(entries).map(|it| it.unwrap().path()).collect();
    paths.retain(|path| !path.ends_with("expected.json"));
    paths.sort();
    paths.iter().map(|path| fs::read(path).unwrap()).collect()
}

/// The recorded cases in a file of `tests/data`.
pub fn cases(name: &str) -> Vec<Value> {
    let lines = fs::read_to_string(in_repository("tests/data").join(name)).unwrap();
    lines.lines().map(|line| Value::from_json(line).unwrap()).collect()
}

/// One field of the recorded cases that have it.
pub fn fields(name: &str, field: &str) -> Vec<Value> {
    cases(name).iter().filter_map(|case| case.get(field).cloned()).collect()
}

pub fn texts(texts: &[&str]) -> Vec<Vec<u8>> {
    texts.iter().map(|text| text.as_bytes().to_vec()).collect()
}
