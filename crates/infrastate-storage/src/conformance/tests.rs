//! The kit passes sound backends, and fails faulty ones in the case that names the fault.

mod layouts;
mod storages;
mod stores;

use super::{Outcome, Report};

#[track_caller]
fn assert_failed(report: &Report, case: &str, text: &str) {
    let says_so = matches!(report.outcome(case), Some(Outcome::Failed(why)) if why.contains(text));
    assert!(says_so && !report.is_success(), "{case} should fail with {text:?}:\n{report}");
}
