//! Watches every change to the disk, and holds what callers were told against what happened.

use std::collections::BTreeMap;
use std::sync::Mutex;

use bytes::Bytes;
use futures_util::FutureExt;

use super::disk::Disk;
use super::{key, small_engine};
use crate::engine::entry::Entry;
use crate::engine::head::Head;
use crate::{Document, Engine, ErrorKind, ReadOptions, Result, StateStorage};

pub(super) type Tally = BTreeMap<&'static str, u64>;

#[derive(Debug)]
pub(super) struct Referee {
    pub(super) disk: Disk,
    /// An engine with no faults, whose futures are ready at once.
    engine: Engine,
    notes: Mutex<Notes>,
}

#[derive(Debug, Default)]
struct Notes {
    /// Every revision ever committed, with the bytes that it first read as.
    commits: Vec<(Entry, Option<Bytes>)>,
    released: Vec<String>,
    /// By operator, which each change has to itself.
    changes: Vec<Told>,
    faults: Vec<String>,
    tally: Tally,
    /// Set once a disaster has made the head useless as a witness.
    looks_away: bool,
}

#[derive(Debug)]
struct Told {
    bytes: Option<Bytes>,
    /// `None` while the caller waits, and for good if it crashed.
    outcome: Option<Result<Option<u64>, ErrorKind>>,
}

impl Referee {
    /// It takes the revisions that `disk` has for granted.
    pub(super) fn new(disk: Disk) -> Self {
        let referee = Self { engine: small_engine(disk.clone(), 0), disk, notes: Mutex::default() };
        let earlier = |number| {
            let read = referee.try_read(number);
            (Entry { gone: read.is_none(), ..Entry::unknown(number) }, read.flatten())
        };
        let commits = (1..=referee.head().newest_number()).map(earlier).collect();
        referee.notes.lock().unwrap().commits = commits;
        referee
    }

    pub(super) fn has_faults(&self) -> bool {
        !self.notes.lock().unwrap().faults.is_empty()
    }

    pub(super) fn look_away(&self) {
        self.notes.lock().unwrap().looks_away = true;
    }

    pub(super) fn is_watching(&self) -> bool {
        !self.notes.lock().unwrap().looks_away
    }

    /// The bytes of every revision that was committed.
    pub(super) fn written(&self) -> Vec<Option<Bytes>> {
        self.notes.lock().unwrap().commits.iter().map(|(_, bytes)| bytes.clone()).collect()
    }

    pub(super) fn kept(&self) -> std::ops::Range<u64> {
        let head = self.head();
        head.floor..head.newest_number() + 1
    }

    pub(super) fn count(&self, event: &'static str) {
        *self.notes.lock().unwrap().tally.entry(event).or_default() += 1;
    }

    pub(super) fn newest(&self) -> u64 {
        self.notes.lock().unwrap().commits.len() as u64
    }

    /// Notes a change that is about to be asked for, and returns its operator.
    pub(super) fn announce(&self, bytes: Option<Bytes>) -> usize {
        let changes = &mut self.notes.lock().unwrap().changes;
        changes.push(Told { bytes, outcome: None });
        changes.len() - 1
    }

    /// Notes what the caller was told: a failure, or the revision that holds its change.
    pub(super) fn tell(&self, operator: usize, outcome: Result<Option<u64>>) {
        self.expect_no_damage(&outcome);
        let outcome = outcome.map_err(|error| error.kind());
        if outcome == Err(ErrorKind::OutcomeUnknown) {
            self.count("unknown outcomes");
        }
        self.notes.lock().unwrap().changes[operator].outcome = Some(outcome);
    }

    pub(super) fn expect_no_damage<T>(&self, result: &Result<T>) {
        if let Err(error) = result {
            self.expect(!error.to_string().contains("damaged"), &error.to_string());
        }
    }

    /// Checks a read of the latest revision that began when `newest` was committed.
    pub(super) fn check_read(&self, newest: u64, read: &Result<Option<Document>>) {
        self.expect_no_damage(read);
        let Ok(read) = read else { return };
        let bytes = read.as_ref().map(Document::bytes);
        let notes = self.notes.lock().unwrap();
        let mut since = notes.commits.iter().skip(newest.saturating_sub(1) as usize);
        let is_fresh = since.any(|(_, stored)| stored.as_ref() == bytes);
        drop(notes);
        self.expect(is_fresh || (newest == 0 && bytes.is_none()), "a stale or invented read");
    }

    pub(super) fn watch(&self, change: impl Fn() -> bool) -> bool {
        if !self.is_watching() {
            return change();
        }
        let (before, records) = (self.head(), self.disk.keys("").len());
        let changed = change();
        let after = self.head();
        if after.counter != before.counter {
            self.check_step(&before, &after);
        }
        if after.newest_number() != before.newest_number()
            || self.disk.keys("").len() < records
            || after.epoch != before.epoch
        {
            self.check_kept_revisions(&after);
        }
        changed
    }

    /// What went wrong, and what happened how often. Call it once nothing more can land.
    pub(super) fn verdict(&self) -> (Vec<String>, Tally) {
        let Notes { commits, changes, mut faults, tally, .. } =
            std::mem::take(&mut *self.notes.lock().unwrap());
        for (operator, told) in changes.iter().enumerate() {
            let name = Some(operator.to_string());
            let own: Vec<_> = commits.iter().filter(|(entry, _)| entry.operator == name).collect();
            let holds_it = |stored: &Option<Bytes>| told.bytes.is_none() || *stored == told.bytes;
            let is_honest = match told.outcome {
                // Its own revision, or an earlier one with the same bytes.
                Some(Ok(Some(number))) => {
                    commits.get(number as usize - 1).is_some_and(|(_, stored)| holds_it(stored))
                        && own.iter().all(|(entry, _)| entry.revision == number)
                        && (told.bytes.is_some() || own.len() <= 1)
                }
                Some(Ok(None)) => own.len() == 1,
                None | Some(Err(ErrorKind::OutcomeUnknown)) => own.len() <= 1,
                Some(Err(_)) => own.is_empty(),
            };
            if !is_honest || !own.iter().all(|(_, stored)| holds_it(stored)) {
                faults.push(format!("told {:?}, and stored {} times", told.outcome, own.len()));
            }
        }
        (faults, tally)
    }

    pub(super) fn expect(&self, holds: bool, fault: &str) {
        if !holds {
            self.notes.lock().unwrap().faults.push(fault.to_owned());
        }
    }

    pub(super) fn head(&self) -> Head {
        self.engine.load_head(&key()).now_or_never().unwrap().unwrap().head
    }

    /// `None` if the revision cannot be read.
    pub(super) fn try_read(&self, number: u64) -> Option<Option<Bytes>> {
        let key = key();
        let read = self.engine.read(&key, ReadOptions::new().with_revision(number));
        read.now_or_never().unwrap().ok().map(|read| read.map(Document::into_bytes))
    }

    fn read(&self, number: u64) -> Option<Bytes> {
        let read = self.try_read(number);
        self.expect(read.is_some(), &format!("revision {number} is unreadable"));
        read.flatten()
    }

    fn check_step(&self, before: &Head, after: &Head) {
        self.expect(after.counter == before.counter + 1, "a put skipped or undid another");
        self.expect(after.floor >= before.floor, "the floor fell");
        let id = |head: &Head| head.holder.as_ref().map(|held| held.lock.id().to_owned());
        let was_leased = before.holder.as_ref().is_some_and(|held| held.lease_end.is_some());
        if id(before) != id(after) {
            let mut notes = self.notes.lock().unwrap();
            let is_back =
                notes.released.iter().rev().take(8).any(|old| Some(old) == id(after).as_ref());
            notes.released.extend(id(before));
            drop(notes);
            self.expect(!is_back, "a released lock came back");
            if id(before).is_some() && id(after).is_some() {
                self.expect(was_leased, "a lock with no lease was taken over");
                self.count("lease takeovers");
            }
        }
        let Some(entry) = after.newest().filter(|new| new.revision != before.newest_number())
        else {
            return;
        };
        self.expect(entry.revision == self.newest() + 1, "a revision was skipped or undone");
        self.expect(entry.lock_id == id(after), "a write went through beside another's lock");
        let cleared_a_lease = was_leased && id(after).is_none();
        self.expect(id(before) == id(after) || cleared_a_lease, "a write changed the holder");
        if let Some(previous) = before.newest() {
            let serial = |entry: &Entry| entry.to_revision().serial();
            let is_same_holder = entry.lock_id.is_some() && entry.lock_id == previous.lock_id;
            let undoes_own = is_same_holder && serial(entry) <= serial(previous);
            self.expect(!undoes_own, "a holder's late write undid a later one");
        }
        self.count(["removals", "full bodies", "deltas", "deltas on deltas"][entry.chain.len()]);
        let bytes = self.read(entry.revision);
        self.notes.lock().unwrap().commits.push((entry.clone(), bytes));
    }

    fn check_kept_revisions(&self, head: &Head) {
        for number in head.floor..=head.newest_number() {
            let commit = self.notes.lock().unwrap().commits.get(number as usize - 1).cloned();
            if let Some((_, first_read)) = commit.filter(|(entry, _)| !entry.gone) {
                self.expect(self.read(number) == first_read, "a kept revision changed");
            }
        }
    }
}
