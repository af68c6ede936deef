//! Writing Kusion's JSON and YAML, with the fields in Kusion's order.

use std::collections::BTreeMap;

use infrastate_cty::{Path, Value};
use serde::ser::{Error as _, Serialize, Serializer};

use super::{Resource, SENSITIVE_PATHS, State};
use crate::json::{self, Layout};
use crate::{Error, Result, time, value};

type Field = (&'static str, Value);

impl State {
    /// Kusion's indented JSON, with sensitive values in clear.
    ///
    /// Fails if a value is unknown or nests too deeply, or if a time is outside RFC 3339.
    pub fn to_json(&self) -> Result<String> {
        let resources =
            self.resources.iter().map(|resource| json_fields(resource.fields()?).map(json::object));
        let resources = json::array(resources.collect::<Result<Vec<_>>>()?);
        let fields = [
            json_fields(self.head())?,
            vec![("resources", resources)],
            json_fields(self.times()?)?,
        ];
        Ok(json::lay_out(&json::object(fields.into_iter().flatten()), Layout::Indented))
    }

    /// Kusion's YAML, with sensitive values in clear. Fails like [`to_json`](Self::to_json).
    pub fn to_yaml(&self) -> Result<String> {
        let mut yaml = yaml_fields(self.head())?;
        yaml += if self.resources.is_empty() { "resources: []\n" } else { "resources:\n" };
        for resource in &self.resources {
            for (at, line) in yaml_fields(resource.fields()?)?.split_inclusive('\n').enumerate() {
                yaml.extend([
                    if at == 0 {
                        "- "
                    } else if line == "\n" {
                        ""
                    } else {
                        "  "
                    },
                    line,
                ]);
            }
        }
        for (name, time) in self.times()? {
            yaml.extend([name, ": ", time.as_str().unwrap_or_default(), "\n"]);
        }
        Ok(yaml)
    }

    fn head(&self) -> Vec<Field> {
        let optional = |name: &Option<String>| name.as_ref().filter(|name| !name.is_empty()).into();
        let fields: [Field; 9] = [
            ("id", self.id.get().into()),
            ("tenant", optional(&self.tenant)),
            ("project", (&self.project).into()),
            ("stack", (&self.stack).into()),
            ("cluster", optional(&self.cluster)),
            ("version", self.version.into()),
            ("kusionVersion", (&self.kusion_version).into()),
            ("serial", self.serial.into()),
            ("operator", optional(&self.operator)),
        ];
        fields.into_iter().filter(|(_, value)| !value.is_null()).collect()
    }

    fn times(&self) -> Result<Vec<Field>> {
        let times = [("createTime", self.create_time), ("modifiedTime", self.modified_time)];
        let written = times.into_iter().map(|(name, time)| match time::format(time) {
            text if time::parse(&text).is_ok() => Ok((name, text.into())),
            _ => Err(Error::invalid("RFC 3339 cannot express this time").in_field(name)),
        });
        written.collect()
    }
}

impl Resource {
    /// The fields to write, with the marks moved to their extension.
    fn fields(&self) -> Result<Vec<Field>> {
        let mut paths = Vec::new();
        let mut unmarked = |part: &str, values: &BTreeMap<String, Value>| {
            let values = Value::object(values.iter().map(|(name, value)| (name.as_str(), value)));
            // As deep as it will stand in the document, so that what is written can be read.
            let placed = Value::object([(part, &values)]);
            Value::tuple([Value::tuple([&placed])]).to_json().map_err(|error| {
                let path: Path = error.path().steps().iter().skip(2).take(8).cloned().collect();
                Error::from_value(&error, path).about(format_args!("resource {:?}", self.id))
            })?;
            paths.extend(placed.sensitive_paths().iter().map(value::from_path));
            Ok::<_, Error>(values.revealed())
        };
        let attributes = unmarked("attributes", &self.attributes)?;
        let mut extensions = value::to_map(&unmarked("extensions", &self.extensions)?);
        if !paths.is_empty() {
            extensions.insert(SENSITIVE_PATHS.to_owned(), Value::tuple(paths));
        }
        let mut fields = vec![
            ("id", (&self.id).into()),
            ("type", (&self.resource_type).into()),
            ("attributes", attributes),
        ];
        fields.extend(
            (!self.depends_on.is_empty()).then(|| ("dependsOn", Value::tuple(&self.depends_on))),
        );
        fields.extend((!extensions.is_empty()).then(|| ("extensions", Value::object(extensions))));
        Ok(fields)
    }
}

fn json_fields(fields: Vec<Field>) -> Result<Vec<(&'static str, String)>> {
    fields.into_iter().map(|(name, value)| Ok((name, value::write(&value, name)?))).collect()
}

fn yaml_fields(fields: Vec<Field>) -> Result<String> {
    let entry = |field: Field| {
        let name = field.0;
        Value::object([field]).to_yaml().map_err(|error| Error::from_value(&error, name))
    };
    fields.into_iter().map(entry).collect()
}

/// Kusion's field names, with sensitive values in clear. Unlike [`State::to_json`], this fails on
/// a number that neither a 64-bit integer nor a float holds exactly.
impl Serialize for State {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let resources = self.resources.iter().map(|resource| resource.fields().map(Value::object));
        let resources = resources.collect::<Result<Vec<_>>>().map_err(S::Error::custom)?;
        let times = self.times().map_err(S::Error::custom)?;
        serializer.collect_map(
            [self.head(), vec![("resources", Value::tuple(resources))], times].concat(),
        )
    }
}

impl Serialize for Resource {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_map(self.fields().map_err(S::Error::custom)?)
    }
}
