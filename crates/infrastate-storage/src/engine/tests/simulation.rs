//! Random actors and a pruner run the real engine over a faulty store, on a paused clock.
//!
//! In each of two rounds a record is harmed and repaired beside them, and between the rounds a
//! [disaster](super::disasters) strikes.
//! Each run follows from its number. `SIMULATION_RUNS=5000..9000` chooses others.

use std::sync::Arc;
use std::time::Duration;

use infrastate_model::{Lock, State};
use tokio::task::JoinSet;
use tokio::time::{Instant, sleep, timeout};

use super::disasters::{harm, strike, try_to_repair};
use super::disk::Disk;
use super::faulty::{Dice, Faulty, QUIET};
use super::referee::{Referee, Tally};
use super::variants::Variant;
use super::{key, small_engine, state};
use crate::engine::layout;
use crate::upkeep::RepairOptions;
use crate::{
    Engine, Error, ErrorKind, HistoryOptions, LockOptions, Precondition, PruneOptions,
    RenewOptions, StateStorage, StateStorageExt, WriteOptions,
};

const LEASE: Duration = Duration::from_secs(1);

#[derive(Clone)]
struct Actor {
    engine: Engine,
    referee: Arc<Referee>,
    dice: Dice,
}

impl Actor {
    async fn act(&self, is_pruner: bool) {
        match if is_pruner { 99 } else { self.dice.below(12) } {
            0..4 => self.hold_and_write().await,
            4..6 => self.write_unlocked().await,
            6 => self.apply().await,
            7 => self.read().await,
            8 => self.remove().await,
            9 => self.restore().await,
            10 => self.referee.expect_no_damage(&self.engine.force_unlock(&key()).await),
            11 => self.compare_and_swap().await,
            _ => {
                sleep(self.dice.delay() * 20).await;
                let pruned = self.engine.prune(&key(), PruneOptions::new(self.dice.below(4))).await;
                self.referee.expect_no_damage(&pruned);
                if pruned.is_ok_and(|revisions| revisions > 0) {
                    self.referee.count("prunes");
                }
            }
        }
    }

    /// What tofu does, over a network that may deliver any of its requests again, later.
    async fn hold_and_write(&self) {
        let lock = Lock::new("simulation");
        let lease = self.dice.percent(60).then_some(LEASE);
        let options = lease.into_iter().fold(LockOptions::new(), LockOptions::with_lease);
        let (late_lock, late_options) = (lock.clone(), options.clone());
        if self.engine.lock(&key(), &lock, options).await.is_ok() {
            let first = self.next_serial().await;
            for serial in first..=first + self.dice.below(3) {
                let mark = lock.id();
                let options = WriteOptions::new().with_lock_id(mark).with_first_write_exempt(true);
                self.write(serial, mark, options.clone()).await;
                let mark = mark.to_owned();
                self.maybe_again(|late| async move { late.write(serial, &mark, options).await });
                if lease.is_some() {
                    self.referee.expect_no_damage(
                        &self.engine.renew(&key(), lock.id(), RenewOptions::new(LEASE)).await,
                    );
                }
            }
        }
        self.referee.expect_no_damage(&self.engine.unlock(&key(), lock.id()).await);
        self.maybe_again(|late| async move {
            let _ = late.engine.lock(&key(), &late_lock, late_options).await;
            let _ = late.engine.unlock(&key(), late_lock.id()).await;
        });
    }

    fn maybe_again<F: Future<Output = ()> + Send + 'static>(
        &self,
        request: impl FnOnce(Self) -> F,
    ) {
        if self.dice.percent(30) {
            let (delay, request) = (self.dice.delay() * 5, request(self.clone()));
            tokio::spawn(timeout(QUIET / 4, async move {
                sleep(delay).await;
                request.await;
            }));
        }
    }

    async fn write_unlocked(&self) {
        let options = WriteOptions::new().with_force(self.dice.percent(30));
        let mark = self.dice.below(u64::MAX).to_string();
        self.write(self.next_serial().await, &mark, options).await;
    }

    /// The bytes are the same for every actor, so only the nonce tells whose write landed.
    async fn compare_and_swap(&self) {
        let Ok(read) = self.engine.get(&key()).await else { return };
        let unchanged = Precondition::unchanged(read.as_ref().map(|read| read.version()));
        let bytes = state(read.and_then(|read| read.revision().serial()).unwrap_or(0) + 1, "swap");
        let (operator, options) = self.announce(Some(bytes.clone()));
        let written = self.engine.write(&key(), bytes, options.with_precondition(unchanged)).await;
        self.referee.tell(operator, written.map(|_| None));
    }

    async fn write(&self, serial: u64, mark: &str, options: WriteOptions) {
        let bytes = state(serial, mark);
        let operator = self.referee.announce(Some(bytes.clone()));
        let options = options.with_operator(operator.to_string());
        let written = self.engine.write(&key(), bytes, options).await;
        self.referee.tell(operator, written.map(|revision| revision.number()));
    }

    async fn apply(&self) {
        let Ok(read) = self.engine.get_latest_state(key().query()).await else { return };
        let (operator, options) = self.announce(None);
        let state = read.unwrap_or_else(|| State::new(key().query()));
        let at_epoch = options.with_time(chrono::DateTime::UNIX_EPOCH);
        self.referee.tell(operator, self.engine.apply_with(&state, at_epoch).await.map(|_| None));
    }

    async fn remove(&self) {
        let (operator, options) = self.announce(None);
        match self.engine.remove(&key(), options).await {
            Ok(false) => self.referee.tell(operator, Err(Error::new(ErrorKind::NotFound, ""))),
            removed => self.referee.tell(operator, removed.map(|_| None)),
        }
    }

    async fn restore(&self) {
        let (operator, options) = self.announce(None);
        let number = self.referee.newest().saturating_sub(self.dice.below(4));
        let restored = self.engine.restore(&key(), number, options).await;
        self.referee.tell(operator, restored.map(|revision| revision.number()));
    }

    async fn read(&self) {
        self.referee.expect_no_damage(&self.engine.history(&key(), HistoryOptions::new()).await);
        self.next_serial().await;
    }

    async fn next_serial(&self) -> u64 {
        let newest = self.referee.newest();
        let read = self.engine.get(&key()).await;
        self.referee.check_read(newest, &read);
        read.ok().flatten().and_then(|read| read.revision().serial()).unwrap_or(0) + 1
    }

    fn announce(&self, bytes: Option<bytes::Bytes>) -> (usize, WriteOptions) {
        let operator = self.referee.announce(bytes);
        (operator, WriteOptions::new().with_operator(operator.to_string()))
    }
}

/// Harms a record that the newest revision has, and repairs it while the others go on.
async fn vandalize(store: Faulty, engine: Engine) {
    sleep(store.dice.delay() * 100).await;
    let head = store.referee.head();
    let bodies = head.newest().into_iter().flat_map(|newest| newest.bodies());
    let mut victims = Vec::from_iter(bodies.flat_map(|body| layout::records_of(&key(), &body)));
    victims.extend(head.outputs.and_then(|outputs| outputs.record_key(&key())));
    victims.push(layout::name(&key()));
    store.referee.count("harmed records");
    harm(&store, &victims[store.dice.below(victims.len() as u64) as usize]);
    try_to_repair(&engine, &store.referee).await;
}

/// Returns a head of that round, and the number of its newest revision.
async fn play_round(
    store: &Faulty,
    engine_on: impl Fn(Faulty) -> Engine,
) -> Option<(bytes::Bytes, u64)> {
    let Faulty { referee, dice, .. } = store;
    let mut actors = JoinSet::new();
    for index in 0..4 {
        let engine = engine_on(store.clone());
        let actor = Actor { engine, referee: referee.clone(), dice: dice.clone() };
        actors.spawn(async move {
            for _ in 0..4 {
                // An actor that crashed starts again with its next act.
                let _ = timeout(Duration::from_secs(20), actor.act(index == 0)).await;
            }
        });
    }
    actors.spawn(vandalize(store.clone(), engine_on(store.clone())));
    sleep(Duration::from_millis(dice.below(10_000))).await;
    let backup = referee.disk.value(&layout::head(&key())).map(|head| (head, referee.newest()));
    actors.join_all().await;
    sleep(QUIET).await;

    let steady = engine_on(Faulty { is_steady: true, ..store.clone() });
    let repair = steady.repair(&key(), RepairOptions::new()).await;
    let is_whole = repair.as_ref().is_ok_and(|it| it.health.lost_revisions().is_empty());
    referee.expect(is_whole, &format!("a round ended in {repair:?}"));
    backup
}

#[tokio::main(flavor = "current_thread", start_paused = true)]
async fn simulate(run: u64, variant: Option<Variant>, total: &mut Tally) -> Vec<String> {
    let (dice, disk, start) = (Dice::new(run), Disk::default(), Instant::now());
    Dice::new(!run).make_nonces();
    let loss = [0, 3, 10, 40][dice.below(4) as usize];
    // The clocks differ by more than a lease.
    let engine_on = |store| small_engine(store, (start.elapsed().as_secs() + dice.below(3)) as i64);
    for has_disaster in [true, false] {
        let referee = Arc::new(Referee::new(disk.clone()));
        let store = Faulty { referee, dice: dice.clone(), loss, is_steady: false, variant };
        let backup = play_round(&store, engine_on).await;
        if has_disaster && !store.referee.has_faults() {
            store.referee.look_away();
            let steady = engine_on(Faulty { is_steady: true, ..store.clone() });
            strike(&store, [&engine_on(store.clone()), &steady], backup).await;
        }
        let (faults, tally) = store.referee.verdict();
        tally.into_iter().for_each(|(event, count)| *total.entry(event).or_default() += count);
        if !faults.is_empty() {
            return faults;
        }
    }
    Vec::new()
}

#[test]
fn every_broken_variant_is_caught() {
    for variant in Variant::ALL {
        let is_caught = |run| !simulate(run, Some(variant), &mut Tally::new()).is_empty();
        assert!((0..400).any(is_caught), "{variant:?} passes");
    }
}

#[test]
fn no_acknowledged_write_is_lost() {
    let runs = std::env::var("SIMULATION_RUNS").unwrap_or_else(|_| "0..120".to_owned());
    let (first, end) = runs.split_once("..").unwrap();
    let mut total = Tally::new();
    for run in first.parse::<u64>().unwrap()..end.parse().unwrap() {
        let faults = simulate(run, None, &mut total);
        assert!(faults.is_empty(), "run {run}: {faults:#?}");
    }
    println!("{total:#?}");
    let events = "crashes, deltas, deltas on deltas, full bodies, harmed heads, harmed pages, \
                  harmed records, late requests, lease takeovers, lost replies, old heads, prunes, \
                  removals, repairs, repeated requests, unknown outcomes, writes on old heads";
    if end.parse::<u64>().unwrap() >= first.parse::<u64>().unwrap() + 100 {
        assert_eq!(total.into_keys().collect::<Vec<_>>().join(", "), events);
    }
}
