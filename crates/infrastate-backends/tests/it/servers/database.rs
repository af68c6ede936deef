//! An empty database for one test, and plain SQL on it.

use std::sync::Arc;

use infrastate_backends::mysql::MysqlStore;
use infrastate_backends::postgres::PostgresStore;
use infrastate_storage::Result;
use infrastate_storage::record::RecordStore;
use infrastate_test_support::services;
use mysql_async::prelude::Queryable;
use tokio_postgres::{NoTls, SimpleQueryMessage};

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Product {
    Postgres,
    Mysql,
}

impl Product {
    /// The first for PostgreSQL, and the second for MySQL.
    pub(super) fn pick<T>(self, postgres: T, mysql: T) -> T {
        if self == Self::Postgres { postgres } else { mysql }
    }

    pub(super) async fn store(self, url: &str) -> Result<Arc<dyn RecordStore>> {
        Ok(match self {
            Self::Postgres => Arc::new(PostgresStore::open(url).await?),
            Self::Mysql => Arc::new(MysqlStore::open(url).await?),
        })
    }

    fn server(self) -> String {
        self.pick::<fn() -> String>(services::postgres, services::mysql)()
    }

    async fn administrator(self) -> Session {
        Session::new(&format!("{}/{}", self.server(), self.pick("postgres", "infrastate"))).await
    }
}

/// It is dropped at the end, together with any user of the same name.
pub(super) struct Database {
    product: Product,
    pub(super) name: String,
}

impl Database {
    pub(super) async fn new(product: Product) -> Self {
        let name = services::unique("records_");
        product.administrator().await.run(&format!("CREATE DATABASE {name}")).await;
        Self { product, name }
    }

    pub(super) fn url(&self, attributes: &str) -> String {
        format!("{}/{}?{attributes}", self.product.server(), self.name)
    }

    pub(super) async fn session(&self) -> Session {
        Session::new(&self.url("")).await
    }

    /// Its tables and views.
    pub(super) async fn tables(&self) -> Vec<String> {
        let own = self.product.pick("NOT IN ('pg_catalog', 'information_schema')", "= DATABASE()");
        let sql =
            format!("SELECT table_name FROM information_schema.tables WHERE table_schema {own}");
        let mut tables = self.session().await.run(&sql).await;
        tables.sort();
        tables
    }
}

impl Drop for Database {
    fn drop(&mut self) {
        let Self { product, name } = &*self;
        let clean_up = async {
            let mut session = product.administrator().await;
            session.run(&format!("DROP DATABASE {name} {}", product.pick("(FORCE)", ""))).await;
            session.run(&format!("DROP USER IF EXISTS {name}")).await;
        };
        // After a failure, a transaction that the test left open could make this wait for good.
        if !std::thread::panicking() {
            tokio::task::block_in_place(|| tokio::runtime::Handle::current().block_on(clean_up));
        }
    }
}

pub(super) enum Session {
    Postgres(tokio_postgres::Client),
    Mysql(mysql_async::Conn),
}

impl Session {
    pub(super) async fn new(url: &str) -> Self {
        let url = url.trim_end_matches('?');
        if url.starts_with("mysql") {
            let options = format!("{url}?prefer_socket=false");
            return Self::Mysql(mysql_async::Conn::from_url(options).await.unwrap());
        }
        let (client, driver) = tokio_postgres::connect(url, NoTls).await.unwrap();
        tokio::spawn(driver);
        Self::Postgres(client)
    }

    /// The rows that `sql` gives, with `|` between columns and `-` for null.
    pub(super) async fn run(&mut self, sql: &str) -> Vec<String> {
        match self {
            Self::Postgres(client) => {
                let messages = client.simple_query(sql).await.expect(sql);
                let rows = messages.iter().filter_map(|message| {
                    let SimpleQueryMessage::Row(row) = message else { return None };
                    Some((0..row.len()).map(|at| row.get(at).unwrap_or("-")).collect::<Vec<_>>())
                });
                rows.map(|row| row.join("|")).collect()
            }
            Self::Mysql(connection) => {
                let text = |value| {
                    mysql_async::from_value::<Option<String>>(value).unwrap_or_else(|| "-".into())
                };
                let rows: Vec<mysql_async::Row> = connection.query(sql).await.expect(sql);
                let rows = rows.into_iter().map(|row| row.unwrap().into_iter().map(text));
                rows.map(|row| row.collect::<Vec<_>>().join("|")).collect()
            }
        }
    }
}
