//! Keeping up the copy that a module has of a state in the store.
//!
//! Release 0.1 adopted a module by copying its state to the store. Other modules still read the
//! original through `terraform_remote_state`, so the runner writes each change there too.

use std::collections::BTreeMap;

use infrastate_storage::Bytes;
use serde_json::value::{RawValue, to_raw_value};

use super::backend::{Recorded, local_state, user_data_directory};
use super::blocking;
use super::driver::Driver;
use super::home::state_name;
use super::place::{Keeper, SETTLE, is_copy};
use super::settings::Settings;
use super::snapshot::{Snapshot, replace};
use super::sources::Sources;
use super::step::Step;
use super::unit::{self, Values};
use crate::program::files::{cannot, write_private};
use crate::program::process::Output;
use crate::{Change, ChangeKind, Error, ErrorKind, Place, Reporter, Request, Result};

/// The detail of a place that has the serial which the runner last left the copy with.
const DETAIL: &str = "copy";
/// Its value for a copy that the runner has not written yet.
const UNTOUCHED: &str = "found";

/// An earlier revision of the store's state, where the plain client would keep it.
pub(super) struct ModuleCopy {
    /// On the module's backend, with working files of its own. `None` for a plain file.
    backend: Option<Driver>,
    written: String,
    reporter: Reporter,
    /// Whether its readers get other outputs than the state has.
    pub(super) misleads: bool,
}

impl ModuleCopy {
    /// The copy of `stored`, if there is one. `own` is what the module's plain file has.
    pub(super) async fn find(
        driver: &Driver,
        request: &Request,
        values: Values,
        (stored, own): (&Snapshot, Option<&Snapshot>),
    ) -> Result<Option<Self>> {
        let known = request.place().and_then(|place| place.detail(DETAIL));
        let (mut backend, mut own) = (None, own.cloned());
        if !driver.has_plain_file() {
            // That release ignored a backend block, so this one may lead nowhere.
            if known.is_none() && !may_be_read(driver, request).await? {
                return Ok(None);
            }
            match open_backend(driver).await {
                Ok((opened, state)) => (backend, own) = (Some(opened), state),
                Err(error) if error.kind() != ErrorKind::Failed => return Err(error),
                Err(error) if known.is_some() && values == Values::Checked => {
                    let context = "its module's backend has a copy of its state to keep up";
                    return Err(error.with_context(context));
                }
                Err(error) => {
                    request.reporter().message(format!(
                        "warning: its state is in the store, and a copy in the module's backend \
                         cannot be kept up; `state: store` under `tofu:` says that none is read: \
                         {error}"
                    ));
                    return Ok(None);
                }
            }
        }
        let Some(own) = own.filter(|own| own.header.lineage() == stored.header.lineage()) else {
            return Ok(None);
        };
        if !is_copy(&own.header, &stored.header) {
            return if values == Values::Checked { Err(overtaken()) } else { Ok(None) };
        }
        let misleads = match (&own.outputs, &stored.outputs) {
            (Some(old), Some(new)) => old != new,
            _ => own.header.serial() != stored.header.serial(),
        };
        let (written, reporter) = (known.unwrap_or(UNTOUCHED).into(), request.reporter().clone());
        Ok(Some(Self { backend, written, reporter, misleads }))
    }

    /// Whether `own` is a copy of `stored` that nobody has changed since the runner wrote it.
    pub(super) fn is_as_written(request: &Request, own: &Snapshot, stored: &Snapshot) -> bool {
        let written = request.place().and_then(|place| place.detail(DETAIL));
        written == Some(&own.header.serial().to_string()) && is_copy(&own.header, &stored.header)
    }

    /// What a preview lists, if the copy must be written whatever else happens.
    pub(super) fn change(&self) -> Option<Change> {
        self.misleads.then(|| Change::new(ChangeKind::Update, "the module's copy of its state"))
    }

    pub(super) fn note_in(&self, place: Place) -> Place {
        place.with_detail(DETAIL, &self.written)
    }

    /// Replaces the copy with `state`. One that the runner did not write is saved first.
    pub(super) async fn write(&mut self, driver: &mut Driver, state: &Snapshot) -> Result<()> {
        let driver = self.backend.as_mut().unwrap_or(driver);
        if let Some(old) = driver.snapshot(Keeper::Module).await? {
            if !is_copy(&old.header, &state.header) {
                return Err(overtaken());
            }
            if old.header.serial().to_string() != self.written {
                let hash = blake3::hash(&old.bytes).to_hex();
                let name = format!("{}-{}.tfstate", state_name(&driver.job().key), &hash[..16]);
                let path = driver.session.directory.home().join("replaced").join(name);
                let note = format!("the module's old copy of its state is in {}", path.display());
                let save = move || {
                    write_private(&path, &old.bytes)?.sync_all().map_err(cannot("write", &path))
                };
                blocking(save).await?;
                self.reporter.message(note);
            }
        }
        if driver.has_plain_file() {
            let path = driver.session.module.join(local_state(&driver.job().workspace));
            let bytes = state.bytes.clone();
            blocking(move || replace(&path, &bytes).map_err(cannot("write", &path))).await?;
        } else {
            let step = Step::new("state push", Output::Events).with(["-no-color", "-force"]);
            let (step, state) = (driver.with_early_variables(step), state.clone());
            let bytes = blocking(move || one_serial_back(&state)).await?;
            driver.session.run(step.with_file("", driver.work("copy.tfstate"), bytes)).await?;
        }
        let written = driver.snapshot(Keeper::Module).await?;
        self.written = written.map_or(UNTOUCHED.into(), |it| it.header.serial().to_string());
        self.misleads = false;
        Ok(())
    }

    pub(super) async fn close(self) {
        if let Some(driver) = self.backend {
            driver.close().await;
        }
    }
}

/// Whether the plain client has used the module's backend here, or another unit reads some state.
async fn may_be_read(driver: &Driver, request: &Request) -> Result<bool> {
    let data = user_data_directory(&driver.session.module, &driver.job().client.variables());
    let request = request.clone();
    blocking(move || {
        let reads = |config| {
            let module = unit::module(&request, &Settings::from_config(config)?);
            Sources::find(&module, &[]).map(|sources| sources.reads_remote_state)
        };
        Ok(Recorded::read(&data)?.is_some()
            || request.peers().iter().any(|peer| reads(peer.config()).unwrap_or(false)))
    })
    .await
}

/// An `init` on the backend would move the fetched modules of `driver`, so it gets a driver of its own.
async fn open_backend(driver: &Driver) -> Result<(Driver, Option<Snapshot>)> {
    driver.check_movable()?;
    let mut backend = driver.another().await?;
    backend.prepare(Keeper::Module).await?;
    let state = backend.snapshot(Keeper::Module).await?;
    Ok((backend, state))
}

/// A backend adds one to the serial of a state that is pushed, and a copy must never be the newer.
fn one_serial_back(state: &Snapshot) -> Result<Bytes> {
    let edit = || {
        let mut members: BTreeMap<String, Box<RawValue>> = serde_json::from_slice(&state.bytes)?;
        members.insert("serial".into(), to_raw_value(&state.header.serial().saturating_sub(1))?);
        serde_json::to_vec(&members)
    };
    edit().map(Bytes::from).map_err(|_| Error::failed("its state is not a JSON object"))
}

fn overtaken() -> Error {
    Error::failed(format_args!(
        "the module's copy of its state has changed since the store's did; {SETTLE}"
    ))
}
