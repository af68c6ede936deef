//! Following a dependency through the moves of an edit.
//!
//! Moves are only noted as they happen. Each list of dependencies is rewritten once, when the state
//! is written, so a thousand moves cost one pass over the state.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use super::index::Index;
use super::moves::Route;

/// A block or a module call: the number of its state, and its address with no keys.
pub(super) type Name = (usize, String);

/// For each state and address, what it became at each step, oldest first.
type Log<T> = BTreeMap<usize, HashMap<String, Vec<(usize, T)>>>;

#[derive(Clone, Default)]
pub(super) struct Renames {
    steps: usize,
    /// A block whose instances part ways becomes several, itself among them if any stayed.
    blocks: Log<BTreeSet<Name>>,
    /// Calls that moved whole. A dependency can name a block in them that has no instances.
    calls: Log<Name>,
}

impl Renames {
    pub(super) fn is_empty(&self) -> bool {
        self.blocks.is_empty() && self.calls.is_empty()
    }

    /// Notes `route`, whose instances have left `source` and not yet arrived anywhere.
    pub(super) fn note(&mut self, route: &Route, source: &Index, [from, to]: [usize; 2]) {
        let step = self.steps;
        self.steps += 1;
        let mut blocks: BTreeMap<String, BTreeSet<Name>> = BTreeMap::new();
        for run in route
            .instances
            .chunk_by(|a, b| (&a.0.resource, &a.1.resource) == (&b.0.resource, &b.1.resource))
        {
            let (old, new) = &run[0];
            let name = old.block().to_string();
            let stays = source.has_block(old).then(|| (from, name.clone()));
            let heirs = blocks.entry(name).or_default();
            heirs.extend(stays.into_iter().chain([(to, new.block().to_string())]));
        }
        for (name, heirs) in blocks {
            self.blocks.entry(from).or_default().entry(name).or_default().push((step, heirs));
        }
        for (old, new) in &route.modules {
            if source.called(old.steps()).next().is_none() {
                let calls = self.calls.entry(from).or_default().entry(old.call().to_string());
                calls.or_default().push((step, (to, new.call().to_string())));
            }
        }
    }

    /// What the block `name` of `state` is now. `None` if no move has touched it.
    pub(super) fn follow(&self, state: usize, name: &str) -> Option<BTreeSet<Name>> {
        let (step, heirs) = self.next(state, name, 0)?;
        let mut waiting: BTreeSet<_> = heirs.into_iter().map(|heir| (step + 1, heir)).collect();
        let mut found = BTreeSet::new();
        while let Some((since, name)) = waiting.pop_first() {
            match self.next(name.0, &name.1, since) {
                Some((step, heirs)) => waiting.extend(heirs.into_iter().map(|it| (step + 1, it))),
                None => drop(found.insert(name)),
            }
        }
        Some(found)
    }

    /// The first step from `since` on that touches a block, and what it made of it.
    fn next(&self, state: usize, name: &str, since: usize) -> Option<(usize, BTreeSet<Name>)> {
        fn first<'a, T>(
            log: &'a Log<T>,
            key: (usize, &str),
            since: usize,
        ) -> Option<&'a (usize, T)> {
            let all = log.get(&key.0)?.get(key.1)?;
            all.get(all.partition_point(|(step, _)| *step < since))
        }
        let own = first(&self.blocks, (state, name), since).cloned();
        if self.calls.is_empty() {
            return own;
        }
        let by_call = name.match_indices('.').filter_map(|(end, _)| {
            let (step, (state, call)) = first(&self.calls, (state, &name[..end]), since)?;
            Some((*step, BTreeSet::from([(*state, format!("{call}{}", &name[end..]))])))
        });
        own.into_iter().chain(by_call).min_by_key(|(step, _)| *step)
    }
}
