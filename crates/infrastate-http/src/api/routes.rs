//! The table of routes. No request is served that is not in it.

use std::sync::LazyLock;

use crate::wire::table::RouteTable;

/// What a route does.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub(super) enum Operation {
    Health,
    List,
    OnState(StateOperation),
}

/// What a route does to the one state that it names.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub(super) enum StateOperation {
    Read,
    Write,
    Remove,
    Lock,
    Unlock,
    Holder,
    History,
    Revision,
    Outputs,
    OutputsAsState,
}

pub(super) const STATE: &str = "/states/{project}/{stack}";
pub(super) const LOCK: &str = "/states/{project}/{stack}/lock";

#[derive(Debug)]
struct Route {
    path: &'static str,
    methods: &'static [(&'static str, Operation)],
    parameters: &'static [&'static str],
}

const ROUTES: &[Route] = {
    use Operation::{Health, List, OnState};
    use StateOperation::*;
    &[
        Route { path: "/health", methods: &[("GET", Health)], parameters: &[] },
        Route {
            path: "/states",
            methods: &[("GET", List)],
            parameters: &["tenant", "cluster", "project"],
        },
        Route {
            path: STATE,
            methods: &[
                ("GET", OnState(Read)),
                ("POST", OnState(Write)),
                ("PUT", OnState(Write)),
                ("DELETE", OnState(Remove)),
                ("LOCK", OnState(Lock)),
                ("UNLOCK", OnState(Unlock)),
            ],
            parameters: &["tenant", "cluster", "ID"],
        },
        // No GET here: a proxy's redirect turns a lock into one, and a 200 would pass for the lock.
        Route {
            path: LOCK,
            methods: &[
                ("POST", OnState(Lock)),
                ("DELETE", OnState(Unlock)),
                ("LOCK", OnState(Lock)),
                ("UNLOCK", OnState(Unlock)),
            ],
            parameters: &["tenant", "cluster", "ID"],
        },
        Route {
            path: "/states/{project}/{stack}/holder",
            methods: &[("GET", OnState(Holder))],
            parameters: &["tenant", "cluster"],
        },
        Route {
            path: "/states/{project}/{stack}/history",
            methods: &[("GET", OnState(History))],
            parameters: &["tenant", "cluster", "limit", "before"],
        },
        Route {
            path: "/states/{project}/{stack}/history/{revision}",
            methods: &[("GET", OnState(Revision))],
            parameters: &["tenant", "cluster"],
        },
        Route {
            path: "/states/{project}/{stack}/outputs",
            methods: &[("GET", OnState(Outputs))],
            parameters: &["tenant", "cluster", "sensitive"],
        },
        Route {
            path: "/states/{project}/{stack}/outputs.tfstate",
            methods: &[("GET", OnState(OutputsAsState))],
            parameters: &["tenant", "cluster", "sensitive"],
        },
    ]
};

/// What a request does, and the parameters that it may have.
pub(super) type Target = (Operation, &'static [&'static str]);

pub(super) static TABLE: LazyLock<RouteTable<Target>> = LazyLock::new(|| RouteTable::new(all()));

pub(super) fn all() -> impl Iterator<Item = (&'static str, &'static str, Target)> {
    ROUTES.iter().flat_map(|route| {
        let methods = route.methods.iter();
        methods.map(|&(method, operation)| (method, route.path, (operation, route.parameters)))
    })
}
