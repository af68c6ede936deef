//! A connection's CEL rule, and what passes it but cannot work.

use crate::define::{Node, Report};

use crate::temporal::migrate::warn_of_old_kind;

pub(super) fn check(root: &Node<'_>, report: &mut Report) {
    let spec = root.get("spec");
    if !spec.is_set() {
        report.warning(&spec, "is missing, so there is no server to reach", "add `spec.hostPort`");
    }
    let api_key = spec.get("apiKeySecretRef");
    if api_key.is_set() && spec.get("mutualTLSSecretRef").is_set() {
        report.error(&spec, "has both mutualTLSSecretRef and apiKeySecretRef", "keep one of them");
    }
    warn_if_unnamed(&api_key, report);

    let address = spec.get("hostPort");
    if let Some((_, port)) = address.as_str().and_then(|text| text.rsplit_once(':'))
        && !port.is_empty()
        && port.bytes().all(|byte| byte.is_ascii_digit())
        && !matches!(port.parse::<u16>(), Ok(1..))
    {
        report.warning(&address, "has a port that cannot exist", "use 1 to 65535, usually 7233");
    }
}

pub(super) fn check_old(root: &Node<'_>, report: &mut Report) {
    check(root, report);
    warn_of_old_kind(root, "Connection", report);
}

/// The CRDs let a reference to a key leave out the object that holds it.
pub(crate) fn warn_if_unnamed(selector: &Node<'_>, report: &mut Report) {
    let name = selector.get("name");
    if selector.is_object() && !name.is_filled() {
        report.warning(
            &name,
            "is missing, so the key cannot be read",
            "name the object that holds it",
        );
    }
}
