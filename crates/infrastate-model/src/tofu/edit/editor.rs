//! Editing one state.

use std::fmt;

use bytes::Bytes;

use super::index::Index;
use super::render::render;
use super::states::States;
use super::{Report, Step};
use crate::Result;

/// A state of version 4 that is being edited.
///
/// It finds every address once and reads no attributes, so the first step costs one pass over the
/// state and each further step next to nothing. What no step touches is written back as it was.
#[derive(Clone)]
pub struct Editor {
    states: States,
    original: (Bytes, Index),
    report: Report,
}

impl Editor {
    /// Reads a state.
    ///
    /// Fails like [`StateHeader::from_bytes`](crate::StateHeader::from_bytes), if the state is
    /// encrypted, Kusion's or older than version 4, or if an address is malformed or occurs twice.
    pub fn from_bytes(bytes: impl Into<Bytes>) -> Result<Self> {
        Self::named("", bytes)
    }

    /// As [`from_bytes`](Self::from_bytes), with a name for the state in errors and in the report.
    pub fn named(name: impl Into<String>, bytes: impl Into<Bytes>) -> Result<Self> {
        let bytes = bytes.into();
        let states = States::read(vec![(name.into(), Some(bytes.clone()))])?;
        let original = (bytes, states.indexes[0].clone());
        Ok(Self { states, original, report: Report::default() })
    }

    /// Applies one step. If it fails, the state is as it was before that step.
    ///
    /// Fails with [`NotFound`](crate::ErrorKind::NotFound), and the nearest address that exists, if
    /// the step selects nothing. Its other refusals are [`Refused`](crate::ErrorKind::Refused).
    pub fn apply(&mut self, step: &Step) -> Result<()> {
        self.states.apply(step, self.states.ends(step)?, &mut self.report)
    }

    /// What the steps have done so far.
    pub fn report(&self) -> &Report {
        &self.report
    }

    /// The state's file. If the steps changed anything its serial is 1 higher, and otherwise these
    /// are the bytes that were read.
    pub fn to_bytes(&self) -> Result<Bytes> {
        let write = self.clone().finish()?.writes.pop();
        Ok(write.map_or_else(|| self.original.0.clone(), |(_, bytes)| bytes))
    }

    /// The report, and the write that stores the edit if it changed anything.
    pub fn finish(mut self) -> Result<Prepared> {
        let mut writes = Vec::new();
        if self.states.settle(0, &self.original.1)? {
            writes.push((self.states.names[0].clone(), render(&self.states, 0)?.0));
        }
        Ok(Prepared { report: self.report, writes })
    }
}

impl fmt::Debug for Editor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Editor").field("report", &self.report).finish_non_exhaustive()
    }
}

/// An edit that has been worked out, and has yet to be stored.
#[derive(Clone)]
pub struct Prepared {
    pub(super) report: Report,
    pub(super) writes: Vec<(String, Bytes)>,
}

impl Prepared {
    /// What the edit does.
    pub fn report(&self) -> &Report {
        &self.report
    }

    /// Each state's name and new file. Store them in this order, and stop at the first failure:
    /// every object is then in at least one state. A state comes up again only if objects move
    /// both into and out of it in a circle.
    pub fn writes(&self) -> impl ExactSizeIterator<Item = (&str, &Bytes)> + DoubleEndedIterator {
        self.writes.iter().map(|(name, bytes)| (name.as_str(), bytes))
    }
}

impl fmt::Debug for Prepared {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Prepared").field("report", &self.report).finish_non_exhaustive()
    }
}
