//! The facts in a `stack export` that only the runner needs.

use infrastate_model::pulumi::Checkpoint;
use serde::Deserialize;

#[derive(Deserialize)]
struct Export {
    deployment: Deployment,
}

#[derive(Deserialize)]
struct Deployment {
    secrets_providers: Option<Provider>,
    resources: Option<Vec<Times>>,
}

#[derive(Deserialize)]
struct Provider {
    state: Option<CloudKey>,
}

#[derive(Deserialize)]
struct CloudKey {
    url: Option<String>,
    encryptedkey: Option<String>,
}

#[derive(Deserialize)]
struct Times {
    created: Option<String>,
}

fn deployment(state: &Checkpoint) -> Option<Deployment> {
    Some(serde_json::from_slice::<Export>(state.bytes()).ok()?.deployment)
}

/// A checkpoint has no lineage, but the time when its root was made stays through a rename or a copy.
/// A root that is too old to have one goes by its URN. Part of the stored format.
pub(super) fn lineage(state: &Checkpoint) -> Option<String> {
    let all = state.resources();
    let root = all.iter().position(|it| it.is_stack()).unwrap_or(0);
    let created = deployment(state).and_then(|it| it.resources?.into_iter().nth(root)?.created);
    created.or_else(|| Some(all.get(root)?.urn().to_string()))
}

/// The URL and the encrypted data key of a cloud's secrets provider.
pub(super) fn cloud_key(state: &Checkpoint) -> Option<(String, String)> {
    state.secrets_provider().filter(|kind| *kind == "cloud")?;
    let key = deployment(state)?.secrets_providers?.state?;
    key.url.zip(key.encryptedkey)
}
