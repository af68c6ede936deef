//! The API server's rules for names, labels and annotations.

use super::{Node, Report, quoted};

const LONGEST_LABEL: usize = 63;
const LONGEST_SUBDOMAIN: usize = 253;
const LARGEST_ANNOTATIONS: usize = 256 * 1024;
const QUALIFIED_NAME_HINT: &str = "use up to 63 letters, digits, `-`, `_` and `.`, with a letter \
    or digit at both ends, after an optional prefix such as `example.com/`";

/// Whether `text` is `edge`s and `inner`s, with an `edge` at both ends.
fn is_shaped(text: &str, edge: fn(char) -> bool, inner: &str) -> bool {
    text.starts_with(edge)
        && text.ends_with(edge)
        && text.chars().all(|c| edge(c) || inner.contains(c))
}

fn is_dns_part(text: &str) -> bool {
    is_shaped(text, |c| c.is_ascii_lowercase() || c.is_ascii_digit(), "-")
}

/// Whether `text` is an RFC 1123 label, as a namespace's or container's name must be.
pub fn is_dns_label(text: &str) -> bool {
    text.len() <= LONGEST_LABEL && is_dns_part(text)
}

/// Whether `text` is an RFC 1035 label, which starts with a letter, as a Service's name must.
pub fn is_dns_1035_label(text: &str) -> bool {
    is_dns_label(text) && text.starts_with(|c: char| c.is_ascii_lowercase())
}

/// Whether `text` is an RFC 1123 subdomain, as most objects' names must be.
pub fn is_dns_subdomain(text: &str) -> bool {
    text.len() <= LONGEST_SUBDOMAIN && text.split('.').all(is_dns_part)
}

/// Whether `text` may be a label's value.
pub fn is_label_value(text: &str) -> bool {
    text.is_empty()
        || text.len() <= LONGEST_LABEL && is_shaped(text, |c| c.is_ascii_alphanumeric(), "-_.")
}

/// Whether `text` may be a label's key.
pub fn is_qualified_name(text: &str) -> bool {
    let name = match text.split_once('/') {
        Some((prefix, name)) if is_dns_subdomain(prefix) => name,
        _ => text,
    };
    !name.is_empty() && is_label_value(name)
}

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
