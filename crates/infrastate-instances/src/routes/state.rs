//! An instance's state, for its owner's own tofu.

use axum::body::Body;
use axum::extract::Request;
use axum::http::{StatusCode, Uri};
use axum::response::Response;
use infrastate_http::routes::{Refusal, serve_state};
use infrastate_http::{AccessRequest, Action, Authorizer, Decision, async_trait};

use super::call::Call;
use crate::{ErrorKind, Manager};

const OPERATOR: &str = "owner";

/// Admits a token that may run the instance, or else the instance's password.
struct Gate {
    manager: Manager,
    /// What the routes' authorizer says.
    by_token: Decision,
    password_hash: Option<String>,
}

pub(super) async fn answer(call: Call<'_>, body: Body) -> Result<Response, Refusal> {
    let by_token = match call.require(Action::Run).await.map_err(|refusal| refusal.status()) {
        Ok(operator) => operator.map_or(Decision::Allow, Decision::AllowAs),
        Err(StatusCode::FORBIDDEN) => Decision::Forbidden,
        Err(StatusCode::UNAUTHORIZED) => Decision::Unauthenticated,
        Err(_) => Decision::Unavailable,
    };
    let Call { api, manager, id, mut head, .. } = call;
    let place = manager.place(id)?;
    let password_hash = match place.read().await {
        Ok((record, _)) => record.password_hash,
        Err(error) if error.kind() != ErrorKind::NotFound => return Err(error.into()),
        // A client takes 404 for an empty state, and would make every resource again.
        Err(error) if is_allowed(&by_token) => {
            return Err(Refusal::from(error).with_status(StatusCode::GONE));
        }
        Err(_) => None,
    };
    head.uri = without_tenant(&head.uri)?;
    let gate = Gate { manager, by_token, password_hash };
    Ok(serve_state(&api.states, &place.state, &gate, Request::from_parts(head, body)).await)
}

fn is_allowed(decision: &Decision) -> bool {
    matches!(decision, Decision::Allow | Decision::AllowAs(_))
}

/// The key has the tenant by now, and the protocol for one key takes only the lock's ID.
fn without_tenant(uri: &Uri) -> Result<Uri, Refusal> {
    let pairs = uri.query().unwrap_or_default().split('&');
    let rest: Vec<&str> = pairs.filter(|pair| !pair.starts_with("tenant=")).collect();
    format!("{}?{}", uri.path(), rest.join("&")).parse().map_err(Refusal::internal)
}

#[async_trait]
impl Authorizer for Gate {
    async fn authorize(&self, request: &AccessRequest<'_>) -> Decision {
        let decision = match (&self.password_hash, request.credentials()) {
            (Some(hash), Some(sent)) if !is_allowed(&self.by_token) => {
                match self.manager.shared.passwords.matches(hash, sent.secret()).await {
                    Ok(true) => Decision::AllowAs(OPERATOR.to_owned()),
                    Ok(false) => self.by_token.clone(),
                    Err(error) => {
                        tracing::warn!("cannot check a password: {error}");
                        Decision::Unavailable
                    }
                }
            }
            _ => self.by_token.clone(),
        };
        // A state goes only with its instance, whose deletion looks for resources first.
        match request.action() {
            Action::Remove if is_allowed(&decision) => Decision::Forbidden,
            _ => decision,
        }
    }
}
