//! Checking one connection against a library.

use std::sync::Arc;

use infrastate_cty::Value;

use crate::error::suggest;
use crate::extract::{Route, Step};
use crate::{Entity, Error, ErrorKind, Inclusion, InputValue, Library, PortType, Resolved};
use crate::{Result, Source};

/// One edge to resolve: an output of an instance of a library's component, into an input.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Request {
    input: String,
    wanted: String,
    component: String,
    /// Shared with the results.
    source: Arc<Source>,
    effective_type: Option<String>,
    root_type: Option<String>,
}

impl Request {
    /// Asks for `source`, whose instance is of `component`, as the entity `wanted` for `input`.
    ///
    /// The names of the input and the instance are only passed on to results and errors.
    pub fn new(
        component: impl Into<String>,
        source: Source,
        input: impl Into<String>,
        wanted: impl Into<String>,
    ) -> Self {
        let (input, wanted, component) = (input.into(), wanted.into(), component.into());
        let source = Arc::new(source);
        Self { input, wanted, component, source, effective_type: None, root_type: None }
    }

    /// Sets the entity that decides whether values pass whole. The default is the output's own.
    #[must_use]
    pub fn with_effective_type(mut self, entity: impl Into<String>) -> Self {
        self.effective_type = Some(entity.into());
        self
    }

    /// Sets the entity that paths and inclusions start from. The default is the effective one.
    #[must_use]
    pub fn with_root_type(mut self, entity: impl Into<String>) -> Self {
        self.root_type = Some(entity.into());
        self
    }

    #[cold]
    fn error(&self, kind: ErrorKind) -> Error {
        Error::from(kind).at_input(&self.input).on_edge(&self.source)
    }

    #[inline]
    fn output_types<'a>(&self, library: &'a Library) -> Result<OutputTypes<'a>, ErrorKind> {
        let component = library.require_component(&self.component)?;
        let output = self.source.output();
        let port = component.output(output).ok_or_else(|| ErrorKind::UnknownOutput {
            producer: self.component.clone(),
            output: output.to_owned(),
            nearest: suggest(output, component.outputs().map(|(name, _)| name)),
        })?;
        let effective = match (&self.effective_type, port.ty()) {
            (Some(entity), _) => entity.as_str(),
            (None, PortType::Entity(entity)) => entity,
            (None, found) => {
                let wanted = PortType::Entity(self.wanted.as_str().into());
                return Err(ErrorKind::TypeMismatch { found: found.clone(), wanted });
            }
        };
        let root = self.root_type.as_deref().unwrap_or(effective);
        OutputTypes::look_up(library, root, effective, &self.wanted)
    }
}

/// One of the values that a producer gave for an output, or the failure to load it.
#[derive(Clone, Debug)]
pub struct Captured(Result<Value, ErrorKind>);

impl Captured {
    /// A value that could not be rebuilt from the snapshot with this ID.
    pub fn failed(snapshot: impl Into<String>, message: impl Into<String>) -> Self {
        Self(Err(ErrorKind::CaptureFailed { snapshot: snapshot.into(), message: message.into() }))
    }
}

impl From<Value> for Captured {
    fn from(value: Value) -> Self {
        Self(Ok(value))
    }
}

/// Turns what a producer gave for one output into the values of one input, as Highstate does.
///
/// With a path, each value is followed through those inclusions. Without one, it passes whole if
/// its entity is or extends the wanted one, and otherwise gives up its first inclusion of that
/// entity.
///
/// # Errors
///
/// The first of these: the component, output or entities are unknown; a captured value failed; the
/// path or types do not fit; a value has the wrong shape. With nothing captured, only the first
/// group is looked at. [`Connection::new`] checks path and types without any values.
pub fn resolve_unit_input_values(
    library: &Library,
    request: &Request,
    captured: &[Captured],
) -> Result<Vec<InputValue>> {
    let resolve = || {
        let types = request.output_types(library)?;
        if captured.is_empty() {
            return Ok(Vec::new());
        }
        if let Some(failure) = captured.iter().find_map(|item| item.0.as_ref().err()) {
            return Err(failure.clone());
        }
        let values = captured.iter().filter_map(|item| item.0.as_ref().ok());
        let owned = |value: &Value| InputValue::new(value.clone(), Arc::clone(&request.source));
        if types.passes_whole && request.source.path().is_none_or(str::is_empty) {
            let mut whole = Vec::with_capacity(captured.len());
            whole.extend(values.map(owned));
            return Ok(whole);
        }
        let route = types.route(library, &request.source, &request.wanted)?;
        Ok(route.extract(values)?.iter().copied().map(owned).collect())
    };
    resolve().map_err(|kind| request.error(kind))
}

/// A way from an output to an input that is known to fit, to be applied any number of times.
///
/// [`Library::connect`] has an example.
#[derive(Clone, Debug)]
pub struct Connection {
    source: Source,
    input: Option<String>,
    route: Route,
}

impl Connection {
    /// Checks a request against the library.
    ///
    /// # Errors
    ///
    /// When the component, output or an entity is unknown, or the path or types do not fit.
    pub fn new(library: &Library, request: &Request) -> Result<Self> {
        let route = request
            .output_types(library)
            .and_then(|types| types.route(library, &request.source, &request.wanted))
            .map_err(|kind| request.error(kind))?;
        Ok(Self {
            source: Source::clone(&request.source),
            input: Some(request.input.clone()),
            route,
        })
    }

    /// Where its values come from.
    pub fn source(&self) -> &Source {
        &self.source
    }

    /// Finds the input's values within the output's, and borrows them.
    ///
    /// Pass `[&value]` for a single output, or an `Option` for one that may be absent.
    ///
    /// # Errors
    ///
    /// When a value does not have the shape that its entity declares.
    #[inline]
    pub fn apply<'a>(
        &'a self,
        values: impl IntoIterator<Item = &'a Value>,
    ) -> Result<Resolved<'a>> {
        let input = self.input.as_deref();
        match self.route.extract(values) {
            Ok(found) => Ok(Resolved::new(&self.source, input, found)),
            Err(kind) => Err(crate::resolved::placed(kind, input, Some(&self.source))),
        }
    }
}

impl Library {
    /// Checks that `source`, an output of the entity `given`, can feed an input of `wanted`.
    ///
    /// This is [`Connection::new`] for outputs that no component declares, such as a state's.
    ///
    /// ```
    /// use infrastate_cty::Value;
    /// use infrastate_resolve::{Entity, Inclusion, Library};
    ///
    /// #[derive(serde::Deserialize)]
    /// struct Subnet {
    ///     cidr: String,
    /// }
    ///
    /// let library = Library::new()
    ///     .with_entity(Entity::new("subnet"))
    ///     .with_entity(Entity::new("network").with_inclusion(Inclusion::many("subnets", "subnet")));
    /// let output = Value::from_json(r#"{"subnets": [{"cidr": "10.0.1.0/24"}]}"#)?;
    ///
    /// let connection = library.connect("prod.network.subnets".parse()?, "network", "subnet")?;
    /// let subnets: Vec<Subnet> = connection.apply([&output])?.read_all()?;
    /// assert_eq!(subnets[0].cidr, "10.0.1.0/24");
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    ///
    /// # Errors
    ///
    /// When an entity is unknown, or the path or types do not fit.
    pub fn connect(&self, source: Source, given: &str, wanted: &str) -> Result<Connection> {
        let route = OutputTypes::look_up(self, given, given, wanted)
            .and_then(|types| types.route(self, &source, wanted))
            .map_err(|kind| Error::from(kind).on_edge(&source))?;
        Ok(Connection { source, input: None, route })
    }

    #[inline]
    pub(crate) fn require_component(&self, name: &str) -> Result<&crate::Component, ErrorKind> {
        self.component(name).ok_or_else(|| ErrorKind::UnknownComponent {
            component: name.to_owned(),
            nearest: suggest(name, self.component_names()),
        })
    }

    /// The entity that `inclusion` holds.
    pub(crate) fn included(&self, inclusion: &Inclusion) -> Result<&Entity, ErrorKind> {
        self.entity(inclusion.entity()).ok_or_else(|| ErrorKind::UnknownInclusionEntity {
            field: inclusion.field().to_owned(),
            entity: inclusion.entity().to_owned(),
        })
    }
}

struct OutputTypes<'a> {
    root: &'a Entity,
    effective: &'a Entity,
    passes_whole: bool,
}

impl<'a> OutputTypes<'a> {
    #[inline]
    fn look_up(
        library: &'a Library,
        root: &str,
        effective: &str,
        wanted: &str,
    ) -> Result<Self, ErrorKind> {
        let nearest = |name| suggest(name, library.entity_names());
        let start = library.entity(root).ok_or_else(|| ErrorKind::UnknownRootEntity {
            entity: root.to_owned(),
            nearest: nearest(root),
        })?;
        // Most requests set neither type, and then both are the port's own text.
        let given =
            if std::ptr::eq(root, effective) { Some(start) } else { library.entity(effective) };
        let given = given.ok_or_else(|| ErrorKind::UnknownOutputEntity {
            entity: effective.to_owned(),
            nearest: nearest(effective),
        })?;
        let passes_whole = effective == wanted || given.extends(wanted);
        Ok(Self { root: start, effective: given, passes_whole })
    }

    fn route(&self, library: &Library, source: &Source, wanted: &str) -> Result<Route, ErrorKind> {
        let fields = source.fields()?;
        if !fields.is_empty() {
            return self.follow(library, &fields, wanted);
        }
        if self.passes_whole {
            return Ok(Route::default());
        }
        match self.root.implicit_inclusion(wanted) {
            Some(inclusion) => Ok(Route::from_iter([Step::implicit(inclusion)])),
            None => Err(ErrorKind::NoMatchingInclusion {
                found: self.effective.name().to_owned(),
                wanted: wanted.to_owned(),
            }),
        }
    }

    fn follow(&self, library: &Library, fields: &[&str], wanted: &str) -> Result<Route, ErrorKind> {
        let mut route = Route::default();
        let mut entity = self.root;
        let mut is_unnamed = false;
        for &field in fields {
            let inclusion = entity.inclusion(field).ok_or_else(|| ErrorKind::UnknownInclusion {
                entity: entity.name().to_owned(),
                field: field.to_owned(),
                nearest: suggest(field, entity.inclusions().iter().map(Inclusion::field)),
            })?;
            entity = library.included(inclusion)?;
            is_unnamed = inclusion.entity().is_empty();
            route.push(Step::explicit(inclusion));
        }
        if is_unnamed {
            Err(ErrorKind::EmptyTargetType)
        } else if entity.name() == wanted || entity.extends(wanted) {
            Ok(route)
        } else {
            let (found, wanted) = (entity.name().to_owned(), wanted.to_owned());
            Err(ErrorKind::PathTypeMismatch { found, wanted })
        }
    }
}
