//! Looking at the cluster without changing it: a preview, and a refresh.

use infrastate_cty::{Step, Value};
use infrastate_manifest::ReadinessState;
use infrastate_run::{Change, ChangeKind, Completion, Result};
use serde_json::Value as Json;

use super::ledger::{Entry, Ledger};
use super::manifest::{Address, differs, is_terminating, uid, with_unknown};
use super::program::{Objects, Program, Slot};
use super::readiness;
use super::removal::in_order_of_removal;
use super::session::{Application, Session};
use super::update::{change_kind, defines, note_wanted};

/// What the server sets anew with each write.
const VOLATILE: [&[&str]; 3] =
    [&["status"], &["metadata", "generation"], &["metadata", "resourceVersion"]];

impl Session<'_> {
    pub(super) async fn preview(
        &self,
        program: &Program,
        ledger: &mut Ledger<'_>,
    ) -> Result<Completion> {
        let waves = self.checked_waves(program)?;
        let mut changes = self.check_cluster(ledger).await?;
        let (mut objects, mut wanted, mut unnamed) = (Objects::new(), Vec::new(), Vec::new());
        for wave in waves {
            let manifests = program.manifests(&wave, &objects)?;
            self.validate(&wave, &manifests, true)?;
            for (slot, manifest) in wave.into_iter().zip(&manifests) {
                if has_unknown_address(manifest) {
                    let is_known = ledger.entries.iter().any(|entry| entry.slot == *slot);
                    let kind = if is_known { ChangeKind::Update } else { ChangeKind::Create };
                    changes.push(Change::new(kind, slot.to_string()));
                    unnamed.push(slot);
                    continue;
                }
                let (entry, kind, after) = self.foresee(slot, manifest, &objects, ledger).await?;
                note_wanted(&mut wanted, &entry)?;
                changes.extend(kind.map(|kind| self.change(kind, &entry.address)));
                let object = match after {
                    Some(after) => self.veil.marked(&after, &entry.manifest)?,
                    None => entry.manifest,
                };
                objects.insert(slot.clone(), as_foreseen(object, program, slot));
            }
        }

        let mut surplus = ledger.entries.clone();
        surplus.retain(|entry| {
            !unnamed.contains(&&entry.slot) && wanted.iter().all(|(each, _)| *each != entry.address)
        });
        let mut leaving = Vec::new();
        for entry in in_order_of_removal(&surplus) {
            let kind = match self.reach(entry).await? {
                Ok(None) => continue,
                Ok(Some((_, live)))
                    if self.reason_to_keep(entry, &live, ledger, &leaving).await?.is_none() =>
                {
                    leaving.push(uid(&live).to_owned());
                    ChangeKind::Delete
                }
                _ => ChangeKind::Forget,
            };
            changes.push(self.change(kind, &entry.address));
        }
        Ok(Completion::new().with_outputs(program.outputs(&objects)?).with_changes(changes))
    }

    /// What applying `manifest` would do, and what would become of an object that is there.
    async fn foresee(
        &self,
        slot: &Slot,
        manifest: &Value,
        earlier: &Objects,
        ledger: &Ledger<'_>,
    ) -> Result<(Entry, Option<ChangeKind>, Option<Json>)> {
        let address = Address::of(manifest);
        let definition = earlier.values().find(|object| defines(object, &address));
        // An earlier unit or manifest may yet bring the kind or the namespace.
        let Some(route) = self.route(&address.api_version, &address.kind).await? else {
            if definition.is_none() {
                self.say(format!("warning: {slot}: {}", self.unserved(&address).await?));
            }
            let scope = definition.and_then(|found| found.get("spec")?.get("scope")?.as_str());
            let entry = self.entry(slot, manifest, scope != Some("Cluster"));
            let kind = if ledger.get(&entry.address).is_some() {
                ChangeKind::Update
            } else {
                ChangeKind::Create
            };
            return Ok((entry, Some(kind), None));
        };
        let entry = self.entry(slot, manifest, route.is_namespaced);
        let path = route.object(&entry.address);
        let live = self.get(&path, &entry.address).await?.filter(|live| !is_terminating(live));
        let live = live.as_ref();
        let is_import = live.map(|live| self.claim(&entry.address, live, ledger)).transpose()?;
        let mut after = None;
        if !entry.manifest.contains_unknown() {
            match self
                .apply(Application { entry: &entry, path: &path, live, is_dry_run: true })
                .await?
            {
                // What a dry run allots to a new object, such as an address, is not what it will get.
                Ok(object) => after = live.map(|_| object),
                // These can be for want of what an earlier manifest brings.
                Err((403 | 404, refusal)) if live.is_none() => {
                    let is_brought = |object: &Value| {
                        let other = Address::of(object);
                        other.is("", "Namespace") && other.name == entry.address.namespace
                    };
                    if !earlier.values().any(is_brought) {
                        self.say(format!("warning: {refusal}"));
                    }
                }
                Err((_, refusal)) if definition.is_some() => {
                    self.say(format!("warning: {refusal}"))
                }
                Err((_, refusal)) => return Err(refusal),
            }
        }
        Ok((entry, change_kind(live, after.as_ref(), is_import.unwrap_or(false)), after))
    }

    /// Drift is what applying the recorded manifests again would change.
    pub(super) async fn refresh(
        &self,
        program: &Program,
        ledger: &mut Ledger<'_>,
    ) -> Result<Completion> {
        let (mut changes, mut objects) = (self.check_cluster(ledger).await?, Objects::new());
        for entry in ledger.entries.clone() {
            let (path, live) = match self.reach(&entry).await? {
                Ok(Some((path, live))) if self.owns(&live, Some(&entry)) => (path, live),
                found => {
                    let kind = if matches!(found, Ok(None)) {
                        ChangeKind::Delete
                    } else {
                        ChangeKind::Forget
                    };
                    changes.push(self.change(kind, &entry.address));
                    ledger.forget(&entry.address);
                    continue;
                }
            };
            let verdict = readiness::of(&entry.address, &live);
            self.publish_versions(&live, verdict.state() == ReadinessState::Failed);
            if !verdict.is_ready() {
                self.say(format!("{} is {verdict}", entry.address));
            }
            let again =
                Application { entry: &entry, path: &path, live: Some(&live), is_dry_run: true };
            let has_drifted = match self.apply(again).await? {
                Ok(after) => differs(&live, &after),
                Err((401 | 403, refusal)) => return Err(refusal),
                // The object can have been changed in a way that cannot be undone.
                Err((_, refusal)) => {
                    self.say(format!("warning: {refusal}"));
                    true
                }
            };
            if is_terminating(&live) {
                changes.push(self.change(ChangeKind::Delete, &entry.address));
            } else if has_drifted {
                changes.push(self.change(ChangeKind::Update, &entry.address));
            }
            objects.insert(entry.slot, self.veil.marked(&live, &entry.manifest)?);
        }
        let completion = Completion::new().with_changes(changes);
        Ok(match program.outputs(&objects) {
            Ok(outputs) if !outputs.values().any(Value::contains_unknown) => {
                completion.with_outputs(outputs)
            }
            Ok(_) => completion,
            Err(error) => {
                self.say(format!("warning: the stored outputs stay, since {error}"));
                completion
            }
        })
    }
}

fn has_unknown_address(manifest: &Value) -> bool {
    let Address { api_version, kind, name, .. } = Address::of(manifest);
    let namespace = manifest.get("metadata").and_then(|metadata| metadata.get("namespace"));
    [api_version, kind, name].iter().any(String::is_empty)
        || namespace.is_some_and(Value::is_unknown)
}

/// `object` with an unknown for its status, and for each part in use that the server may yet add.
fn as_foreseen(object: Value, program: &Program, slot: &Slot) -> Value {
    let object = VOLATILE.iter().fold(object, |object, keys| {
        with_unknown(&object, &keys.iter().map(|key| Step::from(*key)).collect::<Vec<_>>(), false)
    });
    let used = program.used_parts(slot);
    used.iter().fold(object, |object, path| with_unknown(&object, path.steps(), true))
}
