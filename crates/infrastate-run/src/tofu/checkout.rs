//! Lending the store's state to a client, as a file.
//!
//! The client saves to a file, so it can still save when this process has been killed.

use std::convert::Infallible;
use std::path::{Path, PathBuf};
use std::time::Duration;

use infrastate_model::Lock;
use infrastate_storage::{self as storage, Bytes, Document, LockOptions, StateStorageExt};
use infrastate_storage::{Version, WriteOptions};
use tokio::time::sleep;

use super::blocking;
use super::job::Job;
use super::sources::LOCAL_STATE;
use super::unsaved::{Receipt, checksum};
use crate::program::files::{read, write_private};
use crate::{Error, ErrorKind, Result};

/// The clients send their progress to a remote backend this often.
const SAVE_INTERVAL: Duration = Duration::from_secs(20);
const RETRY_WAITS: [Duration; 3] =
    [Duration::from_millis(250), Duration::from_secs(1), Duration::from_secs(4)];

/// What a command does with the store's state.
#[derive(Clone, Debug, PartialEq)]
pub(super) enum Access {
    Read,
    Write,
    /// Writes, unless the state no longer has this checksum.
    WriteOver(Option<String>),
}

/// Where the client finds the state. It is also where a `local` backend keeps that workspace.
pub(super) fn state_file(directory: &Path, workspace: &str) -> PathBuf {
    directory.join(workspace).join(LOCAL_STATE)
}

pub(super) struct Checkout<'a> {
    job: &'a Job,
    directory: PathBuf,
    /// Of the state as the client got it.
    pub(super) version: Option<Version>,
    pub(super) checksum: Option<String>,
    /// Present while we hold the state's lock.
    receipt: Option<Receipt>,
}

impl<'a> Checkout<'a> {
    /// Puts the state below `directory`, and locks it unless the command only reads.
    pub(super) async fn begin(
        job: &'a Job,
        directory: PathBuf,
        access: &Access,
        command: &str,
    ) -> Result<Self> {
        let mut checkout = Self { job, directory, version: None, checksum: None, receipt: None };
        if *access != Access::Read {
            // What a client would write, since it may be a client that meets this lock.
            let operation = if command == "apply" { "OperationTypeApply" } else { command };
            let lock = Lock::new(operation).with_who(&job.operator);
            // The receipt comes first, so that no lock outlives a kill without one.
            checkout.note(Receipt::new(lock.id(), &job.workspace)).await?;
            if let Err(error) = job.storage.lock(&job.key, &lock, LockOptions::new()).await {
                checkout.release().await;
                return Err(error.into());
            }
        }
        let written = checkout.write_file(access).await;
        if written.is_err() {
            checkout.release().await;
        }
        written.map(|()| checkout)
    }

    async fn write_file(&mut self, access: &Access) -> Result<()> {
        let state = self.job.storage.get(&self.job.key).await?;
        self.version = state.as_ref().map(|state| state.version().clone());
        let (file, bytes) = (self.file(), state.map(Document::into_bytes));
        self.checksum = bytes.as_deref().map(checksum);
        if matches!(access, Access::WriteOver(planned) if *planned != self.checksum) {
            let why = "the plan is stale, since the state has changed";
            return Err(Error::new(ErrorKind::StalePlan, why).with_context(&self.job.key));
        }
        if let Some(receipt) = self.receipt.clone() {
            self.note(receipt.with_stored(self.checksum.clone())).await?;
        }
        blocking(move || write_private(&file, &bytes.unwrap_or_default()).map(drop)).await
    }

    fn file(&self) -> PathBuf {
        state_file(&self.directory, &self.job.workspace)
    }

    async fn note(&mut self, receipt: Receipt) -> Result<()> {
        let directory = self.directory.clone();
        self.receipt = Some(receipt.clone());
        blocking(move || receipt.write(&directory)).await
    }

    /// Stores the client's progress until `done`, in case this whole machine is lost.
    pub(super) async fn keep_saving<T>(&mut self, done: impl Future<Output = T>) -> T {
        let between_saves = tokio::sync::Mutex::new(());
        let saving = async {
            loop {
                sleep(SAVE_INTERVAL).await;
                let _saving = between_saves.lock().await;
                // The client may be halfway through writing the file.
                if let Err(error) = self.save().await {
                    tracing::debug!("the state so far is not stored: {error}");
                }
            }
        };
        // A write that was dropped halfway could land after the last one.
        let done = async { (done.await, between_saves.lock().await) };
        tokio::select! {
            (result, _) = done => result,
            never = saving => match never as Infallible {},
        }
    }

    async fn save(&mut self) -> Result<()> {
        let (Some(receipt), file) = (self.receipt.clone(), self.file()) else { return Ok(()) };
        let Some(bytes) = blocking(move || read(&file)).await? else { return Ok(()) };
        let sum = Some(checksum(&bytes));
        if sum == self.checksum {
            return Ok(());
        }
        // The client has the last word on its state, and a refusal would lose resources.
        let options = WriteOptions::new().with_lock_id(receipt.lock_id()).with_force(true);
        let options = options.with_operator(&self.job.operator);
        self.job.storage.write(&self.job.key, Bytes::from(bytes), options).await?;
        self.checksum.clone_from(&sum);
        self.note(receipt.with_stored(sum)).await
    }

    /// Stores what the client left, and unlocks. If that fails, the file and the lock both stay.
    pub(super) async fn finish(mut self) -> Result<()> {
        let mut waits = RETRY_WAITS.into_iter();
        while let Err(error) = self.save().await {
            let may_pass = matches!(
                error.storage_kind(),
                Some(storage::ErrorKind::Unavailable | storage::ErrorKind::OutcomeUnknown)
            );
            sleep(waits.next().filter(|_| may_pass).ok_or(error)?).await;
        }
        self.release().await;
        Ok(())
    }

    /// If the lock cannot be released, the receipt stays, and the next run releases it.
    async fn release(&mut self) {
        let Some(receipt) = self.receipt.take() else { return };
        let released = match self.job.storage.unlock(&self.job.key, receipt.lock_id()).await {
            Err(error) if error.holder().is_none() => Err(error.into()),
            _ => {
                let directory = self.directory.clone();
                blocking(move || Receipt::remove(&directory)).await
            }
        };
        if let Err(error) = released {
            tracing::warn!("cannot release the lock {:?}: {error}", receipt.lock_id());
        }
    }
}
