//! Writers who race through two servers on one backend, while those and the database are killed.

mod fleet;
mod writer;

use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};
use std::thread;
use std::time::{Duration, Instant};

use infrastate_test_support::server::PrivateServer;
use infrastate_test_support::services;
use serde_json::Value;

use self::fleet::Fleet;
use crate::sandbox::Sandbox;

const WRITERS: usize = 8;
const UPDATES: usize = 500;
/// A server is killed each time that this many more updates have been acknowledged.
const KILL_EVERY: usize = 24;
/// The database crashes together with this kill.
const CRASH_AT: usize = 10 * KILL_EVERY;

#[test]
#[ignore = "needs PostgreSQL"]
fn on_postgres() {
    let schema = services::unique("race_");
    race(&format!("{}/postgres?schema={schema}", services::postgres()), Faults::None);
}

#[test]
#[ignore = "needs MinIO"]
fn on_s3() {
    race(&services::s3_url(&services::s3_endpoint(), &services::unique("race-")), Faults::None);
}

#[test]
#[ignore = "needs PostgreSQL"]
fn on_postgres_with_kills_and_a_crash() {
    race_with_a_crash("postgres");
}

#[test]
#[ignore = "needs MySQL"]
fn on_mysql_with_kills_and_a_crash() {
    race_with_a_crash("mysql");
}

#[test]
#[ignore = "needs MinIO"]
fn on_s3_with_kills_and_a_crash() {
    race_with_a_crash("minio");
}

#[test]
#[ignore = "needs several seconds"]
fn on_sqlite_with_kills() {
    race("sqlite://race.db", Faults::Kills);
}

#[test]
#[ignore = "needs several seconds"]
fn on_files_with_kills() {
    race("file://race", Faults::Kills);
}

#[derive(Clone, Copy)]
enum Faults<'a> {
    None,
    Kills,
    KillsAndACrash(&'a PrivateServer),
}

/// What the threads of one race share.
#[derive(Default)]
struct Progress {
    acknowledged: AtomicUsize,
    /// No update starts past this count, so that the writers cannot outrun the kills.
    allowed: AtomicUsize,
    /// Answers that said that another writer holds the lock.
    busy: AtomicUsize,
    /// Answers that said that the backend is out of reach.
    outages: AtomicUsize,
    /// Writes that were sent whole and never answered.
    cut_writes: AtomicUsize,
    is_over: AtomicBool,
}

impl Progress {
    fn wait_until(&self, pause: Duration, mut is_ready: impl FnMut() -> bool) {
        let start = Instant::now();
        while !is_ready() {
            assert!(!self.is_over.load(SeqCst), "another thread has failed");
            assert!(start.elapsed() < Duration::from_secs(300), "the race is stuck");
            thread::sleep(pause);
        }
    }

    /// Runs `work`, and stops the other threads if it panics.
    fn or_stop<T>(&self, work: impl FnOnce() -> T) -> T {
        let result = std::panic::catch_unwind(std::panic::AssertUnwindSafe(work));
        self.is_over.fetch_or(result.is_err(), SeqCst);
        result.unwrap_or_else(|panic| std::panic::resume_unwind(panic))
    }
}

fn race_with_a_crash(program: &'static str) {
    let database = PrivateServer::new(program);
    database.start();
    race(&database.backend_url(), Faults::KillsAndACrash(&database));
}

fn race(url: &str, faults: Faults<'_>) {
    let (sandbox, progress) = (Sandbox::new(), Progress::default());
    let fleet = Fleet::start(&sandbox, url);
    let (fleet, progress) = (&fleet, &progress);
    let (mut acknowledged, kills) = thread::scope(|scope| {
        let start = |number: usize| {
            let updates = (number..UPDATES).step_by(WRITERS).map(move |n| format!("{number}:{n}"));
            scope.spawn(move || progress.or_stop(|| writer::run(fleet, progress, number, updates)))
        };
        let writers: Vec<_> = (0..WRITERS).map(start).collect();
        let kills = progress.or_stop(|| inflict(faults, fleet, progress));
        progress.allowed.store(UPDATES, SeqCst);
        (writers.into_iter().flat_map(|each| each.join().unwrap()).collect::<Vec<_>>(), kills)
    });

    // A process that took no part reads what is left.
    let state = sandbox.json(&["--backend", url, "pull", "shop", "prod"]);
    let mut stored = writer::updates_in(&state);
    let handovers = stored.windows(2).filter(|pair| pair[0][..1] != pair[1][..1]).count();
    stored.sort();
    acknowledged.sort();
    assert_eq!(acknowledged.len(), UPDATES);
    assert_eq!(stored, acknowledged);
    let history = sandbox.json(&["--backend", url, "history", "shop", "prod", "--json"]);
    let serials = history.as_array().unwrap().iter().map(|revision| &revision["serial"]);
    let mut serials: Vec<_> = serials.filter_map(Value::as_u64).collect();
    serials.sort();
    assert_eq!(serials, Vec::from_iter(1..=UPDATES as u64));

    let [busy, outages, cut_writes] =
        [&progress.busy, &progress.outages, &progress.cut_writes].map(|count| count.load(SeqCst));
    println!(
        "{} updates, {handovers} handovers, {busy} refused locks, {kills} kills, \
         {cut_writes} writes cut off, {outages} outage answers",
        stored.len()
    );
    assert!(busy > 0 && handovers > 2 * WRITERS, "the writers did not race");
    assert_eq!(cut_writes > 0, !matches!(faults, Faults::None));
}

/// Returns how many servers it killed.
fn inflict(faults: Faults<'_>, fleet: &Fleet<'_>, progress: &Progress) -> usize {
    if matches!(faults, Faults::None) {
        return 0;
    }
    let marks = (KILL_EVERY..UPDATES - KILL_EVERY).step_by(KILL_EVERY);
    for (round, mark) in (0..).zip(marks.clone()) {
        let (done, limit) = (|| progress.acknowledged.load(SeqCst), mark + KILL_EVERY / 2);
        progress.allowed.store(limit, SeqCst);
        progress.wait_until(Duration::from_millis(2), || done() >= mark);
        let mut victim = None;
        progress.wait_until(Duration::from_micros(100), || {
            victim = fleet.writing();
            victim.is_some() || done() >= limit
        });
        if let Faults::KillsAndACrash(database) = faults
            && mark == CRASH_AT
        {
            // The writers go on at full speed into the crash, and stay until they have noticed it.
            progress.allowed.store(UPDATES - 2 * KILL_EVERY, SeqCst);
            let before = progress.outages.load(SeqCst);
            database.crash();
            progress
                .wait_until(Duration::from_millis(10), || progress.outages.load(SeqCst) > before);
            progress.allowed.store(limit, SeqCst);
            database.start();
        }
        // Kills fall at different points of a write.
        thread::sleep(fleet.write_time() * (round % 8) / 8);
        fleet.kill_and_replace(victim.unwrap_or_default());
        assert!(done() < UPDATES, "the kill came after the race");
    }
    marks.count()
}
