//! Planning a unit, and applying no more than that plan.

use std::collections::BTreeSet;
use std::sync::{Arc, Mutex};

use infrastate_cty::Value;
use serde::{Deserialize, Serialize};

use super::engine::Preview;
use super::events::Log;
use super::first_run::check_alone;
use super::place::{Pin, Standing};
use super::session::Session;
use super::stack::Stack;
use crate::program::{blocking, repeats, with_differences};
use crate::{Change, ChangeKind, Completion, Error, ErrorKind, Outputs, Request, Result, Secrets};

/// How often `up` runs for a program that declares more resources once it knows real values.
const MOST_ROUNDS: usize = 5;

/// Pulumi's own plan holds no code, so this is enough to tell whether a new preview is the same.
#[derive(Deserialize, Serialize)]
struct SavedPlan {
    basis: String,
    /// `None` if the program could not be previewed before its stack existed.
    digest: Option<String>,
    is_reviewed: bool,
}

/// What a preview hands to the update in the same operation.
struct Handover {
    stack: Stack,
    preview: Preview,
    /// Of the source, if a question is asked in between.
    fingerprint: Option<String>,
}

pub(super) async fn preview(session: Session, request: &Request) -> Result<Completion> {
    let pin = Pin::of(request);
    if pin.is_none() {
        check_alone(request, &session.target)?;
    }
    let mut stack = Stack::open(session, request).await?;
    stack.check_pending(request)?;
    let (place, now) = (stack.place(), stack.pin().describe());
    let placed = |kind, old: String, new: String| {
        Change::new(kind, "its stack").with_attribute("place", Some(old.into()), Some(new.into()))
    };
    // What the old stack had is left standing and made a second time, so that needs consent.
    let afresh = |old| placed(ChangeKind::Replace, old, format!("a new stack, {now}"));
    let mut changes = Vec::from_iter(match (stack.standing(request).await?, pin) {
        (Standing::Moved, Some(old)) => {
            Some(placed(ChangeKind::Update, old.describe(), now.clone()))
        }
        (Standing::Emptied, Some(old)) => Some(afresh(old.describe())),
        (Standing::Other, _) | (_, None) => stack.passed_over(request).await?.map(afresh),
        _ => None,
    });

    let (is_new, is_reviewed) = (stack.state.is_none(), !request.options().is_brief());
    let mut saved = SavedPlan { basis: stack.basis(), digest: None, is_reviewed };
    let mut log = Log::default();
    let previewed = match is_new {
        false => Some(stack.preview(request, &mut log).await?),
        // The update previews it, once the stack exists.
        true if !is_reviewed && changes.is_empty() => None,
        true => preview_new(&mut stack, request, &mut log).await?,
    };
    let mut completion =
        Completion::new().with_reads_of_other_states(log.reads_other_stacks || log.lacks_stack());
    match previewed {
        None => changes.push(Change::new(ChangeKind::Create, "its stack")),
        Some(preview) => {
            changes.extend(all_changes(&stack, &preview)?);
            completion = completion.with_outputs(marked(request, preview.outputs.clone()));
            saved.digest = Some(digest(&preview, is_reviewed));
            if !is_new && !is_reviewed {
                let is_asked = changes.iter().any(Change::is_destructive);
                let fingerprint = if is_asked { Some(fingerprint(&stack).await?) } else { None };
                let handover = Handover { stack, preview, fingerprint };
                completion.open = Some(Arc::new(Mutex::new(Some(handover))));
            }
        }
    }
    let saved = serde_json::to_vec(&saved).map_err(Error::failed)?;
    Ok(completion.with_changes(changes).with_place(place).with_saved_plan(saved))
}

/// `None` if the program needs its real backend.
async fn preview_new(
    stack: &mut Stack,
    request: &Request,
    log: &mut Log,
) -> Result<Option<Preview>> {
    if !stack.base.has_environment() {
        stack.pretend().await?;
        log.is_trial = true;
        match stack.preview(request, log).await {
            Err(_) if log.lacks_stack() => request.cancellation().check()?,
            previewed => return previewed.map(Some),
        }
    }
    let note = "it reads from its backend, so its resources are not known until its stack exists";
    request.reporter().message(note);
    Ok(None)
}

pub(super) async fn update(
    session: impl Future<Output = Result<Session>>,
    request: &Request,
    plan: &Completion,
) -> Result<Completion> {
    let saved = plan.saved_plan().and_then(|bytes| serde_json::from_slice(bytes).ok());
    let saved: SavedPlan = saved.ok_or_else(|| stale("it was not made by this runner"))?;
    let (mut stack, preview) = match take_handover(plan) {
        Some(Handover { stack, preview, fingerprint: None }) => (stack, Some(preview)),
        // Anything may have changed since.
        handover => {
            let mut stack = Stack::open(session.await?, request).await?;
            let is_same_stack =
                plan.place().is_some_and(|it| Pin::from_place(it) == Some(stack.pin()));
            if !is_same_stack || stack.basis() != saved.basis {
                return Err(stale("the stack or its configuration has changed since"));
            }
            stack.check_pending(request)?;
            match handover {
                Some(it) if it.fingerprint == Some(fingerprint(&stack).await?) => {
                    (it.stack, Some(it.preview))
                }
                _ if stack.state.is_none() => stack.create().await.map(|()| (stack, None))?,
                _ => (stack, None),
            }
        }
    };
    let mut changes = plan.changes().unwrap_or_default().to_vec();
    let preview = match preview {
        Some(preview) => preview,
        None => {
            let preview = stack.preview(request, &mut Log::default()).await?;
            match &saved.digest {
                Some(old) if *old == digest(&preview, saved.is_reviewed) => {}
                None if stack.is_empty() => changes = all_changes(&stack, &preview)?,
                _ => return Err(stale("its changes are no longer the same")),
            }
            preview
        }
    };

    // A run with no steps still records options that no event shows, but adoption writes nothing.
    let is_as_deployed = !request.has_run() || !request.differs_from_last_run();
    if !all_changes(&stack, &preview)?.is_empty() || stack.is_empty() || !is_as_deployed {
        changes.extend(apply(&mut stack, request, preview, saved.is_reviewed).await?);
    }
    let completion = Completion::new().with_outputs(marked(request, stack.outputs()?));
    let completion = completion.with_changes(changes).with_place(stack.place());
    Ok(completion.with_resource_hooks(stack.session.target.settings.run_program_on_destroy))
}

/// Returns the changes that `preview` did not list, none of which needs consent.
async fn apply(
    stack: &mut Stack,
    request: &Request,
    mut preview: Preview,
    is_reviewed: bool,
) -> Result<Vec<Change>> {
    let key = |change: &Change| (change.resource().to_owned(), change.kind());
    let mut listed: BTreeSet<_> = preview.changes.iter().map(key).collect();
    let (mut unlisted, mut done) = (Vec::new(), BTreeSet::new());
    for round in 1.. {
        // An empty stack has nothing to lose.
        let plan = (!stack.is_empty()).then(|| preview.plan.loosened(!is_reviewed));
        let mut log = Log::with_progress(request.reporter(), Some(preview.changes.len()));
        log.is_trial = plan.is_some() && !is_reviewed && round < MOST_ROUNDS;
        let Err(error) = stack.up(request, plan, &mut log).await else { break };
        if !log.has_left_plan() || error.kind() != ErrorKind::Failed {
            return Err(error);
        } else if !log.is_trial {
            return Err(stale(&error.to_string()));
        }

        stack.check_pending(request)?;
        done.extend(log.done);
        preview = stack.preview(request, &mut Log::default()).await?;
        for change in &preview.changes {
            let (name, kind) = key(change);
            // The second half of a replacement shows as a deletion.
            let is_half = kind == ChangeKind::Delete
                && done.contains(&name)
                && listed.contains(&(name.clone(), ChangeKind::Replace));
            let is_due = listed.contains(&(name.clone(), kind)) && !done.contains(&name);
            if change.is_destructive() && !is_half && !is_due {
                let why =
                    format!("it would now {change}, and was stopped before that; run it again");
                return Err(stale(&why));
            } else if !is_half && listed.insert((name, kind)) {
                unlisted.push(change.clone());
            }
        }
    }
    Ok(unlisted)
}

fn take_handover(plan: &Completion) -> Option<Handover> {
    plan.open.as_deref()?.downcast_ref::<Mutex<Option<Handover>>>()?.lock().ok()?.take()
}

async fn fingerprint(stack: &Stack) -> Result<String> {
    let target = stack.session.target.clone();
    blocking(move || target.fingerprint()).await
}

fn stale(why: &str) -> Error {
    Error::new(ErrorKind::StalePlan, format_args!("the plan is stale: {why}"))
}

/// The changes to resources, or those to outputs if there are no others.
fn all_changes(stack: &Stack, preview: &Preview) -> Result<Vec<Change>> {
    if !preview.changes.is_empty() {
        return Ok(preview.changes.clone());
    }
    let (old, new, none) = (stack.outputs()?, &preview.outputs, Value::null());
    let names: BTreeSet<_> = old.keys().chain(new.keys()).collect();
    let changes = names.into_iter().filter(|name| old.get(*name) != new.get(*name)).map(|name| {
        let kind = if old.contains_key(name) { ChangeKind::Update } else { ChangeKind::Create };
        let [old, new] = [&old, new].map(|side| side.get(name).unwrap_or(&none));
        with_differences(Change::new(kind, format!("output.{name}")), old, new, false)
    });
    Ok(changes.collect())
}

/// Only a plan that was reviewed is held to its values.
fn digest(preview: &Preview, has_values: bool) -> String {
    let bare = |change: &Change| Change::new(change.kind(), change.resource());
    let changes = preview.changes.iter().map(|it| if has_values { it.clone() } else { bare(it) });
    Completion::new().with_changes(changes).digest()
}

/// A program can read a secret as plain text, so a field that repeats one is marked here.
pub(super) fn marked(request: &Request, outputs: Outputs) -> Outputs {
    let secrets = Secrets::new();
    request.variables().values().for_each(|value| secrets.add_value(value));
    outputs.into_iter().map(|(name, value)| (name, mark(&value, &secrets))).collect()
}

fn mark(value: &Value, secrets: &Secrets) -> Value {
    let shell = value.rebuild(|_, _| Value::null());
    match value.is_sensitive() || repeats(&shell, secrets) {
        true => value.clone().sensitive(),
        false => value.rebuild(|_, part| mark(part, secrets)),
    }
}
