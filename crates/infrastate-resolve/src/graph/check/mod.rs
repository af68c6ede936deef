//! The one check of a wiring.
//!
//! It numbers instances and ports, finds the type of every output, gathers the hubs, connects every
//! input, and orders the units. An edge that is at fault goes on as a feed of [`Ty::Faulty`], which
//! fits everywhere, so that one mistake is reported once.

mod feeds;
mod hubs;
mod inputs;
mod layout;
mod order;
mod outputs;
mod types;

use std::cell::Cell;

use feeds::{Feeds, Routes, Supply};
use hubs::Hubs;
use types::Ty;

use super::digraph::Digraph;
use super::{CheckedInput, Graph, Layout, Link, Wiring};
use crate::error::suggest;
use crate::{Error, ErrorKind, Library, Result};

pub(super) fn run(library: &Library, wiring: &Wiring) -> Result<Graph> {
    let mut report = Report::default();
    let layout = layout::number(library, wiring, &mut report);
    let parents = layout.nodes.iter().enumerate();
    let parents = parents.filter_map(|(child, node)| Some((node.parent?, child)));
    let children = Digraph::from_arrows(layout.nodes.len(), parents);

    let mut checker = Checker {
        library,
        wiring,
        layout: &layout,
        report,
        supplies: Vec::new(),
        routes: Routes::new(),
        hubs: Hubs::default(),
        inputs: Vec::with_capacity(layout.input_count),
        links: Vec::with_capacity(layout.input_count),
    };
    let forwarded = checker.type_outputs();
    checker.gather_hubs();
    let dependencies = checker.connect_instances(&children);
    let order = checker.order_units(&dependencies, &children);

    let Checker { report, routes, inputs, links, .. } = checker;
    Error::unless_faults((), report.faults)?;
    Ok(Graph {
        library: library.clone(),
        layout,
        order,
        inputs,
        forwarded,
        links,
        routes: routes.into_vec(),
        dependents: dependencies.reversed(),
        dependencies,
        children,
        warnings: report.warnings,
    })
}

struct Checker<'a> {
    library: &'a Library,
    wiring: &'a Wiring,
    layout: &'a Layout,
    report: Report,
    /// What each numbered output gives.
    supplies: Vec<Supply<'a>>,
    routes: Routes,
    hubs: Hubs<'a>,
    inputs: Vec<CheckedInput>,
    links: Vec<Link>,
}

#[derive(Default)]
struct Report {
    faults: Vec<Error>,
    warnings: Vec<Error>,
    compared: Cell<usize>,
}

impl Report {
    /// Bounds the search for near names, which would take instances times faults. It counts pairs of
    /// characters, and a fixed cost for each pair of names.
    const MOST_COMPARED: usize = 1 << 26;

    fn suggest<'n>(&self, name: &str, among: impl Iterator<Item = &'n str>) -> Option<String> {
        if self.compared.get() > Self::MOST_COMPARED {
            return None;
        }
        let cost = |other: &str| name.len().saturating_mul(other.len()).min(1 << 16) + 256;
        suggest(name, among.inspect(|other| self.compared.update(|sum| sum + cost(other))))
    }

    fn unknown_instance(&self, id: &str, layout: &Layout) -> ErrorKind {
        let nearest = self.suggest(id, layout.ids());
        ErrorKind::UnknownInstance { instance: id.to_owned(), nearest }
    }
}

/// The fault for a cycle whose members have these IDs.
fn cycle<'n>(members: impl Iterator<Item = &'n str>) -> Error {
    ErrorKind::Cycle { members: members.map(str::to_owned).collect() }.into()
}
