//! Figures beside their peers' and their targets, as a Markdown table.

use std::fmt;

#[derive(Clone, Copy)]
pub(crate) enum Figure {
    Seconds(f64),
    Bytes(f64),
    Count(u32),
}

pub(crate) struct Table {
    titles: [&'static str; 4],
    /// Whether the ratio is the peer's figure over ours, and a target the least that it may be.
    is_gain: bool,
    rows: Vec<Row>,
}

struct Row {
    work: String,
    ours: Figure,
    peer: Figure,
    ratio: f64,
    target: Option<f64>,
}

impl Table {
    /// How many times as fast as `peer` we are. A target is the least.
    pub(crate) fn faster(work: &'static str, peer: &'static str) -> Self {
        Self::gain([work, "infrastate", peer, "Times as fast"])
    }

    /// The third column over the second. A target is the least.
    pub(crate) fn gain(titles: [&'static str; 4]) -> Self {
        Self { titles, is_gain: true, rows: Vec::new() }
    }

    /// The second column over the third. A target is the most.
    pub(crate) fn cost([work, ours, peer]: [&'static str; 3]) -> Self {
        Self { titles: [work, ours, peer, "Times as much"], is_gain: false, rows: Vec::new() }
    }

    pub(crate) fn row(&mut self, work: &str, ours: Figure, peer: Figure, target: Option<f64>) {
        let cost = ours.amount() / peer.amount();
        let ratio = if self.is_gain { cost.recip() } else { cost };
        self.rows.push(Row { work: work.to_owned(), ours, peer, ratio, target });
    }

    pub(crate) fn misses(&self) -> usize {
        self.rows.iter().filter(|row| self.is_missed(row)).count()
    }

    fn is_missed(&self, &Row { ratio, target, .. }: &Row) -> bool {
        target.is_some_and(|target| if self.is_gain { ratio < target } else { ratio > target })
    }
}

impl fmt::Display for Table {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "| {} | Target |\n|---|---|---|---|---|", self.titles.join(" | "))?;
        let bound = if self.is_gain { "at least" } else { "at most" };
        for row in &self.rows {
            let Row { work, ours, peer, ratio, target } = row;
            let verdict = if self.is_missed(row) { "**missed**" } else { "met" };
            let target = target.map(|it| format!("{bound} {it}: {verdict}")).unwrap_or_default();
            writeln!(f, "| {work} | {ours} | {peer} | {} | {target} |", rounded(*ratio))?;
        }
        Ok(())
    }
}

impl Figure {
    fn amount(self) -> f64 {
        match self {
            Self::Seconds(amount) | Self::Bytes(amount) => amount,
            Self::Count(count) => count.into(),
        }
    }
}

impl fmt::Display for Figure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let units = match self {
            Self::Seconds(_) => [(1.0, "s"), (1e-3, "ms"), (1e-6, "µs"), (1e-9, "ns")],
            Self::Bytes(_) => [(1e9, "GB"), (1e6, "MB"), (1e3, "kB"), (1.0, "B")],
            Self::Count(count) => return count.fmt(f),
        };
        let (size, unit) = units.into_iter().find(|it| self.amount() >= it.0).unwrap_or(units[3]);
        write!(f, "{} {unit}", rounded(self.amount() / size))
    }
}

/// Three digits, for a number from 1 to 999.
fn rounded(number: f64) -> String {
    let decimals = usize::from(number < 99.95) + usize::from(number < 9.995);
    format!("{number:.decimals$}")
}
