//! Pulumi's engine events, as changes, progress and messages.

use std::collections::{BTreeSet, VecDeque};

use infrastate_cty::Value;
use infrastate_model::pulumi::{Urn, read_value};
use serde::Deserialize;
use serde_json::value::RawValue;

use super::masks;
use crate::program::with_differences;
use crate::{Change, ChangeKind, Reporter};

/// Of more messages than this, the first are dropped.
const MOST_MESSAGES: usize = 2000;
/// How Pulumi says that a run has left its plan.
const VIOLATIONS: [&str; 3] = ["violates plan", "by the plan", "expected resource operations"];
const STACK: &str = "pulumi:pulumi:Stack";
const STACK_REFERENCE: &str = "pulumi:pulumi:StackReference";

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Event<'a> {
    diagnostic_event: Option<Diagnostic>,
    policy_event: Option<Diagnostic>,
    stdout_event: Option<Diagnostic>,
    #[serde(borrow)]
    resource_pre_event: Option<&'a RawValue>,
    #[serde(borrow)]
    res_outputs_event: Option<&'a RawValue>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Diagnostic {
    #[serde(alias = "resourceUrn")]
    urn: String,
    message: String,
    severity: String,
    enforcement_level: String,
    ephemeral: bool,
}

/// What the program, a provider or Pulumi said. It may hold a secret.
pub(super) struct Message {
    pub(super) text: String,
    pub(super) is_error: bool,
}

/// What one command has reported.
#[derive(Default)]
pub(super) struct Log {
    /// The changes that it planned or began.
    changes: Vec<Change>,
    /// Old resources that wait to be deleted after their replacement.
    replaced: Vec<Change>,
    pub(super) drift: Vec<Change>,
    /// The resources whose changes are complete.
    pub(super) done: Vec<String>,
    pub(super) messages: VecDeque<Message>,
    pub(super) reads_other_stacks: bool,
    /// The stack's outputs, with Pulumi's [`masks`].
    pub(super) masked_outputs: Option<Value>,
    /// Whether the runner has another way to go on, if the command leaves its plan or lacks a stack.
    pub(super) is_trial: bool,
    /// The resources that are being refreshed.
    refreshing: BTreeSet<String>,
    /// Who hears of each step, and how many there are. A preview has none.
    progress: Option<(Reporter, Option<u64>)>,
    finished: u64,
}

impl Log {
    pub(super) fn with_progress(reporter: &Reporter, total: Option<usize>) -> Self {
        Self { progress: Some((reporter.clone(), total.map(|it| it as u64))), ..Self::default() }
    }

    pub(super) fn take(&mut self, line: &[u8]) {
        let Ok(event) = serde_json::from_slice::<Event<'_>>(line) else {
            // An event that was cut short may be a debug event.
            if !line.starts_with(b"{") {
                let text = String::from_utf8_lossy(line);
                self.keep(text.to_string(), text.starts_with("error: "));
            }
            return;
        };
        let said = event.diagnostic_event.or(event.policy_event).or(event.stdout_event);
        // Debug events hold secrets in clear.
        if let Some(said) = said.filter(|it| it.severity != "debug" && !it.ephemeral) {
            let kind = if said.severity == "warning" { "warning: " } else { "" };
            let about = name(&said.urn).map(|name| format!("{name}: ")).unwrap_or_default();
            let is_error = said.severity == "error" || said.enforcement_level == "mandatory";
            self.keep(format!("{kind}{about}{}", said.message), is_error);
        }
        let step = |event: &RawValue| Value::from_json(event.get()).ok()?.get("metadata").cloned();
        if let Some(event) = event.resource_pre_event {
            match step(event) {
                Some(step) => self.begin(&step),
                None => self.changes.push(Change::new(ChangeKind::Replace, "(an unreadable step)")),
            }
        }
        event.res_outputs_event.and_then(step).iter().for_each(|step| self.end(step));
    }

    fn keep(&mut self, text: String, is_error: bool) {
        let text = text.strip_prefix("error: ").unwrap_or(&text).trim_end().to_owned();
        if self.messages.len() == MOST_MESSAGES {
            self.messages.pop_front();
        }
        self.messages.extend((!text.is_empty()).then_some(Message { text, is_error }));
    }

    fn begin(&mut self, step: &Value) {
        self.reads_other_stacks |= text(step, "type") == STACK_REFERENCE;
        let Some(name) = name(text(step, "urn")) else { return };
        match (text(step, "op"), kind(step)) {
            ("refresh", _) => drop(self.refreshing.insert(name)),
            ("delete-replaced", _) => self.replaced.push(Change::new(ChangeKind::Delete, name)),
            ("create-replacement", _) => self.say(format_args!("replace {name}: started")),
            (op, Some(kind)) => {
                if op != "replace" {
                    self.say(format_args!("{kind} {name}: started"));
                }
                self.changes.push(described(Change::new(kind, name), step, "inputs"));
            }
            _ => {}
        }
    }

    fn end(&mut self, step: &Value) {
        let Some(name) = name(text(step, "urn")) else {
            self.masked_outputs = step.get("new").and_then(|it| it.get("outputs")).cloned();
            return;
        };
        if self.refreshing.remove(&name) {
            let drift = match text(step, "op") {
                "delete" => Some(Change::new(ChangeKind::Delete, name)),
                "update" => Some(described(Change::new(ChangeKind::Update, name), step, "outputs")),
                _ => None,
            };
            return self.drift.extend(drift);
        }
        let Some(kind) = kind(step) else { return };
        self.say(format_args!("{kind} {name}: done"));
        self.done.push(name);
        self.finished += 1;
        if let Some((reporter, total)) = &self.progress {
            reporter.progress(self.finished, total.map(|total| total.max(self.finished)));
        }
    }

    fn say(&self, text: std::fmt::Arguments<'_>) {
        self.progress.iter().for_each(|(reporter, _)| reporter.message(text.to_string()));
    }

    pub(super) fn has_left_plan(&self) -> bool {
        VIOLATIONS.iter().any(|sign| self.has_error(sign))
    }

    /// Whether the program has asked for a stack that the backend does not have.
    pub(super) fn lacks_stack(&self) -> bool {
        self.has_error("unknown stack")
    }

    fn has_error(&self, sign: &str) -> bool {
        self.messages.iter().any(|message| message.is_error && message.text.contains(sign))
    }

    /// In order of name, since the order of events differs from run to run.
    pub(super) fn changes(&self) -> Vec<Change> {
        let replacing = self.changes.iter().filter(|it| it.kind() == ChangeKind::Replace);
        let mut replacing: BTreeSet<&str> = replacing.map(Change::resource).collect();
        // Any further one was replaced by an earlier run, which did not get to delete it.
        let left = self.replaced.iter().filter(|old| !replacing.remove(old.resource()));
        let mut all: Vec<_> = self.changes.iter().chain(left).cloned().collect();
        all.sort_by(|a, b| (a.resource(), a.kind()).cmp(&(b.resource(), b.kind())));
        all
    }
}

/// What a resource is called in changes and messages. `None` for the stack itself.
pub(super) fn name(urn: &str) -> Option<String> {
    let Ok(urn) = urn.parse::<Urn>() else { return (!urn.is_empty()).then(|| urn.to_owned()) };
    (urn.qualified_type() != STACK).then(|| format!("{}::{}", urn.qualified_type(), urn.name()))
}

fn text<'a>(value: &'a Value, key: &str) -> &'a str {
    value.get(key).and_then(Value::as_str).unwrap_or_default()
}

fn kind(step: &Value) -> Option<ChangeKind> {
    let is_retained = step.get("old").is_some_and(|old| old.get("retainOnDelete").is_some());
    Some(match text(step, "op") {
        "create" => ChangeKind::Create,
        "update" => ChangeKind::Update,
        "same" if options(step, "old") != options(step, "new") => ChangeKind::Update,
        "delete" if is_retained => ChangeKind::Forget,
        "delete" => ChangeKind::Delete,
        "discard" => ChangeKind::Forget,
        "import" => ChangeKind::Import,
        "same" | "read" | "refresh" | "diff" | "extend-parameterize" => return None,
        // These come with a `replace`.
        "create-replacement" | "delete-replaced" | "read-replacement" | "import-replacement" => {
            return None;
        }
        "discard-replaced" | "remove-pending-replace" => return None,
        // A step that we have no name for needs consent too.
        _ => ChangeKind::Replace,
    })
}

/// What changes in the state even if the resource itself stays the same.
fn options(step: &Value, side: &str) -> Value {
    let option = |name| Some((name, step.get(side)?.get(name)?.clone()));
    let all = ["protect", "retainOnDelete", "urn"].into_iter().filter_map(option);
    Value::object([("options", Value::object(all))])
}

fn described(mut change: Change, step: &Value, properties: &str) -> Change {
    let is_new = matches!(change.kind(), ChangeKind::Create | ChangeKind::Import);
    if matches!(change.kind(), ChangeKind::Delete | ChangeKind::Forget) {
        return change;
    } else if !is_new {
        change = with_differences(change, &options(step, "old"), &options(step, "new"), false);
    }
    let side = |side| {
        let all = step.get(side).and_then(|it| read_value(it.get(properties)?).ok());
        let all = all.unwrap_or_else(Value::empty_object);
        // Providers keep notes of their own under such names.
        let own = all.entries().filter(|(key, _)| !key.starts_with("__"));
        Value::object(own.map(|(key, value)| (key, hidden(value))))
    };
    let (old, new) = (side("old"), side("new"));
    change = with_differences(change, &old, &new, is_new);
    // Events show every secret alike, but do name the properties that differ.
    let differing = step.get("diffs").and_then(Value::as_slice).unwrap_or_default();
    for key in differing.iter().filter_map(Value::as_str) {
        if old.get(key).is_some_and(Value::contains_sensitive) && old.get(key) == new.get(key) {
            change = change.with_attribute(key, Some(secret()), Some(secret()));
        }
    }
    masks::hide_replaced(change)
}

/// A sealed secret reads as unknown, which it is not.
fn hidden(value: &Value) -> Value {
    if value.is_sensitive() { secret() } else { value.rebuild(|_, part| hidden(part)) }
}

fn secret() -> Value {
    Value::from("").sensitive()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn step(op: &str, name: &str, old: &str, new: &str) -> String {
        let urn = format!("urn:pulumi:dev::app::a:b:C::{name}");
        format!(
            r#"{{"resourcePreEvent": {{"metadata": {{"op": "{op}", "urn": "{urn}", "diffs": ["pin"],
                "old": {{{old}}}, "new": {{{new}}}}}}}}}"#
        )
    }

    #[test]
    fn each_step_that_loses_a_resource_needs_consent() {
        let pin = r#""inputs": {"pin": {"ciphertext": "[secret]",
            "4dabf18193072939515e22adb298388d": "1b47061264138c4ac30d75fd1eb44270"}}"#;
        let mut log = Log::default();
        for line in [
            step("create-replacement", "a", "", ""),
            step("replace", "a", r#""inputs": {"n": 1}"#, r#""inputs": {"n": 2, "__own": 1}"#),
            step("delete-replaced", "a", "", ""),
            step("delete-replaced", "b", "", ""),
            step("delete", "c", r#""retainOnDelete": true"#, ""),
            step("same", "d", "", r#""protect": true"#),
            step("same", "e", "", ""),
            step("update", "f", pin, pin),
            step("vaporize", "g", "", ""),
            step("update", "h", r#""inputs": {"u": "a:old"}"#, r#""inputs": {"u": "a:[secret]"}"#),
        ] {
            log.take(line.as_bytes());
        }
        let lines = log.changes().into_iter().map(|change| {
            let attributes = change.attributes().iter().map(|each| format!("; {each}"));
            format!("{change}{}", String::from_iter(attributes))
        });
        insta::assert_snapshot!(lines.collect::<Vec<_>>().join("\n"), @r#"
        replace a:b:C::a; n: 1 -> 2
        delete a:b:C::b
        forget a:b:C::c
        update a:b:C::d; options.protect: true
        update a:b:C::f; pin: (sensitive) -> (sensitive)
        replace a:b:C::g
        update a:b:C::h; u: (sensitive) -> "a:[secret]"
        "#);
    }

    #[test]
    fn no_debug_event_is_kept_even_in_part() {
        let (mut log, debug) =
            (Log::default(), br#"{"diagnosticEvent":{"message":"hunter2","severity":"debug"}}"#);
        (1..=debug.len()).for_each(|end| log.take(&debug[..end]));
        log.take(b"error: no stack\n");
        let kept: Vec<_> = log.messages.iter().map(|it| (&*it.text, it.is_error)).collect();
        assert_eq!(kept, [("no stack", true)]);
    }
}
