//! The table of routes. The router, the checks and the OpenAPI document are all made from it.

use std::sync::LazyLock;

use infrastate_http::Action;
use infrastate_http::routes::RouteTable;
use schemars::{JsonSchema, Schema, SchemaGenerator};

use crate::{
    InstanceCreate, InstanceDetail, InstancePage, InstanceUpdate, Task, TaskCreate, TaskLog, Unlock,
};

#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub(super) enum Operation {
    Describe,
    List,
    Create,
    Get,
    Update,
    Delete,
    Unlock,
    StartTask,
    GetTask,
    CancelTask,
    GetLog,
    GetPlan,
    /// The `http` backend protocol.
    State,
}

pub(super) type SchemaOf = fn(&mut SchemaGenerator) -> Schema;

pub(super) struct Route {
    pub(super) method: &'static str,
    pub(super) path: &'static str,
    pub(super) operation: Operation,
    pub(super) action: Action,
    pub(super) summary: &'static str,
    pub(super) parameters: &'static [&'static str],
    pub(super) request: Option<SchemaOf>,
    pub(super) status: u16,
    pub(super) response: Option<SchemaOf>,
}

type Object = serde_json::Map<String, serde_json::Value>;

pub(super) const ROUTES: &[Route] = {
    use Action::{List, Read, Run};
    use Operation as Op;
    const STATE: &str = "/instances/{id}/state";
    const LOCK: &str = "/instances/{id}/state/lock";
    &[
        Route::new("GET", "/instances/openapi.json", Op::Describe, List, "Get this document")
            .gives::<Object>(200),
        Route::new("GET", "/instances", Op::List, List, "List instances, in order of ID")
            .with(&["tenant", "after", "limit"])
            .gives::<InstancePage>(200),
        Route::new("POST", "/instances", Op::Create, Run, "Create an instance")
            .takes::<InstanceCreate>()
            .gives::<InstanceDetail>(201),
        Route::new("GET", "/instances/{id}", Op::Get, Read, "Get an instance")
            .with(&["tenant", "sensitive"])
            .gives::<InstanceDetail>(200),
        Route::new("PATCH", "/instances/{id}", Op::Update, Run, "Change an instance")
            .takes::<InstanceUpdate>()
            .gives::<InstanceDetail>(200),
        Route::new("DELETE", "/instances/{id}", Op::Delete, Run, "Delete an instance")
            .with(&["tenant", "force"]),
        Route::new("POST", "/instances/{id}/unlock", Op::Unlock, Run, "Release the state's lock")
            .takes::<Unlock>(),
        Route::new("POST", "/instances/{id}/tasks", Op::StartTask, Run, "Start a task")
            .takes::<TaskCreate>()
            .gives::<Task>(202),
        Route::new("GET", "/instances/{id}/tasks/{task_id}", Op::GetTask, Read, "Get a task")
            .gives::<Task>(200),
        Route::new("POST", "/instances/{id}/tasks/{task_id}/cancel", Op::CancelTask, Run, "Cancel")
            .gives::<Task>(202),
        Route::new("GET", "/instances/{id}/tasks/{task_id}/log", Op::GetLog, Read, "Get a log")
            .with(&["tenant", "offset"])
            .gives::<TaskLog>(200),
        Route::new("GET", "/instances/{id}/tasks/{task_id}/plan", Op::GetPlan, Read, "Get a plan")
            .with(&["tenant", "sensitive"])
            .gives::<Object>(200),
        Route::of_state("GET", STATE, "Read the state. LOCK and UNLOCK work here too")
            .gives::<Object>(200),
        Route::of_state("POST", STATE, "Write the state").takes::<Object>(),
        Route::of_state("POST", LOCK, "Lock the state").takes::<Object>(),
        Route::of_state("DELETE", LOCK, "Unlock the state"),
    ]
};

pub(super) static TABLE: LazyLock<RouteTable<&Route>> = LazyLock::new(|| {
    RouteTable::new(ROUTES.iter().map(|route| {
        // The protocol has methods that OpenAPI cannot name, and checks them itself.
        let method = if route.operation == Operation::State { "*" } else { route.method };
        (method, route.path, route)
    }))
});

impl Route {
    const fn new(
        method: &'static str,
        path: &'static str,
        operation: Operation,
        action: Action,
        summary: &'static str,
    ) -> Self {
        let (parameters, request, response) = (&["tenant"], None, None);
        Self {
            method,
            path,
            operation,
            action,
            summary,
            parameters,
            request,
            status: 204,
            response,
        }
    }

    const fn of_state(method: &'static str, path: &'static str, summary: &'static str) -> Self {
        let route = Self::new(method, path, Operation::State, Action::Run, summary);
        Self { status: 200, ..route.with(&["tenant", "ID"]) }
    }

    const fn with(self, parameters: &'static [&'static str]) -> Self {
        Self { parameters, ..self }
    }

    const fn takes<T: JsonSchema>(self) -> Self {
        Self { request: Some(SchemaGenerator::subschema_for::<T>), ..self }
    }

    const fn gives<T: JsonSchema>(self, status: u16) -> Self {
        Self { status, response: Some(SchemaGenerator::subschema_for::<T>), ..self }
    }
}
