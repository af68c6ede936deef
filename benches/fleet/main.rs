//! Times whole `infrastate` commands on 1,000 states of 100 KB in a MinIO of its own, beside
//! `tofu state pull` on one of them. It needs `minio`, `tofu` and `python3` on `PATH`.
//!
//! ```text
//! cargo build --release -p infrastate-cli
//! INFRASTATE_BINARY=$PWD/target/release/infrastate cargo bench -p infrastate-benches --bench fleet
//! ```
#![allow(clippy::expect_used, clippy::unwrap_used, clippy::print_stdout)]

use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode};

use infrastate_test_support::server::PrivateServer;
use infrastate_test_support::services::{S3_BUCKET, tofu_s3_url};
use infrastate_test_support::tofu::{self, Client, Module};

const STATES: usize = 1_000;
const SAMPLES: usize = 5;
const MOST_BYTES: f64 = 200e6;
const LEAST_RATIO: f64 = 20.0;

/// Two outputs of every state that `big-state.py` makes. Each state here gets a first of its own.
const FIRST_OUTPUT: &str = "vpc-00000000000000000";
const SHARED_OUTPUT: &str = "vpc-00000000000000001";

/// The median time and the highest peak of several runs.
struct Measured {
    seconds: f64,
    bytes: f64,
    stdout: String,
}

fn main() -> ExitCode {
    let binary = std::env::var_os("INFRASTATE_BINARY")
        .expect("set INFRASTATE_BINARY to the absolute path of a release build of infrastate");
    let minio = PrivateServer::new("minio");
    minio.start();
    let endpoint = format!("http://127.0.0.1:{}", minio.port());
    let (bucket, scratch) = (tofu_s3_url(&endpoint), minio.directory());
    let infrastate = |backend: &str, arguments: &[&str]| {
        let mut command = Command::new(&binary);
        command.args(["--backend", backend]).args(arguments);
        command
    };

    // With a state there, `init` would want the providers that it names.
    let module = Module::new(Client::Tofu).with_backend(&tofu::s3_backend(
        &endpoint,
        S3_BUCKET,
        &project(0),
    ));
    module.init();

    let size = write_states(&scratch.join("states"));
    let local = format!("tofu+local://{}", scratch.join("states").display());
    run(&mut infrastate(&local, &["copy", "--to", &bucket]));

    let pull = measure(&module.command(&["state", "pull"]), scratch);
    assert!(pull.stdout.contains(&own_value(0)));

    println!(
        "{STATES} states of {size} bytes; the median time and highest peak of {SAMPLES} runs.\n"
    );
    println!("{:<34}{:>10}{:>12}{:>10}{:>8}", "command", "whole", "per state", "memory", "ratio");
    print_row("tofu state pull, one state", &pull, 1, &pull, "");
    let mut are_met = true;
    for (name, arguments, rows) in [
        ("list", &["list"][..], STATES),
        ("find, a value in one state", &["find", &own_value(STATES / 2)], 1),
        ("find, a value in every state", &["find", SHARED_OUTPUT], STATES),
    ] {
        let measured = measure(&infrastate(&bucket, arguments), scratch);
        assert_eq!(measured.stdout.lines().count(), 1 + rows, "{name}");
        let is_met = measured.bytes <= MOST_BYTES
            && pull.seconds / (measured.seconds / STATES as f64) >= LEAST_RATIO;
        print_row(name, &measured, STATES, &pull, if is_met { "met" } else { "MISSED" });
        are_met &= is_met;
    }
    println!(
        "\nThe target is at most {} MB and a ratio of at least {LEAST_RATIO}.",
        MOST_BYTES / 1e6
    );
    if are_met { ExitCode::SUCCESS } else { ExitCode::FAILURE }
}

fn project(index: usize) -> String {
    format!("team-{}/service-{index}.tfstate", index % 20)
}

fn own_value(index: usize) -> String {
    format!("vpc-f{index:016x}")
}

/// Writes a checkout for each project, and returns the size of a state.
fn write_states(root: &Path) -> usize {
    let state = run(Command::new("python3").arg(beside("../scripts/big-state.py")).arg("0.1"));
    for index in 0..STATES {
        let directory = root.join(project(index));
        fs::create_dir_all(&directory).unwrap();
        fs::write(
            directory.join("terraform.tfstate"),
            state.replace(FIRST_OUTPUT, &own_value(index)),
        )
        .unwrap();
    }
    state.len()
}

fn measure(command: &Command, scratch: &Path) -> Measured {
    let output = scratch.join("stdout");
    let mut timed = Command::new("python3");
    timed.arg(beside("fleet/measure.py")).arg(&output).arg(command.get_program());
    timed.args(command.get_args()).current_dir(command.get_current_dir().unwrap_or(scratch));
    for (name, value) in command.get_envs() {
        match value {
            Some(value) => timed.env(name, value),
            None => timed.env_remove(name),
        };
    }
    let sample = |_| {
        let report = run(&mut timed);
        let (seconds, bytes) = report.trim().split_once(' ').unwrap();
        (seconds.parse::<f64>().unwrap(), bytes.parse::<f64>().unwrap())
    };
    let (mut seconds, bytes): (Vec<f64>, Vec<f64>) = (0..SAMPLES).map(sample).unzip();
    seconds.sort_by(f64::total_cmp);
    Measured {
        seconds: seconds[SAMPLES / 2],
        bytes: bytes.into_iter().fold(0.0, f64::max),
        stdout: fs::read_to_string(output).unwrap(),
    }
}

fn print_row(name: &str, measured: &Measured, states: usize, peer: &Measured, verdict: &str) {
    let each = measured.seconds / states as f64;
    println!(
        "{name:<34}{:>8.2} s{:>9.2} ms{:>7.0} MB{:>8.1}  {verdict}",
        measured.seconds,
        each * 1e3,
        measured.bytes / 1e6,
        peer.seconds / each
    );
}

fn run(command: &mut Command) -> String {
    let output = command.output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap()
}

fn beside(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(path)
}
