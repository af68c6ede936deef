//! Reading a unit's objects back.

use infrastate_cty::Value;
use infrastate_kinds::manifest::ReadinessState;
use infrastate_run::{ChangeKind, Completion, Result};

use super::ledger::Ledger;
use super::manifest::{differs, is_terminating};
use super::program::{Objects, Program};
use super::readiness;
use super::session::{Application, Session};

impl Session<'_> {
    /// Drift is what applying the recorded manifests again would change.
    pub(super) async fn refresh(
        &self,
        program: &Program,
        ledger: &mut Ledger<'_>,
    ) -> Result<Completion> {
        let (mut changes, mut objects) = (self.check_cluster(ledger).await?, Objects::new());
        for entry in ledger.entries.clone() {
            let (path, live) = match self.reach(&entry).await? {
                Ok(Some((path, live))) if self.owns(&entry, &live) => (path, live),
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
            objects.insert(entry.slot, self.redactor.marked(&live, &entry.manifest)?);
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
