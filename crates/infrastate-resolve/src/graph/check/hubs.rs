//! Hubs, and which of their edges an input takes.

use std::rc::Rc;

use foldhash::{HashMap, HashMapExt};

use super::feeds::{Feed, deduplicate};
use super::{Checker, Feeds, Ty, cycle};
use crate::graph::digraph::Digraph;
use crate::graph::wiring::HubId;
use crate::{Error, ErrorKind};

pub(super) struct Hubs<'a> {
    index: HashMap<&'a str, usize>,
    own_feeds: Vec<Feeds<'a>>,
    injections: Digraph,
    /// For each hub, what it gives to each type that has asked. Many inputs ask the same.
    offers: Vec<Vec<(Ty<'a>, Rc<[Feed<'a>]>)>>,
}

impl Default for Hubs<'_> {
    fn default() -> Self {
        let (own_feeds, offers) = (Vec::new(), Vec::new());
        Self { index: HashMap::new(), own_feeds, injections: Digraph::new(), offers }
    }
}

impl<'a> Checker<'a> {
    pub(super) fn gather_hubs(&mut self) {
        let hubs = &self.wiring.hubs;
        for (index, hub) in hubs.iter().enumerate() {
            if *self.hubs.index.entry(&hub.id).or_insert(index) != index {
                self.report.faults.push(Error::from(ErrorKind::DuplicateId).in_hub(&hub.id));
            }
        }
        for hub in hubs {
            let mut feeds = Feeds::new();
            for source in &hub.inputs {
                if let Some(fault) = self.follow(source, None, &mut feeds) {
                    self.report.faults.push(fault.in_hub(&hub.id));
                }
            }
            let mut injected = Vec::new();
            for id in &hub.injection_inputs {
                match self.find_hub(id) {
                    Ok(other) => injected.push(other),
                    Err(fault) => {
                        self.report.faults.push(fault.in_hub(&hub.id));
                        feeds.push(Feed::faulty(None));
                    }
                }
            }
            // Nobody knows which inputs a faulty edge would reach, so it makes no dependency.
            feeds.iter_mut().filter(|feed| feed.is_faulty()).for_each(|feed| feed.producer = None);
            self.hubs.own_feeds.push(feeds);
            self.hubs.injections.push(injected);
            self.hubs.offers.push(Vec::new());
        }
        for members in self.hubs.injections.sort().cycles {
            let ids = members.iter().map(|&hub| &*hubs[hub].id);
            self.report.faults.extend(ids.clone().next().map(|first| cycle(ids).in_hub(first)));
        }
    }

    pub(super) fn find_hub(&self, HubId { hub_id: id }: &HubId) -> Result<usize, Error> {
        self.hubs.index.get(&**id).copied().ok_or_else(|| {
            let nearest = self.report.suggest(id, self.wiring.hubs.iter().map(|hub| hub.id()));
            ErrorKind::UnknownHub { hub: id.to_string(), nearest }.into()
        })
    }

    /// The edges of a hub, then of those injected into it, that pass whole into `wanted`.
    pub(super) fn offer(&mut self, hub: usize, wanted: Ty<'a>) -> Rc<[Feed<'a>]> {
        if let Some((_, feeds)) = self.hubs.offers[hub].iter().find(|(ty, _)| ty.is(wanted)) {
            return Rc::clone(feeds);
        }
        let reached = self.hubs.injections.reach(&[hub]);
        let all = reached.into_iter().flat_map(|hub| &self.hubs.own_feeds[hub]);
        let mut feeds = all.filter(|feed| self.passes_whole(feed.ty, wanted)).copied().collect();
        deduplicate(&mut feeds);
        let feeds: Rc<[Feed<'a>]> = feeds.into();
        self.hubs.offers[hub].push((wanted, Rc::clone(&feeds)));
        feeds
    }
}
