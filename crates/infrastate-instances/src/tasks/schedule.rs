//! Drift checks on an interval.

use std::time::Duration;

use chrono::{DateTime, TimeDelta, Utc};
use tokio::time::sleep;
use uuid::Uuid;

use crate::{ErrorKind, Manager, Result, TaskKind, stored};

const OPERATOR: &str = "drift schedule";
const LONGEST_PAUSE: Duration = Duration::from_secs(60);

impl Manager {
    /// Checks each `applied` or `drifted` instance once it has gone unchecked for `interval`, until
    /// [`shutdown`](Self::shutdown). A handle with no tenant does so for every tenant.
    ///
    /// Checks start only while the manager has room to run them. Several managers may watch one
    /// storage, and each check is made once. Failures are logged, and tried again.
    pub async fn watch_drift(&self, interval: Duration) {
        let watch = async {
            loop {
                if let Err(error) = self.start_due_checks(interval).await {
                    tracing::warn!("cannot look for instances to check: {error}");
                }
                let pause = (interval / 4).min(LONGEST_PAUSE);
                sleep(pause.max(self.shared.options.poll_interval)).await;
            }
        };
        tokio::select! {
            biased;
            () = self.shared.shutdown.cancelled() => {}
            () = watch => {}
        }
    }

    async fn start_due_checks(&self, interval: Duration) -> Result<()> {
        let ago = TimeDelta::from_std(interval).ok();
        let Some(since) = ago.and_then(|ago| Utc::now().checked_sub_signed(ago)) else {
            return Ok(());
        };
        let records = stored::all_records()?;
        let records = self.tenant.iter().fold(records, |all, own| all.with_tenant(Some(own)));
        for (id, tenant) in self.find(records).await? {
            let mut manager = self.clone().with_operator(OPERATOR);
            manager.tenant = tenant;
            if let Err(error) = manager.check_if_due(id, since).await
                && !matches!(
                    error.kind(),
                    ErrorKind::Busy | ErrorKind::StateLocked | ErrorKind::NotFound
                )
            {
                tracing::warn!(instance = %id, "cannot start a drift check: {error}");
            }
        }
        Ok(())
    }

    async fn check_if_due(&self, id: Uuid, since: DateTime<Utc>) -> Result<()> {
        if !self.load(id).await?.is_unchecked_since(since) {
            return Ok(());
        }
        // The places of pending tasks are left to people.
        let options = &self.shared.options;
        while self.shared.places.available_permits() <= usize::from(options.max_pending) {
            sleep(options.poll_interval).await;
        }
        let claim = self.claim(id).await?;
        if claim.record().is_unchecked_since(since) {
            self.accept(claim, TaskKind::DriftCheck.into()).await?;
        } else {
            claim.release().await;
        }
        Ok(())
    }
}
