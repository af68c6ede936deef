//! The tables, and the rows that one state gives them.

use bytes::Bytes;
use chrono::SecondsFormat;
use infrastate_cty::{Value, View};
use infrastate_model::{StateContents, StateDocument, StateFormat, StateObject};
use rusqlite::types::Value as Sql;

use crate::{Error, ErrorKind, Key, Result, Revision};

/// Every table starts with these, and ends with `state_id`.
pub(super) const KEY_COLUMNS: &str = "tenant TEXT, project TEXT, stack TEXT, cluster TEXT";

/// Each table's name and its own columns.
pub(super) const TABLES: [(&str, &str); 4] = [
    (
        "states",
        "format TEXT, encrypted INTEGER, client_version TEXT, serial, lineage TEXT, revision, \
         time TEXT, operator TEXT, size INTEGER",
    ),
    (
        "resources",
        "address TEXT, module TEXT, mode TEXT, type TEXT, name TEXT, provider TEXT, id TEXT, \
         tainted INTEGER, deposed INTEGER, attributes TEXT",
    ),
    ("outputs", "name TEXT, value, type TEXT, sensitive INTEGER"),
    ("dependencies", "address TEXT, depends_on TEXT"),
];

pub(super) struct StateRows {
    pub(super) key: [Sql; 4],
    /// The rows of each of [`TABLES`].
    pub(super) tables: [Vec<Vec<Sql>>; 4],
    /// Whether the rows depend on whether sensitive values are shown.
    pub(super) has_secrets: bool,
    shows_sensitive: bool,
}

impl StateRows {
    pub(super) fn new(
        key: &Key,
        revision: &Revision,
        clear: Bytes,
        is_encrypted: bool,
        shows_sensitive: bool,
    ) -> Result<Self> {
        let query = key.query();
        let names = [query.tenant(), Some(query.project()), Some(query.stack()), query.cluster()];
        let (key, tables) = (names.map(text), Default::default());
        let mut rows = Self { key, tables, has_secrets: false, shows_sensitive };

        let document = StateDocument::from_bytes(clear).map_err(unreadable)?;
        let contents = StateContents::new(&document).map_err(unreadable)?;
        rows.add_state(&document, revision, is_encrypted);
        for object in contents.objects() {
            rows.add_object(object.map_err(unreadable)?)?;
        }
        for output in contents.outputs() {
            let (name, value) = output.map_err(unreadable)?;
            rows.add_output(name, &value)?;
        }
        Ok(rows)
    }

    fn add_state(&mut self, document: &StateDocument, revision: &Revision, is_encrypted: bool) {
        let client_version = match document {
            StateDocument::Tofu(state) => state.terraform_version(),
            StateDocument::Kusion(state) => Some(state.kusion_version.as_str()),
            #[cfg(feature = "pulumi")]
            StateDocument::Pulumi(checkpoint) => checkpoint.pulumi_version(),
            _ => None,
        };
        self.tables[0].push(vec![
            document.format().to_string().into(),
            is_encrypted.into(),
            text(client_version.filter(|version| !version.is_empty())),
            if document.format() == StateFormat::Pulumi {
                Sql::Null
            } else {
                whole(document.serial())
            },
            text(document.lineage()),
            revision.number().map_or(Sql::Null, whole),
            revision.time().map(|time| time.to_rfc3339_opts(SecondsFormat::Secs, true)).into(),
            text(revision.operator()),
            whole(revision.size()),
        ]);
    }

    fn add_object(&mut self, object: StateObject) -> Result<()> {
        let (address, attributes) = (object.address, object.attributes);
        let id = attributes.get("id").map(|id| id.clone().sensitive_if(attributes.is_sensitive()));
        let row = vec![
            address.clone().into(),
            object.module.into(),
            object.mode.to_string().into(),
            object.resource_type.into(),
            object.name.into(),
            object.provider.into(),
            id.map_or(Ok(Sql::Null), |id| self.cell(&id))?,
            object.is_tainted.into(),
            whole(object.deposed as u64),
            self.json(&attributes)?,
        ];
        self.tables[1].push(row);
        let edge = |other: String| vec![address.clone().into(), other.into()];
        self.tables[3].extend(object.dependencies.into_iter().map(edge));
        Ok(())
    }

    fn add_output(&mut self, name: &str, value: &Value) -> Result<()> {
        let (ty, is_sensitive) = (value.ty().keyword(), value.contains_sensitive());
        let row = vec![text(Some(name)), self.cell(value)?, text(Some(ty)), is_sensitive.into()];
        self.tables[2].push(row);
        Ok(())
    }

    /// A value as SQLite's `->>` gives it, but a number that SQLite would round is text.
    fn cell(&mut self, value: &Value) -> Result<Sql> {
        self.has_secrets |= value.is_sensitive();
        Ok(match value.view() {
            _ if value.is_sensitive() && !self.shows_sensitive => Sql::Null,
            View::Null | View::Unknown => Sql::Null,
            View::Bool(flag) => flag.into(),
            View::String(string) => text(Some(string)),
            View::Number(number) => (number.as_i64().map(Sql::Integer))
                .or_else(|| number.as_f64().filter(|_| !number.is_integer()).map(Sql::Real))
                .unwrap_or_else(|| number.to_string().into()),
            _ => self.json(value)?,
        })
    }

    fn json(&mut self, value: &Value) -> Result<Sql> {
        self.has_secrets |= value.contains_sensitive();
        let json = match self.shows_sensitive {
            true => value.to_json(),
            false => value.redacted(&"(sensitive)".into()).to_json(),
        };
        // The cause would name the path, whose keys may be secret.
        json.map(Sql::Text).map_err(|_| unreadable("a value cannot be written as JSON"))
    }
}

fn text(text: Option<&str>) -> Sql {
    text.map(str::to_owned).into()
}

fn whole(number: u64) -> Sql {
    i64::try_from(number).map_or_else(|_| number.to_string().into(), Sql::Integer)
}

pub(super) fn unreadable(cause: impl Into<Box<dyn std::error::Error + Send + Sync>>) -> Error {
    Error::new(ErrorKind::InvalidState, "cannot be read").with_source(cause)
}
