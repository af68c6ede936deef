//! A worker deployment's CEL and webhook rules, and what passes both but cannot work.
//!
//! Some rules moved from the webhook into CEL, which reports on the object that carries the rule.
//! So the old kind and the new one name different fields for the same fault.

use crate::define::{Node, Report, check_pod_template, quoted};
use crate::manifest::GoDuration;

use crate::temporal::migrate::warn_of_old_kind;

const LONGEST_NAME: usize = 63;
const SHORTEST_PAUSE: GoDuration = GoDuration::from_secs(30);
const PAUSE_HINT: &str = "write a pause of 30s or more, like 90s or 1h30m; a day is 24h";
const STEPS_HINT: &str =
    "add a step such as {rampPercentage: 10, pauseDuration: 5m}, or use AllAtOnce";
const SOURCE_HINT: &str = "set either configMapKeyRef or secretKeyRef";

pub(super) fn check(root: &Node<'_>, report: &mut Report) {
    check_both(root, report);
    let rollout = root.at("spec.rollout");
    if lacks_steps(&rollout) {
        report.error(&rollout, "Progressive needs at least one step", STEPS_HINT);
    }
    for step in rollout.get("steps").items() {
        let pause = step.get("pauseDuration");
        let Some(text) = pause.as_str() else { continue };
        let problem = match pause.as_duration() {
            None => "is not a Go duration",
            Some(pause) if pause < SHORTEST_PAUSE => "is too short",
            Some(_) => continue,
        };
        report.error(&step, format!("pauseDuration {} {problem}", quoted(text)), PAUSE_HINT);
    }
    if lacks_one_source(&rollout.at("gate.inputFrom")) {
        report.error(&rollout, "gate.inputFrom needs exactly one source", SOURCE_HINT);
    }
}

pub(super) fn check_old(root: &Node<'_>, report: &mut Report) {
    check_both(root, report);
    warn_of_old_kind(root, "WorkerDeployment", report);
    let rollout = root.at("spec.rollout");
    if lacks_steps(&rollout) {
        report.error(&rollout.get("steps"), "Progressive needs at least one step", STEPS_HINT);
    }
    for step in rollout.get("steps").items().filter(|_| is_progressive(&rollout)) {
        let pause = step.get("pauseDuration");
        if let Some(short) = pause.as_duration().filter(|pause| *pause < SHORTEST_PAUSE) {
            report.error(&pause, format!("{short} is too short"), PAUSE_HINT);
        }
    }
    let input_from = rollout.at("gate.inputFrom");
    if lacks_one_source(&input_from) {
        report.error(&input_from, "needs exactly one source", SOURCE_HINT);
    }
}

fn check_both(root: &Node<'_>, report: &mut Report) {
    check_name(&root.at("metadata.name"), report);
    let spec = root.get("spec");
    if !spec.is_set() {
        report.warning(&spec, "is missing, so no worker runs", "add `spec`");
    }
    check_steps(&spec.get("rollout"), report);
    check_gate(&spec.at("rollout.gate"), report);
    check_template(&spec.get("template"), report);
    for count in ["replicas", "minReadySeconds"].map(|name| spec.get(name)) {
        if count.as_i64().is_some_and(|count| count < 0) {
            report.warning(&count, "is negative, so no Deployment can be created", "use 0 or more");
        }
    }
    for delay in ["sunset.scaledownDelay", "sunset.deleteDelay"].map(|name| spec.at(name)) {
        if delay.as_duration().is_some_and(|delay| delay.as_nanos() < 0) {
            report.warning(&delay, "is negative, so versions are retired early", "use 0s or more");
        }
    }
}

fn check_name(name: &Node<'_>, report: &mut Report) {
    let text = name.as_str().unwrap_or_default();
    let length = text.chars().count();
    if length > LONGEST_NAME {
        let hint = format!("use at most {LONGEST_NAME}");
        report.error(name, format!("{length} characters are too many"), hint);
    }
    if text.contains('.') {
        let message = "Temporal refuses a deployment name with a dot, so no version can register";
        report.warning(name, message, "use `-` in place of `.`");
    }
}

fn check_steps(rollout: &Node<'_>, report: &mut Report) {
    let steps = rollout.get("steps");
    if let Some(strategy @ ("Manual" | "AllAtOnce")) = rollout.get("strategy").as_str()
        && steps.items().next().is_some()
    {
        let hint = "remove them, or use the strategy Progressive";
        report.warning(&steps, format!("are not used by the strategy {strategy}"), hint);
    }
    let mut previous = None;
    for step in steps.items().filter(|_| is_progressive(rollout)) {
        let field = step.get("rampPercentage");
        // The schema reports one that is out of range.
        let percentage = field.as_i64().filter(|percentage| (1..100).contains(percentage));
        if let Some((before, this)) = previous.zip(percentage).filter(|(a, b)| b <= a) {
            let message = format!("{this} is not above the {before} of the step before");
            report.error(&field, message, "raise the percentage with each step");
        }
        previous = percentage;
    }
}

fn check_gate(gate: &Node<'_>, report: &mut Report) {
    if gate.get("input").is_set() && gate.get("inputFrom").is_set() {
        report.error(gate, "has both input and inputFrom", "keep one of them");
    }
    let workflow_type = gate.get("workflowType");
    if workflow_type.as_str() == Some("") {
        report.warning(&workflow_type, "is empty, so the gate never passes", "name a workflow");
    }
    for source in ["inputFrom.configMapKeyRef", "inputFrom.secretKeyRef"].map(|it| gate.at(it)) {
        crate::temporal::connection::warn_if_unnamed(&source, report);
    }
}

fn check_template(template: &Node<'_>, report: &mut Report) {
    check_pod_template(template, report);
    let spec = template.get("spec");
    let containers = spec.get("containers");
    let is_empty = containers.value().as_array().is_some_and(Vec::is_empty);
    if is_empty || (template.is_object() && !spec.is_set()) {
        let hint = "list the worker under `spec.containers` of the template";
        report.warning(template, "has no containers, so no Deployment can be created", hint);
    }
    for container in containers.items().filter(Node::is_object) {
        let image = container.get("image");
        if !image.is_filled() {
            report.warning(&image, "is missing, so no pod can be created", "name an image");
        }
    }
    let policy = spec.get("restartPolicy");
    if policy.text().is_some_and(|policy| policy != "Always") {
        report.warning(&policy, "must be Always in a Deployment's pods", "remove it");
    }
}

fn is_progressive(rollout: &Node<'_>) -> bool {
    rollout.get("strategy").as_str() == Some("Progressive")
}

fn lacks_steps(rollout: &Node<'_>) -> bool {
    is_progressive(rollout) && !rollout.get("steps").is_filled()
}

fn lacks_one_source(input_from: &Node<'_>) -> bool {
    let has = |name| input_from.get(name).is_set();
    input_from.is_object() && has("configMapKeyRef") == has("secretKeyRef")
}
