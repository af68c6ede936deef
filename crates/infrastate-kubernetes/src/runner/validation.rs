//! What can be said against a manifest without a cluster, even while parts of it are unknown.

use infrastate_cty::{Path, Step, Value, View};
use infrastate_kinds::manifest::{Diagnostic, FieldPath, Severity, ValidationOptions};
use infrastate_kinds::manifest::{is_dns_label, is_dns_subdomain};
use serde_json::{Value as Json, json};

use super::manifest::{Address, SECRET_FIELDS, part_at};
use super::redactor::WITHHELD;

const NO_TEXT: &str = "a text is required; put the value in quotes";

pub(super) struct Finding {
    /// The field, or the nearest part around it that the manifest has.
    pub(super) path: Path,
    pub(super) message: String,
    pub(super) is_error: bool,
}

/// The faults of `manifest` that no value of its unknown parts can mend. They quote no part that is
/// sensitive. The rules of particular kinds apply only if `validates`.
pub(super) fn findings(manifest: &Value, validates: bool) -> Vec<Finding> {
    let mut faults = address_faults(manifest);
    faults.extend(secret_faults(manifest));
    if !faults.is_empty() || !validates {
        return faults;
    }
    let describe = |diagnostic: Diagnostic| {
        let (path, part, is_exact) = locate(manifest, diagnostic.path());
        let field = if is_exact { String::new() } else { format!("{}: ", diagnostic.path()) };
        let message = match part.is_sensitive() || (is_exact && part.contains_sensitive()) {
            true => format!("is not valid; {WITHHELD}"),
            false => format!("{field}{}; {}", diagnostic.message(), diagnostic.hint()),
        };
        Finding { path, message, is_error: diagnostic.is_error() }
    };
    certain(manifest).into_iter().map(describe).collect()
}

/// The address goes into a URL, so it is checked for every kind.
fn address_faults(manifest: &Value) -> Vec<Finding> {
    type Rule = (&'static [&'static str], fn(&str) -> bool, &'static str);
    const RULES: [Rule; 4] = [
        (&["apiVersion"], is_api_version, "an API version such as v1 or apps/v1 is required"),
        (&["kind"], |kind| !kind.is_empty(), "a kind is required"),
        (&["metadata", "name"], is_path_segment, "a name without / and % is required"),
        (
            &["metadata", "namespace"],
            |name| name.is_empty() || is_dns_label(name),
            "a namespace is at most 63 lower-case letters, digits and dashes",
        ),
    ];
    if manifest.as_entries().is_none() && !manifest.is_unknown() {
        return vec![fault(Path::new(), "a manifest is a mapping, or the name of a file")];
    }
    let broken = RULES.iter().filter_map(|(keys, is_valid, requirement)| {
        let message = match part_at(manifest, keys).map(Value::view) {
            Some(View::Unknown) => None,
            Some(View::String(text)) => (!is_valid(text)).then_some(*requirement),
            None | Some(View::Null) => (!is_valid("")).then_some(*requirement),
            Some(_) => Some(NO_TEXT),
        };
        Some(fault(keys.iter().map(|key| Step::from(*key)).collect(), message?))
    });
    broken.collect()
}

/// The server would quote a value of a Secret that is no text.
fn secret_faults(manifest: &Value) -> Vec<Finding> {
    let (is_secret, mut faults) = (Address::of(manifest).is("", "Secret"), Vec::new());
    let is_given = |part: &Value| !part.is_null() && !part.is_unknown();
    for field in SECRET_FIELDS {
        let Some(content) = manifest.get(field).filter(|it| is_secret && is_given(it)) else {
            continue;
        };
        let path = Path::new().join(field);
        let wrong = content.entries().filter(|(_, it)| is_given(it) && it.as_str().is_none());
        faults.extend(wrong.map(|(key, _)| fault(path.join(key), NO_TEXT)));
        if content.as_entries().is_none() {
            faults.push(fault(path, "a mapping of keys to texts is required"));
        }
    }
    faults
}

fn fault(path: Path, message: &str) -> Finding {
    Finding { path, message: message.to_owned(), is_error: true }
}

fn is_api_version(text: &str) -> bool {
    match text.split_once('/') {
        Some((group, version)) => is_dns_subdomain(group) && is_dns_label(version),
        None => is_dns_label(text),
    }
}

fn is_path_segment(name: &str) -> bool {
    !matches!(name, "" | "." | "..") && !name.contains(['/', '%'])
}

/// The diagnostics that do not depend on what is unknown.
fn certain(manifest: &Value) -> Vec<Diagnostic> {
    let (strict, mut unknown) = (ValidationOptions::new(), Vec::new());
    let json = standing_in(manifest, &json!("a"), FieldPath::root(), &mut unknown);
    let mut found = diagnose(&json, &strict);
    if unknown.is_empty() {
        return found;
    }
    if ["apiVersion", "kind"].iter().any(|key| manifest.get(key).is_none_or(Value::is_unknown)) {
        return Vec::new();
    }
    let tolerated = diagnose(&json, &strict.clone().with_unknown_fields(Severity::Warning));
    let others = [json!(0), json!(1_000_000), json!(true), json!({}), json!([])].map(|stand_in| {
        diagnose(&standing_in(manifest, &stand_in, FieldPath::root(), &mut Vec::new()), &strict)
    });
    found.retain(|diagnostic| {
        let (field, is_misspelt) = (diagnostic.path(), !tolerated.contains(diagnostic));
        let (path, part, is_exact) = locate(manifest, field);
        // Rules between fields are mostly about which neighbours may or must be there.
        let neighbourhood = path.steps().len().saturating_sub(is_exact.into());
        let around = manifest.get_path(&path.steps()[..neighbourhood].iter().cloned().collect());
        let is_beside_unknown =
            around.is_some_and(|around| around.entries().any(|(_, each)| each.is_unknown()));
        let is_scalar = is_exact && part.as_entries().is_none() && part.as_slice().is_none();
        let is_involved = unknown.iter().any(|at| at.starts_with(field) || field.starts_with(at));
        is_misspelt
            || (!is_involved
                && (is_scalar || !is_beside_unknown)
                && others.iter().all(|other| other.contains(diagnostic)))
    });
    found
}

fn diagnose(manifest: &Json, options: &ValidationOptions) -> Vec<Diagnostic> {
    let found = infrastate_kinds::cnpg::validate(manifest, options)
        .or_else(|| infrastate_kinds::temporal::validate(manifest, options));
    found.into_iter().flatten().collect()
}

/// `value` with `stand_in` for each part that JSON cannot hold yet, whose fields are noted.
pub(super) fn standing_in(
    value: &Value,
    stand_in: &Json,
    field: FieldPath,
    noted: &mut Vec<FieldPath>,
) -> Json {
    if let Some(items) = value.as_slice() {
        let items = items.iter().enumerate();
        return items
            .map(|(nth, item)| standing_in(item, stand_in, field.index(nth), noted))
            .collect();
    }
    if value.as_entries().is_some() {
        let entry = |(key, item)| (key, standing_in(item, stand_in, field.key(key), noted));
        return value.entries().map(entry).collect();
    }
    Json::try_from(value).unwrap_or_else(|_| {
        noted.push(field);
        stand_in.clone()
    })
}

/// The innermost part of `manifest` on the way to `field`, and whether it is that field.
pub(super) fn locate<'a>(manifest: &'a Value, field: &FieldPath) -> (Path, &'a Value, bool) {
    let (mut path, mut part, mut reached) = (Path::new(), manifest, FieldPath::root());
    loop {
        let items = part.as_slice().unwrap_or_default().iter().enumerate();
        let items = items.map(|(nth, item)| (Step::from(nth), item, reached.index(nth)));
        let entries = part.entries().map(|(key, item)| (key.into(), item, reached.key(key)));
        let Some((step, item, next)) =
            items.chain(entries).find(|(.., next)| field.starts_with(next))
        else {
            return (path, part, reached == *field);
        };
        path.push(step);
        (part, reached) = (item, next);
    }
}
