//! A unit whose stack has been found and read.

use std::path::{Path, PathBuf};

use infrastate_model::pulumi::Checkpoint;

use super::arguments::{self, Overlay};
use super::config::Config;
use super::events;
use super::place::{Pin, Standing};
use super::session::{Call, Session};
use super::settings::short_name;
use crate::program::blocking;
use crate::program::files::write_private;
use crate::{Error, Outputs, Place, Request, Result};

pub(super) struct Stack {
    pub(super) session: Session,
    /// With its secrets open. `None` if the backend has no such stack.
    pub(super) state: Option<Checkpoint>,
    /// The user's own configuration.
    pub(super) base: Config,
    overlay: Overlay,
    config_file: Option<PathBuf>,
}

impl Session {
    pub(super) async fn export(&self) -> Result<Option<Checkpoint>> {
        let call = Call::new("stack export").with([self.stack_flag(), "--show-secrets".into()]);
        match self.ask(call).await {
            Ok(bytes) => blocking(move || Ok(Some(Checkpoint::from_bytes(bytes)?))).await,
            Err(error) if error.to_string().contains("no stack named") => Ok(None),
            Err(error) => Err(error),
        }
    }
}

impl Stack {
    pub(super) async fn open(session: Session, request: &Request) -> Result<Self> {
        let overlay = arguments::overlay(request, &session.target)?;
        let base = Config::of(&session).await?;
        let state = session.export().await?;
        // A backend of the old layout gives all projects the same stacks.
        let mut projects =
            state.iter().flat_map(Checkpoint::resources).map(|it| it.urn().project());
        if let Some(other) = projects.next().filter(|other| *other != session.target.project) {
            let address = session.target.address();
            return Err(Error::failed(format_args!("{address} is of the project {other:?}")));
        }
        Ok(Self { session, state, base, overlay, config_file: None })
    }

    /// Whether no command could find anything to act on.
    pub(super) fn is_empty(&self) -> bool {
        self.state.as_ref().is_none_or(Checkpoint::is_empty)
    }

    pub(super) fn pin(&self) -> Pin {
        Pin::new(&self.session.target, self.state.as_ref())
    }

    pub(super) fn place(&self) -> Place {
        self.pin().to_place().with_address(self.session.target.address())
    }

    pub(super) fn outputs(&self) -> Result<Outputs> {
        self.state.as_ref().map_or(Ok(Outputs::new()), |state| Ok(state.outputs()?.to_map()))
    }

    /// Changes when the state or the user's own configuration does.
    pub(super) fn basis(&self) -> String {
        let mut hasher = blake3::Hasher::new();
        hasher.update(self.base.to_yaml().as_bytes());
        if let Some(state) = self.state.as_ref().filter(|state| !state.is_empty()) {
            hasher.update(state.bytes());
        }
        hasher.finalize().to_string()
    }

    /// Refuses a unit whose resources are in another stack than this.
    pub(super) async fn standing(&self, request: &Request) -> Result<Standing> {
        let Some(old) = Pin::of(request) else { return Ok(Standing::Same) };
        let now = self.pin();
        let standing = old.compare(&now, self.state.is_some())?;
        if standing == Standing::Other {
            // A first run that did not finish may have made something there.
            let mut there = self.session.clone();
            there.target.stack = match there.target.backend.is_service() {
                true => old.stack.clone(),
                false => format!("organization/{}/{}", old.project, short_name(&old.stack)),
            };
            let has_made = |state: Checkpoint| {
                state.resources().iter().any(|it| !it.is_stack())
                    || !state.pending_operations().is_empty()
            };
            if old.backend != now.backend || there.export().await?.is_some_and(has_made) {
                return Err(old.left_for(&now));
            }
        }
        Ok(standing)
    }

    /// Each operation that a run began and did not record the end of, as a line.
    pub(super) fn pending(&self) -> Vec<String> {
        let all = self.state.iter().flat_map(Checkpoint::pending_operations);
        all.map(|it| format!("  {} {}", it.kind(), it.resource().urn())).collect()
    }

    /// Pulumi would make a resource again whose creation is pending, and a destroy would miss it.
    pub(super) fn check_pending(&self, request: &Request) -> Result<()> {
        let (unit, listed) = (request.unit(), self.pending().join("\n"));
        let mut all = self.state.iter().flat_map(Checkpoint::pending_operations);
        if all.any(|it| it.kind() == "creating") {
            return Err(Error::failed(format_args!(
                "a run of Pulumi did not finish these operations, so a resource may exist that the \
                 stack does not have:\n{listed}\n\
                 If no run is under way, release its lock and clear them. Then look for the \
                 resource, and import or delete it if it exists:\n  \
                 infrastate exec FILE {unit} -- cancel --yes\n  \
                 infrastate exec FILE {unit} -- refresh --yes --clear-pending-creates\n  \
                 infrastate exec FILE {unit} -- import TYPE NAME ID"
            )));
        } else if !listed.is_empty() {
            request.reporter().message(format!(
                "warning: a run of Pulumi did not finish these operations; `refresh` finds out what \
                 became of them:\n{listed}"
            ));
        }
        Ok(())
    }

    /// Pulumi would delete the other resources first.
    pub(super) fn check_unprotected(&self, request: &Request) -> Result<()> {
        let all = self.state.iter().flat_map(Checkpoint::resources).filter(|it| it.is_protected());
        let names: Vec<_> = all.filter_map(|it| events::name(it.urn().as_str())).collect();
        if names.is_empty() {
            return Ok(());
        }
        Err(Error::failed(format_args!(
            "nothing was destroyed, since these are protected: {}; take `protect` out of the \
             program and run `up`, or run `infrastate exec FILE {} -- state unprotect --all`",
            names.join(", "),
            request.unit()
        )))
    }

    /// The file of the whole configuration, which is the same for every command.
    pub(super) async fn config_file(&mut self) -> Result<&Path> {
        let path = match self.config_file.take() {
            Some(path) => path,
            None => {
                let (base, overlay) = (self.base.clone(), self.overlay.clone());
                base.write(&self.session, self.state.as_ref(), overlay).await?
            }
        };
        Ok(self.config_file.insert(path))
    }

    pub(super) async fn create(&mut self) -> Result<()> {
        let provider = self.base.provider().map(|url| format!("--secrets-provider={url}"));
        let call = Call::new("stack init").with([self.session.stack_flag(), "--no-select".into()]);
        self.session.ask(call.with(provider).outside()).await.map(drop)
    }

    /// Goes on with an empty stack of the same name, in a backend among the working files.
    pub(super) async fn pretend(&mut self) -> Result<()> {
        let (root, target) = (self.session.work("backend"), &mut self.session.target);
        if target.backend.is_service() && !self.base.has_salt() {
            let passphrase = uuid::Uuid::new_v4().to_string();
            target.variables.set("PULUMI_CONFIG_PASSPHRASE", &passphrase);
            self.session.keys = Some(infrastate_model::pulumi::Passphrase::new(&passphrase));
            self.session.passphrase = Some(passphrase);
        }
        target.stack = short_name(&target.stack).to_owned();
        target.backend.url = format!("file://{}", root.display());
        let name = format!("{}/{}", target.project, target.stack);
        blocking(move || {
            let empty =
                format!(r#"{{"version":3,"checkpoint":{{"stack":"organization/{name}"}}}}"#);
            write_private(&root.join(".pulumi/meta.yaml"), b"version: 1\n")?;
            write_private(&root.join(format!(".pulumi/stacks/{name}.json")), empty.as_bytes())?;
            Ok(())
        })
        .await
    }
}
