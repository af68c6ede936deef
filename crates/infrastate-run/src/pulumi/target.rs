//! Which stack a unit means, as far as files and variables tell.

use std::path::{Path, PathBuf};

use super::backend::{self, Backend};
use super::place::Pin;
use super::project_file::ProjectFile;
use super::settings::{Settings, short_name};
use crate::program::Variables;
use crate::program::files::cannot;
use crate::program::tree::Tree;
use crate::{Error, Request, Result};

/// What tools leave beside a program, and is no part of it.
const LEFTOVERS: [&str; 7] =
    [".pulumi", ".terraform", ".venv", "__pycache__", "node_modules", "obj", "venv"];
/// The flags that a `PULUMI_OPTION_*` variable may set, since they change no plan.
const HARMLESS_OPTIONS: &str = "COLOR DIFF EMOJI MESSAGE NON_INTERACTIVE PARALLEL \
    SUPPRESS_PERMALINK SUPPRESS_PROGRESS YES";

#[derive(Clone)]
pub(super) struct Target {
    pub(super) settings: Settings,
    /// `None` if the program of a deployed unit is gone.
    pub(super) file: Option<ProjectFile>,
    pub(super) project: String,
    pub(super) stack: String,
    pub(super) backend: Backend,
    /// The backend that Pulumi itself would use in the program's directory.
    pub(super) usual_backend: Option<Backend>,
    pub(super) variables: Variables,
}

impl Target {
    pub(super) fn find(request: &Request, variables: Variables) -> Result<Self> {
        Self::of(settings(request)?, request, variables)
    }

    /// For a refresh or a destroy, the stack that the project names now. `None` if that is as deployed.
    pub(super) fn named_now(request: &Request, variables: Variables) -> Result<Option<Self>> {
        let Some(current) = request.current_config() else { return Ok(None) };
        let Settings { stack, backend, .. } = Settings::from_config(current)?;
        let deployed = settings(request)?;
        let differs = (&stack, &backend) != (&deployed.stack, &deployed.backend);
        let now = Settings { stack, backend, ..deployed };
        differs.then(|| Self::of(now, request, variables)).transpose()
    }

    fn of(settings: Settings, request: &Request, mut variables: Variables) -> Result<Self> {
        let (pin, root) = (Pin::of(request), request.directory());
        let directory = std::path::absolute(root.join(".").join(&settings.directory))?;
        let (file, project) = match (ProjectFile::find(&directory)?, &pin) {
            (None, Some(pin)) => (None, pin.project.clone()),
            _ => ProjectFile::require(&directory).map(|it| (Some(it.clone()), it.name))?,
        };
        settings.env.iter().for_each(|(name, value)| variables.set(name, value));
        check_options(&variables)?;
        // Some commands run in another directory.
        for name in ["PULUMI_CONFIG_PASSPHRASE_FILE", "PULUMI_HOME"] {
            if let Some(path) = variables.get(name).map(PathBuf::from) {
                let base = if settings.env.contains_key(name) { root } else { Path::new(".") };
                let all = [std::path::absolute(base.join(&path))?, directory.join(&path)];
                let found = all.iter().find(|path| path.exists()).unwrap_or(&all[0]);
                variables.set(name, found);
            }
        }

        let usual = variables.text("PULUMI_BACKEND_URL");
        let usual_backend = match (usual.or_else(|| file.as_ref()?.backend.clone()), &pin) {
            (Some(url), _) => Some(Backend::new(&url, &directory, root)?),
            (None, Some(pin)) if file.is_none() => Some(Backend::new(&pin.backend, root, root)?),
            (None, _) => backend::login(&variables, &directory)?
                .map(|url| Backend::new(&url, &directory, root))
                .transpose()?,
        };
        let named = settings.backend.as_ref().map(|url| Backend::new(url, root, root));
        let backend = named.transpose()?.or_else(|| usual_backend.clone()).ok_or_else(|| {
            Error::failed(
                "nothing says where its stack is kept; write `backend` under `pulumi:`, set \
                 PULUMI_BACKEND_URL, or run `pulumi login`",
            )
        })?;

        // A unit that is renamed keeps the stack that it had by its old name.
        let kept = pin.filter(|pin| !pin.is_named).map(|pin| pin.stack);
        let stack = settings.stack.clone().or(kept).unwrap_or_else(|| request.unit().to_owned());
        let stack = if backend.is_service() { stack } else { bare_name(&stack, &project)? };
        Ok(Self { settings, file, project, stack, backend, usual_backend, variables })
    }

    /// Tells the stack from every other, on this machine.
    pub(super) fn address(&self) -> String {
        let name = short_name(&self.stack);
        format!("the stack {}/{name} in {}", self.project, self.backend.address())
    }

    /// A hash of the program, of its stack's configuration and of where that stack is. Part of the
    /// stored format.
    pub(super) fn fingerprint(&self) -> Result<String> {
        let mut hasher = blake3::Hasher::new();
        hasher.update(format!("{}\0{}\0", self.backend.name, self.stack).as_bytes());
        if let Some(file) = &self.file {
            let root = file.directory.canonicalize().map_err(cannot("read", &file.directory))?;
            let all = [root.clone(), file.main.clone(), file.stack_file(&self.stack)];
            let is_leftover = |name: &str, is_file: bool| !is_file && LEFTOVERS.contains(&name);
            let tree = Tree { root: &root, ignored: &[], is_leftover };
            let files = tree.fingerprint(all.iter().flat_map(|it| it.canonicalize()).collect())?;
            hasher.update(files.as_bytes());
        }
        Ok(hasher.finalize().to_hex().to_string())
    }
}

/// The settings that the unit was deployed with, unless its program has moved since. How to run it is
/// as the project says now.
pub(super) fn settings(request: &Request) -> Result<Settings> {
    let deployed = Settings::from_config(request.config())?;
    let Some(current) = request.current_config() else { return Ok(deployed) };
    let current = Settings::from_config(current)?;
    Ok(match ProjectFile::find(&request.directory().join(&deployed.directory))? {
        Some(_) => deployed.run_as(current),
        None => current,
    })
}

/// A self-managed backend has one organization, so several names lead to one stack.
fn bare_name(stack: &str, project: &str) -> Result<String> {
    match stack.split('/').collect::<Vec<_>>()[..] {
        [name] | ["organization", name] => Ok(name.to_owned()),
        ["organization", named, name] if named == project => Ok(name.to_owned()),
        _ => Err(Error::failed(format_args!(
            "on this backend, a stack's whole name starts with `organization/{project}/`; write \
             `stack: {}`",
            short_name(stack)
        ))),
    }
}

fn check_options(variables: &Variables) -> Result<()> {
    let names = variables.0.keys().filter_map(|name| name.to_str());
    let mut options = names.filter_map(|name| name.strip_prefix("PULUMI_OPTION_"));
    match options.find(|option| !HARMLESS_OPTIONS.split(' ').any(|known| known == *option)) {
        None => Ok(()),
        Some(option) => Err(Error::failed(format_args!(
            "PULUMI_OPTION_{option} would change what the runner plans or applies; unset it"
        ))),
    }
}
