//! Wording that the kinds' readiness rules share.

use std::fmt::Display;

use crate::manifest::Readiness;

pub(crate) fn unseen() -> Readiness {
    Readiness::progressing("the operator has not reported on it yet")
}

/// A phase and the operator's detail on it, if there is any.
pub(crate) fn with_detail(phase: impl Display, detail: Option<&str>) -> String {
    match detail {
        None | Some("") => phase.to_string(),
        Some(detail) => format!("{phase}: {detail}"),
    }
}
