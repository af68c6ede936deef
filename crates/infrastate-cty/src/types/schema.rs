//! Types to and from JSON Schema, and so from Rust types.

use std::borrow::Cow;
use std::collections::HashMap;

use percent_encoding::percent_decode_str;
use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde_json::{Map, Value as Json, json};

use crate::limits::MAX_DEPTH;
use crate::{Attribute, Number, Type, Value};

impl Type {
    /// The constraint for values that are to be read into `T`.
    ///
    /// `Option` and `#[serde(default)]` fields are optional attributes, and an enum without data
    /// is a string. What cty cannot describe is `any`: other enums, and a type where it recurs.
    /// So is a collection with `any` inside, as `list(any)` would force its elements into one type.
    ///
    /// ```
    /// # use infrastate_cty::Type;
    /// #[derive(schemars::JsonSchema)]
    /// struct Database {
    ///     hosts: Vec<String>,
    ///     port: Option<u16>,
    /// }
    ///
    /// let expected = "object({hosts = list(string), port = optional(number)})";
    /// assert_eq!(Type::of::<Database>().to_string(), expected);
    /// ```
    pub fn of<T: JsonSchema + ?Sized>() -> Self {
        Self::from_json_schema(&SchemaGenerator::default().into_root_schema_for::<T>())
    }

    /// The constraint that a root schema describes. It undoes [`to_json_schema`](Self::to_json_schema).
    pub fn from_json_schema(schema: &Schema) -> Self {
        let root = schema.as_value();
        Translator { root, references: HashMap::from([("#", Self::Dynamic)]) }.ty(root, 0)
    }

    /// A JSON Schema (2020-12) for the JSON that has this type without conversion.
    ///
    /// Only optional attributes and `any` admit null. Further attributes are allowed, since
    /// conversion drops them. A default is left out if it is sensitive or would be rounded.
    pub fn to_json_schema(&self) -> Schema {
        let mut schema = describe(self);
        schema.insert("$schema".into(), schemars::consts::meta_schemas::DRAFT2020_12.into());
        schema
    }
}

fn describe(ty: &Type) -> Schema {
    match ty {
        Type::Dynamic => json_schema!({}),
        Type::Bool => json_schema!({"type": "boolean"}),
        Type::Number | Type::String => json_schema!({"type": ty.keyword()}),
        Type::List(element) => json_schema!({"type": "array", "items": describe(element)}),
        Type::Set(element) => {
            json_schema!({"type": "array", "items": describe(element), "uniqueItems": true})
        }
        Type::Map(element) => {
            json_schema!({"type": "object", "additionalProperties": describe(element)})
        }
        Type::Tuple(elements) if elements.is_empty() => {
            json_schema!({"type": "array", "maxItems": 0})
        }
        Type::Tuple(elements) => json_schema!({
            "type": "array",
            "prefixItems": elements.iter().map(describe).collect::<Vec<_>>(),
            "minItems": elements.len(),
            "maxItems": elements.len(),
        }),
        Type::Object(object) => {
            let properties =
                object.iter().map(|(name, each)| (name.into(), describe_attribute(each)));
            let required = object.iter().filter(|(_, each)| !each.is_optional());
            json_schema!({
                "type": "object",
                "properties": properties.collect::<Map<_, _>>(),
                "required": required.map(|(name, _)| name).collect::<Vec<_>>(),
            })
        }
    }
}

fn describe_attribute(attribute: &Attribute) -> Json {
    let mut schema = describe(attribute.ty());
    if let Some(keyword) = schema.get_mut("type").filter(|_| attribute.is_optional()) {
        *keyword = json!([keyword, "null"]);
    }
    let default = attribute.default_value().filter(|default| !default.contains_sensitive());
    if let Some(Ok(default)) = default.map(Json::try_from) {
        schema.insert("default".into(), default);
    }
    schema.into()
}

struct Translator<'a> {
    root: &'a Json,
    /// A reference is `any` while it is being translated, which ends recursion.
    references: HashMap<&'a str, Type>,
}

impl<'a> Translator<'a> {
    fn ty(&mut self, schema: &'a Json, depth: usize) -> Type {
        if depth >= MAX_DEPTH {
            return Type::Dynamic;
        }
        let has_own_attributes = schema.get("properties").is_some();
        let branches = ["anyOf", "oneOf", "allOf"].iter().find_map(|key| schema[key].as_array());
        match (schema["$ref"].as_str(), branches) {
            (None, None) => self.plain(schema, depth + 1),
            _ if has_own_attributes => Type::Dynamic,
            (Some(reference), _) => self.reference(reference, depth + 1),
            (None, Some(branches)) => {
                let branches = branches.iter().filter(|branch| branch["type"] != "null");
                common(branches.map(|branch| self.ty(branch, depth + 1)))
            }
        }
    }

    fn reference(&mut self, reference: &'a str, depth: usize) -> Type {
        if let Some(known) = self.references.get(reference) {
            return known.clone();
        }
        self.references.insert(reference, Type::Dynamic);
        let pointer = percent_decode_str(reference.trim_start_matches('#')).decode_utf8_lossy();
        let ty = self.root.pointer(&pointer).map_or(Type::Dynamic, |target| self.ty(target, depth));
        self.references.insert(reference, ty.clone());
        ty
    }

    fn plain(&mut self, schema: &'a Json, depth: usize) -> Type {
        let keywords = &schema["type"];
        let keywords = keywords.as_array().map_or(std::slice::from_ref(keywords), Vec::as_slice);
        let keywords = keywords.iter().filter_map(Json::as_str).filter(|word| *word != "null");
        common(keywords.map(|keyword| match keyword {
            "boolean" => Type::Bool,
            "integer" | "number" => Type::Number,
            "string" => Type::String,
            "array" => self.array(schema, depth),
            "object" => self.object(schema, depth),
            _ => Type::Dynamic,
        }))
    }

    fn array(&mut self, schema: &'a Json, depth: usize) -> Type {
        match schema["prefixItems"].as_array() {
            Some(elements) => Type::tuple(elements.iter().map(|each| self.ty(each, depth))),
            None if schema["maxItems"] == 0 => Type::tuple([]),
            None => {
                let collect = if schema["uniqueItems"] == true { Type::set } else { Type::list };
                collection(collect, self.ty(&schema["items"], depth))
            }
        }
    }

    fn object(&mut self, schema: &'a Json, depth: usize) -> Type {
        let patterned = schema["patternProperties"].as_object().into_iter().flat_map(Map::values);
        let open = ["additionalProperties", "unevaluatedProperties"].map(|key| schema.get(key));
        let open = open.into_iter().flatten().filter(|others| **others != false);
        let others: Vec<_> = patterned.chain(open).map(|each| self.ty(each, depth)).collect();
        let properties = schema["properties"].as_object().filter(|all| !all.is_empty());
        match (properties, others.is_empty()) {
            (None, false) => collection(Type::map, common(others.into_iter())),
            // Converting to an object would drop the attributes that have no name here.
            (Some(_), false) => Type::Dynamic,
            (_, true) => Type::object(properties.into_iter().flatten().map(|(name, property)| {
                let required = schema["required"].as_array();
                let is_required = required.is_some_and(|all| all.iter().any(|each| each == name));
                (&**name, attribute(self.ty(property, depth), is_required, property))
            })),
        }
    }
}

fn attribute(ty: Type, is_required: bool, property: &Json) -> Attribute {
    if is_required {
        return Attribute::new(ty);
    }
    let default = Value::try_from(&property["default"]).and_then(|default| default.convert(&ty));
    Attribute::optional(ty).with_default(default.ok())
}

/// The type that all have, or else `any`.
fn common(mut types: impl Iterator<Item = Type>) -> Type {
    types.next().filter(|first| types.all(|other| other == *first)).unwrap_or(Type::Dynamic)
}

fn collection(collect: fn(Type) -> Type, element: Type) -> Type {
    if element.has_dynamic() { Type::Dynamic } else { collect(element) }
}

macro_rules! inline_schemas {
    ($($name:ident $schema:tt,)*) => {$(
        impl JsonSchema for $name {
            fn inline_schema() -> bool {
                true
            }

            fn schema_name() -> Cow<'static, str> {
                concat!("Cty", stringify!($name)).into()
            }

            fn json_schema(_: &mut SchemaGenerator) -> Schema {
                json_schema!($schema)
            }
        }
    )*};
}

inline_schemas! {
    Value true,
    Number {"type": "number"},
    Type {"type": ["string", "array"]},
}
