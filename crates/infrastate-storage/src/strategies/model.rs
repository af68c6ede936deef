//! What one key should hold, worked out from the traits' documentation.
//!
//! It shares no code with [`rules`](crate::rules) or the engine, so that a fault there shows.

use super::operation::{Content, Outputs};
use crate::ErrorKind;

/// The answer to a call, or why it is refused.
pub(super) type Answer<T> = Result<T, ErrorKind>;

#[derive(Debug, Default)]
pub(super) struct Model {
    holds_any_bytes: bool,
    /// Every revision there ever was. `None` is a removal.
    revisions: Vec<Option<Content>>,
    pruned: u64,
    holder: Option<Tenure>,
}

#[derive(Debug)]
struct Tenure {
    caller: usize,
    /// How many revisions there were when it began.
    since: u64,
}

/// The options of a write or a removal.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Request {
    /// The caller whose latest lock it names.
    pub(super) lock_of: Option<usize>,
    pub(super) condition: Option<Condition>,
    pub(super) force: bool,
    pub(super) strict: bool,
}

#[derive(Clone, Copy, Debug)]
pub(super) enum Condition {
    Absent,
    Revision(u64),
}

impl Model {
    pub(super) fn new(holds_any_bytes: bool) -> Self {
        Self { holds_any_bytes, ..Self::default() }
    }

    pub(super) fn newest(&self) -> u64 {
        self.revisions.len() as u64
    }

    pub(super) fn latest(&self) -> Option<Content> {
        self.revisions.last().copied().flatten()
    }

    pub(super) fn holder(&self) -> Option<usize> {
        self.holder.as_ref().map(|tenure| tenure.caller)
    }

    pub(super) fn kept(&self) -> impl Iterator<Item = (u64, Option<Content>)> + use<> {
        (1..).zip(self.revisions.clone()).skip(self.pruned as usize)
    }

    pub(super) fn read(&self, number: u64) -> Answer<Option<Content>> {
        match self.kept().find(|(kept, _)| *kept == number) {
            Some((_, content)) => Ok(content),
            None if (1..=self.pruned).contains(&number) => Err(ErrorKind::Pruned),
            None => Err(ErrorKind::NotFound),
        }
    }

    /// The number of the revision that holds `content` afterwards.
    pub(super) fn write(&mut self, content: Content, request: Request) -> Answer<u64> {
        if content == Content::CutOff && !self.holds_any_bytes {
            return Err(ErrorKind::InvalidState);
        }
        self.admit(request)?;
        if self.latest() != Some(content) {
            if !(self.holds_any_bytes || request.force || self.may_follow(content, request.strict))
            {
                return Err(ErrorKind::Conflict);
            }
            self.revisions.push(Some(content));
        }
        Ok(self.newest())
    }

    pub(super) fn remove(&mut self, request: Request) -> Answer<bool> {
        self.admit(request)?;
        let existed = self.latest().is_some();
        if existed {
            self.revisions.push(None);
        }
        Ok(existed)
    }

    /// `chosen` is the serial that the backend gave, since it may have forgotten pruned ones or not.
    pub(super) fn restore(&mut self, number: u64, request: Request, chosen: u64) -> Answer<u64> {
        let mut content = self.read(number)?.ok_or(ErrorKind::NotFound)?;
        let next_after = |skipped: u64| {
            let serials =
                self.revisions.iter().skip(skipped as usize).map(|content| match content {
                    Some(Content::State { serial, .. }) => *serial,
                    _ => 0,
                });
            serials.max().unwrap_or_default() + 1
        };
        if let (Content::State { serial, .. }, false) = (&mut content, self.holds_any_bytes) {
            *serial = chosen.clamp(next_after(self.pruned), next_after(0));
        }
        self.write(content, Request { force: true, ..request })
    }

    pub(super) fn prune(&mut self, keep: u64) -> u64 {
        let surplus = (self.newest() - self.pruned).saturating_sub(keep);
        self.pruned += surplus;
        surplus
    }

    pub(super) fn lock(&mut self, caller: usize) -> Answer<()> {
        let since = self.newest();
        let tenure = self.holder.get_or_insert(Tenure { caller, since });
        if tenure.caller == caller { Ok(()) } else { Err(ErrorKind::Locked) }
    }

    pub(super) fn renew(&self, caller: usize) -> Answer<()> {
        if self.holder() == Some(caller) { Ok(()) } else { Err(ErrorKind::LockNotHeld) }
    }

    pub(super) fn unlock(&mut self, caller: usize) -> Answer<bool> {
        match self.holder() {
            Some(holder) if holder != caller => Err(ErrorKind::Locked),
            _ => Ok(self.holder.take().is_some()),
        }
    }

    pub(super) fn force_unlock(&mut self) -> Option<usize> {
        self.holder.take().map(|tenure| tenure.caller)
    }

    fn admit(&self, request: Request) -> Answer<()> {
        match request.lock_of {
            lock_of if lock_of == self.holder() => {}
            Some(_) => return Err(ErrorKind::LockNotHeld),
            None => return Err(ErrorKind::Locked),
        }
        let holds = request.condition.is_none_or(|condition| match condition {
            Condition::Absent => self.latest().is_none(),
            Condition::Revision(number) => number == self.newest(),
        });
        if holds { Ok(()) } else { Err(ErrorKind::Conflict) }
    }

    fn may_follow(&self, new: Content, strict: bool) -> bool {
        let (
            Some(Content::State { lineage: old_lineage, serial: old_serial, outputs }),
            Content::State { lineage, serial, .. },
        ) = (self.latest(), new)
        else {
            return true;
        };
        let (is_related, was_empty) = (lineage == old_lineage, outputs == Outputs::None);
        if is_related && serial > old_serial {
            return true;
        }
        match self.holder.as_ref().map(|tenure| self.newest() - tenure.since) {
            None => was_empty,
            Some(0) => was_empty || !strict,
            Some(_) => was_empty && !is_related,
        }
    }
}
