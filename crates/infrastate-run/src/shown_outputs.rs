//! What a `state` unit gets from a server whose token may read only outputs.

use infrastate_model::tofu::Outputs;
use infrastate_storage::{self as storage, Key, StateStorage};

use crate::{Error, Request, Result};

/// The outputs at `key`, whose state was withheld with `refusal`.
///
/// The sensitive ones are missing, and must not pass for absent. So the unit has to declare what it
/// wants, and all of that has to be there.
pub(crate) async fn read(
    storage: &dyn StateStorage,
    key: &Key,
    request: &Request,
    refusal: storage::Error,
) -> Result<Outputs> {
    let Ok(Some(shown)) = storage.read_outputs(key).await else { return Err(refusal.into()) };
    let is_missing = |name: &&String| shown.outputs().get(name).is_none();
    let fault = match request.declared_outputs().map(|names| names.iter().find(is_missing)) {
        Some(None) => return Ok(shown.outputs().clone()),
        Some(Some(name)) => format!("{name:?} is not among the outputs that are not sensitive"),
        None => "to use the outputs that are not sensitive, declare them in `outputs`".to_owned(),
    };
    Err(Error::failed(format_args!("{refusal}; {fault}")))
}
