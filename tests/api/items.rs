//! A crate's public items, a line each, from rustdoc's JSON.

use std::collections::{BTreeSet, HashSet};
use std::path::Path;
use std::sync::LazyLock;

use regex_lite::{Captures, Regex};
use serde_json::Value;

/// Traits that the compiler implements and that we do not promise.
const UNPROMISED: &[&str] =
    &["Freeze", "RefUnwindSafe", "StructuralPartialEq", "Unpin", "UnsafeUnpin", "UnwindSafe"];

/// A crate, its modules, and the first letter of a type or trait.
static PATH: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"\b([a-z][a-z0-9_]*)::((?:[a-z][a-z0-9_]*::)*)([A-Z])").unwrap());

/// What `#[async_trait]` makes of an `async fn`: its name, arguments and output.
static ASYNC_METHOD: LazyLock<Regex> = LazyLock::new(|| {
    let boxed = r"Pin<Box<\(dyn Future<Output = (.*)> \+ Send \+ 'async_trait\)>>";
    Regex::new(&format!(r"^pub fn ([^<]*)<[^>]*>(\(.*\)) -> {boxed} where .*")).unwrap()
});
static MADE_LIFETIME: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"'life\d+ |<'life\d+>").unwrap());

pub(crate) fn list(library: &str, json: &Path) -> Vec<String> {
    let builder = public_api::Builder::from_rustdoc_json(json).omit_blanket_impls(true);
    let api = builder.build().unwrap_or_else(|error| panic!("{}: {error}", json.display()));

    // The line of a trait's impl stands for its methods.
    let trait_impls: HashSet<_> = api
        .items()
        .filter(|item| trait_of_impl(&item.to_string()).is_some())
        .map(|item| item.id())
        .collect();

    let mut seen = HashSet::new();
    api.items()
        .filter(|item| {
            let line = item.to_string();
            let is_in_trait_impl = item.parent_id().is_some_and(|id| trait_impls.contains(&id));
            match trait_of_impl(&line) {
                Some(name) => !UNPROMISED.contains(&name) && !line.contains(" !core::"),
                None => {
                    !line.starts_with("impl") && (!is_in_trait_impl || line.starts_with("pub type"))
                }
            }
        })
        .map(|item| shorten(library, &item.to_string()))
        .filter(|line| seen.insert(line.clone()))
        .chain(required_methods(json))
        .collect()
}

/// One line for each trait, because a further required method is an addition that breaks programs.
fn required_methods(json: &Path) -> BTreeSet<String> {
    let document: Value = serde_json::from_slice(&std::fs::read(json).unwrap()).unwrap();
    let index = document["index"].as_object().unwrap();
    let line = |item: &Value| {
        let members = item["inner"]["trait"]["items"].as_array()?.iter();
        let required: BTreeSet<&str> = members
            .filter_map(|id| index.get(&id.to_string()))
            .filter(|member| member["inner"]["function"]["has_body"] == false)
            .filter_map(|member| member["name"].as_str())
            .collect();
        Some(format!("trait {} requires {required:?}", item["name"].as_str()?))
    };
    index.values().filter(|item| item["crate_id"] == 0).filter_map(line).collect()
}

/// The crates that a line of [`list`] names, apart from its own and the standard library.
pub(crate) fn crates_named(line: &str) -> impl Iterator<Item = &str> {
    let firsts = PATH.captures_iter(line).map(|path| path.get(1).unwrap().as_str());
    firsts.filter(|first| *first != "crate")
}

fn trait_of_impl(line: &str) -> Option<&str> {
    let (head, _) = line.strip_prefix("impl")?.split_once(" for ")?;
    head.rsplit([':', ' ']).next()
}

/// Drops other crates' module paths, which are often private and change when a file moves.
fn shorten(library: &str, line: &str) -> String {
    let line = line.replace(&format!("{library}::"), "crate::");
    // The renderer leaves the colon out of `Item: Bound`.
    let line = line.replace("Itemcore::", "Item: core::");
    let short = PATH.replace_all(&line, |path: &Captures| match &path[1] {
        "crate" => path[0].to_owned(),
        "alloc" | "core" | "std" => path[3].to_owned(),
        "serde_core" => format!("serde::{}", &path[3]),
        other => format!("{other}::{}", &path[3]),
    });
    let short = ASYNC_METHOD.replace(&short, "pub async fn $1$2 -> $3");
    MADE_LIFETIME.replace_all(&short, "").into_owned()
}
