//! Anti-affinity and tolerations, which the CRD leaves as free text.

use crate::define::{Node, Report, is_label_value, is_qualified_name, quoted};

use crate::cnpg::webhook::is_blank;

pub(super) fn check(affinity: &Node<'_>, report: &mut Report) {
    let firmness = affinity.get("podAntiAffinityType");
    if firmness.is_filled() {
        report.one_of(&firmness, &["preferred", "required"]);
    }
    for toleration in affinity.get("tolerations").items().filter(Node::is_object) {
        check_toleration(&toleration, report);
    }
}

fn check_toleration(toleration: &Node<'_>, report: &mut Report) {
    const LABEL_HINT: &str =
        "use up to 63 letters, digits, `-`, `_` and `.`, with a letter or digit at both ends";
    let [key, operator, value, effect] =
        ["key", "operator", "value", "effect"].map(|name| toleration.get(name));

    if let Some(text) = key.text().filter(|text| !is_qualified_name(text)) {
        report.error(&key, format!("{} cannot be a taint's key", quoted(text)), LABEL_HINT);
    }
    // As in Kubernetes, a value that does not suit the operator is reported at the operator.
    match operator.text().unwrap_or("Equal") {
        "Exists" if value.is_filled() => {
            report.error(&operator, "Exists takes no value", "remove `value`, or use Equal");
        }
        "Exists" => {}
        "Equal" if is_blank(&key) => {
            report.error(
                &operator,
                "must be Exists when there is no key",
                "add a key, or use Exists",
            );
        }
        "Equal" => {
            if let Some(text) = value.text().filter(|text| !is_label_value(text)) {
                let message = format!("Equal cannot match the value {}", quoted(text));
                report.error(&operator, message, LABEL_HINT);
            }
        }
        _ => report.one_of(&operator, &["Equal", "Exists"]),
    }
    if toleration.get("tolerationSeconds").is_set() && effect.as_str() != Some("NoExecute") {
        let hint = "use NoExecute, or remove `tolerationSeconds`";
        report.error(&effect, "must be NoExecute when `tolerationSeconds` is set", hint);
    } else if effect.is_filled() {
        report.one_of(&effect, &["NoSchedule", "PreferNoSchedule", "NoExecute"]);
    }
}
