//! The outputs of a root module.

use std::collections::BTreeMap;
use std::fmt;

use infrastate_cty::{Type, Value};

use crate::json::{self, Fields, Layout, Members};
use crate::{Error, Result, value};

/// The outputs of a root module, in order of name.
#[derive(Clone, Debug, Default)]
pub struct Outputs(pub(super) BTreeMap<String, Output>);

/// One output. Its `Debug` shows no value.
#[derive(Clone)]
pub struct Output {
    value: Value,
    /// The members as a version 4 state has them.
    fields: Fields,
}

impl Output {
    /// The value, with its type. It is marked as a whole if the output is sensitive. Of an output
    /// of Pulumi's, only the secret fields are marked.
    pub fn value(&self) -> &Value {
        &self.value
    }

    /// Whether the value, or any part of it, is to be hidden.
    pub fn is_sensitive(&self) -> bool {
        self.value.contains_sensitive()
    }

    /// The module author's notice, if the output is deprecated.
    pub fn deprecated(&self) -> Option<String> {
        self.fields.read("deprecated").filter(|notice: &String| !notice.is_empty())
    }
}

impl fmt::Debug for Output {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Output").field("sensitive", &self.is_sensitive()).finish_non_exhaustive()
    }
}

impl Outputs {
    /// The output of this name.
    pub fn get(&self, name: &str) -> Option<&Output> {
        self.0.get(name)
    }

    /// Each name and its output.
    pub fn iter(&self) -> impl ExactSizeIterator<Item = (&str, &Output)> {
        self.0.iter().map(|(name, output)| (name.as_str(), output))
    }

    /// How many there are.
    pub fn len(&self) -> usize {
        self.0.len()
    }

    /// Whether there are none.
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Each value by name, marks included. A graph of units takes outputs in this form.
    pub fn to_map(&self) -> BTreeMap<String, Value> {
        self.iter().map(|(name, output)| (name.to_owned(), output.value.clone())).collect()
    }

    /// One object with an attribute for each output, marks included, to read into your own struct
    /// with [`Value::deserialize_into`].
    pub fn to_value(&self) -> Value {
        Value::object(self.iter().map(|(name, output)| (name, output.value())))
    }

    /// What `tofu output -json` prints, byte for byte: **sensitive values are in clear**.
    pub fn to_json(&self) -> String {
        let outputs = self.iter().map(|(name, output)| {
            let members = [
                ("sensitive", Some(output.is_sensitive().to_string())),
                ("deprecated", output.deprecated().as_deref().map(json::string)),
                ("type", Some(json::like_go(&output.value.ty().to_json()))),
                // A value that could not be written would not have been read or set.
                ("value", value::write(&output.value, name).ok()),
            ];
            (name, json::object(members.into_iter().filter_map(|(name, json)| Some((name, json?)))))
        });
        json::lay_out(&json::object(outputs), Layout::Indented)
    }

    #[cfg(feature = "pulumi")]
    pub(crate) fn from_values(values: Vec<(String, Value)>) -> Self {
        let output = |value| Output { value, fields: Fields::default() };
        Self(values.into_iter().map(|(name, value)| (name, output(value))).collect())
    }

    pub(crate) fn none() -> &'static Self {
        static NONE: Outputs = Outputs(BTreeMap::new());
        &NONE
    }

    pub(super) fn to_state_json(&self) -> String {
        json::object(self.iter().map(|(name, output)| (name, json::object(output.fields.iter()))))
    }

    pub(super) fn set(&mut self, name: String, value: Value) -> Result<()> {
        let is_sensitive = value.contains_sensitive();
        let mut fields = self.get(&name).map(|output| output.fields.clone()).unwrap_or_default();
        let (json, ty) =
            (value::write(&value, format_args!("outputs.{name}"))?, value.ty().to_json());
        // A type nests twice as deeply as its value.
        Type::from_json(&ty)
            .map_err(|error| Error::from_value(&error, format_args!("outputs.{name}")))?;
        fields.set("value", json);
        fields.set("type", json::like_go(&ty));
        if is_sensitive {
            fields.set("sensitive", "true");
        } else {
            fields.remove("sensitive");
        }
        self.0.insert(name, Output { value: value.sensitive_if(is_sensitive), fields });
        Ok(())
    }

    pub(crate) fn from_version4(text: &str, top: &Members<'_>) -> Result<Self> {
        let outputs = skim(text, top)?.0.into_iter().map(|(name, output)| {
            let fault = |part, error| json::locate(Error::from_document(&error), text, part);
            let [value, ty] = ["value", "type"].map(|member| output.get(member).unwrap_or("null"));
            let ty = Type::from_json(ty).map_err(|error| fault(ty, error))?;
            let value = Value::from_typed_json(value, &ty)
                .map_err(|error| fault(value, error).about("an output does not fit its type"))?;
            let value = value.sensitive_if(output.read(text, "sensitive")?.unwrap_or_default());
            Ok((name.0.into(), Output { value, fields: Fields::copy(&output) }))
        });
        outputs.collect::<Result<_>>().map(Self)
    }
}

/// The outputs of version 4, with their values and types unread.
pub(crate) fn skim<'a>(text: &str, top: &Members<'a>) -> Result<Members<'a, Members<'a>>> {
    let outputs: Members<'a, Members<'a>> =
        top.read(text, "outputs")?.unwrap_or(Members(Vec::new()));
    if let Some((name, _)) = outputs.0.iter().find(|(_, output)| output.get("type").is_none()) {
        let error = Error::invalid(format_args!("the output {:?} has no type", &**name));
        return Err(json::locate(error, text, name));
    }
    Ok(outputs)
}
