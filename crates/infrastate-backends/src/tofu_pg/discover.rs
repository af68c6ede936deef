//! Finding the states in every schema of a database.

use futures_util::{StreamExt, TryFutureExt, TryStreamExt, stream};
use infrastate_model::StateQuery;
use infrastate_storage::in_place::{Candidate, Candidates};
use infrastate_storage::{Error, Key, Result};
use tokio_postgres::types::{FromSqlOwned, Type};

use super::TofuPg;
use super::table::SEQUENCE;
use crate::remote::retry_while_opening;
use crate::remote::sql::quoted;

const PAGE_LENGTH: usize = 500;

/// The schemas whose table `$1` has the clients' columns, and whether it has their sequence too.
fn schemas_query() -> String {
    format!(
        "SELECT nspname::text, EXISTS (SELECT FROM pg_attrdef WHERE adrelid = class.oid \
             AND strpos(pg_get_expr(adbin, adrelid), '{SEQUENCE}') > 0) \
         FROM pg_class class JOIN pg_namespace space ON space.oid = relnamespace \
         WHERE relname::text = $1 AND relkind IN ('r', 'p') AND relpersistence <> 't' \
         AND ($2 IS NULL OR nspname::text = $2) \
         AND 3 = (SELECT count(*) FROM pg_attribute WHERE attrelid = class.oid \
             AND (attname = 'id' OR attname IN ('name', 'data') AND atttypid = 'text'::regtype))"
    )
}

impl TofuPg {
    pub(super) fn search(&self, project: Option<String>) -> Candidates<'_> {
        let schemas = async move {
            // No schema has such a name, and the server would refuse the question.
            if project.as_ref().is_some_and(|project| project.contains('\0')) {
                return Ok(Vec::new());
            }
            self.pairs(&schemas_query(), [Some(self.table.name()), project.as_deref()]).await
        };
        let schemas = schemas.map_ok(|all| stream::iter(all).map(Ok)).try_flatten_stream();
        let rows =
            schemas.map_ok(|(schema, has_sequence): (_, bool)| self.rows(schema, !has_sequence));
        Box::pin(rows.try_flatten())
    }

    fn rows(&self, schema: String, is_guess: bool) -> Candidates<'_> {
        let pages =
            stream::try_unfold((schema, Some(String::new())), move |(schema, after)| async move {
                let Some(after) = after else { return Ok::<_, Error>(None) };
                let sql = format!(
                    "SELECT name, coalesce(octet_length(data), 0)::int8 FROM {}.{} WHERE name > $1 \
                 ORDER BY name LIMIT {PAGE_LENGTH}",
                    quoted(&schema, '"')?,
                    quoted(self.table.name(), '"')?
                );
                let page: Vec<(String, i64)> = self.pairs(&sql, [Some(&after), None]).await?;
                let next = page.get(PAGE_LENGTH - 1).map(|(name, _)| name.clone());
                let candidate = |(name, size): (String, i64)| {
                    let key = Key::state(StateQuery::new(&schema, name)?);
                    let mut candidate = Candidate::new(key, size.unsigned_abs());
                    candidate = candidate.with_guess(is_guess);
                    Ok(candidate)
                };
                let candidates: Vec<Result<Candidate>> = page.into_iter().map(candidate).collect();
                Ok(Some((stream::iter(candidates), (schema, next))))
            });
        Box::pin(pages.try_flatten())
    }

    /// The two columns of each row that `sql` gives.
    async fn pairs<T: FromSqlOwned>(
        &self,
        sql: &str,
        texts: [Option<&str>; 2],
    ) -> Result<Vec<(String, T)>> {
        let input = (sql, texts);
        retry_while_opening(|| {
            self.pool.run(&input, |client, (sql, [first, second])| {
                Box::pin(async move {
                    let rows = client
                        .query_typed(sql, &[(first, Type::TEXT), (second, Type::TEXT)])
                        .await?;
                    rows.iter().map(|row| Ok((row.try_get(0)?, row.try_get(1)?))).collect()
                })
            })
        })
        .await
    }
}
