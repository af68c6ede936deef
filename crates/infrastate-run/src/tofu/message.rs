//! The lines that a client prints.
//!
//! Only named fields are read. The rest hold values in clear: a diagnostic's snippet quotes the
//! var-file, and `outputs` has whatever was copied out of a sensitive variable.

use std::collections::BTreeMap;
use std::fmt;
use std::path::{Path, PathBuf};

use serde::Deserialize;

use super::changes::of_output;
use crate::{Change, ChangeKind, Secrets};

/// A warning about a flag of our own.
const IDLE_WARNING: &str = "Deprecated flag: -state";

/// One thing that the client said, with known secrets scrubbed.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Message {
    /// For people. It may have several lines, and control characters.
    pub text: String,
    /// For programs.
    pub kind: MessageKind,
}

/// What a [`Message`] is about.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum MessageKind {
    /// The client's name and version.
    Version,
    /// A change is in the plan.
    Planned(Change),
    /// These changes to outputs are in the plan.
    PlannedOutputs(Vec<Change>),
    /// The plan has a change of a sort that only showing it tells.
    PlannedOther,
    /// A planned change was made. A replacement gives a `Delete` and a `Create`.
    Applied(Change),
    /// A warning or an error.
    Diagnostic(Diagnostic),
    /// Other news of the work, such as a provisioner's output.
    Progress,
    /// What is of use only in a full log.
    Detail,
    /// A line that is no event, as from a crash or a sandbox.
    Raw,
}

/// A warning or an error of the client's.
#[derive(Clone, Debug, Eq, PartialEq)]
#[non_exhaustive]
pub struct Diagnostic {
    /// Whether it is more than a warning.
    pub is_error: bool,
    /// Its title.
    pub summary: String,
    /// Its explanation, which may be empty.
    pub detail: String,
    /// The file, as a path that starts with the module's, and the line.
    pub place: Option<(PathBuf, u64)>,
}

impl fmt::Display for Diagnostic {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some((file, line)) = &self.place {
            write!(formatter, "{}:{line}: ", file.display())?;
        }
        let severity = if self.is_error { "" } else { "warning: " };
        write!(formatter, "{severity}{}", self.summary)?;
        let mut lines = self.detail.lines().filter(|line| !line.trim().is_empty());
        lines.try_for_each(|line| write!(formatter, "\n  {line}"))
    }
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Line {
    #[serde(rename = "@message")]
    message: String,
    #[serde(rename = "@level")]
    level: String,
    #[serde(rename = "type")]
    kind: String,
    #[serde(alias = "change")]
    hook: Hook,
    diagnostic: Option<RawDiagnostic>,
    outputs: BTreeMap<String, Hook>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Hook {
    resource: Resource,
    action: String,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Resource {
    addr: String,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct RawDiagnostic {
    severity: String,
    summary: String,
    detail: String,
    range: Option<Range>,
}

#[derive(Deserialize)]
struct Range {
    filename: PathBuf,
    start: Start,
}

#[derive(Deserialize)]
struct Start {
    line: u64,
}

impl Message {
    /// A warning of our own.
    pub(super) fn warning(summary: String) -> Self {
        Self::of(Diagnostic { is_error: false, summary, detail: String::new(), place: None })
    }

    fn of(diagnostic: Diagnostic) -> Self {
        Self { text: diagnostic.to_string(), kind: MessageKind::Diagnostic(diagnostic) }
    }

    /// Reads a line from a client that runs the module at `module`. `None` if it says nothing.
    pub(super) fn parse(line: &[u8], module: &Path, secrets: &Secrets) -> Option<Self> {
        let message = |text: &str, kind| {
            let text = secrets.scrub(text);
            (!text.trim().is_empty()).then(|| Self { text: text.trim().to_owned(), kind })
        };
        if !line.starts_with(b"{") {
            return message(&String::from_utf8_lossy(line), MessageKind::Raw);
        }
        // An event that cannot be read is not shown, since there is no telling what it holds.
        let line: Line = serde_json::from_slice(line).ok()?;
        if let Some(raw) = line.diagnostic {
            // An absolute path is most often that of our own file of variables.
            let range = raw.range.filter(|range| range.filename.is_relative());
            let diagnostic = Self::of(Diagnostic {
                is_error: raw.severity == "error",
                summary: secrets.scrub(&raw.summary),
                detail: secrets.scrub(&raw.detail),
                place: range.map(|range| (module.join(range.filename), range.start.line)),
            });
            let is_idle = raw.severity != "error" && raw.summary == IDLE_WARNING;
            return Some(if is_idle {
                Self { kind: MessageKind::Detail, ..diagnostic }
            } else {
                diagnostic
            });
        }

        let address = &line.hook.resource.addr;
        let change =
            change_kind(&line.hook.action).map(|kind| Change::new(kind, secrets.scrub(address)));
        let kind = match (line.kind.as_str(), change) {
            ("version", _) => MessageKind::Version,
            ("planned_change", Some(change)) => MessageKind::Planned(change),
            ("planned_change", None) if line.hook.action != "read" => MessageKind::PlannedOther,
            ("outputs", _) if line.outputs.values().any(|it| !it.action.is_empty()) => {
                let changed = |(name, it): (&String, &Hook)| {
                    Some(of_output(&secrets.scrub(name), change_kind(&it.action)?))
                };
                MessageKind::PlannedOutputs(line.outputs.iter().filter_map(changed).collect())
            }
            ("apply_complete", Some(change)) => MessageKind::Applied(change),
            ("apply_start" | "apply_progress" | "apply_errored", Some(_))
            | ("provision_progress" | "change_summary" | "resource_drift", _) => {
                MessageKind::Progress
            }
            _ if line.level == "error" => MessageKind::Raw,
            _ => MessageKind::Detail,
        };
        let text = match line.kind.split_once('_') {
            Some(("apply" | "refresh", _)) => without_id(&line.message, address),
            _ => &line.message,
        };
        let tags = ["[reset]", "[bold]", "[green]", "[yellow]", "[red]"];
        match kind {
            MessageKind::Detail => {
                let plain =
                    tags.iter().fold(secrets.scrub(text), |text, tag| text.replace(tag, ""));
                message(&plain, kind)
            }
            _ => message(text, kind),
        }
    }
}

/// A new resource's ID may be a secret output, which is not known until the apply has ended.
fn without_id<'a>(text: &'a str, address: &str) -> &'a str {
    let news = text.strip_prefix(address).unwrap_or(text);
    match news.split_once(" [") {
        Some((_, note)) if note.contains('=') => &text[..text.len() - note.len() - 2],
        _ => text,
    }
}

fn change_kind(action: &str) -> Option<ChangeKind> {
    Some(match action {
        "create" => ChangeKind::Create,
        "update" => ChangeKind::Update,
        "replace" => ChangeKind::Replace,
        "delete" => ChangeKind::Delete,
        "import" => ChangeKind::Import,
        "forget" | "remove" => ChangeKind::Forget,
        _ => return None,
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn lines_become_messages_without_values() {
        let lines = r#"
{"@level":"info","@message":"OpenTofu 1.11.5","tofu":"1.11.5","type":"version"}
{"@level":"info","@message":"[reset][bold]\nInitializing modules..."}
{"@level":"info","@message":"","type":"output"}
{"@message":"data.a.b: Refreshing...","hook":{"resource":{"addr":"data.a.b"},"action":"read"},"type":"apply_start"}
{"@message":"a.b[\"hunter2\"]: Plan to replace","change":{"resource":{"addr":"a.b[\"hunter2\"]"},"action":"replace"},"type":"planned_change"}
{"@message":"a.b[\" [x=\"]: Creation complete after 0s [id=fresh]","hook":{"resource":{"addr":"a.b[\" [x=\"]"},"action":"create"},"type":"apply_complete"}
{"@message":"a.b: (local-exec): hunter2 [a=b]","hook":{"resource":{"addr":"a.b"}},"type":"provision_progress"}
{"@message":"Outputs: 1","outputs":{"o":{"sensitive":false,"value":"fresh"}},"type":"outputs"}
{"diagnostic":{"severity":"error","summary":"Invalid value","detail":"not hunter2\n\nSee the rule.","range":{"filename":"main.tf","start":{"line":6}},"snippet":{"code":"fresh"}},"type":"diagnostic"}
{"diagnostic":{"severity":"warning","summary":"Odd","range":{"filename":"/run/variables.json","start":{"line":1}}},"type":"diagnostic"}
{"@message":"cut off fresh
panic: hunter2"#;
        let secrets = Secrets::new();
        secrets.add("hunter2");
        let messages = lines.lines().filter_map(|line| {
            let Message { text, kind } =
                Message::parse(line.as_bytes(), Path::new("net"), &secrets)?;
            Some(match kind {
                MessageKind::Planned(change) => format!("Planned({change}) {text}"),
                MessageKind::Applied(change) => format!("Applied({change}) {text}"),
                MessageKind::Diagnostic(_) => format!("Diagnostic {text}"),
                kind => format!("{kind:?} {text}"),
            })
        });
        insta::assert_snapshot!(messages.collect::<Vec<_>>().join("\n"), @r#"
        Version OpenTofu 1.11.5
        Detail Initializing modules...
        Detail data.a.b: Refreshing...
        Planned(replace a.b["(sensitive)"]) a.b["(sensitive)"]: Plan to replace
        Applied(create a.b[" [x="]) a.b[" [x="]: Creation complete after 0s
        Progress a.b: (local-exec): (sensitive) [a=b]
        Detail Outputs: 1
        Diagnostic net/main.tf:6: Invalid value
          not (sensitive)
          See the rule.
        Diagnostic warning: Odd
        Raw panic: (sensitive)
        "#);
    }
}
