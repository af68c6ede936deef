//! Distinct names are distinct documents.

use infrastate_model::StateQuery;

use super::scratch::{Scratch, unchanged};
use crate::ErrorKind::{InvalidInput, Unsupported};
use crate::conformance::case::{Case, cases};
use crate::conformance::expect::{Check, Failure};
use crate::conformance::samples::{state, state_with};
use crate::{Capability, Key, ListOptions};

pub(super) const CASES: &[Case<Scratch>] = cases! { "names":
    case [Write],
    slashes_and_dots [Write],
    unicode_forms [Write],
    spaces_and_control_characters [Write],
    quotes_and_escapes [Write],
    longest [Write],
    project_and_stack_do_not_run_together [Write, AnyName],
    tenants_and_clusters_are_no_wildcards [Write, Tenants],
};

async fn case(storage: Scratch) -> Check {
    endings(&storage, &["-ab", "-Ab", "-AB", "-ß", "-ss"]).await
}

/// Even on a backend that takes these for a path, none leads out of the scratch name.
async fn slashes_and_dots(storage: Scratch) -> Check {
    endings(&storage, &["", "/", ".", "/.", "/a", "//a", "\\a", "/./a", "/b/../a", ".a", "..a"])
        .await
}

async fn unicode_forms(storage: Scratch) -> Check {
    endings(&storage, &["-e", "-\u{e9}", "-e\u{301}", "-\u{ff45}", "-e\u{200d}", "-🦀", "-🐙"])
        .await
}

async fn spaces_and_control_characters(storage: Scratch) -> Check {
    endings(&storage, &["", " ", "  ", "\t", "\n", "\r\n", "\0", "\0a", " a"]).await
}

async fn quotes_and_escapes(storage: Scratch) -> Check {
    let awkward = ["", "a", "%61", "%", "_", "*", "?a=b", "#a", "+", "%20", "'", "\"", ":a", "{a}"];
    endings(&storage, &awkward).await
}

async fn longest(storage: Scratch) -> Check {
    let name = storage.new_name();
    let key = storage.key_named(&name)?;
    // The caller's query may have added to the name.
    let holding = [key.query().project(), key.query().stack()]
        .into_iter()
        .filter(|part| part.contains(&name));
    let room = 254_usize.saturating_sub(holding.map(str::len).max().unwrap_or(name.len()));
    let keys =
        ["a", "b"].map(|last| storage.key_named(&format!("{name}{}{last}", "x".repeat(room))));
    stay_distinct(&storage, &keys.into_iter().collect::<Result<Vec<_>, _>>()?).await
}

async fn project_and_stack_do_not_run_together(storage: Scratch) -> Check {
    let (base, name) = (storage.new_key()?, storage.new_name());
    let (project, stack) = (base.query().project(), base.query().stack());
    let mut keys = Vec::new();
    for joint in ["", "/", "-", ":", "\0"] {
        let early = StateQuery::new(project, format!("{name}{joint}{stack}"))?;
        let late = StateQuery::new(format!("{project}{joint}{name}"), stack)?;
        keys.extend([early, late].map(|query| storage.adopt(query.into())));
    }
    stay_distinct(&storage, &keys).await
}

async fn tenants_and_clusters_are_no_wildcards(storage: Scratch) -> Check {
    let (plain, name) = (storage.new_key()?.query().clone(), storage.new_name());
    let queries = [
        plain.clone().with_tenant(&name)?.with_cluster(&name)?,
        plain.clone().with_tenant(&name)?,
        plain.clone().with_cluster(&name)?,
        plain.clone().with_tenant(storage.new_name())?,
        plain,
    ];
    let keys = queries.map(|query| storage.adopt(query.into()));
    for key in &keys {
        storage.holds_nothing(key, format!("at the unused {key}")).await?;
        storage.save(key, state(1)).await?;
    }
    Ok(())
}

async fn endings(storage: &Scratch, endings: &[&str]) -> Check {
    let name = storage.new_name();
    let keys = endings.iter().map(|ending| storage.key_named(&format!("{name}{ending}")));
    stay_distinct(storage, &keys.collect::<Result<Vec<_>, _>>()?).await
}

/// A backend that does not declare every name may refuse some, but never confuse two.
async fn stay_distinct(storage: &Scratch, keys: &[Key]) -> Check {
    let (mut stored, may_refuse) = (Vec::new(), !storage.has(Capability::AnyName));
    for (index, key) in keys.iter().enumerate() {
        let bytes = state_with("first", 1, &index.to_string());
        match storage.write(key, bytes.clone(), unchanged(None)).await {
            Ok(_) => stored.push((key, bytes)),
            Err(error) if may_refuse && matches!(error.kind(), InvalidInput | Unsupported) => {}
            Err(error) => return Err(Failure::new(format!("cannot create the {key}: {error:?}"))),
        }
    }
    for (key, bytes) in &stored {
        storage.holds(key, bytes, format!("at the {key}")).await?;
    }
    if storage.has(Capability::List) {
        let mut projects: Vec<&str> = stored.iter().map(|(key, _)| key.query().project()).collect();
        projects.sort_unstable();
        projects.dedup();
        for project in projects {
            let keys = stored.iter().map(|(key, _)| *key);
            let keys: Vec<&Key> = keys.filter(|key| key.query().project() == project).collect();
            storage.lists(ListOptions::new().with_project(project), &keys, "of odd names").await?;
        }
    }
    Ok(())
}
