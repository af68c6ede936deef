//! Waking watchers with `LISTEN` and `NOTIFY`.
//!
//! Every user of a database can listen on every channel, so a notification has no payload.

use std::future::{pending, ready};
use std::pin::pin;
use std::time::Duration;

use futures_util::future::select;
use futures_util::{TryStreamExt, stream};
use infrastate_storage::Result;
use infrastate_storage::watch::Notifications;
use tokio::sync::mpsc::{self, Sender};
use tokio_postgres::AsyncMessage;
use tokio_postgres::types::Type;

use crate::remote::pg::Connector;
use crate::remote::pool::Connect;

/// An expression for a writer's own statement, in which `relation` is the table's OID. That is the
/// same however a client spells the table's name.
pub(super) const NOTIFY: &str = "pg_catalog.pg_notify('infrastate_' || relation::text, '')::text";

const CHANNEL: &str = "SELECT 'infrastate_' || $1::regclass::oid::text";

const RECONNECT_AFTER: Duration = Duration::from_secs(2);

/// Listens on a connection of its own until the stream is dropped.
pub(super) fn start(connector: Connector, table: String) -> Notifications {
    let (sender, mut receiver) = mpsc::channel(1);
    // A task keeps reading while the watcher is busy, so the server's queue never fills.
    tokio::spawn(async move {
        let listening = async {
            loop {
                if let Err(error) = listen(&connector, &table, &sender).await {
                    tracing::debug!(%error, "not listening for changes");
                }
                tokio::time::sleep(RECONNECT_AFTER).await;
            }
        };
        select(pin!(listening), pin!(sender.closed())).await;
    });
    Box::pin(stream::poll_fn(move |context| receiver.poll_recv(context)))
}

/// Returns when the connection ends.
async fn listen(connector: &Connector, table: &str, sender: &Sender<()>) -> Result<()> {
    let (client, mut driver) = connector.log_in().await?;
    // If the channel is full, the watcher is about to look anyway.
    let wake = || sender.try_send(()).unwrap_or_default();
    let forward = stream::poll_fn(|context| driver.poll_message(context)).try_for_each(|message| {
        if matches!(message, AsyncMessage::Notification(_)) {
            wake();
        }
        ready(Ok(()))
    });
    let subscribe = async {
        for row in client.query_typed(CHANNEL, &[(&table, Type::TEXT)]).await? {
            client.batch_execute(&format!("LISTEN {}", row.try_get::<_, &str>(0)?)).await?;
        }
        // Something may have changed while nobody listened.
        wake();
        pending::<Result<(), tokio_postgres::Error>>().await
    };
    let ended = select(pin!(forward), pin!(subscribe)).await.factor_first().0;
    ended.map_err(|cause| connector.failure(cause))
}
