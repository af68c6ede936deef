//! Timing calls within a process. It needs only `std`, because the resolver's peer has it too.

use std::time::{Duration, Instant};

/// How often a command runs if it takes only some milliseconds, and how many batches of calls are
/// timed.
pub(crate) const MANY_SAMPLES: usize = 21;

const SHORTEST_BATCH: Duration = Duration::from_millis(2);

/// The median seconds of `call`, over batches that are long enough for the clock.
pub(crate) fn seconds_per_call(mut call: impl FnMut()) -> f64 {
    let mut count = 1;
    while batch(count, &mut call).min(batch(count, &mut call)) < SHORTEST_BATCH {
        count *= 2;
    }
    let samples = (0..MANY_SAMPLES).map(|_| batch(count, &mut call).as_secs_f64());
    median(samples.collect()) / f64::from(count)
}

pub(crate) fn batch(count: u32, mut call: impl FnMut()) -> Duration {
    let start = Instant::now();
    (0..count).for_each(|_| call());
    start.elapsed()
}

pub(crate) fn median(mut samples: Vec<f64>) -> f64 {
    samples.sort_by(f64::total_cmp);
    samples[samples.len() / 2]
}
