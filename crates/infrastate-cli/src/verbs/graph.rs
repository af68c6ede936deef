use std::path::PathBuf;

use clap::{Args, ValueEnum};
use infrastate::resolve::Unit;
use serde_json::json;

use crate::failure::Result;
use crate::globals::Globals;
use crate::{opening, output};

/// Check a project file, and print its units in order. It needs no storage
#[derive(Args)]
pub(crate) struct Graph {
    /// The project file
    file: PathBuf,
    /// How to print it
    #[arg(long, value_enum, default_value = "text")]
    format: Format,
}

#[derive(Clone, Copy, ValueEnum)]
enum Format {
    Text,
    Json,
    Mermaid,
    Dot,
}

impl Graph {
    pub(crate) fn run(self, globals: &Globals) -> Result {
        let project = opening::check(&self.file, globals)?;
        let graph = project.graph();
        match self.format {
            Format::Text => output::lines(graph.units().flat_map(describe)),
            Format::Json => {
                let units: Vec<_> = graph.units().map(to_json).collect();
                output::json(&json!({"project": project.name(), "units": units}))
            }
            Format::Mermaid => output::raw(graph.to_mermaid()),
            Format::Dot => output::raw(graph.to_dot()),
        }
    }
}

fn describe(unit: Unit<'_>) -> Vec<String> {
    let edges = unit.edges();
    let feeds = |other: &Unit<'_>| edges.iter().any(|edge| edge.source().instance() == other.id());
    let mut lines = vec![unit.id().to_owned()];
    lines.extend(edges.iter().map(|edge| format!("  {} <- {}", edge.input(), edge.source())));
    let others = unit.dependencies().filter(|other| !feeds(other));
    lines.extend(others.map(|other| format!("  after {}", other.id())));
    lines
}

fn to_json(unit: Unit<'_>) -> serde_json::Value {
    let dependencies: Vec<_> = unit.dependencies().map(|other| other.id()).collect();
    let edges = unit.edges().into_iter();
    let edges = edges.map(|edge| json!({"input": edge.input(), "from": edge.source().to_string()}));
    json!({"unit": unit.id(), "dependencies": dependencies, "edges": edges.collect::<Vec<_>>()})
}
