//! Reading Kusion's JSON and YAML.

use std::collections::BTreeMap;

use infrastate_cty::Value;
use infrastate_cty::document::{Dialect, likely_cause, read_yaml};
use serde::{Deserialize, Deserializer, de};

use super::{Resource, SENSITIVE_PATHS, State};
use crate::json::{self, Members};
use crate::skim::{Skim, foreign, is_kusion, skim};
use crate::{Error, ErrorKind, Result, StateHeader, text, time, value};

/// A resource with its values unread. As in Go, what is missing or null is empty.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct RawResource<'a> {
    id: String,
    #[serde(rename = "type")]
    resource_type: Option<String>,
    #[serde(borrow)]
    attributes: Option<Members<'a>>,
    depends_on: Option<Vec<String>>,
    #[serde(borrow)]
    extensions: Option<Members<'a>>,
}

/// Everything but the resources, which come back unread.
fn envelope<'a>(text: &str, top: &Members<'a>) -> Result<(State, Vec<RawResource<'a>>)> {
    let name =
        |field| top.read(text, field).map(|name| name.filter(|name: &String| !name.is_empty()));
    let time = |field| {
        let Some(written) = name(field)? else { return Ok(None) };
        time::parse(&written).map_err(|_| {
            let error = Error::invalid("expected a time such as 2024-01-16T10:15:04Z");
            json::locate(error, text, top.get(field).unwrap_or(text))
        })
    };
    let state = State {
        id: top.read(text, "id")?.unwrap_or_default(),
        tenant: name("tenant")?,
        project: name("project")?.unwrap_or_default(),
        stack: name("stack")?.unwrap_or_default(),
        cluster: name("cluster")?,
        version: top.read(text, "version")?.unwrap_or_default(),
        kusion_version: name("kusionVersion")?.unwrap_or_default(),
        serial: top.read(text, "serial")?.unwrap_or_default(),
        operator: name("operator")?,
        resources: Vec::new(),
        create_time: time("createTime")?,
        modified_time: time("modifiedTime")?,
    };
    Ok((state, top.read(text, "resources")?.unwrap_or_default()))
}

pub(crate) fn json_header(text: &str, top: &Members<'_>) -> Result<StateHeader> {
    let (state, resources) = envelope(text, top)?;
    Ok(StateHeader { is_empty: resources.is_empty(), ..state.header() })
}

pub(crate) fn from_json(text: &str, top: &Members<'_>) -> Result<State> {
    let (state, resources) = envelope(text, top)?;
    let resources = resources.into_iter().map(|resource| resource.read(text));
    Ok(State { resources: resources.collect::<Result<_>>()?, ..state })
}

impl RawResource<'_> {
    fn read(self, text: &str) -> Result<Resource> {
        let values = |members: Option<Members<'_>>| -> Result<BTreeMap<String, Value>> {
            let members = members.into_iter().flat_map(|members| members.0);
            members.map(|(name, raw)| Ok((name.0.into(), value::read(text, raw.get())?))).collect()
        };
        let mut attributes = values(self.attributes)?;
        let mut extensions = values(self.extensions)?;
        if let Some(paths) = extensions.remove(SENSITIVE_PATHS) {
            let paths: Vec<_> = value::items(&paths).iter().map(value::to_path).collect();
            let both = Value::object([("attributes", attributes), ("extensions", extensions)]);
            let both = value::mark(&both, &paths);
            [attributes, extensions] = ["attributes", "extensions"]
                .map(|part| both.get(part).map(value::to_map).unwrap_or_default());
        }
        Ok(Resource {
            id: self.id,
            resource_type: self.resource_type.unwrap_or_default(),
            depends_on: self.depends_on.unwrap_or_default(),
            attributes,
            extensions,
        })
    }
}

pub(crate) fn from_yaml(text: &str) -> Result<State> {
    let other_kind = || foreign("text or YAML of another kind");
    // Reading YAML is slow, and a syntax error is no help with a file that was never meant as YAML.
    if !is_kusion(|name| text.contains(name)) {
        let cause = likely_cause(text.as_bytes(), 1).filter(|_| text.contains("\"lineage\""));
        return Err(cause.map_or_else(other_kind, |cause| foreign(&format!("other text; {cause}"))));
    }
    let document = read_yaml(text.as_bytes(), Dialect::Go).map_err(|error| {
        let fault = Error::from_document(&error);
        match error.kind() {
            infrastate_cty::ErrorKind::Limit => fault,
            _ => fault.about("this is neither a JSON object nor well-formed YAML"),
        }
    })?;
    if !is_kusion(|name| document.get(name).is_some()) {
        return Err(other_kind());
    }
    // YAML has no closing bracket, so only this field tells a whole file from the start of one.
    if document.get("modifiedTime").is_none_or(Value::is_null) {
        let message = "the YAML is cut off: it lacks modifiedTime, with which a whole state ends";
        let end = infrastate_cty::text::position_at(text, text.len());
        return Err(Error::new(ErrorKind::CutOff, message).at(Some(end)));
    }
    from_value(&document)
}

fn from_value(document: &Value) -> Result<State> {
    let json = document.to_json().map_err(|error| Error::from_document(&error))?;
    // A line of this JSON is no place that the caller knows.
    json::parse(&json).and_then(|top| from_json(&json, &top)).map_err(|error| error.at(None))
}

impl State {
    /// Reads Kusion's JSON or YAML, whichever the bytes are. Unknown fields are dropped.
    ///
    /// Fails like [`StateHeader::from_bytes`], and if the state is tofu's, which
    /// [`StateDocument::to_state`](crate::StateDocument::to_state) can show as a `State`.
    pub fn from_bytes(bytes: impl AsRef<[u8]>) -> Result<Self> {
        let text = &*text::decode(bytes.as_ref())?;
        match skim(text, &mut drop)? {
            Skim::KusionJson(top) => from_json(text, &top),
            Skim::NotJson => from_yaml(text),
            _ => Err(Error::new(ErrorKind::Foreign, "this state is tofu's, not Kusion's")),
        }
    }
}

impl<'de> Deserialize<'de> for State {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        from_value(&Value::deserialize(deserializer)?).map_err(de::Error::custom)
    }
}

impl<'de> Deserialize<'de> for Resource {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let json = Value::deserialize(deserializer)?.to_json().map_err(de::Error::custom)?;
        let resource = json::parse::<RawResource<'_>>(&json).and_then(|raw| raw.read(&json));
        resource.map_err(|error| de::Error::custom(error.at(None)))
    }
}
