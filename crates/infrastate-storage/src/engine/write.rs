//! Writing and removing.

use bytes::Bytes;

use super::Engine;
use super::body::Encoded;
use super::commit::{Step, Transaction, outcome_unknown};
use super::entry::Entry;
use super::head::Head;
use super::outputs::KeptOutputs;
use crate::document::bounded;
use crate::rules::{self, Change, Situation};
use crate::{Error, ErrorKind, Key, Result, Revision, WriteOptions};

struct Write<'a> {
    engine: &'a Engine,
    key: &'a Key,
    change: Change<'a>,
    options: &'a WriteOptions,
    /// What the last put tried to commit.
    proposal: Option<Proposal>,
}

#[derive(Clone)]
struct Proposal {
    entry: Entry,
    /// The ID of the page that takes the head's entries, if the head is full.
    page: Option<String>,
    outputs: Option<KeptOutputs>,
    records: Vec<(String, Bytes)>,
    /// The record of outputs that nothing needs once this is committed.
    replaces: Option<String>,
    /// Those of the head that it was last put over.
    epoch: String,
    counter: u64,
}

impl Engine {
    /// The revision that the change made or repeats. `None` if there was nothing to remove.
    pub(super) async fn change(
        &self,
        key: &Key,
        change: Change<'_>,
        options: &WriteOptions,
    ) -> Result<Option<Revision>> {
        let mut write = Write { engine: self, key, change, options, proposal: None };
        let revision = self.commit(key, &mut write).await?;
        self.records.discard(write.proposal.and_then(|stored| stored.replaces)).await;
        Ok(revision)
    }
}

impl Transaction for &mut Write<'_> {
    type Output = Option<Revision>;

    async fn step(&mut self, mut head: Head) -> Result<Step<Self::Output>> {
        if let Some(revision) = self.settle(&head).await.map_err(outcome_unknown)? {
            return Ok(Step::Done(Some(revision)));
        }

        head.evict_expired(self.options.lock_id(), self.engine.tuning.now());
        let stored = head.newest().map(Entry::to_revision).filter(|stored| !stored.is_removal());
        let holder = head.holder();
        let situation = Situation::new(stored.as_ref(), holder.as_ref())
            .with_holder_has_written(head.holder.as_ref().is_some_and(|held| held.has_written));
        let verdict = rules::check(self.key, self.change, self.options, situation);
        if verdict.is_err() && self.proposal.as_ref().is_some_and(|it| it.counter != head.counter) {
            self.withdraw().await;
        }
        if !verdict?.changes_something() && !self.repairs(&head).await? {
            self.proposal = None;
            return Ok(Step::Done(stored));
        }
        if head.counter == 0 {
            return Ok(Step::CreateHead);
        }

        let proposal = match self.proposal.take() {
            Some(kept) => Proposal { counter: head.counter, ..kept },
            None => self.propose(&head).await?,
        };
        let Proposal { entry, page, outputs, records, .. } = self.proposal.insert(proposal).clone();
        if let Some(id) = page {
            head.pages.push(id);
            head.entries.clear();
        }
        if let Some(held) = &mut head.holder {
            held.has_written = true;
        }
        let output = Some(entry.to_revision());
        head.entries.push(entry);
        head.outputs = outputs;
        Ok(Step::Put { head: Box::new(head), creates: records, output })
    }

    fn lock_id(&self) -> Option<&str> {
        self.options.lock_id()
    }

    async fn doubt_guess(&mut self, is_certain: bool) {
        if is_certain {
            self.withdraw().await;
        }
    }
}

impl Write<'_> {
    /// Returns our revision if an earlier put landed. Withdraws the proposal if a rival took its
    /// number, or if a new epoch has begun, in which its records or its bases may be deleted. It also
    /// does if the head has gone back to before the proposal's parent.
    async fn settle(&mut self, head: &Head) -> Result<Option<Revision>> {
        let Some(Proposal { entry: ours, epoch, .. }) = &self.proposal else { return Ok(None) };
        if ours.revision <= head.newest_number() {
            let winner = self.engine.find_entry(self.key, head, ours.revision).await?;
            let Some(winner) = winner.filter(|winner| !winner.nonce.is_empty()) else {
                let message = format!("the entry of revision {} is gone", ours.revision);
                return Err(Error::new(ErrorKind::Pruned, message));
            };
            if winner.nonce == ours.nonce {
                return Ok(Some(ours.to_revision()));
            }
        } else if *epoch == head.epoch && ours.parent.as_ref() == head.newest().map(|it| &it.nonce)
        {
            return Ok(None);
        }
        self.withdraw().await;
        Ok(None)
    }

    /// Deletes the records of a proposal that did not land and no longer can. If they stayed, the
    /// repair of a lost head could take them for the newest revision.
    async fn withdraw(&mut self) {
        let records = self.proposal.take().map(|it| it.records).unwrap_or_default();
        self.engine.records.discard(records.into_iter().map(|(record_key, _)| record_key)).await;
    }

    /// Writing the same bytes again is how someone with a good copy mends a damaged revision, and a
    /// removal is how someone accepts a loss.
    async fn repairs(&self, head: &Head) -> Result<bool> {
        if !matches!(self.change, Change::Write(_)) {
            return Ok(head.newest().is_some_and(|newest| newest.is_loss(self.key)));
        }
        match self.engine.read_from(self.key, head.clone(), None).await {
            Ok(_) => Ok(false),
            Err(error) if error.kind() == ErrorKind::Damaged => Ok(true),
            Err(error) => Err(error),
        }
    }

    async fn propose(&self, head: &Head) -> Result<Proposal> {
        let Self { engine, key, options, .. } = *self;
        let draft = match self.change {
            Change::Write(draft) => Some(draft),
            Change::Remove => None,
        };
        let content = draft.map(|draft| draft.content().clone());
        let mut entry = Entry {
            operator: options.operator().map(bounded),
            lock_id: options.lock_id().map(bounded),
            ..Entry::after(head.newest(), content, options.time(), engine.tuning.now())?
        };
        entry.note_serial(options.earlier_serial);
        let (Encoded { entry, mut records }, (outputs, outputs_record)) = match draft {
            None => (engine.encode_removal(key, entry)?, (None, None)),
            Some(draft) => {
                let (bytes, nonce) = (draft.bytes(), entry.nonce.clone());
                let outputs =
                    engine.keep_outputs(key, &entry, bytes, head.outputs.as_ref()).await?;
                (engine.encode(key, head.newest(), entry, nonce, bytes).await?, outputs)
            }
        };
        records.extend(outputs_record);
        let mut page = None;
        if head.entries.len() as u64 == head.page_length {
            let (id, record) = engine.new_page(key, head, &head.entries)?;
            records.push(record);
            page = Some(id);
        }
        let replaced = head.outputs.as_ref().filter(|_| head.outputs != outputs);
        let replaces = replaced.and_then(|replaced| replaced.record_key(key));
        let (epoch, counter) = (head.epoch.clone(), head.counter);
        Ok(Proposal { entry, page, outputs, records, replaces, epoch, counter })
    }
}
