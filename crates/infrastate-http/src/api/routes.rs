//! The table of routes. No request is served that is not in it.

use axum::http::Method;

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
pub(super) struct Route {
    pub(super) path: &'static str,
    pub(super) methods: &'static [(&'static str, Operation)],
    pub(super) parameters: &'static [&'static str],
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

/// The method and the path of every route.
pub fn routes() -> impl Iterator<Item = (&'static str, &'static str)> {
    ROUTES.iter().flat_map(|route| route.methods.iter().map(|(method, _)| (*method, route.path)))
}

impl Route {
    /// The route for `path`, and the segments that stand for its names, still encoded.
    pub(super) fn find(path: &str) -> Option<(&'static Self, Vec<&str>)> {
        ROUTES.iter().find_map(|route| {
            let (mut segments, mut names) = (path.split('/'), Vec::new());
            for expected in route.path.split('/') {
                match segments.next()? {
                    segment if expected.starts_with('{') => names.push(segment),
                    segment if segment == expected => {}
                    _ => return None,
                }
            }
            segments.next().is_none().then_some((route, names))
        })
    }

    pub(super) fn operation(&self, method: &Method) -> Option<Operation> {
        let method = if method == Method::HEAD { "GET" } else { method.as_str() };
        self.methods.iter().find(|(name, _)| *name == method).map(|(_, operation)| *operation)
    }

    /// The value of an `Allow` header.
    pub(super) fn allowed_methods(&self) -> String {
        self.methods.iter().map(|(name, _)| *name).collect::<Vec<_>>().join(", ")
    }
}
