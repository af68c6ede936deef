//! Which units an operation works on, and in what order.

use std::collections::{BTreeSet, HashMap};

use super::context::Context;
use super::schedule::{Step, Work};
use crate::error::no_such;
use crate::{Action, Error, ErrorKind, Result};

pub(super) struct Selection {
    pub(super) units: BTreeSet<String>,
    /// Units to destroy that have left the project.
    pub(super) removed: BTreeSet<String>,
}

impl Selection {
    pub(super) fn new(context: &Context) -> Result<Self> {
        let (action, options) = (context.operation.action, &context.operation.options);
        let (graph, all_removed) = (context.project().graph(), context.removed());
        let destroys_removed =
            options.destroys_removed && matches!(action, Action::Update | Action::Destroy);
        if let Some(plan) = &options.plan {
            if action != Action::Update || options.only.is_some() || destroys_removed {
                let rule = "a saved plan is for an update, and decides alone which units that runs";
                return Err(refusal(rule.to_owned()));
            }
            return Ok(Self { units: plan.units().cloned().collect(), removed: BTreeSet::new() });
        }
        let Some(only) = &options.only else {
            let units = graph.units().map(|unit| unit.id().to_owned()).collect();
            let removed = all_removed.into_iter().filter(|_| destroys_removed).collect();
            return Ok(Self { units, removed });
        };
        let (removed, kept): (BTreeSet<_>, BTreeSet<_>) =
            only.iter().cloned().partition(|name| all_removed.contains(name));
        if let Some(unit) = removed
            .first()
            .filter(|_| !destroys_removed && !matches!(action, Action::Destroy | Action::Exec))
        {
            return Err(refusal(format!(
                "{unit:?} has left the project, and can only be destroyed"
            )));
        }
        let units = graph.select(&kept).map_err(|error| match error.kind() {
            infrastate_resolve::ErrorKind::UnknownInstance { instance, nearest, .. } => {
                let names = nearest.iter().chain(&all_removed).map(String::as_str);
                refusal(no_such("unit", instance, names))
            }
            _ => error.into(),
        })?;
        let units: BTreeSet<_> = units.iter().map(|unit| unit.id().to_owned()).collect();
        if action == Action::Exec && units != kept {
            return Err(refusal("a command runs in one unit, and not in a composite".to_owned()));
        }
        Ok(Self { units, removed })
    }

    pub(super) fn has(&self, unit: &str) -> bool {
        self.units.contains(unit)
    }

    /// The steps of any operation but a destroy. Refreshes use only what is stored, so none
    /// waits for another.
    pub(super) fn steps(&self, context: &Context) -> Vec<Step> {
        if context.operation.action == Action::Exec {
            let step = |unit: &String| Step { unit: unit.clone(), work: Work::Run, after: vec![] };
            return self.units.union(&self.removed).map(step).collect();
        }
        let graph = context.project().graph();
        let is_ordered = context.operation.action != Action::Refresh;
        let place: HashMap<_, _> = graph.units().map(|unit| unit.id()).zip(0..).collect();
        let steps = graph.units().map(|unit| Step {
            unit: unit.id().to_owned(),
            work: if self.has(unit.id()) { Work::Run } else { Work::Pass },
            after: unit.dependencies().filter(|_| is_ordered).map(|u| place[u.id()]).collect(),
        });
        steps.collect()
    }

    /// The steps of a destroy. It is refused as a whole if it would take something from a unit that
    /// stays.
    pub(super) fn destroy_steps(&self, context: &Context) -> Result<Vec<Step>> {
        let is_chosen = |unit: &str| self.has(unit) || self.removed.contains(unit);
        let options = &context.operation.options;
        let steps = reverse_steps(context, is_chosen, options.force || options.forgets);
        let refusals = steps.iter().filter_map(|step| {
            let Work::Blocked(by) = &step.work else { return None };
            let has_left = !context.project().0.units.contains_key(by);
            let note = if has_left { ", which has left the project" } else { "" };
            Some(format!("{:?} is still used by {by:?}{note}; destroy that too", step.unit))
        });
        match refusals.collect::<Vec<_>>() {
            refusals if refusals.is_empty() => Ok(steps),
            refusals => Err(refusal(refusals.join("\n"))),
        }
    }

    /// The steps that follow an update, by the edges that it has just stored. None runs if a unit has
    /// `failed`, since that may be the successor of one that has left.
    pub(super) fn removal_steps(&self, context: &Context, failed: Option<&str>) -> Vec<Step> {
        let mut steps = reverse_steps(context, |unit| self.removed.contains(unit), false);
        if let Some(failed) = failed {
            for step in steps.iter_mut().filter(|step| matches!(step.work, Work::Run)) {
                step.work = Work::Blocked(failed.to_owned());
            }
        }
        steps
    }
}

fn refusal(message: String) -> Error {
    Error::new(ErrorKind::InvalidOptions, message)
}

/// Every unit, each after those that were deployed on top of it.
fn reverse_steps(context: &Context, is_chosen: impl Fn(&str) -> bool, force: bool) -> Vec<Step> {
    let kept = context.project().graph().units().rev().map(|unit| unit.id().to_owned());
    let units: Vec<String> = context.removed().into_iter().chain(kept).collect();
    let place: HashMap<_, _> = units.iter().map(String::as_str).zip(0..).collect();
    let mut users = vec![Vec::new(); units.len()];
    for (user, unit) in units.iter().enumerate() {
        let Some(record) = context.records.get(unit) else { continue };
        let used = record.dependencies.iter().filter(|used| context.records.get(used).is_some());
        used.for_each(|used| users[place[used.as_str()]].push(user));
    }

    let order = post_order(&users);
    let mut rank = vec![0; units.len()];
    order.iter().enumerate().for_each(|(nth, &node)| rank[node] = nth);
    let steps = order.iter().map(|&node| {
        let stays = users[node].iter().map(|&user| &units[user]).find(|user| !is_chosen(user));
        let work = match stays {
            _ if !is_chosen(&units[node]) => Work::Pass,
            Some(user) if !force => Work::Blocked(user.clone()),
            _ => Work::Run,
        };
        let after = users[node].iter().map(|&user| rank[user]).filter(|&user| user < rank[node]);
        Step { unit: units[node].clone(), work, after: after.collect() }
    });
    steps.collect()
}

/// Each node after its targets, but for one edge of each cycle. Stored edges can have a cycle, since
/// they come from different versions of a project.
fn post_order(targets: &[Vec<usize>]) -> Vec<usize> {
    let (mut order, mut is_seen) = (Vec::new(), vec![false; targets.len()]);
    let mut is_new = |node: usize| !std::mem::replace(&mut is_seen[node], true);
    for start in 0..targets.len() {
        let mut path = Vec::from_iter(is_new(start).then(|| (start, targets[start].iter())));
        while let Some((node, rest)) = path.last_mut() {
            match rest.find(|&&next| is_new(next)) {
                Some(&next) => path.push((next, targets[next].iter())),
                None => {
                    order.push(*node);
                    path.pop();
                }
            }
        }
    }
    order
}
