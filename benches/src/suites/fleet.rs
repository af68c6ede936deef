//! `list` and `find` on 1,000 states of 100 KB in MinIO, beside `tofu state pull` on one of them.

use std::fs;
use std::path::Path;

use infrastate_test_support::server::PrivateServer;
use infrastate_test_support::services::{S3_BUCKET, tofu_s3_url};
use infrastate_test_support::tofu::{self, Client, Module};

use crate::measure::{self, SAMPLES};
use crate::programs::{self, infrastate};
use crate::states::{self, FIRST_OUTPUT, own_value};
use crate::table::{Figure, Table};

pub(super) const STATES: usize = 1_000;
pub(super) const MOST_MEMORY: Figure = Figure::Bytes(200e6);

/// The second output of every generated state.
pub(super) const SHARED_OUTPUT: &str = "vpc-00000000000000001";

pub(crate) fn run() -> Vec<Table> {
    let minio = PrivateServer::new("minio");
    minio.start();
    let endpoint = format!("http://127.0.0.1:{}", minio.port());
    let bucket = tofu_s3_url(&endpoint);

    // With a state there, `init` would want the providers that it names.
    let backend = tofu::s3_backend(&endpoint, S3_BUCKET, &project(0));
    let module = Module::new(Client::Tofu).with_backend(&backend);
    module.init();

    let checkouts = minio.directory().join("states");
    write_states(&checkouts, project);
    let local = format!("tofu+local://{}", checkouts.display());
    programs::output(&mut infrastate(&local, &["copy", "--to", &bucket]));

    let mut time = Table::faster("Time per state", "`tofu state pull`");
    let mut memory = Table::cost(["Command", "Peak memory", "The allowance"]);
    for (name, arguments, rows) in [
        ("`list`", &["list"][..], STATES),
        ("`find`, a value in one state", &["find", &own_value(STATES / 2)], 1),
        ("`find`, a value in every state", &["find", SHARED_OUTPUT], STATES),
    ] {
        let rivals = [infrastate(&bucket, arguments), module.command(&["state", "pull"])];
        let [ours, pull] = measure::commands(SAMPLES, rivals);
        assert_eq!(ours.stdout.lines().count(), 1 + rows, "{name}");
        assert!(pull.stdout.contains(&own_value(0)));
        time.row(name, Figure::Seconds(ours.seconds / STATES as f64), pull.time(), Some(20.0));
        memory.row(name, ours.memory(), MOST_MEMORY, Some(1.0));
    }
    vec![time, memory]
}

fn project(index: usize) -> String {
    format!("team-{}/service-{index}.tfstate", index % 20)
}

/// Writes each state into its `folder` under `root`.
pub(super) fn write_states(root: &Path, folder: fn(usize) -> String) {
    let state = states::generate(0.1, 0);
    for index in 0..STATES {
        let directory = root.join(folder(index));
        fs::create_dir_all(&directory).unwrap();
        let state = state.replace(FIRST_OUTPUT, &own_value(index));
        fs::write(directory.join("terraform.tfstate"), state).unwrap();
    }
}
