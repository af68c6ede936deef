//! What must hold for any bytes that reach one of our readers.
//!
//! Each module is a fuzz target: `check` panics if a property fails, and `seeds` gives inputs to
//! start from. None of them opens a backend URL, runs a program or reads a file that its input
//! names.

pub mod address;
pub mod checkpoint;
pub mod cron;
pub mod damage;
pub mod duration;
pub mod json;
pub mod lock;
pub mod manifest;
pub mod migration;
pub mod number;
pub mod plan;
pub mod project;
pub mod quantity;
pub mod record;
pub mod state;
pub mod template;
pub mod type_expression;
pub mod yaml;

mod samples;
mod store;

/// A module of this crate.
pub struct Target {
    pub name: &'static str,
    pub check: fn(&[u8]),
    pub seeds: fn() -> Vec<Vec<u8>>,
}

macro_rules! targets {
    ($($name:ident)*) => {
        &[$(Target { name: stringify!($name), check: $name::check, seeds: $name::seeds }),*]
    };
}

pub const TARGETS: &[Target] = targets! {
    address checkpoint cron damage duration json lock manifest migration number plan project
    quantity record state template type_expression yaml
};

/// The program for one module. Built without cargo-fuzz, it replays the files that it is given.
#[macro_export]
macro_rules! target {
    ($name:ident) => {
        #[cfg(fuzzing)]
        libfuzzer_sys::fuzz_target!(|input: &[u8]| $crate::$name::check(input));

        #[cfg(not(fuzzing))]
        fn main() -> std::io::Result<()> {
            for file in std::env::args_os().skip(1) {
                $crate::$name::check(&std::fs::read(file)?);
            }
            Ok(())
        }
    };
}

/// An error can be shown on a terminal as it is.
fn check_message(error: &impl std::fmt::Display) {
    let message = error.to_string();
    assert!(!message.is_empty());
    assert!(!message.contains(|each: char| each.is_control() && each != '\n'), "{message:?}");
}

/// The value of `result`, or `None` for a refusal whose message has been checked.
fn accepted<T>(result: Result<T, impl std::fmt::Display>) -> Option<T> {
    result.inspect_err(check_message).ok()
}

/// `text` as Windows PowerShell saves it.
fn utf16(text: &str) -> Vec<u8> {
    "\u{feff}".encode_utf16().chain(text.encode_utf16()).flat_map(u16::to_le_bytes).collect()
}

#[cfg(test)]
mod tests {
    #[test]
    fn every_target_holds_on_its_seeds() {
        for target in super::TARGETS {
            let seeds = (target.seeds)();
            assert!(!seeds.is_empty(), "{} has no seeds", target.name);
            println!("{}", target.name);
            seeds.iter().step_by(seeds.len().div_ceil(20)).for_each(|seed| (target.check)(seed));
        }
    }
}
