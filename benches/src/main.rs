//! Prints each figure beside its peer's, as Markdown. `benches/run` builds and starts it.
//!
//! A suite panics if it and its peer give different answers.
#![allow(clippy::expect_used, clippy::unwrap_used, clippy::print_stdout, clippy::print_stderr)]

mod measure;
mod programs;
mod relay;
mod states;
mod suites;
mod table;
mod timing;

use std::process::ExitCode;
use std::time::Instant;

use crate::suites::SUITES;

fn main() -> ExitCode {
    let wanted: Vec<String> = std::env::args().skip(1).collect();
    if wanted.iter().any(|name| SUITES.iter().all(|suite| suite.name != name)) {
        eprintln!("usage: benches/run [SUITE]...\n");
        SUITES.iter().for_each(|suite| eprintln!("  {:<11}{}", suite.name, suite.title));
        return ExitCode::from(2);
    }
    let (start, mut misses) = (Instant::now(), 0);
    for suite in SUITES {
        if wanted.is_empty() || wanted.iter().any(|name| name == suite.name) {
            println!("## {}\n", suite.title);
            for table in (suite.run)() {
                println!("{table}");
                misses += table.misses();
            }
        }
    }
    eprintln!("Took {} s. Targets missed: {misses}.", start.elapsed().as_secs());
    if misses == 0 { ExitCode::SUCCESS } else { ExitCode::FAILURE }
}
