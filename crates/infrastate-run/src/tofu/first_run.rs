//! Keeping a unit's first run from taking over another's state, or from missing the module's.

use infrastate_cty::text::nearest;
use infrastate_model::StateHeader;

use super::backend::{
    Recorded, is_workspace_name, local_workspaces, selected_workspace, user_data_directory,
};
use super::driver::Driver;
use super::job::DEFAULT_WORKSPACE;
use super::place::{Keeper, Situation};
use super::settings::Settings;
use super::step::Step;
use crate::program::process::Output;
use crate::{Error, Request, Result};

/// A unit that has no record yet.
pub(super) struct FirstRun<'a> {
    pub(super) request: &'a Request,
    pub(super) settings: &'a Settings,
    pub(super) situation: Situation<'a>,
    /// Where its state will be.
    pub(super) keeper: Keeper,
}

impl FirstRun<'_> {
    /// Refuses a run that cannot be meant. If it starts a new state where a misspelt name would
    /// too, returns the place in which the module seems to be deployed.
    pub(super) async fn check(&self, driver: &mut Driver) -> Result<Option<String>> {
        if let Some(fault) = self.conflict(driver)?.or_else(|| self.unnamed_workspace(driver)) {
            return Err(Error::failed(fault));
        }
        // Merely to look at a workspace makes some backends store an empty state.
        let Situation { stored, own, wanted, .. } = self.situation;
        let is_new = [stored, own].iter().all(|state| state.is_none_or(StateHeader::is_empty));
        if !is_new || wanted == Some(Keeper::Store) {
            return Ok(None);
        }
        self.place_passed_over(driver).await
    }

    /// The other units of the same module.
    fn neighbours(&self) -> impl Iterator<Item = (String, Settings)> {
        let all = self.request.units_of_same_source().into_iter();
        let all = all.filter_map(|(unit, it)| Some((unit, Settings::from_config(&it).ok()?)));
        all.filter(|(_, other)| other.module == self.settings.module)
    }

    fn conflict(&self, driver: &Driver) -> Result<Option<String>> {
        let Self { settings, situation, .. } = self;
        let has_state = situation.own.is_some_and(|own| !own.is_empty());
        let environment = driver.job().client.variables();
        Ok(match self.keeper {
            Keeper::Module if !driver.sources.outline.is_backend_computed => {
                let unit = self.neighbours().find(|(_, other)| other.finds_same_state(settings));
                let unit = unit.map(|(name, _)| format!("the unit {name:?}"));
                let is_apart = environment.text("TF_WORKSPACE").is_some();
                let environment = settings.same_in.first().filter(|_| !is_apart);
                let other = unit.or(environment.map(|name| format!("the environment {name:?}")));
                let apart = "give each its own `workspace` or `backend_config`";
                other.map(|it| format!("it would share {} with {it}; {apart}", situation.backend))
            }
            Keeper::Store if situation.wanted.is_none() && situation.stored.is_none() => {
                let data = user_data_directory(&driver.session.module, &environment);
                Recorded::read(&data)?.map(|backend| {
                    format!(
                        "its module has no backend block, but was initialised on the {} backend; \
                         put the block back, or write `state: store` under `tofu:` to deploy it \
                         afresh",
                        backend.kind
                    )
                })
            }
            Keeper::Store if has_state && situation.stored.is_none() => {
                self.neighbours().all(|(_, other)| other.state == Some(Keeper::Store)).then(|| {
                    "its module has a state, and the store has none; bring that over with \
                     `infrastate push`, or name another `workspace` to deploy the module a second \
                     time"
                        .to_owned()
                })
            }
            _ => None,
        })
    }

    fn unnamed_workspace(&self, driver: &Driver) -> Option<String> {
        let Situation { stored, own, workspace, .. } = self.situation;
        let is_blank = stored.is_none() && own.is_none();
        let is_unsaid = self.settings.workspace.is_none() && workspace == DEFAULT_WORKSPACE;
        let deployed = local_workspaces(&driver.session.module);
        (is_blank && is_unsaid && driver.has_plain_file() && !deployed.is_empty()).then(|| {
            format!(
                "its module is deployed in other workspaces ({}); name one with `workspace` under \
                 `tofu:`, or write `workspace: default` to deploy it once more",
                deployed.join(", ")
            )
        })
    }

    /// The backend that the plain client last used, if that is another. Or else a workspace with
    /// resources, which that client last used or whose name is much like the unit's.
    async fn place_passed_over(&self, driver: &mut Driver) -> Result<Option<String>> {
        let Situation { backend, workspace, .. } = self.situation;
        let environment = driver.job().client.variables();
        let data = user_data_directory(&driver.session.module, &environment);
        let recorded = Recorded::read(&data)?.map(|it| it.describe(&environment));
        let was_used = recorded.is_some() || driver.has_plain_file();
        let last = selected_workspace(&data)?.or(was_used.then(|| DEFAULT_WORKSPACE.to_owned()));
        if let Some(other) = recorded.filter(|other| other != backend) {
            return Ok(Some(format!("{other}, workspace {:?}", last.unwrap_or_default())));
        }
        if workspace == DEFAULT_WORKSPACE && last.as_ref().is_none_or(|last| last == workspace) {
            return Ok(None);
        }

        let mut others = driver.workspaces().await?;
        others.retain(|other| other != workspace);
        // A workspace that another unit names is accounted for.
        for (_, unit) in self.neighbours() {
            let named = unit.workspace.as_deref().unwrap_or(DEFAULT_WORKSPACE);
            others.retain(|other| other != named);
        }
        let is_suspect = |other: &&String| {
            last.as_ref() == Some(other) || nearest(workspace, [other.as_str()]).is_some()
        };
        for other in others.iter().filter(is_suspect) {
            if driver.own_snapshot(other).await?.is_some_and(|state| !state.header.is_empty()) {
                return Ok(Some(format!("{backend}, workspace {other:?}")));
            }
        }
        Ok(None)
    }
}

impl Driver {
    /// Those of the module's own backend, which must have been prepared, or of its own files.
    async fn workspaces(&mut self) -> Result<Vec<String>> {
        if self.has_plain_file() {
            let named = local_workspaces(&self.session.module);
            return Ok(named.into_iter().chain([DEFAULT_WORKSPACE.to_owned()]).collect());
        }
        let printed = self.ask(|_| Step::new("workspace list", Output::Document)).await?;
        let printed = String::from_utf8_lossy(&printed);
        let names =
            printed.lines().filter_map(|it| it.strip_prefix("* ").or(it.strip_prefix("  ")));
        Ok(names.filter(|name| is_workspace_name(name)).map(str::to_owned).collect())
    }
}
