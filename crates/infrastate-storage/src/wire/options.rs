//! The options of each call. A member that is left out has its default.

use std::time::Duration;

use chrono::{DateTime, Utc};
use infrastate_model::Lock;
use serde::{Deserialize, Serialize};

use super::{Json, malformed};
use crate::{
    HistoryOptions, Kind, ListOptions, LockOptions, Precondition, PruneOptions, ReadOptions,
    RenewOptions, ResealOptions, Result, Version, WriteOptions,
};

#[derive(Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
pub(super) struct ReadForm {
    revision: Option<u64>,
}

impl Json for ReadOptions {
    type Form = ReadForm;

    fn to_form(&self) -> Result<ReadForm> {
        Ok(ReadForm { revision: self.revision() })
    }

    fn from_form(form: ReadForm) -> Result<Self> {
        Ok(form.revision.into_iter().fold(Self::new(), Self::with_revision))
    }
}

#[derive(Default, Deserialize, Serialize)]
#[serde(default, deny_unknown_fields)]
pub(super) struct WriteForm {
    lock_id: Option<String>,
    precondition: Option<PreconditionForm>,
    force: bool,
    first_write_exempt: bool,
    keep_encryption: bool,
    replace_encrypted: bool,
    earlier_serial: Option<u64>,
    operator: Option<String>,
    time: Option<DateTime<Utc>>,
}

#[derive(Deserialize, Serialize)]
#[serde(rename_all = "lowercase")]
enum PreconditionForm {
    Absent,
    Version(Version),
}

impl Json for WriteOptions {
    type Form = WriteForm;

    fn to_form(&self) -> Result<WriteForm> {
        Ok(WriteForm {
            lock_id: self.lock_id().map(Into::into),
            precondition: self.precondition().map(|precondition| match precondition {
                Precondition::Absent => PreconditionForm::Absent,
                Precondition::Version(version) => PreconditionForm::Version(version.clone()),
            }),
            force: self.is_forced(),
            first_write_exempt: self.is_first_write_exempt(),
            keep_encryption: self.keeps_encryption,
            replace_encrypted: self.replaces_encrypted,
            earlier_serial: self.earlier_serial,
            operator: self.operator().map(Into::into),
            time: self.time(),
        })
    }

    fn from_form(form: WriteForm) -> Result<Self> {
        let mut options = (Self::new().with_force(form.force))
            .with_first_write_exempt(form.first_write_exempt)
            .with_replace_encrypted(form.replace_encrypted);
        options.keeps_encryption = form.keep_encryption;
        options.earlier_serial = form.earlier_serial;
        let precondition = form.precondition.map(|form| match form {
            PreconditionForm::Absent => Precondition::Absent,
            PreconditionForm::Version(version) => Precondition::Version(version),
        });
        options = precondition.into_iter().fold(options, Self::with_precondition);
        options = form.lock_id.into_iter().fold(options, Self::with_lock_id);
        options = form.operator.into_iter().fold(options, Self::with_operator);
        Ok(form.time.into_iter().fold(options, Self::with_time))
    }
}

#[derive(Default, Deserialize, Serialize)]
#[serde(default, deny_unknown_fields)]
pub(super) struct ListForm {
    kind: Option<Kind>,
    every_kind: bool,
    tenant: Option<String>,
    no_tenant: bool,
    project: Option<String>,
    cluster: Option<String>,
    removed: bool,
    nameless: bool,
    unwritten: bool,
}

impl Json for ListOptions {
    type Form = ListForm;

    fn to_form(&self) -> Result<ListForm> {
        Ok(ListForm {
            kind: (self.names_kinds() && !self.includes_every_kind()).then(|| self.kind().clone()),
            every_kind: self.includes_every_kind(),
            tenant: self.tenant().flatten().map(Into::into),
            no_tenant: self.tenant() == Some(None),
            project: self.project().map(Into::into),
            cluster: self.cluster().map(Into::into),
            removed: self.includes_removed(),
            nameless: self.includes_nameless(),
            unwritten: self.includes_unwritten(),
        })
    }

    fn from_form(form: ListForm) -> Result<Self> {
        let options = Self::new().with_removed(form.removed).with_nameless(form.nameless);
        let options = match (form.kind, form.every_kind) {
            (None, false) => options,
            (None, true) => options.with_every_kind(),
            (Some(kind), false) => options.with_kind(kind),
            (Some(_), true) => return Err(malformed("it has both kind and every_kind")),
        };
        let options = match (form.tenant, form.no_tenant) {
            (None, false) => options,
            (Some(_), true) => return Err(malformed("it has both tenant and no_tenant")),
            (tenant, _) => options.with_tenant(tenant.as_deref()),
        };
        let options = form.project.into_iter().fold(options, Self::with_project);
        Ok(form
            .cluster
            .into_iter()
            .fold(options, Self::with_cluster)
            .with_unwritten(form.unwritten))
    }
}

#[derive(Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
pub(super) struct HistoryForm {
    limit: Option<u64>,
    before: Option<u64>,
}

impl Json for HistoryOptions {
    type Form = HistoryForm;

    fn to_form(&self) -> Result<HistoryForm> {
        Ok(HistoryForm { limit: self.limit(), before: self.before() })
    }

    fn from_form(form: HistoryForm) -> Result<Self> {
        let options = form.limit.into_iter().fold(Self::new(), Self::with_limit);
        Ok(form.before.into_iter().fold(options, Self::with_before))
    }
}

#[derive(Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
pub(super) struct PruneForm {
    keep: u64,
    keep_since: Option<DateTime<Utc>>,
    erase_journal: Option<bool>,
}

impl Json for PruneOptions {
    type Form = PruneForm;

    fn to_form(&self) -> Result<PruneForm> {
        let erase_journal = Some(self.erases_journal());
        Ok(PruneForm { keep: self.keep(), keep_since: self.keep_since(), erase_journal })
    }

    fn from_form(form: PruneForm) -> Result<Self> {
        let options = form.keep_since.into_iter().fold(Self::new(form.keep), Self::with_keep_since);
        Ok(form.erase_journal.into_iter().fold(options, Self::with_erase_journal))
    }
}

#[derive(Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
pub(super) struct LockForm {
    lock: Lock,
    lease: Option<Duration>,
}

impl Json for (Lock, LockOptions) {
    type Form = LockForm;

    fn to_form(&self) -> Result<LockForm> {
        Ok(LockForm { lock: self.0.clone(), lease: self.1.lease() })
    }

    fn from_form(form: LockForm) -> Result<Self> {
        Ok((form.lock, form.lease.into_iter().fold(LockOptions::new(), LockOptions::with_lease)))
    }
}

#[derive(Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
pub(super) struct RenewForm {
    lock_id: String,
    lease: Duration,
}

impl Json for (String, RenewOptions) {
    type Form = RenewForm;

    fn to_form(&self) -> Result<RenewForm> {
        Ok(RenewForm { lock_id: self.0.clone(), lease: self.1.lease() })
    }

    fn from_form(form: RenewForm) -> Result<Self> {
        Ok((form.lock_id, RenewOptions::new(form.lease)))
    }
}

#[derive(Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
pub(super) struct ResealForm {}

impl Json for ResealOptions {
    type Form = ResealForm;

    fn to_form(&self) -> Result<ResealForm> {
        Ok(ResealForm {})
    }

    fn from_form(_: ResealForm) -> Result<Self> {
        Ok(Self::new())
    }
}
