//! Saying what an update would do, without changing anything.

use infrastate_cty::{Step, Value};
use infrastate_run::{Change, ChangeKind, Completion, Error, Result};

use super::fields::remove_lingering;
use super::ledger::{Entry, Ledger};
use super::manifest::{
    Address, is_terminating, named_namespace, uid, with_secret_marks, with_unknown,
};
use super::program::{Objects, Program, Slot};
use super::readiness;
use super::removal::{Fate, Occasion, in_order_of_removal};
use super::session::{Application, Session};
use super::stamp::Stamp;
use super::update::{change_kind, defines, note_wanted};

/// What the server sets anew with each write.
const VOLATILE: [&[&str]; 3] =
    [&["status"], &["metadata", "generation"], &["metadata", "resourceVersion"]];

/// Words of refusals that depend on other objects, which an earlier manifest may yet change.
const DEPENDENT_REFUSALS: [&str; 3] =
    ["admission webhook", "ValidatingAdmissionPolicy", "already allocated"];

/// What an update would do, as far as it has been worked out.
#[derive(Default)]
pub(super) struct Forecast {
    /// The objects that it may delete.
    pub(super) doomed: Vec<Address>,
    /// What the operator would drop from PostgreSQL.
    pub(super) drops: Vec<Change>,
    changes: Vec<Change>,
    objects: Objects,
    warnings: Vec<String>,
    /// Whether one of the unit's objects does not say whose it is, so that others could take it.
    lacks_stamp: bool,
}

impl Session<'_> {
    pub(super) async fn preview(
        mut self,
        program: &Program,
        ledger: &mut Ledger<'_>,
    ) -> Result<Completion> {
        self.checked_waves(program)?;
        let forgotten = self.check_cluster(ledger).await?;
        self.pin_namespace(&program.sketch(), &ledger.entries);
        let Forecast { changes, drops, objects, warnings, lacks_stamp, .. } =
            self.foresee_all(program, ledger, true).await?;
        warnings.iter().for_each(|warning| self.say(format!("warning: {warning}")));
        let completion = Completion::new().with_outputs(program.outputs(&objects)?);
        let completion =
            completion.with_changes(forgotten).with_changes(changes).with_changes(drops);
        let completion = completion.with_bookkeeping(lacks_stamp);
        // The place binds changes to their cluster. Without any, it would only make an operation
        // run a unit whose record has no place yet.
        let is_idle = completion.changes().is_none_or(<[Change]>::is_empty);
        Ok(if is_idle { completion } else { completion.with_place(self.place()) })
    }

    /// Says the warnings of the manifests' validation if `warns`.
    pub(super) async fn foresee_all(
        &self,
        program: &Program,
        ledger: &Ledger<'_>,
        warns: bool,
    ) -> Result<Forecast> {
        let (mut forecast, mut wanted, mut unnamed) = (Forecast::default(), Vec::new(), Vec::new());
        for wave in program.waves()? {
            let manifests = program.manifests(&wave, &forecast.objects)?;
            self.validate(&wave, &manifests, warns)?;
            for (slot, manifest) in wave.into_iter().zip(manifests) {
                if has_unknown_address(&manifest) {
                    unnamed.push((slot, with_secret_marks(manifest)));
                    continue;
                }
                let (entry, object) = self.foresee(slot, &manifest, ledger, &mut forecast).await?;
                note_wanted(&mut wanted, &entry)?;
                forecast.objects.insert(slot.clone(), program.with_used_parts(slot, object));
            }
        }

        let mut surplus = ledger.entries.clone();
        surplus.retain(|entry| wanted.iter().all(|(each, _)| *each != entry.address));
        let mut leaving = Vec::new();
        for entry in in_order_of_removal(&surplus) {
            let fate = match self.reach(entry).await? {
                Ok(None) => continue,
                Ok(Some((_, live))) => {
                    let fate = self.fate(entry, &live, Occasion::Preview, ledger, &leaving).await?;
                    leaving.extend(matches!(fate, Fate::Delete).then(|| uid(&live).to_owned()));
                    if matches!(fate, Fate::Delete) {
                        forecast.drops.extend(self.drop_on_delete(entry, &live));
                    }
                    fate
                }
                Err(reason) => Fate::Leave(reason),
            };
            let address = &entry.address;
            let successor = unnamed.iter().position(|(slot, _)| **slot == entry.slot);
            forecast.doomed.extend(matches!(fate, Fate::Delete).then(|| address.clone()));
            forecast.changes.push(match (fate, successor) {
                // The name may turn out to be another, and then this object is deleted.
                (Fate::Delete, Some(at)) => {
                    let change = self.change(ChangeKind::Replace, address);
                    self.with_all_attributes(change, &unnamed.remove(at).1)
                }
                (Fate::Delete, None) => self.change(ChangeKind::Delete, address),
                (Fate::HandOver(_) | Fate::Leave(_), _) => self.change(ChangeKind::Forget, address),
                (Fate::Postpone(reason), _) => {
                    forecast.warnings.push(format!("{address} stays for now: {reason}"));
                    continue;
                }
            });
        }
        for (slot, manifest) in unnamed {
            let change = Change::new(ChangeKind::Create, slot.to_string());
            forecast.changes.push(self.with_all_attributes(change, &manifest));
        }
        Ok(forecast)
    }

    /// Adds what applying `manifest` would change. Returns its entry, and its object as far as that
    /// is known.
    async fn foresee(
        &self,
        slot: &Slot,
        manifest: &Value,
        ledger: &Ledger<'_>,
        forecast: &mut Forecast,
    ) -> Result<(Entry, Value)> {
        let address = Address::of(manifest);
        let definition = forecast.objects.values().find(|object| defines(object, &address));
        let route = self.route(&address.api_version, &address.kind).await?;
        let scope = definition.and_then(|found| found.get("spec")?.get("scope")?.as_str());
        let is_namespaced = route.as_ref().map_or(scope != Some("Cluster"), |r| r.is_namespaced);
        let entry = self.entry(slot, manifest, is_namespaced);
        let (address, recorded) = (&entry.address, ledger.get(&entry.address));

        // An earlier unit or manifest may yet bring the kind, or this version of it.
        if route.is_none() && definition.is_none() {
            forecast.warnings.push(format!("{slot}: {}", self.unserved(address).await?));
        }
        let found = self.find(address).await?.filter(|(_, live)| !is_terminating(live));
        let (path, live) = found.as_ref().map_or(("", None), |(path, live)| (path, Some(live)));
        let is_import = self.claim(address, path, live, ledger).await?;
        if let Some(live) = live {
            forecast.warnings.extend(self.check_immutable(&entry, recorded, live)?);
            forecast.lacks_stamp |= !Stamp::of(live).is_whole();
        }
        forecast.drops.extend(self.drops_on_apply(&entry, live));
        let mut after = None;
        if let Some(route) = route.filter(|_| !entry.manifest.contains_unknown()) {
            let path = &route.object(address);
            match self.apply(Application { entry: &entry, path, live, is_dry_run: true }).await? {
                Ok(object) => after = Some(object),
                Err((code, refusal)) => forecast.excuse(address, live.is_some(), code, refusal)?,
            }
        }

        // What a dry run allots to a new object, such as an address, is not what it will get.
        let (Some(live), Some(mut after)) = (live, after) else {
            let kind = change_kind(live, None, is_import).unwrap_or(ChangeKind::Update);
            let (change, old) = (self.change(kind, address), recorded.filter(|_| live.is_some()));
            forecast.changes.push(self.with_manifest_attributes(change, old, &entry));
            let object = as_changed(entry.manifest.clone());
            return Ok((entry, object));
        };
        if is_import || !recorded.is_some_and(Entry::is_settled) {
            remove_lingering(live, &mut after);
        }
        let Some(kind) = change_kind(Some(live), Some(&after), is_import) else {
            let object = self.redactor.marked(live, &entry.manifest)?;
            let waits =
                self.settings.wait != Some(false) && !readiness::of(address, live).is_ready();
            return Ok((entry, if waits { as_changed(object) } else { object }));
        };
        let change = self.change(kind, address);
        forecast.changes.push(self.with_live_attributes(
            change,
            (live, &after),
            (recorded, &entry),
        )?);
        let object = as_changed(self.redactor.marked(&after, &entry.manifest)?);
        Ok((entry, object))
    }
}

impl Forecast {
    /// Fails with the `refusal` of a dry run, unless it may be for want of what is applied earlier.
    fn excuse(&mut self, address: &Address, exists: bool, code: u64, refusal: Error) -> Result<()> {
        let (text, is_lacking) = (refusal.to_string(), matches!(code, 403 | 404));
        let is_its_namespace = |object: &Value| {
            let other = Address::of(object);
            other.is("", "Namespace") && other.name == address.namespace
        };
        if is_lacking && !exists && self.objects.values().any(is_its_namespace) {
            return Ok(());
        }
        let is_dependent = is_lacking
            || DEPENDENT_REFUSALS.iter().any(|words| text.contains(words))
            || self.objects.values().any(|object| defines(object, address));
        // An earlier unit may bring the namespace of a new object.
        if (is_lacking && !exists) || (is_dependent && !self.changes.is_empty()) {
            self.warnings.push(text);
            return Ok(());
        }
        Err(refusal)
    }
}

fn has_unknown_address(manifest: &Value) -> bool {
    let Address { api_version, kind, name, .. } = Address::of(manifest);
    [api_version, kind, name].iter().any(String::is_empty)
        || named_namespace(manifest).is_some_and(Value::is_unknown)
}

/// `object` with an unknown for its status, and for all else that a write changes.
fn as_changed(object: Value) -> Value {
    VOLATILE.iter().fold(object, |object, keys| {
        with_unknown(&object, &keys.iter().map(|key| Step::from(*key)).collect::<Vec<_>>(), false)
    })
}
