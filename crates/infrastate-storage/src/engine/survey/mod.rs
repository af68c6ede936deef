//! Reading every record of one document, to learn what is damaged and what can be saved. It
//! changes nothing: a check reports a survey, and a repair acts on one.

mod labels;
mod salvage;
mod trace;
mod verify;

use std::collections::{BTreeMap, BTreeSet};

use bytes::Bytes;

use super::entry::Entry;
use super::head::{self, Head};
use super::read::Missing;
use super::records::{Records, contended};
use super::{Engine, envelope, layout};
use crate::task::Backoff;
use crate::upkeep::{Caution, Fault, Health};
use crate::{Error, ErrorKind, Key, Result, Version};

/// What became of an attempt to read a record. The error says that it is damaged or missing.
pub(super) enum Probe<T> {
    Whole(T),
    Missing,
    Damaged(Error),
}

/// A head as it was found, with the version that a put must expect.
pub(super) struct FoundHead {
    pub(super) head: Probe<Head>,
    pub(super) version: Option<Version>,
}

pub(super) struct Flaw {
    description: String,
    pub(super) cure: Cure,
}

/// What a repair does about a record, once it has set aside what is there.
pub(super) enum Cure {
    CopyFrom(String),
    Write(Bytes),
    Delete,
    /// Commit a head that does without the record, and then delete it.
    NewHead,
}

#[derive(Default)]
pub(super) struct Survey {
    /// The head, unless it is damaged or lost.
    pub(super) head: Option<Head>,
    /// Whether that head is an old one, which later revisions have followed.
    pub(super) is_behind: bool,
    /// From the oldest kept revision to the newest. Those that cannot be read are gone.
    pub(super) entries: Vec<Entry>,
    /// The revisions that this survey found to be gone.
    pub(super) lost: BTreeSet<u64>,
    /// How many other writes may have been the newest, which only the head could have told.
    pub(super) rivals: u64,
    /// A whole write that follows the head's newest revision. It may never have been committed.
    pub(super) later_write: Option<Entry>,
    pub(super) flaws: BTreeMap<String, Flaw>,
}

struct Surveyor<'a> {
    engine: &'a Engine,
    key: &'a Key,
    listed: &'a BTreeSet<String>,
    examined: BTreeSet<String>,
    survey: Survey,
}

impl<T> Probe<T> {
    /// Any failure but damage stays one: a record that needs a key or a later release is not damaged.
    fn of(result: Result<Option<T>>) -> Result<Self> {
        match result {
            Ok(found) => Ok(found.map_or(Self::Missing, Self::Whole)),
            Err(error) if error.kind() == ErrorKind::Damaged => Ok(Self::Damaged(error)),
            Err(error) => Err(error),
        }
    }

    pub(super) fn whole(&self) -> Option<&T> {
        match self {
            Self::Whole(found) => Some(found),
            _ => None,
        }
    }

    /// What is wrong with the record at `record_key`, which ought to be there.
    pub(super) fn flaw(&self, record_key: &str, cure: Cure) -> Option<Flaw> {
        match self {
            Self::Whole(_) => None,
            Self::Missing => Some(Flaw::new(&Missing(record_key.to_owned()).into_damage(), cure)),
            Self::Damaged(error) => Some(Flaw::new(error, cure)),
        }
    }
}

impl Flaw {
    pub(super) fn new(damage: &Error, cure: Cure) -> Self {
        Self { description: envelope::description(damage), cure }
    }

    pub(super) fn to_fault(&self, record_key: &str) -> Fault {
        Fault::new(&self.description).with_record(record_key)
    }
}

impl Records {
    pub(super) async fn probe(&self, record_key: &str) -> Result<Probe<Bytes>> {
        Probe::of(self.payload(record_key).await)
    }
}

/// What tells a head from one that a write, a prune or a repair has changed.
pub(super) fn stamp(head: Option<&Head>) -> Option<(&str, u64)> {
    head.map(|head| (head.epoch.as_str(), head.newest_number()))
}

impl Survey {
    pub(super) fn needs_new_head(&self) -> bool {
        self.flaws.values().any(|flaw| matches!(flaw.cure, Cure::NewHead))
    }

    pub(super) fn newest_whole(&self) -> Option<&Entry> {
        self.entries.iter().rfind(|entry| !entry.gone)
    }

    pub(super) fn to_health(&self, key: &Key) -> Health {
        let whole = self.entries.iter().filter(|entry| !entry.gone).map(|entry| entry.revision);
        let faults = self.flaws.iter().map(|(record_key, flaw)| flaw.to_fault(record_key));
        let health = faults.fold(Health::new(key.clone()), Health::with_fault);
        let health = health.with_revisions(whole, self.lost.clone());
        match self.entries.last() {
            Some(newest) if newest.is_loss(key) => health.with_caution(Caution::ContentLost),
            Some(newest) if newest.chain.iter().any(|body| !body.has_copy) => {
                health.with_caution(Caution::NoSecondCopy)
            }
            _ => health,
        }
    }

    /// Takes the head for an old one, which the later write has followed.
    pub(super) fn take_later_write(&mut self, key: &Key) {
        let (Some(head), Some(later)) = (&self.head, self.later_write.take()) else { return };
        let flaw = Flaw::new(&labels::behind(key, head, &later), Cure::NewHead);
        self.flaws.insert(layout::head(key), flaw);
        self.entries.push(later);
        self.is_behind = true;
    }
}

impl Engine {
    pub(super) async fn find_head(&self, head_key: &str) -> Result<FoundHead> {
        let record = self.records.get(head_key).await;
        let version = record.as_ref().ok().and_then(|it| Some(it.as_ref()?.version().clone()));
        let open = |record: crate::record::Record| Ok(self.open_head(head_key, record.value())?.1);
        Ok(FoundHead { head: Probe::of(record.and_then(|it| it.map(open).transpose()))?, version })
    }

    /// A survey whose flaws are real, whatever writers and pruners do meanwhile.
    pub(super) async fn survey(&self, key: &Key) -> Result<Survey> {
        let (head_key, mut contention) = (layout::head(key), Backoff::contention());
        loop {
            let before = self.find_head(&head_key).await?.head;
            let mut listed = self.records.keys_of(key).await?;
            if before.whole().is_some() {
                listed.extend([layout::name(key), layout::name_in_format_1(key)]);
            }
            let head = self.find_head(&head_key).await?.head;
            if stamp(before.whole()) == stamp(head.whole()) {
                let mut survey = self.survey_as_listed(key, head, &listed, BTreeSet::new()).await?;
                if let Some(head) = survey.head.as_ref().filter(|_| !survey.is_behind) {
                    survey.later_write = self.later_write(key, head, &listed).await?;
                }
                let after = self.find_head(&head_key).await?.head;
                let [before, after] = [before.whole(), after.whole()].map(stamp);
                if before.map(|(epoch, _)| epoch) == after.map(|(epoch, _)| epoch) {
                    // A write deletes the outputs that it replaces.
                    survey
                        .flaws
                        .retain(|it, _| before == after || !it.starts_with(layout::OUTPUTS));
                    survey.later_write.take_if(|_| before != after);
                    return Ok(survey);
                }
            }
            if !contention.pause().await {
                return Err(contended());
            }
        }
    }

    /// If the document has changed since its records were `listed`, this can find flaws that are none.
    pub(super) async fn survey_as_listed(
        &self,
        key: &Key,
        head: Probe<Head>,
        listed: &BTreeSet<String>,
        whole_names: BTreeSet<String>,
    ) -> Result<Survey> {
        let (examined, survey) = (whole_names, Survey::default());
        let mut surveyor = Surveyor { engine: self, key, listed, examined, survey };
        let has_name = surveyor.examine_names(head.whole()).await?;
        let head_key = layout::head(key);
        match head {
            Probe::Whole(head) => surveyor.survey.head = Some(head),
            Probe::Damaged(error) => surveyor.note(&head_key, Flaw::new(&error, Cure::NewHead)),
            Probe::Missing if has_name || !listed.is_empty() => {
                surveyor.note(&head_key, Flaw::new(&head::lost(&head_key), Cure::NewHead));
            }
            Probe::Missing => return Ok(surveyor.survey),
        }
        surveyor.trace_entries().await?;
        surveyor.verify_revisions().await?;
        surveyor.examine_the_rest().await?;
        Ok(surveyor.survey)
    }
}

impl Surveyor<'_> {
    fn note(&mut self, record_key: &str, flaw: impl Into<Option<Flaw>>) {
        self.examined.insert(record_key.to_owned());
        if let Some(flaw) = flaw.into() {
            self.survey.flaws.entry(record_key.to_owned()).or_insert(flaw);
        }
    }

    /// Tells whether the document has a name record, whole or not.
    async fn examine_names(&mut self, head: Option<&Head>) -> Result<bool> {
        let (name_key, old_key) = (layout::name(self.key), layout::name_in_format_1(self.key));
        let needed = match head {
            Some(head) if !head.epoch.is_empty() => Some(&name_key),
            Some(head) if head.newest().is_some() => Some(&old_key),
            _ => None,
        };
        let mut has_name = false;
        for record_key in [&name_key, &old_key] {
            let is_needed = needed == Some(record_key);
            if self.examined.contains(record_key) {
                has_name = true;
                continue;
            }
            if head.is_some() && !is_needed && !self.listed.contains(record_key) {
                continue;
            }
            let found = self.engine.records.probe(record_key).await?;
            let exists = !matches!(found, Probe::Missing);
            if found.whole().is_none() && (exists || is_needed) {
                let name = super::names::payload(self.key)?;
                self.note(record_key, found.flaw(record_key, Cure::Write(name)));
            }
            self.note(record_key, None);
            has_name |= exists;
        }
        Ok(has_name)
    }

    /// The outputs, and what no kept revision needs: the leavings of failed writes, and what an
    /// earlier repair set aside.
    async fn examine_the_rest(&mut self) -> Result<()> {
        let head = self.survey.head.as_ref().filter(|_| !self.survey.is_behind);
        if let Some(record_key) = head.and_then(|head| head.outputs.as_ref()?.record_key(self.key))
        {
            let found = self.engine.records.probe(&record_key).await?;
            self.note(&record_key, found.flaw(&record_key, Cure::NewHead));
        }
        let rest: Vec<String> = self.listed.difference(&self.examined).cloned().collect();
        for record_key in rest {
            if let Probe::Damaged(error) = self.engine.records.probe(&record_key).await? {
                self.note(&record_key, Flaw::new(&error, Cure::Delete));
            }
        }
        Ok(())
    }
}
