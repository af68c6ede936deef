//! Pictures of a graph. Nodes get names of our own, so users' text appears only in labels.

use std::collections::BTreeMap;
use std::fmt::Write;

use infrastate_cty::text::printable;

use super::{Graph, Unit};

/// An arrow from producer to consumer. One with no label only sets the order.
struct Arrow {
    from: usize,
    to: usize,
    label: Option<String>,
}

impl Graph {
    /// The graph as a Mermaid flowchart, with a box around the children of each composite.
    pub fn to_mermaid(&self) -> String {
        let mut lines = vec!["flowchart LR".to_owned()];
        for (parent, units) in self.by_parent() {
            let node = |unit: &Unit<'_>| format!("n{}[\"{}\"]", unit.index, mermaid(unit.id()));
            match parent {
                None => lines.extend(units.iter().map(|unit| format!("  {}", node(unit)))),
                Some((index, id)) => {
                    lines.push(format!("  subgraph n{index}[\"{}\"]", mermaid(id)));
                    lines.extend(units.iter().map(|unit| format!("    {}", node(unit))));
                    lines.push("  end".to_owned());
                }
            }
        }
        lines.extend(self.arrows().into_iter().map(|Arrow { from, to, label }| match label {
            Some(label) => format!("  n{from} -->|\"{}\"| n{to}", mermaid(&label)),
            None => format!("  n{from} -.-> n{to}"),
        }));
        lines.join("\n") + "\n"
    }

    /// The graph in Graphviz's DOT language, with a box around the children of each composite.
    pub fn to_dot(&self) -> String {
        let mut lines = vec!["digraph {\n  rankdir=LR\n  node [shape=box]".to_owned()];
        for (parent, units) in self.by_parent() {
            let node = |unit: &Unit<'_>| format!("n{} [label=\"{}\"]", unit.index, dot(unit.id()));
            match parent {
                None => lines.extend(units.iter().map(|unit| format!("  {}", node(unit)))),
                Some((index, id)) => {
                    lines.push(format!("  subgraph cluster_{index} {{\n    label=\"{}\"", dot(id)));
                    lines.extend(units.iter().map(|unit| format!("    {}", node(unit))));
                    lines.push("  }".to_owned());
                }
            }
        }
        lines.extend(self.arrows().into_iter().map(|Arrow { from, to, label }| match label {
            Some(label) => format!("  n{from} -> n{to} [label=\"{}\"]", dot(&label)),
            None => format!("  n{from} -> n{to} [style=dashed]"),
        }));
        lines.join("\n") + "\n}\n"
    }

    fn by_parent(&self) -> BTreeMap<Option<(usize, &str)>, Vec<Unit<'_>>> {
        let mut groups = BTreeMap::<_, Vec<_>>::new();
        for unit in self.units() {
            groups.entry(unit.node().parent.zip(unit.parent())).or_default().push(unit);
        }
        groups
    }

    fn arrows(&self) -> Vec<Arrow> {
        let mut arrows = Vec::new();
        let mut last_fed = vec![None; self.layout.nodes.len()];
        for unit in self.units() {
            let to = unit.index;
            for (declared, _, links) in unit.checked_inputs() {
                for link in links {
                    let source = unit.source(link);
                    let path = source.path().map(|path| format!(".{path}")).unwrap_or_default();
                    let label = format!("{}{path} → {}", source.output(), declared.name);
                    arrows.push(Arrow { from: link.producer, to, label: Some(label) });
                    last_fed[link.producer] = Some(to);
                }
            }
            let unfed = unit.dependencies().filter(|from| last_fed[from.index] != Some(to));
            arrows.extend(unfed.map(|from| Arrow { from: from.index, to, label: None }));
        }
        arrows
    }
}

/// Mermaid finds HTML, Markdown and its own keywords even between quotes, so all that could be
/// part of those is written as a character code.
fn mermaid(text: &str) -> String {
    let characters: Vec<char> = printable(text).chars().collect();
    let mut label = String::new();
    for (index, &character) in characters.iter().enumerate() {
        let around = [index.wrapping_sub(1), index + 1].map(|index| characters.get(index).copied());
        let is_plain = match character {
            '_' => around.iter().all(|side| side.is_some_and(char::is_alphanumeric)),
            ' ' => around.contains(&Some('→')),
            '.' | '-' => index > 0,
            _ => character == '→' || character.is_alphanumeric(),
        };
        if is_plain {
            label.push(character);
        } else {
            let _ = write!(label, "#{};", u32::from(character));
        }
    }
    if label.is_empty() { "#32;".to_owned() } else { label }
}

fn dot(text: &str) -> String {
    printable(text).replace('\\', "\\\\").replace('"', "\\\"").replace('&', "&amp;")
}
