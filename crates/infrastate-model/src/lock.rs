//! The lock document of OpenTofu and Terraform.

use std::collections::BTreeMap;
use std::fmt;

use chrono::{DateTime, Utc};
use infrastate_cty::text::printable;
use infrastate_cty::{Number, Value};
use serde::{Deserialize, Deserializer, Serialize, Serializer, de};
use serde_json::Value as Json;
use uuid::Uuid;

use crate::json::{self, Members};
use crate::{Error, ErrorKind, Result, text, time, value};

/// Half of the usual limit, since listings show a lock inside other documents.
const DEEPEST_FIELD: usize = 64;

/// Who holds a state, and for what: the document that tofu and Terraform exchange.
///
/// Every field is open text, as it is for those clients. [`uuid`](Self::uuid) and
/// [`operation_type`](Self::operation_type) are typed views. Unknown fields are kept.
///
/// ```
/// # use infrastate_model::{Lock, OperationType};
/// let lock = Lock::new(OperationType::Apply).with_who("ci@runner-7");
/// assert_eq!(lock.operation(), "OperationTypeApply");
/// assert_eq!(Lock::from_bytes(lock.to_json())?, lock);
/// # Ok::<(), infrastate_model::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Lock {
    id: String,
    operation: String,
    info: String,
    who: String,
    version: String,
    created: String,
    path: String,
    unknown: BTreeMap<String, Json>,
}

impl Lock {
    /// A lock for `operation`, with a fresh random ID, created now.
    pub fn new(operation: impl Into<String>) -> Self {
        Self { operation: operation.into(), ..Self::blank() }
            .with_id(Uuid::new_v4().to_string())
            .with_created(Utc::now())
    }

    fn blank() -> Self {
        let [id, operation, info, who, version, created, path] = Default::default();
        Self { id, operation, info, who, version, created, path, unknown: BTreeMap::new() }
    }

    /// Sets the ID, which a write under this lock must carry.
    #[must_use]
    pub fn with_id(self, id: impl Into<String>) -> Self {
        Self { id: id.into(), ..self }
    }

    /// Sets the holder's name, by custom `user@host`.
    #[must_use]
    pub fn with_who(self, who: impl Into<String>) -> Self {
        Self { who: who.into(), ..self }
    }

    /// Sets a note for whoever finds the state locked.
    #[must_use]
    pub fn with_info(self, info: impl Into<String>) -> Self {
        Self { info: info.into(), ..self }
    }

    /// Sets where the state is kept.
    #[must_use]
    pub fn with_path(self, path: impl Into<String>) -> Self {
        Self { path: path.into(), ..self }
    }

    /// Sets the version of the holder's program.
    #[must_use]
    pub fn with_version(self, version: impl Into<String>) -> Self {
        Self { version: version.into(), ..self }
    }

    /// Sets the time of creation.
    #[must_use]
    pub fn with_created(self, created: DateTime<Utc>) -> Self {
        Self { created: time::format(Some(created.fixed_offset())), ..self }
    }

    /// The ID. It is empty if the document had none.
    pub fn id(&self) -> &str {
        &self.id
    }

    /// The ID as a UUID, if it has that shape. Clients set no version or variant bits.
    pub fn uuid(&self) -> Option<Uuid> {
        Uuid::try_parse(&self.id).ok()
    }

    /// What the holder is doing, such as `OperationTypeApply` or `state-mv`.
    pub fn operation(&self) -> &str {
        &self.operation
    }

    /// The operation, if it is one of tofu's four named ones.
    pub fn operation_type(&self) -> Option<OperationType> {
        use OperationType::{Apply, Invalid, Plan, Refresh};
        [Invalid, Refresh, Plan, Apply].into_iter().find(|known| known.as_str() == self.operation)
    }

    /// The holder's name.
    pub fn who(&self) -> &str {
        &self.who
    }

    /// The holder's note.
    pub fn info(&self) -> &str {
        &self.info
    }

    /// Where the holder says that the state is kept.
    pub fn path(&self) -> &str {
        &self.path
    }

    /// The version of the holder's program.
    pub fn version(&self) -> &str {
        &self.version
    }

    /// The time of creation as written. It is empty when absent, or when it is Go's zero time.
    pub fn created_text(&self) -> &str {
        if time::parse(&self.created) == Ok(None) { "" } else { &self.created }
    }

    /// The time of creation, if the document has a readable one.
    pub fn created(&self) -> Option<DateTime<Utc>> {
        time::parse(&self.created).ok()?.map(|created| created.to_utc())
    }

    /// Reads a lock document. Like the clients, it ignores the case of field names.
    ///
    /// Fails if the bytes are no JSON object, if they have neither `ID` nor `Operation` nor `Who`,
    /// if a known field is not text, or if another nests deeper than 64 levels or has a number that
    /// would be rounded.
    pub fn from_bytes(bytes: impl AsRef<[u8]>) -> Result<Self> {
        let read = || {
            let text = &*text::decode(bytes.as_ref())?;
            let document = Value::from_json(text).map_err(|error| Error::from_document(&error));
            if !document.as_ref().is_ok_and(|document| document.as_entries().is_some()) {
                // This reader tells more kinds of fault apart, so it speaks first.
                json::parse::<Members<'_>>(text)?;
            }
            Self::from_fields(value::to_map(&document?))
        };
        read().map_err(|error| error.about("cannot read the lock"))
    }

    /// They come from cty's reader, since serde_json rounds numbers and gives one key a meaning.
    fn from_fields(fields: BTreeMap<String, Value>) -> Result<Self> {
        let is_telling = |name: &String| {
            ["ID", "Operation", "Who"].iter().any(|known| known.eq_ignore_ascii_case(name))
        };
        if !fields.keys().any(is_telling) {
            return Err(Error::new(ErrorKind::Foreign, "it has no ID, Operation or Who"));
        }
        let mut lock = Self::blank();
        for (name, value) in fields {
            let field = match name.to_ascii_lowercase().as_str() {
                "id" => &mut lock.id,
                "operation" => &mut lock.operation,
                "info" => &mut lock.info,
                "who" => &mut lock.who,
                "version" => &mut lock.version,
                "created" => &mut lock.created,
                "path" => &mut lock.path,
                _ => {
                    let json = exactly(&value).map_err(|error| error.in_field(&name))?;
                    lock.unknown.insert(name, json);
                    continue;
                }
            };
            match value.as_str() {
                Some(text) => *field = text.to_owned(),
                None if value.is_null() => {}
                _ => return Err(Error::invalid("expected a string").in_field(name)),
            }
        }
        Ok(lock)
    }

    /// The document as the clients write it: one line, with no final newline.
    ///
    /// A `Created` that they could not read is left out, since it would hide the holder from them.
    pub fn to_json(&self) -> String {
        let has_time = time::parse(&self.created).is_ok();
        let fields = self.fields().filter(|(name, _)| has_time || *name != "Created");
        json::object(fields.map(|(name, value)| (name, json::like_go(&value.to_string()))))
    }

    fn fields(&self) -> impl Iterator<Item = (&str, Json)> {
        [
            ("ID", &self.id),
            ("Operation", &self.operation),
            ("Info", &self.info),
            ("Who", &self.who),
            ("Version", &self.version),
            ("Created", &self.created),
            ("Path", &self.path),
        ]
        .into_iter()
        .filter(|(name, text)| *name != "Created" || !text.is_empty())
        .map(|(name, text)| (name, Json::from(text.as_str())))
        .chain(self.unknown.iter().map(|(name, value)| (name.as_str(), value.clone())))
    }
}

fn exactly(field: &Value) -> Result<Json> {
    fn fits(value: &Value, levels: usize) -> bool {
        value::parts(value).all(|(_, part)| levels > 0 && fits(part, levels - 1))
    }
    if !fits(field, DEEPEST_FIELD) {
        let message = format!("nesting is deeper than the limit of {DEEPEST_FIELD} levels");
        return Err(Error::invalid(message));
    }
    // With `arbitrary_precision` a longer number would pass, and stop every program without it from
    // reading the stored lock.
    fn is_portable(value: &Value) -> bool {
        let is_short =
            |it: &Number| it.as_i64().is_some() || it.as_u64().is_some() || it.as_f64().is_some();
        value.as_number().is_none_or(is_short) && value::parts(value).all(|(_, it)| is_portable(it))
    }
    if !is_portable(field) {
        return Err(Error::invalid(
            "a number fits neither 64 bits nor a double, and would be rounded",
        ));
    }
    Json::try_from(field).map_err(|error| Error::from_document(&error))
}

/// One line that is safe for a terminal: `ID (OPERATION by WHO since TIME: INFO)`.
impl fmt::Display for Lock {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let since = self.created().map(|time| time.format("%Y-%m-%d %H:%M:%S UTC").to_string());
        let since = since.unwrap_or_default();
        let parts =
            [("", &self.operation), (" by ", &self.who), (" since ", &since), (": ", &self.info)];
        let details: String = parts
            .into_iter()
            .filter(|(_, text)| !text.is_empty())
            .flat_map(|(lead, text)| [lead, text])
            .collect();
        f.write_str(&printable(&self.id))?;
        match details.trim_start_matches([' ', ':']) {
            "" => Ok(()),
            details => write!(f, " ({})", printable(details)),
        }
    }
}

impl Serialize for Lock {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_map(self.fields().collect::<Vec<_>>())
    }
}

impl<'de> Deserialize<'de> for Lock {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Self::from_fields(BTreeMap::deserialize(deserializer)?).map_err(de::Error::custom)
    }
}

/// The four operations that tofu has names for. Its other commands lock with free text.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum OperationType {
    /// What `import` and `console` send.
    Invalid,
    /// `refresh`.
    Refresh,
    /// `plan`.
    Plan,
    /// `apply` and `destroy`.
    Apply,
}

impl OperationType {
    /// The text in a lock's `Operation` field.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Invalid => "OperationTypeInvalid",
            Self::Refresh => "OperationTypeRefresh",
            Self::Plan => "OperationTypePlan",
            Self::Apply => "OperationTypeApply",
        }
    }
}

impl fmt::Display for OperationType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.as_str())
    }
}

impl From<OperationType> for String {
    fn from(operation: OperationType) -> Self {
        operation.as_str().to_owned()
    }
}
