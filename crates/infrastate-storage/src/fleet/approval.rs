//! Asking the destination's layers about a whole history before any of it is written.
//!
//! A layer that refuses one revision may also refuse the latest revision and a removal. A copy that
//! found this out halfway could not leave the destination either current or empty.

use super::plan::Plan;
use super::task::Side;
use crate::layer::{Layer, Proposal};
use crate::{Bytes, Document, Error, ErrorKind, Key, Result, Revision, WriteOptions};

/// Fails if a layer of `target` would refuse a step of `plan`, written with its `options`.
pub(super) async fn approve_history(
    plan: &Plan,
    source: Side<'_>,
    target: Side<'_>,
    options: impl Fn(&Revision) -> WriteOptions,
) -> Result<()> {
    let [_, .., last] = &plan.steps[..] else { return Ok(()) };
    if target.storage.outer_layer().is_none() {
        return Ok(());
    }
    let mut before = Before::Stored;
    for step in &plan.steps {
        let bytes = match plan.bytes(source, step).await {
            // The replay leaves such a revision out, or fails if it is the latest.
            Err(error) if error.kind() == ErrorKind::Damaged => continue,
            bytes => bytes?,
        };
        if let Err(refusal) = ask(target, &before, bytes.as_ref(), &options(step)).await {
            let latest = plan.latest_bytes();
            let takes_latest = latest.is_some()
                && ask(target, &Before::Stored, latest.as_ref(), &options(last)).await.is_ok();
            return Err(explained(refusal, target.key, step, takes_latest));
        }
        before = Before::Step(bytes.map(|bytes| Box::new(Document::new(bytes, step.clone()))));
    }
    Ok(())
}

/// What a step replaces.
enum Before {
    /// What the destination holds now.
    Stored,
    /// What the previous step leaves.
    Step(Option<Box<Document>>),
}

async fn ask(
    target: Side<'_>,
    before: &Before,
    new: Option<&Bytes>,
    options: &WriteOptions,
) -> Result<()> {
    let mut next: Option<&dyn Layer> = target.storage.outer_layer();
    while let Some(layer) = next {
        let mut proposal = Proposal::of_change(layer, target.key, new, options);
        if let Before::Step(old) = before {
            proposal = proposal.with_old(old.as_deref().cloned());
        }
        layer.check_write(&proposal).await?;
        next = layer.inner().outer_layer();
    }
    Ok(())
}

fn explained(refusal: Error, key: &Key, step: &Revision, takes_latest: bool) -> Error {
    let number = step.number().unwrap_or_default();
    let context = format!(
        "nothing was copied, because the destination refuses the source's revision {number}"
    );
    let refusal = refusal.with_context(&context).with_key(key);
    match takes_latest {
        true => refusal.with_advice("copy without the history to write only the latest revision"),
        false => refusal,
    }
}
