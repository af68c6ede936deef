//! Finding the route that a request is for.

use std::collections::BTreeMap;

use axum::http::Method;

use super::refusal::Refusal;

/// Finds a value of yours, such as the operation to run, by a request's method and path.
///
/// ```
/// # #[cfg(feature = "axum-08")] {
/// use axum::http::Method;
/// use infrastate_http::routes::RouteTable;
///
/// let table = RouteTable::new([("GET", "/notes/{id}", "read"), ("PUT", "/notes/{id}", "write")]);
/// let found = table.find(&Method::HEAD, "/notes/7").unwrap().unwrap();
/// assert_eq!((found.value, found.segment("id")), ("read", Some("7")));
/// assert_eq!(table.find(&Method::POST, "/notes/7").unwrap_err().status(), 405);
/// # }
/// ```
#[derive(Debug)]
pub struct RouteTable<T>(matchit::Router<Methods<T>>);

/// The routes that share one path.
#[derive(Debug)]
struct Methods<T> {
    path: &'static str,
    values: Vec<(&'static str, T)>,
}

/// The route that a request is for.
#[derive(Debug)]
#[non_exhaustive]
pub struct Matched<T> {
    /// The value that the table has for the route.
    pub value: T,
    /// The path as the table has it, such as `/notes/{id}`. Unlike the request's, it is safe to log.
    pub path: &'static str,
    segments: Vec<(String, String)>,
}

impl<T: Copy> RouteTable<T> {
    /// A table of routes, each a method, a path and a value.
    ///
    /// `{name}` in a path stands for one segment. The method `*` stands for every method.
    ///
    /// # Panics
    ///
    /// If a path is malformed, or two paths differ only in their names.
    pub fn new(routes: impl IntoIterator<Item = (&'static str, &'static str, T)>) -> Self {
        let mut by_path: BTreeMap<_, Vec<_>> = BTreeMap::new();
        for (method, path, value) in routes {
            by_path.entry(path).or_default().push((method, value));
        }
        let mut router = matchit::Router::new();
        for (path, values) in by_path {
            if let Err(cause) = router.insert(path, Methods { path, values }) {
                panic!("cannot add the route {path}: {cause}");
            }
        }
        Self(router)
    }

    /// The route for a request, or `None` if no route has its `path`. `HEAD` counts as `GET`.
    ///
    /// Refuses with 405 and an `Allow` header if the path takes only other methods.
    pub fn find(&self, method: &Method, path: &str) -> Result<Option<Matched<T>>, Refusal> {
        let Ok(found) = self.0.at(path) else { return Ok(None) };
        let Methods { path, values } = found.value;
        let method = if method == Method::HEAD { "GET" } else { method.as_str() };
        let Some((_, value)) = values.iter().find(|(name, _)| [method, "*"].contains(name)) else {
            let allowed: Vec<_> = values.iter().map(|(name, _)| *name).collect();
            return Err(Refusal::wrong_method(path, allowed.join(", ")));
        };
        let segments = found.params.iter().map(|(name, text)| (name.into(), text.into())).collect();
        Ok(Some(Matched { value: *value, path, segments }))
    }
}

impl<T> Matched<T> {
    /// The part of the request's path that stands for `{name}`, still percent-encoded.
    pub fn segment(&self, name: &str) -> Option<&str> {
        self.segments.iter().find(|(each, _)| each == name).map(|(_, text)| text.as_str())
    }
}
