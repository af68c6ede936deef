//! The outputs of a Pulumi stack that a `state` unit reads.

use std::collections::BTreeMap;

use infrastate_cty::Value;
use infrastate_model::pulumi::Checkpoint;
use infrastate_storage::Bytes;
use infrastate_storage::encryption::Encryption;
use infrastate_storage::task::compute;

use crate::{Error, Request, Result};

const ADVICE: &str = "; give it as args: {passphrase: {secret: {env: VARIABLE}}}, or on the command \
                      line in $PULUMI_CONFIG_PASSPHRASE or $INFRASTATE_PASSPHRASE";

/// The outputs of `state`, or `None` if it is no checkpoint. A secret is opened only if an output
/// that the unit declares holds one. The other sealed outputs are left out.
pub(crate) async fn read(
    request: &Request,
    state: &Bytes,
    encryption: &Encryption,
) -> Result<Option<BTreeMap<String, Value>>> {
    let Ok(mut checkpoint) = parse(state.clone()).await else { return Ok(None) };
    if wanted_but_sealed(request, &checkpoint).is_some() {
        checkpoint = parse(encryption.open_secrets(state.clone()).await?).await?;
    }
    if let Some(name) = wanted_but_sealed(request, &checkpoint) {
        let why = checkpoint.why_sealed(format_args!("what the output {name:?} holds"));
        let advice = if checkpoint.salt().is_some() { ADVICE } else { "" };
        return Err(Error::failed(format_args!("{why}{advice}")));
    }
    let mut outputs = checkpoint.readable_outputs().to_map();
    outputs.retain(|_, value| !value.contains_unknown());
    Ok(Some(outputs))
}

async fn parse(state: Bytes) -> Result<Checkpoint> {
    Ok(compute(state.len() as u64, move || Ok(Checkpoint::from_bytes(state))).await??)
}

fn wanted_but_sealed<'a>(request: &Request, checkpoint: &'a Checkpoint) -> Option<&'a str> {
    let outputs = checkpoint.readable_outputs().iter();
    let mut sealed = outputs.filter(|(_, it)| it.is_sensitive() && it.value().contains_unknown());
    sealed.find(|(name, _)| request.wants_output(name)).map(|(name, _)| name)
}
