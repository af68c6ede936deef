//! What a manager tells of its instances.

use futures_util::StreamExt;
use infrastate_cty::Value;
use infrastate_model::{StateFormat, StateSummary};
use infrastate_storage::task::compute;
use infrastate_storage::{Bytes, ListOptions, StateStorageExt};
use uuid::Uuid;

use crate::stored::{self, Attachment, Place, PlanBinding, Record};
use crate::{
    Error, ErrorKind, InstanceDetail, InstancePage, Manager, PageOptions, Result, ViewOptions,
    configuration, secrets,
};

const LONGEST_PAGE: usize = 500;

impl Manager {
    /// The instance, with sensitive values hidden.
    pub async fn get(&self, id: Uuid) -> Result<InstanceDetail> {
        self.get_with(id, ViewOptions::new()).await
    }

    /// The instance, shown as `options` say.
    pub async fn get_with(&self, id: Uuid, options: ViewOptions) -> Result<InstanceDetail> {
        self.detail(self.load(id).await?, &options).await
    }

    /// The plan that the task `task_id` saved.
    ///
    /// Fails with [`ErrorKind::NotFound`] unless it is one of the last 4 since the last apply, destroy
    /// or change of configuration.
    pub async fn plan(&self, id: Uuid, task_id: u64, options: ViewOptions) -> Result<Value> {
        let record = self.load(id).await?;
        let plan = match record.plans.iter().find(|plan| plan.task_id == task_id) {
            Some(binding) => shown_plan(&self.place(id)?, binding, &options).await?,
            None => None,
        };
        plan.ok_or_else(|| {
            Error::new(ErrorKind::NotFound, format_args!("no plan of task {task_id} is kept"))
        })
    }

    /// A page of the tenant's instances. Fails with [`ErrorKind::InvalidInput`] on a limit out of range.
    pub async fn list(&self, options: PageOptions) -> Result<InstancePage> {
        self.page(&self.ids(&options).await?, &options).await
    }

    /// The tenant's IDs from where the page starts, in order.
    pub(crate) async fn ids(&self, options: &PageOptions) -> Result<Vec<Uuid>> {
        if !(1..=LONGEST_PAGE).contains(&options.limit) {
            return Err(Error::invalid("limit", format_args!("expected 1 to {LONGEST_PAGE}")));
        }
        let found = self.find(stored::all_records()?.with_tenant(self.tenant.as_deref())).await?;
        Ok(found.into_iter().map(|(id, _)| id).filter(|id| Some(*id) > options.after).collect())
    }

    /// Each instance's ID and tenant, in order.
    pub(crate) async fn find(&self, options: ListOptions) -> Result<Vec<(Uuid, Option<String>)>> {
        let (mut listing, mut found) = (self.shared.storage.list(options), Vec::new());
        while let Some(entry) = listing.next().await {
            match entry {
                Ok(entry) => {
                    let query = entry.key().query();
                    let id = query.stack().parse::<Uuid>().ok();
                    found.extend(id.map(|id| (id, query.tenant().map(str::to_owned))));
                }
                // There is no telling whose it is, or whether it is an instance at all.
                Err(error) if stored::is_unreadable(&error) => tracing::warn!("{error}"),
                Err(error) => return Err(error.into()),
            }
        }
        found.sort();
        Ok(found)
    }

    pub(crate) async fn page(&self, ids: &[Uuid], options: &PageOptions) -> Result<InstancePage> {
        let (shown, rest) = ids.split_at(options.limit.min(ids.len()));
        let mut page = InstancePage::default();
        page.next = rest.first().and(shown.last().copied());
        for id in shown {
            match self.load(*id).await {
                Ok(record) => page.instances.push(record.summary),
                Err(error) if error.kind() == ErrorKind::NotFound => {}
                Err(error) if error.storage_error().is_some_and(stored::is_unreadable) => {
                    tracing::warn!("{error}");
                    page.unreadable.push(*id);
                }
                Err(error) => return Err(error),
            }
        }
        Ok(page)
    }

    pub(crate) async fn detail(
        &self,
        record: Record,
        view: &ViewOptions,
    ) -> Result<InstanceDetail> {
        let place = self.place(record.summary.id)?;
        let configuration = match view.reveals {
            true => record.configuration.clone(),
            false => configuration::hidden(&record.configuration),
        };
        let mut detail = InstanceDetail::new(record.summary.clone(), configuration);
        detail.tasks = record.tasks().cloned().collect();
        detail.status_changes = record.status_changes;
        let holder = place.storage.holder(&place.state).await?;
        detail.state_lock = holder.and_then(|holder| holder.lock().cloned());

        let state = place.storage.get(&place.state).await?;
        let version = state.as_ref().map(|state| state.version());
        if let Some(binding) = record.plans.last().filter(|it| it.state_version.as_ref() == version)
        {
            detail.plan = shown_plan(&place, binding, view).await?;
            detail.plan_task_id = detail.plan.as_ref().map(|_| binding.task_id);
        }
        if let Some(state) = state {
            detail.outputs =
                outputs(state.into_bytes(), record.configuration, view.reveals).await?;
        }
        Ok(detail)
    }
}

/// A stored plan is two lines of JSON: with sensitive values hidden, and with them in clear.
pub(crate) async fn shown_plan(
    place: &Place,
    plan: &PlanBinding,
    view: &ViewOptions,
) -> Result<Option<Value>> {
    let Some(lines) = place.attached(Attachment::Plan(plan.slot), plan.task_id).await? else {
        return Ok(None);
    };
    let index = usize::from(view.reveals);
    let read = compute(lines.len() as u64, move || {
        let line = lines.split(|byte| *byte == b'\n').nth(index).unwrap_or_default();
        Value::from_json(line).map_err(|_| stored::damaged("the plan is not JSON"))
    });
    Ok(Some(read.await?))
}

async fn outputs(state: Bytes, configuration: Value, reveals: bool) -> Result<Option<Value>> {
    let read = compute(state.len() as u64, move || {
        let summary = StateSummary::from_bytes(&state)?;
        if summary.header().format() == StateFormat::Encrypted {
            return Ok(None);
        }
        let known = secrets::known(&configuration, Some(state.clone()));
        known.add_value(&summary.outputs().to_value());
        let outputs = summary.outputs().iter().map(|(name, output)| {
            let is_sensitive = output.is_sensitive() || secrets::is_in(&known, output.value());
            // The type of a secret goes too, since it has an object's keys.
            let is_shown = reveals || !is_sensitive;
            let value = if is_shown { output.value().revealed() } else { Value::null() };
            let ty = Value::from_json(value.ty().to_json()).ok().filter(|_| is_shown);
            let sensitive = is_sensitive.into();
            (name, Value::object([("sensitive", sensitive), ("type", ty.into()), ("value", value)]))
        });
        Ok(Some(Value::object(outputs)))
    });
    Ok(read.await?)
}
