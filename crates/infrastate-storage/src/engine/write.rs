//! Writing and removing.

use bytes::Bytes;

use super::body::NewBody;
use super::commit::{Step, Transaction, outcome_unknown};
use super::head::{Entry, Head, LaterFields};
use super::names::Names;
use super::{Engine, envelope, layout};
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
    parts: Vec<(String, Bytes)>,
}

impl Engine {
    /// The revision that the change made or repeats. `None` if there was nothing to remove.
    pub(super) async fn change(
        &self,
        key: &Key,
        change: Change<'_>,
        options: &WriteOptions,
    ) -> Result<Option<Revision>> {
        self.commit(key, Write { engine: self, key, change, options, proposal: None }).await
    }
}

impl Transaction for Write<'_> {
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
        let verdict = rules::check(self.key, self.change, self.options, situation)?;
        if !verdict.changes_something() && !self.repairs(&head).await? {
            return Ok(Step::Done(stored));
        }
        if head.counter == 0 {
            return Ok(Step::CreateHead);
        }

        let proposal = match self.proposal.take() {
            Some(kept) => kept,
            None => self.propose(&head).await?,
        };
        let Proposal { entry, parts: mut creates } = self.proposal.insert(proposal).clone();
        if head.entries.is_empty() {
            let name_key = layout::name(self.key);
            let name = self.engine.records.wrap_json(&name_key, &Names::of(self.key))?;
            creates.push((name_key, name));
        }
        if head.entries.len() as u64 == head.page_length {
            // These entries are committed, so every rival would create the same page.
            let page_key = layout::page(self.key, head.page_of(head.first_inline()));
            let page =
                self.engine.records.wrap_json(&page_key, &std::mem::take(&mut head.entries))?;
            creates.push((page_key, page));
        }
        if let Some(held) = &mut head.holder {
            held.has_written = true;
        }
        let output = Some(entry.to_revision());
        head.entries.push(entry);
        Ok(Step::Put { head: Box::new(head), creates, output })
    }
}

impl Write<'_> {
    /// Returns our revision if an earlier put landed. Drops the proposal if a rival took its number,
    /// and leaves that body to the pruner.
    async fn settle(&mut self, head: &Head) -> Result<Option<Revision>> {
        let is_decided = |proposal: &mut Proposal| proposal.entry.revision <= head.newest_number();
        let Some(Proposal { entry: ours, .. }) = self.proposal.take_if(is_decided) else {
            return Ok(None);
        };
        let Ok(winner) = self.engine.fetch_entry(self.key, head, ours.revision).await? else {
            let message = format!("the entry of revision {} is gone", ours.revision);
            return Err(Error::new(ErrorKind::Pruned, message));
        };
        Ok((winner.nonce == ours.nonce).then(|| winner.to_revision()))
    }

    /// Writing the same bytes again is how someone with a good copy mends a damaged revision.
    async fn repairs(&self, head: &Head) -> Result<bool> {
        let (Change::Write(_), Some(newest)) = (self.change, head.newest()) else {
            return Ok(false);
        };
        match self.engine.fetch_document(self.key, newest).await {
            Ok(fetched) => Ok(fetched.is_err()),
            Err(error) if error.kind() == ErrorKind::Damaged => Ok(true),
            Err(error) => Err(error),
        }
    }

    async fn propose(&self, head: &Head) -> Result<Proposal> {
        let mut entry = Entry {
            revision: head.newest_number() + 1,
            nonce: hex::encode(envelope::random::<16>()?),
            time: self.options.time().unwrap_or_else(|| self.engine.tuning.now()),
            operator: self.options.operator().map(bounded),
            lock_id: self.options.lock_id().map(bounded),
            content: None,
            chain: Vec::new(),
            checkpoint_bytes: 0,
            later: LaterFields::new(),
        };
        let Change::Write(draft) = self.change else {
            return Ok(Proposal { entry, parts: Vec::new() });
        };
        let NewBody { chain, checkpoint_bytes, parts } =
            self.engine.new_body(self.key, head.newest(), &entry, draft.bytes()).await?;
        entry = Entry { content: Some(draft.content().clone()), chain, checkpoint_bytes, ..entry };
        Ok(Proposal { entry, parts })
    }
}
