//! Revisions, holders, the entries of a listing, and outputs.

use chrono::{DateTime, Utc};
use infrastate_model::{Lock, StateFormat};
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use super::{Form, Json, malformed, unwritable};
use crate::document::{Content, StateFacts};
use crate::{Holder, Key, Listed, Result, Revision, StateOutputs, Version, outputs};

#[derive(Deserialize, Serialize)]
pub(super) struct RevisionForm {
    version: Version,
    number: Option<u64>,
    /// `None` for a removal.
    size: Option<u64>,
    checksum: Option<String>,
    format: Option<StateFormat>,
    serial: Option<u64>,
    lineage: Option<String>,
    empty: bool,
    earlier_serial: Option<u64>,
    time: Option<DateTime<Utc>>,
    operator: Option<String>,
    lock_id: Option<String>,
}

impl Json for Revision {
    type Form = RevisionForm;

    fn to_form(&self) -> Result<RevisionForm> {
        Ok(RevisionForm {
            version: self.version().clone(),
            number: self.number(),
            size: self.content().map(|content| content.size),
            checksum: self.checksum().map(Into::into),
            format: self.format(),
            serial: self.serial(),
            lineage: self.lineage().map(Into::into),
            empty: self.is_empty_state(),
            earlier_serial: self.earlier_serial,
            time: self.time(),
            operator: self.operator().map(Into::into),
            lock_id: self.lock_id().map(Into::into),
        })
    }

    fn from_form(form: RevisionForm) -> Result<Self> {
        let RevisionForm { checksum, lineage, empty, .. } = form;
        let facts =
            |(format, serial)| StateFacts { format, serial, lineage: lineage.clone(), empty };
        let state = form.format.zip(form.serial).map(facts);
        let content = form.size.map(|size| Content { size, checksum, state });
        let mut revision = Self::from_content(form.version, content);
        if let (None, Some(serial)) = (form.format, form.serial) {
            revision = revision.with_outline(serial, lineage);
        }
        revision.earlier_serial = form.earlier_serial;
        revision = form.number.into_iter().fold(revision, Self::with_number);
        revision = form.time.into_iter().fold(revision, Self::with_time);
        revision = form.operator.into_iter().fold(revision, Self::with_operator);
        Ok(form.lock_id.into_iter().fold(revision, Self::with_lock_id))
    }
}

#[derive(Deserialize, Serialize)]
pub(super) struct HolderForm {
    lock: Option<Lock>,
    lease_end: Option<DateTime<Utc>>,
    store_id: Option<String>,
}

impl Json for Holder {
    type Form = HolderForm;

    fn to_form(&self) -> Result<HolderForm> {
        let store_id = self.store_id().map(Into::into);
        Ok(HolderForm { lock: self.lock().cloned(), lease_end: self.lease_end(), store_id })
    }

    fn from_form(form: HolderForm) -> Result<Self> {
        let holder = form.lock.map_or_else(Self::unknown, Self::new);
        let holder = form.lease_end.into_iter().fold(holder, Self::with_lease_end);
        Ok(form.store_id.into_iter().fold(holder, Self::with_store_id))
    }
}

#[derive(Deserialize, Serialize)]
pub(super) struct ListedForm {
    key: Key,
    revision: Form<Revision>,
    holder: Option<Form<Holder>>,
}

impl Json for Listed {
    type Form = ListedForm;

    fn to_form(&self) -> Result<ListedForm> {
        let holder = self.holder().map(Json::to_form).transpose()?;
        Ok(ListedForm { key: self.key().clone(), revision: self.revision().to_form()?, holder })
    }

    fn from_form(form: ListedForm) -> Result<Self> {
        let listed = Self::new(form.key, Revision::from_form(form.revision)?);
        Ok(Option::from_form(form.holder)?.into_iter().fold(listed, Self::with_holder))
    }
}

#[derive(Deserialize, Serialize)]
pub(super) struct OutputsForm {
    /// As `tofu output -json` prints them. They stay text, so that a number keeps its digits.
    outputs: Box<RawValue>,
    revision: Form<Revision>,
}

impl Json for StateOutputs {
    type Form = OutputsForm;

    fn to_form(&self) -> Result<OutputsForm> {
        let outputs = RawValue::from_string(self.outputs().to_json()).map_err(unwritable)?;
        Ok(OutputsForm { outputs, revision: self.revision().to_form()? })
    }

    fn from_form(form: OutputsForm) -> Result<Self> {
        let outputs = outputs::from_json(form.outputs.get())
            .map_err(|_| malformed("the outputs cannot be read"))?;
        Ok(Self::new(outputs, Revision::from_form(form.revision)?))
    }
}
