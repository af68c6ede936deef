//! The API server's rules for names, labels and annotations.

use super::{
    Node, Report, is_dns_label, is_dns_subdomain, is_label_value, is_qualified_name, quoted,
};

const LARGEST_ANNOTATIONS: usize = 256 * 1024;
const QUALIFIED_NAME_HINT: &str = "use up to 63 letters, digits, `-`, `_` and `.`, with a letter \
    or digit at both ends, after an optional prefix such as `example.com/`";

/// Checks an object's own metadata.
pub(crate) fn check_metadata(metadata: &Node<'_>, report: &mut Report) {
    const NAME_HINT: &str = "use up to 253 lower-case letters, digits, `-` and `.`, with a letter or digit at both ends";
    let (name, prefix) = (metadata.get("name"), metadata.get("generateName"));
    if !name.is_filled() && !prefix.is_filled() && (metadata.is_object() || !metadata.is_set()) {
        report.error(&name, "is required", "give the object a name");
    }
    if let Some(text) = name.text().filter(|text| !is_dns_subdomain(text)) {
        report.error(&name, format!("{} is not a valid name", quoted(text)), NAME_HINT);
    }
    if let Some(text) = prefix.text() {
        let completed = text.strip_suffix('-').map_or(text.to_owned(), |stem| format!("{stem}a"));
        if !is_dns_subdomain(&completed) {
            report.error(&prefix, format!("{} cannot start a name", quoted(text)), NAME_HINT);
        }
    }
    let namespace = metadata.get("namespace");
    if let Some(text) = namespace.text().filter(|text| !is_dns_label(text)) {
        report.error(
            &namespace,
            format!("{} is not a valid namespace", quoted(text)),
            "use up to 63 lower-case letters, digits and `-`, with a letter or digit at both ends",
        );
    }
    let finalizers = metadata.get("finalizers");
    for text in finalizers.items().filter_map(|finalizer| finalizer.as_str()) {
        if !is_qualified_name(text) {
            let message = format!("{} is not a valid finalizer", quoted(text));
            report.error(&finalizers, message, QUALIFIED_NAME_HINT);
        }
    }
    check_labels(&metadata.get("labels"), report);
    check_annotations(&metadata.get("annotations"), report);
}

/// Checks the keys and values of a map of labels.
fn check_labels(labels: &Node<'_>, report: &mut Report) {
    for (key, label) in labels.entries() {
        if !is_qualified_name(key) {
            report.error(
                labels,
                format!("{} is not a valid key", quoted(key)),
                QUALIFIED_NAME_HINT,
            );
        }
        if let Some(text) = label.as_str().filter(|text| !is_label_value(text)) {
            report.error(
                labels,
                format!("{} is not a valid value for {}", quoted(text), quoted(key)),
                "use up to 63 letters, digits, `-`, `_` and `.`, with a letter or digit at both \
                 ends, or make it an annotation",
            );
        }
    }
}

fn check_annotations(annotations: &Node<'_>, report: &mut Report) {
    let mut size = 0;
    for (key, annotation) in annotations.entries() {
        if !is_qualified_name(&key.to_ascii_lowercase()) {
            let message = format!("{} is not a valid key", quoted(key));
            report.error(annotations, message, QUALIFIED_NAME_HINT);
        }
        size += key.len() + annotation.as_str().map_or(0, str::len);
    }
    if size > LARGEST_ANNOTATIONS {
        let message = format!("hold {size} bytes, and the limit is {LARGEST_ANNOTATIONS}");
        report.error(annotations, message, "move large values to a ConfigMap");
    }
}
