//! The image and the PostgreSQL version that its tag stands for.

use crate::define::{Node, Report, quoted};

const OLDEST_MAJOR: i64 = 13;

pub(super) fn check(spec: &Node<'_>, report: &mut Report) {
    let policy = spec.get("imagePullPolicy");
    if policy.is_filled() {
        report.one_of(&policy, &["Always", "IfNotPresent", "Never"]);
    }

    let image = spec.get("imageName");
    match image.text().map(tag) {
        Some(None | Some("latest")) => report.error(
            &image,
            "needs a tag that gives the PostgreSQL version",
            "use a tag such as 17.5, which may be followed by a digest",
        ),
        Some(Some(tag)) if major_in(tag).is_none() => report.error(
            &image,
            format!("the tag {} does not start with a PostgreSQL version", quoted(tag)),
            "use a tag such as 17.5, or list the image in a catalog and set `imageCatalogRef`",
        ),
        _ => {}
    }
    if let Some(major) = major(spec).filter(|major| *major < OLDEST_MAJOR) {
        let catalog = spec.at("imageCatalogRef.major");
        report.error(
            if catalog.is_set() { &catalog } else { &image },
            format!("PostgreSQL {major} is not supported"),
            format!("use {OLDEST_MAJOR} or newer"),
        );
    }
}

/// PostgreSQL's major version, unless it is left to the operator.
pub(super) fn major(spec: &Node<'_>) -> Option<i64> {
    let in_tag = || major_in(tag(spec.get("imageName").text()?)?);
    spec.at("imageCatalogRef.major").as_i64().or_else(in_tag)
}

fn tag(image: &str) -> Option<&str> {
    let name = image.split_once("@sha256:").map_or(image, |(name, _)| name);
    // A colon before the last slash is a registry's port.
    let (_, tag) = name.rsplit('/').next()?.split_once(':')?;
    Some(tag).filter(|tag| !tag.is_empty())
}

fn major_in(tag: &str) -> Option<i64> {
    let is_digit = |c: char| c.is_ascii_digit();
    let (major, rest) = tag.split_at(tag.find(|c| !is_digit(c)).unwrap_or(tag.len()));
    // After a dot, the operator insists on a minor version.
    major
        .parse()
        .ok()
        .filter(|_| rest.strip_prefix('.').is_none_or(|minor| minor.starts_with(is_digit)))
}
