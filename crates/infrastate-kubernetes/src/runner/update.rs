//! Applying a unit's manifests.

use std::time::Duration;

use infrastate_cty::Value;
use infrastate_run::{Change, ChangeKind, Completion, Error, ErrorKind, Result};
use serde_json::Value as Json;
use tokio::time::Instant;

use super::discovery::Route;
use super::ledger::{Entry, Ledger};
use super::manifest::{Address, differs, is_terminating, uid};
use super::program::{Objects, Program, Slot};
use super::removal::Occasion;
use super::session::{Application, Session};
use super::waiting::Applied;

/// How long discovery may lag behind a definition that this run has just established.
const DISCOVERY_LAG: Duration = Duration::from_secs(10);

/// An object that the unit may apply.
struct Target {
    entry: Entry,
    path: String,
    live: Option<Json>,
    is_import: bool,
    drops: Vec<Change>,
}

impl Session<'_> {
    pub(super) async fn update(
        mut self,
        program: &Program,
        ledger: &mut Ledger<'_>,
    ) -> Result<Completion> {
        let waves = self.checked_waves(program)?;
        let mut changes = self.check_cluster(ledger).await?;
        let sketch = program.sketch();
        self.pin_namespace(&sketch, &ledger.entries);
        self.check_planned_place()?;
        let consent = self.check_consent(program, ledger).await?;
        self.identity.establish().await?;
        let (mut objects, mut wanted) = (Objects::new(), Vec::new());
        self.request.reporter().progress(0, Some(program.len() as u64));
        for wave in waves {
            let manifests = program.manifests(&wave, &objects)?;
            self.validate(&wave, &manifests, true)?;
            let mut targets = Vec::new();
            for (slot, manifest) in wave.into_iter().zip(&manifests) {
                targets.push(self.target(slot, manifest, &mut wanted, ledger).await?);
            }
            let entries = targets.iter().map(|target| &target.entry);
            let renamed = self.predecessors(&Vec::from_iter(entries), &sketch, ledger);
            changes.extend(self.remove(renamed, Occasion::Update(&consent), ledger).await?);
            let applied = self.apply_all(targets, ledger, &mut changes).await?;
            self.wait_until_ready(applied, program, ledger, &mut objects).await?;
        }
        let outputs = program.outputs(&objects)?;

        // What was replaced goes only once its successor is ready.
        let is_wanted = |entry: &Entry| wanted.iter().any(|(address, _)| *address == entry.address);
        let surplus = ledger.entries.iter().filter(|entry| !is_wanted(entry)).cloned().collect();
        changes.extend(self.remove(surplus, Occasion::Update(&consent), ledger).await?);
        Ok(Completion::new().with_outputs(outputs).with_changes(changes))
    }

    /// The unit's waves, once nothing in any of them is known to be wrong.
    pub(super) fn checked_waves<'p>(&self, program: &'p Program) -> Result<Vec<Vec<&'p Slot>>> {
        let waves = program.waves()?;
        let all = waves.concat();
        let manifests = program.manifests(&all, &Objects::new())?;
        self.validate(&all, &manifests, false)?;
        if self.validates() {
            self.warn_of_links(&all, &manifests);
        }
        Ok(waves)
    }

    async fn target(
        &self,
        slot: &Slot,
        manifest: &Value,
        wanted: &mut Vec<(Address, Slot)>,
        ledger: &Ledger<'_>,
    ) -> Result<Target> {
        let route = self.served_route(slot, &Address::of(manifest), ledger).await?;
        let entry = self.entry(slot, manifest, route.is_namespaced);
        note_wanted(wanted, &entry)?;
        let (path, start) = (route.object(&entry.address), Instant::now());
        let mut live = self.get(&path, &entry.address).await?;
        while live.as_ref().is_some_and(is_terminating) {
            if !self.pause(start, ledger).await? {
                let (address, timeout) = (&entry.address, &self.timeout);
                return Err(Error::failed(format_args!(
                    "{address} is still being deleted after {timeout}, and so cannot be made again"
                )));
            }
            live = self.get(&path, &entry.address).await?;
        }
        let is_import = self.claim(&entry.address, &path, live.as_ref(), ledger).await?;
        // The manifest may have had unknown parts when it was previewed.
        let drops = self.drops_on_apply(&entry, live.as_ref());
        self.check_planned(&drops)?;
        Ok(Target { entry, path, live, is_import, drops })
    }

    async fn served_route(
        &self,
        slot: &Slot,
        address: &Address,
        ledger: &Ledger<'_>,
    ) -> Result<Route> {
        let start = Instant::now();
        let is_defined = ledger.entries.iter().any(|entry| defines(&entry.manifest, address));
        loop {
            if let Some(route) = self.route(&address.api_version, &address.kind).await? {
                return Ok(route);
            }
            if !(is_defined && start.elapsed() < DISCOVERY_LAG && self.pause(start, ledger).await?)
            {
                return Err(Error::failed(self.unserved(address).await?).with_context(slot));
            }
        }
    }

    async fn apply_all(
        &self,
        targets: Vec<Target>,
        ledger: &mut Ledger<'_>,
        changes: &mut Vec<Change>,
    ) -> Result<Vec<Applied>> {
        // An object is recorded before it can exist, so that no crash leaves one that nobody knows.
        let new = targets.iter().filter(|target| ledger.get(&target.entry.address).is_none());
        let mut unsent: Vec<Entry> = new.map(|target| target.entry.clone()).collect();
        ledger.entries.extend(unsent.iter().cloned());
        let mut applied = Vec::new();
        let result = async {
            ledger.save().await?;
            for Target { mut entry, path, live, is_import, drops } in targets {
                ledger.check_lock()?;
                self.request.cancellation().check()?;
                let is_settled = ledger.get(&entry.address).is_some_and(Entry::is_settled);
                let is_shared = live.is_some() && (is_import || !is_settled);
                if let Some(live) = live.as_ref().filter(|_| is_shared) {
                    self.take_fields(&entry.address, &path, live).await?;
                }
                let at = unsent.iter().position(|each| each.address == entry.address);
                let was_new = at.map(|at| unsent.remove(at));
                let live = live.as_ref();
                let application =
                    Application { entry: &entry, path: &path, live, is_dry_run: false };
                let after = self.apply(application).await?.map_err(|(code, refusal)| {
                    unsent.extend(was_new.filter(|_| code < 500));
                    refusal
                })?;
                if is_shared {
                    self.take_fields(&entry.address, &path, &after).await?;
                }
                if let Some(kind) = change_kind(live, Some(&after), is_import) {
                    changes.push(self.change(kind, &entry.address));
                    self.say(format!("{kind} {}", entry.address));
                }
                changes.extend(drops);
                entry.uid = Some(uid(&after).to_owned());
                ledger.put(entry.clone());
                let is_changed = live.is_some_and(|before| differs(before, &after));
                applied.push(Applied::new(entry, path, after, is_changed));
            }
            ledger.save().await
        }
        .await;
        unsent.iter().for_each(|entry| ledger.forget(&entry.address));
        result.map(|()| applied)
    }
}

/// What an apply does that turns `before` into `after`, which may not be known.
pub(super) fn change_kind(
    before: Option<&Json>,
    after: Option<&Json>,
    is_import: bool,
) -> Option<ChangeKind> {
    match before {
        None => Some(ChangeKind::Create),
        Some(_) if is_import => Some(ChangeKind::Import),
        Some(before) => {
            after.is_none_or(|after| differs(before, after)).then_some(ChangeKind::Update)
        }
    }
}

/// Adds `entry` to `wanted`, and fails if another manifest is about the same object.
pub(super) fn note_wanted(wanted: &mut Vec<(Address, Slot)>, entry: &Entry) -> Result<()> {
    let Entry { address, slot, .. } = entry;
    if let Some((_, first)) = wanted.iter().find(|(other, _)| other == address) {
        let message = format!("{first} and {slot} are both {address}");
        return Err(Error::new(ErrorKind::InvalidValue, message));
    }
    wanted.push((address.clone(), slot.clone()));
    Ok(())
}

/// Whether `manifest` is the CustomResourceDefinition of the kind at `address`.
pub(super) fn defines(manifest: &Value, address: &Address) -> bool {
    let text = |keys: &[&str]| keys.iter().try_fold(manifest, |part, key| part.get(key))?.as_str();
    text(&["kind"]) == Some("CustomResourceDefinition")
        && text(&["spec", "group"]) == Some(address.group())
        && text(&["spec", "names", "kind"]) == Some(&address.kind)
}
