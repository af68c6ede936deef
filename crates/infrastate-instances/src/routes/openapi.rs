//! The OpenAPI document.

use schemars::SchemaGenerator;
use schemars::generate::SchemaSettings;
use serde_json::{Value, json};

use super::table::{Operation, ROUTES, Route, SchemaOf};

pub(super) fn document() -> Value {
    let settings = SchemaSettings::draft2020_12()
        .with(|settings| settings.definitions_path = "/components/schemas".into());
    let mut requests = settings.clone().for_deserialize().into_generator();
    let mut responses = settings.for_serialize().into_generator();
    let mut paths = json!({});
    for route in ROUTES {
        paths[route.path][route.method.to_lowercase()] =
            operation(route, &mut requests, &mut responses);
    }
    let mut schemas = requests.take_definitions(true);
    schemas.append(&mut responses.take_definitions(true));
    let refusal = json!({
        "description": "A code for programs, and a message that names any field at fault.",
        "type": "object",
        "properties": {"error": {"type": "string"}, "message": {"type": "string"}},
        "required": ["error", "message"],
    });
    schemas.insert("Refusal".to_owned(), refusal);
    json!({
        "openapi": "3.1.0",
        "info": {"title": "infrastate instances", "version": env!("CARGO_PKG_VERSION")},
        "paths": paths,
        "components": {
            "schemas": schemas,
            "securitySchemes": {
                "token": {"type": "http", "scheme": "bearer"},
                "password": {"type": "http", "scheme": "basic"},
            },
        },
    })
}

fn operation(
    route: &Route,
    requests: &mut SchemaGenerator,
    responses: &mut SchemaGenerator,
) -> Value {
    let content = |schema: Value| json!({"application/json": {"schema": schema}});
    let of_type = |schema: SchemaOf, generator| content(schema(generator).to_value());
    let in_path = route.path.split('/').filter_map(|it| it.strip_prefix('{')?.strip_suffix('}'));
    let in_path = in_path.map(|name| parameter(name, "path"));
    let in_query = route.parameters.iter().map(|name| parameter(name, "query"));
    let refusal = content(json!({"$ref": "#/components/schemas/Refusal"}));

    let mut operation = json!({
        "summary": route.summary,
        "parameters": in_path.chain(in_query).collect::<Vec<_>>(),
        "security": [{"token": []}],
        "responses": {"default": {"description": "A refusal", "content": refusal}},
    });
    let status = route.status.to_string();
    operation["responses"][&status] = json!({"description": "Success"});
    if let Some(schema) = route.response {
        operation["responses"][&status]["content"] = of_type(schema, responses);
    }
    if let Some(schema) = route.request {
        operation["requestBody"] = json!({"required": true, "content": of_type(schema, requests)});
    }
    if route.operation == Operation::State {
        operation["security"] = json!([{"password": []}, {"token": []}]);
        operation["responses"]["423"] = json!({"description": "The holder's lock document"});
    } else {
        operation["operationId"] = format!("{:?}", route.operation).into();
    }
    operation
}

fn parameter(name: &str, place: &str) -> Value {
    let schema = match name {
        "id" | "after" => json!({"type": "string", "format": "uuid"}),
        "task_id" | "limit" | "offset" => json!({"type": "integer", "minimum": 0}),
        "sensitive" | "force" => json!({"type": "boolean", "default": false}),
        _ => json!({"type": "string"}),
    };
    json!({"name": name, "in": place, "required": place == "path", "schema": schema})
}
