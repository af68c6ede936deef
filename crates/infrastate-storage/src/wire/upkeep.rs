//! Checks and repairs.

use serde::{Deserialize, Serialize};

use super::{Form, Json};
use crate::upkeep::{Caution, CheckOptions, Fault, Health, Repair, RepairOptions};
use crate::{Key, ListOptions, Result, Revision};

const CAUTIONS: [(Caution, &str); 2] =
    [(Caution::NoSecondCopy, "no-second-copy"), (Caution::ContentLost, "content-lost")];

#[derive(Default, Deserialize, Serialize)]
#[serde(default, deny_unknown_fields)]
pub(super) struct CheckForm {
    states: Form<ListOptions>,
    stack: Option<String>,
}

impl Json for CheckOptions {
    type Form = CheckForm;

    fn to_form(&self) -> Result<CheckForm> {
        Ok(CheckForm { states: self.states.to_form()?, stack: self.stack.clone() })
    }

    fn from_form(form: CheckForm) -> Result<Self> {
        let (states, options) = (ListOptions::from_form(form.states)?, Self::new());
        let options = states.tenant().into_iter().fold(options, Self::with_tenant);
        let options = states.project().into_iter().fold(options, Self::with_project);
        let options = states.cluster().into_iter().fold(options, Self::with_cluster);
        Ok(form.stack.into_iter().fold(options, Self::with_stack))
    }
}

#[derive(Default, Deserialize, Serialize)]
#[serde(default, deny_unknown_fields)]
pub(super) struct RepairOptionsForm {
    later_write: bool,
    dry_run: bool,
    lock_id: Option<String>,
    operator: Option<String>,
}

impl Json for RepairOptions {
    type Form = RepairOptionsForm;

    fn to_form(&self) -> Result<RepairOptionsForm> {
        Ok(RepairOptionsForm {
            later_write: self.takes_later_write(),
            dry_run: self.is_dry_run(),
            lock_id: self.lock_id().map(Into::into),
            operator: self.operator().map(Into::into),
        })
    }

    fn from_form(form: RepairOptionsForm) -> Result<Self> {
        let options = Self::new().with_later_write(form.later_write).with_dry_run(form.dry_run);
        let options = form.lock_id.into_iter().fold(options, Self::with_lock_id);
        Ok(form.operator.into_iter().fold(options, Self::with_operator))
    }
}

#[derive(Deserialize, Serialize)]
pub(super) struct HealthForm {
    key: Option<Key>,
    faults: Vec<FaultForm>,
    whole: Vec<u64>,
    lost: Vec<u64>,
    caution: Option<String>,
}

#[derive(Deserialize, Serialize)]
struct FaultForm {
    message: String,
    record: Option<String>,
}

impl Json for Health {
    type Form = HealthForm;

    fn to_form(&self) -> Result<HealthForm> {
        let fault =
            |it: &Fault| FaultForm { message: it.to_string(), record: it.record().map(Into::into) };
        let caution = CAUTIONS.iter().find(|(caution, _)| Some(*caution) == self.caution());
        Ok(HealthForm {
            key: self.key().cloned(),
            faults: self.faults().iter().map(fault).collect(),
            whole: self.whole_revisions().to_vec(),
            lost: self.lost_revisions().to_vec(),
            caution: caution.map(|(_, name)| (*name).to_owned()),
        })
    }

    fn from_form(form: HealthForm) -> Result<Self> {
        let faults = form.faults.into_iter().map(|FaultForm { message, record }| {
            record.into_iter().fold(Fault::new(message), Fault::with_record)
        });
        let health = faults.fold(form.key.map_or_else(Self::unnamed, Self::new), Self::with_fault);
        let caution =
            CAUTIONS.into_iter().filter(|(_, name)| form.caution.as_deref() == Some(name));
        let health = caution.map(|(caution, _)| caution).fold(health, Self::with_caution);
        Ok(health.with_revisions(form.whole, form.lost))
    }
}

#[derive(Deserialize, Serialize)]
pub(super) struct RepairForm {
    health: HealthForm,
    rebuilds_head: bool,
    forgets_lock: bool,
    current: Option<Form<Revision>>,
    new_revision: Option<u64>,
    rival_writes: u64,
    later_write: Option<Form<Revision>>,
}

impl Json for Repair {
    type Form = RepairForm;

    fn to_form(&self) -> Result<RepairForm> {
        Ok(RepairForm {
            health: self.health.to_form()?,
            rebuilds_head: self.rebuilds_head,
            forgets_lock: self.forgets_lock,
            current: self.current.to_form()?,
            new_revision: self.new_revision,
            rival_writes: self.rival_writes,
            later_write: self.later_write.to_form()?,
        })
    }

    fn from_form(form: RepairForm) -> Result<Self> {
        Ok(Self {
            health: Json::from_form(form.health)?,
            rebuilds_head: form.rebuilds_head,
            forgets_lock: form.forgets_lock,
            current: Json::from_form(form.current)?,
            new_revision: form.new_revision,
            rival_writes: form.rival_writes,
            later_write: Json::from_form(form.later_write)?,
        })
    }
}
