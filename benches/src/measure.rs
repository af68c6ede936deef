//! Timing whole commands, and calls within this process.

use std::fs;
use std::process::Command;

use tempfile::NamedTempFile;

use crate::programs;
use crate::table::Figure;
use crate::timing::seconds_per_call;
pub(crate) use crate::timing::{MANY_SAMPLES, batch, median};

/// How often a command runs.
pub(crate) const SAMPLES: usize = 5;

/// What a command took and printed.
pub(crate) struct Run {
    pub(crate) seconds: f64,
    peak_bytes: f64,
    pub(crate) stdout: String,
}

impl Run {
    pub(crate) fn time(&self) -> Figure {
        Figure::Seconds(self.seconds)
    }

    pub(crate) fn memory(&self) -> Figure {
        Figure::Bytes(self.peak_bytes)
    }
}

/// Runs `command`, which must succeed, with its output in a file.
///
/// A small process starts it, because a child's peak memory counts its parent's.
pub(crate) fn once(command: &Command) -> Run {
    let stdout = NamedTempFile::new().unwrap();
    let mut timed = programs::command("python3");
    timed.args(["-I", "-S", "-c", include_str!("measure.py")]).arg(stdout.path());
    timed.arg(command.get_program()).args(command.get_args());
    timed.envs(command.get_envs().filter_map(|(name, value)| Some((name, value?))));
    if let Some(directory) = command.get_current_dir() {
        timed.current_dir(directory);
    }
    let report = programs::output(&mut timed);
    let (seconds, peak_bytes) = report.trim().split_once(' ').unwrap();
    Run {
        seconds: seconds.parse().unwrap(),
        peak_bytes: peak_bytes.parse().unwrap(),
        stdout: fs::read_to_string(stdout.path()).unwrap(),
    }
}

/// The [`typical`] run of each of `N` rivals. They take turns, so that a busy moment favours none.
pub(crate) fn in_turns<const N: usize>(
    samples: usize,
    mut run: impl FnMut(usize) -> Run,
) -> [Run; N] {
    let mut runs = [(); N].map(|()| Vec::new());
    for _ in 0..samples {
        runs.iter_mut().enumerate().for_each(|(rival, runs)| runs.push(run(rival)));
    }
    runs.map(typical)
}

/// [`in_turns`], for commands that need no preparation.
pub(crate) fn commands<const N: usize>(samples: usize, commands: [Command; N]) -> [Run; N] {
    in_turns(samples, |rival| once(&commands[rival]))
}

/// The median time, the highest peak, and what the last run printed.
pub(crate) fn typical(mut runs: Vec<Run>) -> Run {
    Run {
        seconds: median(runs.iter().map(|run| run.seconds).collect()),
        peak_bytes: runs.iter().map(|run| run.peak_bytes).fold(0.0, f64::max),
        stdout: runs.pop().unwrap().stdout,
    }
}

pub(crate) fn calls(call: impl FnMut()) -> Figure {
    Figure::Seconds(seconds_per_call(call))
}
