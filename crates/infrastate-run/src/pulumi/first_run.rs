//! Keeping a unit's first run from sharing a stack, or from missing the one that is deployed.

use std::collections::BTreeSet;

use infrastate_cty::text::nearest;
use serde::Deserialize;

use super::session::Call;
use super::settings::{Settings, short_name};
use super::stack::Stack;
use super::target::Target;
use crate::{Error, Request, Result};

/// A row of `stack ls`.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Listed {
    name: String,
    #[serde(default)]
    current: bool,
    resource_count: Option<u64>,
}

/// The other units of the same program.
fn neighbours(request: &Request, own: &Settings) -> Vec<(String, Settings)> {
    let all = request.units_of_same_source().into_iter();
    let all = all.filter_map(|(unit, config)| Some((unit, Settings::from_config(&config).ok()?)));
    all.filter(|(_, other)| other.directory == own.directory).collect()
}

/// Refuses a unit whose settings name the stack of another unit or environment.
pub(super) fn check_alone(request: &Request, target: &Target) -> Result<()> {
    let own = &target.settings;
    let mut units = neighbours(request, own).into_iter();
    let unit = units.find(|(unit, other)| other.place(unit) == own.place(request.unit()));
    let (other, example) = match (unit, own.same_in.first()) {
        (Some((unit, _)), _) => (format!("the unit {unit:?}"), String::new()),
        (_, Some(name)) => (
            format!("the environment {name:?}"),
            format!(", as in `stack: {}-${{{{ environment.name }}}}`", target.stack),
        ),
        _ => return Ok(()),
    };
    Err(Error::failed(format_args!(
        "it would share the stack {:?} with {other}; give each its own `stack` or `backend`{example}",
        target.stack
    )))
}

impl Stack {
    /// If the unit would start a stack where a misspelt name would too, the one in which the program
    /// seems to be deployed.
    pub(super) async fn passed_over(&self, request: &Request) -> Result<Option<String>> {
        let Target { settings, project, stack, backend, usual_backend, .. } = &self.session.target;
        if self.state.is_some() {
            return Ok(None);
        }
        let listed = self.session.ask(Call::new("stack ls").with(["--json"])).await?;
        let mut others: Vec<Listed> = serde_json::from_slice(&listed)
            .map_err(|error| Error::failed(error).with_context("pulumi stack ls"))?;
        // A stack that another unit or environment names is accounted for.
        let mut named = settings.stacks_elsewhere.clone();
        for (unit, other) in neighbours(request, settings) {
            named.insert(other.stack_of(&unit).to_owned());
            named.extend(other.stacks_elsewhere);
        }
        let named: BTreeSet<_> = named.iter().map(|name| short_name(name)).collect();
        others.retain(|it| it.resource_count != Some(0) && !named.contains(short_name(&it.name)));

        if settings.stack.is_none() && !others.is_empty() {
            let names: Vec<_> = others.iter().map(|it| it.name.as_str()).collect();
            return Err(Error::failed(format_args!(
                "its program is deployed in other stacks ({}); name one with `stack` under \
                 `pulumi:`, or write `stack: {stack}` to deploy it once more. If the unit was \
                 renamed, add `previously` with its old name",
                names.join(", ")
            )));
        }
        let is_like = |it: &Listed| nearest(short_name(stack), [short_name(&it.name)]).is_some();
        if let Some(other) = others.iter().find(|it| it.current || is_like(it)) {
            return Ok(Some(format!("{project}/{} in {}", other.name, backend.name)));
        }

        // A service that the unit does not name is not asked.
        let usual = usual_backend.as_ref().filter(|it| !it.is_service() && it.name != backend.name);
        let Some(usual) = usual else { return Ok(None) };
        let mut there = self.session.clone();
        there.target.backend = usual.clone();
        // That backend is not the unit's, and need not be within reach.
        let is_deployed = there.export().await.is_ok_and(|it| it.is_some_and(|it| !it.is_empty()));
        Ok(is_deployed.then(|| format!("{project}/{stack} in {}", usual.name)))
    }
}
