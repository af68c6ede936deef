//! Reading a state where it is kept, and moving it between its two places.

use infrastate_cty::{Type, Value};
use infrastate_model::{StateFormat, StateHeader, StateSummary};
use infrastate_storage::{Bytes, Precondition, StateStorageExt, WriteOptions};

use super::backend::local_state;
use super::blocking;
use super::checkout::Access;
use super::driver::Driver;
use super::job::Job;
use super::place::Keeper;
use super::step::Step;
use crate::program::files::{cannot, read};
use crate::program::process::Output;
use crate::{Error, Outputs, Result};

/// A state at one moment.
#[derive(Clone)]
pub(super) struct Snapshot {
    pub(super) bytes: Bytes,
    pub(super) header: StateHeader,
    /// `None` if it is encrypted.
    pub(super) outputs: Option<Outputs>,
}

impl Snapshot {
    fn new(bytes: Bytes) -> Result<Self> {
        let summary = match StateSummary::from_bytes(&bytes) {
            Ok(summary) => summary,
            Err(error) => {
                let header = StateHeader::from_bytes(&bytes)?;
                let is_encrypted = header.format() == StateFormat::Encrypted;
                return if is_encrypted {
                    Ok(Self { bytes, header, outputs: None })
                } else {
                    Err(error.into())
                };
            }
        };
        Ok(Self {
            header: summary.header().clone(),
            outputs: Some(summary.outputs().to_map()),
            bytes,
        })
    }
}

impl Driver {
    /// Whether the module's own state is a file that needs no client to be read.
    pub(super) fn has_plain_file(&self) -> bool {
        self.sources.outline.backend().is_none()
    }

    /// The state that `keeper` has. A backend must have been [prepared](Self::prepare).
    pub(super) async fn snapshot(&mut self, keeper: Keeper) -> Result<Option<Snapshot>> {
        let Job { storage, key, workspace, .. } = self.job().clone();
        if keeper == Keeper::Module {
            return self.own_snapshot(&workspace).await;
        }
        let bytes = storage.get(&key).await?.map(|it| it.into_bytes());
        self.read_snapshot(bytes, key.to_string()).await
    }

    /// The state that the module itself has in `workspace`.
    pub(super) async fn own_snapshot(&mut self, workspace: &str) -> Result<Option<Snapshot>> {
        if self.has_plain_file() {
            let path = self.session.module.join(local_state(workspace));
            let name = path.display().to_string();
            let bytes = blocking(move || read(&path)).await?.map(Bytes::from);
            return self.read_snapshot(bytes, name).await;
        }
        let pull = |driver: &Self| {
            let mut step = Step::new("state pull", Output::Document).with(["-no-color"]);
            if workspace != driver.job().workspace {
                step.environment.push(("TF_WORKSPACE", workspace.into()));
            }
            step
        };
        let pulled = self.ask(pull).await?;
        let bytes = (!pulled.trim_ascii().is_empty()).then(|| pulled.into());
        self.read_snapshot(bytes, "the backend's state".to_owned()).await
    }

    async fn read_snapshot(&self, bytes: Option<Bytes>, name: String) -> Result<Option<Snapshot>> {
        let snapshot = blocking(move || bytes.map(Snapshot::new).transpose()).await;
        let snapshot = snapshot.map_err(|error| error.with_context(name))?;
        // For a backend that has no state yet, a client prints a blank one with a new lineage.
        let snapshot = snapshot.filter(|it| !it.header.is_empty() || it.header.serial() > 0);
        let outputs = snapshot.iter().flat_map(|it| it.outputs.iter().flatten());
        outputs.for_each(|(_, value)| self.job().secrets.add_value(value));
        Ok(snapshot)
    }

    /// Refuses to start afresh on a backend, while the module's file has a state that belongs there.
    pub(super) async fn check_nothing_to_migrate(&self) -> Result<()> {
        let path = self.session.module.join(local_state(&self.job().workspace));
        blocking(move || {
            let header = read(&path)?.map(StateHeader::from_bytes);
            match header {
                Some(header) if !header.as_ref().is_ok_and(StateHeader::is_empty) => {
                    Err(Error::failed(format_args!(
                        "its backend has no state, but {} has one; move it there by running \
                         `init -migrate-state` in the module",
                        path.display()
                    )))
                }
                _ => Ok(()),
            }
        })
        .await
    }

    /// The state's outputs, the sensitive ones marked.
    pub async fn outputs(&mut self) -> Result<Outputs> {
        let snapshot = self.snapshot(self.keeper).await?;
        self.outputs_of(snapshot).await
    }

    /// Only an encrypted state takes a process.
    pub(super) async fn outputs_of(&mut self, snapshot: Option<Snapshot>) -> Result<Outputs> {
        if let Some(outputs) = snapshot.map_or(Some(Outputs::new()), |it| it.outputs) {
            return Ok(outputs);
        }
        let printed = self.ask(|driver| {
            let step = Step::new("output", Output::Document).with(["-json", "-no-color"]);
            driver.with_state(step, Access::Read)
        });
        let printed = Value::from_json(printed.await?)?;
        let outputs = printed.entries().map(|(name, output)| {
            let part = |name| output.get(name).cloned().unwrap_or_else(Value::null);
            let ty: Type = Type::from_json_value(&part("type"))?;
            let value = part("value").sensitive_if(part("sensitive").as_bool() != Some(false));
            let typed = value.with_type(&ty)?;
            Ok((name.to_owned(), typed.sensitive_if(value.is_sensitive())))
        });
        outputs.collect()
    }

    /// A client pulls and pushes in clear, which would undo the encryption or be refused.
    pub(super) fn check_movable(&self) -> Result<()> {
        let is_encrypted = self.sources.outline.has_encryption()
            || self.session.environment.get("TF_ENCRYPTION").is_some();
        if self.has_plain_file() || !is_encrypted {
            return Ok(());
        }
        Err(Error::failed(
            "an encrypted state cannot be moved to or from a backend by the runner; copy the stored \
             bytes there yourself, with `infrastate pull` and `infrastate push`",
        ))
    }

    /// Copies `state` to `keeper`. The store then lets go of its copy, whose history stays.
    pub(super) async fn move_state(&mut self, state: &Snapshot, keeper: Keeper) -> Result<()> {
        let Job { storage, key, operator, workspace, .. } = self.job().clone();
        let (options, bytes) = (WriteOptions::new().with_operator(operator), state.bytes.clone());
        if keeper == Keeper::Store {
            storage.write(&key, bytes, options).await?;
            return Ok(());
        }
        let stored = storage.get(&key).await?.filter(|stored| *stored.bytes() == bytes);
        let stored = stored.ok_or_else(|| Error::failed("its state changed while it was moved"))?;
        if self.has_plain_file() {
            let path = self.session.module.join(local_state(&workspace));
            blocking(move || replace(&path, &bytes).map_err(cannot("write", &path))).await?;
        } else {
            self.prepare(Keeper::Module).await?;
            let step = self
                .with_early_variables(Step::new("state push", Output::Events).with(["-no-color"]));
            self.session.run(step.with_file("", self.work("moved.tfstate"), bytes)).await?;
        }
        let unchanged = Precondition::unchanged(Some(stored.version()));
        storage.remove(&key, options.with_precondition(unchanged)).await?;
        Ok(())
    }
}

/// Replaces the file in one step. Whoever could read it still can, also through a link.
pub(super) fn replace(path: &std::path::Path, bytes: &[u8]) -> std::io::Result<()> {
    let path = &path.canonicalize().unwrap_or_else(|_| path.to_owned());
    let directory = path.parent().unwrap_or(path);
    std::fs::create_dir_all(directory)?;
    let mut file = tempfile::NamedTempFile::new_in(directory)?;
    std::io::Write::write_all(&mut file, bytes)?;
    if let Ok(old) = path.metadata() {
        file.as_file().set_permissions(old.permissions())?;
    }
    file.as_file().sync_all()?;
    file.persist(path).map(drop).map_err(|failed| failed.error)
}
