//! The webhook rules for a ScheduledBackup.

use crate::define::{Node, Report};

use super::cron::{self, Cron};
use crate::cnpg::{backup, derived_names, webhook};

const FORM: &str = "write second, minute, hour, day, month and weekday, such as \"0 0 2 * * *\"";

pub(super) fn check(root: &Node<'_>, report: &mut Report) {
    if webhook::applies(root, report) {
        backup::rules::check_scheduled(&root.get("spec"), report);
        derived_names::check_scheduled_backup(root, report);
        check_schedule(&root.at("spec.schedule"), report);
    }
}

fn check_schedule(node: &Node<'_>, report: &mut Report) {
    let Some(text) = node.as_str() else { return };
    if text.starts_with('@') {
        if let Err(problem) = cron::check_descriptor(text) {
            let hint = "use @hourly, @daily, @weekly, @monthly, @yearly, or the like of @every 36h";
            report.error(node, problem, hint);
        }
        return;
    }
    let fields: Vec<_> = text.split_whitespace().collect();
    let has_five = fields.len() == 5;
    let hint = match as_crontab(&fields) {
        Some(meant) => format!("the first field is the second: did you mean \"{meant}\"?"),
        None => FORM.to_owned(),
    };
    match Cron::parse(&fields) {
        Err(problem) => report.error(node, problem, hint),
        // The webhook lets this through, and the controller then never takes a backup.
        Ok(cron) if !cron.ever_fires() => report.error(node, "names a time that never comes", hint),
        Ok(cron) if has_five => {
            report.warning(node, format!("has five fields, so it fires {cron}"), hint);
        }
        Ok(_) => {}
    }
}

/// The six fields that mean what five `fields` mean in a crontab.
fn as_crontab(fields: &[&str]) -> Option<String> {
    let [minute, hour, day, month, weekday] = fields else { return None };
    // A crontab also has 7 for Sunday.
    let weekday: Vec<_> = weekday
        .split(',')
        .map(|part| match part.strip_suffix("-7") {
            Some(first) => format!("{first}-6,0"),
            None if part == "7" => "0".to_owned(),
            None => part.to_owned(),
        })
        .collect();
    let six = ["0", minute, hour, day, month, &weekday.join(",")];
    Cron::parse(&six).is_ok_and(|cron| cron.ever_fires()).then(|| six.join(" "))
}
