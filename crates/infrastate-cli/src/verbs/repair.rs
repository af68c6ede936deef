use clap::Args;
use infrastate::storage::upkeep::{self, RepairOptions};
use serde::Serialize;

use crate::failure::Result;
use crate::globals::Globals;
use crate::health::{self, HealthJson};
use crate::output::{self, counted};
use crate::state_name::{Access, NamedState, Names};
use crate::writer::Writer;

/// Show how a damaged state can be mended and what is lost, and with --yes mend it
#[derive(Args)]
pub(crate) struct Repair {
    #[command(flatten)]
    names: Names,
    /// Make the repair
    #[arg(long)]
    yes: bool,
    /// Make a whole write that follows the head's newest revision current, as after the head was put
    /// back from a backup
    #[arg(long)]
    take_later_write: bool,
    /// Print one JSON array, with an element for each damaged document
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    writer: Writer,
}

#[derive(Serialize)]
struct RepairJson<'a> {
    #[serde(flatten)]
    health: HealthJson<'a>,
    rebuilds_head: bool,
    forgets_lock: bool,
    current: Option<u64>,
    new_revision: Option<u64>,
    rival_writes: u64,
    later_write: Option<u64>,
}

impl Repair {
    pub(crate) async fn run(self, globals: &Globals) -> Result {
        let access = if self.yes { Access::Change } else { Access::Read };
        let state = self.names.open(globals, access).await?;
        let NamedState { storage, key, .. } = &state;
        let (writer, options) =
            (self.writer.options(&state), RepairOptions::new().with_dry_run(!self.yes));
        let options = writer.lock_id().into_iter().fold(options, RepairOptions::with_lock_id);
        let options = writer.operator().into_iter().fold(options, RepairOptions::with_operator);
        let options = options.with_later_write(self.take_later_write);
        let mut repairs = upkeep::repair(storage, key.query(), options).await?;
        if repairs.is_empty() {
            return Err(state.missing());
        }
        for repair in repairs.iter().filter(|repair| !repair.health.is_damaged()) {
            let name = health::name(&repair.health);
            let later = later_write(repair).map(|step| format!("{name}: its head {step}"));
            later.into_iter().chain(health::caution(&repair.health)).for_each(output::note);
        }
        repairs.retain(|repair| repair.health.is_damaged());
        if self.json {
            output::json(&repairs.iter().map(to_json).collect::<Vec<_>>())?;
        } else {
            output::lines(
                repairs.iter().flat_map(|it| [health::lines(&it.health), steps(it)].concat()),
            )?;
        }
        output::note(match (repairs.is_empty(), self.yes) {
            (true, _) => format!("{key} is not damaged"),
            (false, true) => {
                let names: Vec<_> = repairs.iter().map(|it| health::name(&it.health)).collect();
                let names = names.join(" and ");
                match repairs.iter().any(|it| it.health.key().is_some()) {
                    true => format!(
                        "repaired {names}; the damaged records are kept aside until a prune"
                    ),
                    false => format!("repaired {names}"),
                }
            }
            (false, false) => "nothing was changed; pass --yes to make this repair".to_owned(),
        });
        Ok(())
    }
}

fn steps(repair: &upkeep::Repair) -> Vec<String> {
    let mut steps = vec![match repair.rebuilds_head {
        true => "rebuilds the head from the records that are whole".to_owned(),
        false => {
            "writes each of these records again, or takes it out if nothing needs it".to_owned()
        }
    }];
    if repair.forgets_lock {
        steps.push("cannot bring back a lock, so the document is unlocked".to_owned());
    }
    let current = repair.current.as_ref().map(|revision| {
        let number = revision.number().unwrap_or_default();
        match revision.serial() {
            Some(serial) => format!("revision {number} (serial {serial})"),
            None if revision.is_removal() => format!("revision {number} (a removal)"),
            None => format!("revision {number}"),
        }
    });
    let is_state = repair.health.key().is_some_and(|key| key.is_state());
    let has_content = repair.current.as_ref().is_some_and(|revision| !revision.is_removal());
    steps.extend(match (current, repair.new_revision) {
        (_, Some(_)) if is_state && !has_content => Some(
            "cannot bring back its content, so it cannot be read until you push a copy or remove it"
                .into(),
        ),
        (Some(current), Some(new)) => Some(format!("makes {current} current, as revision {new}")),
        (Some(current), None) => Some(format!("keeps {current} current")),
        (None, Some(_)) => {
            Some("finds no whole revision, so it is empty".into())
        }
        (None, None) => None,
    });
    steps.extend(later_write(repair));
    if repair.rival_writes > 0 {
        let writes = counted(repair.rival_writes, "earlier write");
        steps.push(format!("takes {writes} with that number or a higher one for abandoned"));
    }
    steps.into_iter().map(|step| format!("  the repair {step}")).collect()
}

fn later_write(repair: &upkeep::Repair) -> Option<String> {
    let later = repair.later_write.as_ref()?;
    let serial = later.serial().map(|serial| format!(" (serial {serial})")).unwrap_or_default();
    Some(format!(
        "leaves out revision {}{serial}, which is whole but may be of a write that failed; if the \
         head came from a backup, repair with --take-later-write before the next write or prune",
        later.number()?
    ))
}

fn to_json(repair: &upkeep::Repair) -> RepairJson<'_> {
    RepairJson {
        health: HealthJson::new(&repair.health),
        rebuilds_head: repair.rebuilds_head,
        forgets_lock: repair.forgets_lock,
        current: repair.current.as_ref().and_then(|revision| revision.number()),
        new_revision: repair.new_revision,
        rival_writes: repair.rival_writes,
        later_write: repair.later_write.as_ref().and_then(|revision| revision.number()),
    }
}
