//! From a request to its authorization and its answer.

use axum::body::Body;
use axum::extract::Request;
use axum::http::StatusCode;
use axum::http::request::Parts;
use axum::response::{IntoResponse, Response};
use infrastate_cty::{Path, Value};
use infrastate_http::Action;
use infrastate_http::routes::{self as http, Matched, Parameters, Refusal};
use infrastate_storage::task::compute;
use serde::Serialize;
use serde::de::DeserializeOwned;
use tracing::Instrument;
use uuid::Uuid;

use super::table::{Operation, Route, TABLE};
use super::{InstanceApi, openapi, state};
use crate::{
    DeleteOptions, Error, ErrorKind, Manager, PageOptions, TaskCreate, Unlock, ViewOptions,
    configuration,
};

/// Room for the white space in a configuration of the largest size.
const LARGEST_BODY: u64 = 2 * configuration::LARGEST as u64;

type Answer<T = Response> = Result<T, Refusal>;

/// A request whose route, tenant and instance are known.
pub(super) struct Call<'a> {
    pub(super) api: &'a InstanceApi,
    pub(super) manager: Manager,
    /// For a route that names no instance, the ID that a new one gets.
    pub(super) id: Uuid,
    pub(super) head: Parts,
    route: &'static Route,
    task_id: Option<u64>,
    parameters: Parameters,
}

pub(super) async fn answer(api: InstanceApi, request: Request) -> Response {
    let (head, body) = request.into_parts();
    let found = match TABLE.find(&head.method, head.uri.path()) {
        Ok(Some(found)) => found,
        // Not 404, which would tell a client with a mistyped address that it has no state yet.
        Ok(None) => {
            return Refusal::bad_request("no such route; see /instances/openapi.json")
                .into_response();
        }
        Err(refusal) => return refusal.into_response(),
    };
    let span = tracing::info_span!("request", method = %head.method, path = found.path);
    let answer = async { Call::new(&api, &found, head)?.answer(body).await };
    let answer = answer.instrument(span.clone()).await;
    if let Err(refusal) = &answer {
        tracing::info!(parent: &span, status = refusal.status().as_u16(), "refused: {refusal}");
    }
    answer.into_response()
}

impl<'a> Call<'a> {
    fn new(api: &'a InstanceApi, found: &Matched<&'static Route>, head: Parts) -> Answer<Self> {
        let route = found.value;
        let parameters = http::parameters(&api.states, &head, route.parameters)?;
        let mut manager = api.manager.clone();
        if let Some(tenant) = parameters.get("tenant") {
            manager = manager.with_tenant(tenant)?;
        }
        let id = match found.segment("id") {
            Some(text) => text.parse().map_err(|_| Error::invalid("id", "expected a UUID"))?,
            None => Uuid::new_v4(),
        };
        let task_id = found.segment("task_id").and_then(|text| text.parse().ok());
        Ok(Self { api, manager, id, head, route, task_id, parameters })
    }

    async fn answer(mut self, body: Body) -> Answer {
        if self.route.operation != Operation::State {
            self.authorize().await?;
        }
        let (manager, id) = (&self.manager, self.id);
        let view = ViewOptions::new().with_sensitive(self.parameters.flag("sensitive")?);
        match self.route.operation {
            Operation::State => state::answer(self, body).await,
            Operation::Describe => self.json(&openapi::document()),
            Operation::List => self.list().await,
            Operation::Create => self.json(&manager.create_as(id, self.read(body).await?).await?),
            Operation::Get => self.json(&manager.get_with(id, view).await?),
            Operation::Update => self.json(&manager.update(id, self.read(body).await?).await?),
            Operation::Delete => {
                let options = DeleteOptions::new().with_force(self.parameters.flag("force")?);
                manager.delete(id, options).await?;
                Ok(StatusCode::NO_CONTENT.into_response())
            }
            Operation::Unlock => {
                manager.unlock(id, &self.read::<Unlock>(body).await?.lock_id).await?;
                Ok(StatusCode::NO_CONTENT.into_response())
            }
            Operation::StartTask => {
                self.json(&manager.start(id, self.read::<TaskCreate>(body).await?).await?)
            }
            Operation::GetTask => self.json(&manager.task(id, self.task_id()?).await?),
            Operation::CancelTask => self.json(&manager.cancel(id, self.task_id()?).await?),
            Operation::GetLog => {
                let offset = self.parameters.typed("offset", "a number of bytes")?;
                self.json(&manager.log(id, self.task_id()?, offset.unwrap_or(0)).await?)
            }
            Operation::GetPlan => self.json(&manager.plan(id, self.task_id()?, view).await?),
        }
    }

    /// Runs before the body is read and before the storage is touched.
    async fn authorize(&mut self) -> Answer<()> {
        if self.route.action == Action::List {
            let tenant = self.manager.tenant.as_deref();
            return http::authorize_listing(&self.api.states, &self.head, tenant).await;
        }
        let operator = self.require(self.route.action).await?;
        if self.parameters.flag("sensitive")? {
            self.require(Action::Run).await?;
        }
        self.manager = operator.into_iter().fold(self.manager.clone(), Manager::with_operator);
        Ok(())
    }

    pub(super) async fn require(&self, action: Action) -> Answer<Option<String>> {
        let key = self.manager.place(self.id)?.state;
        http::authorize(&self.api.states, &self.head, action, &key).await
    }

    async fn list(&self) -> Answer {
        let (after, limit) = (
            self.parameters.typed("after", "the `next` of a page")?,
            self.parameters.typed("limit", "a number")?,
        );
        let options = after.into_iter().fold(PageOptions::new(), PageOptions::with_after);
        let options = limit.into_iter().fold(options, PageOptions::with_limit);
        let mut allowed = Vec::new();
        for id in self.manager.ids(&options).await? {
            let key = self.manager.place(id)?.state;
            if allowed.len() > options.limit {
                break;
            } else if http::may(&self.api.states, &self.head, Action::Read, &key).await? {
                allowed.push(id);
            }
        }
        self.json(&self.manager.page(&allowed, &options).await?)
    }

    fn task_id(&self) -> Answer<u64> {
        Ok(self.task_id.ok_or_else(|| Error::invalid("task_id", "expected a number"))?)
    }

    async fn read<T: DeserializeOwned + Send + 'static>(&self, body: Body) -> Answer<T> {
        let bytes = http::read_body(&self.api.states, &self.head, body, LARGEST_BODY).await?;
        Ok(compute(bytes.len() as u64, move || Ok(parse(&bytes))).await??)
    }

    fn json(&self, answer: &impl Serialize) -> Answer {
        http::json(StatusCode::from_u16(self.route.status).map_err(Refusal::internal)?, answer)
    }
}

fn parse<T: DeserializeOwned>(bytes: &[u8]) -> crate::Result<T> {
    let body = Value::from_json(bytes).map_err(|cause| Error::invalid("body", cause))?;
    if body.as_entries().is_none() {
        return Err(Error::invalid("body", "expected a JSON object"));
    }
    // The mark keeps a password of the wrong type out of the message.
    let body = body.sensitive_at(&Path::new().join("password"));
    body.deserialize_into().map_err(|cause| match cause.path() {
        path if path.is_empty() => Error::invalid("body", cause.message()),
        path => Error::invalid(path, cause.message()),
    })
}

/// The answer that the routes give for an error of the manager.
impl From<Error> for Refusal {
    fn from(error: Error) -> Self {
        let (status, code) = match (error.kind(), error.storage_error()) {
            (ErrorKind::InvalidInput, _) => (StatusCode::BAD_REQUEST, "bad-request"),
            (ErrorKind::NotFound, _) => (StatusCode::NOT_FOUND, "not-found"),
            (ErrorKind::Busy, _) => (StatusCode::CONFLICT, "busy"),
            (ErrorKind::StateLocked, _) => (StatusCode::CONFLICT, "state-locked"),
            (ErrorKind::StalePlan, _) => (StatusCode::CONFLICT, "stale-plan"),
            (ErrorKind::HasResources, _) => (StatusCode::CONFLICT, "has-resources"),
            (ErrorKind::TaskEnded, _) => (StatusCode::CONFLICT, "task-ended"),
            (ErrorKind::Unavailable, _) => (StatusCode::SERVICE_UNAVAILABLE, "unavailable"),
            (_, Some(cause)) if cause.holder().is_some() => (StatusCode::CONFLICT, "busy"),
            (_, Some(cause)) => return cause.clone().into(),
            (_, None) => return Self::internal(error),
        };
        Self::new(status, code, error.to_string())
    }
}
