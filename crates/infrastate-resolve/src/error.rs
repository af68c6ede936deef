use std::fmt;

use infrastate_cty::Path;
use infrastate_cty::text::{nearest, printable};

use crate::{PortType, Source};

/// The result of this crate's fallible operations.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// What went wrong and where. It never holds a value.
///
/// The place is as exact as the failure allows, so that a caller can map it to a line of a file:
/// an [`instance`](Self::instance) or [`hub`](Self::hub), its [`input`](Self::input) or
/// [`output`](Self::output), and the [`edge`](Self::edge) there.
#[derive(Clone)]
pub struct Error(Box<Inner>);

#[derive(Clone)]
struct Inner {
    kind: ErrorKind,
    instance: Option<String>,
    hub: Option<String>,
    input: Option<String>,
    output: Option<String>,
    edge: Option<Source>,
}

/// The cause of an [`Error`]. A `nearest` field holds the name that was probably meant.
#[derive(Clone, Debug, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "each message says what its fields are")]
pub enum ErrorKind {
    /// The library lacks the component.
    #[error("the library has no component {component:?}{}", Hint(nearest))]
    #[non_exhaustive]
    UnknownComponent { component: String, nearest: Option<String> },
    /// The producer does not declare the output.
    #[error("{producer:?} has no output {output:?}{}", Hint(nearest))]
    #[non_exhaustive]
    UnknownOutput { producer: String, output: String, nearest: Option<String> },
    /// The library lacks the entity that paths and inclusions start from.
    #[error("the library has no entity {entity:?}{}", Hint(nearest))]
    #[non_exhaustive]
    UnknownRootEntity { entity: String, nearest: Option<String> },
    /// The library lacks the output's effective entity.
    #[error("the library lacks the output's effective entity {entity:?}{}", Hint(nearest))]
    #[non_exhaustive]
    UnknownOutputEntity { entity: String, nearest: Option<String> },
    /// One of the producer's values could not be rebuilt from its snapshot.
    #[error("snapshot {snapshot:?} could not be read: {}", printable(message))]
    #[non_exhaustive]
    CaptureFailed { snapshot: String, message: String },
    /// A part of the path is empty or has a square bracket.
    #[error("{segment:?} is not a field name: a path is names joined by dots, with no indexes")]
    #[non_exhaustive]
    InvalidPathSegment { segment: String },
    /// The path names a field that the entity does not include.
    #[error("entity {entity:?} has no field {field:?} to follow{}", Hint(nearest))]
    #[non_exhaustive]
    UnknownInclusion { entity: String, field: String, nearest: Option<String> },
    /// The path goes through a field whose entity the library lacks.
    #[error("field {field:?} holds the entity {entity:?}, which the library lacks")]
    #[non_exhaustive]
    UnknownInclusionEntity { field: String, entity: String },
    /// The path ends at an entity whose name is empty.
    #[error("the path ends at an entity with an empty name")]
    EmptyTargetType,
    /// The path ends at an entity that neither is nor extends the wanted one.
    #[error("the path leads to {found:?}, but {wanted:?} is wanted")]
    #[non_exhaustive]
    PathTypeMismatch { found: String, wanted: String },
    /// A value on the path is null or a primitive.
    #[error("cannot take {field:?} from a value that is not an object")]
    #[non_exhaustive]
    PathNonObject { field: String },
    /// A multiple inclusion on the path does not hold an array.
    #[error("field {field:?} should hold an array")]
    #[non_exhaustive]
    PathNotArray { field: String },
    /// With no path, the output neither is, extends nor includes the wanted entity.
    #[error("{wanted:?} is wanted, and {found:?} neither is, extends nor includes it")]
    #[non_exhaustive]
    NoMatchingInclusion { found: String, wanted: String },
    /// The value that should hold an implicit inclusion is null or a primitive.
    #[error("cannot take the included {field:?} from a value that is not an object")]
    #[non_exhaustive]
    InclusionNonObject { field: String },
    /// An implicit multiple inclusion does not hold an array.
    #[error("the included field {field:?} should hold an array")]
    #[non_exhaustive]
    InclusionNotArray { field: String },
    /// A value does not fit the Rust type that it is read into, or the type of its port.
    #[error("{}{cause}", Position(*index))]
    #[non_exhaustive]
    InvalidValue {
        /// Which of several values it is, counted from 0.
        index: Option<usize>,
        /// The reason, with the path of the field.
        cause: infrastate_cty::Error,
    },
    /// One value is needed and there is none.
    #[error("a value is required, but there is none")]
    NoValue,
    /// One value is needed and there are more.
    #[error("one value is wanted, but there are {count}")]
    #[non_exhaustive]
    TooManyValues { count: usize },
    /// The text is not a [`Source`].
    #[error("{text:?} is not of the form INSTANCE.OUTPUT or INSTANCE.OUTPUT.PATH")]
    #[non_exhaustive]
    InvalidSource { text: String },

    /// A check found faults. [`Error::faults`] lists them.
    #[error("{}", FaultList(faults))]
    #[non_exhaustive]
    Faults { faults: Vec<Error> },
    /// Two instances, or two hubs, have this ID.
    #[error("the ID is used more than once")]
    DuplicateId,
    /// No instance has the ID.
    #[error("there is no instance {instance:?}{}", Hint(nearest))]
    #[non_exhaustive]
    UnknownInstance { instance: String, nearest: Option<String> },
    /// No hub has the ID.
    #[error("there is no hub {hub:?}{}", Hint(nearest))]
    #[non_exhaustive]
    UnknownHub { hub: String, nearest: Option<String> },
    /// The instance has no such input.
    #[error("there is no input {input:?}{}", Hint(nearest))]
    #[non_exhaustive]
    UnknownInput { input: String, nearest: Option<String> },
    /// An instance declares a port with an entity that the library lacks.
    #[error("there is no type {entity:?}{}", Hint(nearest))]
    #[non_exhaustive]
    UnknownEntity { entity: String, nearest: Option<String> },
    /// The path names an attribute that the type, or a map, does not have.
    #[error("there is no attribute {attribute:?}{}", Hint(nearest))]
    #[non_exhaustive]
    UnknownAttribute { attribute: String, nearest: Option<String> },
    /// The path goes on from a type that has no attributes.
    #[error("cannot take {attribute:?} from a value of type {}", printable(&found.to_string()))]
    #[non_exhaustive]
    NoAttributes { attribute: String, found: PortType },
    /// The path has more fields than values have levels.
    #[error("the path has more than {limit} fields")]
    #[non_exhaustive]
    PathTooLong { limit: usize },
    /// An edge gives a type that its port cannot take.
    #[error("it gives {:?}, but {:?} is wanted", found.to_string(), wanted.to_string())]
    #[non_exhaustive]
    TypeMismatch { found: PortType, wanted: PortType },
    /// Nothing feeds a required port.
    #[error("it is required, but nothing feeds it")]
    NotConnected,
    /// More edges feed a port than it takes.
    #[error("{count} edges feed it, but it takes at most {limit}")]
    #[non_exhaustive]
    TooManyEdges { count: usize, limit: usize },
    /// A warning: none of the edges of an input's hub has its type.
    #[error("hub {hub:?} has no edge of its type")]
    #[non_exhaustive]
    HubGivesNothing { hub: String },
    /// Instances, or hubs, depend on each other.
    #[error("{}", CycleText(members))]
    #[non_exhaustive]
    Cycle {
        /// Each needs the next, and the last needs the first.
        members: Vec<String>,
    },
    /// An instance is used as a composite, but is a unit.
    #[error("{instance:?} is a unit, so it has no children and passes on no outputs")]
    #[non_exhaustive]
    NotComposite { instance: String },
    /// A producer did not give an output that it declares as required.
    #[error("the required output {output:?} is missing{}", Hint(nearest))]
    #[non_exhaustive]
    MissingOutput { output: String, nearest: Option<String> },
    /// An output's value is not a value of its entity.
    #[error("{}not a valid {entity:?}: {reason}", At(path))]
    #[non_exhaustive]
    InvalidEntity {
        /// The way to the entity within the output, such as `subnets[2]`.
        path: Path,
        entity: String,
        reason: String,
    },
    /// A multiple output does not hold an array.
    #[error("it is declared multiple, so it should hold an array")]
    OutputNotArray,
}

impl Error {
    /// The cause.
    pub fn kind(&self) -> &ErrorKind {
        &self.0.kind
    }

    /// Every fault that a check found. For any other error, that error alone.
    pub fn faults(&self) -> &[Self] {
        match self.kind() {
            ErrorKind::Faults { faults } => faults,
            _ => std::slice::from_ref(self),
        }
    }

    /// The instance whose declaration or values are at fault.
    pub fn instance(&self) -> Option<&str> {
        self.0.instance.as_deref()
    }

    /// The hub whose declaration is at fault.
    pub fn hub(&self) -> Option<&str> {
        self.0.hub.as_deref()
    }

    /// The input that is at fault.
    pub fn input(&self) -> Option<&str> {
        self.0.input.as_deref()
    }

    /// The output of [`instance`](Self::instance) that is at fault.
    pub fn output(&self) -> Option<&str> {
        self.0.output.as_deref()
    }

    /// The edge that is at fault, or that the faulty value came through.
    pub fn edge(&self) -> Option<&Source> {
        self.0.edge.as_ref()
    }

    pub(crate) fn in_instance(mut self, id: &str) -> Self {
        self.0.instance = Some(id.to_owned());
        self
    }

    pub(crate) fn in_hub(mut self, id: &str) -> Self {
        self.0.hub = Some(id.to_owned());
        self
    }

    pub(crate) fn at_input(mut self, name: &str) -> Self {
        self.0.input = Some(name.to_owned());
        self
    }

    pub(crate) fn at_output(mut self, name: &str) -> Self {
        self.0.output = Some(name.to_owned());
        self
    }

    pub(crate) fn on_edge(mut self, source: &Source) -> Self {
        self.0.edge = Some(source.clone());
        self
    }

    /// `value`, unless there are faults.
    pub(crate) fn unless_faults<T>(value: T, faults: Vec<Self>) -> Result<T> {
        if faults.is_empty() { Ok(value) } else { Err(ErrorKind::Faults { faults }.into()) }
    }
}

impl From<ErrorKind> for Error {
    fn from(kind: ErrorKind) -> Self {
        let inner =
            Inner { kind, instance: None, hub: None, input: None, output: None, edge: None };
        Self(Box::new(inner))
    }
}

impl fmt::Display for Error {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Inner { kind, instance, hub, input, output, edge } = &*self.0;
        let names = [("instance", instance), ("hub", hub), ("input", input), ("output", output)];
        let place: Vec<String> = names
            .into_iter()
            .filter_map(|(noun, name)| Some(format!("{noun} {:?}", name.as_ref()?)))
            .chain(edge.iter().map(|source| format!("from {source}")))
            .collect();
        if !place.is_empty() {
            write!(formatter, "{}: ", place.join(", "))?;
        }
        write!(formatter, "{kind}")
    }
}

/// The message, since this is what `unwrap` and a failing `main` show.
impl fmt::Debug for Error {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, formatter)
    }
}

impl std::error::Error for Error {}

/// The candidate that `name` was probably meant to be.
pub(crate) fn suggest<'a>(name: &str, among: impl IntoIterator<Item = &'a str>) -> Option<String> {
    nearest(name, among).map(str::to_owned)
}

struct Hint<'a>(&'a Option<String>);

impl fmt::Display for Hint<'_> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.iter().try_for_each(|name| write!(formatter, "; did you mean {name:?}?"))
    }
}

struct Position(Option<usize>);

impl fmt::Display for Position {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.iter().try_for_each(|index| write!(formatter, "value at index {index}: "))
    }
}

struct At<'a>(&'a Path);

impl fmt::Display for At<'_> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.0.is_empty() { Ok(()) } else { write!(formatter, "{} is ", self.0) }
    }
}

struct FaultList<'a>(&'a [Error]);

impl fmt::Display for FaultList<'_> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let [only] = self.0 {
            return write!(formatter, "{only}");
        }
        write!(formatter, "{} faults:", self.0.len())?;
        self.0.iter().try_for_each(|fault| write!(formatter, "\n  {fault}"))
    }
}

struct CycleText<'a>(&'a [String]);

impl fmt::Display for CycleText<'_> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        const MOST_SHOWN: usize = 20;
        formatter.write_str("a cycle: ")?;
        for member in self.0.iter().take(MOST_SHOWN) {
            write!(formatter, "{member:?} needs ")?;
        }
        if self.0.len() > MOST_SHOWN {
            write!(formatter, "{} more, the last of which needs ", self.0.len() - MOST_SHOWN)?;
        }
        self.0.iter().take(1).try_for_each(|first| write!(formatter, "{first:?}"))
    }
}
