//! Walks over numbered nodes. None of them recurses, so depth costs no stack.

use std::collections::{HashMap, HashSet, VecDeque};

/// For each node, the nodes that it points to.
#[derive(Clone, Debug)]
pub(super) struct Digraph {
    starts: Vec<usize>,
    targets: Vec<usize>,
}

/// What [`Digraph::sort`] finds.
pub(super) struct Sorted {
    /// Every node after all that it points to, cycles aside, and otherwise by number.
    pub(super) order: Vec<usize>,
    /// One shortest cycle from each knot of nodes that reach each other.
    pub(super) cycles: Vec<Vec<usize>>,
}

impl Digraph {
    pub(super) fn new() -> Self {
        Self { starts: vec![0], targets: Vec::new() }
    }

    /// The graph with these arrows, each from its first node to its second.
    pub(super) fn from_arrows(
        nodes: usize,
        arrows: impl Iterator<Item = (usize, usize)> + Clone,
    ) -> Self {
        let mut starts = vec![0; nodes + 1];
        arrows.clone().for_each(|(from, _)| starts[from + 1] += 1);
        for node in 0..nodes {
            starts[node + 1] += starts[node];
        }
        let mut free = starts.clone();
        let mut targets = vec![0; starts[nodes]];
        arrows.for_each(|(from, to)| {
            targets[free[from]] = to;
            free[from] += 1;
        });
        Self { starts, targets }
    }

    /// Adds the next node.
    pub(super) fn push(&mut self, targets: impl IntoIterator<Item = usize>) {
        self.targets.extend(targets);
        self.starts.push(self.targets.len());
    }

    pub(super) fn len(&self) -> usize {
        self.starts.len() - 1
    }

    pub(super) fn targets(&self, node: usize) -> &[usize] {
        &self.targets[self.starts[node]..self.starts[node + 1]]
    }

    pub(super) fn reversed(&self) -> Self {
        let back = |node| self.targets(node).iter().map(move |&target| (target, node));
        Self::from_arrows(self.len(), (0..self.len()).flat_map(back))
    }

    /// `roots` and all that they reach, each before what it points to, in the arrows' order.
    pub(super) fn reach(&self, roots: &[usize]) -> Vec<usize> {
        let mut seen = HashSet::new();
        let mut pending: Vec<usize> = roots.iter().rev().copied().collect();
        let mut reached = Vec::new();
        while let Some(node) = pending.pop() {
            if seen.insert(node) {
                reached.push(node);
                pending.extend(self.targets(node).iter().rev());
            }
        }
        reached
    }

    /// Tarjan's algorithm.
    pub(super) fn sort(&self) -> Sorted {
        const UNSEEN: usize = 0;
        const DONE: usize = usize::MAX;
        // The earliest visit that each node is known to lead back to.
        let mut earliest = vec![UNSEEN; self.len()];
        let mut visits = 0;
        let mut open = Vec::new();
        let mut trail = Vec::new();
        let mut sorted = Sorted { order: Vec::with_capacity(self.len()), cycles: Vec::new() };

        for root in 0..self.len() {
            let mut next = (earliest[root] == UNSEEN).then_some(root);
            loop {
                if let Some(node) = next.take() {
                    visits += 1;
                    earliest[node] = visits;
                    trail.push((node, visits, open.len(), self.targets(node)));
                    open.push(node);
                }
                let Some((node, visit, first_open, rest)) = trail.last_mut() else { break };
                while let [target, others @ ..] = *rest {
                    if earliest[*target] == UNSEEN {
                        next = Some(*target);
                        break;
                    }
                    earliest[*node] = earliest[*node].min(earliest[*target]);
                    *rest = others;
                }
                if next.is_some() {
                    continue;
                }
                if earliest[*node] == *visit {
                    let knot = &open[*first_open..];
                    if knot.len() > 1 || self.targets(*node).contains(node) {
                        sorted.cycles.push(self.shortest_cycle(knot));
                    }
                    for member in open.drain(*first_open..) {
                        earliest[member] = DONE;
                        sorted.order.push(member);
                    }
                }
                trail.pop();
            }
        }
        sorted
    }

    /// The shortest way from the knot's lowest node back to itself.
    fn shortest_cycle(&self, knot: &[usize]) -> Vec<usize> {
        let Some(&start) = knot.iter().min() else { return Vec::new() };
        let mut came_from: HashMap<usize, Option<usize>> =
            knot.iter().map(|&node| (node, None)).collect();
        let mut pending = VecDeque::from([start]);
        while let Some(node) = pending.pop_front() {
            for &target in self.targets(node) {
                if target == start {
                    let back = std::iter::successors(Some(node), |node| came_from[node]);
                    let mut cycle: Vec<usize> = back.collect();
                    cycle.reverse();
                    return cycle;
                }
                if let Some(unvisited @ None) = came_from.get_mut(&target) {
                    *unvisited = Some(node);
                    pending.push_back(target);
                }
            }
        }
        knot.to_vec()
    }
}
