//! Running one statement that can only read.

use std::collections::HashSet;
use std::fmt;
use std::marker::PhantomData;
use std::pin::Pin;
use std::sync::{Arc, Mutex};
use std::task::{Context, Poll, ready};

use futures_core::Stream;
use rusqlite::hooks::{AuthAction, AuthContext, Authorization};
use rusqlite::types::ValueRef;
use rusqlite::{Connection, ErrorCode, Statement};
use serde::{Serialize, Serializer};
use tokio::sync::{mpsc, oneshot};

use super::database::Database;
use super::{Tables, locked};
use crate::{Error, ErrorKind, Result};

const ROWS_AHEAD: usize = 64;
/// How often SQLite asks whether anyone still waits for the rows.
const STEPS_BETWEEN_LOOKS: i32 = 10_000;
const READ_ONLY: &str = "a query is one SELECT: it cannot write, attach, load or run a pragma";

/// One value of a row. It serializes as the JSON value of its kind, and a blob as text in hex.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum Cell {
    /// SQL's `NULL`.
    Null,
    /// A whole number. SQLite has 1 and 0 for true and false.
    Integer(i64),
    /// A floating-point number.
    Real(f64),
    /// Text, which may be JSON.
    Text(String),
    /// Bytes, which no table has but a function can return.
    Blob(Vec<u8>),
}

/// The result of a [query](Tables::query): a stream of rows, each with a cell for each column. An
/// error ends it.
pub struct Rows<'a> {
    columns: Vec<String>,
    receiver: mpsc::Receiver<Result<Option<Vec<Cell>>>>,
    is_over: bool,
    /// A second query would wait for this one's rows to be taken.
    tables: PhantomData<&'a mut Tables>,
}

/// Refuses from now on all that does not just read the tables.
pub(super) fn restrict(connection: &mut Connection) -> rusqlite::Result<()> {
    // The first use of a table-valued function declares a table, which an authorizer may be asked about.
    connection.prepare("SELECT 1 FROM json_each('1'), json_tree('1')")?;
    connection.execute_batch("PRAGMA query_only = ON")?;
    connection.authorizer(Some(|context: AuthContext<'_>| match context.action {
        AuthAction::Function { function_name: "load_extension" | "fts3_tokenizer" } => {
            Authorization::Deny
        }
        AuthAction::Select
        | AuthAction::Read { .. }
        | AuthAction::Recursive
        | AuthAction::Function { .. } => Authorization::Allow,
        _ => Authorization::Deny,
    }))
}

pub(super) fn prepare<'a>(connection: &'a Connection, sql: &str) -> Result<Statement<'a>> {
    let refusal = |message| Err(Error::new(ErrorKind::InvalidInput, message));
    // SQLite would stop reading there.
    if sql.contains('\0') {
        return refusal("the query holds a zero byte");
    }
    match connection.prepare(sql) {
        // The authorizer is not asked about VACUUM until it runs.
        Ok(statement) if !statement.readonly() || statement.column_count() == 0 => {
            refusal(READ_ONLY)
        }
        Ok(statement) if statement.parameter_count() > 0 => refusal("a query takes no parameters"),
        Ok(statement) => Ok(statement),
        Err(cause) => Err(mistake(cause)),
    }
}

pub(super) async fn start<'a>(database: Arc<Mutex<Database>>, sql: String) -> Result<Rows<'a>> {
    let ((tell, told), (sender, receiver)) = (oneshot::channel(), mpsc::channel(ROWS_AHEAD));
    tokio::task::spawn_blocking(move || {
        let mut database = locked(&database);
        let last = run(&mut database, &sql, tell, &sender).map(|()| None).map_err(|cause| {
            let is_ours = matches!(
                cause.sqlite_error_code(),
                Some(ErrorCode::DatabaseCorrupt | ErrorCode::DiskFull | ErrorCode::SystemIoFailure)
            );
            if is_ours { database.failure(cause) } else { mistake(cause) }
        });
        // Sending waits for the reader.
        drop(database);
        let _ = sender.blocking_send(last);
    });
    let columns = told.await.map_err(|_| stopped())??;
    Ok(Rows { columns, receiver, is_over: false, tables: PhantomData })
}

fn run(
    database: &mut Database,
    sql: &str,
    tell: oneshot::Sender<Result<Vec<String>>>,
    sender: &mpsc::Sender<Result<Option<Vec<Cell>>>>,
) -> rusqlite::Result<()> {
    let (connection, listener) = (database.connection(), sender.downgrade());
    let is_abandoned = move || listener.upgrade().is_none_or(|sender| sender.is_closed());
    connection.progress_handler(STEPS_BETWEEN_LOOKS, Some(is_abandoned))?;
    let prepared = prepare(connection, sql);
    let _ = tell.send(prepared.as_ref().map(distinct_names).map_err(Error::clone));
    let Ok(mut statement) = prepared else { return Ok(()) };
    let width = statement.column_count();
    let mut rows = statement.query([])?;
    while let Some(row) = rows.next()? {
        let cells = (0..width).map(|column| row.get_ref(column).map(Cell::of));
        if sender.blocking_send(Ok(Some(cells.collect::<rusqlite::Result<_>>()?))).is_err() {
            break;
        }
    }
    Ok(())
}

/// A repeated name gets `:1`, as SQLite gives it in a subquery, so that an object loses no column.
fn distinct_names(statement: &Statement<'_>) -> Vec<String> {
    let mut taken = HashSet::new();
    let names = statement.column_names().filter_map(|name| {
        let numbered = (1_u32..).map(|nth| format!("{name}:{nth}"));
        std::iter::once(name.to_owned()).chain(numbered).find(|name| taken.insert(name.clone()))
    });
    names.collect()
}

fn mistake(cause: rusqlite::Error) -> Error {
    let message = match cause {
        rusqlite::Error::Empty => "the query is empty".to_owned(),
        rusqlite::Error::MultipleStatement => READ_ONLY.to_owned(),
        _ if cause.to_string().starts_with("not authorized") => READ_ONLY.to_owned(),
        rusqlite::Error::SqlInputError { msg, sql, offset, .. } => {
            let before = usize::try_from(offset).ok().and_then(|offset| sql.get(..offset));
            let at = before.map(|text| format!(", at character {}", text.chars().count() + 1));
            format!("the query is wrong: {msg}{}", at.unwrap_or_default())
        }
        cause => format!("the query is wrong: {cause}"),
    };
    Error::new(ErrorKind::InvalidInput, message)
}

fn stopped() -> Error {
    Error::new(ErrorKind::Other, "the query stopped before its end")
}

impl Rows<'_> {
    /// The names of the columns. A name that repeats another has `:1`, `:2` and so on after it.
    pub fn columns(&self) -> &[String] {
        &self.columns
    }
}

impl Stream for Rows<'_> {
    type Item = Result<Vec<Cell>>;

    fn poll_next(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Option<Self::Item>> {
        if self.is_over {
            return Poll::Ready(None);
        }
        let next = ready!(self.receiver.poll_recv(context)).unwrap_or_else(|| Err(stopped()));
        self.is_over = !matches!(next, Ok(Some(_)));
        Poll::Ready(next.transpose())
    }
}

impl fmt::Debug for Rows<'_> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("Rows").field("columns", &self.columns).finish_non_exhaustive()
    }
}

impl Cell {
    fn of(value: ValueRef<'_>) -> Self {
        match value {
            ValueRef::Null => Self::Null,
            ValueRef::Integer(number) => Self::Integer(number),
            ValueRef::Real(number) => Self::Real(number),
            ValueRef::Text(bytes) => Self::Text(String::from_utf8_lossy(bytes).into_owned()),
            ValueRef::Blob(bytes) => Self::Blob(bytes.to_vec()),
        }
    }
}

/// Nothing for `NULL`, and a blob in hex.
impl fmt::Display for Cell {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Null => Ok(()),
            Self::Integer(number) => write!(formatter, "{number}"),
            Self::Real(number) => write!(formatter, "{number:?}"),
            Self::Text(text) => formatter.write_str(text),
            Self::Blob(bytes) => formatter.write_str(&hex::encode(bytes)),
        }
    }
}

impl Serialize for Cell {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self {
            Self::Null => serializer.serialize_none(),
            Self::Integer(number) => serializer.serialize_i64(*number),
            Self::Real(number) if number.is_finite() => serializer.serialize_f64(*number),
            _ => serializer.collect_str(self),
        }
    }
}
