//! Long lists, a page at a time.

use std::ops::Range;

use maud::{Markup, html};

use super::link::Link;

pub(super) const ROWS: usize = 100;

/// One page of a list of known length.
pub(super) struct Paging {
    number: usize,
    total: usize,
}

impl Paging {
    /// The page `wanted`, counted from 1, or the nearest that there is.
    pub(super) fn new(wanted: usize, total: usize) -> Self {
        Self { number: wanted.clamp(1, total.div_ceil(ROWS).max(1)), total }
    }

    pub(super) fn rows(&self) -> Range<usize> {
        (self.number - 1) * ROWS..(self.number * ROWS).min(self.total)
    }

    pub(super) fn links(&self, here: &Link) -> Markup {
        let (rows, to) = (self.rows(), |number: usize| here.clone().with("page", number));
        pager(
            (self.number > 1).then(|| ("Previous", to(self.number - 1))),
            &format!("{} to {} of {}", rows.start + 1, rows.end, self.total),
            (rows.end < self.total).then(|| ("Next", to(self.number + 1))),
        )
    }
}

/// Nothing, if there is only one page.
pub(super) fn pager(
    back: Option<(&str, Link)>,
    position: &str,
    on: Option<(&str, Link)>,
) -> Markup {
    html! {
        @if back.is_some() || on.is_some() {
            nav.pager aria-label="Pages" {
                span { (position) }
                @if let Some((label, link)) = back { a.button rel="prev" href=(link) { (label) } }
                @if let Some((label, link)) = on { a.button rel="next" href=(link) { (label) } }
            }
        }
    }
}
