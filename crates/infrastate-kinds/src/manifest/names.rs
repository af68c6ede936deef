//! The forms that Kubernetes allows for names and labels.

const LONGEST_LABEL: usize = 63;
const LONGEST_SUBDOMAIN: usize = 253;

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
