//! From an edge as it was written to the units' outputs behind it.

use foldhash::{HashMap, HashMapExt, HashSet, HashSetExt};

use super::{Checker, Ty};
use crate::extract::{Route, Step};
use crate::graph::{Declared, Link, names, position};
use crate::{Error, ErrorKind, Source};

/// Values nest no deeper, so a longer path could find nothing.
const LONGEST_PATH: usize = infrastate_cty::MAX_DEPTH;

/// Values on their way from a unit's output to an input.
#[derive(Clone, Copy)]
pub(super) struct Feed<'a> {
    /// Absent only when it is faulty. A faulty feed may still have one, so that it shows in cycles.
    pub(super) producer: Option<usize>,
    pub(super) output: usize,
    pub(super) route: usize,
    pub(super) ty: Ty<'a>,
    pub(super) may_be_many: bool,
    pub(super) may_be_none: bool,
    pub(super) converts: bool,
}

pub(super) type Feeds<'a> = Vec<Feed<'a>>;

/// What an output gives.
pub(super) enum Supply<'a> {
    Unit(Feed<'a>),
    Composite(Feeds<'a>),
}

impl<'a> Feed<'a> {
    pub(super) fn whole(producer: usize, output: usize, declared: &'a Declared) -> Self {
        let (is_required, is_multiple) = (declared.port.is_required(), declared.port.is_multiple());
        Self {
            producer: Some(producer),
            output,
            route: Routes::WHOLE,
            ty: Ty::of(declared),
            may_be_many: is_multiple,
            may_be_none: is_multiple || !is_required,
            converts: false,
        }
    }

    pub(super) fn faulty(producer: Option<usize>) -> Self {
        Self {
            producer,
            output: 0,
            route: Routes::WHOLE,
            ty: Ty::Faulty,
            may_be_many: false,
            may_be_none: true,
            converts: false,
        }
    }

    pub(super) fn is_faulty(&self) -> bool {
        matches!(self.ty, Ty::Faulty)
    }

    pub(super) fn link(&self) -> Option<Link> {
        let Self { output, route, converts, .. } = *self;
        let producer = self.producer.filter(|_| !self.is_faulty())?;
        Some(Link { producer, output, route, converts })
    }
}

/// Keeps the first of each set of feeds that give the same values.
#[inline]
pub(super) fn deduplicate(feeds: &mut Feeds<'_>) {
    // Most inputs have a few edges, and comparing those is cheaper than hashing them.
    const FEW: usize = 32;
    let key = |feed: &Feed<'_>| (feed.producer, feed.output, feed.route, feed.is_faulty());
    if feeds.len() > FEW {
        let mut seen = HashSet::with_capacity(feeds.len());
        return feeds.retain(|feed| seen.insert(key(feed)));
    }
    let mut index = 1;
    while let Some(next) = feeds.get(index).map(key) {
        if feeds[..index].iter().any(|earlier| key(earlier) == next) {
            feeds.remove(index);
        } else {
            index += 1;
        }
    }
}

/// Each distinct route once, so that two feeds are compared by number.
pub(super) struct Routes {
    list: Vec<Route>,
    index: HashMap<(usize, Step), usize>,
}

impl Routes {
    pub(super) const WHOLE: usize = 0;

    pub(super) fn new() -> Self {
        Self { list: vec![Route::default()], index: HashMap::new() }
    }

    pub(super) fn extend(&mut self, route: usize, step: Step) -> Result<usize, ErrorKind> {
        if self.list[route].len() == LONGEST_PATH {
            return Err(ErrorKind::PathTooLong { limit: LONGEST_PATH });
        }
        Ok(*self.index.entry((route, step)).or_insert_with_key(|(_, step)| {
            let mut longer = self.list[route].clone();
            longer.push(step.clone());
            self.list.push(longer);
            self.list.len() - 1
        }))
    }

    pub(super) fn as_slice(&self) -> &[Route] {
        &self.list
    }

    pub(super) fn into_vec(self) -> Vec<Route> {
        self.list
    }
}

impl<'a> Checker<'a> {
    /// The number of the output that `source` names, if it has one.
    pub(super) fn find_derived(&self, source: &Source) -> Option<usize> {
        let (node, place) = self.find_output(source)?;
        Some(self.layout.nodes[node].first_derived? + place)
    }

    #[inline]
    fn find_output(&self, source: &Source) -> Option<(usize, usize)> {
        let node = *self.layout.index.get(source.instance())?;
        Some((node, position(&self.layout.signature(node).outputs, source.output())?))
    }

    /// Adds what `source` gives to `feeds`, fitted to `wanted` if there is a port to fit. Returns
    /// the edge's first fault.
    pub(super) fn follow(
        &mut self,
        source: &Source,
        wanted: Option<Ty<'a>>,
        feeds: &mut Feeds<'a>,
    ) -> Option<Error> {
        let Some((node, place)) = self.find_output(source) else {
            return self.miss(source, feeds).map(|fault| Error::from(fault).on_edge(source));
        };
        let first = feeds.len();
        match self.layout.nodes[node].first_derived.map(|first| &self.supplies[first + place]) {
            None => {
                feeds.push(Feed::whole(node, place, &self.layout.signature(node).outputs[place]))
            }
            Some(Supply::Unit(feed)) => feeds.push(*feed),
            Some(Supply::Composite(inner)) => feeds.extend(inner),
        }
        let added = &mut feeds[first..];
        let fits = |feed: &Feed<'_>| wanted.is_none_or(|wanted| self.passes_whole(feed.ty, wanted));
        if source.path().is_none() && added.iter().all(fits) {
            return None;
        }
        self.adapt(source, wanted, added).map(|fault| Error::from(fault).on_edge(source))
    }

    fn adapt(
        &mut self,
        source: &Source,
        wanted: Option<Ty<'a>>,
        feeds: &mut [Feed<'a>],
    ) -> Option<ErrorKind> {
        let fields = match source.fields() {
            Ok(fields) => fields,
            Err(fault) => {
                feeds.iter_mut().for_each(|feed| *feed = Feed::faulty(feed.producer));
                return Some(fault);
            }
        };
        let mut first_fault = None;
        for feed in feeds {
            let outcome = fields.iter().try_for_each(|field| self.descend(feed, field));
            let fit = |wanted| self.fit(feed, wanted, fields.is_empty());
            if let Err(fault) = outcome.and_then(|()| wanted.map_or(Ok(()), fit)) {
                *feed = Feed::faulty(feed.producer);
                first_fault.get_or_insert(fault);
            }
        }
        first_fault
    }

    #[cold]
    fn miss(&self, source: &Source, feeds: &mut Feeds<'a>) -> Option<ErrorKind> {
        let node = self.layout.index.get(source.instance()).copied();
        feeds.push(Feed::faulty(node.filter(|&node| !self.layout.nodes[node].is_composite)));
        let Some(node) = node else {
            return Some(self.report.unknown_instance(source.instance(), self.layout));
        };
        let signature = self.layout.signature(node);
        (!signature.is_faulty).then(|| ErrorKind::UnknownOutput {
            producer: source.instance().to_owned(),
            output: source.output().to_owned(),
            nearest: self.report.suggest(source.output(), names(&signature.outputs)),
        })
    }
}
