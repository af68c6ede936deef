//! The backend type `remote`, and the `cloud` block.

use infrastate_cty::Value;
use infrastate_storage::Result;

use super::block::says_something;
use super::{Block, Place};
use crate::directory::refusal;
use crate::names::DEFAULT_WORKSPACE;

/// Terraform's default. OpenTofu has none, and does not initialise a directory without a host.
const USUAL_HOST: &str = "app.terraform.io";

const CLOUD_VARIABLES: [(&str, &str); 3] = [
    ("hostname", "TF_CLOUD_HOSTNAME"),
    ("organization", "TF_CLOUD_ORGANIZATION"),
    ("project", "TF_CLOUD_PROJECT"),
];

pub(super) fn cloud(block: &mut Block<'_>) -> Result<Place> {
    lift_workspaces(block);
    block.fill(&CLOUD_VARIABLES);
    place(block)
}

pub(super) fn remote(block: &mut Block<'_>) -> Result<Place> {
    lift_workspaces(block);
    place(block)
}

/// Puts the attributes of the `workspaces` block beside the others.
fn lift_workspaces(block: &mut Block<'_>) {
    let Some(nested) = block.settings.remove("workspaces") else { return };
    let nested = nested.as_slice().and_then(<[Value]>::first).unwrap_or(&nested);
    for (name, value) in nested.entries().filter(|(_, it)| !it.is_null() && says_something(it)) {
        block.set(name, if name == "tags" { tags(value) } else { value.clone() });
    }
}

/// Terraform's tags may be a map too, so it records their type beside their value.
fn tags(recorded: &Value) -> Value {
    let tags = recorded.get("value").filter(|_| recorded.get("type").is_some()).unwrap_or(recorded);
    if tags.as_slice().is_some() {
        return tags.clone();
    }
    let pair = |(key, value): (&str, &Value)| format!("{key}={}", value.as_str().unwrap_or(""));
    Value::tuple(tags.entries().map(pair))
}

fn place(block: &mut Block<'_>) -> Result<Place> {
    block.settings.entry("hostname".to_owned()).or_insert(USUAL_HOST.into());
    block.pass_on_surroundings()?;
    if block.workspace == DEFAULT_WORKSPACE {
        block.workspace = block.text("name").ok_or_else(|| {
            refusal("it has no default workspace, and none is selected; name the workspace")
        })?;
    }
    Ok(Place::new("tofu+tfe", block.required("organization")?))
}

#[cfg(test)]
mod tests {
    use std::path::Path;

    use super::*;
    use crate::directory::DirectoryOptions;

    #[test]
    fn terraform_has_a_default_host_and_tags_with_values() {
        let recorded = r#"{"organization": "acme", "workspaces": {"name": null, "project": null,
            "tags": {"value": {"team": "web"}, "type": ["object", {"team": "string"}]}}}"#;
        let recorded = Value::from_json(recorded).unwrap();
        let options = DirectoryOptions::new().with_env("TF_CLOUD_HOSTNAME", "");
        let mut block = Block {
            settings: recorded.entries().map(|(name, it)| (name.to_owned(), it.clone())).collect(),
            workspace: "blue".to_owned(),
            directory: Path::new("/"),
            environment: &options.environment,
        };
        assert_eq!(cloud(&mut block).unwrap().project, "acme");
        assert_eq!(block.text("hostname").unwrap(), "app.terraform.io");
        assert_eq!(block.settings["tags"], Value::tuple(["team=web"]));
    }
}
