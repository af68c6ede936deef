//! Holds the generated parts of `docs/reference/backends.md` against the registry.
//!
//! With `INFRASTATE_UPDATE_DOCS=1` these tests rewrite them. A new backend needs the comment lines of
//! an empty part in the page, and a test that calls [`check_capabilities`].

use std::fmt::Write;
use std::fs;
use std::sync::{Mutex, PoisonError};

use infrastate_backends::registry;
use infrastate_storage::backend::ConfigAttribute;
use infrastate_storage::{Capability, Engine, MemoryStore, StateStorage};

const PAGE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../../docs/reference/backends.md");
const END: &str = "<!-- end -->";

/// Schemes that the page describes under another.
const ALIASES: [(&str, &str); 3] =
    [("postgresql", "postgres"), ("https", "http"), ("infrastate+http", "infrastate+https")];

/// Compares the part called `name` with what `generate` makes of it.
fn check_part(name: &str, generate: impl FnOnce(&str) -> String) {
    static EDITING: Mutex<()> = Mutex::new(());
    let _editing = EDITING.lock().unwrap_or_else(PoisonError::into_inner);
    let (page, start) = (fs::read_to_string(PAGE).unwrap(), format!("<!-- generated: {name} -->"));
    let (before, rest) = page.split_once(&start).unwrap_or_else(|| panic!("add {start} and {END}"));
    let (part, after) = rest.split_once(END).unwrap();
    let wanted = format!("\n\n{}\n\n", generate(part.trim()).trim());
    if std::env::var_os("INFRASTATE_UPDATE_DOCS").is_some() {
        fs::write(PAGE, [before, &start, &wanted, END, after].concat()).unwrap();
    } else {
        assert_eq!(part, wanted, "INFRASTATE_UPDATE_DOCS=1 rewrites the part {name:?}");
    }
}

/// Holds the row of `scheme` in the capability table against `storage`.
pub(crate) fn check_capabilities(scheme: &str, storage: &dyn StateStorage) {
    // The engine has all but one.
    let engine = Engine::new(MemoryStore::new()).capabilities();
    let all: Vec<Capability> = engine.iter().chain([Capability::NativeHistory]).collect();
    let line = |first: &str, cell: &dyn Fn(Capability) -> String| {
        let cells: Vec<_> = all.iter().copied().map(cell).collect();
        format!("| {first} | {} |", cells.join(" | "))
    };
    let mark = |each| if storage.capabilities().has(each) { "yes" } else { "no" }.to_owned();
    check_part("capabilities", |table| {
        let name = format!("`{scheme}`");
        let others = table.lines().skip(2).filter(|row| !row.contains(&name));
        let mut rows: Vec<_> = others.map(String::from).chain([line(&name, &mark)]).collect();
        rows.sort();
        let header = line("Scheme", &|each| format!("{each:?}"));
        format!("{header}\n{}\n{}", line("---", &|_| "---".into()), rows.join("\n"))
    });
}

/// The name and the table row of each attribute of `scheme`.
fn attributes(scheme: &str) -> Vec<(String, String)> {
    let row = |attribute: &ConfigAttribute| {
        let (name, description) = (attribute.name(), attribute.description());
        assert!(!description.is_empty(), "{scheme} does not describe {name}");
        let notes = [(attribute.is_required(), ", required"), (attribute.is_secret(), ", secret")];
        let notes: String = notes.iter().filter(|(applies, _)| *applies).map(|it| it.1).collect();
        let (ty, description) = (attribute.ty(), description.replace('|', "\\|"));
        (format!("`{name}`"), format!("| `{name}` | {ty}{notes} | {description} |"))
    };
    registry().backend(scheme).unwrap().config_schema().attributes().map(row).collect()
}

fn table(attributes: &[(String, String)]) -> String {
    let mut table = "| Attribute | Type | Meaning |\n| --- | --- | --- |\n".to_owned();
    attributes.iter().for_each(|(_, row)| writeln!(table, "{row}").unwrap());
    table
}

#[test]
fn attributes_are_those_of_the_schemas() {
    let common = attributes("memory");
    check_part("memory", |_| table(&common));
    for scheme in registry().schemes().filter(|scheme| *scheme != "memory") {
        if let Some((_, other)) = ALIASES.iter().find(|(alias, _)| *alias == scheme) {
            assert_eq!(attributes(scheme), attributes(other));
            continue;
        }
        let (shared, own): (Vec<_>, Vec<_>) =
            attributes(scheme).into_iter().partition(|each| common.contains(each));
        let names: Vec<_> = shared.iter().map(|(name, _)| name.as_str()).collect();
        let which = if shared == common { "all".to_owned() } else { names.join(", ") };
        let note = format!("Of the [common attributes](#common-attributes) it takes {which}.");
        check_part(scheme, |_| format!("{}\n{note}", table(&own)));
    }
}

#[test]
fn every_scheme_has_a_row_of_capabilities() {
    check_part("capabilities", |table| {
        let is_alias = |scheme: &&str| ALIASES.iter().any(|(alias, _)| alias == scheme);
        for scheme in registry().schemes().filter(|scheme| !is_alias(scheme)) {
            assert!(table.contains(&format!("| `{scheme}` |")), "{scheme} has no row");
        }
        table.to_owned()
    });
}

#[tokio::test]
async fn capabilities_of_the_local_backends() {
    let directory = tempfile::tempdir().unwrap();
    for scheme in ["memory", "file", "sqlite"] {
        let path = directory.path().join(scheme);
        let place = if scheme == "memory" { "" } else { path.to_str().unwrap() };
        check_capabilities(
            scheme,
            &*registry().open(&format!("{scheme}://{place}")).await.unwrap(),
        );
    }
}

#[tokio::test]
async fn capabilities_of_pulumis_backends() {
    let directory = tempfile::tempdir().unwrap();
    fs::create_dir(directory.path().join(".pulumi")).unwrap();
    // Opening a bucket sends no request.
    let bucket = "states?endpoint=127.0.0.1:1&access_key=a&secret_key=b";
    for (scheme, place) in
        [("pulumi+file", directory.path().to_str().unwrap()), ("pulumi+s3", bucket)]
    {
        check_capabilities(
            scheme,
            &*registry().open(&format!("{scheme}://{place}")).await.unwrap(),
        );
    }
}

#[test]
fn tables_are_those_that_are_created() {
    use infrastate_backends::{mysql, postgres};
    for (name, schema) in [("postgres table", postgres::SCHEMA), ("mysql table", mysql::SCHEMA)] {
        check_part(name, |_| format!("```sql\n{};\n```", schema.split_once(';').unwrap().0));
    }
}
