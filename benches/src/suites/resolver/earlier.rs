//! A program that times today's workloads on the resolver of an earlier commit.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use crate::programs;

const COMMIT: &str = "287f627";

const MANIFEST: &str = r#"
[package]
name = "earlier-resolver"
edition = "2024"

[dependencies]
infrastate-cty = { path = "../source/crates/infrastate-cty" }
infrastate-resolve = { path = "../source/crates/infrastate-resolve" }

[profile.release]
lto = "thin"

[workspace]
"#;

/// It prints the seconds that a call takes on the workload whose index it is given.
const MAIN: &str = r#"
#![allow(dead_code)]
extern crate self as infrastate;
pub use {infrastate_cty as cty, infrastate_resolve as resolve};

mod timing;
mod workloads;

fn main() {
    let index: usize = std::env::args().nth(1).unwrap().parse().unwrap();
    println!("{}", workloads::all()[index].seconds_to_resolve());
}
"#;

/// Builds it beside this program and with the same profile, and returns its path.
pub(super) fn build() -> PathBuf {
    let root = env::current_exe().unwrap().with_file_name(format!("resolver-{COMMIT}"));
    let (source, program) = (root.join("source"), root.join("program"));
    for directory in [&source, &program.join("src")] {
        fs::create_dir_all(directory).unwrap();
    }
    // The files get the commit's time, so unpacking them again rebuilds nothing.
    let archive = root.join("source.tar");
    let mut git = Command::new("git");
    git.current_dir(Path::new(env!("CARGO_MANIFEST_DIR")).join(".."));
    programs::output(git.args(["archive", COMMIT, "--output"]).arg(&archive));
    programs::output(Command::new("tar").arg("-xf").arg(&archive).current_dir(&source));

    fs::copy(source.join("Cargo.lock"), program.join("Cargo.lock")).unwrap();
    for (name, text) in [
        ("Cargo.toml", MANIFEST),
        ("src/main.rs", MAIN),
        ("src/timing.rs", include_str!("../../timing.rs")),
        ("src/workloads.rs", include_str!("workloads.rs")),
    ] {
        fs::write(program.join(name), text).unwrap();
    }
    let (profile, folder) =
        if cfg!(debug_assertions) { ("dev", "debug") } else { ("release", "release") };
    let mut cargo = Command::new("cargo");
    cargo.args(["build", "--profile", profile, "--target-dir", "target"]);
    programs::output(cargo.current_dir(&program));
    program.join("target").join(folder).join("earlier-resolver")
}
